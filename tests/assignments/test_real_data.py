"""ps5's reference against scikit-learn, and its prose against what its own cells compute."""

import contextlib
import io
import itertools
import re
import warnings
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from autograder.checks.references import list_known_answers
from solutions.reference import real_data as ref
from solutions.reference.real_data import keys, mistakes, own_data, secret
from tests.assignments.notebooks import (
    get_curves,
    list_cases,
    list_parameter_sets,
    run_notebook,
)

NAME = "ps5-real-data"
FUNCTIONS = [
    *("RidgeRegressor", "make_folds", "cross_validate", "choose_alpha", "plot_weights"),
    *("best_columns", "project", "honest_errors", "final_model"),
]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nb():
    return run_notebook(NAME)


@pytest.fixture(scope="module")
def contest(nb):
    """The printed table as {method: (alpha, validated, test, non-zero)}, and the lines below it."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, patch.object(plt, "show"):
        nb.contest()
    plt.close("all")
    lines = printed.getvalue().splitlines()
    rows = {line[:14].strip(): list(map(int, line[14:].split()[:4])) for line in lines[1:4]}
    return rows, "\n".join(lines[4:])


def quotes_numbers(text, *numbers, decimals=2):
    """Return whether `text` quotes each of `numbers`."""
    quoted = re.findall(r"-?\d+(?:\.\d+)?", text.replace("−", "-"))
    return {f"{number:.{decimals}f}" for number in numbers} <= set(quoted)


def passes_visible_test(nb, name, answer):
    try:
        with warnings.catch_warnings(action="ignore"):
            exec(nb.text[f"{name}-visible"], vars(nb) | {name: answer})
    except AssertionError, ValueError:
        return False
    finally:
        plt.close("all")
    return True


@pytest.mark.parametrize("name", FUNCTIONS)
def test_visible_check_passes_right_answers_and_stops_every_wrong_result(nb, name):
    right_but_against_the_rules = {mistakes.WrapsScikitLearn, mistakes.loop_over_columns}
    known = list_known_answers(getattr(ref, name))
    assert len(known) >= 8
    for known_answer in known:
        is_right = known_answer.hint is None or known_answer.function in right_but_against_the_rules
        assert passes_visible_test(nb, name, known_answer.function) == is_right, (
            known_answer.function.__name__
        )


def test_reference_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    for alpha, X, y, X_new in list_cases(ref.generate_ridge_cases(rng)):
        expected = make_pipeline(StandardScaler(), Ridge(alpha)).fit(X, y)
        assert_allclose(ref.RidgeRegressor(alpha).fit(X, y).predict(X_new), expected.predict(X_new))
    (X, y, _), m = ref.generate_column_cases(rng)[0].cases[1], 4
    assert set(ref.best_columns(X, y, m)) == set(SelectKBest(k=m).fit(X, y).get_support(True))
    for X, X_new, m in list_cases(ref.generate_projection_cases(rng)):
        assert_allclose(abs(ref.project(X, X_new, m)), abs(PCA(m).fit(X).transform(X_new)))


def test_data_is_as_described(nb):
    assert nb.diabetes.data.shape == (442, 10)
    assert (nb.X_WIDE.shape, len(nb.TEST)) == ((100, 65), 342)
    assert not set(nb.TRAIN) & set(nb.TEST)
    assert nb.cancer.data.shape == (569, 30)
    assert list(nb.cancer.target_names) == ["malignant", "benign"]
    assert quotes_numbers(nb.text["cancer-text"], *np.bincount(nb.cancer.target), decimals=0)
    correlations = np.corrcoef(nb.cancer.data.T, nb.cancer.target)
    assert np.count_nonzero(abs(correlations[-1, :-1]) > 0.25) >= 25
    assert correlations[0, 3] > 0.95  # radius and area


def test_wide_table_more_than_halves_the_training_error(nb):
    ten, wide = (
        nb.mse(LinearRegression().fit(X, nb.Y).predict(X), nb.Y) for X in (nb.X_TEN, nb.X_WIDE)
    )
    assert wide < ten / 2


def test_tiny_alpha_loses_to_the_mean_label_and_single_folds_disagree(nb):
    mean, tiny, large = (
        ref.cross_validate(method, nb.X_WIDE, nb.Y, nb.FOLDS) for method in nb.METHODS.values()
    )
    assert tiny.mean() > 1.3 * mean.mean() > 1.3**2 * large.mean()
    assert all(errors.max() > 1.4 * errors.min() for errors in (mean, tiny, large))


def test_errors_against_alpha_are_as_described(nb):
    curves = get_curves(nb.axes["alpha-curve-plot"][0])
    training, validated = curves["training"], curves["cross-validated"]
    assert (np.diff(training) > 0).all()
    assert validated[0] > 5 * training[0]
    assert validated.min() < 0.75 * min(validated[0], validated[-1])
    assert [training[-1], validated[-1]] == approx([nb.Y.var()] * 2, rel=0.05)


def test_weights_by_hand_are_what_the_two_methods_find():
    noise = np.random.default_rng(0).normal(size=(100, 3))
    Z = 10 * np.linalg.qr(noise - noise.mean(axis=0))[0]
    for columns in list_parameter_sets(NAME, "shrunk_weights"):
        y, key = 50 + Z @ columns.c, keys.make_shrunk_weights_key(columns)
        assert ref.RidgeRegressor(columns.ridge_alpha).fit(Z, y).coef_ == approx(
            key["ridge"].expected
        )
        assert Lasso(columns.lasso_alpha).fit(Z, y).coef_ == approx(key["lasso"].expected)
        assert sorted(np.sign(key["lasso"].expected)) == [-1, 0, 1]


def test_most_students_gaps_are_within_two_standard_errors_and_pairing_helps():
    is_within, is_narrower = [], []
    for study in list_parameter_sets(NAME, "fold_gap"):
        gap, error = own_data.make_fold_gap_key(study).values()
        [unpaired] = [value for hint, value in error.mistakes.items() if "independent" in hint]
        is_within.append(abs(gap.expected) < 2 * error.expected)
        is_narrower.append(error.expected < unpaired)
    assert np.mean(is_within) > 0.6
    assert np.mean(is_narrower) > 0.9


def test_component_spread_key_agrees_with_scikit_learn():
    for table in list_parameter_sets(NAME, "component_spread")[:4]:
        X_train, X_new = own_data.draw_cancer_rows(table.sample)
        model = make_pipeline(StandardScaler(), PCA(table.component)).fit(X_train)
        spreads = [model.transform(X)[:, -1].std() for X in (X_train, X_new)]
        assert spreads == approx(
            [key.expected for key in own_data.make_component_spread_key(table).values()]
        )


def test_winning_count_scores_worse_on_new_rows():
    for study in list_parameter_sets(NAME, "best_of_many"):
        lowest, new = (key.expected for key in own_data.make_best_of_many_key(study).values())
        assert lowest < new


def test_shuffled_folds_flatter_the_score_of_grouped_rows():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 4)
    X, y = rng.normal(size=(60, 5))[patients] + rng.normal(0, 0.1, (240, 5)), patients % 2
    shuffled, grouped = (
        ref.cross_validate(ref.nearest_neighbour, X, y, folds).mean()
        for folds in (ref.make_folds(240, 5, rng), patients % 5)
    )
    assert shuffled < 0.1 < 0.35 < grouped


def test_paths_are_as_described(nb):
    ridge, lasso = (
        np.array([get_curves(ax)[name] for name in nb.NAMES]) for ax in nb.axes["paths-plot"]
    )
    assert ridge.all()
    assert abs(ridge[:, -1]).max() < 0.02 * abs(ridge).max()
    assert not lasso[:, -1].any()
    last_two = np.argsort(np.count_nonzero(lasso, axis=1))[-2:]
    assert {nb.NAMES[j] for j in last_two} == {"bmi", "s5"}
    s3_signs = np.sign(lasso[nb.NAMES.index("s3")])
    assert [sign for sign, _ in itertools.groupby(s3_signs)] == [1, 0, -1, 0]
    for path in (ridge, lasso):
        assert (abs(path).max(axis=1) > abs(path[:, 0]) + 3).any()


def test_method_comparison_gives_solution_numbers(nb, contest):
    rows, summary = contest
    assert quotes_numbers(nb.text["two_penalties"], *(row[2] for row in rows.values()), decimals=0)
    assert f"only {rows['lasso, wide'][3]} columns" in nb.text["two_penalties"]
    for column in (1, 2):
        assert (
            rows["ridge, ten"][column] < rows["lasso, wide"][column] < rows["ridge, wide"][column]
        )
    (lasso_gap, lasso_error), (ten_gap, ten_error) = differences = np.array(
        re.findall(r"(\d+) ± (\d+)", summary), dtype=int
    )
    assert quotes_numbers(nb.text["two_penalties"], *differences.ravel(), decimals=0)
    assert lasso_gap / lasso_error < 2 < ten_gap / ten_error
    assert "s3" not in summary
    assert "bmi, bp, s5" in summary
    with_s3 = np.corrcoef(nb.X_TEN.T, nb.Y)[nb.NAMES.index("s3")]
    assert quotes_numbers(
        nb.text["penalties-text"], *with_s3[[-1, nb.NAMES.index("bmi"), nb.NAMES.index("s5")]]
    )


def test_other_patients_make_the_lasso_keep_s3(nb):
    X, y = load_diabetes(return_X_y=True)
    studies = [np.random.default_rng(seed).permutation(442)[:100] for seed in range(1, 11)]
    assert sum(nb.lasso_model(8).fit(X[rows], y[rows])[-1].coef_[6] != 0 for rows in studies) >= 3


def test_ridge_wins_when_every_column_carries_a_little(nb):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1100, 65))
    y = X @ rng.choice([-5, 5], 65) + rng.normal(0, 40, 1100)
    ridge, lasso = (
        min(nb.mse(method(X[:100], y[:100], X[100:], alpha), y[100:]) for alpha in alphas)
        for method, alphas in [(nb.ridge, nb.RIDGE_ALPHAS), (nb.lasso, nb.LASSO_ALPHAS)]
    )
    assert ridge < 0.95 * lasso


def test_selection_has_a_plateau(nb):
    accuracy = dict(nb.axes["selection-plot"][0].lines[0].get_xydata())
    plateau = [accuracy[m] for m in (4, 8, 15, 30)]
    assert np.ptp(plateau) < 0.015
    assert accuracy[330] + 0.03 < accuracy[1] < min(plateau) - 0.03
    assert accuracy[60] < min(plateau) - 0.02


def test_only_first_component_correlates_with_label(nb):
    X_train, _, X_test, y_test = nb.noisy_split(0)
    first, second = abs(np.corrcoef(ref.project(X_train, X_test, 2).T, y_test)[-1, :2])
    assert first > 0.7 > 0.3 > second


def test_which_methods_notice_a_rotation_or_a_change_of_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4))
    y = X @ [3, -2, 1, 0] + rng.normal(size=80)
    methods = [
        LinearRegression(),
        Ridge(10),
        Lasso(0.5),
        DecisionTreeRegressor(max_depth=3, random_state=0),
        KNeighborsRegressor(5),
        KNeighborsRegressor(5, p=1),
    ]
    changes = {
        "rotation": np.linalg.qr(rng.normal(size=(4, 4)))[0],
        "units": np.diag([1e3, 1, 1, 1]),
    }
    for change, matrix in changes.items():
        same = [
            letter
            for letter, model in zip("abcdef", methods, strict=True)
            if np.allclose(*(model.fit(Z[:60], y[:60]).predict(Z[60:]) for Z in (X, X @ matrix)))
        ]
        assert same == keys.UNCHANGED_BY[change].must
        assert sorted([*same, *keys.UNCHANGED_BY[change].wrong]) == list("abcdef")


def test_noise_hurts_neighbours_and_rotation_hurts_trees(nb):
    table = dict(zip(nb.CLASSIFIERS, nb.accuracy_table, strict=True))
    quoted = [float(number) for number in re.findall(r"0\.\d\d", nb.text["forest-question"])]
    assert quoted == approx([*table["1-NN"], *table["forest of 50 trees"]], abs=0.01)
    for name in ("1-NN", "1-NN, 5 components", "logistic regression"):
        assert table[name][2] == approx(table[name][1], abs=0.003)
    for name in ("1-NN, 15 best columns", "one tree", "forest of 50 trees"):
        plain, noisy, rotated = table[name]
        assert plain - noisy < 0.04 < 0.1 < noisy - rotated


def test_leaky_estimate_is_optimistic_and_nested_estimate_is_not(nb):
    curves = get_curves(nb.axes["leak-plot"][0])
    honest, leaky = curves["columns chosen in each fold"], curves["columns chosen first"]
    assert leaky.max() < 0.35
    assert honest.min() < 0.5 < honest.max()
    assert honest.mean() == approx(0.5, abs=0.04)


def test_leak_in_widening_is_slight(nb):
    def fit_predict_without_leak(X_train, y_train, X_new):
        widen = make_pipeline(StandardScaler(), nb.PolynomialFeatures(2, include_bias=False))
        return nb.ridge(widen.fit_transform(X_train), y_train, widen.transform(X_new), 100)

    outside = ref.cross_validate(nb.METHODS["alpha = 100"], nb.X_WIDE, nb.Y, nb.FOLDS)
    honest = ref.cross_validate(fit_predict_without_leak, nb.X_TEN, nb.Y, nb.FOLDS)
    assert outside.mean() == approx(honest.mean(), rel=0.02)


def test_which_practices_leak():
    """On pure noise with even classes, every honest error rate is 0.5."""

    def compute_error(X, y, rng, method=ref.nearest_neighbour):
        return ref.cross_validate(method, X, y, ref.make_folds(len(y), 4, rng)).mean()

    def compute_reported_errors(rng):
        X, y = rng.lognormal(size=(40, 200)), np.arange(40) % 2

        def fit_predict_tuned(X_train, y_train, X_new):
            best = [np.argmin([compute_error(X_train[:, [j]], y_train, rng) for j in range(5)])]
            return ref.nearest_neighbour(X_train[:, best], y_train, X_new[:, best])

        copied = np.repeat(np.arange(40), 1 + 4 * y)
        scans = np.repeat(X, 4, axis=0) + rng.normal(0, 0.01, (160, 200))
        preparing = [
            compute_error(X[copied, :5], y[copied], rng),
            compute_error(np.log(X), y, rng),
            compute_error(X[:, 10:], y, rng),
            compute_error(scans, np.repeat(y, 4), rng),
        ]
        reporting = [
            compute_error(X, y, rng, fit_predict_tuned),
            min(compute_error(X[:, [j]], y, rng) for j in range(200)),
            compute_error(np.column_stack([X[:, 0], 10 * y]), y, rng),
            np.mean([compute_error(X, y, rng) for _ in range(10)]),
        ]
        return preparing, reporting

    means = np.mean(
        [compute_reported_errors(np.random.default_rng(seed)) for seed in range(10)], axis=0
    )
    for key, errors in zip(keys.LEAKS.values(), means, strict=True):
        by_letter = dict(zip("abcd", errors, strict=True))
        assert all(by_letter[letter] < 0.3 for letter in key.must)
        assert all(by_letter[letter] > 0.45 for letter in key.wrong)


@pytest.mark.parametrize("mixed", [False, True])
def test_practice_rounds_are_made_like_the_secret_ones(nb, mixed):
    expected = secret.draw_round(np.random.default_rng(5), mixed)
    for practice, graded in zip(nb.practice_round(5, mixed), expected, strict=True):
        assert_allclose(practice, graded, rtol=1e-6, atol=1e-8)
    assert nb.PRACTICE_ACCURACY > secret.MIN_ACCURACY + 0.02


def test_model_fitted_beforehand_is_useless(nb):
    fitted = nb.final_model(*nb.practice_round(0)[:2])
    rounds = [secret.draw_round(np.random.default_rng(seed), False) for seed in range(1, 7)]
    assert max(fitted.score(X_test, y_test) for *_, X_test, y_test in rounds) < 0.75


def test_final_exercise_needs_both_remedies(nb):
    def compute_worse_mean(final_model):
        """Return the mean accuracy in the kind of round that suits `final_model` less."""
        rng = np.random.default_rng(0)
        return min(
            np.mean([secret.measure_accuracy(final_model, rng, mixed) for _ in range(2)])
            for mixed in (False, True)
        )

    for final_model in (nb.final_model, ref.final_model):
        assert compute_worse_mean(final_model) > secret.MIN_ACCURACY + 0.03
    for final_model in (
        mistakes.fit_bare_tree,
        mistakes.always_select_columns,
        mistakes.always_combine_columns,
        nb.RandomForestClassifier(30, random_state=0).fit,
        make_pipeline(StandardScaler(), nb.LogisticRegression()).fit,
    ):
        assert compute_worse_mean(final_model) < secret.MIN_ACCURACY - 0.04


def test_notebooks_nearest_neighbour_is_the_references(nb):
    X, y, *_ = list_cases(ref.generate_leakage_cases(np.random.default_rng(0)))[0]
    arguments = X[:30], y[:30], X[30:]
    assert_array_equal(nb.nearest_neighbour(*arguments), ref.nearest_neighbour(*arguments))
