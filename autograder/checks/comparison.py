"""Compare a result with the expected value: first its type, then its shape, then its numbers.

`check`, `Value`, known mistakes and counterexamples all compare through `align_values`, which
dispatches on the type of the expected value. To support a new type, add a branch there, or convert
the type to an array in `_to_dense`. The type must also be serializable by
`execution/agent/codec.py`. No diagnostic for students contains an expected value.

A rounded result is accepted only with evidence of rounding; see `rounding.py`.
"""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograder.checks.errors import CheckError, CheckFailure
from autograder.checks.frame_matching import (
    FieldMatch,
    is_order_in_doubt,
    list_row_labels,
    list_row_orders,
    match_fields,
)
from autograder.checks.frames import FrameField, is_frame_or_series, is_series, read_table
from autograder.checks.invariances import (
    STRICT_COMPARISONS,
    CompareOption,
    NamedComparison,
    allows_many_results,
    match_rows,
    match_signs,
    renumber_clusters,
    validate_compare_option,
)
from autograder.checks.proxies import is_proxy
from autograder.checks.rounding import Rounding, detect_rounding
from autograder.checks.tensors import DOUBLE_PRECISION, SINGLE_PRECISION, Precision, to_array
from autograder.execution.agent import codec
from autograder.model.diagnostics import Diagnostic, DiagnosticCode, ValueCategory

_NO_NUMBERS = np.empty(0)
_CATEGORY_BY_TYPE = {
    type(None): ValueCategory.NONE,
    str: ValueCategory.TEXT,
    dict: ValueCategory.DICT,
    set: ValueCategory.SET,
    list: ValueCategory.LIST,
    tuple: ValueCategory.TUPLE,
    np.ndarray: ValueCategory.ARRAY,
    bool: ValueCategory.BOOLEAN,
    int: ValueCategory.NUMBER,
    float: ValueCategory.NUMBER,
}
#: A longer tuple is one result, not several.
_MAX_PARTS = 6
_FRAME_COMPARISONS = (None, NamedComparison.UNORDERED_ROWS, *STRICT_COMPARISONS)
#: No other order of rows is tried once the error is this fraction of the default tolerance.
_NEGLIGIBLE_ERROR = 1e-6
#: A larger frame gets no list of wrong rows, for which each cell is compared separately.
_MAX_DIAGNOSED_CELLS = 10_000


@dataclass(frozen=True)
class Alignment:
    """The corresponding finite numbers of a result and of the expected result, as flat arrays."""

    values: NDArray[Any]
    expected: NDArray[Any]
    #: The tolerances that suit each number's dtype.
    default_rtols: NDArray[Any]
    default_atols: NDArray[Any]
    #: Whether all other entries are equal: text, None, NaN and infinity, for example.
    is_rest_equal: bool = True
    #: Whether rows of a frame were reordered, although their order may be a part of the answer.
    is_order_in_doubt: bool = False


@dataclass(frozen=True)
class Tolerance:
    """The differences that an author accepts.

    A number passes if it lies within `atol + rtol * abs(expected)`, where None stands for the
    default of its dtype. Raise `ValueError` if `compare` is not a named comparison.
    """

    rtol: float | None = None
    atol: float | None = None
    compare: CompareOption = None

    def __post_init__(self) -> None:
        validate_compare_option(self.compare)

    @property
    def is_strict(self) -> bool:
        """Whether it is tighter than the default, so that neither dtype nor rounding widens it."""
        return (self.rtol is not None and self.rtol < DOUBLE_PRECISION.rtol) or (
            self.atol is not None and self.atol < DOUBLE_PRECISION.atol
        )

    def measure_error(self, alignment: Alignment, rounding: Rounding | None = None) -> float:
        """Return the largest error as a multiple of the tolerance, so that up to 1 passes.

        The part of a difference that `rounding` explains is not counted.
        """
        if not alignment.is_rest_equal or alignment.is_order_in_doubt:
            return np.inf
        default_rtol, default_atol = (
            DOUBLE_PRECISION
            if self.is_strict
            else (alignment.default_rtols, alignment.default_atols)
        )
        rtol = default_rtol if self.rtol is None else self.rtol
        atol = default_atol if self.atol is None else self.atol
        with np.errstate(all="ignore"):
            differences = np.abs(alignment.values - alignment.expected)
            if rounding:
                differences -= rounding.compute_margins(alignment.values)
            errors = differences / (atol + rtol * np.abs(alignment.expected))
        return float(errors[differences > 0].max(initial=0.0))

    def is_undecided(self, alignment: Alignment) -> bool:
        """Return whether `alignment` fails only for an order that may or may not matter."""
        reordered = replace(alignment, is_order_in_doubt=False)
        rounding = alignment.is_order_in_doubt and self.detect_rounding([reordered])
        return alignment.is_order_in_doubt and self.measure_error(reordered, rounding or None) <= 1

    def detect_rounding(self, alignments: Sequence[Alignment]) -> Rounding | None:
        """Return the evidence of rounding in `alignments`, which are all of an answer's."""
        if self.is_strict:
            return None
        joined = _join_alignments(alignments)
        return detect_rounding(joined.values, joined.expected)


