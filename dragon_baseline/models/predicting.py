"""Apply a saved model to a table of any length, a few reports at a time."""

import heapq
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.log import log_progress, logger
from dragon_baseline.models.description import Description
from dragon_baseline.models.drift import Drift
from dragon_baseline.models.passages import Cells, Place
from dragon_baseline.models.patients import PatientResult
from dragon_baseline.models.prevalence import Prevalence, estimate_prevalence
from dragon_baseline.models.replacing import replace_entities
from dragon_baseline.models.results import NO_REPLY, NO_TEXT, NOTE, ResultLayout
from dragon_baseline.models.saved_model import Finding, SavedModel, by_slot
from dragon_baseline.models.sheet import PREDICTED
from dragon_baseline.models.tested import slot_name
from dragon_baseline.settings import Settings
from dragon_baseline.tables.dates import DateOrder, read_dates
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.per_patient import PatientLabel, PatientReport, choose_rules, unique_names
from dragon_baseline.tables.progress import Progress, fingerprint
from dragon_baseline.tables.table import Table
from dragon_baseline.tables.writing import EXCEL_ROWS, Value, write_rows

# A chunk grows until it takes a few seconds, which is all that an interruption can cost.
FIRST_CHUNK, LARGEST_CHUNK, CHUNK_SECONDS = 2_000, 100_000, 5.0  # characters, characters, seconds
LEAST_CERTAIN = 200  # reports that are kept for a page

Rows = Iterator[Sequence[Value]]


@dataclass(frozen=True)
class PredictOptions:
    text: Sequence[str] = ()
    id_column: str | None = None
    evidence: bool = True
    review: bool = False
    keep_columns: bool = False
    replace: bool = False
    per: str | None = None
    date: str | None = None
    date_order: DateOrder | None = None
    rules: Sequence[str] = ()

    def check(self, description: Description) -> None:
        shapes = {"--keep-columns": self.keep_columns, "--replace": self.replace, "--per": self.per}
        if len(chosen := [flag for flag, is_given in shapes.items() if is_given]) > 1:
            raise InputError(f"{' and '.join(chosen)} each ask for another kind of result; choose one")
        if not self.per and (self.date or self.date_order or self.rules):
            raise InputError("--date, --date-order and --rule go with --per, which names the patient's column")
        if self.per and all(part.labels.kind is Kind.ENTITIES for part in description.parts):
            raise InputError("--per needs an answer for each report, but this model finds entities")
        if self.replace and (self.review or all(part.labels.kind is not Kind.ENTITIES for part in description.parts)):
            raise InputError("--replace takes a model that finds entities, and does not go with --review")
        if self.review and description.is_first_format:
            raise InputError("This model was saved before there were thresholds for --review; fit it again")


class ReportRow(NamedTuple):
    id: str | int
    cells: list[str]  # of the text columns


class Answered(NamedTuple):
    report: ReportRow
    findings: list[Finding] | None

    @property
    def confidence(self) -> float:
        """Of its least certain answer."""
        return min((finding.confidence for finding in self.findings or []), default=1.0)


@dataclass(frozen=True)
class Predicted:
    layout: ResultLayout
    reports: int
    least_certain: list[Answered]
    prevalence: list[Prevalence]
    warnings: list[str]  # of reports that are unlike the training reports
    is_per_patient: bool = False


def text_columns(description: Description, given: Sequence[str]) -> Sequence[str]:
    own = description.texts.columns
    if given and len(given) != len(own):
        raise InputError(f"The model reads {len(own)} text columns, like {', '.join(own)}, but got {len(given)}")
    return given or own


class Archive:
    """A table of reports to answer, and the result that is asked for. Each pass reads the table anew."""

    def __init__(self, table: Table, description: Description, options: PredictOptions) -> None:
        """Whatever is wrong with the request is found here, before the model takes its time to load."""
        options.check(description)
        self.table, self.options = table, options
        # Without --id, a report goes by the column that the model was trained with, else by `id`, else by its row.
        usual = [name for name in (description.id_column, "id") if name and table.has(name)]
        self._id_at = next((table.find(name) for name in [options.id_column, *usual] if name), None)
        self._id_name = "row" if self._id_at is None else table.columns[self._id_at]
        self._text_at = [table.find(name) for name in text_columns(description, options.text)]
        names = [table.columns[at] for at in self._text_at]
        self.evidence = options.evidence and not options.replace
        self.layout = ResultLayout(description, names, self.evidence, options.review, options.keep_columns)
        answers = [name for name in self.layout.names.values() if name.endswith(PREDICTED)]
        if options.keep_columns and (taken := list(filter(table.has, answers))):
            raise InputError(f"{table.source}: it has a column {taken[0]!r} already; remove or rename that")
        self.patients: PatientResult | None = None  # with --per, once the result is made
        self._rules: list[PatientLabel] = []
        self._dates: Iterable[datetime | None] = repeat(None)
        if options.per:
            self._rules = choose_rules(self.layout.patient_labels(), options.rules, has_dates=bool(options.date))
            if nameless := next((number for number, cell in self._column(options.per) if not cell.strip()), None):
                raise InputError(f"{table.source}: row {nameless}: column {options.per!r} is empty")
        if options.date:
            cells = {f"{table.source}: row {number}": cell for number, cell in self._column(options.date)}
            self._dates = read_dates(cells, options.date_order)

    def reports(self) -> Iterator[ReportRow]:
        for number, cells in self.table.rows():
            yield ReportRow(number if self._id_at is None else cells[self._id_at], [cells[at] for at in self._text_at])

    def _column(self, name: str) -> Iterator[tuple[int, str]]:
        at = self.table.find(name)
        return ((number, cells[at]) for number, cells in self.table.rows())

    def result(self, answered: Iterable[Answered]) -> tuple[list[str], Rows]:
        layout = self.layout
        if self.options.per:
            return self._per_patient(self.options.per, answered)
        if self.options.replace:
            return unique_names([self._id_name, layout.text_columns[0], "entities", NOTE]), map(
                self._replaced, answered
            )
        if self.options.keep_columns:
            pairs = zip(self.table.rows(), answered, strict=True)
            rows = ([*own.cells, *layout.rows(report.cells, found)[0]] for own, (report, found) in pairs)
            return layout.columns(self.table.columns), rows
        rows = ([report.id, *row] for report, found in answered for row in layout.rows(report.cells, found))
        return layout.columns([self._id_name]), rows

    def _replaced(self, answered: Answered) -> list[Value]:
        (name, cells), findings = answered
        if findings is None:  # a report that was not read must not pass for one without entities
            return [name, None, None, NO_REPLY if cells[0].strip() else NO_TEXT]
        parts = self.layout.description.parts
        entities = [finding for finding in findings if parts[finding.part].labels.kind is Kind.ENTITIES]
        return [name, replace_entities(cells[0], entities), len(entities), None]

    def _per_patient(self, column: str, answered: Iterable[Answered]) -> tuple[list[str], Rows]:
        pairs = zip(self._column(column), self._dates, answered, strict=False)
        names = self.layout.columns([])
        reports = (
            PatientReport(
                patient, report.id, date, dict(zip(names, *self.layout.rows(report.cells, found), strict=True))
            )
            for (_, patient), date, (report, found) in pairs
        )
        self.patients = PatientResult(self.layout, self.table.columns[self.table.find(column)], self._rules, reports)
        return self.patients.columns, iter(self.patients.rows)


