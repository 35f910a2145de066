"""The values that a study stores. Its phrases, and the places of its rows, are [start, end] in characters."""

import math

from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Field, Kind, Value, is_empty
from dragon_baseline.fields.phrases import are_places
from dragon_baseline.fields.rows import OFFSETS, PHRASE
from dragon_baseline.tables.writing import Cell

Values = dict[str, Value]  # by field; a field that has no answer is left out


def fits(field: Field, value: Value, characters: float = math.inf) -> bool:
    """A row needs all its columns, or one that was added later would pass for not stated."""
    if not field.is_valid(value):
        return False
    if field.kind is Kind.LIST:
        return all(
            all(name in row and column.is_valid(row[name]) for name, column in field.columns.items())
            and (OFFSETS not in row or are_places([row[OFFSETS]], characters))
            for row in value
        )
    return field.kind is not Kind.ENTITIES or are_places(value, characters)


def quote(value: Value, text: str) -> Value:
    """With phrases as their words."""
    if not isinstance(value, list):
        return value
    return [own if isinstance(own, dict) else " ".join(text[own[0] : own[1]].split()) for own in value]


def show(field: Field, value: Value, text: str) -> Cell:
    """The value as a person reads it in a list."""
    if field.kind is Kind.LIST:
        cells = (
            [show_cell(own, row[name]) for name, own in field.columns.items() if not is_empty(row[name])]
            for row in value
        )
        return "; ".join(", ".join(own) or row[PHRASE] for row, own in zip(value, cells, strict=True)) or "none"
    if isinstance(value, list):
        return "; ".join(quote(value, text)) or "none"
    return NOT_STATED if value is None else field.spell(value)


def show_cell(column: Field, value: Value) -> str:
    return " ".join(value) if isinstance(value, list) else f"{column.spell(value)} {column.unit}".strip()
