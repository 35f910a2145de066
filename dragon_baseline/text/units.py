"""Units of measurement: find them after a number, and convert between them."""

import re
from functools import lru_cache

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


def unit_at(text: str, position: int) -> re.Match[str] | None:
    return found if (found := UNIT.match(text, position)) and measure_of(found[1]) else None


@lru_cache(maxsize=10_000)
def measure_of(unit: str) -> tuple[tuple[str, ...], float] | None:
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
    one, other = measure_of(written), measure_of(wanted)
    if one and other:
        return one[1] / other[1] if one[0] == other[0] else None
    return 1.0 if wanted.casefold().startswith(written.casefold()) else None
