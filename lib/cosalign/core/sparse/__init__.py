"""Atoms, and non-negative codes over them."""
