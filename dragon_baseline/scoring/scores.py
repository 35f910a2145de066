"""Scores and proportions with 95% intervals that allow for patients with several reports, and never collapse."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import astuple, replace
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from scipy import stats

from dragon_baseline import metrics
from dragon_baseline.answers.answer import Answer
from dragon_baseline.fields.choice import Choice
from dragon_baseline.fields.field import Field, Kind, ListField, Matches, Value
from dragon_baseline.labelled.splits import FOLDS
from dragon_baseline.metrics.intervals import LEVEL, Estimate, bootstrap, clopper_pearson, percentile_interval
from dragon_baseline.metrics.resampled import Scorer, resampled_scorer
from dragon_baseline.scoring.pairs import Compared, Pair, by_patient
from dragon_baseline.tables.cells import class_key
from dragon_baseline.task.labels import Label, LabelType, Metric, Scoring
from dragon_baseline.task.spans import find_spans
from dragon_baseline.task.table import choose_scoring

RESAMPLES = 400
UNLABELLED = Pair(None, Answer(None))


class Rated(NamedTuple):
    """The answers that have a confidence. A model's entities count one by one."""

    confidence: np.ndarray
    right: np.ndarray
    needs_review: np.ndarray
    patients: np.ndarray

    @classmethod
    def of(cls, field: Field, pairs: Sequence[Pair], patients: np.ndarray) -> Self:
        is_list = isinstance(field, ListField)
        rows = [
            (
                one.confidence,
                field.match(truth, [one.value]).found if is_list else field.agree(truth, one.value),
                one.needs_review,
                patient,
            )
            for (truth, answer, *_), patient in zip(pairs, patients, strict=True)
            for one in (answer.items if is_list else [answer])
            if one.confidence is not None
        ]
        confidence, right, needs_review, members = np.array(rows, dtype=float).reshape(-1, 4).T
        return cls(confidence, right > 0, needs_review > 0, members)


class Score(BaseModel):
    """Measured on reports that the model which answered them was not trained on."""

    metric: Metric
    value: float | None  # None where it is undefined, as an AUC is with one class
    interval: tuple[float, float] | None  # 95%
    reports: int
    share_right: float | None  # of the answers
    mean_confidence: float | None

    @classmethod
    def of(cls, metric: Metric, estimate: Estimate | None, reports: int, rated: Rated) -> Self:
        return cls(
            metric=metric,
            value=estimate.value if estimate else None,
            interval=(estimate.low, estimate.high) if estimate else None,
            reports=reports,
            share_right=float(rated.right.mean()) if len(rated.right) else None,
            mean_confidence=float(rated.confidence.mean()) if len(rated.right) else None,
        )

    @property
    def figure(self) -> str:
        if self.value is None:
            return f"{self.metric} undefined"
        interval = " (95% interval {:.3f} to {:.3f})".format(*self.interval) if self.interval else ""
        return f"{self.metric} {self.value:.3f}{interval}"

    def __str__(self) -> str:
        return f"{self.figure} on {self.reports:,} test reports"


def usual_scoring(field: Field, pairs: Collection[Pair]) -> Scoring:
    if field.kind is Kind.NUMBER:
        return choose_scoring("", LabelType.NUMBER, [pair.truth for pair in pairs])
    if isinstance(field, Choice):
        values = {value for pair in pairs for value in (pair.truth, pair.answer.value)}
        return Scoring(Metric.LINEAR_KAPPA if field.order and values <= set(field.order) else Metric.KAPPA)
    if field.kind is Kind.DATE:
        return Scoring(Metric.KAPPA)
    if field.kind is Kind.YES_NO:
        return Scoring(Metric.KAPPA if any(pair.chance is None for pair in pairs) else Metric.AUC)
    return Scoring(Metric.MACRO_F1)


