"""Connect PyTorch's autograd graph across a remote call, in either direction.

Tensors cross as copies, so the callee's graph starts at its copies of the arguments, and ends at
the result. The callee sends a link with that result: the indices of the result's leaves that have
a graph, and a function that backpropagates through it. The caller makes that function a node of
its own graph.
"""

import contextlib
import itertools
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from . import containers, tensors


def is_grad_enabled() -> bool:
    """Return False inside `torch.no_grad()`."""
    return bool(getattr(sys.modules.get("torch"), "is_grad_enabled", lambda: True)())


def set_grad_mode(is_enabled: bool) -> contextlib.AbstractContextManager[Any]:
    """Return `torch.no_grad()` unless `is_enabled`, and otherwise a context that does nothing."""
    torch = sys.modules.get("torch")
    return contextlib.nullcontext() if is_enabled or torch is None else torch.no_grad()


def list_candidates(value: Any) -> list[Any]:
    """Return the leaves of `value`, or none if there can be no PyTorch tensor among them."""
    if "torch" in sys.modules:
        with contextlib.suppress(RecursionError):  # `codec` refuses such a value
            return containers.list_leaves(value)
    return []


def create_link(result: Any, argument_leaves: list[Any]) -> list[Any] | None:
    """In the callee, return the link for `result`, or None if no tensor in it has a graph.

    `argument_leaves` is `list_candidates` of the arguments, from before the call.
    """
    outputs = {
        index: leaf
        for index, leaf in enumerate(list_candidates(result))
        if tensors.is_torch_tensor(leaf) and leaf.grad_fn is not None
    }

    def backward(output_gradients: list[Any], input_indices: list[int]) -> list[Any]:
        """Return the inputs' gradients. Those of the callee's own parameters accumulate in them."""
        inputs = [argument_leaves[index] for index in input_indices]
        earlier_gradients = [tensor.grad for tensor in inputs]
        try:
            for tensor in inputs:
                tensor.grad = None
            autograd = sys.modules["torch"].autograd
            autograd.backward(list(outputs.values()), output_gradients, retain_graph=True)
            return [tensor.grad for tensor in inputs]
        finally:
            for tensor, gradient in zip(inputs, earlier_gradients, strict=True):
                tensor.grad = gradient

    return [list(outputs), backward] if outputs else None


def attach_link(
    result: Any,
    link: list[Any] | None,
    argument_leaves: list[Any],
    is_shared: Callable[[Any], bool] = lambda tensor: False,
) -> Any:
    """In the caller, return `result` with its tensors connected to the arguments through `link`.

    `is_shared` identifies an argument that the callee received as its own tensor, not as a copy.
    """
    if link is None:
        return result
    output_indices, backward = link
    leaves = list_candidates(result)
    outputs = {index: leaves[index] for index in output_indices} if leaves else {}
    if not outputs or not all(map(tensors.is_torch_tensor, outputs.values())):
        return result  # they are proxies, whose graph is in the callee
    inputs = {
        index: leaf
        for index, leaf in enumerate(argument_leaves)
        if tensors.is_torch_tensor(leaf) and leaf.requires_grad and not is_shared(leaf)
    }
    # The node needs one input that requires a gradient, even if only the callee's parameters do.
    anchor = sys.modules["torch"].zeros((), requires_grad=True)
    connected = _define_node_class().apply(
        lambda: tuple(tensor.detach().clone() for tensor in outputs.values()),
        lambda gradients: backward(gradients, list(inputs)),
        anchor,
        *inputs.values(),
    )
    replacements, indices = dict(zip(outputs, connected, strict=True)), itertools.count()
    return containers.map_leaves(result, lambda leaf: replacements.get(next(indices), leaf))


@cache
def _define_node_class() -> Any:
    autograd = sys.modules["torch"].autograd

    class RemoteCall(autograd.Function):  # type: ignore[misc,name-defined]
        @staticmethod
        def forward(context: Any, get_outputs: Any, backpropagate: Any, *inputs: Any) -> Any:
            context.backpropagate = backpropagate
            return get_outputs()

        @staticmethod
        @autograd.function.once_differentiable  # type: ignore[untyped-decorator]
        def backward(context: Any, *gradients: Any) -> Any:
            return None, None, None, *context.backpropagate(list(gradients))

    return RemoteCall
