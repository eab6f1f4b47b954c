"""Shrink cases until they are readable, and keep the author's private data out of them."""

import math
import re
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograder.checks.frames import is_frame_or_series, is_series, read_table
from autograder.checks.invocation import Case
from autograder.checks.tensors import to_array, transform_as_array
from autograder.execution.agent import codec
from autograder.execution.agent.containers import list_leaves, map_leaves
from autograder.execution.agent.polars_frames import is_polars_value

#: The lengths to which a case's shortest axis is truncated, in turn.
_TRUNCATED_LENGTHS = (2, 3, 5)
#: A larger integer argument is treated as a size, and is shrunk with the axes.
_MAX_SMALL_INTEGER = 12
#: The largest relative change that `perturb_case` makes.
_PERTURBATION = 1e-6
#: Only this many items of an argument are examined. An example shows far fewer.
_MAX_ITEMS = 10_000
#: An argument with this many recurring tokens is taken to be sampled from fixed data.
_MIN_RECURRING_TOKENS = 3
#: A shorter word is a label, such as "a" or "no".
_MIN_WORD_LENGTH = 3
#: A number or a row with fewer digits or entries may recur by chance.
_MIN_DIGITS = 5
_MIN_ROW_LENGTH = 3
_MIN_INTEGER_ROW_LENGTH = 5


def shrink_case(case: Case) -> Iterator[Case]:
    """Yield versions of `case`, from the smallest to `case` itself.

    A version may violate the exercise's preconditions, so the caller must validate it.
    """
    case = map_leaves(case, replace_rng)
    for truncated in [
        *(_truncate_case(case, _map_axis_lengths(case, length)) for length in _TRUNCATED_LENGTHS),
        case,
    ]:
        for digits in (2, 4):
            rounded = _map_arrays(truncated, partial(_round_to_digits, digits=digits))
            # Rounding must introduce no new ties or zeros.
            if _count_distinct_values(rounded) == _count_distinct_values(truncated):
                yield rounded
                break
    yield _map_arrays(case, partial(_round_to_digits, digits=4))
    yield case


def perturb_case(case: Case) -> list[Case]:
    """Return two copies of `case` whose floats are scaled slightly, in opposite directions.

    A tie between two options then falls one way in one copy, and the other way in the other.
    """

    def perturb(direction: int) -> Case:
        rng = np.random.default_rng(0)

        def scale(value: Any) -> Any:
            if not _is_float(value):
                return value
            scaled = value * (1 + direction * _PERTURBATION * rng.uniform(-1, 1, np.shape(value)))
            return scaled.astype(value.dtype) if isinstance(value, np.ndarray) else float(scaled)

        return _map_arrays(case, scale)

    return [perturb(1), perturb(-1)]


def _map_arrays(case: Case, transform: Callable[[Any], Any]) -> Case:
    """Apply `transform` to each leaf of `case`, with a tensor passed as a NumPy array."""
    return tuple(map_leaves(case, partial(transform_as_array, transform=transform)))


def replace_rng(value: Any) -> Any:
    """Replace a random generator with one that a student can create too. Keep any other `value`."""
    return np.random.default_rng(0) if isinstance(value, np.random.Generator) else value


def _is_float(value: Any) -> bool:
    return isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind == "f"


def _round_to_digits(value: Any, digits: int) -> Any:
    """Round `value` to `digits` digits of its largest number, keeping the integer part."""
    if is_polars_value(value):
        if is_series(value):
            return value.round(digits - 1) if value.dtype.is_float() else value
        return value.with_columns(_round_to_digits(column, digits) for column in value)
    if is_frame_or_series(value):
        return value.round(digits - 1)
    if not _is_float(value):
        return value
    magnitudes = np.abs(np.asarray(value))
    largest = magnitudes[np.isfinite(magnitudes)].max(initial=0)
    if not largest:
        return value
    decimals = max(0, digits - 1 - int(np.floor(np.log10(largest))))
    rounded = [round(number, decimals) + 0 for number in np.ravel(value).tolist()]
    if isinstance(value, float):
        return rounded[0]
    return np.array(rounded, value.dtype).reshape(value.shape)


