"""Detect a simple relation between wrong and expected results, such as a constant factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograder.checks.comparison import to_numeric_array
from autograder.checks.proxies import is_proxy
from autograder.checks.rounding import MIN_DECIMALS
from autograder.model.diagnostics import Diagnostic, DiagnosticCode

ArrayPair = tuple[NDArray[Any], NDArray[Any]]
#: With fewer distinct expected values, a pattern could appear by chance.
_MIN_DISTINCT_VALUES = 3


def detect_pattern(results: Sequence[tuple[Any, Any]]) -> Diagnostic | None:
    """Return the relation that holds for every (actual, expected) in `results`, if there is one.

    For example, [2, 4, 6] instead of [1, 2, 3] is off by a factor of 2.
    """
    pairs: list[ArrayPair] = []
    for result, expected_result in results:
        actual = None if is_proxy(result) else to_numeric_array(result)
        expected = to_numeric_array(expected_result)
        if actual is None or expected is None or actual.size != expected.size:
            return None
        if np.iscomplexobj(actual) or np.iscomplexobj(expected):
            return None
        pairs.append((actual, expected))
    if len(np.unique(_concatenate_pairs(pairs)[1])) < _MIN_DISTINCT_VALUES:
        return None
    if all(actual.ndim == 2 and _are_close(actual.T, expected) for actual, expected in pairs):
        return Diagnostic(DiagnosticCode.TRANSPOSED)
    if any(actual.shape != expected.shape for actual, expected in pairs):
        is_reshaped = all(
            _are_close(actual.ravel(), expected.ravel()) for actual, expected in pairs
        )
        return Diagnostic(DiagnosticCode.ONLY_SHAPE_DIFFERS) if is_reshaped else None
    with np.errstate(all="ignore"):
        return (
            _detect_value_pattern(*_concatenate_pairs(pairs))
            or _detect_order_pattern(pairs)
            or _detect_column_pattern(pairs)
        )


def confirm_pattern(
    public_results: Sequence[tuple[Any, Any]], hidden_results: Sequence[tuple[Any, Any]]
) -> Diagnostic | None:
    """Return the pattern of `public_results`, if it holds for `hidden_results` too.

    Its numbers come from the public results, so that they reveal nothing about a hidden case.
    """
    public = detect_pattern(public_results) if public_results else None
    overall = detect_pattern([*public_results, *hidden_results])
    if not public or not overall or public.code is not overall.code:
        return None
    has_same_columns = public.params.get("right") == overall.params.get("right")
    return public if has_same_columns else None


def _detect_value_pattern(actual: NDArray[Any], expected: NDArray[Any]) -> Diagnostic | None:
    """Detect a wrong sign, a constant, coarse rounding, a factor, an offset or a power."""
    if _are_close(actual, -expected):
        return Diagnostic(DiagnosticCode.WRONG_SIGN)
    if len(np.unique(actual)) == 1:
        return Diagnostic(DiagnosticCode.CONSTANT_RESULT)
    if any(_are_close(actual, expected.round(decimals)) for decimals in range(1, MIN_DECIMALS)):
        return Diagnostic(DiagnosticCode.TOO_FEW_DECIMALS)
    largest_index = np.argmax(np.abs(expected))
    factor = float(actual[largest_index] / expected[largest_index])
    offset = float(actual[largest_index] - expected[largest_index])
    if _are_close(actual, factor * expected) and not np.isclose(factor, 1, rtol=1e-3):
        return Diagnostic(DiagnosticCode.OFF_BY_FACTOR, {"factor": factor})
    if _are_close(actual, expected + offset) and not np.isclose(factor, 1, rtol=1e-3):
        return Diagnostic(DiagnosticCode.OFF_BY_OFFSET, {"offset": offset})
    if _are_close(actual, expected**2):
        return Diagnostic(DiagnosticCode.SQUARED)
    return (
        Diagnostic(DiagnosticCode.SQUARE_ROOTED) if _are_close(actual, np.sqrt(expected)) else None
    )


def _detect_order_pattern(pairs: Sequence[ArrayPair]) -> Diagnostic | None:
    """Detect results that have the expected values in another order."""
    if all(
        _are_close(np.sort(actual, axis=None), np.sort(expected, axis=None))
        for actual, expected in pairs
    ):
        return Diagnostic(DiagnosticCode.ONLY_ORDER_DIFFERS)
    return None


def _detect_column_pattern(pairs: Sequence[ArrayPair]) -> Diagnostic | None:
    """Report which columns of a table, or entries of a fixed-length result, are always right."""
    widths = {expected.shape[-1:] for _, expected in pairs}
    if len(widths) > 1 or widths == {()}:
        return None
    [(width,)] = widths
    columns = [
        _concatenate_pairs(
            [(actual[..., index], expected[..., index]) for actual, expected in pairs]
        )
        for index in range(width)
    ]
    right_indices = [
        str(index)
        for index, (actual, expected) in enumerate(columns)
        if _are_close(actual, expected)
    ]
    if not 0 < len(right_indices) < width or len(columns[0][0]) < _MIN_DISTINCT_VALUES:
        return None
    code = (
        DiagnosticCode.SOME_ENTRIES_CORRECT
        if pairs[0][1].ndim == 1
        else DiagnosticCode.SOME_COLUMNS_CORRECT
    )
    return Diagnostic(code, {"right": right_indices})


def _concatenate_pairs(pairs: Sequence[ArrayPair]) -> ArrayPair:
    return (
        np.concatenate([actual.ravel() for actual, _ in pairs]),
        np.concatenate([expected.ravel() for _, expected in pairs]),
    )


def _are_close(actual: NDArray[Any], expected: NDArray[Any]) -> bool:
    return actual.shape == expected.shape and bool(
        np.allclose(actual, expected, rtol=1e-5, atol=1e-9)
    )
