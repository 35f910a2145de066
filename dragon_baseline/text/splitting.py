"""Cut text into passages, into sentences, or into pieces of a given size.

A passage ends at any stop or line break, which suits every language. A sentence also runs on past an abbreviation or a
wrapped line, for rules and prompts that need a whole statement.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from dragon_baseline.text.context import is_answer
from dragon_baseline.text.cues import word_list, words_of
from dragon_baseline.text.lexicon import find_language

STOPS = ".;!?"
PASSAGE_END = re.compile(rf"[{STOPS}]\s+|\n\s*")
# A piece ends at a paragraph if it can, else at a passage, and else at a word.
BREAKS = [re.compile(r"\n\s*\n\s*"), PASSAGE_END, re.compile(r"\s+")]

SENTENCE_END = re.compile(r"(?=[.!?\n])(?:(?<![.!?])[.!?]++[\"')\]]*+(?=\s|$)|(?<=\w\w)\.(?=[A-Z][a-z]+\b)|\n)")
# A full stop after these does not end a sentence.
ABBREVIATIONS = {
    "dr",
    "mr",
    "mrs",
    "nr",
    "ms",
    "vs",
    "approx",
    "ca",
    "fig",
    "bzw",
    "ggf",
    "evtl",
    "bds",
    "li",
    "re",
    "st",
    "art",
}
# What stands between two sentences: white space, and then perhaps the number or the bullet of a list.
BETWEEN = re.compile(r"(\s*)(\d{1,2}[.)](?!\d)|(?:[-*•\u2013]|--|\(\d{1,2}\))(?=\s))?\s*")
CELL_BORDER = re.compile(r" *[\t|] *| {3,}")
KEY = re.compile(r"[^\n:.]{1,40}:(?!\d)")
# Wrapped text has lines of at least this many characters. Shorter ones were ended on purpose.
NARROWEST_PAGE, SHORTEST_SCANNED_LINE = 32, 30
LONGEST_RUN_ON = 300  # characters, after which a full stop ends a sentence in any case
# These are function words, and yet can end a sentence.
LAST_WORDS = {
    "it",
    "there",
    "this",
    "patient",
    "report",
    "is",
    "zijn",
    "er",
    "op",
    "ist",
    "sind",
    "zu",
    "e",
    "d",
    "l",
    "o",
}


class Statement(NamedTuple):
    """A sentence. A question or a key stays with its answer: `Pneumothorax? No.`"""

    start: int
    text: str  # with a space for each full stop that only ends a scanned line
    breaks: int  # of lines, just before it
    mark: str  # the number or the bullet before it
    is_row: bool  # of a table


def passage_spans(text: str) -> list[tuple[int, int]]:
    """Each passage's start and end. Together they are the whole text."""
    return list(pairwise([0, *(found.end() for found in PASSAGE_END.finditer(text)), len(text)]))


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Each sentence's start and end, without the number or bullet of a list."""
    return [(own.start, own.start + len(own.text)) for own in find_statements(text)]


def split_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def find_statements(text: str, borders: Sequence[int] = ()) -> list[Statement]:
    """No sentence runs across one of the `borders`, which are in order."""
    page = _Page(text)
    return [one for start, end in pairwise([0, *borders, len(text)]) if start < end for one in page.split(start, end)]


