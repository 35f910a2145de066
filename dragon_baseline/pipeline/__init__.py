"""One job, from its files to its predictions. Start at `run.py`.

All of this runs in the parent process, which never loads torch, except `worker.py`, which is the child's side.
"""
