"""The JSON encoding of values that pass between the grader and a kernel.

Numbers, strings, None and lists are plain JSON. Every other supported type is encoded as
`{tag: [parts]}`, and is decoded to the same type. Decoding constructs only those types, so a kernel
cannot make the grader run code. Any other object stays in its process: the sender encodes a
reference to it, and the receiver decides what that reference becomes.

Tensors and Polars frames belong to optional libraries. They are decoded to the same type only if
the receiver allows that library, so a message cannot make the grader import one.
"""

import base64
import datetime
import importlib
import itertools
import json
import math
import numbers
import sys
from collections import OrderedDict, abc
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from . import polars_frames, tensors

#: The libraries whose values cross only to a receiver that uses them.
OPTIONAL_LIBRARIES = frozenset({*tensors.LIBRARIES, "polars"})
#: The limit for one array, counting an empty axis as 1. A few bytes could otherwise claim any
#: shape.
MAX_ELEMENTS = 16_000_000
#: The limits for one encoded value: its length, its count of nested values, and their depth.
MAX_BYTES = 16_000_000
MAX_ITEMS = 1_000_000
MAX_DEPTH = 32
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
_SPARSE_FORMATS = ("coo", "csr", "csc")
_LARGEST_PLAIN_INTEGER = 2**1000  # Python cannot print very long ones in decimal
_TYPES = {
    value_type.__name__: value_type for value_type in (bool, int, float, complex, str, object)
}


class ValueTooLargeError(Exception):
    """The value exceeds `MAX_BYTES`, `MAX_ITEMS` or `MAX_DEPTH`."""


class NotSerializableError(Exception):
    """The value contains an unsupported object, and the caller allows no references."""


class ProxyBase:
    """The base class of proxies for objects in another process. Lenient encoding keeps them."""

    __slots__ = ()


def reject_object(value: Any) -> Any:
    """Raise `NotSerializableError`. This is the default for `dumps` and `loads`."""
    raise NotSerializableError(type(value).__name__)


def dumps(
    value: Any,
    encode_object: Callable[[Any], Any] = reject_object,
    *,
    lenient: bool = False,
    should_copy: Callable[[str, Any], bool] = lambda library, value: True,
) -> str:
    """Encode `value` as JSON, or raise `ValueTooLargeError`.

    `encode_object` returns the reference for an unsupported object. With `lenient`, each value is
    first converted to the nearest plain type, such as a generator to a list. `should_copy` takes
    the name of an optional library and one of its values, and returns False to send a reference.
    """
    item_counter, byte_count = itertools.count(), 0

    def encode(value: Any, depth: int) -> Any:
        nonlocal byte_count
        if depth > MAX_DEPTH or next(item_counter) > MAX_ITEMS or byte_count > MAX_BYTES:
            raise ValueTooLargeError
        value = _to_plain_value(value) if lenient else value
        if type(value) in (bytes, memoryview):
            byte_count += len(value)
            if byte_count > MAX_BYTES:
                raise ValueTooLargeError
            return {"bytes": [base64.b64encode(value).decode()]}
        if _is_json_scalar(value):
            return value
        if type(value) is list:
            return [encode(item, depth + 1) for item in value]
        decomposed = (
            _decompose_builtin(value)
            or _decompose_numpy(value)
            or _decompose_pandas(value)
            or _decompose_optional(value, should_copy)
        )
        tag, parts = decomposed or ("object", [encode_object(value)])
        return {tag: [encode(part, depth + 1) for part in parts]}

    text = json.dumps(encode(value, 0))
    if len(text) > MAX_BYTES:
        raise ValueTooLargeError
    return text


def loads(
    text: str,
    decode_object: Callable[[Any], Any] = reject_object,
    load_library: Callable[[str], object] = lambda name: None,
) -> Any:
    """Decode `text`. `decode_object` returns the replacement for an object's reference.

    `load_library` imports and returns an optional library, or returns None if it is not allowed.
    Raise `ValueTooLargeError` past a limit. Malformed text can raise any exception.
    """
    if len(text) > MAX_BYTES:
        raise ValueTooLargeError

    def build_value(tagged: dict[str, Any]) -> Any:
        [(tag, parts)] = tagged.items()
        if tag == "polars":
            return polars_frames.build_frame(bool(load_library(tag)), *parts)
        if tag == "tensor":
            data = tensors.TensorData(*parts)
            if data.library not in tensors.LIBRARIES or not load_library(data.library):
                raise ValueError(f"A tensor of {data.library!r} is not allowed here.")
            return tensors.build_tensor(data)
        return decode_object(*parts) if tag == "object" else _BUILDERS[tag](*parts)

    return json.loads(text, object_hook=build_value)


