"""The four models in plain NumPy. Each scores points: positive for class 1, near 0 if in doubt."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def score_with_tree(X_train: Array, y_train: Array, X: Array, depth: int = 4) -> Array:
    """Return ±1 for each row of `X`, or 0 where a tied leaf or a tied split decides the class."""
    splits = []
    if depth and np.ptp(y_train):
        for j, column in enumerate(X_train.T):
            order = np.argsort(column)
            size = np.arange(1, len(order))
            ones = np.cumsum(y_train[order])[:-1]
            # The greater this is, the smaller the weighted Gini impurity of the two sides.
            purity = ones**2 / size + (y_train.sum() - ones) ** 2 / size[::-1]
            thresholds = (column[order][1:] + column[order][:-1]) / 2
            splits += [(p, j, threshold) for p, threshold in zip(purity, thresholds, strict=True)]
    if not splits:
        return np.full(len(X), np.sign(y_train.mean() - 0.5))

    def score_after_split(j: int, threshold: float) -> Array:
        left = X_train[:, j] <= threshold
        sides = [
            score_with_tree(X_train[side], y_train[side], X, depth - 1) for side in (left, ~left)
        ]
        return np.where(X[:, j] <= threshold, sides[0], sides[1])

    best = max(splits)[0]
    votes = [score_after_split(j, threshold) for p, j, threshold in splits if p > best - 1e-9]
    return np.asarray(np.trunc(np.mean(votes, axis=0)))


def score_with_logistic_regression(X_train: Array, y_train: Array, X: Array) -> Array:
    """Return log-odds for `X`, fitted by Newton's method with scikit-learn's default penalty."""
    design, queries = (np.insert(part, 0, 1, axis=1) for part in _standardise_sets(X_train, X))
    penalty = np.diag([0.0] + [1.0] * X.shape[1])
    weights = np.zeros(len(penalty))
    for _ in range(12):
        p = 1 / (1 + np.exp(-design @ weights))
        curvature = design.T * (p * (1 - p)) @ design + penalty
        weights -= np.linalg.solve(curvature, design.T @ (p - y_train) + penalty @ weights)
    return np.asarray(queries @ weights)


def score_with_knn(X_train: Array, y_train: Array, X: Array) -> Array:
    """Return the vote margin for class 1 among the 15 nearest neighbours of each row of `X`."""
    training_features, queries = _standardise_sets(X_train, X)
    nearest = np.linalg.norm(queries[:, np.newaxis] - training_features, axis=2).argsort(axis=1)[
        :, :15
    ]
    return np.asarray((2 * y_train[nearest] - 1).sum(axis=1))


def score_with_naive_bayes(X_train: Array, y_train: Array, X: Array) -> Array:
    """Return log-odds for `X` as one quadratic per feature, from the natural parameters."""
    log_odds = np.zeros(len(X))
    for label, sign in [(0, -1), (1, 1)]:
        rows = X_train[y_train == label]
        mean = rows.sum(axis=0) / len(rows)
        precision = len(rows) / ((rows - mean) ** 2).sum(axis=0)
        constant = np.log(len(rows)) + (np.log(precision) - precision * mean**2).sum() / 2
        log_odds += sign * (constant + X @ (precision * mean) - X**2 @ precision / 2)
    return log_odds


def _standardise_sets(X_train: Array, X: Array) -> tuple[Array, Array]:
    """Return `X_train` and `X`, both standardised with the statistics of `X_train`."""
    centre, spread = X_train.mean(axis=0), X_train.std(axis=0)
    return (X_train - centre) / spread, (X - centre) / spread


SCORE_FUNCTIONS = {
    "tree": score_with_tree,
    "linear": score_with_logistic_regression,
    "knn": score_with_knn,
    "naive_bayes": score_with_naive_bayes,
}
