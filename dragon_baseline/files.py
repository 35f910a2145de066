"""Files that are written whole or not at all, and that never run code when they are read."""

import hashlib
import json
import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from dragon_baseline.drafts import PRIVATE_FOLDER, remove_abandoned_drafts, replacing
from dragon_baseline.errors import InputError, errors_at

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SAMPLE_BYTES = 2**20
LONGEST_LINE = 64 * 2**20


def write_json(
    path: Path, content: object, *, indent: int | None = None, allow_nan: bool = False, private: bool = False
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, private=private) as draft:
        draft.write_text(json.dumps(content, indent=indent, allow_nan=allow_nan) + "\n", encoding="utf-8")


def prepare_output(folder: Path, *, private: bool = False) -> None:
    """Find out now, and not after training, that the output cannot be written. `private` is for a new folder."""
    try:
        folder.mkdir(PRIVATE_FOLDER if private else 0o777, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None
    remove_abandoned_drafts(folder)


def make_private(folder: Path) -> None:
    with suppress(OSError):  # some network drives have no modes
        folder.chmod(PRIVATE_FOLDER)


def find_encoding(path: Path) -> str:
    """A table is never held in memory whole, so the first block that is not plain ASCII decides."""
    with path.open("rb") as file:
        sample = next((block for block in iter(partial(file.read, SAMPLE_BYTES), b"") if not block.isascii()), b"")
    if len(sample) == SAMPLE_BYTES:  # it may end within a character
        sample = sample[: sample.rfind(b" ")]
    with errors_at(str(path)):
        return _encoding_of(sample)


def _encoding_of(content: bytes) -> str:
    # With its usual threshold, the library takes signs such as ± and µ for garbled text.
    if (best := from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf).best()) is None:
        raise InputError("not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return best.encoding


def read_text(path: Path, *, most_bytes: int, encoding: str | None = None) -> str:
    """Text as it was typed, from a file that an editor or a spreadsheet saved."""
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    with errors_at(str(path)):
        if len(content) > most_bytes:
            raise InputError(f"larger than the limit of {most_bytes:,} bytes")
        return decode(content, encoding)


def decode(content: bytes, encoding: str | None = None) -> str:
    encoding = encoding or _encoding_of(content)
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(f"cannot be read as {encoding}") from None


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """The lines of a text file of any size, with their line ends."""
    number = 0
    try:
        with path.open(encoding=encoding, newline="") as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), start=1):
                if len(line) == LONGEST_LINE:
                    raise InputError(f"{path}: line {number} is longer than the limit of {LONGEST_LINE:,} characters")
                yield line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError:
        raise InputError(f"{path}: not {encoding} after line {number}; name the right one with --encoding") from None
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}; try utf-8, cp1252 or latin-1") from None


def save_fields(stem: Path, **fields: Any) -> None:
    """Store arrays in `stem`.npz and all else in `stem`.json."""
    arrays: dict[str, Any] = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    write_json(stem.with_suffix(".json"), {name: fields[name] for name in fields if name not in arrays})
    np.savez(stem.with_suffix(".npz"), **arrays)


def load_fields(stem: Path) -> dict[str, Any]:
    with np.load(stem.with_suffix(".npz"), allow_pickle=False) as arrays:
        return {**json.loads(stem.with_suffix(".json").read_bytes()), **arrays}


def fingerprint(parts: Iterable[object]) -> tuple[str, int]:
    """A key for a stream of JSON values, and how many there were."""
    digest, count = hashlib.sha256(), 0
    for part in parts:
        digest.update(json.dumps(part).encode())
        count += 1
    return digest.hexdigest(), count
