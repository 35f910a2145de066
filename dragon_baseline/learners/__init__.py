"""The learners. To add one, give it a folder and a line in `LEARNERS`."""

# Named and not imported, so that torch is only loaded in the process that needs it. They run in this order.
LEARNERS = {
    "sparse": "dragon_baseline.learners.sparse.learner:SparseLearner",
    "encoder": "dragon_baseline.learners.encoder.learner:EncoderLearner",
    "prompt": "dragon_baseline.learners.prompt.learner:PromptLearner",
}
