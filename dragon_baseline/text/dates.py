"""The dates that a report writes, in ISO form and as precise as the report is."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from dragon_baseline.errors import InputError
from dragon_baseline.text.lexicon import TEXT_VERSION, lexicon_for
from dragon_baseline.text.units import unit_at

MONTH_NAMES = (
    "jan january januar januari enero janvier janv|feb february februar februari febrero février févr"
    "|mar march mär märz mrt mrz maart marzo mars|apr april abril avril|may mai mei mayo|jun june juni junio juin"
    "|jul july juli julio juillet|aug august augustus agosto août|sep sept september septiembre septembre"
    "|oct october okt oktober octubre octobre|nov november noviembre novembre"
    "|dec december dez dezember diciembre décembre"
)
MONTHS = {name: number for number, names in enumerate(MONTH_NAMES.split("|"), start=1) for name in names.split()}
NEAR_DAYS = {"today": 0, "vandaag": 0, "heute": 0, "hoy": 0, "aujourd'hui": 0, "tomorrow": 1}
NEAR_DAYS |= dict.fromkeys(["yesterday", "gisteren", "gister", "gestern", "ayer"], -1)
NEAR_DAYS |= dict.fromkeys(["day before yesterday", "eergisteren", "vorgestern", "anteayer", "avant-hier"], -2)
PERIODS = {
    "days": "da[yg]|tag|día|jour",
    "weeks": "wee?k|wk|woche|sema",
    "months": "mon|maand|mnd|mes|mois",
    "years": "[yja]",
}
COUNTS = {**lexicon_for("en", TEXT_VERSION).numbers, "een": 1, "einem": 1, "einer": 1, "dos": 2, "tres": 3}
COUNTS |= {"a": 1, "un": 1, "una": 1, "une": 1, "deux": 2, "trois": 3}
CLEAR_MAJORITY = 0.9  # of a table's dates that show their order; the others may be typing errors
YEARS_AHEAD = 10  # that a year of two digits may lie in the future

_MONTH, _YEAR = rf"(?P<name>{'|'.join(sorted(MONTHS, key=len, reverse=True))})\b\.?", r"(?:19|20)\d\d"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|ste|de|e|\.)?"
_PERIOD = (
    r"(?P<period>days?|dag(?:en)?|tag(?:en)?|días?|jours?|weeks?|wks|wkn|mnd|weken|wochen?|semanas?|semaines?|months?"
    r"|maand(?:en)?|monat(?:en)?|mes(?:es)?|mois|years?|jaar|jaren|jahr(?:en)?|años?|ans?)"
)
# Where two of these overlap, the first counts.
SPELLINGS = [
    re.compile(rf"(?<!\w)(?<!\d[.,/])(?:{pattern})(?!\w|[.,/]\d)", re.IGNORECASE)
    for pattern in (
        rf"(?P<year>{_YEAR})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?:T[\d:]+)?",
        rf"(?P<one>\d\d?)(?P<mark> ?[-/] ?|\. ?)(?P<other>\d\d?)(?P=mark)(?P<year>{_YEAR}|'?\d\d)",
        rf"{_DAY}(?:\s(?:of|de)\s|[-/\s]?){_MONTH}(?:,?\s(?:de\s)?(?=\W?\d\d\b(?!:\d)|{_YEAR})|[-/])(?P<year>\W?\d\d|{_YEAR})",
        rf"{_MONTH}\s{_DAY},?\s(?P<year>{_YEAR})",
        rf"{_MONTH}(?:\s(?:of|de|van)\s|,?\s|[-/])(?P<year>{_YEAR}|['\u2019]\d\d)",
        rf"(?P<month>\d\d?)[-/](?P<year>{_YEAR})",
        rf"(?P<year>{_YEAR})-(?P<month>\d\d)",
        rf"{_DAY}\s(?:of\s|de\s)?(?!(?-i:may|mar))(?P<name>{'|'.join(MONTHS)})",
        rf"(?!(?-i:may|mar)){_MONTH}\s(?P<day>\d\d?)(?:st|nd|rd|th)?",
        rf"(?P<count>\w+)\s{_PERIOD}\s(?:ago|back|geleden|terug)",
        rf"(?:vor|hace|il y a)\s(?P<count>\w+)\s{_PERIOD}",
        rf"(?:last|vorige?|afgelopen|letzte[ns]?)\s{_PERIOD}",
        rf"(?P<near>{'|'.join(sorted(NEAR_DAYS, key=len, reverse=True))})",
        rf"(?P<year>{_YEAR})",
    )
]


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


class WrittenDate(NamedTuple):
    value: str  # such as 2021-03-03, 2021-03 or 2021
    start: int
    end: int
    order: DateOrder | None = None  # that it is read in, if it is all numerals
    is_ambiguous: bool = False  # it also has a reading in the other order


def find_dates(text: str, today: date | None = None, order: DateOrder | None = None) -> list[WrittenDate]:
    """`today` is the report's own date. Without an `order`, a date such as 03/04/2021 is there in both."""
    dates, taken = list[WrittenDate](), set[int]()
    for found in (found for spelling in SPELLINGS for found in spelling.finditer(text)):
        unit = unit_at(text, found.end())
        is_amount = unit and found[0][-1].isdigit() and (len(unit[1]) > 1 or found[0].isdigit())
        if is_amount or not taken.isdisjoint(range(*found.span())):
            continue
        taken.update(range(*found.span()))
        readings = dict(_readings(found.groupdict(), today))
        is_ambiguous = len(readings) > 1
        dates += [
            WrittenDate(value, *found.span(), own, is_ambiguous)
            for own, value in readings.items()
            if not is_ambiguous or order in (None, own)
        ]
    return sorted(dates, key=lambda one: one.start)


