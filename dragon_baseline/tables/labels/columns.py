"""Read label columns as the kind that they are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from dragon_baseline.errors import InputError
from dragon_baseline.tables.cells import is_number, read_numbers, read_yes_no
from dragon_baseline.tables.labels import Kind, Labels, Slot
from dragon_baseline.tables.labels.inference import Cells, find_order, find_separator, infer_kind, split_list
from dragon_baseline.tables.table import errors_at, fold
from dragon_baseline.task.checks import MAX_MAGNITUDE, MAX_SLOTS
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.task.target import list_names

Column = tuple[Slot, dict[int, Label]]  # a slot, and its value in each row that has one

LABEL_TYPES = {  # for one slot, and for several
    Kind.YES_NO: (LabelType.BINARY, LabelType.MULTI_BINARY),
    Kind.CLASSES: (LabelType.CLASS, LabelType.MULTI_CLASS),
    Kind.ORDERED: (LabelType.CLASS, LabelType.MULTI_CLASS),
    Kind.NUMBER: (LabelType.NUMBER, LabelType.MULTI_NUMBER),
    Kind.LIST: (LabelType.MULTI_BINARY, LabelType.MULTI_BINARY),
}


def choose_kind(columns: Mapping[str, Cells]) -> Kind:
    """One model predicts one kind, so columns are read as the kind that suits them all."""
    kinds = {}
    for name, cells in columns.items():
        with errors_at(f"column {name!r}"):
            kinds[name] = infer_kind(cells)
    found = set(kinds.values())
    if len(found) == 1:
        return found.pop()
    if found <= {Kind.YES_NO, Kind.ORDERED, Kind.CLASSES}:
        have_order = all(find_order(set(map(fold, cells.values()))) for cells in columns.values())
        return Kind.ORDERED if have_order and Kind.CLASSES not in found else Kind.CLASSES
    others = (cell for name, cells in columns.items() if kinds[name] is not Kind.NUMBER for cell in cells.values())
    if Kind.NUMBER in found and all(map(is_number, others)):
        return Kind.NUMBER
    listed = ", ".join(f"{name!r} is {kind}" for name, kind in kinds.items())
    raise InputError(f"one model predicts one kind of label, but {listed}. Train a model for each.")


def read_labels(
    columns: Mapping[str, Cells], rows: Sequence[int], kind: Kind, *, is_told: bool, order: Sequence[str] = ()
) -> tuple[Labels, dict[int, Label]]:
    """The labels by row. `is_told` says that the user named the kind, which settles what an empty cell means."""
    read: list[Column] = []
    for name, cells in columns.items():
        with errors_at(f"column {name!r}"):
            match kind:
                case Kind.YES_NO:
                    read.append(_two_classes(name, cells, rows if is_told else (), order))
                case Kind.NUMBER:
                    read += _numbers(name, cells)
                case Kind.LIST:
                    read += _items(name, cells, rows, is_told=is_told)
                case _:
                    read.append(_classes(name, cells, order, ranked=kind is Kind.ORDERED))
    if len(read) > MAX_SLOTS:
        raise InputError(f"the labels have {len(read):,} slots or items, over the limit of {MAX_SLOTS:,}")
    label_type = LABEL_TYPES[kind][len(read) > 1]
    # A number may be missing in some slots; a class may not.
    is_labelled = any if kind is Kind.NUMBER else all
    values = {
        row: label_type.from_slots([own.get(row) for _, own in read])
        for row in rows
        if is_labelled(row in own for _, own in read)
    }
    return Labels(kind=kind, label_type=label_type, columns=list(columns), slots=[slot for slot, _ in read]), values


def _spellings(cells: Iterable[str]) -> dict[str, str]:
    """The commonest spelling of each class, the commonest class first."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        tallies[fold(cell)][cell.strip()] += 1
    return {
        name: tallies[name].most_common(1)[0][0] for name in sorted(tallies, key=lambda n: (-tallies[n].total(), n))
    }


