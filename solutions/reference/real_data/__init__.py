"""Reference for ps5-real-data: plain linear algebra, and the inputs it is compared on."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from autograder import Group, require

from . import keys as keys
from . import secret as secret

Array = NDArray[Any]
Case = tuple[Any, ...]
#: Takes X_train, y_train, X_new and perhaps alpha, and returns a prediction for each new row.
FitPredict = Callable[..., Array]


class RidgeRegressor:
    """Ridge by the singular value decomposition."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, X: Array, y: Array) -> Self:
        if self.alpha <= 0:
            raise ValueError("alpha must be positive")
        self.mean_, self.scale_ = X.mean(axis=0), np.where(np.ptp(X, axis=0), X.std(axis=0), 1)
        left, singular, right = np.linalg.svd((X - self.mean_) / self.scale_, full_matrices=False)
        self.intercept_ = float(y.mean())
        self.coef_ = right.T @ (singular / (singular**2 + self.alpha) * (left.T @ (y - y.mean())))
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(self.intercept_ + (X - self.mean_) / self.scale_ @ self.coef_)


def make_folds(n: int, k: int, rng: np.random.Generator) -> Array:
    """Return a shuffled fold number below `k` for each of `n` rows. Require 2 ≤ `k` ≤ `n`."""
    if not 2 <= k <= n:
        raise ValueError("k must be from 2 to n")
    return rng.permutation(np.arange(n) % k)


def cross_validate(fit_predict: FitPredict, X: Array, y: Array, folds: Array) -> Array:
    """Return the mean squared error of `fit_predict` on each fold in `folds`."""
    residuals = np.empty(len(y))
    for fold in np.unique(folds):
        held_out_mask = folds == fold
        residuals[held_out_mask] = (
            fit_predict(X[~held_out_mask], y[~held_out_mask], X[held_out_mask]) - y[held_out_mask]
        )
    return np.bincount(folds, residuals**2) / np.bincount(folds)


