"""Traverse nested lists, tuples and dicts. A subclass of one of them is a leaf, as in `codec`."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any


def map_leaves(value: Any, transform: Callable[[Any], Any]) -> Any:
    """Return a copy of `value` with `transform` applied inside its lists, tuples and dicts."""
    if type(value) in (list, tuple):
        return type(value)(map_leaves(item, transform) for item in value)
    if type(value) in (dict, OrderedDict):
        return type(value)((key, map_leaves(item, transform)) for key, item in value.items())
    return transform(value)


def list_leaves(value: Any) -> list[Any]:
    """Return the values inside the nested lists, tuples and dicts of `value`."""
    leaves: list[Any] = []
    map_leaves(value, leaves.append)
    return leaves
