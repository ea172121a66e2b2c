"""Numerics on arrays. Nothing here touches a file."""
