"""What turns reports into the rows of a result, and the extractor for a schema's own fields."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from dragon_baseline.extraction.answers import Answer
from dragon_baseline.extraction.engine import Engine
from dragon_baseline.extraction.forms import LISTS
from dragon_baseline.extraction.method import LEVELS
from dragon_baseline.extraction.reports import Report
from dragon_baseline.tables.schema import CERTAINTY, CONSISTENCY, DROPPED, EVIDENCE, NOT_STATED, STATUS, FieldType

OK, INCOMPLETE, FAILED, EMPTY = "ok", "incomplete", "failed", "empty"

Row = dict[str, Any]  # by column; one that is left out stays empty
Unit = Sequence[Report]  # reports that are finished together: one, or a patient's


class Extractor(ABC):
    columns: list[str]
    batch_size: int  # reports between two saves

    def units(self, reports: Sequence[Report]) -> list[Unit]:
        return [[report] for report in reports]

    @abstractmethod
    def extract(self, units: Sequence[Unit]) -> list[list[list[Row]]]:
        """For each unit, for each of its reports, one or more rows."""

    def complete(self, report: Report, rows: list[Row]) -> list[Row]:
        """Add what need not be saved on the way."""
        return rows


def verdict(report: Report, answers: Iterable[Answer | None]) -> Row:
    """A report's status, and the count of what was dropped."""
    answers = list(answers)
    given = [answer for answer in answers if answer]
    status = FAILED if len(given) < len(answers) else OK if all(own.is_whole for own in given) else INCOMPLETE
    return {STATUS: EMPTY if report.is_empty else status, DROPPED: sum(answer.dropped for answer in given)}


class FieldExtractor(Extractor):
    """One row for each report."""

    batch_size = 8

    def __init__(self, engine: Engine, id_column: str) -> None:
        self._engine, self._id_column, method = engine, id_column, engine.method
        self.columns = [id_column]
        for name, field in engine.schema.fields.items():
            self.columns += [name]
            self.columns += [name + CERTAINTY] * (method.certainty and field.type is FieldType.YES_NO)
            self.columns += [name + CONSISTENCY] * (method.repeats > 1)
            self.columns += [name + EVIDENCE] * (field.type not in LISTS)
        self.columns += [STATUS, DROPPED]

    def extract(self, units: Sequence[Unit]) -> list[list[list[Row]]]:
        reports = [report for (report,) in units]
        answered = iter(self._engine.answer([report for report in reports if not report.is_empty]))
        return [[[self._row(report, {} if report.is_empty else next(answered))]] for report in reports]

    def _row(self, report: Report, answers: dict[str, Answer | None]) -> Row:
        row = {self._id_column: report.id} | verdict(report, answers.values())
        for name, answer in answers.items():
            if answer:
                row[name] = None if answer.value == NOT_STATED else answer.value
                row |= {name + EVIDENCE: answer.evidence, name + CONSISTENCY: round(answer.consistency, 3)}
                if name + CERTAINTY in self.columns:
                    row |= {name: LEVELS[answer.value], name + CERTAINTY: answer.value}
        return {column: row[column] for column in self.columns if column in row}


@dataclass
class Tally:
    """What a run's last lines say."""

    statuses: Counter[str]
    dropped: int = 0
    repeated_points: int = 0
    unanimous_points: int = 0

    def add(self, rows: Sequence[Row]) -> None:
        """The rows of one report."""
        self.statuses[rows[0][STATUS]] += 1
        self.dropped += rows[0][DROPPED]
        shares = [rows[0][column + CONSISTENCY] for column in rows[0] if column + CONSISTENCY in rows[0]]
        self.repeated_points += len(shares)
        self.unanimous_points += shares.count(1)

    def describe(self) -> list[str]:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.statuses.most_common())
        lines = [f"Reports: {counts}. Phrases dropped as not in the report: {self.dropped:,}."]
        if self.repeated_points:
            agreed, points = self.unanimous_points, self.repeated_points
            lines += [f"Consistency: all runs agree on {agreed:,} of {points:,} answers ({agreed / points:.1%})."]
        return lines
