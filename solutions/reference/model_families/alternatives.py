"""Right answers to ps2-model-families, written in other ways than the model answers."""

import math
import statistics
from typing import Any

import numpy as np

from autograder import alternative

from . import (
    Array,
    best_question,
    diagonal_feature,
    mean_accuracy,
    naive_bayes_log_odds,
    ring_feature,
    rule_labels,
    split_impurity,
)

_CANCELS = "It shifts both classes' log scores by one constant, which cancels in the log-odds."

HARMLESS_MUTANTS = {
    "naive_bayes_log_odds: len(rows) / len(X_train) -> len(rows) * len(X_train)": _CANCELS,
    "naive_bayes_log_odds: 2 * np.pi -> 2 / np.pi": _CANCELS,
    "naive_bayes_log_odds: 2 * np.pi -> 2 + np.pi": _CANCELS,
    "naive_bayes_log_odds: 2 * np.pi -> 3 * np.pi": _CANCELS,
    "naive_bayes_log_odds: 2 * np.pi -> 1 * np.pi": _CANCELS,
}


@alternative(rule_labels)
def compute_labels_by_loop(X: Array, rule: str) -> Any:
    labels = []
    for x1, x2 in X:
        if rule == "quadrant":
            holds = x1 > 0 and x2 > 0
        elif rule == "same_sign":
            holds = (x1 > 0 and x2 > 0) or (x1 < 0 and x2 < 0)
        else:
            holds = x2 / 0.3 > x1
        labels.append(1 if holds else 0)
    return labels


@alternative(rule_labels)
def compute_labels_as_truth_values(X: Array, rule: str) -> Any:
    if rule == "slanted":
        return X @ [-0.3, 1] > 0
    return np.all(X > 0, axis=1) if rule == "quadrant" else np.prod(X, axis=1) > 0


@alternative(rule_labels)
def compute_labels_as_floats(X: Array, rule: str) -> Any:
    total = np.sign(X).sum(axis=1)
    holds = {"quadrant": total == 2, "same_sign": abs(total) == 2}
    return np.where(holds.get(rule, 10 * X[:, 1] > 3 * X[:, 0]), 1.0, 0.0)


def _make_model(family: str) -> Any:
    # Imported on use, since looking up a hint loads this module too.
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    models = {
        "tree": DecisionTreeClassifier(max_depth=4, random_state=1),
        "linear": LogisticRegression(solver="newton-cg"),
        "knn": KNeighborsClassifier(15, algorithm="brute"),
        "naive_bayes": GaussianNB(),
    }
    return make_pipeline(StandardScaler(), models[family])


@alternative(mean_accuracy)
def measure_accuracy_by_counting(family: str, splits: Any) -> Any:
    total = 0.0
    for X_train, y_train, X_test, y_test in splits:
        predictions = _make_model(family).fit(X_train, y_train).predict(X_test)
        right = sum(int(a == b) for a, b in zip(predictions, y_test, strict=True))
        total += right / len(y_test)
    return total / len(splits)


@alternative(mean_accuracy)
def measure_accuracy_by_probabilities(family: str, splits: Any) -> Any:
    model = _make_model(family)
    errors = [
        np.abs(model.fit(*split[:2]).predict_proba(split[2]).argmax(axis=1) - split[3]).mean()
        for split in splits
    ]
    return 1 - statistics.fmean(errors)


@alternative(mean_accuracy)
def measure_accuracy_by_cross_validation(family: str, splits: Any) -> Any:
    from sklearn.model_selection import cross_val_score

    scores = []
    for X_train, y_train, X_test, y_test in splits:
        X, y = np.vstack([X_train, X_test]), np.append(y_train, y_test)
        fold = np.split(np.arange(len(y)), [len(y_train)])
        scores.append(cross_val_score(_make_model(family), X, y, cv=[fold]))
    return np.mean(scores)


@alternative(split_impurity)
def compute_impurity_by_lists(values: Array, y: Array, threshold: float) -> Any:
    sides: dict[bool, list[int]] = {}
    for value, label in zip(values, y, strict=True):
        sides.setdefault(value > threshold, []).append(label)
    total = 0.0
    for labels in sides.values():
        fractions = [labels.count(label) / len(labels) for label in (0, 1)]
        total += len(labels) * (1 - fractions[0] ** 2 - fractions[1] ** 2)
    return total / len(y)


