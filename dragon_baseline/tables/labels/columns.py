"""Read label columns as the kind that they are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key, find_yes_no, is_number, read_numbers, read_yes_no
from dragon_baseline.tables.entities import Words
from dragon_baseline.tables.labels import Kind, LabelOptions, Labels, Slot
from dragon_baseline.tables.labels.inference import Cells, find_order, find_separator, infer_kind, split_list
from dragon_baseline.tables.labels.spans import read_span_column
from dragon_baseline.tables.schema import NOT_STATED
from dragon_baseline.tables.table import warn_of_rows
from dragon_baseline.task.checks import MAX_MAGNITUDE, MAX_SLOTS
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.task.target import list_names

SlotValues = tuple[Slot, dict[int, Label]]  # a slot, and its value in each row that has one
NEGATION = re.compile(r"(?:no|not|geen|niet|keine?|nicht) ")


class NothingToLearn(InputError):
    """A column is empty, or has one class only."""


class LabelCells(NamedTuple):
    name: str
    cells: Cells
    empty: Sequence[int]  # the rows whose empty cell may mean no, or no item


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


def choose_kind(own: Sequence[LabelCells]) -> Kind:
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


def read_labels(
    columns: Sequence[LabelCells], kind: Kind, options: LabelOptions, *, is_told: bool, order: Sequence[str] = ()
) -> LabelColumn:
    """Read columns as slots of one label. `is_told` says that the user named the kind, so an empty cell means no."""
    read: list[SlotValues] = []
    for name, cells, empty in columns:
        with errors_at(f"column {name!r}"):
            match kind:
                case Kind.YES_NO:
                    read.append(_two_classes(name, cells, empty if is_told else (), order))
                case Kind.NUMBER:
                    read += _numbers(name, cells, options)
                case Kind.LIST:
                    read += _items(cells, empty, is_told=is_told)
                case _:
                    read.append(_classes(name, cells, order, ranked=kind is Kind.ORDERED))
    if len(read) > MAX_SLOTS:
        raise InputError(f"the labels have {len(read):,} slots or items, over the limit of {MAX_SLOTS:,}")
    label_type = LABEL_TYPES[kind][len(read) > 1]
    # A number may be missing in some slots; a class may not.
    combine = set.union if kind is Kind.NUMBER else set.intersection
    rows = sorted(combine(*(set(own) for _, own in read)))
    values = {row: label_type.from_slots([own.get(row) for _, own in read]) for row in rows}
    names, slots = [column.name for column in columns], [slot for slot, _ in read]
    return LabelColumn(Labels(kind=kind, label_type=label_type, columns=names, slots=slots), values)


def read_entities(column: LabelCells, texts: Mapping[int, str]) -> LabelColumn:
    """A tag for each word, or a list of tags if any entities overlap."""
    with errors_at(f"column {column.name!r}"):
        spans = read_span_column(column.name, column.cells, texts)
        if not any(spans.values()):
            raise NothingToLearn("it marks no entity in any report")
    tags = {row: Words.of(texts[row]).tags(own) for row, own in spans.items()}
    overlap = any(len(word) > 1 for words in tags.values() for word in words)
    label_type = LabelType.MULTI_TAGS if overlap else LabelType.TAGS
    values = tags if overlap else {row: [word[0] for word in words] for row, words in tags.items()}
    return LabelColumn(Labels(kind=Kind.ENTITIES, label_type=label_type, columns=[column.name], slots=[]), dict(values))


def _spellings(cells: Iterable[str]) -> dict[str, str]:
    """The commonest spelling of each class, the commonest class first."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        tallies[class_key(cell)][cell.strip()] += 1
    return {
        name: tallies[name].most_common(1)[0][0] for name in sorted(tallies, key=lambda n: (-tallies[n].total(), n))
    }


def _two_classes(name: str, cells: Cells, empty_is_no: Sequence[int], order: Sequence[str]) -> SlotValues:
    spellings = _spellings(cells.values())
    meaning = None if order else find_yes_no(spellings)
    if meaning is None:
        if len(spellings) != 2:
            error = InputError if len(spellings) > 2 else NothingToLearn
            raise error(
                f"yes-no takes two classes, but it has {list_names(list(spellings.values()))}. "
                "--missing names marks that mean no label."
            )
        no_and_yes = _in_order(spellings, order) if order else sorted(spellings, key=_leaning)
        meaning = dict(zip(no_and_yes, (False, True), strict=True))
    for sign in "x-":  # x also marks an unknown stage, and - an empty cell
        if sign in meaning and sum(own == meaning[sign] for own in meaning.values()) > 1:
            rows = [row for row, cell in cells.items() if class_key(cell) == sign]
            word = "yes" if meaning[sign] else "no"
            warn_of_rows(rows, f"say {sign!r}, which is read as {word} unless you pass --missing={sign}", name)
    values: dict[int, Label] = {row: meaning[class_key(cell)] for row, cell in cells.items()}
    spelled = {str(meaning[word]): spelling for word, spelling in reversed(spellings.items())}
    if list(spelled) == ["True"] and empty_is_no:
        values, spelled["False"] = dict.fromkeys(empty_is_no, False) | values, ""
    if len(spelled) < 2:
        raise NothingToLearn("it has one class only. If an empty cell means no, pass --type yes-no")
    return Slot(name=name, spellings=dict(sorted(spelled.items()))), values


