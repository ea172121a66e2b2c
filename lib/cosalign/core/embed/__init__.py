"""Words to vectors, and vectors to sentences."""
