"""A model that `fit` saved, and its answers for new reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from dragon_baseline.errors import InputError
from dragon_baseline.models.confidence import Calibration, Prediction, give_answers
from dragon_baseline.models.ensemble import Ensemble
from dragon_baseline.models.evidence import EvidenceFinder, Question
from dragon_baseline.models.passages import Cells, Place
from dragon_baseline.models.presence import Presence
from dragon_baseline.settings import Settings
from dragon_baseline.tables.entities import Words
from dragon_baseline.tables.labels import Kind, Labels
from dragon_baseline.tables.texts import Texts
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import Metric

DESCRIPTION_FILE = "model.json"
FORMAT_VERSION = 1


class Score(BaseModel):
    """On the test part, which took no part in any choice."""

    metric: Metric
    value: float | None  # None where it is undefined
    interval: tuple[float, float] | None  # about 95%
    reports: int
    share_right: float | None  # of the answers
    mean_confidence: float | None

    def __str__(self) -> str:
        interval = " (95% interval {:.3f} to {:.3f})".format(*self.interval) if self.interval else ""
        value = "undefined" if self.value is None else f"{self.value:.3f}"
        return f"{self.metric} {value}{interval} on {self.reports:,} test reports"


class Description(BaseModel):
    format_version: Literal[1] = 1
    name: str  # random, so that a run that resumes can tell one model from another
    texts: Texts
    labels: Labels
    id_column: str | None
    calibration: Calibration
    finds_gaps: bool  # whether a second model tells that a report does not give a number
    score: Score


@dataclass(frozen=True)
class Finding:
    """One answer as a user sees it: for a slot, or one entity."""

    answer: str | float | None
    confidence: float
    evidence: Place | None


class SavedModel:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.description = read_description(folder)
        self.ensemble = Ensemble.load(folder, settings)
        self.presence = Presence.load(folder) if self.description.finds_gaps else None

    def findings(self, reports: Sequence[Cells], *, evidence: bool = True) -> list[list[Finding] | None]:
        """None for a report that the language model gave no answer for."""
        ensemble, labels, calibration = self.ensemble, self.description.labels, self.description.calibration
        cases = [self.description.texts.case(str(index), cells) for index, cells in enumerate(reports)]
        if not cases:
            return []
        ensemble.take_unanswered()
        answers = give_answers(ensemble.target, ensemble.predict_proba(cases), cases, ensemble.blend.expected_score)
        unanswered = ensemble.take_unanswered()
        if labels.kind is Kind.ENTITIES:
            found = [_entities(cells[0], own, calibration) for cells, own in zip(reports, answers, strict=True)]
        else:
            places = self._evidence(reports, answers) if evidence else {}
            answers = [list(map(calibration.apply, own)) for own in answers]
            answers = self.presence.apply(cases, answers) if self.presence else answers
            found = [
                [
                    Finding(
                        slot.spell(answer.value),
                        answer.confidence,
                        None if answer.value is None else places.get((report, at)),
                    )
                    for at, (slot, answer) in enumerate(zip(labels.slots, own, strict=True))
                ]
                for report, own in enumerate(answers)
            ]
        return [None if case.uid in unanswered else own for case, own in zip(cases, found, strict=True)]

    def _evidence(self, reports: Sequence[Cells], answers: Sequence[Sequence[Prediction]]) -> dict[Question, Place]:
        # Of a list, only the items that apply have something to point at.
        is_list = self.description.labels.kind is Kind.LIST
        wanted = [
            (r, slot) for r, own in enumerate(answers) for slot, one in enumerate(own) if one.value or not is_list
        ]
        quickly = partial(self._predict_proba, quickly=True)
        return EvidenceFinder(self.ensemble.target, reports, answers, self._predict_proba, quickly).find(wanted)

    def _predict_proba(self, reports: Sequence[Cells], quickly: bool = False) -> Any:
        cases = [self.description.texts.case("", cells) for cells in reports]
        return self.ensemble.predict_proba(cases, quickly=quickly)


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        raise InputError(f"{folder}: not a model that `dragon fit` saved, as it has no {DESCRIPTION_FILE}")
    content = read_json(path)
    if isinstance(content, dict) and content.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{folder}: saved by a newer release, in format {content.get('format_version')}")
    try:
        return Description.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: damaged at {'.'.join(map(str, error.errors()[0]['loc']))}") from None


def _entities(text: str, answers: Sequence[Prediction], calibration: Calibration) -> list[Finding]:
    words = Words.of(text)
    spans = [(words.to_characters(answer.value), calibration.apply(answer).confidence) for answer in answers]
    return [Finding(span.type, confidence, Place(0, span.start, span.stop)) for span, confidence in spans]
