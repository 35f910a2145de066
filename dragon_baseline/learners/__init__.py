"""The learners, each of which turns a training split into models. Start at `base.py`, which is their interface.

To add one, give it a folder and a line in `LEARNERS`.
"""

# They run in this order. They are named and not imported, so that only the processes that need torch load it.
LEARNERS = {
    "sparse": "dragon_baseline.learners.sparse.learner:SparseLearner",
    "prompt": "dragon_baseline.learners.prompt.learner:PromptLearner",
    "encoder": "dragon_baseline.learners.encoder.learner:EncoderLearner",
}