def choose_alpha(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    """Return the largest alpha with the lowest cross-validated error, and every alpha's error."""

    def compute_error(alpha: float) -> float:
        return float(np.mean(cross_validate(lambda *data: fit_predict(*data, alpha), X, y, folds)))

    errors = np.array([compute_error(alpha) for alpha in alphas])
    return alphas[np.lexsort((np.negative(alphas), errors))[0]], errors


def plot_weights(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    """Plot each column of `weights` against `alphas` on a log scale, and return the axes."""
    from matplotlib.figure import Figure

    ax = Figure().subplots()
    ax.semilogx(alphas, weights)
    ax.set(xlabel="alpha", ylabel="weight")
    ax.legend(names)
    return ax


def best_columns(X: Array, y: Array, m: int) -> Array:
    """Return the indices of the `m` columns of `X` most correlated with `y`, strongest first."""
    return np.argsort(-np.abs(np.corrcoef(X.T, y)[-1, :-1]))[:m]


def project(X_train: Array, X_new: Array, m: int) -> Array:
    """Return the coordinates of `X_new` on the first `m` principal components of `X_train`."""
    _, directions = np.linalg.eigh(np.cov(X_train.T))
    return np.asarray((X_new - X_train.mean(axis=0)) @ directions[:, ::-1][:, :m])


def nearest_neighbour(X_train: Array, y_train: Array, X_new: Array) -> Array:
    """Return 1-NN predictions for `X_new`, as the function that the notebook provides does."""
    distances = ((X_new[:, None] - X_train) ** 2).sum(axis=2)
    return np.asarray(y_train[distances.argmin(axis=1)])


def honest_errors(X: Array, y: Array, m: int, folds: Array) -> Array:
    """Return each fold's 1-NN error rate, selecting `m` columns from its training rows only."""

    def fit_predict(X_train: Array, y_train: Array, X_new: Array) -> Array:
        kept = best_columns(X_train, y_train, m)
        return nearest_neighbour(X_train[:, kept], y_train, X_new[:, kept])

    return cross_validate(fit_predict, X, y, folds)


class _Classifier:
    """Wraps a fitted model, so that feedback which prints it does not reveal the solution."""

    def __init__(self, model: Any) -> None:
        self.predict = model.predict

    def __repr__(self) -> str:
        return "<a fitted classifier>"


def final_model(X_train: Array, y_train: Array) -> _Classifier:
    """Return a classifier fitted to `X_train` and `y_train` that reaches the required accuracy."""
    from sklearn.decomposition import PCA
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import StandardScaler

    features = make_union(SelectKBest(k=2), PCA(min(10, *X_train.shape)))
    model = make_pipeline(StandardScaler(), features, LogisticRegression())
    return _Classifier(model.fit(X_train, y_train))


# How the estimator and the projection are used before their results are compared.


def get_fitted_state(Model: Any, alpha: float, X: Array, y: Array, X_new: Array) -> tuple[Any, ...]:
    """Fit `Model(alpha)`, and return its predictions for `X_new`, its weights and its intercept."""
    model = Model(alpha)
    model.fit(X, y)
    return model.predict(X_new), model.coef_, model.intercept_


def predict_after_refit(Model: Any, first: Case, second: Case, X_new: Array) -> Any:
    """Fit one model to `first` then `second`, fit another, and return the former's predictions."""
    model = Model(3)
    model.fit(*first)
    model.fit(*second)
    Model(40).fit(*first)
    return model.predict(X_new)


def normalise_signs(function: Any, X_train: Array, X_new: Array, m: int) -> Any:
    """Call `function`, and flip each column so that its largest absolute entry is positive."""
    result = function(X_train, X_new, m)
    try:
        table = np.array(result, dtype=float)
        return table * np.sign(table[np.abs(table).argmax(axis=0), np.arange(table.shape[1])])
    except TypeError, ValueError, IndexError:  # not a table: the comparison will say what it is
        return result


# Properties.


def follows_estimator_conventions(Model: Any, rng: np.random.Generator) -> None:
    """Require that `fit` returns the estimator, and raises ValueError unless alpha is positive."""
    X, y = _draw_regression_data(rng, 6, 2)
    require(hasattr(Model(0.5).fit(X, y), "predict"), "`fit` should return the estimator.")
    for alpha, description in [(-2.5, "A negative alpha"), (0, "An alpha of 0")]:
        refused = _raises_value_error(lambda alpha: Model(alpha).fit(X, y), alpha)
        require(refused, f"{description} should raise ValueError.")


def makes_balanced_folds(function: Any, rng: np.random.Generator) -> None:
    """Require shuffled folds whose sizes differ by at most one."""
    seed = int(rng.integers(2**32))
    _get_shuffled_folds(function, 5 * int(rng.integers(9, 14)) + 3, 5, seed)
    _get_balanced_folds(function, 12, 3, seed)


def uses_given_rng(function: Any, rng: np.random.Generator) -> None:
    """Require that the folds are determined by the seed of the generator passed to `function`."""
    seed = int(rng.integers(2**32))
    first, repeated, other = (
        _get_shuffled_folds(function, 40, 4, s) for s in (seed, seed, seed + 1)
    )
    require(
        np.array_equal(first, repeated) and not _is_same_partition(first, other),
        "One seed should always give the same folds, and another should put other rows together.",
    )


def validates_fold_count(function: Any, rng: np.random.Generator) -> None:
    """Require that `function` accepts k from 2 to n, and raises ValueError otherwise."""
    n = int(rng.integers(5, 12))
    for k, description in [(1, "A k below 2"), (n + 1, "A k above n")]:
        require(_raises_value_error(function, n, k, rng), f"{description} should raise ValueError.")
    for k in (2, n):
        require(
            not _raises_value_error(function, n, k, rng), "k = 2 and k = n should both be accepted."
        )
        _get_balanced_folds(function, n, k, n)


def plots_each_column(function: Any, rng: np.random.Generator) -> None:
    """Require one line per column of the weights, plotted against the alphas."""
    # As many alphas as features, so that rows can be taken for columns without an error.
    alphas, weights, names = _draw_weight_path(rng, 3, 3)
    curves = [
        np.asarray(line.get_xydata()) for line in _get_axes(function, alphas, weights, names).lines
    ]
    drawn = [[curve for curve in curves if _is_close(curve[:, 1], column)] for column in weights.T]
    require(all(drawn), "Each column of `weights` should be the heights of one line.")
    require(
        all(_is_close(matching_curves[0][:, 0], alphas) for matching_curves in drawn),
        "The x values of each line should be `alphas`.",
    )


def labels_axes_and_lines(function: Any, rng: np.random.Generator) -> None:
    """Require a log x axis, axis labels and a matching legend. The y values are not checked."""
    from matplotlib.colors import to_hex

    alphas, weights, names = _draw_weight_path(rng, 12, 10)
    ax = _get_axes(function, alphas, weights, names)
    require(ax.get_xscale() == "log", "The x axis should be logarithmic.")
    x_label, y_label = ax.get_xlabel().lower(), ax.get_ylabel().lower()
    require(
        ("alpha" in x_label or "α" in x_label) and "weight" in y_label,
        'The label of the x axis should contain "alpha", and that of the y axis "weight".',
    )
    legend = ax.get_legend()
    require(legend is not None, "The axes have no legend.")
    entries = zip(legend.get_texts(), legend.get_lines(), strict=False)
    colours = {text.get_text(): to_hex(line.get_color()) for text, line in entries}
    lines = [(line.get_ydata(), to_hex(line.get_color())) for line in ax.lines]
    named = [colours[name] for name in names if name in colours]
    require(len(set(named)) == len(named), "Each line should have its own colour.")
    for name, column in zip(names, weights.T, strict=True):
        line_colours = [colour for y_values, colour in lines if _is_close(y_values, column)]
        require(
            colours.get(name) in (line_colours or [colour for _, colour in lines]),
            "The legend should show each of `names` beside the colour of its own line.",
        )


def _raises_value_error(function: Any, *arguments: Any) -> bool:
    try:
        function(*arguments)
    except ValueError:
        return True
    return False


def _get_balanced_folds(function: Any, n: int, k: int, seed: int) -> Array:
    """Call `function`, require `k` folds of nearly equal size, and return them."""
    result = function(n, k, np.random.default_rng(seed))
    require(result is not None, "The result is None. So is that of `rng.shuffle`, if you use it.")
    is_flat = isinstance(result, np.ndarray | list) and all(map(np.isscalar, result))
    require(is_flat and len(result) == n, "The result should be an array of shape (n,).")
    folds = np.asarray(result)
    require(
        folds.dtype.kind in "iu" and folds.min() >= 0 and folds.max() < k,
        "The entries should be integers from 0 to k − 1.",
    )
    sizes = np.bincount(folds.astype(int), minlength=k)
    require(np.ptp(sizes) <= 1, "The sizes of the k folds should differ by at most one.")
    return folds


def _get_shuffled_folds(function: Any, n: int, k: int, seed: int) -> Array:
    folds = _get_balanced_folds(function, n, k, seed)
    in_order = _is_same_partition(folds, np.arange(n) % k) or np.count_nonzero(np.diff(folds)) < k
    require(not in_order, "The rows are not shuffled.")
    return folds


def _is_same_partition(one: Array, other: Array) -> bool:
    """Return whether two fold assignments group the same rows, whatever the fold numbers."""
    return np.array_equal(one[:, None] == one, other[:, None] == other)


def _get_axes(function: Any, *arguments: Any) -> Any:
    ax = function(*arguments)
    require(hasattr(ax, "get_xscale"), "The function should return the axes that it drew on.")
    return ax


def _is_close(values: Any, expected: Array) -> bool:
    return np.shape(values) == expected.shape and np.allclose(values, expected)


def _draw_weight_path(
    rng: np.random.Generator, count: int, d: int
) -> tuple[Array, Array, list[str]]:
    alphas = rng.uniform(0.02, 0.08) * 7.0 ** np.arange(count)
    weights = rng.uniform(1, 9, (count, d)) * (-1) ** np.arange(d)
    names = ["pulse", "height", "iron", "age", "salt", "fat", "sleep", "zinc", "waist", "sugar"]
    return alphas, weights, names[:d]


# Cases. In each check, the typical input has about three quarters of the weight. Each use of the
# estimator, and each call of a function that is passed in, is a round trip between the grader and
# the kernel. So those have one case for each group, and few folds.


def generate_ridge_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped `(alpha, X, y, X_new)` cases for `get_fitted_state`."""
    typical = [(6, *_draw_regression_data(rng, 9, 3), _draw_regression_data(rng, 4, 3)[0])]
    X, y = _draw_regression_data(rng, 5, 2)
    constant = (1.5, np.column_stack([X, np.full(5, 7)]), y, _draw_regression_data(rng, 2, 3)[0])
    wide = np.column_stack([rng.permutation(20)[:3] for _ in range(4)])
    integer_case = (2.5, wide, rng.permutation(50)[:3], rng.integers(21, 30, (1, 4)))
    rows, labels = _draw_regression_data(rng, 9, 3)
    rows *= [1e-10, 1, 1e5]
    return [
        Group("typical input", typical, weight=18),
        Group("tiny or huge units", [(2, rows[:7], labels[:7], rows[7:])]),
        Group("a constant column", [constant]),
        Group("integers, few rows and one new row", [integer_case]),
    ]


def generate_refitting_cases(rng: np.random.Generator) -> list[Case]:
    """Return one `(first, second, X_new)` case for `predict_after_refit`."""
    return [
        (
            _draw_regression_data(rng, 7, 2),
            _draw_regression_data(rng, 8, 2),
            _draw_regression_data(rng, 3, 2)[0],
        )
    ]


def generate_validation_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped `cross_validate` cases. Folds never first appear in numerical order."""

    def draw_folds(*sizes: int) -> Array:
        return np.append(2, rng.permutation(np.repeat([0, 1, 2], sizes)))

    X, _ = _draw_regression_data(rng, 6, 1)
    many = (
        _predict_linear,
        *_draw_regression_data(rng, 24, 1),
        rng.permutation(np.arange(24) % 12),
    )
    return [
        Group(
            "typical input",
            [(_predict_linear, *_draw_regression_data(rng, 12, 2), draw_folds(4, 4, 3))],
            weight=18,
        ),
        Group("many folds", [many]),
        Group(
            "unequal folds",
            [(_predict_linear, *_draw_regression_data(rng, 9, 2), draw_folds(5, 3, 0))],
            weight=2,
        ),
        Group(
            "integer labels",
            [(_predict_linear, X, rng.permutation(30)[:6], draw_folds(2, 2, 1))],
            weight=2,
        ),
    ]


def generate_choice_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped cases for `choose_alpha`."""

    def make_case(integer_alphas: list[int], n: int, k: int) -> Case:
        """Return a case with alphas just above `integer_alphas`. The one near 1 is best."""
        X = rng.uniform(1, 2, (n, 1))
        y = 3.5 * X[:, 0] + rng.normal(0, 0.2, n)
        alphas = [float(integer + rng.uniform(0.1, 0.4)) for integer in integer_alphas]
        return _predict_shrunk_slope, alphas, X, y, rng.permutation(np.arange(n) % k)

    # Three alphas predict exactly 0 and tie for first place, with the largest in the middle.
    X, y = rng.uniform(1, 2, (5, 1)), rng.normal(0, 0.3, 5)
    tied = (_predict_shrunk_slope, [12, 30, 2, 8], X, y, np.array([0, 1, 0, 1, 1]))
    # Errors rise with alpha from 2 up, so the last alpha beats the one before it by a hair. It is
    # wide enough that an answer may look for ties with `np.isclose`.
    fit_predict, alphas, *data = make_case([9, 8, 7, 6, 5, 4, 3, 2], 6, 2)
    narrow = (fit_predict, [*alphas, alphas[-1] - 5e-4], *data)
    return [
        Group("typical input", [make_case([0, 1, 4], 10, 3)], weight=18),
        Group("a narrow win among many alphas", [narrow]),
        Group("ties", [tied], weight=2),
        Group("alphas in any order", [make_case([4, 0, 1], 6, 2)], weight=2),
    ]


def generate_column_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped `(X, y, m)` cases for `best_columns`."""

    def make_case(y: Array, d: int, m: int) -> Case:
        """Return `d` columns in varied units, whose strongest correlations have both signs."""
        X = rng.normal(size=(len(y), d))
        X[:, :2] += np.outer(y / y.std(), [1.5, -3])
        X = (X + rng.uniform(-5, 5, d)) * 10 ** rng.uniform(-1, 1, d)
        return X[:, rng.permutation(d)], y, m

    labels = rng.permutation(np.arange(30) % 2)
    X, y, _ = make_case(rng.normal(1, 2, 12), 6, 6)
    return [
        Group(
            "typical input",
            [make_case(rng.normal(5, 2, 25), 30, 8), make_case(labels, 12, 6)],
            weight=12,
        ),
        Group("tiny or huge units", [(X * unit, y, 6) for unit in _make_extreme_scales(6)]),
        Group("m = 1", [make_case(rng.normal(-3, 1, 12), 5, 1)]),
        Group("m = d", [make_case(rng.normal(2, 1, 10), 6, 6)]),
    ]


def generate_projection_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped `(X_train, X_new, m)` cases for `project`."""
    typical = [(*_draw_pca_data(rng, 12, 6, 4), 2), (*_draw_pca_data(rng, 9, 5, 3), 3)]
    # Nearly uncorrelated columns, the widest last. A solver that does not sort leaves them so.
    rows = rng.normal(size=(8, 3))
    uncorrelated_rows = np.linalg.qr(rows - rows.mean(axis=0))[0] * [1, 3, 9] + rng.normal(
        4, 0.02, (8, 3)
    )
    typical.append((uncorrelated_rows, rng.normal(3, 2, (2, 3)), 2))
    return [
        Group("typical input", typical, weight=9),
        Group("more columns than rows, and one new row", [(*_draw_pca_data(rng, 5, 1, 8), 3)]),
        Group("m = 1", [(*_draw_pca_data(rng, 6, 4, 3), 1)]),
    ]


def generate_leakage_cases(rng: np.random.Generator) -> list[Group]:
    """Return grouped `(X, y, m, folds)` cases for `honest_errors`."""

    def make_case(n: int, d: int, m: int, k: int) -> Case:
        X = rng.normal(size=(n, d)) * 10 ** rng.uniform(-1, 1, d)
        return X, rng.permutation(np.arange(n) % 2), m, make_folds(n, k, rng)

    # Error rates are coarse, so it takes many folds to tell every two methods apart.
    typical = [make_case(50, 40, 2, 7), make_case(62, 30, 5, 6), make_case(45, 25, 3, 4)]
    return [Group("typical input", typical, weight=9), Group("m = 1", [make_case(40, 20, 1, 5)], 2)]


# Small inputs to show to a student whose answer is wrong. They will see these functions' source.


def predict_slope_one(X_train: Array, y_train: Array, X_new: Array) -> Any:
    return y_train.mean() + X_new[:, 0] - X_train[:, 0].mean()


def predict_capped_slope(X_train: Array, y_train: Array, X_new: Array, alpha: float) -> Any:
    return y_train.mean() + X_new[:, 0] * min(alpha, 4)


def generate_validation_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for `cross_validate` counterexamples."""
    examples: list[Case] = []
    for folds, dtype in [([1, 0, 1, 0], float), ([2, 0, 1, 0, 0], float), ([1, 0, 1, 0], int)]:
        X, y = rng.permutation(9)[: len(folds), None], rng.permutation(9)[: len(folds)]
        examples.append((predict_slope_one, X.astype(float), y.astype(dtype), np.array(folds)))
    return examples


def generate_choice_examples(rng: np.random.Generator) -> list[Case]:
    """Return `choose_alpha` examples with slope 2, or slope 6, where all alphas from 4 up tie."""
    X, folds = np.array([[-1.0], [1], [-2], [2], [0]]), np.array([0, 0, 1, 1, 2])
    return [
        (predict_capped_slope, alphas, X, slope * X[:, 0] + rng.integers(2, size=5), folds)
        for alphas, slope in [([0.5, 2.5, 5], 2), ([5, 0.5, 2.5], 2), ([5, 9, 1, 4], 6)]
    ]


def generate_column_examples(rng: np.random.Generator) -> list[Case]:
    """Return `best_columns` examples of integers in varied units, with no near ties."""
    y = np.array([1.0, 4, 2, 7, 5])
    tables = [rng.permuted(np.tile([0, 1, 3, 4, 8], (3, 1)), axis=1).T for _ in range(8)]
    tables = [X * [1.0, 10, 2] + [20, 0, 5] for X in tables]
    strengths = [np.sort(np.abs(np.corrcoef(X.T, y)[-1, :-1])) for X in tables]
    clear = [X for X, each in zip(tables, strengths, strict=True) if np.diff(each).min() > 0.01]
    return [(X, y, m) for X in clear for m in (2, 1, 3)]


def generate_leakage_examples(rng: np.random.Generator) -> list[Case]:
    """Return eight-row arguments for `honest_errors` counterexamples."""
    y, folds = np.array([0, 1, 0, 1, 0, 1, 0, 1]), np.array([0, 0, 0, 0, 1, 1, 1, 1])
    return [(rng.permutation(99)[:24].reshape(8, 3).astype(float), y, m, folds) for m in (2, 2, 1)]


def generate_alpha_examples(rng: np.random.Generator) -> list[Case]:
    """Return the constructor argument for a `RidgeRegressor` counterexample."""
    return [(0.5,)]


def generate_fold_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for `make_folds` counterexamples."""
    return [(n, k, np.random.default_rng(0)) for n, k in [(7, 3), (4, 2), (3, 3)]]


def generate_plot_examples(rng: np.random.Generator) -> list[Case]:
    """Return small arguments for a `plot_weights` counterexample."""
    return [(np.array([1.0, 10, 100]), np.array([[4.0, -2], [3, -1], [1, 0]]), ["salt", "fat"])]


def _draw_regression_data(rng: np.random.Generator, n: int, d: int) -> tuple[Array, Array]:
    """Return `n` rows of `d` correlated columns in varied units, and labels far from zero."""
    Z = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
    y = 20 + Z @ rng.uniform(1, 3, d) + rng.normal(0, 2, n)
    return (Z + rng.uniform(2, 5, d)) * rng.uniform(2, 4) ** np.arange(-1, d - 1), y


def _make_extreme_scales(d: int) -> list[Array]:
    """Return two vectors of `d` scales, with each column tiny in one and huge in the other."""
    signs = (-1) ** np.arange(d)
    return [1e11**signs, 1e11**-signs]


def _draw_pca_data(rng: np.random.Generator, n: int, n_new: int, d: int) -> tuple[Array, Array]:
    """Return `n` rows whose spread halves along successive components, and `n_new` new rows."""
    rows = rng.normal(size=(n, d))
    left, singular, right = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    centre = rng.uniform(2, 6, d)
    train = centre + left * 10 / 2 ** np.arange(len(singular)) @ right
    return train, centre + rng.normal(1, 3, (n_new, d))


def _predict_linear(X_train: Array, y_train: Array, X_new: Array) -> Array:
    slopes = np.linalg.lstsq(X_train, y_train, rcond=None)[0]
    return np.asarray(X_new @ slopes)


def _predict_shrunk_slope(X_train: Array, y_train: Array, X_new: Array, alpha: float) -> Array:
    """Predict with a slope that, as in the lasso, is 0 for every large enough `alpha`."""
    return np.asarray(np.asarray(X_new)[:, 0] * max(0, 5 + float(np.mean(y_train)) / 50 - alpha))
