"""Run a suite with the installed kit or with someone's image, and score and rank the results.

`run/` runs the jobs, `containers/` adds images to that, and `scoring/` needs neither. They meet in each job's folder,
which holds its predictions and its record (`records.py`). `evaluation.py` is the scorer for Grand Challenge.
"""
