"""Find the numeral and the side of the body that each word falls under.

Reports list biopsies and lesions under numerals (`II+III: ...`, `laesie 2: ...`), and describe left
and right in turn. Many answers are tied to one of these.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

_UNITS = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
ROMAN = {"X" * (value // 10) + _UNITS[value % 10]: value for value in range(1, 31)}
ARABIC = {str(value): value for value in range(1, 31)}
STYLES = ("roman", "listed", "mentioned")
NO_SIDE, LEFT, RIGHT, BOTH = range(4)

_AND = {"+", ",", "&", "/", "en", "and", "und", "y", "et"}
_THROUGH = {"-", "\N{EN DASH}", "t/m", "tot", "to", "bis"}
_MEASURES = {"mm", "cm", "ml", "cc", "mg", "%", "x", "/", "-"}
_SIDE = re.compile(
    r"(links\w*|linke\w*|li|left|izq\w*|izd\w*|gauche)"
    r"|(rechts\w*|rechte\w*|re|right|derech[ao]s?|dch\w*|droite?)"
    r"|(beide\w*|bdz|bilat\w*|both|amb[ao]s)"
)


@dataclass(frozen=True)
class Anchors:
    numerals: np.ndarray  # [words, styles]: the latest numerals of each style, as a bit mask
    sides: np.ndarray  # [words]

    def at(self, words: Sequence[int] | np.ndarray) -> "Anchors":
        index = np.asarray(words, dtype=np.int64)
        return Anchors(self.numerals[index], self.sides[index])

    def agreement(self, numbers: Sequence[int]) -> np.ndarray:
        """Shaped [words, numbers, 2 * styles]: whether a word falls under a number, counted from 1 or from 0."""
        shifts = np.add.outer(np.array(numbers, dtype=np.int64), [0, 1]).clip(max=62)
        bits = (self.numerals[:, None, :, None] >> shifts[None, :, None, :]) & 1
        return bits.reshape(len(self.numerals), len(numbers), 2 * len(STYLES)).astype(np.float32)

    def under(self, question: Sequence[str]) -> np.ndarray:
        """Whether each word falls under the numeral that a question consists of."""
        values = [ROMAN.get(word) or ARABIC.get(word) for word in question[:4]]
        mask = sum(1 << value for value in set(values) if value) if len(question) <= 4 else 0
        return (self.numerals[:, :2] & mask).any(axis=1)


def find_anchors(words: Sequence[str], gaps: Sequence[str], passages: Sequence[range]) -> Anchors:
    padded = [*words, "", ""]

    def opens_line(start: int) -> bool:
        return start == 0 or gaps[start] == "\n" or words[start - 1][-1] in ".:;"

    def is_roman_heading(start: int, stop: int) -> bool:
        before, after = padded[start - 1], padded[stop]
        if before[:1].isdigit() and after[:1].isdigit():  # 3 X 4
            return False
        return opens_line(start) or not before.isalpha() or after in (":", ")") or after[:1].isupper()

    def is_list_item(start: int, stop: int) -> bool:
        if padded[stop] == ":":
            return not (padded[stop + 1][:1].isdigit() and not gaps[stop + 1])  # a time of day
        return padded[stop] in (".", ")") and opens_line(start)

    def is_mention(start: int, stop: int) -> bool:
        return padded[stop].lower() not in _MEASURES and padded[start - 1].lower() not in ("x", "/")

    numerals = [
        _latest(words, ROMAN, is_roman_heading),
        _latest(words, ARABIC, is_list_item),
        _latest(words, ARABIC, is_mention),
    ]
    return Anchors(np.column_stack(numerals), _sides(words, passages))


def _latest(words: Sequence[str], values: dict[str, int], counts: Callable[[int, int], bool]) -> np.ndarray:
    """For each word, the mask of the latest enumeration of numerals that `counts` accepts."""
    marks = np.full(len(words), -1, dtype=np.int64)
    stop = 0
    for start, word in enumerate(words):
        if start >= stop and word[0] in "IVX123456789" and (mask := _mask(word, values)):
            stop = start + 1
            while (step := _continuation(words, stop, values)) is not None:
                stop, through = step
                more = _mask(words[stop - 1], values)
                mask |= more | (more - (1 << mask.bit_length()) if through and more > 2 * mask else 0)
            if counts(start, stop):
                marks[start] = mask
    return _carry_forward(marks)


def _mask(word: str, values: dict[str, int]) -> int:
    """A bit for each numeral in the word. In a tagging task, `II+III` can be given as one word."""
    members = word.rstrip(":.)").split("+")
    return sum({1 << values[member] for member in members}) if all(m in values for m in members) else 0


def _continuation(words: Sequence[str], at: int, values: dict[str, int]) -> tuple[int, bool] | None:
    """Where the next numeral of an enumeration ends, and whether it closes a range."""
    for length in (1, 3):  # `t/m` is three words
        link = "".join(words[at : at + length]).lower()
        if link in _AND | _THROUGH and at + length < len(words) and _mask(words[at + length], values):
            return at + length + 1, link in _THROUGH
    return None


def _sides(words: Sequence[str], passages: Sequence[range]) -> np.ndarray:
    marks = np.full(len(words), -1, dtype=np.int64)
    for passage in passages:
        first = True
        for index in passage:
            if match := _SIDE.fullmatch(words[index].lower()):
                # The first side of a passage reaches back to its start: `artrose van de linker heup`.
                marks[passage.start if first else index] = match.lastindex or NO_SIDE
                first = False
    return _carry_forward(marks)


def _carry_forward(marks: np.ndarray) -> np.ndarray:
    latest = np.maximum.accumulate(np.where(marks >= 0, np.arange(len(marks)), 0))
    return marks[latest].clip(min=0)
