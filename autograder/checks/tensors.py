"""Tensors in a check: placeholders, precision, and their treatment as NumPy arrays.

`execution/agent/tensors.py` has the array protocol, which both the grader and the kernel use.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograder.checks.frames import is_frame_or_series, list_dtype_names
from autograder.execution.agent import tensors
from autograder.execution.agent.containers import list_leaves, map_leaves


class Precision(NamedTuple):
    """The default tolerances for numbers that were computed in one floating-point dtype."""

    rtol: float
    atol: float


DOUBLE_PRECISION = Precision(1e-5, 1e-9)
SINGLE_PRECISION = Precision(1e-4, 1e-5)
_PRECISION_BY_DTYPE = {
    "float32": SINGLE_PRECISION,
    "complex64": SINGLE_PRECISION,
    "float16": Precision(1e-2, 2e-3),
    "bfloat16": Precision(5e-2, 2e-2),
}


class TensorPlaceholder(np.ndarray[Any, Any], tensors.TensorPlaceholderBase):
    """A NumPy array that a kernel receives as a tensor. So does any array computed from it."""

    def __array_finalize__(self, source: Any) -> None:
        self.library = getattr(source, "library", "")
        self.requires_grad = getattr(source, "requires_grad", False) and self.dtype.kind in "fc"


def as_tensor(values: ArrayLike, library: str, *, requires_grad: bool = False) -> NDArray[Any]:
    """Return `values` as a NumPy array that the student's code receives as a tensor of `library`.

    `library` is "torch", "jax" or "tensorflow", and the grader need not have it. Raise `ValueError`
    for another name, for values that are not numbers, or for an impossible `requires_grad`.
    """
    if library not in tensors.LIBRARIES:
        raise ValueError(f"library is {library!r}, and must be one of {list(tensors.LIBRARIES)}.")
    placeholder = np.array(values).view(TensorPlaceholder)
    if placeholder.dtype.name not in tensors.NUMPY_DTYPES:
        raise ValueError(f"values has the dtype {placeholder.dtype}, which no tensor can have.")
    if requires_grad and (library != "torch" or placeholder.dtype.kind not in "fc"):
        raise ValueError("requires_grad needs floating-point values and the library 'torch'.")
    placeholder.library, placeholder.requires_grad = library, requires_grad
    return placeholder


def to_array(value: Any) -> Any:
    """Return the tensor `value` as a NumPy array, and any other value unchanged."""
    data = tensors.read_tensor(value)
    return value if data is None else data.values


def replace_tensors(value: Any) -> Any:
    """Return `value` with a NumPy array for each tensor in its lists, tuples and dicts."""
    return map_leaves(value, to_array)


def transform_as_array(value: Any, transform: Callable[[Any], Any]) -> Any:
    """Return `transform(value)`. A tensor is passed as a NumPy array, and then rebuilt."""
    data = tensors.read_tensor(value)
    if data is None:
        return transform(value)
    values = np.asarray(transform(data.values), data.values.dtype)
    if isinstance(value, TensorPlaceholder):
        return as_tensor(values, data.library, requires_grad=data.requires_grad)
    return tensors.build_tensor(data._replace(values=values, gradient=None))


def find_lowest_precision(value: Any) -> Precision:
    """Return the precision of the least precise array, tensor or column anywhere in `value`."""
    names = []
    for leaf in list_leaves(value):
        if type(leaf) in (int, float, str):
            continue
        if issubclass(type(leaf), np.ndarray | np.generic) or tensors.find_library(leaf):
            names.append(tensors.get_dtype_name(leaf))
        elif is_frame_or_series(leaf):
            names += list_dtype_names(leaf)
    precisions = (_PRECISION_BY_DTYPE.get(name, DOUBLE_PRECISION) for name in names)
    return max(precisions, default=DOUBLE_PRECISION)
