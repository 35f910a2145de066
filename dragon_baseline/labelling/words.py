"""The features of the quick models: a text's words, with those that it denies kept apart."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher

from dragon_baseline.fields.field import Field
from dragon_baseline.text.negation import assertion

COLUMNS = 2**18
CLAUSE_END = re.compile(r"[;!?\n]|\.(?!\d)|\b(?:but|maar|aber|mais|pero)\b")
WORD = re.compile(r"[^\W\d_]+|\d+")
DENIED = "-"


def find_clauses(text: str, *, denials: bool = True) -> list[list[str]]:
    """The features of each clause.

    >>> find_clauses("No edema. Grade 2")
    [['no*', 'no', '-edema*', '-edema'], ['grade*', 'grade', 'grade 2']]
    """
    return [own for clause in CLAUSE_END.split(text.lower()) if (own := _features(clause.strip(), denials))]


@lru_cache(maxsize=20_000)  # reports repeat their sentences
def _features(clause: str, denials: bool) -> list[str]:
    features: list[str] = []
    before = ""
    for found in WORD.finditer(clause):
        word, mark = found[0], DENIED if denials and assertion(clause, *found.span()).negated else ""
        # Alone a number says little, unlike the 2 of `grade 2`.
        features += [f"{mark}{before[:5]} {word[:3]}"] if word.isdecimal() else _forms(word, mark)
        before = word
    return features


def find_features(text: str, *, denials: bool = True) -> list[str]:
    return [feature for clause in find_clauses(text, denials=denials) for feature in clause]


@lru_cache(maxsize=200_000)
def _forms(word: str, mark: str) -> tuple[str, ...]:
    """A short and a long stem, and the end of what may be a compound, as in `Pleuraerguss`."""
    stems = f"{mark}{word[:5]}*", f"{mark}{word[:8]}"
    return (*stems, f"{mark}*{word[-6:]}") if len(word) > 10 else stems


def to_matrix(rows: Iterable[Iterable[str]]) -> sparse.csr_matrix:
    """Whether each row has each feature. Hashing gives a feature the same column in every process."""
    hasher = FeatureHasher(COLUMNS, input_type="string", alternate_sign=False)
    # The hasher refuses an empty list of rows.
    return sparse.csr_matrix(hasher.transform(chain([[]], rows)))[1:].sign()


@dataclass(frozen=True)
class Batch:
    """Texts with their features."""

    texts: Sequence[str]
    clauses: sparse.csr_matrix  # of all texts, one after the other
    sizes: Sequence[int]  # each text's number of clauses

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Batch":
        sizes = []

        def clauses() -> Iterator[list[str]]:
            for own in map(find_clauses, texts):
                sizes.append(len(own))
                yield from own

        return cls(texts, to_matrix(clauses()), sizes)

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        clauses = sparse.vstack([batch.clauses for batch in batches], "csr") if batches else to_matrix([])
        return cls([text for one in batches for text in one.texts], clauses, [n for one in batches for n in one.sizes])

    @cached_property
    def features(self) -> sparse.csr_matrix:
        return self._merge(np.arange(self.clauses.shape[0]))

    def around(self, columns: np.ndarray) -> sparse.csr_matrix:
        """Each text's features, from only those clauses that have one of these."""
        return self._merge(np.flatnonzero(self.clauses[:, columns].getnnz(axis=1)))

    def _merge(self, clauses: np.ndarray) -> sparse.csr_matrix:
        owners = np.repeat(np.arange(len(self.texts)), self.sizes)[clauses]
        shape = len(self.texts), self.clauses.shape[0]
        return (sparse.csr_matrix((np.ones(len(clauses)), (owners, clauses)), shape=shape) @ self.clauses).sign()


class Keywords(NamedTuple):
    """The words of a field's name, choices and guideline."""

    columns: np.ndarray
    denied_columns: np.ndarray
    weights: np.ndarray  # how surely the field is about each, before any report is labelled
    in_name: np.ndarray

    @classmethod
    def of(cls, name: str, field: Field) -> "Keywords":
        described = [feature for feature in find_features(field.description) if not feature.startswith(DENIED)]
        named = find_features(". ".join([name, *field.also_called]), denials=False)
        # Most words of a long guideline are about how to label, and not about what.
        weights = dict.fromkeys(described, min(1.0, (6 / max(len(described), 1)) ** 0.5))
        weights |= dict.fromkeys(named + find_features(". ".join(field.choices), denials=False), 1.0)
        columns, denied = (to_matrix([mark + feature] for feature in weights).indices for mark in ("", DENIED))
        return cls(columns, denied, np.array([*weights.values()]), np.array([one in named for one in weights], bool))
