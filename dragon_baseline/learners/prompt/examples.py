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
NEIGHBOURS = 500  # the most alike pieces, among which the examples are picked


@dataclass(frozen=True, eq=False)
class LabelledPiece:
    case: Case
    piece: Report
    kinds: frozenset[Hashable]


class ExamplePool:
    def __init__(self, train: Sequence[Case], layout: Layout, form: Form) -> None:
        self.cases = train
        self.pieces = [
            LabelledPiece(case, piece, frozenset(form.kinds(piece, case.label)))
            for case, report in zip(train, layout.reports(train), strict=True)
            for piece in form.pieces(report)
        ]
        self._vectoriser = TfidfVectorizer(analyzer=_features, sublinear_tf=True, dtype=np.float32)
        texts = [example.piece for example in self.pieces] or [Report.from_text("")]
        self._vectors = self._vectoriser.fit_transform(texts).T.tocsr()

    def nearest(self, case: Case, piece: Report) -> list[LabelledPiece]:
        """The most alike first. A training case is never its own example."""
        likeness = (self._vectoriser.transform([piece]) @ self._vectors).toarray()[0][: len(self.pieces)]
        ranked = (self.pieces[index] for index in np.argsort(-likeness, kind="stable")[:NEIGHBOURS])
        return [example for example in ranked if example.case != case]


def pick(nearest: Sequence[LabelledPiece], count: int) -> list[LabelledPiece]:
    """The most alike comes last, where a model heeds it most and where it is the last to be dropped."""
    chosen = list(nearest[: count - int(COVERAGE_SHARE * count)])
    shown = {kind for example in chosen for kind in example.kinds}
    for example in nearest:
        if len(chosen) < count and example.kinds - shown:
            chosen.append(example)
            shown |= example.kinds
    chosen += [example for example in nearest[: 2 * count] if example not in chosen][: count - len(chosen)]
    return sorted(chosen, key=nearest.index, reverse=True)


def _features(piece: Report) -> list[str]:
    words = piece.masked
    # The empty feature keeps the vocabulary from being empty.
    return ["", *words, *ngrams(words, 2), *(word[:5] for word in words), *(f"? {w.lower()}" for w in piece.question)]
