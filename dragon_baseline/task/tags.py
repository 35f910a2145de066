"""Targets with BIO tags per word.

Probabilities are a sparse matrix with a row for each word of each case, and columns for B and I of each type.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from dragon_baseline.errors import InputError
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label, LabelType, Scoring
from dragon_baseline.task.spans import Span, find_spans, likeliest_spans, runs_of
from dragon_baseline.task.target import Target, list_names

MAX_TYPES = 2_000
NUMBERED_TYPE = re.compile(r"([0-9]|[1-5][0-9])-(.+)")
NEGLIGIBLE = 1e-3
# F1 gains from an entity that is right more often than half of F1 itself, so its odds are raised before deciding.
ENTITY_ODDS = 2.0
BEGIN, INSIDE, OUTSIDE = 0, 1, 2


@dataclass(frozen=True)
class Tags(Target):
    """In multi-label tasks a type such as `3-lesion` is learned as a base, `lesion`, and a number, 3."""

    types: list[str]

    @classmethod
    def from_cases(cls, label_type: LabelType, scoring: Scoring, train: Sequence[Case]) -> Self:
        types = _count_types(train)
        if len(types) > MAX_TYPES:
            raise InputError(f"The training split has {len(types):,} entity types, over the limit of {MAX_TYPES:,}")
        # Shorter first puts `1-x` before `11-x`, which weighted F1 would otherwise take for it.
        return cls(label_type, scoring, sorted(types, key=lambda name: (len(name), name)))

    @property
    def exclusive(self) -> bool:
        return self.label_type is LabelType.TAGS

    @cached_property
    def factors(self) -> dict[str, tuple[str, int | None]]:
        """Each type's base and number. The prefix keeps `lesion` apart from the base of `3-lesion`."""
        matches = {name: None if self.exclusive else NUMBERED_TYPE.fullmatch(name) for name in self.types}
        return {name: (f"#-{m[2]}", int(m[1])) if m else (name, None) for name, m in matches.items()}

    @cached_property
    def bases(self) -> list[str]:
        return sorted({base for base, _ in self.factors.values()})

    @cached_property
    def numbers(self) -> list[int]:
        return sorted({number for _, number in self.factors.values() if number is not None})

    @cached_property
    def _factor_columns(self) -> dict[str, tuple[int, int]]:
        """Indices into `bases` and `numbers`, with -1 for no number."""
        return {
            name: (self.bases.index(base), -1 if number is None else self.numbers.index(number))
            for name, (base, number) in self.factors.items()
        }

    def factorise(self, case: Case) -> tuple[np.ndarray, np.ndarray]:
        """A training case's states, shaped [words, bases], and its numbers, shaped [words, numbers]."""
        states = np.full((len(case.parts), len(self.bases)), OUTSIDE, dtype=np.int8)
        numbers = np.zeros((len(case.parts), len(self.numbers)), dtype=bool)
        for span in find_spans(case.label):
            base, number = self._factor_columns[span.type]
            states[span.start + 1 : span.stop, base] = np.minimum(states[span.start + 1 : span.stop, base], INSIDE)
            states[span.start, base] = BEGIN
            if number >= 0:
                numbers[span.start : span.stop, number] = True
        return states, numbers

    def distribution(self, case: Case, places: np.ndarray, bases: np.ndarray, numbers: np.ndarray) -> sparse.csr_array:
        """One case's probabilities, from [words, bases, (B, I)] and [words, numbers] of the words at `places`."""
        tagged = np.flatnonzero(~(bases.sum(axis=(1, 2)) <= NEGLIGIBLE))
        base_of, number_of = np.array(list(self._factor_columns.values()), dtype=int).reshape(-1, 2).T
        with_certainty = np.column_stack([numbers[tagged], np.ones(len(tagged))])
        dense = bases[tagged][:, base_of] * with_certainty[:, number_of, None]
        rows, types, states = np.nonzero(~(dense <= NEGLIGIBLE))  # NaN stays, for `is_finite` to find
        entries = dense[rows, types, states], (places[tagged[rows]], 2 * types + states)
        return sparse.csr_array(entries, shape=(len(case.parts), 2 * len(self.types)), dtype=np.float32)

    def encode(self, cases: Sequence[Case]) -> sparse.csr_array:
        """The probabilities of a model that is certain and right."""
        column = {name: 2 * index for index, name in enumerate(self.types)}
        rows: list[int] = []
        columns: list[int] = []
        offset = 0
        for case in cases:
            for span in find_spans(case.label):
                if span.type in column:
                    rows += range(offset + span.start, offset + span.stop)
                    columns += [column[span.type]] + [column[span.type] + 1] * (span.stop - span.start - 1)
            offset += len(case.parts)
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(offset, 2 * len(self.types)))

    def count_answers(self, truth: sparse.csr_array) -> int:
        return truth[:, ::2].nnz

    def prior(self, cases: Sequence[Case]) -> sparse.csr_array:
        return sparse.csr_array((sum(len(case.parts) for case in cases), 2 * len(self.types)), dtype=np.float32)

    def blend(self, probabilities: Sequence[sparse.csr_array], weights: np.ndarray) -> sparse.csr_array:
        shares = weights / weights.sum()
        parts = [own.astype(float) * share for own, share in zip(probabilities, shares, strict=True)]
        return sum(parts[1:], parts[0])

    def loss(self, probabilities: sparse.csr_array, truth: sparse.csr_array) -> float:
        """Log loss over B, I and O of every word and type, per truly tagged word."""
        right = probabilities.multiply(truth).data
        missed = truth.nnz - len(right)
        inside = probabilities[:, ::2] + probabilities[:, 1::2]
        wrong = (inside - inside.multiply(truth[:, ::2] + truth[:, 1::2])).data
        likelihoods = np.concatenate([right, np.zeros(missed), 1 - wrong]).clip(0, 1)
        return float(-np.log(0.99 * likelihoods + 0.01).sum() / max(truth.nnz, 1))

    def decide(
        self, probabilities: sparse.csr_array, cases: Sequence[Case], *, expected_score: float = 1.0
    ) -> list[Label]:
        labels = []
        offset = 0
        for case in cases:
            tags: list[list[str]] = [[] for _ in case.parts]
            for name, start, stop in self._spans(probabilities[offset : offset + len(tags)]):
                for word in range(start, stop):
                    tags[word].append(f"{'B' if word == start else 'I'}-{name}")
            labels.append([(t[0] if t else "O") if self.exclusive else t or ["O"] for t in tags])
            offset += len(tags)
        return labels

    def _spans(self, probabilities: sparse.csr_array) -> Iterator[Span]:
        # Only words and types with some probability are searched, which is a small part of a report.
        entries = probabilities.tocoo()
        likely = entries.data > 0.05
        present = np.unique(entries.col[likely] // 2)
        if not present.size:
            return
        dense = probabilities[:, (2 * present[:, None] + [0, 1]).ravel()].toarray().reshape(-1, len(present), 2)
        odds = ENTITY_ODDS if self.version > 1 else 1.0
        for group in [np.arange(len(present))] if self.exclusive else np.arange(len(present))[:, None]:
            active = dense[:, group].sum(axis=(1, 2)) > 0.02
            for first, last in runs_of(active):
                for kind, start, stop in likeliest_spans(dense[first:last, group], odds):
                    yield Span(self.types[present[group[kind]]], first + start, first + stop)

    def is_constant(self, probabilities: sparse.csr_array) -> bool:
        return not (probabilities.data > 0.2).any()

    def concatenate(self, chunks: Sequence[sparse.csr_array]) -> sparse.csr_array:
        return sparse.vstack(chunks, format="csr")

    def is_finite(self, probabilities: sparse.csr_array) -> bool:
        return bool(np.isfinite(probabilities.data).all())

    def describe(self) -> list[str]:
        return [f"Entity types: {list_names(self.types, most=30)}"]

    def oddities(self, train: Sequence[Case], validation: Sequence[Case]) -> list[str]:
        found = [] if self.types else ["No training case has an entity."]
        if lone := sorted(name for name, count in _count_types(train).items() if count == 1):
            found.append(f"Only one training entity has the type {list_names(lone)}.")
        if unseen := sorted(_count_types(validation).keys() - set(self.types)):
            found.append(f"The type {list_names(unseen)} occurs only in validation and cannot be learned.")
        return found


def _count_types(cases: Sequence[Case]) -> Counter[str]:
    return Counter(span.type for case in cases for span in find_spans(case.label))
