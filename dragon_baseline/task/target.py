"""What the three kinds of target have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label, LabelType, Scoring

# A model's output for a list of cases. The module of each kind of target describes its shape.
Probabilities = Any


@dataclass(frozen=True)
class Target(ABC):
    """Turns labels into training targets, and probabilities into the best answers for the metric.

    A target is made from the training split alone.
    """

    label_type: LabelType
    scoring: Scoring
    version: int = field(default=2, kw_only=True)  # of the rules for blending and deciding; a saved model keeps its own

    # Whether the sum of the blend weights is free, which calibrates the blend's confidence.
    calibrates: ClassVar[bool] = False

    @abstractmethod
    def encode(self, cases: Sequence[Case]) -> Any:
        """The cases' labels as arrays: the truth that `loss` takes."""

    @abstractmethod
    def prior(self, cases: Sequence[Case]) -> Probabilities:
        """The probabilities of a model that does not read the reports."""

    @abstractmethod
    def blend(self, probabilities: Sequence[Probabilities], weights: np.ndarray) -> Probabilities:
        """Merge several models' probabilities for the same cases."""

    @abstractmethod
    def loss(self, probabilities: Probabilities, truth: Any) -> float:
        """A smooth measure of error, for choices that the metric is too noisy to make."""

    @abstractmethod
    def decide(
        self, probabilities: Probabilities, cases: Sequence[Case], *, expected_score: float = 1.0
    ) -> list[Label]:
        """The predictions. For kappa, a lower `expected_score` makes it worth naming rare classes more often."""

    @abstractmethod
    def is_constant(self, probabilities: Probabilities) -> bool:
        """Whether a model gives every case the same answer."""

    @abstractmethod
    def describe(self) -> list[str]:
        """A few lines on the training labels."""

    @abstractmethod
    def oddities(self, train: Sequence[Case], validation: Sequence[Case]) -> list[str]:
        """Warnings about labels that cannot be learned."""

    def count_answers(self, truth: Any) -> int:
        """How many labels or entities the truth holds, which tells how much a choice on it can be trusted."""
        return int(np.isfinite(truth).sum())

    def concatenate(self, chunks: Sequence[Probabilities]) -> Probabilities:
        return np.concatenate(chunks)

    def mean(self, probabilities: Sequence[Probabilities]) -> Probabilities:
        """An even blend, in the shape that one model gives."""
        return self.blend(probabilities, np.full(len(probabilities), 1 / len(probabilities)))

    def is_finite(self, probabilities: Probabilities) -> bool:
        return bool(np.isfinite(probabilities).all())

    def in_slot(self, slot: int) -> str:
        return f" in slot {slot + 1}" if self.label_type.has_slots else ""


def list_names(names: Sequence[str], most: int = 10) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
