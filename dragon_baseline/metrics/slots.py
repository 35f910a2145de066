"""The metrics for classes and numbers. Unless said otherwise, all slots are pooled."""

import math
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from dragon_baseline.task.classes import as_numbers
from dragon_baseline.task.labels import Label
from dragon_baseline.task.numbers import relative_error


def auc(truth: Sequence[Label], predictions: Sequence[Label], undefined: float) -> float:
    """`undefined` is given if the truth has only one class."""
    positive = np.array(_pool(truth), dtype=bool)
    if positive.all() or not positive.any():
        return undefined
    return float(roc_auc_score(positive, np.array(_pool(predictions), dtype=float)))


def mean_auc(truth: Sequence[Label], predictions: Sequence[Label], undefined: float) -> float:
    """The plain mean of each slot's AUC. If `undefined` is NaN, the slots that have only one class are left out."""
    columns = (np.reshape(side, (len(side), -1)).T.tolist() for side in (truth, predictions))
    scores = [auc(true, predicted, undefined) for true, predicted in zip(*columns, strict=True)]
    defined = [score for score in scores if not math.isnan(score)]
    return float(np.mean(defined)) if defined else math.nan


def kappa(truth: Sequence[Label], predictions: Sequence[Label], *, linear: bool) -> float:
    """Linear weights go by position among the sorted classes that occur on either side."""
    true, predicted, classes = class_positions(truth, predictions)
    if classes == 1:
        return math.nan
    return float(cohen_kappa_score(true, predicted, weights="linear" if linear else None))


def class_positions(truth: Sequence[Label], predictions: Sequence[Label]) -> tuple[np.ndarray, np.ndarray, int]:
    """For each slot on either side, its class's place among the sorted classes; and how many of those there are."""
    both = [str(name) for name in _pool(truth) + _pool(predictions)]
    # The scorer loads a column of numerals as numbers, but leaves lists as they are.
    numbers = None if isinstance(truth[0], list) else as_numbers(both)
    classes, indices = np.unique(numbers or both, return_inverse=True)
    true, predicted = np.split(indices, 2)
    return true, predicted, len(classes)


def rsmape(truth: Sequence[Label], predictions: Sequence[Label], epsilon: float) -> float:
    """A null label is skipped, and a null prediction counts as 0."""
    labels, values = (np.array(_pool(side), dtype=float) for side in (truth, predictions))
    known = ~np.isnan(labels)
    if not known.any():
        return math.nan
    with np.errstate(invalid="ignore"):  # an infinite prediction gives NaN, as it does officially
        return float(1 - relative_error(labels, np.where(np.isnan(values), 0, values), epsilon)[known].mean())


def _pool(labels: Sequence[Label]) -> list[Label]:
    return [slot for label in labels for slot in (label if isinstance(label, list) else [label])]
