"""A fitted model: its spec, its sources of word vectors, its encoder and scorer, and how it is stored."""
