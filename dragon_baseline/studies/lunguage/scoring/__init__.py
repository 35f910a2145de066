"""LUNGUAGESCORE. Start at `evaluation.py`, which picks the rows; `score.py` holds the formula."""
