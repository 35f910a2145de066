"""Find the numbers in a report, in digits or in words."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dragon_baseline.text.report import WORD, Report

_TO_TWENTY = (
    "nul een twee drie vier vijf zes zeven acht negen tien elf twaalf dertien veertien vijftien zestien "
    "zeventien achttien negentien",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen",
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce",
)
_DUTCH_TENS = "twintig dertig veertig vijftig zestig zeventig tachtig negentig honderd"
_ENGLISH_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"


def _number_words() -> dict[str, int]:
    values = {word: value for language in _TO_TWENTY for value, word in enumerate(language.split())}
    for language in (_DUTCH_TENS, _ENGLISH_TENS):
        values.update({word: 10 * tens for tens, word in enumerate(language.split(), start=2)})
    for tens in _DUTCH_TENS.split()[:-1]:
        for unit in _TO_TWENTY[0].split()[1:10]:
            values.update({f"{unit}{link}{tens}": values[tens] + values[unit] for link in ("en", "ën")})
    return {**values, "één": 1, "single": 1}


NUMBER_WORDS = _number_words()
LONGEST_NUMBER = 12  # digits; longer ones are identifiers
PLAIN_NUMBER = re.compile(r"\d+[.,]?\d*|[.,]\d+")
# The first groups, their mark, and decimals after another mark.
GROUPED_NUMBER = re.compile(r"([1-9]\d{0,2}([.,'\u2019 \xa0\u2009\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")


class WrittenNumber(NamedTuple):
    value: float
    start: int  # in characters
    end: int


@dataclass(frozen=True)
class Quantities:
    positions: list[int]  # index of the word
    values: np.ndarray
    units: list[str]  # the word that follows, past any further axes or the end of a range

    def ranks(self) -> np.ndarray:
        """Shaped [numbers, 3]: how many with the same unit are larger, come earlier and come later."""
        groups = defaultdict(list)
        for index, unit in enumerate(self.units):
            groups[unit].append(index)
        ranks = np.zeros((len(self.units), 3), dtype=int)
        for members in groups.values():
            values, order = self.values[members], np.arange(len(members))
            larger = len(members) - np.searchsorted(np.sort(values), values, side="right")
            ranks[members] = np.column_stack([larger, order, order[::-1]])
        return ranks


AXIS_LINKS = {"x", "\N{MULTIPLICATION SIGN}", "*", "bij", "by"}
RANGE_LINKS = {"-", "\N{EN DASH}", "tot", "to", "à", "bis"}


def readings(digits: str) -> list[float]:
    """What a number in digits can mean. `1.250` gives 1.25 and then 1250, and `1.2.3` gives nothing."""
    values = [float(digits.replace(",", "."))] if PLAIN_NUMBER.fullmatch(digits) else []
    if grouped := GROUPED_NUMBER.fullmatch(digits):
        values.append(float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"))
    return values


def find_numbers(text: str, *, in_words: bool = True) -> list[WrittenNumber]:
    """The numbers in a plain text, with their places. `in_words` includes those such as `twelve`."""
    spans = [found.span(2) for found in WORD.finditer(text.rstrip())]
    found = find_quantities(Report.from_words([text[start:end] for start, end in spans]))
    numbers = [
        WrittenNumber(value, *spans[at]) for at, value in zip(found.positions, found.values.tolist(), strict=True)
    ]
    return [number for number in numbers if in_words or text[number.end - 1].isdecimal()]


def find_quantities(report: Report) -> Quantities:
    words = [*report.lower, "", ""]
    found: dict[int, float] = {}
    for position, word in enumerate(report.lower):
        if word[-1].isdecimal() and len(word) <= LONGEST_NUMBER:
            try:
                found[position] = float(word.replace(",", "."))
            except ValueError:  # a word list may hold `T2` or `4/10` as one word
                continue
        elif word in NUMBER_WORDS:
            found[position] = NUMBER_WORDS[word]
            tens = position - 1 - (words[position - 1] == "-")
            if words[tens] in NUMBER_WORDS and found.get(tens) in range(20, 100, 10) and found[position] < 10:
                found[position] += found.pop(tens)  # twenty-one
    units: dict[int, str] = {}
    for position in reversed(found):
        linked = words[position + 1] in AXIS_LINKS | RANGE_LINKS and position + 2 in found
        units[position] = units[position + 2] if linked else words[position + 1]
    return Quantities(list(found), np.array(list(found.values()), dtype=float), [units[at] for at in found])
