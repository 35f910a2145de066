"""Score result files against a file with the truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.reports import POSITION
from dragon_baseline.extraction.scoring.cells import read_column, unescaped
from dragon_baseline.extraction.scoring.findings import compare, score_findings
from dragon_baseline.extraction.scoring.results import Evaluation, ResultScores
from dragon_baseline.extraction.scoring.values import score_values
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.tables.schema import CERTAINTY, FieldType, Schema, plain
from dragon_baseline.tables.table import Table, errors_at

Sheet = dict[str, dict[str, Any]]  # by id, then by field


@collect_warnings()
def evaluate_fields(
    name: str, schema: Schema, truth: Table, results: Sequence[Table], id_column: str | None
) -> Evaluation:
    """Score the fields that the truth has, on the reports that all files have."""
    fields = [field for field in schema.fields if _find_field(truth, schema, field) is not None]
    if not fields:
        truth.find(next(iter(schema.fields)))  # raises, and lists the columns that there are
    if left_out := [field for field in schema.fields if field not in fields]:
        logger.warning(f"{truth.source} has no column for {', '.join(left_out)}, so those are not scored.")
    keys = [id_column if id_column and table.has(id_column) else table.columns[0] for table in results]
    is_by_position = not id_column and keys[0] == POSITION and not truth.has(POSITION)
    gold = _read_sheet(truth, schema, fields, None if is_by_position else id_column or keys[0])
    sheets = [_read_sheet(table, schema, fields, key) for table, key in zip(results, keys, strict=True)]
    for table, sheet in zip(results, sheets, strict=True):
        if is_by_position and len(sheet) != len(gold):
            raise InputError(f"{table.source} has {len(sheet)} rows and {truth.source} {len(gold)}; extract with --id")
        if sheet.keys() != gold.keys():
            lacking, extra = len(gold.keys() - sheet.keys()), len(sheet.keys() - gold.keys())
            logger.warning(f"Not scored: {lacking} reports that {table.source} lacks, and {extra} that only it has.")
    ids = [own for own in gold if all(own in sheet for sheet in sheets)]
    if not ids:
        raise InputError(f"{truth.source}: no id is in it and in every result. Name the column of ids with --id.")
    schema = schema.model_copy(update={"fields": {field: schema.fields[field] for field in fields}})
    truth_name, *names = short_names([truth, *results])
    gold, *sheets = ({own: sheet[own] for own in ids} for sheet in (gold, *sheets))
    scores = [_score(file, schema, gold, sheet) for file, sheet in zip(names, sheets, strict=True)]
    if findings := schema.named(FieldType.YES_NO):
        for own, sheet in zip(scores[1:], sheets[1:], strict=True):
            own.against_first = compare(*(_labels(side, findings) for side in (gold, sheets[0], sheet)))
    return Evaluation(name, truth_name, len(ids), scores, collected_warnings())


def _find_field(table: Table, schema: Schema, name: str) -> int | None:
    """A column with the level of certainty goes first, because it says more than the plain yes or no."""
    spellings = [name + CERTAINTY, name, *schema.fields[name].also_called]
    if schema.fields[name].type is not FieldType.YES_NO:
        del spellings[0]
    found = (column for own in spellings for column in table.columns if plain(column) == plain(own))
    return next(map(table.find, found), None)


def _read_sheet(table: Table, schema: Schema, fields: Sequence[str], id_column: str | None) -> Sheet:
    rows, key = dict(table.rows()), table.find(id_column) if id_column else None
    numbers: dict[str, int] = {}
    for position, (number, cells) in enumerate(rows.items(), start=1):
        name = str(position) if key is None else unescaped(cells[key]).strip()
        if not name or numbers.setdefault(name, number) != number:
            cause = f"repeats the id of row {numbers[name]}" if name else "is empty"
            raise InputError(f"{table.source}: row {number}: column {id_column!r} {cause}; --id names another")
    columns = {}
    for field in fields:
        at = found if (found := _find_field(table, schema, field)) is not None else table.find(field)
        with errors_at(f"{table.source}: column {table.columns[at]!r}"):
            columns[field] = read_column(schema.fields[field], {n: unescaped(cells[at]) for n, cells in rows.items()})
    return {name: {field: columns[field][number] for field in fields} for name, number in numbers.items()}


def _labels(sheet: Sheet, fields: Sequence[str]) -> dict[tuple[str, str], str | None]:
    return {(name, field): values[field] for name, values in sheet.items() for field in fields}


def _score(file: str, schema: Schema, truth: Sheet, result: Sheet) -> ResultScores:
    scores = ResultScores(file)
    cells = {field: [(truth[own][field], result[own][field]) for own in truth] for field in schema.fields}
    if findings := schema.named(FieldType.YES_NO):
        scores.findings = score_findings(_labels(truth, findings), _labels(result, findings), findings)
    if lists := schema.named(FieldType.PHRASES):
        from dragon_baseline.extraction.scoring.phrases import score_fields  # its libraries are an extra

        scores.phrases, scores.all_phrases = score_fields({field: cells[field] for field in lists})
    for field in schema.named(FieldType.CHOICE, FieldType.NUMBER, FieldType.ROWS):
        scores.values[field] = score_values(schema.fields[field].type, cells[field])
    return scores


def short_names(tables: Sequence[Table]) -> list[str]:
    names = [Path(table.source).name for table in tables]
    return names if len(set(names)) == len(names) else [table.source for table in tables]
