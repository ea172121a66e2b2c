"""Word-by-word matches, and what is read from them: evidence, links and beads."""
