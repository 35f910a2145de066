"""Find what label columns hold, and read them as the labels that a learner trains on."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain, starmap
from typing import NamedTuple

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.fields.choice import yes_and_no
from dragon_baseline.fields.columns import NOT_STATED, Column, find_spellings
from dragon_baseline.fields.field import Field, Kind, Value
from dragon_baseline.fields.inference import find_order, in_order, infer_kind
from dragon_baseline.fields.numerals import is_number
from dragon_baseline.fields.phrases import Entities, Phrases
from dragon_baseline.labelled.labels import USUAL_FIELDS, Labels, Slot, read_items, split_items, split_numbers
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key, read_yes_no
from dragon_baseline.task.checks import MAX_SLOTS
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.task.spans import Span
from dragon_baseline.task.target import list_names
from dragon_baseline.text.entities import Words


class NothingToLearn(InputError):
    """A column is empty, or has one class only."""


class LabelColumn(NamedTuple):
    labels: Labels
    values: dict[int, Label]  # by row. None is a number that the report does not state.


LABEL_TYPES = {  # for one slot, and for several
    Kind.YES_NO: (LabelType.BINARY, LabelType.MULTI_BINARY),
    Kind.CLASSES: (LabelType.CLASS, LabelType.MULTI_CLASS),
    Kind.ORDERED: (LabelType.CLASS, LabelType.MULTI_CLASS),
    Kind.NUMBER: (LabelType.NUMBER, LabelType.MULTI_NUMBER),
    Kind.LIST: (LabelType.MULTI_BINARY, LabelType.MULTI_BINARY),
}


def choose_kind(own: Sequence[Column]) -> Kind:
    """The kind that suits all the columns, for one model that predicts them together."""
    columns, kinds = {column.name: column.cells for column in own}, {}
    for name, cells in columns.items():
        with errors_at(f"column {name!r}"):
            kinds[name] = infer_kind(cells)
    found = set(kinds.values())
    if len(found) == 1:
        return found.pop()
    if found <= {Kind.YES_NO, Kind.ORDERED, Kind.CLASSES}:
        have_order = all(find_order(set(map(class_key, cells.values()))) for cells in columns.values())
        return Kind.ORDERED if have_order and Kind.CLASSES not in found else Kind.CLASSES
    others = (cell for name, cells in columns.items() if kinds[name] is not Kind.NUMBER for cell in cells.values())
    if Kind.NUMBER in found and all(map(is_number, others)):
        return Kind.NUMBER
    listed = ", ".join(f"{name!r} is {kind}" for name, kind in kinds.items())
    raise InputError(f"a task has one kind of label, but {listed}. Take one kind at a time.")


def infer_labels(
    columns: Sequence[Column], kind: Kind, *, is_told: bool, order: Sequence[str] = (), field: Field | None = None
) -> LabelColumn:
    """Read columns as slots of one label. `is_told` says that the user named the kind, so an empty cell means no."""
    slots, values, defined = list[Slot](), [], {}
    for whole in columns:
        first = len(slots)
        with errors_at(f"column {whole.name!r}"):
            for column in _split(whole, kind, is_told=is_told, is_defined=field is not None):
                usual = USUAL_FIELDS[kind].of(column.name, choices=list(order) * (kind is Kind.YES_NO))
                fitted = (field or usual).fitted_to(column)
                values.append(fitted.read_labels(column))
                slots.append(_slot(column.name, fitted, set(values[-1].values()), kind, order))
                if field or fitted.tolerance:
                    defined[column.name] = fitted.model_copy(update={"choices": (field or usual).choices})
            if field and kind is Kind.YES_NO and set(values[-1].values()) == {False}:
                logger.warning(f"No label of {whole.name!r} is yes, so the model goes by its description alone.")
            else:
                _check_learnable(values[first:], kind)
    _check_count(len(slots))
    label_type, names = LABEL_TYPES[kind][len(slots) > 1], [column.name for column in columns]
    labels = Labels(kind=kind, label_type=label_type, columns=names, slots=slots, defined=defined)
    read = list(starmap(labels.to_labels, enumerate(values)))
    # A number may be missing in some slots; a class may not.
    combine = set.union if kind is Kind.NUMBER else set.intersection
    rows = sorted(combine(*map(set, read)))
    return LabelColumn(labels, {row: label_type.from_slots([own.get(row) for own in read]) for row in rows})


def infer_entities(column: Column, field: Field | None = None) -> LabelColumn:
    """A tag for each word, or a list of tags if any entities overlap."""
    assert column.texts is not None
    with errors_at(f"column {column.name!r}"):
        places = (field or Entities.of(column.name)).read_labels(column)
        if not any(places.values()):
            raise NothingToLearn("it marks no entity in any report")
    tags = {
        row: Words.of(column.texts[row]).tags([Span(name, *at) for *at, name in own]) for row, own in places.items()
    }
    overlap = any(len(word) > 1 for words in tags.values() for word in words)
    label_type = LabelType.MULTI_TAGS if overlap else LabelType.TAGS
    values = tags if overlap else {row: [word[0] for word in words] for row, words in tags.items()}
    defined = {column.name: field} if field and type(field) is not Phrases else {}
    labels = Labels(kind=Kind.ENTITIES, label_type=label_type, columns=[column.name], slots=[], defined=defined)
    return LabelColumn(labels, dict(values))


def _split(column: Column, kind: Kind, *, is_told: bool, is_defined: bool) -> list[Column]:
    """The cells of each slot that a column holds."""
    if kind is Kind.LIST:
        lists = read_items(column)
        if len(lists) > len(column.cells) and not is_told:
            raise InputError("if an empty cell means that no item applies, pass --type list; if not, remove those rows")
        if not (items := sorted(find_spellings(chain(*lists.values())).items())):
            raise NothingToLearn("its lists are all empty")
        _check_count(len(items))
        return split_items(column, [spelling for _, spelling in items])
    if (
        kind is Kind.NUMBER
        and not is_defined
        and any(re.search(r"^\s*\[|[;|]", cell) for cell in column.cells.values())
    ):
        return split_numbers(column)
    return [column if is_told else replace(column, empty=())]


def _check_count(slots: int) -> None:
    if slots > MAX_SLOTS:
        raise InputError(f"the labels have {slots:,} slots or items, over the limit of {MAX_SLOTS:,}")


def _check_learnable(slots: Sequence[Mapping[int, Value]], kind: Kind) -> None:
    found = {value for own in slots for value in own.values()}
    if kind is Kind.NUMBER and found <= {None}:
        raise NothingToLearn("it holds no number")
    if kind not in (Kind.NUMBER, Kind.LIST) and len(found) < 2:
        advice = ". If an empty cell means no, pass --type yes-no" if kind is Kind.YES_NO else ""
        raise NothingToLearn(f"it has one class only{advice or ', so there is nothing to learn'}")


def _slot(name: str, field: Field, found: Collection[Value], kind: Kind, order: Sequence[str]) -> Slot:
    if kind is Kind.NUMBER:
        return Slot(name=name, unit=field.unit)
    if kind in (Kind.YES_NO, Kind.LIST):
        return Slot(name=name, spellings=dict(zip(("False", "True"), field.choices, strict=True)))
    spellings = {class_key(word): word for word in field.choices if word in found or class_key(word) == NOT_STATED}
    if kind is Kind.CLASSES:
        others = [word for key, word in spellings.items() if read_yes_no(key) is None and key != NOT_STATED]
        if others and yes_and_no(field.choices):
            listed = list_names(others)
            logger.warning(
                f"Beside yes and no, {name!r} has the classes {listed}. If any means no label, pass --missing."
            )
        return Slot(name=name, spellings=dict(sorted(spellings.items())))
    if (ranks := in_order(spellings, order) if order else find_order(spellings)) is None:
        raise InputError("its classes have no order that is known; give it from low to high, as in --order a,b,c")
    # The scorer ranks classes by their names. Digits that are in order already are left to be read as counts.
    as_they_are = ranks == sorted(ranks) and all(word.isdecimal() and len(word) == 1 for word in ranks)
    width = len(str(max(len(order), len(ranks))))
    place = [class_key(word) for word in order] or ranks  # the user's order gives all columns the same ranks
    inner = {word: word if as_they_are else f"{place.index(word) + 1:0{width}}. {word}" for word in ranks}
    return Slot(name=name, spellings={own: spellings[word] for word, own in inner.items()})
