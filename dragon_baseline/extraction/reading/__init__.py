"""Extraction with small models: retrieve a field's passages, then let the cheapest reader that is sure answer.

Start at `cascade.py`. `retrieval.py` finds the passages. The readers are in `literal.py` (no model) and `asking.py` (an
inference model and a generative one). `lists.py` fills in phrases and rows, and `checked.py` learns from checked rows.
"""
