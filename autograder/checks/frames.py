"""Read a pandas or Polars frame or series as a `FrameTable`, without importing either library."""

import datetime
import math
import sys
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from autograder.execution.agent.polars_frames import LIBRARY_ATTRIBUTE, is_polars_value


class FieldRole(Enum):
    """Where a frame keeps one sequence of values."""

    COLUMN = auto()
    #: The values of a series, whose name carries no meaning.
    SERIES = auto()
    #: A level of the index that is named, or that holds something other than integers.
    LEVEL = auto()
    #: An unnamed level of integers. They may be keys, or just the rows' original positions.
    ROW_NUMBERS = auto()


@dataclass(frozen=True, eq=False)
class FrameField:
    """A column or an index level. Every kind of missing value is NaN in `values`."""

    role: FieldRole
    name: Any
    values: list[Any]

    @property
    def is_index(self) -> bool:
        return self.role in (FieldRole.LEVEL, FieldRole.ROW_NUMBERS)

    @cached_property
    def labels(self) -> list[Any]:
        """`values` in a hashable form, in which missing values are equal."""
        return [_to_label(value) for value in self.values]

    @cached_property
    def is_float(self) -> bool:
        return all(type(value) is float for value in self.values)

    @cached_property
    def is_default_index(self) -> bool:
        """Whether it is the index that a frame has when none is given: 0, 1, 2 and so on."""
        return self.role is FieldRole.ROW_NUMBERS and self.values == list(range(len(self.values)))


@dataclass(frozen=True)
class FrameTable:
    """The contents of a frame or a series. A Polars one gets the default index."""

    library: str
    levels: list[FrameField]
    columns: list[FrameField]

    @property
    def row_count(self) -> int:
        return len(self.levels[0].values)

    @property
    def is_series(self) -> bool:
        return any(column.role is FieldRole.SERIES for column in self.columns)


def is_frame_or_series(value: Any) -> bool:
    """Return whether `value` is a `DataFrame` or a `Series` of pandas or Polars."""
    pandas = sys.modules.get("pandas")
    is_pandas = pandas is not None and type(value) in (pandas.DataFrame, pandas.Series)
    return is_pandas or is_polars_value(value)


def is_series(frame: Any) -> bool:
    """Return whether `frame`, a frame or a series, is a series."""
    return len(frame.shape) == 1


def list_dtype_names(frame: Any) -> list[str]:
    """Return the name of each column's dtype, in lower case."""
    return [str(dtype).lower() for dtype in ([frame.dtype] if is_series(frame) else frame.dtypes)]


def read_table(frame: Any) -> FrameTable:
    """Return the contents of the frame or series `frame`."""
    role = FieldRole.SERIES if is_series(frame) else FieldRole.COLUMN
    if is_polars_value(frame):
        library, levels = "Polars", [(None, list(range(len(frame))))]
        series = [frame] if is_series(frame) else frame.get_columns()
        columns = [(column.name, column) for column in series]
    else:
        library, index = frame.attrs.get(LIBRARY_ATTRIBUTE, "pandas"), frame.index
        levels = [
            (name, index.get_level_values(position).to_list())
            if index.nlevels > 1
            else (name, index.to_list())
            for position, name in enumerate(index.names)
        ]
        columns = [(frame.name, frame)] if is_series(frame) else list(frame.items())
    return FrameTable(
        library,
        _build_levels(levels),
        [_build_field(role, name, column.to_list()) for name, column in columns],
    )


def _build_levels(levels: list[tuple[Any, list[Any]]]) -> list[FrameField]:
    """Only the last level can hold row numbers, as it does after `groupby(...).nlargest()`."""
    roles = [FieldRole.LEVEL] * len(levels)
    *outer_levels, (last_name, last_values) = levels
    is_only_unnamed = last_name is None and all(name is not None for name, _ in outer_levels)
    if is_only_unnamed and all(type(value) is int for value in last_values):
        roles[-1] = FieldRole.ROW_NUMBERS
    return [_build_field(role, *level) for role, level in zip(roles, levels, strict=True)]


def _build_field(role: FieldRole, name: Any, values: list[Any]) -> FrameField:
    # `reset_index` pads a key's name to the depth of the other columns' names.
    if type(name) is tuple and len(name) > 1 and all(part == "" for part in name[1:]):
        name = name[0]
    return FrameField(role, _to_label(name), [_normalize_value(value) for value in values])


def _normalize_value(value: Any) -> Any:
    """Return `value` in the one form that pandas' and Polars' versions of it share."""
    if type(value) in (float, int, str):
        return value
    if type(value) is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NA or value is pandas.NaT:
            return math.nan
        if type(value) is pandas.Timestamp and not value.nanosecond:
            return value.to_pydatetime()
        if type(value) is pandas.Timedelta and not value.nanoseconds:
            return value.to_pytimedelta()
    return math.nan if value is None else value


def _to_label(value: Any) -> Any:
    if issubclass(type(value), float | np.floating) and math.isnan(value):
        return None
    if type(value) in (list, tuple):
        return tuple(map(_to_label, value))
    return repr(value) if type(value).__hash__ is None else value
