"""From a researcher's sheet to the sets of labels that are learned together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelled.inferring import LABEL_TYPES, LabelColumn
from dragon_baseline.labelled.labels import Labels
from dragon_baseline.labelled.records import FEWEST_REPORTS, Columns, Labelled, Record, Sheet, read_sheet
from dragon_baseline.log import logger
from dragon_baseline.tables.table import Table, warn_of_rows
from dragon_baseline.task.target import list_names


@dataclass(frozen=True)
class LabelSet:
    """Columns of one kind that are filled in the same rows."""

    labelled: Labelled
    # The slots in which None is an empty cell: the number is not stated, or nobody looked for it.
    unsure_gaps: Sequence[int] = ()

    def known(self, records: Sequence[Record]) -> np.ndarray:
        labels = self.labelled.labels
        known = np.ones((len(records), len(labels.fields)), dtype=bool)
        for slot in self.unsure_gaps:
            known[:, slot] = [labels.label_type.to_slots(record.case.label)[slot] is not None for record in records]
        return known

    def can_teach(self, record: Record) -> bool:
        """The learners need at least one number in a label."""
        label_type = self.labelled.labels.label_type
        return not label_type.is_number or set(label_type.to_slots(record.case.label)) != {None}


def read_label_sets(table: Table, columns: Columns, schema: Schema | None) -> tuple[list[LabelSet], Sheet]:
    """A column with nothing to learn is an error if the user named it, and is left out if a schema did."""
    fields = learnable_fields(table, schema, columns.text) if schema else {}
    sheet = read_sheet(table, replace(columns, label=list(fields) or columns.label), fields)
    rows = sorted(set[int]().union(*(own.values for own in sheet.columns), *(own.values for own in sheet.ranked)))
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
    if problems and not (schema and (label_sets or sheet.ranked)):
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
    return label_sets, sheet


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
            defined={name: own for column in columns for name, own in column.labels.defined.items()},
        )
        values = {row: [column.values.get(row) for column in columns] for row in rows}
    texts = sheet.texts.model_copy(update={"as_words": labels.kind is Kind.ENTITIES})
    records = [sheet.rows[n]._replace(case=texts.case(str(n), sheet.rows[n].cells, own)) for n, own in values.items()]
    return LabelSet(Labelled(texts, labels, records), [at for at, own in enumerate(columns) if _has_unsure_gaps(own)])


def learnable_fields(table: Table, schema: Schema, text: Sequence[str]) -> dict[str, Field]:
    """The schema's fields by their columns in the table."""
    fields = {}
    for name, field in schema.fields.items():
        if field.kind is Kind.ENTITIES and len(text) > 1:
            logger.warning(f"The field {name!r} is left out: fit learns phrases in one text column only.")
        elif table.has(name):
            fields[table.columns[table.find(name)]] = field
        else:
            logger.warning(f"The field {name!r} is left out: the table has no such column.")
    if not fields:
        raise InputError(
            f"{table.source}: no column is a field that can be learned, of {list_names(list(schema.fields))}. "
            "If the labels are in another table, name it with --labels or --rows."
        )
    return fields
