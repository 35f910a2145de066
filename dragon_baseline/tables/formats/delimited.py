"""CSV and TSV, with whichever separator the spreadsheet's language chose."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.files import find_encoding, read_lines
from dragon_baseline.tables.table import Header, Row, Table, find_header
from dragon_baseline.task.checks import MAX_CHARACTERS

SAMPLE_ROWS = 500
DIALECTS: list[dict[str, Any]] = [
    *({"delimiter": separator} for separator in ",;\t|"),
    {"delimiter": ",", "skipinitialspace": True},  # typed by hand
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},  # from a database, where a quote is just a sign
]


def open_delimited(path: Path, wanted: Sequence[str], encoding: str | None) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    known = encoding or find_encoding(path)

    def read(dialect: dict[str, Any]) -> Iterator[Row]:
        number = 0
        try:
            for number, cells in enumerate(csv.reader(read_lines(path, known), strict=True, **dialect), start=1):
                yield Row(number, cells)
        except csv.Error:
            raise InputError(
                f"{path}: row {number + 1}: a quote is not closed, or a quote inside a cell is not doubled"
            ) from None

    (_, header), dialect = max(((_try(read(own), wanted), own) for own in DIALECTS), key=lambda pair: pair[0][0])
    if not header.width:
        list(islice(read(dialect), SAMPLE_ROWS))  # a broken file raises its own error here
        raise InputError(f"{path}: the table is empty")
    return Table(str(path), header.names, lambda: islice(read(dialect), header.position + 1, None))


def _try(rows: Iterator[Row], wanted: Sequence[str]) -> tuple[tuple[int, ...], Header]:
    """How well a dialect fits, and its header. The right one finds the wanted names, and no row wider than those."""
    sample: list[list[str]] = []
    is_whole = True
    try:
        sample.extend(row.cells for row in islice(rows, SAMPLE_ROWS))
    except InputError:
        is_whole = False
    header = find_header(sample, wanted)
    fits = not any(cell.strip() for row in sample[header.position :] for cell in row[len(header.names) :])
    return (header.matches, header.width > 1 and header.position == 0, is_whole and fits, header.width), header
