"""The words that a report is read by. They are data, with a file for each language in `languages/`.

The cues of all languages count in every report, as reports borrow freely and a short one does not show its language.
So a word that means something else in another language needs company: `his son`, and not `son`.

Case, accents, hyphens and apostrophes do not matter, and `can't` reads `can not`. In a cue:

    (a|b|)  is a choice            {name}  is a choice from the file's `parts`
    ...     is up to three adverbs _       is up to two words of any kind
    #       is a number            YEAR    is a year
    ^       starts a clause        $       ends one

Where cues overlap, the longest counts. One that stands in several lists has all their effects. The lists are:

    *_next, *_previous   put the words after or before them in a context
    reopens_next         holds a negation, and yet leaves the finding open
    pseudo               looks like a cue, and is none
    ends_scope           ends every context; ends_denial only negation and doubt; ends_negation only the former
    past, condition      put their own clause in the past, or make it hypothetical
    persists, now        tell that a finding is still there
    patient              turns from a relative back to the patient
    from, to, becomes    tie two values together; `to` does so only in a sentence with one of `changes`
    by                   stands before a difference
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.resources import files
from itertools import chain
from typing import Any, NamedTuple

APOSTROPHES = "'`\u00b4\u2018\u2019\u02bc\u2032"
# A hyphen within a word is no token. A run of dots, a tab or a wide gap may part a key from its value.
TOKEN = re.compile(
    rf"[^\W\d]++(?:[\u0300-\u036f]++[^\W\d]*+)*+(?:[{APOSTROPHES}][tT]\b)?|\d+(?:[.,]\d+)*"
    rf"|(?=\S)(?:\[ ?[xX]? ?\]|\([-+\u2212]\)|\.(?: ?\.)+|[-=]+>|(?<!\w)-+|-+(?!\w)|[^\-{APOSTROPHES}])"
    rf"|\t|(?<=\w) {{3,}}"
)
CONTRACTION = re.compile(rf"(ca|wo|is|are|was|were|do|does|did|has|have|had|could|would|should)n[{APOSTROPHES}]?t")
SIGNS = {"cannot": "can not", "(-)": ": no", "(\u2212)": ": no", "(+)": ": yes", "[]": "unticked", "[x]": "ticked"}
SIGNS |= {"\u2610": "unticked", "\u2611": "ticked", "\u2612": "ticked", "": "-", "-->": "->"}
SEPARATOR = re.compile(r"\.{2,}|-+|[=|\u2013\u2014\u2026]")
CHOICE = re.compile(r"\(([^()]*)\)")
YEAR = re.compile(r"(?:19|20)\d\d")
CLAUSE_STARTS, CLAUSE_ENDS = {",", ":", ";", "(", "-", "."}, {".", ",", ";", ":", "!", ")", "?", "-"}
GAPS = {"...": 3, "_": 2}  # the most words that each stands for


class Cue(NamedTuple):
    first: int  # in words
    end: int
    kinds: frozenset[str]


@dataclass(slots=True)
class _Node:
    """Of a trie of cues."""

    following: dict[str, "_Node"] = field(default_factory=dict)
    kinds: frozenset[str] = frozenset()


class Cues:
    """The cues of one table of the files, such as `headings`."""

    def __init__(self, table: str) -> None:
        self._root, self._adverbs = _Node(), word_list("adverbs")
        for language in _languages():
            for kind, cues in language.get(table, {}).items():
                for cue in cues:
                    for phrase in _expand(cue, language.get("parts", {})):
                        self._add(phrase, kind)
        self._at_start = self._root.following.pop("^", _Node())
        # Most words that can open a cue, such as `in`, do not. A look at the next word tells.
        self._second_words = {word: self._openings(word) for word in (*self._root.following, *self._at_start.following)}

    def _openings(self, word: str) -> set[str] | None:
        """The words that can come second in a cue that starts with this one, or None for any."""
        nodes = [root.following[word] for root in (self._root, self._at_start) if word in root.following]
        seconds = {second for node in nodes for second in node.following}
        return None if any(node.kinds for node in nodes) or not seconds.isdisjoint(("$", *GAPS)) else seconds

    def _may_start(self, words: Sequence[str], first: int) -> bool:
        seconds, second = self._second_words[words[first]], words[first + 1] if first + 1 < len(words) else ""
        return seconds is None or second in seconds or second[:1].isdigit()

    def _add(self, phrase: str, kind: str) -> None:
        node = self._root
        for piece in phrase.split():
            for word in [piece] if piece in ("^", "$", "#", "YEAR", *GAPS) else words_of(piece):
                node = node.following.setdefault(word, _Node())
        node.kinds |= {kind}

    def find(self, words: Sequence[str]) -> list[Cue]:
        """The longest cues that do not overlap, in the order of the words."""
        firsts = [at for at, word in enumerate(words) if word in self._second_words and self._may_start(words, at)]
        found = [one for first in firsts for one in self._at(words, first)]
        if len(found) < 2:
            return [cue for _, cue in found]
        kept: dict[tuple[int, int], tuple[float, Cue]] = {}
        taken: set[int] = set()
        for length, cue in sorted(found, key=lambda one: -one[0]):
            if (same := kept.get(cue[:2])) and same[0] == length:
                kept[cue[:2]] = length, cue._replace(kinds=cue.kinds | same[1].kinds)
            elif taken.isdisjoint(range(cue.first, cue.end)):
                kept[cue[:2]] = length, cue
                taken.update(range(cue.first, cue.end))
        return sorted(cue for _, cue in kept.values())

    def longest_at(self, words: Sequence[str], first: int) -> Cue | None:
        if first >= len(words) or words[first] not in self._second_words:
            return None
        return max(self._at(words, first), key=lambda one: one[0], default=(0, None))[1]

    def _at(self, words: Sequence[str], first: int) -> Iterator[tuple[float, Cue]]:
        """Each cue that starts here, with its length. The end of a clause counts as half a word."""
        waiting = [(self._root, first)]
        if first == 0 or words[first - 1] in CLAUSE_STARTS:
            waiting.append((self._at_start, first))
        while waiting:
            node, at = waiting.pop()
            if node.kinds:
                yield at - first, Cue(first, at, node.kinds)
            if not (following := node.following):
                continue
            word = words[at] if at < len(words) else ""
            if "$" in following and (not word or word in CLAUSE_ENDS):
                yield at - first + 0.5, Cue(first, at, following["$"].kinds)
            keys = ("#", "YEAR")[: 1 + bool(YEAR.fullmatch(word))] if word[:1].isdigit() else ()
            waiting += [(following[key], at + 1) for key in (word, *keys) if key in following and word not in "$#"]
            for gap in GAPS:
                if gap in following:
                    waiting += [(following[gap], end) for end in self._past_gap(words, at, gap)]

    def _past_gap(self, words: Sequence[str], at: int, gap: str) -> Iterator[int]:
        yield at
        for end, word in enumerate(words[at : at + GAPS[gap]], start=at + 1):
            if not (word.isalpha() if gap == "_" else word in self._adverbs or word.endswith("ly")):
                break
            yield end


cues_of = cache(Cues)


@cache
def word_list(name: str) -> frozenset[str]:
    """One of the lists under `words`, of all languages together."""
    return frozenset(word for language in _languages() for word in words_of(language["words"].get(name, "")))


def words_of(text: str) -> list[str]:
    return list(chain.from_iterable(map(spelled_out, TOKEN.findall(text))))


@lru_cache(maxsize=200_000)
def spelled_out(token: str) -> tuple[str, ...]:
    """The words that cues see in a token."""
    word = "".join(token.casefold().split())
    if found := CONTRACTION.fullmatch(word):
        return {"ca": "can", "wo": "will"}.get(found[1], found[1]), "not"
    if SEPARATOR.fullmatch(word):
        return ("-",)
    return tuple(SIGNS[word].split()) if word in SIGNS else (without_accents(word) or word,)


def without_accents(word: str) -> str:
    return "".join(sign for sign in unicodedata.normalize("NFD", word) if not unicodedata.combining(sign))


@cache
def _languages() -> list[dict[str, Any]]:
    paths = sorted(files(__package__).joinpath("languages").iterdir(), key=lambda path: path.name)
    return [tomllib.loads(path.read_text(encoding="utf-8")) for path in paths if path.name.endswith(".toml")]


def _expand(cue: str, parts: dict[str, str]) -> set[str]:
    waiting, phrases = {cue.format(**{name: f"({part})" for name, part in parts.items()})}, set()
    while waiting:
        phrase = waiting.pop()
        if choice := CHOICE.search(phrase):
            waiting |= {phrase[: choice.start()] + one + phrase[choice.end() :] for one in choice[1].split("|")}
        else:
            phrases.add(phrase)
    return phrases
