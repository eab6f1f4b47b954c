"""Parameters and keys of the questions of ps5-real-data that are measured on a student's data.

The notebook has its own copies of `draw_patients`, `draw_cancer_rows` and `draw_noise_study`. They
use `RandomState`, whose stream is the same in every NumPy version.
"""

from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from autograder import Value, variant_generator

from . import Array, RidgeRegressor, best_columns, cross_validate, honest_errors, nearest_neighbour
from .keys import Parameters

#: The tolerance of a measured value, which admits every correct solver.
_RTOL = 1e-4


@cache
def _load_diabetes() -> Any:
    from sklearn.datasets import load_diabetes

    return load_diabetes(scaled=False)


@cache
def _load_cancer() -> Any:
    from sklearn.datasets import load_breast_cancer

    return load_breast_cancer()


def draw_patients(sample: int) -> tuple[Array, Array, Array]:
    """Return `(X, y, folds)` for 60 of the diabetes patients."""
    rows = np.random.RandomState(sample).permutation(442)[:60]
    return _load_diabetes().data[rows], _load_diabetes().target[rows], np.arange(60) % 5


def make_fold_gap_key(study: SimpleNamespace) -> dict[str, Value]:
    """Return the mean and standard error of the paired differences between two alphas' errors."""

    def compute_errors(alpha: float) -> Array:
        return cross_validate(
            lambda X, y, X_new: RidgeRegressor(alpha).fit(X, y).predict(X_new),
            *draw_patients(study.sample),
        )

    first, second = compute_errors(study.first_alpha), compute_errors(study.second_alpha)
    gaps, root_k = first - second, np.sqrt(len(first))
    gap_mistakes = {
        "The order is reversed: subtract the second alpha's errors from the first's.": -gaps.mean(),
        "This is the sum of the differences. Take their mean.": gaps.sum(),
        "This is the first alpha's own error. Subtract the second's.": first.mean(),
    }
    error_mistakes = {
        "This has the variance of the differences in the place of their standard deviation.": (
            gaps.var(ddof=1) / root_k
        ),
        "This is the variance of the mean. The standard error is its square root.": (
            gaps.var(ddof=1) / len(gaps)
        ),
        "This is the spread of single folds. Their mean is steadier, by a factor of √k.": (
            gaps.std(ddof=1)
        ),
        "This standard deviation divides by k. Here it divides by k − 1: pass `ddof=1`.": (
            gaps.std() / root_k
        ),
        "This treats the two lists of errors as independent. Subtract fold by fold first: a hard "
        "fold is hard for both alphas.": np.hypot(first.std(ddof=1), second.std(ddof=1)) / root_k,
    }
    return {
        "gap": Value(gaps.mean(), rtol=_RTOL, mistakes=gap_mistakes),
        "standard_error": Value(gaps.std(ddof=1) / root_k, rtol=_RTOL, mistakes=error_mistakes),
    }


@variant_generator("fold_gap", key=make_fold_gap_key)
def draw_fold_gap(rng: np.random.Generator) -> Parameters | None:
    """Draw patients and two alphas whose errors differ by enough for a relative tolerance."""
    study = SimpleNamespace(
        sample=rng.integers(1000, 10000),
        first_alpha=rng.choice([0.5, 1.0, 2.0]),
        second_alpha=rng.choice([20, 30, 40]),
    )
    return vars(study) if abs(make_fold_gap_key(study)["gap"].expected) > 10 else None


def draw_cancer_rows(sample: int) -> tuple[Array, Array]:
    """Return 40 training rows and 60 new ones, of 30 measurements and 100 columns of noise."""
    rng = np.random.RandomState(sample)
    rows = rng.permutation(569)[:100]
    X = np.column_stack([_load_cancer().data[rows], rng.normal(size=(100, 100))])
    return X[:40], X[40:]


