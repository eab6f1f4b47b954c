"""Reference for ps4-regularisation: plain linear algebra, and the inputs it is compared on."""

from collections.abc import Sequence

import numpy as np

from autograder import Group

# The notebook provides ps3's `decompose`, and the cases are drawn as ps3's are.
from ..bias_variance import (
    MAX_CONDITION,
    Case,
    compute_condition_number,
    draw_small_sets,
    draw_sweep_arguments,
    draw_training_sets,
)
from ..bias_variance import Array as Array
from ..bias_variance import decompose as decompose
from . import keys as keys

#: Inputs and labels, each of shape (n,).
Dataset = tuple[Array, Array]


def ridge_predictions(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    """Fit ridge of `degree` to each training set, and return its predictions at `u_eval`.

    The singular value decomposition needs no special case for `alpha` = 0.
    """
    exponents = np.arange(1, degree + 1)
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        powers = u[:, None] ** exponents
        centre, spread = powers.mean(axis=0), powers.std(axis=0)
        left, singular, right = np.linalg.svd((powers - centre) / spread, full_matrices=False)
        weights = right.T @ (singular / (singular**2 + alpha) * (left.T @ (y - y.mean())))
        fits.append(y.mean() + (u_eval[:, None] ** exponents - centre) / spread @ weights)
    return np.array(fits)


def alpha_sweep(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    """Return one row of bias², variance and total error for each of `alphas`."""
    fits = [ridge_predictions(u_sets, y_sets, u_eval, degree, alpha) for alpha in alphas]
    return np.array([decompose(predictions, truth, noise_var) for predictions in fits])


def effective_parameters(u: Array, degree: int, alpha: float) -> float:
    """Return the trace of the ridge hat matrix for inputs `u`."""
    perturbed = ridge_predictions(np.tile(u, (len(u), 1)), np.eye(len(u)), u, degree, alpha)
    return float(np.diagonal(perturbed).sum())


def holdout_errors(train: Dataset, held_out: Dataset, degree: int) -> tuple[float, float]:
    """Fit a polynomial to `train`, and return its mean squared errors on `train` and `held_out`."""
    u_sets, y_sets = train[0][None], train[1][None]
    on_train, on_held_out = (
        float(np.mean((ridge_predictions(u_sets, y_sets, u, degree, 0)[0] - y) ** 2))
        for u, y in (train, held_out)
    )
    return on_train, on_held_out


def choose_and_test(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[int, float]:
    """Return the first of `degrees` with the lowest validation error, and its test error."""
    chosen = min(degrees, key=lambda degree: holdout_errors(train, validation, degree)[1])
    return chosen, holdout_errors(train, test, chosen)[1]


def bagged_prediction(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    """Return the mean prediction at `u_eval` of one fully grown tree per row of `resamples`.

    On one feature, such a tree predicts the label of the nearest training point.
    """
    distances = np.abs(u[resamples][:, :, None] - u_eval)
    nearest = np.take_along_axis(resamples, distances.argmin(axis=1), axis=1)
    return np.asarray(y[nearest].mean(axis=0))


def boosted_prediction(u: Array, y: Array, u_eval: Array, rounds: int, rate: float) -> Array:
    """Return the prediction at `u_eval` after `rounds` boosted stumps with learning rate `rate`."""
    all_inputs, n = np.append(u, u_eval), len(u)
    model = np.full(len(all_inputs), y.mean())
    for _ in range(rounds):
        model += rate * predict_with_stump(u, y - model[:n], all_inputs)
    return model[n:]


def predict_with_stump(u: Array, y: Array, new_inputs: Array) -> Array:
    """Fit the least-squares stump to `u` and `y`, and return its predictions at `new_inputs`."""

    def predict_with_cut(threshold: float, points: Array) -> Array:
        return np.asarray(
            np.where(points <= threshold, y[u <= threshold].mean(), y[u > threshold].mean())
        )

    inputs = np.unique(u)
    thresholds = (inputs[:-1] + inputs[1:]) / 2
    errors = [np.sum((predict_with_cut(threshold, u) - y) ** 2) for threshold in thresholds]
    return predict_with_cut(thresholds[np.argmin(errors)], new_inputs)


# Cases. In each check, the typical input has three quarters of the weight, counting the part that
# the hidden cell gives for leaving the arguments unchanged.


def generate_ridge_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped cases for `ridge_predictions`."""

    def make_case(n_sets: int, n: int, m: int, degree: int, alpha: float) -> Case:
        return (*draw_training_sets(rng, n_sets, n), rng.uniform(-1, 1, m), degree, alpha)

    typical = [
        make_case(2, 6, 4, 3, 4.0),
        make_case(3, 8, 5, 1, 2.5),
        make_case(2, 15, 7, 12, 0.01),
    ]
    u_sets, y_sets = draw_training_sets(rng, 1, 7)
    far = (u_sets, 200 * y_sets, np.array([1.5, 0.1, -1.2]), 2, 0.5)
    return [
        Group("typical input", typical, weight=21),
        Group("alpha = 0", [(*_draw_sensitive_sets(rng), 12, 0)], weight=2),
        Group("more weights than points", [make_case(2, 6, 6, 8, 0.3)]),
        Group("one training set and far predictions", [far]),
        Group("many training sets", [make_case(12, 5, 2, 2, 1.5)]),
    ]


def generate_sweep_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped cases for `alpha_sweep`."""

    def make_case(n_sets: int, n: int, m: int, degree: int, alphas: list[float]) -> Case:
        return (*draw_sweep_arguments(rng, n_sets, n, m, degree), degree, alphas)

    typical = [make_case(2, 6, 4, 2, [0.5, 8]), make_case(3, 10, 7, 4, [0.2, 5, 30])]
    u_sets, y_sets, u_eval = _draw_sensitive_sets(rng)
    u_sets, y_sets = np.vstack([u_sets, u_sets]), np.vstack([y_sets, y_sets / 2])
    sensitive_case = (u_sets, y_sets, u_eval, rng.normal(size=len(u_eval)), 0.5, 12, [0, 0.05])
    many = make_case(12, 5, 2, 2, np.geomspace(1e-3, 1e5, 12).tolist())
    return [
        Group("typical input", typical, weight=15),
        Group("alphas in any order", [make_case(2, 8, 5, 3, [5, 0.2, 30])], weight=2),
        Group("alpha = 0", [sensitive_case]),
        Group("one alpha, or many alphas and sets", [make_case(2, 12, 5, 7, [1.5]), many]),
    ]


def generate_effective_parameter_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped `(u, degree, alpha)` cases for `effective_parameters`."""

    def make_case(n: int, degree: int, alpha: float) -> Case:
        return _draw_dataset(rng, n)[0], degree, alpha

    return [
        Group("typical input", [make_case(5, 2, 3.0), make_case(11, 6, 0.2)], weight=9),
        Group("alpha = 0", [make_case(7, 3, 0), (_draw_sensitive_sets(rng)[0][0], 12, 0)]),
        Group("more weights than points", [make_case(4, 6, 0.5)]),
    ]


def generate_holdout_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped `(train, held_out, degree)` cases for `holdout_errors`."""

    def make_case(n_train: int, n_held_out: int, degree: int) -> Case:
        train = _draw_dataset(rng, n_train)
        assert compute_condition_number(train[0], degree) < MAX_CONDITION
        return train, _draw_dataset(rng, n_held_out), degree

    (u,), (y,), u_eval = _draw_sensitive_sets(rng)
    sensitive_case = ((u, y), (u_eval, rng.normal(size=len(u_eval))), 12)
    return [
        Group(
            "typical input",
            [make_case(8, 5, 1), make_case(12, 12, 4), make_case(20, 11, 8)],
            weight=9,
        ),
        Group("a fit through every point", [make_case(3, 5, 2)]),
        Group("alpha = 0 at degree 12", [sensitive_case]),
    ]


def generate_selection_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped cases for `choose_and_test`."""

    def make_case(degrees: list[int], on_validation: int, on_test: int) -> Case:
        """Return three sets, each of which favours a different degree by a clear margin."""
        terms = rng.choice([-1, 1], 8) * rng.uniform(0.7, 1, 8)
        sets = []
        for n, degree in [(30, 7), (20, on_validation), (16, on_test)]:
            u, _ = _draw_dataset(rng, n)
            y = np.polynomial.legendre.legval(u, terms[: degree + 1]) + rng.normal(0, 0.05, n)
            sets.append((u, y))
        assert compute_condition_number(sets[0][0], max(degrees)) < MAX_CONDITION
        return (*sets, degrees)

    typical = [make_case([1, 3, 5, 7], 3, 5), make_case([6, 2, 4], 4, 2), make_case([5, 1], 5, 1)]
    typical.append(make_case([3, 1, 4], 4, 1))  # the error rises on the way to the best
    # Labels of 0 give a fit of exactly 0 by any solver, so the tie does not depend on rounding.
    tied = (
        (_draw_dataset(rng, 6)[0], np.zeros(6)),
        _draw_dataset(rng, 3),
        _draw_dataset(rng, 2),
        [2, 4, 1, 3],
    )
    # The validation labels lie between two fits, a hair nearer to that of the later degree.
    (u, y), (u_val, _), test, degrees = make_case([2, 4], 4, 4)
    first, later = (ridge_predictions(u[None], y[None], u_val, each, 0)[0] for each in degrees)
    narrow = ((u, y), (u_val, first + 0.5001 * (later - first)), test, degrees)
    *sets, listed = make_case([1, 4, 2], 4, 2)
    rescaled = [(*((u, unit * y) for u, y in sets), listed) for unit in (1e-6, 1e6)]
    return [
        Group("typical input", typical, weight=15),
        Group("ties", [tied]),
        Group("tiny or huge labels", rescaled),
        Group("a narrow win", [narrow]),
        Group(
            "one degree, or many", [make_case([3], 3, 3), make_case([1, 2, 3, 4, 5, 6, 7], 7, 3)]
        ),
    ]


def generate_bagging_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped cases for `bagged_prediction`."""

    def make_case(n: int, m: int, n_trees: int) -> Case:
        return (*_draw_tree_data(rng, n, m), rng.integers(n, size=(n_trees, n)))

    u, _, u_eval, resamples = make_case(7, 9, 3)
    integer_case = u, rng.choice(50, 7, replace=False), u_eval, resamples
    # Each label outweighs all those before it, so every cut takes off a single point.
    grid = np.arange(16) / 16
    deep_tree_case = grid, (-3.0) ** np.arange(16), grid + 1 / 64, rng.permutation(16)[None]
    return [
        Group("typical input", [make_case(7, 12, 4), make_case(40, 60, 3)], weight=12),
        Group("one resample, or many", [make_case(12, 20, 1), make_case(7, 6, 12)]),
        Group("a deep tree", [deep_tree_case]),
        Group("integer labels", [integer_case]),
    ]


def generate_boosting_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped cases for `boosted_prediction`."""
    typical = [(*_draw_tree_data(rng, 7, 6), 2, 0.4), (*_draw_tree_data(rng, 16, 12), 5, 0.7)]
    # Labels this large and varied leave no two cuts equally good. Their mean is not whole.
    u, _, u_eval = _draw_tree_data(rng, 6, 5)
    integer_labels = 6 * rng.choice(150, 6, replace=False) + np.array([1, 0, 0, 0, 0, 0])
    return [
        Group("typical input", typical, weight=12),
        Group(
            "0 rounds, or many", [(*_draw_tree_data(rng, 6, 3), rounds, 0.1) for rounds in (0, 12)]
        ),
        Group("integer labels", [(u, integer_labels, u_eval, 2, 0.6)]),
        Group("tiny labels", [(u, integer_labels * 1e-8, u_eval, 2, 0.6)]),
    ]


# Small inputs to show first to a student whose answer is wrong.


def generate_ridge_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for `ridge_predictions` counterexamples."""
    return [(*draw_small_sets(rng), degree, 3) for degree in (1, 2)]


def generate_sweep_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for `alpha_sweep` counterexamples."""
    lists = [2, 5], [5, 2], [0, 2], [2]
    return [(*draw_small_sets(rng), np.array([1.0, 3]), 0.5, 2, alphas) for alphas in lists]


def generate_selection_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for `choose_and_test` counterexamples."""
    inputs = [-1, -0.5, 0, 0.5, 1], [-0.8, 0.2, 0.6], [-0.4, 0.9]
    sets = [(np.array(u), rng.integers(-2, 8, len(u)).astype(float)) for u in inputs]
    return [(*sets, degrees) for degrees in ([1, 3], [3, 1, 2], [2])]


def generate_bagging_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for `bagged_prediction` counterexamples."""
    u, u_eval = np.array([0.0, -1, 1, 0.5, -0.5]), np.array([-0.9, -0.4, 0.1, 0.6])
    return [(u, rng.permutation(10)[:5].astype(float), u_eval, rng.integers(5, size=(3, 5)))]


def _draw_tree_data(rng: np.random.Generator, n: int, m: int) -> tuple[Array, Array, Array]:
    """Return `(u, y, u_eval)`. The inputs are exact in float32, and none lies on a threshold."""
    u = rng.choice(np.arange(-32, 33), n, replace=False) / 32
    u_eval = (2 * rng.choice(np.arange(-70, 70), m, replace=False) + 1) / 128
    return u, rng.normal(1, 2, n), u_eval


def _draw_dataset(rng: np.random.Generator, n: int) -> Dataset:
    u_sets, y_sets = draw_training_sets(rng, 1, n)
    return u_sets[0], y_sets[0]


def _draw_sensitive_sets(rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return 15 points with a large degree-12 component, whose fit changes at alpha = 1e-10."""
    u = np.linspace(-1, 1, 15)
    zigzag = (-1.0) ** np.arange(15) * rng.uniform(0.8, 1.2, 15)
    return u[None], zigzag[None], np.array([-0.95, -0.8, 0.3, 0.8, 0.95])
