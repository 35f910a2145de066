"""Extraction by schema and guideline, with no training data, and its scorers."""
