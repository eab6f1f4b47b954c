"""Wrong answers to ps5-real-data, each with what to tell a student who gives it.

Libraries are imported inside functions, so that looking up a hint does not have to load them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograder import mistake

from . import (
    Array,
    FitPredict,
    RidgeRegressor,
    best_columns,
    choose_alpha,
    cross_validate,
    final_model,
    honest_errors,
    make_folds,
    nearest_neighbour,
    plot_weights,
    project,
)

HARMLESS_MUTANTS = {
    "RidgeRegressor: self.scale_[self.scale_ == 0] = 1 -> self.scale_[self.scale_ == 0] = 2": (
        "A constant column is all zeros once it is centred, and gets a weight of 0."
    ),
    "RidgeRegressor: y - self.intercept_ -> y + self.intercept_": "Each column of Z sums to 0.",
    "best_columns: y - y.mean() -> y + y.mean()": "Each centred column of X sums to 0.",
    "best_columns: y.mean -> y.sum": "Each centred column of X sums to 0.",
    "best_columns: np.linalg.norm(X, axis=0) * np.linalg.norm(y) -> "
    "np.linalg.norm(X, axis=0) / np.linalg.norm(y)": "A common factor does not change the ranking.",
    "project: full_matrices=False -> full_matrices=True": "The first m directions are the same.",
    "final_model: k=5 -> k=4": "Many models reach the bar.",
    "final_model: k=5 -> k=6": "Many models reach the bar.",
    "final_model: PCA(10) -> PCA(9)": "Many models reach the bar.",
    "final_model: PCA(10) -> PCA(11)": "Many models reach the bar.",
    "final_model: cross_val_score(model, X_train, y_train).mean -> "
    "cross_val_score(model, X_train, y_train).sum": "A common factor does not change the winner.",
}


class _Ridge:
    """A right estimator in small steps, of which each mistake below replaces one."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def validate_alpha(self) -> None:
        if self.alpha <= 0:
            raise ValueError("alpha must be positive")

    def compute_statistics(self, X: Array) -> tuple[Array, Array]:
        return X.mean(axis=0), np.where(X.std(axis=0) == 0, 1, X.std(axis=0))

    def compute_penalty(self, n: int, d: int) -> Any:
        return self.alpha * np.eye(d)

    def compute_intercept(self, y: Array) -> Any:
        return y.mean()

    def fit(self, X: Array, y: Array) -> Any:
        self.validate_alpha()
        self.mean_, self.scale_ = self.compute_statistics(X)
        Z = (X - self.mean_) / self.scale_
        self.coef_ = np.linalg.solve(Z.T @ Z + self.compute_penalty(*Z.shape), Z.T @ (y - y.mean()))
        self.intercept_ = self.compute_intercept(y)
        return self

    def predict(self, X: Array) -> Any:
        return self.intercept_ + (X - self.mean_) / self.scale_ @ self.coef_


@mistake(
    RidgeRegressor,
    "`predict` standardises the new rows by their own means and deviations. Use the ones that "
    "`fit` stored: a patient's prediction should not depend on who else is in the batch.",
)
class RestandardisesNewRows(_Ridge):
    def predict(self, X: Array) -> Any:
        mean, scale = self.compute_statistics(X)
        return self.intercept_ + (X - mean) / scale @ self.coef_


@mistake(
    RidgeRegressor,
    "`predict` applies the weights to raw columns, but they were fitted to standardised ones.",
)
class PredictsFromRawColumns(_Ridge):
    def predict(self, X: Array) -> Any:
        return self.intercept_ + X @ self.coef_


@mistake(RidgeRegressor, "The standard deviation divides by n − 1 here. It should divide by n.")
class SampleDeviation(_Ridge):
    def compute_statistics(self, X: Array) -> tuple[Array, Array]:
        return X.mean(axis=0), np.where(X.std(axis=0) == 0, 1, X.std(axis=0, ddof=1))


@mistake(
    RidgeRegressor,
    "Each column is divided by its variance. Standardising divides by the standard deviation, "
    "which is its square root.",
)
class DividesByVariance(_Ridge):
    def compute_statistics(self, X: Array) -> tuple[Array, Array]:
        return X.mean(axis=0), np.where(X.var(axis=0) == 0, 1, X.var(axis=0))


