"""Find the numeral and the side of the body that each word falls under.

Reports list biopsies and lesions under numerals (`II+III: ...`, `laesie 2: ...`), and describe left
and right in turn. Many answers are tied to one of these.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dragon_baseline.text.lexicon import SIDE_IDIOMS, Lexicon

_UNITS = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
ROMAN = {"X" * (value // 10) + _UNITS[value % 10]: value for value in range(1, 31)}
ARABIC = {str(value): value for value in range(1, 31)}
STYLES = ("roman", "listed", "mentioned")
NO_NUMERAL = 62  # a bit that no mask has
NO_SIDE, LEFT, RIGHT, BOTH = range(4)

_MEASURES = {"mm", "cm", "ml", "cc", "mg", "%", "x", "/", "-"}


@dataclass(frozen=True)
class Anchors:
    numerals: np.ndarray  # [words, styles]: the latest numerals of each style, as a bit mask
    sides: np.ndarray  # [words]
    version: int

    def at(self, words: Sequence[int] | np.ndarray) -> "Anchors":
        index = np.asarray(words, dtype=np.int64)
        return Anchors(self.numerals[index], self.sides[index], self.version)

    def within(self, roles: np.ndarray, entries: np.ndarray) -> "Anchors":
        """A numeral ends with its section, and the entries of a list with dashes count as if they had numbers."""
        if not entries.any() and not self.numerals.any():
            return self
        is_new = np.diff(self.numerals, axis=0, prepend=0) != 0
        is_border = np.diff(roles, prepend=roles[:1]) != 0
        marks = np.where(is_new, self.numerals, np.where(is_border, 0, -1)[:, None])
        numerals = _carry_forward(marks)
        numerals[:, 1] = np.where(entries > 0, 1 << entries.clip(max=len(ARABIC)), numerals[:, 1])
        return Anchors(numerals, self.sides, self.version)

    def agreement(self, numbers: Sequence[int]) -> np.ndarray:
        """Shaped [words, numbers, 2 * styles]: whether a word falls under the numeral that a number stands for."""
        bits = (self.numerals[:, None, :, None] >> self.numerals_of(numbers)[None, :, None, :]) & 1
        return bits.reshape(len(self.numerals), len(numbers), 2 * len(STYLES)).astype(np.float32)

    def numerals_of(self, numbers: Sequence[int]) -> np.ndarray:
        """Shaped [numbers, 2]. The task's lowest number stands for the report's first numeral.

        Version 1 tried each number both as it is and plus one. The second column is only there for its weights.
        """
        values = np.array(numbers, dtype=np.int64)
        if self.version == 1:
            return np.add.outer(values, [0, 1]).clip(max=NO_NUMERAL)
        return np.column_stack([values - min(numbers, default=0) + 1, np.full(len(values), NO_NUMERAL)])

    def under(self, question: Sequence[str]) -> np.ndarray:
        """Whether each word falls under the numeral that a question consists of."""
        values = [ROMAN.get(word) or ARABIC.get(word) for word in question[:4]]
        mask = sum(1 << value for value in set(values) if value) if len(question) <= 4 else 0
        return (self.numerals[:, :2] & mask).any(axis=1)


@cache
def numerals_in(mask: int) -> list[int]:
    return [numeral for numeral in range(mask.bit_length()) if mask >> numeral & 1]


def find_anchors(words: Sequence[str], gaps: Sequence[str], passages: Sequence[range], lexicon: Lexicon) -> Anchors:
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

    starts = [start for start, word in enumerate(words) if word[0] in "IVX123456789"]
    roman, arabic = (list(_enumerations(words, starts, values, lexicon)) for values in (ROMAN, ARABIC))
    marks = np.full((len(STYLES), len(words)), -1, dtype=np.int64)
    for style, (found, counts) in enumerate([(roman, is_roman_heading), (arabic, is_list_item), (arabic, is_mention)]):
        for start, stop, mask in found:
            if counts(start, stop):
                marks[style, start] = mask
    numerals = _carry_forward(marks.T) if roman or arabic else np.zeros_like(marks.T)
    return Anchors(numerals, _sides(words, gaps, passages, lexicon), lexicon.version)


def _enumerations(
    words: Sequence[str], starts: Sequence[int], values: dict[str, int], lexicon: Lexicon
) -> Iterator[tuple[int, int, int]]:
    """The start, stop and mask of each numeral, or run of numerals such as `II t/m IV`."""
    stop = 0
    for start in starts:
        if start >= stop and (mask := _mask(words[start], values)):
            stop = start + 1
            while (step := _continuation(words, stop, values, lexicon)) is not None:
                stop, through = step
                more = _mask(words[stop - 1], values)
                mask |= more | (more - (1 << mask.bit_length()) if through and more > 2 * mask else 0)
            yield start, stop, mask


def _mask(word: str, values: dict[str, int]) -> int:
    """A bit for each numeral in the word. In a tagging task, `II+III` can be given as one word."""
    members = word.rstrip(":.)").split("+")
    return sum({1 << values[member] for member in members}) if all(m in values for m in members) else 0


def _continuation(words: Sequence[str], at: int, values: dict[str, int], lexicon: Lexicon) -> tuple[int, bool] | None:
    """Where the next numeral of an enumeration ends, and whether it closes a range."""
    for length in (1, 3):  # `t/m` is three words
        link = "".join(words[at : at + length]).lower()
        through = link in lexicon.through_links
        if (through or link in lexicon.and_links) and at + length < len(words) and _mask(words[at + length], values):
            return at + length + 1, through
    return None


def _sides(words: Sequence[str], gaps: Sequence[str], passages: Sequence[range], lexicon: Lexicon) -> np.ndarray:
    side_of = {word: side for word in set(words) if (side := lexicon.side(word.lower()))}
    if not side_of:
        return np.zeros(len(words), dtype=np.int64)
    has_spacing = not all(gaps)  # a given list of words does not say whether a dash is a hyphen

    def is_idiom(index: int) -> bool:
        following = zip(gaps[index : index + 3], words[index : index + 3], strict=True)
        phrase = "".join(" " * bool(gap) + word for gap, word in following).lstrip().lower()
        return lexicon.version > 1 and bool(SIDE_IDIOMS.match(phrase if has_spacing else phrase.replace(" - ", "-")))

    marks = np.full(len(words), -1, dtype=np.int64)
    for passage in passages:
        for rank, index in enumerate([at for at in passage if words[at] in side_of and not is_idiom(at)]):
            # The first side of a passage reaches back to its start: `artrose van de linker heup`.
            marks[index if rank else passage.start] = side_of[words[index]]
    return _carry_forward(marks)


def _carry_forward(marks: np.ndarray) -> np.ndarray:
    """Along the first axis, each mark holds until the next. -1 is no mark."""
    places = np.arange(len(marks)).reshape(-1, *[1] * (marks.ndim - 1))
    latest = np.maximum.accumulate(np.where(marks >= 0, places, 0))
    return np.maximum(marks[latest, np.arange(marks.shape[1])] if marks.ndim > 1 else marks[latest], 0)
