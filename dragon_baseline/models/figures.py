"""The figures of one label, as a clinician reads them. `fit` and `validate` both report these."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from dragon_baseline.metrics.intervals import Estimate, wilson
from dragon_baseline.models.scores import Score, estimate_score, proportion, resample, score_slots
from dragon_baseline.models.tested import Check, Tested, slot_name
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.per_patient import patient_chance
from dragon_baseline.task.labels import Metric, Scoring
from dragon_baseline.task.spans import find_spans

WANTED_ACCURACY = 0.98  # once a person has checked the least certain answers
SURE = 0.95
BINS, MOST_CLASSES, REVIEW_STEPS = 10, 100, 200


class Rates(BaseModel):
    """One class against all others, or one type of entity."""

    name: str
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int | None  # entities have none
    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None
    f1: Estimate | None

    @property
    def labelled(self) -> int:
        return self.true_positives + self.false_negatives


class ConfidenceBin(BaseModel):
    answers: int
    confidence: float
    right: Estimate


class Review(BaseModel):
    """A person checks the answers whose confidence is under the threshold, and mends those that are wrong."""

    threshold: float
    share: Estimate  # of the answers that are checked
    right_after: Estimate


class PatientRates(BaseModel):
    """Of a yes or no for each patient, as `predict --per` gives it. A patient has it if any report has."""

    patients: int
    reports_each: float
    rates: Rates


class LabelFigures(BaseModel):
    name: str
    kind: Kind
    score: Score
    right: Estimate | None = None  # of the answers
    kappa: Estimate | None = None  # the agreement with the labels, beyond chance
    classes: list[Rates] = []
    calibration_error: Estimate | None = None
    bins: list[ConfidenceBin] = []
    sure_answers: int = 0  # with a confidence of 95% or more
    right_when_sure: Estimate | None = None
    review: Review | None = None
    patients: PatientRates | None = None  # for yes or no, where patients have several reports


def measure(tested: Tested, slot: int, threshold: float | None = None) -> LabelFigures:
    """With a `threshold`, the review is that of this threshold. Without, the one that is needed is looked for."""
    labels, checks = tested.labels, tested.checks[slot]
    name = slot_name(labels, slot)
    figures = LabelFigures(name=name, kind=labels.kind, score=score_slots(tested, slot), classes=rate(tested, slot))
    if not checks:
        return figures
    right, groups = np.array([check.is_right for check in checks]), tested.groups[[check.report for check in checks]]
    confidence = np.array([check.prediction.confidence for check in checks])
    figures.right = proportion(right, groups)
    if labels.kind not in (Kind.NUMBER, Kind.ENTITIES):
        truth, answers = [str(check.truth) for check in checks], [str(check.prediction.value) for check in checks]
        figures.kappa = estimate_score(Scoring(Metric.KAPPA), truth, answers, groups)
    figures.calibration_error, figures.bins = _calibration(confidence, right, groups)
    is_sure = confidence >= SURE
    figures.sure_answers, figures.right_when_sure = int(is_sure.sum()), proportion(right[is_sure], groups[is_sure])
    figures.review = _review(confidence, right, groups, threshold)
    figures.patients = _rate_patients(tested, slot) if labels.label_type.is_binary else None
    return figures


def _rate_patients(tested: Tested, slot: int) -> PatientRates | None:
    by_patient: dict[str | int, list[Check]] = {}
    for check in tested.checks[slot]:
        by_patient.setdefault(class_key(tested.records[check.report].group) or check.report, []).append(check)
    patients = list(by_patient.values())
    if len(patients) == len(tested.checks[slot]):
        return None
    is_true = np.array([any(check.truth for check in own) for own in patients])
    is_said = np.array([patient_chance([check.prediction.chance_of(True) for check in own]) >= 0.5 for own in patients])
    yes = tested.labels.slots[slot].spellings.get("True", "True")
    rates = _rates(yes, is_true, is_said, np.arange(len(patients)))
    return PatientRates(patients=len(patients), reports_each=len(tested.checks[slot]) / len(patients), rates=rates)


def rate(tested: Tested, slot: int) -> list[Rates]:
    """For yes or no the rates of yes, for classes those of each, and for a number those of its being stated."""
    labels, checks = tested.labels, tested.checks[slot]
    if labels.kind is Kind.ENTITIES:
        return _rate_entities(tested, checks)
    groups, spellings = tested.groups[[check.report for check in checks]], labels.slots[slot].spellings
    truth = np.array([str(check.truth) for check in checks], dtype=str)
    answers = np.array([str(check.prediction.value) for check in checks], dtype=str)
    if labels.kind is Kind.NUMBER:
        return [_rates("stated", truth != "None", answers != "None", groups)] if "None" in truth else []
    counts = Counter(truth.tolist())
    names = ["True"] if labels.label_type.is_binary else list(dict.fromkeys([*spellings, *counts]))
    shown = set(sorted(names, key=lambda name: -counts[name])[:MOST_CLASSES])
    return [_rates(spellings.get(own, own), truth == own, answers == own, groups) for own in names if own in shown]


def _rate_entities(tested: Tested, checks: Sequence[Check]) -> list[Rates]:
    true = {(report, span) for report, record in enumerate(tested.records) for span in find_spans(record.case.label)}
    found = {(check.report, check.prediction.value) for check in checks}
    rates = []
    for name, _ in Counter(span.type for _, span in sorted(true | found)).most_common(MOST_CLASSES):
        own = [entity for entity in true | found if entity[1].type == name]
        is_true, is_found = (np.array([entity in side for entity in own]) for side in (true, found))
        one = _rates(name, is_true, is_found, tested.groups[[report for report, _ in own]])
        rates.append(one.model_copy(update={"true_negatives": None, "specificity": None, "npv": None}))
    return rates


def _rates(name: str, is_true: np.ndarray, is_said: np.ndarray, groups: np.ndarray) -> Rates:
    def right_among(members: np.ndarray) -> Estimate | None:
        return proportion((is_true == is_said)[members], groups[members])

    # F1 is 2J / (1 + J), where J is a plain proportion. Its interval so stays between 0 and 1.
    overlap = right_among(is_true | is_said)
    return Rates(
        name=name,
        true_positives=int((is_true & is_said).sum()),
        false_positives=int((~is_true & is_said).sum()),
        false_negatives=int((is_true & ~is_said).sum()),
        true_negatives=int((~is_true & ~is_said).sum()),
        sensitivity=right_among(is_true),
        specificity=right_among(~is_true),
        ppv=right_among(is_said),
        npv=right_among(~is_said),
        f1=overlap and Estimate(*(2 * end / (1 + end) for end in (overlap.value, overlap.low, overlap.high))),
    )


def _calibration(confidence: np.ndarray, right: np.ndarray, groups: np.ndarray) -> tuple[Estimate, list[ConfidenceBin]]:
    """The expected calibration error: the mean gap between confidence and the share right, over ten bins."""
    members = np.minimum((BINS * confidence).astype(int), BINS - 1)[:, None] == np.arange(BINS)
    gaps = members * (confidence - right)[:, None]

    def error(draws: np.ndarray) -> np.ndarray:
        return np.abs(draws @ gaps).sum(axis=1) / draws.sum(axis=1)

    bins = [
        ConfidenceBin(answers=int(own.sum()), confidence=confidence[own].mean(), right=share)
        for own in members.T
        if (share := proportion(right[own], groups[own]))
    ]
    drawn, overall = resample(float(error(np.ones((1, len(right))))[0]), error, groups), proportion(right, groups)
    assert overall
    # With no wrong answer every resample is the same, but the true share right may still be lower.
    furthest = max(abs(float(confidence.mean()) - end) for end in (overall.low, overall.high))
    return Estimate(drawn.value, drawn.low, max(drawn.high, furthest)), bins


def _review(confidence: np.ndarray, right: np.ndarray, groups: np.ndarray, threshold: float | None) -> Review:
    if threshold is None:
        threshold, share = _needed_review(confidence, right)
    else:
        share = proportion(confidence < threshold, groups)
    right_after = proportion(right | (confidence < threshold), groups)
    assert share and right_after
    return Review(threshold=threshold, share=share, right_after=right_after)


def _needed_review(confidence: np.ndarray, right: np.ndarray) -> tuple[float, Estimate | None]:
    """The interval runs from the share at which the wanted accuracy is possible to that at which it is assured."""
    total, order = len(right), np.argsort(confidence, kind="stable")
    errors_left = (~right).sum() - np.append(0, np.cumsum(~right[order]))  # after checking 0, 1, 2 ... answers
    allowed = (1 - WANTED_ACCURACY) * total + 1e-9
    needed = int(np.argmax(errors_left <= allowed))
    threshold = float(np.nextafter(confidence[order[needed - 1]], 2)) if needed else 0.0
    share = float((confidence < threshold).mean())
    steps = np.unique(np.linspace(0, total - 1, REVIEW_STEPS).astype(int)).tolist()
    rates = {step: rest for step in steps if (rest := wilson(int(errors_left[step]), total - step))}
    possible = next((step for step, rest in rates.items() if rest.low * (total - step) <= allowed), total)
    assured = next((step for step, rest in rates.items() if rest.high * (total - step) <= allowed), total)
    return threshold, Estimate(share, min(possible / total, share), max(assured / total, share))


class WholeReports(BaseModel):
    """Where a report has several yes or no labels, most of them no, the share of right answers flatters a model."""

    all_right: Estimate | None  # of the reports
    with_several: int  # reports with two or more findings
    all_found: Estimate | None  # of those


def measure_whole_reports(tested: Tested) -> WholeReports | None:
    if not tested.labels.label_type.is_binary or len(tested.labels.slots) < 2:
        return None
    tested = tested.take(np.flatnonzero(tested.known.all(axis=1)))
    shape = tested.known.shape
    truth = np.array([record.case.label for record in tested.records], dtype=bool).reshape(shape)
    said = np.array([[one.value for one in own] for own in tested.predictions], dtype=bool).reshape(shape)
    has_several = truth.sum(axis=1) >= 2
    return WholeReports(
        all_right=proportion((truth == said).all(axis=1), tested.groups),
        with_several=int(has_several.sum()),
        all_found=proportion((truth & ~said)[has_several].sum(axis=1) == 0, tested.groups[has_several]),
    )