@mistake(
    RidgeRegressor,
    "The columns are centred but not divided by their standard deviations, so the penalty depends "
    "on their units.",
)
class OnlyCentres(_Ridge):
    def compute_statistics(self, X: Array) -> tuple[Array, Array]:
        return X.mean(axis=0), np.ones(X.shape[1])


@mistake(
    RidgeRegressor,
    "One mean and one deviation are taken over the whole table. Each column needs its own: pass "
    "`axis=0`.",
)
class OneScaleForAll(_Ridge):
    def compute_statistics(self, X: Array) -> tuple[Array, Array]:
        return np.asarray(X.mean()), np.asarray(X.std())


@mistake(
    RidgeRegressor,
    "Alpha is added to every entry of ZᵀZ. It belongs on the diagonal only: see `np.eye`.",
)
class AlphaEverywhere(_Ridge):
    def compute_penalty(self, n: int, d: int) -> Any:
        return self.alpha + 1e-12 * np.eye(d)


@mistake(
    RidgeRegressor,
    "The penalty is n times too strong. The loss adds up the squared errors; it does not average "
    "them.",
)
class MeanSquaredLoss(_Ridge):
    def compute_penalty(self, n: int, d: int) -> Any:
        return n * self.alpha * np.eye(d)


@mistake(RidgeRegressor, "The fit always uses alpha = 1. Use `self.alpha`.")
class DefaultAlpha(_Ridge):
    def compute_penalty(self, n: int, d: int) -> Any:
        return np.eye(d)


@mistake(
    RidgeRegressor,
    "The intercept is penalised along with the weights. It should be the mean label, whatever "
    "alpha is.",
)
class PenalisedIntercept(_Ridge):
    def compute_intercept(self, y: Array) -> Any:
        return y.sum() / (len(y) + self.alpha)


@mistake(RidgeRegressor, "`predict` does not add the intercept.")
class InterceptLeftOut(_Ridge):
    def predict(self, X: Array) -> Any:
        return (X - self.mean_) / self.scale_ @ self.coef_


@mistake(
    RidgeRegressor,
    "The predictions are right, but `coef_` is in the columns' own units. It should hold the "
    "weights of the standardised columns.",
)
class WeightsInRawUnits(_Ridge):
    def fit(self, X: Array, y: Array) -> Any:
        _Ridge.fit(self, X, y)
        self.coef_, self.scale_ = self.coef_ / self.scale_, np.ones(X.shape[1])
        return self


@mistake(
    RidgeRegressor,
    "A constant column is divided by its standard deviation of 0, which turns every prediction "
    "into nan. Divide such a column by 1.",
)
class DividesByZero(_Ridge):
    def compute_statistics(self, X: Array) -> tuple[Array, Array]:
        return X.mean(axis=0), X.std(axis=0)


@mistake(
    RidgeRegressor,
    "A second `fit` keeps the means and deviations of the first. Each call should start afresh.",
)
class RemembersTheFirstFit(_Ridge):
    def compute_statistics(self, X: Array) -> tuple[Array, Array]:
        if hasattr(self, "mean_"):
            return self.mean_, self.scale_
        return _Ridge.compute_statistics(self, X)


@mistake(RidgeRegressor, "End `fit` with `return self`, so that `.fit(X, y).predict(X)` works.")
class ReturnsNothing(_Ridge):
    def fit(self, X: Array, y: Array) -> Any:
        _Ridge.fit(self, X, y)


@mistake(
    RidgeRegressor,
    "A negative alpha would reward large weights. Test for it at the top of `fit`, and `raise`.",
)
class AcceptsAnyAlpha(_Ridge):
    def validate_alpha(self) -> None:
        pass


@mistake(
    RidgeRegressor,
    "Zero must be refused too: with no penalty, the equations may have no single solution.",
)
class AcceptsZero(_Ridge):
    def validate_alpha(self) -> None:
        if self.alpha < 0:
            raise ValueError("alpha must not be negative")


