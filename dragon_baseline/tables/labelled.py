"""From a table with text and label columns to cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.tables.entities import Words, read_spans
from dragon_baseline.tables.labels import Kind, Labels
from dragon_baseline.tables.labels.columns import choose_kind, read_labels
from dragon_baseline.tables.labels.inference import Cells
from dragon_baseline.tables.table import Table, errors_at
from dragon_baseline.tables.texts import Texts
from dragon_baseline.task.cases import Case
from dragon_baseline.task.files import MAX_CASES
from dragon_baseline.task.labels import Label, LabelType

FEWEST_REPORTS = 20


@dataclass(frozen=True)
class Columns:
    """What the user says about a table."""

    text: Sequence[str]
    label: Sequence[str]
    id: str | None = None
    group: str | None = None
    kind: Kind | None = None
    order: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [*self.text, *self.label, *filter(None, [self.id, self.group])]


class Record(NamedTuple):
    case: Case  # its uid is its row's number
    id: str
    group: str
    cells: list[str]  # of the text columns


@dataclass(frozen=True)
class Labelled:
    texts: Texts
    labels: Labels
    records: list[Record]


def read_labelled(table: Table, columns: Columns) -> Labelled:
    text_at, label_at = ([table.find(name) for name in names] for names in (columns.text, columns.label))
    id_at, group_at = (table.find(name) if name else None for name in (columns.id, columns.group))
    if len({*text_at, *label_at}) < len(text_at) + len(label_at) or not (text_at and label_at):
        raise InputError(f"{table.source}: name at least one text column and one label column, and each only once")
    rows: dict[int, Record] = {}
    label_cells: dict[str, dict[int, str]] = {table.columns[at]: {} for at in label_at}
    without_text = []
    for number, cells in table.rows():
        if not any(cells[at].strip() for at in text_at):
            without_text.append(number)
            continue
        if len(rows) == MAX_CASES:
            raise InputError(f"{table.source}: over the limit of {MAX_CASES:,} rows to train on")
        name, group = (f"row {number}" if id_at is None else cells[id_at]), "" if group_at is None else cells[group_at]
        rows[number] = Record(Case(str(number), []), name, group, [cells[at] for at in text_at])
        for at in label_at:
            if cells[at].strip():
                label_cells[table.columns[at]][number] = cells[at]
    with errors_at(table.source):
        labels, values = _read(label_cells, {number: record.cells for number, record in rows.items()}, columns)
    for line in labels.describe():
        logger.info(f"Label {line}")
    _warn_of(without_text, "have no text and are left out")
    _warn_of([number for number in rows if number not in values], "lack a label and are left out")
    if columns.group:
        _warn_of([n for n in values if not rows[n].group.strip()], "have no group, so each counts as its own")
    if len(values) < FEWEST_REPORTS:
        raise InputError(f"{table.source}: {len(values)} labelled reports are too few; it takes {FEWEST_REPORTS}")
    names = [table.columns[at] for at in text_at]
    texts = Texts.for_rows(names, [rows[number].cells for number in values], as_words=labels.kind is Kind.ENTITIES)
    records = [rows[n]._replace(case=texts.case(str(n), rows[n].cells, label)) for n, label in values.items()]
    return Labelled(texts, labels, records)


def _read(
    cells: Mapping[str, Cells], texts: Mapping[int, list[str]], columns: Columns
) -> tuple[Labels, dict[int, Label]]:
    if empty := [name for name, own in cells.items() if not own]:
        raise InputError(f"column {empty[0]!r} is empty in every row that has text")
    kind = columns.kind or (Kind.ORDERED if len(columns.order) > 2 else choose_kind(cells))
    if kind in (Kind.LIST, Kind.ENTITIES) and len(cells) > 1:
        raise InputError(f"labels of the kind {kind} take one column")
    if kind is not Kind.ENTITIES:
        return read_labels(cells, list(texts), kind, is_told=columns.kind is not None, order=columns.order)
    if len(columns.text) > 1:
        raise InputError("entities take one text column, which their offsets count in")
    ((name, own),) = cells.items()
    tags = {}
    for row, cell in own.items():
        with errors_at(f"column {name!r}: row {row}"):
            if (spans := read_spans(cell, texts[row][0])) is not None:
                tags[row] = Words.of(texts[row][0]).tags(spans)
    if any(len(word) > 1 for words in tags.values() for word in words):
        return Labels(kind=kind, label_type=LabelType.MULTI_TAGS, columns=[name], slots=[]), tags
    single = {row: [word[0] for word in words] for row, words in tags.items()}
    return Labels(kind=kind, label_type=LabelType.TAGS, columns=[name], slots=[]), single


def _warn_of(rows: Sequence[int], what: str) -> None:
    if rows:
        logger.warning(f"{len(rows):,} rows {what}: {', '.join(map(str, rows[:8]))}{' and more' * (len(rows) > 8)}.")
