"""Take an extractor through all reports, saving as it goes, and write the result."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dragon_baseline.extraction.extractor import FAILED, Extractor, Row, Unit
from dragon_baseline.extraction.patients import PatientSummary
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.log import log_progress, logger
from dragon_baseline.tables.progress import Progress, fingerprint
from dragon_baseline.tables.schema import CONSISTENCY, DROPPED, STATUS
from dragon_baseline.tables.writing import write_rows

PATIENCE = 3  # batches in a row in which every report fails
SECONDS_BETWEEN_NOTES = 60

# Gets the rows of each unit, and their count.
Viewer = Callable[[Iterator[list[Row]], int], None]


class Unfinished(Exception):
    """The model failed on some reports. The progress is kept, so that the same command tries those again."""


def run_extraction(
    extractor: Extractor,
    reports: Sequence[ClinicalReport],
    result: Path,
    basis: object,
    view: Viewer | None = None,
    summary: PatientSummary | None = None,
) -> None:
    """`basis` is all that the answers depend on besides the reports. Progress with another basis is not used."""
    units = extractor.units(reports)
    key, _ = fingerprint([basis, *((own.id, own.parts, own.patient, str(own.date)) for own in reports)])
    with Progress(result, key) as progress:
        if progress.was_outdated:
            logger.info("Starting anew: the saved progress is of other reports or options.")
        _work(extractor, units, progress)

        def finished() -> Iterator[list[Row]]:
            for unit, studies in zip(units, _latest(progress), strict=True):
                yield [row for own, rows in zip(unit, studies, strict=True) for row in extractor.complete(own, rows)]

        rows = (row for own in finished() for row in own)
        cells = ([_cell(row.get(column), result) for column in extractor.columns] for row in rows)
        write_rows(result, *(summary(extractor.columns, reports, rows) if summary else (extractor.columns, cells)))
        if view:
            view(finished(), len(units))
        failed = _log_summary(rows[0] for studies in _latest(progress) for rows in studies)
        logger.info(f"Wrote {result}")
        if failed:
            raise Unfinished(f"The model failed on {failed:,} reports. Run the same command to try those again.")


def _log_summary(first_rows: Iterable[Row]) -> int:
    """Takes the first row of each report, and returns how many reports failed."""
    statuses, is_unanimous, dropped = Counter[str](), Counter[bool](), 0
    for row in first_rows:
        statuses[row[STATUS]] += 1
        dropped += row[DROPPED]
        is_unanimous.update(row[column + CONSISTENCY] == 1 for column in row if column + CONSISTENCY in row)
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    logger.info(f"Reports: {counts}. Phrases dropped as not in the report: {dropped:,}.")
    if total := is_unanimous.total():
        agreed = is_unanimous[True]
        logger.info(f"Consistency: all runs agree on {agreed:,} of {total:,} answers ({agreed / total:.1%}).")
    return statuses[FAILED]


def _work(extractor: Extractor, units: Sequence[Unit], progress: Progress) -> None:
    tried = {index: _has_failed(studies) for index, studies in progress.records()}
    done = {index for index, has_failed in tried.items() if not has_failed}
    total, count = sum(map(len, units)), sum(len(units[index]) for index in done)
    if done:
        logger.info(f"Resuming after {count:,} of {total:,} reports.")
    failures, noted = 0, time.monotonic()
    for batch in _batches([index for index in range(len(units)) if index not in done], units, extractor.batch_size):
        log_progress("extracting", count / total)
        if time.monotonic() - noted > SECONDS_BETWEEN_NOTES:
            logger.info(f"Done: {count:,} of {total:,} reports")
            noted = time.monotonic()
        found = extractor.extract([units[index] for index in batch])
        progress.add(zip(batch, found, strict=True))
        count += sum(len(units[index]) for index in batch)
        # A report that failed in an earlier run may always fail, so it does not count towards giving up.
        failures = failures + 1 if batch[-1] not in tried and all(map(_has_failed, found)) else 0
        if failures == PATIENCE and count < total:
            raise Unfinished("The model fails on report after report. Mend that, and run the same command to go on.")


def _batches(indices: Sequence[int], units: Sequence[Unit], size: int) -> Iterator[list[int]]:
    batch, reports = [], 0
    for index in indices:
        batch.append(index)
        reports += len(units[index])
        if reports >= size or index == indices[-1]:
            yield batch
            batch, reports = [], 0


def _has_failed(studies: Sequence[Sequence[Row]]) -> bool:
    return any(rows[0][STATUS] == FAILED for rows in studies)


def _latest(progress: Progress) -> Iterator[list[list[Row]]]:
    """Each unit's last try, in order. First tries are saved in order, so only later ones are held in memory."""
    retried, seen = {}, 0
    for index, studies in progress.records():
        if index < seen:
            retried[index] = studies
        seen = max(seen, index + 1)
    seen = 0
    for index, studies in progress.records():
        if index == seen:
            yield retried.get(index, studies)
            seen += 1


def _cell(value: Any, result: Path) -> Any:
    is_flat = result.suffix.lower() != ".jsonl"
    return json.dumps(value, ensure_ascii=False) if is_flat and isinstance(value, list) else value