class _Page:
    """What the whole text shows of how it was typed."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = text.split("\n")
        self.width = max(len(line.rstrip()) for line in self.lines)
        self._rows = self._find_rows() if "\t" in text or "|" in text or "   " in text else set()

    def split(self, start: int, end: int) -> list[Statement]:
        text, found = self.text, list[Statement]()
        between, breaks = BETWEEN.match(text, start, end), text.count("\n", max(start - 2, 0), start)
        for stop in [*SENTENCE_END.finditer(text, start, end), None]:
            assert between
            if stop and (stop.start() < between.end() or self._goes_on(stop, between.end(), end)):
                continue
            sentence = text[between.end() : stop.end() if stop else end].rstrip()
            breaks += between[1].count("\n")
            if any(map(str.isalnum, sentence)):
                own = Statement(between.end(), sentence, breaks, between[2] or "", self._is_row(between.end()))
                found.append(self._joined(found.pop(), own) if found and self._runs_on(found[-1], own) else own)
                breaks = 0
            between = BETWEEN.match(text, between.end() + len(sentence), end)
        return found

    def _line_at(self, position: int) -> str:
        start, end = self.text.rfind("\n", 0, position) + 1, self.text.find("\n", position)
        return self.text[start : end if end >= 0 else None].rstrip()

    def _find_rows(self) -> set[str]:
        """The lines that have as many cells as a line next to them. Wide gaps alone must part at least three."""
        lines = [line.rstrip() for line in self.lines if any(map(str.isalnum, line))]
        counts = [len(CELL_BORDER.findall(line.strip(" |"))) for line in lines]
        return {
            line
            for at, line in enumerate(lines)
            if counts[at] > ("\t" not in line and "|" not in line)
            and counts[max(at - 1, 0) : at + 2].count(counts[at]) > 1
        }

    def _is_row(self, position: int) -> bool:
        return bool(self._rows) and self._line_at(position) in self._rows

    def _goes_on(self, stop: re.Match[str], start: int, end: int) -> bool:
        if stop[0] != "\n":
            is_short = stop[0] == "." and _ends_in_abbreviation(self.text[max(stop.start() - 7, 0) : stop.start()])
            return is_short or self._is_row(stop.start())
        between = BETWEEN.match(self.text, stop.start(), end)
        assert between
        line, following = self._line_at(stop.start()), self.text[between.end() : min(between.end() + 200, end)]
        if between[1].count("\n") > 1 or not following or line in self._rows or self._is_row(between.end()):
            return False
        if between[2] and (between[2][-1] != ")" or self.text.count("(", start, stop.start()) == 0):
            return False
        last = words_of(line[-20:])[-1:]
        if line.endswith(",") or (line[-1:].isalpha() and _is_open(last[0], word_list("open"))):
            return True
        is_full = len(line) >= NARROWEST_PAGE and len(line) + len(following.split()[0]) + 8 > self.width
        if not following[0].isupper():
            return is_full or len(line) >= 50
        # A capital starts a sentence, unless all letters are capitals or it is a German noun.
        has_stop = bool(re.search(r"[.?]", following)) and not KEY.match(following)
        return is_full and has_stop and line[-1].isalpha() and (line.isupper() or self._is_german)

    @cached_property
    def _is_german(self) -> bool:
        return find_language(self.text[:5000].lower().split()) == "de"

    @cached_property
    def _has_capitals(self) -> bool:
        return bool(re.search(r"[.\n]\s*[A-Z]", self.text))

    def _runs_on(self, first: Statement, second: Statement) -> bool:
        text = first.text
        if second.mark or second.is_row or len(text) > LONGEST_RUN_ON:
            return False
        if text[-1] == "?":
            return is_answer(second.text.partition(",")[0])
        if text.endswith((":", ":.", ",.", "-.")):
            return not KEY.match(second.text) or text[-1] != ":"
        if text[-1] != ".":
            return False
        # OCR often puts a full stop at the end of every line.
        last = text[-20:-1].rpartition(" ")[2].lower()
        is_lower = second.text[0].islower() and len(text) >= SHORTEST_SCANNED_LINE and self._has_capitals
        return is_lower or (len(last) > 1 and _is_open(last) and last not in LAST_WORDS)

    def _joined(self, first: Statement, second: Statement) -> Statement:
        text = first.text[:-1] + " " if first.text[-1] == "." else first.text
        return first._replace(text=text + self.text[first.start + len(text) : second.start] + second.text)


@lru_cache(maxsize=50_000)
def _ends_in_abbreviation(text: str) -> bool:
    word = re.split(r"[^\w-]", text)[-1]
    return word.rpartition("-")[2].lower() in ABBREVIATIONS or (len(word) == 1 and word.isalpha())


def _is_open(word: str, others: frozenset[str] = frozenset()) -> bool:
    return word in word_list("function") or word in others


def split_text(text: str, fits: Callable[[str], bool], *, guess: int) -> Iterator[tuple[int, str]]:
    """Yield (start, piece) for pieces that fit and that together are the text. `guess` is a piece's length."""
    start = 0
    while start < len(text):
        length = guess
        while not fits(piece := _until_break(text, start, length)) and length > 1:
            length = int(0.85 * min(length, len(piece))) or 1
        yield start, piece
        start += len(piece)


def _until_break(text: str, start: int, length: int) -> str:
    piece = text[start : start + length]
    if start + length < len(text):
        for pattern in BREAKS:
            if ends := [found.end() for found in pattern.finditer(piece, length // 2)]:
                return piece[: ends[-1]]
    return piece
