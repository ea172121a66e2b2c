"""Text before it has vectors: characters, tokens, word counts and languages."""
