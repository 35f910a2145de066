"""Check predictions, score them as the organisers do, and rank them. Start at `scores.py`."""

from dragon_baseline.benchmark.scoring.truth import read_truth as read_truth
