"""What turns reports into the rows of a result, and the extractor for a schema's own fields."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.answers import FieldAnswer
from dragon_baseline.extraction.forms import LISTS
from dragon_baseline.extraction.method import LEVELS, Method
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.tables.schema import (
    CERTAINTY,
    CONSISTENCY,
    DROPPED,
    EVIDENCE,
    NOT_STATED,
    PROBABILITY,
    READER,
    STATUS,
    FieldType,
    Schema,
    plain,
)

OK, INCOMPLETE, FAILED, EMPTY = "ok", "incomplete", "failed", "empty"

Row = dict[str, Any]  # by column; one that is left out stays empty
Unit = Sequence[ClinicalReport]  # reports that are finished together: one, or a patient's


class Extractor(ABC):
    columns: list[str]
    batch_size: int  # reports between two saves

    def units(self, reports: Sequence[ClinicalReport]) -> list[Unit]:
        return [[report] for report in reports]

    @abstractmethod
    def extract(self, units: Sequence[Unit]) -> list[list[list[Row]]]:
        """For each unit, for each of its reports, one or more rows."""

    def complete(self, report: ClinicalReport, rows: list[Row]) -> list[Row]:
        """Add the cells that need not be saved with the progress, such as copies of the text."""
        return rows


def verdict(report: ClinicalReport, answers: Iterable[FieldAnswer | None]) -> Row:
    """A report's status, and the count of what was dropped."""
    answers = list(answers)
    given = [answer for answer in answers if answer]
    status = FAILED if len(given) < len(answers) else OK if all(own.is_whole for own in given) else INCOMPLETE
    return {STATUS: EMPTY if report.is_empty else status, DROPPED: sum(answer.dropped for answer in given)}


class FieldReader(Protocol):
    """Either a language model that reads whole reports, or the small models that read passages."""

    schema: Schema
    method: Method
    batch_size: int

    def answer(self, reports: Sequence[ClinicalReport]) -> list[dict[str, FieldAnswer | None]]: ...


class FieldExtractor(Extractor):
    """One row for each report."""

    def __init__(self, reader: FieldReader, id_column: str, *, probabilities: bool = False) -> None:
        self._reader, self._id_column, method = reader, id_column, reader.method
        self.batch_size, self.columns = reader.batch_size, [id_column]
        for name, field in reader.schema.fields.items():
            self.columns += [name]
            self.columns += [name + CERTAINTY] * (method.certainty and field.type is FieldType.YES_NO)
            self.columns += [name + CONSISTENCY] * (method.repeats > 1)
            self.columns += [name + PROBABILITY, name + READER] * probabilities
            self.columns += [name + EVIDENCE] * (field.type not in LISTS)
        self.columns += [STATUS, DROPPED]
        if plain(id_column) in map(plain, self.columns[1:]):
            raise InputError(f"The column of ids, {id_column!r}, has the name of a column of the result; rename it")
        if len(set(map(plain, self.columns))) < len(self.columns):
            raise InputError(f"With --probabilities no field may be named as another with {PROBABILITY} or {READER}")

    def extract(self, units: Sequence[Unit]) -> list[list[list[Row]]]:
        reports = [report for (report,) in units]
        answered = iter(self._reader.answer([report for report in reports if not report.is_empty]))
        return [[[self._row(report, {} if report.is_empty else next(answered))]] for report in reports]

    def _row(self, report: ClinicalReport, answers: dict[str, FieldAnswer | None]) -> Row:
        row: Row = {}
        for name, answer in answers.items():
            if answer:
                probability = None if answer.weight is None else round(answer.weight, 3)
                row = {name + PROBABILITY: probability, name + READER: answer.reader} | row
                row[name] = None if answer.value == NOT_STATED else answer.value
                row |= {name + EVIDENCE: answer.evidence, name + CONSISTENCY: round(answer.consistency, 3)}
                if name + CERTAINTY in self.columns:
                    row |= {name: LEVELS[answer.value], name + CERTAINTY: answer.value}
        row |= {self._id_column: report.id} | verdict(report, answers.values())
        return {column: row[column] for column in self.columns if column in row}
