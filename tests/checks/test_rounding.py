"""Rounding passes only with evidence, under the default tolerance, and never for a mistake."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder import Value, check, mistake
from autograder.checks.context import CheckContext


def is_accepted(answer, reference, cases, **tolerances):
    context = CheckContext(0, Path(), {})
    with context:
        check(answer, against=reference, on=lambda rng: cases, **tolerances)
    return all(result.passed for result in context.results)


@given(st.integers(0, 1000), st.integers(4, 10), st.integers(1, 50), st.sampled_from([1, 300]))
@pytest.mark.slow
def test_rounded_ordinary_values_pass(seed, decimals, size, scale):
    rng = np.random.default_rng(seed)
    cases = [(scale * rng.normal(size=size),) for _ in range(4)]
    assert is_accepted(lambda x: np.round(x / 3, decimals), lambda x: x / 3, cases)


@pytest.mark.parametrize(
    ("answer", "key"),
    [
        (0.3333, Value(1 / 3)),
        (0.12, Value(0.12003)),
        (0.0012, Value(0.00123)),
        ([0.3333, 0.0], Value([1 / 3, 1e-6])),
        ((0.3333, 2 / 3), Value((1 / 3, 2 / 3))),
        (0.3333, Value(1 / 3, mistakes={"Another value.": 0.33334})),
    ],
)
def test_rounded_value_passes(answer, key):
    assert key.grade_answer(answer, 1).passed


@pytest.mark.parametrize(
    ("answer", "key"),
    [
        (0.333, Value(1 / 3)),
        (0.3334, Value(1 / 3)),
        (0.33334, Value(1 / 3)),
        (0.0, Value(3e-6)),
        (1.0, Value(0.99997)),
        ([1 / 3, 0.0], Value([1 / 3, 1e-6])),
        (1e-4, Value(5e-5, mistakes={"The factor of 2 is missing.": 1e-4})),
        (0.1235, Value(0.12346, mistakes={"The other formula.": 0.1235})),
        (0.0001, Value(1.4e-4)),
        (0.0001, Value(1.4e-4, rtol=1e-3, atol=0)),
        (0.3333, Value(1 / 3, rtol=1e-7)),
    ],
)
def test_value_that_rounding_does_not_explain_fails(answer, key):
    assert not key.grade_answer(answer, 1).passed


@pytest.mark.parametrize("tolerances", [{}, {"rtol": 0, "atol": 1e-12}])
def test_omitted_gradient_step_fails(tolerances):
    cases = [(np.array([1.0, -2.0, 0.5]), np.array([3.0, 4.0, -2.0]), 1e-5)]
    assert not is_accepted(lambda w, g, lr: w, lambda w, g, lr: w - lr * g, cases, **tolerances)


@pytest.mark.parametrize("epsilon", [1e-7, 2e-5])
def test_omitted_clipping_fails(epsilon):
    cases = [(np.array([0.0, 0.25, 1.0]),)]
    assert not is_accepted(lambda p: p, lambda p: np.clip(p, epsilon, 1 - epsilon), cases)


def test_zero_for_a_small_variance_fails():
    cases = [(np.array([1.0, 1.01]),)]
    assert not is_accepted(lambda x: (x.mean(), 0.0), lambda x: (x.mean(), x.var()), cases)


def test_result_that_rounds_to_all_zeros_fails():
    cases = [(np.array([1.0, 2.0]),), (np.array([1e-8, 2e-8]),)]
    assert not is_accepted(lambda x: np.round(x / 3, 4), lambda x: x / 3, cases)


def divide_by_seven(x):
    return x / 7


@mistake(divide_by_seven, "Do not round the result.")
def round_to_four_decimals(x):
    return round(x / 7, 4)


def test_declared_mistake_fails_although_it_is_a_rounding():
    cases = [(1.0,), (2.0,), (3.0,)]
    assert not is_accepted(round_to_four_decimals, divide_by_seven, cases)
    assert is_accepted(lambda x: round(x / 7, 5), divide_by_seven, cases)
