"""The named comparisons that `compare=` selects, and their transforms of arrays.

Each transform removes one freedom that a right result has, such as the numbering of its clusters.
"""

from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import linear_sum_assignment
lazy from scipy.spatial.distance import cdist

#: More rows are paired by sorting, since the optimal assignment takes cubic time.
_MAX_ASSIGNED_ROWS = 1000


class NamedComparison(StrEnum):
    """The values of `compare=`. docs/checks.md describes each."""

    CLUSTERS = "clusters"
    ROWS_UP_TO_SIGN = "rows_up_to_sign"
    COLUMNS_UP_TO_SIGN = "columns_up_to_sign"
    UNORDERED_ROWS = "unordered_rows"
    ORDERED_ROWS = "ordered_rows"
    EXACT_FRAME = "exact_frame"


#: One comparison for a whole result, or one for each item of a tuple. None is the default one.
type CompareOption = str | tuple[CompareOption, ...] | None
#: These restrict how frames match, and change nothing for other values.
STRICT_COMPARISONS = (NamedComparison.ORDERED_ROWS, NamedComparison.EXACT_FRAME)


def validate_compare_option(compare: object) -> None:
    """Raise `ValueError` unless `compare` is a `CompareOption` with known names."""
    names = [comparison.value for comparison in NamedComparison]
    if isinstance(compare, tuple):
        for item in compare:
            validate_compare_option(item)
    elif compare is not None and not (isinstance(compare, str) and compare in names):
        raise ValueError(f"compare is {compare!r}, and must be one of {names}, or a tuple of them.")


def allows_many_results(compare: CompareOption) -> bool:
    """Return whether `compare` accepts results whose numbers differ from the expected ones."""
    if isinstance(compare, tuple):
        return any(map(allows_many_results, compare))
    return compare not in (None, *STRICT_COMPARISONS)


def renumber_clusters(labels: Any) -> Any:
    """Number the clusters in order of first appearance: ["b", "a", "b"] gives [0, 1, 0].

    Return `labels` unchanged unless it is a flat sequence of numbers or strings.
    """
    items = labels.tolist() if isinstance(labels, np.ndarray) else labels
    if type(items) not in (list, tuple):
        return labels
    if not all(issubclass(type(item), int | float | str | np.generic) for item in items):
        return labels
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], int)


def match_signs(actual: NDArray[Any], expected: NDArray[Any], *, by_rows: bool) -> NDArray[Any]:
    """Return `actual` with each row, or column, negated if it points away from that of `expected`.

    The shapes must be equal. A one-dimensional array is a single vector.
    """
    axis = -1 if by_rows or actual.ndim == 1 else -2
    with np.errstate(all="ignore"):
        products = np.nansum(actual * expected.conj(), axis=axis, keepdims=True).real
    return np.where(products < 0, -actual, actual)


def match_rows(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.intp]:
    """Return the order of the rows of `actual` that brings them nearest to those of `expected`.

    The arrays must be numeric, and of the same shape.
    """
    if not actual.size:
        return np.arange(len(actual))
    rows, expected_rows = (
        np.nan_to_num(np.column_stack([part.real, part.imag])).clip(-1e100, 1e100)
        for part in (actual.reshape(len(actual), -1), expected.reshape(len(expected), -1))
    )
    if len(rows) <= _MAX_ASSIGNED_ROWS:
        scales = np.abs(expected_rows).max(axis=0) + 1e-9
        distances = cdist(expected_rows / scales, rows / scales, "cityblock")
        # The square root prefers exact pairs, so that a wrong row does not displace right ones.
        return np.asarray(linear_sum_assignment(np.sqrt(distances))[1])
    order, expected_order = (
        np.lexsort(part.astype(np.float32).T[::-1])  # single precision hides floating-point error
        for part in (rows.clip(-1e38, 1e38), expected_rows.clip(-1e38, 1e38))
    )
    return order[np.argsort(expected_order)]
