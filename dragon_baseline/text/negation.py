"""Whether a sentence denies or doubts a term. The cues are in `negation.toml`.

As in NegEx (Chapman et al., 2001), a cue reaches forwards or backwards until something ends its scope. In a form, such
as `Pneumothorax: No`, the value decides about its key.
"""

import re
import tomllib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from dragon_baseline.text.splitting import sentence_spans

APOSTROPHES = "'`\u00b4\u2018\u2019\u02bc\u2032"
# A hyphen within a word is no token. A run of dots, a tab or a wide gap may part a key from its value.
TOKEN = re.compile(
    rf"\w+(?:[{APOSTROPHES}]t\b)?|\[ ?[xX]? ?\]|\([-+\u2212]\)|\.(?: ?\.)+|(?<!\w)-+|-+(?!\w)|\t|(?<=\w) {{3,}}|[^\s-]",
    re.IGNORECASE,
)
CONTRACTION = re.compile(rf"(ca|wo|is|are|was|were|do|does|did|has|have|had|could|would|should)n[{APOSTROPHES}]?t")
SIGNS = {"cannot": "can not", "(-)": ": no", "(\u2212)": ": no", "(+)": ": yes", "[]": "unticked", "[x]": "ticked"}
SIGNS |= {"\u2610": "unticked", "\u2611": "ticked", "\u2612": "ticked", "": "-"}
SEPARATOR = re.compile(r"\.{2,}|-+|[=|\u2013\u2014\u2026]")
CONJUNCTIONS = {"and", "or", "nor", "/", "en", "und", "oder", "et", "ou", "y", "o"}
LONGEST_REACH = 60  # words back from a cue, so that the work on endless text does not grow with its square
LONGEST_KEY = 5  # words, where nothing but a capital letter parts a key from the value before it


class Assertion(NamedTuple):
    negated: bool = False
    uncertain: bool = False


ANSWERS = {"negated": Assertion(negated=True), "uncertain": Assertion(uncertain=True), "affirmed": Assertion()}


def assertion(sentence: str, start: int, end: int, clause_starts: tuple[int, ...] = ()) -> Assertion:
    """What a sentence says of the term at these characters. No cue reaches across one of `clause_starts`.

    >>> assertion("Can't exclude pneumonia", 14, 23)
    Assertion(negated=False, uncertain=True)
    """
    return _scopes(sentence, clause_starts).of(start, end)


def statement_spans(text: str) -> list[tuple[int, int]]:
    """The spans of the sentences, in which a question or key stays with its answer: `Pneumothorax? No.`"""
    spans: list[tuple[int, int]] = []
    for start, end in sentence_spans(text):
        if spans and text[spans[-1][1] - 1] in "?:" and _answer(text[start:end].partition(",")[0]):
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


