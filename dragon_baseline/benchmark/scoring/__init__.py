"""Check predictions, score them as the organisers do, and rank them. Start at `scores.py`."""
