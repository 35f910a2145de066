"""CSV and TSV, with whichever separator the spreadsheet's language chose."""

import csv
import re
from collections import Counter, deque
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
]
UNQUOTED = "\t|"  # databases write these separators without quoting, so a quote in their cells can be just a sign


def open_delimited(path: Path, wanted: Sequence[str], encoding: str | None, *, all_rows: bool) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    known = encoding or find_encoding(path)

    def sample(dialect: dict[str, Any], width: int) -> tuple[list[list[str]], InputError | None]:
        top: list[list[str]] = []
        try:
            top.extend(row.cells for row in islice(_rows(path, known, dialect, width, [], []), SAMPLE_ROWS))
        except InputError as error:
            return top, error
        return top, None

    tried = []
    for dialect in DIALECTS:
        # It takes the header's width to tell a stray quote, so the top is read twice.
        top, error = sample(dialect, len(find_header(sample(dialect, 0)[0], wanted).names))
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
        stray: list[int] = []
        doubtful: list[int] = []
        yield from _rows(path, known, dialect, len(header.names), stray, doubtful)
        warn_of_rows(stray, "have a quote that is not closed, so each is read as one line with its quotes")
        warn_of_rows(
            doubtful, "quote several lines that look like rows, and are read as one report. Check their quotes"
        )

    table = table_under(header, top, str(path), read, wanted=wanted, all_rows=all_rows)
    lengths = Counter(len(row) for row in top[header.position + 1 :] if any(map(str.strip, row)))
    usual = max(lengths, key=lengths.__getitem__, default=0)
    return replace(table, read=lambda: _whole(table.read(), top[header.position], usual, path))


def _rows(
    path: Path, encoding: str, dialect: dict[str, Any], width: int, stray: list[int], doubtful: list[int]
) -> Iterator[Row]:
    """Rows in which a quote is just a sign are added to `stray`, and those in which it may be to `doubtful`."""
    lines, separator = read_lines(path, encoding), dialect["delimiter"]
    taken: list[str] = []  # the lines of the row that is being read
    put_back: deque[str] = deque()

    def next_line() -> str:
        taken.append(put_back.popleft() if put_back else next(lines, ""))
        return taken[-1]

    number, reader = 0, csv.reader(iter(next_line, ""), strict=True, **dialect)
    while True:
        number += 1
        taken.clear()
        try:
            if (cells := next(reader, None)) is None:
                return
        except csv.Error:
            cells = None
        if cells is None or len(taken) > 1:
            plain = [line.rstrip("\r\n").split(separator) for line in taken if line.strip()]
            if cells is None or _are_rows(plain, width, separator):
                if separator not in UNQUOTED or any(len(own) != width for own in plain[:2]):
                    raise InputError(
                        f"{path}: row {number}: a quote is not closed, or a quote inside a cell is not doubled"
                    )
                cells = plain[0]
                stray += [number] * (len(taken) > 1)
                put_back.extendleft(filter(None, reversed(taken[1:])))
                reader = csv.reader(iter(next_line, ""), strict=True, **dialect)
            elif separator == "\t" and width > 1 and len(plain) > 1 and all(len(own) == width for own in plain):
                doubtful.append(number)
        yield Row(number, cells)


def _are_rows(lines: Sequence[Sequence[str]], width: int, separator: str) -> bool:
    """Whether lines that a quote holds together are whole rows, which lie between two stray quotes."""
    whole = [cells for cells in lines if len(cells) == width]  # a page line or a total may lie between them
    if width < 2 or len(whole) < max(2, 0.8 * len(lines)) or len(lines[0]) != width:
        return False
    # A report's own lines can have as many separators by chance. Rows also have ids, in a column beside the report.
    beside = [column for column in zip(*whole, strict=True) if not column[0].startswith('"')]
    if separator != "\t":
        shapes = [{re.sub(r"\d+", "0", cell) for cell in column} for column in beside]
        return any(len(own) == 1 and "0" in min(own) for own in shapes)
    digits = [[re.search(r"\d", cell) is not None for cell in column] for column in beside]
    if any(own[0] for own in digits):
        return any(own[0] and sum(own) > len(own) / 2 for own in digits)
    # With two columns and the report last, its lines may be a table of its own. Then the first column does not repeat.
    return width > 2 or lines[0][0].startswith('"') or any(len(set(column)) < len(column) for column in beside)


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
