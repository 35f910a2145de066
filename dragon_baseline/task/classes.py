"""Targets with one class per slot. Probabilities are shaped [cases, slots, classes]."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import softmax

from dragon_baseline.errors import InputError
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label, LabelType, Metric, Scoring
from dragon_baseline.task.target import Target, list_names

MAX_CLASSES = 2_000
SMALLEST_PROBABILITY = 1e-7


def as_numbers(names: Iterable[Label]) -> list[float] | None:
    """The classes' values if all of them are numbers."""
    try:
        values = [float(name) for name in names]
    except ValueError:
        return None
    return values if all(map(math.isfinite, values)) else None


def in_scorer_order(names: Iterable[Label]) -> list[Label]:
    """Sort as the official scorer does: by value if all classes are numbers, else alphabetically."""
    ordered = sorted(set(names))
    return sorted(ordered, key=float) if as_numbers(ordered) else ordered


@dataclass(frozen=True)
class Classes(Target):
    names: list[list[Label]]  # per slot; [False, True] in binary tasks
    counts: list[list[int]]  # training cases of each class

    calibrates: ClassVar[bool] = True

    @classmethod
    def from_cases(cls, label_type: LabelType, scoring: Scoring, train: Sequence[Case]) -> Self:
        tallies = [Counter(slot) for slot in zip(*(label_type.to_slots(c.label) for c in train), strict=True)]
        names = [[False, True] if label_type.is_binary else in_scorer_order(tally) for tally in tallies]
        if (most := max(map(len, names))) > MAX_CLASSES:
            raise InputError(f"The training split has {most:,} classes, over the limit of {MAX_CLASSES:,}")
        counts = [[tally[name] for name in slot] for tally, slot in zip(tallies, names, strict=True)]
        return cls(label_type, scoring, names, counts)

    @cached_property
    def shares(self) -> np.ndarray:
        """Smoothed class frequencies per slot. A slot with fewer classes than others is padded with 0."""
        shares = np.zeros((len(self.counts), max(map(len, self.counts))))
        for slot, counts in enumerate(self.counts):
            shares[slot, : len(counts)] = np.add(counts, 0.5)
        return shares / shares.sum(axis=1, keepdims=True)

    def is_count(self, slot: int) -> bool:
        """Whether the slot's classes are a few numbers, such as counts or grades. Many are likelier codes."""
        return 3 <= len(self.names[slot]) <= 12 and as_numbers(self.names[slot]) is not None

    def encode(self, cases: Sequence[Case]) -> np.ndarray:
        """Class indices, shaped [cases, slots], with -1 for a class that training never showed."""
        indices = [{name: index for index, name in enumerate(names)} for names in self.names]
        rows = [
            [index.get(name, -1) for index, name in zip(indices, self.label_type.to_slots(c.label), strict=True)]
            for c in cases
        ]
        return np.array(rows, dtype=np.int64).reshape(len(cases), len(self.names))

    def prior(self, cases: Sequence[Case]) -> np.ndarray:
        return np.repeat(self.shares[None], len(cases), axis=0)

    def blend(self, probabilities: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
        """Add up each model's weighted evidence against the prior."""
        prior, *logs = (np.log(own + SMALLEST_PROBABILITY) for own in (self.shares, *probabilities))
        evidence = sum(weight * (own - prior) for own, weight in zip(logs, weights, strict=True))
        return softmax(np.where(self.shares > 0, prior + evidence, -np.inf), axis=-1)

    def loss(self, probabilities: np.ndarray, truth: np.ndarray) -> float:
        right = np.take_along_axis(probabilities, truth[..., None], axis=-1)[..., 0][truth >= 0]
        # The floor keeps one mislabelled case from deciding a choice.
        return float(-np.log(0.998 * right + 0.002).mean()) if right.size else 0.0

    def decide(self, probabilities: np.ndarray, cases: Sequence[Case], *, expected_score: float = 1.0) -> list[Label]:
        if self.label_type.is_binary:
            return [self.label_type.from_slots(row) for row in probabilities[..., 1].clip(0, 1).tolist()]
        # Kappa is 1 minus the observed disagreement over the chance disagreement. It is highest where
        # observed - (1 - kappa) * chance is lowest, and that can be minimised for each case alone.
        pooled = in_scorer_order(name for names in self.names for name in names)
        position = {name: index for index, name in enumerate(pooled)}
        positions = [np.array([position[name] for name in names]) for names in self.names]
        frequency = np.bincount(np.concatenate(positions), weights=np.concatenate(self.counts))
        boldness = 1 - min(max(expected_score, 0.2), 1.0)  # at 0, all answers would tie
        answers = []
        for slot, own in enumerate(positions):
            chances = probabilities[:, slot, : len(own)]
            if self.scoring.metric is Metric.LINEAR_KAPPA:
                cost = np.abs(own[:, None] - np.arange(len(pooled)))
                risk = chances @ cost[:, own] - boldness * cost @ frequency / frequency.sum()
            else:  # each wrong answer costs the same
                risk = boldness * frequency[own] / frequency.sum() - chances
            answers.append([self.names[slot][index] for index in risk.argmin(axis=1)])
        return [self.label_type.from_slots(list(row)) for row in zip(*answers, strict=True)]

    def is_constant(self, probabilities: np.ndarray) -> bool:
        return bool(probabilities.std(axis=0).max() < 0.01)

    def describe(self) -> list[str]:
        return [
            f"Classes{self.in_slot(slot)}: "
            + ", ".join(f"{name!r:.60} ({count})" for name, count in zip(names[:20], counts, strict=False))
            + (f" and {len(names) - 20} more" if len(names) > 20 else "")
            for slot, (names, counts) in enumerate(zip(self.names, self.counts, strict=True))
        ]

    def oddities(self, train: Sequence[Case], validation: Sequence[Case]) -> list[str]:
        found = []
        for slot, (names, counts) in enumerate(zip(self.names, self.counts, strict=True)):
            seen = [name for name, count in zip(names, counts, strict=True) if count]
            place = self.in_slot(slot)
            if len(seen) == 1:
                found.append(f"Every training case has the class {list_names([str(seen[0])])}{place}.")
            elif lone := [str(name) for name, count in zip(names, counts, strict=True) if count == 1]:
                found.append(f"Only one training case has the class {list_names(lone)}{place}.")
            if unseen := {self.label_type.to_slots(case.label)[slot] for case in validation} - set(seen):
                listed = list_names(sorted(map(str, unseen)))
                found.append(f"The class {listed}{place} occurs only in validation and cannot be learned.")
        return found
