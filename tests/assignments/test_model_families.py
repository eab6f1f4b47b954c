"""ps2's reference against scikit-learn, and its prose against what its own cells compute."""

import re
from itertools import product
from statistics import NormalDist

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.optimize import linprog
from sklearn.ensemble import GradientBoostingClassifier

from solutions.reference import model_families as ref
from solutions.reference.model_families import classifiers, keys, own_data
from tests.assignments.notebooks import (
    list_cases,
    list_parameter_sets,
    run_notebook,
)

NAME = "ps2-model-families"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nb():
    return run_notebook(NAME)


def test_each_statement_is_true_of_its_family_alone(nb):
    """A statement is ruled out for a family by one counter-example among a few noisy samples."""

    def find_true_statements(family, rng):
        X = rng.normal(size=(200, 2))
        y = (X[:, 0] + X[:, 1] ** 2 + rng.normal(0, 0.7, 200) > 1).astype(int)
        model = nb.make_model(family).fit(X, y)
        shuffled = X.copy()
        shuffled[y == 1, 0] = rng.permutation(X[y == 1, 0])
        cubed = X ** [3, 1]
        starts, ends = rng.normal(0, 2, (2, 2000, 2))
        start, end, middle = (model.predict(rows) for rows in (starts, ends, (starts + ends) / 2))
        # For these queries, the lone point at (-6, 6) is the farthest of all.
        queries = rng.uniform([0, -2], [2, 0], (3000, 2))
        with_lone = np.vstack([X, [-6, 6]])
        one, other = (nb.make_model(family).fit(with_lone, [*y, label]) for label in (0, 1))
        holds = {
            "a": nb.make_model(family).fit(shuffled, y).predict(starts) == start,
            "b": (middle == start)[start == end],
            "c": model.predict(X) == y,
            "d": one.predict(queries) == other.predict(queries),
            "e": nb.make_model(family).fit(cubed, y).predict(cubed) == model.predict(X),
        }
        return {letter for letter, agree in holds.items() if agree.all()}

    for family, key in keys.BIASES.items():
        always = set("abcde")
        for seed in range(12):
            always &= find_true_statements(family, np.random.default_rng(seed))
        assert always == {key.must}


def test_rules_are_strict():
    X = np.array([[1, 1], [-1, -1], [-1, 1], [1, -1], [0, 1], [0, 0], [10, 3], [10, 3.01]])
    assert_array_equal(ref.rule_labels(X, "quadrant"), [1, 0, 0, 0, 0, 0, 1, 1])
    assert_array_equal(ref.rule_labels(X, "same_sign"), [1, 1, 0, 0, 0, 0, 1, 1])
    assert_array_equal(ref.rule_labels(X, "slanted"), [1, 0, 1, 0, 1, 0, 0, 1])


