"""Read the labels of a new table in a saved model's terms: its classes, its yes and no, and its units."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key, find_yes_no, read_numbers, read_yes_no
from dragon_baseline.tables.entities import Words
from dragon_baseline.tables.labelled import Record
from dragon_baseline.tables.labels import Kind, LabelOptions, Labels, Slot
from dragon_baseline.tables.labels.inference import find_separator, split_list
from dragon_baseline.tables.labels.missing import find_missing
from dragon_baseline.tables.labels.spans import read_span_column
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.task.target import list_names

ColumnCells = Mapping[int, str]  # by row
Values = dict[int, Label]  # by row, for the rows that have a label


class TrueLabels(NamedTuple):
    labels: Values
    known: np.ndarray  # shaped [rows of `labels`, slots]


def read_truth(
    labels: Labels, columns: Mapping[str, ColumnCells], records: Mapping[int, Record], options: LabelOptions
) -> TrueLabels:
    """`columns` are by the model's names for them. One that is not there has no labels."""
    slots: list[Values] = []
    for name in labels.columns:
        written = {row: cell for row, cell in columns.get(name, {}).items() if cell.strip()}
        missing = find_missing(name, written, options.missing)
        cells = {row: cell for row, cell in written.items() if row not in missing}
        empty = [row for row in columns.get(name, {}) if row not in written]
        with errors_at(f"column {name!r}"):
            if labels.kind is Kind.ENTITIES:
                slots.append(_tags(name, cells, records, labels.label_type))
            elif labels.kind is Kind.LIST:
                slots += _items(name, cells, empty, labels.slots)
            elif labels.kind is Kind.NUMBER:
                own = [slot for slot in labels.slots if slot.name == name]
                slots += _numbers(name, cells, own or _numbered(name, labels), options)
            else:
                slots.append(_classes(cells, empty, labels.slots[len(slots)], is_binary=labels.label_type.is_binary))
    rows = sorted(set().union(*slots))
    known = np.array([[row in own for own in slots] for row in rows], dtype=bool).reshape(len(rows), len(slots))
    return TrueLabels({row: labels.label_type.from_slots([own.get(row) for own in slots]) for row in rows}, known)


def _classes(cells: ColumnCells, empty: list[int], slot: Slot, *, is_binary: bool) -> Values:
    meanings: dict[str, Label] = {
        class_key(spelling): own == "True" if is_binary else own for own, spelling in slot.spellings.items()
    }
    others = set(map(class_key, cells.values())) - meanings.keys()
    # Another hospital may write 1 and 0 where the training table had yes and no.
    words = {read_yes_no(key): own for key, own in meanings.items()}
    words |= {False: False} if "" in meanings else {}
    if {True, False} <= words.keys():
        said: Mapping[str, bool | None] = find_yes_no(others) or {key: read_yes_no(key) for key in others}
        meanings |= {key: words[said[key]] for key in others if said[key] is not None}
    if unknown := sorted(others - meanings.keys()):
        if is_binary:
            known = " or ".join(map(repr, slot.spellings.values()))
            raise InputError(f"it has {list_names(unknown)}, not {known}. --missing names marks that mean no label.")
        logger.warning(f"{slot.name!r} has classes that the model never saw, and so gets wrong: {list_names(unknown)}.")
    values = {row: meanings.get(class_key(cell), class_key(cell)) for row, cell in cells.items()}
    # Where the training table only marked the yeses, so may this one.
    return dict.fromkeys(empty, False) | values if "" in meanings and False not in values.values() else values


def _items(name: str, cells: ColumnCells, empty: list[int], slots: list[Slot]) -> list[Values]:
    separator = find_separator(cells, sure=True) if cells else None
    lists = {row: set(map(class_key, split_list(cell, separator))) for row, cell in cells.items()}
    if empty and lists and all(lists.values()):
        logger.warning(f"No cell of {name!r} says none, so its {len(empty):,} empty cells count as lists with no item.")
        lists |= {row: set() for row in empty}
    if unknown := sorted(set().union(*lists.values()) - {class_key(slot.name) for slot in slots}):
        logger.warning(f"{name!r} has items that the model never saw, which are not scored: {list_names(unknown)}.")
    return [{row: class_key(slot.name) in items for row, items in lists.items()} for slot in slots]


def _numbered(name: str, labels: Labels) -> list[Slot]:
    """The slots of a column whose cells hold several numbers."""
    return [slot for slot in labels.slots if slot.name.rpartition("_")[0] == name and slot.name not in labels.columns]


def _numbers(name: str, cells: ColumnCells, slots: list[Slot], options: LabelOptions) -> list[Values]:
    separator = find_separator(cells, sure=True) if cells and slots[0].name != name else None
    lists = {row: split_list(cell, separator) for row, cell in cells.items()}
    values = []
    for at, slot in enumerate(slots):
        own = cells if slot.name == name else {row: items[at] for row, items in lists.items() if at < len(items)}
        read = read_numbers(own, name, decimal=options.decimal, unit=slot.unit or options.unit)
        values.append({row: read.values.get(row) for row in cells})
    return values


def _tags(name: str, cells: ColumnCells, records: Mapping[int, Record], label_type: LabelType) -> Values:
    texts = {row: record.cells[0] for row, record in records.items()}
    tags = {row: Words.of(texts[row]).tags(spans) for row, spans in read_span_column(name, cells, texts).items()}
    return {row: own if label_type is LabelType.MULTI_TAGS else [word[0] for word in own] for row, own in tags.items()}
