"""Read the table of `--examples`: reports with the values that a person has checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.method import LEVELS, UNKNOWN, YES
from dragon_baseline.extraction.reports import ClinicalReport, ReportColumns, read_reports
from dragon_baseline.extraction.scoring.cells import read_column
from dragon_baseline.extraction.sections import join_sections
from dragon_baseline.tables.labels import LabelOptions
from dragon_baseline.tables.schema import FieldType, Schema, SchemaExample
from dragon_baseline.tables.table import Table

MOST_ROWS = 500


class CheckedRow(NamedTuple):
    report: ClinicalReport
    values: dict[str, Any]  # A field with an empty cell is left out, and one that is `not stated` is None.


def read_checked_rows(table: Table, schema: Schema, text: Sequence[str]) -> list[CheckedRow]:
    reports, cells = read_reports(table, ReportColumns(text)), list(table.rows())
    if len(reports) > MOST_ROWS:
        raise InputError(f"{table.source}: --examples takes {MOST_ROWS} rows at most. With so many, use dragon fit.")
    values: dict[int, dict[str, Any]] = {row.number: {} for row in cells}
    for name, field in schema.fields.items():
        column = next((table.find(own) for own in (name, *field.also_called) if table.has(own)), None)
        filled = {} if column is None else {number: row[column] for number, row in cells if row[column].strip()}
        try:
            read = read_column(field, filled, name, LabelOptions()) if filled else {}
        except InputError as fault:
            raise InputError(f"{table.source}: column {name!r}: {fault}") from None
        for number, value in read.items():
            label = LEVELS.get(value, value) if field.type is FieldType.YES_NO else value
            if not (field.type is FieldType.YES_NO and label in (UNKNOWN, None)):
                values[number][name] = label
    rows = [CheckedRow(report, own) for report, own in zip(reports, values.values(), strict=True)]
    # A report that is there twice would serve as an example for itself.
    distinct = {join_sections(row.report.sections): row for row in rows if row.values and not row.report.is_empty}
    if not distinct:
        raise InputError(f"{table.source}: --examples needs reports with values under {', '.join(schema.fields)}")
    return list(distinct.values())


def as_examples(rows: Sequence[CheckedRow], schema: Schema) -> list[SchemaExample]:
    """For few-shot prompts, in which a field that is left out is absent."""
    yes_no = schema.named(FieldType.YES_NO)
    return [
        SchemaExample(
            text=join_sections(report.sections),
            answers={name: own == YES if name in yes_no else own for name, own in values.items() if own is not None},
        )
        for report, values in rows
    ]
