"""Tie a phrase in a reply back to its place in the report."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

# Letters with their combining accents, a whole number with its decimals, or one sign.
PIECE = re.compile(r"(?:[^\W\d_][\u0300-\u036f]*)+|\d+(?:[.,]\d+)*|\S")
EDGE_SIGNS = {*".,;:!?\"'"}


class PhraseMatch(NamedTuple):
    start: int
    end: int
    exact: bool  # text[start:end] is the phrase, letter for letter


class Finder:
    """Finds phrases in one text, as whole words: `5 mm` is in neither `15 mm` nor `2,5 mm`.

    Case, accents, spacing and a closing full stop may differ. A phrase of which only a part is there is not found.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._pieces = list(PIECE.finditer(text))
        self._folded = [_fold(piece[0]) for piece in self._pieces]

    def find(self, phrase: str) -> PhraseMatch | None:
        """The first exact match, or else the first."""
        return min(self.find_all(phrase), key=lambda match: not match.exact, default=None)

    def find_all(self, phrase: str) -> list[PhraseMatch]:
        words = [_fold(word) for word in PIECE.findall(phrase)]
        found = list(self._occurrences(words, phrase))
        if not found and len(words) > 1 and words[-1] in EDGE_SIGNS:
            found = list(self._occurrences(words[:-1], phrase))
        return found

    def _occurrences(self, words: list[str], phrase: str) -> Iterator[PhraseMatch]:
        for first, word in enumerate(self._folded if words else []):
            if word == words[0] and self._folded[first : first + len(words)] == words:
                start, end = self._pieces[first].start(), self._pieces[first + len(words) - 1].end()
                yield PhraseMatch(start, end, self.text[start:end] == phrase)


def _fold(word: str) -> str:
    return "".join(sign for sign in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(sign))
