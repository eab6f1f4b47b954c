"""Data frames are compared by meaning, and feedback names only labels that are not secret."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograder import Value, check
from autograder.checks.context import CheckContext
from autograder.checks.counterexamples.inputs import SecretFilter, shrink_case
from autograder.checks.counterexamples.literals import format_literal
from autograder.checks.errors import CheckError
from autograder.checks.invocation import is_safe_argument, to_plain_data
from autograder.checks.keys import grade_against_key
from autograder.execution.agent import codec
from autograder.reporting.messages.formatting import format_diagnostics

RNG = np.random.default_rng(1)
COLUMNS = {
    "a": RNG.choice(["north", "south", "west"], 40).tolist(),
    "b": RNG.integers(0, 3, 40).tolist(),
    "v": RNG.normal(size=40).tolist(),
    "w": RNG.normal(size=40).tolist(),
}
FRAME, POLARS_FRAME = pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS)
MEANS = FRAME.groupby(["a", "b"])["v"].mean()
TOP = FRAME.nlargest(5, "v")
#: Each list holds forms of one result, so that any of them can be the key for any other.
EQUIVALENT_FORMS = {
    "means": [
        MEANS,
        FRAME.groupby(["a", "b"])[["v"]].mean(),
        FRAME.groupby(["a", "b"], as_index=False)["v"].mean(),
        FRAME.groupby(["b", "a"])["v"].mean(),
        FRAME.groupby(["b", "a"], as_index=False)["v"].mean(),
        MEANS.reset_index("b"),
        POLARS_FRAME.group_by("a", "b").agg(pl.col("v").mean()).sort("b", "a", descending=True),
    ],
    "top rows": [
        TOP,
        TOP.reset_index(drop=True),
        TOP[::-1].set_axis([7, 3, 9, 1, 0]).sort_values("v", ascending=False),
        POLARS_FRAME.top_k(5, by="v"),
    ],
    "counts": [
        FRAME["a"].value_counts(),
        FRAME.groupby("a").size(),
        FRAME.groupby("a")["a"].count(),
        pd.Series(FRAME["a"].value_counts().to_dict()),
        POLARS_FRAME["a"].value_counts(),
    ],
    "two statistics": [
        FRAME.groupby("a")[["v", "w"]].agg(["min", "max"]),
        FRAME.groupby("a", as_index=False)[["w", "v"]].agg(["max", "min"]),
        FRAME.groupby("a")[["v", "w"]].agg(["min", "max"]).swaplevel(axis=1),
    ],
    "one value for each row": [
        FRAME["v"],
        FRAME[["v"]],
        FRAME["v"].rename(None),
        POLARS_FRAME["v"],
        POLARS_FRAME.select("v"),
    ],
    "integer keys": [
        FRAME.groupby("b")["v"].sum(),
        FRAME.groupby(FRAME["b"].to_numpy())["v"].sum(),
        FRAME.groupby("b", as_index=False)["v"].sum(),
    ],
}


def grade(answer, key):
    [result] = grade_against_key(to_plain_data(answer), key, 1)
    return result


def get_feedback(answer, key, released_text):
    with CheckContext(0, Path(), {}, released_texts=[released_text.encode()]):
        return format_diagnostics(grade(answer, key).diagnostics)


@pytest.mark.parametrize("forms", EQUIVALENT_FORMS.values(), ids=EQUIVALENT_FORMS)
def test_each_form_passes_against_each_other(forms):
    failures = [
        (key_index, index)
        for key_index, key in enumerate(forms)
        for index, answer in enumerate(forms)
        if not grade(answer, Value(key)).passed
    ]
    assert failures == []


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("means", FRAME.groupby(["a", "b"])["v"].median()),
        ("means", FRAME.groupby(["a", "b"], as_index=False)["w"].mean()),
        ("means", FRAME.groupby("a")["v"].mean()),
        ("means", FRAME.groupby(["a", "b"])[["v", "w"]].mean()),
        ("means", MEANS.reset_index(drop=True)),
        ("means", MEANS.droplevel("b")),
        ("means", pd.Series(MEANS.to_numpy()[::-1], MEANS.index)),
        ("means", MEANS.iloc[1:]),
        ("means", pd.concat([MEANS, MEANS.iloc[:1]])),
        ("top rows", FRAME.nsmallest(5, "v").reset_index(drop=True)),
        ("top rows", POLARS_FRAME.top_k(6, by="v")),
        ("top rows", TOP.assign(v=TOP["v"].to_numpy()[::-1])),
        ("top rows", TOP.drop(columns="w")),
        ("counts", FRAME["a"].value_counts().reset_index(drop=True)),
        ("one value for each row", FRAME["v"].sort_values(ignore_index=True)),
        ("one value for each row", POLARS_FRAME["w"]),
        ("integer keys", FRAME.groupby("b")["v"].sum()[::-1].set_axis([0, 1, 2])),
    ],
)
def test_wrong_answer_fails_against_every_form(name, answer):
    assert not any(grade(answer, Value(key)).passed for key in EQUIVALENT_FORMS[name])


@pytest.mark.parametrize(
    "key",
    [
        pd.DataFrame(np.arange(9).reshape(3, 3)),
        FRAME[["v", "w"]],
        FRAME.sort_values("v", ignore_index=True),
    ],
    ids=["matrix", "floats", "sorted"],
)
def test_position_identifies_rows_that_nothing_else_does(key):
    reversed_rows = key[::-1].reset_index(drop=True)
    assert not grade(reversed_rows, Value(key)).passed
    assert grade(reversed_rows, Value(key, compare="unordered_rows")).passed
    assert grade(key[::-1], Value(key)).passed


@pytest.mark.parametrize(
    "sort",
    [
        lambda frame: frame.sort_values("a", ignore_index=True),
        lambda frame: frame.sort_values("v", ignore_index=True).head(5),
        lambda frame: frame.sort_values("v"),
        lambda frame: pl.DataFrame(frame[["v", "a"]].to_dict("list")).sort("v"),
    ],
    ids=["first column", "five rows", "original row numbers", "Polars"],
)
def test_other_order_of_a_sorted_key_needs_review_unless_the_author_decides(sort):
    def reverse(frame):
        return frame[::-1] if type(frame) is pl.DataFrame else frame[::-1].reset_index(drop=True)

    key = sort(FRAME)
    answer = reverse(key)
    with pytest.raises(CheckError, match="ordered_rows"):
        grade(answer, Value(key))
    with pytest.raises(CheckError, match="ordered_rows"):
        check(lambda frame: reverse(sort(frame)), against=sort, on=lambda rng: [(FRAME,)])
    assert grade(answer, Value(key, compare="unordered_rows")).passed
    assert not grade(answer, Value(key, compare="ordered_rows")).passed
    with_mistake = Value(key, mistakes={"Sort upwards.": answer})
    assert grade(key, with_mistake).passed
    assert format_diagnostics(grade(answer, with_mistake).diagnostics) == "Sort upwards."


def test_unsorted_grouping_never_passes_for_a_sorted_one():
    with pytest.raises(CheckError, match="ordered_rows"):
        grade(MEANS, Value(MEANS.sort_values().reset_index()))
    assert not grade(MEANS.reset_index(), Value(MEANS.sort_values().reset_index())).passed
    largest = FRAME["v"].nlargest(5)
    assert not grade(largest[::-1].reset_index(drop=True), Value(largest)).passed


@settings(max_examples=20)
@given(st.permutations(range(12)), st.integers(0, 11))
def test_shuffled_records_pass_unless_a_value_changes(order, changed_row):
    key = FRAME.head(12).assign(v=0.5)  # rows are told apart only by the second float
    answer = key.iloc[order].reset_index(drop=True)
    answer["v"] += np.linspace(-1e-9, 1e-9, 12)
    assert grade(answer, Value(key)).passed
    answer.loc[changed_row, "w"] += 0.01
    assert not grade(answer, Value(key)).passed


def test_dates_and_missing_values_agree_between_libraries():
    days = [datetime.date(2027, 1, 1), datetime.date(2027, 1, 2), None]
    key = pd.Series([1.0, np.nan, 3.0], pd.to_datetime(days).rename("day"))
    assert grade(pl.DataFrame({"day": days, "total": [1, None, 3]}).lazy(), Value(key)).passed
    assert not grade(pl.DataFrame({"day": days, "total": [1, 2, 3]}), Value(key)).passed


def test_frames_in_a_tuple_are_compared_by_meaning():
    assert grade((MEANS[::-1], MEANS.to_frame()), Value((MEANS, MEANS))).passed


@pytest.mark.parametrize(
    ("answer", "expected_text"),
    [
        (MEANS.to_frame(), ""),
        (MEANS, "a series, where a data frame"),
        (MEANS.reset_index(), "columns"),
        (MEANS.to_frame().swaplevel(), "order"),
        (MEANS.to_frame()[::-1], "order"),
        (pl.DataFrame(MEANS.reset_index().to_dict("list")), "from pandas"),
    ],
)
def test_exact_frame_requires_the_same_layout(answer, expected_text):
    result = grade(answer, Value(MEANS.to_frame(), compare="exact_frame"))
    assert result.passed == (not expected_text)
    assert expected_text in format_diagnostics(result.diagnostics)


def test_ordered_rows_requires_only_the_order():
    key = Value(TOP, compare="ordered_rows")
    assert grade(POLARS_FRAME.sort("v", descending=True).head(5), key).passed
    assert not grade(TOP[::-1], key).passed


def test_feedback_names_only_released_labels_and_no_missing_row():
    key = Value(FRAME.groupby("a")[["v", "w"]].mean())
    renamed = key.expected.rename(columns={"v": "mean", "w": "sum"})
    text = get_feedback(renamed, key, "the mean of `v` by network")
    assert text.endswith("Missing columns: `v` and 1 more. Unexpected columns: `mean` and 1 more.")
    relabelled = key.expected.rename({"north": "east"})
    text = get_feedback(relabelled, key, "north,east")
    assert "Unexpected rows: `east`." in text and "north" not in text
    changed = key.expected.copy()
    changed.loc["west", "w"] = 7
    assert get_feedback(changed, key, "w west").endswith("`w`. Rows with wrong values: `west`.")
    assert get_feedback(changed, key, "") == "The value is not right."


def test_feedback_never_names_a_hidden_id_that_a_released_file_has_by_coincidence():
    key = Value(pd.Series([1.0, 2.0], pd.Index([417, 52], name="patient")))
    for answer in (key.expected + 1, key.expected.rename({52: 3})):
        text = get_feedback(answer, key, "weight,age\n417,52\n3,1")
        assert text and not any(map(str.isdigit, text))


def test_polars_frame_crosses_with_its_dtypes_only_where_polars_is_allowed():
    frame = pl.DataFrame(
        {
            "small": pl.Series([1, None], dtype=pl.Int8),
            "single": pl.Series([0.5, np.nan], dtype=pl.Float32),
            "size": pl.Series(["s", None], dtype=pl.Enum(["s", "l"])),
            "lists": [[1], []],
            "time": pl.Series([datetime.datetime(2027, 1, 1), None], dtype=pl.Datetime("ms")),
        }
    )
    copy = codec.loads(codec.dumps(frame), load_library=__import__)
    assert copy.schema == frame.schema and copy.equals(frame)
    converted = codec.loads(codec.dumps(frame))
    assert type(converted) is pd.DataFrame and grade(converted, Value(frame)).passed


@pytest.mark.parametrize("frame", [MEANS, MEANS.reset_index("b"), POLARS_FRAME, POLARS_FRAME["v"]])
def test_example_rebuilds_a_shortened_frame_and_hides_a_fixed_one(frame):
    [shortened], *_ = shrink_case((frame,))
    assert len(shortened) == 2
    assert grade(eval(format_literal(shortened)), Value(shortened, compare="exact_frame")).passed
    samples = [[(frame[start : start + 6],)] for start in range(3)]
    assert not SecretFilter(samples[0], samples[1:], frozenset()).is_public(samples[1][0])


@pytest.mark.parametrize("values", ["xyz", [1]])
def test_polars_message_cannot_repeat_a_value(values):
    message = {"polars": [False, [["a", None, [1, 2, 3]], ["b", None, values]]]}
    with pytest.raises(ValueError, match="same length"):
        codec.loads(json.dumps(message))


def test_polars_message_cannot_expand_a_range():
    message = {"polars": [False, [["a", None, [{"range": [0, 1000, 1]}]]]]}
    with pytest.raises(ValueError, match="must not contain a range"):
        codec.loads(json.dumps(message), load_library=__import__)


def test_path_in_a_polars_frame_is_not_safe_for_a_reference_helper():
    assert is_safe_argument(POLARS_FRAME)
    assert not is_safe_argument(pl.DataFrame({"file": ["data/held_out.csv"]}))
