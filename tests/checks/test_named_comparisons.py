"""`compare=`, `check_score` and `Choice(any_of=)`, without a kernel."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograder import Choice, Value, check, check_score
from autograder.checks.context import CheckContext
from autograder.checks.errors import CheckError
from autograder.checks.keys import grade_against_key
from autograder.grading.hidden_tests import HiddenTestResult
from autograder.reporting.messages.formatting import format_diagnostics

MATRIX = np.random.default_rng(0).normal(size=(4, 3))


def is_accepted(answer, key):
    return grade_against_key(answer, key, 1)[0].passed


@settings(max_examples=25)
@given(st.lists(st.integers(0, 3), min_size=2, max_size=12), st.permutations("abcd"))
def test_clusters_pass_under_any_names_and_fail_if_one_point_moves(labels, names):
    labels = [*labels, labels[0]]
    key = Value(np.array(labels), compare="clusters")
    assert is_accepted([names[label] for label in labels], key)
    assert not is_accepted([*labels[:-1], labels[0] + 1], key)


@pytest.mark.parametrize("answer", [[0, 0, 0, 0], [0, 1, 2, 3], [0, 0, 1], [[0, 0, 1, 1]], "aabb"])
def test_merged_split_or_misshapen_clusters_fail(answer):
    assert not is_accepted(answer, Value([5, 5, 7, 7], compare="clusters"))


def test_tolerance_for_centroids_does_not_apply_to_clusters():
    key = Value(([[0, 0], [50, 50]], [0, 0, 1, 1]), atol=1, compare=("unordered_rows", "clusters"))
    centroids = [[50, 50.5], [0, 0]]
    assert is_accepted((centroids, [1, 1, 0, 0]), key)
    assert not is_accepted((centroids, [0, 1, 0, 1]), key)


def test_each_vector_may_have_either_sign_but_no_single_entry():
    rows, columns = (Value(MATRIX, compare=f"{axis}_up_to_sign") for axis in ("rows", "columns"))
    flipped_rows, flipped_columns = MATRIX * [[1], [-1], [-1], [1]], MATRIX * [-1, 1, -1]
    assert is_accepted(flipped_rows, rows) and is_accepted(flipped_columns, columns)
    assert not is_accepted(flipped_rows, columns) and not is_accepted(flipped_columns, rows)
    assert not is_accepted(MATRIX[::-1], rows) and not is_accepted(MATRIX.T, rows)
    assert is_accepted(-MATRIX[0], Value(MATRIX[0], compare="columns_up_to_sign"))


@pytest.mark.parametrize("row_count", [5, 1500])
def test_unordered_rows_pass_in_any_order_but_not_repeated(row_count):
    rng = np.random.default_rng(row_count)
    rows = np.column_stack([rng.integers(1, 3, row_count), rng.normal(size=row_count)])
    key = Value(rows, compare="unordered_rows")
    assert is_accepted(rng.permutation(rows * (1 + 1e-13 * rng.normal(size=rows.shape))), key)
    assert not is_accepted([rows[0], *rows[:-1]], key)


def test_tuple_has_one_comparison_for_each_item():
    def generate_cases(rng):
        return [(rng.normal(size=(3, 2)),)]

    def cluster(points):
        return points, [0, 1, 1], 2.0

    options = {"against": cluster, "on": generate_cases}
    compare = ("unordered_rows", "clusters", None)
    check(lambda points: [points[::-1], [4, 2, 2], 2], compare=compare, **options)
    with pytest.raises(AssertionError, match="wrong values"):
        check(lambda points: (points, [4, 2, 2], -2), compare=compare, **options)
    with pytest.raises(CheckError, match="one comparison for each item"):
        check(cluster, compare="clusters", **options)
    with pytest.raises(CheckError, match="compare has 2 entries"):
        check(cluster, compare=compare[:2], **options)
    with pytest.raises(ValueError, match=r"'sign', and must be one of .*rows_up_to_sign"):
        check(cluster, compare="sign", **options)


@pytest.mark.parametrize(
    ("score", "zero_at", "full_at", "expected_fraction", "expected_text"),
    [
        (0.75, 0.6, 0.8, 0.75, "Measured accuracy: 0.75. Points start at 0.6 and are full at 0.8."),
        (np.float32(0.9), 0.6, 0.8, 1, "0.9"),
        (0.8, 0.6, 0.8, 1, "0.8"),
        (0.1, 0.6, 0.8, 0, "0.1"),
        (4, 5, 1, 0.25, "4"),
        (np.nan, 5, 1, 0, "NaN"),
        (-np.inf, 5, 1, 0, "infinity"),
        ([0.9, 0.9], 0.6, 0.8, 0, "a single number"),
        (None, 0.6, 0.8, 0, "None"),
    ],
)
def test_score_earns_points_on_its_scale(score, zero_at, full_at, expected_fraction, expected_text):
    context = CheckContext(0, Path(), {})
    with context:
        check_score(score, zero_at=zero_at, full_at=full_at, name="accuracy", weight=3)
    result = HiddenTestResult(tuple(context.results))
    assert result.score_fraction == pytest.approx(expected_fraction, abs=1e-12)
    assert sum(part.weight for part in result.checks) == pytest.approx(3)
    assert expected_text in format_diagnostics(result.diagnostics)


@pytest.mark.parametrize("full_at", [0.5, np.nan, np.inf])
def test_scale_needs_two_different_finite_ends(full_at):
    with pytest.raises(CheckError, match=r"zero_at is 0\.5"):
        check_score(1, zero_at=0.5, full_at=full_at)


def test_any_of_requires_at_least_one_of_its_options():
    key = Choice(any_of=["a", "c"], wrong={"b": "Not b."})
    assert all(is_accepted(answer, key) for answer in ("a", "C", ["a", "c"]))
    assert not any(is_accepted(answer, key) for answer in ("", [], "b", "d", ["a", "b"]))
    with_required = Choice("d", may="e", any_of=["a", "c"])
    assert is_accepted("c, d", with_required)
    assert not any(is_accepted(answer, with_required) for answer in ("d", "a", "d, e"))
