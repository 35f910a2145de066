"""Draw the test reports to label, each with a known chance.

A random sample holds too few rare findings. So the reports that the model says yes to, or doubts, are drawn more often.
Each test report has a fixed random number, which is its place in their order, and is drawn once its chance has passed
that number. Chances only ever rise, so they stay true when the model changes (Ohlsson's sequential Poisson sampling).
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np

from dragon_baseline.labelling.study import Study

SURE_NO = 0.03  # the highest chance of a finding at which the model is sure that there is none


class Stratum(IntEnum):
    SURE_NO = 0
    DOUBTFUL_NO = 1
    YES = 2


SHARES = np.array([0.35, 0.2, 0.45])  # of the draws, by stratum


def find_strata(chances: np.ndarray) -> np.ndarray:
    """From the model's chance that each report has something to find."""
    return np.digitize(chances, [SURE_NO, 0.5])


def find_priorities(strata: Sequence[np.ndarray]) -> np.ndarray:
    """How much sooner each test report should be drawn, from its stratum for each field. A large one gets no less."""
    each = [(SHARES / np.bincount(own, minlength=len(Stratum)).clip(min=1))[own] for own in strata]
    return np.mean([np.maximum(own, SHARES[Stratum.SURE_NO] / len(own)) for own in each], axis=0)


def chances_of(study: Study) -> np.ndarray:
    """For each test report, the chance that it has been drawn by now. A study of format 1 asked them in order."""
    if (stored := study.test_chances()) is not None:
        return np.array(stored)
    count = len(study.test_reports)
    asked = next((at for at, report in enumerate(study.test_reports) if report not in study.answers), count)
    return np.full(count, asked / max(count, 1))


def drawn(study: Study, chances: np.ndarray) -> dict[int, float]:
    """The reports that are in the sample, each with its chance."""
    is_drawn = _random_numbers(len(chances)) <= chances
    return {
        report: own for report, own, is_in in zip(study.test_reports, chances.tolist(), is_drawn, strict=True) if is_in
    }


def draw(study: Study, priorities: np.ndarray | None) -> Iterator[int]:
    """The sample so far, and then one more report at each step. Each step is stored."""
    chances, reports = chances_of(study), list(study.test_reports)
    numbers, rates = _random_numbers(len(reports)), np.ones(len(reports)) if priorities is None else priorities
    yield from drawn(study, chances)
    while (is_left := numbers > chances).any():
        first = int(np.where(is_left, numbers / rates, np.inf).argmin())
        chances = np.maximum(chances, np.minimum(rates / rates[first] * numbers[first], 1))
        # Two reports may be due at the same moment.
        new = np.flatnonzero(is_left & (numbers <= chances)).tolist()
        if not all(study.is_done(reports[at]) for at in new) or not (numbers > chances).any():
            study.keep_test_chances(chances.tolist())
        yield from (reports[at] for at in new)


def _random_numbers(count: int) -> np.ndarray:
    return (np.arange(count) + 1) / max(count, 1)