def _leaning(key: str) -> int:
    """Of two classes, `positive` is yes, and `none` or `no tumour` is no. If neither leans, the rarer one is yes."""
    if key in ("0", "none") or NEGATION.match(key):
        return -1
    return 0 if len(key) == 1 or (is_yes := read_yes_no(key)) is None else 1 if is_yes else -1


def _merge_yes_no(name: str, cells: Cells) -> Cells:
    """Beside a class such as `unsure`, `yes` and `y` are still one class."""
    spellings = _spellings(cells.values())
    meaning = {key: own for key in spellings if key.isalpha() and key != "x" and (own := read_yes_no(key)) is not None}
    commonest = {own: spellings[key] for key, own in reversed(meaning.items())}
    # A letter alone may be a class of its own, such as T or N.
    if len({own for key, own in meaning.items() if len(key) > 1 or key in "yjn"}) < 2:
        return cells
    if others := [spellings[key] for key in spellings if key not in meaning and key != NOT_STATED]:
        listed = list_names(others)
        logger.warning(f"Beside yes and no, {name!r} has the classes {listed}. If any means no label, pass --missing.")
    return {
        row: commonest[meaning[key]] if (key := class_key(cell)) in meaning else cell for row, cell in cells.items()
    }


def _classes(name: str, cells: Cells, order: Sequence[str], *, ranked: bool) -> SlotValues:
    cells = cells if ranked else _merge_yes_no(name, cells)
    spellings = _spellings(cells.values())
    if len(spellings) < 2:
        raise NothingToLearn("it has one class only, so there is nothing to learn")
    inner = dict(sorted(spellings.items()))
    if ranked:
        ranks = _in_order(spellings, order) if order else find_order(spellings)
        if ranks is None:
            raise InputError("its classes have no order that is known; give it from low to high, as in --order a,b,c")
        # The scorer ranks classes by their names. Digits that are in order already are left to be read as counts.
        as_they_are = ranks == sorted(ranks) and all(word.isdecimal() and len(word) == 1 for word in ranks)
        width = len(str(max(len(order), len(ranks))))
        place = [class_key(word) for word in order] or ranks  # the user's order gives all columns the same ranks
        inner = {word: word if as_they_are else f"{place.index(word) + 1:0{width}}. {word}" for word in ranks}
    slot = Slot(name=name, spellings={own: spellings[word] for word, own in inner.items()})
    return slot, {row: inner[class_key(cell)] for row, cell in cells.items()}


def _in_order(spellings: Mapping[str, str], order: Sequence[str]) -> list[str]:
    ranks = list(dict.fromkeys(map(class_key, order)))
    if missing := [spelling for word, spelling in spellings.items() if word not in ranks]:
        raise InputError(f"--order lacks {list_names(missing)}")
    return [word for word in ranks if word in spellings]


def _numbers(name: str, cells: Cells, options: LabelOptions) -> list[SlotValues]:
    by_slot = {name: cells}
    if any(cell.strip().startswith("[") or ";" in cell or "|" in cell for cell in cells.values()):
        separator = find_separator(cells, sure=True)
        lists = {row: split_list(cell, separator) for row, cell in cells.items()}
        slots = range(max(map(len, lists.values())))
        by_slot = {f"{name}_{at + 1}": {row: own[at] for row, own in lists.items() if at < len(own)} for at in slots}
    read = {slot: read_numbers(own, name, decimal=options.decimal, unit=options.unit) for slot, own in by_slot.items()}
    if huge := [row for own in read.values() for row, value in own.values.items() if abs(value) > MAX_MAGNITUDE]:
        raise InputError(f"row {huge[0]} lies beyond the limit of ±{MAX_MAGNITUDE:g}")
    if not any(own.values for own in read.values()):
        raise NothingToLearn("it holds no number")
    return [(Slot(name=slot, unit=own.unit), {row: own.values.get(row) for row in cells}) for slot, own in read.items()]


def _items(cells: Cells, empty: Sequence[int], *, is_told: bool) -> list[SlotValues]:
    separator = find_separator(cells, sure=True)
    lists = {row: split_list(cell, separator) for row, cell in cells.items()}
    if empty and all(lists.values()):  # no cell says `none`, so an empty cell may mean that
        if not is_told:
            raise InputError("if an empty cell means that no item applies, pass --type list; if not, remove those rows")
        lists |= {row: [] for row in empty}
    items = sorted(_spellings(chain(*lists.values())).items())[: MAX_SLOTS + 1]
    if not items:
        raise NothingToLearn("its lists are all empty")
    folded = {row: set(map(class_key, own)) for row, own in lists.items()}
    return [
        (Slot(name=spelling, spellings={"False": "no", "True": "yes"}), {row: item in folded[row] for row in folded})
        for item, spelling in items
    ]
