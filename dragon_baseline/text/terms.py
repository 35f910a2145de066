"""Compare the words that name a field with those of a report, across spellings, endings and OCR errors."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from dragon_baseline.text.cues import word_list

WORD = re.compile(r"[^\W\d_]+|\d+")
# British and American spellings, and those of a Latin or Greek word in other languages, fold to the same letters.
SPELLINGS = [("ae", "e"), ("oe", "e"), ("our", "or"), ("ph", "f"), ("th", "t"), ("y", "i"), ("k", "c"), ("z", "s")]
ENDINGS = frozenset(["", *"s es e en er em n a i o as os us um is se sis tic ic al eal ar ie ia ed ing li".split()])  # noqa: SIM905
# With these, a compound does not name a kind of its part. They are folded.
OTHER_THING = re.compile(r"a|ab|an|anti|dis|in|im|non|niet|nicht|on|un|pre|pra|post|pseudo|hiper|hipo|para|peri")
DENYING_ENDINGS = ("les", "fre", "frei", "vrij", "lice", "los", "risico", "profilaxe")
SHORTEST_STEM = 4
SHORTEST_MISREAD = 8  # letters of a word in which one may be wrong
SHORTEST_PART = 6  # letters of a word that is looked for within another
MOST_WORDS_BETWEEN = 3


IN_BRACKETS = re.compile(r"\([^()]*\)")

Term = tuple[str, ...]  # folded words


class Word(NamedTuple):
    folded: str
    start: int
    end: int


@lru_cache(maxsize=100_000)
def fold(word: str) -> str:
    word = "".join(sign for sign in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(sign))
    for spelling, plain in SPELLINGS:
        word = word.replace(spelling, plain)
    return re.sub(r"([^\W\d])\1", r"\1", word)


def split_words(text: str) -> list[Word]:
    return [Word(fold(found[0]), *found.span()) for found in WORD.finditer(text)]


def subject_of(description: str) -> str:
    """A description without what it adds in brackets or after a colon."""
    return " ".join(IN_BRACKETS.sub("", description).partition(": ")[0].split()).rstrip(".")


def content_words(text: str) -> Term:
    """A lone capital, as in `hepatitis A`, is no function word unless it opens the text."""
    words = [
        found[0]
        for found in WORD.finditer(text)
        if found[0].lower() not in word_list("function")
        or (found.start() and len(found[0]) == 1 and found[0].isupper())
    ]
    return tuple(dict.fromkeys(map(fold, words)))


@lru_cache(maxsize=500_000)
def is_same_word(one: str, other: str) -> bool:
    """They may differ in their ending, or in one letter, but not at the start, as `microcytic` and `macrocytic` do."""
    if one == other:
        return True
    shared = len(commonprefix([one, other]))  # noqa: RUF071
    if not one.isalpha() or shared < SHORTEST_STEM:
        return False
    if any(one[stem:] in ENDINGS and other[stem:] in ENDINGS for stem in range(SHORTEST_STEM, shared + 1)):
        return True
    return min(len(one), len(other)) >= SHORTEST_MISREAD and Levenshtein.distance(one, other) == 1


@lru_cache(maxsize=500_000)
def likeness(wanted: str, word: str) -> float:
    """From 0 to 1. A part of a compound counts too, as `vascular` does for `lymphovascular`."""
    if is_same_word(wanted, word):
        return 1.0
    shorter, longer = sorted((wanted, word), key=len)
    if len(shorter) < SHORTEST_PART:
        return 0.8 * _is_part(wanted, word)
    if shorter in longer or fuzz.ratio(wanted, word) >= 80:
        return 0.8
    if fuzz.partial_ratio(shorter, longer) >= 85:
        return 0.7
    return 0.45 if len(wanted) >= SHORTEST_MISREAD and wanted[:SHORTEST_STEM] in word else 0.0


def find_term(
    term: Sequence[str], text: str, words: Sequence[Word], *, loosely: bool = False
) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each place where all words of a term stand close together, in any order.

    `loosely` also finds a word within a compound, and in a term of several words, one compound by its last part.
    """
    places = [list(_places(wanted, words)) for wanted in term]
    for wanted, own in zip(term, places, strict=True) if loosely else []:
        may_shorten = sum(map(bool, places)) == len(term) - 1 > 0
        own += [
            (at, at)
            for at, word in enumerate(words)
            if _is_part(wanted, word.folded)
            or (may_shorten and wanted.endswith(word.folded) and _is_part(word.folded, wanted))
        ]
    if not places or not all(places):
        return
    for anchor in places[-1]:
        nearest = [min(own, key=lambda place: abs(place[0] - anchor[0])) for own in places]
        first, last = min(place[0] for place in nearest), max(place[1] for place in nearest)
        start, end = words[first].start, words[last].end
        between = last - first + 1 - sum(place[1] - place[0] + 1 for place in nearest)
        if between <= MOST_WORDS_BETWEEN and not re.search(r"[,;]", text[start:end]):
            yield start, end


def is_named_by(wanted: str, word: str) -> bool:
    """The word is the wanted one, or a compound that is a kind of it."""
    return is_same_word(wanted, word) or _is_part(wanted, word)


def _is_part(part: str, compound: str) -> bool:
    stem = part.removesuffix("es") if len(part) >= SHORTEST_MISREAD else part
    before, found, after = compound.partition(stem)
    ends_compound = after in ENDINGS and len(before) > 2
    is_other_thing = OTHER_THING.fullmatch(before) or after in DENYING_ENDINGS
    return bool(found) and len(part) >= SHORTEST_PART - ends_compound and not is_other_thing


def _places(wanted: str, words: Sequence[Word]) -> Iterator[tuple[int, int]]:
    """Yield the first and last index of each occurrence. A hyphen or OCR may have cut the word in two."""
    for index, word in enumerate(words):
        if is_same_word(wanted, word.folded):
            yield index, index
        elif (
            index
            and len(wanted) >= SHORTEST_MISREAD
            and not is_same_word(wanted, words[index - 1].folded)
            and is_same_word(wanted, words[index - 1].folded + word.folded)
        ):
            yield index - 1, index