def _is_json_scalar(value: Any) -> bool:
    if type(value) is int:
        return abs(value) < _LARGEST_PLAIN_INTEGER
    return value is None or type(value) in (bool, float, str)


def _decompose_builtin(value: Any) -> tuple[str, list[Any]] | None:
    """Return the tag and the parts of a standard-library value, or None for any other value."""
    value_type = type(value)
    if value_type is type and value in _TYPES.values():
        return "type", [value.__name__]
    if value_type is range and value[MAX_ITEMS:]:
        return None
    get_parts = _BUILTIN_DECOMPOSERS.get(value_type)
    return get_parts and (value_type.__name__, get_parts(value))


def _decompose_optional(
    value: Any, should_copy: Callable[[str, Any], bool]
) -> tuple[str, list[Any]] | None:
    """Return the tag and the parts of a tensor or a Polars frame, or None for any other value."""
    if polars_frames.is_polars_value(value) and should_copy("polars", value):
        return "polars", polars_frames.decompose_frame(value)
    library = tensors.find_library(value)
    data = tensors.read_tensor(value) if library and should_copy(library, value) else None
    return None if data is None else ("tensor", list(data))


def _to_plain_value(value: Any) -> Any:
    """Return the nearest plain value, for a comparison that ignores the container's type.

    A generator or a deque becomes a list, a `Counter` a dict, a `Fraction` a float and a tensor an
    array. Anything else is returned unchanged.
    """
    value_type = type(value)
    if _is_json_scalar(value) or value_type in (int, list, tuple, dict, bytes, memoryview, complex):
        return value
    if issubclass(value_type, ProxyBase):
        return value
    np = sys.modules.get("numpy")
    if np and issubclass(value_type, np.generic):
        return float(value) if value.dtype.kind == "f" else _to_python_scalar(value)
    if np and value_type is np.ndarray:
        return value if value.ndim else _to_plain_value(value[()])
    if _decompose_numpy(value) or _decompose_pandas(value) or polars_frames.is_polars_value(value):
        return value
    if polars_frames.is_polars_value(value, ("LazyFrame",)):
        return value.collect()
    if tensor := tensors.read_tensor(value):
        return _to_plain_value(tensor.values)
    if np and hasattr(value_type, "__array__"):
        return _to_plain_value(np.asarray(value))
    if hasattr(value_type, "tocoo"):
        return value.tocoo()
    for base_type, convert in _CONVERSIONS:
        if issubclass(value_type, base_type):
            return convert(value)
    return value


def _to_python_scalar(scalar: Any) -> Any:
    return scalar.item() if scalar.dtype.kind in "biuUS" else scalar


def _to_bounded_list(items: Any) -> list[Any]:
    return list(itertools.islice(items, MAX_ITEMS + 1))


def _build_fraction(numerator: int, denominator: int) -> Fraction:
    # Reducing a larger fraction would take minutes.
    if max(numerator.bit_length(), denominator.bit_length()) > MAX_ITEMS:
        raise ValueTooLargeError
    return Fraction(numerator, denominator)


def _build_range(*parts: int) -> range:
    if range(*parts)[MAX_ITEMS:]:
        raise ValueTooLargeError
    return range(*parts)


_CONVERSIONS: tuple[tuple[Any, Callable[[Any], Any]], ...] = (
    (str, str.__str__),
    (bytearray, bytes),
    (numbers.Integral, int),
    ((numbers.Real, Decimal), float),
    (abc.Mapping, dict),
    (abc.MappingView, _to_bounded_list),
    (abc.Set, set),
    (tuple, tuple),
    ((abc.Sequence, abc.Iterator), _to_bounded_list),
)
_BUILTIN_DECOMPOSERS: dict[type, Callable[[Any], list[Any]]] = {
    int: lambda number: [hex(number)],
    complex: lambda number: [number.real, number.imag],
    Fraction: lambda number: [number.numerator, number.denominator],
    Decimal: lambda number: [str(number)],
    bytearray: lambda contents: [bytes(contents)],
    tuple: list,
    set: list,
    frozenset: list,
    dict: lambda mapping: [part for pair in mapping.items() for part in pair],
    OrderedDict: lambda mapping: [dict(mapping)],
    range: lambda span: [span.start, span.stop, span.step],
    slice: lambda span: [span.start, span.stop, span.step],
    type(...): lambda _: [],
    datetime.date: lambda day: [day.isoformat()],
    datetime.datetime: lambda value: [value.isoformat()],
    datetime.timedelta: lambda delta: [delta.days, delta.seconds, delta.microseconds],
}