class UndecidedOrderError(CheckError):
    """A frame has the expected rows in another order, so a person must grade it."""

    def __init__(self) -> None:
        super().__init__(
            "The result has the expected rows in another order, and the expected rows are sorted. "
            'Pass compare="ordered_rows" if the exercise asks for that order, or '
            'compare="unordered_rows" if it does not.'
        )


def compare_values(actual: Any, expected: Any, rtol: float, atol: float) -> float:
    """Return the largest error in `actual` as a multiple of the tolerance; see `align_values`."""
    return Tolerance(rtol, atol).measure_error(align_values(actual, expected))


def align_values(
    actual: Any,
    expected: Any,
    compare: CompareOption = None,
    precision: Precision = DOUBLE_PRECISION,
) -> Alignment:
    """Pair the entries of `actual` and `expected`, which was computed with `precision`.

    Raise `CheckFailure` if `actual` has the wrong type, shape or labels. Raise `CheckError` if
    `expected` is not data, or does not suit `compare`.
    """
    if isinstance(compare, tuple):
        return _align_parts(actual, expected, compare, precision)
    if is_frame_or_series(expected) and compare in _FRAME_COMPARISONS:
        return _align_frames(actual, expected, compare, precision)[0]
    actual, expected = _to_dense(actual, expected), _to_dense(expected, expected)
    if allows_many_results(compare):
        return _align_invariant(actual, expected, compare, precision)
    has_frames = _starts_with_frame(expected) and (compare or _starts_with_frame(actual))
    if not has_frames and (expected_numbers := to_numeric_array(expected)) is not None:
        is_integer = np.asarray(expected).dtype.kind in "biu"
        return _align_numbers(actual, expected_numbers, None if is_integer else precision)
    if isinstance(expected, dict | list | tuple | np.ndarray):
        pairs = _pair_items(actual, expected)
        return _join_alignments([align_values(*pair, compare, precision) for pair in pairs])
    _require_data(expected)
    if type(actual) is not type(expected):
        raise _make_type_failure(actual, get_value_category(expected))
    # NaT differs from itself, but counts as equal here.
    is_equal = actual == expected or (actual != actual and expected != expected)
    return replace(_join_alignments([]), is_rest_equal=bool(is_equal))


def _starts_with_frame(value: Any) -> bool:
    """Return whether `value` is a sequence of frames, which NumPy would stack without labels."""
    return type(value) in (list, tuple) and any(map(is_frame_or_series, value[:1]))


def _align_parts(
    actual: Any, expected: Any, comparisons: tuple[CompareOption, ...], precision: Precision
) -> Alignment:
    """Align each item of the tuple `expected` by its own entry in `comparisons`."""
    if not isinstance(expected, tuple | list) or len(expected) != len(comparisons):
        raise CheckError(
            f"compare has {len(comparisons)} entries, so the expected result must be a tuple of "
            "that length."
        )
    pairs = zip(_pair_items(_to_dense(actual, expected), expected), comparisons, strict=True)
    return _join_alignments([align_values(*pair, compare, precision) for pair, compare in pairs])


