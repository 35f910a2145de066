"""Find the cells of a label column that hold something, but no label."""

import re
from collections.abc import Mapping, Sequence

from dragon_baseline.tables.cells import class_key, is_missing
from dragon_baseline.tables.table import warn_of_rows

MONTH = r"(?:jan|feb|mar|mrt|mrz|mär|apr|ma[yi]|mei|jun|jul|aug|sep|o[ck]t|nov|de[cz])\.?"
# What Excel makes of 3-4, 3/4 or 3:4, in a workbook and in a CSV file that it saved.
DATE = re.compile(
    rf"(?:\d{{4}}-\d\d-\d\d|\d\d?([-/.])\d\d?\1(?:19|20)\d\d)(?: [\d:]+)?|\d\d?/\d\d?/\d\d|\d\d?:\d\d:\d\d"
    rf"|\d\d?\.?[-/ ]{MONTH}(?:[-/ ]\d{{2,4}})?|{MONTH}[-/ ]\d\d?"
)
DAY_NUMBERS = range(36_526, 54_789)  # of the years 2000 to 2049, as a date shows in a cell without a date format


def find_missing(name: str, cells: Mapping[int, str], marks: Sequence[str]) -> set[int]:
    """The rows to leave unlabelled, with a warning for each cause. `marks` are the user's own."""
    marked = {row for row, cell in cells.items() if is_missing(cell, marks)}
    shown = ", ".join(sorted({repr(cells[row].strip()) for row in marked})[:5])
    warn_of_rows(sorted(marked), f"say {shown}, which counts as no label", name)
    keys = {row: class_key(cell) for row, cell in cells.items() if row not in marked}
    dates = {row for row, key in keys.items() if DATE.fullmatch(key)}
    days = {row for row, key in keys.items() if re.fullmatch(r"\d{5}", key) and int(key) in DAY_NUMBERS}
    if len(days) < len(keys) and all(re.fullmatch(r"\d(?:[-+/]\d)?", keys[row]) for row in keys.keys() - days):
        dates = days
    problem = "hold a date, as Excel makes of a grade such as 3-4"
    if len(dates) == len(keys):  # these may be meant as dates
        warn_of_rows(sorted(dates), problem, name)
        return marked
    warn_of_rows(sorted(dates), f"{problem}, and count as no label. Format the column as text and type again", name)
    return marked | dates
