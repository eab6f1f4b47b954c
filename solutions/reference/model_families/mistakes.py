"""Wrong answers to ps2-model-families, each with the hint that a student who wrote it receives."""

from typing import Any

import numpy as np

from autograder import mistake

from . import (
    Array,
    best_question,
    diagonal_feature,
    mean_accuracy,
    naive_bayes_log_odds,
    ring_feature,
    rule_labels,
    split_impurity,
)


def _select_labels(rule: str, quadrant: Array, same_sign: Array, slanted: Array) -> Any:
    return {"quadrant": quadrant, "same_sign": same_sign, "slanted": slanted}[rule].astype(int)


@mistake(rule_labels, "A point exactly on the boundary is class 0: the inequalities are strict.")
def include_boundary(X: Array, rule: str) -> Any:
    x1, x2 = X.T
    return _select_labels(rule, (x1 >= 0) & (x2 >= 0), x1 * x2 >= 0, x2 >= 0.3 * x1)


@mistake(rule_labels, "One positive feature is enough here, but the quadrant needs both.")
def accept_either_positive(X: Array, rule: str) -> Any:
    x1, x2 = X.T
    return _select_labels(rule, (x1 > 0) | (x2 > 0), x1 * x2 > 0, x2 > 0.3 * x1)


@mistake(rule_labels, "Two negative features have the same sign too.")
def forget_negative_pairs(X: Array, rule: str) -> Any:
    x1, x2 = X.T
    return _select_labels(rule, (x1 > 0) & (x2 > 0), (x1 > 0) & (x2 > 0), x2 > 0.3 * x1)


@mistake(rule_labels, "At the origin the two signs are equal, but is the product positive?")
def compare_signs(X: Array, rule: str) -> Any:
    x1, x2 = X.T
    return _select_labels(rule, (x1 > 0) & (x2 > 0), np.sign(x1) == np.sign(x2), x2 > 0.3 * x1)


@mistake(rule_labels, "This treats zero as negative. What is the product for a point on an axis?")
def treat_zero_as_negative(X: Array, rule: str) -> Any:
    x1, x2 = X.T
    return _select_labels(rule, (x1 > 0) & (x2 > 0), (x1 > 0) == (x2 > 0), x2 > 0.3 * x1)


@mistake(rule_labels, "The two features have changed places: x1 is column 0 and x2 is column 1.")
def swap_columns(X: Array, rule: str) -> Any:
    x2, x1 = X.T
    return _select_labels(rule, (x1 > 0) & (x2 > 0), x1 * x2 > 0, x2 > 0.3 * x1)


@mistake(rule_labels, "The classes have changed places: 1 is for points that satisfy the rule.")
def swap_classes(X: Array, rule: str) -> Any:
    x1, x2 = X.T
    return 1 - _select_labels(rule, (x1 > 0) & (x2 > 0), x1 * x2 > 0, x2 > 0.3 * x1)


def _fit_model(family: str, X: Array, y: Array, scaled: bool = True) -> Any:
    # Imported on use, so that looking up a hint for another exercise stays quick.
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    scaler = StandardScaler() if scaled else "passthrough"
    models = {
        "tree": DecisionTreeClassifier(max_depth=4, random_state=0),
        "linear": make_pipeline(scaler, LogisticRegression()),
        "knn": make_pipeline(scaler, KNeighborsClassifier(15)),
        "naive_bayes": GaussianNB(),
    }
    return models[family].fit(X, y)


def _compute_test_scores(family: str, splits: Any) -> Any:
    return [_fit_model(family, X, y).score(X_test, y_test) for X, y, X_test, y_test in splits]


@mistake(mean_accuracy, "This scores each model on the points it was fitted to, which flatters it.")
def score_training_set(family: str, splits: Any) -> Any:
    return np.mean([_fit_model(family, X, y).score(X, y) for X, y, _, _ in splits])


@mistake(mean_accuracy, "The model is fitted to the test points. It must not see them in training.")
def fit_test_set(family: str, splits: Any) -> Any:
    return np.mean([_fit_model(family, X, y).score(X, y) for _, _, X, y in splits])