def _align_invariant(
    actual: Any, expected: Any, compare: CompareOption, precision: Precision
) -> Alignment:
    """Align two arrays, after removing from `actual` the freedom that `compare` allows."""
    if compare == NamedComparison.CLUSTERS:
        actual, expected = renumber_clusters(actual), renumber_clusters(expected)
    expected_numbers = to_numeric_array(expected)
    dimension_count = 0 if expected_numbers is None else expected_numbers.ndim
    if not dimension_count or (compare == NamedComparison.CLUSTERS and dimension_count > 1):
        raise CheckError(
            f"compare={compare!r} does not suit the expected result, "
            f"{abbreviate_value(expected)}. If that is a tuple, pass a tuple with one comparison "
            "for each item."
        )
    assert expected_numbers is not None
    values = to_numeric_array(actual)
    if values is not None and values.shape == expected_numbers.shape:
        # The rearranged array keeps the dtype, which affects the tolerance.
        original = np.asarray(actual) if np.asarray(actual).dtype.kind in "fc" else values
        if compare == NamedComparison.UNORDERED_ROWS:
            actual = original[match_rows(values, expected_numbers)]
        elif compare == NamedComparison.CLUSTERS:  # no tolerance applies to a cluster's number
            is_equal = np.array_equal(values, expected_numbers)
            return replace(_join_alignments([]), is_rest_equal=is_equal)
        else:
            by_rows = compare == NamedComparison.ROWS_UP_TO_SIGN
            actual = match_signs(original, expected_numbers, by_rows=by_rows)
    return align_values(actual, expected, None, precision)


def _align_frames(
    actual: Any, expected: Any, compare: CompareOption, precision: Precision
) -> tuple[Alignment, FieldMatch, list[int]]:
    """Return the best alignment with the frame `expected`, its fields and its order of rows."""
    is_exact = compare == NamedComparison.EXACT_FRAME
    if not is_frame_or_series(actual) or (is_exact and is_series(actual) != is_series(expected)):
        raise _make_type_failure(actual, get_value_category(expected))
    match = match_fields(read_table(actual), read_table(expected), compare)
    candidates, failures = [], []
    for order in list_row_orders(match, compare):
        try:
            alignment = _join_alignments(
                [
                    align_values(_reorder(field, order), expected_field.values, None, precision)
                    for field, expected_field in match.values
                ]
            )
        except CheckFailure as failure:
            failures.append(failure)
            continue
        candidates.append((Tolerance().measure_error(alignment), alignment, order))
        if candidates[-1][0] <= _NEGLIGIBLE_ERROR:
            break
    if not candidates:
        raise failures[0]
    _, alignment, order = min(candidates, key=itemgetter(0))
    is_in_doubt = compare is None and is_order_in_doubt(match, order)
    return replace(alignment, is_order_in_doubt=is_in_doubt), match, order


def _reorder(field: FrameField, order: Sequence[int]) -> list[Any]:
    return [field.values[index] for index in order]


def find_differing_labels(
    actual: Any, expected: Any, tolerance: Tolerance, precision: Precision
) -> tuple[list[Any], list[Any]]:
    """Return the names of the columns, and the keys of the rows, in which two frames differ.

    Both are empty if the rows have no keys. Raise `CheckFailure` as `align_values` does.
    """
    if tolerance.compare not in _FRAME_COMPARISONS:
        return [], []
    alignment, match, order = _align_frames(actual, expected, tolerance.compare, precision)
    if not match.keys or len(order) * len(match.values) > _MAX_DIAGNOSED_CELLS:
        return [], []
    rounding = tolerance.detect_rounding([alignment])
    keys = list_row_labels([field for _, field in match.keys], len(order))
    cells = [
        (expected_field.name, key)
        for field, expected_field in match.values
        for key, *pair in zip(keys, _reorder(field, order), expected_field.values, strict=True)
        if tolerance.measure_error(align_values(pair[0], pair[1], None, precision), rounding) > 1
    ]
    columns = dict.fromkeys(name for name, _ in cells) if len(match.values) > 1 else {}
    return list(columns), list(dict.fromkeys(key for _, key in cells))


