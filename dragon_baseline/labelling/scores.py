"""Score a model on the test reports that were drawn, weighted so that they stand for all reports.

The interval is a Bayesian bootstrap over patients, within the strata of `sampling.py`. Each stratum starts with half a
right answer and half a wrong one. Among the confident noes a small sample proves next to nothing, so there it starts
from the model's own chance of a miss, until errors disprove that. `hidden` says how much more could be missed.
"""

from collections import Counter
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
TRUST_LEFT = 0.2  # in the model's own chance of a miss, after each error that the sample shows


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
        self._sample, self._all_strata = sample, find_strata(sample.expected)
        self._strata, self._sizes = (
            self._all_strata[sample.places],
            np.bincount(self._all_strata, minlength=len(Stratum)),
        )
        numbers: dict[object, int] = {}
        owners = [numbers.setdefault(class_key(own) or at, len(numbers)) for at, own in enumerate(sample.patients)]
        self._weights = np.random.default_rng(0).exponential(size=(DRAWS, len(numbers)))[:, owners] / sample.chances

    def _totals(self, matches: np.ndarray) -> np.ndarray:
        """For each draw, what was found, missed and false in all test reports."""
        totals = np.zeros((DRAWS, len(Matches._fields)))
        for stratum in np.flatnonzero(self._sizes).tolist():
            own, random = self._strata == stratum, np.random.default_rng(1 + stratum)
            weights, plain_weights = self._weights[:, own], 1 / self._sample.chances[own]
            size = random.gamma(self._sizes[stratum], size=DRAWS)
            outcomes, counts = self._start(stratum, errors=int(matches[own, 1:].any(axis=1).sum()))
            prior = np.column_stack([random.gamma(count, size=DRAWS) for count in counts])
            prior *= np.average(plain_weights, weights=plain_weights) if own.any() else 1
            scale = size / (weights.sum(axis=1) + prior.sum(axis=1))
            totals += scale[:, None] * (weights @ matches[own] + prior @ outcomes)
        return totals

    def _start(self, stratum: int, errors: int) -> tuple[np.ndarray, list[float]]:
        """Two outcomes, and how many reports of each the stratum starts with."""
        if stratum == Stratum.YES:
            return np.array([Matches(1, 0, 0), Matches(0, 0, 1)]), [PRIOR, PRIOR]
        fewest = FEWEST_MISSES * (self._sizes[Stratum.YES] + 1) / self._sizes[stratum]
        share = max(self._sample.expected[self._all_strata == stratum].mean(), fewest)
        right = max(PRIOR * (1 - share) / share * TRUST_LEFT**errors, PRIOR)
        return np.array([Matches(0, 1, 0), Matches(0, 0, 0)]), [PRIOR, right]

    def matches(self, guesses: Sequence[Value]) -> np.ndarray:
        field, usual = self._sample.field, self._sample.usual
        sides = (
            [own if own != usual or is_empty(own) else None for own in side] for side in (self._sample.truth, guesses)
        )
        return np.array(list(map(field.match, *sides)), dtype=float).reshape(-1, len(Matches._fields))

    def draws(self, guesses: Sequence[Value]) -> np.ndarray:
        """Of F1."""
        return _f1(self._totals(self.matches(guesses)))

    def score(self, guesses: Sequence[Value]) -> FieldScore:
        matches, truth = self.matches(guesses), self._sample.truth
        if not (found := int(matches.any(axis=1).sum())):
            return FieldScore(None, len(truth), 0)
        totals, is_sure = self._totals(matches), self._strata == Stratum.SURE_NO
        draws, (right, missed, false) = _f1(totals), np.median(totals, axis=0)
        misses = int((matches[is_sure, 1] > 0).sum())
        others = Counter(own for own in truth if own != self._sample.usual and not isinstance(own, list))
        constants = [own for own, _ in others.most_common(3)]
        return FieldScore(
            percentile_interval(float(np.median(draws)), draws),
            len(truth),
            found,
            sensitivity=float(right / (right + missed)) if right + missed else None,
            ppv=float(right / (right + false)) if right + false else None,
            constant=max((float(np.median(self.draws([own] * len(truth)))) for own in constants), default=0.0),
            sure_noes=int(is_sure.sum()),
            hidden=clopper_pearson(misses, int(is_sure.sum())).high if is_sure.any() else 1.0,
        )


def _f1(counts: np.ndarray) -> np.ndarray:
    found, missed, false = counts.T
    return 2 * found / np.maximum(2 * found + missed + false, 1e-12)
