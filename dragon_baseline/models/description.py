"""The file `model.json`: what a saved model reads and predicts, and how well it did."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, computed_field, model_validator

from dragon_baseline.errors import InputError
from dragon_baseline.fields.field import Kind
from dragon_baseline.labelled.labels import Labels
from dragon_baseline.labelled.texts import Texts
from dragon_baseline.models.confidence import Calibration
from dragon_baseline.models.making import Making
from dragon_baseline.models.ranked import RankedPart
from dragon_baseline.models.stated import StatedModel
from dragon_baseline.scoring.figures import LabelFigures
from dragon_baseline.scoring.scores import Score
from dragon_baseline.scoring.subgroups import WholeReports
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import Scoring
from dragon_baseline.text.dates import DateOrder

DESCRIPTION_FILE = "model.json"
FORMAT_VERSION = 3


class CurvePoint(BaseModel):
    reports: int  # trained on
    scores: list[float | None]  # for each slot


class Part(BaseModel):
    """Label columns of one kind that are filled in the same rows are learned together, as one part of the model."""

    folder: str = Field(pattern=r"^(part-\d+)?$")  # empty in format 1, which has one part
    labels: Labels
    calibrations: list[Calibration] = Field(min_length=1)  # for each slot
    score: Score
    finds_gaps: bool = False  # format 1 only: whether a second model tells that a number is not stated
    stated: list[StatedModel | None] = []  # for each slot with a number
    making: Making | None = None
    figures: list[LabelFigures] = []  # for each slot
    whole_reports: WholeReports | None = None
    curve: list[CurvePoint] = []
    chosen_scoring: Scoring | None = None  # if the user set a metric or an epsilon

    def threshold(self, slot: int) -> float | None:
        review = self.figures[slot].review if self.figures else None
        return review.threshold if review else None


class Description(BaseModel):
    format_version: Literal[3] = 3
    name: str  # random, so that a run that resumes can tell one model from another
    kit_version: str | None = None
    texts: Texts
    id_column: str | None
    columns: list[str]  # of the labels, in the user's order
    model_labelled: list[str] = []  # the columns whose labels another model gave
    parts: list[Part]
    ranked: list[RankedPart] = []  # dates and rows
    date_column: str | None = None  # with the report's own date
    date_order: DateOrder | None = None  # of the dates in the training reports

    @model_validator(mode="after")
    def _predicts_something(self) -> Self:
        if not self.parts and not self.ranked:
            raise ValueError("it has no parts")
        return self

    @computed_field  # type: ignore[prop-decorator]
    @property
    def score(self) -> Score:
        return self.parts[0].score if self.parts else self.ranked[0].figures.score

    @property
    def is_first_format(self) -> bool:
        return any(not part.folder for part in self.parts)

    @property
    def only_finds_entities(self) -> bool:
        return len(self.parts) == 1 and not self.ranked and self.parts[0].labels.kind is Kind.ENTITIES

    @property
    def slots(self) -> list[tuple[int, int]]:
        """The part and the slot of each label, in the user's order. A column of entities is one slot."""

        def position(place: tuple[int, int]) -> int:
            labels = self.parts[place[0]].labels
            return self.columns.index(labels.columns[place[1] if len(labels.columns) == len(labels.slots) else 0])

        places = [(at, slot) for at, part in enumerate(self.parts) for slot in range(len(part.labels.fields))]
        return sorted(places, key=position)

    @property
    def figures(self) -> list[LabelFigures]:
        """Those of dates and rows come last."""
        by_slot = [] if self.is_first_format else [self.parts[part].figures[slot] for part, slot in self.slots]
        return [*by_slot, *(own.figures for own in self.ranked)]

    def describe(self) -> list[str]:
        return [
            *(line for part in self.parts for line in part.labels.describe()),
            *(own.describe() for own in self.ranked),
        ]


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        raise InputError(f"{folder}: not a model that `dragon fit` saved, as it has no {DESCRIPTION_FILE}")
    content = read_json(path)
    version = content.get("format_version") if isinstance(content, dict) else FORMAT_VERSION
    if version not in (1, 2, FORMAT_VERSION):
        raise InputError(f"{folder}: saved by a newer release, in format {version}")
    try:
        # Format 2 only lacks dates and rows.
        content = content | {"format_version": FORMAT_VERSION} if version == 2 else content
        return Description.model_validate(_from_first_format(content) if version == 1 else content)
    except ValidationError as error:
        raise InputError(f"{path}: damaged at {'.'.join(map(str, error.errors()[0]['loc']))}") from None


def _from_first_format(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has one part, in the model's own folder, with one calibration for all its slots."""
    part = {key: saved.get(key) for key in ("labels", "score", "finds_gaps")}
    part |= {"folder": "", "calibrations": [saved.get("calibration")]}
    columns = Labels.model_validate(saved.get("labels")).columns
    return saved | {"format_version": FORMAT_VERSION, "columns": columns, "parts": [part]}
