"""Find the header among a sheet's rows, and the rows under it that are no reports."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice, pairwise
from typing import NamedTuple

from dragon_baseline.tables.cells import NO_NUMBER, read_yes_no
from dragon_baseline.tables.table import Row, Table, fold, name_key, warn_of_rows

HEADER_SEARCH_ROWS = 50
SAMPLE_ROWS = 500
TOTAL = re.compile(
    r"(?:grand |sub-?|eind)?(?:totals?|totaal|totale|sum|som|summe|gesamt(?:ergebnis|summe)?|count|aantal|anzahl"
    r"|mean|average|gemiddelde?|mittelwert)(?: (?:number of |no\. of )?(?:reports|patients|cases|rows|records))?"
    r"[ :=(]*(?:n ?= ?)?(?:\d[\d.,]*(?: \w+)?\)?)?"
)
FIGURE = re.compile(r"\W*(?:\w+ ?[:=] ?)?\d.{0,40}|sum\(.*|=.*")  # what stands beside the word `total`
PAGE_LINE = re.compile(
    r"(?:page|pagina|seite) \d+(?: ?(?:of|van|von|/) ?\d+)?"
    r"|\(?\d+ rows?(?:\(s\))?(?: affected| selected)?[.)]?|-|[-=_+`]{3,}"
)


class Header(NamedTuple):
    matches: int  # how many of the wanted columns it has
    width: int
    position: int
    names: list[str]


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header:
    """The first full row with the most of the wanted names, which skips a title and notes above it."""
    names = set(map(name_key, wanted))
    widths = list(map(_width, rows[:HEADER_SEARCH_ROWS]))
    # A header has a name for each column, so it is at least as wide as the usual row.
    usual = max(Counter(filter(None, widths)).items(), key=lambda item: item[::-1], default=(0, 0))[0]
    matches = {at: len(names & set(map(name_key, rows[at]))) for at, width in enumerate(widths) if width}
    if not matches:
        return Header(0, 0, 0, [])
    at = max(matches, key=lambda at: (matches[at], min(widths[at], usual)))
    return Header(matches[at], widths[at], at, [name.strip() for name in rows[at]])


def _width(row: Sequence[str]) -> int:
    """pandas and R leave the first column without a name, so that one always counts."""
    return 1 + sum(bool(cell.strip()) for cell in row[1:]) if any(map(str.strip, row)) else 0


def table_under(
    header: Header,
    top: Sequence[Sequence[str]],
    source: str,
    read: Callable[[], Iterable[Row]],
    *,
    wanted: Sequence[str],
    all_rows: bool,
) -> Table:
    """The table below a header. `read` gives all rows of the sheet, and `top` holds the first of them."""
    repeats, body = _split_top(header, top)

    def rows() -> Iterator[Row]:
        skipped = []
        for row in islice(read(), header.position + 1, None):
            # Nearly every row has a report in it, and is told from the others by its length alone.
            cells = () if all_rows or sum(map(len, row.cells)) > longest else _filled(row.cells)
            if cells and (cells in repeats or _is_summary(cells)):
                skipped.append(row.number)
            else:
                yield row
        warn_of_rows(skipped, "are headers, totals or page lines, and are skipped (--all-rows keeps them)")

    longest = 200 + 2 * max(sum(map(len, cells)) for cells in repeats)
    return Table(source, header.names, rows, has_header=_has_names(header, body, wanted))


def _split_top(header: Header, top: Sequence[Sequence[str]]) -> tuple[set[tuple[str, ...]], list[tuple[str, ...]]]:
    """The title and header rows, which a printed export repeats on each page, and the first rows of reports."""
    repeats = {_filled(row) for row in top[: header.position + 1]}
    rows = [tuple(map(fold, row)) for row in top[header.position :] if any(map(str.strip, row))]
    # Each row under the header, and the row above it.
    below = [(_filled(above), _filled(row), row) for above, row in pairwise(rows)]
    while True:
        below = [(above, own, row) for above, own, row in below if own not in repeats and not _is_summary(own)]
        if not below:
            return repeats, []
        _, first, row = below[0]
        others = [other for above, own, other in below if not (own == first and above in repeats)]
        if not _is_second_header(row, others, header.names):
            return repeats, [row for _, _, row in below]
        repeats.add(first)


def _filled(row: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(fold, row)))


def _is_summary(cells: Sequence[str]) -> bool:
    if all(map(PAGE_LINE.fullmatch, cells)):
        return True
    return TOTAL.fullmatch(cells[0]) is not None and all(FIGURE.fullmatch(c) or TOTAL.fullmatch(c) for c in cells[1:])


def _column(rows: Sequence[Sequence[str]], at: int) -> list[str]:
    return [cell for row in rows if at < len(row) and (cell := row[at])]


def _fits(cell: str, column: Sequence[str]) -> bool | None:
    """Whether a cell is like the others in a column of ids, numbers or classes. None for any other column."""
    if cell in NO_NUMBER or not column or statistics.median(len(own.split()) for own in column) > 3:
        return None
    if cell in column or (read_yes_no(cell) is not None and any(read_yes_no(own) is not None for own in column)):
        return True
    if sum(_has_digit(own) or own in NO_NUMBER for own in column) >= 0.9 * len(column):
        # `ID 007` has the shape of an id, and `Size (0 to 3)` does not have that of a number.
        return _has_digit(cell) and len(cell.split()) <= max(len(own.split()) for own in column)
    return False if 2 <= len(set(column)) <= len(column) / 2 else None


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _is_second_header(row: Sequence[str], others: Sequence[Sequence[str]], names: Sequence[str]) -> bool:
    """Such as REDCap's labels or a row of units: no cell is like its column, and that is so in two ways."""
    if len(others) < 3 or any(len(cell) > 150 for cell in row):
        return False
    misfits = hints = 0
    for at, name in enumerate(names):
        cell, column = row[at] if at < len(row) else "", _column(others, at)
        fits = _fits(cell, column)
        if fits:
            return False
        if fits is False:
            misfits += 1
        elif column and cell:  # a column of reports, whose second name is short and is no sentence
            words = len(cell.split())
            is_short = words <= 4 and max(2 * words, 6) <= statistics.median(len(own.split()) for own in column)
            if cell.endswith(".") or words > 12:
                return False
            hints += is_short or fold(name) in cell.split()
        elif len(column) == len(others):  # every other row has something here
            hints += 1
    return misfits >= 1 and misfits + hints >= 2


def _has_names(header: Header, body: Sequence[Sequence[str]], wanted: Sequence[str]) -> bool:
    """Whether the header is surely one. If it is a patient's row, a message must not show it."""
    names = list(map(fold, header.names))
    if header.matches > 1:
        return True
    fits = [_fits(name, _column(body, at)) for at, name in enumerate(names)]
    if any(fits) or any(re.search(r"\d{4}|\d[-/.]\d|\w \w+\.( |$)", name) or len(name.split()) > 6 for name in names):
        return False
    return bool(header.matches) or False in fits or any(get_close_matches(fold(name), names, 1, 0.8) for name in wanted)
