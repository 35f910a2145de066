"""A candidate: one trained model, as far as the parent process knows it."""

from dataclasses import dataclass, field
from typing import Literal

from dragon_baseline.learners.plan import CandidatePlan
from dragon_baseline.task.target import Probabilities

# A partial candidate ran out of time while it predicted the test split.
Status = Literal["finished", "partial", "failed", "skipped", "timed out"]


@dataclass
class Candidate:
    name: str
    learner: str
    status: Status = "failed"
    seconds: float = 0.0
    problem: str | None = None
    training_seconds: float | None = None  # the rest went to predicting the test split
    plan: CandidatePlan = field(default_factory=dict)
    validation_probabilities: Probabilities = None
    answered: int = 0  # test cases, counted from the first
    test_probabilities: Probabilities = None  # the cases that it did not answer have the prior

    @property
    def has_answers(self) -> bool:
        return self.status == "finished" or self.answered > 0
