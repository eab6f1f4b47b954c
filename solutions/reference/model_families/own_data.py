"""The samples, generators and keys of ps2-model-families' questions on the student's own data.

Each sample function returns the same as the notebook's function of that name. `RandomState` is used
because its stream is the same in every version of NumPy.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from autograder import Value, variant_generator

from .classifiers import score_with_naive_bayes
lazy from . import best_question, split_impurity

Array = NDArray[Any]

THRESHOLDS = (-2, -1, 0, 1, 2)


def make_chequerboard(sample: int) -> tuple[Array, Array]:
    """Return `(X, y)`: a noisy chequerboard in two columns, and a weakly relevant third column."""
    rng = np.random.RandomState(sample)
    X = rng.uniform(-3, 3, (200, 3))
    y = np.where((X[:, 0] * X[:, 1] > 0) ^ (rng.uniform(size=200) < 0.06), 1, 0)
    X[:, 2] = rng.normal(y - 0.5, 1.2)
    return X, y


def _compute_best_impurity(X: Array, y: Array) -> float:
    column, threshold = best_question(X, y, THRESHOLDS)
    return split_impurity(X[:, column], y, threshold)


def _make_two_level_key(X: Array, y: Array, column: int, threshold: float) -> Value:
    """Return the key for the impurity after the given first question and a greedy second level."""
    sides = X[:, column] > threshold, X[:, column] <= threshold
    impurities = [_compute_best_impurity(X[side], y[side]) for side in sides]
    return Value(
        np.average(impurities, weights=np.sum(sides, axis=1)),
        mistakes={
            "The two sides count equally here. Weight each by its share.": np.mean(impurities),
            "The sides' impurities are simply added. Weight each by its share.": sum(impurities),
            "This is the first question alone. Give each side a question of its own.": (
                split_impurity(X[:, column], y, threshold)
            ),
        },
    )


def make_own_tree_key(p: Any) -> dict[str, Value]:
    """Return the key for sample number `p.sample`."""
    X, y = make_chequerboard(p.sample)
    return {
        "greedy_one_level": Value(
            _compute_best_impurity(X, y),
            mistakes={
                "Only the first two columns are searched here. Greed sees column 2 as well.": (
                    _compute_best_impurity(X[:, :2], y)
                )
            },
        ),
        "greedy_two_levels": _make_two_level_key(X, y, *best_question(X, y, THRESHOLDS)),
        "planned_two_levels": _make_two_level_key(X, y, 0, 0),
    }


@variant_generator("own_tree", key=make_own_tree_key)
def draw_own_tree(rng: Generator) -> dict[str, int] | None:
    """Draw a sample on which column 2 clearly wins the first level, and clearly loses on two."""
    parameters = {"sample": int(rng.integers(1000, 10_000))}
    X, y = make_chequerboard(parameters["sample"])
    lowest, runner_up, *_ = sorted(
        split_impurity(values, y, threshold) for values in X.T for threshold in THRESHOLDS
    )
    if runner_up - lowest < 1e-3 or best_question(X, y, THRESHOLDS)[0] != 2:
        return None
    keys = make_own_tree_key(SimpleNamespace(**parameters))
    first, greedy, planned = (key.expected for key in keys.values())
    return parameters if 2 * planned < greedy and first - greedy < 0.07 else None


def make_clouds(sample: int) -> tuple[Array, Array, Array, Array]:
    """Return a split of two normal clouds, which lie further apart in column 1 than in column 0."""
    y = np.arange(500) % 2
    X = np.random.RandomState(sample).normal(np.outer(y, [1.0, 1.5]))
    return X[:100], y[:100], X[100:], y[100:]


def _measure_clouds(sample: int, copies: int) -> SimpleNamespace:
    """Return naive Bayes' means over the test points, with `copies` extra copies of column 0."""
    X_train, y_train, X_test, y_test = make_clouds(sample)
    columns = [0, 1] + [0] * copies
    log_odds = score_with_naive_bayes(X_train[:, columns], y_train, X_test[:, columns])
    probabilities = 1 / (1 + np.exp(-log_odds))
    return SimpleNamespace(
        confidence=np.maximum(probabilities, 1 - probabilities).mean(),
        probability=probabilities.mean(),
        accuracy=np.mean((log_odds > 0) == y_test),
        margin=abs(log_odds).min(),
    )


def make_own_copies_key(p: Any) -> dict[str, Value]:
    """Return the key for sample number `p.sample` with `p.copies` extra copies of column 0."""
    plain, one_short, copied = (_measure_clouds(p.sample, n) for n in (0, p.copies - 1, p.copies))
    of_class_one = "This is the probability of class 1, also where the model predicts class 0."
    no_copies = "This is the result without the copies."
    too_few = "One copy is missing: the copies come in addition to the column itself."
    return {
        "confidence": Value(plain.confidence, mistakes={of_class_one: plain.probability}),
        "confidence_with_copies": Value(
            copied.confidence,
            mistakes={
                of_class_one: copied.probability,
                no_copies: plain.confidence,
                too_few: one_short.confidence,
            },
        ),
        "accuracy_with_copies": Value(
            copied.accuracy,
            mistakes={
                "This is the fraction of wrong predictions.": 1 - copied.accuracy,
                no_copies: plain.accuracy,
                too_few: one_short.accuracy,
            },
        ),
    }


@variant_generator("own_copies", key=make_own_copies_key)
def draw_own_copies(rng: Generator) -> dict[str, int] | None:
    """Draw a sample on which the model is calibrated, and the copies make it overconfident."""
    sample, copies = map(int, rng.integers([1000, 3], [10_000, 7]))
    plain, copied = _measure_clouds(sample, 0), _measure_clouds(sample, copies)
    shows_lesson = (
        abs(plain.confidence - plain.accuracy) < 0.03
        and copied.confidence > plain.confidence + 0.03
        and copied.accuracy < plain.accuracy - 0.03
    )
    # No test point is so near the boundary that rounding could change its class.
    return {"sample": sample, "copies": copies} if shows_lesson and copied.margin > 1e-3 else None
