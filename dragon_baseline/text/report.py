"""A report as a list of words, cut into passages."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from dragon_baseline.text.anchors import Anchors, find_anchors
from dragon_baseline.text.lexicon import TEXT_VERSION, Lexicon, find_language, lexicon_for
from dragon_baseline.text.splitting import STOPS

# A word is a number with either decimal mark, a run of letters, or a run of one other sign.
_WORD = r"\d+(?:[.,]\d+)?|(?<![\w.,)])[.,]\d+|[^\W\d_]+|(\S)\3*"
_GROUPS = r"(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+(?:,\d+)?|(?:['\u2019]\d{3})+(?:[.,]\d+)?"
# White space and then a word. Since version 2, `1,250,000` is one word too.
FIRST_WORD = re.compile(rf"(\s*)({_WORD})")
WORD = re.compile(rf"(\s*)([1-9](?<!\d[.,]\d)\d{{0,2}}(?:{_GROUPS})(?![.,]?\d)|{_WORD})")
# Chinese and Japanese have no spaces. Since version 3 each character is a word, and n-grams put them together again.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
SPLIT_WORD = re.compile(WORD.pattern.replace(r"[^\W\d_]+", rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+"))
FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {0x3002: ". "}  # signs, as ASCII
SHORTEST_PASSAGE, LONGEST_PASSAGE = 4, 36


@dataclass
class Report:
    words: list[str]
    gaps: list[str]  # what stands before each word: nothing, a space or a line break
    places: np.ndarray  # each word's position before any words were left out
    question: list[str] = field(default_factory=list)  # in a pair of texts, the words of the shorter one
    version: int = TEXT_VERSION
    usual_language: str = ""  # of the training reports

    @classmethod
    def from_text(cls, text: str, version: int = TEXT_VERSION) -> Self:
        text = _clean(text) if version < 3 or text.isascii() else _clean(text).translate(FULL_WIDTH)
        pattern = {1: FIRST_WORD, 2: WORD}.get(version, SPLIT_WORD)
        return cls.from_matches(pattern.findall(text.rstrip()), version)

    @classmethod
    def from_matches(cls, found: Sequence[Sequence[str]], version: int = TEXT_VERSION) -> Self:
        """From the groups of each match of `WORD`."""
        gaps = [space and ("\n" if "\n" in space else " ") for space, _, _ in found]
        return cls([word for _, word, _ in found], gaps, np.arange(len(found)), version=version)

    @classmethod
    def from_words(cls, words: Sequence[str], version: int = TEXT_VERSION) -> Self:
        # A tokenizer gives no token for an invisible word, and every word needs one to carry its tag.
        visible = [_visible(word) for word in words]
        return cls(visible, [" "] * len(words), np.arange(len(words)), version=version)

    def keep(self, indices: Sequence[int]) -> "Report":
        words, gaps = [self.words[i] for i in indices], [self.gaps[i] for i in indices]
        return replace(self, words=words, gaps=gaps, places=self.places[list(indices)])

    @cached_property
    def lexicon(self) -> Lexicon:
        return lexicon_for(find_language(self.lower, self.usual_language), self.version)

    @cached_property
    def text(self) -> str:
        """The words put together again. Where some were left out, a space stands."""
        follows = np.diff(self.places, prepend=-1) == 1
        spaced = zip(self.gaps, follows, self.words, strict=True)
        return "".join((gap or " " * (not joined)) + word for gap, joined, word in spaced).lstrip()

    @cached_property
    def lower(self) -> list[str]:
        return [word.lower() for word in self.words]

    @cached_property
    def masked(self) -> list[str]:
        """Lower case, with `0` for every number."""
        return ["0" if word[0].isdigit() else word for word in self.lower]

    @cached_property
    def passages(self) -> list[range]:
        """Sentences or lines, with very short ones joined and very long ones split."""
        starts = [0] if self.words else []
        for index in range(SHORTEST_PASSAGE, len(self.words)):
            length = index - starts[-1]
            if length < SHORTEST_PASSAGE:
                continue
            gap, sign = self.gaps[index], self.words[index - 1][-1]
            pause = gap and sign in (STOPS if length < 0.7 * LONGEST_PASSAGE else f"{STOPS},)")
            if gap == "\n" or pause or length >= LONGEST_PASSAGE:
                starts.append(index)
        return list(map(range, starts, [*starts[1:], len(self.words)]))

    @cached_property
    def passage_of(self) -> np.ndarray:
        """For each word, the index of its passage."""
        return np.repeat(np.arange(len(self.passages)), list(map(len, self.passages)))

    @cached_property
    def anchors(self) -> Anchors:
        return find_anchors(self.words, self.gaps, self.passages, self.lexicon)

    @cached_property
    def echoes(self) -> np.ndarray:
        """Whether each word also stands in the question."""
        asked = {stem(word) for word in self.question} - {""}
        return np.array([bool(asked) and stem(word) in asked for word in self.words], dtype=bool)


def stem(word: str) -> str:
    """A crude stem that suits any language; empty for punctuation."""
    return word[:5].lower() if word[0].isalnum() else ""


@lru_cache(maxsize=100_000)
def shape(word: str) -> str:
    """`Apex` gives `Aaa`, and `12,5` gives `00,0`."""
    signs = "".join("0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in word)
    return re.sub(r"(0{5})0+|([^0])\2\2+", lambda match: match[1] or match[2] * 2, signs)[:10]


@lru_cache(maxsize=100_000)
def _visible(word: str) -> str:
    return "".join(filter(str.isprintable, _clean(word))).strip() or "_"


def _clean(text: str) -> str:
    # JSON can hold half of a surrogate pair, which tokenizers refuse.
    return unicodedata.normalize("NFC", text).encode(errors="replace").decode()
