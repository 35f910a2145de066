"""Keep the finished part of a long run beside its result, so that the same command goes on from there."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from filelock import BaseFileLock, FileLock, Timeout

from dragon_baseline.drafts import PRIVATE_FILE
from dragon_baseline.errors import InputError
from dragon_baseline.tables.writing import SUFFIXES

FORMAT_VERSION = 1


class Progress:
    """A file with a line for each finished report. `key` is a fingerprint of all that the answers depend on."""

    def __init__(self, result: Path, key: str) -> None:
        self.path = result.with_name(f"{result.name}.partial")
        self.done = 0
        self.was_outdated = False  # there was progress, but of another model, input or setting
        self._header = json.dumps({"format_version": FORMAT_VERSION, "key": key}).encode() + b"\n"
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
        self.was_outdated, kept = first not in (b"", self._header), 0
        if first == self._header:
            kept = len(first)
            for line in self._file:
                if line.endswith(b"\n"):  # a kill may have cut the last one short
                    self.done, kept = self.done + 1, kept + len(line)
        self._file.truncate(kept)
        if not kept:
            self._file.write(self._header)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """A run that ends well has written its result, and needs its progress no longer."""
        self._file.close()
        if error_type is None or not self.done:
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
            return file.readline() == self._header
        return False

    def add(self, records: Iterable[Any]) -> None:
        lines = [json.dumps(record).encode() + b"\n" for record in records]
        self._file.writelines(lines)
        self._file.flush()
        os.fsync(self._file.fileno())
        self.done += len(lines)

    def records(self) -> Iterator[Any]:
        self._file.flush()
        with self.path.open("rb") as file:
            file.readline()
            yield from map(json.loads, file)


def _lock(path: Path) -> BaseFileLock:
    return FileLock(path.with_name(f".{path.name}.lock"), blocking=False)


def fingerprint(parts: Iterable[Any]) -> tuple[str, int]:
    """A key for a stream of JSON values, and how many there were."""
    digest, count = hashlib.sha256(), 0
    for part in parts:
        digest.update(json.dumps(part).encode())
        count += 1
    return digest.hexdigest(), count
