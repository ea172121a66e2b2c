"""From translated documents to pairs of sentences."""
