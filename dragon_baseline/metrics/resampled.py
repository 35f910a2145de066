"""The metrics again, for thousands of resamples of the cases at once.

Each metric is a function of sums over cases. So the cases are tallied once, and a resample, which says how often each
case was drawn, costs one matrix product. A test holds every result to `metrics.score` of the drawn cases.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import sparse

from dragon_baseline.metrics.entities import entities_by_true_type, entities_in
from dragon_baseline.metrics.slots import class_positions
from dragon_baseline.task.labels import Label, Metric, Scoring
from dragon_baseline.task.numbers import relative_error
from dragon_baseline.task.spans import Span

# From draws shaped [resamples, cases] to a score for each resample.
Scorer = Callable[[np.ndarray], np.ndarray]
MOST_CELLS = 2**21  # of a matrix with a row for each resample


def resampled_scorer(
    scoring: Scoring, truth: Sequence[Label], predictions: Sequence[Label], *, official: bool = False
) -> Scorer:
    """Where a resample leaves a score undefined, such as an AUC with one class, that of all cases stands in."""
    undefined = 0.0 if official else np.nan
    match scoring.metric:
        case Metric.AUC:
            return _auc(_table(truth), _table(predictions), undefined)
        case Metric.MEAN_AUC:
            columns = zip(_table(truth).T, _table(predictions).T, strict=True)
            slots = [_auc(true[:, None], predicted[:, None], undefined) for true, predicted in columns]
            return lambda draws: np.nanmean([slot(draws) for slot in slots], axis=0)
        case Metric.KAPPA | Metric.LINEAR_KAPPA:
            return _kappa(truth, predictions, linear=scoring.metric is Metric.LINEAR_KAPPA)
        case Metric.RSMAPE:
            assert scoring.epsilon is not None
            return _rsmape(_table(truth), _table(predictions), scoring.epsilon)
        case Metric.MACRO_F1:
            return _macro_f1(truth, predictions)
        case Metric.WEIGHTED_F1:
            return _weighted_f1(truth, predictions)


def _scorer(formula: Callable[..., np.ndarray], *tallies: sparse.csr_array, undefined: float = np.nan) -> Scorer:
    """`formula` gets the sums of each tally, shaped [resamples, columns]."""
    rows = max(1, MOST_CELLS // max(1, *(tally.shape[1] for tally in tallies)))

    def score(draws: np.ndarray, fallback: float) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            parts = [formula(*(draws[i : i + rows] @ tally for tally in tallies)) for i in range(0, len(draws), rows)]
        return np.nan_to_num(np.concatenate(parts), nan=fallback)

    (of_all_cases,) = score(np.ones((1, tallies[0].shape[0])), undefined)
    return lambda draws: score(draws, of_all_cases)


def _auc(truth: np.ndarray, predictions: np.ndarray, undefined: float) -> Scorer:
    levels, ranks = np.unique(predictions.ravel(), return_inverse=True)

    def formula(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
        beaten = negatives.cumsum(axis=1) - negatives / 2
        return (positives * beaten).sum(axis=1) / (positives.sum(axis=1) * negatives.sum(axis=1))

    tallies = (_tally_slots(len(truth), ranks, len(levels), own) for own in (truth, 1 - truth))
    return _scorer(formula, *tallies, undefined=undefined)


def _kappa(truth: Sequence[Label], predictions: Sequence[Label], *, linear: bool) -> Scorer:
    true, predicted, classes = class_positions(truth, predictions)

    def plain(true: np.ndarray, predicted: np.ndarray, missed: np.ndarray) -> np.ndarray:
        slots = true.sum(axis=1)
        return 1 - missed.sum(axis=1) / (slots - (true * predicted).sum(axis=1) / slots)

    def weighted(true: np.ndarray, predicted: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """A miss costs one for each class that it steps up from, if that class was drawn on either side."""
        drawn, slots = true + predicted > 0, true.sum(axis=1, keepdims=True)
        true, predicted = true.cumsum(axis=1), predicted.cumsum(axis=1)
        by_chance = (true * (slots - predicted) + predicted * (slots - true)) / slots
        return 1 - (drawn * (lower - upper).cumsum(axis=1)).sum(axis=1) / (drawn * by_chance).sum(axis=1)

    def tally(positions: np.ndarray, values: np.ndarray | None = None) -> sparse.csr_array:
        return _tally_slots(len(truth), positions, classes, values)

    if linear:
        return _scorer(
            weighted, *map(tally, (true, predicted, np.minimum(true, predicted), np.maximum(true, predicted)))
        )
    return _scorer(plain, tally(true), tally(predicted), tally(true, true != predicted))


def _rsmape(truth: np.ndarray, predictions: np.ndarray, epsilon: float) -> Scorer:
    known = ~np.isnan(truth)
    errors = np.where(known, relative_error(truth, np.nan_to_num(predictions), epsilon), 0)
    sums = sparse.csr_array(np.column_stack([errors.sum(axis=1), known.sum(axis=1)]))
    return _scorer(lambda sums: 1 - sums[:, 0] / sums[:, 1], sums)


def _macro_f1(truth: Sequence[Label], predictions: Sequence[Label]) -> Scorer:
    true, predicted = entities_in(truth), entities_in(predictions)
    columns = {name: index for index, name in enumerate(sorted({span.type for span in true | predicted}))}

    def tally(spans: Iterable[Span]) -> sparse.csr_array:
        return _tally_spans(truth, [(span, columns[span.type]) for span in spans], len(columns))

    def formula(right: np.ndarray, either: np.ndarray) -> np.ndarray:
        return (2 * right / np.maximum(either, 1)).sum(axis=1) / (either > 0).sum(axis=1)

    return _scorer(formula, tally(true & predicted), tally([*true, *predicted]))


def _weighted_f1(truth: Sequence[Label], predictions: Sequence[Label]) -> Scorer:
    """A column is a true type together with a type that it picks up."""
    owners: list[str] = []
    true: list[tuple[Span, int]] = []
    predicted: list[tuple[Span, int]] = []
    for name, own_true, own_predicted in entities_by_true_type(truth, predictions):
        columns = {kind: len(owners) + index for index, kind in enumerate(sorted({span.type for span in own_true}))}
        owners += [name] * len(columns)
        true += [(span, columns[span.type]) for span in own_true]
        predicted += [(span, columns[span.type]) for span in own_predicted if span.type in columns]
    types = [{tag[2:] for tags in case for tag in tags} for case in truth]
    has_owner = sparse.csr_array(np.array([[name in own for name in owners] for own in types], dtype=float))

    def formula(right: np.ndarray, true: np.ndarray, predicted: np.ndarray, has_owner: np.ndarray) -> np.ndarray:
        support = true * (has_owner > 0)
        return (support * 2 * right / np.maximum(true + predicted, 1)).sum(axis=1) / support.sum(axis=1)

    tallies = (_tally_spans(truth, own, len(owners)) for own in (list({*true} & {*predicted}), true, predicted))
    return _scorer(formula, *tallies, has_owner)


def _table(labels: Sequence[Label]) -> np.ndarray:
    return np.array(labels, dtype=float).reshape(len(labels), -1)


def _tally_slots(cases: int, columns: np.ndarray, width: int, values: np.ndarray | None) -> sparse.csr_array:
    rows = np.repeat(np.arange(cases), len(columns) // cases)
    counts = np.ones(len(rows)) if values is None else values.ravel().astype(float)
    return sparse.csr_array((counts, (rows, columns)), shape=(cases, width))


def _tally_spans(truth: Sequence[Label], spans: Sequence[tuple[Span, int]], width: int) -> sparse.csr_array:
    ends = np.cumsum([len(case) + 1 for case in truth])
    rows = np.searchsorted(ends, [span.start for span, _ in spans], side="right")
    columns = np.array([column for _, column in spans], dtype=int)
    return sparse.csr_array((np.ones(len(spans)), (rows, columns)), shape=(len(truth), width))