def _to_dense(value: Any, expected: Any) -> Any:
    """Convert a sparse or masked `value`, a tensor or a frame for comparison with `expected`.

    A masked entry becomes None.
    """
    if is_proxy(value):
        raise _make_type_failure(value, get_value_category(expected))
    if hasattr(value, "toarray"):
        if value.shape != np.shape(expected):  # checked first, since it may be huge
            raise CheckFailure(Diagnostic(DiagnosticCode.WRONG_SHAPE))
        return value.toarray()
    if isinstance(value, np.ma.MaskedArray):
        return value.tolist() if np.ma.is_masked(value) else value.data
    if isinstance(value, np.str_ | np.bytes_):
        return value.item()
    if is_frame_or_series(value):
        is_dict = isinstance(expected, dict) and hasattr(value, "to_dict")
        return value.to_dict() if is_dict else value.to_numpy()
    is_index = type(value).__module__.startswith("pandas") and np.ndim(value) == 1
    return np.asarray(value) if is_index else to_array(value)


def _align_numbers(actual: Any, expected: NDArray[Any], precision: Precision | None) -> Alignment:
    """Align `actual` with a numeric array. The shapes must be equal, without broadcasting.

    `precision` is None if `expected` holds integers, which no dtype makes inexact.
    """
    values = to_numeric_array(actual)
    if values is None:
        raise _make_type_failure(
            actual, ValueCategory.NUMERIC_ARRAY if expected.ndim else ValueCategory.NUMBER
        )
    if values.shape != expected.shape:
        shapes = {"got": str(values.shape), "expected": str(expected.shape)}
        raise CheckFailure(
            _diagnose_shape(values, expected),
            staff_diagnostics=(Diagnostic(DiagnosticCode.SHAPE_DIFFERS, shapes),),
        )
    is_finite = np.isfinite(expected)
    finite_values = values[is_finite]
    if not np.isfinite(finite_values).all():
        raise CheckFailure(Diagnostic(DiagnosticCode.NOT_FINITE))
    is_rest_equal = np.array_equal(values[~is_finite], expected[~is_finite], equal_nan=True)
    finite_expected = expected[is_finite]
    rtol, atol = _choose_tolerances(actual, finite_expected, precision)
    rtols, atols = (np.full(len(finite_values), tolerance) for tolerance in (rtol, atol))
    return Alignment(finite_values, finite_expected, rtols, atols, is_rest_equal)


def _choose_tolerances(
    actual: Any, expected: NDArray[Any], precision: Precision | None
) -> Precision:
    """Return the default tolerances for one array.

    In a low precision, an entry near zero inherits the error of the larger numbers that it came
    from, so `atol` grows with the typical entry. An answer that chooses single precision itself
    gets at most `SINGLE_PRECISION.atol`, so that large entries cannot excuse a wrong small one.
    """
    is_single = isinstance(actual, np.ndarray) and actual.dtype in (np.float32, np.complex64)
    if precision is None or (precision == DOUBLE_PRECISION and not is_single):
        return DOUBLE_PRECISION
    typical = float(np.median(np.abs(expected[expected != 0]))) if expected.any() else 0.0
    if precision == DOUBLE_PRECISION:
        atol = SINGLE_PRECISION.atol * min(1, typical)
        return precision._replace(atol=max(precision.atol, atol))
    return precision._replace(atol=precision.atol * max(1, typical))


def _pair_items(actual: Any, expected: Any) -> list[tuple[Any, Any]]:
    """Return the corresponding items of two dicts or of two sequences."""
    if isinstance(expected, dict):
        if not isinstance(actual, dict):
            raise _make_type_failure(actual, ValueCategory.DICT)
        if actual.keys() != expected.keys():
            raise CheckFailure(Diagnostic(DiagnosticCode.WRONG_KEYS))
        return [(actual[key], expected[key]) for key in expected]
    if not isinstance(actual, list | tuple | np.ndarray):
        raise _make_type_failure(actual, ValueCategory.SEQUENCE)
    if len(actual) != len(expected):
        raise CheckFailure(Diagnostic(DiagnosticCode.WRONG_LENGTH))
    return list(zip(actual, expected, strict=True))


