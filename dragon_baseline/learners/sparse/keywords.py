"""A linear model that starts from what a label is called, so that a few labels are never worse than none.

Before any label, a report that affirms the label's name is a yes, and any other a no. The labels then correct that, and
teach it other words. It is a view of the sparse learner, and the model that the labelling page suggests with.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from dragon_baseline.learners.features import FEWEST_PATIENTS, association
from dragon_baseline.learners.sparse.clauses import COLUMNS, Batch, columns_of
from dragon_baseline.task.cases import Wording
from dragon_baseline.text.standing import Standing
from dragon_baseline.text.terms import Term, content_words, subject_of

# The log odds of a yes before any label, by a report's best mention: affirmed, doubted, in the history, or by the
# name's last word alone. Then come what a denial and an aside add, and the log odds without any of the first four.
EXPECTED = np.array([3.0, 2.5, 1.0, -0.5, -0.5, 0.0, -3.5])
SPREAD = np.array([1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 2.0])  # how far labels may move each of them
# A word's weight has this spread, more for its advantage, and more as far as it explains what the mentions get wrong.
WORD_SPREAD, OF_ADVANTAGE, MOST_SPREAD = 0.2, 0.5, 3.0
TOPIC_ADVANTAGE = 0.2  # of a word in a clause about the label; the label's own words have up to 1
SURE_ASSOCIATION = 2.0  # standard errors, for a word of the description to count as naming the label


class Keywords(NamedTuple):
    """The words of a label's name, choices and description."""

    columns: np.ndarray
    denied_columns: np.ndarray
    weights: np.ndarray  # how surely the label is about each, before any report is labelled
    in_name: np.ndarray
    wording: Wording

    @classmethod
    def of(cls, wording: Wording) -> "Keywords":
        described, named = Batch.of([wording.description]), Batch.of([*wording.names]).vocabulary
        words = [described.vocabulary[at] for at in described.words[0, described.words[1] != Standing.DENIED]]
        # Most words of a long guideline are about how to label, and not about what.
        weights = dict.fromkeys(words, min(1.0, (3 / max(len(words), 1)) ** 0.5))
        weights |= dict.fromkeys(named + Batch.of([*wording.choices]).vocabulary, 1.0)
        rows = {
            column: (denied, weight, word in named)
            for word, weight in sorted(weights.items(), key=lambda item: (item[1], item[0] in named))
            for column, denied in zip(columns_of(word), columns_of(word, "-"), strict=True)
        }
        denied, own, in_name = np.array([*rows.values()]).reshape(-1, 3).T
        return cls(np.array([*rows], dtype=int), denied.astype(int), own, in_name.astype(bool), wording)

    def terms(self, label: Any) -> list[Term]:
        """The ways to name a class. Only a yes goes by the name of the label itself."""
        names = [*self.wording.names, subject_of(self.wording.description)] if label is True else []
        names += [
            choice
            for choice in self.wording.choices
            if str(label).casefold().endswith(choice.casefold()) and not choice[:1].isdigit()
        ]
        return [term for term in dict.fromkeys(map(content_words, names)) if term]


