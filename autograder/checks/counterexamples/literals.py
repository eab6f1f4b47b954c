"""Write a value as a Python expression that rebuilds it."""

import math
import re
from collections import OrderedDict
from typing import Any

import numpy as np

from autograder.checks.frames import is_frame_or_series, is_series
from autograder.execution.agent import tensors
from autograder.execution.agent.containers import map_leaves
from autograder.execution.agent.polars_frames import is_polars_value

_MAX_ENTRIES = 500
_PUBLIC_RNG_STATE = np.random.default_rng(0).bit_generator.state
#: The modules that an expression may use, by their alias.
_MODULES = {
    "np": "numpy",
    "pd": "pandas",
    "pl": "polars",
    **{library.alias: library.module_name for library in tensors.LIBRARIES.values()},
}


class NoLiteralError(Exception):
    """The value cannot be written as a short Python expression."""


def format_literal(value: Any) -> str:
    """Return an expression for `value`, which uses the libraries that `list_imports` finds in it.

    Raise `NoLiteralError` if there is no short one.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
        return repr(value)
    if type(value) is list:
        return f"[{', '.join(map(format_literal, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(format_literal, value))}{',' if len(value) == 1 else ''})"
    if type(value) in (set, frozenset):
        return f"{type(value).__name__}([{', '.join(sorted(map(format_literal, value)))}])"
    if type(value) in (dict, OrderedDict):
        items = (f"{format_literal(key)}: {format_literal(item)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if type(value) is np.ndarray:
        return _format_array(value)
    if tensor := tensors.read_tensor(value):
        return _format_tensor(tensor)
    if is_polars_value(value):
        return _format_polars_frame(value)
    if is_frame_or_series(value):
        return _format_pandas_frame(value)
    if isinstance(value, np.ufunc):
        return f"np.{value.__name__}"
    if isinstance(value, np.random.Generator) and value.bit_generator.state == _PUBLIC_RNG_STATE:
        return "np.random.default_rng(0)"
    raise NoLiteralError


def _format_array(array: Any) -> str:
    """Return an expression for `array` that preserves its dtype."""
    if array.size > _MAX_ENTRIES:
        raise NoLiteralError
    if not array.size:
        return f"np.empty({array.shape}, '{array.dtype}')"
    entries = array.tolist()
    dtype = "" if np.array(entries).dtype == array.dtype else f", '{array.dtype}'"
    return f"np.array({format_literal(entries)}{dtype})"


def _format_tensor(tensor: tensors.TensorData) -> str:
    """Return an expression for `tensor` that preserves its dtype and `requires_grad`."""
    library, values = tensors.LIBRARIES[tensor.library], tensor.values
    if values.size > _MAX_ENTRIES:
        raise NoLiteralError
    if values.dtype in (np.float16, np.float32):  # 0.1, and not 0.10000000149011612
        entries = map_leaves(values.tolist(), lambda number: float(str(values.dtype.type(number))))
    else:
        entries = values.tolist()
    arguments = [format_literal(entries if values.size else values)]
    if tensor.dtype != "float32" or not values.size:  # every library's default for floats
        arguments.append(f"dtype={library.alias}.{tensor.dtype}")
    if tensor.requires_grad:
        arguments.append("requires_grad=True")
    expression = f"{library.alias}.{library.constructor_name}({', '.join(arguments)})"
    return f"torch.nn.Parameter({expression})" if tensor.is_parameter else expression


def _format_polars_frame(frame: Any) -> str:
    if is_series(frame):
        return f"pl.Series({frame.name!r}, {format_literal(frame.to_list())})"
    return f"pl.DataFrame({format_literal(frame.to_dict(as_series=False))})"


def _format_pandas_frame(frame: Any) -> str:
    arguments = [format_literal(frame.tolist() if is_series(frame) else frame.to_dict("list"))]
    labels, names = list(frame.index), list(frame.index.names)
    if len(names) > 1:
        index_arguments = f"{format_literal(labels)}, names={format_literal(names)}"
        arguments.append(f"index=pd.MultiIndex.from_tuples({index_arguments})")
    elif names != [None]:
        index_arguments = f"{format_literal(labels)}, name={format_literal(names[0])}"
        arguments.append(f"index=pd.Index({index_arguments})")
    elif labels != list(range(len(frame))):
        arguments.append(f"index={format_literal(labels)}")
    if is_series(frame) and frame.name is not None:
        arguments.append(f"name={format_literal(frame.name)}")
    return f"pd.{type(frame).__name__}({', '.join(arguments)})"


def list_imports(source: str) -> list[str]:
    """Return the import statements for the library aliases that `source` uses."""
    return [
        f"import {module}" if module == alias else f"import {module} as {alias}"
        for alias, module in _MODULES.items()
        if re.search(rf"\b{alias}\.\w", source)
    ]