def _join_alignments(alignments: Sequence[Alignment]) -> Alignment:
    return Alignment(
        np.concatenate([_NO_NUMBERS, *(alignment.values for alignment in alignments)]),
        np.concatenate([_NO_NUMBERS, *(alignment.expected for alignment in alignments)]),
        np.concatenate([_NO_NUMBERS, *(alignment.default_rtols for alignment in alignments)]),
        np.concatenate([_NO_NUMBERS, *(alignment.default_atols for alignment in alignments)]),
        all(alignment.is_rest_equal for alignment in alignments),
        any(alignment.is_order_in_doubt for alignment in alignments),
    )


def _require_data(expected: Any) -> None:
    """Raise `CheckError` unless `expected` is a value that a kernel can send."""
    try:
        codec.dumps(expected)
    except codec.NotSerializableError as error:
        raise CheckError(
            f"The expected result contains an object of type {error}, which cannot be compared by "
            "value. Compare its behaviour with `using=`, or use `check_property`."
        ) from None


def _make_type_failure(actual: Any, expected: ValueCategory) -> CheckFailure:
    if actual is None:
        return CheckFailure(Diagnostic(DiagnosticCode.RESULT_IS_NONE, {"expected": expected}))
    params = {"got": get_value_category(actual), "expected": expected}
    return CheckFailure(Diagnostic(DiagnosticCode.RESULT_OF_WRONG_TYPE, params))


def _diagnose_shape(actual: NDArray[Any], expected: NDArray[Any]) -> Diagnostic:
    """Return the diagnostic for two arrays of different shapes."""
    # Lengths are omitted, since they would reveal the sizes of the hidden inputs.
    if actual.ndim != expected.ndim:
        return Diagnostic(
            DiagnosticCode.WRONG_DIMENSIONS, {"got": actual.ndim, "expected": expected.ndim}
        )
    is_transposed = actual.shape == expected.shape[::-1]
    return Diagnostic(DiagnosticCode.TRANSPOSED if is_transposed else DiagnosticCode.WRONG_SHAPE)


def to_numeric_array(value: Any) -> NDArray[Any] | None:
    """Return `value` as a float or complex array, or None if it is not numeric and rectangular."""
    try:
        array = np.asarray(to_array(value))
    except ValueError:
        return None
    if array.dtype.kind not in "biufc":
        return None
    return array.astype(np.result_type(array, float))


def get_value_category(value: Any) -> ValueCategory:
    """Return the category by which feedback names the type of `value`."""
    if is_frame_or_series(value):
        return ValueCategory.SERIES if is_series(value) else ValueCategory.FRAME
    return _CATEGORY_BY_TYPE.get(type(value), ValueCategory.OTHER)


def diagnose_answer_type(expected: ValueCategory, answer: Any) -> Diagnostic:
    """Return the diagnostic for an `answer` that is not of the `expected` category."""
    return Diagnostic(
        DiagnosticCode.ANSWER_OF_WRONG_TYPE,
        {"got": get_value_category(answer), "expected": expected},
    )


def abbreviate_value(value: Any) -> str:
    """Return a shortened `repr` of `value`, with an array written as a list."""
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray) else value)


def describe_structure(result: Any) -> list[int | str]:
    """Return the number of dimensions, or else the `ValueCategory`, of each part of `result`.

    Lengths are omitted, since they would reveal the sizes of hidden inputs.
    """
    pairs = zip(_split_result(result), list_shapes(result), strict=True)
    return [
        get_value_category(part).value if shape is None else len(shape) for part, shape in pairs
    ]


def list_shapes(result: Any) -> list[tuple[int, ...] | None]:
    """Return the shape of each part of `result`, or None for a part that is not numeric."""
    arrays = [None if is_proxy(part) else to_numeric_array(part) for part in _split_result(result)]
    return [None if array is None else array.shape for array in arrays]


def have_different_shapes(result: Any, expected: Any) -> bool:
    """Return whether the shapes differ. A tuple, a list and an array are interchangeable."""
    if isinstance(result, list | np.ndarray) or isinstance(expected, list | np.ndarray):
        result, expected = (
            list(value) if type(value) is tuple else value for value in (result, expected)
        )
    return list_shapes(result) != list_shapes(expected)


def _split_result(result: Any) -> list[Any]:
    """Return the items of a short tuple, which is how a function returns several results."""
    return list(result) if type(result) is tuple and 1 < len(result) <= _MAX_PARTS else [result]
