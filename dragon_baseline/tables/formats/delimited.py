"""CSV and TSV, with whichever separator the spreadsheet's language chose."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.tables.formats.lines import encoding_of, read_lines
from dragon_baseline.tables.table import Row, Table, column_names, find_header
from dragon_baseline.task.checks import MAX_CHARACTERS

SAMPLE_ROWS = 500
DIALECTS: list[dict[str, Any]] = [
    *({"delimiter": separator} for separator in ",;\t|"),
    {"delimiter": ",", "skipinitialspace": True},  # typed by hand
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},  # from a database, where a quote is just a sign
]


def open_delimited(path: Path, wanted: Sequence[str], encoding: str | None) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    known = encoding or encoding_of(path)

    def read(dialect: dict[str, Any]) -> Iterator[Row]:
        return _rows(read_lines(path, known), dialect, path)

    samples = [_sample(read(dialect)) for dialect in DIALECTS]
    best = max(range(len(DIALECTS)), key=lambda index: _merit(*samples[index], wanted))
    header = find_header(samples[best][0], wanted)
    if not header.width:
        list(islice(read(DIALECTS[best]), SAMPLE_ROWS))  # raises, if it is not just empty
        raise InputError(f"{path}: the table is empty")
    columns = column_names(samples[best][0][header.position])
    return Table(str(path), columns, lambda: islice(read(DIALECTS[best]), header.position + 1, None))


def _rows(lines: Iterable[str], dialect: dict[str, Any], path: Path) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines, strict=True, **dialect), start=1):
            yield Row(number, cells)
    except csv.Error:
        raise InputError(
            f"{path}: row {number + 1}: a quote is not closed, or a quote inside a cell is not doubled"
        ) from None


def _sample(rows: Iterator[Row]) -> tuple[list[list[str]], bool]:
    """The first rows, and whether all of them could be read."""
    sample: list[list[str]] = []
    with suppress(InputError):
        for row in islice(rows, SAMPLE_ROWS):
            sample.append(row.cells)
        return sample, True
    return sample, False


def _merit(sample: list[list[str]], is_whole: bool, wanted: Sequence[str]) -> tuple[int, bool, bool, int]:
    """Under the right dialect the header has the wanted names, and no row is wider than it."""
    header = find_header(sample, wanted)
    width = len(sample[header.position]) if header.width else 0
    fits = not any(cell.strip() for row in sample[header.position :] for cell in row[width:])
    return header.matches, header.width > 1 and header.position == 0, is_whole and fits, header.width
