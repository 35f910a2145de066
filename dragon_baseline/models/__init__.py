"""Models that are trained on a user's table, saved, and applied later.

Start with `fitting.py` for `dragon fit` and `predicting.py` for `dragon predict`. `saved_model.py` opens a model's
folder and answers reports, through the trained candidates in `ensemble.py`.
"""
