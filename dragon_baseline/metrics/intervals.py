"""95% intervals: Clopper and Pearson's for a proportion, and a percentile bootstrap over cases for any other score.

The ends of a percentile interval are scores of resamples, so they cannot leave the range of the metric.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from dragon_baseline.metrics import score
from dragon_baseline.metrics.resampled import MOST_CELLS, Scorer, resampled_scorer
from dragon_baseline.task.labels import Label, Scoring

LEVEL = 0.95
RESAMPLES, FEWEST_RESAMPLES = 2000, 200
# Beyond this many drawn labels a split gets fewer resamples, because a timed job waits for the interval.
MOST_DRAWN_LABELS = 2_000_000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def clopper_pearson(successes: float, trials: float) -> Estimate:
    """A proportion with its exact interval. Unlike SciPy's, it takes weighted counts too.

    Wilson's interval is narrower, and holds too seldom when there are few trials or hardly any failures.
    """
    share, failures, tail = successes / trials, trials - successes, (1 - LEVEL) / 2
    low = float(stats.beta.ppf(tail, successes, failures + 1)) if share > 0 else 0.0
    high = float(stats.beta.isf(tail, successes + 1, failures)) if share < 1 else 1.0
    return Estimate(share, low, high)


def bootstrap(
    scorers: Sequence[Scorer],
    cases: int,
    *,
    groups: Sequence[Hashable] | None = None,
    resamples: int = RESAMPLES,
    seed: int | Sequence[int] = 0,
) -> np.ndarray:
    """Scores shaped [scorers, resamples]. The draws depend on the seed alone, so the scorers are paired.

    A scorer is told how often each case was drawn. That of a mean is `lambda draws: draws @ values / draws.sum(1)`.
    Cases of one group, such as a patient, are drawn together.
    """
    numbers: dict[Hashable, int] = {}
    unit_of_case = np.array(
        [numbers.setdefault(key, len(numbers)) for key in (range(cases) if groups is None else groups)]
    )

    def statistic(indices: np.ndarray, axis: int = -1) -> np.ndarray:
        draws = np.array([np.bincount(row, minlength=len(numbers))[unit_of_case] for row in indices], dtype=float)
        return np.array([scorer(draws) for scorer in scorers]).reshape(len(scorers), len(draws))

    if len(numbers) == 1 or not scorers:  # There is nothing to draw, and SciPy refuses both.
        return np.repeat(statistic(np.zeros((1, 1), dtype=int)), resamples, axis=1)
    units, batch, rng = np.arange(len(numbers)), max(1, MOST_CELLS // cases), np.random.default_rng(seed)
    result = stats.bootstrap([units], statistic, n_resamples=resamples, batch=batch, method="percentile", rng=rng)
    return result.bootstrap_distribution


def percentile_interval(value: float, resampled: np.ndarray) -> Estimate:
    """A score with the interval of its resamples, which is widened if the score lies outside it."""
    low, high = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return Estimate(value, min(float(low), value), max(float(high), value))


def resample_scores(
    scoring: Scoring, truth: Sequence[Label], *predictions: Sequence[Label], groups: Sequence[Hashable] | None = None
) -> np.ndarray:
    """Paired scores of several sets of predictions, shaped [sets, resamples]. Each must have a defined score."""
    slots = 1 if scoring.metric.endswith("f1") else np.size(truth[0])
    resamples = min(max(MOST_DRAWN_LABELS // (len(truth) * slots), FEWEST_RESAMPLES), RESAMPLES)
    scorers = [resampled_scorer(scoring, truth, own) for own in predictions]
    return bootstrap(scorers, len(truth), groups=groups, resamples=resamples)


def score_interval(
    scoring: Scoring, truth: Sequence[Label], predictions: Sequence[Label], *, groups: Sequence[Hashable] | None = None
) -> Estimate | None:
    """One of DRAGON's metrics with its interval, or None where the score is undefined."""
    if math.isnan(value := score(scoring, truth, predictions)):
        return None
    return percentile_interval(value, resample_scores(scoring, truth, predictions, groups=groups)[0])
