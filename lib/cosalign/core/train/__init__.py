"""Learning tables, maps and classifiers."""
