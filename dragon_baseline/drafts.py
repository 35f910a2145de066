"""How a file takes its place: whole or not at all, for its owner alone, and never over a person's work."""

import hashlib
import json
import os
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

import psutil

from dragon_baseline.errors import InputError

FORMAT_VERSION = 1  # of the record of what was written
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
HOST = hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8]
# A draft's name says which process on which machine writes it. Those of earlier releases say less.
DRAFT = re.compile(r"\..+\.(?:(?P<host>[0-9a-f]{8})-)?(?P<process>\d{1,9})\.tmp|\.import-\w{8}")
ABANDONED_SECONDS = 24 * 3600

# The files that a command has claimed, each with the digest of what it may replace there.
_claims: dict[Path, str | None] = {}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Give a draft to write. It takes the place of `path` only if the block ends well."""
    draft = path.with_name(f".{path.name}{_suffix()}")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(PRIVATE_FILE if private else 0o666, exist_ok=False)
        if not private:
            with suppress(OSError):  # there may be no earlier file, and some drives have no modes
                shutil.copymode(path, draft)
                draft.chmod(draft.stat().st_mode | PRIVATE_FILE)
        yield draft
        if path.absolute() in _claims:
            _replace_claimed(path, draft)
        else:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """For report text that must stay on the drive that the user chose for it."""
    with tempfile.TemporaryDirectory(_suffix(), ".", parent) as folder:
        yield Path(folder)


def remove_abandoned_drafts(folder: Path) -> None:
    """A process that is killed cannot remove its drafts, which may hold report text."""
    for path in folder.glob(".*"):
        if found := DRAFT.fullmatch(path.name):
            with suppress(OSError):  # another user's, or gone already
                if found["host"] == HOST:
                    is_abandoned = not psutil.pid_exists(int(found["process"]))
                else:
                    is_abandoned = time.time() - path.stat().st_mtime > ABANDONED_SECONDS
                if is_abandoned:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


def is_replaceable(path: Path) -> bool:
    """Whether there is nothing, or a file that the kit wrote and nobody has changed."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # without a sound record, the file is somebody's
        return not path.exists() or json.loads(_record(path).read_bytes())["sha256"] == file_digest(path)
    return False


def claim_free_name(path: Path) -> Path:
    """The path itself, or the first of `NAME-2`, `NAME-3` and so on that holds nobody's changes."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    claim(free := next(filter(is_replaceable, chain([path], numbered))))
    return free


def claim(path: Path, *, overwrite: bool = False) -> None:
    """Call this before the work. `replacing` then checks again, and records what it wrote."""
    if not (overwrite or is_replaceable(path)):
        raise InputError(
            f"{path}: it was changed since the kit wrote it, or the kit did not write it. "
            "Name another file, or pass --overwrite."
        )
    _claims[path.absolute()] = file_digest(path) if path.exists() else None


def _replace_claimed(path: Path, draft: Path) -> None:
    if _claims.pop(path.absolute()) != (file_digest(path) if path.exists() else None) and path.exists():
        raise InputError(f"{path}: it was changed while this command ran. Rename it, and run the command again.")
    digest = file_digest(draft)
    draft.replace(path)
    with replacing(_record(path), private=True) as record:
        record.write_text(json.dumps({"format_version": FORMAT_VERSION, "sha256": digest}))


def _record(path: Path) -> Path:
    return path.with_name(f".{path.name}.written")


def _suffix() -> str:
    return f".{HOST}-{os.getpid()}.tmp"
