"""`dragon evaluate`: score results against a table with the truth. Start at `evaluation.py`.

`matching.py` finds their columns and rows, and `summary.py` lays out the figures of `scoring/` and of the studies.
"""
