"""Cut text into passages, into sentences, or into pieces of a given size.

A passage ends at any stop or line break, which suits every language. A sentence also runs on past an abbreviation or a
wrapped line, for rules and prompts that need a whole statement.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

STOPS = ".;!?"
PASSAGE_END = re.compile(rf"[{STOPS}]\s+|\n\s*")
# A piece ends at a paragraph if it can, else at a passage, and else at a word.
BREAKS = [re.compile(r"\n\s*\n\s*"), PASSAGE_END, re.compile(r"\s+")]

SENTENCE_END = re.compile(r"(?<![.!?])[.!?]++[\"')\]]*+(?=\s|$)|(?<=\w\w)\.(?=[A-Z][a-z]+\b)|\n(?:[ \t\r]*+\n)?")
# A line break after these only wraps the text, as does one between a long line and a small letter or a number.
LOOSE_END = re.compile(r"(?i)(?:,|\b(?:the|a|an|of|in|at|to|with|without|and|or|no|not|is|are))[ \t\r]*\Z")
LINE_GOES_ON = re.compile(r"[ \t]*(?:[a-zäöü(]|\d+(?:\.\d|[^\d.)]))")
WRAPPED_LINE = 50  # characters, at least
# A full stop after these does not end a sentence.
ABBREVIATION = re.compile(r"(?i)(?:\b(?:dr|mr|mrs|ms|vs|approx|ca|fig|bzw|ggf|evtl|bds|li|re)|(?<![\w-])[^\W\d_])\Z")
LIST_MARK = re.compile(r"\s*(?:\d{1,2}[.)](?!\d)|[-*•](?=\s))?\s*")


def passage_spans(text: str) -> list[tuple[int, int]]:
    """Each passage's start and end. Together they are the whole text."""
    return list(pairwise([0, *(found.end() for found in PASSAGE_END.finditer(text)), len(text)]))


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Each sentence's start and end, without the number or bullet of a list."""
    spans, start = [], _skip_list_mark(text, 0)
    for match in SENTENCE_END.finditer(text):
        if match.start() >= start and not _goes_on(text, match):
            spans.append((start, match.end()))
            start = _skip_list_mark(text, match.end())
    spans.append((start, len(text)))
    return [(start, start + len(text[start:end].rstrip())) for start, end in spans if _has_words(text[start:end])]


def split_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def _goes_on(text: str, end: re.Match[str]) -> bool:
    before = text[max(end.start() - WRAPPED_LINE, 0) : end.start()]
    if end[0] != "\n":
        return end[0] == "." and bool(ABBREVIATION.search(before))
    is_long = len(before) == WRAPPED_LINE and "\n" not in before
    return bool(LOOSE_END.search(before) or (is_long and LINE_GOES_ON.match(text, end.end())))


def _skip_list_mark(text: str, position: int) -> int:
    mark = LIST_MARK.match(text, position)
    return mark.end() if mark else position


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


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
