"""Units of measurement: find them after a number, and convert between them."""

import re
from typing import NamedTuple

from dragon_baseline.text.quantities import WrittenNumber, find_numbers

# For each quantity, the size of each unit and its spellings in lower case. A name may have a plural ending.
UNITS: dict[str, dict[float, str]] = {
    "length": {
        1e-3: "µm um micron micrometer micrometre",
        1: "mm millimeter millimetre milímetro millimètre",
        10: "cm centimeter centimetre zentimeter centímetro centimètre",
        25.4: "inch",
        1000: "m meter metre",
    },
    "volume": {1e-3: "µl ul mm3", 1: "ml cc cm3 milliliter millilitre", 100: "dl", 1000: "l liter litre"},
    "mass": {
        1e-12: "pg",
        1e-9: "ng",
        1e-6: "µg ug mcg microgram",
        1e-3: "mg milligram",
        1: "g gr gm gram gramm gramme gramo",
        453.59237: "lb lbs pound",
        1000: "kg kilo kilogram kilogramm",
    },
    "amount": {1e-12: "pmol", 1e-9: "nmol", 1e-6: "µmol umol micromol", 1e-3: "mmol", 1: "mol"},
    "time": {
        1 / 86_400_000: "ms msec",
        1 / 86_400: "s sec second",
        1 / 1440: "min minute minuten minuut minuto",
        1 / 24: "h hr hrs hour uur stunde hora heure",
        1: "day dag tag día jour",
        7: "wk week weken woche semana semaine",
        365.25 / 12: "month maand monat mes mois",
        365.25: "yr yrs year jaar jaren jahr año ans",
    },
    "pressure": {1: "mmhg", 7.50062: "kpa"},
    "share": {1: "% percent procent prozent"},
}
_BY_SPELLING = {
    (spelling + ending).casefold(): (quantity, size)
    for quantity, units in UNITS.items()
    for size, spellings in units.items()
    for spelling in spellings.split()
    for ending in (("", "s", "es", "e", "n", "en") if len(spelling) > 2 else ("",))
}
UNIT = re.compile(r"[ -]?(%|°? ?[^\W\d_]+[23]?(?: ?/ ?[^\W\d_]+[23]?)*)")
AXIS_LINKS = {"x", "\N{MULTIPLICATION SIGN}", "*", "by", "bij"}
RANGE_LINKS = {"-", "\N{EN DASH}", "to", "tot", "bis", "à"}
PART_LINKS = {"/", "of", "out of", "van", "van de", "von", "de", "sur", "su"}
MINUS = re.compile(r"(?:^|[:=(]|[^\W\d_] ) ?[-\N{MINUS SIGN}]$")


class Amount(NamedTuple):
    value: float  # in the field's unit
    start: int
    end: int
    written: str  # for a model to choose by
    has_unit: bool
    is_total: bool = False  # it is the 20 of `3 of 20`


def unit_at(text: str, position: int) -> re.Match[str] | None:
    return found if (found := UNIT.match(text, position)) and _measure(found[1]) else None


def find_amounts(text: str, unit: str) -> list[Amount]:
    """Of several axes or of a range, the largest counts. A number in a unit of another quantity is left out."""
    amounts: list[Amount] = []
    for group in _linked(text, unit):
        start, end = group[0].start, group[-1].end
        written_unit = found[1] if (found := unit_at(text, end)) else ""
        if unit and text[end:].lstrip().casefold().startswith(unit.casefold()) and not _measure(unit):
            written_unit = unit
        factor = conversion(written_unit, unit) if unit and written_unit else 1.0
        if factor is None:
            continue
        largest = max(group, key=lambda number: number.value)
        value = largest.value * factor * (-1 if MINUS.search(text[:start]) else 1)
        written = f"{'-' * (value < 0)}{text[largest.start : largest.end]} {written_unit}".strip()
        link = re.sub(r"\(\d+\)", "", text[amounts[-1].end : start]).strip(" ()").lower() if amounts else ""
        is_total = link in PART_LINKS and amounts[-1].value <= value
        value = float(f"{value:.10g}") if factor == 1 else float(f"{value:.6g}")
        amounts.append(Amount(value, start, end, written, bool(written_unit), is_total))
    return amounts


def _linked(text: str, unit: str) -> list[list[WrittenNumber]]:
    """The numbers, with those of `3 x 2 cm` or `3-4 cm` together. Digits within a name, such as `T2`, are none."""
    groups: list[list[WrittenNumber]] = []
    end = 0
    # Of the readings of a number the likeliest comes first, and `245 500` is taken for one number.
    for number in sorted(find_numbers(text), key=lambda number: (number.start, -number.end)):
        if number.start < end:
            continue
        end = number.end
        link = text[groups[-1][-1].end : number.start].strip().lower() if groups else None
        if link in AXIS_LINKS or (unit and link in RANGE_LINKS):
            groups[-1].append(number)
        elif not re.search(r"(?:[^\W\d_]|#)$", text[: number.start]):
            groups.append([number])
    return groups


def _measure(unit: str) -> tuple[tuple[str, ...], float] | None:
    """The quantities and the size of a unit such as `cm` or `ng/mL`, if it is known."""
    parts = [_BY_SPELLING.get(part.strip().casefold().replace("³", "3")) for part in unit.split("/")]
    known = [part for part in parts if part]
    if len(known) < len(parts):
        return None
    size = known[0][1]
    for _, divisor in known[1:]:
        size /= divisor
    return tuple(quantity for quantity, _ in known), size


def conversion(written: str, wanted: str) -> float | None:
    """The factor from one unit to another, or None if they measure different things."""
    one, other = _measure(written), _measure(wanted)
    if one and other:
        return one[1] / other[1] if one[0] == other[0] else None
    return 1.0 if wanted.casefold().startswith(written.casefold()) else None
