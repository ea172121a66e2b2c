"""Reaching files, and writing them whole: storage, locks, manifests and the commit."""
