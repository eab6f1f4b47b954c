"""Parameters and keys of the questions of ps4-regularisation that are measured on a student's data.

The notebook has its own copies of `draw_experiment_sets` and `draw_study`. They use `RandomState`,
whose stream is the same in every NumPy version.
"""

from types import SimpleNamespace

import numpy as np

from autograder import Value, variant_generator

from . import Array, Dataset, alpha_sweep, holdout_errors
from .keys import Parameters

#: The tolerance of a measured value, which admits every correct solver.
_RTOL = 1e-4


def compute_true_curve(u: Array) -> Array:
    return np.asarray(np.sin(5 * u + 5))


def draw_experiment_sets(sample: int, n: int, sigma: float) -> tuple[Array, Array, Array, Array]:
    """Return `(u_sets, y_sets, u_eval, truth)`: 20 sets of `n` points with noise level `sigma`."""
    u_sets = np.tile(np.linspace(-1, 1, n), (20, 1))
    noise = np.random.RandomState(sample).normal(0, sigma, u_sets.shape)
    u_eval = np.linspace(-1, 1, 50)
    return u_sets, compute_true_curve(u_sets) + noise, u_eval, compute_true_curve(u_eval)


def make_measured_trade_key(experiment: SimpleNamespace) -> dict[str, Value]:
    """Return the changes in variance and bias² from least squares to ridge in `experiment`."""
    sets = draw_experiment_sets(experiment.sample, experiment.n, experiment.sigma)
    plain, penalised = alpha_sweep(*sets, 0, experiment.degree, [0, experiment.alpha])
    bias_added, variance_added, total_added = penalised - plain
    columns = "The columns are bias², variance and total, in that order."
    return {
        "variance_saved": Value(
            -variance_added,
            rtol=_RTOL,
            mistakes={
                "Subtract the other way round: the penalty lowers the variance.": variance_added,
                "This is the variance that is left. Subtract it from the one at alpha = "
                "0.": penalised[1],
                f"This is the change in the total. {columns}": -total_added,
                "This compares standard deviations. Leave the variances as they are.": np.sqrt(
                    plain[1]
                )
                - np.sqrt(penalised[1]),
            },
        ),
        "bias_added": Value(
            bias_added,
            rtol=_RTOL,
            mistakes={
                "Subtract the other way round: the penalty raises bias².": -bias_added,
                "This is all of ridge's bias². Subtract the one at alpha = 0, which is small but "
                "not zero.": penalised[0],
                f"This is the change in the total. {columns}": total_added,
            },
        ),
    }


@variant_generator("measured_trade", key=make_measured_trade_key)
def draw_measured_trade(rng: np.random.Generator) -> Parameters:
    """Draw a well-conditioned experiment. The penalty may lower the total or raise it."""
    return {
        "sample": rng.integers(1000, 10000),
        "n": rng.integers(16, 25),
        "sigma": rng.choice([0.3, 0.5, 0.6, 0.8]),
        "degree": rng.integers(8, 11),
        "alpha": rng.choice([0.1, 0.2, 0.3, 0.5]),
    }


def draw_study(sample: int) -> list[Dataset]:
    """Return the training, validation and test sets with the number `sample`."""
    rng = np.random.RandomState(sample)
    inputs = np.linspace(-1, 1, 20), rng.uniform(-1, 1, 20), rng.uniform(-1, 1, 20)
    return [(u, compute_true_curve(u) + rng.normal(0, 0.5, 20)) for u in inputs]


def compute_study_errors(study: SimpleNamespace) -> tuple[Array, Array, Array]:
    """Return the training, validation and test errors of each of the `degrees` of `study`."""
    train, validation, test = draw_study(study.sample)
    on_train, on_validation = np.transpose(
        [holdout_errors(train, validation, degree) for degree in study.degrees]
    )
    on_test = np.array([holdout_errors(train, test, degree)[1] for degree in study.degrees])
    return on_train, on_validation, on_test


def make_peeking_key(study: SimpleNamespace) -> dict[str, Value]:
    """Return the test error of the degree that validation chooses, and the lowest test error."""
    on_train, on_validation, on_test = compute_study_errors(study)
    honest, peeked = on_test[on_validation.argmin()], on_test.min()
    degree_hint = "This is a degree. Give the error of its fit."
    return {
        "honest": Value(
            honest,
            rtol=_RTOL,
            mistakes={
                "Here the test set has chosen the degree. Only the validation set may.": peeked,
                "This is the validation error that made the choice. Report the test "
                "error.": on_validation.min(),
                degree_hint: study.degrees[on_validation.argmin()],
            },
        ),
        "peeked": Value(
            peeked,
            rtol=_RTOL,
            mistakes={
                "Here the validation set has chosen the degree. This person ignores it.": honest,
                "This is the lowest validation error. Score the fits on the test "
                "set.": on_validation.min(),
                "This is the lowest training error. `holdout_errors` returns that one "
                "first.": on_train.min(),
                degree_hint: study.degrees[on_test.argmin()],
            },
        ),
    }


@variant_generator("peeking", key=make_peeking_key)
def draw_peeking(rng: np.random.Generator) -> Parameters | None:
    """Draw a study in which validation has a clear winner, and peeking gains at least 5%."""
    degrees = np.sort(rng.choice(np.arange(3, 11), 5, replace=False)).tolist()
    study = SimpleNamespace(sample=int(rng.integers(1000, 10000)), degrees=degrees)
    _, on_validation, on_test = compute_study_errors(study)
    lowest, second_lowest = np.sort(on_validation)[:2]
    is_clear = second_lowest > 1.01 * lowest
    return (
        vars(study) if is_clear and on_test.min() < 0.95 * on_test[on_validation.argmin()] else None
    )
