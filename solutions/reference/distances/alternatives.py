"""Right answers to ps1-distances, written in other ways than the model answers."""

import math
import statistics
from typing import Any

import numpy as np
from numpy.random import Generator

from autograder import alternative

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


@alternative(squared_distances)
def compute_distances_by_loops(points: Array, query: Array) -> Any:
    totals = []
    for point in points:
        total = 0.0
        for j in range(len(query)):
            total += (point[j] - query[j]) ** 2
        totals.append(total)
    return totals


@alternative(squared_distances)
def compute_distances_by_norm(points: Array, query: Array) -> Any:
    return np.linalg.norm(query - points, axis=-1) ** 2


@alternative(squared_distances)
def compute_distances_by_expansion(points: Array, query: Array) -> Any:
    return np.einsum("ij,ij->i", points, points) - 2 * points @ query + query @ query


@alternative(nearest_label)
def find_label_by_loop(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    best, smallest = None, math.inf
    for point, label in zip(points, labels, strict=True):
        distance = math.sqrt(sum((point[j] - query[j]) ** 2 for j in features or range(len(query))))
        if distance < smallest:
            best, smallest = int(label), distance
    return best


@alternative(nearest_label)
def find_label_by_mask(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    mask = np.ones(len(query)) if features is None else np.isin(range(len(query)), features)
    return labels[np.argsort((points - query) ** 2 @ mask, kind="stable")[0]]


@alternative(nearest_label)
def find_label_by_list(points: Array, labels: Array, query: Array, features: Any = None) -> Any:
    columns = slice(None) if features is None else features
    distances = list(squared_distances(points[:, columns], query[columns]))
    return float(labels[distances.index(min(distances))])


@alternative(expected_x_squared)
def compute_x_moment_by_hypotenuse(mu_x: float, mu_z: float, sigma: float) -> Any:
    return math.hypot(mu_x, sigma) ** 2


@alternative(expected_x_squared)
def compute_x_moment_by_array(mu_x: float, mu_z: float, sigma: float) -> Any:
    return np.square([sigma, mu_x]).sum()


@alternative(expected_x_squared)
def compute_x_moment_by_quadrature(mu_x: float, mu_z: float, sigma: float) -> Any:
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)
    return np.average((mu_x + sigma * nodes) ** 2, weights=weights)


@alternative(expected_z_squared)
def compute_z_moment_by_symmetry(mu_x: float, mu_z: float, sigma: float) -> Any:
    return expected_x_squared(mu_z, mu_x, sigma)


@alternative(expected_z_squared)
def compute_z_moment_by_products(mu_x: float, mu_z: float, sigma: float) -> Any:
    variance = sigma * sigma
    return mu_z * mu_z + variance


@alternative(expected_z_squared)
def compute_z_moment_by_dot(mu_x: float, mu_z: float, sigma: float) -> Any:
    return np.dot([mu_z, sigma], [mu_z, sigma])


@alternative(expected_product)
def compute_product_by_numpy(mu_x: float, mu_z: float, sigma: float) -> Any:
    return np.prod([mu_z, mu_x])


@alternative(expected_product)
def compute_product_by_four_outcomes(mu_x: float, mu_z: float, sigma: float) -> Any:
    return sum((mu_x + a) * (mu_z + b) for a in (-sigma, sigma) for b in (-sigma, sigma)) / 4


@alternative(expected_product)
def compute_product_by_polarisation(mu_x: float, mu_z: float, sigma: float) -> Any:
    return ((mu_x + mu_z) ** 2 - (mu_x - mu_z) ** 2) / 4


@alternative(expanded_gap)
def expand_gap_by_terms(e_xx: float, e_zz: float, e_xz: float) -> Any:
    return (e_xx - e_xz) - (e_xz - e_zz)


@alternative(expanded_gap)
def expand_gap_by_dot(e_xx: float, e_zz: float, e_xz: float) -> Any:
    return np.dot([1, -2, 1], [e_xx, e_xz, e_zz])


@alternative(expanded_gap)
def expand_gap_by_halves(e_xx: float, e_zz: float, e_xz: float) -> Any:
    return 2 * (statistics.mean([e_xx, e_zz]) - e_xz)


@alternative(expected_squared_gap)
def compute_gap_from_steps(mu_x: float, mu_z: float, sigma: float) -> Any:
    steps = (expected_x_squared, expected_z_squared, expected_product)
    return expanded_gap(*(step(mu_x, mu_z, sigma) for step in steps))


@alternative(expected_squared_gap)
def compute_gap_by_expansion(mu_x: float, mu_z: float, sigma: float) -> Any:
    return mu_x * mu_x + mu_z * mu_z + 2 * (sigma * sigma - mu_x * mu_z)


@alternative(expected_squared_gap)
def compute_gap_as_one_variable(mu_x: float, mu_z: float, sigma: float) -> Any:
    return np.hypot(mu_z - mu_x, np.sqrt(2) * sigma) ** 2


@alternative(general_squared_gap)
def compute_general_gap_by_matrix(
    mu_x: float, mu_z: float, sigma_x: float, sigma_z: float, cov: float
) -> Any:
    signs = np.array([1, -1])
    return signs @ [[sigma_x**2, cov], [cov, sigma_z**2]] @ signs + (signs @ [mu_x, mu_z]) ** 2


@alternative(general_squared_gap)
def compute_general_gap_by_moments(
    mu_x: float, mu_z: float, sigma_x: float, sigma_z: float, cov: float
) -> Any:
    return expanded_gap(sigma_x**2 + mu_x**2, sigma_z**2 + mu_z**2, cov + mu_x * mu_z)


@alternative(general_squared_gap)
def compute_general_gap_by_pooling(
    mu_x: float, mu_z: float, sigma_x: float, sigma_z: float, cov: float
) -> Any:
    return expected_squared_gap(mu_x, mu_z, math.sqrt((sigma_x**2 + sigma_z**2) / 2)) - 2 * cov


@alternative(mean_squared_distance)
def average_distances_by_loop(first: Array, second: Array) -> Any:
    return statistics.fmean(math.dist(a, b) ** 2 for a, b in zip(first, second, strict=True))


@alternative(mean_squared_distance)
def average_distances_by_matrix_norm(first: Array, second: Array) -> Any:
    return np.linalg.norm(first - second) ** 2 / len(first)


@alternative(mean_squared_distance)
def average_distances_from_origin(first: Array, second: Array) -> Any:
    return np.mean(squared_distances(first - second, np.zeros(first.shape[1])))


@alternative(add_noise_features)
def add_noise_by_column(X: Array, n_noise: int, rng: Generator) -> Any:
    for _ in range(n_noise):
        X = np.column_stack([X, rng.standard_normal(len(X))])
    return X


@alternative(add_noise_features)
def add_noise_in_lists(X: Array, n_noise: int, rng: Generator) -> Any:
    return [list(row) + [rng.normal(0, 1) for _ in range(n_noise)] for row in X]


@alternative(add_noise_features)
def add_noise_from_derived_seed(X: Array, n_noise: int, rng: Generator) -> Any:
    derived = np.random.RandomState(rng.integers(2**31))
    return np.concatenate([X.T, derived.randn(n_noise, len(X))]).T
