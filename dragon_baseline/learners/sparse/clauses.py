"""Many reports as arrays of words, each marked by its context, from which the keyword model gets its features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.utils import murmurhash3_32

from dragon_baseline.text.report import Report
from dragon_baseline.text.standing import Standing, standings
from dragon_baseline.text.terms import MOST_WORDS_BETWEEN, Term, fold, is_named_by

COLUMNS = 2**18  # Hashing gives a feature the same column in every process.
CLAUSE_ENDS = {";", "but", "maar", "aber", "mais", "pero"}
# A word that is only doubted has the features of one that is affirmed.
MARKS = {Standing.DENIED: "-", Standing.ASIDE: "~", Standing.HISTORY: "~"}


@dataclass(frozen=True)
class Batch:
    texts: Sequence[str]
    vocabulary: list[str]
    # Shaped [4, words]: each word's place in the vocabulary, its standing, its clause and how many commas came before.
    words: np.ndarray
    sizes: Sequence[int]  # each text's number of clauses
    _found: dict[Term, np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        return cls.of_reports(([Report.from_text(text)] for text in texts), texts)

    @classmethod
    def of_reports(cls, reports: Iterable[Sequence[Report]], texts: Sequence[str]) -> Self:
        """Each text may have several parts."""
        vocabulary: dict[str, int] = {}
        rows, sizes, clauses = [np.zeros((4, 0), dtype=np.int32)], [], 0
        for parts in reports:
            first = clauses
            for part in parts:
                rows.append(own := _read(part, vocabulary))
                own[2] += clauses
                clauses = int(own[2, -1]) + 1 if own.size else clauses
            sizes.append(clauses - first)
        return cls(texts, list(vocabulary), np.hstack(rows), sizes)

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> Self:
        vocabulary: dict[str, int] = {}
        rows, clauses = [np.zeros((4, 0), dtype=np.int32)], 0
        for batch in batches:
            places = np.array([vocabulary.setdefault(word, len(vocabulary)) for word in batch.vocabulary], np.int32)
            rows.append(np.stack([places[batch.words[0]], batch.words[1], batch.words[2] + clauses, batch.words[3]]))
            clauses += sum(batch.sizes)
        texts, sizes = [text for one in batches for text in one.texts], [n for one in batches for n in one.sizes]
        return cls(texts, list(vocabulary), np.hstack(rows), sizes)

    @cached_property
    def _owners(self) -> np.ndarray:
        """For each clause, its text."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def clauses(self) -> sparse.csr_matrix:
        """Whether each clause has each feature."""
        word, standing, clause, _ = self.words
        kinds, kind_of = np.unique(word * len(Standing) + standing, return_inverse=True)
        marked = (divmod(kind, len(Standing)) for kind in kinds.tolist())
        features = to_matrix(columns_of(self.vocabulary[at], MARKS.get(own, "")) for at, own in marked)
        shape = len(self._owners), len(kinds)
        return (sparse.csr_matrix((np.ones(len(word)), (clause, kind_of)), shape=shape) @ features).sign()

    @cached_property
    def features(self) -> sparse.csr_matrix:
        return self._merge(np.arange(len(self._owners)))

    def around(self, columns: np.ndarray) -> sparse.csr_matrix:
        """Each text's features, from only those clauses that have one of these."""
        return self._merge(np.flatnonzero(self.clauses[:, columns].getnnz(axis=1)))

    def _merge(self, clauses: np.ndarray) -> sparse.csr_matrix:
        shape = len(self.sizes), len(self._owners)
        merging = sparse.csr_matrix((np.ones(len(clauses)), (self._owners[clauses], clauses)), shape=shape)
        return (merging @ self.clauses).sign()

    def mentions(self, term: Term) -> np.ndarray:
        """Shaped [texts, standings]: whether the words of the term stand close together, in any order."""
        if term not in self._found:
            places = [self._places(word) for word in term]
            found = self._found[term] = np.zeros((len(self.sizes), len(Standing)), dtype=bool)
            if all(map(len, places)):
                _, standing, clause, commas = self.words
                nearest = np.array([_nearest(own, places[-1]) for own in places])
                first, last = nearest.min(axis=0), nearest.max(axis=0)
                is_close = last - first < len(term) + MOST_WORDS_BETWEEN
                is_close &= (clause[first] == clause[last]) & (commas[first] == commas[last])
                found[self._owners[clause[first]][is_close], np.maximum(standing[first], standing[last])[is_close]] = 1
        return self._found[term]

    @cached_property
    def _folded(self) -> list[str]:
        return list(map(fold, self.vocabulary))

    def _places(self, wanted: str) -> np.ndarray:
        # Most words can be passed over by a look at their letters.
        matches = [wanted[:4] in word and is_named_by(wanted, word) for word in self._folded]
        return np.flatnonzero(np.array(matches, dtype=bool)[self.words[0]])


def _nearest(places: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    after = places.searchsorted(anchors)
    earlier, later = places[(after - 1).clip(min=0)], places[after.clip(max=len(places) - 1)]
    return np.where(np.abs(anchors - earlier) <= np.abs(later - anchors), earlier, later)


def _read(report: Report, vocabulary: dict[str, int]) -> np.ndarray:
    lower = report.lower
    kept = [at for at, word in enumerate(lower) if word[0].isalnum()]
    # Alone a number says little, unlike the 2 of `grade 2`.
    words = [f"{lower[at - 1][:5]} {lower[at][:3]}" if lower[at][0].isdigit() else lower[at] for at in kept]
    clauses = report.sentence_of
    if not CLAUSE_ENDS.isdisjoint(lower):
        clauses = clauses + np.cumsum([word in CLAUSE_ENDS for word in lower])
    commas = np.cumsum([word == "," for word in lower], dtype=int)
    places = [vocabulary.setdefault(word, len(vocabulary)) for word in words]
    return np.array([places, standings(report)[kept], clauses[kept], commas[kept]], dtype=np.int32)


@lru_cache(maxsize=200_000)
def columns_of(word: str, mark: str = "") -> tuple[int, ...]:
    """Of a short and a long stem, and the end of what may be a compound, as in `Pleuraerguss`."""
    forms = [word] if " " in word else [f"{word[:5]}*", word[:8], *[f"*{word[-6:]}"] * (len(word) > 10)]
    return tuple(murmurhash3_32((mark + form).encode(errors="replace"), positive=True) % COLUMNS for form in forms)


def to_matrix(rows: Iterable[Sequence[int]]) -> sparse.csr_matrix:
    rows = list(rows)
    columns, ends = np.fromiter(chain(*rows), dtype=np.int32), np.cumsum([0, *map(len, rows)])
    return sparse.csr_matrix((np.ones(len(columns)), columns, ends), shape=(len(rows), COLUMNS))
