"""Apply a saved model to a table of any length, a few reports at a time."""

import heapq
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.log import log_progress, logger
from dragon_baseline.models.passages import Place
from dragon_baseline.models.results import ResultLayout
from dragon_baseline.models.saved_model import Description, Finding, SavedModel
from dragon_baseline.tables.progress import Progress, fingerprint
from dragon_baseline.tables.table import Table
from dragon_baseline.tables.writing import EXCEL_ROWS, write_rows

# A chunk grows until it takes a few seconds, which is all that an interruption can cost.
FIRST_CHUNK, LARGEST_CHUNK, CHUNK_SECONDS = 2_000, 100_000, 5.0  # characters, characters, seconds
LEAST_CERTAIN = 200  # reports that are kept for a page


class ReportRow(NamedTuple):
    id: str | int
    cells: list[str]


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


def text_columns(description: Description, given: Sequence[str]) -> Sequence[str]:
    own = description.texts.columns
    if given and len(given) != len(own):
        raise InputError(f"The model reads {len(own)} text columns, like {', '.join(own)}, but got {len(given)}")
    return given or own


def predict_table(
    model: SavedModel,
    table: Table,
    result: Path,
    *,
    text: Sequence[str],
    id_column: str | None = None,
    evidence: bool = True,
) -> Predicted:
    """Without an id column, the one that the model was trained with is used, or else `id`, or else the row's number."""
    usual = [name for name in (model.description.id_column, "id") if name and table.has(name)]
    id_at = next((table.find(name) for name in [id_column, *usual] if name), None)
    text_at = [table.find(name) for name in text]
    layout = ResultLayout(model.description.labels, [table.columns[at] for at in text_at], evidence)

    def reports() -> Iterator[ReportRow]:
        for number, cells in table.rows():
            yield ReportRow(number if id_at is None else cells[id_at], [cells[at] for at in text_at])

    # This first pass also finds a broken row now, and not after hours.
    key, total = fingerprint(chain([[model.description.name, evidence]], reports()))
    total -= 1
    if result.suffix.lower() == ".xlsx" and total > EXCEL_ROWS:
        raise InputError(f"{result}: Excel holds {EXCEL_ROWS:,} rows; write a .csv file")
    with Progress(result, key) as progress:
        if progress.was_outdated:
            logger.warning("An earlier, unfinished run had another model or table, so this one starts anew.")
        if progress.done:
            logger.info(f"Going on after {progress.done:,} of {total:,} reports")
        for chunk in answer_in_chunks(model, islice(reports(), progress.done, None), evidence=evidence):
            progress.add(findings and list(map(astuple, findings)) for _, findings in chunk)
            log_progress(f"{progress.done:,} of {total:,} reports", progress.done / total)

        def answered() -> Iterator[Answered]:
            return map(Answered, reports(), map(_restore, progress.records()))

        columns = layout.columns("row" if id_at is None else table.columns[id_at])
        write_rows(result, columns, (row for report, own in answered() for row in layout.rows(*report, own)))
        if unanswered := sum(findings is None for findings in progress.records()):
            logger.warning(f"{unanswered:,} reports have no answer; the column `note` says why.")
        with_findings = (one for one in answered() if one.findings)
        return Predicted(layout, total, heapq.nsmallest(LEAST_CERTAIN, with_findings, key=lambda one: one.confidence))


def answer_in_chunks(model: SavedModel, reports: Iterable[ReportRow], *, evidence: bool) -> Iterator[list[Answered]]:
    size, waiting = FIRST_CHUNK, iter(reports)
    while chunk := _take(waiting, size):
        started = time.monotonic()
        written = [index for index, report in enumerate(chunk) if any(map(str.strip, report.cells))]
        found = dict(
            zip(written, model.findings([chunk[index].cells for index in written], evidence=evidence), strict=True)
        )
        if time.monotonic() - started < CHUNK_SECONDS:
            size = min(2 * size, LARGEST_CHUNK)
        yield [Answered(report, found.get(index)) for index, report in enumerate(chunk)]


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
    return [Finding(answer, confidence, place and Place(*place)) for answer, confidence, place in record]
