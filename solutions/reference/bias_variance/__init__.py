"""Reference for ps3-bias-variance: plain linear algebra, and the inputs it is compared on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograder import Group, require

from . import keys as keys
from . import own_data as own_data

Array = NDArray[Any]
Case = tuple[Any, ...]

#: scikit-learn's LinearRegression drops singular values below 1e-6 of the largest. Stay well clear.
MAX_CONDITION = 1e5


def fit_predictions(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    """Fit a polynomial of `degree` to each training set, and return its predictions at `u_eval`.

    The fit uses the Legendre basis, which spans the same polynomials as the powers of u.
    """
    basis = np.polynomial.legendre.legvander
    weights = np.linalg.pinv(basis(u_sets, degree)) @ y_sets[:, :, None]
    return np.asarray(weights[:, :, 0] @ basis(u_eval, degree).T)


def decompose(predictions: Array, truth: Array, noise_var: float) -> tuple[float, float, float]:
    """Return the bias², variance and total error of `predictions`, which has one row per fit.

    The variance is the mean squared error against `truth` minus the bias².
    """
    residuals = predictions - truth
    bias_squared = float(np.mean(residuals.mean(axis=0) ** 2))
    mean_squared_error = float(np.mean(residuals**2))
    return bias_squared, mean_squared_error - bias_squared, mean_squared_error + noise_var


def bootstrap_indices(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    """Return `n_boot` rows of `n` indices below `n`, drawn with replacement."""
    return rng.choice(n, size=(n_boot, n))


def degree_sweep(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    """Return one row of bias², variance and total error for each of `degrees`."""
    fits = [fit_predictions(u_sets, y_sets, u_eval, degree) for degree in degrees]
    return np.array([decompose(predictions, truth, noise_var) for predictions in fits])


def out_of_bag_error(u: Array, y: Array, resamples: Array, degree: int) -> float:
    """Return the mean squared error of each resample's fit on the points that it omits."""
    residuals = np.asarray(fit_predictions(u[resamples], y[resamples], u, degree)) - y
    np.put_along_axis(residuals, resamples, np.nan, axis=1)
    return float(np.nanmean(residuals**2))


def compute_condition_number(u: Array, degree: int) -> float:
    """Return the condition number of the standardised powers of `u` up to `degree`."""
    powers = u[:, None] ** np.arange(1, degree + 1)
    return float(np.linalg.cond((powers - powers.mean(axis=0)) / powers.std(axis=0)))


def draw_training_sets(rng: np.random.Generator, n_sets: int, n: int) -> tuple[Array, Array]:
    """Return `(u_sets, y_sets)`: `n_sets` noisy samples of a sine, each at `n` jittered inputs."""
    grid = np.linspace(-1, 1, n) + rng.uniform(-0.3, 0.3, (n_sets, n)) / n
    u_sets = rng.permuted(grid, axis=1)
    return u_sets, 1.5 + np.sin(4 * u_sets + 1) + rng.normal(0, 0.5, (n_sets, n))


# Cases. In each check, the typical input has three quarters of the weight, counting the part that
# the hidden cell gives for leaving the arguments unchanged.


def generate_fit_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped, well-conditioned cases for `fit_predictions`."""

    def make_case(n_sets: int, n: int, m: int, degree: int) -> Case:
        u_sets, y_sets = draw_training_sets(rng, n_sets, n)
        assert all(compute_condition_number(u, degree) < MAX_CONDITION for u in u_sets)
        return u_sets, y_sets, rng.uniform(-1, 1, m), degree

    u_sets, y_sets = draw_training_sets(rng, 2, 6)
    repeats = [0, 3, 1, 0, 4, 2, 0, 5, 3]
    repeated = (u_sets[:, repeats], 200 * y_sets[:, repeats], np.array([1.5, 0.1, -1.2]), 2)
    return [
        Group(
            "typical input",
            [make_case(3, 8, 5, 1), make_case(2, 6, 6, 4), make_case(2, 9, 4, 2)],
            weight=18,
        ),
        Group("one training set, or many", [make_case(1, 7, 4, 3), make_case(12, 5, 2, 1)]),
        Group("degree 12", [make_case(2, 30, 9, 12)]),
        Group("repeated points and far predictions", [repeated], weight=2),
    ]


def generate_prediction_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped `(predictions, truth, noise_var)` cases for `decompose`."""

    def make_case(n_fits: int, m: int, scale: float = 1) -> Case:
        truth = rng.normal(size=m)
        residuals = rng.normal(size=m) + rng.exponential(size=(n_fits, m)) * rng.uniform(0.5, 2, m)
        # The mean fit is too high at one point and too low at the next, whatever was drawn.
        residuals *= np.sign(residuals.mean(axis=0)) * (-1) ** np.arange(m)
        return truth + scale * residuals, truth, float(rng.uniform(0.3, 0.7))

    # No column's mean is whole.
    integer_case = 3 * rng.integers(-5, 6, (3, 4)) + [[1], [0], [0]], rng.integers(-9, 10, 4), 1
    return [
        Group(
            "typical input",
            [make_case(5, 8), make_case(4, 4), make_case(40, 12, scale=30)],
            weight=18,
        ),
        Group("one fit", [make_case(1, 3)]),
        Group("one evaluation point", [make_case(3, 1, scale=2)]),
        Group("no noise", [(*make_case(3, 2)[:2], 0.0)]),
        Group("integers", [integer_case]),
    ]


