"""Precision and recall, agreement and the paired test. A figure that is undefined is None."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from scipy.stats import binomtest

from dragon_baseline.metrics.intervals import Estimate, wilson


def harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return share(math.fsum(defined), len(defined))


@dataclass(frozen=True)
class Detection:
    """How well `yes` was found. F1's interval is the F1 of the two lower and of the two upper bounds."""

    tp: int
    fp: int
    fn: int
    tn: int
    precision: Estimate | None
    recall: Estimate | None
    f1: Estimate | None

    @classmethod
    def from_pairs(cls, truth_and_answer: Iterable[tuple[bool, bool]]) -> Self:
        counts = Counter(truth_and_answer)
        tp, fp, fn = counts[True, True], counts[False, True], counts[True, False]
        precision, recall, f1 = wilson(tp, tp + fp), wilson(tp, tp + fn), None
        if precision or recall:
            p, r = (side or Estimate(0, 0, 1) for side in (precision, recall))
            f1 = Estimate(harmonic_mean(p.value, r.value), harmonic_mean(p.low, r.low), harmonic_mean(p.high, r.high))
        return cls(tp, fp, fn, counts[False, False], precision, recall, f1)


def mcnemar(only_first_right: int, only_second_right: int) -> float:
    """The exact two-sided p."""
    discordant = only_first_right + only_second_right
    return float(binomtest(only_first_right, discordant).pvalue) if discordant else 1.0


@dataclass(frozen=True)
class Agreement:
    points: int
    observed: float | None
    by_chance: float | None
    kappa: float | None  # Cohen's

    @classmethod
    def from_pairs(cls, pairs: Sequence[tuple[Hashable, Hashable]]) -> Self:
        if not pairs:
            return cls(0, None, None, None)
        first, second = (Counter(labels) for labels in zip(*pairs, strict=True))
        observed = sum(one == other for one, other in pairs) / len(pairs)
        by_chance = sum(count * second[label] for label, count in first.items()) / len(pairs) ** 2
        return cls(len(pairs), observed, by_chance, share(observed - by_chance, 1 - by_chance))