def _decompose_numpy(value: Any) -> tuple[str, list[Any]] | None:
    """Return the tag and the parts of a NumPy or SciPy value, or None for any other value."""
    np, sparse = sys.modules.get("numpy"), sys.modules.get("scipy.sparse")
    if np is None:
        return None
    value_type = type(value)
    if value_type is np.ndarray:
        return _decompose_array(np, value)
    if issubclass(value_type, np.generic):
        return "scalar", [np.asarray(value)]
    if issubclass(value_type, np.dtype) and not value.hasobject:
        return "dtype", [np.lib.format.dtype_to_descr(value)]
    if value_type.__name__ == "MaskedArray":
        return "masked", [np.asarray(value.data), np.ma.getmaskarray(value)]
    if value_type.__name__ == "Generator" and value_type is np.random.Generator:
        return "generator", [value.bit_generator.state]
    if value_type.__name__ == "RandomState" and value_type is np.random.RandomState:
        return "random state", [value.get_state()]
    if sparse and value_type.__module__.startswith("scipy.sparse") and sparse.issparse(value):
        return _decompose_sparse(sparse, value)
    return None


def _decompose_array(np: Any, array: Any) -> tuple[str, list[Any]] | None:
    if array.dtype.kind in "OT":  # objects, or NumPy's strings of any length
        return "items", [array.dtype.kind, array.shape, list(array.flat)]
    if array.dtype.hasobject:
        return None
    contents = memoryview(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
    return "array", [np.lib.format.dtype_to_descr(array.dtype), array.shape, contents]


def _decompose_sparse(sparse: Any, matrix: Any) -> tuple[str, list[Any]] | None:
    if matrix.format not in _SPARSE_FORMATS or matrix.ndim != 2:
        return None
    entries = matrix.tocoo()
    parts = [matrix.format, sparse.isspmatrix(matrix), matrix.shape]
    return "sparse", [*parts, entries.data, entries.row, entries.col]


def _build_dtype(description: Any) -> Any:
    import numpy as np

    dtype = np.lib.format.descr_to_dtype(description)
    if dtype.hasobject:
        raise ValueError("A dtype with objects cannot be decoded from bytes.")
    return dtype


def _build_array(description: Any, shape: tuple[int, ...], contents: bytes) -> Any:
    import numpy as np

    _validate_shape(shape)
    return np.frombuffer(bytearray(contents), _build_dtype(description)).reshape(shape)


def _build_object_array(dtype_kind: str, shape: tuple[int, ...], items: list[Any]) -> Any:
    import numpy as np

    _validate_shape(shape)
    array = np.fromiter(items, object, len(items)).reshape(shape)
    return array.astype("T") if dtype_kind == "T" else array


def _build_masked_array(data: Any, mask: Any) -> Any:
    import numpy as np

    return np.ma.MaskedArray(data, mask)


def _build_generator(state: dict[str, Any]) -> Any:
    import numpy as np

    name = _BIT_GENERATORS[_BIT_GENERATORS.index(state["bit_generator"])]
    _validate_state_indices(state["state"].get("pos", 0), state.get("buffer_pos", 0))
    bit_generator = getattr(np.random, name)(0)
    bit_generator.state = state
    return np.random.Generator(bit_generator)


def _build_random_state(state: tuple[Any, ...]) -> Any:
    import numpy as np

    _validate_state_indices(state[2], 0)
    generator = np.random.RandomState(0)
    generator.set_state(state)
    return generator


def _build_sparse(
    sparse_format: str, is_matrix: bool, shape: tuple[int, int], *entries: Any
) -> Any:
    """Build a sparse matrix from coordinates, the one format whose indices SciPy validates."""
    from scipy import sparse

    _validate_shape((max(shape),))
    data, rows, columns = entries
    sparse_class = sparse.coo_matrix if is_matrix else sparse.coo_array
    matrix = sparse_class((data, (rows, columns)), shape=shape)
    return matrix.asformat(_SPARSE_FORMATS[_SPARSE_FORMATS.index(sparse_format)])


def _validate_shape(shape: tuple[int, ...]) -> None:
    if math.prod(max(1, length) for length in shape) > MAX_ELEMENTS:
        raise ValueError(f"The shape {shape} has more than {MAX_ELEMENTS} elements.")


def _validate_state_indices(key_index: int, buffer_index: int) -> None:
    """Raise ValueError for indices out of range. NumPy reads memory at them without a check."""
    if not (0 <= key_index <= 624 and 0 <= buffer_index <= 4):
        raise ValueError("A random generator's state has an index out of range.")


_NUMPY_BUILDERS = {
    "array": _build_array,
    "items": _build_object_array,
    "scalar": lambda array: array[()],
    "dtype": _build_dtype,
    "masked": _build_masked_array,
    "generator": _build_generator,
    "random state": _build_random_state,
    "sparse": _build_sparse,
}


def _decompose_pandas(value: Any) -> tuple[str, list[Any]] | None:
    """Return the tag and the parts of a pandas value, or None for any other value."""
    pd, value_type = sys.modules.get("pandas"), type(value)
    if pd is None or not value_type.__module__.startswith("pandas"):
        return None
    if value_type is pd.DataFrame:
        columns = [_get_backing_array(value.iloc[:, index]) for index in range(value.shape[1])]
        return "frame", [value.index, value.columns, columns]
    if value_type is pd.Series:
        return "series", [value.index, value.name, _get_backing_array(value)]
    if value_type is pd.MultiIndex:
        return "levels", [[value.get_level_values(level) for level in range(value.nlevels)]]
    if issubclass(value_type, pd.Index):
        return "index", [_get_backing_array(value), value.name, getattr(value, "freqstr", None)]
    if value_type is pd.Categorical:
        return "categories", [value.codes, value.categories, value.ordered]
    if issubclass(value_type, pd.api.extensions.ExtensionArray):
        return "column", [list(value), str(value.dtype)]
    return _decompose_pandas_scalar(pd, value)


def _decompose_pandas_scalar(pd: Any, value: Any) -> tuple[str, list[Any]] | None:
    if value is pd.NA or value is pd.NaT:
        return "missing", [value is pd.NaT]
    if type(value) is pd.Timestamp:
        return "timestamp", [value.to_datetime64(), value.tz and str(value.tz)]
    if type(value) is pd.Timedelta:
        return "duration", [value.to_timedelta64()]
    if type(value) is pd.Period:
        return "period", [value.ordinal, value.freqstr]
    if type(value) is pd.Interval:
        return "interval", [value.left, value.right, value.closed]
    return None


def _get_backing_array(labelled: Any) -> Any:
    """Return the values of a Series or an Index, as a NumPy array if that loses nothing."""
    is_numpy = isinstance(labelled.dtype, sys.modules["numpy"].dtype)
    return labelled.to_numpy() if is_numpy else labelled.array


def _import_pandas() -> Any:
    return importlib.import_module("pandas")


def _build_data_frame(index: Any, labels: Any, columns: list[Any]) -> Any:
    series_by_position = {
        position: _build_series(None, None, values) for position, values in enumerate(columns)
    }
    frame = _import_pandas().DataFrame(series_by_position, index=range(len(index)))
    frame.index, frame.columns = index, labels
    return frame


def _build_series(index: Any, name: Any, values: Any) -> Any:
    return _import_pandas().Series(values, index, values.dtype, name)


def _build_index(values: Any, name: Any, frequency: str | None) -> Any:
    index = _import_pandas().Index(values, values.dtype, name=name, tupleize_cols=False)
    if frequency and not index.freq:
        index.freq = frequency
    return index


def _build_timestamp(datetime64: Any, zone: str | None) -> Any:
    timestamp = _import_pandas().Timestamp(datetime64)
    return timestamp.tz_localize("UTC").tz_convert(zone) if zone else timestamp


_PANDAS_BUILDERS = {
    "frame": _build_data_frame,
    "series": _build_series,
    "levels": lambda levels: _import_pandas().MultiIndex.from_arrays(levels),
    "index": _build_index,
    "categories": lambda *parts: _import_pandas().Categorical.from_codes(*parts),
    "column": lambda items, dtype: _import_pandas().array(items, dtype),
    "missing": lambda is_time: _import_pandas().NaT if is_time else _import_pandas().NA,
    "timestamp": _build_timestamp,
    "duration": lambda delta: _import_pandas().Timedelta(delta),
    "period": lambda ordinal, frequency: _import_pandas().Period(ordinal=ordinal, freq=frequency),
    "interval": lambda *parts: _import_pandas().Interval(*parts),
}


_BUILDERS: dict[str, Callable[..., Any]] = {
    "int": lambda digits: int(digits, 16),
    "complex": complex,
    "Fraction": _build_fraction,
    "Decimal": Decimal,
    "bytes": base64.b64decode,
    "bytearray": lambda contents: bytearray(memoryview(contents)),
    "tuple": lambda *items: items,
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    "OrderedDict": lambda mapping: OrderedDict(mapping.items()),
    "range": _build_range,
    "slice": slice,
    "ellipsis": lambda: ...,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "timedelta": datetime.timedelta,
    "type": _TYPES.__getitem__,
    **_NUMPY_BUILDERS,  # type: ignore[dict-item]
    **_PANDAS_BUILDERS,  # type: ignore[dict-item]
}
