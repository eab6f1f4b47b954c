"""The sample, generator and key of ps1-distances' question on the student's own data."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from autograder import Value, variant_generator

Array = NDArray[Any]


def make_greenhouse(sample: int) -> tuple[Array, Array, Array, Array]:
    """Return the same `(points, labels, queries, true_labels)` as the notebook's function.

    `RandomState` is used because its stream is the same in every version of NumPy.
    """
    labels = np.arange(130) % 2
    X = np.random.RandomState(sample).normal([10, 6, 20, 50, 200], [2, 0.3, 3, 8, 25], (130, 5))
    X[:, 0] += 6 * labels
    return X[:30], labels[:30], X[30:], labels[30:]


def make_own_greenhouse_key(p: Any) -> dict[str, Value]:
    """Return the key for the 1-NN accuracies on sample number `p.sample`."""
    points, labels, queries, true_labels = make_greenhouse(p.sample)

    def compute_accuracy(train: Array, test: Array) -> float:
        nearest = np.linalg.norm(test[:, np.newaxis] - train, axis=2).argmin(axis=1)
        return float(np.mean(labels[nearest] == true_labels))

    def standardise(rows: Array, fitted_on: Array, power: int = 1) -> Array:
        return np.asarray((rows - fitted_on.mean(axis=0)) / fitted_on.std(axis=0) ** power)

    def make_key(accuracy: float, mistakes: dict[str, float]) -> Value:
        percentage = {"This is a percentage. Give a fraction between 0 and 1.": 100 * accuracy}
        return Value(accuracy, mistakes=percentage | mistakes)

    height_only = compute_accuracy(points[:, :1], queries[:, :1])
    all_columns = compute_accuracy(points, queries)
    scaled_points, pooled = standardise(points, points), np.vstack([points, queries])
    return {
        "height_only": make_key(
            height_only,
            {
                "This is the fraction of queries that get the wrong label.": 1 - height_only,
                "Every column counts here. Pass `features`.": all_columns,
            },
        ),
        "all_columns": make_key(
            all_columns,
            {"A training point is its own nearest neighbour. Classify the queries.": 1},
        ),
        "standardised": make_key(
            compute_accuracy(scaled_points, standardise(queries, points)),
            {
                "This divides by the variance, where the standard deviation belongs.": (
                    compute_accuracy(*(standardise(rows, points, 2) for rows in (points, queries)))
                ),
                "The means and spreads here include the queries. A classifier is prepared before "
                "it sees them, so take both from the training points alone.": (
                    compute_accuracy(*(standardise(rows, pooled) for rows in (points, queries)))
                ),
                "The queries are standardised with their own means and spreads, so they are in "
                "other units than the training points.": (
                    compute_accuracy(scaled_points, standardise(queries, queries))
                ),
                "The columns still have their unequal spreads. Check for an `axis`.": all_columns,
            },
        ),
    }


@variant_generator("own_greenhouse", key=make_own_greenhouse_key)
def draw_own_greenhouse(rng: Generator) -> dict[str, int] | None:
    """Draw a sample on which standardising wins back much, but not all, of what the noise cost."""
    parameters = {"sample": int(rng.integers(1000, 10_000))}
    keys = make_own_greenhouse_key(SimpleNamespace(**parameters))
    height_only, all_columns, standardised = (key.expected for key in keys.values())
    return parameters if all_columns + 0.1 < standardised < height_only - 0.025 else None