def draw_sweep_arguments(
    rng: np.random.Generator, n_sets: int, n: int, m: int, degree: int
) -> Case:
    """Return `(u_sets, y_sets, u_eval, truth, noise_var)`, well conditioned up to `degree`."""
    u_sets, y_sets = draw_training_sets(rng, n_sets, n)
    assert all(compute_condition_number(u, degree) < MAX_CONDITION for u in u_sets)
    u_eval = rng.uniform(-1, 1, m)
    return u_sets, y_sets, u_eval, 1.5 + np.sin(4 * u_eval + 1), float(rng.uniform(0.3, 0.7))


def generate_sweep_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped cases for `degree_sweep`."""

    def make_case(n_sets: int, n: int, m: int, degrees: list[int]) -> Case:
        return (*draw_sweep_arguments(rng, n_sets, n, m, max(degrees)), degrees)

    return [
        Group(
            "typical input", [make_case(2, 8, 5, [1, 2, 4]), make_case(3, 14, 6, [3, 7])], weight=15
        ),
        Group("degrees in any order", [make_case(2, 10, 7, [4, 1, 2])], weight=2),
        Group("many sets and degrees", [make_case(12, 16, 3, [1, 2, 3, 4, 5, 6, 7])]),
        Group("one degree", [make_case(2, 30, 11, [12])]),
    ]


def generate_out_of_bag_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped `(u, y, resamples, degree)` cases for `out_of_bag_error`."""

    def draw_resample(n: int, n_left_out: int) -> Array:
        kept = rng.permutation(n)[n_left_out:]
        return rng.permutation(np.append(kept, rng.choice(kept, n_left_out)))

    def make_case(n: int, left_out_counts: list[int], degree: int) -> Case:
        (u,), (y,) = draw_training_sets(rng, 1, n)
        resamples = np.array([draw_resample(n, count) for count in left_out_counts])
        assert all(compute_condition_number(u[row], degree) < MAX_CONDITION for row in resamples)
        return u, y, resamples, degree

    # A point that the first resample leaves out gets the input of one that it holds, and another
    # gets a label.
    u, y, resamples, degree = make_case(9, [3, 2], 1)
    left_out = np.setdiff1d(np.arange(9), resamples[0])
    u[left_out[0]], y[left_out[1]] = u[resamples[0, 0]], y[resamples[0, 1]]
    # One resample comes twice, and another leaves out only the point whose index is 0.
    u_more, y_more, rows, _ = make_case(7, [2, 0, 3], 1)
    unusual = np.vstack([rows, rows[:1], [1, 1, 2, 3, 4, 5, 6]])
    return [
        Group(
            "typical input", [make_case(7, [3, 1, 4], 1), make_case(14, [4, 7, 5, 3], 3)], weight=12
        ),
        Group("one resample, or many", [make_case(8, [3], 2), make_case(7, 4 * [2, 1, 3], 1)]),
        Group("points with the same input or label", [(u, y, resamples, degree)]),
        Group("resamples that repeat, or leave little out", [(u_more, y_more, unusual, 1)]),
    ]


# Small inputs to show first to a student whose answer is wrong.


