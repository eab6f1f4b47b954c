"""Values survive encoding exactly, and the decoder rejects malformed messages."""

import datetime
import json
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

from autograder.checks.comparison import compare_values
from autograder.checks.errors import CheckFailure
from autograder.execution.agent import codec


def round_trip(value):
    return codec.loads(codec.dumps(value))


@pytest.mark.parametrize(
    "value",
    [
        *(b"\0\xff", bytearray(b"a"), frozenset({1}), range(2, 9, 3), slice(1, None), ..., float),
        *(Fraction(1, 3), Decimal("0.10"), 1j, {(1, 2): {3}}, np.float32(0.1), np.str_("a")),
        *(datetime.date(2027, 1, 2), datetime.timedelta(1, 2, 3), np.dtype(">i2")),
        *(np.array([["a", None], [[1], 2.5]], dtype=object), np.array(["long", "s"], dtype="T")),
        np.ma.masked_less([1, 2, 3], 2),
    ],
    ids=repr,
)
def test_value_keeps_its_type(value):
    assert (type(round_trip(value)), repr(round_trip(value))) == (type(value), repr(value))


def test_long_integer_round_trips():
    assert round_trip(-(7**9000)) == -(7**9000)


@given(
    arrays.arrays(arrays.nested_dtypes(max_leaves=3), arrays.array_shapes(min_dims=0, min_side=0))
)
@pytest.mark.slow
def test_array_of_any_non_object_dtype_round_trips(array):
    decoded = round_trip(array.T)
    assert (decoded.dtype, decoded.shape) == (array.dtype, array.T.shape)
    assert decoded.tobytes() == array.T.tobytes()


@pytest.mark.parametrize("sparse_class", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_array_keeps_its_format(sparse_class):
    decoded = round_trip(sparse_class(np.eye(2, 3, dtype="i1")))
    assert (type(decoded), decoded.dtype, decoded.toarray().tolist()) == (
        sparse_class,
        "i1",
        np.eye(2, 3).tolist(),
    )
    assert compare_values(decoded, np.eye(2, 3), 0, 0) == 0


FRAME = pd.DataFrame(
    {
        "number": [1.5, np.nan, 3],
        "text": ["a", None, "c"],
        "mixed": [1, "b", [2]],
        "whole": pd.array([1, None, 3], "Int64"),
        "kind": pd.Categorical(["x", "y", "x"], ["y", "x"], ordered=True),
        "bin": pd.cut([1, 5, 9], 2),
        "when": pd.date_range("2027-01-01", periods=3, tz="Europe/Berlin"),
        "month": pd.period_range("2027-01", periods=3, freq="M"),
        "long": pd.to_timedelta([1, 2, None], unit="s"),
    }
)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index(["text", "kind"]),
        FRAME.set_index(pd.date_range("2027-01-01", periods=3)),
        FRAME.iloc[:0],
        FRAME[["number", "number"]].rename_axis(columns="name"),
        FRAME.groupby("kind", observed=True).agg({"number": ["min", "max"]}),
    ],
)
def test_frame_round_trips_with_its_labels_and_dtypes(frame):
    pd.testing.assert_frame_equal(round_trip(frame), frame)
    pd.testing.assert_series_equal(round_trip(frame.iloc[:, 0]), frame.iloc[:, 0])
    assert compare_values(round_trip(frame), frame, 0, 0) == 0


def test_frames_are_compared_by_label():
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4]}, index=["x", "y"])
    assert compare_values(frame[["b", "a"]][::-1], frame, 0, 1e-9) == 0
    assert compare_values(frame.rename(columns={"a": "b", "b": "a"}), frame, 0, 1e-9) > 1
    for other in (frame.reset_index(drop=True), frame[["a"]], frame["a"], frame.to_numpy()):
        with pytest.raises(CheckFailure):
            compare_values(other, frame, 0, 1e-9)


def test_masks_must_agree():
    masked = np.ma.masked_less([1.0, 2.0], 2)
    assert compare_values(np.ma.masked_greater([9.0, 2.0], 2), masked, 0, 1e-9) == 0
    with pytest.raises(CheckFailure):
        compare_values(masked.data, masked, 0, 1e-9)


@pytest.mark.slow
def test_oversized_value_is_rejected():
    loop = []
    loop.append(loop)
    for value in (loop, iter(int, 1), np.zeros(3_000_000)):
        with pytest.raises(codec.ValueTooLargeError):
            codec.dumps(value, lenient=True)


def encode_shape(*lengths):
    return {"tuple": list(lengths)}


EMPTY = {"array": ["<i8", encode_shape(0), {"bytes": [""]}]}
ONE = json.loads(codec.dumps(np.array([7])))


@pytest.mark.parametrize(
    "forged",
    [
        {"array": ["O", encode_shape(1), {"bytes": ["AAAAAAAAAAA="]}]},
        {"array": ["<f8", encode_shape(10**12, 0), {"bytes": [""]}]},
        {"range": [0, 10**15, 1]},
        {"bytearray": [10**12]},
        {"sparse": ["csr", False, encode_shape(10**11, 2), EMPTY, EMPTY, EMPTY]},
        {"sparse": ["csr", False, encode_shape(2, 2), ONE, ONE, ONE]},
        {"type": ["eval"]},
        {"object": [1]},
    ],
)
def test_forged_value_is_rejected(forged):
    with pytest.raises(
        (ValueError, TypeError, KeyError, codec.ValueTooLargeError, codec.NotSerializableError)
    ):
        codec.loads(json.dumps(forged))


ENCODED_TREES = st.recursive(
    st.none() | st.integers(-3, 3) | st.sampled_from(["<f8", "O", "T", "csr", "int64", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(sorted(codec._BUILDERS)), st.lists(inner), max_size=1)
    ),
)


@pytest.mark.filterwarnings("ignore")
def test_random_message_is_rejected_or_decodes_to_data():
    outcomes = set()

    @given(ENCODED_TREES)
    @example({"tuple": [1, {"set": [2]}]})
    def load_tree(tree):
        try:
            value = codec.loads(json.dumps(tree))
        except Exception:
            outcomes.add("refused")
        else:
            codec.dumps(value)  # which raises if it holds an object
            outcomes.add("plain" if repr(value) == repr(tree) else "decoded")

    load_tree()
    assert outcomes == {"refused", "plain", "decoded"}