def _count_distinct_values(case: Case) -> list[int]:
    """Return the number of distinct values, zero included, in each short float array of `case`."""
    leaves = map(to_array, list_leaves(case))
    arrays = [leaf for leaf in leaves if isinstance(leaf, np.ndarray) and _is_float(leaf)]
    return [len(np.unique([*array.flat, 0])) for array in arrays if array.size <= 12]


def _iter_axis_lengths(value: Any) -> Iterator[int]:
    """Yield the length of each array axis, list, frame and long string in `value`."""
    if isinstance(array := to_array(value), np.ndarray):
        yield from array.shape
    elif is_frame_or_series(value) or (isinstance(value, str) and len(value) > 30):
        yield len(value)
    elif type(value) is list:
        yield len(value)
        for item in value:
            yield from _iter_axis_lengths(item)
    elif type(value) is tuple:
        for item in value:
            yield from _iter_axis_lengths(item)


def _map_axis_lengths(case: Case, min_length: int) -> dict[int, int]:
    """Map each axis length in `case` to a shorter one, in order: (3, 8, 5) gives (2, 4, 3).

    Every length stays above each small integer argument, which may be a degree or a row count.
    """
    integers = [argument for argument in case if type(argument) is int]
    sizes = [number for number in integers if number > _MAX_SMALL_INTEGER]
    lengths = sorted({length for length in [*_iter_axis_lengths(case), *sizes] if length > 1})
    largest_small_integer = max((number for number in integers if number not in sizes), default=0)
    first_length = max(min_length, largest_small_integer + 1)
    return {length: min(length, first_length + rank) for rank, length in enumerate(lengths)}


