"""The terms to look for: our own, or those of a user's vocabulary."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from dragon_baseline.studies.lunguage.rows import CATEGORIES

# Kinds of term, beside the categories and the relations.
STRUCTURE, CUE = "structure", "cue"

_NUMBER = r"\d+(?:[.,]\d+)?"
_NEXT_AXIS = rf" ?(?:[cm]m ?)?(?:x|\xd7|by|to|-) ?{_NUMBER}"
SIZE = re.compile(rf"{_NUMBER}(?:{_NEXT_AXIS}){{0,2}}[ -]?[cm]m\b")
# The number of a rib, or the level of a vertebra.
ORDINAL = re.compile(r"\d\d?(?:st|nd|rd|th)\b|\b[ctl](?:1[0-2]|[1-9])\b")
WORD = re.compile(rf"{SIZE.pattern}|{ORDINAL.pattern}|{_NUMBER}|[^\W\d_]+|[^\s-]", re.IGNORECASE)


@dataclass(frozen=True)
class Term:
    kind: str
    normed: str


@dataclass(frozen=True)
class Match:
    """A term, from word `first` up to but without word `last`."""

    first: int
    last: int
    kind: str
    normed: str

    @property
    def is_entity(self) -> bool:
        return self.kind in CATEGORIES


@cache
def wordings() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


@cache
def words_of(table: str, name: str) -> frozenset[str]:
    return frozenset(listed(wordings()[table][name]))


def split_words(text: str) -> list[str]:
    return [word.lower() for word in WORD.findall(text)]


def singular(word: str) -> str:
    """The result need not be a real word, because terms and reports both pass through this."""
    if len(word) < 4 or word.endswith(("ss", "is", "us")):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word[:-2] if word.endswith("sses") else word.removesuffix("s")


class FindingLexicon:
    def __init__(self, terms: Iterable[tuple[str, Term]], implied: Mapping[str, str]) -> None:
        """Of two terms with one wording, the first counts. `implied` maps adjectives to the findings they imply."""
        self.implied = implied
        self._terms: dict[tuple[str, ...], Term] = {}
        self._longest: dict[str, int] = {}  # by first word
        for wording, term in terms:
            if key := tuple(map(singular, split_words(wording))):
                self._terms.setdefault(key, term)
                self._longest[key[0]] = max(len(key), self._longest.get(key[0], 0))

    def find(self, words: Sequence[str]) -> list[Match]:
        """Match terms from left to right, the longest first and without overlap."""
        keys, matches, first = [singular(word) for word in words], [], 0
        while first < len(keys):
            ends = range(min(first + self._longest.get(keys[first], 0), len(keys)), first, -1)
            last = next((end for end in ends if tuple(keys[first:end]) in self._terms), first + 1)
            if term := self._terms.get(tuple(keys[first:last])) or _numeral(words[first]):
                matches.append(Match(first, last, term.kind, term.normed))
            first = last
        return matches

    def entity(self, phrase: str) -> Term | None:
        """The entity that a phrase names; of several, the last, which English makes the head."""
        matches = [match for match in self.find(split_words(phrase)) if match.is_entity]
        return Term(matches[-1].kind, matches[-1].normed) if matches else None


@cache
def own_lexicon() -> FindingLexicon:
    terms = [
        (wording, Term(category, normed))
        for category, entities in wordings()["entities"].items()
        for normed, others in entities.items()
        for wording in [normed, *listed(others)]
    ]
    for normed, structure in wordings()["structures"].items():
        terms += [(name, Term(STRUCTURE, normed)) for name in listed(structure["names"])]
    implied = {word: finding for finding, words in wordings()["implied"].items() for word in listed(words)}
    return FindingLexicon([*terms, *_relations_and_cues()], implied)


def users_lexicon(terms: Sequence[tuple[str, Term]]) -> FindingLexicon:
    """The user's entities alone, and our wordings for the relations that the user's terms leave out."""
    kinds = {term.kind for _, term in terms}
    entities_first = sorted(terms, key=lambda pair: pair[1].kind not in CATEGORIES)
    return FindingLexicon([*entities_first, *(pair for pair in _relations_and_cues() if pair[1].kind not in kinds)], {})


def _relations_and_cues() -> list[tuple[str, Term]]:
    relations = [(own, Term(name, own)) for name, text in wordings()["relations"].items() for own in listed(text)]
    return relations + [(own, Term(CUE, name)) for name, text in wordings()["cues"].items() for own in listed(text)]


def _numeral(word: str) -> Term | None:
    if SIZE.fullmatch(word):
        return Term("measurement", word)
    return Term("location", word) if ORDINAL.match(word) else None
