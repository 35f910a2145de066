"""The value of a field, from a cell that a rater typed or a tool wrote."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.method import LEVELS, NO, UNKNOWN, YES
from dragon_baseline.tables.cells import read_numbers, read_yes_no
from dragon_baseline.tables.schema import NOT_STATED, PHRASE, Field, FieldType, plain
from dragon_baseline.tables.writing import FORMULA

UNKNOWNS = {UNKNOWN, "?", "unclear", "uncertain", "na", "n/a", "unbekannt", "unklar", "onbekend", "onduidelijk"}
NOTHING = {"", "null", "none", "nan", NOT_STATED}
# pandas saves a list as Python shows it, and an array without the commas.
PYTHON_STRING = re.compile(r"'(?:[^'\\]|\\.)*'" + r'|"(?:[^"\\]|\\.)*"')


def unescaped(cell: str) -> str:
    """Take off the apostrophe that keeps a spreadsheet from computing the cell."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def read_column(field: Field, cells: Mapping[int, str]) -> dict[int, Any]:
    """Read cells by row. A message never quotes a cell, because a wrong column may hold reports."""
    if field.type is FieldType.NUMBER:
        values = read_numbers({row: cell for row, cell in cells.items() if plain(cell) not in NOTHING}).values
        return {row: values.get(row) for row in cells}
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
    if (is_yes := read_yes_no(cell)) is not None:
        return YES if is_yes else NO
    word = plain(cell).replace("definitely", "certainly")
    if word not in UNKNOWNS and word not in LEVELS:
        raise InputError("is not yes, no, unknown or a level of certainty")
    return word if word in LEVELS else UNKNOWN


def _choice(field: Field, cell: str) -> str | None:
    choice = next((own for own in field.choices if plain(own) in (plain(cell), cell.removesuffix(".0"))), None)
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
    rows = [] if plain(cell) in NOTHING else _json_or_none(cell)
    if not isinstance(rows, list) or not all(isinstance(row, dict) and PHRASE in row for row in rows):
        raise InputError(f'is not a list of rows, like [{{"{PHRASE}": "nodule"}}]')
    for row in rows:
        for name, column in field.columns.items():
            value = row.get(name)
            text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
            try:
                row[name] = read_column(column, {0: text})[0]
            except InputError:
                raise InputError(f"has a {name!r} that is not of the type {column.type.value}") from None
    return [{name: row[name] for name in (PHRASE, *field.columns)} for row in rows]


def _json_or_none(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
