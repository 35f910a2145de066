"""DRAGON's seven metrics, as the official scorer dragon-eval 0.2.11 computes them, and their intervals.

Start at `score`. `intervals.py` has the bootstrap, and `validation.py` rates candidates for selection.
"""

import math
from collections.abc import Sequence

from dragon_baseline.metrics.entities import macro_f1, weighted_f1
from dragon_baseline.metrics.slots import auc, kappa, mean_auc, rsmape
from dragon_baseline.task.labels import Label, Metric, Scoring


def score(scoring: Scoring, truth: Sequence[Label], predictions: Sequence[Label], *, official: bool = False) -> float:
    """Score predictions against labels, both in the form of DRAGON's files. NaN means undefined.

    An AUC is undefined if the truth has only one class. With `official` it then counts as 0, as the organisers have it.
    """
    undefined = 0.0 if official else math.nan
    match scoring.metric:
        case Metric.AUC:
            return auc(truth, predictions, undefined)
        case Metric.MEAN_AUC:
            return mean_auc(truth, predictions, undefined)
        case Metric.KAPPA | Metric.LINEAR_KAPPA:
            return kappa(truth, predictions, linear=scoring.metric is Metric.LINEAR_KAPPA)
        case Metric.RSMAPE:
            assert scoring.epsilon is not None
            return rsmape(truth, predictions, scoring.epsilon)
        case Metric.MACRO_F1:
            return macro_f1(truth, predictions)
        case Metric.WEIGHTED_F1:
            return weighted_f1(truth, predictions)
