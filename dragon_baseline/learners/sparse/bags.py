"""The families of features that a whole report is described by."""

from functools import lru_cache
from itertools import chain

import numpy as np

from dragon_baseline.learners.features import ngrams
from dragon_baseline.text.anchors import numerals_in
from dragon_baseline.text.context import EARLIER, HYPOTHETICAL, OTHER_PERSON
from dragon_baseline.text.cues import word_list
from dragon_baseline.text.measurements import find_measurements, owner_stems
from dragon_baseline.text.quantities import find_quantities
from dragon_baseline.text.report import Report, stem
from dragon_baseline.text.sections import Role
from dragon_baseline.text.standing import standings

NEAR, STEM = 4, 6  # words, and letters
STANDING_MARKS = np.array(list("++h-~"), dtype=object)  # in the order of `Standing`
SIZE_STEPS = (0.1, 0.2, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 7, 10, 15, 20, 30, 50, 100, 200, 500)
SIDE_NAMES = [f"side{side} " for side in range(4)]
STEP_NAMES = [f">={step}" for step in SIZE_STEPS]


def words(report: Report) -> list[str]:
    question = [word.lower() for word in report.question]
    return [*report.lower, *ngrams(["", *report.lower], 2), *(f"? {word}" for word in question + ngrams(question, 2))]


def subwords(report: Report) -> list[str]:
    """Pieces of words, for compounds, inflections and typing errors."""
    return list(chain.from_iterable(map(_pieces, dict.fromkeys(report.lower))))


def phrases(report: Report) -> list[str]:
    """Up to four words with the numbers masked, such as `laesie van 0 cm`."""
    return [*report.masked, *chain.from_iterable(ngrams(report.masked, size) for size in range(2, 5))]


def sizes(report: Report) -> list[str]:
    """Which steps each number reaches, by its unit and by the word before it; and codes such as `T3`."""
    numbers = find_quantities(report)
    reached = np.searchsorted(SIZE_STEPS, numbers.values, side="right").tolist()
    features = []
    for position, value, unit, steps in zip(numbers.positions, numbers.values, numbers.units, reached, strict=True):
        before = next((word for word in report.lower[max(position - 2, 0) : position][::-1] if word.isalpha()), "")
        features += [f"{before} {step}" for step in STEP_NAMES[:steps]]
        if unit.isalpha() or unit in "%/":
            features += [f"{step} {unit}" for step in STEP_NAMES[:steps]]
        if not report.gaps[position]:
            features.append(f"{before[-1:]}={value:g}")
    return features


def anchored(report: Report) -> list[str]:
    """Words together with the side or numeral that they fall under, and with their tie to the question."""
    lower, anchors = report.lower, report.anchors
    if not (report.question or anchors.sides.any() or anchors.numerals.any()):
        return []
    pairs = ngrams(["", *lower], 2)
    features: list[str] = []
    for side, word, pair in zip(anchors.sides.tolist(), lower, pairs, strict=True):
        if side:
            features += (SIDE_NAMES[side] + word, SIDE_NAMES[side] + pair)
    masks = [roman or listed for roman, listed, _ in anchors.numerals.tolist()]
    heads = {mask: f"no{numerals_in(mask)[0]} " for mask in set(masks) if mask}
    features += [heads[mask] + word for mask, word in zip(masks, lower, strict=True) if mask]
    if report.question:
        for index in np.flatnonzero(anchors.under(report.question)).tolist():
            features += [f"own {lower[index]}", f"own {pairs[index]}"]
        features += _ties_to_question(report)
    return features


def _ties_to_question(report: Report) -> list[str]:
    echoed = np.flatnonzero(report.echoes & np.array([len(word) > 3 for word in report.words], dtype=bool))
    near = {index for echo in echoed.tolist() for index in range(max(echo - NEAR, 0), echo + NEAR + 1)}
    features = [f"near {word}" for index, word in enumerate(report.lower) if index in near]
    stems = {stem(word) for word in report.words}
    absent = [word.lower() for word in report.question if stem(word) not in stems]
    features += [f"absent {word}" for word in absent]
    features += [f"absent>{tenth}" for tenth in range(10 * len(absent) // len(report.question))]
    return features


def stated(report: Report) -> list[str]:
    """Words with how far the report stands by them, and with the section that they are in."""
    words = list(map(_cut, report.lower))
    marks = STANDING_MARKS[standings(report)].tolist()
    is_earlier, roles = (report.contexts & EARLIER).tolist(), report.roles.tolist()
    features, before = [], ""
    for word, mark, role, earlier in zip(words, marks, roles, is_earlier, strict=True):
        if not word:
            continue
        if word[0].isdigit():
            features.append(f"{'~' if earlier else mark}{role == Role.CONCLUSION:d}{before} {word}")
        else:
            features += (*_marked(word, mark, role), f"{mark}{before} {word}")
            before = word
    if report.question:
        asked = np.flatnonzero(report.anchors.under(report.question)).tolist()
        features += [f"own {marks[at]}{words[at]}" for at in asked]
    return features + _measured(report)


@lru_cache(maxsize=200_000)
def _cut(word: str) -> str:
    """Empty for a sign, or a word that says nothing by itself."""
    return word if word[0].isdigit() else word[:STEM] * (len(word) > 2 and word not in word_list("function"))


@lru_cache(maxsize=200_000)
def _marked(word: str, mark: str, role: int) -> tuple[str, str]:
    return mark + word, f"{mark}{role}{word}"


def _measured(report: Report) -> list[str]:
    """What has a size, now or earlier, and which entries of a list do."""
    features = []
    for one in find_measurements(report, find_quantities(report)):
        if one.unit and not report.contexts[one.words.start] & (OTHER_PERSON | HYPOTHETICAL):
            heading = stem(report.sentences[report.sentence_of[one.words.start]].heading or " ")
            numerals = numerals_in(int(report.anchors.numerals[one.words.start, 1]))
            features += [f"{one.time} size", *(f"{one.time} size {numeral} in {heading}" for numeral in numerals)]
            features += [f"{one.time} size of {word}" for word in owner_stems(report, one)]
    return features


@lru_cache(maxsize=200_000)
def _pieces(word: str) -> tuple[str, ...]:
    padded = f" {word} " if word.isalpha() and 3 <= len(word) <= 40 else ""
    return tuple(padded[start : start + size] for size in (4, 6) for start in range(len(padded) - size + 1))


FAMILIES = {family.__name__: family for family in (words, subwords, phrases, sizes, anchored, stated)}
