"""Reference for ps1-distances: its functions, and the cases that they are compared on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from autograder import Group, require

from . import keys as keys
from . import own_data as own_data

Array = NDArray[Any]
Cases = list[tuple[Any, ...]]


def squared_distances(points: Array, query: Array) -> Array:
    """Return the squared Euclidean distance from `query` to each row of `points`."""
    gaps = points - query
    return np.diagonal(gaps @ gaps.T)


def generate_distance_cases(rng: Generator) -> list[Group]:
    """Return grouped `(points, query)` cases for `squared_distances`."""

    def make_cases(*shapes: tuple[int, int]) -> Cases:
        return [(rng.normal(0, 3, (n, d)), rng.normal(0, 3, d)) for n, d in shapes]

    # On the square case a sum along the wrong axis has the right shape and must fail by value.
    typical = make_cases((7, 3), (4, 4), (3, 12))
    points = rng.normal(0, 3, (5, 2))
    return [
        Group("typical input", [*typical, (points, points[2].copy())], weight=9),
        Group("a single row or feature", make_cases((1, 5), (6, 1))),
        Group("many rows or features", make_cases((120, 2), (2, 120))),
    ]


def nearest_label(
    points: Array, labels: Array, query: Array, features: Sequence[int] | None = None
) -> Any:
    """Return the label of the first row of `points` nearest to `query`, using only `features`."""
    columns = range(len(query)) if features is None else features
    distances = squared_distances(np.take(points, columns, axis=1), np.take(query, columns))
    return labels[np.flatnonzero(distances == np.min(distances))[0]]


def generate_neighbour_cases(rng: Generator) -> list[Group]:
    """Return grouped cases for `nearest_label`.

    Every row has a distinct label that differs from its index, so a wrong row changes the result.
    """

    def make_random_case(n: int, d: int, spread: float = 1) -> tuple[Array, Array, Array]:
        return rng.normal(0, spread, (n, d)), 20 + rng.permutation(n), rng.normal(0, spread, d)

    def make_offset_case(
        offsets: list[list[float]], labels: list[int]
    ) -> tuple[Array, Array, Array]:
        # Whole numbers keep a tie exact however the distance is computed.
        query = rng.integers(-9, 10, len(offsets[0])).astype(float)
        return query + offsets, np.array(labels) + rng.integers(10, 20), query

    column_lists = [None, [0], [3], [0, 2], [1, 4], [1, 2, 3], [0, 1, 2, 3, 4]]
    typical: Cases = [
        *(
            (*make_random_case(12, 5, spread), columns)
            for spread in (1, 3)
            for columns in column_lists
        ),
        # The summed absolute gaps, and then the largest gap, would each choose the other row.
        make_offset_case([[3, 0], [2, 2]], [0, 1]),
        make_offset_case([[3, 3], [4, 0]], [0, 1]),
        # The first column alone decides, and then the last.
        make_offset_case([[5, 0, 0], [0, 1, 1]], [0, 1]),
        make_offset_case([[0, 0, 5], [1, 1, 0]], [0, 1]),
    ]
    extremes: Cases = [
        # Large and small units show a search that starts from a guessed bound, or that rounds.
        *(make_random_case(12, 3, spread) for spread in 4 * [1e6, 1e-4, 1e-9]),
        # The query is itself a training point.
        make_offset_case([[1, 0], [0, 0], [2, 1]], [0, 1, 2]),
        # The later row is nearer by a hair.
        make_offset_case([[3.0005, 4], [4, 3]], [0, 1]),
    ]
    unsorted: Cases = [(*make_random_case(12, 5), columns) for columns in 3 * [[4, 1], [2, 3, 0]]]
    ties: Cases = [
        # The first of the tied rows has neither the least, the greatest nor the commonest label.
        make_offset_case([[7, 7], [3, 4], [-4, 3], [4, -3], [-3, -4], [0, 9]], [0, 2, 1, 3, 3, 4]),
        (*make_offset_case([[5, 0], [2, 9], [-2, 1]], [0, 1, 2]), [0]),
    ]
    single: Cases = [
        make_random_case(1, 2),
        make_random_case(9, 1),
        make_offset_case([[4], [-1], [2]], [0, 1, 2]),
    ]
    return [
        Group("typical input", typical, weight=18),
        Group("ties", ties, weight=2),
        Group("huge, tiny, zero or nearly equal distances", extremes),
        Group("features in any order", unsorted),
        Group("a single row or feature", single),
    ]


def generate_neighbour_examples(rng: Generator) -> Cases:
    """Return `nearest_label` examples of three points on a small grid, where ties are common."""
    cases: Cases = []
    for features in 8 * [None, [1], [0]]:
        points, query = rng.integers(0, 6, (3, 2)), rng.integers(0, 6, 2)
        labels = 10 * (1 + rng.permutation(3))
        cases.append((points.astype(float), labels, query.astype(float), features))
    return cases


def _make_two_point_distribution(mu: float, sigma: float) -> Array:
    """Return two equally likely values with mean `mu` and standard deviation `sigma`."""
    return np.array([mu - sigma, mu + sigma])


def expected_x_squared(mu_x: float, mu_z: float, sigma: float) -> float:
    """Return E[x²] for x with mean `mu_x` and standard deviation `sigma`."""
    return float(np.mean(_make_two_point_distribution(mu_x, sigma) ** 2))


def expected_z_squared(mu_x: float, mu_z: float, sigma: float) -> float:
    """Return E[z²] for z with mean `mu_z` and standard deviation `sigma`."""
    return float(np.mean(_make_two_point_distribution(mu_z, sigma) ** 2))


def expected_product(mu_x: float, mu_z: float, sigma: float) -> float:
    """Return E[xz] for independent x and z with means `mu_x` and `mu_z`."""
    return float(
        np.mean(
            np.outer(
                _make_two_point_distribution(mu_x, sigma), _make_two_point_distribution(mu_z, sigma)
            )
        )
    )


def expanded_gap(e_xx: float, e_zz: float, e_xz: float) -> float:
    """Return E[(x − z)²] from the second moments `e_xx`, `e_zz` and `e_xz`."""
    x_minus_z = np.array([1, -1])
    return float(x_minus_z @ np.array([[e_xx, e_xz], [e_xz, e_zz]]) @ x_minus_z)


def expected_squared_gap(mu_x: float, mu_z: float, sigma: float) -> float:
    """Return E[(x − z)²] for independent x and z that share the standard deviation `sigma`."""
    return expanded_gap(
        expected_x_squared(mu_x, mu_z, sigma),
        expected_z_squared(mu_x, mu_z, sigma),
        expected_product(mu_x, mu_z, sigma),
    )


def general_squared_gap(
    mu_x: float, mu_z: float, sigma_x: float, sigma_z: float, cov: float
) -> float:
    """Return E[(x − z)²] for x and z with covariance `cov`."""
    return expanded_gap(
        expected_x_squared(mu_x, mu_z, sigma_x),
        expected_z_squared(mu_x, mu_z, sigma_z),
        expected_product(mu_x, mu_z, sigma_x) + cov,
    )


def generate_moment_cases(rng: Generator) -> Cases:
    """Return `(mu_x, mu_z, sigma)` cases, with `sigma` far from 1 so that σ and σ² differ."""
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1), (0, 1), (0, 0)]
    return [
        (sign_x * rng.uniform(0.5, 2), sign_z * rng.uniform(2.5, 5), rng.uniform(*spread))
        for sign_x, sign_z in signs
        for spread in [(0.2, 0.7), (2.5, 4)]
    ]


def generate_expansion_cases(rng: Generator) -> Cases:
    """Return `(e_xx, e_zz, e_xz)` cases with a positive, negative or zero cross term."""
    return [
        (rng.uniform(4, 6), rng.uniform(7, 12), sign * rng.uniform(1.5, 4))
        for sign in (1, -1, 1, -1, 0)
    ]


def generate_covariance_cases(rng: Generator) -> list[Group]:
    """Return `general_squared_gap` cases with and without covariance."""
    dependent: Cases = []
    for mu_x, mu_z, sigma_x in generate_moment_cases(rng):
        sigma_z = sigma_x * rng.uniform(1.5, 2)
        correlation = rng.uniform(0.3, 0.9) * (-1 if len(dependent) % 3 else 1)
        dependent.append((mu_x, mu_z, sigma_x, sigma_z, correlation * sigma_x * sigma_z))
    independent = [(*case[:4], 0.0) for case in dependent]
    return [Group("typical input", dependent, weight=3), Group("no covariance", independent)]


def mean_squared_distance(first: Array, second: Array) -> float:
    """Return the mean squared distance between corresponding rows of `first` and `second`."""
    pairs = zip(first, second, strict=True)
    return float(np.mean([squared_distances(row[np.newaxis], other) for row, other in pairs]))


def generate_pair_cases(rng: Generator) -> list[Group]:
    """Return grouped `(first, second)` cases for `mean_squared_distance`."""

    def make_cases(*shapes: tuple[int, int]) -> Cases:
        return [(rng.normal(1, 2, shape), rng.normal(-1, 3, shape)) for shape in shapes]

    return [
        Group("typical input", make_cases((9, 4), (5, 5), (3, 7)), weight=9),
        Group("a single pair or feature", make_cases((8, 1), (1, 3))),
        Group("many pairs or features", make_cases((120, 2), (2, 120))),
    ]


def add_noise_features(X: Array, n_noise: int, rng: Generator) -> Array:
    """Return `X` with `n_noise` standard normal columns appended."""
    wider = rng.standard_normal((len(X), X.shape[1] + n_noise))
    wider[:, : X.shape[1]] = X
    return wider


def _get_noise_columns(add: Callable[..., Any], X: Array, n_noise: int, seed: int) -> Array:
    """Call `add`, require `X` followed by `n_noise` columns, and return those columns."""
    result = add(X, n_noise, np.random.default_rng(seed))
    try:
        wider = np.asarray(result, dtype=float)
    except TypeError, ValueError:
        wider = np.empty(0)
    n, d = X.shape
    require(wider.shape != (n, n_noise), "The result is too narrow to hold `X` as well.")
    require(wider.shape == (n, d + n_noise), "The result is not an (n, d + n_noise) array.")
    require(np.allclose(wider[:, :d], X), "The first columns of the result are not `X`.")
    return wider[:, d:]


def appends_standard_noise(add: Callable[..., Any], rng: Generator) -> None:
    """Require independent standard normal columns, drawn in any order.

    Each statistical bound is over six standard errors wide.
    """
    X = rng.normal(5, 3, (2000, 2))
    noise = _get_noise_columns(add, X, 5, int(rng.integers(2**31)))
    require(np.isfinite(noise).all(), "The new columns hold NaN or infinity.")
    require((np.ptp(noise, axis=0) > 0).all(), "A new column has the same value in every row.")
    require(noise.min() < 0 or noise.max() > 1, "The new values all lie between 0 and 1.")
    require((abs(noise.mean(axis=0)) < 0.15).all(), "A new column does not have mean 0.")
    require((abs(noise.std(axis=0) - 1) < 0.11).all(), "A new column does not have spread 1.")
    correlations = np.corrcoef(np.hstack([X, noise]), rowvar=False) - np.eye(7)
    require(abs(correlations).max() < 0.15, "A new column is correlated with another column.")
    require(0.03 < np.mean(abs(noise) > 2) < 0.062, "The new values are not normally distributed.")


def uses_given_rng(add: Callable[..., Any], rng: Generator) -> None:
    """Require that the noise is determined by the seed of the generator passed to `add`."""
    X, seed = rng.normal(size=(6, 3)), int(rng.integers(2**31))
    first, repeated, other = (_get_noise_columns(add, X, 1, s) for s in (seed, seed, seed + 1))
    follows_rng = np.array_equal(first, repeated) and not np.allclose(first, other)
    require(follows_rng, "The noise is not decided by the generator that is passed in.")


def keeps_draws_unscaled(add: Callable[..., Any], rng: Generator) -> None:
    """Require that the new columns are neither centred nor rescaled.

    Independent draws come this close to mean 0 or deviation 1 with probability below 1e-10.
    """
    noise = _get_noise_columns(add, rng.normal(size=(5, 2)), 4, int(rng.integers(2**31)))
    for axis in (0, 1, None):
        deviations = [noise.mean(axis), noise.std(axis) - 1, noise.std(axis, ddof=1) - 1]
        require(
            all(np.max(np.abs(deviation)) > 1e-12 for deviation in deviations),
            "The new values have been centred or rescaled, so they are not independent draws.",
        )


def accepts_zero_columns(add: Callable[..., Any], rng: Generator) -> None:
    """Require that `n_noise` may be 0. It also tries 1, so that always returning `X` fails."""
    for n_noise in (1, 0):
        _get_noise_columns(add, rng.normal(size=(6, 3)), n_noise, int(rng.integers(2**31)))


def generate_noise_examples(rng: Generator) -> Cases:
    """Return small `(X, n_noise, rng)` arguments for counterexamples."""
    X = rng.integers(1, 10, (3, 1)) + 0.5
    return [(X, n_noise, np.random.default_rng(0)) for n_noise in (2, 0)]
