"""Score a model on the test reports that were drawn, weighted so that they stand for all reports.

The interval is a Bayesian bootstrap over patients, within the strata of `sampling.py`. Each stratum starts with half a
right answer and half a wrong one. Among the confident noes a small sample proves next to nothing, so there it starts
from the model's own chance of a miss. `hidden` says how much more could be missed than that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dragon_baseline.fields.field import Field, Kind, Matches, Value, is_empty
from dragon_baseline.labelling.sampling import Stratum, find_strata
from dragon_baseline.metrics.intervals import Estimate, clopper_pearson, percentile_interval
from dragon_baseline.tables.cells import class_key

DRAWS = 2_000
PRIOR = 0.5  # reports
FEWEST_MISSES = 0.03  # that are expected among the confident noes, for each yes


@dataclass(frozen=True)
class FieldScore:
    estimate: Estimate | None  # of F1. None while neither side has found anything.
    reports: int
    found: int  # reports in which either side found something
    sensitivity: float | None = None
    ppv: float | None = None
    constant: float = 0.0  # the F1 of the best answer that is the same for every report
    sure_noes: int = 0  # how many of those were tested
    hidden: float = 0.0  # the share of them that might hold a finding, for all that the sample shows


class Sample(NamedTuple):
    """The labelled test reports of one field."""

    field: Field
    usual: Value  # the answer that counts as finding nothing
    truth: Sequence[Value]
    chances: np.ndarray  # with which each was drawn
    patients: Sequence[str]
    places: np.ndarray  # of each in `expected`
    expected: np.ndarray  # for all test reports, labelled or not: the model's chance of a finding


def usual_answer(field: Field, labels: Sequence[Value]) -> Value:
    """Of choices such as absent and present, getting the commoner one right is no achievement."""
    if field.kind is not Kind.CLASSES:
        return False if field.kind is Kind.YES_NO else field.nothing
    return next((value for value in field.choices if 2 * labels.count(value) > len(labels)), None)


class Scorer:
    """All models get the same draws, so that their scores can be compared."""

    def __init__(self, sample: Sample) -> None:
        self._sample, random = sample, np.random.default_rng(0)
        strata = find_strata(sample.expected)
        self._strata, sizes = strata[sample.places], np.bincount(strata, minlength=len(Stratum))
        numbers: dict[object, int] = {}
        owners = [numbers.setdefault(class_key(own) or at, len(numbers)) for at, own in enumerate(sample.patients)]
        weights = random.exponential(size=(DRAWS, len(numbers)))[:, owners] / sample.chances
        # The misses and false alarms of the prior, which are the same for all models.
        self._weights, self._prior = np.zeros_like(weights), np.zeros((DRAWS, len(Matches._fields)))
        for stratum in np.flatnonzero(sizes).tolist():
            own = self._strata == stratum
            usual_weight = (
                np.square(1 / sample.chances[own]).sum() / (1 / sample.chances[own]).sum() if own.any() else 1
            )
            outcomes, counts = self._start(stratum, sample.expected[strata == stratum], sizes)
            prior = usual_weight * random.gamma(counts, size=(DRAWS, len(counts)))
            scale = random.gamma(sizes[stratum], size=DRAWS) / (weights[:, own].sum(axis=1) + prior.sum(axis=1))
            self._weights[:, own] = weights[:, own] * scale[:, None]
            self._prior += prior * scale[:, None] @ outcomes

    @staticmethod
    def _start(stratum: int, expected: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, list[float]]:
        """Two outcomes, and how many reports of each the stratum starts with."""
        if stratum == Stratum.YES:
            return np.array([Matches(1, 0, 0), Matches(0, 0, 1)]), [PRIOR, PRIOR]
        share = np.clip(max(expected.mean(), FEWEST_MISSES * (sizes[Stratum.YES] + 1) / sizes[stratum]), 0, 0.5)
        return np.array([Matches(0, 1, 0), Matches(0, 0, 0)]), [PRIOR, PRIOR * (1 - share) / share]

    def matches(self, guesses: Sequence[Value]) -> np.ndarray:
        field, usual = self._sample.field, self._sample.usual
        sides = (
            [own if own != usual or is_empty(own) else None for own in side] for side in (self._sample.truth, guesses)
        )
        return np.array(list(map(field.match, *sides)), dtype=float).reshape(-1, len(Matches._fields))

    def draws(self, guesses: Sequence[Value]) -> np.ndarray:
        """Of F1."""
        return _f1(self._weights @ self.matches(guesses) + self._prior)

    def score(self, guesses: Sequence[Value]) -> FieldScore:
        matches, truth = self.matches(guesses), self._sample.truth
        if not (found := int(matches.any(axis=1).sum())):
            return FieldScore(None, len(truth), 0)
        right, missed, false = np.median(self._weights @ matches + self._prior, axis=0)
        draws, is_sure = self.draws(guesses), self._strata == Stratum.SURE_NO
        misses = int((matches[is_sure, 1] > 0).sum())
        constants = {str(own): own for own in truth if own != self._sample.usual and not isinstance(own, list)}.values()
        return FieldScore(
            percentile_interval(float(np.median(draws)), draws),
            len(truth),
            found,
            sensitivity=float(right / (right + missed)) if right + missed else None,
            ppv=float(right / (right + false)) if right + false else None,
            constant=max((self._mean_f1([own] * len(truth)) for own in constants), default=0.0),
            sure_noes=int(is_sure.sum()),
            hidden=clopper_pearson(misses, int(is_sure.sum())).high if is_sure.any() else 1.0,
        )

    def _mean_f1(self, guesses: Sequence[Value]) -> float:
        return float(_f1(self._weights.mean(axis=0) @ self.matches(guesses)))


def _f1(counts: np.ndarray) -> np.ndarray:
    found, missed, false = counts.T
    return 2 * found / np.maximum(2 * found + missed + false, 1e-12)
