"""A worked answer with its parameters replaced has the same value, and no longer reads them."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.analysis.variant_usage import substitute_parameters, update_bindings

PARAMETERS = SimpleNamespace(a=-3, point=(2.5, -1), letters={"a": "c"}, order=[1, 0])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x = p.a ** 2  # p.a", "x = (-3) ** 2  # p.a"),
        ("x = abs(p.point[-1]) + p.point[0]", "x = abs(-1) + 2.5"),
        ('σ = {"é": p.letters["a"]}', "σ = {\"é\": 'c'}"),
        ("x = [p.order[i] for i in p.order]", "x = [[1, 0][i] for i in [1, 0]]"),
        ("x = p.point[\n    0\n] + p.a\ny = 1", "x = 2.5 + (-3)\ny = 1"),
        ("x = f(p), p.missing", "x = f(p), p.missing"),
        ("def f(p):\n    return p.a", "def f(p):\n    return p.a"),
        ("def f(p):\n    return p.a\nx = p.a", "def f(p):\n    return p.a\nx = -3"),
        ("x = [p.a for p in rows], p.a", "x = [p.a for p in rows], -3"),
    ],
)
def test_parameters_become_literals(source, expected):
    assert substitute_parameters(source, {"p": PARAMETERS}) == expected


@given(
    st.integers(-9, 9) | st.floats(-9, 9),
    st.sampled_from(["p.a ** 2", "-p.a", "1 - p.a", "p.a.real", "f'{p.a:.1f}'", "f'{p.all}'"]),
)
def test_substitution_keeps_the_value(value, source):
    variables = {"p": SimpleNamespace(a=value, all={"a": value})}
    assert eval(substitute_parameters(source, variables), {}) == eval(source, variables)


def test_rebinding_a_variable_ends_its_binding():
    bindings = update_bindings({}, 'p = get_variant("a")\nq = get_variant("b")')
    assert update_bindings(bindings, "for p in range(3): pass") == {"q": "b"}
