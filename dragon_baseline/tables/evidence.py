"""Find the passage or number behind an answer: the one without which the model would be least sure of it.

Trying every passage would make the time grow with the square of a report's length. So the passages are first rated
on their own, by the fastest model, and only the best few are taken out of the report for the whole blend to miss.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dragon_baseline.tables.confidence import Answer, support
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.target import Target

SENTENCE_END = re.compile(r"(?<=[.;!?])\s+|\s*\n\s*")
NUMBER = re.compile(r"(?<![\d.,])(\d+(?:[.,]\d+)?)(?: ?(?:%|[mc]m\b|m[lL]\b|kg\b|cc\b))?")
LONGEST_PASSAGE, SHORTEST_PASSAGE = 24, 3  # words
TRIED, TRIED_FOR_EACH_SLOT = 3, 2  # passages
SMALLEST_EFFECT = 0.02  # on the log odds of the answer

Cells = Sequence[str]
Believe = Callable[[Sequence[Cells]], np.ndarray]


class Place(NamedTuple):
    column: int  # among the text columns
    start: int
    end: int


def find_evidence(
    target: Target,
    reports: Sequence[Cells],
    answers: Sequence[Sequence[Answer]],
    wanted: np.ndarray,
    *,
    believe: Believe,
    believe_quickly: Believe,
) -> list[list[Place | None]]:
    """For each slot that is `wanted`. None where no passage matters, as when an answer rests on what is not said."""
    values = [[answer.value for answer in own] for own in answers]

    def odds(believer: Believe, trials: Sequence[tuple[int, Place]], change: Callable[..., Cells]) -> np.ndarray:
        if not trials:
            return np.zeros((0, wanted.shape[1]))
        beliefs = believer([change(reports[index], place) for index, place in trials])
        return _log_odds(support(target, beliefs, [values[index] for index, _ in trials]))

    written = [
        [_written(cells, value) if isinstance(target, Numbers) else [] for value in own]
        for cells, own in zip(reports, values, strict=True)
    ]
    most = TRIED if wanted.shape[1] == 1 else TRIED_FOR_EACH_SLOT
    passages = [list(find_passages(cells)) if own.any() else [] for cells, own in zip(reports, wanted, strict=True)]
    # A number that stands in the report once needs no trial.
    to_rate = [
        (index, place)
        for index, places in enumerate(passages)
        if len(places) > most and not all(written[index])
        for place in places
    ]
    ratings = dict(zip(to_rate, odds(believe_quickly, to_rate, _alone), strict=True))

    def shortlist(index: int, slot: int) -> list[Place]:
        if numbers := written[index][slot]:
            return numbers[: 2 * most]
        if len(passages[index]) <= most:
            return passages[index]
        return sorted(passages[index], key=lambda place: -ratings[index, place][slot])[:most]

    shortlists = {(int(index), int(slot)): shortlist(index, slot) for index, slot in np.argwhere(wanted)}
    trials = sorted({(i, p) for (i, slot), own in shortlists.items() if len(written[i][slot]) != 1 for p in own})
    without = dict(zip(trials, odds(believe, trials, remove), strict=True))
    evidence: list[list[Place | None]] = [[None] * len(own) for own in values]
    for (index, slot), places in shortlists.items():
        left = {place: without[index, place][slot] if (index, place) in without else -math.inf for place in places}
        best = min(left, key=left.__getitem__, default=None)
        if best and (written[index][slot] or left[best] < _log_odds(answers[index][slot].confidence) - SMALLEST_EFFECT):
            evidence[index][slot] = best
    return evidence


def find_passages(cells: Cells) -> Iterator[Place]:
    """Sentences and lines. Long ones are cut, and so are those of a report that has fewer than three."""
    for column, text in enumerate(cells):
        cuts = [0, *(found.end() for found in SENTENCE_END.finditer(text)), len(text)]
        sentences = [words for start, end in pairwise(cuts) if (words := _words(text, start, end))]
        thirds = max(math.ceil(sum(map(len, sentences)) / 3), SHORTEST_PASSAGE)
        longest = min(thirds, LONGEST_PASSAGE) if len(sentences) < 3 else LONGEST_PASSAGE
        for words in sentences:
            for part in np.array_split(np.array(words), math.ceil(len(words) / longest)):
                yield Place(column, int(part[0, 0]), int(part[-1, 1]))


def remove(cells: Cells, place: Place) -> list[str]:
    text = cells[place.column]
    return [*cells[: place.column], f"{text[: place.start]} {text[place.end :]}", *cells[place.column + 1 :]]


def _alone(cells: Cells, place: Place) -> list[str]:
    """Beside a short question, if there is one, since a passage only answers that."""
    return [
        text[place.start : place.end] if column == place.column else text * (len(text) < 400)
        for column, text in enumerate(cells)
    ]


def _words(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """A word starts at a letter or digit, so that no evidence starts as a formula does."""
    return [found.span() for found in re.compile(r"[^\W_]\S*").finditer(text, start, end)]


def _written(cells: Cells, value: float) -> list[Place]:
    """Where the answer stands as a number, or else ten times as large or small, as in another unit."""
    numbers = [
        (float(found[1].replace(",", ".")), Place(column, *found.span()))
        for column, text in enumerate(cells)
        for found in NUMBER.finditer(text)
    ]
    for factors in ([1], [10, 0.1]):
        if same := [at for number, at in numbers if any(math.isclose(number * f, abs(value)) for f in factors)]:
            return same
    return []


def _log_odds(weight: np.ndarray | float) -> np.ndarray:
    return np.log((weight + 1e-6) / (1 + 1e-6 - np.minimum(weight, 1)))
