"""Judges the pairs of work that nothing orders."""
