"""Read the table of `--examples`: reports with the values that a person has checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dragon_baseline.answers.archive import Archive, ResultOptions
from dragon_baseline.answers.reading import with_not_stated
from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.extraction.sections import join_sections
from dragon_baseline.fields.columns import NO_OPTIONS, Column
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.schema import Schema, SchemaExample
from dragon_baseline.fields.yes_no import YES
from dragon_baseline.tables.table import Table

MOST_ROWS = 500


class CheckedRow(NamedTuple):
    report: ClinicalReport
    values: dict[str, Any]  # A field with an empty cell is left out, and one that is `not stated` is None.


def read_checked_rows(table: Table, schema: Schema, text: Sequence[str]) -> list[CheckedRow]:
    archive = Archive(with_not_stated(table, filter(table.has, schema.fields)), text, None, ResultOptions())
    if len(reports := list(archive.reports())) > MOST_ROWS:
        raise InputError(f"{table.source}: --examples takes {MOST_ROWS} rows at most. With so many, use dragon fit.")
    values: dict[int, dict[str, Any]] = {report.row.number: {} for report in reports}
    for name, field in schema.fields.items():
        for at in [table.find(own) for own in (name, *field.also_called) if table.has(own)][:1]:
            column = Column.of(name, {report.row.number: report.row.cells[at] for report in reports}, NO_OPTIONS)
            with errors_at(f"{table.source}: column {name!r}"):
                for number, value in field.read_labels(column).items():
                    values[number][name] = field.spell(value) if field.kind is Kind.YES_NO else value
    rows = [CheckedRow(ClinicalReport.of(own, archive.text_columns), values[own.row.number]) for own in reports]
    # A report that is there twice would serve as an example for itself.
    distinct = {join_sections(row.report.sections): row for row in rows if row.values and not row.report.is_empty}
    if not distinct:
        raise InputError(f"{table.source}: --examples needs reports with values under {', '.join(schema.fields)}")
    return list(distinct.values())


def as_examples(rows: Sequence[CheckedRow], schema: Schema) -> list[SchemaExample]:
    """For few-shot prompts, in which a field that is left out is absent."""
    yes_no = schema.named(Kind.YES_NO)
    return [
        SchemaExample(
            text=join_sections(report.sections),
            answers={name: own == YES if name in yes_no else own for name, own in values.items() if own is not None},
        )
        for report, values in rows
    ]
