"""The secret rounds on which a student's final model is scored.

Separate rounds suit a selection of columns and defeat PCA, and mixed rounds do the opposite, so a
model passes reliably only if it chooses by cross-validation or does both. Every round has its own
columns, units and class names, which makes a model that was fitted beforehand useless. The mixing
and the noise also prevent looking a patient up in the public data.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograder import require

Array = NDArray[Any]
#: Takes training rows and their labels, and returns a fitted classifier.
Trainer = Callable[[Array, Array], Any]

#: The mean accuracy to reach on each kind of round. The notebook's practice asks for more.
MIN_ACCURACY = 0.84
ROUNDS_OF_EACH_KIND = 2
TRAINING_ROWS, TEST_ROWS, COLUMN_COUNT = 100, 250, 500


@cache
def load_patients() -> tuple[Array, Array]:
    """Return the standardised breast-cancer measurements and the diagnoses."""
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def draw_round(rng: np.random.Generator, mixed: bool) -> tuple[Array, Array, Array, Array]:
    """Return `(X_train, y_train, X_test, y_test)` for a `mixed` round or a separate one."""
    measurements, diagnoses = load_patients()
    rows = rng.permutation(len(diagnoses))[: TRAINING_ROWS + TEST_ROWS]
    X = rng.normal(size=(len(rows), COLUMN_COUNT))
    if mixed:
        directions = np.linalg.qr(rng.normal(size=(COLUMN_COUNT, 30)))[0]
        # Three disturbances dominate every column, which weakens any selection of columns.
        disturbances = rng.normal(size=(len(rows), 3)) @ rng.normal(size=(3, COLUMN_COUNT))
        X = measurements[rows] @ directions.T + disturbances + 0.6 * X
    else:
        X[:, rng.choice(COLUMN_COUNT, 2, replace=False)] = measurements[rows][:, [20, 27]]
    X = (X + rng.uniform(-30, 30, COLUMN_COUNT)) * 10 ** rng.uniform(-2, 2, COLUMN_COUNT)
    y = diagnoses[rows] ^ rng.integers(2)
    return X[:TRAINING_ROWS], y[:TRAINING_ROWS], X[TRAINING_ROWS:], y[TRAINING_ROWS:]


def measure_accuracy(final_model: Trainer, rng: np.random.Generator, mixed: bool) -> float:
    """Return the test accuracy of `final_model` in one round. Test labels stay in the grader."""
    from sklearn.exceptions import NotFittedError

    X_train, y_train, X_test, y_test = draw_round(rng, mixed)
    model = final_model(X_train, y_train)
    require(hasattr(model, "predict"), "The result should be an object with a `predict` method.")
    try:
        predicted = model.predict(X_test)
    except NotFittedError:
        require(False, "The model has not been fitted.")
    require(
        np.shape(predicted) == y_test.shape and np.isin(predicted, [0, 1]).all(),
        "`predict` should return one label, 0 or 1, for each row.",
    )
    return float(np.mean(predicted == y_test))


def reaches_min_accuracy(final_model: Trainer, rng: np.random.Generator) -> None:
    """Require a mean accuracy of `MIN_ACCURACY` on both mixed and separate rounds."""
    for mixed in (True, False):
        scores = [measure_accuracy(final_model, rng, mixed) for _ in range(ROUNDS_OF_EACH_KIND)]
        kind = "mixed" if mixed else "separate"
        require(
            np.mean(scores) >= MIN_ACCURACY,
            f"The mean accuracy in the secret {kind} rounds is below {MIN_ACCURACY}.",
        )


def generate_training_examples(rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Return a synthetic training set that is small enough to show beside an exception."""
    y = np.arange(6) % 2
    return [((rng.integers(5, size=(6, 3)) + 2 * y[:, None]).astype(float), y)]