def make_component_spread_key(table: SimpleNamespace) -> dict[str, Value]:
    """Return the standard deviations of coordinate `component` in the training and new rows."""
    X_train, X_new = draw_cancer_rows(table.sample)
    X, training, everything = np.vstack([X_train, X_new]), slice(len(X_train)), slice(None)

    def compute_coordinates(scale: Array | float, fitted_rows: slice) -> Array:
        """Return every row's coordinates, with the directions learnt from `fitted_rows`."""
        Z = (X - X[fitted_rows].mean(axis=0)) / scale
        return np.asarray(Z @ np.linalg.svd(Z[fitted_rows], full_matrices=False)[2].T)

    index = table.component - 1
    honest = compute_coordinates(X_train.std(axis=0), training)
    wrong_coordinates = {
        "This is the next component. Python counts columns from 0.": honest[:, index + 1],
        "The columns have not been standardised, so those in large units decide the directions.": (
            compute_coordinates(1, training)[:, index]
        ),
        "The scaler has learnt from the new rows too. Take its means and deviations from the "
        "training rows alone.": compute_coordinates(X.std(axis=0), training)[:, index],
        "The scaler and PCA are fitted before the split, so the new rows have a say in their own "
        "directions.": compute_coordinates(X.std(axis=0), everything)[:, index],
    }

    def make_value(rows: slice) -> Value:
        values = honest[rows, index]
        mistakes = {hint: wrong[rows].std() for hint, wrong in wrong_coordinates.items()} | {
            "This is the variance. The standard deviation is its square root.": values.var(),
            "This standard deviation divides by one less than the number of rows. Here it divides "
            "by that number.": values.std(ddof=1),
        }
        return Value(values.std(), rtol=_RTOL, mistakes=mistakes)

    return {"training": make_value(training), "new": make_value(slice(len(X_train), None))}


@variant_generator("component_spread", key=make_component_spread_key)
def draw_component_spread(rng: np.random.Generator) -> Parameters | None:
    """Draw a table whose component is mostly noise, and has no mistake within 0.5% of a key."""
    table = SimpleNamespace(sample=rng.integers(1000, 10000), component=rng.integers(4, 7))
    training, new = make_component_spread_key(table).values()
    is_distinct = all(
        abs(wrong / key.expected - 1) > 0.005
        for key in (training, new)
        for wrong in key.mistakes.values()
    )
    return vars(table) if is_distinct and new.expected < 0.6 * training.expected else None


def draw_noise_study(sample: int) -> tuple[Array, Array, Array, Array, Array]:
    """Return `(X, y, folds, X_new, y_new)`, in which no column is related to the labels."""
    rng = np.random.RandomState(sample)
    X, y = rng.normal(size=(243, 50)), rng.permutation(np.arange(243) % 2)
    return X[:43], y[:43], np.arange(43) % 5, X[43:], y[43:]


def compute_honest_means(study: SimpleNamespace) -> Array:
    """Return the mean of `honest_errors` for each of the column `counts` of `study`."""
    X, y, folds, _, _ = draw_noise_study(study.sample)
    return np.array([honest_errors(X, y, m, folds).mean() for m in study.counts])


def make_best_of_many_key(study: SimpleNamespace) -> dict[str, Value]:
    """Return the lowest cross-validated error among `counts`, and its model's error on new rows."""
    X, y, folds, X_new, y_new = draw_noise_study(study.sample)
    means, ranking = compute_honest_means(study), best_columns(X, y, X.shape[1])
    best_count = study.counts[means.argmin()]
    leaky_means = [
        cross_validate(nearest_neighbour, X[:, ranking[:m]], y, folds).mean() for m in study.counts
    ]

    def compute_new_error(columns: Array) -> float:
        return float(np.mean(nearest_neighbour(X[:, columns], y, X_new[:, columns]) != y_new))

    new_error = compute_new_error(ranking[:best_count])
    accuracy_hint = "This is the share that is right. Give the share that is wrong."
    lowest_mistakes = {
        "These columns were chosen from all the rows. Use `honest_errors`.": min(leaky_means),
        "This is the highest of the error rates. The lowest wins.": means.max(),
        "This is the winning m. Give its mean error rate.": best_count,
        accuracy_hint: 1 - means.min(),
    }
    new_mistakes = {
        "The columns are chosen on the new rows, whose labels are then predicted with them. Choose "
        "on `X` and `y`.": compute_new_error(best_columns(X_new, y_new, best_count)),
        "Every column is used. Keep only as many as won.": compute_new_error(ranking),
        accuracy_hint: 1 - new_error,
    }
    return {
        "lowest": Value(means.min(), rtol=_RTOL, mistakes=lowest_mistakes),
        "new": Value(new_error, rtol=_RTOL, mistakes=new_mistakes),
    }


@variant_generator("best_of_many", key=make_best_of_many_key)
def draw_best_of_many(rng: np.random.Generator) -> Parameters | None:
    """Draw a study with one clear winner, which scores below chance, and worse on new rows."""
    study = SimpleNamespace(sample=rng.integers(1000, 10000), counts=[1, 2, 4, 8, 16, 32])
    lowest, second_lowest = np.sort(compute_honest_means(study))[:2]
    if lowest >= min(0.45, second_lowest - 0.01):
        return None
    return vars(study) if lowest < make_best_of_many_key(study)["new"].expected else None
