"""Take over the labels that a table has already."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.labelling.study import Answer, Step, Study
from dragon_baseline.labelling.values import Value, fits, same
from dragon_baseline.log import logger
from dragon_baseline.models.sheet import is_model_labelled
from dragon_baseline.tables.cells import (
    class_key,
    find_yes_no,
    is_missing,
    is_not_stated,
    is_number,
    read_numbers,
    read_yes_no,
)
from dragon_baseline.tables.labels import Kind, LabelOptions
from dragon_baseline.tables.labels.inference import NO_ITEMS, Cells, find_order, infer_kind
from dragon_baseline.tables.labels.spans import read_span_column
from dragon_baseline.tables.redcap import without_unopened_forms
from dragon_baseline.tables.schema import MAX_CHOICES, NOT_STATED, Field, FieldType, Schema, plain
from dragon_baseline.tables.table import Table, fold, warn_of_rows

TABLE_READER = "table"
SOURCE, PERSON, MODEL = "_source", "person", "model"  # a sheet's column beside each field, and its cells
LONGEST_LABEL, MOST_SUGGESTED_CHOICES, SUGGESTED_FROM_ROWS = 60, 12, 5_000


def infer_field(name: str, cells: Cells, kind: Kind | None = None) -> Field:
    """The field that a column of labels stands for. Without labels it is a yes/no about its own name."""
    describe = partial(Field, description=name.replace("_", " ").strip() or name)
    spellings = {class_key(cell): cell.strip() for cell in reversed(list(cells.values())) if fold(cell) != NOT_STATED}
    kind = kind or (infer_kind(cells) if spellings else Kind.YES_NO)
    if kind in (Kind.NUMBER, Kind.ENTITIES):
        return describe(type=FieldType.NUMBER if kind is Kind.NUMBER else FieldType.PHRASES)
    if kind is Kind.LIST:
        raise InputError("it holds lists; give each item a column of its own, with yes or no")
    if not spellings or find_yes_no(spellings):
        return describe(type=FieldType.YES_NO)
    choices = list(
        {plain(spellings[key]): spellings[key] for key in find_order(spellings) or sorted(spellings)}.values()
    )
    if len(choices) > MAX_CHOICES:
        raise InputError(f"it has {len(choices):,} classes, over the limit of {MAX_CHOICES}")
    # A first few labels may all be of one class, and a choice takes two.
    return describe(type=FieldType.CHOICE, choices=choices if len(choices) > 1 else [*choices, f"not {choices[0]}"])


def read_column(
    name: str, field: Field, cells: Cells, text_of: Callable[[int], str], options: LabelOptions
) -> dict[int, Value]:
    """Values by row. Cells that are no answer to the field are left out, with a warning."""
    cells = {row: cell for row, cell in cells.items() if not is_missing(cell, options.missing)}
    values: dict[int, Value]
    match field.type:
        case FieldType.YES_NO:
            meanings = find_yes_no(set(map(class_key, cells.values()))) or {}
            values = {row: meanings.get(class_key(cell), read_yes_no(cell)) for row, cell in cells.items()}
        case FieldType.CHOICE:
            choices = {NOT_STATED: None} | {class_key(choice): choice for choice in field.choices}
            values = {row: choices[class_key(cell)] for row, cell in cells.items() if class_key(cell) in choices}
        case FieldType.NUMBER:
            numbers = {row: cell for row, cell in cells.items() if is_number(cell)}
            read = read_numbers(numbers, name, decimal=options.decimal, unit=field.unit or options.unit)
            values = {row: None for row, cell in cells.items() if is_not_stated(cell)} | read.values
        case _:
            values = _read_phrases(name, cells, text_of)
    values = {row: value for row, value in values.items() if fits(field, value)}
    warn_of_rows([row for row in cells if row not in values], f"are no {field.type} answer and count as no label", name)
    return values


def _read_phrases(name: str, cells: Cells, text_of: Callable[[int], str]) -> dict[int, Value]:
    """A cell has offsets as annotation tools write them, or the phrases themselves with `;` between them."""
    listed = {row: cell for row, cell in cells.items() if re.match(r"\s*\[\s*[\[{]", cell)}
    by_offset = read_span_column(name, listed, {row: text_of(row) for row in listed})
    spans = {row: [[span.start, span.stop] for span in own] for row, own in by_offset.items()}
    for row in cells.keys() - listed.keys():
        phrases = (
            [] if fold(cells[row]) in NO_ITEMS else [part.split() for part in cells[row].split(";") if part.strip()]
        )
        patterns = (r"(?<!\w){}(?!\w)".format(r"\s+".join(map(re.escape, words))) for words in phrases)
        found = [[list(match.span()) for match in re.finditer(p, text_of(row), re.IGNORECASE)] for p in patterns]
        if all(found):
            spans[row] = [span for own in found for span in own]
    return {row: _merged(own) for row, own in spans.items()}


def _merged(spans: Sequence[list[int]]) -> list[list[int]]:
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged


def cells_by_people(table: Table, at: int, rows: Mapping[int, Sequence[str]]) -> dict[int, str]:
    """A column's filled cells, without those that this kit's models gave. A score against those would mean nothing."""
    name = table.columns[at]
    cells = {row: own[at] for row, own in rows.items() if own[at].strip()}
    if is_model_labelled(table, name):
        by_model = list(cells)
    else:
        source_at = table.find(name + SOURCE) if table.has(name + SOURCE) else None
        by_model = [row for row in cells if source_at is not None and rows[row][source_at] == MODEL]
    warn_of_rows(by_model, "were answered by a model and count as no label", name)
    return {row: cells[row] for row in sorted(cells.keys() - set(by_model))}


def find_column(study: Study, name: str, field: Field) -> int | None:
    names = [plain(column) for column in study.about.columns]
    found = (names.index(own) for own in map(plain, [name, *field.also_called]) if own in names)
    return next((at for at in found if at not in study.about.text_at), None)


def take_over(study: Study, schema: Schema, names: Collection[str], options: LabelOptions) -> list[Answer]:
    """Answers from the columns that are named as these fields. What a reader has answered stays."""
    columns = {name: at for name in names if (at := find_column(study, name, schema.fields[name])) is not None}
    table = Table("The study", study.about.columns, lambda: (row for row, _ in study.rows()))
    table = without_unopened_forms(table, [study.about.columns[at] for at in columns.values()], study.text_columns)
    # Rows go by their number, as messages name them.
    rows = {
        row.number: (report, row.cells)
        for row, (_, report) in (zip(table.read(), study.rows(), strict=True) if columns else ())
        if report and any(row.cells[at].strip() for at in columns.values())
    }

    def text_of(row: int) -> str:
        return study.report(rows[row][0]).text

    answers: dict[int, Answer] = {}
    for name, at in columns.items():
        with errors_at(f"column {study.about.columns[at]!r}"):
            cells = cells_by_people(table, at, {number: own for number, (_, own) in rows.items()})
            values = read_column(name, schema.fields[name], cells, text_of, options)
        contradicted = []
        for row, value in sorted(values.items()):
            report = rows[row][0]
            earlier = study.answers.get(report, Answer(report, TABLE_READER, Step.TABLE))
            if name in earlier.values:
                continue
            answer = answers.get(report) or replace(earlier, reader=TABLE_READER, step=Step.TABLE, previous=earlier.id)
            if name not in answer.values:
                answer = replace(answer, values=answer.values | {name: value})
            elif not same(answer.values[name], value):
                contradicted.append(row)
                note = answer.note or f"Row {row} has the same text, but another label for {name}."
                answer = replace(answer, unsure=True, note=note)
            answers[report] = answer
        if values:
            logger.info(f"Took over {len(values):,} labels from the column {study.about.columns[at]!r}")
        warn_of_rows(contradicted, "repeat an earlier text with another label, so that text is marked unsure", name)
    return list(answers.values())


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
            is_short = field.type is FieldType.PHRASES or all(len(cell) <= LONGEST_LABEL for cell in own.values())
            if is_short and len(field.choices) <= MOST_SUGGESTED_CHOICES:
                suggested.append((about.columns[at], field))
    return suggested