@alternative(split_impurity)
def compute_impurity_by_variance(values: Array, y: Array, threshold: float) -> Any:
    above = values > threshold
    return sum(2 * side.mean() * y[side].var() for side in (above, ~above) if side.any())


@alternative(split_impurity)
def compute_impurity_by_sorting(values: Array, y: Array, threshold: float) -> Any:
    order = np.argsort(values)
    sides = np.split(y[order], [np.searchsorted(values[order], threshold, side="right")])
    return sum(2 * s.sum() * (1 - s).sum() / max(len(s), 1) for s in sides) / len(y)


@alternative(best_question)
def find_split_by_min(X: Array, y: Array, thresholds: Any) -> Any:
    questions = [(column, threshold) for column in range(X.shape[1]) for threshold in thresholds]
    return min(questions, key=lambda question: split_impurity(X[:, question[0]], y, question[1]))


@alternative(best_question)
def find_split_by_table(X: Array, y: Array, thresholds: Any) -> Any:
    table = np.array(
        [[split_impurity(column, y, threshold) for threshold in thresholds] for column in X.T]
    )
    column, index = np.unravel_index(table.argmin(), table.shape)
    return [column, np.array(thresholds)[index]]


@alternative(best_question)
def find_split_by_gain(X: Array, y: Array, thresholds: Any) -> Any:
    best, greatest = None, -1.0
    for column, values in enumerate(X.T):
        for threshold in thresholds:
            sides = [side for side in (y[values > threshold], y[values <= threshold]) if len(side)]
            gain = y.var() - sum(len(side) * side.var() for side in sides) / len(y)
            if gain > greatest + 1e-12:
                best, greatest = np.array([column, threshold]), gain
    return best


@alternative(naive_bayes_log_odds)
def compute_log_odds_by_loops(X_train: Array, y_train: Array, X: Array) -> Any:
    odds = [0.0] * len(X)
    for label, sign in [(0, -1), (1, 1)]:
        rows = [row.tolist() for row, y in zip(X_train, y_train, strict=True) if y == label]
        for i, x in enumerate(X):
            odds[i] += sign * math.log(len(rows) / len(y_train))
            for j, column in enumerate(zip(*rows, strict=True)):
                normal = statistics.NormalDist(statistics.fmean(column), statistics.pstdev(column))
                odds[i] -= sign * (math.log(normal.stdev) + normal.zscore(x[j]) ** 2 / 2)
    return odds


@alternative(naive_bayes_log_odds)
def compute_log_odds_by_scipy(X_train: Array, y_train: Array, X: Array) -> Any:
    from scipy.stats import norm

    zero, one = X_train[y_train == 0], X_train[y_train == 1]
    terms = norm.logpdf(X, one.mean(0), one.std(0)) - norm.logpdf(X, zero.mean(0), zero.std(0))
    return terms.sum(axis=1) + np.log(y_train.mean() / (1 - y_train.mean()))


@alternative(naive_bayes_log_odds)
def compute_log_odds_with_smoothing(X_train: Array, y_train: Array, X: Array) -> Any:
    classes = [X_train[y_train == label] for label in (0, 1)]
    means = np.array([rows.mean(axis=0) for rows in classes])
    variances = np.array([rows.var(axis=0) for rows in classes]) + 1e-9
    terms = np.log(variances) + (X[:, np.newaxis] - means) ** 2 / variances
    return (np.log(np.bincount(y_train)) - terms.sum(axis=2) / 2) @ [-1, 1]


@alternative(diagonal_feature)
def compute_diagonal_by_mean(X: Array) -> Any:
    return [statistics.fmean(row) for row in X]


@alternative(diagonal_feature)
def compute_diagonal_by_signed_distance(X: Array) -> Any:
    return (1 - X[:, 0] - X[:, 1]) / np.sqrt(2)


@alternative(diagonal_feature)
def compute_diagonal_by_exponentials(X: Array) -> Any:
    return np.exp(X).prod(axis=1)


@alternative(ring_feature)
def compute_ring_by_radius(X: Array) -> Any:
    return [math.hypot(x1, x2) for x1, x2 in X]


@alternative(ring_feature)
def compute_ring_by_bump(X: Array) -> Any:
    return np.exp(-np.einsum("ij,ij->i", X, X))


@alternative(ring_feature)
def compute_ring_by_signed_distance(X: Array) -> Any:
    return 0.75 - np.linalg.norm(X, axis=1)
