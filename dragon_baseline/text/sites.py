"""Where in the body a text places something: the organ, the side, and the part of the organ."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from dragon_baseline.text.cues import without_accents
from dragon_baseline.text.lexicon import SIDE_IDIOMS, side_of

LEFT, RIGHT, BOTH = 1, 2, 3  # as `side_of` gives them
SEGMENT = re.compile(r"segment(?:o|um)? ?(\d|[ivx]+)[ab]?\b")
NUMERALS = dict(zip(["i", "ii", "iii", "iv", "v", "vi", "vii", "viii"], "12345678", strict=True))

# The 2 of `nodule 2` or `lesion #2`, but not of `nodule 2 mm`.
NUMBERED = re.compile(
    r" ?(?:#|nr\.?|no\.|number|nummer)? ?(\d\d?|[A-F])\b(?![.,]\d| ?(?:[cm]m|mg|[x\u00d7]|by|bij|and \d|en \d)|[-/]\d)"
)

Regions = frozenset[tuple[str, str]]  # each is an axis, such as the level, with a value on it


class Site(NamedTuple):
    side: int = 0
    regions: Regions = frozenset()

    def __bool__(self) -> bool:
        return bool(self.side or self.regions)

    def on(self, axis: str) -> set[str]:
        return {value for own, value in self.regions if own == axis}

    def may_be(self, other: "Site") -> bool:
        """Nothing that the one says goes against the other."""
        axes = ((self.on(axis), other.on(axis)) for axis, _ in self.regions)
        sides_meet = not self.side or not other.side or bool(self.side & other.side)
        return sides_meet and all(not theirs or ours & theirs for ours, theirs in axes)

    def joined(self, other: "Site") -> "Site":
        """With what only the other says."""
        added = {region for region in other.regions if not self.on(region[0])}
        return Site(self.side or other.side, self.regions | added)


@lru_cache(maxsize=20_000)
def site_of(text: str) -> Site:
    text, words = _plain(text), body_words()
    sides = {side_of(word[0]) for word in re.finditer(r"\w\w+", text) if not _is_idiom(text, word)}
    sides |= {{"left": LEFT, "right": RIGHT, "both": BOTH}[name] for name in _found(words["side"], text)}
    sides |= {BOTH} if not any(sides) and _pattern(words["pairs"]).search(text) else set()
    regions = {(axis, value) for axis, values in words["axis"].items() for value in _found(values, text)}
    regions |= {("organ", name) for name in _found(words["organ"], text)}
    regions |= {("segment", NUMERALS.get(number, number)) for number in SEGMENT.findall(text)}
    if all(axis != "level" for axis, _ in regions):  # The apex of a lower lobe is no upper site.
        regions |= {("level", value) for axis, value in regions if axis == "end"}
    return Site(min(sum(sides), BOTH), frozenset(regions))


@lru_cache(maxsize=100_000)
def is_site_word(word: str) -> bool:
    return bool(site_of(word) or _pattern(body_words()["other_site_words"]).fullmatch(_plain(word)))


@lru_cache(maxsize=100_000)
def event_of(word: str) -> str:
    """The `operation` of `lobectomy`."""
    return next(iter(_found(body_words()["event"], _plain(word))), "")


def number_after(text: str, position: int) -> str:
    """The number that a report gives to the thing whose name ends here, if any."""
    return found[1] if (found := NUMBERED.match(text, position)) else ""


def find_number(phrase: str) -> str:
    """That of the thing which opens the phrase."""
    if found := re.match(r"(?i)\W*(?:#|nr\.?|no\.) ?(\d\d?)\b|(\d\d?):", phrase):
        return found[1] or found[2]
    ends = (word.end() for word in list(re.finditer(r"[^\W\d]{4,}", phrase))[:2] if not is_site_word(word[0]))
    return next(filter(None, (number_after(phrase, end) for end in ends)), "")


def _is_idiom(text: str, word: re.Match[str]) -> bool:
    """`Both nodules` says nothing of a side, unlike `both lungs`."""
    if word[0] in ("both", "beide"):
        return not any(map(is_site_word, re.findall(r"\w+", text[word.end() :])[:1] or ["left"]))
    return bool(SIDE_IDIOMS.match(text, word.start()))


def _found(patterns: Mapping[str, str], text: str) -> list[str]:
    return [name for name, pattern in patterns.items() if _pattern(pattern).search(text)]


def _plain(text: str) -> str:
    return " ".join(without_accents(text.lower()).split())


@cache
def _pattern(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b")


@cache
def body_words() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("body.toml").read_text(encoding="utf-8"))


@cache
def words_for(purpose: str) -> frozenset[str]:
    """One of the lists under `words` in `body.toml`."""
    return frozenset(body_words()["words"][purpose].split())