@mistake(RidgeRegressor, "Solve the equations yourself: `np.linalg.solve` is all that it takes.")
class WrapsScikitLearn(_Ridge):
    def fit(self, X: Array, y: Array) -> Any:
        from sklearn.linear_model import Ridge

        self.validate_alpha()
        self.mean_, self.scale_ = self.compute_statistics(X)
        model = Ridge(self.alpha).fit((X - self.mean_) / self.scale_, y)
        self.coef_, self.intercept_ = model.coef_, model.intercept_
        return self


def _require_k(k: int, lowest: float, highest: float) -> None:
    if not lowest <= k <= highest:
        raise ValueError("k is out of range")


@mistake(
    make_folds,
    "The folds follow the order of the rows. In a table that is sorted by its label, each fold "
    "would then be unlike the others. Shuffle with `rng`.",
)
def skip_shuffle(n: int, k: int, rng: np.random.Generator) -> Array:
    _require_k(k, 2, n)
    return np.arange(n) % k


@mistake(
    make_folds,
    "The sizes turn out uneven if folds are drawn at random, or if one fold gets what is left "
    "over. Start from the right number of each fold, and shuffle.",
)
def draw_folds_independently(n: int, k: int, rng: np.random.Generator) -> Array:
    _require_k(k, 2, n)
    return rng.integers(k, size=n)


@mistake(
    make_folds,
    "Shuffle the rows with the `rng` that is passed in, and not with `np.random` or a generator "
    "of your own.",
)
def use_fixed_seed(n: int, k: int, rng: np.random.Generator) -> Array:
    _require_k(k, 2, n)
    return np.random.default_rng(0).permutation(n) % k


@mistake(make_folds, "Number the folds from 0, in an array whose dtype is `int`.")
def count_from_one(n: int, k: int, rng: np.random.Generator) -> Array:
    _require_k(k, 2, n)
    return rng.permutation(n) % k + 1


@mistake(
    make_folds,
    "Give one fold number for every row, not a list of rows for every fold. No row is left out "
    "when k does not divide n.",
)
def return_row_lists(n: int, k: int, rng: np.random.Generator) -> list[Array]:
    _require_k(k, 2, n)
    return np.array_split(rng.permutation(n), k)


@mistake(make_folds, "With a single fold, holding it out would leave nothing to fit to.")
def accept_one_fold(n: int, k: int, rng: np.random.Generator) -> Array:
    _require_k(k, 1, n)
    return rng.permutation(n) % k


@mistake(make_folds, "With more folds than rows, some fold would be empty.")
def accept_empty_folds(n: int, k: int, rng: np.random.Generator) -> Array:
    _require_k(k, 2, np.inf)
    return rng.permutation(n) % k


@mistake(make_folds, "Both ends of the range are allowed. With k = n, each row is its own fold.")
def refuse_leave_one_out(n: int, k: int, rng: np.random.Generator) -> Array:
    _require_k(k, 2, n - 1)
    return rng.permutation(n) % k


def _get_fold_masks(folds: Array) -> list[Array]:
    return [folds == fold for fold in range(folds.max() + 1)]


