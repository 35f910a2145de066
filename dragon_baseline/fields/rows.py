"""A field whose value is a list of things. Each is a dictionary with its phrase and its columns."""

from collections.abc import Hashable
from typing import Any, Self

from pydantic import model_validator

from dragon_baseline.errors import errors_at
from dragon_baseline.fields.columns import NOT_STATED, Column
from dragon_baseline.fields.field import Field, Kind, ListField, Value, is_empty, refuse_repeats
from dragon_baseline.fields.inference import find_separator, from_json, split_list
from dragon_baseline.fields.phrases import NO_PHRASES, Phrases
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.table import fold
from dragon_baseline.tables.writing import Cell

PHRASE, DETAILS = "phrase", "details"  # the words that a row is about, and its other phrases in a model's reply


class Rows(ListField):
    type_name = "rows"
    kind = Kind.LIST
    own_keys = ("columns",)

    @property
    def expected(self) -> str:
        return f'a list of rows, like [{{"{PHRASE}": "nodule"}}]'

    @model_validator(mode="after")
    def _is_flat(self) -> Self:
        if any(column.kind is Kind.LIST for column in self.columns.values()):
            raise ValueError("a column cannot hold rows")
        refuse_repeats([*self.columns, PHRASE, DETAILS], "column")
        return self

    def read(self, column: Column) -> dict[int, Value]:
        if not self.columns and not any("{" in cell for cell in column.cells.values()):
            separator = find_separator(column.cells, sure=True)
            return {row: [{PHRASE: own} for own in split_list(cell, separator)] for row, cell in column.cells.items()}
        lists: dict[int, Any] = {
            row: [] if fold(cell) in NO_PHRASES else from_json(cell) for row, cell in column.cells.items()
        }
        return {row: [self._read_row(row, one) for one in own] for row, own in lists.items() if _are_rows(own)}

    def _read_row(self, number: int, row: dict[str, Any]) -> dict[str, Value]:
        values: dict[str, Value] = {PHRASE: str(row[PHRASE])}
        for name, field in self.columns.items():
            cell = NOT_STATED if row.get(name) in (None, "") else as_cell(row[name])
            with errors_at(f"its column {name!r}"):
                values[name] = field.read_labels(Column(name, {number: cell})).get(number)
        return values

    def is_valid(self, value: Value) -> bool:
        columns = {PHRASE: Phrases.of(PHRASE), **self.columns}
        cells = (cell for row in value for cell in row.items()) if _are_rows(value) else None
        return cells is not None and all(name in columns and is_example(columns[name], own) for name, own in cells)

    def item_key(self, item: Any) -> Hashable:
        """A row is right if all its cells are, whatever their case and order."""
        cells = ((name, own if isinstance(own, list) else [own]) for name, own in item.items() if not is_empty(own))
        return frozenset((name, frozenset(class_key(str(one)) for one in own)) for name, own in cells)


class Items(Rows):
    """Rows that are only their phrase, as in a column of lists."""

    def spell(self, value: Value) -> Cell:
        return "; ".join(row[PHRASE] for row in value)


def is_example(field: Field, value: Value) -> bool:
    """Whether a schema may give this as the field's value. It may write a choice as a number, and a phrase alone."""
    return any(map(field.is_valid, (value, [value], str(value))))


def _are_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) and PHRASE in row for row in value)
