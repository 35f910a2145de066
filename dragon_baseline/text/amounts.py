"""The measurements in a plain text, as values in the unit of a field."""

import re
from typing import NamedTuple

from dragon_baseline.text.measurements import Measurement, Time, find_measurements
from dragon_baseline.text.quantities import Quantities, find_quantities, power_readings
from dragon_baseline.text.report import TEN_TO_THE, Report
from dragon_baseline.text.units import conversion, measure_of

PART_LINKS = {"/", "of", "out of", "van", "van de", "von", "de", "sur", "su"}
MINUS = re.compile(r"(?:^|[:=(]|[^\W\d_] ) ?[-\N{MINUS SIGN}]$")
IN_NAME = re.compile(r"(?:[^\W\d_]|#)$")  # stands before the digits of `T2` or `#3`
# A unit such as `x10^9/L` or `/µL`: a count, in a volume.
COUNT_IN = re.compile(rf"[x\u00d7*]? ?({TEN_TO_THE})? ?/ ?([^\W\d_]+3?)")


class Amount(NamedTuple):
    value: float  # in the field's unit
    start: int
    end: int
    written: str  # for a model to choose by
    has_unit: bool
    is_total: bool = False  # it is the 20 of `3 of 20`
    time: Time = Time.CURRENT
    owner: tuple[int, int] = (0, 0)  # the characters that say what was measured


def find_amounts(text: str, unit: str) -> list[Amount]:
    """Of several axes or of a range, the largest counts. A number in a unit of another quantity is left out."""
    report = Report.as_written(text)
    quantities, amounts = find_quantities(report), list[Amount]()
    ends = [start + len(word) for start, word in zip(report.starts.tolist(), report.words, strict=True)]
    for measurement in find_measurements(report, quantities):
        written_unit = measurement.unit
        for numbers in _separate(report, quantities, measurement, has_ranges=bool(unit)):
            start, end = int(report.starts[quantities.positions[numbers[0]]]), ends[quantities.positions[numbers[-1]]]
            if IN_NAME.search(text[max(start - 1, 0) : start]):
                continue
            if unit and text[end:].lstrip().casefold().startswith(unit.casefold()) and not measure_of(unit):
                written_unit = unit
            if (factor := conversion(written_unit, unit) if unit and written_unit else 1.0) is None:
                continue
            largest = max(numbers, key=quantities.values.__getitem__)
            digits = report.words[quantities.positions[largest]]
            value = _count(digits, text[end:], unit) or float(quantities.values[largest]) * factor
            value *= -1 if MINUS.search(text[:start]) else 1
            link = re.sub(r"\(\d+\)", "", text[amounts[-1].end : start]).strip(" ()").lower() if amounts else ""
            owner = measurement.owner
            amounts.append(
                Amount(
                    float(f"{value:.10g}") if factor == 1 else float(f"{value:.6g}"),
                    start,
                    end,
                    f"{'-' * (value < 0)}{digits} {written_unit}".strip(),
                    bool(written_unit or (unit and COUNT_IN.match(text, end))),
                    link in PART_LINKS and amounts[-1].value <= value,
                    measurement.time,
                    (int(report.starts[owner[0]]), ends[owner[-1]]) if owner else (0, 0),
                )
            )
    return amounts


def _separate(report: Report, quantities: Quantities, measurement: Measurement, *, has_ranges: bool) -> list[range]:
    """For a count, the numbers of `3-4` stand apart, as they may be a date or a score."""
    numbers = measurement.numbers
    is_range = len(numbers) > 1 and report.lower[quantities.positions[numbers[1]] - 1] in report.lexicon.range_links
    return [range(at, at + 1) for at in numbers] if is_range and not has_ranges else [numbers]


def _count(digits: str, after: str, unit: str) -> float | None:
    """In `5.4 x 10^9/L` the power is part of the unit. So the value is 5.4, or that in the field's own unit."""
    powers, written = power_readings(digits), COUNT_IN.match(after)
    wanted = COUNT_IN.fullmatch(unit)
    if not written or not (powers or wanted):
        return None
    if not wanted:
        return powers[-1]
    scale = power_readings(wanted[1])[0] if wanted[1] else 1.0
    whole = powers[0] if powers else None
    return whole and whole / scale / (conversion(written[2], wanted[2]) or 1.0)
