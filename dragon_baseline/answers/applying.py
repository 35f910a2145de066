"""Take a source of answers through an archive, a few reports at a time, and write the result."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from dragon_baseline.answers.answer import PERSON, Answered, Source
from dragon_baseline.answers.archive import Archive
from dragon_baseline.answers.patients import PatientTable
from dragon_baseline.answers.progress import Progress
from dragon_baseline.answers.table import ResultTable
from dragon_baseline.errors import InputError
from dragon_baseline.fields.field import Kind, Value
from dragon_baseline.files import fingerprint
from dragon_baseline.log import log_progress, logger
from dragon_baseline.tables.writing import EXCEL_ROWS, Cell, write_rows

LEAST_CERTAIN = 200  # reports that are kept for a page


@dataclass(frozen=True)
class Applied:
    table: ResultTable
    reports: int
    least_certain: list[Answered]
    counts: list[Counter[Value]]  # for each output with a class: how many rows have each
    notes: dict[str, Counter[Cell]]  # how many reports have each note


def choose_table(source: Source, archive: Archive) -> ResultTable:
    return (PatientTable if archive.options.per else ResultTable)(source, archive)


def answer_all(source: Source, archive: Archive) -> Iterator[Answered]:
    """With no file to resume from."""
    total = _look_through(source, archive)[1]
    for done, answered in enumerate(source.answer(archive.reports(), total)):
        if done % 100 == 0:
            log_progress(f"{done:,} of {total:,} reports", done / total)
        yield answered


def write_result(path: Path, table: ResultTable, others: Mapping[Path, ResultTable] | None = None) -> Applied:
    """After an interruption, the same call goes on. `others` are further results from the same answers."""
    source, archive = table.source, table.archive
    keys, total = _look_through(source, archive)
    if path.suffix.lower() == ".xlsx" and total > EXCEL_ROWS and table.unit == "reports":
        raise InputError(f"{path}: Excel holds {EXCEL_ROWS:,} rows; write a .csv file")
    with Progress(path, *keys) as progress:
        progress.work_through(source, archive.reports(), total)
        for file, own in {path: table, **(others or {})}.items():
            answered = map(source.restore, own.archive.reports(), progress.records())
            write_rows(file, own.columns, chain.from_iterable(map(own.rows, own.combine(answered))))
        return _sum_up(table, map(source.restore, archive.reports(), progress.records()), total)


def _look_through(source: Source, archive: Archive) -> tuple[list[str], int]:
    """This first pass finds a broken row, or reports of another kind, now and not after hours."""
    if source.reads_dates:
        archive.find_date_order(source.date_order)
    found = [fingerprint(chain([basis], map(source.see, archive.reports()))) for basis in source.open()]
    for warning in source.warnings():
        logger.warning(warning)
    return [key for key, _ in found], found[0][1] - 1


def _sum_up(table: ResultTable, answered: Iterable[Answered], total: int) -> Applied:
    applied = Applied(table, total, [], [Counter() for _ in table.outputs], defaultdict(Counter))

    def noting() -> Iterator[Answered]:
        for one in answered:
            for name, note in one.notes.items():
                applied.notes[name][note] += 1
            if any(answer and answer.source != PERSON for answer in one.answers):
                insort(applied.least_certain, one, key=lambda own: own.confidence)
                del applied.least_certain[LEAST_CERTAIN:]
            yield one

    for one in table.combine(noting()):
        for output, counts, answer in zip(table.outputs, applied.counts, one.answers, strict=True):
            if answer and output.field.kind in (Kind.YES_NO, Kind.CLASSES):
                counts[answer.value] += 1
    return applied
