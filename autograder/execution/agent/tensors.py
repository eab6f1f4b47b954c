"""The array protocol: convert any library's tensor to a `TensorData`, and back.

A library takes part if its tensors have `dtype` and `__array__`, and if one of its modules has the
dtypes by their NumPy names and a function `constructor(array, dtype=)`. To add one, list it in
`LIBRARIES`. Nothing here imports a library: a value can be its tensor only once it is loaded.
"""

import sys
from typing import Any, NamedTuple


class TensorLibrary(NamedTuple):
    """The names by which the protocol uses one library."""

    #: The tensors' base class, in the top-level package.
    class_name: str
    #: The module with the dtypes and the constructor, and the name that it is imported as.
    module_name: str
    alias: str
    constructor_name: str


#: By the name of the top-level package.
LIBRARIES = {
    "torch": TensorLibrary("Tensor", "torch", "torch", "tensor"),
    "jax": TensorLibrary("Array", "jax.numpy", "jnp", "array"),
    "tensorflow": TensorLibrary("Tensor", "tensorflow", "tf", "constant"),
}
#: The supported dtypes, each with the NumPy dtype that holds its values exactly.
NUMPY_DTYPES = {
    "bfloat16": "float32",
    **{name: name for name in ("bool", "float16", "float32", "float64", "complex64", "complex128")},
    **{name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
}


class TensorData(NamedTuple):
    """A tensor as plain data. Only PyTorch has the last three fields."""

    library: str
    dtype: str
    #: A NumPy array.
    values: Any
    requires_grad: bool = False
    #: The gradient that a leaf of the autograd graph has accumulated, as a NumPy array.
    gradient: Any = None
    is_parameter: bool = False


class TensorPlaceholderBase:
    """The base class of NumPy arrays that stand for a tensor; see `checks/tensors.py`."""

    library: str
    requires_grad: bool


def find_library(value: Any) -> str | None:
    """Return the name of the library of the tensor `value`, or None if it is not a tensor."""
    if issubclass(type(value), TensorPlaceholderBase):
        return str(value.library)
    for name, library in LIBRARIES.items():
        base_class = getattr(sys.modules.get(name), library.class_name, None)
        if isinstance(base_class, type) and issubclass(type(value), base_class):
            return name
    return None


def is_torch_tensor(value: Any) -> bool:
    return find_library(value) == "torch" and not isinstance(value, TensorPlaceholderBase)


def get_dtype_name(tensor: Any) -> str:
    """Return the NumPy name of the dtype of `tensor`, such as "float32"."""
    return str(getattr(tensor.dtype, "name", tensor.dtype)).removeprefix("torch.")


def read_tensor(value: Any) -> TensorData | None:
    """Return the data of `value`, or None unless it is a tensor of a supported dtype with values.

    The arrays in the result may share their memory with `value`.
    """
    library = find_library(value)
    if library is None or (dtype := get_dtype_name(value)) not in NUMPY_DTYPES:
        return None
    try:
        data = TensorData(library, dtype, _to_numpy(value, NUMPY_DTYPES[dtype]))
    except (TypeError, RuntimeError, ValueError):  # it is symbolic, or has no storage
        return None
    data = data._replace(requires_grad=getattr(value, "requires_grad", False))
    if not is_torch_tensor(value):
        return data
    has_gradient = value.is_leaf and value.grad is not None
    return data._replace(
        gradient=_to_numpy(value.grad, NUMPY_DTYPES[dtype]) if has_gradient else None,
        is_parameter=isinstance(value, sys.modules["torch"].nn.Parameter),
    )


def _to_numpy(tensor: Any, dtype: str) -> Any:
    import numpy as np

    if is_torch_tensor(tensor):  # its `__array__` refuses a graph, a sparse layout and bfloat16
        tensor = tensor.detach().to_dense().to(getattr(sys.modules["torch"], dtype))
        tensor = tensor.numpy(force=True)
    return np.asarray(tensor).astype(dtype, copy=False)


def build_tensor(data: TensorData) -> Any:
    """Return a tensor with a copy of `data`, whose library must be loaded.

    `data` may be untrusted, and an invalid field raises.
    """
    library = LIBRARIES[data.library]
    module = sys.modules[library.module_name]

    def construct(values: Any) -> Any:
        if type(values) is not sys.modules["numpy"].ndarray:
            raise TypeError("A tensor's values must be a NumPy array.")
        contiguous = values.astype(NUMPY_DTYPES[data.dtype], order="C")
        constructor = getattr(module, library.constructor_name)
        return constructor(contiguous, dtype=getattr(module, data.dtype))

    tensor = construct(data.values)
    if data.library != "torch":
        return tensor
    if data.is_parameter:
        tensor = module.nn.Parameter(tensor, requires_grad=False)
    tensor.requires_grad_(data.requires_grad)
    tensor.grad = None if data.gradient is None else construct(data.gradient)
    return tensor


def overwrite_tensor(tensor: Any, source: Any) -> None:
    """Give the PyTorch `tensor` the values of `source`, and if it is a leaf, its gradient too."""
    if tensor.is_leaf:
        tensor.grad = None
        tensor.requires_grad_(False)
    if (tensor.shape, tensor.dtype) == (source.shape, source.dtype):
        tensor.data.copy_(source.data)  # which also reaches the tensors that share its memory
    else:
        tensor.data = source.data
    if tensor.is_leaf:
        tensor.requires_grad_(source.requires_grad)
        tensor.grad = source.grad
