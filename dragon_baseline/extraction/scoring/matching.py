"""Match the columns and rows of a result, from `extract`, `predict` or a rater, with those of the truth."""

from collections.abc import Sequence
from itertools import takewhile

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.reports import POSITION, USUAL_ID
from dragon_baseline.extraction.scoring.cells import UNKNOWNS, unescaped
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key, find_yes_no, is_missing, is_not_stated, is_number
from dragon_baseline.tables.schema import CERTAINTY, Field, FieldType, plain
from dragon_baseline.tables.table import Table

PREDICTED, CONFIDENCE = "_predicted", "confidence"  # how `predict` names an answer beside a label, and its confidence

RowsById = dict[str, int]  # the number of each report's row


def has_own_answers(table: Table) -> bool:
    """Whether `predict` wrote its answers beside the user's own columns."""
    return any(column.endswith(PREDICTED) for column in table.columns)


def find_column(table: Table, name: str, field: Field, *, is_truth: bool) -> int | None:
    """A result may keep the user's own label beside its answer. A level of certainty says more than a yes or no."""
    names = [name, *field.also_called]
    spellings = [] if is_truth else [own + PREDICTED for own in names]
    spellings += [name + CERTAINTY] * (field.type is FieldType.YES_NO) + names
    found = (column for own in spellings for column in table.columns if plain(column) == plain(own))
    return next(map(table.find, found), None)


def infer_fields(truth: Table, result: Table, marks: Sequence[str]) -> dict[str, Field]:
    """Without a schema, the fields are the answers of `predict` that the truth has, and their cells tell their type."""
    columns, fields, unscored = result.columns, {}, []
    # An answer has its confidence behind it. The items of a list come before the first of their own answers.
    answers = [at for at in range(1, len(columns) - 1) if columns[at + 1].endswith(CONFIDENCE)]
    lists = [at - 1 for at in answers if at > 1 and not truth.has(columns[at].removesuffix(PREDICTED))]
    if has_own_answers(result):
        answers, lists = ([at for at in own if columns[at].endswith(PREDICTED)] for own in (answers, lists))
    for at in sorted(answers + lists):
        name = columns[at].removesuffix(PREDICTED)
        if truth.has(name):
            true = [cell for cell in _cells(truth, truth.find(name)) if not is_missing(cell, marks)]
            if any(cell.startswith(("[[", "[{")) for cell in true):
                logger.warning(f"{name} holds spans, which evaluate does not score.")
                continue
            kind = FieldType.ROWS if at in lists else _infer_type(true, _cells(result, at))
            fields[name] = Field.model_construct(type=kind, description=name)  # Its choices are left open.
        elif at in answers and not lists:
            unscored.append(name)
    if not fields:
        raise InputError(
            f"{result.source} has no answer of predict to score against {truth.source}. "
            "Entities are not scored; for a result of extract or a rater, pass --schema."
        )
    if unscored:
        logger.warning(f"{truth.source} has no column for {', '.join(unscored)}, so those are not scored.")
    return fields


def _cells(table: Table, column: int) -> list[str]:
    return [unescaped(cells[column]).strip() for _, cells in table.rows()]


def _infer_type(*sides: Sequence[str]) -> FieldType:
    if all(find_yes_no(set(map(class_key, side)) - UNKNOWNS - {""}) is not None for side in sides):
        return FieldType.YES_NO
    is_numeric = all(is_number(cell) or is_not_stated(cell) for side in sides for cell in side if cell)
    return FieldType.NUMBER if is_numeric else FieldType.CHOICE


def match_rows(truth: Table, results: Sequence[Table], id_column: str | None) -> list[RowsById]:
    """The rows of the truth and of each result, for the reports that all of them have."""
    keys = [_id_column(table, truth, id_column) for table in results]
    is_by_position = not id_column and (keys[0] is None or (keys[0] == POSITION and not truth.has(POSITION)))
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
    key = table.find(id_column) if id_column else None
    numbers: RowsById = {}
    for position, (number, cells) in enumerate(table.rows(), start=1):
        name = str(position) if key is None else unescaped(cells[key]).strip()
        if not name or numbers.setdefault(name, number) != number:
            cause = f"repeats the id of row {numbers[name]}" if name else "is empty"
            raise InputError(f"{table.source}: row {number}: column {id_column!r} {cause}; --id names another")
    return numbers
