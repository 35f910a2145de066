"""Go between entities as spans of characters and a tag for each word."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from dragon_baseline.task.spans import Span

# As DRAGON splits words: at signs, and between letters and digits.
WORD = re.compile(r"(?:[^\W\d_][\u0300-\u036f]*)+|\d+|\S")


class Words(NamedTuple):
    words: list[str]
    starts: list[int]
    ends: list[int]

    @classmethod
    def of(cls, text: str) -> "Words":
        found = list(WORD.finditer(text))
        return cls([word[0] for word in found], [word.start() for word in found], [word.end() for word in found])

    def to_words(self, span: Span) -> Span:
        """An entity that ends within a word takes all of it."""
        return Span(span.type, bisect_right(self.ends, span.start), bisect_left(self.starts, span.stop))

    def to_characters(self, span: Span) -> Span:
        return Span(span.type, self.starts[span.start], self.ends[span.stop - 1])

    def tags(self, spans: Sequence[Span]) -> list[list[str]]:
        """For each word, the tags of the character spans that it lies in."""
        tags: list[dict[str, str]] = [{} for _ in self.words]
        for name, start, stop in sorted(map(self.to_words, spans), key=lambda span: (span.start, -span.stop)):
            for word in range(start, stop):
                tags[word].setdefault(name, f"{'B' if word == start else 'I'}-{name}")
        return [list(own.values()) or ["O"] for own in tags]
