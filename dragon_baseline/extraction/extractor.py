"""The readers of `extract` as a source of answers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from dragon_baseline.answers.answer import MODEL, Answer, Answered, Output, Source
from dragon_baseline.answers.applying import Applied
from dragon_baseline.answers.archive import ReportRow
from dragon_baseline.answers.table import USUAL_DETAILS
from dragon_baseline.extraction.answers import FieldAnswer
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.extraction.request import ExtractionRequest
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.rows import PHRASE
from dragon_baseline.fields.schema import CERTAINTY, CONSISTENCY, DROPPED, EVIDENCE, STATUS
from dragon_baseline.fields.yes_no import LEVELS
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import read_yes_no
from dragon_baseline.text.places import find_quote

OK, INCOMPLETE, FAILED, EMPTY = "ok", "incomplete", "failed", "empty"
DOUBTFUL = 0.8  # the confidence under which an answer is marked for review
UNANIMOUS = "unanimous"  # a note that is only counted


class FieldExtractor(Source):
    def __init__(self, request: ExtractionRequest, text_columns: Sequence[str]) -> None:
        self._request, self._text_columns, self.notes = request, text_columns, [STATUS, DROPPED]
        self.outputs = [Output(name, field, self._details(field)) for name, field in request.schema.fields.items()]

    def _details(self, field: Field) -> list[str]:
        method = self._request.method
        return [
            *USUAL_DETAILS,
            *["certainty"] * (method.certainty and field.kind is Kind.YES_NO),
            *["consistency"] * (method.repeats > 1),
        ]

    def open(self) -> list[object]:
        self._reader, basis = self._request.open_reader()
        self.chunk_size, self.largest_chunk = self._reader.batch_size, self._reader.largest_batch
        return [basis, [*basis, "probabilities"]]  # a flag of an earlier release, whose unfinished run goes on too

    def see(self, report: ReportRow) -> object:
        key = ClinicalReport.of(report, self._text_columns).key
        return [key, report.date_order] if self.reads_dates else key

    def work(self, units: Sequence[ReportRow]) -> list[Any]:
        reports = [ClinicalReport.of(unit, self._text_columns) for unit in units]
        answered, records = iter(self._reader.answer([report for report in reports if not report.is_empty])), []
        for report in reports:
            found = {} if report.is_empty else next(answered)
            kept = {
                name: [a.value, a.evidence, a.weight, a.consistency, a.reader, a.items]
                for name, a in found.items()
                if a
            }
            records.append(verdict(report, found.values()) | {"answers": kept})
        return records

    def has_failed(self, record: Any) -> bool:
        return bool(self._migrate(record)[STATUS] == FAILED)

    def restore(self, report: ReportRow, record: Any) -> Answered:
        record = self._migrate(record)
        answers = [
            _to_answer(field, report, *record["answers"][name]) if name in record["answers"] else None
            for name, field, *_ in self.outputs
        ]
        unanimous = sum(answer.details["consistency"] == 1 for answer in answers if answer)
        return Answered(report, answers, {STATUS: record[STATUS], DROPPED: record[DROPPED], UNANIMOUS: unanimous})

    def _migrate(self, record: Any) -> dict[str, Any]:
        """In format 1, a partial result holds the report's row of the result."""
        if isinstance(record, dict):
            return record
        ((row,),) = record
        answers = {
            name: [
                row.get(name + CERTAINTY, row[name]),
                row.get(name + EVIDENCE, ""),
                row.get(f"{name}_probability"),
                row.get(name + CONSISTENCY, 1),
                row.get(f"{name}_reader", MODEL),
            ]
            for name in self._request.schema.fields
            if name in row
        }
        return {STATUS: row[STATUS], DROPPED: row[DROPPED], "answers": answers}

    def sum_up(self, applied: Applied) -> tuple[Counter[Any], int]:
        """Gives the reports' statuses, and the number of dropped phrases."""
        if self._request.method.repeats > 1 and (
            total := (applied.reports - applied.notes[STATUS][EMPTY]) * len(self.outputs)
        ):
            agreed = _total(applied.notes[UNANIMOUS])
            logger.info(f"Consistency: all runs agree on {agreed:,} of {total:,} answers ({agreed / total:.1%}).")
        return applied.notes[STATUS], _total(applied.notes[DROPPED])


def _to_answer(
    field: Field,
    report: ReportRow,
    given: Any,
    evidence: str,
    weight: float | None,
    consistency: float,
    reader: str,
    items: Sequence[Any] = (),
) -> Answer:
    """A language model that writes its answer out gives no probability, so that answer always needs review."""
    value = None if given == NOT_STATED else given
    if field.kind is Kind.YES_NO:
        value = read_yes_no(LEVELS.get(given, given))
    elif isinstance(given, list):
        evidence = "; ".join(item[PHRASE] if isinstance(item, dict) else item for item in given)
    confidence = None if weight is None else round(weight, 3)
    needs_review = (confidence or 0.0) < DOUBTFUL or consistency < 1
    details = {"certainty": given, "consistency": round(consistency, 3)}
    rows = [
        row._replace(needs_review=(row.confidence or 0.0) < DOUBTFUL, place=find_quote(report.cells, row.evidence))
        for row in map(Answer.from_json, items)
    ]
    return Answer(value, confidence, evidence, reader, needs_review, find_quote(report.cells, evidence), rows, details)


def verdict(report: ClinicalReport, answers: Iterable[FieldAnswer | None]) -> dict[str, Any]:
    """A report's status, and the count of what was dropped."""
    answers = list(answers)
    given = [answer for answer in answers if answer]
    status = FAILED if len(given) < len(answers) else OK if all(own.is_whole for own in given) else INCOMPLETE
    return {STATUS: EMPTY if report.is_empty else status, DROPPED: sum(answer.dropped for answer in given)}


def _total(counts: Counter[Any]) -> int:
    return sum(number * times for number, times in counts.items())
