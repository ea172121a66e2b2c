"""Measuring models and outputs against what is known to be right."""
