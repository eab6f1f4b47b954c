"""An id selects the same parameter set however it is typed, and in every version of the kit."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.model.variant_ids import compute_set_index, normalize_id


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (" Ab 12\t", "ab12"),
        (1234, "1234"),
        ("001234", "1234"),
        ("007#2", "7#2"),
        ("0", "0"),
        ("00ab", "00ab"),
        ("ｓ０１", "s01"),
        ("\ud800", "?"),
        *((value, "") for value in (None, True, 1.5, ["a"], "  ", 1 << 20_000)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_id_is_normalized(typed, expected):
    assert normalize_id(typed) == expected


def test_indices_never_change_because_released_notebooks_compute_them():
    assert [compute_set_index("by_hand", name, 32) for name in ("s001", "alice", "")] == [21, 4, 10]


@given(st.text(max_size=30), st.integers(3, 64))
def test_normalizing_twice_selects_the_same_set(typed, set_count):
    assert compute_set_index("q", normalize_id(typed), set_count) == compute_set_index(
        "q", typed, set_count
    )


@given(st.text("abs0123", min_size=1, max_size=8), st.integers(3, 64))
def test_make_ups_get_other_sets(student_id, set_count):
    ids = student_id, f"{student_id}#2", f"{student_id}#3"
    assert len({compute_set_index("q", typed, set_count) for typed in ids}) == 3


def test_questions_select_their_sets_independently():
    pairs = Counter(
        (compute_set_index("first", number, 4), compute_set_index("second", number, 4))
        for number in range(1600)
    )
    assert len(pairs) == 16
    assert 70 < min(pairs.values()) <= max(pairs.values()) < 130
