"""Wrong answers to ps4-regularisation, each with what to tell a student who gives it."""

from collections.abc import Sequence

import numpy as np

from autograder import mistake

from ..bias_variance import Array, decompose
from . import (
    Dataset,
    alpha_sweep,
    bagged_prediction,
    boosted_prediction,
    choose_and_test,
    effective_parameters,
    holdout_errors,
    predict_with_stump,
    ridge_predictions,
)

HARMLESS_MUTANTS = {
    "ridge_predictions: strict=True -> strict=False": "u_sets and y_sets have the same length.",
    "ridge_predictions: y - y.mean() -> y + y.mean()": "Each standardised column sums to 0.",
    "ridge_predictions: y.mean -> y.sum": "Each standardised column sums to 0.",
}


def _compute_powers(u: Array, degree: int) -> Array:
    return u[:, None] ** np.arange(1, degree + 1)


def _compute_features(u: Array, fitted_on: Array, degree: int, ddof: int = 0) -> Array:
    """Return the powers of `u`, standardised with the statistics of the powers of `fitted_on`."""
    training_features = _compute_powers(fitted_on, degree)
    return np.asarray(
        (_compute_powers(u, degree) - training_features.mean(axis=0))
        / training_features.std(axis=0, ddof=ddof)
    )


def _predict_ridge(features: Array, y: Array, new_inputs: Array, alpha: float) -> Array:
    centre, width = features.mean(axis=0), features.shape[1]
    stacked = np.vstack([features - centre, np.sqrt(alpha) * np.eye(width)])
    weights = np.linalg.lstsq(stacked, np.append(y - y.mean(), np.zeros(width)))[0]
    return np.asarray(y.mean() + (new_inputs - centre) @ weights)