def test_class_one_fractions(nb):
    fractions = [np.mean([nb.rule_split(rule, seed)[3] for seed in range(10)]) for rule in nb.RULES]
    assert fractions == approx([0.25, 0.5, 0.5], abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_numpy_models_agree_with_scikit_learn_on_every_hidden_point(nb, seed):
    for family, splits in list_cases(ref.generate_split_cases(np.random.default_rng(seed))):
        for X, y, X_test, _ in splits:
            actual = classifiers.SCORE_FUNCTIONS[family](X, y, X_test) > 0
            assert_array_equal(actual, nb.make_model(family).fit(X, y).predict(X_test))


def test_score_table_agrees_with_solution(nb):
    means = {
        rule: {family: np.mean(scores) for family, scores in row.items()}
        for rule, row in nb.rule_scores.items()
    }
    assert min(means["quadrant"], key=means["quadrant"].get) == "linear"
    assert [means["same_sign"][f] for f in ("linear", "naive_bayes")] == approx([0.5] * 2, abs=0.04)
    slanted = means["slanted"]
    assert min(slanted, key=slanted.get) == "naive_bayes"
    assert 0 < slanted["linear"] - slanted["tree"] < 0.04


def test_grid_and_the_impurities_show_the_split_on_which_the_tree_fails(nb):
    scores = nb.rule_scores["same_sign"]["tree"]
    assert np.median(scores) > 0.9 and nb.SEEDS[np.argmin(scores)] == 9
    assert nb.axes["boundaries"][4].get_title() == "tree on same_sign\ntest accuracy 0.53"

    quadrant, same_sign, slanted = nb.axes["impurity-figure"]
    depths = [
        np.ptp([line.get_ydata() for line in ax.lines[:2]]) for ax in (quadrant, slanted, same_sign)
    ]
    assert min(depths[:2]) > 0.1 and depths[2] < 0.025
    X, y, _, _ = nb.rule_split("same_sign", seed=9)
    tree = nb.make_model("tree").fit(X, y).tree_
    [chosen] = same_sign.lines[2].get_xdata()
    assert_array_equal(X[:, 0] > chosen, X[:, tree.feature[0]] > tree.threshold[0])
    assert (X[:, 0] > chosen).sum() < 10


@pytest.mark.parametrize("seed", range(5))
def test_best_question_is_as_pure_as_scikit_learns(nb, seed):
    X, y, _, _ = nb.rule_split("slanted", seed)
    tree = nb.DecisionTreeClassifier(max_depth=1).fit(X[:40], y[:40]).tree_
    expected = np.average(tree.impurity[1:], weights=tree.n_node_samples[1:])
    column, threshold = ref.best_question(X[:40], y[:40], X[:40].ravel())
    assert ref.split_impurity(X[:40, column], y[:40], threshold) == approx(expected)


def evaluate_rule(text, x1, x2):
    """Return the label of each point under the rule that the LaTeX `text` shows to students."""
    code = re.sub(r"(\d) (?=x|\\lvert)", r"\1 * ", text)
    for latex, python in [("$", ""), ("_", ""), ("^", "**"), (r"\lvert", "abs("), (r"\rvert", ")")]:
        code = code.replace(latex, python)
    holds = eval(f"lambda x1, x2: {code}")
    return np.vectorize(holds)(x1, x2)


def is_linearly_separable(features, labels):
    design = np.column_stack([np.ones(labels.size), *map(np.ravel, features)])
    signed = np.where(labels.reshape(-1, 1), -design, design)
    return linprog(
        np.zeros(design.shape[1]), signed, -np.ones(labels.size), bounds=(None, None)
    ).success


def can_tree_draw(labels, depth):
    """Return whether `depth` questions in a row can draw the grid `labels`."""
    if labels.all() or not labels.any():
        return True
    for grid in (labels, labels.T) if depth else ():
        edges = 1 + np.flatnonzero((grid[1:] != grid[:-1]).any(axis=1))
        if len(edges) >= 2**depth:
            return False
        if any(all(can_tree_draw(side, depth - 1) for side in np.split(grid, [e])) for e in edges):
            return True
    return False


@pytest.mark.parametrize(
    ("shape", "text"),
    [(shape, text) for group in keys.RULE_GROUPS for shape in group for text in group[shape]],
)
def test_each_rule_can_be_drawn_by_the_families_in_its_key(shape, text):
    # The two axes have unrelated steps, so that no grid point lies on a boundary.
    x1, x2 = np.meshgrid(np.linspace(-2.99, 2.983, 59), np.linspace(-2.977, 2.991, 61))
    labels = evaluate_rule(text, x1, x2)
    can_draw = {
        "tree": can_tree_draw(labels, depth=4),
        "linear": is_linearly_separable([x1, x2], labels),
        "naive_bayes": is_linearly_separable([x1, x2, x1**2, x2**2], labels),
    }
    families = [family for family in can_draw if can_draw[family]]
    assert keys.CAN_DRAW[shape].grade_answer(families or "none", 1).passed


@pytest.mark.parametrize(
    ("holds", "means", "spreads"),
    [
        (lambda x1, x2: x2 > 2 * x1 + 1, [[2, 0], [-2, 2]], [[1, 1], [1, 1]]),
        (lambda x1, x2: abs(x1) < 1, [[0, 0], [0, 0]], [[2, 1], [1, 1]]),
        (lambda x1, x2: abs(x2) > abs(x1), [[0, 0], [0, 0]], [[2, 1], [1, 2]]),
    ],
)
def test_means_and_variances_give_a_line_a_stripe_and_an_hourglass(holds, means, spreads):
    corners = np.array(list(product([-1, 1], repeat=2)))
    X_train = np.vstack([mean + corners * s for mean, s in zip(means, spreads, strict=True)])
    X = np.random.default_rng(0).uniform(-3, 3, (2000, 2))
    odds = ref.naive_bayes_log_odds(X_train, np.repeat([0, 1], 4), X)
    # Any prior will do, so the classes need only be apart in log-odds.
    assert odds[holds(*X.T)].min() > odds[~holds(*X.T)].max()


def test_by_hand_keys_match_naive_bayes_on_data_with_those_moments():
    for p in list_parameter_sets(NAME, "bayes_by_hand"):
        log_odds, boundary = keys.make_bayes_by_hand_key(p).values()
        y = np.repeat([0, 1], p.counts)
        x = np.take(p.means, y) + p.variance**0.5 * np.resize([-1, 1], len(y))
        actual = ref.naive_bayes_log_odds(np.c_[x], y, np.c_[[p.query, boundary.expected]])
        assert actual == approx([log_odds.expected, 0], abs=1e-9)


def test_greed_loses_on_every_students_chequerboard():
    for p in list_parameter_sets(NAME, "own_tree"):
        X, y = own_data.make_chequerboard(p.sample)
        first, greedy, planned = (key.expected for key in own_data.make_own_tree_key(p).values())
        assert ref.best_question(X, y, own_data.THRESHOLDS)[0] == 2
        assert ref.split_impurity(X[:, 0], y, 0) > first
        assert 2 * planned < greedy and first - greedy < 0.07


def test_copies_make_naive_bayes_overconfident_on_every_students_sample(nb):
    for p in list_parameter_sets(NAME, "own_copies"):
        X, y, X_test, y_test = own_data.make_clouds(p.sample)
        plain, copied, accuracy = (key.expected for key in own_data.make_own_copies_key(p).values())
        model = nb.GaussianNB().fit(X, y)
        assert model.predict_proba(X_test).max(axis=1).mean() == approx(plain)
        assert model.score(X_test, y_test) == approx(plain, abs=0.03)
        assert accuracy < model.score(X_test, y_test) and copied > plain


def test_sum_of_one_question_trees_fails_only_on_same_sign(nb):
    scores = []
    for rule in nb.RULES:
        X, y, X_test, y_test = nb.rule_split(rule, seed=0)
        boosted = GradientBoostingClassifier(max_depth=1, learning_rate=1, n_estimators=50)
        scores.append(boosted.fit(X_test, y_test).score(X, y))
    assert sorted(scores)[0] < 0.65 and sorted(scores)[1] > 0.95
    assert "abc"[np.argmin(scores)] == keys.CONCEPTS["inductive_bias"].must


def test_log_odds_match_scikit_learn(nb):
    for X_train, y_train, X in list_cases(ref.generate_log_odds_cases(np.random.default_rng(0))):
        zero, one = nb.GaussianNB(var_smoothing=0).fit(X_train, y_train).predict_log_proba(X).T
        assert_allclose(ref.naive_bayes_log_odds(X_train, y_train, X), one - zero, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_naive_bayes_draws_a_loop_between_the_rings(nb, seed):
    X, y = nb.make_data("rings", 200, seed)
    for label, spread in [(0, 0.7), (1, 0.35)]:
        assert X[y == label].mean(axis=0) == approx([0, 0], abs=0.04)
        assert X[y == label].std(axis=0) == approx([spread, spread], abs=0.04)
    angles = np.linspace(0, 2 * np.pi, 50)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    assert (ref.naive_bayes_log_odds(X, y, 0.5 * circle) > 0).all()
    assert (ref.naive_bayes_log_odds(X, y, circle) < 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_naive_bayes_has_no_interaction_and_small_log_odds_on_same_sign(nb, seed):
    X, y, X_test, _ = nb.rule_split("same_sign", seed)
    corners = ref.naive_bayes_log_odds(X, y, np.array([[2, 2], [-1, -1], [2, -1], [-1, 2]]))
    assert corners[:2].sum() == approx(corners[2:].sum())
    assert np.median(abs(ref.naive_bayes_log_odds(X, y, X_test))) < 0.4


@pytest.mark.parametrize(("n", "seed"), [(200, 0), (200, 1), (200, 2), (20_000, 0)])
def test_naive_bayes_is_confident_but_too_flat_on_the_slanted_rule(n, seed):
    X = np.random.default_rng(seed).uniform(-3, 3, (n, 2))
    y = ref.rule_labels(X, "slanted")
    heights = np.linspace(-2, 2, 401)

    def find_boundary_height(x1):
        odds = ref.naive_bayes_log_odds(X, y, np.column_stack([np.full(401, x1), heights]))
        return heights[np.argmin(abs(odds))]

    assert abs(find_boundary_height(3) - find_boundary_height(-3)) / 6 < 0.15
    assert np.median(abs(ref.naive_bayes_log_odds(X, y, X))) > 3
    assert all(np.corrcoef(X[y == label].T)[0, 1] > 0.1 for label in (0, 1))


def test_naive_bayes_can_slant_when_features_are_independent_within_a_class():
    cloud = np.array(list(product([-1, 1], repeat=2)))
    shift = np.array([-0.3, 1])
    X, y = np.vstack([cloud - shift, cloud + shift]), np.repeat([0, 1], 4)
    on_the_line = np.array([[-2, -0.6], [1, 0.3], [3, 0.9]])
    assert ref.naive_bayes_log_odds(X, y, on_the_line) == approx([0, 0, 0])


def test_scoreboard(nb):
    scores = np.asarray(nb.axes["scoreboard"][4].images[0].get_array())
    expected = [
        [0.916, 0.991, 0.965, 0.976],
        [0.855, 0.863, 0.930, 0.855],
        [0.948, 0.484, 0.990, 0.979],
        [0.832, 0.860, 0.852, 0.855],
    ]
    assert_allclose(scores, expected, atol=5e-4)
    line, _, rings, blobs = scores
    assert len(set(scores.argmax(axis=1))) > 1
    assert line.argmax() == rings.argmin() and nb.FAMILIES[line.argmin()] == "tree"
    best_possible = NormalDist().cdf(np.hypot(1, 0.5))
    assert best_possible == approx(0.868, abs=5e-4)
    assert (best_possible - blobs < 0.04).all() and np.ptp(np.sort(blobs)[1:]) < 0.01


def test_blobs_winner_changes_with_the_sample(nb):
    splits = [nb.data_split("blobs", seed=seed) for seed in range(12)]
    winners = {max(nb.FAMILIES, key=lambda f: nb.mean_accuracy(f, [split])) for split in splits}
    assert len(winners) >= 3


@pytest.mark.parametrize(
    ("name", "feature", "floor"),
    [("line", ref.diagonal_feature, 0.985), ("rings", ref.ring_feature, 0.97)],
)
def test_one_question_on_the_right_feature_beats_four_levels(nb, name, feature, floor):
    for seed in range(10):
        X, y, X_test, y_test = split = nb.data_split(name, seed=seed)
        accuracy = np.mean(nb.one_question(feature, X, y)(X_test) == y_test)
        assert accuracy > max(floor, nb.mean_accuracy("tree", [split]))


def test_engineered_diagonal_figure(nb):
    assert nb.axes["feature-figure"][1].get_title().endswith("0.999")


@pytest.mark.parametrize(("family", "name"), keys.RISING_CASES + keys.FLAT_CASES)
def test_more_data_key(nb, family, name):
    def make_split(n, seed):
        if name in nb.DATA_SETS:
            return nb.data_split(name, n, seed)
        X = np.random.default_rng(seed).uniform(-3, 3, (n + 1000, 2))
        y = ref.rule_labels(X, name)
        return X[:n], y[:n], X[n:], y[n:]

    few, many = (
        nb.mean_accuracy(family, [make_split(n, seed) for seed in range(split_count)])
        for n, split_count in [(20, 25), (400, 6)]
    )
    trend = "rises" if many - few > 0.18 else "flat" if abs(many - few) < 0.07 else "unclear"
    assert trend == ("rises" if (family, name) in keys.RISING_CASES else "flat")


def test_more_data_figure_shows_other_cases_than_those_asked(nb):
    shown = {tuple(line.get_label().split(" on ")) for line in nb.axes["more-data-figure"][0].lines}
    assert len(shown) == 3 and shown.isdisjoint(keys.RISING_CASES + keys.FLAT_CASES)


@pytest.mark.parametrize("name", ["line", "moons", "rings", "blobs"])
def test_line_up_takes_the_least_slider_setting_with_noise(nb, monkeypatch, name):
    monkeypatch.setattr(plt, "show", lambda: None)
    nb.line_up(name, 20, noise_feature=True, seed=20)
    assert plt.gcf().get_suptitle().startswith(f"{name}: 20 training points, with a noise feature")
    assert [ax.get_title().split()[0] for ax in plt.gcf().axes] == nb.FAMILIES
    plt.close("all")


def test_unlimited_tree_is_perfect_in_training_and_worse_than_one_question(nb):
    training, test = (line.get_ydata() for line in nb.axes["depth-figure"][0].lines)
    assert training[-1] == 1
    assert test[-1] < min(test[:3]) - 0.02
