"""The places in a report that can be evidence."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dragon_baseline.text.quantities import find_numbers
from dragon_baseline.text.splitting import passage_spans
from dragon_baseline.text.units import unit_at

WORD = re.compile(r"[^\W_]\S*")  # from a letter or digit, so that no evidence starts as a formula does
LONGEST_PASSAGE = 24  # words
TELLING_SHARE = 1 / 6  # of a report's words; to point at more says little
MOST_PHRASES = 8

BETWEEN_COLUMNS = "\n\n"  # where offsets count in all text columns together

Cells = Sequence[str]


class Place(NamedTuple):
    column: int  # among the text columns
    start: int
    end: int

    def quote(self, cells: Cells) -> str:
        return cells[self.column][self.start : self.end]


def find_passages(cells: Cells) -> Iterator[Place]:
    """Sentences and lines, of which the long ones are cut."""
    for column, text in enumerate(cells):
        for start, end in passage_spans(text):
            if words := [found.span() for found in WORD.finditer(text, start, end)]:
                for part in np.array_split(np.array(words), math.ceil(len(words) / LONGEST_PASSAGE)):
                    yield Place(column, int(part[0, 0]), int(part[-1, 1]))


def find_phrases(cells: Cells, passage: Place) -> list[Place]:
    """Overlapping parts of a passage. Only a passage that makes up much of its report is cut further."""
    words = _words(cells, passage)
    length = math.ceil(TELLING_SHARE * sum(len(text.split()) for text in cells))
    return _runs(words, length, MOST_PHRASES) if len(words) > 1.5 * length else []


def find_halves(cells: Cells, phrase: Place) -> list[Place]:
    """The first, middle and last half of a phrase."""
    words = _words(cells, phrase)
    return _runs(words, math.ceil(len(words) / 2), 3) if len(words) > 1 else []


def find_number(cells: Cells, value: float) -> list[Place]:
    """Where the value stands, or else ten times as large or small, as in another unit."""
    numbers = [
        (value, Place(column, start, unit.end() if (unit := unit_at(text, end)) else end))
        for column, text in enumerate(cells)
        for value, start, end in find_numbers(text, in_words=False)
        if not text.endswith((".", ","), 0, start)  # the last group of 1.250.000 is no number of its own
    ]
    for factors in ([1], [10, 0.1]):
        if same := [at for number, at in numbers if any(math.isclose(number * f, abs(value)) for f in factors)]:
            return same
    return []


def find_quote(cells: Cells, quote: str) -> Place | None:
    starts = enumerate(text.find(quote) for text in cells)
    return next((Place(column, start, start + len(quote)) for column, start in starts if quote and start >= 0), None)


def remove(cells: Cells, place: Place) -> list[str]:
    text = cells[place.column]
    return [*cells[: place.column], f"{text[: place.start]} {text[place.end :]}", *cells[place.column + 1 :]]


def keep_only(cells: Cells, place: Place) -> list[str]:
    """A report of this passage alone. A short second column is kept, as it may be the question to answer."""
    return [
        text[place.start : place.end] if column == place.column else text * (len(text) < 400)
        for column, text in enumerate(cells)
    ]


def _words(cells: Cells, place: Place) -> list[Place]:
    return [Place(place.column, *found.span()) for found in WORD.finditer(cells[place.column], place.start, place.end)]


def _runs(words: Sequence[Place], length: int, most: int) -> list[Place]:
    """Runs of `length` words, spread evenly."""
    firsts = np.unique(np.linspace(0, len(words) - length, most).round().astype(int))
    return [words[first]._replace(end=words[first + length - 1].end) for first in firsts]
