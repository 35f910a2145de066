"""Rows and dates. Rules list what a report offers and score it, and labels teach a ranker where the rules are wrong.

`extract`, `fit` and `label` all use `readers.py`: the first without labels, the others with them.
"""
