"""SHA-256 of files and of plain values."""

import hashlib
import json
from pathlib import Path

LARGEST_HASHED_FILE = 2**24  # in a stamp; weights go by size and date


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def path_stamp(path: Path, pattern: str = "*") -> str | None:
    """Changes with a file, or with the matching files of a folder. None if there is no such path."""
    try:
        files = [file for file in path.glob(pattern) if file.is_file()] if path.is_dir() else [path]
        return value_digest({str(file.relative_to(path)): _file_stamp(file) for file in files})
    except OSError:
        return None


def _file_stamp(file: Path) -> object:
    status = file.stat()
    return file_digest(file) if status.st_size <= LARGEST_HASHED_FILE else [status.st_size, status.st_mtime_ns]
