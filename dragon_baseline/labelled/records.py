"""From a table with text and label columns to cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.fields.choice import Choice
from dragon_baseline.fields.columns import NO_OPTIONS, NOT_STATED, Column, LabelOptions
from dragon_baseline.fields.date import Date
from dragon_baseline.fields.field import Field, Kind, Value
from dragon_baseline.labelled.inferring import LabelColumn, NothingToLearn, choose_kind, infer_entities, infer_labels
from dragon_baseline.labelled.labels import Labels
from dragon_baseline.labelled.patients import NO_GROUP, choose_group
from dragon_baseline.labelled.texts import TextMode, Texts
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import Table, warn_of_rows
from dragon_baseline.task.cases import Case
from dragon_baseline.task.files import MAX_CASES
from dragon_baseline.task.target import list_names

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
    text_as: TextMode | None = None
    options: LabelOptions = NO_OPTIONS
    date: str | None = None  # of the report itself

    @property
    def names(self) -> list[str]:
        return [
            *self.text,
            *self.label,
            *(name for name in (self.id, self.group, self.date) if name and name != NO_GROUP),
        ]

    def with_patients(self, table: Table) -> Self:
        """With the table's own column of patients as the group, unless the user has named one or none."""
        return replace(self, group=choose_group(table, self.group, [*self.text, *self.label]))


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


class RankedColumn(NamedTuple):
    """Dates or rows, which are none of DRAGON's label types."""

    name: str
    field: Field
    values: dict[int, Value]  # by row


class Sheet(NamedTuple):
    """A table whose label columns are each read on their own."""

    rows: dict[int, Record]  # every row with text, by its number; the cases are blank
    columns: list[LabelColumn]
    texts: Texts
    skipped: dict[str, str]  # the columns that are empty or have one class, each with a message that says so
    ranked: list[RankedColumn]


def read_labelled(table: Table, columns: Columns) -> Labelled:
    """Read all label columns as one label of one kind. A row that lacks it is left out."""
    rows, cells = _read_rows(table, columns)
    with errors_at(table.source):
        _check_filled(cells)
        kind = _kind(cells, columns.kind, columns.order)
        if kind is Kind.DATE:
            raise InputError("a task of DRAGON has no dates for labels. Use dragon fit, or pass --type classes")
        if kind in (Kind.LIST, Kind.ENTITIES) and len(cells) > 1:
            raise InputError(f"labels of the kind {kind} take one column")
        if kind is Kind.ENTITIES:
            labels, values = _entities(table, cells[0], rows, columns)
        else:
            labels, values = infer_labels(cells, kind, is_told=bool(columns.kind), order=columns.order)
    if kind is Kind.NUMBER:
        values = {row: own for row, own in values.items() if set(labels.label_type.to_slots(own)) != {None}}
    for line in labels.describe():
        logger.info(f"Label {line}")
    warn_of_rows([number for number in rows if number not in values], "lack a label and are left out")
    if len(values) < FEWEST_REPORTS:
        raise InputError(f"{table.source}: {len(values)} labelled reports are too few; it takes {FEWEST_REPORTS}")
    texts = _texts(table, columns, [rows[number] for number in values], as_words=kind is Kind.ENTITIES)
    records = [rows[n]._replace(case=texts.case(str(n), rows[n].cells, label)) for n, label in values.items()]
    return Labelled(texts, labels, records)


