"""The authors' API for variants: `variant_generator`, `shuffle_letters` and `get_variant`."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from autograder.checks.context import CONTEXT, Function
from autograder.checks.errors import CheckError
from autograder.instant_checks import variants as student_api
from autograder.model.variants import parse_parameters

DEFAULT_SET_COUNT = 32

#: The text of the set that is being graded, by variant name. None outside grading.
_SELECTED_SETS: ContextVar[Mapping[str, str] | None] = ContextVar("selected sets", default=None)


@dataclass(frozen=True)
class VariantGenerator:
    """What `variant_generator` declares."""

    name: str
    draw: Function
    set_count: int
    key_functions: tuple[Function, ...]


def variant_generator[F: Function](
    name: str, *, count: int = DEFAULT_SET_COUNT, key: Function | Sequence[Function] = ()
) -> Callable[[F], F]:
    """Declare the function that draws the parameters of the variant `name`.

    It takes a NumPy `Generator`, and returns a dict of parameters, or None to reject the draw.
    Students get one of `count` distinct sets. `key` is a function from the parameters to a key, or
    several: a draw is rejected if a known mistake has the same value as its key or another mistake.
    """
    if not isinstance(name, str):
        raise TypeError('Give the variant a name, as in @variant_generator("my_question").')

    def declare(function: F) -> F:
        key_functions = (key,) if callable(key) else tuple(key)
        vars(function)["generator"] = VariantGenerator(name, function, count, key_functions)
        return function

    return declare


def shuffle_letters(rng: np.random.Generator, letters: Iterable[str]) -> dict[str, str]:
    """Return a random permutation of `letters`, from each authored letter to the shown one."""
    authored = list(letters)
    shown = [authored[index] for index in rng.permutation(len(authored))]
    return dict(zip(authored, shown, strict=True))


def get_variant(name: str) -> SimpleNamespace:
    """Return the parameters of the variant `name` for the submission that is being graded.

    They come from the grader's own table, never from the kernel. Outside grading, they are those
    of the published solution.
    """
    literals = _SELECTED_SETS.get()
    if literals is None:
        return student_api.get_variant(name)
    if name not in literals:
        raise CheckError(f"No released cell of this notebook calls get_variant({name!r}).")
    if context := CONTEXT.get():
        context.uses_variant = True
    return parse_parameters(literals[name])


@contextlib.contextmanager
def select_sets(literals: Mapping[str, str]) -> Iterator[None]:
    """Make `get_variant` return `literals`, the text of one set of each variant, in the block."""
    token = _SELECTED_SETS.set(literals)
    try:
        yield
    finally:
        _SELECTED_SETS.reset(token)


def convert_to_builtins(value: Any) -> Any:
    """Return `value` with lists and Python scalars in place of NumPy's, at any depth."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {convert_to_builtins(key): convert_to_builtins(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(convert_to_builtins, value))
    if isinstance(value, tuple):
        return tuple(map(convert_to_builtins, value))
    return value
