"""Copy changes to mutable arguments back to the caller, since a remote call receives copies."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from . import codec, tensors


def take_snapshots(arguments: Sequence[Any]) -> list[str]:
    """Return one text for each argument that changes whenever the argument's data does."""
    return [codec.dumps(argument, id) for argument in arguments]


def find_changed_arguments(arguments: Sequence[Any], snapshots: Sequence[str]) -> dict[int, Any]:
    """Return the arguments that differ from their `snapshots`, by index."""
    pairs = zip(take_snapshots(arguments), snapshots, strict=True)
    return {
        index: arguments[index]
        for index, (current, original) in enumerate(pairs)
        if current != original
    }


def apply_changes(arguments: Sequence[Any], changed: Mapping[int, Any]) -> None:
    """Give each of `arguments` the contents of its changed copy, in place."""
    for index, copy in changed.items():
        _overwrite_contents(arguments[index], copy)


def _reuse_tensor(item: Any, copy: Any) -> Any:
    """Return `copy`, or `item` with its contents if both are parameters that a call has updated."""
    is_parameter = all(
        tensors.is_torch_tensor(value) and value.requires_grad for value in (item, copy)
    )
    if not is_parameter or not item.is_leaf:
        return copy
    tensors.overwrite_tensor(item, copy)
    return item


def _overwrite_contents(argument: Any, copy: Any) -> None:
    """Copy the contents of `copy` into `argument`, if both have the same supported type."""
    if tensors.is_torch_tensor(copy):  # other libraries' tensors are immutable
        if tensors.is_torch_tensor(argument):
            return tensors.overwrite_tensor(argument, copy)
        if tensors.find_library(argument) and (data := tensors.read_tensor(copy)):
            argument, copy = sys.modules["numpy"].asarray(argument), data.values
    if type(copy) is not type(argument):
        return
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if isinstance(argument, list | bytearray):
        argument[:] = [
            _reuse_tensor(argument[index], item) if index < len(argument) else item
            for index, item in enumerate(copy)
        ]
    elif isinstance(argument, dict | set):
        if isinstance(argument, dict):
            copy = {key: _reuse_tensor(argument.get(key), item) for key, item in copy.items()}
        argument.clear()
        argument.update(copy)
    elif isinstance(argument, tuple):
        for item, item_copy in zip(argument, copy, strict=True):
            _overwrite_contents(item, item_copy)
    elif numpy and isinstance(argument, numpy.ndarray) and argument.shape == copy.shape:
        argument[...] = copy
    elif numpy and isinstance(argument, numpy.random.Generator):
        argument.bit_generator.state = copy.bit_generator.state
    elif numpy and isinstance(argument, numpy.random.RandomState):
        argument.set_state(copy.get_state())
    elif pandas and type(argument) in (pandas.DataFrame, pandas.Series):
        argument._update_inplace(copy)  # pandas has no public way to replace a frame's contents
