"""Pick training cases to show the model: the ones most like the case, and some of other classes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from dragon_baseline.learners.features import ngrams
from dragon_baseline.learners.prompt.forms.base import Form
from dragon_baseline.task.cases import Case
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.report import Report

COVERAGE_SHARE = 1 / 3  # of the examples, for classes that the most alike ones do not show
NEIGHBOURS = 500  # that are looked at


@dataclass(frozen=True, eq=False)
class Specimen:
    case: Case
    piece: Report
    kinds: frozenset[Hashable]


class Examples:
    def __init__(self, train: Sequence[Case], layout: Layout, form: Form) -> None:
        self.cases = train
        self.specimens = [
            Specimen(case, piece, frozenset(form.kinds(piece, case.label)))
            for case, report in zip(train, layout.reports(train), strict=True)
            for piece in form.pieces(report)
        ]
        self._vectoriser = TfidfVectorizer(analyzer=_features, sublinear_tf=True, dtype=np.float32)
        pieces = [specimen.piece for specimen in self.specimens] or [Report.from_text("")]
        self._vectors = self._vectoriser.fit_transform(pieces).T.tocsr()

    def nearest(self, case: Case, piece: Report) -> list[Specimen]:
        """The most alike first. A training case is never its own example."""
        likeness = (self._vectoriser.transform([piece]) @ self._vectors).toarray()[0][: len(self.specimens)]
        ranked = (self.specimens[index] for index in np.argsort(-likeness, kind="stable")[:NEIGHBOURS])
        return [specimen for specimen in ranked if specimen.case != case]


def pick(nearest: Sequence[Specimen], count: int) -> list[Specimen]:
    """In the order of the prompt: the most alike last, where a model heeds it most and where it is dropped last."""
    chosen = list(nearest[: count - int(COVERAGE_SHARE * count)])
    shown = {kind for specimen in chosen for kind in specimen.kinds}
    for specimen in nearest:
        if len(chosen) < count and specimen.kinds - shown:
            chosen.append(specimen)
            shown |= specimen.kinds
    chosen += [specimen for specimen in nearest[: 2 * count] if specimen not in chosen][: count - len(chosen)]
    return sorted(chosen, key=nearest.index, reverse=True)


def _features(piece: Report) -> list[str]:
    words = piece.masked
    # The empty feature keeps the vocabulary from being empty.
    return ["", *words, *ngrams(words, 2), *(word[:5] for word in words), *(f"? {w.lower()}" for w in piece.question)]
