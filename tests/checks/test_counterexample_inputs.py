"""Patterns, literals, shrinking and secrecy: the parts of a counterexample that need no kernel."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from autograder import alternative
from autograder.checks.counterexamples import candidates
from autograder.checks.counterexamples.inputs import shrink_case
from autograder.checks.counterexamples.patterns import confirm_pattern, detect_pattern
from autograder.checks.counterexamples.script import format_literal, format_result, shorten_output
from autograder.checks.invocation import FunctionCheck, draw_groups
from autograder.model.diagnostics import DiagnosticCode

EXPECTED = np.array([[1.0, 2, 7], [4, 9, 5], [3, 8, 6]])
PATTERNS = {
    DiagnosticCode.WRONG_SIGN: -EXPECTED,
    DiagnosticCode.OFF_BY_FACTOR: EXPECTED * 3,
    DiagnosticCode.OFF_BY_OFFSET: EXPECTED + 1,
    DiagnosticCode.SQUARED: EXPECTED**2,
    DiagnosticCode.SQUARE_ROOTED: EXPECTED**0.5,
    DiagnosticCode.TRANSPOSED: EXPECTED.T,
    DiagnosticCode.CONSTANT_RESULT: EXPECTED * 0,
    DiagnosticCode.ONLY_SHAPE_DIFFERS: EXPECTED.ravel(),
    DiagnosticCode.ONLY_ORDER_DIFFERS: EXPECTED[::-1],
    DiagnosticCode.SOME_COLUMNS_CORRECT: EXPECTED * [1, 2, 3],
    None: np.sin(EXPECTED),
}


@pytest.mark.parametrize("code", PATTERNS)
def test_each_pattern_is_detected(code):
    diagnostic = detect_pattern([(PATTERNS[code], EXPECTED)])
    assert (diagnostic and diagnostic.code) is code


def test_coarse_rounding_is_detected():
    assert (
        detect_pattern([((EXPECTED / 7).round(2), EXPECTED / 7)]).code
        is DiagnosticCode.TOO_FEW_DECIMALS
    )


def test_no_pattern_is_detected_in_one_number_or_a_varying_factor():
    assert detect_pattern([(4.0, 2.0)]) is None
    assert detect_pattern([(EXPECTED * 2, EXPECTED), (EXPECTED * 1.5, EXPECTED)]) is None


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
small_arrays = arrays.arrays(
    st.sampled_from([float, int, bool, np.float32]), arrays.array_shapes(min_side=0, max_side=3)
)


@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.tuples(inner), max_leaves=8))
def test_literal_evaluates_to_its_value(value):
    assert eval(format_literal(value)) == value


@given(small_arrays)
def test_literal_evaluates_to_its_array(array):
    np.testing.assert_array_equal(eval(format_literal(array)), array, strict=True)


def test_literal_evaluates_to_its_frame():
    frame = pd.DataFrame({"town": ["a", "b"], "rooms": [1.5, 2]}, index=[4, 2])
    pd.testing.assert_frame_equal(eval(format_literal(frame)), frame)


@given(st.integers(1, 30), st.integers(1, 30))
def test_equal_axes_stay_equal_when_shrunk(row_count, column_count):
    rng = np.random.default_rng(row_count)
    for X, y, w in shrink_case(
        (
            rng.normal(size=(row_count, column_count)),
            rng.normal(size=row_count),
            list(range(column_count)),
        )
    ):
        assert X.shape == (len(y), len(w))
        assert np.sign(len(y) - len(w)) == np.sign(row_count - column_count)


def test_long_results_are_shortened_and_addresses_are_removed():
    assert len(format_result([np.zeros((900, 900)), "x" * 10**6])) < 800
    shortened = shorten_output("x" * 10**6 + f"{object()}\n")
    assert len(shortened) < 800
    assert shortened.endswith("x<object object>")


def test_pattern_needs_every_hidden_case_and_takes_its_number_from_public_ones():
    public = [(EXPECTED[::-1], EXPECTED)]
    assert (
        confirm_pattern(public, [(EXPECTED[::-1] * 5, EXPECTED * 5)]).code
        is DiagnosticCode.ONLY_ORDER_DIFFERS
    )
    assert confirm_pattern(public, [(EXPECTED + 1, EXPECTED)]) is None
    assert confirm_pattern([(EXPECTED * 0, EXPECTED)], [(EXPECTED + 1, EXPECTED)]) is None
    nearly_double = [(EXPECTED * 200.000123, EXPECTED * 100)]
    assert confirm_pattern([(EXPECTED * 2, EXPECTED)], nearly_double).params == {"factor": 2}


def get_last(values):
    return values[-1]


@alternative(get_last)
def get_fifth(values):
    return values[4]


def draw_five_values(rng):
    return [(rng.normal(size=5),), (np.array([1.5, 2.5, 3.5, 4.5, 5.5]),)]


def test_candidate_is_never_hidden_and_is_ambiguous_if_it_violates_a_precondition():
    for seed in (0, 1):
        inputs = candidates.list_group_candidates(
            FunctionCheck(get_last, draw_five_values),
            seed,
            0,
            candidates.SEARCH_ROUNDS[1],
            frozenset(),
        )
        hidden_values = [case[0].tolist() for case in draw_groups(draw_five_values, seed)[0].cases]
        assert not [
            candidate for candidate in inputs if candidate.case[0].tolist() in hidden_values
        ]
        assert {len(candidate.case[0]) for candidate in inputs if candidate.is_unambiguous} == {5}


DATA_RNG = np.random.default_rng(5)
HELD_OUT = pd.DataFrame(DATA_RNG.uniform(10, 99, (300, 3)).round(1), columns=["a", "b", "c"])
WORDS = ["zebra", "quokka", "narwhal", "axolotl", "pangolin"]
SECRET_GENERATORS = {
    "a fixed frame": lambda rng: [(HELD_OUT, rng.uniform())],
    "a fixed array": lambda rng: [(HELD_OUT.to_numpy()[:4], rng.uniform())],
    "sampled rows": lambda rng: [(HELD_OUT.sample(10, random_state=rng), rng.uniform())],
    "shuffled rows": lambda rng: [(rng.permutation(HELD_OUT.to_numpy()),)],
    "a nested array": lambda rng: [({"data": (HELD_OUT["a"].to_numpy(), rng.uniform())},)],
    "a list of words": lambda rng: [(WORDS, rng.uniform())],
    "sampled words": lambda rng: [(" ".join(rng.choice(WORDS, 3)),)],
    "a literal case": lambda rng: [([3, 1, 4, 1, 5],)],
}


def list_shown_cases(on, public_words=frozenset()):
    check = FunctionCheck(lambda *arguments: 1, on)
    return [
        candidate.case
        for draws in candidates.SEARCH_ROUNDS
        for candidate in candidates.list_group_candidates(check, 7, 0, draws, public_words)
    ]


@pytest.mark.parametrize("name", SECRET_GENERATORS)
def test_fixed_data_is_never_shown(name):
    assert list_shown_cases(SECRET_GENERATORS[name]) == []


@pytest.mark.parametrize(("data", "is_shown"), [(HELD_OUT[:5], False), (None, True)])
def test_fixed_data_that_using_adds_is_never_shown(data, is_shown):
    check = FunctionCheck(
        lambda x, data: x, lambda rng: [(rng.normal(size=3),)], lambda f, x: f(x, data)
    )
    inputs = candidates.list_group_candidates(check, 7, 0, candidates.SEARCH_ROUNDS[1], frozenset())
    assert inputs
    assert any(candidate.build_script("f") for candidate in inputs) is is_shown


def test_fixed_numbers_are_replaced_and_small_integers_are_kept():
    cases = list_shown_cases(
        lambda rng: [(rng.normal(size=4), 0.37, 7919, 3, None, "slanted")], frozenset({"slanted"})
    )
    assert len(cases) > 10
    for case in cases:
        assert "7919" not in format_literal(case)
        assert case[1] != 0.37
        assert case[3:] == (3, None, "slanted")
