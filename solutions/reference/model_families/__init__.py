"""Reference for ps2-model-families: its functions, and the cases that they are compared on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from autograder import Group

from . import classifiers
from . import features as features
from . import keys as keys
from . import own_data as own_data

Array = NDArray[Any]
Cases = list[tuple[Any, ...]]
Split = tuple[Array, Array, Array, Array]


def rule_labels(X: Array, rule: str) -> Array:
    """Return the 0 or 1 label that the named `rule` gives each row of `X`."""
    margins = {
        "quadrant": X.min(axis=1),
        "same_sign": np.sign(X).prod(axis=1),
        "slanted": X @ [-3, 10],
    }
    return np.asarray(np.heaviside(margins[rule], 0), dtype=int)


def generate_rule_cases(rng: Generator) -> list[Group]:
    """Return grouped `(X, rule)` cases, including points on and near each boundary."""
    on_the_axes = np.array([[0.0, 0], [0, 1], [0, -1], [1, 0], [-1, 0]]) * rng.uniform(1, 3)
    # Close to either side of each boundary, so that a shifted or tilted one shows.
    near_the_axes = [[x1, x2] for x1 in (-2, -1e-3, 1e-3, 2) for x2 in (-2, -1e-3, 1e-3, 2)]
    near_the_line = [[x1, 0.3 * x1 + gap] for x1 in (-2.5, 2.5) for gap in (-1e-3, 1e-3)]
    near = rng.permutation(np.array(near_the_axes + near_the_line))
    typical = [rng.uniform(-3, 3, (60, 2)), rng.uniform(-3, 3, (2, 2)), near]
    rules = ("quadrant", "same_sign", "slanted")
    return [
        Group("typical input", [(X, rule) for X in typical for rule in rules], weight=3),
        Group("points on a boundary", [(on_the_axes, rule) for rule in rules]),
    ]


def mean_accuracy(family: str, splits: Sequence[Split]) -> float:
    """Return the mean test accuracy of the model `family` over `splits`."""
    score = classifiers.SCORE_FUNCTIONS[family]
    matches = [(score(X, y, X_test) > 0) == y_test for X, y, X_test, y_test in splits]
    return float(sum(match.mean() for match in matches) / len(matches))


def _draw_split(rng: Generator, family: str, n_test: int = 150) -> Split:
    """Return a training set and `n_test` test points that `family` classifies with a clear margin.

    Points that a solver's tolerance or a tie-break could decide are excluded.
    """
    while True:
        X = rng.uniform(-3, 3, (400, 2))
        y = (X[:, 0] + X[:, 1] ** 2 + rng.normal(0, 1.5, len(X)) > 2.5).astype(int)
        # Unequal units make a model that skips standardising predict differently.
        X *= [20, 1]
        clear = abs(classifiers.SCORE_FUNCTIONS[family](X[:60], y[:60], X[60:])) > 0.05
        if clear.sum() >= n_test:
            return X[:60], y[:60], X[60:][clear][:n_test], y[60:][clear][:n_test]


def generate_split_cases(rng: Generator) -> list[Group]:
    """Return grouped `(family, splits)` cases for `mean_accuracy`."""

    def draw_perfect_split(family: str, n_test: int = 150) -> Split:
        """Return a split labelled by the model's own predictions, so that only it scores 1."""
        X, y, X_test, _ = _draw_split(rng, family, n_test)
        return X, y, X_test, (classifiers.SCORE_FUNCTIONS[family](X, y, X_test) > 0).astype(int)

    typical: Cases = [
        (name, [draw_perfect_split(name), draw_perfect_split(name)])
        for name in ("tree", "linear", "knn")
    ]
    # Two perfect scores and a lower one: the mean is not the median, the first or the last.
    mixed = [
        _draw_split(rng, "naive_bayes"),
        draw_perfect_split("naive_bayes"),
        draw_perfect_split("naive_bayes"),
    ]
    typical.append(("naive_bayes", mixed))
    unequal = [draw_perfect_split("naive_bayes", 20), _draw_split(rng, "naive_bayes")]
    # Only the last score is below 1, so an answer that stops early gets another mean.
    many = [draw_perfect_split("naive_bayes", 5) for _ in range(12)]
    many[-1][3][:3] ^= 1
    return [
        Group("typical input", typical, weight=9),
        Group("test sets of unequal size", [("naive_bayes", unequal)]),
        Group("a single split", [("tree", [_draw_split(rng, "tree")])]),
        Group("many splits", [("naive_bayes", many)]),
    ]