@mistake(mean_accuracy, "Only the first split counts. Is the `return` inside the loop?")
def score_first_split(family: str, splits: Any) -> Any:
    return _compute_test_scores(family, splits[:1])[0]


@mistake(mean_accuracy, "Only the last split counts. Is each score overwriting the one before?")
def score_last_split(family: str, splits: Any) -> Any:
    return _compute_test_scores(family, splits[-1:])[0]


@mistake(mean_accuracy, "This is a percentage. Return a fraction between 0 and 1.")
def return_percentage(family: str, splits: Any) -> Any:
    return 100 * np.mean(_compute_test_scores(family, splits))


@mistake(mean_accuracy, "This is the share of wrong predictions, the error rate.")
def return_error_rate(family: str, splits: Any) -> Any:
    return 1 - np.mean(_compute_test_scores(family, splits))


@mistake(mean_accuracy, "These models skip the standardising step. Get yours from `make_model`.")
def skip_scaling(family: str, splits: Any) -> Any:
    return np.mean([_fit_model(family, X, y, scaled=False).score(*test) for X, y, *test in splits])


@mistake(mean_accuracy, "This pools the test points, so a large split outweighs a small one.")
def pool_test_points(family: str, splits: Any) -> Any:
    return np.average(
        _compute_test_scores(family, splits), weights=[len(split[3]) for split in splits]
    )


@mistake(mean_accuracy, "This fits a tree whatever the family is. Pass `family` to `make_model`.")
def ignore_family(family: str, splits: Any) -> Any:
    return np.mean(_compute_test_scores("tree", splits))


@mistake(mean_accuracy, "One model serves every split here. Fit afresh to each training set.")
def reuse_first_fit(family: str, splits: Any) -> Any:
    model = _fit_model(family, *splits[0][:2])
    return np.mean([model.score(X_test, y_test) for _, _, X_test, y_test in splits])


def _split_labels(values: Array, y: Array, threshold: float) -> list[Array]:
    return [side for side in (y[values <= threshold], y[values > threshold]) if len(side)]


def _compute_gini(side: Array) -> Any:
    return 2 * side.mean() * (1 - side.mean())


@mistake(
    split_impurity, "The two sides count equally here. Weight each by its share of the points."
)
def average_sides(values: Array, y: Array, threshold: float) -> Any:
    return np.mean([_compute_gini(side) for side in _split_labels(values, y, threshold)])


@mistake(split_impurity, "The sides' impurities are simply added. Weight each by its share.")
def add_sides(values: Array, y: Array, threshold: float) -> Any:
    return sum(_compute_gini(side) for side in _split_labels(values, y, threshold))


@mistake(split_impurity, "Each side is weighted by its number of points, not by its share of them.")
def weight_by_counts(values: Array, y: Array, threshold: float) -> Any:
    return sum(len(side) * _compute_gini(side) for side in _split_labels(values, y, threshold))


@mistake(split_impurity, "This is half the impurity. An even mix should score 0.5.")
def halve_impurity(values: Array, y: Array, threshold: float) -> Any:
    return sum(len(side) * side.var() for side in _split_labels(values, y, threshold)) / len(y)


@mistake(split_impurity, "p is the fraction of that side's points, not of all the points.")
def divide_by_total_count(values: Array, y: Array, threshold: float) -> Any:
    fractions = [
        (len(side) / len(y), side.sum() / len(y)) for side in _split_labels(values, y, threshold)
    ]
    return sum(weight * 2 * p * (1 - p) for weight, p in fractions)


@mistake(split_impurity, "A value equal to the threshold is counted as above it here.")
def count_equal_as_above(values: Array, y: Array, threshold: float) -> Any:
    sides = y[values < threshold], y[values >= threshold]
    return sum(len(side) * _compute_gini(side) for side in sides if len(side)) / len(y)


