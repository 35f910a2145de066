"""The values that a study stores. Its phrases are [start, end] in the characters of the report."""

import math

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Field, Kind, Value
from dragon_baseline.fields.phrases import are_places
from dragon_baseline.fields.schema import Schema
from dragon_baseline.tables.writing import Cell

Values = dict[str, Value]  # by field; a field that has no answer is left out


def check_types(schema: Schema) -> None:
    if rows := schema.named(Kind.LIST):
        raise InputError(f"The field {rows[0]!r} has the type rows, which cannot be labelled")


def fits(field: Field, value: Value, characters: float = math.inf) -> bool:
    return field.is_valid(value) and (field.kind is not Kind.ENTITIES or are_places(value, characters))


def quote(value: Value, text: str) -> Value:
    """With phrases as their words."""
    return [" ".join(text[start:end].split()) for start, end in value] if isinstance(value, list) else value


def show(field: Field, value: Value, text: str) -> Cell:
    """The value as a person reads it in a list."""
    if isinstance(value, list):
        return "; ".join(quote(value, text)) or "none"
    return NOT_STATED if value is None else field.spell(value)
