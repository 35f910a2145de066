"""Score result files against a file with the truth."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dragon_baseline.evaluating.matching import find_column, infer_fields, match_rows
from dragon_baseline.evaluating.results import Evaluation, ResultScores
from dragon_baseline.evaluating.sides import Side
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.schema import LUNGUAGE, Schema
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelled.patients import choose_group
from dragon_baseline.labelled.picked import find_marked
from dragon_baseline.labelled.records import Columns
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.scoring.pairs import Compared, Pair, by_patient
from dragon_baseline.scoring.rates import ALL, rate_findings
from dragon_baseline.scoring.subgroups import measure_table
from dragon_baseline.settings import Settings
from dragon_baseline.studies.lunguage.scoring.evaluation import score_files
from dragon_baseline.studies.lunguage.scoring.similarity import DEFAULT
from dragon_baseline.studies.stroke_ct.scores import compare, score_findings
from dragon_baseline.tables.table import Table


@collect_warnings()
def evaluate_fields(
    name: str, schema: Schema | None, tables: Sequence[Table], columns: Columns, by: Sequence[str] = ()
) -> Evaluation:
    """Score the fields that the truth, which is the first table, has, on the reports that all tables have."""
    (truth, *results), options = tables, columns.options
    fields = _fields_in(truth, schema) if schema else infer_fields(truth, results[0], options)
    rows, *result_rows = match_rows(truth, results, columns.id)
    if targeted := find_marked(truth):
        logger.warning(f"Not scored: {len(targeted):,} reports that were picked for being hard.")
    gold = Side(
        truth, {report: row for report, row in rows.items() if row not in targeted}, fields, options, is_truth=True
    )
    patients = gold.cells(group) if (group := choose_group(truth, columns.group, list(fields))) else {}
    sides = [
        Side(table, own, gold.fields, options, is_truth=False) for table, own in zip(results, result_rows, strict=True)
    ]
    truth_name, *names = short_names(tables)
    scores = [_score(file, gold, side, patients, by) for file, side in zip(names, sides, strict=True)]
    for own, side in zip(scores[1:], sides[1:], strict=True):
        own.against_first = compare(gold.ratings, sides[0].ratings, side.ratings) if own.findings else None
    return Evaluation(name, truth_name, len(gold.rows), scores, collected_warnings())


@collect_warnings()
def evaluate_rows(
    tables: Sequence[Table], encoders: Sequence[str], sections: Sequence[str], settings: Settings, *, as_package: bool
) -> Evaluation:
    """By LUNGUAGESCORE. Without `sections`, all are scored."""
    studies, scores = score_files(tables, encoders, sections, settings, as_package=as_package)
    truth_name, *names = short_names(tables)
    results = [ResultScores(name, lunguagescore=own) for name, own in zip(names, scores, strict=True)]
    return Evaluation(
        LUNGUAGE, truth_name, studies, results, collected_warnings(), list(encoders or [DEFAULT]), as_package
    )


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


def _score(file: str, truth: Side, result: Side, patients: Mapping[str, str], by: Sequence[str]) -> ResultScores:
    compared = []
    for name, field in truth.fields.items():
        answers = result.answers(name, truth)
        pairs = {
            truth.rows[report]: Pair(value, answers[report], patients.get(report, ""))
            for report, value in truth.values[name].items()
            if report in answers
        }
        compared.append(Compared(name, field, pairs))
    scores = ResultScores(file, *measure_table(compared, truth.table, by))
    if findings := [own for own in compared if own.field.kind is Kind.YES_NO]:
        points = (
            pair._replace(patient=pair.patient or f"row {row}") for own in findings for row, pair in own.pairs.items()
        )
        scores.micro = rate_findings(YesNo.of(ALL), *by_patient(points))
        scores.findings = score_findings(truth.ratings, result.ratings, [own.name for own in findings])
    quoted = [
        name for name, field in truth.fields.items() if field.kind is Kind.ENTITIES and not truth.has_offsets(name)
    ]
    if quoted:
        from dragon_baseline.studies.case_report.scores import score_fields  # Its libraries are an extra.

        given = {name: result.answers(name, truth) for name in quoted}
        cells = {
            name: [(truth.values[name].get(own, []), given[name][own].value) for own in truth.rows] for name in quoted
        }
        scores.phrases, scores.all_phrases = score_fields(cells)
    return scores