def _compute_residuals(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> list[Array]:
    return [
        fit_predict(X[~held_out_mask], y[~held_out_mask], X[held_out_mask]) - y[held_out_mask]
        for held_out_mask in _get_fold_masks(folds)
    ]


@mistake(
    cross_validate,
    "The model is fitted to every row, so it has seen the fold that scores it. Leave that fold "
    "out of the training rows.",
)
def fit_to_every_row(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    return np.array(
        [np.mean((fit_predict(X, y, X[o]) - y[o]) ** 2) for o in _get_fold_masks(folds)]
    )


@mistake(
    cross_validate,
    "The roles are swapped: the model is fitted to one fold and scored on all the others.",
)
def fit_to_one_fold(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    errors = [
        np.mean((fit_predict(X[o], y[o], X[~o]) - y[~o]) ** 2) for o in _get_fold_masks(folds)
    ]
    return np.array(errors)


@mistake(cross_validate, "These are training errors. Predict the rows that were held out.")
def score_training_rows(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    errors = [
        np.mean((fit_predict(X[~o], y[~o], X[~o]) - y[~o]) ** 2) for o in _get_fold_masks(folds)
    ]
    return np.array(errors)


@mistake(cross_validate, "This is the mean over the folds. Return each fold's own error.")
def return_mean_error(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> float:
    return float(
        np.mean([np.mean(each**2) for each in _compute_residuals(fit_predict, X, y, folds)])
    )


@mistake(cross_validate, "The last fold is missing. The largest number in `folds` is k − 1, not k.")
def skip_last_fold(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    return np.array(
        [np.mean(each**2) for each in _compute_residuals(fit_predict, X, y, folds)[:-1]]
    )


@mistake(cross_validate, "The squared errors are summed. Divide by the number of rows in the fold.")
def sum_errors(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    return np.array([np.sum(each**2) for each in _compute_residuals(fit_predict, X, y, folds)])


@mistake(
    cross_validate,
    "Each sum is divided by n / k, but folds can differ in size. Use each one's.",
)
def assume_equal_folds(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    sums = np.array([np.sum(each**2) for each in _compute_residuals(fit_predict, X, y, folds)])
    return np.asarray(sums * len(sums) / len(y))


@mistake(cross_validate, "These are root mean squared errors. Leave them squared.")
def take_square_root(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    return np.asarray(
        np.sqrt([np.mean(each**2) for each in _compute_residuals(fit_predict, X, y, folds)])
    )


@mistake(
    cross_validate, "The misses are averaged and then squared, so they cancel. Square them first."
)
def square_mean(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    return np.array([np.mean(each) ** 2 for each in _compute_residuals(fit_predict, X, y, folds)])


@mistake(
    cross_validate,
    "The errors are cut to whole numbers when the labels are integers. Collect them in a list, or "
    "in an array of floats.",
)
def cast_to_label_dtype(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    return np.array(
        [np.mean(each**2) for each in _compute_residuals(fit_predict, X, y, folds)], dtype=y.dtype
    )


def _compute_error_table(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> Array:
    """Return the cross-validated errors, with a row for each alpha and a column for each fold."""

    def compute_row(alpha: float) -> Array:
        return cross_validate(lambda a, b, c: fit_predict(a, b, c, alpha), X, y, folds)

    return np.array([compute_row(alpha) for alpha in alphas])


def _select_best_alpha(alphas: Sequence[float], errors: Array) -> tuple[float, Array]:
    return np.array(alphas)[errors == errors.min()].max(), errors


@mistake(
    choose_alpha,
    "A tie does not go to the largest alpha. `argmin` takes the first of the tied entries, "
    "wherever it stands in the list.",
)
def break_tie_by_first_alpha(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    errors = _compute_error_table(fit_predict, alphas, X, y, folds).mean(axis=1)
    return alphas[int(errors.argmin())], errors


@mistake(
    choose_alpha,
    "A tie goes to the last or the smallest of the tied alphas. It should go to the largest, and "
    "`alphas` need not be sorted.",
)
def break_tie_by_last_alpha(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    errors = _compute_error_table(fit_predict, alphas, X, y, folds).mean(axis=1)
    return alphas[int(np.flatnonzero(errors == errors.min())[-1])], errors


@mistake(choose_alpha, "The first value is a position in `alphas`, not the alpha that is there.")
def report_index(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    best, errors = _select_best_alpha(
        alphas, _compute_error_table(fit_predict, alphas, X, y, folds).mean(axis=1)
    )
    return list(alphas).index(best), errors


@mistake(choose_alpha, "This picks the alpha with the largest error. Lower is better.")
def choose_worst(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    errors = _compute_error_table(fit_predict, alphas, X, y, folds).mean(axis=1)
    return alphas[int(errors.argmax())], errors


@mistake(choose_alpha, "The errors are sorted by alpha. They should follow the order of `alphas`.")
def sort_alphas(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    return _select_best_alpha(
        sorted(alphas), _compute_error_table(fit_predict, sorted(alphas), X, y, folds).mean(axis=1)
    )


@mistake(choose_alpha, "The folds' errors are added up. Take their mean.")
def sum_folds(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    return _select_best_alpha(
        alphas, _compute_error_table(fit_predict, alphas, X, y, folds).sum(axis=1)
    )


@mistake(choose_alpha, "Each alpha is judged by its luckiest fold. Take the mean over the folds.")
def use_best_fold(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    return _select_best_alpha(
        alphas, _compute_error_table(fit_predict, alphas, X, y, folds).min(axis=1)
    )


@mistake(
    choose_alpha,
    "Every alpha gets the error of the last one. A function made in a loop reads `alpha` when it "
    "is called, so cross-validate it before the loop moves on.",
)
def bind_alpha_late(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    last = [alphas[-1]] * len(alphas)
    return _select_best_alpha(
        alphas, _compute_error_table(fit_predict, last, X, y, folds).mean(axis=1)
    )


@mistake(choose_alpha, "The second value is the winner's error alone. Give every alpha's error.")
def return_lowest_error(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, float]:
    best, errors = _select_best_alpha(
        alphas, _compute_error_table(fit_predict, alphas, X, y, folds).mean(axis=1)
    )
    return best, errors.min()


def _plot_lines(x: Array, y_values: Array, names: Sequence[str], **overrides: str) -> Any:
    from matplotlib.figure import Figure

    ax = Figure().subplots()
    ax.plot(x[: len(y_values)], y_values)
    ax.set(**{"xscale": "log", "xlabel": "alpha", "ylabel": "weight", **overrides})
    if names:
        ax.legend(names)
    return ax


@mistake(plot_weights, "End with `return ax`: the axes, not the figure or what `plot` returns.")
def return_figure(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    return _plot_lines(alphas, weights, names).figure


@mistake(
    plot_weights,
    "A feature's weights are a column, `weights[:, j]`. Draw them as they are, signs and all.",
)
def plot_rows(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    return _plot_lines(alphas, weights.T, names)


@mistake(
    plot_weights,
    "Pass `alphas` themselves to `plot`, not their positions or logarithms. The scale of the axis "
    "does the spacing.",
)
def plot_against_indices(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    return _plot_lines(np.arange(1, len(alphas) + 1), weights, names)


@mistake(
    plot_weights,
    "A linear axis squeezes all but the largest alphas into the left edge. See `set_xscale`.",
)
def use_linear_axis(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    return _plot_lines(alphas, weights, names, xscale="linear")


@mistake(plot_weights, "Name both axes, with `set_xlabel` and `set_ylabel`.")
def omit_axis_label(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    return _plot_lines(alphas, weights, names, ylabel="")


@mistake(plot_weights, "Labels on the lines are shown only once you call `ax.legend()`.")
def omit_legend(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    return _plot_lines(alphas, weights, [])


@mistake(
    plot_weights,
    "Give column j the label `names[j]` as you draw it, and then call `ax.legend()` with no list.",
)
def reorder_names(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    return _plot_lines(alphas, weights, sorted(names))


def _compute_correlations(X: Array, y: Array) -> Array:
    return np.asarray(np.corrcoef(X.T, y)[-1, :-1])


@mistake(
    best_columns,
    "The columns are ranked by their signed correlation. One near −1 is as useful as one near +1.",
)
def rank_by_signed_correlation(X: Array, y: Array, m: int) -> Array:
    return np.argsort(-_compute_correlations(X, y))[:m]


@mistake(
    best_columns,
    "The columns are ranked by covariance, which favours those in large units. Divide by each "
    "column's standard deviation.",
)
def rank_by_covariance(X: Array, y: Array, m: int) -> Array:
    return np.argsort(-np.abs((y - y.mean()) @ X))[:m]


@mistake(best_columns, "The means are not subtracted, so this is a cosine and not a correlation.")
def skip_centring(X: Array, y: Array, m: int) -> Array:
    return np.argsort(-np.abs(y @ X) / np.linalg.norm(X, axis=0))[:m]


@mistake(best_columns, "These are the weakest columns. `argsort` puts the smallest value first.")
def select_weakest_columns(X: Array, y: Array, m: int) -> Array:
    return np.argsort(np.abs(_compute_correlations(X, y)))[:m]


@mistake(best_columns, "The columns are right, but the strongest comes last. Put it first.")
def reverse_ranking(X: Array, y: Array, m: int) -> Array:
    return np.argsort(np.abs(_compute_correlations(X, y)))[-m:]


@mistake(best_columns, "The columns are right, but in the table's order. Put the strongest first.")
def sort_indices(X: Array, y: Array, m: int) -> Array:
    return np.sort(np.argsort(-np.abs(_compute_correlations(X, y)))[:m])


@mistake(best_columns, "This is the columns' data. Return their indices, for use on new rows too.")
def return_data(X: Array, y: Array, m: int) -> Array:
    return X[:, np.argsort(-np.abs(_compute_correlations(X, y)))[:m]]


@mistake(best_columns, "One matrix product, or a mean with `axis=0`, treats every column at once.")
def loop_over_columns(X: Array, y: Array, m: int) -> Array:
    return np.argsort([-abs(np.corrcoef(column, y)[0, 1]) for column in X.T])[:m]


def _compute_components(X: Array) -> Array:
    """Return the principal components of `X` as columns."""
    return np.linalg.svd(X - X.mean(axis=0))[2].T


@mistake(project, "The new rows are not centred. Subtract the training means from them too.")
def leave_new_rows_uncentred(X_train: Array, X_new: Array, m: int) -> Array:
    return np.asarray(X_new @ _compute_components(X_train)[:, :m])


@mistake(project, "The new rows are centred on their own means. Use the training means.")
def centre_on_new_rows(X_train: Array, X_new: Array, m: int) -> Array:
    return np.asarray((X_new - X_new.mean(axis=0)) @ _compute_components(X_train)[:, :m])


@mistake(
    project,
    "The training rows are not centred before the decomposition, so the first direction mostly "
    "points at their mean.",
)
def decompose_raw_rows(X_train: Array, X_new: Array, m: int) -> Array:
    return np.asarray((X_new - X_train.mean(axis=0)) @ np.linalg.svd(X_train)[2][:m].T)


@mistake(project, "The directions are the rows of `Vt`. These are its columns.")
def use_columns_of_vt(X_train: Array, X_new: Array, m: int) -> Array:
    return np.asarray((X_new - X_train.mean(axis=0)) @ _compute_components(X_train).T[:, :m])


@mistake(
    project,
    "The directions are learnt from the new rows. They must come from the training rows, or the "
    "two sets end up in different coordinates.",
)
def learn_from_new_rows(X_train: Array, X_new: Array, m: int) -> Array:
    return np.asarray((X_new - X_new.mean(axis=0)) @ _compute_components(X_new)[:, :m])


@mistake(
    project,
    "The means and directions are learnt from the training and new rows together. That is PCA "
    "before the split: the new rows must have no say in them.",
)
def learn_from_all_rows(X_train: Array, X_new: Array, m: int) -> Array:
    rows = np.vstack([X_train, X_new])
    return np.asarray((X_new - rows.mean(axis=0)) @ _compute_components(rows)[:, :m])


@mistake(
    project,
    "These are the directions of least spread. `eigh` puts the smallest eigenvalue first.",
)
def use_smallest_components(X_train: Array, X_new: Array, m: int) -> Array:
    return np.asarray((X_new - X_train.mean(axis=0)) @ _compute_components(X_train)[:, ::-1][:, :m])


@mistake(project, "The columns are standardised. This function should only centre them.")
def standardise_before_pca(X_train: Array, X_new: Array, m: int) -> Array:
    centre, scale = X_train.mean(axis=0), X_train.std(axis=0)
    return np.asarray((X_new - centre) / scale @ _compute_components(X_train / scale)[:, :m])


@mistake(project, "These are the coordinates of the training rows. Project `X_new`.")
def project_training_rows(X_train: Array, X_new: Array, m: int) -> Array:
    return np.asarray((X_train - X_train.mean(axis=0)) @ _compute_components(X_train)[:, :m])


def _compute_error_rate(X: Array, y: Array, held_out_mask: Array) -> float:
    return float(
        np.mean(
            nearest_neighbour(X[~held_out_mask], y[~held_out_mask], X[held_out_mask])
            != y[held_out_mask]
        )
    )


def _compute_fold_errors(X: Array, y: Array, m: int, folds: Array) -> Array:
    rates = [
        _compute_error_rate(X[:, best_columns(X[~o], y[~o], m)], y, o)
        for o in _get_fold_masks(folds)
    ]
    return np.array(rates)


@mistake(
    honest_errors,
    "The columns are chosen from all the rows, so the held-out labels still have a say. Inside "
    "each fold, give `best_columns` the training rows only.",
)
def choose_from_every_row(X: Array, y: Array, m: int, folds: Array) -> Array:
    return cross_validate(nearest_neighbour, X[:, best_columns(X, y, m)], y, folds)


@mistake(
    honest_errors,
    "The columns are chosen once, for the first fold, and then reused. The rows that chose them "
    "are held out later, so choose again in every fold.",
)
def select_columns_once(X: Array, y: Array, m: int, folds: Array) -> Array:
    kept = best_columns(X[folds != 0], y[folds != 0], m)
    return cross_validate(nearest_neighbour, X[:, kept], y, folds)


@mistake(
    honest_errors,
    "The columns are chosen on the held-out rows, whose labels are then predicted with them. "
    "Choose on the other rows: `~` turns the mask round.",
)
def choose_from_held_out_rows(X: Array, y: Array, m: int, folds: Array) -> Array:
    return np.array(
        [
            _compute_error_rate(X[:, best_columns(X[mask], y[mask], m)], y, mask)
            for mask in _get_fold_masks(folds)
        ]
    )


@mistake(honest_errors, "Every column is used. Pass only the chosen ones to `nearest_neighbour`.")
def keep_every_column(X: Array, y: Array, m: int, folds: Array) -> Array:
    return cross_validate(nearest_neighbour, X, y, folds)


@mistake(honest_errors, "These are accuracies. Return the share of each fold that is wrong.")
def return_accuracies(X: Array, y: Array, m: int, folds: Array) -> Array:
    return 1 - _compute_fold_errors(X, y, m, folds)


@mistake(honest_errors, "This is the mean over the folds. Return each fold's own error rate.")
def return_mean_error_rate(X: Array, y: Array, m: int, folds: Array) -> float:
    return float(_compute_fold_errors(X, y, m, folds).mean())


@mistake(honest_errors, "The columns are standardised. This exercise uses them as they are.")
def standardise_columns(X: Array, y: Array, m: int, folds: Array) -> Array:
    return np.array(
        [
            _compute_fold_errors(X / X[~held_out_mask].std(axis=0), y, m, folds)[j]
            for j, held_out_mask in enumerate(_get_fold_masks(folds))
        ]
    )


# A low score says only which kind of round failed, so each kind has one hint.
_LOW_ON_MIXED_ROUNDS = (
    "In these rounds no column says much alone, so a tree, a forest or a selection of columns does "
    "badly. Combine the columns, and standardise them first, since their units differ."
)
_LOW_ON_SEPARATE_ROUNDS = (
    "In these rounds the few useful columns spread no more than the noise does, so PCA passes over "
    "them, and a weight for every column learns noise. Let cross-validation decide when to select."
)


@mistake(final_model, _LOW_ON_MIXED_ROUNDS)
def fit_bare_tree(X: Array, y: Array) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(random_state=0).fit(X, y)


@mistake(final_model, _LOW_ON_MIXED_ROUNDS)
def always_select_columns(X: Array, y: Array) -> Any:
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), SelectKBest(k=2), LogisticRegression()).fit(X, y)


@mistake(final_model, _LOW_ON_MIXED_ROUNDS)
def skip_scaling(X: Array, y: Array) -> Any:
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier().fit(X, y)


@mistake(final_model, _LOW_ON_SEPARATE_ROUNDS)
def always_combine_columns(X: Array, y: Array) -> Any:
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), PCA(10), LogisticRegression()).fit(X, y)


@mistake(
    final_model,
    "A regressor predicts numbers between the labels. End the pipeline with a classifier.",
)
def fit_regressor(X: Array, y: Array) -> Any:
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), Ridge(300)).fit(X, y)


@mistake(final_model, "Return the fitted model itself. The grader will call its `predict`.")
def return_predictions(X: Array, y: Array) -> Any:
    from sklearn.naive_bayes import GaussianNB

    return GaussianNB().fit(X, y).predict(X)


@mistake(final_model, "`make_pipeline` only chains the steps. Call `fit` before you return it.")
def return_unfitted_model(X: Array, y: Array) -> Any:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), LogisticRegression())
