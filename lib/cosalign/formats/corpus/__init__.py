"""Corpora: a reader for each form, and the choice between them."""
