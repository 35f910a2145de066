"""Measure a list of cases, and draw a random part of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dragon_baseline.task.cases import Case, count_characters, in_chunks

# A case is outsized beyond this many characters and this many times the median.
OUTSIZED_CHARACTERS, OUTSIZED_FACTOR = 50_000, 20


@dataclass(frozen=True)
class Size:
    """All that a learner may know of the test split."""

    cases: int
    characters: int

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Self:
        return cls(len(cases), count_characters(cases))


def sample(cases: Sequence[Case], *, characters: float, seed: int, fewest: int = 1) -> list[Case]:
    """A random part of the cases with about that much text, or all of them, in a random order."""
    shuffled = shuffle(cases, seed)
    first = next(in_chunks(shuffled, int(min(characters, 2**62))), [])
    return shuffled[: max(len(first), fewest)]


def split_off_outsized(cases: Sequence[Case]) -> tuple[list[Case], list[Case]]:
    """The ordinary cases, and the few that are so long that one could take the time of all the others."""
    sizes = [case.characters for case in cases]
    longest = max(OUTSIZED_CHARACTERS, OUTSIZED_FACTOR * np.median(sizes or [0]))
    ordinary = [case for case, size in zip(cases, sizes, strict=True) if size <= longest]
    return ordinary, [case for case, size in zip(cases, sizes, strict=True) if size > longest]


def shuffle(cases: Sequence[Case], seed: int) -> list[Case]:
    return [cases[index] for index in np.random.default_rng(seed).permutation(len(cases))]
