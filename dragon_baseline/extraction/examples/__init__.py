"""Invented reports with their truth, for trying each built-in schema at once. Start at `folder.py`."""