def draw_small_sets(rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return two training sets of five points with integer labels, and two evaluation points."""
    u_sets = np.array([[0.0, -1, 1, 0.5, -0.5], [0.8, -0.2, -1, 0.4, -0.6]])
    return u_sets, rng.integers(-2, 8, (2, 5)).astype(float), np.array([-0.5, 0.75])


def generate_fit_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for `fit_predictions` counterexamples."""
    return [(*draw_small_sets(rng), degree) for degree in (1, 2)]


def generate_sweep_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for `degree_sweep` counterexamples."""
    return [
        (*draw_small_sets(rng), np.array([1.0, 3]), 0.5, each) for each in ([1, 3], [2, 1], [2])
    ]


def generate_bootstrap_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for `bootstrap_indices` counterexamples."""
    return [(n, n_boot, np.random.default_rng(0)) for n, n_boot in [(5, 3), (5, 1), (1, 3)]]


# Properties.


def draws_with_replacement(draw: Callable[..., Any], rng: np.random.Generator) -> None:
    """Require independent uniform indices from `draw`, in any order of draws or within a row.

    By Hoeffding's and McDiarmid's inequalities, a right answer fails with probability below 1e-9.
    """
    small = _draw_valid_indices(draw, 5, 2000, rng)
    counts = (small[:, :, None] == np.arange(5)).sum(axis=1)
    large = _draw_valid_indices(draw, 300, 12, rng)
    distinct = np.mean([len(np.unique(row)) for row in large]) / 300
    # Five draws can all differ by chance, which would give one copied row the wrong hint.
    require(counts.max() > 1 or distinct < 1, "No row ever holds the same index twice.")
    require(len(np.unique(counts, axis=0)) > 1, "Every row holds the same indices.")
    require(counts[:, -1].any(), "The last index is never drawn.")
    require(counts[:, 0].any(), "The first index is never drawn.")
    require(
        np.abs(counts.mean(axis=0) / 5 - 1 / 5).max() < 0.04,
        "Some indices are drawn far more often than others.",
    )

    dependent = "Indices repeat more or less often than they would in independent draws."
    # Of the 5**5 equally likely rows, this many hold 1, 2, ... 5 different indices.
    probabilities = np.array([5, 300, 1500, 1200, 120]) / 5**5
    fractions = np.bincount((counts > 0).sum(axis=1), minlength=6)[1:] / len(small)
    require(np.abs(fractions - probabilities).max() < 0.08, dependent)

    require(abs(distinct - (1 - (299 / 300) ** 300)) < 0.06, dependent)
    require(np.ptp(np.bincount(large.ravel())) > 0, dependent)
    require(len(np.unique(np.sort(large), axis=0)) == 12, "Some rows are copies of others.")


def accepts_size_one(draw: Callable[..., Any], rng: np.random.Generator) -> None:
    """Require that `draw` works with `n_boot` = 1 and with `n` = 1."""
    distinct = len(np.unique(_draw_valid_indices(draw, 100, 1, rng)))
    require(distinct < 100, "A single resample never holds the same index twice.")
    require(distinct > 30, "A single resample holds too few different indices.")
    _draw_valid_indices(draw, 1, 3, rng)


def uses_given_rng(draw: Callable[..., Any], rng: np.random.Generator) -> None:
    """Require that the result is determined by the seed of the generator passed to `draw`."""
    seed = int(rng.integers(2**32))
    first, repeated, other = (draw(40, 3, np.random.default_rng(s)) for s in (seed, seed, seed + 1))
    require(
        np.array_equal(first, repeated) and not np.array_equal(first, other),
        "The seed of `rng` does not decide the result.",
    )


def _draw_valid_indices(
    draw: Callable[..., Any], n: int, n_boot: int, rng: np.random.Generator
) -> Array:
    """Call `draw`, require an `(n_boot, n)` array of indices below `n`, and return it."""
    result = draw(n, n_boot, np.random.default_rng(rng.integers(2**32)))
    try:
        rows = np.asarray(result)
    except ValueError:  # rows of unequal length
        rows = np.empty(0)
    require(rows.shape != (n, n_boot), "The result has its rows and columns swapped.")
    require(rows.shape == (n_boot, n), "The result is not an array of shape (n_boot, n).")
    require(rows.dtype.kind in "iu", "The entries are not of an integer type.")
    require(rows.min() >= 0, "Some indices are negative.")
    require(rows.max() < n, "Some indices lie beyond the end of the data.")
    return rows
