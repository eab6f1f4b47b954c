"""Keep a kernel's PyTorch parameters equal to the grader's copies of them.

A test reads a parameter's gradient after a call, and sets its values before one. Each side
therefore tracks the parameters that have crossed, and they exchange the changes around each call.
"""

import weakref
from collections.abc import Collection
from typing import Any

from . import tensors

#: A parameter with more elements stays in the kernel, since every call could send it again.
MAX_ELEMENTS = 500_000


class ParameterTable:
    """One side's tracked tensors, by their ids in the kernel."""

    def __init__(self) -> None:
        self.tensors: dict[int, Any] = {}
        #: The state of each tensor as the other side has it.
        self._snapshots: dict[int, object] = {}

    def track_tensor(self, tensor_id: int, tensor: Any) -> None:
        """Track `tensor`, whose current state the other side has too."""
        self.tensors[tensor_id] = tensor
        self._snapshots[tensor_id] = _take_snapshot(tensors.read_tensor(tensor))

    def find_id(self, value: Any) -> int | None:
        """Return the id under which `value` is tracked, or None."""
        return next((key for key, tensor in self.tensors.items() if tensor is value), None)

    def collect_changes(self) -> dict[int, list[Any]]:
        """Return the fields of `TensorData` for each tensor that the other side must update."""
        changes = {}
        for tensor_id, tensor in self.tensors.items():
            data = tensors.read_tensor(tensor)
            if data and (snapshot := _take_snapshot(data)) != self._snapshots[tensor_id]:
                changes[tensor_id], self._snapshots[tensor_id] = list(data), snapshot
        return changes

    def apply_changes(self, changes: dict[int, list[Any]]) -> None:
        """Apply the result of the other side's `collect_changes`."""
        for tensor_id, fields in changes.items():
            tensor = self.tensors[tensor_id]
            source = tensors.build_tensor(tensors.TensorData("torch", *fields[1:]))
            tensors.overwrite_tensor(tensor, source)
            self.track_tensor(tensor_id, tensor)

    def retain_ids(self, tensor_ids: Collection[int]) -> None:
        """Stop tracking every tensor that is not in `tensor_ids`."""
        self.tensors = {key: self.tensors[key] for key in tensor_ids}
        self._snapshots = {key: self._snapshots[key] for key in tensor_ids}

    def release_unused(self) -> None:
        """Stop tracking the tensors to which nothing else refers."""
        weak_tensors = weakref.WeakValueDictionary(self.tensors)
        self.tensors.clear()
        self.tensors.update(weak_tensors)
        self.retain_ids(list(self.tensors))


def _take_snapshot(data: tensors.TensorData | None) -> object:
    if data is None:
        return None
    gradient = None if data.gradient is None else data.gradient.tobytes()
    return data.dtype, data.values.shape, data.values.tobytes(), data.requires_grad, gradient
