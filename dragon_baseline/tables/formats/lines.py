"""Read a text file of any size, line by line."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.files import find_encoding

SAMPLE_BYTES = 2**20
LONGEST_LINE = 64 * 2**20


def encoding_of(path: Path) -> str:
    """Plain ASCII says nothing about it, so the first block that holds anything else is what counts."""
    with path.open("rb") as file:
        sample = next((block for block in iter(partial(file.read, SAMPLE_BYTES), b"") if not block.isascii()), b"")
    if len(sample) == SAMPLE_BYTES:  # it may end within a character
        sample = sample[: sample.rfind(b" ")]
    return find_encoding(sample, path)


def read_lines(path: Path, encoding: str) -> Iterator[str]:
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