def _predict_each_set(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    pairs = zip(u_sets, y_sets, strict=True)
    return np.array(
        [
            _predict_ridge(
                _compute_features(u, u, degree), y, _compute_features(u_eval, u, degree), alpha
            )
            for u, y in pairs
        ]
    )


def _compute_residuals(train: Dataset, scored: Dataset, degree: int, alpha: float = 0) -> Array:
    fit = ridge_predictions(train[0][None], train[1][None], scored[0], degree, alpha)[0]
    return np.asarray(fit - scored[1])


def _predict_full_tree(u: Array, y: Array, new_inputs: Array) -> Array:
    """Return the predictions at `new_inputs` of a fully grown tree fitted to `u` and `y`."""
    return np.asarray(y[np.abs(u[:, None] - new_inputs).argmin(axis=0)])


@mistake(
    ridge_predictions,
    "The powers are not standardised. Least squares does not mind, but a penalty falls hardest on"
    " the features with the smallest spread.",
)
def skip_scaling(u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float) -> Array:
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        train_features, eval_features = _compute_powers(u, degree), _compute_powers(u_eval, degree)
        fits.append(_predict_ridge(train_features, y, eval_features, alpha))
    return np.array(fits)


@mistake(
    ridge_predictions,
    "u is standardised before its powers are taken, which leaves the powers on very different "
    "scales. Check the order of the steps.",
)
def scale_before_powers(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        train_features, eval_features = (
            _compute_powers((u - u.mean()) / u.std(), degree),
            _compute_powers((u_eval - u.mean()) / u.std(), degree),
        )
        fits.append(_predict_ridge(train_features, y, eval_features, alpha))
    return np.array(fits)


@mistake(
    ridge_predictions,
    "The evaluation points are standardised with their own mean and spread. A scaler learns from "
    "the training set only, and is then applied unchanged.",
)
def refit_scaler(u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float) -> Array:
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        train_features, eval_features = (
            _compute_features(u, u, degree),
            _compute_features(u_eval, u_eval, degree),
        )
        fits.append(_predict_ridge(train_features, y, eval_features, alpha))
    return np.array(fits)


@mistake(
    ridge_predictions,
    "The standard deviation of each feature divides by n − 1. Here it divides by n, as "
    "`StandardScaler` does.",
)
def use_sample_deviation(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        train_features, eval_features = (
            _compute_features(u, u, degree, ddof=1),
            _compute_features(u_eval, u, degree, ddof=1),
        )
        fits.append(_predict_ridge(train_features, y, eval_features, alpha))
    return np.array(fits)


@mistake(
    ridge_predictions,
    "Each power is divided by its variance. Standardising divides by the standard deviation, which "
    "is its square root.",
)
def divide_by_variance(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        powers, eval_powers = _compute_powers(u, degree), _compute_powers(u_eval, degree)
        variances = powers.var(axis=0)
        fits.append(_predict_ridge(powers / variances, y, eval_powers / variances, alpha))
    return np.array(fits)


@mistake(
    ridge_predictions,
    "One scaler is fitted to all the training sets together. Each fit may only see its own set.",
)
def share_scaler(u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float) -> Array:
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        train_features, eval_features = (
            _compute_features(u, u_sets.ravel(), degree),
            _compute_features(u_eval, u_sets.ravel(), degree),
        )
        fits.append(_predict_ridge(train_features, y, eval_features, alpha))
    return np.array(fits)


@mistake(
    ridge_predictions,
    "The intercept is penalised along with the weights, which drags the whole curve towards zero.",
)
def penalise_intercept(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    shrinkage = alpha / (u_sets.shape[1] + alpha)
    fits = _predict_each_set(u_sets, y_sets, u_eval, degree, alpha)
    return np.asarray(fits - shrinkage * y_sets.mean(axis=1, keepdims=True))


@mistake(
    ridge_predictions,
    "The model has no intercept, so every fit averages to zero over its training points.",
)
def omit_intercept(u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float) -> Array:
    fits = _predict_each_set(u_sets, y_sets, u_eval, degree, alpha)
    return np.asarray(fits - y_sets.mean(axis=1, keepdims=True))


@mistake(
    ridge_predictions,
    "The penalty is n times too strong. The loss adds up the squared errors; it does not average "
    "them.",
)
def average_loss(u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float) -> Array:
    return _predict_each_set(u_sets, y_sets, u_eval, degree, alpha * u_sets.shape[1])


@mistake(
    ridge_predictions,
    "The penalty acts as alpha squared. If you add rows to a least-squares problem, remember that"
    " they get squared.",
)
def square_alpha(u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float) -> Array:
    return _predict_each_set(u_sets, y_sets, u_eval, degree, alpha**2)


@mistake(
    ridge_predictions,
    "Every fit uses alpha = 1, which is the default of `Ridge`. Pass the argument on.",
)
def ignore_alpha(u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float) -> Array:
    return _predict_each_set(u_sets, y_sets, u_eval, degree, 1.0)


@mistake(
    ridge_predictions,
    "Alpha = 0 is replaced by a tiny positive number. At a high degree even that changes the fit:"
    " zero means no penalty at all.",
)
def replace_zero_alpha(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    return _predict_each_set(u_sets, y_sets, u_eval, degree, alpha or 1e-10)


@mistake(
    ridge_predictions,
    "These polynomials are one degree too low. The highest power should be `degree` itself, and "
    "`range` stops one short of its end.",
)
def decrement_degree(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    return _predict_each_set(u_sets, y_sets, u_eval, degree - 1, alpha)


@mistake(
    ridge_predictions,
    "Every fit uses the inputs of the first training set. Each row of `y_sets` belongs with its "
    "own row of `u_sets`.",
)
def reuse_first_inputs(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    return _predict_each_set(np.tile(u_sets[0], (len(u_sets), 1)), y_sets, u_eval, degree, alpha)


_ONE_SCALE = (
    "One mean and one standard deviation are taken over the whole table of powers. Each column "
    "needs its own: pass `axis=0`."
)


@mistake(ridge_predictions, _ONE_SCALE)
def use_global_scale(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        train_features, eval_features = _compute_powers(u, degree), _compute_powers(u_eval, degree)
        fits.append(
            _predict_ridge(
                train_features / train_features.std(),
                y,
                eval_features / train_features.std(),
                alpha,
            )
        )
    return np.array(fits)


@mistake(ridge_predictions, _ONE_SCALE)
def use_global_mean_and_scale(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    """Like `use_global_scale`, with the mean label as the intercept of uncentred columns."""
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        powers = _compute_powers(u, degree)
        train_features, eval_features = (
            (_compute_powers(new_inputs, degree) - powers.mean()) / powers.std()
            for new_inputs in (u, u_eval)
        )
        weights = np.linalg.solve(
            train_features.T @ train_features + alpha * np.eye(degree),
            train_features.T @ (y - y.mean()),
        )
        fits.append(y.mean() + eval_features @ weights)
    return np.array(fits)


@mistake(ridge_predictions, "Find the weights yourself: `np.linalg.lstsq` is all that it takes.")
def wrap_scikit_learn(
    u_sets: Array, y_sets: Array, u_eval: Array, degree: int, alpha: float
) -> Array:
    from sklearn.linear_model import Ridge

    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        model = Ridge(alpha).fit(_compute_features(u, u, degree), y)
        fits.append(model.predict(_compute_features(u_eval, u, degree)))
    return np.array(fits)


@mistake(
    alpha_sweep,
    "The sweep uses alpha = 0, 1, 2 and so on. Use the entries of `alphas`, not their positions.",
)
def use_indices_as_alphas(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    fits = [
        ridge_predictions(u_sets, y_sets, u_eval, degree, alpha) for alpha in range(len(alphas))
    ]
    return np.array([decompose(fit, truth, noise_var) for fit in fits])


@mistake(alpha_sweep, "The rows are sorted by alpha. They should follow the order of `alphas`.")
def sort_alphas(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    fits = [ridge_predictions(u_sets, y_sets, u_eval, degree, alpha) for alpha in sorted(alphas)]
    return np.array([decompose(fit, truth, noise_var) for fit in fits])


@mistake(
    alpha_sweep,
    "There is no row for alpha = 0. It is a valid setting, and the one to compare the others with.",
)
def skip_zero(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    fits = [
        ridge_predictions(u_sets, y_sets, u_eval, degree, alpha) for alpha in filter(None, alphas)
    ]
    return np.array([decompose(fit, truth, noise_var) for fit in fits])


@mistake(alpha_sweep, "The sweep always fits degree 12. Pass on the argument `degree`.")
def hard_code_degree(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    fits = [ridge_predictions(u_sets, y_sets, u_eval, 12, alpha) for alpha in alphas]
    return np.array([decompose(fit, truth, noise_var) for fit in fits])


@mistake(alpha_sweep, "Each alpha is a column here. The result should have one row per alpha.")
def transpose_sweep(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    fits = [ridge_predictions(u_sets, y_sets, u_eval, degree, alpha) for alpha in alphas]
    return np.transpose([decompose(fit, truth, noise_var) for fit in fits])


@mistake(
    alpha_sweep, "The sweep uses this notebook's noise level. Pass on the argument `noise_var`."
)
def hard_code_noise(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    fits = [ridge_predictions(u_sets, y_sets, u_eval, degree, alpha) for alpha in alphas]
    return np.array([decompose(fit, truth, 0.16) for fit in fits])


@mistake(
    alpha_sweep,
    "The total includes alpha. The penalty only steers the fit: it is no part of the prediction "
    "error.",
)
def add_penalty_to_total(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    rows = []
    for alpha in alphas:
        fit = ridge_predictions(u_sets, y_sets, u_eval, degree, alpha)
        rows.append(decompose(fit, truth, noise_var + alpha))
    return np.array(rows)


@mistake(
    alpha_sweep,
    "The fits are compared with noisy training labels. Bias is measured against `truth`, at "
    "`u_eval`.",
)
def use_labels_as_truth(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degree: int,
    alphas: Sequence[float],
) -> Array:
    fits = [ridge_predictions(u_sets, y_sets, u_sets[0], degree, alpha) for alpha in alphas]
    return np.array([decompose(fit, y_sets[0], noise_var) for fit in fits])


@mistake(
    holdout_errors,
    "These are root mean squared errors. Leave them squared, so that they compare with the noise "
    "variance.",
)
def take_square_root(train: Dataset, held_out: Dataset, degree: int) -> tuple[float, ...]:
    return tuple(
        np.sqrt(np.mean(_compute_residuals(train, data, degree) ** 2)) for data in (train, held_out)
    )


@mistake(
    holdout_errors, "The squared errors are summed, so a larger set looks worse. Average them."
)
def sum_errors(train: Dataset, held_out: Dataset, degree: int) -> tuple[float, ...]:
    return tuple(np.sum(_compute_residuals(train, data, degree) ** 2) for data in (train, held_out))


@mistake(holdout_errors, "These are mean absolute errors, not mean squared errors.")
def use_absolute_errors(train: Dataset, held_out: Dataset, degree: int) -> tuple[float, ...]:
    return tuple(
        np.abs(_compute_residuals(train, data, degree)).mean() for data in (train, held_out)
    )


@mistake(
    holdout_errors,
    "These are R² scores, which is what `model.score` returns. Compute the mean squared error.",
)
def return_r_squared(train: Dataset, held_out: Dataset, degree: int) -> tuple[float, ...]:
    return tuple(
        1 - np.mean(_compute_residuals(train, data, degree) ** 2) / data[1].var()
        for data in (train, held_out)
    )


@mistake(holdout_errors, "The two errors are in the wrong order.")
def swap_errors(train: Dataset, held_out: Dataset, degree: int) -> tuple[float, ...]:
    return tuple(
        np.mean(_compute_residuals(train, data, degree) ** 2) for data in (held_out, train)
    )


@mistake(
    holdout_errors,
    "A second model is fitted to the held-out points, so both values are training errors. Fit "
    "once, and score that fit twice.",
)
def refit_on_held_out(train: Dataset, held_out: Dataset, degree: int) -> tuple[float, ...]:
    return tuple(np.mean(_compute_residuals(data, data, degree) ** 2) for data in (train, held_out))


@mistake(
    holdout_errors,
    "The fit has a penalty of alpha = 1, the default of `Ridge`. This exercise uses none.",
)
def penalise_fit(train: Dataset, held_out: Dataset, degree: int) -> tuple[float, ...]:
    return tuple(
        np.mean(_compute_residuals(train, data, degree, alpha=1) ** 2) for data in (train, held_out)
    )


@mistake(
    holdout_errors,
    "The held-out points take part in the fit, so they no longer stand for new data.",
)
def fit_both_sets(train: Dataset, held_out: Dataset, degree: int) -> tuple[float, ...]:
    both = np.append(train[0], held_out[0]), np.append(train[1], held_out[1])
    return tuple(
        float(np.mean(_compute_residuals(both, data, degree) ** 2)) for data in (train, held_out)
    )


@mistake(
    choose_and_test,
    "The degree is chosen on the test set, whose error is then no longer a fair estimate. The "
    "test set is for the final score only.",
)
def choose_on_test(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees, key=lambda degree: holdout_errors(train, test, degree)[1])
    return chosen, holdout_errors(train, test, chosen)[1]


@mistake(
    choose_and_test,
    "The degree is chosen by training error, which always favours the most flexible model.",
)
def choose_on_training(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees, key=lambda degree: holdout_errors(train, validation, degree)[0])
    return chosen, holdout_errors(train, test, chosen)[1]


@mistake(
    choose_and_test,
    "This picks the degree with the largest validation error. For an error, lower is better.",
)
def choose_worst(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = max(degrees, key=lambda degree: holdout_errors(train, validation, degree)[1])
    return chosen, holdout_errors(train, test, chosen)[1]


@mistake(
    choose_and_test,
    "The error reported is the validation error that made the choice. The final score needs "
    "points that had no say in it.",
)
def report_validation_error(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees, key=lambda degree: holdout_errors(train, validation, degree)[1])
    return chosen, holdout_errors(train, validation, chosen)[1]


@mistake(
    choose_and_test,
    "The error reported is the training error. Which of the two values of `holdout_errors` do you"
    " need?",
)
def report_training_error(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees, key=lambda degree: holdout_errors(train, validation, degree)[1])
    return chosen, holdout_errors(train, test, chosen)[0]


@mistake(
    choose_and_test, "The first value is a position in `degrees`, not the degree at that position."
)
def report_index(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees, key=lambda degree: holdout_errors(train, validation, degree)[1])
    return list(degrees).index(chosen), holdout_errors(train, test, chosen)[1]


@mistake(
    choose_and_test,
    "The degree is taken to be its position in `degrees` plus 1, which holds only for the list "
    "1, 2, 3 and so on. Look the degree up in `degrees`.",
)
def use_index_plus_one_as_degree(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = 1 + int(np.argmin([holdout_errors(train, validation, each)[1] for each in degrees]))
    return chosen, holdout_errors(train, test, chosen)[1]


_SMALLEST_GAP = (
    "This picks the smallest gap between the validation and training errors. A model that is bad "
    "on both sets has a small gap too. Compare the validation errors themselves."
)


@mistake(choose_and_test, _SMALLEST_GAP)
def choose_smallest_gap(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees, key=lambda degree: np.diff(holdout_errors(train, validation, degree))[0])
    return chosen, holdout_errors(train, test, chosen)[1]


@mistake(choose_and_test, _SMALLEST_GAP)
def choose_smallest_absolute_gap(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees, key=lambda degree: np.ptp(holdout_errors(train, validation, degree)))
    return chosen, holdout_errors(train, test, chosen)[1]


@mistake(
    choose_and_test,
    "The chosen degree is refitted on the training and validation sets together. That is sound in"
    " practice, but this exercise asks for the fit to `train` alone.",
)
def refit_with_validation(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees, key=lambda degree: holdout_errors(train, validation, degree)[1])
    both = np.append(train[0], validation[0]), np.append(train[1], validation[1])
    return chosen, holdout_errors(both, test, chosen)[1]


@mistake(
    choose_and_test,
    "The test error belongs to the last degree tried, not to the chosen one. Is a loop variable "
    "being reused after the loop?",
)
def score_last_degree(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees, key=lambda degree: holdout_errors(train, validation, degree)[1])
    return chosen, holdout_errors(train, test, degrees[-1])[1]


@mistake(choose_and_test, "The last of the tied degrees wins here. Compare with `<`, not `<=`.")
def break_tie_by_last_degree(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    chosen = min(degrees[::-1], key=lambda degree: holdout_errors(train, validation, degree)[1])
    return chosen, holdout_errors(train, test, chosen)[1]


@mistake(
    choose_and_test,
    "The lowest of the tied degrees wins here, as it does when (error, degree) pairs are compared. "
    "The first listed should win.",
)
def break_tie_by_lowest_degree(
    train: Dataset, validation: Dataset, test: Dataset, degrees: Sequence[int]
) -> tuple[float, ...]:
    _, chosen = min((holdout_errors(train, validation, degree)[1], degree) for degree in degrees)
    return chosen, holdout_errors(train, test, chosen)[1]


@mistake(
    bagged_prediction, "This is the median of the trees' predictions. Bagging takes their mean."
)
def take_median(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    return np.asarray(
        np.median([_predict_full_tree(u[rows], y[rows], u_eval) for rows in resamples], axis=0)
    )


@mistake(
    bagged_prediction, "The trees' predictions are added up but never divided by their number."
)
def sum_trees(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    return np.asarray(
        np.sum([_predict_full_tree(u[rows], y[rows], u_eval) for rows in resamples], axis=0)
    )


@mistake(
    bagged_prediction,
    "This averages over evaluation points, leaving one number per tree. Average over the trees.",
)
def average_over_points(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    return np.asarray(
        np.mean([_predict_full_tree(u[rows], y[rows], u_eval) for rows in resamples], axis=1)
    )


@mistake(
    bagged_prediction,
    "These are the separate predictions of all the trees. Bagging combines them into one.",
)
def return_each_tree(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    return np.array([_predict_full_tree(u[rows], y[rows], u_eval) for rows in resamples])


@mistake(
    bagged_prediction,
    "Every tree is fitted to the whole data set, so they are all the same tree. Give each its own"
    " row of `resamples`.",
)
def ignore_resamples(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    return _predict_full_tree(u, y, u_eval)


@mistake(
    bagged_prediction,
    "The inputs are resampled but the labels are not, so they no longer belong together.",
)
def resample_inputs_only(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    fits = []
    for rows in resamples:
        nearest = _predict_full_tree(u[rows], rows, u_eval)
        fits.append([y[rows == index].mean() for index in nearest])
    return np.asarray(np.mean(fits, axis=0))


@mistake(
    bagged_prediction,
    "Only the last tree counts. Refitting a model overwrites it, so collect each prediction "
    "inside the loop.",
)
def use_last_tree(u: Array, y: Array, u_eval: Array, resamples: Array) -> Array:
    return _predict_full_tree(u[resamples[-1]], y[resamples[-1]], u_eval)


def _compute_hat_matrix(u: Array, degree: int, alpha: float) -> Array:
    """Return the matrix whose entry (i, j) is the derivative of prediction j by label i."""
    return np.asarray(ridge_predictions(np.tile(u, (len(u), 1)), np.eye(len(u)), u, degree, alpha))


@mistake(
    effective_parameters,
    "This adds up the rise at every point. When label i is raised, count only the rise at point i.",
)
def sum_hat_matrix(u: Array, degree: int, alpha: float) -> float:
    return float(_compute_hat_matrix(u, degree, alpha).sum())


@mistake(effective_parameters, "This is the mean of the rises. Add them up.")
def average_diagonal(u: Array, degree: int, alpha: float) -> float:
    return float(np.diagonal(_compute_hat_matrix(u, degree, alpha)).mean())


@mistake(effective_parameters, "This is 1 too low: the intercept follows the labels too.")
def exclude_intercept(u: Array, degree: int, alpha: float) -> float:
    return float(np.trace(_compute_hat_matrix(u, degree, alpha)) - 1)


@mistake(
    effective_parameters,
    "This counts the coefficients, which is right only with no penalty. Is `alpha` passed on?",
)
def count_coefficients(u: Array, degree: int, alpha: float) -> float:
    return degree + 1


@mistake(
    effective_parameters,
    "A label stays raised while the next one is tried. Start from fresh labels for each point.",
)
def accumulate_perturbations(u: Array, degree: int, alpha: float) -> float:
    return float(np.triu(_compute_hat_matrix(u, degree, alpha)).sum())


def _predict_boosted(
    u: Array, y: Array, u_eval: Array, rounds: int, rate: float, start: float, fitted_rate: float
) -> Array:
    """Boost from the constant `start`, subtracting `fitted_rate` times each stump from the
    residuals.
    """
    residuals, prediction = y - start, np.full(len(u_eval), float(start))
    for _ in range(rounds):
        prediction += rate * predict_with_stump(u, residuals, u_eval)
        residuals = residuals - fitted_rate * predict_with_stump(u, residuals, u)
    return prediction


@mistake(boosted_prediction, "The model starts from 0. It should start from the mean label.")
def start_from_zero(u: Array, y: Array, u_eval: Array, rounds: int, rate: float) -> Array:
    return _predict_boosted(u, y, u_eval, rounds, rate, 0, rate)


@mistake(
    boosted_prediction,
    "The mean label is taken from the labels, but is missing from the predictions.",
)
def omit_mean(u: Array, y: Array, u_eval: Array, rounds: int, rate: float) -> Array:
    return np.asarray(_predict_boosted(u, y, u_eval, rounds, rate, y.mean(), rate) - y.mean())


@mistake(boosted_prediction, "Each stump is added in full. Multiply it by `rate`.")
def ignore_rate(u: Array, y: Array, u_eval: Array, rounds: int, rate: float) -> Array:
    return _predict_boosted(u, y, u_eval, rounds, 1, y.mean(), 1)


@mistake(
    boosted_prediction,
    "The residuals lose the whole stump, while the model gains only `rate` times it. They must "
    "describe the same model.",
)
def omit_rate_in_residuals(u: Array, y: Array, u_eval: Array, rounds: int, rate: float) -> Array:
    return _predict_boosted(u, y, u_eval, rounds, rate, y.mean(), 1)


@mistake(
    boosted_prediction,
    "Every stump is fitted to the first residuals, so they are all the same. Work out new "
    "residuals in each round.",
)
def reuse_residuals(u: Array, y: Array, u_eval: Array, rounds: int, rate: float) -> Array:
    return _predict_boosted(u, y, u_eval, rounds, rate, y.mean(), 0)


@mistake(boosted_prediction, "There is one stump too few. The mean label is not one of the rounds.")
def skip_last_round(u: Array, y: Array, u_eval: Array, rounds: int, rate: float) -> Array:
    return _predict_boosted(u, y, u_eval, rounds - 1, rate, y.mean(), rate)


@mistake(
    boosted_prediction,
    "These trees are fully grown, so each fits the residuals exactly. Pass `max_depth=1`.",
)
def use_full_trees(u: Array, y: Array, u_eval: Array, rounds: int, rate: float) -> Array:
    return np.asarray(
        y.mean() + (1 - (1 - rate) ** rounds) * _predict_full_tree(u, y - y.mean(), u_eval)
    )


@mistake(
    boosted_prediction,
    "These are the predictions at the training inputs. Add up the same stumps at `u_eval` too.",
)
def boost_training_points(u: Array, y: Array, u_eval: Array, rounds: int, rate: float) -> Array:
    return _predict_boosted(u, y, u, rounds, rate, y.mean(), rate)