def _two_classes(name: str, cells: Cells, empty_is_no: Sequence[int], order: Sequence[str]) -> Column:
    spellings = _spellings(cells.values())
    meaning = {word: read_yes_no(word) for word in spellings}
    if None in meaning.values() or order:
        if len(spellings) != 2:
            raise InputError(f"yes-no takes two classes, but it has {list_names(list(spellings.values()))}")
        # Of two classes with other names, the rarer one counts as yes.
        meaning = dict(zip(_in_order(spellings, order) if order else spellings, (False, True), strict=True))
    values: dict[int, Label] = {row: meaning[fold(cell)] for row, cell in cells.items()}
    spelled = {str(meaning[word]): spelling for word, spelling in reversed(spellings.items())}
    if list(spelled) == ["True"] and empty_is_no:
        values, spelled["False"] = dict.fromkeys(empty_is_no, False) | values, ""
    if len(spelled) < 2:
        raise InputError("it has one class only. If an empty cell means no, pass --type yes-no")
    return Slot(name=name, spellings=dict(sorted(spelled.items()))), values


def _classes(name: str, cells: Cells, order: Sequence[str], *, ranked: bool) -> Column:
    spellings = _spellings(cells.values())
    if len(spellings) < 2:
        raise InputError("it has one class only, so there is nothing to learn")
    inner = dict(sorted(spellings.items()))
    if ranked:
        ranks = _in_order(spellings, order) if order else find_order(spellings)
        if ranks is None:
            raise InputError("its classes have no order that is known; give it from low to high, as in --order a,b,c")
        # The scorer ranks classes by their names. Digits that are in order already are left to be read as counts.
        as_they_are = ranks == sorted(ranks) and all(word.isdecimal() and len(word) == 1 for word in ranks)
        width = len(str(max(len(order), len(ranks))))
        place = [fold(word) for word in order] or ranks  # the user's order gives all columns the same ranks
        inner = {word: word if as_they_are else f"{place.index(word) + 1:0{width}}. {word}" for word in ranks}
    slot = Slot(name=name, spellings={own: spellings[word] for word, own in inner.items()})
    return slot, {row: inner[fold(cell)] for row, cell in cells.items()}


def _in_order(spellings: Mapping[str, str], order: Sequence[str]) -> list[str]:
    ranks = list(dict.fromkeys(map(fold, order)))
    if missing := [spelling for word, spelling in spellings.items() if word not in ranks]:
        raise InputError(f"--order lacks {list_names(missing)}")
    return [word for word in ranks if word in spellings]


def _numbers(name: str, cells: Cells) -> list[Column]:
    by_slot = {name: cells}
    if any(cell.strip().startswith("[") or ";" in cell or "|" in cell for cell in cells.values()):
        separator = find_separator(cells, sure=True)
        lists = {row: split_list(cell, separator) for row, cell in cells.items()}
        slots = range(max(map(len, lists.values())))
        by_slot = {f"{name}_{at + 1}": {row: own[at] for row, own in lists.items() if at < len(own)} for at in slots}
    read = {slot: read_numbers(own) for slot, own in by_slot.items()}
    if huge := [row for own in read.values() for row, value in own.values.items() if abs(value) > MAX_MAGNITUDE]:
        raise InputError(f"row {huge[0]} lies beyond the limit of ±{MAX_MAGNITUDE:g}")
    if not any(own.values for own in read.values()):
        raise InputError("it holds no number")
    return [(Slot(name=slot, unit=own.unit), own.values) for slot, own in read.items()]


def _items(name: str, cells: Cells, rows: Sequence[int], *, is_told: bool) -> list[Column]:
    separator = find_separator(cells, sure=True)
    lists = {row: split_list(cell, separator) for row, cell in cells.items()}
    if len(lists) < len(rows) and all(lists.values()):  # no cell says `none`, so an empty cell may mean that
        if not is_told:
            raise InputError("if an empty cell means that no item applies, pass --type list; if not, remove those rows")
        lists = {row: lists.get(row, []) for row in rows}
    items = sorted(_spellings(chain(*lists.values())).items())[: MAX_SLOTS + 1]
    if not items:
        raise InputError("its lists are all empty")
    folded = {row: set(map(fold, own)) for row, own in lists.items()}
    return [
        (Slot(name=spelling, spellings={"False": "no", "True": "yes"}), {row: item in folded[row] for row in folded})
        for item, spelling in items
    ]
