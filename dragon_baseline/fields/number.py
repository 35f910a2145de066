"""A field whose value is a number, or None where the report does not state it."""

import re
from collections.abc import Sequence
from typing import Self

from pydantic import field_validator

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import Column
from dragon_baseline.fields.field import Field, Kind, Rule, Value
from dragon_baseline.fields.numerals import read_numbers
from dragon_baseline.tables.cells import NO_NUMBER
from dragon_baseline.tables.table import fold
from dragon_baseline.tables.writing import Cell
from dragon_baseline.task.checks import MAX_MAGNITUDE

TOLERANCE = re.compile(r"\s*(\d*[.,]?\d+)\s*(%?)\s*")
ROUNDING = 1e-5  # an answer has six significant digits


class Number(Field):
    type_name = "number"
    kind = Kind.NUMBER
    own_keys = ("unit", "tolerance")

    @property
    def expected(self) -> str:
        return "one number"

    @field_validator("tolerance")
    @classmethod
    def _can_be_read(cls, tolerance: str | None) -> str | None:
        read_tolerance(tolerance)
        return tolerance

    def fitted_to(self, column: Column) -> Self:
        read_tolerance(column.options.tolerance)
        unit = self.unit or read_numbers(column).unit
        return self.model_copy(update={"unit": unit, "tolerance": column.options.tolerance or self.tolerance})

    def read(self, column: Column) -> dict[int, Value]:
        values = read_numbers(column, self.unit).values
        if huge := [row for row, value in values.items() if not self.is_valid(value)]:
            raise InputError(f"row {huge[0]} lies beyond the limit of ±{MAX_MAGNITUDE:g}")
        return {row: None for row, cell in column.cells.items() if fold(cell) in NO_NUMBER} | values

    def is_valid(self, value: Value) -> bool:
        return value is None or (type(value) in (int, float) and abs(value) <= MAX_MAGNITUDE)

    def spell(self, value: Value) -> Cell:
        return int(value) if isinstance(value, float) and value.is_integer() else value

    def agree(self, truth: Value, value: Value) -> bool:
        if truth is None or value is None:
            return truth is value
        amount, share = read_tolerance(self.tolerance)
        return bool(abs(value - truth) <= amount + (share + ROUNDING) * abs(truth))

    @property
    def rules(self) -> Sequence[Rule]:
        return Rule.LARGEST, Rule.LATEST, Rule.EARLIEST


def read_tolerance(tolerance: str | None) -> tuple[float, float]:
    """How far an answer may be off: an amount in the field's unit, and a share of the true value."""
    if not (found := TOLERANCE.fullmatch(tolerance or "0")):
        raise InputError("a tolerance is a number in the field's unit, such as 2, or a percentage, such as '5%'")
    size = float(found[1].replace(",", "."))
    return (0.0, size / 100) if found[2] else (size, 0.0)
