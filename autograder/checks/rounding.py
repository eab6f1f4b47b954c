"""Detect that an answer rounds its results, which is accepted only with evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: An answer may round its results to any number of decimals in this range.
MIN_DECIMALS = 4
MAX_DECIMALS = 10
#: A rounded number with fewer significant digits is no evidence of rounding.
_MIN_SIGNIFICANT_DIGITS = 2
#: Rounding leaves this many trailing zeros in total with a probability of only 1 in 10,000.
_IMPLAUSIBLE_ZERO_COUNT = 4
#: A smaller relative difference is floating-point error.
_FLOAT_RTOL = 1e-11


@dataclass(frozen=True)
class Rounding:
    """Evidence that an answer rounds its results."""

    #: The margin for a number that keeps too few digits: the smallest margin of any number in the
    #: answer. It is therefore 0 unless every number is rounded.
    small_number_margin: float

    @property
    def is_complete(self) -> bool:
        """Whether every number in the answer is rounded."""
        return self.small_number_margin > 0

    def compute_margins(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return how far rounding may have moved each number in `values`, which is one result."""
        margins = _compute_margins(values)
        if not values.any():
            return np.zeros_like(margins)
        return np.where(_has_enough_digits(values, margins), margins, self.small_number_margin)


def detect_rounding(values: NDArray[Any], expected: NDArray[Any]) -> Rounding | None:
    """Return the evidence that `values`, all of an answer's numbers, were rounded, or None.

    The evidence is the numbers that rounding has visibly changed, and that keep enough significant
    digits. Without it, 0 would pass as any tiny result rounded to four decimals.
    """
    margins = _compute_margins(values)
    with np.errstate(all="ignore"):
        differences = np.abs(values - expected)
        float_error = _FLOAT_RTOL * np.abs(expected)
        is_changed = (differences > float_error) & (differences <= margins + float_error)
    evidence = values[is_changed & _has_enough_digits(values, margins)]
    if not evidence.size or evidence.size * _count_unused_decimals(evidence) >= (
        _IMPLAUSIBLE_ZERO_COUNT
    ):
        return None
    return Rounding(float(margins.min()))


def _compute_margins(values: NDArray[Any]) -> NDArray[Any]:
    """Return half a unit in each number's last decimal: 5e-6 for 0.12345, and 0 for 1/3."""
    margins = np.zeros(values.shape)
    with np.errstate(all="ignore"):
        for decimals in range(MAX_DECIMALS, MIN_DECIMALS - 1, -1):
            is_rounded = np.round(values, decimals) == values
            if not is_rounded.any():
                break
            margins[is_rounded] = 0.5 * 10.0**-decimals
    return margins


def _has_enough_digits(values: NDArray[Any], margins: NDArray[Any]) -> Any:
    """Whether each number keeps enough significant digits: 0.0012 does, and 0.0001 does not."""
    # The threshold lies half a unit below 10 units, so that floating-point error cannot decide.
    return np.abs(values) > (2 * 10 ** (_MIN_SIGNIFICANT_DIGITS - 1) - 1) * margins


def _count_unused_decimals(values: NDArray[Any]) -> int:
    """Return how many of the first `MIN_DECIMALS` decimals are trailing zeros in every number."""
    with np.errstate(all="ignore"):
        return sum(
            np.array_equal(np.round(values, decimals), values) for decimals in range(MIN_DECIMALS)
        )
