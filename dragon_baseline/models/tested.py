"""Predictions beside the labels that they are tested against."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dragon_baseline.fields.field import Kind, Value
from dragon_baseline.labelled.labels import Labels
from dragon_baseline.labelled.records import Record
from dragon_baseline.models.confidence import Calibration, Prediction
from dragon_baseline.models.findings import entity_places, to_answer, to_findings
from dragon_baseline.scoring.figures import needed_threshold
from dragon_baseline.scoring.pairs import Compared, Pair
from dragon_baseline.task.folds import deal_folds, fit_apart
from dragon_baseline.task.labels import Label, Scoring
from dragon_baseline.task.spans import find_spans

CALIBRATION_FOLDS = 5


class Check(NamedTuple):
    report: int  # its position among the tested ones
    truth: Label  # None for an entity
    prediction: Prediction
    is_right: bool


@dataclass(frozen=True)
class Tested:
    __test__ = False  # pytest would take the class for a group of tests

    labels: Labels
    scoring: Scoring  # of all slots together
    records: Sequence[Record]
    predictions: Sequence[Sequence[Prediction]]
    known: np.ndarray  # shaped [reports, slots]: whether there is a label to test against. Entities are one slot.
    groups: np.ndarray  # a number for each report, which a patient's reports share
    # An AUC ranks by these. Folds that were calibrated apart would be shuffled together, and rank worse than they are.
    uncalibrated: Sequence[Sequence[Prediction]] = ()
    thresholds: Sequence[Sequence[float]] = ()  # for review: of each report and slot, as other patients' reports set it

    def take(self, reports: Sequence[int] | np.ndarray) -> Self:
        return replace(
            self,
            records=[self.records[at] for at in reports],
            predictions=[self.predictions[at] for at in reports],
            known=self.known[reports],
            groups=self.groups[reports],
            uncalibrated=[self.uncalibrated[at] for at in reports] if self.uncalibrated else (),
            thresholds=[self.thresholds[at] for at in reports] if self.thresholds else (),
        )

    def without(self, rows: Collection[int]) -> Self:
        """Leave out these rows of the table."""
        return self.take([at for at, one in enumerate(self.records) if int(one.case.uid) not in rows]) if rows else self

    @cached_property
    def checks(self) -> list[list[Check]]:
        """For each slot, its predictions that have a label."""
        checks: list[list[Check]] = [[] for _ in range(self.known.shape[1])]
        for report, (record, predictions) in enumerate(zip(self.records, self.predictions, strict=True)):
            if self.labels.kind is Kind.ENTITIES:
                spans = set(find_spans(record.case.label))
                checks[0] += [Check(report, None, one, one.value in spans) for one in predictions]
                continue
            truths = self.labels.label_type.to_slots(record.case.label)
            for slot in np.flatnonzero(self.known[report]).tolist():
                truth, one, field = truths[slot], predictions[slot], self.labels.fields[slot][1]
                checks[slot].append(
                    Check(report, truth, one, field.agree(self._truth(slot, truth), self._value(slot, one.value)))
                )
        return checks

    def _value(self, slot: int, label: Label) -> Value:
        return self.labels.to_value(slot, self.labels.slots[slot].spell(label))

    def _truth(self, slot: int, label: Label) -> Value:
        """A labelled number is not rounded, as an answer is."""
        return label if self.labels.kind is Kind.NUMBER else self._value(slot, label)

    @cached_property
    def folds(self) -> np.ndarray:
        return deal_folds(self.groups.tolist(), [record.case.label for record in self.records], CALIBRATION_FOLDS)

    def compared(self, slot: int) -> Compared:
        """With the answers as `predict` would give them."""
        labels, pairs = self.labels, {}
        for at in np.flatnonzero(self.known[:, slot]).tolist():
            record, threshold = self.records[at], self.thresholds[at][slot] if self.thresholds else 0.0
            findings = to_findings(labels, record.cells, self.predictions[at], slot)
            if labels.kind is Kind.ENTITIES:
                truth = entity_places(record.cells[0], record.case.label)
            else:
                truth = self._truth(slot, labels.label_type.to_slots(record.case.label)[slot])
            is_ranked = labels.label_type.is_binary and self.uncalibrated
            rank = self.uncalibrated[at][slot].chance_of(True) if is_ranked else None
            answer = to_answer(labels, slot, findings, record.cells, threshold)
            pairs[int(record.case.uid)] = Pair(truth, answer, record.group, rank)
        return Compared(*labels.fields[slot], pairs)


def fit_calibrations(tested: Tested) -> list[Calibration]:
    """One for each slot. A slot with few labels, or few yeses, stays near the calibration of all slots together."""

    def fit(checks: Sequence[Check], near: Calibration | None = None) -> Calibration:
        # Whether a number is stated at all is for `stated.py` to say.
        used = [c for c in checks if c.truth is not None or tested.labels.kind is Kind.ENTITIES]
        among = len(tested.checks) if near else 1
        return Calibration.fit([check.prediction for check in used], [check.is_right for check in used], near, among)

    together = fit([check for checks in tested.checks for check in checks])
    return [fit(checks, together) for checks in tested.checks] if len(tested.checks) > 1 else [together]


def calibrate(calibrations: Sequence[Calibration], predictions: Sequence[Prediction]) -> list[Prediction]:
    """One report's predictions. All its entities share one calibration."""
    return [calibrations[min(slot, len(calibrations) - 1)].apply(one) for slot, one in enumerate(predictions)]


def cross_calibrate(tested: Tested) -> Tested:
    """Calibrate each report on other patients' reports, so that the figures that follow are not flattered."""
    calibrations = fit_apart(tested.folds, lambda others: fit_calibrations(tested.take(others)))
    return replace(
        tested, predictions=list(map(calibrate, calibrations, tested.predictions)), uncalibrated=tested.predictions
    )


def fit_thresholds(tested: Tested) -> list[float]:
    """For each slot, the confidence under which a person should check an answer."""
    return [
        needed_threshold(np.array([c.prediction.confidence for c in own]), np.array([c.is_right for c in own], bool))
        for own in tested.checks
    ]


def cross_fit_thresholds(tested: Tested) -> Tested:
    return replace(tested, thresholds=fit_apart(tested.folds, lambda others: fit_thresholds(tested.take(others))))
