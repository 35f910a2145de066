"""How good answers are. The model card, `validate`, `evaluate` and the labelling page all get their figures here.

Start at `figures.py`, which measures one field's `pairs`. `rates.py` counts what was found and missed, `scores.py` has
the scores and the intervals, and `summary.py` puts it all in words and tables.
"""
