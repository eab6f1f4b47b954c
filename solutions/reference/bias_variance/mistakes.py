"""Wrong answers to ps3-bias-variance, each with what to tell a student who gives it."""

from collections.abc import Sequence

import numpy as np

from autograder import mistake

from . import Array, bootstrap_indices, decompose, degree_sweep, fit_predictions, out_of_bag_error

HARMLESS_MUTANTS = {
    "fit_predictions: strict=True -> strict=False": "u_sets and y_sets have the same length.",
}


def _predict_polynomial(u: Array, y: Array, new_inputs: Array, degree: int) -> Array:
    return np.polyval(np.polyfit(u, y, degree), new_inputs)


def _compute_powers(u: Array, degree: int) -> Array:
    return u[:, None] ** np.arange(1, degree + 1)


def _standardise_columns(columns: Array, fitted_on: Array) -> Array:
    return np.asarray((columns - fitted_on.mean(axis=0)) / fitted_on.std(axis=0))


def _predict_linear(features: Array, y: Array, new_inputs: Array) -> Array:
    """Fit least squares with an intercept to `features` and `y`, and predict at `new_inputs`."""
    centre = features.mean(axis=0)
    return np.asarray(y.mean() + (new_inputs - centre) @ np.linalg.lstsq(features - centre, y)[0])


