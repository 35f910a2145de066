"""The values that a field can have.

A yes/no is a bool, a choice one of its choices, and a number a float. The last two are None where the report does not
state them. Phrases are a list of [start, end] in the characters of the report.
"""

import math
from itertools import pairwise
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.tables.schema import NOT_STATED, Field, FieldType, Schema
from dragon_baseline.task.checks import MAX_MAGNITUDE

Value = Any
Values = dict[str, Value]  # by field; a field that has no answer is left out

FIELD_TYPES = (FieldType.YES_NO, FieldType.CHOICE, FieldType.NUMBER, FieldType.PHRASES)


def check_types(schema: Schema) -> None:
    for name, field in schema.fields.items():
        if field.type not in FIELD_TYPES:
            raise InputError(f"The field {name!r} has the type {field.type}; labelling takes {', '.join(FIELD_TYPES)}")


def is_empty(value: Value) -> bool:
    """Whether the value says that the report holds nothing for its field. The number 0 is something."""
    return value is None or value is False or value == []


def fits(field: Field, value: Value, characters: float = math.inf) -> bool:
    match field.type:
        case FieldType.YES_NO:
            return isinstance(value, bool)
        case FieldType.CHOICE:
            return value is None or value in field.choices
        case FieldType.NUMBER:
            return value is None or (type(value) in (int, float) and abs(value) <= MAX_MAGNITUDE)
    if not isinstance(value, list) or not all(
        type(span) is list and list(map(type, span)) == [int] * 2 for span in value
    ):
        return False
    in_order = all(first[1] <= second[0] for first, second in pairwise(value))
    return in_order and all(0 <= start < end <= characters for start, end in value)


def same(first: Value, second: Value) -> bool:
    if type(first) in (int, float) and type(second) in (int, float):
        return math.isclose(first, second, rel_tol=1e-5)
    return bool(first == second)


def spell(value: Value, text: str) -> str | float:
    """The value as a person reads it in a sheet or a list."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return "; ".join(" ".join(text[start:end].split()) for start, end in value) or "none"
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return NOT_STATED if value is None else value