def generate_split_examples(rng: Generator) -> Cases:
    """Return examples whose two training points give a threshold of 4, with no test point on it."""

    def make_split(n_test: int) -> Split:
        X_test = rng.choice([1.0, 3, 5, 7], (n_test, 1), replace=False)
        return np.array([[2.0], [6.0]]), rng.permutation(2), X_test, rng.integers(0, 2, n_test)

    sizes = 3 * [(2,), (2, 2), (1, 3), (1, 1, 1)]
    return [("tree", [make_split(n_test) for n_test in tests]) for tests in sizes]


def split_impurity(values: Array, y: Array, threshold: float) -> float:
    """Return the weighted Gini impurity of splitting `y` where `values` exceed `threshold`.

    A side with a zeros and b ones adds 2ab / (a + b), divided by the number of points.
    """
    counts = np.zeros((2, 2))
    np.add.at(counts, ((values > threshold).astype(int), y), 1)
    return float(sum(2 * a * b / (a + b) for a, b in counts if a + b) / len(y))


def generate_impurity_cases(rng: Generator) -> list[Group]:
    """Return grouped `(values, y, threshold)` cases for `split_impurity`."""

    def draw_sample(n: int) -> tuple[Array, Array, Array]:
        """Return values, labels and the sorted values. The three at each end have mixed labels."""
        ordered = np.sort(rng.normal(0, 3, n))
        y = np.array([0, 1, 0, *rng.integers(0, 2, n - 6), 1, 0, 1])
        shuffle = rng.permutation(n)
        return ordered[shuffle], y[shuffle], ordered

    typical: Cases = []
    on_a_value: Cases = []
    one_sided: Cases = []
    for n, below in [(11, 3), (17, 13), (30, 8)]:
        values, y, ordered = draw_sample(n)
        typical.append((values, y, float(ordered[below - 1 : below + 1].mean())))
        on_a_value.append((values, y, float(ordered[below])))
        one_sided += [(values, y, float(ordered[0] - 1)), (values, y, float(ordered[-1] + 1))]
        # One side holds a single point, and so a single class.
        typical.append((values, y, float(ordered[:2].mean())))
    rescaled = [
        (centre + unit * values, y, centre + unit * threshold)
        for centre, unit in [(0, 1e-12), (0, 1e7), (rng.uniform(2, 9), 1e-6)]
        for values, y, threshold in typical[:3]
    ]
    return [
        Group("typical input", typical, weight=15),
        Group("a value equal to the threshold", on_a_value),
        Group("a side with no points", one_sided, weight=2),
        Group("huge, tiny or nearly equal values", rescaled),
    ]


def generate_impurity_examples(rng: Generator) -> Cases:
    """Return five-point arguments for `split_impurity` counterexamples."""
    return [
        (1.0 + rng.permutation(5), rng.permutation([0, 0, 1, 1, 1]), threshold)
        for threshold in 3 * [2.5, 3.5, 2.0, 0.0, 6.0]
    ]


def best_question(X: Array, y: Array, thresholds: Sequence[float]) -> tuple[int, float]:
    """Return the first `(column, threshold)` with the lowest impurity."""
    table = [[split_impurity(values, y, threshold) for threshold in thresholds] for values in X.T]
    column, index = divmod(int(np.argmin(table)), len(thresholds))
    return column, thresholds[index]


