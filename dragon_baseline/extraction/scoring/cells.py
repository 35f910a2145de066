"""The value of a field, from a cell that a rater typed or a tool wrote."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.method import LEVELS, NO, UNKNOWN, YES
from dragon_baseline.tables.cells import MILLIMETRES, class_key, find_yes_no, read_numbers, read_yes_no
from dragon_baseline.tables.labels import LabelOptions
from dragon_baseline.tables.labels.inference import split_list
from dragon_baseline.tables.schema import NOT_STATED, PHRASE, Field, FieldType, plain
from dragon_baseline.tables.writing import FORMULA

UNKNOWNS = {UNKNOWN, "?", "unclear", "uncertain", "na", "n/a", "unbekannt", "unklar", "onbekend", "onduidelijk"}
NOTHING = {"", "null", "none", "nan", NOT_STATED}
# pandas saves a list as Python shows it, and an array without the commas.
PYTHON_STRING = re.compile(r"'(?:[^'\\]|\\.)*'" + r'|"(?:[^"\\]|\\.)*"')


def unescaped(cell: str) -> str:
    """Take off the apostrophe that keeps a spreadsheet from computing the cell."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def read_column(field: Field, cells: Mapping[int, str], name: str, options: LabelOptions) -> dict[int, Any]:
    """Read cells by row. A message never quotes a cell, because a wrong column may hold reports."""
    if field.type is FieldType.NUMBER:
        given = {row: cell for row, cell in cells.items() if plain(cell) not in NOTHING}
        unit = options.unit or (field.unit if field.unit in MILLIMETRES else None)
        values = read_numbers(given, name, decimal=options.decimal, unit=unit).values
        return {row: values.get(row) for row in cells}
    if field.type is FieldType.YES_NO:
        # Only the whole column tells whether -1 means yes, as it does in Access, or no.
        meanings = find_yes_no(set(map(class_key, cells.values())) - UNKNOWNS - {""}) or {}
        cells = {row: {True: YES, False: NO, None: cell}[meanings.get(class_key(cell))] for row, cell in cells.items()}
    read = {FieldType.YES_NO: _label, FieldType.CHOICE: _choice, FieldType.PHRASES: _phrases, FieldType.ROWS: _rows}
    column = {}
    for row, cell in cells.items():
        try:
            column[row] = read[field.type](field, cell.strip())
        except InputError as fault:
            raise InputError(f"row {row} {fault}") from None
    return column


def _label(field: Field, cell: str) -> str | None:
    if not cell:
        return None
    if (is_yes := read_yes_no(cell)) is not None or plain(cell) == NOT_STATED:
        return YES if is_yes else NO
    word = plain(cell).replace("definitely", "certainly")
    if word not in UNKNOWNS and word not in LEVELS:
        raise InputError("is not yes, no, unknown or a level of certainty")
    return word if word in LEVELS else UNKNOWN


def _choice(field: Field, cell: str) -> str | None:
    if not field.choices:
        return class_key(cell) or None
    choice = next(
        (own for own in field.choices if plain(own) == plain(cell) or class_key(own) == class_key(cell)), None
    )
    if choice is None and plain(cell) not in NOTHING:
        raise InputError(f"is not one of {', '.join(field.choices)}")
    return choice


def _phrases(field: Field, cell: str) -> list[str]:
    if plain(cell) in NOTHING:
        return []
    if not cell.startswith("["):
        return [phrase.strip() for phrase in re.split(r"[;\n]", cell) if phrase.strip()]
    items = _json_or_none(cell)
    if items is None and re.fullmatch(r"\[[\s,]*\]", PYTHON_STRING.sub("", cell)) and "'" in cell:
        with suppress(ValueError, SyntaxError):
            items = [ast.literal_eval(own) for own in PYTHON_STRING.findall(cell)]
    if items is not None and all(isinstance(item, str | None) for item in items):
        return [item for item in items if item and item.strip()]
    raise InputError('is not a list of phrases, like ["one", "two"] or one; two')


def _rows(field: Field, cell: str) -> list[dict[str, Any]]:
    if not field.columns and "{" not in cell:  # a plain list of items, as `fit` takes and `predict` gives
        separator = next((sign for sign in "[;|\n," if sign in cell), None)
        return [{PHRASE: item} for item in split_list(cell, separator) if plain(item) not in NOTHING]
    rows = [] if plain(cell) in NOTHING else _json_or_none(cell)
    if not isinstance(rows, list) or not all(isinstance(row, dict) and PHRASE in row for row in rows):
        raise InputError(f'is not a list of rows, like [{{"{PHRASE}": "nodule"}}]')
    for row in rows:
        for name, column in field.columns.items():
            value = row.get(name)
            text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
            try:
                row[name] = read_column(column, {0: text}, name, LabelOptions())[0]
            except InputError:
                raise InputError(f"has a {name!r} that is not of the type {column.type.value}") from None
    return [{name: row[name] for name in (PHRASE, *field.columns)} for row in rows]


def _json_or_none(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
