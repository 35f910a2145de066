"""Scores and proportions with 95% intervals that allow for patients with several reports, and never collapse."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from dragon_baseline import metrics
from dragon_baseline.metrics.intervals import Estimate, bootstrap, percentile_interval, wilson
from dragon_baseline.metrics.resampled import Scorer, resampled_scorer
from dragon_baseline.models.confidence import Prediction
from dragon_baseline.models.tested import Check, Tested
from dragon_baseline.tables.entities import Words
from dragon_baseline.tables.labels import Kind
from dragon_baseline.task.labels import Label, LabelType, Metric, Scoring
from dragon_baseline.task.spans import find_spans

RESAMPLES = 400


class Score(BaseModel):
    """Measured on reports that the model which answered them was not trained on."""

    metric: Metric
    value: float | None  # None where it is undefined, as an AUC is with one class
    interval: tuple[float, float] | None  # 95%
    reports: int
    share_right: float | None  # of the answers
    mean_confidence: float | None

    @property
    def figure(self) -> str:
        if self.value is None:
            return f"{self.metric} undefined"
        interval = " (95% interval {:.3f} to {:.3f})".format(*self.interval) if self.interval else ""
        return f"{self.metric} {self.value:.3f}{interval}"

    def __str__(self) -> str:
        return f"{self.figure} on {self.reports:,} test reports"


def score_slots(tested: Tested, slot: int | None = None) -> Score:
    """The score of one slot, or of all together."""
    slots = range(tested.known.shape[1]) if slot is None else [slot]
    reports = np.flatnonzero(tested.known[:, slots].any(axis=1))
    scoring = Scoring(Metric.AUC) if len(slots) == 1 and tested.labels.label_type.is_binary else tested.scoring
    truth, answers = _as_dragon_has_them(tested.take(reports), slots)
    estimate = estimate_score(scoring, truth, answers, tested.groups[reports])
    checks: list[Check] = [check for at in slots for check in tested.checks[at]]
    return Score(
        metric=scoring.metric,
        value=estimate.value if estimate else None,
        interval=(estimate.low, estimate.high) if estimate else None,
        reports=len(reports),
        share_right=fmean(check.is_right for check in checks) if checks else None,
        mean_confidence=fmean(check.prediction.confidence for check in checks) if checks else None,
    )


def _as_dragon_has_them(tested: Tested, slots: Sequence[int]) -> tuple[list[Label], list[Label]]:
    label_type, truth = tested.labels.label_type, [record.case.label for record in tested.records]
    if tested.labels.kind is Kind.ENTITIES:
        pairs = zip(tested.records, tested.predictions, strict=True)
        return truth, [_tags(record.cells[0], entities, label_type) for record, entities in pairs]

    def answer(prediction: Prediction) -> Label:
        return prediction.chance_of(True) if label_type.is_binary else prediction.value

    truth = [label_type.to_slots(label) for label in truth]
    predictions = (tested.uncalibrated if label_type.is_binary else ()) or tested.predictions
    if tested.scoring.metric is Metric.MEAN_AUC:  # a slot with one class has no AUC to add to the mean
        slots = [slot for slot in slots if len({own[slot] for own in truth}) > 1] or slots
    if len(slots) == 1:
        return [own[slots[0]] for own in truth], [answer(own[slots[0]]) for own in predictions]
    return [[own[s] for s in slots] for own in truth], [[answer(own[s]) for s in slots] for own in predictions]


def _tags(text: str, entities: Sequence[Prediction], label_type: LabelType) -> Label:
    words = Words.of(text)
    tags = words.tags([words.to_characters(entity.value) for entity in entities])
    return tags if label_type is LabelType.MULTI_TAGS else [own[0] for own in tags]


def estimate_score(
    scoring: Scoring, truth: Sequence[Label], answers: Sequence[Label], groups: np.ndarray
) -> Estimate | None:
    """A bootstrap over patients. Without errors to resample it would collapse, so Wilson's interval is its least."""
    trials = _effective_trials(scoring.metric, truth, answers) if truth else 0
    if not trials or math.isnan(value := metrics.score(scoring, truth, answers)):
        return None
    drawn = resample(value, resampled_scorer(scoring, truth, answers), groups)
    least = wilson(max(value, 0) * trials, trials)
    assert least
    return Estimate(value, min(drawn.low, least.low), max(drawn.high, least.high))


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


def resample(value: float, scorer: Scorer, groups: np.ndarray) -> Estimate:
    """The value with its interval from a bootstrap that draws whole patients."""
    drawn = bootstrap([scorer], len(groups), groups=groups.tolist(), resamples=RESAMPLES)
    return percentile_interval(value, drawn[0])


def proportion(hits: np.ndarray, groups: np.ndarray) -> Estimate | None:
    """Wilson's interval. A patient's reports count for less as far as they go right or wrong together."""
    if not len(hits):
        return None
    share, members = float(hits.mean()), np.unique(groups, return_inverse=True)[1]
    if share in (0, 1):
        trials = members.max() + 1.0
    else:
        design_effect = np.square(np.bincount(members, hits - share)).sum() / (len(hits) * share * (1 - share))
        trials = len(hits) / max(design_effect, 1)
    return wilson(share * trials, trials)
