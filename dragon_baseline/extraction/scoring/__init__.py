"""Scoring extractions against the truth."""