def to_labels(field: Field, pair: Pair, metric: Metric) -> tuple[Label, Label]:
    """The label and the answer as DRAGON's metrics take them."""
    sides = pair.truth, pair.answer.value
    if metric in (Metric.AUC, Metric.MEAN_AUC):
        return pair.truth, pair.chance
    if isinstance(field, ListField):  # each item stands for a word, which a side tags if it has the item
        tags: tuple[list[str], list[str]] = [], []
        for name in sorted({item_type(item) for side in sides for item in side}):
            found, missed, false = match_type(field, name, *sides)
            tags[0].extend([f"B-{name}"] * (found + missed) + ["O"] * false)
            tags[1].extend([f"B-{name}"] * found + ["O"] * missed + [f"B-{name}"] * false)
        return tags
    if isinstance(field, Choice) and metric is Metric.LINEAR_KAPPA:
        ranks = {choice: str(rank) for rank, choice in enumerate(field.order or sorted(field.choices))}
        return ranks.get(sides[0], "-1"), ranks.get(sides[1], "-1")
    return sides if metric is Metric.RSMAPE else (repr(sides[0]), repr(sides[1]))


def item_type(item: object) -> str:
    """Of an entity. Phrases and rows are all of one type."""
    return str(item[2]) if isinstance(item, list) and len(item) > 2 else "any"


def match_type(field: Field, name: str, *sides: Value) -> Matches:
    return field.match(*([item for item in side if item_type(item) == name] for side in sides))


def score_pairs(field: Field, pairs: Sequence[Pair], patients: np.ndarray, scoring: Scoring) -> Estimate | None:
    if not pairs:
        return None
    truth, answers = zip(*(to_labels(field, pair, scoring.metric) for pair in pairs), strict=True)
    right = np.array([field.agree(pair.truth, pair.answer.value) for pair in pairs])
    return estimate_score(scoring, truth, answers, patients, effective_size(right, patients) / len(pairs))


def score_together(compared: Sequence[Compared], scoring: Scoring) -> Score:
    """One score for fields of one kind. Only a number may lack its label in some of the rows."""
    rows = sorted(set().union(*(own.pairs for own in compared)))
    if compared[0].field.kind is not Kind.NUMBER:
        rows = [row for row in rows if all(row in own.pairs for own in compared)]
    patients = np.array(
        [next(class_key(own.pairs[row].patient) or f" {row}" for own in compared if row in own.pairs) for row in rows]
    )
    rated = (Rated.of(own.field, *by_patient(own.pairs.values())) for own in compared)
    pooled = Rated(*map(np.concatenate, zip(*rated, strict=True)))
    if scoring.metric is Metric.MEAN_AUC:  # a field with one class has no AUC to add to the mean
        compared = [own for own in compared if len({own.pairs[row].truth for row in rows}) > 1] or compared
    labels = [
        [to_labels(own.field, own.pairs.get(row, UNLABELLED), scoring.metric) for own in compared] for row in rows
    ]
    truth, answers = ([[sides[side] for sides in row] for row in labels] for side in (0, 1))
    estimate = estimate_score(scoring, truth, answers, patients, len(set(patients)) / max(len(rows), 1))
    return Score.of(scoring.metric, allow_for_folds(estimate, compared[0].folds), len(rows), pooled)


def slot_scoring(together: Scoring | None) -> Scoring | None:
    """For one of the fields that are scored together. Some metrics only differ in how they pool."""
    pools = together and together.metric not in (Metric.KAPPA, Metric.LINEAR_KAPPA, Metric.RSMAPE)
    return None if pools else together


def estimate_score(
    scoring: Scoring, truth: Sequence[Label], answers: Sequence[Label], patients: np.ndarray, worth: float
) -> Estimate | None:
    """A bootstrap over patients. With few errors to resample it is too narrow, so a proportion's interval is its least.

    `worth` is what a report counts for, given that a patient's reports go right or wrong together.
    """
    trials = worth * _effective_trials(scoring.metric, truth, answers) if truth else 0
    if not trials or math.isnan(value := metrics.score(scoring, truth, answers)):
        return None
    drawn = percentile_interval(value, resample(resampled_scorer(scoring, truth, answers), patients))
    return hull(drawn, clopper_pearson(max(value, 0) * trials, trials))


