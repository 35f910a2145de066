"""`fit`, `predict`, `validate`, `evaluate` and `extract`, and the model that they pass around."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from dragon_baseline.answers.applying import choose_table
from dragon_baseline.answers.archive import Archive, ResultOptions
from dragon_baseline.answers.long_table import LongTable
from dragon_baseline.api.frames import INDEX, Reports, as_frame, as_table, result_frame, with_columns
from dragon_baseline.errors import InputError
from dragon_baseline.evaluating.evaluation import evaluate_fields
from dragon_baseline.evaluating.results import Evaluation
from dragon_baseline.extraction.checked_rows import read_checked_rows
from dragon_baseline.extraction.extractor import FieldExtractor
from dragon_baseline.extraction.method import Method
from dragon_baseline.extraction.request import ExtractionRequest
from dragon_baseline.fields.columns import DecimalMark, LabelOptions
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.schema import LUNGUAGE, Schema, built_in_name, load_schema
from dragon_baseline.labelled.records import Columns
from dragon_baseline.labelled.texts import TextMode
from dragon_baseline.log import logger
from dragon_baseline.models.drift import Drift
from dragon_baseline.models.fitting import check_model_folder, fit_table
from dragon_baseline.models.predicting import prepare_predicting, text_columns
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.models.validating import Validation, validate_table
from dragon_baseline.scoring.scores import Score
from dragon_baseline.settings import load_settings
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.report_cells import without_markup
from dragon_baseline.tables.table import Table
from dragon_baseline.text.dates import DateOrder

Names = str | Sequence[str]
LabelKind = Literal["yes-no", "classes", "ordered", "number", "date", "list", "entities"]
Option = TypeVar("Option", bound=StrEnum)
DateOrderName = Literal["dmy", "mdy"]
CHUNK = 256  # reports


class Model:
    """A saved model, from `fit` or `load`. Its weights are read when it first predicts."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder = folder.absolute()
        self._saved = SavedModel(self.folder, load_settings(**settings))
        self._description = self._saved.description
        self.score: Score = self._description.score
        self.scores: dict[str, Score] = {own.name: own.score for own in self._description.figures}

    def __repr__(self) -> str:
        return f"<Model in {self.folder}: {self.score}>"

    def predict(
        self,
        frame: Reports,
        *,
        text: Names = (),
        evidence: bool = True,
        review: bool = False,
        per: str | None = None,
        date: str | None = None,
        date_order: DateOrderName | None = None,
        rules: Mapping[str, str] | None = None,
        rows: str | None = None,
    ) -> pd.DataFrame:
        """The columns of `dragon predict`, under the frame's own index or with a row for each patient.

        With `rows`, which names a field of rows, it is that field's long table.
        """
        names = text_columns(self._description, _listed(text))
        frame, asked = as_frame(frame, names), _result_options(review, per, date, date_order, rules)
        table = self._table(frame, names)
        result = prepare_predicting(self._saved, table, asked, text=names, id_column=INDEX, evidence=evidence)
        return result_frame(LongTable(result.source, result.archive, rows) if rows else result, frame)

    def predict_proba(self, frame: Reports, *, text: Names = ()) -> pd.DataFrame:
        """The calibrated chance of each class, in columns named (label, class). A report with no answer gets NaN."""
        parts = [part for part in self._saved.parts if any(slot.spellings for slot in part.part.labels.slots)]
        if not parts:
            raise InputError("This model predicts no classes. For numbers and entities, predict gives the confidence.")
        names = text_columns(self._description, _listed(text))
        table, drift = self._table(frame := as_frame(frame, names), names), Drift(self._saved.profile)
        reports = [report.cells for report in Archive(table, names, INDEX, ResultOptions()).reports()]
        for cells in reports:
            drift.see(cells)
        for warning in drift.warnings():
            logger.warning(warning)
        written = [at for at, cells in enumerate(reports) if any(map(str.strip, cells))]
        chances: dict[tuple[str, str], np.ndarray] = {}
        for part in parts:
            labels = part.part.labels
            columns = [(at, slot, own) for at, slot in enumerate(labels.slots) for own in slot.spellings]
            values = np.full((len(reports), len(columns)), np.nan)
            for start in range(0, len(written), CHUNK):
                answers = part.answer([reports[at] for at in written[start : start + CHUNK]])
                for at in set(range(len(answers.predictions))) - answers.unanswered:
                    values[written[start + at]] = [
                        answers.predictions[at][slot].chance_of(own == "True" if labels.label_type.is_binary else own)
                        for slot, _, own in columns
                    ]
            chances |= {(slot.name, slot.spellings[own]): values[:, at] for at, (_, slot, own) in enumerate(columns)}
        return pd.DataFrame(chances, index=frame.index)

    def _table(self, frame: pd.DataFrame, text: Sequence[str]) -> Table:
        """Cells of RTF or HTML become plain text, unless the offsets of entities must count in them."""
        table, description = as_table(frame, indexed=True), self._description
        is_kept = description.is_first_format or any(part.labels.kind is Kind.ENTITIES for part in description.parts)
        return table if is_kept else without_markup(table, text_columns(description, text))


