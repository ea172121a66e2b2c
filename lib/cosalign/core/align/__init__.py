"""Aligning the sentences of two documents, and the words of two sentences."""
