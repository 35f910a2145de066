"""Run a suite's jobs on this machine or on Slurm, so that a run can be stopped and resumed. Start at `runner.py`."""
