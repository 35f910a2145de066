"""Files that are written whole or not at all, and that never run code when they are read."""

import json
import math
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from dragon_baseline.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken


def write_json(path: Path, content: object, *, indent: int | None = None, allow_nan: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_text(json.dumps(content, indent=indent, allow_nan=allow_nan) + "\n", encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def prepare_output(folder: Path) -> None:
    """Find out now, and not after training, that the output cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None


def decode_text(content: bytes, source: object, encoding: str | None = None) -> str:
    """Text as it was typed, from a file that an editor or a spreadsheet saved."""
    encoding = encoding or find_encoding(content, source)
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(f"{source}: cannot be read as {encoding}") from None


def find_encoding(content: bytes, source: object) -> str:
    # The library's own ranking takes signs such as ± and µ for garbled text, so it only says which encodings can be.
    possible = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    best = min(possible, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if best is None:
        raise InputError(f"{source}: not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return best.encoding


def read_text(path: Path, *, most_bytes: int, encoding: str | None = None) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > most_bytes:
        raise InputError(f"{path}: larger than the limit of {most_bytes:,} bytes")
    return decode_text(content, path, encoding)


def save_fields(stem: Path, **fields: Any) -> None:
    """Store arrays in `stem`.npz and all else in `stem`.json."""
    arrays: dict[str, Any] = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    write_json(stem.with_suffix(".json"), {name: fields[name] for name in fields if name not in arrays})
    np.savez(stem.with_suffix(".npz"), **arrays)


def load_fields(stem: Path) -> dict[str, Any]:
    with np.load(stem.with_suffix(".npz"), allow_pickle=False) as arrays:
        return {**json.loads(stem.with_suffix(".json").read_bytes()), **arrays}
