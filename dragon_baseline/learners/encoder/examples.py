"""Examples, and how they are grouped into steps and forward passes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dragon_baseline.learners.encoder.hints import embedding_rows
from dragon_baseline.learners.encoder.windows import Window

BATCHES_PER_POOL = 8
# A forward pass of its own costs about as much as this many tokens of padding.
PASS_OVERHEAD = {"cpu": 64, "mps": 512, "cuda": 1024}


@dataclass(frozen=True)
class Example:
    """What one loss is computed on: a case or, in tagging, one window of it."""

    windows: list[Window]
    details: Any  # whatever the head needs

    @property
    def tokens(self) -> int:
        return sum(window.padded_length for window in self.windows)

    @cached_property
    def hints(self) -> np.ndarray:
        """Shaped [tokens, columns]: rows of the added embeddings, for the tokens that the windows own."""
        return embedding_rows(np.concatenate([window.tokens[window.own, 2:] for window in self.windows]))


AnyExample = TypeVar("AnyExample", bound=Example)


def training_batches(examples: Sequence[AnyExample], size: int, seed: int) -> Iterator[list[AnyExample]]:
    """Endless epochs of batches. Lengths are sorted within small pools: little padding, yet random enough."""
    random = np.random.default_rng(seed)
    while True:
        shuffled = [examples[index] for index in random.permutation(len(examples))]
        batches = []
        for start in range(0, len(shuffled), size * BATCHES_PER_POOL):
            pool = sorted(shuffled[start : start + size * BATCHES_PER_POOL], key=lambda example: example.tokens)
            batches += [pool[at : at + size] for at in range(0, len(pool), size)]
        yield from (batches[index] for index in random.permutation(len(batches)))


def group_by_length(lengths: Sequence[int], *, most_tokens: int, most_padding: float = np.inf) -> list[list[int]]:
    """Indices in groups that each hold at most `most_tokens` when padded, unless one item alone is longer."""
    groups: list[list[int]] = []
    padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        longest = lengths[groups[-1][0]] if groups else 0
        padding += longest - lengths[index]
        if groups and longest * (len(groups[-1]) + 1) <= most_tokens and padding <= most_padding:
            groups[-1].append(index)
        else:
            groups.append([index])
            padding = 0
    return groups


def pad(arrays: Sequence[np.ndarray], value: float = 0, *, multiple: int = 1) -> np.ndarray:
    """Stack arrays whose first axes differ in length. That axis is never empty."""
    longest = math.ceil(max(1, *map(len, arrays)) / multiple) * multiple
    padded = np.full((len(arrays), longest, *arrays[0].shape[1:]), value, dtype=arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return padded
