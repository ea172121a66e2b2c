"""Scoring and filtering pairs."""
