"""The array protocol and the tolerances of each dtype, with no real tensor library."""

import json
import sys

import numpy as np
import pytest

from autograder import Value, as_tensor, check
from autograder.checks.counterexamples.inputs import SecretFilter, perturb_case, shrink_case
from autograder.checks.counterexamples.literals import format_literal, list_imports
from autograder.checks.invocation import draw_groups, to_plain_data
from autograder.checks.keys import grade_against_key
from autograder.execution.agent import codec, randomness
from tests.checks import array_library as tf

VALUES = np.random.default_rng(0).normal(size=(6, 4))


@pytest.fixture(autouse=True)
def install_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", tf)


def is_accepted(answer, key):
    return grade_against_key(to_plain_data(answer), key, 1)[0].passed


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64, tf.int64, tf.bfloat16])
@pytest.mark.parametrize("values", [3, [[1, 2]], np.empty((0, 2))], ids=["0-d", "2-d", "empty"])
def test_tensor_crosses_and_pastes_with_its_dtype_and_shape(values, dtype):
    tensor = tf.constant(values, dtype)
    source = format_literal(tensor)
    namespace = {}
    exec("\n".join(list_imports(source)), namespace)
    for copy in (
        codec.loads(codec.dumps(tensor), load_library=__import__),
        eval(source, namespace),
    ):
        assert type(copy) is tf.Tensor and copy.dtype is dtype
        np.testing.assert_array_equal(copy.numpy(), tensor.numpy(), strict=True)


def test_placeholder_is_an_array_that_arrives_as_a_tensor():
    placeholder = as_tensor(VALUES, "tensorflow")[:2].astype("float32")
    copy = codec.loads(codec.dumps(placeholder), load_library=__import__)
    assert type(copy) is tf.Tensor and copy.dtype is tf.float32
    assert type(to_plain_data(placeholder)) is np.ndarray
    assert format_literal(as_tensor([0.5], "torch", requires_grad=True)) == (
        "torch.tensor([0.5], dtype=torch.float64, requires_grad=True)"
    )


@pytest.mark.parametrize(
    ("values", "library", "requires_grad", "expected_text"),
    [
        ([1.0], "pytorch", False, "must be one of"),
        (["a"], "jax", False, "no tensor can have"),
        ([1], "torch", True, "floating-point"),
        ([1.0], "jax", True, "'torch'"),
    ],
)
def test_invalid_placeholder_is_refused(values, library, requires_grad, expected_text):
    with pytest.raises(ValueError, match=expected_text):
        as_tensor(values, library, requires_grad=requires_grad)


def test_message_cannot_choose_what_is_imported_or_called():
    text = codec.dumps(tf.constant([1.0]))
    with pytest.raises(ValueError, match="not allowed"):
        codec.loads(text)
    requested = []
    _, dtype, *rest = json.loads(text)["tensor"]
    for library, dtype_name in (("os", dtype), ("tensorflow", "constant")):
        with pytest.raises((ValueError, KeyError)):
            message = json.dumps({"tensor": [library, dtype_name, *rest]})
            codec.loads(message, load_library=lambda name: requested.append(name) or tf)
    assert requested == ["tensorflow"]


def test_examples_shorten_tensors_and_hide_fixed_ones():
    tensor = tf.constant(VALUES, tf.float64)
    [shortened], *_ = shrink_case((tensor,))
    assert shortened.dtype is tf.float64 and shortened.numpy().shape == (3, 2)
    assert np.array_equal(shortened.numpy(), VALUES[:3, :2].round(1))
    assert not np.array_equal(perturb_case((tensor,))[0][0].numpy(), VALUES)
    samples = [[(tf.constant(VALUES[start : start + 4]),)] for start in range(3)]
    secret_filter = SecretFilter(samples[0], samples[1:], frozenset())
    assert not secret_filter.is_public(samples[1][0])
    assert not SecretFilter([(tf.constant([1, 2]),)], [], frozenset()).is_public(
        (tf.constant([1, 2]),)
    )


def test_cases_from_a_library_generator_follow_the_seed():
    def generate_cases(rng):
        return [(tf.random.uniform(),)]

    first, second, other = (draw_groups.__wrapped__(generate_cases, seed) for seed in (1, 1, 2))
    assert first[0].cases == second[0].cases != other[0].cases


def test_library_is_seeded_when_it_is_imported_later(tmp_path, monkeypatch):
    (tmp_path / "tensorflow.py").write_text("from tests.checks.array_library import *")
    monkeypatch.syspath_prepend(tmp_path)
    draws = []
    for _ in range(2):
        del sys.modules["tensorflow"]
        with randomness.use_library_seed(7):
            draws.append(__import__("tensorflow").random.uniform())
    assert draws[0] == draws[1]


@pytest.mark.parametrize(
    ("expected", "accepted_error", "rejected_error"),
    [
        (VALUES, 1e-10, 1e-6),
        (VALUES.astype("float32"), 5e-6, 1e-3),
        (tf.constant(VALUES), 5e-6, 1e-3),
        (VALUES.astype("float16"), 1e-3, 1e-1),
        (tf.constant(VALUES, tf.bfloat16), 1e-2, 0.5),
        ((1000 * VALUES).astype("float32"), 5e-3, 1),
    ],
)
def test_default_tolerance_follows_the_dtype_of_the_key(expected, accepted_error, rejected_error):
    values = np.array(expected, float)
    assert is_accepted(values + accepted_error, Value(expected))
    assert not is_accepted(values + rejected_error, Value(expected))


def test_explicit_tolerance_and_integers_ignore_the_dtype():
    single = VALUES.astype("float32")
    assert not is_accepted(single + 5e-6, Value(single, rtol=1e-7))
    assert not is_accepted(single + 5e-6, Value(single, rtol=1e-5, atol=1e-9))
    assert not is_accepted((single, 20_001), Value((single, 20_000)))


def test_answer_may_use_single_precision_but_gains_nothing_from_less():
    expected = np.array([3.0, 1e-8, -2.1])
    assert is_accepted(tf.constant([3.0, 2e-7, -2.1]), Value(expected))
    assert not is_accepted([3.0, 2e-7, -2.1], Value(expected))
    assert not is_accepted(expected.astype("float16"), Value(expected))
    assert not is_accepted(np.zeros(3, "float32"), Value(expected * 1e-6))


def test_single_precision_answer_cannot_hide_a_wrong_entry_among_large_ones():
    key = Value(np.array([2e5, 3e5, 0.5]))
    assert is_accepted(np.array([2e5, 3e5, 0.5], "float32"), key)
    assert not is_accepted(np.array([2e5, 3e5, -0.5], "float32"), key)


def test_precision_of_the_arguments_applies_to_a_double_precision_reference():
    def generate_cases(rng):
        return [(tf.constant(rng.normal(size=50)),)]

    def center(x):
        return np.array(x, float) - np.array(x, float).mean()

    def sum_centered(x):
        return center(x).sum()

    check(
        lambda x: float((x.numpy() - x.numpy().mean()).sum()),
        against=sum_centered,
        on=generate_cases,
    )
    with pytest.raises(AssertionError, match="wrong values"):
        check(lambda x: center(x) * 1.001, against=center, on=generate_cases)
