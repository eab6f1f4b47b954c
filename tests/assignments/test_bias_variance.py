"""ps3's reference against closed forms, and its prose against what its own cells compute."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from solutions.reference import bias_variance as ref
from solutions.reference.bias_variance import alternatives, keys, own_data
from tests.assignments.notebooks import (
    U_EVAL,
    compute_exact_terms,
    get_curves,
    list_parameter_sets,
    run_notebook,
)

NAME = "ps3-bias-variance"


def compute_polynomial_terms(n, degree):
    return compute_exact_terms(ref.fit_predictions, n, degree)


pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nb():
    return run_notebook(NAME, {"fit_predictions": ref.fit_predictions})


@pytest.mark.parametrize(
    ("degree", "terms"),
    [(1, (0.4414, 0.0201)), (5, (0.0370, 0.0551)), (6, (0.0013, 0.0654)), (12, (0, 0.8615))],
)
def test_exact_terms_by_degree(degree, terms):
    assert compute_polynomial_terms(15, degree) == approx(terms, abs=5e-5)


def test_exact_terms_by_size():
    bias, variance = np.transpose([compute_polynomial_terms(n, 10) for n in (15, 20, 40, 80, 160)])
    assert variance == approx([0.1539, 0.0873, 0.0406, 0.0211, 0.0110], abs=5e-5)
    assert bias.max() < 5e-5


def test_total_is_the_error_on_new_measurements():
    rng = np.random.default_rng(0)
    truth, fits = rng.normal(size=20), rng.normal(1, 0.7, size=(30, 20))
    measured = truth + rng.normal(0, 0.5, size=(2000, 1, 20))
    assert ref.decompose(fits, truth, 0.25)[2] == approx(np.mean((measured - fits) ** 2), rel=0.01)


def test_every_right_decompose_takes_a_list_of_rows(nb):
    fits, truth, noise_var = ref.generate_prediction_cases(np.random.default_rng(0))[0].cases[0]
    others = (
        alternatives.decompose_with_loops,
        alternatives.decompose_with_raw_moments,
        alternatives.decompose_with_norms,
    )
    for decompose in (nb.decompose, *others):
        for rows in (list(fits), fits.tolist()):
            assert_allclose(
                decompose(rows, truth, noise_var), ref.decompose(fits, truth, noise_var)
            )


def test_cases_are_well_conditioned_on_every_seed():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        groups = ref.generate_fit_cases(rng) + ref.generate_sweep_cases(rng)
        cases = [(case[0], case[-1]) for group in groups for case in group.cases]
        for group in ref.generate_out_of_bag_cases(rng):
            cases += [(u[resamples], degree) for u, _, resamples, degree in group.cases]
        worst = max(
            ref.compute_condition_number(u, np.max(degree))
            for u_sets, degree in cases
            for u in u_sets
        )
        assert worst < ref.MAX_CONDITION / 2


def test_bootstrap_properties_accept_a_bootstrap_and_refuse_near_misses():
    def draw_balanced(n, n_boot, rng):
        return rng.permutation(np.tile(np.arange(n), n_boot)).reshape(n_boot, n)

    def draw_shifted(n, n_boot, rng):
        return (rng.integers(n, size=n) + np.arange(n_boot)[:, None]) % n

    def check_properties(draw, seed):
        for holds in (ref.draws_with_replacement, ref.accepts_size_one):
            holds(draw, np.random.default_rng(seed))

    for seed in range(20):
        check_properties(ref.bootstrap_indices, seed)
        for wrong in (draw_balanced, draw_shifted):
            with pytest.raises(AssertionError):
                check_properties(wrong, seed)


def test_true_curve_and_noise_match_prose(nb):
    assert_allclose(nb.TRUTH, np.sin(np.linspace(0, 10, 150)), atol=1e-12)
    u_sets, y_sets = nb.simulate(60, 500, seed=0)
    assert np.std(y_sets - nb.true_curve(u_sets)) == approx(0.4, rel=0.02)


def test_on_raw_x_scikit_learn_changes_the_curve_from_degree_nine(nb):
    u_sets, y_sets = nb.simulate(15, 1, seed=0)

    def measure_error(predict, degree):
        actual = predict(5 * u_sets + 5, y_sets, 5 * U_EVAL + 5, degree)
        return abs(actual - ref.fit_predictions(u_sets, y_sets, U_EVAL, degree)).max()

    assert measure_error(alternatives.predict_with_polyfit, 12) < 1e-6
    assert measure_error(alternatives.predict_with_pipeline, 8) < 1e-6
    assert measure_error(alternatives.predict_with_pipeline, 9) > 0.01


def test_one_set_is_underfitted_fitted_and_overfitted(nb):
    panels = [get_curves(ax) for ax in nb.axes["one-set-plot"]]
    assert np.argmin([np.mean((lines["fit"] - lines["truth"]) ** 2) for lines in panels]) == 1
    u, y = nb.one_set
    training = [np.mean((ref.fit_predictions(u, y, u[0], d) - y) ** 2) for d in (1, 6, 12)]
    assert training[0] > training[1] > training[2]


def test_lines_agree_and_degree_twelve_is_right_on_average(nb):
    line, high_degree = (ref.fit_predictions(*nb.forty_sets, U_EVAL, d) for d in (1, 12))
    assert line.std(axis=0).max() < 0.25
    assert high_degree.std(axis=0)[[4, -5]].min() > 2
    assert np.mean(np.abs(high_degree.mean(axis=0) - nb.TRUTH) < 0.2) > 0.8


def test_bullseyes_show_what_the_key_says(nb):
    key = keys.make_bullseyes_key(nb.my_boards)
    for ax in nb.axes["bullseyes-plot"]:
        bias, variance, _ = ref.decompose(ax.lines[0].get_xydata(), np.zeros(2), 0)
        assert all(term < 0.01 or term > 0.1 for term in (bias, variance))
        observed = ["neither", "variance", "bias", "both"][2 * (bias > 0.1) + (variance > 0.1)]
        assert key[ax.get_title()].must == observed


def test_keys_worked_by_hand():
    for p in list_parameter_sets(NAME, "by_hand"):
        terms = ref.decompose(np.c_[p.predictions], np.array([p.truth]), p.sigma**2)
        assert [key.expected for key in keys.make_by_hand_key(p).values()] == approx(terms)
        assert sum(p.predictions) % 4 == 0


def test_left_out_keys_match_sampling_and_accept_only_their_own_three_decimals():
    sets = list_parameter_sets(NAME, "left_out")
    for p in sets:
        key, resamples = (
            keys.make_left_out_key(p),
            np.random.default_rng(0).choice(p.n, (99_999, p.n)),
        )
        assert key.expected == approx(np.mean((resamples != 0).all(axis=1)), abs=0.005)
        for other in sets:
            rounded = round(keys.make_left_out_key(other).expected, 3)
            assert key.grade_answer(rounded, 1).passed == (other is p)


def test_written_answer_on_the_bootstrap_holds_for_any_draws(nb):
    quoted = nb.bootstrap_table[[0, 0, 2, 1], [0, 1, 1, 2]]
    assert quoted == approx([0.44, 0.02, 1.6, 0.20], rel=0.07)
    for seed in range(30):
        rows = ref.bootstrap_indices(60, 30, np.random.default_rng(seed))
        sets = nb.u_data[rows], nb.y_data[rows]
        line, middle, high_degree = ref.degree_sweep(*sets, U_EVAL, nb.TRUTH, 0.16, [1, 6, 12])
        assert line[0] > 10 * line[1]
        assert high_degree[1] > max(high_degree[0], 0.05)
        assert middle[2] < min(line[2], high_degree[2])


def test_resamples_that_miss_an_end_dominate_degree_twelve(nb):
    fits = ref.fit_predictions(*nb.resampled_sets, U_EVAL, 12)
    contributions = np.mean((fits - fits.mean(axis=0)) ** 2, axis=1)
    worst = np.argsort(contributions)[-3:]
    assert contributions[worst].sum() > contributions.sum() / 2
    assert all(row.min() > 0 or row.max() < 59 for row in nb.resamples[worst])


def test_u_shape_has_its_minimum_at_the_degree_of_part_one_on_any_seed(nb):
    tables = [nb.u_shape_table]
    for seed in range(3, 6):
        sets = nb.simulate(15, 200, seed)
        tables.append(ref.degree_sweep(*sets, U_EVAL, nb.TRUTH, 0.16, nb.all_degrees))
    for table in tables:
        best = table[:, 2].argmin()
        assert nb.all_degrees[best] == 6
        assert table[best, :2].max() < nb.NOISE_VAR
        assert (np.diff(table[:, 1]) > 0).all()
    assert nb.u_shape_table[-1, 0] > 3 * nb.u_shape_table[:, 0].min()


def test_printed_terms_are_exact_and_the_keys_follow_for_noisier_data(nb):
    rows = [line for line in nb.text["u-shape-question"].splitlines() if line.startswith("| ")]
    degrees, *printed = (np.array(row.split("|")[2:-1], dtype=float) for row in rows)
    assert_allclose(
        np.transpose(printed), [compute_polynomial_terms(15, int(d)) for d in degrees], atol=5e-4
    )

    assert_allclose(printed, [keys.TABLE_BIAS_SQUARED, keys.TABLE_VARIANCE])
    assert nb.SIGMA == keys.TABLE_SIGMA

    bias, variance = np.transpose([compute_polynomial_terms(15, d) for d in range(1, 13)])
    u_sets, y_sets = nb.simulate(15, 2000, seed=0)
    noisier = nb.true_curve(u_sets) + 3 * (y_sets - nb.true_curve(u_sets))
    [simulated] = ref.degree_sweep(u_sets, noisier, U_EVAL, nb.TRUTH, 0, [6])[:, 2]
    assert simulated == approx(bias[5] + 9 * variance[5], abs=0.03)
    for p in list_parameter_sets(NAME, "u_shape"):
        key = keys.make_u_shape_key(p)
        totals = bias + (p.sigma / nb.SIGMA) ** 2 * variance + p.sigma**2
        assert totals.argmin() + 1 == key["best_degree"].expected
        assert np.diff(np.sort(totals))[0] > 0.02
        assert key["total"].grade_answer(round(totals[p.degree - 1], 2), 1).passed


def test_measured_bias_is_inflated_by_variance_over_b(nb):
    fits = ref.fit_predictions(*nb.simulate(15, 4000, seed=0), U_EVAL, 12)
    measured = np.mean([ref.decompose(part, nb.TRUTH, 0)[0] for part in np.split(fits, 200)])
    assert measured == approx(compute_polynomial_terms(15, 12)[1] / 20, rel=0.2)
    assert ref.decompose(fits, nb.TRUTH, 0.16)[1:] == approx(nb.u_shape_table[-1, 1:], rel=0.1)


def test_more_data_narrows_the_fits_and_leaves_the_line_alone(nb):
    few, many = (
        np.array(ax.collections[0].get_segments())[:, :, 1].var(axis=0)
        for ax in nb.axes["size-fits-plot"]
    )
    assert few.mean() > 5 * many.mean()
    assert abs(U_EVAL[few.argmax()]) > 0.8
    assert sum(compute_polynomial_terms(15, 1)) - sum(compute_polynomial_terms(160, 1)) < 0.03


def test_keys_on_more_data(nb):
    variance = np.array(nb.size_table)[:, 1]
    assert variance[3:] / variance[2:-1] == approx(0.5, abs=0.06)
    for p in list_parameter_sets(NAME, "more_data"):
        _, needed, limit = keys.make_more_data_key(p).values()
        totals = p.bias_squared + p.variance * p.n / np.array([needed.expected, 1e6]) + p.sigma**2
        assert totals[0] == approx(p.target)
        assert limit.grade_answer(totals[1], 1).passed


def test_interactive_figure_answers_its_questions():
    best_for_fifteen = sum(compute_polynomial_terms(15, 6))
    assert (
        sum(compute_polynomial_terms(20, 12))
        > best_for_fifteen
        > sum(compute_polynomial_terms(40, 12))
    )
    assert compute_polynomial_terms(320, 3)[0] > best_for_fifteen


def test_out_of_bag_error_turns_where_the_total_does_and_training_error_does_not(nb):
    total, out_of_bag, training, _ = get_curves(nb.axes["estimates-plot"][0]).values()
    assert (np.diff(training) < 0).all()
    assert training[5:].max() < nb.NOISE_VAR
    assert total.argmin() == out_of_bag.argmin()
    assert (out_of_bag[-3:] > total[-3:]).all()


def test_three_different_polynomials_pass_through_ten_points(nb):
    *fits, points = nb.axes["too-few-plot"][0].lines
    for fit in fits:
        polynomial = np.polynomial.Polynomial.fit(*fit.get_data(), 10)
        assert_allclose(polynomial(U_EVAL), fit.get_ydata(), atol=1e-8)
        assert_allclose(polynomial(points.get_xdata()), points.get_ydata(), atol=1e-8)
    assert np.ptp([fit.get_ydata() for fit in fits], axis=0).max() > 2


def test_keys_on_unique_fits():
    def has_unique_fit(n, distinct_count, degree):
        u = np.resize(np.polynomial.chebyshev.chebpts1(distinct_count), n)
        return np.linalg.matrix_rank(np.polynomial.chebyshev.chebvander(u, degree)) == degree + 1

    for p in list_parameter_sets(NAME, "unique_fit"):
        fewest, highest = (key.expected for key in keys.make_unique_fit_key(p).values())
        assert [has_unique_fit(n, n, p.degree) for n in (fewest - 1, fewest)] == [False, True]
        assert [has_unique_fit(p.n, p.distinct, d) for d in (highest, highest + 1)] == [True, False]


def test_every_solver_passes_on_every_students_own_sample():
    solvers = alternatives.predict_with_polyfit, alternatives.predict_with_normal_equations
    for p in list_parameter_sets(NAME, "own_curve"):
        u, y, rows = own_data.make_measurements(p.sample)
        assert max(ref.compute_condition_number(u[row], 9) for row in rows) < ref.MAX_CONDITION
        key = own_data.make_own_curve_key(p)["variance"]
        for predict in solvers:
            variance = np.var(predict(u[rows], y[rows], U_EVAL, 9), axis=0).mean()
            assert key.grade_answer(variance, 1).error_ratio < 0.1
