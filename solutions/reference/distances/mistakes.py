"""Wrong answers to ps1-distances, each with the hint that a student who wrote it receives."""

from typing import Any

import numpy as np
from numpy.random import Generator

from autograder import mistake

from . import (
    Array,
    add_noise_features,
    expanded_gap,
    expected_product,
    expected_squared_gap,
    expected_x_squared,
    expected_z_squared,
    general_squared_gap,
    mean_squared_distance,
    nearest_label,
    squared_distances,
)


@mistake(squared_distances, "These are the distances themselves. The exercise wants their squares.")
def take_root(points: Array, query: Array) -> Any:
    return np.linalg.norm(points - query, axis=1)


@mistake(squared_distances, "The gaps are added and then squared, so opposite signs cancel.")
def square_sum(points: Array, query: Array) -> Any:
    return (points - query).sum(axis=1) ** 2


@mistake(squared_distances, "This sums down the columns. You want one total for each point.")
def sum_over_points(points: Array, query: Array) -> Any:
    return ((points - query) ** 2).sum(axis=0)


@mistake(squared_distances, "This is one total for the whole array. Say which axis to sum along.")
def sum_all_entries(points: Array, query: Array) -> Any:
    return ((points - query) ** 2).sum()


@mistake(squared_distances, "This averages over the features, where a distance adds them up.")
def average_features(points: Array, query: Array) -> Any:
    return ((points - query) ** 2).mean(axis=1)


@mistake(squared_distances, "This adds absolute gaps, the Manhattan distance. Ours is Euclidean.")
def add_absolute_gaps(points: Array, query: Array) -> Any:
    return np.abs(points - query).sum(axis=1)


@mistake(squared_distances, "A difference of squares is not the square of a difference.")
def subtract_squares(points: Array, query: Array) -> Any:
    return (points**2 - query**2).sum(axis=1)


@mistake(squared_distances, "`-=` changes the caller's array. `points - query` makes a new one.")
def subtract_in_place(points: Array, query: Array) -> Any:
    points -= query
    return (points**2).sum(axis=1)


