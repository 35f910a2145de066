"""Cross-fitting: each case is answered by a model that was fitted without it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")


def deal_folds(groups: Sequence[Hashable], labels: Sequence[object], count: int) -> np.ndarray:
    """Each case's fold. A group stays in one, and the labels are spread evenly."""
    by_label = sorted(range(len(groups)), key=lambda at: str(labels[at]))
    places = {group: place for place, group in enumerate(dict.fromkeys(groups[at] for at in by_label))}
    return np.array([places[group] % count for group in groups], dtype=int)


def cross_fit(folds: np.ndarray, answer: Callable[[np.ndarray, np.ndarray], Iterable[Result]]) -> list[Result]:
    """`answer` gets the positions of the cases to fit on and of those to answer. The results are in case order."""
    results: dict[int, Result] = {}
    for fold in np.unique(folds):
        held_out = np.flatnonzero(folds == fold)
        results.update(zip(held_out.tolist(), answer(np.flatnonzero(folds != fold), held_out), strict=True))
    return [results[at] for at in range(len(folds))]


def fit_apart(folds: np.ndarray, fit: Callable[[np.ndarray], Result]) -> list[Result]:
    """For each case, what `fit` makes of the other folds."""
    return cross_fit(folds, lambda others, own: [fit(others)] * len(own))


def fit_in_turn(
    count: int, fit: Callable[[int], Result | None], may_go_on: Callable[[], bool], fitted: list[Result]
) -> list[Result]:
    """Add one fold after another to `fitted`, for as long as there is time and none fails."""
    while len(fitted) < count and (not fitted or may_go_on()) and (result := fit(len(fitted))) is not None:
        fitted.append(result)
    return fitted
