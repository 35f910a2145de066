"""Targets with one number per slot.

Probabilities are weights over candidate values, shaped [cases, slots, candidates, (value, weight)].
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label, LabelType, Scoring
from dragon_baseline.task.target import Target

VALUES_PER_SLOT = 12


def relative_error(first: np.ndarray, second: np.ndarray, epsilon: float) -> np.ndarray:
    """The error that RSMAPE averages."""
    return np.abs(first - second) / (np.abs(first) + np.abs(second) + epsilon)


@dataclass(frozen=True)
class Numbers(Target):
    quantiles: list[list[float]]  # per slot, evenly spaced quantiles of the training labels
    commonest: list[float]

    @classmethod
    def from_cases(cls, label_type: LabelType, scoring: Scoring, train: Sequence[Case]) -> Self:
        slots = zip(*(label_type.to_slots(case.label) for case in train), strict=True)
        known = [[value for value in slot if value is not None] for slot in slots]
        # A slot that is always null borrows the values of the others.
        pooled = [value for values in known for value in values] or [0.0]
        known = [values or pooled for values in known]
        levels = (np.arange(3 * VALUES_PER_SLOT) + 0.5) / (3 * VALUES_PER_SLOT)
        quantiles = [np.quantile(values, levels, method="nearest").tolist() for values in known]
        return cls(label_type, scoring, quantiles, [Counter(values).most_common(1)[0][0] for values in known])

    @property
    def slots(self) -> int:
        return len(self.commonest)

    @property
    def epsilon(self) -> float:
        return self.scoring.epsilon or 1.0

    def to_scale(self, values: np.ndarray | float) -> np.ndarray:
        """A signed logarithm, on which equal steps are about equal errors."""
        return np.arcsinh(values / self.epsilon)

    def from_scale(self, scaled: np.ndarray) -> np.ndarray:
        return np.sinh(np.clip(scaled, -40, 40)) * self.epsilon

    def closeness(self, values: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return self.kernel(relative_error(values, truth, self.epsilon), np.exp)

    @staticmethod
    def kernel(error: Any, exp: Callable[[Any], Any]) -> Any:
        """How right a value is, from 0 to 1. The narrow term allows for rounding; the wide one gives a gradient."""
        return 0.98 * exp(-error / 0.02) + 0.02 * exp(-error / 0.15)

    def distribution(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """One slot's probabilities: equal values are merged and the heaviest are kept."""
        distinct, index = np.unique(values, return_inverse=True)
        merged = np.bincount(index, weights=weights)
        best = np.argsort(-merged, kind="stable")[:VALUES_PER_SLOT]
        kept = np.zeros((VALUES_PER_SLOT, 2))
        kept[:, 0] = distinct[best[0]]
        kept[: len(best)] = np.column_stack([distinct[best], merged[best] / merged[best].sum()])
        return kept

    def encode(self, cases: Sequence[Case]) -> np.ndarray:
        """Values, shaped [cases, slots], with NaN for null."""
        rows = [self.label_type.to_slots(case.label) for case in cases]
        return np.array(rows, dtype=float).reshape(len(cases), self.slots)

    def prior(self, cases: Sequence[Case]) -> np.ndarray:
        probabilities = [self.distribution(np.array(slot[1::3]), np.ones(VALUES_PER_SLOT)) for slot in self.quantiles]
        return np.repeat(np.array(probabilities)[None], len(cases), axis=0)

    def blend(self, probabilities: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
        shares = weights / weights.sum()
        return np.concatenate([b * [1, share] for b, share in zip(probabilities, shares, strict=True)], axis=2)

    def mean(self, probabilities: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([[self.distribution(*slot.T) for slot in case] for case in super().mean(probabilities)])

    def loss(self, probabilities: np.ndarray, truth: np.ndarray) -> float:
        known = ~np.isnan(truth)
        values, weights = np.moveaxis(probabilities[known], -1, 0)
        closeness = (weights * self.closeness(values, truth[known][:, None])).sum(axis=1)
        return float(-np.log(0.99 * closeness + 0.01).mean()) if known.any() else 0.0

    def decide(self, probabilities: np.ndarray, cases: Sequence[Case], *, expected_score: float = 1.0) -> list[Label]:
        """The candidate value with the lowest expected error."""
        values, weights = probabilities[..., 0], probabilities[..., 1]
        risks = [
            (weights * relative_error(values, values[..., [index]], self.epsilon)).sum(axis=-1)
            for index in range(values.shape[-1])
        ]
        best = np.take_along_axis(values, np.argmin(risks, axis=0)[..., None], axis=-1)[..., 0]
        return [self.label_type.from_slots(row) for row in best.tolist()]

    def is_constant(self, probabilities: np.ndarray) -> bool:
        return bool(self.to_scale(probabilities[:, :, 0, 0]).std(axis=0).max() < 0.01)

    def describe(self) -> list[str]:
        return [
            f"Values{self.in_slot(slot)}: median {np.median(values):g}, nearly all from {values[0]:g} to {values[-1]:g}"
            for slot, values in enumerate(self.quantiles)
        ]

    def oddities(self, train: Sequence[Case], validation: Sequence[Case]) -> list[str]:
        empty = np.flatnonzero(np.isnan(self.encode(train)).all(axis=0)).tolist()
        return [f"Every training label is null{self.in_slot(slot)}." for slot in empty]
