"""What a job is: its cases and labels, DRAGON's files, and the table of DRAGON's tasks.

Start at `cases.py` for the data and `files.py` for how it is read. `target.py` describes the three kinds of target
(`classes.py`, `numbers.py` and `tags.py`), which turn labels into arrays and probabilities into answers.
"""
