"""Sentence vectors for a corpus, and storing a corpus as it is."""
