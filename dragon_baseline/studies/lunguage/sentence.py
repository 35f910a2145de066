"""A sentence with its terms and clauses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from dragon_baseline.studies.lunguage.lexicon import STRUCTURE, WORD, FindingLexicon, Match, words_of
from dragon_baseline.text.context import Context, context_at

VERBS = words_of("grammar", "verbs")
PREPOSITIONS = {"in", "at", "within", "over", "on", "of", "along", "involving", "throughout", "near"}
ALTERNATIVES = {"or", "versus", "vs", "/"}
COORDINATORS = {"and", ",", ".", *ALTERNATIVES}
# What stands behind one of these describes the entity before it, and what stands before does not reach past it.
BARRIERS = {"with", "without", "no", "otherwise", "which", "that", "(", ")", *COORDINATORS, *VERBS}
ALWAYS_NEW_CLAUSE = {";", "but", "however", "although", "though", "whereas", "while", "there"}
CAUSES_ABSENCE = {"removal", "resolution"}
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
    def read(cls, text: str, lexicon: FindingLexicon) -> Self:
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

    def context(self, term: Match) -> Context:
        return context_at(self.text, self.spans[term.first][0], self.spans[term.last - 1][1], self._clause_starts)

    @cached_property
    def _clause_starts(self) -> tuple[int, ...]:
        return tuple(self.spans[start][0] for start in sorted(set(self.clauses)))

    def _starts_clause(self, start: int, position: int) -> bool:
        if self.words[position] not in JOINS:
            return self.words[position] in ALWAYS_NEW_CLAUSE
        before, rest = self.words[start:position], self.words[position + 1 :]
        after = _up_to_join(rest)
        if not after or after[0] in CONTINUATIONS:
            return False
        if VERBS.intersection(after) and not {"which", "that", "or"}.intersection(after):
            is_denied_list = before[0] == "no" and after[0] != "the"
            is_list = is_denied_list or (self.kinds[position - 1] == STRUCTURE and "are" in after)
            if VERBS.intersection(before) or after[0] == "the" or (self.words[position] == "," and not is_list):
                return True
        if CAUSES_ABSENCE.intersection(before) and after[0] in ("left", "right") and self.words[position] == "and":
            return False  # `removal of the tracheostomy tube and right subclavian catheter`
        subjects = [match for match in self.matches if match.is_entity or match.kind == STRUCTURE]
        has_subject = any(start <= match.first < position for match in subjects)
        is_statement = self.kinds[position + 1] in STATEMENT_KINDS
        # A side may open a statement about an entity, but `, left lung base` is only a site.
        next_subject = any(
            position < match.first <= position + len(after)
            and (is_statement or (match.is_entity and after[0] in STATEMENT_WORDS))
            for match in subjects
        )
        return has_subject and next_subject and not {"or", "nor"}.intersection(rest)


def _up_to_join(words: Sequence[str]) -> Sequence[str]:
    return words[: next((position for position, word in enumerate(words) if word in JOINS), len(words))]
