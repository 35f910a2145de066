"""Fit the linear model behind each view of `classes.py`, at a few strengths of regularisation."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import Lasso, LogisticRegression

from dragon_baseline.learners.features import association
from dragon_baseline.task.classes import Classes

Linear = tuple[sparse.csr_matrix, np.ndarray]  # a row of weights and a bias for each class of each slot

STRENGTHS = {"topic": (30.0,), "cues": (0.3, 1.0, 4.0), "counts": (0.1, 1.0, 10.0)}
SHORTLIST = 400  # features per class that the sparse views choose from


def fit_view(view: str, target: Classes, features: sparse.csr_matrix, truth: np.ndarray) -> list[Linear]:
    """One model for each strength."""
    present = features.sign()
    columns = features if view == "topic" else features.tocsc()
    rows: list[list[Linear]] = []
    for slot, labels in enumerate(truth.T):
        if view == "counts" and target.is_count(slot):
            rows += _fit_count(columns, np.array(target.names[slot], dtype=float), labels)
            continue
        for index, share in enumerate(target.shares[slot, : len(target.names[slot])]):
            members = labels == index
            if target.label_type.is_binary and index == 0:
                rows.append([_constant(features, 0.0)] * len(STRENGTHS[view]))
            elif members.all() or not members.any():
                rows.append([_constant(features, np.log(share / (1.001 - share)))] * len(STRENGTHS[view]))
            else:
                rows.append(_fit_class(view, columns, present, members))
    return [
        (sparse.vstack([weights for weights, _ in models], "csr"), np.concatenate([bias for _, bias in models]))
        for models in zip(*rows, strict=True)
    ]


def _fit_class(view: str, features: sparse.spmatrix, present: sparse.csr_matrix, members: np.ndarray) -> list[Linear]:
    """One class against the rest."""
    if view == "topic":
        fits = [_logistic(strength, dual=True).fit(features, members) for strength in STRENGTHS[view]]
        return [(sparse.csr_matrix(fit.coef_.astype(np.float32)), fit.intercept_) for fit in fits]
    telling = np.abs(association(present, members) if view == "cues" else _correlation(features, members))
    shortlist = np.argsort(-telling, kind="stable")[:SHORTLIST]
    # Scaling up the surer features makes them cheaper under the penalty than those that fit by chance.
    scale = telling[shortlist] / max(telling.max(), 1e-9)
    scaled = features[:, shortlist].multiply(scale).tocsr()
    fits = [_logistic(strength, l1_ratio=1).fit(scaled, members) for strength in STRENGTHS[view]]
    return [(_widen(fit.coef_[0] * scale, shortlist, features), fit.intercept_) for fit in fits]


def _fit_count(features: sparse.csc_matrix, values: np.ndarray, labels: np.ndarray) -> list[list[Linear]]:
    """Regress the count itself. A normal distribution around that estimate gives each class a linear logit."""
    wanted = values[labels]
    shortlist = np.argsort(-np.abs(_correlation(features, wanted)), kind="stable")[:SHORTLIST]
    chosen = features[:, shortlist].toarray()
    rows: list[list[Linear]] = [[] for _ in values]
    for strength in STRENGTHS["counts"]:
        fit = Lasso(alpha=0.02 * max(wanted.std(), 0.1) / strength**0.5, max_iter=300).fit(chosen, wanted)
        variance = np.square(fit.predict(chosen) - wanted).mean() + (0.25 * np.diff(values).mean()) ** 2 + 1e-6
        for row, value in zip(rows, values, strict=True):
            bias = (value * fit.intercept_ - value**2 / 2) / variance
            row.append((_widen(fit.coef_ * value / variance, shortlist, features), np.array([bias])))
    return rows


def _logistic(strength: float, **options: object) -> LogisticRegression:
    return LogisticRegression(C=strength, solver="liblinear", intercept_scaling=3, tol=1e-3, random_state=0, **options)


def _correlation(features: sparse.csc_matrix, wanted: np.ndarray) -> np.ndarray:
    """Each feature's correlation with `wanted`, up to a constant factor."""
    mean, square = (np.asarray(matrix.mean(axis=0)).ravel() for matrix in (features, features.power(2)))
    return features.T @ (wanted - wanted.mean()) / np.sqrt(square - mean**2 + 0.01)


def _widen(weights: np.ndarray, columns: np.ndarray, features: sparse.spmatrix) -> sparse.csr_matrix:
    used = weights != 0
    return sparse.csr_matrix((weights[used], columns[used], [0, used.sum()]), shape=(1, features.shape[1]))


def _constant(features: sparse.spmatrix, logit: float) -> Linear:
    return sparse.csr_matrix((1, features.shape[1])), np.array([logit])
