"""Score result files against a file with the truth."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dragon_baseline.errors import errors_at
from dragon_baseline.extraction.scoring.cells import read_column, unescaped
from dragon_baseline.extraction.scoring.findings import compare, score_findings
from dragon_baseline.extraction.scoring.matching import RowsById, find_column, infer_fields, match_rows
from dragon_baseline.extraction.scoring.results import Evaluation, ResultScores
from dragon_baseline.extraction.scoring.values import score_values
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.tables.cells import class_key, is_missing
from dragon_baseline.tables.labels import LabelOptions
from dragon_baseline.tables.schema import Field, FieldType, Schema
from dragon_baseline.tables.table import Table

Sheet = dict[str, dict[str, Any]]  # by field, then by id


@collect_warnings()
def evaluate_fields(
    name: str, schema: Schema | None, tables: Sequence[Table], id_column: str | None, options: LabelOptions
) -> Evaluation:
    """Score the fields that the truth, which is the first table, has, on the reports that all tables have."""
    truth, *results = tables
    fields = _fields_in(truth, schema) if schema else infer_fields(truth, results[0], options.missing)
    rows, *result_rows = match_rows(truth, results, id_column)
    gold = _read_sheet(truth, fields, rows, options, is_truth=True, needs_labels=schema is None)
    sheets = [_read_sheet(table, fields, own, options) for table, own in zip(results, result_rows, strict=True)]
    truth_name, *names = short_names(tables)
    scores = [_score(file, fields, gold, sheet) for file, sheet in zip(names, sheets, strict=True)]
    if findings := _named(fields, FieldType.YES_NO):
        for own, sheet in zip(scores[1:], sheets[1:], strict=True):
            own.against_first = compare(*(_labels(side, findings, rows) for side in (gold, sheets[0], sheet)))
    types = {field: own.type for field, own in fields.items()}
    return Evaluation(name, truth_name, len(rows), scores, collected_warnings(), types=types)


def short_names(tables: Sequence[Table]) -> list[str]:
    sources = {table.source for table in tables}
    are_distinct = len({Path(source).name for source in sources}) == len(sources)
    return [Path(table.source).name if are_distinct else table.source for table in tables]


def _fields_in(truth: Table, schema: Schema) -> dict[str, Field]:
    fields = {n: own for n, own in schema.fields.items() if find_column(truth, n, own, is_truth=True) is not None}
    if not fields:
        truth.find(next(iter(schema.fields)))  # This raises an error that lists the columns.
    if left_out := [name for name in schema.fields if name not in fields]:
        logger.warning(f"{truth.source} has no column for {', '.join(left_out)}, so those are not scored.")
    return fields


def _read_sheet(
    table: Table,
    fields: Mapping[str, Field],
    numbers: RowsById,
    options: LabelOptions,
    *,
    is_truth: bool = False,
    needs_labels: bool = False,
) -> Sheet:
    """The truth's unlabelled cells are left out. Under a schema an empty cell is a label: the report does not say."""
    rows, sheet, marks = dict(table.rows()), {}, set(map(class_key, options.missing))
    for name, field in fields.items():
        at = found if (found := find_column(table, name, field, is_truth=is_truth)) is not None else table.find(name)
        cells = {number: unescaped(row[at]) for number, row in rows.items()}
        if is_truth:
            empty_is_missing = needs_labels and field.type in (FieldType.CHOICE, FieldType.NUMBER)
            cells = {
                n: c for n, c in cells.items() if class_key(c) not in marks and not (empty_is_missing and is_missing(c))
            }
        with errors_at(f"{table.source}: column {table.columns[at]!r}"):
            values = read_column(field, cells, name, options if is_truth else LabelOptions(unit=options.unit))
        sheet[name] = {report: values[number] for report, number in numbers.items() if number in values}
        if unlabelled := len(numbers) - len(sheet[name]):
            logger.warning(f"Not scored for {name}: {unlabelled} reports that have no label in {table.source}.")
    return sheet


def _named(fields: Mapping[str, Field], *types: FieldType) -> list[str]:
    return [name for name, field in fields.items() if field.type in types]


def _labels(sheet: Sheet, fields: Sequence[str], ids: Iterable[str]) -> dict[tuple[str, str], str | None]:
    return {(report, field): sheet[field].get(report) for report in ids for field in fields}


def _score(file: str, fields: Mapping[str, Field], truth: Sheet, result: Sheet) -> ResultScores:
    scores = ResultScores(file)
    cells = {name: [(value, result[name][report]) for report, value in truth[name].items()] for name in fields}
    if findings := _named(fields, FieldType.YES_NO):
        ids = result[findings[0]]
        scores.findings = score_findings(_labels(truth, findings, ids), _labels(result, findings, ids), findings)
    if lists := _named(fields, FieldType.PHRASES):
        from dragon_baseline.extraction.scoring.phrases import score_fields  # Its libraries are an extra.

        scores.phrases, scores.all_phrases = score_fields({name: cells[name] for name in lists})
    for name in _named(fields, FieldType.CHOICE, FieldType.NUMBER, FieldType.ROWS):
        scores.values[name] = score_values(fields[name].type, cells[name])
    return scores
