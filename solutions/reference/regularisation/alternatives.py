"""Right answers to ps4-regularisation, written as different students might write them.

scikit-learn is imported inside functions, so that looking up a hint does not have to load it.
"""

from collections.abc import Sequence

import numpy as np

from autograder import alternative

from ..bias_variance import Array, decompose
from . import (
    Dataset,
    alpha_sweep,
    bagged_prediction,
    boosted_prediction,
    choose_and_test,
    effective_parameters,
    holdout_errors,
    ridge_predictions,
)


@alternative(ridge_predictions)
def predict_with_normal_equations(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> list[list[float]]:
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        train_features, eval_features = np.vander(u, degree + 1), np.vander(u_eval, degree + 1)
        # Penalising each raw weight by its feature's variance is the same as standardising.
        penalty = alpha * np.diag(train_features.var(axis=0))
        fits.append(
            (
                eval_features
                @ np.linalg.solve(train_features.T @ train_features + penalty, train_features.T @ y)
            ).tolist()
        )
    return fits


@alternative(ridge_predictions)
def predict_with_extra_rows(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    fits = np.zeros((len(u_sets), len(u_eval)))
    for b in range(len(u_sets)):
        train_features = np.column_stack([u_sets[b] ** k for k in range(1, degree + 1)])
        eval_features = np.column_stack([u_eval**k for k in range(1, degree + 1)])
        mean, std = train_features.mean(axis=0), train_features.std(axis=0)
        design = np.vstack([(train_features - mean) / std, alpha**0.5 * np.eye(degree)])
        target = np.concatenate([y_sets[b] - y_sets[b].mean(), np.zeros(degree)])
        fits[b] = (eval_features - mean) / std @ np.linalg.lstsq(design, target)[0] + y_sets[
            b
        ].mean()
    return fits


@alternative(ridge_predictions)
def predict_with_sklearn_features(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        steps = make_pipeline(PolynomialFeatures(degree, include_bias=False), StandardScaler())
        Z = steps.fit_transform(u[:, None])
        weights = np.linalg.inv(Z.T @ Z + alpha * np.eye(degree)) @ Z.T @ (y - y.mean())
        fits.append(y.mean() + steps.transform(u_eval[:, None]) @ weights)
    return np.vstack(fits)


@alternative(alpha_sweep)
def sweep_alphas_as_list_of_tuples(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> list[tuple[float, ...]]:
    rows = []
    for alpha in alphas:
        predictions = np.array(ridge_predictions(u_sets, y_sets, u_eval, degree, alpha))
        rows.append(tuple(decompose(predictions, truth, noise_var)))
    return rows


@alternative(alpha_sweep)
def sweep_alphas_vectorised(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    fits = np.stack([ridge_predictions(u_sets, y_sets, u_eval, degree, a) for a in alphas])
    bias_squared = ((fits.mean(axis=1) - truth) ** 2).mean(axis=1)
    total = ((fits - truth) ** 2).mean(axis=(1, 2)) + noise_var
    return np.column_stack([bias_squared, fits.var(axis=1).mean(axis=1), total])


@alternative(alpha_sweep)
def sweep_alphas_from_scratch(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    table = np.empty((len(alphas), 3))
    for i, alpha in enumerate(alphas):
        fits = []
        for u, y in zip(u_sets, y_sets, strict=True):
            design = np.vander(u, degree + 1)
            gram = design.T @ design + alpha * np.diag(design.var(axis=0))
            fits.append(np.polyval(np.linalg.inv(gram) @ design.T @ y, u_eval))
        table[i, 0] = np.mean((np.mean(fits, axis=0) - truth) ** 2)
        table[i, 1] = np.mean(np.var(fits, axis=0))
    table[:, 2] = table[:, 0] + table[:, 1] + noise_var
    return table


@alternative(holdout_errors)
def compute_errors_with_polyfit(train: Dataset, held_out: Dataset, degree: int) -> list[float]:
    weights = np.polyfit(train[0], train[1], degree)
    return [np.mean((np.polyval(weights, u) - y) ** 2) for u, y in (train, held_out)]


@alternative(holdout_errors)
def compute_errors_with_sklearn_metrics(
    train: Dataset, held_out: Dataset, degree: int
) -> tuple[float, ...]:
    from sklearn.linear_model import LinearRegression
    from sklearn.metrics import mean_squared_error

    model = LinearRegression().fit(np.vander(train[0], degree + 1), train[1])
    return tuple(
        mean_squared_error(y, model.predict(np.vander(u, degree + 1))) for u, y in (train, held_out)
    )


@alternative(holdout_errors)
def compute_errors_with_one_prediction(train: Dataset, held_out: Dataset, degree: int) -> Array:
    u, y = np.concatenate([train, held_out], axis=1)
    fit = ridge_predictions(np.array([train[0]]), np.array([train[1]]), u, degree, 0.0)[0]
    squares, n = (y - fit) ** 2, len(train[0])
    return np.array([squares[:n].mean(), squares[n:].mean()])


@alternative(choose_and_test)
def choose_degree_with_running_best(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> list[float]:
    best_degree, best_error = 0, float("inf")
    for degree in degrees:
        _, error = holdout_errors(train, validation, degree)
        if error < best_error:
            best_degree, best_error = degree, error
    return [best_degree, holdout_errors(train, test, best_degree)[1]]


@alternative(choose_and_test)
def choose_degree_with_stored_polynomials(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    fits = {degree: np.polynomial.Polynomial.fit(*train, degree) for degree in degrees}
    scores = {d: np.sum((fit(validation[0]) - validation[1]) ** 2) for d, fit in fits.items()}
    best = sorted(scores, key=lambda degree: scores[degree])[0]
    return best, np.mean((fits[best](test[0]) - test[1]) ** 2)


@alternative(choose_and_test)
def choose_degree_with_table(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> Array:
    table = np.array([holdout_errors(train, validation, degree) for degree in degrees])
    best = np.array(degrees)[table.argmin(axis=0)[1]]
    return np.array([best, holdout_errors(train, test, int(best))[-1]])


@alternative(bagged_prediction)
def bag_trees_with_running_sum(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    from sklearn.tree import DecisionTreeRegressor

    total = np.zeros(len(u_eval))
    for seed, rows in enumerate(resamples):
        tree = DecisionTreeRegressor(random_state=seed).fit(u.reshape(-1, 1)[rows], y[rows])
        total += tree.predict(u_eval.reshape(-1, 1))
    return total / len(resamples)


@alternative(bagged_prediction)
def bag_trees_with_sample_weights(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    from sklearn.tree import DecisionTreeRegressor

    fits = []
    for rows in resamples:
        drawn, counts = np.unique(rows, return_counts=True)
        tree = DecisionTreeRegressor().fit(u[drawn, None], y[drawn], sample_weight=counts)
        fits.append(tree.predict(u_eval[:, None]))
    return np.asarray(np.average(fits, axis=0))


@alternative(bagged_prediction)
def bag_trees_with_nearest_points(
    u: Array, y: Array, u_eval: Array, resamples: Array
) -> list[float]:
    result = []
    for point in u_eval:
        votes = [min((abs(u[i] - point), y[i]) for i in rows)[1] for rows in resamples]
        result.append(sum(votes) / len(votes))
    return result


@alternative(effective_parameters)
def count_parameters_by_perturbation(u: Array, degree: int, alpha: float) -> float:
    labels = np.cos(3 * u)
    before = ridge_predictions(u[None], labels[None], u, degree, alpha)[0]
    total = 0.0
    for i in range(len(u)):
        perturbed = labels.copy()
        perturbed[i] += 1
        total += ridge_predictions(u[None], perturbed[None], u, degree, alpha)[0][i] - before[i]
    return total


@alternative(effective_parameters)
def count_parameters_from_singular_values(u: Array, degree: int, alpha: float) -> float:
    powers = np.vander(u, degree + 1)[:, :-1]
    standardised = (powers - powers.mean(axis=0)) / powers.std(axis=0)
    squares = np.linalg.svd(standardised, compute_uv=False) ** 2
    return float(1 + np.sum(squares / (squares + alpha)))


@alternative(effective_parameters)
def count_parameters_from_hat_matrix(u: Array, degree: int, alpha: float) -> float:
    design = np.vander(u, degree + 1)
    gram = design.T @ design + alpha * np.diag(design.var(axis=0))
    return float(np.trace(design @ np.linalg.solve(gram, design.T)))


@alternative(boosted_prediction)
def boost_stumps_with_list_of_stumps(
    u: Array, y: Array, u_eval: Array, rounds: int, rate: float
) -> Array:
    from sklearn.tree import DecisionTreeRegressor

    stumps: list[DecisionTreeRegressor] = []

    def predict_ensemble(new_inputs: Array) -> Array:
        steps = sum(
            (each.predict(new_inputs.reshape(-1, 1)) for each in stumps), np.zeros(len(new_inputs))
        )
        return np.asarray(np.mean(y) + rate * steps)

    while len(stumps) < rounds:
        stumps.append(
            DecisionTreeRegressor(max_depth=1).fit(u.reshape(-1, 1), y - predict_ensemble(u))
        )
    return predict_ensemble(u_eval)


@alternative(boosted_prediction)
def boost_stumps_with_two_running_predictions(
    u: Array, y: Array, u_eval: Array, rounds: int, rate: float
) -> Array:
    from sklearn.tree import DecisionTreeRegressor

    on_train, on_eval = np.ones(len(u)) * y.mean(), np.ones(len(u_eval)) * y.mean()
    tree = DecisionTreeRegressor(max_depth=1, random_state=0)
    for _ in range(rounds):
        tree.fit(u[:, None], y - on_train)
        on_train += rate * tree.predict(u[:, None])
        on_eval += rate * tree.predict(u_eval[:, None])
    return np.asarray(on_eval)


@alternative(boosted_prediction)
def boost_stumps_with_cumulative_sums(
    u: Array, y: Array, u_eval: Array, rounds: int, rate: float
) -> Array:
    order = np.argsort(u)
    u, residuals = u[order], y[order] - y.mean()
    prediction, counts = np.zeros(len(u_eval)) + y.mean(), np.arange(1, len(u))
    for _ in range(rounds):
        sums = np.cumsum(residuals)[:-1]
        left, right = sums / counts, (residuals.sum() - sums) / counts[::-1]
        best = np.argmax(counts * left**2 + counts[::-1] * right**2)
        threshold = (u[best] + u[best + 1]) / 2
        residuals = residuals - rate * np.where(u <= threshold, left[best], right[best])
        prediction += rate * np.where(u_eval <= threshold, left[best], right[best])
    return np.asarray(prediction)
