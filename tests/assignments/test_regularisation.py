"""ps4's reference against closed forms, and its prose against what its own cells compute."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from solutions.reference import bias_variance
from solutions.reference import regularisation as ref
from solutions.reference.regularisation import keys, own_data
from tests.assignments.notebooks import (
    U_EVAL,
    compute_exact_terms,
    get_curves,
    list_parameter_sets,
    run_notebook,
)

NAME = "ps4-regularisation"
EXACT = {
    0: (0, 0.8615),
    0.0001: (0.0003, 0.1142),
    0.001: (0.0009, 0.0917),
    0.01: (0.0097, 0.0708),
    0.1: (0.0386, 0.0544),
    1: (0.1572, 0.0376),
    10: (0.3133, 0.0225),
    100: (0.4197, 0.0132),
}


def compute_ridge_terms(n, degree, alpha):
    return np.array(compute_exact_terms(ref.ridge_predictions, n, degree, alpha))


def classify_effect(before, after):
    """The option of the levers question that describes a change in (bias², variance)."""
    bias, variance = np.subtract(after[:2], before[:2])
    if np.allclose([bias, variance], 0):
        return "d"
    if variance < 0 and abs(bias) < 0.1 * abs(variance):
        return "a"
    return {(False, True): "b", (True, False): "c"}[bias > 0, variance > 0]


pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nb():
    return run_notebook(
        NAME, {name: getattr(ref, name) for name in ("bagged_prediction", "boosted_prediction")}
    )


@pytest.mark.parametrize("alpha", EXACT)
def test_exact_terms_by_alpha(alpha):
    assert compute_ridge_terms(15, 12, alpha) == approx(EXACT[alpha], abs=5e-5)


def test_alpha_zero_is_least_squares_and_tiny_alpha_is_not():
    u_sets, y_sets, u_eval, degree, alpha = ref.generate_ridge_cases(np.random.default_rng(0))[
        1
    ].cases[0]
    least_squares = bias_variance.fit_predictions(u_sets, y_sets, u_eval, degree)
    assert_allclose(
        ref.ridge_predictions(u_sets, y_sets, u_eval, degree, alpha), least_squares, rtol=1e-9
    )
    assert ref.ridge_predictions(u_sets, y_sets, u_eval, degree, 1e-10) != approx(
        least_squares, rel=1e-4
    )


def test_intercept_is_not_penalised(nb):
    u, y = nb.sweep_sets
    fits, shifted = (ref.ridge_predictions(u, y + c, U_EVAL, 12, 10) for c in (0, 100))
    assert_allclose(shifted, fits + 100)
    flat = ref.ridge_predictions(u, y, U_EVAL, 12, 1e9)
    assert np.abs(flat - y.mean(axis=1, keepdims=True)).max() < 1e-6


def test_key_worked_by_hand():
    z = np.array([-1.0, -1, 1, 1])
    for points in list_parameter_sets(NAME, "ridge_by_hand"):
        y = np.array(points.y, dtype=float)
        slope, price, squared_error = (
            key.expected for key in keys.make_ridge_by_hand_key(points).values()
        )
        unpenalised, at_alpha, at_price = (
            ref.ridge_predictions(z[None], y[None], z, 1, a)[0] for a in (0, points.alpha, price)
        )
        assert [np.ptp(at_alpha) / 2, np.ptp(at_price) / 2] == approx([slope, points.target_slope])
        assert np.sum((unpenalised - y) ** 2) < np.sum((at_price - y) ** 2) == approx(squared_error)
        assert [10 * slope, price, squared_error] == approx(
            np.round([10 * slope, price, squared_error])
        )


def test_each_set_favours_its_own_degree_by_a_clear_margin():
    for seed in range(50):
        train, validation, test, degrees = ref.generate_selection_cases(
            np.random.default_rng(seed)
        )[0].cases[0]
        winners = set()
        for scored in (train, validation, test):
            errors = [ref.holdout_errors(train, scored, degree)[1] for degree in degrees]
            assert sorted(errors)[1] > 1.5 * min(errors)
            winners.add(np.argmin(errors))
        assert len(winners) == 3


def test_sixteen_balanced_sets_give_the_exact_table_on_any_seed(nb):
    assert_allclose(nb.alpha_table[:, :2], list(EXACT.values()), atol=5e-5)
    lowest = min(compute_ridge_terms(15, 12, alpha).sum() for alpha in np.geomspace(1e-3, 1, 30))
    assert nb.shown_alphas["the winner"] == 0.01
    assert compute_ridge_terms(15, 12, 0.01).sum() == approx(lowest, abs=1e-3)
    for seed in range(1, 5):
        sets = nb.balanced_sets(15, 16, seed)
        table = ref.alpha_sweep(*sets, U_EVAL, nb.TRUTH, 0.16, 12, nb.ALPHAS)
        assert_allclose(table, nb.alpha_table, atol=1e-8)


def test_penalty_narrows_the_band_and_moves_the_mean(nb):
    drawn = [
        ref.decompose(np.array(ax.collections[0].get_segments())[:, :, 1], nb.TRUTH, 0)[:2]
        for ax in nb.axes["winner-plot"]
    ]
    assert_allclose(drawn, [EXACT[alpha] for alpha in (0, 0.01, 100)], atol=5e-5)


def test_weights_are_large_without_penalty(nb):
    def get_bar_heights(cell):
        return [np.array([b.get_height() for b in ax.patches]) for ax in nb.axes[cell]]

    *_, one, another = get_bar_heights("weights-plot")
    for huge in (one, another):
        assert huge.min() < -1000 < 1000 < huge.max()
        assert abs(huge.sum()) < 5
    assert abs(one - another).max() > 1000
    *_, unpenalised, penalised, _ = get_bar_heights("shrunk-weights-plot")
    assert abs(unpenalised).max() > 100 * abs(penalised).max()


def test_key_on_cancelling_weights():
    for pair in list_parameter_sets(NAME, "cancelling"):
        weights = np.linalg.solve([[1, 1], [1, pair.z2]], [pair.label, pair.noisy_label])
        expected = [key.expected for key in keys.make_cancelling_key(pair).values()]
        assert expected == approx([*weights, weights @ [1, pair.new_z2]])
        assert weights[0] < 0 < weights[1]


def test_best_alpha_for_one_feature():
    def compute_slope_error(line, alpha):
        z = np.linspace(-1, 1, line.n) / np.linspace(-1, 1, line.n).std()
        fits = ref.ridge_predictions(
            np.tile(z, (line.n, 1)), np.eye(line.n), np.array([0, 1]), 1, alpha
        )
        per_label = fits[:, 1] - fits[:, 0]
        return (line.beta * (per_label @ z - 1)) ** 2 + line.sigma**2 * per_label @ per_label

    for line in list_parameter_sets(NAME, "best_alpha")[:8]:
        best = keys.make_best_alpha_key(line).expected
        lower, at_best, higher = (
            compute_slope_error(line, best + step) for step in (-0.05, 0, 0.05)
        )
        assert at_best < min(lower, higher)


def test_penalty_pays_in_some_students_experiments_and_not_in_others():
    gains_by_sigma = {}
    for experiment in list_parameter_sets(NAME, "measured_trade"):
        saved, added = (
            key.expected for key in own_data.make_measured_trade_key(experiment).values()
        )
        assert min(saved, added) > 0.01
        gains_by_sigma.setdefault(experiment.sigma, []).append(saved - added)
    assert (
        np.mean(gains_by_sigma[min(gains_by_sigma)])
        < 0
        < np.mean(gains_by_sigma[max(gains_by_sigma)])
    )


def test_effective_parameters_fall_from_thirteen_to_one(nb):
    line, winner, _ = (each.get_ydata() for each in nb.axes["effective-plot"][0].lines)
    assert (np.diff(line) < 0).all()
    assert [line[0], line[-1]] == approx([13, 1], abs=0.03)
    assert 7 < winner[0] < 8
    assert nb.winning_alpha == nb.TUNED_ALPHA
    totals = {degree: compute_ridge_terms(15, degree, 0).sum() for degree in nb.DEGREES}
    assert min(totals, key=totals.get) == nb.TUNED_DEGREE


def test_expected_minimum_score_key():
    for scores in list_parameter_sets(NAME, "honest_testing"):
        outcomes = itertools.product([scores.low, scores.high], repeat=scores.count)
        expected = keys.make_honest_testing_key(scores)["winner"].expected
        assert expected == approx(np.mean([min(outcome) for outcome in outcomes]))
        assert expected == approx(round(expected, 3))


def test_boosting_is_scikit_learns():
    for seed in range(5):
        typical, _, integer_group, _ = ref.generate_boosting_cases(np.random.default_rng(seed))
        for u, y, u_eval, rounds, rate in [*typical.cases, *integer_group.cases]:
            model = GradientBoostingRegressor(n_estimators=rounds, learning_rate=rate, max_depth=1)
            expected = model.fit(u[:, None], y).predict(u_eval[:, None])
            assert_allclose(ref.boosted_prediction(u, y, u_eval, rounds, rate), expected)


def test_training_error_only_falls_and_validation_error_turns(nb):
    training, validation = np.transpose(nb.errors_by_degree)
    assert (np.diff(training) < 0).all()
    assert training[-1] < nb.NOISE_VAR
    assert min(validation[0], validation[-1]) > 2 * validation.min()
    assert nb.repeats[0, 0] == nb.DEGREES[validation.argmin()]


def test_selected_degree_varies_but_is_seldom_low(nb):
    others = [ref.choose_and_test(*nb.three_sets(seed), nb.DEGREES) for seed in range(100, 160)]
    for chosen in (nb.repeats[:, 0].astype(int), np.array(others)[:, 0].astype(int)):
        assert np.mean(chosen <= 3) < 0.05
        assert len(set(chosen)) >= 6
        assert np.bincount(chosen).max() < 0.6 * len(chosen)


def test_winning_validation_error_is_optimistic(nb):
    validation_errors = [
        ref.holdout_errors(*nb.three_sets(seed)[:2], int(degree))[1]
        for seed, degree in enumerate(nb.repeats[:, 0], start=2)
    ]
    assert np.mean(validation_errors) < nb.repeats[:, 1].mean()


def test_learning_curves_are_as_described(nb):
    line, flexible = map(get_curves, nb.axes["learning-plot"])
    assert np.abs(line["validation"] - line["training"]).max() < 0.07
    assert line["training"].min() > 3 * nb.NOISE_VAR
    assert (flexible["training"] < nb.NOISE_VAR).all()
    assert (flexible["validation"] > nb.NOISE_VAR).all()
    gap = flexible["validation"] - flexible["training"]
    assert gap[0] > 0.2
    assert gap[-1] < 0.03


def test_teams_curves_show_what_the_keys_say(nb):
    remedies = {"variance": "more data", "bias": "richer model", "neither": "less noise"}
    for ax in nb.axes["teams-plot"]:
        last = {label: values[-1] for label, values in get_curves(ax).items()}
        sizes = {
            "variance": last["validation"] - last["training"],
            "bias": last["training"] - last["noise"],
            "neither": last["noise"] - 0.25,
        }
        team, largest = ax.get_title()[-1], max(sizes, key=sizes.get)
        assert keys.make_diagnosis_key(nb.my_teams)[team].must == largest
        assert keys.make_remedy_key(nb.my_teams)[team].must == remedies[largest]


def test_polynomial_effect_keys(nb):
    def compute_terms(alpha, copies=1, shift=0):
        u_sets, y_sets = (np.tile(each, copies) for each in nb.sweep_sets)
        return ref.alpha_sweep(u_sets, y_sets + shift, U_EVAL, nb.TRUTH + shift, 0, 10, [alpha])[0]

    assert (
        classify_effect(compute_terms(0), compute_terms(0, copies=2)) == keys.LEVERS["copies"].must
    )
    assert (
        classify_effect(compute_terms(1), compute_terms(1, copies=2))
        == keys.LEVERS["ridge_copies"].must
    )
    assert (
        classify_effect(compute_terms(1), compute_terms(1, shift=100)) == keys.LEVERS["shift"].must
    )
    for degree in (1, 6, 10):
        assert (
            classify_effect(compute_ridge_terms(40, degree, 0), compute_ridge_terms(160, degree, 0))
            == keys.LEVERS["data"].must
        )


@pytest.mark.parametrize("seed", range(3))
def test_feature_effect_keys(seed):
    rng = np.random.default_rng(seed)
    weights, new = np.r_[np.ones(5), np.full(45, 0.1)], rng.normal(size=(200, 50))
    sets = rng.normal(size=(60, 100, 50))
    labels = sets @ weights + rng.normal(size=(60, 100))
    few, every = (
        ref.decompose(
            (np.linalg.pinv(sets[:, :, :k]) @ labels[:, :, None])[:, :, 0] @ new[:, :k].T,
            new @ weights,
            1,
        )
        for k in (5, 50)
    )
    assert classify_effect(few, every) == keys.LEVERS["features"].must
    assert classify_effect(every, few) == keys.LEVERS["selection"].must


def test_features_chosen_from_the_data_can_raise_the_variance():
    rng = np.random.default_rng(0)
    weights, new = np.full(50, 0.3), rng.normal(size=(200, 50))
    selected_fits, full_fits = [], []
    for X in rng.normal(size=(30, 200, 50)):
        y = X @ weights + rng.normal(size=200)
        kept = np.argsort(-abs(y @ X))[:5]
        selected_fits.append(new[:, kept] @ np.linalg.lstsq(X[:, kept], y)[0])
        full_fits.append(new @ np.linalg.lstsq(X, y)[0])
    assert np.var(selected_fits, axis=0).mean() > 2 * np.var(full_fits, axis=0).mean()


def test_tree_effect_keys(nb):
    bars = nb.axes["ensembles-plot"][-1].patches
    tree, bagged, short, long = np.reshape([bar.get_width() for bar in bars], (2, 4)).T
    assert classify_effect(tree, bagged) == keys.LEVERS["bagging"].must
    assert classify_effect(short, long) == "b"

    model = DecisionTreeRegressor(min_samples_leaf=10)
    sets = zip(*nb.simulate(40, 60, seed=0), strict=True)
    fits = np.array([model.fit(u[:, None], y).predict(U_EVAL[:, None]) for u, y in sets])
    assert classify_effect(tree, ref.decompose(fits, nb.TRUTH, 0)) == keys.LEVERS["leaves"].must


def test_no_penalty_improves_degree_one():
    least_squares = compute_ridge_terms(15, 1, 0)
    assert least_squares[0] > 20 * least_squares[1]
    assert all(
        compute_ridge_terms(15, 1, alpha).sum() > 0.95 * least_squares.sum()
        for alpha in (0.1, 1, 10, 100, 1e4)
    )
