"""A sentence with its terms and clauses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from dragon_baseline.lunguage.lexicon import STRUCTURE, WORD, Lexicon, Match, listed, wordings

VERBS = set(listed(wordings()["grammar"]["verbs"]))
ALWAYS_NEW_CLAUSE = {";", "but", "however", "although", "though", "whereas", "while", "there"}
JOINS = {",", "and"}
CONTINUATIONS = {"which", "that", "or", "nor", "and", *VERBS}
# Nobody denies a `stable effusion` in a list, so such a word opens a statement of its own.
STATEMENT_KINDS, STATEMENT_WORDS = {"severity", "no change", "improved"}, {"small", "left", "right", "old", "healed"}


@dataclass(frozen=True)
class Sentence:
    text: str
    words: list[str]  # in lower case
    spans: list[tuple[int, int]]
    matches: list[Match]

    @classmethod
    def read(cls, text: str, lexicon: Lexicon) -> Self:
        found = list(WORD.finditer(text))
        words = [word[0].lower() for word in found]
        return cls(text, words, [word.span() for word in found], lexicon.find(words))

    def quote(self, first: int, last: int) -> str:
        return self.text[self.spans[first][0] : self.spans[last - 1][1]]

    @cached_property
    def kinds(self) -> list[str]:
        """For each word the kind of its term, or nothing."""
        kinds = [""] * len(self.words)
        for match in self.matches:
            kinds[match.first : match.last] = [match.kind] * (match.last - match.first)
        return kinds

    @cached_property
    def clauses(self) -> list[int]:
        """For each word, the word at which its clause starts."""
        starts: list[int] = []
        for position in range(len(self.words)):
            is_new = not starts or (not self.kinds[position] and self._starts_clause(starts[-1], position))
            starts.append(position if is_new else starts[-1])
        return starts

    def _starts_clause(self, start: int, position: int) -> bool:
        if self.words[position] not in JOINS:
            return self.words[position] in ALWAYS_NEW_CLAUSE
        before, rest = self.words[start:position], self.words[position + 1 :]
        after = _up_to_join(rest)
        if not after or after[0] in CONTINUATIONS:
            return False
        if VERBS.intersection(after) and not {"which", "that", "or"}.intersection(after):
            is_denied_list = before[0] == "no" and after[0] != "the"
            if VERBS.intersection(before) or after[0] == "the" or (self.words[position] == "," and not is_denied_list):
                return True
        has_subject = any(start <= m.first < position and (m.is_entity or m.kind == STRUCTURE) for m in self.matches)
        is_statement = self.kinds[position + 1] in STATEMENT_KINDS or after[0] in STATEMENT_WORDS
        next_subject = any(m.is_entity and position < m.first <= position + len(after) for m in self.matches)
        return has_subject and is_statement and next_subject and not {"or", "nor"}.intersection(rest)


def _up_to_join(words: Sequence[str]) -> Sequence[str]:
    return words[: next((position for position, word in enumerate(words) if word in JOINS), len(words))]
