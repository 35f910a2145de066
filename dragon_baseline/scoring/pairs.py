"""Answers beside the labels that they are tested against."""

from collections.abc import Container, Iterable, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from dragon_baseline.answers.answer import Answer
from dragon_baseline.fields.field import Field, Value
from dragon_baseline.tables.cells import class_key
from dragon_baseline.task.labels import Scoring


class Pair(NamedTuple):
    truth: Value
    answer: Answer
    patient: str = ""  # if it is unknown, the report counts as a patient of its own
    rank: float | None = None  # what an AUC goes by, if not by the answer's confidence

    @property
    def chance(self) -> float | None:
        """Of yes."""
        if self.rank is not None or self.answer.confidence is None:
            return self.rank
        return round(self.answer.confidence if self.answer.value else 1 - self.answer.confidence, 9)


class Compared(NamedTuple):
    """One field's pairs, by row."""

    name: str
    field: Field
    pairs: Mapping[int, Pair]
    scoring: Scoring | None = None  # by default the usual one
    threshold: float | None = None  # for review
    folds: int = 0  # of five. With any, the answers are those of the folds' models, and stand for the saved one's.

    def among(self, rows: Container[int]) -> "Compared":
        return self._replace(pairs={row: pair for row, pair in self.pairs.items() if row in rows})


def by_patient(pairs: Iterable[Pair]) -> tuple[list[Pair], np.ndarray]:
    """The pairs, and a number for each one's patient. They are sorted, so that the rows' order changes no figure."""

    def content(pair: Pair) -> tuple[str, str, float]:
        truth, value = (repr(float(own) if type(own) is int else own) for own in (pair.truth, pair.answer.value))
        return truth, value, pair.answer.confidence or 0.0

    patients: dict[str | int, list[Pair]] = {}
    for at, pair in enumerate(pairs):
        patients.setdefault(class_key(pair.patient) or at, []).append(pair)
    ordered = sorted((sorted(own, key=content) for own in patients.values()), key=lambda own: list(map(content, own)))
    return list(chain(*ordered)), np.repeat(np.arange(len(ordered)), list(map(len, ordered)))
