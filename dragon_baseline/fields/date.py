"""A field whose value is a date in ISO form, such as 2021-03-03, 2021-03 or 2021, or None where it is not stated."""

import re
from collections.abc import Sequence

from dragon_baseline.fields.columns import Column
from dragon_baseline.fields.field import Field, Kind, Rule, Value
from dragon_baseline.tables.cells import NO_NUMBER
from dragon_baseline.tables.dates import read_date
from dragon_baseline.tables.table import fold
from dragon_baseline.text.dates import find_date_order


class Date(Field):
    type_name = "date"
    kind = Kind.DATE

    @property
    def expected(self) -> str:
        return "one date, like 2024-03-31 or March 2024"

    def read(self, column: Column) -> dict[int, Value]:
        order = column.options.date_order or find_date_order(column.cells.values())
        dates = {row: read_date(cell, order) for row, cell in column.cells.items()}
        return {row: own for row, own in dates.items() if own or fold(column.cells[row]) in NO_NUMBER}

    def is_valid(self, value: Value) -> bool:
        return value is None or (isinstance(value, str) and read_date(value) == value)

    @property
    def rules(self) -> Sequence[Rule]:
        return Rule.EARLIEST, Rule.LATEST

    def rank(self, value: Value) -> float:
        return float(re.sub("-", "", value).ljust(8, "0"))
