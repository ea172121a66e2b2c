"""A class for each source of word vectors."""