@mistake(
    fit_predictions,
    "These polynomials are one degree too low. The highest power should be `degree` itself, and "
    "`range` stops one short of its end.",
)
def decrement_degree(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    pairs = zip(u_sets, y_sets, strict=True)
    return np.array([_predict_polynomial(u, y, u_eval, degree - 1) for u, y in pairs])


@mistake(
    fit_predictions,
    "These polynomials are one degree too high. A polynomial has one more coefficient than its "
    "degree, but the fitting tools count that for you.",
)
def increment_degree(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    pairs = zip(u_sets, y_sets, strict=True)
    return np.array([_predict_polynomial(u, y, u_eval, degree + 1) for u, y in pairs])


@mistake(
    fit_predictions,
    "Every one of these fits passes through the origin: the model has no intercept.",
)
def omit_intercept(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    pairs = zip(u_sets, y_sets, strict=True)
    weights = np.array([np.linalg.lstsq(_compute_powers(u, degree), y)[0] for u, y in pairs])
    return np.asarray(weights @ _compute_powers(u_eval, degree).T)


@mistake(
    fit_predictions, "The model has only the highest power of u. It needs all the lower ones too."
)
def omit_lower_powers(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    pairs = zip(u_sets, y_sets, strict=True)
    return np.array([_predict_polynomial(u**degree, y, u_eval**degree, 1) for u, y in pairs])


@mistake(
    fit_predictions,
    "Every fit is a straight line, whatever `degree` is. Are the powers of u reaching the "
    "regression?",
)
def ignore_degree(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    pairs = zip(u_sets, y_sets, strict=True)
    return np.array([_predict_polynomial(u, y, u_eval, 1) for u, y in pairs])


@mistake(
    fit_predictions,
    "The evaluation points are standardised with their own mean and spread. A scaler learns from "
    "the training set only, and is then applied unchanged.",
)
def refit_scaler(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    fits, eval_features = [], _compute_powers(u_eval, degree)
    for u, y in zip(u_sets, y_sets, strict=True):
        train_features = _compute_powers(u, degree)
        fits.append(
            _predict_linear(
                _standardise_columns(train_features, train_features),
                y,
                _standardise_columns(eval_features, eval_features),
            )
        )
    return np.array(fits)


@mistake(
    fit_predictions,
    "The model is trained on standardised features but asked about raw ones. The evaluation "
    "points must go through the same steps as the training points.",
)
def skip_evaluation_scaling(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    fits = []
    for u, y in zip(u_sets, y_sets, strict=True):
        train_features = _compute_powers(u, degree)
        fits.append(
            _predict_linear(
                _standardise_columns(train_features, train_features),
                y,
                _compute_powers(u_eval, degree),
            )
        )
    return np.array(fits)


@mistake(
    fit_predictions,
    "Every fit uses the inputs of the first training set. Each row of `y_sets` belongs with its "
    "own row of `u_sets`.",
)
def reuse_first_inputs(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    return np.array([_predict_polynomial(u_sets[0], y, u_eval, degree) for y in y_sets])


@mistake(
    fit_predictions,
    "Every row comes from the last training set. Refitting a model overwrites it, so predict "
    "before you move on to the next set.",
)
def repeat_last_fit(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    return np.array([_predict_polynomial(u_sets[-1], y_sets[-1], u_eval, degree)] * len(u_sets))


@mistake(
    fit_predictions,
    "All the training sets are pooled into one fit. Each row needs a model of its own.",
)
def pool_sets(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    return np.array(
        [_predict_polynomial(u_sets.ravel(), y_sets.ravel(), u_eval, degree)] * len(u_sets)
    )


@mistake(
    fit_predictions,
    "These are predictions at the training inputs. Fits can only be compared at points that they "
    "share: `u_eval`.",
)
def predict_training_points(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    return np.array(
        [_predict_polynomial(u, y, u, degree) for u, y in zip(u_sets, y_sets, strict=True)]
    )


@mistake(
    fit_predictions, "Each fit is a column here. The result should have one row per training set."
)
def transpose_fits(u_sets: Array, y_sets: Array, u_eval: Array, degree: int) -> Array:
    pairs = zip(u_sets, y_sets, strict=True)
    return np.column_stack([_predict_polynomial(u, y, u_eval, degree) for u, y in pairs])


@mistake(
    decompose,
    "The variance divides by B − 1. Here it divides by B, which makes the terms add up exactly.",
)
def divide_by_b_minus_one(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    squares = (predictions - predictions.mean(axis=0)) ** 2
    variance = np.mean(squares.sum(axis=0) / (len(predictions) - 1))
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(
    decompose,
    "The bias is measured from the median fit. The decomposition holds only for the mean.",
)
def use_median_fit(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((np.median(predictions, axis=0) - truth) ** 2)
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(decompose, "The bias is never squared, so misses above and below the truth cancel.")
def leave_bias_unsquared(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean(predictions.mean(axis=0) - truth)
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(decompose, "This is the mean absolute bias. The decomposition is of squared error.")
def use_absolute_bias(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean(np.abs(predictions.mean(axis=0) - truth))
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(
    decompose,
    "The bias is averaged over the points before it is squared, so misses above and below the "
    "truth cancel. Square at each point first.",
)
def average_before_squaring(
    predictions: Array, truth: Array, noise_var: float
) -> tuple[float, ...]:
    bias_squared = np.mean(predictions.mean(axis=0) - truth) ** 2
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(
    decompose,
    "The first term averages each fit's own squared miss, which already includes the variance. "
    "Bias is the miss of the mean fit.",
)
def use_per_fit_bias(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions - truth) ** 2)
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(
    decompose,
    "This is the variance across evaluation points, not across fits. Which axis runs over the "
    "training sets?",
)
def use_wrong_axis(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.var(axis=1).mean()
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(
    decompose,
    "This is the variance of the whole array, which also counts the curve's own rise and fall. "
    "Take it across fits, one point at a time.",
)
def omit_axis(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.var()
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(decompose, "The second term is a standard deviation. All the terms are in squared units.")
def use_standard_deviation(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.std(axis=0).mean()
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(
    decompose,
    "The spread is measured around the truth, so it includes the bias. Variance is the spread of "
    "the fits around their own mean.",
)
def centre_on_truth(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = np.mean((predictions - truth) ** 2)
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(decompose, "The terms are summed over the evaluation points. They should be averaged.")
def sum_over_points(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.sum((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.var(axis=0).sum()
    return bias_squared, variance, bias_squared + variance + noise_var


@mistake(
    decompose, "The total leaves out the noise. Even a perfect model misses a new measurement."
)
def omit_noise(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, bias_squared + variance


@mistake(decompose, "The total adds σ where σ² belongs. `noise_var` is already in the right units.")
def add_sigma(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, bias_squared + variance + noise_var**0.5


@mistake(decompose, "`noise_var` is squared again, but it is already a variance.")
def square_noise_variance(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, bias_squared + variance + noise_var**2


@mistake(
    decompose, "The total uses this notebook's noise level, whatever the argument `noise_var` says."
)
def hard_code_noise(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, bias_squared + variance + 0.16


@mistake(decompose, "The third value is the noise alone. It should be the total error.")
def return_noise_as_total(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.var(axis=0).mean()
    return bias_squared, variance, noise_var


@mistake(decompose, "The first two values are in the wrong order.")
def swap_terms(predictions: Array, truth: Array, noise_var: float) -> tuple[float, ...]:
    bias_squared = np.mean((predictions.mean(axis=0) - truth) ** 2)
    variance = predictions.var(axis=0).mean()
    return variance, bias_squared, bias_squared + variance + noise_var


@mistake(
    bootstrap_indices,
    "Drawing n from n without replacement only shuffles the data, so every fit comes out the "
    "same. Put each point back after drawing it.",
)
def draw_without_replacement(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return np.array([rng.permutation(n) for _ in range(n_boot)])


@mistake(
    bootstrap_indices,
    "Each row needs fresh draws. Is one row being copied, or a generator restarted inside a loop?",
)
def repeat_resample(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return np.tile(rng.integers(n, size=n), (n_boot, 1))


@mistake(bootstrap_indices, "The upper limit of `rng.integers` is already exclusive.")
def exclude_last_index(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return rng.integers(0, n - 1, size=(n_boot, n))


@mistake(bootstrap_indices, "Python counts positions from zero.")
def skip_zero(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return rng.integers(1, n, size=(n_boot, n))


@mistake(bootstrap_indices, "With n points, the last valid index is one less than n.")
def count_from_one(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return rng.integers(1, n + 1, size=(n_boot, n))


@mistake(bootstrap_indices, "Each resample should be a row, as each training set is.")
def transpose_resamples(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return rng.integers(n, size=(n, n_boot))


@mistake(
    bootstrap_indices,
    "NumPy cannot index with floats, even whole ones. `np.zeros` and `np.floor` both give floats.",
)
def return_float_indices(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return np.floor(rng.random((n_boot, n)) * n)


@mistake(
    bootstrap_indices,
    "Every point needs the same chance. Rounding a uniform number, for example, gives the two "
    "ends only half their share.",
)
def round_uniform_draws(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return np.rint(rng.uniform(0, n - 1, (n_boot, n))).astype(int)


_USE_RNG = "Draw from the `rng` that is passed in, not from `np.random` or a generator of your own."


@mistake(bootstrap_indices, _USE_RNG)
def use_global_rng(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return np.random.randint(n, size=(n_boot, n))


@mistake(bootstrap_indices, _USE_RNG)
def use_fixed_seed(n: int, n_boot: int, rng: np.random.Generator) -> Array:
    return np.random.default_rng(0).integers(n, size=(n_boot, n))


@mistake(
    degree_sweep,
    "The sweep fits degrees 1, 2, 3 and so on, whatever `degrees` holds. Use the entries of the "
    "list, not their positions.",
)
def use_indices_as_degrees(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    fits = [
        fit_predictions(u_sets, y_sets, u_eval, degree) for degree in range(1, len(degrees) + 1)
    ]
    return np.array([decompose(fit, truth, noise_var) for fit in fits])


@mistake(degree_sweep, "The rows are sorted by degree. They should follow the order of `degrees`.")
def sort_degrees(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    fits = [fit_predictions(u_sets, y_sets, u_eval, degree) for degree in sorted(degrees)]
    return np.array([decompose(fit, truth, noise_var) for fit in fits])


@mistake(degree_sweep, "Only the first degree is in the result. Is `return` inside the loop?")
def stop_after_one_degree(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    fits = [fit_predictions(u_sets, y_sets, u_eval, degree) for degree in degrees[:1]]
    return np.array([decompose(fit, truth, noise_var) for fit in fits])


@mistake(degree_sweep, "Each degree is a column here. The result should have one row per degree.")
def transpose_sweep(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    fits = [fit_predictions(u_sets, y_sets, u_eval, degree) for degree in degrees]
    return np.transpose([decompose(fit, truth, noise_var) for fit in fits])


@mistake(
    degree_sweep, "The sweep uses this notebook's noise level. Pass on the argument `noise_var`."
)
def hard_code_sweep_noise(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    fits = [fit_predictions(u_sets, y_sets, u_eval, degree) for degree in degrees]
    return np.array([decompose(fit, truth, 0.16) for fit in fits])


@mistake(
    degree_sweep,
    "The fits are compared with noisy training labels. Bias is measured against `truth`, at "
    "`u_eval`.",
)
def use_labels_as_truth(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    fits = [fit_predictions(u_sets, y_sets, u_sets[0], degree) for degree in degrees]
    return np.array([decompose(fit, y_sets[0], noise_var) for fit in fits])


@mistake(
    degree_sweep,
    "Each row also includes the fits of the degrees before it. Start afresh for every degree.",
)
def accumulate_fits(
    u_sets: Array,
    y_sets: Array,
    u_eval: Array,
    truth: Array,
    noise_var: float,
    degrees: Sequence[int],
) -> Array:
    fits: list[Array] = []
    rows = []
    for degree in degrees:
        fits.extend(fit_predictions(u_sets, y_sets, u_eval, degree))
        rows.append(decompose(np.array(fits), truth, noise_var))
    return np.array(rows)


def _compute_residuals(u: Array, y: Array, resamples: Array, degree: int) -> Array:
    """Return one row per resample: its fit's prediction minus the label, at every point."""
    return np.asarray(fit_predictions(u[resamples], y[resamples], u, degree) - y)


def _get_out_of_bag_mask(resamples: Array) -> Array:
    return np.array([np.bincount(row, minlength=len(row)) == 0 for row in resamples])


@mistake(out_of_bag_error, "Each fit is scored on every point, including those it was fitted to.")
def score_every_point(u: Array, y: Array, resamples: Array, degree: int) -> float:
    return float(np.mean(_compute_residuals(u, y, resamples, degree) ** 2))


@mistake(out_of_bag_error, "These are the points that each resample holds. Score the others.")
def score_in_bag_points(u: Array, y: Array, resamples: Array, degree: int) -> float:
    return float(
        np.mean(_compute_residuals(u, y, resamples, degree)[~_get_out_of_bag_mask(resamples)] ** 2)
    )


@mistake(
    out_of_bag_error,
    "This is a mean of each resample's own mean, so one that leaves out a single point counts as "
    "much as one that leaves out many. Pool the squared errors, and take one mean.",
)
def average_resample_means(u: Array, y: Array, resamples: Array, degree: int) -> float:
    squares, held_out_mask = (
        _compute_residuals(u, y, resamples, degree) ** 2,
        _get_out_of_bag_mask(resamples),
    )
    return float(np.mean((squares * held_out_mask).sum(axis=1) / held_out_mask.sum(axis=1)))


@mistake(
    out_of_bag_error,
    "The predictions for a point are averaged before its error is squared. That scores the mean "
    "fit, and hides the variance. Score each fit on its own.",
)
def score_mean_fit(u: Array, y: Array, resamples: Array, degree: int) -> float:
    residuals, held_out_mask = (
        _compute_residuals(u, y, resamples, degree),
        _get_out_of_bag_mask(resamples),
    )
    scored = held_out_mask.any(axis=0)
    return float(
        np.mean(
            ((residuals * held_out_mask).sum(axis=0)[scored] / held_out_mask.sum(axis=0)[scored])
            ** 2
        )
    )


@mistake(
    out_of_bag_error,
    "The sum is divided by the size of `resamples`. Divide it by the number of errors in it.",
)
def divide_by_total_count(u: Array, y: Array, resamples: Array, degree: int) -> float:
    return float(
        np.mean(_compute_residuals(u, y, resamples, degree) ** 2 * _get_out_of_bag_mask(resamples))
    )


@mistake(
    out_of_bag_error,
    "The polynomial is fitted to the whole data set, so it has seen the points that score it. "
    "Fit one to each resample.",
)
def fit_to_every_point(u: Array, y: Array, resamples: Array, degree: int) -> float:
    all_indices = np.tile(np.arange(len(u)), (len(resamples), 1))
    return float(
        np.mean(_compute_residuals(u, y, all_indices, degree)[_get_out_of_bag_mask(resamples)] ** 2)
    )


@mistake(
    out_of_bag_error,
    "Each fit uses a drawn point only once. A point that was drawn twice counts twice.",
)
def drop_repeats(u: Array, y: Array, resamples: Array, degree: int) -> float:
    held_out_mask = _get_out_of_bag_mask(resamples)
    fits = np.array([_predict_polynomial(u[~row], y[~row], u, degree) for row in held_out_mask])
    return float(np.mean((fits - y)[held_out_mask] ** 2))


@mistake(out_of_bag_error, "This is the root of the mean squared error. Leave it squared.")
def take_square_root(u: Array, y: Array, resamples: Array, degree: int) -> float:
    return float(
        np.mean(_compute_residuals(u, y, resamples, degree)[_get_out_of_bag_mask(resamples)] ** 2)
        ** 0.5
    )