@mistake(split_impurity, "A value equal to the threshold is on neither side here.")
def drop_equal_values(values: Array, y: Array, threshold: float) -> Any:
    sides = y[values < threshold], y[values > threshold]
    return sum(len(side) * _compute_gini(side) for side in sides if len(side)) / len(y)


@mistake(split_impurity, "An empty side adds nothing, but the other side still has its impurity.")
def score_empty_side_zero(values: Array, y: Array, threshold: float) -> Any:
    sides = _split_labels(values, y, threshold)
    return (
        sum(len(side) * _compute_gini(side) for side in sides) / len(y) if len(sides) == 2 else 0.0
    )


def _list_splits(X: Array, thresholds: Any) -> list[tuple[int, float]]:
    return [(column, threshold) for column in range(X.shape[1]) for threshold in thresholds]


def _find_purest_split(questions: Any, X: Array, y: Array) -> Any:
    return min(questions, key=lambda question: split_impurity(X[:, question[0]], y, question[1]))


@mistake(best_question, "This is the question with the highest impurity. Lower is better.")
def maximise_impurity(X: Array, y: Array, thresholds: Any) -> Any:
    return max(_list_splits(X, thresholds), key=lambda q: split_impurity(X[:, q[0]], y, q[1]))


@mistake(best_question, "The pair is the wrong way round: the column comes first.")
def reverse_pair(X: Array, y: Array, thresholds: Any) -> Any:
    return _find_purest_split(_list_splits(X, thresholds), X, y)[::-1]


@mistake(best_question, "This is the threshold's place in the list. Return the threshold itself.")
def return_threshold_index(X: Array, y: Array, thresholds: Any) -> Any:
    column, threshold = _find_purest_split(_list_splits(X, thresholds), X, y)
    return column, list(thresholds).index(threshold)


@mistake(best_question, "Only column 0 is tried. Is the `return` inside the loop?")
def search_first_column(X: Array, y: Array, thresholds: Any) -> Any:
    return _find_purest_split(_list_splits(X[:, :1], thresholds), X, y)


@mistake(best_question, "Only the last column counts. Is the best so far reset for each column?")
def search_last_column(X: Array, y: Array, thresholds: Any) -> Any:
    return _find_purest_split(_list_splits(X, thresholds)[-len(thresholds) :], X, y)


@mistake(best_question, "On a tie the last question wins here. Should an equal score take over?")
def break_tie_by_last_split(X: Array, y: Array, thresholds: Any) -> Any:
    return _find_purest_split(_list_splits(X, thresholds)[::-1], X, y)


@mistake(best_question, "On a tie the smallest threshold wins here, not the first in the list.")
def break_tie_by_threshold(X: Array, y: Array, thresholds: Any) -> Any:
    return _find_purest_split(_list_splits(X, sorted(thresholds)), X, y)


@mistake(best_question, "On a tie the column decides first. Which loop should be the outer one?")
def swap_loops(X: Array, y: Array, thresholds: Any) -> Any:
    return _find_purest_split([(j, t) for t in thresholds for j in range(X.shape[1])], X, y)


def _compute_log_densities(X: Array, mean: Array, variance: Array) -> Any:
    return -0.5 * np.log(2 * np.pi * variance) - (X - mean) ** 2 / (2 * variance)


def _split_by_class(X_train: Array, y_train: Array) -> Any:
    return X_train[y_train == 0], X_train[y_train == 1]


