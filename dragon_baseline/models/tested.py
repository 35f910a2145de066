"""Predictions beside the labels that they are tested against."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dragon_baseline.models.confidence import CLOSE, Calibration, Prediction
from dragon_baseline.tables.labelled import Record
from dragon_baseline.tables.labels import Kind, Labels
from dragon_baseline.task.labels import Label, Scoring
from dragon_baseline.task.numbers import relative_error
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
    scoring: Scoring
    records: Sequence[Record]
    predictions: Sequence[Sequence[Prediction]]
    known: np.ndarray  # shaped [reports, slots]: whether there is a label to test against. Entities are one slot.
    groups: np.ndarray  # a number for each report, which a patient's reports share
    # An AUC ranks by these. Folds that were calibrated apart would be shuffled together, and rank worse than they are.
    uncalibrated: Sequence[Sequence[Prediction]] = ()

    def take(self, reports: Sequence[int] | np.ndarray) -> Self:
        return replace(
            self,
            records=[self.records[at] for at in reports],
            predictions=[self.predictions[at] for at in reports],
            known=self.known[reports],
            groups=self.groups[reports],
            uncalibrated=[self.uncalibrated[at] for at in reports] if self.uncalibrated else (),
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
                truth, one = truths[slot], predictions[slot]
                checks[slot].append(Check(report, truth, one, self._agree(truth, one.value)))
        return checks

    def _agree(self, truth: Label, value: Label) -> bool:
        if self.scoring.epsilon and truth is not None and value is not None:
            return bool(relative_error(value, truth, self.scoring.epsilon) <= CLOSE)
        return bool(value == truth)

    @property
    def folds(self) -> list[np.ndarray]:
        """Masks that cut the reports into parts, with each patient in one of them and the labels spread evenly."""
        by_label = sorted(range(len(self.records)), key=lambda at: str(self.records[at].case.label))
        places = {group: place for place, group in enumerate(dict.fromkeys(self.groups[by_label].tolist()))}
        parts = np.array([places[group] % CALIBRATION_FOLDS for group in self.groups.tolist()])
        return [parts == part for part in np.unique(parts)]


def fit_calibrations(tested: Tested, is_used: Callable[[int], bool] = lambda _: True) -> list[Calibration]:
    """One for each slot. A slot with few labels, or few yeses, stays near the calibration of all slots together."""

    def fit(checks: Sequence[Check], near: Calibration | None = None) -> Calibration:
        # Whether a number is stated at all is for `stated.py` to say.
        used = [c for c in checks if is_used(c.report) and (c.truth is not None or tested.labels.kind is Kind.ENTITIES)]
        among = len(tested.checks) if near else 1
        return Calibration.fit([check.prediction for check in used], [check.is_right for check in used], near, among)

    together = fit([check for checks in tested.checks for check in checks])
    return [fit(checks, together) for checks in tested.checks] if len(tested.checks) > 1 else [together]


def calibrate(calibrations: Sequence[Calibration], predictions: Sequence[Prediction]) -> list[Prediction]:
    """One report's predictions. All its entities share one calibration."""
    return [calibrations[min(slot, len(calibrations) - 1)].apply(one) for slot, one in enumerate(predictions)]


def cross_calibrate(tested: Tested) -> Tested:
    """Calibrate each report on other patients' reports, so that the figures that follow are not flattered."""
    predictions = list(tested.predictions)
    for is_held_out in tested.folds:
        calibrations = fit_calibrations(tested, (~is_held_out).__getitem__)
        for report in np.flatnonzero(is_held_out):
            predictions[report] = calibrate(calibrations, predictions[report])
    return replace(tested, predictions=predictions, uncalibrated=tested.predictions)


def slot_name(labels: Labels, slot: int) -> str:
    """A column of entities counts as one slot."""
    return labels.slots[slot].name if labels.slots else labels.columns[0]