def _readings(parts: dict[str, str], today: date | None) -> Iterator[tuple[DateOrder | None, str]]:
    if "near" in parts or "period" in parts:
        yield from [(None, value)] if today and (value := _counted_from(today, parts)) else []
        return
    year, orders = _year(parts.get("year"), today), dict[DateOrder | None, tuple[str | int | None, str | None]]()
    if "one" not in parts or int(parts["one"]) == int(parts["other"]):
        month = MONTHS.get(parts["name"].lower()) if "name" in parts else parts.get("month") or parts.get("one")
        orders[None] = month, parts.get("day") or parts.get("one")
    else:
        orders[DateOrder.DAY_FIRST] = parts["other"], parts["one"]
        if "." not in parts["mark"] or int(parts["other"]) > 12:  # dots go with the day first
            orders[DateOrder.MONTH_FIRST] = parts["one"], parts["other"]
    for order, (month, day) in orders.items():
        with suppress(ValueError):
            if year:
                yield order, date(year, int(month or 1), int(day or 1)).isoformat()[: 10 if day else 7 if month else 4]
            elif today and month and day:  # Reports mostly look back, so a day far ahead is last year's.
                own = date(today.year, int(month), int(day))
                yield order, (own - relativedelta(years=own > today + relativedelta(months=3))).isoformat()


def _year(written: str | None, today: date | None) -> int | None:
    if not written or len(written) == 4:
        return int(written) if written else None
    last = (today or date.today()).year + YEARS_AHEAD
    return last - (last - int(written[-2:])) % 100


def _counted_from(today: date, parts: dict[str, str]) -> str | None:
    """`Three weeks ago` gives a day, and `three months ago` only a month."""
    if "near" in parts:
        return (today + relativedelta(days=NEAR_DAYS.get(parts["near"].lower(), 0))).isoformat()
    written = parts.get("count", "1").lower()
    if not (count := int(written) if written.isdecimal() and len(written) < 3 else COUNTS.get(written)):
        return None
    period = next(name for name, start in PERIODS.items() if re.match(start, parts["period"], re.IGNORECASE))
    earlier = today - count * relativedelta(**{period: 1})
    return earlier.isoformat()[: {"months": 7, "years": 4}.get(period, 10)]


def find_date_order(texts: Iterable[str], usual: DateOrder | None = None) -> DateOrder | None:
    """The order that the dates in these texts show, or else the `usual` one. None if no date needs one."""
    shown, is_needed = Counter[DateOrder](), False
    for found in (found for text in texts for found in SPELLINGS[1].finditer(text)):
        orders = [order for order, _ in _readings(found.groupdict(), None) if order]
        shown.update(orders if len(orders) == 1 and not unit_at(found.string, found.end()) else [])
        is_needed |= len(orders) > 1
    if shown and max(shown.values()) >= CLEAR_MAJORITY * shown.total():
        return shown.most_common(1)[0][0]
    if is_needed and (shown or not usual):
        cause = "have both the day and the month first" if shown else "could have the day or the month first"
        raise InputError(f"its dates, such as 03/04/2024, {cause}; add --date-order dmy or mdy")
    return usual