def hull(estimate: Estimate, other: Estimate | None) -> Estimate:
    """The estimate, with an interval that holds the other's too."""
    return Estimate(estimate.value, min(estimate.low, other.low), max(estimate.high, other.high)) if other else estimate


def allow_for_folds(figures: Any, folds: int) -> Any:
    """Widen every interval in these figures, as the saved model is not any of those that were tested.

    With few examples of a finding, two such models differ as much as two samples do. Nadeau and Bengio (2003) raise the
    variance by the ratio of a fold's test reports to its training reports, for each fold.
    """
    factor = math.sqrt(1 + folds / (FOLDS - 1))

    def widen(value: float, end: float) -> float:
        if min(value, end) < 0:  # as a kappa can be
            return min(max(value + factor * (end - value), -1.0), 1.0)
        # On this scale a proportion varies alike at any size.
        middle, outer = (math.asin(math.sqrt(min(own, 1))) for own in (value, end))
        return math.sin(min(max(middle + factor * (outer - middle), 0), math.pi / 2)) ** 2

    match figures if folds else None:
        case Estimate(value, low, high):
            return Estimate(value, min(widen(value, low), low), max(widen(value, high), high))
        case Score(value=float(value), interval=(low, high)):
            return figures.model_copy(
                update={"interval": astuple(allow_for_folds(Estimate(value, low, high), folds))[1:]}
            )
        case BaseModel():
            return figures.model_copy(update={name: allow_for_folds(own, folds) for name, own in figures})
        case [BaseModel(), *_]:
            return [allow_for_folds(own, folds) for own in figures]
    return figures


def _effective_trials(metric: Metric, truth: Sequence[Label], answers: Sequence[Label]) -> float:
    """The number of trials at which a proportion is about as certain as this score is near its top."""
    if metric in (Metric.MACRO_F1, Metric.WEIGHTED_F1):
        return sum(len(find_spans(tags)) for tags in truth)
    if metric is Metric.RSMAPE:
        return int(np.isfinite(np.array(truth, dtype=float)).sum())
    if metric in (Metric.AUC, Metric.MEAN_AUC):
        # Hanley and McNeil's variance of an AUC near 1 is (1 - AUC) * (1 / positives + 1 / negatives) / 2.
        slots = np.array(truth, dtype=bool).reshape(len(truth), -1)
        slots = slots.reshape(-1, 1) if metric is Metric.AUC else slots
        each = 2 * slots.sum(axis=0) * (~slots).sum(axis=0) / len(slots)
        return float(len(each) ** 2 / (1 / each).sum()) if each.all() else 0
    # Kappa only counts the agreement that chance does not explain.
    true, given = (Counter(np.ravel(side).tolist()) for side in (truth, answers))
    return true.total() - sum(count * given[name] for name, count in true.items()) / true.total()


def resample(scorer: Scorer, patients: np.ndarray) -> np.ndarray:
    return bootstrap([scorer], len(patients), groups=patients.tolist(), resamples=RESAMPLES)[0]


def effective_size(hits: np.ndarray, patients: np.ndarray) -> float:
    """As many independent trials as these are worth, after Korn and Graubard (1998).

    A patient's reports count for less as far as they go right or wrong together. With no error to tell by, they count
    as one.
    """
    share, members = float(hits.mean()), np.unique(patients, return_inverse=True)[1]
    count = int(members.max()) + 1
    if share in (0, 1) or count in (1, len(hits)):
        return count
    variance = np.square(np.bincount(members, hits - share)).sum() * count / (count - 1)
    # That variance is itself uncertain when it rests on few patients.
    widening = (stats.t.isf((1 - LEVEL) / 2, count - 1) / stats.t.isf((1 - LEVEL) / 2, len(hits) - 1)) ** 2
    design_effect = float(widening * variance) / (len(hits) * share * (1 - share))
    return round(len(hits) / max(design_effect, 1), 6)


def proportion(hits: np.ndarray, patients: np.ndarray) -> Estimate | None:
    if not len(hits):
        return None
    trials = effective_size(hits, patients)
    return replace(clopper_pearson(float(hits.mean()) * trials, trials), value=float(hits.mean()))
