"""The figures of one field, as a clinician reads them."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pydantic
from pydantic import BaseModel
from sklearn.metrics import precision_recall_curve, roc_curve

from dragon_baseline.answers.answer import Answer
from dragon_baseline.fields.field import Field, Kind, is_empty
from dragon_baseline.fields.rows import Rows
from dragon_baseline.metrics.intervals import LEVEL, Estimate
from dragon_baseline.scoring.pairs import Compared, Pair, by_patient
from dragon_baseline.scoring.rates import PatientRates, Rates, rate_classes, rate_findings, rate_patients
from dragon_baseline.scoring.scores import (
    Rated,
    Score,
    allow_for_folds,
    hull,
    proportion,
    resample,
    score_pairs,
    usual_scoring,
)
from dragon_baseline.task.labels import Metric, Scoring

WANTED_ACCURACY = 0.98  # once a person has checked the least certain answers
SURE = 0.95
BINS, CURVE_STEPS = 10, 400

Curve = list[tuple[float, float]]


class ConfidenceBin(BaseModel):
    answers: int
    confidence: float
    right: Estimate


class Review(BaseModel):
    """A person checks the answers whose confidence is under the threshold, and mends those that are wrong."""

    threshold: float
    share: Estimate | None  # of the answers that are checked
    right_after: Estimate | None


class LabelFigures(BaseModel):
    name: str
    kind: Kind
    score: Score
    patient_count: int | None = None
    prevalence: Estimate | None = None  # of the reports whose label names something
    right: Estimate | None = None  # of the answers
    kappa: Estimate | None = None  # the agreement with the labels, beyond chance
    mean_error: float | None = None  # of the numbers that both sides give
    findings: Rates | None = None
    classes: list[Rates] = []
    calibration_error: Estimate | None = None
    bins: list[ConfidenceBin] = []
    sure_answers: int = 0  # with a confidence of 95% or more
    right_when_sure: Estimate | None = None
    review: Review | None = None
    patients: PatientRates | None = None
    columns: list["LabelFigures"] = []  # of rows, among the things that both sides have
    roc: Curve = pydantic.Field(default=[], exclude=True)
    precision_recall: Curve = pydantic.Field(default=[], exclude=True)


def measure(compared: Compared) -> LabelFigures:
    field, (pairs, patients) = compared.field, by_patient(compared.pairs.values())
    scoring, rated = compared.scoring or usual_scoring(field, pairs), Rated.of(field, pairs, patients)
    figures = LabelFigures(
        name=compared.name,
        kind=Kind.ORDERED if scoring.metric is Metric.LINEAR_KAPPA else field.kind,
        score=Score.of(scoring.metric, score_pairs(field, pairs, patients, scoring), len(pairs), rated),
        patient_count=len(set(patients)),
        prevalence=proportion(np.array([not is_empty(pair.truth) for pair in pairs]), patients),
        findings=rate_findings(field, pairs, patients),
        classes=rate_classes(field, pairs, patients),
        patients=rate_patients(field, pairs, patients),
        columns=[measure(own) for own in _by_column(compared) if own.pairs],
    )
    _, figures.right, figures.kappa = agreement(field, pairs, patients)
    if field.kind is Kind.NUMBER:
        errors = [abs(true - answer.value) for true, answer, *_ in pairs if None not in (true, answer.value)]
        figures.mean_error = fmean(errors) if errors else None
    if scoring.metric is Metric.AUC and figures.score.value is not None:
        figures.roc, figures.precision_recall = _curves(pairs)
    if len(rated.right):
        is_sure = rated.confidence >= SURE
        figures.calibration_error, figures.bins = _calibration(rated)
        figures.sure_answers = int(is_sure.sum())
        figures.right_when_sure = proportion(rated.right[is_sure], rated.patients[is_sure])
    if compared.threshold is not None:
        share, after = (
            proportion(hits, rated.patients) for hits in (rated.needs_review, rated.needs_review | rated.right)
        )
        figures.review = Review(threshold=compared.threshold, share=share, right_after=after)
    if compared.folds and figures.review and figures.review.share:
        # The folds' thresholds gave that share, and the saved threshold may mark more or fewer.
        saved = proportion(rated.confidence < figures.review.threshold, rated.patients)
        figures.review.share = hull(figures.review.share, saved)
    return allow_for_folds(figures, compared.folds)


def _by_column(compared: Compared) -> list[Compared]:
    if not isinstance(field := compared.field, Rows):
        return []
    things = [
        (truth[one], answer.value[other], patient or f" {row}")
        for row, (truth, answer, patient, _) in compared.pairs.items()
        for one, other in (field.pair(truth, answer.value) if field.columns else ())
    ]

    def pairs(name: str) -> dict[int, Pair]:
        return dict(
            enumerate(Pair(field.cell(one, name), Answer(field.cell(other, name)), who) for one, other, who in things)
        )

    return [Compared(f"{compared.name}: {name}", own, pairs(name)) for name, own in field.columns.items()]


class Agreement(NamedTuple):
    """Of a model with its labels, or of two readers."""

    reports: int
    share: Estimate | None
    kappa: Estimate | None  # Cohen's, for yes or no and for choices


def agreement(field: Field, pairs: Sequence[Pair], patients: np.ndarray) -> Agreement:
    share = proportion(np.array([field.agree(pair.truth, pair.answer.value) for pair in pairs]), patients)
    has_classes = field.kind in (Kind.YES_NO, Kind.CLASSES)
    return Agreement(
        len(pairs), share, score_pairs(field, pairs, patients, Scoring(Metric.KAPPA)) if has_classes else None
    )


def needed_threshold(confidence: np.ndarray, right: np.ndarray) -> float:
    """The lowest under which checking all answers brings these to the wanted accuracy."""
    order = np.argsort(confidence, kind="stable")
    errors_left = (~right).sum() - np.append(0, np.cumsum(~right[order]))  # after checking 0, 1, 2 ... answers
    needed = int(np.argmax(errors_left <= (1 - WANTED_ACCURACY) * len(right) + 1e-9))
    return float(np.nextafter(confidence[order[needed - 1]], 2)) if needed else 0.0


def _curves(pairs: Sequence[Pair]) -> tuple[Curve, Curve]:
    truth, chances = [pair.truth for pair in pairs], [pair.chance for pair in pairs]
    precision, recall, _ = precision_recall_curve(truth, chances, drop_intermediate=True)

    def points(across: np.ndarray, up: np.ndarray) -> Curve:
        on_grid = (np.column_stack([across, up]) * CURVE_STEPS).round() / CURVE_STEPS
        return list(dict.fromkeys((x, y) for x, y in on_grid.tolist()))

    return points(*roc_curve(truth, chances)[:2]), points(recall, precision)


def _calibration(rated: Rated) -> tuple[Estimate, list[ConfidenceBin]]:
    """The expected calibration error: the mean gap between confidence and the share right, over ten bins."""
    confidence, right, _, patients = rated
    members = np.minimum((BINS * confidence).astype(int), BINS - 1)[:, None] == np.arange(BINS)
    gaps = members * (confidence - right)[:, None]
    bins = [
        ConfidenceBin(answers=int(own.sum()), confidence=confidence[own].mean(), right=share)
        for own in members.T
        if (share := proportion(right[own], patients[own]))
    ]

    def drift(draws: np.ndarray) -> np.ndarray:
        return np.abs(draws @ gaps / draws.sum(axis=1, keepdims=True) - gaps.mean(axis=0)).sum(axis=1)

    # Chance only adds to a sum of gaps, so resampled errors would all be too high. Their drift bounds it both ways.
    error, noise = float(np.abs(gaps.mean(axis=0)).sum()), float(np.quantile(resample(drift, patients), LEVEL))
    overall, mean = proportion(right, patients), float(confidence.mean())
    assert overall
    # With no wrong answer every resample is the same, but the true share right may still be lower.
    nearest, furthest = max(overall.low - mean, mean - overall.high, 0), max(mean - overall.low, overall.high - mean)
    return Estimate(error, min(max(error - noise, 0), nearest), max(error + noise, furthest)), bins
