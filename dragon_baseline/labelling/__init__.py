"""Label a pile of reports with the help of a model that learns meanwhile: `dragon label` and `dragon pick`.

Start at `loop.py`, which decides what a reader sees next. It keeps all work in a `study.py`, and takes its advice from
`trainer.py`, which runs in a process of its own. `learner.py` has the quick models and `selection.py` chooses reports
with them, also for `picking.py`. `sampling.py` draws the test reports, and `scores.py` weighs them. `server.py` is a
thin layer between the loop and the page in `static/`.
"""
