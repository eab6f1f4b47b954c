"""Comparison of results and of keys, without a kernel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from autograder import Choice, Value, check, check_answer, check_property, require
from autograder.checks.comparison import compare_values
from autograder.checks.errors import CheckFailure
from autograder.checks.invocation import to_plain_data
from autograder.checks.keys import grade_against_key
from autograder.reporting.messages import formatting

numeric_arrays = arrays(float, array_shapes(min_dims=0, max_dims=3), elements=st.floats(-1e9, 1e9))
leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
nested_data = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


@given(numeric_arrays)
def test_list_and_small_relative_error_pass(expected):
    assert compare_values(expected.tolist(), expected, 1e-5, 1e-9) == 0
    assert compare_values(expected * (1 + 1e-7), expected, 1e-5, 1e-9) <= 0.1


@given(numeric_arrays, st.data())
def test_one_wrong_entry_fails(expected, data):
    actual = expected.copy()
    index = data.draw(st.integers(0, expected.size - 1))
    actual.flat[index] += 1e-4 * abs(actual.flat[index]) + 1e-8
    assert compare_values(actual, expected, 1e-5, 1e-9) > 1


@given(numeric_arrays)
def test_shapes_are_not_broadcast(expected):
    with pytest.raises(CheckFailure, match="dimensional"):
        compare_values(expected[None], expected, 1e-5, 1e-9)


def test_tolerance_scales_with_the_reference():
    assert compare_values(1e9, 1.0, 1.0, 0) > 1


@pytest.mark.parametrize(
    ("actual", "expected_message"),
    [
        (None, "`return`"),
        ("1 2", "text"),
        ([[1], [1, 2]], "rectangular"),
        (object(), "not plain data"),
        (np.ones((3, 2)), "swapped"),
        (np.ones((2, 4)), "wrong shape"),
        (np.full((2, 3), np.nan), "NaN"),
    ],
)
def test_type_and_shape_failures_have_messages_without_numbers(actual, expected_message):
    with pytest.raises(CheckFailure, match=expected_message) as failure:
        compare_values(actual, np.full((2, 3), 77.0), 1e-5, 1e-9)
    assert not any(
        character.isdigit()
        for character in formatting.format_diagnostics(failure.value.diagnostics)
    )


@given(nested_data)
def test_to_plain_data_preserves_builtin_values(value):
    assert to_plain_data(value) == value


def test_to_plain_data_preserves_numpy_values():
    rng = np.random.default_rng(5)
    array = np.arange(6, dtype=">i2").reshape(2, 3).T
    converted, number, generator, iterator = to_plain_data(
        [array, np.float32(0.5), rng, map(abs, [-1])]
    )
    assert (converted.tolist(), number, iterator) == (array.tolist(), 0.5, [1])
    assert generator.random() == rng.random()


KEY = Choice({"linear", "naive_bayes"}, may="tree", wrong={"knn": "Neighbours bend."})


@pytest.mark.parametrize(
    "answer",
    [
        ["naive_bayes", "linear"],
        {"Linear", "Naive Bayes", "TREE"},
        "linear, naive-bayes",
        "linear and naive bayes",
        "linear naive_bayes",
        ["**linear**", "<naive bayes>"],
    ],
)
def test_choice_accepts_any_spelling(answer):
    assert grade_against_key(answer, KEY, 1)[0].passed


@pytest.mark.parametrize(
    "answer",
    ["linear", [], "", "?", None, 3.5, ["linear", "naive_bayes", "svm"], "linear naive_bayes knn"],
)
def test_wrong_choice_fails(answer):
    assert not grade_against_key(answer, KEY, 1)[0].passed


def test_dict_key_is_graded_entry_by_entry_with_hints():
    key = {"a": KEY, "b": Value(2, mistakes={"That is its square.": 4}), "c": Value([1, 2])}
    results = grade_against_key({"A": ["knn"], "b": 4.0, "c": (1, 2)}, key, 3)
    assert [(result.weight, result.passed) for result in results] == [
        (1, False),
        (1, False),
        (1, True),
    ]
    assert [formatting.format_diagnostics(result.diagnostics) for result in results] == [
        "`a`: Neighbours bend.",
        "`b`: That is its square.",
        "",
    ]


def test_failed_check_raises_outside_grading():
    def cases(rng):
        return [(rng.normal(size=3),)]

    def reference(x):
        return x.sum()

    check(sum, against=reference, on=cases)
    with pytest.raises(AssertionError, match="wrong values"):
        check(max, against=reference, on=cases)
    with pytest.raises(AssertionError, match="not right"):
        check_answer(3, Value(2))
    with pytest.raises(AssertionError, match="Too small"):
        check_property(abs, holds=lambda f, rng: require(f(-1) > 1, "Too small."))


@pytest.mark.parametrize(("right", "wrong"), [("-1", "1"), ("1.5", "15"), ("<", ">")])
def test_signs_and_decimal_points_distinguish_options(right, wrong):
    assert [grade_against_key(option, Choice(right), 1)[0].passed for option in (right, wrong)] == [
        True,
        False,
    ]