@dataclass(frozen=True)
class KeywordModel:
    """It weighs each word twice: anywhere in the report, and in the clauses that are about the label."""

    classes: list[Any]
    terms: list[list[Term]]  # of each class
    topic: np.ndarray  # the columns that tell such a clause
    columns: np.ndarray
    weights: np.ndarray  # [columns, classes]
    by_mention: np.ndarray  # [kinds of mention, classes]

    @classmethod
    def fit(
        cls,
        batch: Batch,
        labels: Sequence[Any],
        keywords: Keywords,
        *,
        classes: Sequence[Any] = (),
        rows: np.ndarray | slice = slice(None),
        patients: Sequence[int | None] = (None,),
    ) -> Self:
        """Learn the labels of these `rows`. With `patients`, it keeps no word that only a few of them have."""
        classes = list(classes or sorted(set(labels), key=str))
        own = batch.features[rows]
        mentions = (own[:, keywords.columns] + own[:, keywords.denied_columns]).sign()
        is_filled = np.array([label not in (None, False) for label in labels], dtype=bool)
        is_topic = keywords.in_name | (association(mentions, is_filled) > SURE_ASSOCIATION)
        topic = np.concatenate([keywords.columns[is_topic], keywords.denied_columns[is_topic]])
        features, advantages = _both_views(batch, topic)[rows], np.zeros(2 * COLUMNS)
        advantages[keywords.columns], advantages[COLUMNS:] = keywords.weights, TOPIC_ADVANTAGE
        columns = _shared_columns(features, patients)
        terms = [keywords.terms(label) for label in classes]
        weights, by_mention = np.zeros((len(columns), len(classes))), np.zeros((len(EXPECTED), len(classes)))
        is_binary = classes == [False, True]
        for at in range(is_binary, len(classes)):
            members = np.array([label == classes[at] for label in labels], dtype=bool)
            found = _best_mentions(batch, terms[at])[rows]
            weights[:, at], by_mention[:, at] = _fit_class(features[:, columns], advantages[columns], found, members)
        return cls(classes, terms, topic, columns, weights, by_mention)

    def probabilities(self, batch: Batch) -> np.ndarray:
        scores = _both_views(batch, self.topic)[:, self.columns] @ self.weights
        for at, terms in enumerate(self.terms):
            scores[:, at] += _best_mentions(batch, terms) @ self.by_mention[:, at]
        if self.classes == [False, True]:
            scores[:, 0] = -scores[:, 1]
        chances = expit(scores) + 1e-12
        return chances / chances.sum(axis=1, keepdims=True)

    def fields(self) -> dict[str, Any]:
        """For `save_fields`."""
        return vars(self) | {"weights": self.weights.astype(np.float32)}

    @classmethod
    def from_fields(cls, saved: dict[str, Any]) -> Self:
        return replace(cls(**saved), terms=[list(map(tuple, own)) for own in saved["terms"]])


def _both_views(batch: Batch, topic: np.ndarray) -> sparse.csr_matrix:
    return sparse.hstack([batch.features, batch.around(topic)], "csr")


def _shared_columns(features: sparse.csr_matrix, patients: Sequence[int | None]) -> np.ndarray:
    if None in patients:
        return np.unique(features.indices)
    owners = np.unique(np.array(patients), return_inverse=True)[1]
    by_patient = sparse.csr_matrix((np.ones(len(owners)), (owners, np.arange(len(owners))))) @ features
    return np.flatnonzero(np.bincount(by_patient.indices) >= FEWEST_PATIENTS)


def _best_mentions(batch: Batch, terms: Sequence[Term]) -> np.ndarray:
    """Shaped [texts, kinds]: the first kind of mention that each text has, in the order of `EXPECTED`."""
    nowhere = np.zeros((len(batch.sizes), len(Standing)), dtype=bool)
    whole, last = (np.any([nowhere, *map(batch.mentions, own)], axis=0) for own in (terms, [t[-1:] for t in terms]))
    partly = last[:, : Standing.HISTORY].any(axis=1)
    kinds = np.column_stack([whole[:, : Standing.DENIED], partly, whole[:, Standing.DENIED :]])
    return np.column_stack([kinds & (kinds.cumsum(axis=1) == 1), ~kinds[:, :4].any(axis=1)])


def _fit_class(
    words: sparse.csr_matrix, advantage: np.ndarray, mentions: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One class against the rest: the weights of the words, and those of the mentions."""
    offset, scaled = mentions @ EXPECTED, sparse.csr_matrix(mentions * SPREAD)
    chances = expit(offset + scaled @ _fit_logistic(scaled, offset, members))
    standard_errors = np.abs(words.T @ (members - chances)) / np.sqrt(words.T @ (chances * (1 - chances)) + 0.5)
    scale = WORD_SPREAD + OF_ADVANTAGE * advantage + (standard_errors - 1).clip(0, MOST_SPREAD)
    fitted = _fit_logistic(sparse.hstack([words.multiply(scale), scaled], "csr"), offset, members)
    return fitted[: len(scale)] * scale, EXPECTED + fitted[len(scale) :] * SPREAD


def _fit_logistic(features: sparse.csr_matrix, offset: np.ndarray, members: np.ndarray) -> np.ndarray:
    """With a standard normal prior. scikit-learn's takes no offset."""
    signs, transposed = np.where(members, 1.0, -1.0), features.T.tocsr()

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (features @ weights + offset)
        return weights @ weights / 2 - log_expit(margins).sum(), weights - transposed @ (signs * expit(-margins))

    return minimize(objective, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B", tol=1e-4).x
