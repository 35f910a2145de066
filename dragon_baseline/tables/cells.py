"""What people type in a cell for yes, no and a number."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.tables.table import fold

YES = {
    *("yes", "y", "true", "t", "1", "1.0", "+", "x", "positive", "pos", "present"),
    *("ja", "j", "waar", "wahr", "positief", "positiv", "aanwezig", "oui", "vrai", "si", "sí"),
}
NO = {
    *("no", "n", "false", "f", "0", "0.0", "-", "negative", "neg", "absent"),
    *("nee", "nein", "onwaar", "falsch", "negatief", "negativ", "afwezig", "non", "faux"),
}
NO_NUMBER = {"", "-", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nvt", "n.v.t.", "unknown", "onbekend"}
NUMBER = re.compile(
    r"([-+\u2212]?)\s*(\d[\d.,]*|[.,]\d+)(e[-+]?\d{1,2})?\s*((?:[^\W\d]|[%°/])[^\s,;|]*)?", re.IGNORECASE
)
GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*")  # 1,234 can mean 1234 or 1.234


def read_yes_no(cell: str) -> bool | None:
    word = fold(cell).removesuffix(".")
    return True if word in YES else False if word in NO else None


class NumberColumn(NamedTuple):
    values: dict[int, float]  # by row; a cell that says there is no number is left out
    unit: str


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def read_numbers(cells: Mapping[int, str]) -> NumberColumn:
    """Cells by row. The column as a whole tells what its commas and points mean."""
    found = {row: NUMBER.fullmatch(cell.strip()) for row, cell in cells.items() if fold(cell) not in NO_NUMBER}
    if odd := [row for row, match in found.items() if not match]:
        raise InputError(f"row {odd[0]} is not one number ({len(odd)} such rows); mend or empty it")
    matches = {row: match for row, match in found.items() if match}
    units = {match[4].casefold(): (row, match[4]) for row, match in reversed(matches.items()) if match[4]}
    if len(units) > 1:
        (first, one), (second, other) = sorted(units.values())[:2]
        raise InputError(f"row {first} is in {one[:12]} and row {second} in {other[:12]}; give all in one unit")
    digits = {row: match[2] for row, match in matches.items()}
    sure = {mark for text in digits.values() if not GROUPED.fullmatch(text) for mark in re.findall(r"([.,])\d+$", text)}
    values = {}
    for row, match in matches.items():
        plain = _plain(match[2], sure, row)
        if not re.fullmatch(r"\d*\.?\d*", plain):
            raise InputError(f"row {row} is not one number; mend or empty it")
        values[row] = float(match[1].replace("\u2212", "-") + plain + (match[3] or ""))
    return NumberColumn(values, next(iter(units.values()), (0, ""))[1])


def _plain(digits: str, sure: set[str], row: int) -> str:
    """`sure` holds the decimal marks that other cells leave no doubt about."""
    if grouped := GROUPED.fullmatch(digits):
        mark = grouped[1]
        if digits.count(mark) > 1:
            return digits.replace(mark, "")
        if sure != {mark} and (mark == "," or sure):
            raise InputError(f"in row {row}, {mark!r} may mark thousands or decimals; write it without, or add a zero")
    whole, fraction = re.fullmatch(r"(.*?)(?:[.,](\d*))?", digits).groups()  # type: ignore[union-attr]
    return f"{re.sub('[.,]', '', whole) if GROUPED.fullmatch(whole) else whole}.{fraction or ''}"
