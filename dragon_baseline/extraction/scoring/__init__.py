"""The figures of `dragon evaluate` for a schema's fields. Start at `evaluation.py`, which reads and scores the files.

`matching.py` finds their columns and rows. Each type of field has a scorer: `findings.py`, `phrases.py` or `values.py`.
`summary.py` lays the figures out.
"""