@mistake(naive_bayes_log_odds, "The prior is missing: a rarer class should start from behind.")
def omit_prior(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        _compute_log_densities(X, c.mean(0), c.var(0)).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return one - zero


@mistake(naive_bayes_log_odds, "The prior is counted once per feature. It belongs outside the sum.")
def add_prior_per_feature(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        (np.log(len(c)) + _compute_log_densities(X, c.mean(0), c.var(0))).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return one - zero


@mistake(naive_bayes_log_odds, "The variances divide by one less than the size of the class.")
def use_sample_variance(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        np.log(len(c)) + _compute_log_densities(X, c.mean(0), c.var(0, ddof=1)).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return one - zero


@mistake(naive_bayes_log_odds, "A standard deviation stands where the formula has a variance.")
def use_deviation_as_variance(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        np.log(len(c)) + _compute_log_densities(X, c.mean(0), c.std(0)).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return one - zero


@mistake(naive_bayes_log_odds, "Both classes get the whole set's variance. Each needs its own.")
def share_variance(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        np.log(len(c)) + _compute_log_densities(X, c.mean(0), X_train.var(0)).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return one - zero


@mistake(naive_bayes_log_odds, "The term in log v is missing. It cancels only for equal variances.")
def omit_normaliser(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        np.log(len(c)) - ((X - c.mean(0)) ** 2 / (2 * c.var(0))).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return one - zero


@mistake(
    naive_bayes_log_odds, "The features share one mean and variance here. Check for an `axis`."
)
def pool_features(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        np.log(len(c)) + _compute_log_densities(X, c.mean(), c.var()).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return one - zero


@mistake(naive_bayes_log_odds, "The sign is reversed: positive log-odds should favour class 1.")
def reverse_sign(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        np.log(len(c)) + _compute_log_densities(X, c.mean(0), c.var(0)).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return zero - one


@mistake(naive_bayes_log_odds, "This is the probability of class 1, not its log-odds.")
def return_probability(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        np.log(len(c)) + _compute_log_densities(X, c.mean(0), c.var(0)).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return np.exp(one - np.logaddexp(zero, one))


@mistake(naive_bayes_log_odds, "`/ 2 * v` multiplies by v. To divide by 2v, write `/ (2 * v)`.")
def multiply_by_variance(X_train: Array, y_train: Array, X: Array) -> Any:
    zero, one = (
        np.log(len(c)) - (np.log(c.var(0)) / 2 + (X - c.mean(0)) ** 2 / 2 * c.var(0)).sum(1)
        for c in _split_by_class(X_train, y_train)
    )
    return one - zero


@mistake(diagonal_feature, "This is the label for one value of c. Leave the comparing to the tree.")
def return_line_label(X: Array) -> Any:
    return X[:, 1] > -X[:, 0]


@mistake(diagonal_feature, "Without its sign, the feature cannot tell the line's two sides apart.")
def drop_sign(X: Array) -> Any:
    return np.abs(X.sum(axis=1))


@mistake(diagonal_feature, "A mean over `X` differs between training points and new ones.")
def centre_on_batch(X: Array) -> Any:
    return X.sum(axis=1) - X.sum(axis=1).mean()


@mistake(ring_feature, "This is the label for one radius. Leave the comparing to the tree.")
def return_ring_label(X: Array) -> Any:
    return np.linalg.norm(X, axis=1) < 0.75


@mistake(diagonal_feature, "That is the other diagonal. Try the feature on (1, −1) and (−2, 2).")
def use_other_diagonal(X: Array) -> Any:
    return X[:, 1] - X[:, 0]


@mistake(diagonal_feature, "A product is the same at (1, 1) and (−1, −1), whose classes differ.")
def use_product_for_line(X: Array) -> Any:
    return X[:, 0] * X[:, 1]


@mistake(diagonal_feature, "The tree has that already. The new feature must combine both columns.")
def return_one_column(X: Array) -> Any:
    return X[:, 1]


@mistake(diagonal_feature, "Return the new column alone, with shape (n,).")
def return_all_columns(X: Array) -> Any:
    return np.column_stack([X, X.sum(axis=1)])


@mistake(ring_feature, "Absolute values make corners. How is distance measured in the plane?")
def use_manhattan_norm(X: Array) -> Any:
    return np.abs(X).sum(axis=1)


@mistake(ring_feature, "Adding the columns first lets them cancel: (1, −1) looks like the origin.")
def square_sum(X: Array) -> Any:
    return X.sum(axis=1) ** 2


@mistake(ring_feature, "A product is zero all along both axes, inside the circle and outside it.")
def use_product_for_ring(X: Array) -> Any:
    return X[:, 0] * X[:, 1]