def read_sheet(table: Table, columns: Columns, fields: Mapping[str, Field]) -> Sheet:
    """Read each label column as its own kind: that of its field, else `columns.kind`, else what its cells suggest."""
    rows, cells = _read_rows(table, columns)
    ranks = set(map(class_key, columns.order))
    # Among several columns, --order is for those that have its classes.
    ordered = [own.name for own in cells if ranks & own.spellings.keys()]
    read, ranked, skipped = [], [], {}
    for column in cells:
        order, field = columns.order if column.name in ordered or not ordered else (), fields.get(column.name)
        try:
            with errors_at(table.source):
                _check_filled([column])
                kind = field.kind if field else _kind([column], columns.kind, order)
                if isinstance(field, Choice):
                    kind, order = _learned_as(field, column)
                elif (
                    not field and kind in (Kind.YES_NO, Kind.ORDERED) and NOT_STATED in column.spellings.keys() - ranks
                ):
                    kind = Kind.CLASSES if len(column.spellings) > 2 else kind
                if kind is Kind.DATE or (field and kind is Kind.LIST):
                    ranked.append(_ranked(column, field or Date.of(column.name.replace("_", " "))))
                elif kind is Kind.ENTITIES:
                    read.append(_entities(table, column, rows, columns, field))
                else:
                    read.append(infer_labels([column], kind, is_told=bool(columns.kind), order=order, field=field))
        except NothingToLearn as error:
            skipped[column.name] = str(error)
    filled = set().union(*(own.values for own in read), *(own.values for own in ranked))
    labelled = [record for number, record in rows.items() if number in filled]
    return Sheet(rows, read, _texts(table, columns, labelled, as_words=False), skipped, ranked)


def _ranked(column: Column, field: Field) -> RankedColumn:
    with errors_at(f"column {column.name!r}"):
        values = field.read_labels(column)
        if len(values) < FEWEST_REPORTS:
            raise NothingToLearn(f"{len(values)} labelled reports are too few; it takes {FEWEST_REPORTS}")
        if not any(values.values()):
            raise NothingToLearn("no report has any")
    return RankedColumn(column.name, field, values)


def _learned_as(field: Choice, column: Column) -> tuple[Kind, Sequence[str]]:
    others = field.fitted_to(column).choices[len(field.choices) :]
    if strays := [word for word in others if class_key(word) != NOT_STATED]:
        logger.warning(
            f"Column {column.name!r} has {list_names(strays)}, which the schema does not list. They are learned too."
        )
    return (Kind.ORDERED, field.order) if field.order and not others else (Kind.CLASSES, ())


def _read_rows(table: Table, columns: Columns) -> tuple[dict[int, Record], list[Column]]:
    text_at, label_at = ([table.find(name) for name in names] for names in (columns.text, columns.label))
    id_at, group_at = (table.find(name) if name else None for name in (columns.id, columns.group))
    if len({*text_at, *label_at}) < len(text_at) + len(label_at) or not (text_at and label_at):
        raise InputError(f"{table.source}: name at least one text column and one label column, and each only once")
    rows: dict[int, Record] = {}
    written: dict[int, dict[int, str]] = {at: {} for at in label_at}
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
            written[at][number] = cells[at]
    warn_of_rows(without_text, "have no text and are left out")
    labels = [Column.of(table.columns[at], own, columns.options) for at, own in written.items()]
    if columns.group:
        alone = [n for n in rows if not rows[n].group.strip() and any(n in own.cells for own in labels)]
        warn_of_rows(alone, "have no group, so each counts as its own")
    return rows, labels


def _check_filled(cells: Sequence[Column]) -> None:
    if empty := [column.name for column in cells if not column.cells]:
        raise NothingToLearn(f"column {empty[0]!r} is empty in every row that has text")


def _kind(cells: Sequence[Column], told: Kind | None, order: Sequence[str]) -> Kind:
    return told or (Kind.ORDERED if len(order) > 2 else choose_kind(cells))


def _entities(
    table: Table, column: Column, rows: dict[int, Record], columns: Columns, field: Field | None = None
) -> LabelColumn:
    """Offsets count in a cell as it was exported, so `rows` gets back any markup that was taken out."""
    if len(columns.text) > 1:
        raise InputError("entities take one text column, which their offsets count in")
    if table.with_markup:
        at = table.find(columns.text[0])
        exported = ((number, [cells[at]]) for number, cells in table.with_markup.rows() if number in rows)
        changed = {number: rows[number]._replace(cells=own) for number, own in exported if own != rows[number].cells}
        warn_of_rows(list(changed), "keep their markup, as entities count in it. Predict with --keep-markup")
        rows.update(changed)
    return infer_entities(replace(column, texts={number: own.cells[0] for number, own in rows.items()}), field)


def _texts(table: Table, columns: Columns, records: Sequence[Record], *, as_words: bool) -> Texts:
    names = [table.columns[table.find(name)] for name in columns.text]
    return Texts.for_rows(names, [record.cells for record in records], as_words=as_words, mode=columns.text_as)
