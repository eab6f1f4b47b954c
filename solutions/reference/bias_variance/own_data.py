"""The sample, generator and key of ps3-bias-variance's question on the student's own data."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from autograder import Value, variant_generator

lazy from . import MAX_CONDITION, compute_condition_number, fit_predictions, out_of_bag_error

Array = NDArray[Any]

DEGREES = (1, 3, 5, 7, 9)
U_EVAL = np.linspace(-1, 1, 150)


def make_measurements(sample: int) -> tuple[Array, Array, Array]:
    """Return the same `(u, y, resamples)` as the notebook's function.

    `RandomState` is used because its stream is the same in every version of NumPy.
    """
    rng = np.random.RandomState(sample)
    u = np.linspace(-1, 1, 50)
    y = np.sin(rng.uniform(2, 7) * u + rng.uniform(0, 6)) + rng.normal(0, 0.3, 50)
    return u, y, rng.randint(50, size=(20, 50))


def _compute_errors(sample: int) -> list[float]:
    """Return the out-of-bag error of each of `DEGREES` on `sample`."""
    return [out_of_bag_error(*make_measurements(sample), degree) for degree in DEGREES]


def make_own_curve_key(p: Any) -> dict[str, Value]:
    """Return the key for sample number `p.sample`."""
    u, y, resamples = make_measurements(p.sample)
    errors = _compute_errors(p.sample)
    best_index = int(np.argmin(errors))
    fits = fit_predictions(u[resamples], y[resamples], U_EVAL, DEGREES[-1])
    return {
        "best_degree": Value(
            DEGREES[best_index],
            mistakes={
                "This is a position in the list of degrees. Look up the degree there.": best_index,
                "This is a position in the list plus one, but the degrees go up in twos.": (
                    best_index + 1
                ),
                "The training error favours this degree. Compare out-of-bag errors.": DEGREES[-1],
            },
        ),
        "lowest_error": Value(
            errors[best_index],
            mistakes={
                "This is the root of the error. Leave it squared.": errors[best_index] ** 0.5
            },
        ),
        "variance": Value(
            fits.var(axis=0).mean(),
            mistakes={
                "The variance here divides by B, not by B − 1.": fits.var(axis=0, ddof=1).mean(),
                "This is a standard deviation. The variance is in squared units.": (
                    fits.std(axis=0).mean()
                ),
                "This is the variance along the curves. Take it across the fits.": (
                    fits.var(axis=1).mean()
                ),
                "These fits are evaluated at `u`. The question asks for `U_EVAL`.": (
                    fit_predictions(u[resamples], y[resamples], u, DEGREES[-1]).var(axis=0).mean()
                ),
            },
        ),
    }


@variant_generator("own_curve", key=make_own_curve_key)
def draw_own_curve(rng: Generator) -> dict[str, int] | None:
    """Draw a well-conditioned sample on which one degree wins by a tenth of its error."""
    sample = int(rng.integers(1000, 10_000))
    u, _, resamples = make_measurements(sample)
    if any(compute_condition_number(u[row], DEGREES[-1]) > MAX_CONDITION for row in resamples):
        return None
    lowest, runner_up = sorted(_compute_errors(sample))[:2]
    return {"sample": sample} if runner_up > 1.1 * lowest else None
