"""Read a column of numbers, with whichever decimal mark and units it was typed in."""

import re
from collections import Counter
from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import Column, DecimalMark
from dragon_baseline.tables.table import ExactNumber, warn_of_rows
from dragon_baseline.text.quantities import readings
from dragon_baseline.text.units import conversion

NUMBER = re.compile(
    r"(?P<sign>[-+\u2212]?)\s*(?P<digits>[.,]\d+|\d(?:[\d.,]|['\u2019\s](?=\d{3}))*)(?P<power>e[-+]?\d{1,2})?\s*"
    # What follows the first number of `12x8`, `8140/3` or `1p19q` is no unit. `x10^9/l`, `/10hpf` and `m2` are units.
    r"(?![x\xd7](?!10[\^e*\u2070-\u2079\xb2\xb3])\d|/[\d.,]+$|[a-ln-wyz]\d)(?P<unit>(?:[^\W\d]|[%°/\xd7])[^\s,;|]*)?",
    re.IGNORECASE,
)


class NumberColumn(NamedTuple):
    values: dict[int, float]  # by row; a cell that is not one number is left out
    unit: str


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def read_numbers(column: Column, unit: str = "") -> NumberColumn:
    """The column as a whole tells what its commas and points mean, and which unit it is in."""
    cells, decimal = column.cells, column.options.decimal
    found = {row: NUMBER.fullmatch(cell.strip()) for row, cell in cells.items()}
    matches = {row: match for row, match in found.items() if match and readings(match["digits"])}
    typed = [match["digits"] for row, match in matches.items() if not isinstance(cells[row], ExactNumber)]
    marks = {"." if decimal is DecimalMark.POINT else ","} if decimal else set().union(*map(_decimal_marks, typed))
    # Where only the stored numbers of a workbook have decimals, they still show that a point marks those.
    marks = marks or {"." for row in matches if isinstance(cells[row], ExactNumber) and "." in cells[row]}
    grouped = {mark for digits in typed for mark in ".," if re.search(rf"\{mark}\d{{3}}[.,]\d", digits)}
    values = {}
    for row, match in matches.items():
        value, *as_thousands = readings(match["digits"])
        if as_thousands and not isinstance(cells[row], ExactNumber) and marks != {mark := match["digits"][-4]}:
            if not decimal and (mark not in grouped or mark in marks):
                raise InputError(
                    f"in row {row}, {mark!r} may mark thousands or decimals; pass --decimal point or --decimal comma"
                )
            value = as_thousands[0]
        values[row] = (-1 if match["sign"] in ("-", "\u2212") else 1) * value * float(f"1{match['power'] or ''}")
    units = {row: match["unit"] for row, match in matches.items() if match["unit"]}
    return _in_one_unit(values, units, column.name, unit or column.options.unit)


def unit_in_name(name: str) -> str | None:
    return found[1] if (found := re.search(r"[\W_]([cm]m)\W*$", name.casefold())) else None


def _decimal_marks(digits: str) -> set[str]:
    """The mark before a number's decimals, if it can be nothing else."""
    last = re.search(r"([.,])\d+$", digits)
    return {last[1]} if last and digits.count(last[1]) == 1 and len(readings(digits)) == 1 else set()


def _in_one_unit(values: dict[int, float], units: Mapping[int, str], name: str, told: str | None) -> NumberColumn:
    """Numbers without a unit are in the one that the user or the column's name gives, as in `size_mm`."""
    if not units:
        return NumberColumn(values, told or "")
    commonest = Counter(units.values()).most_common(1)[0][0]
    named = unit_in_name(name) if conversion(commonest, "mm") else None
    unit = told or named or commonest
    if not (told or named) and (bare := [row for row in values if row not in units]):
        # A few lengths with a unit are often the exceptions. Only millimetres of the usual size are taken on trust.
        is_usual = unit.casefold() == "mm" and median(map(values.__getitem__, units)) < 4 * median(values.values())
        if conversion(unit, "mm") and len(bare) >= len(units) and not is_usual:
            raise InputError(
                f"row {min(units)} is in {units[min(units)][:12]}, but row {bare[0]} and most others have no unit; "
                "name theirs, as in --unit mm"
            )
        warn_of_rows(bare, f"have no unit and are read as {unit[:12]} (--unit names another)", name)
    for row, own in units.items():
        if own.casefold() == unit.casefold():
            continue
        if (factor := conversion(own, unit)) is None:
            raise InputError(
                f"row {row} is in {own[:12]} and others are in {unit[:12]}; "
                "give all in one unit, or pass --type classes if these are codes"
            )
        values[row] = float(f"{values[row] * factor:.10g}")
    return NumberColumn(values, unit)
