"""Read a column of dates, without ever guessing whether `03/04/2024` is in March or in April."""

import re
import warnings
from collections.abc import Collection, Mapping
from datetime import datetime

from dateutil import parser

from dragon_baseline.errors import InputError
from dragon_baseline.text.dates import MONTH_NAMES, DateOrder, find_dates

YEAR_FIRST = re.compile(r"\d{4}")
WITH_DOTS = re.compile(r"\d\d?\. ?\d\d?\.")
ALL_NUMERALS = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)[-/. ]")
TIME = re.compile(r"[ T]\d\d?:\d\d[\d:.]*(?: ?[AaPp][Mm])?$|\.$")
LONGEST_DATE = 60  # characters


class _MonthNames(parser.parserinfo):
    MONTHS = [tuple(names.split()) for names in MONTH_NAMES.split("|")]  # noqa: RUF012


def read_date(cell: str, order: DateOrder | None = None) -> str | None:
    """In ISO form, if the cell is one date, with or without a time. It may lack the day or the month."""
    text = TIME.sub("", cell.strip())
    found = find_dates(text, order=order) if len(text) <= LONGEST_DATE else []
    return found[0].value if found and found[0].end - found[0].start == len(text) else None


def are_dates(cells: Collection[str]) -> bool:
    """Most of them, and with more than a year."""
    return sum(len(read_date(cell) or "") > 4 for cell in cells) >= max(0.8 * len(cells), 1)


def read_dates(cells: Mapping[str, str], order: DateOrder | None = None) -> list[datetime]:
    """`cells` maps each cell's place, for messages, to its text. A date can identify a patient, so none is quoted."""
    cells = {place: text.strip() for place, text in cells.items()}
    pairs = {place: ALL_NUMERALS.match(text) for place, text in cells.items()}
    numerals = {place: (int(pair[1]), int(pair[2])) for place, pair in pairs.items() if pair}
    if order is None:
        order = _order_of(numerals, cells)
    dates, reader = [], parser.parser(_MonthNames())
    for place, text in cells.items():
        date = _parse(reader, text, day_first=order is not DateOrder.MONTH_FIRST and not YEAR_FIRST.match(text))
        if date is None:
            cause = "not a whole date that exists" if text else "the date is empty"
            raise InputError(f"{place}: {cause}; write it like 2024-03-31")
        # Left alone, the parser swaps day and month where the order that it was given does not fit.
        if place in numerals and numerals[place][order is DateOrder.MONTH_FIRST] != date.day:
            raise InputError(f"{place}: the date does not have the order {order}, as the others or --date-order do")
        dates.append(date)
    return dates


def _order_of(numerals: Mapping[str, tuple[int, int]], cells: Mapping[str, str]) -> DateOrder | None:
    for place, (first, second) in numerals.items():
        if second > 12 >= first:
            return DateOrder.MONTH_FIRST
        if first > 12 >= second or WITH_DOTS.match(cells[place]):
            return DateOrder.DAY_FIRST
    for place, (first, second) in numerals.items():
        if first != second and max(first, second) <= 12:
            raise InputError(f"{place}: day and month could be either way round; add --date-order dmy or mdy")
    return None


def _parse(reader: parser.parser, text: str, *, day_first: bool) -> datetime | None:
    if len(text) > LONGEST_DATE or re.fullmatch(r"\d{1,7}", text):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            # The parser fills gaps from a default, so a date with a gap differs between two defaults.
            first, second = (
                reader.parse(text, default=datetime(2000 + 4 * n, n, n), dayfirst=day_first, ignoretz=True)
                for n in (1, 3)
            )
    except (ValueError, OverflowError):
        return None
    return first if first == second else None
