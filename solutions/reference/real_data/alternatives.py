"""Right answers to ps5-real-data, written as different students might write them.

Libraries are imported inside functions, so that looking up a hint does not have to load them.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from autograder import alternative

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


@alternative(RidgeRegressor)
class AugmentedRidge:
    def __init__(self, alpha: float = 1.0) -> None:
        if not alpha > 0:
            raise ValueError(f"alpha is {alpha}")
        self.alpha = alpha

    def standardise_columns(self, X: Array) -> Array:
        return np.asarray((X - self.means) / self.spreads)

    def fit(self, X: Array, y: Array) -> Self:
        self.means = [column.mean() for column in X.T]
        self.spreads = [column.std() or 1 for column in X.T]
        d = X.shape[1]
        design = np.vstack([self.standardise_columns(X), self.alpha**0.5 * np.eye(d)])
        self.coef_ = np.linalg.lstsq(design, np.append(y - y.mean(), np.zeros(d)), rcond=None)[0]
        self.intercept_ = sum(y) / len(y)
        return self

    def predict(self, X: Array) -> list[float]:
        return [row @ self.coef_ + self.intercept_ for row in self.standardise_columns(X)]


@alternative(RidgeRegressor)
class InterceptColumnRidge:
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, X: Array, y: Array) -> Self:
        if self.alpha <= 0:
            raise ValueError
        self.centre, self.spread = np.mean(X, 0), np.sqrt(np.var(X, 0))
        self.spread[self.spread < 1e-12] = 1
        design = np.c_[np.ones(len(X)), (X - self.centre) / self.spread]
        penalty = np.diag([0] + [self.alpha] * X.shape[1])
        weights = np.linalg.inv(design.T @ design + penalty) @ design.T @ y
        self.intercept_, self.coef_ = weights[0], weights[1:]
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(np.dot((X - self.centre) / self.spread, self.coef_) + self.intercept_)


@alternative(RidgeRegressor)
class DualRidge:
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, X: Array, y: Array) -> Self:
        if self.alpha <= 0:
            raise ValueError("alpha must be above zero")
        self.X, self.intercept_ = X.copy(), y.mean()
        self.scale = X.std(axis=0) + (X.std(axis=0) == 0)
        Z = (X - X.mean(axis=0)) / self.scale
        self.coef_ = Z.T @ np.linalg.solve(Z @ Z.T + self.alpha * np.eye(len(X)), y - y.mean())
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray((X - self.X.mean(axis=0)) @ (self.coef_ / self.scale) + self.intercept_)


@alternative(make_folds)
def make_folds_with_array_split(n: int, k: int, rng: np.random.Generator) -> Array:
    if k < 2 or k > n:
        raise ValueError("bad k")
    folds = np.zeros(n, dtype=np.int32)
    for fold, rows in enumerate(np.array_split(rng.permutation(n), k)):
        folds[rows] = fold
    return folds


@alternative(make_folds)
def make_folds_with_shuffled_list(n: int, k: int, rng: np.random.Generator) -> Array:
    if k not in range(2, n + 1):
        raise ValueError(k)
    folds = [row * k // n for row in range(n)]
    rng.shuffle(folds)
    return np.array(folds)


@alternative(make_folds)
def make_folds_with_kfold(n: int, k: int, rng: np.random.Generator) -> Array:
    from sklearn.model_selection import KFold

    folds = np.empty(n, dtype=int)
    splitter = KFold(k, shuffle=True, random_state=int(rng.integers(2**31)))
    for fold, (_, rows) in enumerate(splitter.split(folds)):
        folds[rows] = fold
    return folds


@alternative(cross_validate)
def validate_with_row_numbers(
    fit_predict: FitPredict, X: Array, y: Array, folds: Array
) -> list[float]:
    errors = []
    for fold in sorted(set(folds)):
        rows = np.flatnonzero(folds == fold)
        predicted = fit_predict(np.delete(X, rows, axis=0), np.delete(y, rows), X[rows])
        errors.append(
            sum((p - t) ** 2 for p, t in zip(predicted, y[rows], strict=True)) / len(rows)
        )
    return errors


@alternative(cross_validate)
def validate_by_predicting_all_rows(
    fit_predict: FitPredict, X: Array, y: Array, folds: Array
) -> Array:
    errors = np.zeros(len(np.unique(folds)))
    for fold in range(len(errors)):
        squares = (y - fit_predict(X[folds != fold], y[folds != fold], X)) ** 2
        errors[fold] = squares[folds == fold].mean()
    return errors


@alternative(cross_validate)
def validate_with_sklearn_splits(
    fit_predict: FitPredict, X: Array, y: Array, folds: Array
) -> Array:
    from sklearn.metrics import mean_squared_error
    from sklearn.model_selection import PredefinedSplit

    splits = PredefinedSplit(folds).split()
    return np.array([mean_squared_error(y[b], fit_predict(X[a], y[a], X[b])) for a, b in splits])


@alternative(choose_alpha)
def choose_alpha_with_partial(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> list[Any]:
    errors = [np.mean(cross_validate(partial(fit_predict, alpha=a), X, y, folds)) for a in alphas]
    return [-min(zip(errors, [-alpha for alpha in alphas], strict=True))[1], errors]


@alternative(choose_alpha)
def choose_alpha_with_running_best(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    errors: list[float] = []
    best, lowest = 0.0, np.inf
    for alpha in alphas:
        total = 0.0
        for fold in range(max(folds) + 1):
            held_out_mask = folds == fold
            total += np.mean(
                (
                    fit_predict(X[~held_out_mask], y[~held_out_mask], X[held_out_mask], alpha)
                    - y[held_out_mask]
                )
                ** 2
            )
        errors.append(total / (max(folds) + 1))
        if total < lowest or (total == lowest and alpha > best):
            best, lowest = alpha, total
    return best, np.array(errors)


@alternative(choose_alpha)
def choose_alpha_with_table(
    fit_predict: FitPredict, alphas: Sequence[float], X: Array, y: Array, folds: Array
) -> tuple[float, Array]:
    def bind_alpha(alpha: float) -> FitPredict:
        return lambda a, b, c: fit_predict(a, b, c, alpha)

    errors = np.mean([cross_validate(bind_alpha(alpha), X, y, folds) for alpha in alphas], axis=1)
    return np.array(alphas)[np.isclose(errors, errors.min())].max(), errors


@alternative(plot_weights)
def plot_all_lines_at_once(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    import matplotlib.pyplot as plt

    plt.figure()
    plt.semilogx(alphas, weights, "o-")
    plt.legend(names)
    plt.xlabel("Alpha (log scale)")
    plt.ylabel("Weights")
    return plt.gca()


@alternative(plot_weights)
def plot_weights_with_line_at_zero(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    import matplotlib.pyplot as plt

    _, ax = plt.subplots(figsize=(7, 4))
    ax.axhline(0, color="grey", label="zero")
    for j in reversed(range(len(names))):
        ax.plot(list(alphas), list(weights[:, j]), color=(j / len(names), 0.3, 0.5), label=names[j])
    ax.set(xscale="log", xlabel=r"$\alpha$", ylabel="weight $w_j$", title="Weight paths")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


@alternative(plot_weights)
def plot_weights_without_pyplot(alphas: Array, weights: Array, names: Sequence[str]) -> Any:
    from matplotlib.figure import Figure

    ax = Figure().add_subplot(xscale="log", xlabel="alpha", ylabel="weight")
    for name, path in zip(names, weights.T, strict=True):
        ax.plot(alphas, path, label=name)
    ax.legend()
    return ax


@alternative(best_columns)
def rank_columns_with_corrcoef(X: Array, y: Array, m: int) -> list[int]:
    strengths = np.corrcoef(X, y, rowvar=False)[:-1, -1] ** 2
    return list(strengths.argsort()[::-1][:m])


@alternative(best_columns)
def rank_columns_with_norms(X: Array, y: Array, m: int) -> Array:
    centred = X - X.mean(axis=0)
    return np.flip(np.argsort(abs(y @ centred) / np.linalg.norm(centred, axis=0))[-m:])


@alternative(best_columns)
def rank_columns_with_sample_statistics(X: Array, y: Array, m: int) -> Array:
    covariances = np.cov(X.T, y)[-1, :-1]
    return np.argsort(1 - np.abs(covariances / X.std(axis=0, ddof=1) / y.std(ddof=1)))[:m]


@alternative(project)
def project_with_sklearn_pca(X_train: Array, X_new: Array, m: int) -> Array:
    from sklearn.decomposition import PCA

    return np.asarray(PCA(m).fit(X_train).transform(X_new))


@alternative(project)
def project_with_eigenvectors(X_train: Array, X_new: Array, m: int) -> Array:
    centre = X_train.mean(axis=0)
    values, vectors = np.linalg.eigh((X_train - centre).T @ (X_train - centre))
    return np.asarray((X_new - centre) @ vectors[:, np.argsort(-values)[:m]])


@alternative(project)
def project_with_other_signs(X_train: Array, X_new: Array, m: int) -> list[list[float]]:
    centre = X_train.mean(axis=0)
    directions = np.linalg.svd(X_train - centre)[2]
    return [[(-1) ** j * (row - centre) @ directions[j] for j in range(m)] for row in X_new]


@alternative(honest_errors)
def compute_errors_with_own_loop(X: Array, y: Array, m: int, folds: Array) -> list[float]:
    errors: list[float] = []
    for fold in range(folds.max() + 1):
        held_out_mask = folds == fold
        narrow = X[:, best_columns(X[~held_out_mask], y[~held_out_mask], m)]
        errors.append(
            np.mean(
                nearest_neighbour(narrow[~held_out_mask], y[~held_out_mask], narrow[held_out_mask])
                != y[held_out_mask]
            )
        )
    return errors


@alternative(honest_errors)
def compute_errors_with_pipeline(X: Array, y: Array, m: int, folds: Array) -> Array:
    from sklearn.feature_selection import SelectKBest
    from sklearn.model_selection import PredefinedSplit, cross_val_score
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(SelectKBest(k=m), KNeighborsClassifier(1))
    return np.asarray(1 - cross_val_score(model, X, y, cv=PredefinedSplit(folds)))


@alternative(honest_errors)
def compute_errors_with_mask(X: Array, y: Array, m: int, folds: Array) -> Array:
    def fit_predict(X_train: Array, y_train: Array, X_new: Array) -> Array:
        kept = np.isin(np.arange(X.shape[1]), best_columns(X_train, y_train, m))
        return nearest_neighbour(X_train * kept, y_train, X_new * kept)

    return cross_validate(fit_predict, X, y, folds)


@alternative(final_model)
def fit_selected_and_combined_columns(X: Array, y: Array) -> Any:
    from sklearn.decomposition import PCA
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import StandardScaler

    features = make_union(SelectKBest(k=3), PCA(8))
    return make_pipeline(StandardScaler(), features, LogisticRegression()).fit(X, y)


@alternative(final_model)
def fit_grid_search(X: Array, y: Array) -> Any:
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), SelectKBest(), LogisticRegression())
    return GridSearchCV(model, {"selectkbest__k": [3, "all"]}, cv=4).fit(X, y)


class _LinearClassifier:
    """Least squares on the selected columns or on the principal components, with a threshold."""

    def __init__(self, X: Array, y: Array, should_select: bool) -> None:
        self.mean, self.scale = X.mean(axis=0), X.std(axis=0)
        Z = (X - self.mean) / self.scale
        if should_select:
            self.directions = np.eye(X.shape[1])[:, best_columns(Z, y, 3)]
        else:
            self.directions = np.linalg.svd(Z, full_matrices=False)[2][:10].T
        self.weights = np.linalg.lstsq(Z @ self.directions, y - y.mean())[0]
        self.intercept = y.mean()

    def predict(self, X: Array) -> list[bool]:
        scores = (X - self.mean) / self.scale @ self.directions @ self.weights + self.intercept
        return [bool(score > 0.5) for score in scores]


@alternative(final_model)
def fit_with_own_cross_validation(X: Array, y: Array) -> Any:
    def compute_error(should_select: bool) -> float:
        def fit_predict(X_train: Array, y_train: Array, X_new: Array) -> Array:
            return np.array(_LinearClassifier(X_train, y_train, should_select).predict(X_new))

        return float(np.mean(cross_validate(fit_predict, X, y, np.arange(len(y)) % 5)))

    return _LinearClassifier(X, y, min([True, False], key=compute_error))
