"""From a researcher's sheet to the sets of labels that are learned together."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.labelled import FEWEST_REPORTS, Columns, Labelled, Record, Sheet, read_sheet
from dragon_baseline.tables.labels import Kind, Labels
from dragon_baseline.tables.labels.columns import LABEL_TYPES, LabelColumn
from dragon_baseline.tables.labels.inference import find_order
from dragon_baseline.tables.schema import CERTAINTY, EVIDENCE, NOT_STATED, STATUS, Field, FieldType, Schema
from dragon_baseline.tables.table import Row, Table, warn_of_rows
from dragon_baseline.task.target import list_names

PREDICTED = "_predicted"  # ends the name of an answer that stands beside the user's own columns
WAS_READ = ("ok", "incomplete")  # in the status column of `extract`
KINDS = {
    FieldType.YES_NO: Kind.YES_NO,
    FieldType.CHOICE: Kind.CLASSES,
    FieldType.NUMBER: Kind.NUMBER,
    FieldType.PHRASES: Kind.ENTITIES,
}


@dataclass(frozen=True)
class LabelSet:
    """Columns of one kind that are filled in the same rows."""

    labelled: Labelled
    # The slots in which None is an empty cell: the number is not stated, or nobody looked for it.
    unsure_gaps: Sequence[int] = ()

    def known(self, records: Sequence[Record]) -> np.ndarray:
        labels = self.labelled.labels
        known = np.ones((len(records), len(labels.slots) or 1), dtype=bool)
        for slot in self.unsure_gaps:
            known[:, slot] = [labels.label_type.to_slots(record.case.label)[slot] is not None for record in records]
        return known

    def can_teach(self, record: Record) -> bool:
        """The learners need at least one number in a label."""
        label_type = self.labelled.labels.label_type
        return not label_type.is_number or set(label_type.to_slots(record.case.label)) != {None}


def read_label_sets(table: Table, columns: Columns, schema: Schema | None) -> list[LabelSet]:
    """A column with nothing to learn is an error if the user named it, and is left out if a schema did."""
    sheet = _read_by_schema(table, columns, schema) if schema else read_sheet(table, columns)
    rows = sorted({row for column in sheet.columns for row in column.values})
    alike: dict[object, list[LabelColumn]] = {}
    for column in sheet.columns:
        is_plain = column.labels.kind is not Kind.LIST and len(column.labels.slots) == 1
        filled = tuple(rows if _has_unsure_gaps(column) else sorted(column.values))
        alike.setdefault((column.labels.kind, filled) if is_plain else id(column), []).append(column)
    label_sets, problems = [], list(sheet.skipped.values())
    for label_set in (_merge(sheet, own, rows) for own in alike.values()):
        names = list_names(label_set.labelled.labels.columns)
        if (count := sum(map(label_set.can_teach, label_set.labelled.records))) < FEWEST_REPORTS:
            problems.append(
                f"{table.source}: {count} labelled reports are too few for {names}; it takes {FEWEST_REPORTS}"
            )
        else:
            label_sets.append(label_set)
    if problems and not (schema and label_sets):
        raise InputError(problems[0])
    for problem in problems:
        logger.warning(f"A field is left out. {problem}")
    warn_of_rows(sorted(sheet.rows.keys() - rows), "lack a label and are left out")
    for column in sheet.columns:
        if (empty := len(rows) - len(column.values)) and _has_unsure_gaps(column):
            logger.info(
                f"{empty:,} empty cells of {column.labels.columns[0]!r} are taken as a hint that the number is not "
                f"stated, and are not scored. Write {NOT_STATED!r} in a cell to make that an answer."
            )
        elif empty:
            logger.info(f"{empty:,} empty cells of {column.labels.columns[0]!r} count as not labelled")
    return label_sets


def _has_unsure_gaps(column: LabelColumn) -> bool:
    """Where some cells say `not stated`, an empty one is simply unlabelled."""
    labels = column.labels
    return labels.kind is Kind.NUMBER and len(labels.slots) == 1 and None not in column.values.values()


def _merge(sheet: Sheet, columns: Sequence[LabelColumn], rows: Sequence[int]) -> LabelSet:
    first = columns[0]
    labels, rows = first.labels, rows if _has_unsure_gaps(first) else sorted(first.values)
    values = {row: first.values.get(row) for row in rows}
    if len(columns) > 1:
        labels = Labels(
            kind=labels.kind,
            label_type=LABEL_TYPES[labels.kind][1],
            columns=[column.labels.columns[0] for column in columns],
            slots=[column.labels.slots[0] for column in columns],
        )
        values = {row: [column.values.get(row) for column in columns] for row in rows}
    texts = sheet.texts.model_copy(update={"as_words": labels.kind is Kind.ENTITIES})
    records = [sheet.rows[n]._replace(case=texts.case(str(n), sheet.rows[n].cells, own)) for n, own in values.items()]
    return LabelSet(Labelled(texts, labels, records), [at for at, own in enumerate(columns) if _has_unsure_gaps(own)])


def learnable_fields(table: Table, schema: Schema, text: Sequence[str]) -> dict[str, Field]:
    """The schema's fields by their columns in the table."""
    fields = {}
    for name, field in schema.fields.items():
        if field.type not in KINDS or (field.type is FieldType.PHRASES and len(text) > 1):
            logger.warning(f"The field {name!r} is left out: fit learns no rows, and phrases in one text column only.")
        elif table.has(name):
            fields[table.columns[table.find(name)]] = field
        else:
            logger.warning(f"The field {name!r} is left out: the table has no such column.")
    if not fields:
        raise InputError(
            f"{table.source}: no column is a field that can be learned, of {list_names(list(schema.fields))}. "
            "If the labels are in another table, name it with --labels."
        )
    return fields