@mistake(nearest_label, "This is the row number of the nearest point. Look up that row's label.")
def return_row_index(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    columns = slice(None) if features is None else features
    return np.argmin(squared_distances(points[:, columns], query[columns]))


@mistake(nearest_label, "This is the label of the farthest point.")
def pick_farthest(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    columns = slice(None) if features is None else features
    return labels[np.argmax(squared_distances(points[:, columns], query[columns]))]


@mistake(nearest_label, "Every column counts here, even when `features` lists only some.")
def ignore_features(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    return labels[np.argmin(squared_distances(points, query))]


@mistake(nearest_label, "This uses the first few columns. `features` says which, not how many.")
def take_leading_columns(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    count = len(query if features is None else features)
    return labels[np.argmin(squared_distances(points[:, :count], query[:count]))]


@mistake(nearest_label, "On a tie the last row wins here. Should an equal distance take over?")
def break_tie_by_last_row(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    columns = slice(None) if features is None else features
    distances = np.asarray(squared_distances(points[:, columns], query[columns]))
    return labels[np.flatnonzero(distances <= distances.min())[-1]]


@mistake(nearest_label, "On a tie the smallest label wins here, where the first row should.")
def break_tie_by_label(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    columns = slice(None) if features is None else features
    return min(zip(squared_distances(points[:, columns], query[columns]), labels, strict=True))[1]


@mistake(nearest_label, "This ranks by summed absolute gaps, which can favour another neighbour.")
def use_manhattan_distance(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    columns = slice(None) if features is None else features
    return labels[np.argmin(np.abs(points - query)[:, columns].sum(axis=1))]


@mistake(expected_x_squared, "This is E[x]². The mean of a square also depends on the spread.")
def square_x_mean(mu_x: float, mu_z: float, sigma: float) -> float:
    return mu_x**2


@mistake(expected_x_squared, "`sigma` is the standard deviation of x, not its variance.")
def add_x_sigma(mu_x: float, mu_z: float, sigma: float) -> float:
    return mu_x**2 + sigma


@mistake(expected_x_squared, "This can be negative, and E[x²] cannot. Check a sign.")
def subtract_x_mean(mu_x: float, mu_z: float, sigma: float) -> float:
    return sigma**2 - mu_x**2


@mistake(expected_x_squared, "This is Var(x), which equals E[x²] only when the mean is zero.")
def omit_x_mean(mu_x: float, mu_z: float, sigma: float) -> float:
    return sigma**2


@mistake(expected_z_squared, "This is E[x²] again. Which mean belongs to z?")
def use_x_mean(mu_x: float, mu_z: float, sigma: float) -> float:
    return mu_x**2 + sigma**2


@mistake(expected_z_squared, "This is E[z]². The mean of a square also depends on the spread.")
def square_z_mean(mu_x: float, mu_z: float, sigma: float) -> float:
    return mu_z**2


@mistake(expected_z_squared, "`sigma` is the standard deviation of z, not its variance.")
def add_z_sigma(mu_x: float, mu_z: float, sigma: float) -> float:
    return mu_z**2 + sigma


@mistake(expected_z_squared, "This can be negative, and E[z²] cannot. Check a sign.")
def subtract_z_mean(mu_x: float, mu_z: float, sigma: float) -> float:
    return sigma**2 - mu_z**2


@mistake(expected_product, "Independence makes the covariance zero, and E[xz] is not that.")
def return_zero(mu_x: float, mu_z: float, sigma: float) -> float:
    return 0.0


@mistake(expected_product, "This would hold if x and z moved in lockstep. They are independent.")
def add_variance(mu_x: float, mu_z: float, sigma: float) -> float:
    return mu_x * mu_z + sigma**2


@mistake(expected_product, "This is twice E[xz]. The factor belongs to the next step.")
def double_product(mu_x: float, mu_z: float, sigma: float) -> float:
    return 2 * mu_x * mu_z


@mistake(expanded_gap, "This expands (x + z)². Check the sign of the cross term.")
def expand_sum(e_xx: float, e_zz: float, e_xz: float) -> float:
    return e_xx + e_zz + 2 * e_xz


@mistake(expanded_gap, "Multiply out (x − z)(x − z) and count how often xz appears.")
def count_cross_term_once(e_xx: float, e_zz: float, e_xz: float) -> float:
    return e_xx + e_zz - e_xz


@mistake(expanded_gap, "Check the sign of the z² term: what is (−z)(−z)?")
def subtract_z_squared(e_xx: float, e_zz: float, e_xz: float) -> float:
    return e_xx - e_zz - 2 * e_xz


@mistake(expanded_gap, "`e_xx` and `e_zz` are expected squares already. Do not square them again.")
def square_moments(e_xx: float, e_zz: float, e_xz: float) -> float:
    return e_xx**2 + e_zz**2 - 2 * e_xz


@mistake(expected_squared_gap, "This counts the variance of one point, but both of them vary.")
def count_variance_once(mu_x: float, mu_z: float, sigma: float) -> float:
    return sigma**2 + (mu_x - mu_z) ** 2


@mistake(expected_squared_gap, "This uses the standard deviation where the variance belongs.")
def use_sigma_as_variance(mu_x: float, mu_z: float, sigma: float) -> float:
    return 2 * sigma + (mu_x - mu_z) ** 2


@mistake(expected_squared_gap, "The means are squared and then subtracted. Check the brackets.")
def subtract_squared_means(mu_x: float, mu_z: float, sigma: float) -> float:
    return 2 * sigma**2 + mu_x**2 - mu_z**2


@mistake(expected_squared_gap, "The factor 2 is squared along with σ. Check the brackets.")
def square_factor(mu_x: float, mu_z: float, sigma: float) -> float:
    return (2 * sigma) ** 2 + (mu_x - mu_z) ** 2


@mistake(general_squared_gap, "This assumes independence. Which of the steps used it?")
def omit_covariance(mu_x: float, mu_z: float, sigma_x: float, sigma_z: float, cov: float) -> float:
    return sigma_x**2 + sigma_z**2 + (mu_x - mu_z) ** 2


@mistake(general_squared_gap, "Values that move together should end up closer, not farther apart.")
def add_covariance(mu_x: float, mu_z: float, sigma_x: float, sigma_z: float, cov: float) -> float:
    return sigma_x**2 + sigma_z**2 + 2 * cov + (mu_x - mu_z) ** 2


@mistake(general_squared_gap, "The covariance enters through E[xz], so it shares that factor.")
def count_cov_once(mu_x: float, mu_z: float, sigma_x: float, sigma_z: float, cov: float) -> float:
    return sigma_x**2 + sigma_z**2 - cov + (mu_x - mu_z) ** 2


@mistake(general_squared_gap, "`cov` is the covariance itself, not a correlation to be rescaled.")
def rescale_cov(mu_x: float, mu_z: float, sigma_x: float, sigma_z: float, cov: float) -> float:
    return sigma_x**2 + sigma_z**2 - 2 * cov * sigma_x * sigma_z + (mu_x - mu_z) ** 2


@mistake(general_squared_gap, "This takes E[xz] to be the covariance, true only if a mean is zero.")
def use_cov_as_product(
    mu_x: float, mu_z: float, sigma_x: float, sigma_z: float, cov: float
) -> float:
    return sigma_x**2 + mu_x**2 + sigma_z**2 + mu_z**2 - 2 * cov


@mistake(mean_squared_distance, "This averages over the features too. Only pairs are averaged.")
def average_all_entries(first: Array, second: Array) -> Any:
    return np.mean((first - second) ** 2)


@mistake(mean_squared_distance, "This is the total over all the pairs, not their mean.")
def sum_over_pairs(first: Array, second: Array) -> Any:
    return np.sum((first - second) ** 2)


@mistake(mean_squared_distance, "This sums over pairs and averages over features. Check the axis.")
def swap_axes(first: Array, second: Array) -> Any:
    return ((first - second) ** 2).sum(axis=0).mean()


@mistake(mean_squared_distance, "This is the mean distance. Average the squared distances.")
def average_distances(first: Array, second: Array) -> Any:
    return np.linalg.norm(first - second, axis=1).mean()


@mistake(
    mean_squared_distance, "Averaging before squaring lets the gaps cancel: the spread is lost."
)
def average_before_squaring(first: Array, second: Array) -> Any:
    return np.sum((first.mean(axis=0) - second.mean(axis=0)) ** 2)


@mistake(
    mean_squared_distance, "This pairs every row with every other. Row i goes with row i only."
)
def average_all_pairs(first: Array, second: Array) -> Any:
    return np.mean([squared_distances(first, row) for row in second])


@mistake(add_noise_features, "Return the old columns together with the new ones.")
def return_noise_only(X: Array, n_noise: int, rng: Generator) -> Any:
    return rng.normal(size=(len(X), n_noise))


@mistake(add_noise_features, "The noise goes in new columns on the right; the old ones stay put.")
def prepend_noise(X: Array, n_noise: int, rng: Generator) -> Any:
    return np.hstack([rng.normal(size=(len(X), n_noise)), X])


@mistake(add_noise_features, "Check the distribution: `rng.random` is uniform on [0, 1).")
def draw_uniform_noise(X: Array, n_noise: int, rng: Generator) -> Any:
    return np.hstack([X, rng.random((len(X), n_noise))])


@mistake(add_noise_features, "Each column needs draws of its own, not a copy of another's.")
def repeat_column(X: Array, n_noise: int, rng: Generator) -> Any:
    return np.hstack([X, np.tile(rng.normal(size=(len(X), 1)), n_noise)])


@mistake(add_noise_features, "Each row needs draws of its own, or the gaps between rows are zero.")
def repeat_row(X: Array, n_noise: int, rng: Generator) -> Any:
    return np.hstack([X, np.tile(rng.normal(size=n_noise), (len(X), 1))])


_USE_RNG = "Draw from `rng` itself, not from `np.random` or from a generator with a fixed seed."


@mistake(add_noise_features, _USE_RNG)
def use_global_rng(X: Array, n_noise: int, rng: Generator) -> Any:
    return np.hstack([X, np.random.normal(size=(len(X), n_noise))])


@mistake(add_noise_features, _USE_RNG)
def use_fixed_seed(X: Array, n_noise: int, rng: Generator) -> Any:
    return np.hstack([X, np.random.default_rng(0).normal(size=(len(X), n_noise))])
