"""A field whose value is a list of phrases of the report.

A phrase is its words, or its place as [start, end] in characters, which may be followed by its type.
"""

import ast
import json
import math
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any

from dragon_baseline.fields.columns import Column
from dragon_baseline.fields.field import Kind, ListField, Value
from dragon_baseline.fields.inference import NO_ITEMS, from_json
from dragon_baseline.fields.offsets import read_span_column
from dragon_baseline.tables.table import fold, in_either_encoding, warn_of_rows
from dragon_baseline.tables.writing import Cell

HAS_OFFSETS = re.compile(r"\s*\[\s*[\[{]")
NO_PHRASES = {*NO_ITEMS, "null", "nan"}
# pandas saves a list as Python shows it, and an array without the commas.
PYTHON_STRING = re.compile(r"'(?:[^'\\]|\\.)*'" + r'|"(?:[^"\\]|\\.)*"')


class Phrases(ListField):
    type_name = "phrases"
    kind = Kind.ENTITIES

    @property
    def expected(self) -> str:
        return 'a list of phrases, like ["one", "two"] or one; two'

    def read(self, column: Column) -> dict[int, Value]:
        """With the reports at hand, each phrase is given by its place."""
        listed = {row: cell for row, cell in column.cells.items() if HAS_OFFSETS.match(cell)}
        values: dict[int, Value] = {}
        if listed:  # In some exports, `[]` means that nobody has opened the report.
            listed |= {row: cell for row, cell in column.cells.items() if cell.strip() == "[]"}
            spans = read_span_column(column.name, listed, column.texts)
            values = {row: [[*own[1:], own.type] for own in spans[row]] if row in spans else None for row in listed}
        unfound = []
        for row, cell in column.cells.items():
            if row in listed or (quotes := _read_quotes(cell.strip())) is None:
                continue
            values[row] = quotes if column.texts is None else _locate(quotes, column.texts[row], column.name)
            unfound += [row] * (values[row] is None)
        warn_of_rows(unfound, "quote words that their report does not have, and count as no label", column.name)
        return values

    def is_valid(self, value: Value) -> bool:
        return isinstance(value, list) and (all(isinstance(item, str) for item in value) or are_places(value))

    def item_key(self, item: Any) -> Hashable:
        return fold(item) if isinstance(item, str) else tuple(item)


class Entities(Phrases):
    """A model's, which have places and types."""

    def spell(self, value: Value) -> Cell:
        return json.dumps(value, ensure_ascii=False)


def are_places(value: list, characters: float = math.inf) -> bool:
    """Whether the items are [start, end], in order and each once. They may overlap."""
    if not all(type(span) is list and list(map(type, span)) == [int] * 2 for span in value):
        return False
    in_order = all(first < second for first, second in pairwise(value))
    return in_order and all(0 <= start < end <= characters for start, end in value)


def _read_quotes(cell: str) -> list[str] | None:
    if fold(cell) in NO_PHRASES:
        return []
    if not cell.startswith("["):
        return [quote.strip() for quote in re.split(r"[;|\n]", cell) if quote.strip()]
    items = from_json(cell)
    if items is None and re.fullmatch(r"\[[\s,]*\]", PYTHON_STRING.sub("", cell)):
        with suppress(ValueError, SyntaxError):
            items = [ast.literal_eval(own) for own in PYTHON_STRING.findall(cell)]
    if items is None or not all(isinstance(item, str | None) for item in items):
        return None
    return [item for item in items if item and item.strip()]


def _locate(quotes: Sequence[str], text: str, name: str) -> Value:
    """Every place of each quote, or None if the text lacks one."""
    patterns = (r"(?<!\w){}(?!\w)".format(r"\s+".join(map(in_either_encoding, quote.split()))) for quote in quotes)
    places = [[found.span() for found in re.finditer(pattern, text, re.IGNORECASE)] for pattern in patterns]
    return [[*place, name] for place in sorted(set(chain(*places)))] if all(places) else None
