"""Invented reports with their truth, generated from templates, so that each built-in schema can be tried at once."""
