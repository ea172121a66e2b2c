"""Sparse codes of words over shared atoms."""