def _read_by_schema(table: Table, columns: Columns, schema: Schema) -> Sheet:
    fields = learnable_fields(table, schema, columns.text)
    phrases = [name for name, field in fields.items() if field.type is FieldType.PHRASES]
    table = with_spans(table, columns.text[0], phrases)
    kinds = {
        name: Kind.ORDERED if field.choices and find_order(map(class_key, field.choices)) else KINDS[field.type]
        for name, field in fields.items()
    }
    sheets = []
    for unit in sorted({field.unit for field in fields.values()}):
        names = [name for name, field in fields.items() if field.unit == unit]
        options = replace(columns.options, unit=unit or columns.options.unit)
        sheets.append(read_sheet(table, replace(columns, label=names, options=options), kinds))
    read = {column.labels.columns[0]: column for sheet in sheets for column in sheet.columns}
    for name, column in read.items():
        choices = set(map(class_key, [*fields[name].choices, NOT_STATED]))
        classes = column.labels.slots[0].spellings.values() if fields[name].choices else []
        if strays := [own for own in classes if class_key(own) not in choices]:
            logger.warning(
                f"Column {name!r} has {list_names(strays)}, which the schema does not list. They are learned too."
            )
    skipped = {name: why for sheet in sheets for name, why in sheet.skipped.items()}
    return sheets[0]._replace(columns=[read[name] for name in fields if name in read], skipped=skipped)


def with_spans(table: Table, text: str, names: Sequence[str]) -> Table:
    """The table with the quotes in these columns turned into entities, as the tagging learners need them."""
    if not names:
        return table
    text_at, rows = table.find(text), [Row(number, list(cells)) for number, cells in table.rows()]
    for name in names:
        at, unfound = table.find(name), []
        for number, cells in rows:
            if (quotes := _quotes(cells[at])) is None:
                continue
            found = [[[*place, name] for place in _places(quote, cells[text_at])] for quote in quotes]
            cells[at] = json.dumps([span for spans in found for span in spans]) if all(found) else ""
            unfound += [number] * (not all(found))
        warn_of_rows(unfound, "quote words that their report does not have, and count as no label", name)
    return Table(table.source, table.columns, lambda: rows)


def _quotes(cell: str) -> list[str] | None:
    """None for a cell that is empty or holds entities already."""
    if class_key(cell) == NOT_STATED:
        return []
    if not cell.lstrip().startswith("["):
        return [quote for quote in re.split(r"[;|\n]", cell) if quote.strip()] or None
    with suppress(ValueError, RecursionError):
        if all(isinstance(quote, str) for quote in json.loads(cell)):
            return [quote for quote in json.loads(cell) if quote.strip()]
    return None


def _places(quote: str, text: str) -> Iterator[tuple[int, int]]:
    words = r"\s+".join(map(re.escape, quote.split()))
    return (found.span() for found in re.finditer(rf"(?<!\w){words}(?!\w)", text, re.IGNORECASE))


def join_labels(reports: Table, labels: Table, id_column: str | None) -> Table:
    """The rows of `labels`, each with the other columns of its report."""
    by_position = not id_column and not labels.has("id") and labels.has("row") and labels.has(STATUS)  # from `extract`
    key = id_column or "id"
    if not by_position and not (id_column or (labels.has(key) and reports.has(key))):
        raise InputError(f"{labels.source}: name the column that ties these labels to the reports, with --id")
    own_at, rows = labels.find("row" if by_position else key), list(labels.rows())
    wanted: dict[str, int] = {}
    for number, cells in rows:
        if wanted.setdefault(cells[own_at].strip(), number) != number:
            raise InputError(f"{labels.source}: row {number} repeats the id of row {wanted[cells[own_at].strip()]}")
    key_at = None if by_position else reports.find(key)
    others = [at for at, name in enumerate(reports.columns) if not labels.has(name)]
    found: dict[int, list[str]] = {}
    for position, (number, cells) in enumerate(reports.rows(), start=1):
        if row := wanted.get(str(position) if key_at is None else cells[key_at].strip()):
            if row in found:
                raise InputError(f"{reports.source}: row {number} repeats an id, so its label fits two reports")
            found[row] = [cells[at] for at in others]
    if not found:
        raise InputError(f"{labels.source}: none of its ids is in {reports.source}")
    warn_of_rows([number for number, _ in rows if number not in found], f"of {labels.source} have no report")
    joined = [Row(number, cells + found[number]) for number, cells in rows if number in found]
    return Table(labels.source, [*labels.columns, *(reports.columns[at] for at in others)], lambda: joined)


def is_model_labelled(table: Table, column: str) -> bool:
    """Told by the columns that `extract` and `predict` write beside an answer."""
    is_extracted = table.has(column + CERTAINTY) or (table.has(column + EVIDENCE) and table.has(STATUS))
    return column.endswith(PREDICTED) or (is_extracted and not table.has(column + PREDICTED))


def with_not_stated(table: Table, names: Sequence[str]) -> Table:
    """Where `extract` has read a report, it leaves a field empty to say that it is not stated."""
    if not names or not table.has(STATUS):
        return table
    status_at, answers_at = table.find(STATUS), set(map(table.find, names))

    def read() -> Iterator[Row]:
        for number, cells in table.rows():
            gap = NOT_STATED if cells[status_at] in WAS_READ else ""
            yield Row(number, [cell or gap if at in answers_at else cell for at, cell in enumerate(cells)])

    return Table(table.source, table.columns, read)