def predict_table(model: SavedModel, archive: Archive, result: Path) -> Predicted:
    drift = Drift(model.profile)

    def seen() -> Iterator[ReportRow]:
        for report in archive.reports():
            drift.see(report.cells)
            yield report

    # This first pass also finds a broken row, or reports of another kind, now and not after hours.
    key, total = fingerprint(chain([[model.description.name, archive.evidence]], seen()))
    total -= 1
    if result.suffix.lower() == ".xlsx" and total > EXCEL_ROWS and not archive.options.per:
        raise InputError(f"{result}: Excel holds {EXCEL_ROWS:,} rows; write a .csv file")
    for warning in drift.warnings():
        logger.warning(warning)
    with Progress(result, key) as progress:
        if progress.was_outdated:
            logger.warning("An earlier, unfinished run had another model or table, so this one starts anew.")
        if progress.done:
            logger.info(f"Going on after {progress.done:,} of {total:,} reports")
        for chunk in answer_in_chunks(model, islice(archive.reports(), progress.done, None), evidence=archive.evidence):
            progress.add(findings for _, findings in chunk)
            log_progress(f"{progress.done:,} of {total:,} reports", progress.done / total)

        def answered() -> Iterator[Answered]:
            return map(Answered, archive.reports(), map(_restore, progress.records()))

        write_rows(result, *archive.result(answered()))
        if unanswered := sum(findings is None for findings in progress.records()):
            logger.warning(
                f"{unanswered:,} reports have no answer: they have no text, or a language model gave no reply."
            )
        findings = filter(None, map(_restore, progress.records()))
        patients = archive.patients
        prevalence = patients.prevalence() if patients else estimate_prevalence(model.description, findings)
        least_certain = heapq.nsmallest(
            LEAST_CERTAIN, (one for one in answered() if one.findings), lambda one: one.confidence
        )
        return Predicted(archive.layout, total, least_certain, prevalence, drift.warnings(), patients is not None)


def answer_rows(
    folder: Path, settings: Settings, reports: Iterable[Cells], *, evidence: bool = False
) -> Iterator[dict[str, Finding]]:
    """For each report, its findings by label. A report with no text has none."""
    model = SavedModel(folder, settings)
    for chunk in answer_in_chunks(model, (ReportRow("", list(cells)) for cells in reports), evidence=evidence):
        for _, findings in chunk:
            yield {
                slot_name(part.labels, slot): finding
                for at, part in enumerate([] if findings is None else model.description.parts)
                for slot, finding in enumerate(by_slot(findings or [], at, part.labels.kind))
            }


def answer_in_chunks(model: SavedModel, reports: Iterable[ReportRow], *, evidence: bool) -> Iterator[list[Answered]]:
    size, waiting = FIRST_CHUNK, iter(reports)
    while chunk := _take(waiting, size):
        started = time.monotonic()
        written = [at for at, report in enumerate(chunk) if any(map(str.strip, report.cells))]
        found = dict(zip(written, model.findings([chunk[at].cells for at in written], evidence=evidence), strict=True))
        if time.monotonic() - started < CHUNK_SECONDS:
            size = min(2 * size, LARGEST_CHUNK)
        yield [Answered(report, found.get(at)) for at, report in enumerate(chunk)]


def _take(reports: Iterator[ReportRow], characters: int) -> list[ReportRow]:
    chunk = []
    for report in reports:
        chunk.append(report)
        characters -= 50 + sum(map(len, report.cells))
        if characters <= 0:
            break
    return chunk


def _restore(record: list[list[Any]] | None) -> list[Finding] | None:
    if record is None:
        return None
    return [Finding(answer, confidence, place and Place(*place), *part) for answer, confidence, place, *part in record]
