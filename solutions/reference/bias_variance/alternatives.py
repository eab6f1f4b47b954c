"""Right answers to ps3-bias-variance, written as different students might write them.

scikit-learn is imported inside functions, so that looking up a hint does not have to load it.
"""

import statistics
from collections.abc import Sequence

import numpy as np

from autograder import alternative

from . import Array, bootstrap_indices, decompose, degree_sweep, fit_predictions, out_of_bag_error


@alternative(fit_predictions)
def predict_with_polyfit(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> list[Array]:
    pairs = zip(u_sets, y_sets, strict=True)
    return [np.polyval(np.polyfit(u, y, degree), u_eval) for u, y in pairs]


@alternative(fit_predictions)
def predict_with_pipeline(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    from sklearn.linear_model import LinearRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    model = make_pipeline(PolynomialFeatures(degree), StandardScaler(), LinearRegression())
    pairs = zip(u_sets, y_sets, strict=True)
    return np.array([model.fit(u[:, None], y).predict(u_eval[:, None]) for u, y in pairs])


@alternative(fit_predictions)
def predict_with_normal_equations(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int
) -> Array:
    fits = np.zeros((len(u_sets), len(u_eval)))
    for b in range(len(u_sets)):
        design = np.vander(u_sets[b], degree + 1)
        weights = np.linalg.inv(design.T @ design) @ design.T @ y_sets[b]
        fits[b] = np.vander(u_eval, degree + 1) @ weights
    return fits


@alternative(fit_predictions)
def predict_with_separate_steps(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    from sklearn.linear_model import LinearRegression
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        powers, scaler = PolynomialFeatures(degree), StandardScaler()
        features = scaler.fit_transform(powers.fit_transform(u.reshape(-1, 1)))
        model = LinearRegression().fit(features, y)
        fits.append(model.predict(scaler.transform(powers.transform(u_eval.reshape(-1, 1)))))
    return np.vstack(fits)


@alternative(fit_predictions)
def predict_without_scaler(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int
) -> list[list[float]]:
    from sklearn.linear_model import LinearRegression

    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        model = LinearRegression(fit_intercept=False).fit(np.vander(u, degree + 1), y)
        fits.append(model.predict(np.vander(u_eval, degree + 1)).tolist())
    return fits


@alternative(decompose)
def decompose_with_loops(predictions: Array, truth: Array, noise_var: float) -> list[float]:
    bias_squared = variance = 0.0
    for j in range(len(truth)):
        column = [float(row[j]) for row in predictions]
        bias_squared += (statistics.fmean(column) - truth[j]) ** 2 / len(truth)
        variance += statistics.pvariance(column) / len(truth)
    return [bias_squared, variance, bias_squared + variance + noise_var]


@alternative(decompose)
def decompose_with_raw_moments(predictions: Array, truth: Array, noise_var: float) -> Array:
    predictions = np.asarray(predictions)
    first, second = predictions.mean(axis=0), (predictions**2).mean(axis=0)
    terms = np.array([(first - truth) ** 2, second - first**2]).mean(axis=1)
    return np.append(terms, terms.sum() + noise_var)


@alternative(decompose)
def decompose_with_norms(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    predictions = np.asarray(predictions)
    centre = predictions.sum(axis=0) / len(predictions)
    bias_squared = float(np.linalg.norm(centre - truth)) ** 2 / truth.size
    variance = float(np.linalg.norm(predictions - centre)) ** 2 / predictions.size
    return bias_squared, variance, noise_var + variance + bias_squared


@alternative(bootstrap_indices)
def draw_indices_individually(n: int, n_boot: int, rng: np.random.Generator) -> list[list[int]]:
    return [[int(rng.integers(n)) for _ in range(n)] for _ in range(n_boot)]


@alternative(bootstrap_indices)
def draw_indices_by_column(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return rng.choice(np.arange(n), size=(n, n_boot), replace=True).T


@alternative(bootstrap_indices)
def draw_indices_from_uniform_numbers(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return (rng.random((n_boot, n)) * n).astype(np.uint32)


@alternative(bootstrap_indices)
def draw_indices_from_multinomial_counts(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    counts = rng.multinomial(n, np.full(n, 1 / n), size=n_boot)
    return np.array([np.repeat(np.arange(n), row) for row in counts])


@alternative(degree_sweep)
def sweep_degrees_as_list_of_tuples(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> list[tuple[float, ...]]:
    rows = []
    for degree in degrees:
        predictions = np.array(fit_predictions(u_sets, y_sets, u_eval, degree))
        rows.append(tuple(decompose(predictions, truth, noise_var)))
    return rows


@alternative(degree_sweep)
def sweep_degrees_from_scratch(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    table = np.empty((len(degrees), 3))
    for i, degree in enumerate(degrees):
        pairs = zip(u_sets, y_sets, strict=True)
        fits = np.array([np.polynomial.Polynomial.fit(u, y, degree)(u_eval) for u, y in pairs])
        table[i, 0] = np.mean((fits.mean(axis=0) - truth) ** 2)
        table[i, 1] = np.mean(fits.var(axis=0))
    table[:, 2] = table[:, 0] + table[:, 1] + noise_var
    return table


@alternative(degree_sweep)
def sweep_degrees_vectorised(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    fits = np.stack([fit_predictions(u_sets, y_sets, u_eval, degree) for degree in degrees])
    bias_squared = ((fits.mean(axis=1) - truth) ** 2).mean(axis=1)
    total = ((fits - truth) ** 2).mean(axis=(1, 2)) + noise_var
    return np.column_stack([bias_squared, fits.var(axis=1).mean(axis=1), total])


@alternative(out_of_bag_error)
def compute_error_with_list_of_errors(u: Array, y: Array, resamples: Array, degree: int) -> float:
    errors = []
    for row in resamples:
        weights = np.polyfit(u[row], y[row], degree)
        errors += [(np.polyval(weights, u[i]) - y[i]) ** 2 for i in range(len(u)) if i not in row]
    return float(sum(errors) / len(errors))


@alternative(out_of_bag_error)
def compute_error_with_running_totals(u: Array, y: Array, resamples: Array, degree: int) -> float:
    total, count = 0.0, 0
    for row in resamples:
        held_out_mask = np.setdiff1d(np.arange(len(u)), row)
        if len(held_out_mask):
            (fit,) = fit_predictions(u[None, row], y[None, row], u[held_out_mask], degree)
            total, count = total + np.sum((fit - y[held_out_mask]) ** 2), count + len(held_out_mask)
    return total / count


@alternative(out_of_bag_error)
def compute_error_with_counts_as_weights(
    u: Array, y: Array, resamples: Array, degree: int
) -> float:
    counts = np.array([np.bincount(row, minlength=len(u)) for row in resamples])
    fits = np.array([np.polyval(np.polyfit(u, y, degree, w=row**0.5), u) for row in counts])
    return float(np.average((fits - y) ** 2, weights=counts == 0))
