"""The model that `fit` trains on a study's labels."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from dragon_baseline.answers.answer import Answer
from dragon_baseline.answers.archive import ReportRow, ResultOptions
from dragon_baseline.fields.columns import NOT_STATED, LabelOptions
from dragon_baseline.fields.field import Field, Kind, Value
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelled.patients import NO_GROUP
from dragon_baseline.labelled.picked import PICKED_AS, TARGETED
from dragon_baseline.labelled.records import FEWEST_REPORTS, Columns
from dragon_baseline.labelling.holding_out import random_labels, training_labels
from dragon_baseline.labelling.readings import Step
from dragon_baseline.labelling.sheet import open_archive
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.values import show
from dragon_baseline.models.fitting import check_model_folder, fit_table
from dragon_baseline.models.predicting import ModelSource
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.settings import Settings
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.table import Row, Table

MODEL_FOLDER = "model"
PATIENT = "the study's patient"  # a column's name that no field will have
DATE = "the report's date"


def find_problem(field: Field, values: Sequence[Value]) -> str:
    """Why no model can be made from these labels, if none can."""
    if field.kind is Kind.NUMBER and (count := sum(own is not None for own in values)) < FEWEST_REPORTS:
        return f"It has {count} labels with a number to learn from, and takes {FEWEST_REPORTS}."
    if len(values) < FEWEST_REPORTS:
        return f"It has {len(values)} labels to learn from, and takes {FEWEST_REPORTS}."
    is_same = all(own == values[0] for own in values) and values[0] is not False
    return "All its labels are the same." if is_same and field.kind is not Kind.NUMBER else ""


def train_full_model(study: Study, schema: Schema, settings: Settings, asked: ResultOptions) -> None:
    """Save it in the study. Its card has no weights, so it only counts the test reports that need none."""
    started, folder = time.monotonic(), study.folder / MODEL_FOLDER
    check_model_folder(folder, overwrite=True)
    train, test = (_table(study, schema, labels, asked) for labels in (training_labels, random_labels))
    columns = Columns(_text_columns(study), [], group=NO_GROUP if study.about.group_at is None else PATIENT)
    columns = replace(columns, date=asked.date and DATE, options=LabelOptions(date_order=asked.date_order))
    has_test = any(random_labels(study, name) for name in schema.fields)
    fit_table(train, columns, folder, settings, started=started, schema=schema, test=test if has_test else None)


class FullModel:
    def __init__(self, study: Study, settings: Settings, asked: ResultOptions) -> None:
        self._study, self._model = study, SavedModel(study.folder / MODEL_FOLDER, settings)
        self.name, self._dates = self._model.description.name, dict[int, datetime | None]()
        if self._model.description.date_column:
            self._dates = {one.row.number: one.date for one in open_archive(study, asked).reports()}

    def answer(self, reports: Sequence[int], *, evidence: bool = False) -> list[dict[str, Answer]]:
        source = ModelSource(self._model, _text_columns(self._study), evidence=evidence)
        return [
            {output.name: _stored(own) for output, own in zip(source.outputs, one.answers, strict=True) if own}
            for one in source.answer(map(self._unit, reports))
        ]

    def _unit(self, report: int) -> ReportRow:
        date = self._dates.get(self._study.first_row(report).number)
        return ReportRow(
            report, _text_cells(self._study, report), Row(report, []), "", date, self._model.description.date_order
        )


def _table(
    study: Study, schema: Schema, labels_of: Callable[[Study, str], dict[int, Value]], asked: ResultOptions
) -> Table:
    labels, rows = {name: labels_of(study, name) for name in schema.fields}, []
    date_at = [study.table.find(asked.date)] if asked.date else []
    for report in sorted(set().union(*labels.values())):
        cells = [_cell(name, schema.fields[name], own[report]) if report in own else "" for name, own in labels.items()]
        is_usual = report in study.test_reports or study.history(report)[0].step is Step.TABLE
        about = [
            study.patient(report),
            "" if is_usual else TARGETED,
            *map(study.first_row(report).cells.__getitem__, date_at),
        ]
        rows.append(Row(study.first_row(report).number, [*_text_cells(study, report), *cells, *about]))
    return Table(
        "The study", [*_text_columns(study), *labels, PATIENT, PICKED_AS, *[DATE] * len(date_at)], lambda: rows
    )


def _is_joined(study: Study) -> bool:
    """Offsets count in one text, so a model with phrases reads the text columns joined."""
    return bool(study.schema and study.schema.named(Kind.ENTITIES))


def _text_columns(study: Study) -> list[str]:
    return [" + ".join(study.text_columns)] if _is_joined(study) else study.text_columns


def _text_cells(study: Study, report: int) -> list[str]:
    return [study.report(report).text] if _is_joined(study) else study.text_cells(report)


def _cell(name: str, field: Field, value: Value) -> str:
    if field.kind is Kind.LIST:
        return json.dumps(value)
    if isinstance(value, list):
        return json.dumps([[*span, name] for span in value]) if value else NOT_STATED
    return as_cell(show(field, value, ""))


def _stored(answer: Answer) -> Answer:
    """A study's phrases have no type."""
    if not isinstance(answer.value, list):
        return answer
    return answer._replace(value=[own[:2] if isinstance(own, list) else own for own in answer.value])