def _draw_untied_case(rng: Generator, n: int, d: int, column: int, index: int) -> tuple[Any, ...]:
    """Return a case with no ties, whose best split is `column` and threshold number `index` of
    five.
    """
    while True:
        X = rng.uniform(-3, 3, (n, d))
        thresholds = rng.permutation(np.arange(-2, 3) + rng.uniform(-0.3, 0.3, 5)).round(2).tolist()
        y = ((X[:, column] > thresholds[index]) ^ (rng.random(n) < 0.15)).astype(int)
        scores = [split_impurity(values, y, cut) for values in X.T for cut in thresholds]
        gaps = np.diff(np.sort(scores))
        if np.argmin(scores) == 5 * column + index and gaps[0] > 1e-3 and gaps.min() > 1e-9:
            return X, y, thresholds


def _draw_near_tie_case(rng: Generator, *sides: tuple[int, int]) -> tuple[Any, ...]:
    """Return a case of 12 columns and 12 thresholds, of which only the last threshold splits.

    There are 100 points of each class. Each entry of `sides` gives the number of zeros and ones
    above that threshold in one of the last columns.
    """
    cut = float(rng.integers(-9, 10))
    y = np.repeat([0, 1], 100)
    X = np.full((200, 12), cut - 0.5)
    for column, (zeros, ones) in enumerate(sides, start=-len(sides)):
        X[100 - zeros : 100 + ones, column] = cut + 0.5
    order = rng.permutation(200)
    return X[order], y[order], [cut + step for step in range(11, -1, -1)]


def generate_question_cases(rng: Generator) -> list[Group]:
    """Return grouped cases for `best_question`.

    Tied splits partition the points identically or score exactly 0 or 0.5, so that rounding error
    cannot decide a tie.
    """
    winners = [(71, 2, 1, 4), (83, 3, 0, 2), (97, 4, 3, 0), (79, 3, 1, 3), (59, 1, 0, 1)]
    typical = [_draw_untied_case(rng, *winner) for winner in winners]

    start = float(rng.integers(-9, 10))
    values = start + rng.permutation(8)
    y = (values > start + 3).astype(int)
    useless = np.full(8, start)
    in_one_gap = [start + offset for offset in (1.5, 3.5, 3.25, 3.75)]
    ties: Cases = [
        (np.column_stack([useless, values, values]), y, in_one_gap),
        # The later column is served by the earlier threshold.
        (np.column_stack([values, values + 20]), y, [start + 23.5, start + 3.5]),
    ]
    chequerboard = start + np.array([[0, 0], [0, 2], [2, 0], [2, 2]])
    uninformative: Cases = [
        (chequerboard, np.array([1, 0, 0, 1]), [start + 1]),
        (chequerboard, np.ones(4, dtype=int), [start + 1.5, start + 0.5]),
        # A threshold beyond every value is a question too, and here as good as any.
        (chequerboard, np.array([1, 0, 0, 1]), [start + 5, start + 1]),
        (chequerboard, np.array([1, 0, 0, 0]), [start - 1]),
        typical[0],  # so that always returning the first question earns nothing
    ]
    # The last column wins by 0.00003, and then by being perfect where the one before nearly is.
    narrow = [
        _draw_near_tie_case(rng, (30, 70), (31, 71)),
        _draw_near_tie_case(rng, (1, 100), (0, 100)),
    ]
    return [
        Group("typical input", typical, weight=12),
        Group("ties", ties),
        Group("a narrow win among many questions", narrow),
        Group("no question helps", uninformative),
    ]


