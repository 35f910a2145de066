"""Match the columns and rows of a result, from `extract`, `predict` or a rater, with those of the truth."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, takewhile

from dragon_baseline.answers.archive import ROW, USUAL_ID, index_rows
from dragon_baseline.answers.table import CONFIDENCE, PREDICTED
from dragon_baseline.errors import InputError
from dragon_baseline.fields.choice import Choice
from dragon_baseline.fields.columns import Column, LabelOptions, is_date_column, is_missing
from dragon_baseline.fields.date import Date
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.inference import NO_ITEMS, from_json
from dragon_baseline.fields.number import Number
from dragon_baseline.fields.numerals import is_number
from dragon_baseline.fields.phrases import Phrases
from dragon_baseline.fields.rows import OFFSETS, PHRASE, Items, Rows
from dragon_baseline.fields.schema import CERTAINTY, EVIDENCE
from dragon_baseline.fields.yes_no import YesNo, find_meanings
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import NO_NUMBER
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.table import Table, fold, plain
from dragon_baseline.tables.writing import unescaped

RowsById = dict[str, int]  # the number of each report's row


def has_own_answers(table: Table) -> bool:
    """Whether the table has answers beside the user's own columns."""
    return any(column.endswith(PREDICTED) for column in table.columns)


def find_column(table: Table, name: str, field: Field, *, is_truth: bool) -> int | None:
    """A result may keep the user's own label beside its answer. A level of certainty says more than a yes or no."""
    names = [name, *field.also_called]
    spellings = [] if is_truth else [own + PREDICTED for own in names]
    spellings += [name + CERTAINTY] * (field.kind is Kind.YES_NO) + names
    found = (column for own in spellings for column in table.columns if plain(column) == plain(own))
    return next(map(table.find, found), None)


def find_confidence(result: Table, at: int) -> int | None:
    """In a result of an earlier release with one label, the column has no more of a name."""
    name = result.columns[at].removesuffix(PREDICTED).removesuffix(CERTAINTY)
    if result.has(f"{name}_{CONFIDENCE}"):
        return result.find(f"{name}_{CONFIDENCE}")
    return at + 1 if result.columns[at + 1 : at + 2] == [CONFIDENCE] else None


def infer_fields(truth: Table, result: Table, options: LabelOptions) -> dict[str, Field]:
    """Without a schema, the fields are the result's answers that the truth has, and their cells tell their type."""
    answers = {
        name.removesuffix(PREDICTED): at
        for at, name in enumerate(result.columns)
        if name.endswith(PREDICTED) or (at and find_confidence(result, at))
    }
    answers = {name: at for name, at in answers.items() if not name.endswith(CERTAINTY)}
    fields = {}
    for name in filter(truth.has, answers):
        sides = [*_cells(truth, truth.find(name)), *_cells(result, answers[name])]
        cells = {row: cell for row, cell in enumerate(sides) if not is_missing(cell, options.missing)}
        fields[name] = _infer_field(name, cells, result)
    if not fields:
        raise InputError(
            f"{result.source} has no answer to score against {truth.source}. For a rater, pass --schema. "
            "For a model of entities alone, predict with --keep-columns."
        )
    if (unscored := [name for name in answers if name not in fields]) and Items not in map(type, fields.values()):
        logger.warning(f"{truth.source} has no column for {', '.join(unscored)}, so those are not scored.")
    return fields


def _cells(table: Table, column: int) -> list[str]:
    return [unescaped(cells[column]).strip() for _, cells in table.rows()]


def _infer_field(name: str, cells: Mapping[int, str], result: Table) -> Field:
    column, given = Column(name, cells), [cell for cell in cells.values() if fold(cell) not in NO_NUMBER]
    if any(re.match(r"\[\s*\{", cell) for cell in given):
        return _infer_rows(name, given, result)
    if is_date_column(given):
        return Date.of(name)
    if any(cell.startswith("[") for cell in given) and result.has(name + EVIDENCE):
        return Phrases.of(name)
    if find_meanings(column.spellings).keys() == column.spellings.keys():
        return YesNo.of(name)
    if all(map(is_number, given)):
        return Number.of(name)
    # The items of a list are answers of their own.
    items = {item for cell in given for item in re.split(r"\s*[;|,\n]\s*", cell) if fold(item) not in NO_ITEMS}
    if any(result.has(f"{item}_{CONFIDENCE}") for item in items):
        return Items.of(name)
    return Choice.of(name).fitted_to(column)


def _infer_rows(name: str, cells: Sequence[str], result: Table) -> Rows:
    rows = [row for own in map(from_json, cells) if isinstance(own, list) for row in own if isinstance(row, dict)]
    keys = [key for key in dict.fromkeys(chain(*rows)) if key not in (PHRASE, OFFSETS, "start", "end")]
    columns = {key: [row[key] for row in rows if row.get(key) not in (None, "")] for key in keys}
    return Rows.of(
        name,
        columns={
            key: Phrases.of(key)
            if list in map(type, own)
            else _infer_field(key, dict(enumerate(map(as_cell, own))), result)
            for key, own in columns.items()
            if own
        },
    )


def match_rows(truth: Table, results: Sequence[Table], id_column: str | None) -> list[RowsById]:
    """The rows of the truth and of each result, for the reports that all of them have."""
    keys = [_id_column(table, truth, id_column) for table in results]
    is_by_position = not id_column and (keys[0] is None or (keys[0] == ROW and not truth.has(ROW)))
    gold = _rows_by_id(truth, None if is_by_position else id_column or keys[0])
    found = [_rows_by_id(table, key) for table, key in zip(results, keys, strict=True)]
    if is_by_position:
        # `extract` counts reports from 1, and `predict` counts the rows of the file, so only the order is used.
        orders = (sorted(own, key=lambda name: (len(name), name)) for own in found)
        found = [
            {str(at): own[name] for at, name in enumerate(order, 1)} for own, order in zip(found, orders, strict=True)
        ]
    for table, own in zip(results, found, strict=True):
        if is_by_position and len(own) != len(gold):
            raise InputError(f"{table.source} has {len(own)} rows and {truth.source} {len(gold)}; make it with --id")
        if own.keys() != gold.keys():
            lacking, extra = len(gold.keys() - own.keys()), len(own.keys() - gold.keys())
            logger.warning(f"Not scored: {lacking} reports that {table.source} lacks, and {extra} that only it has.")
    ids = [name for name in gold if all(name in own for own in found)]
    if not ids:
        raise InputError(f"{truth.source}: no id is in it and in every result. Name the column of ids with --id.")
    return [{name: own[name] for name in ids} for own in (gold, *found)]


def _id_column(result: Table, truth: Table, given: str | None) -> str | None:
    """A result starts with its ids, unless it kept the user's columns. None means that the rows are the truth's own."""
    if given and result.has(given):
        return given
    if not has_own_answers(result):
        return result.columns[0]
    if result.has(USUAL_ID) and truth.has(USUAL_ID):
        return USUAL_ID
    # The first column may hold reports or patients, so it is never taken for an id.
    kept = takewhile(lambda column: not column.endswith(PREDICTED), result.columns)
    shared = [column for column in kept if truth.has(column) and not result.has(column + PREDICTED)]
    if shared and all(_cells(truth, truth.find(own)) == _cells(result, result.find(own)) for own in shared):
        return None
    raise InputError(f"{result.source}: its rows are not those of {truth.source}. Name the column of ids with --id.")


def _rows_by_id(table: Table, id_column: str | None) -> RowsById:
    if id_column:
        return index_rows(table, id_column)
    return {str(position): row.number for position, row in enumerate(table.rows(), start=1)}
