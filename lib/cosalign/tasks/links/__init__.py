"""Word alignment: links for each pair, and the lexicon that they add up to."""