def generate_question_examples(rng: Generator) -> Cases:
    """Return four-point examples. Only perfect splits tie, since rounding could decide others."""
    cases: Cases = [(np.array([[1.0], [3.0]]), np.array([1, 1]), [2.0])]
    for _ in range(40):
        X = 2.0 * np.column_stack([rng.permutation(4), rng.permutation(4)])
        y = rng.permutation([0, 0, 1, 1])
        thresholds = rng.permutation([1.0, 2.5, 3.5, 5.0])[:3].tolist()
        scores = sorted(split_impurity(values, y, cut) for values in X.T for cut in thresholds)
        if scores[0] == 0 or scores[1] - scores[0] > 1e-3:
            cases.append((X, y, thresholds))
    return cases


def naive_bayes_log_odds(X_train: Array, y_train: Array, X: Array) -> Array:
    """Return the Gaussian naive Bayes log-odds of class 1 for each row of `X`."""
    return classifiers.score_with_naive_bayes(X_train, y_train, X)


def generate_log_odds_cases(rng: Generator) -> list[Group]:
    """Return grouped `(X_train, y_train, X)` cases for `naive_bayes_log_odds`."""

    def make_case(zeros: int, ones: int, d: int, m: int) -> tuple[Array, Array, Array]:
        """Return small, unequal classes, which expose a missing prior or a wrong divisor."""
        y = rng.permutation([0] * zeros + [1] * ones)
        means, spreads = rng.normal(size=(2, d)), rng.uniform(0.7, 2, (2, d))
        X_train = rng.normal(means[y], spreads[y])
        # Moderate odds keep a route through probabilities as exact as one through logarithms.
        pool = rng.normal(X_train.mean(axis=0), X_train.std(axis=0), (200, d))
        moderate = abs(classifiers.score_with_naive_bayes(X_train, y, pool)) < 12
        return X_train, y, pool[moderate][:m]

    def make_low_variance_case(unit: float) -> tuple[Array, Array, Array]:
        """Return a case scaled by `unit`, where class 1 barely varies in the first feature."""
        X_train, y, X = make_case(11, 13, 2, 2)
        centre = X_train[y == 0, 0].mean()
        X_train[y == 1, 0] = rng.normal(centre, 0.003, 13)
        # One deviation from the mean, a harmless 1e-9 added to the variance has the least effect.
        X[:, 0] = X_train[y == 1, 0].mean() + X_train[y == 1, 0].std() * np.array([-1, 1])
        return unit * X_train, y, unit * X

    X_train, y, X = make_case(14, 9, 2, 4)
    X[2:] += rng.uniform(200, 300, 2)
    rows, labels, new_rows = make_case(12, 10, 2, 3)
    integer_case = np.rint(20 * rows).astype(int), labels, np.rint(20 * new_rows).astype(int)
    return [
        Group(
            "typical input",
            [make_case(18, 7, 2, 9), make_case(8, 21, 4, 4), make_case(9, 13, 3, 5)],
            weight=9,
        ),
        Group("a single row or feature", [make_case(12, 9, 1, 6), make_case(10, 15, 3, 1)]),
        Group("far from the training data", [(X_train, y, X)]),
        Group("tiny or huge variances", [make_low_variance_case(1), make_low_variance_case(1e4)]),
        Group("integers", [integer_case]),
    ]


def generate_log_odds_examples(rng: Generator) -> Cases:
    """Return examples with two points of class 0, three of class 1 and no zero variance."""
    cases: Cases = []
    for d, m, shift in [(1, 2, 0), (1, 1, 0), (2, 2, 0), (2, 1, 0), (1, 2, 200)]:
        X_train = np.column_stack([rng.permutation(9)[:5] for _ in range(d)]).astype(float)
        X = shift + rng.integers(2, 7, (m, d)).astype(float)
        cases.append((X_train, np.array([0, 0, 1, 1, 1]), X))
    return cases


def diagonal_feature(X: Array) -> Array:
    """Return x1 + x2 for each row of `X`."""
    return np.asarray(X @ [1.0, 1.0])


def ring_feature(X: Array) -> Array:
    """Return the distance of each row of `X` from the origin."""
    return np.asarray(np.abs(X @ [1, 1j]))
