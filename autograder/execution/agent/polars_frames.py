"""Convert a Polars frame or series to plain data, and build a Polars or a pandas one from that.

Arrow's own format is not used, since its readers trust the offsets in their input.
"""

import importlib
import importlib.util
import sys
from typing import Any

from . import containers

#: The key in a pandas frame's `attrs` that names the library in which the frame was computed.
LIBRARY_ATTRIBUTE = "original_library"
#: The dtypes that are rebuilt from their name alone. Polars infers any that is not described.
_SIMPLE_DTYPES = frozenset(
    {"Boolean", "String", "Binary", "Categorical", "Date", "Null", "Float32", "Float64"}
    | {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
)


def is_polars_value(value: Any, class_names: tuple[str, ...] = ("DataFrame", "Series")) -> bool:
    """Return whether `value` is of one of Polars' `class_names`, without importing Polars."""
    polars = sys.modules.get("polars")
    return polars is not None and any(
        type(value) is getattr(polars, name, None) for name in class_names
    )


def decompose_frame(value: Any) -> list[Any]:
    """Return the arguments of `build_frame`, after the first, for a Polars frame or series."""
    is_series = is_polars_value(value, ("Series",))
    columns = [
        [column.name, _describe_dtype(column.dtype), _read_column(column)]
        for column in ([value] if is_series else value.get_columns())
    ]
    return [is_series, columns]


def _read_column(column: Any) -> Any:
    is_numeric = column.dtype.is_numeric() and str(column.dtype) in _SIMPLE_DTYPES
    has_array = is_numeric and "numpy" in sys.modules and not column.null_count()
    return column.to_numpy() if has_array else column.to_list()


def _describe_dtype(dtype: Any) -> list[Any] | None:
    name = type(dtype).__name__
    if name == "Datetime":
        return [name, dtype.time_unit, dtype.time_zone]
    if name == "Duration":
        return [name, dtype.time_unit]
    if name == "Enum":
        return [name, dtype.categories.to_list()]
    if name == "List" and (inner := _describe_dtype(dtype.inner)):
        return [name, inner]
    return [name] if name in _SIMPLE_DTYPES else None


def _build_dtype(polars: Any, description: list[Any] | None) -> Any:
    if description is None:
        return None
    name, *parameters = description
    if name == "List":
        return polars.List(_build_dtype(polars, *parameters))
    if name not in (*_SIMPLE_DTYPES, "Datetime", "Duration", "Enum"):
        raise ValueError(f"{name!r} is not a supported Polars dtype.")
    return getattr(polars, name)(*parameters)


def _is_column(values: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return type(values) is list or (numpy is not None and type(values) is numpy.ndarray)


def build_frame(use_polars: bool, is_series: bool, columns: list[Any]) -> Any:
    """Return a frame or a series with `columns`, each a name, a dtype's description and values.

    Unless `use_polars`, it is a pandas one, or a NumPy array if pandas is not installed.
    """
    # Both libraries would repeat a single value, so a short message could fill the memory.
    lengths = {len(values) for _, _, values in columns}
    if len(lengths) > 1 or not all(_is_column(values) for _, _, values in columns):
        raise ValueError("A frame's columns must be lists or arrays of the same length.")
    if any(type(leaf) is range for leaf in containers.list_leaves(columns)):
        raise ValueError("A frame's columns must not contain a range, which would be expanded.")
    if use_polars:
        polars = sys.modules["polars"]
        series = [
            polars.Series(name, values, _build_dtype(polars, dtype))
            for name, dtype, values in columns
        ]
        return series[0] if is_series else polars.DataFrame(series)
    if importlib.util.find_spec("pandas") is None:
        array = importlib.import_module("numpy").array([values for _, _, values in columns])
        return array[0] if is_series else array.T
    frame = importlib.import_module("pandas").DataFrame(
        {name: values for name, _, values in columns}
    )
    result = frame.iloc[:, 0] if is_series else frame
    result.attrs[LIBRARY_ATTRIBUTE] = "Polars"
    return result
