"""Take over the labels that a table has already."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from dragon_baseline.answers.reading import as_given, find_model_labelled, find_sources
from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.fields.choice import Choice
from dragon_baseline.fields.columns import NO_OPTIONS, NOT_STATED, Column, LabelOptions, is_missing
from dragon_baseline.fields.date import Date
from dragon_baseline.fields.field import MAX_CHOICES, Field, Kind, Value
from dragon_baseline.fields.inference import find_order, infer_kind
from dragon_baseline.fields.number import Number
from dragon_baseline.fields.phrases import Phrases
from dragon_baseline.fields.schema import Schema
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling.changes import Changes
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.study import Study
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key, find_yes_no
from dragon_baseline.tables.redcap import without_unopened_forms
from dragon_baseline.tables.table import Table, fold, plain, warn_of_rows

TABLE_READER = "table"
NOTES = ("reader", "unsure", "note")  # the columns of a sheet that are about a whole report
LONGEST_LABEL, MOST_SUGGESTED_CHOICES, SUGGESTED_FROM_ROWS = 60, 12, 5_000


def infer_field(name: str, cells: Mapping[int, str], kind: Kind | None = None) -> Field:
    """The field that a column of labels stands for. Without labels it is a yes/no about its own name."""
    description = name.replace("_", " ").strip() or name
    spellings = {class_key(cell): cell.strip() for cell in reversed(list(cells.values())) if fold(cell) != NOT_STATED}
    kind = kind or (infer_kind(cells) if spellings else Kind.YES_NO)
    if kind in (Kind.NUMBER, Kind.ENTITIES):
        return (Number if kind is Kind.NUMBER else Phrases).of(description)
    if kind is Kind.DATE:
        return Date.of(description)
    if kind is Kind.LIST:
        raise InputError("it holds lists; give each item a column of its own, with yes or no")
    if not spellings or find_yes_no(spellings):
        return YesNo.of(description)
    choices = list(
        {plain(spellings[key]): spellings[key] for key in find_order(spellings) or sorted(spellings)}.values()
    )
    if len(choices) > MAX_CHOICES:
        raise InputError(f"it has {len(choices):,} classes, over the limit of {MAX_CHOICES}")
    # A first few labels may all be of one class, and a choice takes two.
    return Choice.of(description, choices=choices if len(choices) > 1 else [*choices, f"not {choices[0]}"])


def read_column(
    table: Table, name: str, field: Field, cells: Mapping[int, str], texts: Mapping[int, str], options: LabelOptions
) -> dict[int, Value]:
    """What people wrote in a column, by row. A score against a model's answers would mean nothing."""
    by_model = find_model_labelled(table, name) & cells.keys()
    warn_of_rows(sorted(by_model), "were answered by a model and count as no label", name)
    own = Column.of(name, {row: cell for row, cell in cells.items() if row not in by_model}, options, texts)
    values = field.read_labels(own, lenient=True)
    if field.kind is Kind.ENTITIES:
        return {row: sorted(map(list, {(start, end) for start, end, _ in own})) for row, own in values.items()}
    return values


def read_typed(field: Field, text: str, options: LabelOptions = NO_OPTIONS) -> Value:
    """What a reader typed in the box of a number or a date, read as a table's cell is."""
    try:
        return field.read(Column("", {1: text}, options=options))[1]
    except (InputError, KeyError):
        if field.kind is Kind.DATE:
            raise InputError("Type one date, such as 2024-03-31, 31 March 2024 or 2024-03.") from None
        advice = f", in {field.unit} or with its unit" if field.unit else ""
        raise InputError(f"Type one number{advice}, such as 12.5 or 1250. Type n if it is not stated.") from None


def find_column(study: Study, name: str, field: Field) -> int | None:
    names = [plain(column) for column in study.about.columns]
    found = (names.index(own) for own in map(plain, [name, *field.also_called]) if own in names)
    return next((at for at in found if at not in study.about.text_at), None)


def take_over(
    study: Study, schema: Schema, names: Collection[str], options: LabelOptions, changes: Changes
) -> list[Reading]:
    """Answers from the columns that are named as these fields. What a reader has answered stays."""
    columns = {name: at for name in names if (at := find_column(study, name, schema.fields[name])) is not None}
    headers = [study.about.columns[at] for at in columns.values()]
    table = as_given(without_unopened_forms(study.table, headers, study.text_columns), headers, study.text_columns)
    # Rows go by their number, as messages name them.
    rows = {
        row.number: (report, row.cells)
        for row, (_, report) in (zip(table.read(), study.rows(), strict=True) if columns else ())
        if report and (options.empty_as or any(row.cells[at].strip() for at in columns.values()))
    }
    has_phrases = any(schema.fields[name].kind is Kind.ENTITIES for name in columns)
    texts = {number: study.report(report).text for number, (report, _) in rows.items() if has_phrases}
    answers: dict[int, Reading] = {}
    for name, at in columns.items():
        with errors_at(f"column {study.about.columns[at]!r}"):
            cells = {number: own[at] for number, (_, own) in rows.items()}
            values = read_column(table, table.columns[at], schema.fields[name], cells, texts, options)
        contradicted = []
        for row, value in sorted(values.items()):
            report = rows[row][0]
            earlier = changes.of_reading(
                study.answers.get(report) or _first_reading(table, report, rows[row][1], headers)
            )
            if name in earlier.values:
                continue
            answer = answers.get(report) or replace(earlier, reader=TABLE_READER, step=Step.TABLE, previous=earlier.id)
            if name not in answer.values:
                answer = replace(answer, values=answer.values | {name: value})
            elif not schema.fields[name].agree(answer.values[name], value):
                contradicted.append(row)
                note = answer.note or f"Row {row} has the same text, but another label for {name}."
                answer = replace(answer, unsure=True, note=note)
            answers[report] = answer
        if values:
            logger.info(f"Took over {len(values):,} labels from the column {study.about.columns[at]!r}")
        warn_of_rows(contradicted, "repeat an earlier text with another label, so that text is marked unsure", name)
    return list(answers.values())


def _first_reading(table: Table, report: int, cells: Sequence[str], headers: Sequence[str]) -> Reading:
    """In a sheet of an earlier study, a report keeps its note and stays unsure."""
    is_sheet = all(map(table.has, NOTES)) and any(find_sources(table, name) for name in headers)
    _, unsure, note = (cells[table.find(name)] if is_sheet else "" for name in NOTES)
    return Reading(report, TABLE_READER, Step.TABLE, unsure=bool(unsure), note=note)


def suggest_fields(study: Study) -> list[tuple[str, Field]]:
    """The columns that look like labels, each as a field."""
    about = study.about
    columns: dict[int, dict[int, str]] = {
        at: {} for at, name in enumerate(about.columns) if name.strip() and at not in (*about.text_at, about.id_at)
    }
    for (number, cells), _ in islice(study.rows(), SUGGESTED_FROM_ROWS):
        for at, own in columns.items():
            if not is_missing(cells[at]):
                own[number] = cells[at]
    suggested = []
    for at, own in columns.items():
        with suppress(InputError):
            field = infer_field(about.columns[at], own)
            is_short = field.kind is Kind.ENTITIES or all(len(cell) <= LONGEST_LABEL for cell in own.values())
            if is_short and len(field.choices) <= MOST_SUGGESTED_CHOICES:
                suggested.append((about.columns[at], field))
    return suggested
