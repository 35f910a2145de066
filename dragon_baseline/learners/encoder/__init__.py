"""Fine-tunes a pretrained encoder. Start at `learner.py`.

`recipe.py` plans, `fine_tuning.py` carries the plan out, and `training.py` is the loop. `model.py` is what they train:
`windows.py` cuts a report into tokens, `network.py` encodes them, and one of the `heads/` gives the probabilities.
"""