def fit(
    frame: Reports,
    folder: str | PathLike[str],
    *,
    text: Names = (),
    label: Names | Iterable[Any] = (),
    schema: str | PathLike[str] | None = None,
    group: str | Iterable[Any] | None = None,
    type: LabelKind | None = None,
    order: Sequence[str] = (),
    text_as: Literal["pair", "one"] | None = None,
    missing: Names = (),
    decimal: Literal["point", "comma"] | None = None,
    unit: str | None = None,
    empty_as: str | None = None,
    tolerance: float | str | None = None,
    date: str | None = None,
    date_order: DateOrderName | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Model:
    """Train on the rows that have a label, and save the model in `folder`. Any setting can be a keyword.

    With a data frame, `text`, `label` and `group` name its columns. With a list of texts, they are lists of values.
    """
    started, chosen = time.monotonic(), load_settings(**settings)
    kind, mode = _choice(Kind, "type", type), _choice(TextMode, "text_as", text_as)
    options = _label_options(missing, empty_as, tolerance, _choice(DecimalMark, "decimal", decimal), unit)
    options = replace(options, date_order=_choice(DateOrder, "date_order", date_order))
    check_model_folder(Path(folder), overwrite=overwrite)
    if not isinstance(frame, pd.DataFrame):
        frame, text = with_columns(as_frame(frame, ["text"]), label=label, group=group), "text"
        label, group = "label", None if group is None else "group"
    columns = Columns(
        _listed(text), _listed(label), None, _name(group), kind, list(map(as_cell, order)), mode, options, date
    )
    fields = load_schema(fspath(schema)) if schema else None
    fit_table(
        without_markup(as_table(frame), columns.text), columns, Path(folder), chosen, started=started, schema=fields
    )
    return Model(Path(folder), settings)


def load(folder: str | PathLike[str], **settings: Any) -> Model:
    """Open a model that `fit` or `dragon fit` saved. No code from the folder is run."""
    return Model(Path(folder), settings)


def predict(
    model: Model | str | PathLike[str],
    frame: Reports,
    *,
    text: Names = (),
    evidence: bool = True,
    review: bool = False,
    **patients: Any,
) -> pd.DataFrame:
    """As `Model.predict`."""
    return _as_model(model).predict(frame, text=text, evidence=evidence, review=review, **patients)


def validate(
    model: Model | str | PathLike[str],
    frame: pd.DataFrame,
    *,
    text: Names = (),
    label: Names = (),
    group: str | None = None,
    by: Names = (),
    missing: Names = (),
    empty_as: str | None = None,
    tolerance: float | str | None = None,
) -> Validation:
    """Score a model on labelled reports. The result has the fields of `dragon validate --json`."""
    columns = Columns(_listed(text), _listed(label), group=group, options=_label_options(missing, empty_as, tolerance))
    model = _as_model(model)
    return validate_table(model._saved, model._table(frame, columns.text), columns, _listed(by))


def evaluate(
    truth: pd.DataFrame,
    *results: pd.DataFrame,
    schema: str | PathLike[str] | None = None,
    id: str | None = None,
    group: str | None = None,
    by: Names = (),
    missing: Names = (),
    empty_as: str | None = None,
    tolerance: float | str | None = None,
) -> Evaluation:
    """Score results of `predict` or `extract`. Rows are matched by the column `id`, or else by the index."""
    if not results:
        raise InputError("Give at least one result to score")
    names = ["truth", *(f"result {number}" for number in range(1, len(results) + 1))]
    tables = [as_table(own, name, indexed=True) for name, own in zip(names, [truth, *results], strict=True)]
    columns = Columns([], [], id or INDEX, group, options=_label_options(missing, empty_as, tolerance))
    fields = _fields_schema(schema) if schema else None
    return evaluate_fields(Path(schema or "predictions").stem, fields, tables, columns, _listed(by))


def extract(
    frame: Reports,
    schema: str | PathLike[str],
    *,
    text: Names = "text",
    examples: pd.DataFrame | None = None,
    review: bool = False,
    per: str | None = None,
    date: str | None = None,
    date_order: DateOrderName | None = None,
    rules: Mapping[str, str] | None = None,
    rows: str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Fill a schema's fields with no training. Gives the columns of `dragon extract`, as `predict` does its own."""
    names, fields, chosen = _listed(text), _fields_schema(schema), load_settings(**settings)
    frame, asked = as_frame(frame, names), _result_options(review, per, date, date_order, rules)
    archive = Archive(without_markup(as_table(frame, indexed=True), names), names, INDEX, asked)
    checked = [] if examples is None else read_checked_rows(without_markup(as_table(examples), names), fields, names)
    request = ExtractionRequest(fspath(schema), fields, names, Method(seed=chosen.seed or 0), chosen, checked)
    source = FieldExtractor(request, archive.text_columns)
    return result_frame(LongTable(source, archive, rows) if rows else choose_table(source, archive), frame)


def _result_options(
    review: bool, per: str | None, date: str | None, date_order: str | None, rules: Mapping[str, str] | None
) -> ResultOptions:
    pairs = [f"{name}={rule}" for name, rule in (rules or {}).items()]
    return ResultOptions(review, False, per, date, _choice(DateOrder, "date_order", date_order), pairs)


def _label_options(
    missing: Names,
    empty_as: str | None,
    tolerance: float | str | None,
    decimal: DecimalMark | None = None,
    unit: str | None = None,
) -> LabelOptions:
    return LabelOptions(_listed(missing), decimal, unit, empty_as, None if tolerance is None else str(tolerance))


def _fields_schema(schema: str | PathLike[str]) -> Schema:
    if built_in_name(fspath(schema)) == LUNGUAGE:
        raise InputError(f"The schema {LUNGUAGE} has several rows for a report, so use the command dragon for it")
    return load_schema(fspath(schema))


def _as_model(model: Model | str | PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load(model)


def _listed(names: Names | Iterable[Any]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))


def _choice(choices: type[Option], name: str, value: str | None) -> Option | None:
    if value is not None and value not in list(choices):
        raise InputError(f"There is no {name} {value!r}; choose from {', '.join(choices)}")
    return None if value is None else choices(value)


def _name(column: object) -> str | None:
    if column is None or isinstance(column, str):
        return column
    raise InputError("With a data frame, group is the name of a column")
