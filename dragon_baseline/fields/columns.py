"""A column of labels, with the one rule for the cells that hold none.

An empty cell, a question mark and the user's own marks mean that nobody has labelled the report. `not stated` is an
answer: the report does not say.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

from dragon_baseline.tables.cells import NO_NUMBER, class_key
from dragon_baseline.tables.dates import are_dates
from dragon_baseline.tables.table import warn_of_rows
from dragon_baseline.tables.writing import unescaped
from dragon_baseline.text.dates import DateOrder

NOT_STATED = "not stated"
# Question marks, and the errors of a spreadsheet's formulas. `NA` and `unknown` can be real classes.
NO_LABEL = re.compile(r"\?+|#(?:n/a|n/b|nv|value!|waarde!|wert!|ref!|name\?|num!|null!|div/0!)")
MONTH = r"(?:jan|feb|mar|mrt|mrz|mär|apr|ma[yi]|mei|jun|jul|aug|sep|o[ck]t|nov|de[cz])\.?"
# What Excel makes of 3-4, 3/4 or 3:4, in a workbook and in a CSV file that it saved.
DATE = re.compile(
    rf"(?:\d{{4}}-\d\d-\d\d|\d\d?([-/.])\d\d?\1(?:19|20)\d\d)(?: [\d:]+)?|\d\d?/\d\d?/\d\d|\d\d?:\d\d:\d\d"
    rf"|\d\d?\.?[-/ ]{MONTH}(?:[-/ ]\d{{2,4}})?|{MONTH}[-/ ]\d\d?"
)
MOST_GRADES = 12
DAY_NUMBERS = range(36_526, 54_789)  # of the years 2000 to 2049, as a date shows in a cell without a date format


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True)
class LabelOptions:
    """What the user says about label cells that can mean two things."""

    missing: Sequence[str] = ()  # marks that mean no label, beside `?`
    decimal: DecimalMark | None = None
    unit: str | None = None  # of the numbers that have none
    empty_as: str | None = None  # what an empty cell stands for
    tolerance: str | None = None  # how far a number may be off, whatever its field says
    date_order: DateOrder | None = None


NO_OPTIONS = LabelOptions()


@dataclass(frozen=True)
class Column:
    name: str
    cells: Mapping[int, str]  # by row, for the rows that have a label
    empty: Sequence[int] = ()  # the rows whose cell is empty, for columns that only mark what is there
    options: LabelOptions = NO_OPTIONS
    texts: Mapping[int, str] | None = None  # the reports by row, where they are at hand

    @classmethod
    def of(
        cls, name: str, written: Mapping[int, str], options: LabelOptions, texts: Mapping[int, str] | None = None
    ) -> Self:
        filled = {row: unescaped(cell) for row, cell in written.items() if cell.strip()}
        missing, empty = _find_missing(name, filled, options.missing), [row for row in written if row not in filled]
        if options.empty_as:
            filled, empty = dict.fromkeys(written, options.empty_as) | filled, []
        return cls(name, {row: cell for row, cell in filled.items() if row not in missing}, empty, options, texts)

    @cached_property
    def spellings(self) -> dict[str, str]:
        return find_spellings(self.cells.values())


def find_spellings(cells: Iterable[str]) -> dict[str, str]:
    """The commonest spelling of each class, the commonest class first."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        tallies[class_key(cell)][cell.strip()] += 1
    return {key: tallies[key].most_common(1)[0][0] for key in sorted(tallies, key=lambda k: (-tallies[k].total(), k))}


def is_missing(cell: str, marks: Collection[str] = ()) -> bool:
    key = class_key(cell)
    return not key or NO_LABEL.fullmatch(key) is not None or key in map(class_key, marks)


def is_date_column(cells: Iterable[str]) -> bool:
    """A few dates that come back all the time are more likely grades such as 3-4, which Excel took for dates."""
    stated = [cell for cell in cells if class_key(cell) not in NO_NUMBER]
    return len(set(stated)) > min(MOST_GRADES, len(stated) / 2) and are_dates(stated[:1000])


def _find_missing(name: str, cells: Mapping[int, str], marks: Sequence[str]) -> set[int]:
    """The rows to leave unlabelled, with a warning for each cause."""
    marked = {row for row, cell in cells.items() if is_missing(cell, marks)}
    shown = ", ".join(sorted({repr(cells[row].strip()) for row in marked})[:5])
    warn_of_rows(sorted(marked), f"say {shown}, which counts as no label", name)
    keys = {row: class_key(cell) for row, cell in cells.items() if row not in marked}
    if is_date_column(keys.values()):
        return marked
    dates = {row for row, key in keys.items() if DATE.fullmatch(key)}
    days = {row for row, key in keys.items() if re.fullmatch(r"\d{5}", key) and int(key) in DAY_NUMBERS}
    if len(days) < len(keys) and all(re.fullmatch(r"\d(?:[-+/]\d)?", keys[row]) for row in keys.keys() - days):
        dates = days
    problem = "hold a date, as Excel makes of a grade such as 3-4"
    if len(dates) == sum(key not in NO_NUMBER for key in keys.values()):  # these may be meant as dates
        warn_of_rows(sorted(dates), problem, name)
        return marked
    warn_of_rows(sorted(dates), f"{problem}, and count as no label. Format the column as text and type again", name)
    return marked | dates
