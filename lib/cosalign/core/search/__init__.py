"""Nearest neighbours, and retrieval measured by them."""
