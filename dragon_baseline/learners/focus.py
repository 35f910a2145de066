"""Learn which passages matter, so that a model that is short of time or room can skip the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.learners.features import Vocabulary, association, ngrams
from dragon_baseline.task.cases import Case
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.spans import tagged_words
from dragon_baseline.task.target import Target
from dragon_baseline.text.options import Operation, find_options
from dragon_baseline.text.report import Report, shape

SURE_ASSOCIATION = 2.5  # standard errors; weaker ones come up by chance all the time
LIKELY_ENTITY = 0.05


@dataclass(frozen=True)
class Focus:
    target: Target
    words: int  # to read of each report
    vocabulary: Vocabulary
    weights: np.ndarray  # [slots, features]

    @classmethod
    def fit(
        cls,
        target: Target,
        cases: Sequence[Case],
        reports: Sequence[Report],
        operations: Sequence[Operation],
        words: int,
    ) -> Self:
        rows = [row for report in reports for row in _describe_passages(report)]
        owner = np.repeat(np.arange(len(reports)), [len(report.passages) for report in reports])
        vocabulary = Vocabulary.from_rows(rows, [cases[at].patient for at in owner.tolist()], fewest=3)
        features = vocabulary.counts(rows).sign()
        if isinstance(target, Classes):
            weights = _telling_features(features, owner, target.encode(cases))
        elif isinstance(target, Numbers):
            truth = target.encode(cases)
            shares = np.concatenate(
                [_answer_shares(target, *pair, operations) for pair in zip(reports, truth, strict=True)]
            )
            weights = np.array([_fit_finder(features, slot) for slot in shares.T])
        else:
            tagged = [_has_entity(*pair) for pair in zip(cases, reports, strict=True)]
            weights = _fit_finder(features, np.concatenate(tagged))[None]
        return cls(target, words, vocabulary, weights)

    def choose(self, report: Report) -> np.ndarray:
        """The words to read: whole passages, in their own order."""
        if len(report.words) <= self.words:
            return np.arange(len(report.words))
        lengths = np.array([len(passage) for passage in report.passages])
        relevance = self._relevance(report)
        ranked = np.argsort(-relevance, kind="stable")
        chosen = np.zeros(len(ranked), dtype=bool)
        chosen[ranked] = np.cumsum(lengths[ranked]) - lengths[ranked] / 2 <= self.words
        chosen[ranked[0]] = True
        if self.target.label_type.is_tags:  # an unread entity is lost, so likely ones are read past the budget
            chosen |= relevance > LIKELY_ENTITY
        return np.flatnonzero(chosen[report.passage_of])

    def _relevance(self, report: Report) -> np.ndarray:
        features = self.vocabulary.counts(_describe_passages(report)).sign()
        if self.target.label_type.is_tags:
            return expit(features @ self.weights[0])
        if isinstance(self.target, Numbers):
            # Every slot gets its best passage before any gets its second.
            scores = features @ self.weights.T
            relevance = (expit(scores) - (-scores).argsort(axis=0, kind="stable").argsort(axis=0)).max(axis=1)
        else:
            strengths = features.multiply(self.weights[0]).tocsr()
            relevance = strengths.max(axis=1).toarray().ravel() + 0.02 * np.asarray(strengths.sum(axis=1)).ravel()
        if report.question:
            asked = report.anchors.under(report.question)
            relevance += [20 * asked[p].mean() + 5 * report.echoes[p].mean() for p in report.passages]
        return relevance

    def save(self, folder: Path) -> None:
        save_fields(folder / "focus", words=self.words, vocabulary=self.vocabulary.names, weights=self.weights)

    @classmethod
    def load(cls, folder: Path, target: Target) -> Self:
        saved = load_fields(folder / "focus")
        return cls(target, saved["words"], Vocabulary(saved["vocabulary"]), saved["weights"])


def _describe_passages(report: Report) -> list[list[str]]:
    rows = []
    for index, passage in enumerate(report.passages):
        part = slice(passage.start, passage.stop)
        rows.append(
            [
                "",  # the bias
                f"place {min(index, 5)}",
                *ngrams(report.lower[part], 2),
                *(word[:7] for word in report.masked[part]),
                *(f"shape {shape(word)}" for word in report.words[part]),
            ]
        )
    return rows


def _telling_features(features: sparse.csr_matrix, owner: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Labels belong to whole reports, so a passage counts by the features that make some class likelier."""
    merge = sparse.csr_matrix((np.ones(len(owner)), (owner, np.arange(len(owner)))), shape=(len(truth), len(owner)))
    present = (merge @ features).sign()
    strongest = np.zeros(features.shape[1])
    for labels in truth.T:
        for index in np.unique(labels):
            strongest = np.maximum(strongest, association(present, labels == index))
    # A word that stands in many passages of a report does not tell them apart.
    spread = features.getnnz(axis=0) / np.maximum(present.getnnz(axis=0), 1)
    return (np.maximum(strongest - SURE_ASSOCIATION, 0) / np.sqrt(np.maximum(spread, 1)))[None]


def _answer_shares(target: Numbers, report: Report, labels: np.ndarray, operations: Sequence[Operation]) -> np.ndarray:
    """Shaped [passages, slots]: the chance that a passage holds the answer, or NaN where there is no label."""
    options = find_options(report, operations)
    passage_of = report.passage_of[options.quantities.positions]
    shares = np.zeros((len(report.passages), len(labels)))
    close = (target.closeness(options.values[:, None], labels) > 0.7).astype(float)
    for end in (options.first, options.last):
        np.maximum.at(shares, passage_of[end], close)
    return np.where(np.isnan(labels), np.nan, shares / np.maximum(shares.sum(axis=0), 1))


def _has_entity(case: Case, report: Report) -> np.ndarray:
    tagged = tagged_words(case.label)
    return np.array([not tagged.isdisjoint(report.places[passage]) for passage in report.passages], dtype=float)


def _fit_finder(features: sparse.csr_matrix, shares: np.ndarray) -> np.ndarray:
    known = ~np.isnan(shares)
    holds = shares[known] > 0
    if holds.all() or not holds.any():
        return np.zeros(features.shape[1])
    finder = LogisticRegression(C=1.0, solver="liblinear", fit_intercept=False, tol=1e-3, random_state=0)
    return finder.fit(features[known], holds, sample_weight=np.where(holds, shares[known], 1)).coef_[0]
