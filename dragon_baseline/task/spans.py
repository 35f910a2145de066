"""Go between BIO tags, their probabilities and entity spans."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np


class Span(NamedTuple):
    type: str
    start: int
    stop: int


def find_spans(tags: Iterable[str | Sequence[str]]) -> list[Span]:
    """The entities in one tag, or one list of tags, per word. A stray `I-` opens an entity."""
    spans = []
    open_since: dict[str, int] = {}
    for position, word_tags in enumerate([*tags, "O"]):
        listed = [word_tags] if isinstance(word_tags, str) else word_tags
        for name in [name for name in open_since if f"I-{name}" not in listed or f"B-{name}" in listed]:
            spans.append(Span(name, open_since.pop(name), position))
        for tag in listed:
            if tag != "O":
                open_since.setdefault(tag[2:], position)
    return spans


def tagged_words(tags: Iterable[str | Sequence[str]]) -> set[int]:
    return {word for span in find_spans(tags) for word in range(span.start, span.stop)}


def runs_of(marked: np.ndarray) -> list[list[int]]:
    """The start and stop of each run of true values."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()


def likeliest_spans(probabilities: np.ndarray, odds: float = 1.0) -> Iterator[tuple[int, int, int]]:
    """Yield (type, start, stop) of the likeliest valid tagging by types that exclude each other.

    `probabilities` is shaped [words, types, (B, I)]; what is left of a word's mass is O. `odds` favours entities.
    """
    outside = np.maximum(1 - probabilities.sum(axis=(1, 2)), 1e-4)
    gains = np.log(odds * (probabilities + 1e-4) / outside[:, None, None]).tolist()
    # Viterbi. A path is a linked list of spans, so that extending one copies nothing.
    best: tuple[float, tuple | None] = (0.0, None)
    inside: list[tuple[float, int, tuple | None]] = [(-np.inf, 0, None)] * probabilities.shape[1]
    for word, word_gains in enumerate(gains):
        score, path = best
        for kind, (begin, carry_on) in enumerate(word_gains):
            total, start, before = inside[kind]
            opens = score + begin >= total + carry_on
            inside[kind] = (score + begin, word, path) if opens else (total + carry_on, start, before)
            total, start, before = inside[kind]
            if total > best[0]:
                best = (total, ((kind, start, word + 1), before))
    path = best[1]
    while path is not None:
        span, path = path
        yield span
