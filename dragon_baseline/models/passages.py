"""The places in a report that can be evidence."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

SENTENCE_END = re.compile(r"(?<=[.;!?])\s+|\s*\n\s*")
WORD = re.compile(r"[^\W_]\S*")  # from a letter or digit, so that no evidence starts as a formula does
NUMBER = re.compile(r"(?<![\d.,])(\d+(?:[.,]\d+)?)(?: ?(?:%|[mc]m\b|m[lL]\b|kg\b|cc\b))?")
LONGEST_PASSAGE = 24  # words
TELLING_SHARE = 1 / 6  # of a report's words; to point at more says little
MOST_PHRASES = 8

Cells = Sequence[str]


class Place(NamedTuple):
    column: int  # among the text columns
    start: int
    end: int


def find_passages(cells: Cells) -> Iterator[Place]:
    """Sentences and lines, of which the long ones are cut."""
    for column, text in enumerate(cells):
        for start, end in pairwise([0, *(found.end() for found in SENTENCE_END.finditer(text)), len(text)]):
            if words := [found.span() for found in WORD.finditer(text, start, end)]:
                for part in np.array_split(np.array(words), math.ceil(len(words) / LONGEST_PASSAGE)):
                    yield Place(column, int(part[0, 0]), int(part[-1, 1]))


def find_phrases(cells: Cells, passage: Place) -> list[Place]:
    """Overlapping parts of a passage that makes up much of its report, and none of any other."""
    words = _words(cells, passage)
    length = math.ceil(TELLING_SHARE * sum(len(text.split()) for text in cells))
    return _runs(words, length, MOST_PHRASES) if len(words) > 1.5 * length else []


def find_halves(cells: Cells, phrase: Place) -> list[Place]:
    """Its first, middle and last half."""
    words = _words(cells, phrase)
    return _runs(words, math.ceil(len(words) / 2), 3) if len(words) > 1 else []


def find_number(cells: Cells, value: float) -> list[Place]:
    """Where the value stands, or else ten times as large or small, as in another unit."""
    numbers = [
        (float(found[1].replace(",", ".")), Place(column, *found.span()))
        for column, text in enumerate(cells)
        for found in NUMBER.finditer(text)
    ]
    for factors in ([1], [10, 0.1]):
        if same := [at for number, at in numbers if any(math.isclose(number * f, abs(value)) for f in factors)]:
            return same
    return []


def remove(cells: Cells, place: Place) -> list[str]:
    text = cells[place.column]
    return [*cells[: place.column], f"{text[: place.start]} {text[place.end :]}", *cells[place.column + 1 :]]


def keep_only(cells: Cells, place: Place) -> list[str]:
    """Beside a short question, if there is one, since a passage only answers that."""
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
