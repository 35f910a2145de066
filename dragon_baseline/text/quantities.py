"""Find the numbers in a report, in digits or in words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from dragon_baseline.text.lexicon import Lexicon
from dragon_baseline.text.report import TEN_TO_THE, Report

LONGEST_NUMBER = 12  # digits; longer ones are identifiers
PLAIN_NUMBER = re.compile(r"\d+[.,]?\d*|[.,]\d+")
# The whole part in groups of three, the mark between those, and any decimals after another mark.
GROUPED_NUMBER = re.compile(r"([1-9]\d{0,2}([.,'\u2019 \xa0\u2009\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
LISTED_NUMBERS = re.compile(r"[1-9]\d\d(,[1-9]\d\d)+")  # `120,130,140` can also be three numbers
POWER = re.compile(rf"(?:([\d.,]+) ?\D ?)??({TEN_TO_THE})|([\d.,]+)[eE]([-+]?\d+)")
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻\u2212", "0123456789--")
MOST_GROUPS = 4
COUNT_LINKS = {"van", "uit", "op", "of", "tot", "à"}  # as in `een van de 12` and `een of twee`


class WrittenNumber(NamedTuple):
    value: float
    start: int  # in characters
    end: int


@dataclass(frozen=True)
class Quantities:
    positions: list[int]  # index of the word
    values: np.ndarray
    units: list[str]  # the word that follows, past any further axes or the end of a range
    other_readings: list[tuple[float, int, int]]  # a value, and the indices of its first and last number

    def all_readings(self) -> list[tuple[float, int, int]]:
        return [(value, index, index) for index, value in enumerate(self.values.tolist())] + self.other_readings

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


def readings(digits: str) -> list[float]:
    """What a number in digits can mean. `1.250` gives 1.25 and then 1250, and `1.2.3` gives nothing."""
    values = [float(digits.replace(",", "."))] if PLAIN_NUMBER.fullmatch(digits) else []
    if grouped := GROUPED_NUMBER.fullmatch(digits):
        values.append(float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"))
    return values


def power_readings(digits: str) -> list[float]:
    """`1.2 x 10^4` gives 12000, and then 1.2, as the power may be part of the unit."""
    if not (found := POWER.fullmatch(digits)):
        return []
    exponent = int(found[4] or re.sub(r"[^\d-]", "", found[2][2:].translate(SUPERSCRIPTS)))
    factors = readings(found[1] or found[3] or "1")[:1]
    return [float(f"{factor}e{exponent}") for factor in factors] + factors * bool(found[1])


def find_numbers(text: str, *, in_words: bool = True) -> list[WrittenNumber]:
    """Each reading of each number in a plain text, with its place. `in_words` includes those such as `twelve`."""
    report = Report.as_written(text)
    found = find_quantities(report)
    return [
        WrittenNumber(value, start := int(report.starts[found.positions[first]]), start + len(word))
        for value, first, _ in found.all_readings()
        if (word := report.words[found.positions[first]])[-1].isdigit() or in_words
    ]


def find_quantities(report: Report) -> Quantities:
    if report not in _FOUND:
        _FOUND[report] = _find_quantities(report)
    return _FOUND[report]


_FOUND = WeakKeyDictionary[Report, Quantities]()  # several families of features ask for them


def _find_quantities(report: Report) -> Quantities:
    words, lexicon = [*report.lower, "", ""], report.lexicon
    found: dict[int, list[float]] = {}  # the readings at each position, the likeliest first
    for position, word in enumerate(report.lower):
        if word.isalpha() and word not in lexicon.numbers:
            continue
        if word[-1].isdecimal() or (word[0].isdecimal() and report.has_reading):
            if values := _read_digits(word, lexicon):
                found[position] = values
        elif word in lexicon.numbers and (word not in lexicon.articles or _is_count(words, position, lexicon)):
            value, tens = lexicon.numbers[word], position - 1 - (words[position - 1] == "-")
            if value < 10 and words[tens] in lexicon.numbers and tens in found and found[tens][0] in range(20, 100, 10):
                value += int(found.pop(tens)[0])  # twenty-one
            found[position] = [value]
    units: dict[int, str] = {}
    links = lexicon.axis_links | lexicon.range_links
    for position in reversed(found):
        linked = words[position + 1] in links and position + 2 in found
        units[position] = units[position + 2] if linked else words[position + 1]
    others = [(value, index, index) for index, values in enumerate(found.values()) for value in values[1:]]
    others += _spaced_groups(report, list(found)) if lexicon.version in (2, 3) else []
    likeliest = np.array([values[0] for values in found.values()], dtype=float)
    return Quantities(list(found), likeliest, [units[position] for position in found], others)


def _read_digits(word: str, lexicon: Lexicon) -> list[float]:
    """In a tagging task a word can also be `T2` or `4/10`, which gives nothing."""
    if word.isdecimal() and len(word) <= LONGEST_NUMBER:
        return [float(word)]
    if lexicon.version == 1:
        try:
            return [float(word.replace(",", "."))] if len(word) <= LONGEST_NUMBER else []
        except ValueError:
            return []
    values = readings(word) if sum(map(str.isdecimal, word)) <= LONGEST_NUMBER else []
    if lexicon.version > 3:
        if powers := power_readings(word):
            return powers
        if values and len(groups := word.split()) > 1:  # `650 700` may be two cells of a table
            return values + [value for group in groups for value in readings(group)[:1]]
    if len(values) == 2 and word[-4] == lexicon.thousands_mark:
        values.reverse()
    return values + (list(map(float, word.split(","))) if values and LISTED_NUMBERS.fullmatch(word) else [])


def _is_count(words: Sequence[str], position: int, lexicon: Lexicon) -> bool:
    """Whether an article means 1, which it does if it is set against another number."""
    following = words[position + 2 : position + 4]
    has_number = any(word.isdecimal() or lexicon.numbers.get(word, 0) > 1 for word in following)
    return has_number and words[position + 1] in COUNT_LINKS


def _spaced_groups(report: Report, positions: Sequence[int]) -> Iterator[tuple[float, int, int]]:
    """`245 500` is two words in versions 2 and 3, but can be one number."""
    for first, start in enumerate(positions):
        for last in range(first + 1, min(first + MOST_GROUPS, len(positions))):
            end = positions[last]
            if end - start != last - first or report.gaps[end] != " ":
                break
            yield from ((value, first, last) for value in readings(" ".join(report.words[start : end + 1])))
