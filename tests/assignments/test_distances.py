"""ps1's reference against closed forms, and its prose against what its own cells compute."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from solutions.reference import distances as ref
from solutions.reference.distances import alternatives, keys, own_data
from tests.assignments.notebooks import list_parameter_sets, run_notebook

NAME = "ps1-distances"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nb():
    return run_notebook(NAME)


def parse_title_percentages(axes):
    return [int(re.search(r"(\d+)%", ax.get_title())[1]) for ax in axes]


def test_worked_example():
    points, labels, query = np.array([[1, 2.5], [3, 0.1]]), np.array([0, 1]), np.array([1.4, 0.3])
    assert ref.squared_distances(points[:, :1], query[:1]) ** 0.5 == approx([0.4, 1.6])
    assert ref.squared_distances(points[:, 1:], query[1:]) == approx([4.84, 0.04])
    assert ref.squared_distances(points, query) == approx([5.0, 2.6])
    assert ref.squared_distances(points, query) ** 0.5 == approx([2.24, 1.61], abs=0.005)
    assert [ref.nearest_label(points, labels, query, f) for f in ([0], None)] == [0, 1]


def test_by_hand_keys_and_noise_flips_the_class():
    for p in list_parameter_sets(NAME, "by_hand"):
        key, points, query = keys.make_by_hand_key(p), np.array([p.c, p.d]), np.array(p.query)
        assert [entry.expected for name, entry in key.items() if "distance" in name] == approx(
            [*abs(points - query)[:, 0], *ref.squared_distances(points, query)]
        )
        classes = [str(ref.nearest_label(points, np.arange(2), query, f)) for f in ([0], None)]
        assert classes == [key["class_on_x1"].must, key["class_on_both"].must]
        assert classes[0] != classes[1]


def test_tipping_gap_is_a_whole_number_that_makes_a_tie():
    for p in list_parameter_sets(NAME, "tipping_point"):
        points, query = np.array([p.e, p.f], dtype=float), np.array(p.query)
        to_e, to_f, gap = (key.expected for key in keys.make_tipping_point_key(p).values())
        assert ref.squared_distances(points, query) == approx([to_e, to_f])
        assert to_f < to_e and gap.is_integer()
        points[0, 1] = query[1] + gap
        assert ref.squared_distances(points, query) == approx([to_f, to_f])


def test_first_row_wins_a_tie():
    assert ref.nearest_label(np.array([[9], [1], [-1]]), np.array([3, 8, 5]), np.zeros(1)) == 8


def test_noise_feature_lowers_region_accuracy(nb):
    without, with_noise = parse_title_percentages(nb.axes["regions"])
    assert without >= 95 and with_noise <= without - 10


def test_steps_give_the_closed_form():
    for mu_x, mu_z, sigma in ref.generate_moment_cases(np.random.default_rng(0)):
        closed_form = 2 * sigma**2 + (mu_x - mu_z) ** 2
        assert ref.expected_squared_gap(mu_x, mu_z, sigma) == approx(closed_form)


def test_general_gap_is_an_identity_of_any_joint_distribution():
    rng = np.random.default_rng(0)
    for slope in (-2, 0, 0.5):
        x = rng.exponential(2, 30)
        z = slope * x + rng.uniform(-1, 4, 30)
        moments = x.mean(), z.mean(), x.std(), z.std(), np.cov(x, z, ddof=0)[0, 1]
        assert ref.general_squared_gap(*moments) == approx(np.mean((x - z) ** 2))


def test_simulated_markers_match_formula_lines(nb):
    (ax,) = nb.axes["formula-against-simulation"]
    assert len(ax.lines) == 6
    for line, markers in zip(ax.lines[::2], ax.lines[1::2], strict=True):
        assert_allclose(markers.get_ydata(), line.get_ydata()[::10], rtol=0.03)
        assert min(line.get_ydata()) > 0


def test_gap_predictions_follow_from_the_formula():
    gap = ref.expected_squared_gap
    for p in list_parameter_sets(NAME, "gap_predictions"):
        assert [key.expected for key in keys.make_gap_predictions_key(p).values()] == approx(
            [
                p.noise_count * gap(0, 0, p.noise_sigma),
                gap(p.wide_mean, p.wide_mean, p.wide_sigma),
                gap(p.within_means[1], p.within_means[1], p.within_sigma),
                gap(*p.across_means, p.across_sigma),
            ]
        )


def test_standardising_wins_back_part_of_the_loss_on_every_sample():
    for p in list_parameter_sets(NAME, "own_greenhouse"):
        key = own_data.make_own_greenhouse_key(p)
        height_only, all_columns, standardised = (entry.expected for entry in key.values())
        assert all_columns + 0.1 < standardised < height_only


def test_simulation_is_within_a_percent(nb):
    assert nb.simulate_noise(1) == approx(2.001, abs=5e-4)
    assert nb.simulate_noise(10) == approx(20, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_noise_keeps_the_means_apart_but_widens_the_histograms(nb, seed):
    rng = np.random.default_rng(seed)
    clean, noisy = ([nb.simulated_distances(n, s, rng) for s in (0, 2)] for n in (0, 50))
    for same, different in (clean, noisy):
        assert different.mean() - same.mean() == approx(12, abs=1.5)
    assert all(wide.std() > 1.8 * narrow.std() for narrow, wide in zip(clean, noisy, strict=True))
    assert np.mean(clean[1] < clean[0]) < 0.17 and np.mean(noisy[1] < noisy[0]) > 0.3


def test_noise_curves(nb):
    knn, svm, tree = (line.get_ydata()[[0, -1]] for line in nb.axes["noise-curves"][0].lines)
    assert knn == approx([0.94, 0.80], abs=0.01)
    assert svm == approx([0.92, 0.84], abs=0.01)
    assert tree == approx([0.88, 0.85], abs=0.01)


@pytest.mark.parametrize(
    "add_noise",
    [
        ref.add_noise_features,
        alternatives.add_noise_by_column,
        alternatives.add_noise_from_derived_seed,
    ],
)
def test_findings_hold_for_any_order_of_draws(nb, monkeypatch, add_noise):
    monkeypatch.setitem(nb.noisy_moons.__globals__, "add_noise_features", add_noise)
    clean, noisy = (
        np.array([nb.accuracy_in_noise(model, count) for model in nb.MODELS.values()])
        for count in (0, 20)
    )
    knn, svm, tree = clean - noisy
    assert min(tree, svm - tree, knn - svm) > 0.005
    assert noisy == approx([0.80, 0.84, 0.85], abs=0.03)
    assert nb.accuracy_in_noise(nb.old_gamma, 20) < noisy.min() - 0.1


def test_svm_has_gamma_one_over_d_and_ends_near_a_straight_boundary(nb):
    X, y = nb.noisy_moons(200, 20, seed=0)
    by_default = clone(nb.MODELS["svm"]).fit(X, y)
    by_rule = clone(by_default).set_params(svc__gamma=1 / 22).fit(X, y)
    assert by_default.decision_function(X) == approx(by_rule.decision_function(X))
    linear_accuracy = nb.accuracy_in_noise(LogisticRegression(), 20)
    assert nb.accuracy_in_noise(by_default, 20) == approx(linear_accuracy, abs=0.015)


def test_with_gamma_held_two_points_dominate_and_the_intercept_often_decides(nb):
    overruled_fractions = []
    for repeat in range(3):
        X, y = nb.noisy_moons(200, 20, 10 + repeat)
        queries, _ = nb.noisy_moons(600, 20, 100 + repeat)
        scaler, svm = model = clone(nb.old_gamma).fit(X, y)
        says = np.sort(rbf_kernel(scaler.transform(queries), scaler.transform(X), gamma=1 / 2))
        assert np.median(says[:, -2:].sum(axis=1) / says.sum(axis=1)) == approx(2 / 3, abs=0.03)
        votes = model.decision_function(queries) - svm.intercept_
        assert np.median(abs(votes)) == approx(1e-4, rel=0.5)
        overruled_fractions.append(np.mean(abs(votes) < abs(svm.intercept_)))
        assert abs(model.predict(queries).mean() - 0.5) > 0.15
    assert min(overruled_fractions) > 0.45


def test_noise_reverses_the_order_and_keys_accept_three_significant_figures():
    for p in list_parameter_sets(NAME, "svm_say"):
        assert p.p[0] < p.q[0] and sum(p.p) > sum(p.q)
        key = keys.make_svm_say_key(p)
        assert key["with_noise"].expected < 2 < 10 < key["with_noise_and_old_gamma"].expected
        for entry in key.values():
            assert entry.grade_answer(float(f"{entry.expected:.3g}"), 1).passed


@pytest.mark.parametrize("seed", range(3))
def test_units_and_the_worst_column(nb, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(400) % 2
    X = rng.normal(2 * y, size=(2, 400)).T

    def predict_labels(X):
        return np.array([nb.nearest_label(X[:40], y[:40], row) for row in X[40:]])

    with_noise = np.column_stack([X, rng.normal(size=400)])
    assert np.mean(predict_labels(with_noise * [1000, 1, 1]) == predict_labels(X[:, :1])) > 0.98

    columns = [np.full(400, 1000), rng.normal(100, 0.1, 400), X[:, 0], rng.normal(0, 10, 400)]
    accuracies = [np.mean(predict_labels(np.column_stack([X, c])) == y[40:]) for c in columns]
    assert "abcd"[np.argmin(accuracies)] == keys.CONCEPTS["worst_column"].must


def test_only_feature_selection_restores_accuracy(nb):
    def measure_accuracy(n_noise, *steps, k=15):
        model = nb.make_pipeline(*steps, nb.StandardScaler(), nb.KNeighborsClassifier(k))
        scores = [
            model.fit(*nb.noisy_moons(200, n_noise, i)).score(*nb.noisy_moons(500, n_noise, 50 + i))
            for i in range(5)
        ]
        return np.mean(scores)

    assert measure_accuracy(20, SelectKBest(k=2)) == approx(measure_accuracy(0), abs=0.01)
    assert measure_accuracy(20, nb.StandardScaler()) == approx(measure_accuracy(20), abs=0.001)
    assert measure_accuracy(20, k=1) < measure_accuracy(20) < measure_accuracy(0) - 0.1
