"""Keep the finished part of a long run beside its result, so that the same command goes on from there."""

import json
import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from dragon_baseline.answers.processes import work_in_processes
from dragon_baseline.drafts import PRIVATE_FILE
from dragon_baseline.errors import InputError
from dragon_baseline.log import log_progress, logger
from dragon_baseline.tables.writing import SUFFIXES

FORMAT_VERSIONS = (2, 1)  # in the first, a line of `predict` lacks the number of its report
PATIENCE = 3  # chunks in a row in which every report fails
FIRST_NOTE_SECONDS, SECONDS_BETWEEN_NOTES = 4.0, 60
WORTH_PROCESSES = 10  # seconds of work that are left; each process takes a few to start

Unit = TypeVar("Unit")  # a report, or reports that are finished together


class Unfinished(Exception):
    """A model keeps failing. The progress is kept."""


class Worker(ABC, Generic[Unit]):
    chunk_size: int  # between two saves
    # A chunk grows up to this size, until it takes a few seconds, which is all that an interruption can cost.
    largest_chunk, chunk_seconds = 0, 5.0

    def size_of(self, unit: Unit) -> int:
        return 1

    @abstractmethod
    def work(self, units: Sequence[Unit]) -> list[Any]:
        """For each unit a record, which JSON can hold."""

    def has_failed(self, record: Any) -> bool:
        """Whether the next run should try the unit again."""
        return False

    def copies(self) -> tuple["Worker[Unit]", int]:
        """One for a process of its own, and how many of those the machine has room for."""
        return self, 1

    def work_on(self, units: Iterable[tuple[int, Unit]], count: int) -> Iterator[tuple[dict[int, Unit], list[Any]]]:
        """Each chunk with its records. Once the rest looks long enough to be worth it, other processes take over."""
        chunks = self.in_chunks(units)
        for chunk in chunks:
            started = time.monotonic()
            yield chunk, self.work(list(chunk.values()))
            count, seconds = count - len(chunk), time.monotonic() - started
            if seconds < self.chunk_seconds and self.chunk_size < self.largest_chunk:
                self.chunk_size = min(2 * self.chunk_size, self.largest_chunk)
            elif count * seconds / len(chunk) > WORTH_PROCESSES and (copies := self.copies())[1] > 1:
                yield from work_in_processes(copies[0], chunks, copies[1])

    def in_chunks(self, units: Iterable[tuple[int, Unit]]) -> Iterator[dict[int, Unit]]:
        chunk, size = {}, 0
        for index, unit in units:
            chunk[index], size = unit, size + self.size_of(unit)
            if size >= self.chunk_size:
                yield chunk
                chunk, size = {}, 0
        if chunk:
            yield chunk


class Progress:
    """A file with a line for each finished unit. A key is a fingerprint of all that the answers depend on."""

    def __init__(self, result: Path, *keys: str) -> None:
        self.path = result.with_name(f"{result.name}.partial")
        self.done = self.failed = 0
        headers = ({"format_version": version, "key": key} for version in FORMAT_VERSIONS for key in keys)
        self._headers = [json.dumps(header).encode() + b"\n" for header in headers]
        self._lock = _lock(self.path)
        self._other_formats = [result.with_name(f"{result.stem}{suffix}.partial") for suffix in SUFFIXES]

    def __enter__(self) -> Self:
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"{self.path}: another run is writing this result") from None
        self._take_over()
        self.path.touch(PRIVATE_FILE)
        self._file = self.path.open("a+b")
        self._file.seek(0)
        first = self._file.readline()
        kept = 0
        if first and first not in self._headers:
            logger.warning("An earlier, unfinished run had other reports, models or options, so this one starts anew.")
        elif first:
            kept = len(first)
            for line in self._file:
                if line.endswith(b"\n"):  # a kill may have cut the last one short
                    self.done, kept = self.done + 1, kept + len(line)
        self._file.truncate(kept)
        if not kept:
            self._file.write(self._headers[0])
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """A run that ends well has written its result. It needs its progress only to try failed units again."""
        self._file.close()
        if (error_type is None and not self.failed) or not self.done:
            self.path.unlink(missing_ok=True)
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    def _take_over(self) -> None:
        """Finished rows serve any format, so a run for result.csv goes on from one for result.xlsx."""
        for other in self._other_formats:
            if not self._is_current(self.path) and self._is_current(other):
                with suppress(Timeout):  # that run is still going
                    with _lock(other) as lock:
                        other.replace(self.path)
                    Path(lock.lock_file).unlink(missing_ok=True)

    def _is_current(self, path: Path) -> bool:
        with suppress(FileNotFoundError), path.open("rb") as file:
            return file.readline() in self._headers
        return False

    def add(self, records: Iterable[Any]) -> None:
        lines = [json.dumps(record).encode() + b"\n" for record in records]
        self._file.writelines(lines)
        self._file.flush()
        os.fsync(self._file.fileno())
        self.done += len(lines)

    def work_through(self, worker: Worker[Unit], units: Iterable[Unit], total: int, noun: str = "reports") -> None:
        """Do the units that are not done yet, and those that failed in an earlier run."""
        tried = {index: worker.has_failed(record) for index, record in self._lines()}
        if count := len(tried) - sum(tried.values()):
            logger.info(f"Going on after {count:,} of {total:,} {noun}")
        start: tuple[float, int] | None = None  # of the pace: after the first chunk, which also loads the models
        failures, due = 0, FIRST_NOTE_SECONDS
        waiting = ((index, unit) for index, unit in enumerate(units) if tried.get(index, True))
        log_progress(f"{count:,} of {total:,} {noun}", count / max(total, 1))
        for chunk, records in worker.work_on(waiting, total - count):
            self.add(zip(chunk, records, strict=True))
            count += len(chunk)
            log_progress(f"{count:,} of {total:,} {noun}", count / total)
            now, (started, first) = time.monotonic(), (start := start or (time.monotonic(), count))
            if first < count < total and now - started > due:
                left = math.ceil((now - started) * (total - count) / (count - first) / 60)
                due = now - started + SECONDS_BETWEEN_NOTES
                logger.info(f"Done: {count:,} of {total:,} {noun}, with about {left:,} min to go")
            # A report that failed in an earlier run may always fail, so it does not count towards giving up.
            failures = failures + 1 if max(chunk) not in tried and all(map(worker.has_failed, records)) else 0
            if failures == PATIENCE and count < total:
                raise Unfinished(
                    "The model fails on report after report. Mend that, and run the same command to go on."
                )
        self.failed = sum(map(worker.has_failed, self.records()))

    def records(self) -> Iterator[Any]:
        """Each unit's last try, in order. First tries are saved in order, so only later ones are held in memory."""
        retried, seen = {}, 0
        for index, record in self._lines():
            if index < seen:
                retried[index] = record
            seen = max(seen, index + 1)
        return (retried.get(index, record) for index, record in self._first_tries())

    def _first_tries(self) -> Iterator[tuple[int, Any]]:
        seen = 0
        for index, record in self._lines():
            if index == seen:
                yield index, record
                seen += 1

    def _lines(self) -> Iterator[tuple[int, Any]]:
        self._file.flush()
        with self.path.open("rb") as file:
            for position, line in enumerate(map(json.loads, islice(file, 1, None))):
                yield line if line and isinstance(line[0], int) else (position, line)


def _lock(path: Path) -> BaseFileLock:
    return FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
