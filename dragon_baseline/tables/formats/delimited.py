"""CSV and TSV, with whichever separator the spreadsheet's language chose."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.files import find_encoding, read_lines
from dragon_baseline.tables.headers import SAMPLE_ROWS, find_header, table_under
from dragon_baseline.tables.table import Row, Table, warn_of_rows
from dragon_baseline.task.checks import MAX_CHARACTERS

DIALECTS: list[dict[str, Any]] = [
    *({"delimiter": separator} for separator in ",;\t|"),
    {"delimiter": ",", "skipinitialspace": True},  # typed by hand
    *({"delimiter": separator, "quoting": csv.QUOTE_NONE} for separator in "\t|"),  # as databases write them
]
MOST_ROW_LIKE_LINES = 4  # of one quoted report, that each have as many separators as a row


def open_delimited(path: Path, wanted: Sequence[str], encoding: str | None, *, all_rows: bool) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    known = encoding or find_encoding(path)

    def sample(dialect: dict[str, Any]) -> tuple[list[list[str]], InputError | None]:
        top: list[list[str]] = []
        try:
            top.extend(row.cells for row in islice(_rows(path, known, dialect, []), SAMPLE_ROWS))
        except InputError as error:
            return top, error
        return top, None

    tried = []
    for dialect in DIALECTS:
        top, error = sample(dialect)
        header = find_header(top, wanted)
        # Under the right dialect the header has the wanted names, and no row is wider than it.
        fits = not error and not any(
            cell.strip() for row in top[header.position :] for cell in row[len(header.names) :]
        )
        merit = header.matches, header.width > 1 and header.position == 0, fits, header.width
        tried.append((merit, dialect, top, header, error))
    _, dialect, top, header, error = max(tried, key=lambda attempt: attempt[0])
    if not header.width:
        raise error or InputError(f"{path}: the table is empty")

    def read() -> Iterator[Row]:
        doubtful: list[int] = []
        yield from _rows(path, known, dialect, doubtful)
        warn_of_rows(doubtful, "quote lines that look like rows, and are read as one report. Check their quotes")

    table = table_under(header, top, str(path), read, wanted=wanted, all_rows=all_rows)
    lengths = Counter(len(row) for row in top[header.position + 1 :] if any(map(str.strip, row)))
    usual = max(lengths, key=lengths.__getitem__, default=0)
    return replace(table, read=lambda: _whole(table.read(), top[header.position], usual, path))


def _rows(path: Path, encoding: str, dialect: dict[str, Any], doubtful: list[int]) -> Iterator[Row]:
    """Two stray quotes make one valid cell of all the rows between them, so the lines of each row are looked at too."""
    widths: list[int] = []  # of the lines of the row that is being read

    def lines() -> Iterator[str]:
        for line in read_lines(path, encoding):
            widths.append(line.count(dialect["delimiter"]) + 1)
            yield line

    number = 0
    try:
        for cells in csv.reader(lines(), strict=True, **dialect):
            if len(cells) > 1 and len(widths) > 1 and widths[0] == widths[-1] == len(cells):
                if (row_like := widths.count(len(cells))) > max(MOST_ROW_LIKE_LINES, 0.8 * len(widths)):
                    raise csv.Error
                if row_like == len(widths) and (row_like > 2 or dialect["delimiter"] in "\t|"):
                    doubtful.append(number + 1)
            widths.clear()
            yield Row(number := number + 1, cells)
    except csv.Error:
        problem = "a quote is not closed, or a quote inside a cell is not doubled"
        raise InputError(f"{path}: row {number + 1}: {problem}") from None


def _whole(rows: Iterable[Row], names: Sequence[str], usual: int, path: Path) -> Iterator[Row]:
    """Refuse a report that its own separators or line breaks cut up, also where the cells past the header are empty."""
    named = max(at for at, name in enumerate(names, start=1) if name.strip())
    is_spaced = any(name.startswith(" ") for name in names[1:])  # then a space after a separator says nothing
    short, before = [], Row(0, [])
    for row in rows:
        number, cells = row
        # `Table.rows` refuses text past the header's end. Here it is under a blank name, or has pushed out empty cells.
        is_wide = (len(cells) > len(names) or any(cells[named:])) and not any(map(str.strip, cells[len(names) :]))
        if is_wide and not is_spaced and _is_cut(cells):
            raise InputError(
                f"{path}: row {number} has more cells than the header's {named}. "
                "Put quotes around text that holds the separator."
            )
        if len(cells) < named and cells and " " in cells[0].strip():
            follows_part = before.number == number - 1 and 0 < len(before.cells) < named <= usual
            if follows_part and " " not in before.cells[0].strip():
                raise InputError(
                    f"{path}: row {number} seems to go on with the text of row {number - 1}. "
                    "Put quotes around text that holds line breaks."
                )
            short.append(number)
        before = row
        yield row
    warn_of_rows(
        short, "have fewer cells than the header. If they go on with the row above, put quotes around the text"
    )


def _is_cut(cells: Sequence[str]) -> bool:
    """Whether two cells read as one text with a separator in it: `cyst, left` or `cyst of 4,5 mm`."""
    return any(
        (first.strip() and re.match(r" \S", second)) or (re.search(r" \d+$", first) and re.match(r"\d+ ?[a-z]", second))
        for first, second in pairwise(cells)
    )
