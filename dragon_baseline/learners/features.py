"""Named features as sparse matrices, for the linear models."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np
from scipy import sparse

FEWEST_PATIENTS = 3


class Vocabulary:
    """The features that training showed often enough. Others are ignored."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._columns = {name: column for column, name in enumerate(names)}

    @classmethod
    def from_rows(
        cls, rows: Sequence[Iterable[str]], patients: Sequence[int | None], *, fewest: int = 2, most: int = 200_000
    ) -> "Vocabulary":
        """`patients` has the patient of each row."""
        counts: Counter[str] = Counter()
        for row in rows:
            counts.update(dict.fromkeys(row).keys())
        shared = find_shared(zip(patients, rows, strict=True)) if None not in patients else counts
        common = [name for name, count in counts.items() if count >= fewest and name in shared]
        # The empty name keeps a matrix from having no columns, which scikit-learn refuses.
        return cls(sorted(common, key=counts.__getitem__, reverse=True)[:most] or [""])

    def counts(self, rows: Iterable[Iterable[str]]) -> sparse.csr_matrix:
        found = [np.fromiter(map(self._columns.get, row, repeat(-1)), np.int32) for row in rows]
        columns, ends = np.concatenate([np.zeros(0, np.int32), *found]), np.cumsum([0, *map(len, found)])
        is_known = columns >= 0
        ends, columns = np.append(0, is_known.cumsum())[ends], columns[is_known]
        matrix = sparse.csr_matrix((np.ones(len(columns)), columns, ends), shape=(len(found), len(self.names)))
        matrix.sum_duplicates()
        return matrix


def find_shared(rows: Iterable[tuple[int | None, Iterable[str]]]) -> set[str]:
    """The features that a saved model may keep, given rows with their patients. A rarer one could be a name."""
    shared: set[str] = set()
    holders: dict[str, tuple[int | None, ...]] = {}
    for patient, row in rows:
        for name in set(row) - shared:
            if patient not in (earlier := holders.get(name, ())):
                holders[name] = (*earlier, patient)
                if len(earlier) + 1 == FEWEST_PATIENTS:
                    shared.add(name)
    return shared


def ngrams(words: Sequence[str], size: int) -> list[str]:
    return list(map(" ".join, zip(*(words[offset:] for offset in range(size)), strict=False)))


def association(present: sparse.csr_matrix, members: np.ndarray) -> np.ndarray:
    """How surely each feature goes with a group of rows: the signed root of the G statistic."""
    rows, size = len(members), members.sum()
    if not rows:
        return np.zeros(present.shape[1])
    both = present.T @ members.astype(float)
    having = np.asarray(present.sum(axis=0)).ravel()
    cells = [
        (both, having * size),
        (having - both, having * (rows - size)),
        (size - both, (rows - having) * size),
        (rows - having - size + both, (rows - having) * (rows - size)),
    ]
    statistic = 2 * sum(seen * np.log((seen + 1e-9) / (expected / rows + 1e-9)) for seen, expected in cells)
    return np.sign(both - having * size / rows) * np.sqrt(np.maximum(statistic, 0))
