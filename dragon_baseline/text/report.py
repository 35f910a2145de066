"""A report as a list of words, with what is known of each: its passage, its sentence, its section and its context."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from typing import Self

import numpy as np

from dragon_baseline.text.anchors import Anchors, find_anchors
from dragon_baseline.text.lexicon import TEXT_VERSION, Lexicon, find_language, lexicon_for
from dragon_baseline.text.reading import Sentence, read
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
# Since version 4, `245 500`, `10^5` and `1.2 x 10⁴` are one word each.
_SPACED = r"[1-9](?<![\w.,/-]\d)\d{0,2}(?:[ \xa0\u2009\u202f]\d{3}){1,3}(?:[.,]\d+)?(?![\d/]|[.,-]\d)"
TEN_TO_THE = r"10(?: ?(?:\^|\*\*) ?[-+\u2212]?\d\d?|[eE]\+?\d\d?|[⁻⁺]?[⁰¹²³⁴-⁹]{1,2})"
_POWER = rf"(?:\d+(?:[.,]\d+)? ?[x\u00d7*·] ?)?{TEN_TO_THE}(?!\d)|\d[.,]\d+[eE][-+]?\d\d?(?!\w)"
WHOLE_NUMBER_WORD = re.compile(SPLIT_WORD.pattern.replace(r"(\s*)(", rf"(\s*)((?=\d)(?:{_POWER}|{_SPACED})|", 1))
FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {0x3002: ". "}  # signs, as ASCII
SHORTEST_PASSAGE, LONGEST_PASSAGE = 4, 36


@dataclass(eq=False)
class Report:
    words: list[str]
    gaps: list[str]  # what stands before each word: nothing, a space or a line break
    places: np.ndarray  # each word's position before any words were left out
    source: str  # the whole text, with any words that were left out
    starts: np.ndarray  # of the words, in the source
    question: list[str] = field(default_factory=list)  # in a pair of texts, the words of the shorter one
    other_texts: list["Report"] = field(default_factory=list)  # that text as a report of its own
    heading: str = ""  # the name of the column that the text is in
    version: int = TEXT_VERSION
    usual_language: str = ""  # of the training reports

    @classmethod
    def from_text(cls, text: str, version: int = TEXT_VERSION) -> Self:
        text = _clean(text) if version < 3 or text.isascii() else _clean(text).translate(FULL_WIDTH)
        return cls.as_written(text, version)

    @classmethod
    def as_written(cls, text: str, version: int = TEXT_VERSION) -> Self:
        """The text is not cleaned, so `starts` count in the caller's own."""
        found = {1: FIRST_WORD, 2: WORD, 3: SPLIT_WORD}.get(version, WHOLE_NUMBER_WORD).findall(text.rstrip())
        words, gaps = (
            [word for _, word, _ in found],
            [space and ("\n" if "\n" in space else " ") for space, _, _ in found],
        )
        starts = np.array([*accumulate(map(len, chain.from_iterable(own[:2] for own in found)))][::2], dtype=int)
        return cls(words, gaps, np.arange(len(found)), text, starts, version=version)

    @classmethod
    def from_words(cls, words: Sequence[str], version: int = TEXT_VERSION) -> Self:
        # A tokenizer gives no token for an invisible word, and every word needs one to carry its tag.
        visible = [_visible(word) for word in words]
        starts = np.array([*accumulate((len(word) + 1 for word in visible), initial=0)][:-1], dtype=int)
        return cls(visible, [" "] * len(words), np.arange(len(words)), " ".join(visible), starts, version=version)

    def keep(self, indices: Sequence[int]) -> "Report":
        words, gaps, at = [self.words[i] for i in indices], [self.gaps[i] for i in indices], list(indices)
        return replace(self, words=words, gaps=gaps, places=self.places[at], starts=self.starts[at])

    @property
    def has_reading(self) -> bool:
        """Whether the model that it is for knows of sections and contexts."""
        return self.version >= 4

    @cached_property
    def sentences(self) -> list[Sentence]:
        """Of the whole source, as boilerplate may hold a heading. There is always one."""
        return read(self.source, self.heading) or [Sentence(0, "")]

    @cached_property
    def sentence_of(self) -> np.ndarray:
        """For each word, the index of its sentence. The number of a list's entry belongs to what follows it."""
        ends = [sentence.end for sentence in self.sentences]
        return np.searchsorted(ends, self.starts, side="right").clip(max=len(ends) - 1)

    @cached_property
    def roles(self) -> np.ndarray:
        """For each word, the `Role` of its section."""
        return np.array([sentence.role for sentence in self.sentences], dtype=int)[self.sentence_of]

    @cached_property
    def entries(self) -> np.ndarray:
        """For each word, the number of its entry in a list or its row in a table, or 0."""
        return np.array([sentence.entry for sentence in self.sentences])[self.sentence_of]

    @cached_property
    def contexts(self) -> np.ndarray:
        """For each word, its `Context`."""
        changes = [(own.start + at, context) for own in self.sentences for at, context in own.changes()]
        places, contexts = np.array([(0, 0), *changes]).T
        return contexts[np.searchsorted(places, self.starts, side="right") - 1]

    @cached_property
    def lexicon(self) -> Lexicon:
        return lexicon_for(find_language(self.lower, self.usual_language), self.version)

    @cached_property
    def text(self) -> str:
        """The words put together again. Where some were left out, a space stands."""
        return "".join(self._spaced)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Of the words in `text`, each with the space before it."""
        return np.cumsum([0, *map(len, self._spaced[:-1])])

    @cached_property
    def _spaced(self) -> list[str]:
        follows = np.diff(self.places, prepend=-1) == 1
        spaced = zip(self.gaps, follows, self.words, strict=True)
        return self.words[:1] + [(gap or " " * (not joined)) + word for gap, joined, word in spaced][1:]

    @cached_property
    def lower(self) -> list[str]:
        return list(map(str.lower, self.words))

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
        anchors = find_anchors(self.words, self.gaps, self.passages, self.lexicon)
        return anchors.within(self.roles, self.entries) if self.has_reading else anchors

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
