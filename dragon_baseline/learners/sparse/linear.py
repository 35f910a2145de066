"""Fit the linear model behind each view of `classes.py`, at a few strengths of regularisation."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.utils import gen_batches
from sklearn.utils.extmath import safe_sparse_dot

from dragon_baseline.learners.features import association
from dragon_baseline.task.classes import Classes

Linear = tuple[sparse.spmatrix, np.ndarray]  # a row of weights and a bias for each class of each slot

STRENGTHS = {"topic": (30.0,), "cues": (0.3, 1.0, 4.0), "counts": (0.1, 1.0, 10.0)}
SHORTLIST = 400  # features per class that the sparse views choose from
# In a `quick` fit, a slot with more classes than this gets one ridge regression for all of them as its topic view.
# Its other views then cover only this many classes, the commonest.
MANY_CLASSES = 24
MOST_RIDGE_CASES = 5_000  # its memory grows with the square of this
RIDGE_PENALTY, RIDGE_GAIN, RIDGE_FEATURES = 0.5, 10.0, 5_000  # the gain turns its estimates into logits
MOST_RIDGE_WEIGHTS, RIDGE_BLOCK = 2_000_000, 64  # of all classes, and the classes that are worked out at a time


def fit_view(
    view: str, strengths: Sequence[float], target: Classes, features: sparse.csr_matrix, truth: np.ndarray, quick: bool
) -> list[Linear]:
    """One model for each strength."""
    columns = features if view == "topic" else features.tocsc()
    spread = _spread(columns) if view == "counts" else np.ones(0)
    rows: list[list[Linear]] = []
    no_weights = sparse.csr_matrix((1, features.shape[1]))
    for slot, labels in enumerate(truth.T):
        shares = target.shares[slot, : len(target.names[slot])]
        has_many = quick and len(shares) > MANY_CLASSES
        if view == "topic" and has_many and len(labels) <= MOST_RIDGE_CASES:
            rows += [[row] * len(strengths) for row in _fit_ridge(features, labels, shares)]
            continue
        if view == "counts" and target.is_count(slot):
            rows += _fit_count(strengths, columns, spread, np.array(target.names[slot], dtype=float), labels)
            continue
        rare = set(np.argsort(-shares, kind="stable")[MANY_CLASSES:].tolist() if has_many and view != "topic" else [])
        for index, share in enumerate(shares):
            members = labels == index
            if target.label_type.is_binary and index == 0:
                rows.append([(no_weights, np.zeros(1))] * len(strengths))
            elif members.all() or not members.any() or index in rare:
                rows.append([(no_weights, np.log([share / (1.001 - share)]))] * len(strengths))
            elif view == "topic":
                fits = [_logistic(strength, dual=True).fit(features, members) for strength in strengths]
                rows.append([(sparse.csr_matrix(fit.coef_.astype(np.float32)), fit.intercept_) for fit in fits])
            else:
                telling = association(features, members) if view == "cues" else _covariance(columns, members) / spread
                rows.append(_fit_shortlist(strengths, columns, np.abs(telling), members))
    # Stored by feature, a report costs only the weights of its own features.
    return [
        (sparse.vstack([weights for weights, _ in models], "csr").tocsc(), np.concatenate([bias for _, bias in models]))
        for models in zip(*rows, strict=True)
    ]


def _fit_shortlist(
    strengths: Sequence[float], features: sparse.csc_matrix, telling: np.ndarray, members: np.ndarray
) -> list[Linear]:
    """One class against the rest, on the most telling features and with an L1 penalty."""
    shortlist = np.argsort(-telling, kind="stable")[:SHORTLIST]
    fits = fit_scaled(features[:, shortlist], members, telling[shortlist], strengths, l1_ratio=1)
    return [(_widen(weights, shortlist, features), np.array([bias])) for weights, bias in fits]


def fit_scaled(
    features: sparse.spmatrix,
    members: np.ndarray,
    telling: np.ndarray,
    strengths: Sequence[float],
    *,
    advantage: np.ndarray | float = 0.0,
    l1_ratio: float = 0,
) -> list[tuple[np.ndarray, float]]:
    """One class against the rest: its weights and its bias, for each strength."""
    # Scaling up the surer features makes them cheaper under the penalty than those that fit by chance.
    scale = telling / max(telling.max(), 1e-9) + advantage
    scaled = features.multiply(scale).tocsr()
    fits = (_logistic(strength, l1_ratio=l1_ratio).fit(scaled, members) for strength in strengths)
    return [(fit.coef_[0] * scale, fit.intercept_[0]) for fit in fits]


def _fit_ridge(features: sparse.csr_matrix, labels: np.ndarray, shares: np.ndarray) -> list[Linear]:
    """All classes from one system of equations. scikit-learn's would hold every weight of every class at once."""
    features = features.astype(np.float32)
    kernel = safe_sparse_dot(features, features.T, dense_output=True)
    kernel[np.diag_indices_from(kernel)] += RIDGE_PENALTY
    members = (labels[:, None] == np.arange(len(shares))).astype(np.float32)
    duals = linalg.cho_solve(linalg.cho_factor(kernel, overwrite_a=True), members)
    kept = min(RIDGE_FEATURES, MOST_RIDGE_WEIGHTS // len(shares), features.shape[1])
    by_feature, rows = features.T.tocsr(), []
    for block in gen_batches(len(shares), RIDGE_BLOCK):
        for weights, share in zip(RIDGE_GAIN * (by_feature @ duals[:, block]).T.copy(), shares[block], strict=True):
            largest = np.sort(np.argpartition(-np.abs(weights), kept - 1)[:kept])
            rows.append((_widen(weights[largest], largest, features), np.log([share]) / 2))
    return rows


def _fit_count(
    strengths: Sequence[float], features: sparse.csc_matrix, spread: np.ndarray, values: np.ndarray, labels: np.ndarray
) -> list[list[Linear]]:
    """Regress the count itself. A normal distribution around that estimate gives each class a linear logit."""
    wanted = values[labels]
    shortlist = np.argsort(-np.abs(_covariance(features, wanted) / spread), kind="stable")[:SHORTLIST]
    chosen = features[:, shortlist].toarray()
    rows: list[list[Linear]] = [[] for _ in values]
    for strength in strengths:
        fit = Lasso(alpha=0.02 * max(wanted.std(), 0.1) / strength**0.5, max_iter=300).fit(chosen, wanted)
        variance = np.square(fit.predict(chosen) - wanted).mean() + (0.25 * np.diff(values).mean()) ** 2 + 1e-6
        for row, value in zip(rows, values, strict=True):
            bias = (value * fit.intercept_ - value**2 / 2) / variance
            row.append((_widen(fit.coef_ * value / variance, shortlist, features), np.array([bias])))
    return rows


def _logistic(strength: float, **options: object) -> LogisticRegression:
    return LogisticRegression(C=strength, solver="liblinear", intercept_scaling=3, tol=1e-3, random_state=0, **options)


def _covariance(features: sparse.csc_matrix, wanted: np.ndarray) -> np.ndarray:
    return features.T @ (wanted - wanted.mean())


def _spread(features: sparse.csc_matrix) -> np.ndarray:
    """Each feature's standard deviation, kept away from zero."""
    mean, square = (np.asarray(matrix.mean(axis=0)).ravel() for matrix in (features, features.power(2)))
    return np.sqrt(square - mean**2 + 0.01)


def _widen(weights: np.ndarray, columns: np.ndarray, features: sparse.spmatrix) -> sparse.csr_matrix:
    used = weights != 0
    return sparse.csr_matrix((weights[used], columns[used], [0, used.sum()]), shape=(1, features.shape[1]))