def _truncate_case(case: Case, lengths: Mapping[int, int]) -> Case:
    """Return `case` with each axis, and each size argument, shortened as `lengths` specifies."""

    def truncate(value: Any) -> Any:
        return transform_as_array(value, truncate_plain)

    def truncate_plain(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.ndim:
            return value[tuple(slice(lengths.get(length)) for length in value.shape)].copy()
        if is_frame_or_series(value):
            return value.head(lengths.get(len(value), len(value)))
        if isinstance(value, str) and len(value) > 30:
            return value[: 6 * lengths[len(value)]]
        if type(value) is list:
            return [truncate(item) for item in value[: lengths.get(len(value))]]
        return tuple(map(truncate, value)) if type(value) is tuple else value

    return tuple(
        lengths[argument]
        if type(argument) is int and argument > _MAX_SMALL_INTEGER
        else truncate(argument)
        for argument in case
    )


def split_words(text: str) -> set[str]:
    """Return the distinct words of `text`, in lower case."""
    return set(re.findall(r"\w+", text.lower()))


def encode_case(case: Any) -> str:
    """Return a text that is equal for equal cases."""
    return codec.dumps(case, lambda function: getattr(function, "__name__", ""))


class SecretFilter:
    """Finds the fixed values in one generator's cases, by comparing its draws.

    A generator mixes random values with fixed ones: literals, and data such as a held-out table. A
    fixed value is the same under another seed, so showing it would reveal a hidden case.
    """

    def __init__(
        self,
        hidden_cases: Sequence[Case],
        public_draws: Sequence[Sequence[Case]],
        public_words: frozenset[str],
    ) -> None:
        """`public_draws` has the cases of each draw with the public seed."""
        self._public_words = public_words
        self._hidden_collections = {
            key for case in hidden_cases for key in _encode_collections(case)
        }
        self._hidden_numbers = {
            leaf for case in hidden_cases for leaf in list_leaves(case) if _is_private_number(leaf)
        }
        draw_counts = Counter(
            token
            for cases in (hidden_cases, *public_draws)
            for token in {token for case in cases for token in self._tokenize_case(case)}
        )
        self._recurring_tokens = {token for token, count in draw_counts.items() if count > 1}
        counts_by_index = Counter(index for index, _ in self._recurring_tokens)
        self._sampled_indices = {
            index for index, count in counts_by_index.items() if count >= _MIN_RECURRING_TOKENS
        }

    def is_public(self, case: Case) -> bool:
        """Whether `case` holds no fixed collection, and no row, word or number of fixed data."""
        if not self._hidden_collections.isdisjoint(_encode_collections(case)):
            return False
        return not any(
            token in self._recurring_tokens or token[0] in self._sampled_indices
            for token in self._tokenize_case(case)
        )

    def replace_fixed_floats(self, case: Case, rng: np.random.Generator) -> Case:
        """Return `case` with each hidden float replaced by a random one of its magnitude."""

        def replace_float(value: Any) -> Any:
            if not isinstance(value, float) or value not in self._hidden_numbers:
                return value
            exponent = math.floor(math.log10(abs(value)))
            return math.copysign(float(f"{rng.integers(1, 10)}e{exponent}"), value)

        return tuple(map_leaves(case, replace_float))

    def has_hidden_number(self, case: Case) -> bool:
        """Return whether `case` contains a private number of a hidden case."""
        return any(
            _is_private_number(leaf) and leaf in self._hidden_numbers for leaf in list_leaves(case)
        )

    def _tokenize_case(self, case: Case) -> Iterator[tuple[int, Hashable]]:
        """Yield each argument's index with each part that is unlikely to recur by chance."""
        for index, argument in enumerate(case):
            if not isinstance(argument, float):  # `replace_fixed_floats` handles those
                for token in self._tokenize_value(argument):
                    yield index, token

    def _tokenize_value(self, value: Any) -> Iterator[Hashable]:
        """Yield the private words, distinctive numbers and distinctive rows in `value`."""
        if is_frame_or_series(value):
            for level in read_table(value.head(_MAX_ITEMS)).levels:
                yield from self._tokenize_value([] if level.is_default_index else level.values)
            value = value.to_numpy()
        value = to_array(value)
        if isinstance(value, np.ndarray | np.generic):
            row_size = math.prod(value.shape[1:]) or 1
            value = np.atleast_1d(value)[: math.ceil(_MAX_ITEMS / row_size)].tolist()
        if isinstance(value, dict):
            value = [*value.keys(), *value.values()]
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        if isinstance(value, str):
            words = split_words(value) - self._public_words
            yield from (word for word in words if len(word) >= _MIN_WORD_LENGTH)
        elif isinstance(value, float) and _is_distinctive_number(value):
            yield value
        elif isinstance(value, list | tuple | set | frozenset):
            if _is_distinctive_row(value):
                yield tuple(value)
            for item in value:
                yield from self._tokenize_value(item)


def _encode_collections(values: Any) -> Iterator[str]:
    """Yield the encoding of each collection among `values`, and of each that those hold."""
    for value in values:
        is_container = type(value) in (list, tuple, dict, OrderedDict, set, frozenset)
        shape = getattr(to_array(value), "shape", None)
        if (is_container and value) or (isinstance(shape, tuple) and shape and all(shape)):
            yield encode_case(value)
        if is_container:
            yield from _encode_collections(value.values() if isinstance(value, dict) else value)


def _is_private_number(value: Any) -> bool:
    """Whether `value` is a number other than a small whole one, such as a degree or a count."""
    if type(value) is bool or not isinstance(value, int | float | np.integer):
        return False
    magnitude = abs(value if isinstance(value, float) else int(value))
    return magnitude < math.inf and (magnitude % 1 > 0 or magnitude > _MAX_SMALL_INTEGER)


def _is_distinctive_number(value: float) -> bool:
    """Multiples of a power of two are excluded, since generators use them as exact grids."""
    is_short = float(f"{value:.{_MIN_DIGITS - 1}g}") == value
    return math.isfinite(value) and not is_short and bool(value * 1024 % 1)


def _is_distinctive_row(row: Any) -> bool:
    if not all(type(item) in (int, float, str) for item in row) or len(set(row)) < _MIN_ROW_LENGTH:
        return False
    private_numbers = [item for item in row if _is_private_number(item)]
    has_fraction = any(item % 1 for item in private_numbers)
    return has_fraction or (bool(private_numbers) and len(row) >= _MIN_INTEGER_ROW_LENGTH)