class _Scopes:
    """What the cues of one sentence say at each of its words."""

    def __init__(self, sentence: str, clause_starts: tuple[int, ...]) -> None:
        tokens = [(word, found) for found in _tokens(sentence) for word in _spelled_out(found[0]).split()]
        self.words = [word for word, _ in tokens]
        self.starts = [found.start() for _, found in tokens]
        self.capitals = [found[0][0].isupper() for _, found in tokens]
        self.text = " ".join(self.words)
        self.offsets = list(accumulate((len(word) + 1 for word in self.words), initial=0))
        self.breaks = {bisect_left(self.starts, start) for start in clause_starts}
        self.cues = self._find_cues()
        self.answered = dict(self._read_forms())
        self.ahead, self.behind = self._reach_forwards(), self._reach_backwards()

    def of(self, start: int, end: int) -> Assertion:
        first, last = max(bisect_right(self.starts, start) - 1, 0), bisect_left(self.starts, end) - 1
        if last < first:
            return Assertion()
        if last in self.answered:
            return self.answered[last]
        if (repeat := self._repeat_in_value(last)) is not None:
            first = last = repeat
        ahead, (behind, reach) = self.ahead[first], self.behind.get(last, (Assertion(), 0))
        # In `No effusion, pneumonia cannot be excluded`, the second statement is beyond the first one's `no`.
        is_apart = reach > 0 and self.ahead[reach].negated
        return Assertion(behind.negated or (ahead.negated and not is_apart), ahead.uncertain or behind.uncertain)

    def _matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, int, re.Match[str]]]:
        for found in pattern.finditer(self.text):
            yield bisect_left(self.offsets, found.start()), bisect_left(self.offsets, found.end()), found

    def _find_cues(self) -> dict[int, tuple[int, set[str]]]:
        """By its first word, each cue's end and kinds."""
        kinds: dict[tuple[int, int], set[str]] = {}
        for kind, pattern in _patterns()[0].items():
            for first, end, _ in self._matches(pattern):
                kinds.setdefault((first, end), set()).add(kind)
        cues, taken = {}, set[int]()
        for first, end in sorted(kinds, key=lambda span: span[0] - span[1]):
            if taken.isdisjoint(range(first, end)):
                cues[first] = end, kinds[first, end]
                taken.update(range(first, end))
        return cues

    def _read_forms(self) -> Iterator[tuple[int, Assertion]]:
        """The words of each key that has a plain answer. Such an answer reaches nothing else."""
        start = 0
        for separator, end, found in self._matches(_patterns()[1]):
            if self._ends_value(end) and found.lastgroup:
                yield from ((word, ANSWERS[found.lastgroup]) for word in self._key(start, separator))
                for word in range(separator, end):
                    self.cues.pop(word, None)
                self.breaks.add(start := end)

    def _ends_value(self, end: int) -> bool:
        rest = self.words[end : end + LONGEST_KEY + 1]
        return not rest or not rest[0].isalnum() or (self.capitals[end] and ":" in rest)

    def _key(self, start: int, separator: int) -> range:
        words = range(separator - 1, start - 1, -1)
        stop = next(
            (at for at in words if self.words[at] in (":", ";") or at + 1 in self.breaks - {separator}), start - 1
        )
        if stop >= start and self.words[stop] == ":":
            # The value of an earlier key ends at a comma, or else before the last capital letter.
            commas = [at for at in range(stop, separator) if self.words[at] == ","]
            capitals = [at - 1 for at in range(stop + 2, separator) if self.capitals[at] and not self.capitals[at - 1]]
            stop = (commas or capitals or [stop])[-1]
        return range(stop + 1, separator)

    def _repeat_in_value(self, last: int) -> int | None:
        """In `Effusion: no large effusion`, the key is only a heading for what the value says of it."""
        if self.words[last + 1 : last + 2] != [":"]:
            return None
        stem = self.words[last].removesuffix("s")
        return next((at for at in range(last + 2, len(self.words)) if self.words[at].removesuffix("s") == stem), None)

    def _reach_forwards(self) -> list[Assertion]:
        states, state, doubt_end = [], Assertion(), 0
        for at in range(len(self.words)):
            end, kinds = self.cues.get(at, (at, set()))
            if at in self.breaks or "ends_scope" in kinds:
                state = Assertion()
            states.append(state)
            if (
                "negates_next" in kinds
            ):  # `Probably no effusion` keeps its doubt, and `possible edema, no mass` does not.
                state = Assertion(True, "doubts_next" in kinds or (state.uncertain and at == doubt_end))
            elif "reopens_next" in kinds:
                state = Assertion(uncertain=True)
            elif "doubts_next" in kinds and (not state.negated or self.words[at - 1] in (",", "and")):
                state, doubt_end = Assertion(uncertain=True), end
            elif "ends_negation" in kinds:
                state = Assertion(uncertain=state.uncertain and not state.negated)
        return states

    def _reach_backwards(self) -> dict[int, tuple[Assertion, int]]:
        """For each word that a later cue reaches, what that says, and the comma at which it stops, if any."""
        reached: dict[int, tuple[Assertion, int]] = {}
        for first, (_, kinds) in sorted(self.cues.items(), reverse=True):
            said = Assertion("negates_previous" in kinds, "doubts_previous" in kinds)
            if not any(said):
                continue
            words, comma, is_list = [], 0, False
            for at in reversed(range(max(first - LONGEST_REACH, 0), first)):
                is_near = at >= first - 2 and self.words[at] in ("which", "but", "now")  # `An effusion, now resolved`
                if at + 1 in self.breaks or ("ends_scope" in self.cues.get(at, (0, ()))[1] and not is_near):
                    break
                # A comma parts two statements, unless they are a list or the cue is all that follows it.
                if self.words[at] == "," and not is_list and not self._is_aside(at + 1, first):
                    comma = at
                    break
                is_list |= self.words[at] in CONJUNCTIONS
                words.append(at)
            reached |= dict.fromkeys(words, (said, comma))
        return reached

    def _is_aside(self, start: int, end: int) -> bool:
        return set(self.words[start:end]) <= {"which", "now", "is", "are", "has", "have", "been", "since", "can"}


_scopes = lru_cache(maxsize=256)(_Scopes)


def _tokens(sentence: str) -> list[re.Match[str]]:
    """A wide gap only counts beside an answer, because justified text has such gaps anywhere."""
    tokens = list(TOKEN.finditer(sentence))
    return [
        token
        for at, token in enumerate(tokens)
        if token[0].strip()
        or any(_answer(own[0]) in ("negated", "uncertain") for own in tokens[max(at - 1, 0) : at + 2])
    ]


def _spelled_out(token: str) -> str:
    word = "".join(token.casefold().split())
    if found := CONTRACTION.fullmatch(word):
        return {"ca": "can", "wo": "will"}.get(found[1], found[1]) + " not"
    return "-" if SEPARATOR.fullmatch(word) else SIGNS.get(word, word)


def _answer(text: str) -> str | None:
    """The kind of answer that a whole text is, if any."""
    words = " ".join(_spelled_out(token) for token in TOKEN.findall(text.rstrip(".")))
    found = _patterns()[1].fullmatch(f": {words}")
    return found.lastgroup if found else None


@cache
def _patterns() -> tuple[dict[str, re.Pattern[str]], re.Pattern[str]]:
    """A pattern for each kind of cue, and one for a separator with an answer, whose group is named for its kind."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))

    def either(cues: list[str]) -> str:
        for name, part in reversed(tables["parts"].items()):
            cues = [cue.replace(name, part) for cue in cues]
        return "|".join(sorted(cues, key=len, reverse=True))

    def whole_words(pattern: str) -> re.Pattern[str]:
        return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)")

    answers = "|".join(f"(?P<{kind}>{either(cues)})" for kind, cues in tables["answers"].items())
    form = rf"(?:[-:?(] ){{1,3}}(?:unticked \w+ ){{0,5}}(?:ticked )?(?:{answers})(?: unticked \w+)*"
    return {kind: whole_words(either(cues)) for kind, cues in tables["cues"].items()}, whole_words(form)
