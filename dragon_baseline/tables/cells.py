"""What people type in a cell for a class, for yes and no, and for a number."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from enum import StrEnum
from functools import lru_cache
from statistics import median
from typing import NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.tables.table import ExactNumber, fold, list_rows, warn_of_rows
from dragon_baseline.text.quantities import readings

YES = {
    *("yes", "y", "true", "t", "1", "+", "x", "positive", "pos", "present", "checked", "detected", "☑", "☒", "✓", "✔"),
    *("ja", "j", "waar", "wahr", "positief", "positiv", "aanwezig", "oui", "vrai", "si", "sí"),
}
NO = {
    *("no", "n", "false", "f", "0", "-", "negative", "neg", "absent", "unchecked", "not detected", "not present", "☐"),
    *("nee", "nein", "onwaar", "falsch", "negatief", "negativ", "afwezig", "non", "faux"),
}
NO_NUMBER = {
    *("", "-", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nvt", "n.v.t.", "unknown", "onbekend"),
    *("not stated", "not reported", "not mentioned"),
}
NUMBER = re.compile(
    r"(?P<sign>[-+\u2212]?)\s*(?P<digits>[.,]\d+|\d(?:[\d.,]|['\u2019\s](?=\d{3}))*)(?P<power>e[-+]?\d{1,2})?\s*"
    # What follows the first number of `12x8`, `8140/3` or `1p19q` is no unit. `x10^9/l`, `/10hpf` and `m2` are units.
    r"(?![x\xd7](?!10[\^e*\u2070-\u2079\xb2\xb3])\d|/[\d.,]+$|[a-ln-wyz]\d)(?P<unit>(?:[^\W\d]|[%°/\xd7])[^\s,;|]*)?",
    re.IGNORECASE,
)
# Question marks, and the errors of a spreadsheet's formulas. `NA` and `unknown` can be real classes.
NO_LABEL = re.compile(r"\?+|#(?:n/a|n/b|nv|value!|waarde!|wert!|ref!|name\?|num!|null!|div/0!)")
MILLIMETRES = {"mm": 1, "cm": 10, "m": 1000}


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


@lru_cache(maxsize=4096)
def class_key(cell: str) -> str:
    """The same for all ways to type one class: `Mild` and `mild.`, `1` and `1.0`, `3+4` and `3 + 4`."""
    key = re.sub("[\uff01-\uff5e]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), fold(cell))
    key = re.sub(r"(?<=\d) ?([-+/]) ?(?=\d)", r"\1", re.sub("[\u2010-\u2015\u2212]", "-", key))
    return re.sub(r"^(-?(?:0|[1-9]\d*))[.,]00?$|^([^.]+)\.$", r"\1\2", key)


def is_missing(cell: str, marks: Collection[str] = ()) -> bool:
    """Whether a cell gives no label: it is empty, a question mark, or one of the user's own marks."""
    key = class_key(cell)
    return not key or NO_LABEL.fullmatch(key) is not None or key in map(class_key, marks)


def is_not_stated(cell: str) -> bool:
    """Whether a cell among numbers says that the report gives none."""
    return fold(cell) in NO_NUMBER and not is_missing(cell)


def read_yes_no(cell: str) -> bool | None:
    # Forms write the code before the answer, as in `1 - Yes`.
    word = re.sub(r"^\d ?[-=:,.)] ?(?=[a-z])", "", class_key(cell))
    return True if word in YES else False if word in NO else None


def find_yes_no(keys: Collection[str]) -> dict[str, bool] | None:
    """What each class of a column means, if all are words for yes and no. Access writes yes as -1."""
    meanings = {key: read_yes_no(key) for key in keys}
    if set(keys) == {"-1", "1"}:
        meanings["-1"] = False
    elif "-1" in keys and "1" not in keys:
        meanings["-1"] = True
    return None if None in meanings.values() else {key: bool(meaning) for key, meaning in meanings.items()}


class NumberColumn(NamedTuple):
    values: dict[int, float]  # by row; a cell that says there is no number is left out
    unit: str


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def read_numbers(
    cells: Mapping[int, str], name: str = "", *, decimal: DecimalMark | None = None, unit: str | None = None
) -> NumberColumn:
    """Read cells by row. The column as a whole tells what its commas and points mean, and which unit it is in."""
    found = {row: NUMBER.fullmatch(cell.strip()) for row, cell in cells.items() if fold(cell) not in NO_NUMBER}
    matches = {row: match for row, match in found.items() if match and readings(match["digits"])}
    if odd := [row for row in found if row not in matches]:
        raise InputError(
            f"row {odd[0]} is not one number ({len(odd)} such rows: {list_rows(odd)}); mend or empty it, "
            "name its mark with --missing, or pass --type classes"
        )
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
    return _in_one_unit(values, {row: match["unit"] for row, match in matches.items() if match["unit"]}, name, unit)


def _decimal_marks(digits: str) -> set[str]:
    """The mark before a number's decimals, if it can be nothing else."""
    last = re.search(r"([.,])\d+$", digits)
    return {last[1]} if last and digits.count(last[1]) == 1 and len(readings(digits)) == 1 else set()


def _in_one_unit(values: dict[int, float], units: Mapping[int, str], name: str, told: str | None) -> NumberColumn:
    """Numbers without a unit are in the one that the user or the column's name gives, as in `size_mm`."""
    if not units:
        return NumberColumn(values, told or "")
    commonest = Counter(units.values()).most_common(1)[0][0]
    named = re.search(r"[\W_]([cm]m)\W*$", name.casefold()) if commonest.casefold() in MILLIMETRES else None
    unit = told or (named[1] if named else commonest)
    if not (told or named) and (bare := [row for row in values if row not in units]):
        # A few lengths with a unit are often the exceptions. Only millimetres of the usual size are taken on trust.
        is_usual = unit.casefold() == "mm" and median(map(values.__getitem__, units)) < 4 * median(values.values())
        if unit.casefold() in MILLIMETRES and len(bare) >= len(units) and not is_usual:
            raise InputError(
                f"row {min(units)} is in {units[min(units)][:12]}, but row {bare[0]} and most others have no unit; "
                "name theirs, as in --unit mm"
            )
        warn_of_rows(bare, f"have no unit and are read as {unit[:12]} (--unit names another)", name)
    for row, own in units.items():
        if own.casefold() == unit.casefold():
            continue
        if not {own.casefold(), unit.casefold()} <= MILLIMETRES.keys():
            raise InputError(
                f"row {row} is in {own[:12]} and others are in {unit[:12]}; "
                "give all in one unit, or pass --type classes if these are codes"
            )
        values[row] = round(values[row] * MILLIMETRES[own.casefold()] / MILLIMETRES[unit.casefold()], 9)
    return NumberColumn(values, unit)
