"""A field whose value is a list of things. Each is a dictionary with its phrase and its columns."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import model_validator
from scipy.optimize import linear_sum_assignment

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.fields.columns import NOT_STATED, Column
from dragon_baseline.fields.field import Field, Kind, ListField, Matches, Value, is_empty, refuse_repeats
from dragon_baseline.fields.inference import find_separator, from_json, split_list
from dragon_baseline.fields.phrases import NO_PHRASES, Phrases, are_places
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.table import fold, plain
from dragon_baseline.tables.writing import Cell
from dragon_baseline.text.terms import content_words

PHRASE, DETAILS = "phrase", "details"  # the words that a row is about, and its other phrases in a model's reply
OFFSETS = "phrase_offsets"  # [start, end], in the text columns joined by an empty line
MOST_ROWS = 500  # in one report

RowValues = dict[str, Value]


class Rows(ListField):
    type_name = "rows"
    kind = Kind.LIST
    own_keys = ("columns",)

    @property
    def expected(self) -> str:
        return f'a list of up to {MOST_ROWS} rows, like [{{"{PHRASE}": "nodule"}}]'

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
        written = {
            number: [{plain(key): cell for key, cell in row.items()} for row in own]
            for number, own in lists.items()
            if _are_rows(own)
        }
        names = {plain(name) for name in (PHRASE, *self.columns)}
        if strange := [number for number, own in written.items() if any(names.isdisjoint(row) for row in own)]:
            raise InputError(f"row {strange[0]} lists a thing with none of {', '.join([PHRASE, *self.columns])}")
        values = {number: list(map(self._read_phrase, own)) for number, own in written.items()}
        for name in self.columns:
            with errors_at(f"its column {name!r}"):
                self._read_cells(name, written, values, column)
        return values

    def _read_phrase(self, row: RowValues) -> RowValues:
        ends = row.get(plain(OFFSETS)) or [row.get(end) for end in ("start", "end") if end not in self.columns]
        offsets = from_json(ends) if isinstance(ends, str) else [from_json(str(end)) for end in ends]
        return {PHRASE: str(row.get(PHRASE) or "")} | ({OFFSETS: offsets} if are_places([offsets]) else {})

    def _read_cells(self, name: str, written: dict[int, list], values: dict[int, list], whole: Column) -> None:
        """The cells of all things are read together, as they tell each other's unit, decimal mark and order."""
        places = [(number, at) for number, own in written.items() for at in range(len(own))]
        given = [written[number][at].get(plain(name)) for number, at in places]
        cells = {key: NOT_STATED if own is None or own == "" else as_cell(own) for key, own in enumerate(given)}
        column, field = replace(whole, name=name, cells=cells, empty=(), texts=None), self.columns[name]
        read = field.read(replace(column, cells={key: own for key, own in cells.items() if own != NOT_STATED}))
        for key, (number, at) in enumerate(places):
            if key not in read and class_key(cells[key]) != NOT_STATED:
                raise InputError(f"row {number} has a thing whose cell is not {field.expected}")
            values[number][at][name] = read.get(key, field.nothing)

    def is_valid(self, value: Value) -> bool:
        columns = {PHRASE: Phrases.of(PHRASE), OFFSETS: Phrases.of(OFFSETS), **self.columns}
        cells = (cell for row in value for cell in row.items()) if _are_rows(value, with_phrase=True) else None
        return cells is not None and all(name in columns and is_example(columns[name], own) for name, own in cells)

    def item_key(self, item: Any) -> Hashable:
        """Without columns to go by, a row is right if all its cells are, whatever their case and order."""
        cells = ((name, own if isinstance(own, list) else [own]) for name, own in item.items() if not is_empty(own))
        return frozenset((name, frozenset(class_key(str(one)) for one in own)) for name, own in cells)

    def match(self, truth: Value, value: Value) -> Matches:
        """Of the rows that are wholly right."""
        found = sum(
            all(self.cell_agrees(name, truth[one], value[other]) for name in self.columns)
            for one, other in self.pair(truth, value)
        )
        return Matches(found, len(truth) - found, len(value) - found)

    def cell_agrees(self, name: str, one: RowValues, other: RowValues) -> bool:
        return self.columns[name].agree(self.cell(one, name), self.cell(other, name))

    def cell(self, row: RowValues, name: str) -> Value:
        field = self.columns[name]
        return row.get(name) or False if field.kind is Kind.YES_NO else row.get(name, field.nothing)

    def pair(self, truth: Sequence[RowValues], rows: Sequence[RowValues]) -> list[tuple[int, int]]:
        """The positions of the rows that are about the same thing, by the best match of all."""
        likeness = np.array([[self.likeness(one, other) for other in rows] for one in truth])
        return best_pairs(likeness.reshape(len(truth), len(rows)))

    def likeness(self, one: RowValues, other: RowValues) -> float:
        """Zero for two rows that share neither a stated cell nor a word."""
        agreeing = [name for name in self.columns if self.cell_agrees(name, one, other)]
        ours, theirs = (set(content_words(row.get(PHRASE, ""))) for row in (one, other))
        shared = len(ours & theirs) / min(len(ours), len(theirs)) if ours and theirs else 0.1
        if not self.columns:
            return shared * (shared > 0.5 or not (ours and theirs))
        stated = sum(not is_empty(one.get(name)) for name in agreeing)
        return (stated + shared) and stated + len(agreeing) + shared


class Items(Rows):
    """Rows that are only their phrase, as in a column of lists."""

    def spell(self, value: Value) -> Cell:
        return "; ".join(row[PHRASE] for row in value)

    def match(self, truth: Value, value: Value) -> Matches:
        return ListField.match(self, truth, value)


def has_things(field: Field) -> bool:
    """Whether it has a row for each thing that a report mentions, and not just a list of names."""
    return isinstance(field, Rows) and not isinstance(field, Items)


def best_pairs(likeness: np.ndarray) -> list[tuple[int, int]]:
    """Rows with columns, one to one, so that their likeness adds up to the most. A pair needs more than zero."""
    pairs = zip(*linear_sum_assignment(likeness.clip(min=0), maximize=True), strict=True)
    return [(int(one), int(other)) for one, other in pairs if likeness[one, other] > 0]


def is_example(field: Field, value: Value) -> bool:
    """Whether a schema may give this as the field's value. It may write a choice as a number, and a phrase alone."""
    return any(map(field.is_valid, (value, [value], str(value))))


def _are_rows(value: Any, *, with_phrase: bool = False) -> bool:
    is_list = isinstance(value, list) and len(value) <= MOST_ROWS
    return is_list and all(isinstance(row, dict) and (PHRASE in row or not with_phrase) for row in value)
