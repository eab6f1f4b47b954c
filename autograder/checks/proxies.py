"""Proxies through which a grader-side test uses objects in the student's kernel."""

import operator
import re
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from autograder.execution.agent.codec import ProxyBase

#: The only dunder attributes that are forwarded. Libraries trust the memory addresses in others,
#: such as `__array_interface__`.
_SPECIAL_ATTRIBUTES = ("__name__", "__qualname__", "__doc__", "__dict__", "__module__")
#: The `__name__` of a hidden region's globals.
HIDDEN_REGION_MODULE = "hidden_test"
#: Prefixes of the names of the modules that are not third-party libraries.
_OWN_MODULE_PREFIXES = ("autograder", "reference_", HIDDEN_REGION_MODULE)


class RemoteConnection(Protocol):
    """The connection through which a proxy reaches its object; see `grading/remote.py`."""

    def request(self, name: str, operation: str, *arguments: Any) -> Any: ...
    def call(self, function: RemoteProxy, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
    def compute_results(self, function: RemoteProxy, calls: list[Any]) -> list[Any]: ...
    def fetch_data(self, value: RemoteProxy) -> Any: ...
    def is_proxy_error(self, error: BaseException) -> bool: ...


@dataclass(frozen=True, eq=False)
class ProxyTarget:
    """A proxy's state, stored separately so that it shadows no attribute of the remote object."""

    connection: RemoteConnection
    object_id: int
    #: The notebook variable through which the object was reached, for use in feedback.
    name: str
    #: The [module, name] of each class in the object's method resolution order.
    class_names: list[list[str]]
    is_function: bool


class RemoteProxy(ProxyBase):
    """Forwards attribute access, indexing, iteration and arithmetic to an object in the kernel."""

    __slots__ = ("__target",)

    def __init__(self, target: ProxyTarget) -> None:
        object.__setattr__(self, "_RemoteProxy__target", target)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The nearest class that the grader has loaded, which `isinstance` falls back on."""
        return find_nearest_class(get_proxy_target(self).class_names)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in _SPECIAL_ATTRIBUTES:
            raise AttributeError(name)
        return _send_request(self, "getattr", self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        _send_request(self, "setattr", self, name, value)

    def __hash__(self) -> int:
        return get_proxy_target(self).object_id

    def __deepcopy__(self, memo: object) -> RemoteProxy:
        return self

    def __array__(self, dtype: Any = None, copy: object = None) -> Any:
        data = get_proxy_target(self).connection.fetch_data(self)
        return np.asarray(_NoData() if is_proxy(data) else data, dtype)

    def __instancecheck__(self, value: Any) -> bool:
        return is_proxy(value) and bool(_send_request(self, "isinstance", value, self))

    def __subclasscheck__(self, subclass: Any) -> bool:
        return is_proxy(subclass) and bool(_send_request(self, "issubclass", subclass, self))

    def __iter__(self) -> Iterator[Any]:
        items = _send_request(self, "iter", self)
        while True:
            try:
                yield _send_request(self, "next", items)
            except StopIteration:
                return


class _CallableProxy(RemoteProxy):
    """A proxy for a callable object. It is a separate class so that `callable` is accurate."""

    __slots__ = ()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return get_proxy_target(self).connection.call(self, args, kwargs)


class _NoData:
    """What NumPy receives for an object that cannot be converted to data. It equals nothing."""


def create_proxy(target: ProxyTarget, is_callable: bool) -> RemoteProxy:
    """Return a proxy for `target`, whose type has the same name as the remote object's."""
    base = _CallableProxy if is_callable else RemoteProxy
    proxy_class: type[RemoteProxy] = type(target.class_names[0][1], (base,), {"__slots__": ()})
    return proxy_class(target)


def is_proxy(value: Any) -> bool:
    """Return whether `value` is a proxy. `isinstance` would consult the proxy's `__class__`."""
    return issubclass(type(value), RemoteProxy)


def get_proxy_target(proxy: Any) -> ProxyTarget:
    target: ProxyTarget = object.__getattribute__(proxy, "_RemoteProxy__target")
    return target


def is_caused_by_proxy(error: BaseException, type_names: Collection[str]) -> bool:
    """Return whether Python or a library raised `error` because it received a proxy.

    `type_names` are the class names of the student's objects that arrived as proxies.
    """
    is_test_failure = isinstance(error, AssertionError) or not isinstance(error, Exception)
    message_words = set(re.findall(r"\w+", str(error)))
    if is_test_failure or _NoData.__name__ in message_words:
        return False
    if isinstance(error, TypeError | AttributeError) and not message_words.isdisjoint(type_names):
        return True
    return any(
        is_proxy(value) and not get_proxy_target(value).is_function
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith(_OWN_MODULE_PREFIXES)
        for value in frame.f_locals.values()
    )


def find_nearest_class(class_names: list[list[str]], base_class: type = object) -> type:
    """Return the first class in `class_names` that is loaded and derives from `base_class`.

    No module is imported. Return `base_class` if there is no such class.
    """
    for module, name in class_names:
        if module.partition(".")[0] not in ("__main__", "autograder") and module in sys.modules:
            candidate = vars(sys.modules[module]).get(name)
            if isinstance(candidate, type) and issubclass(candidate, base_class):
                return candidate
    return base_class


def _send_request(proxy: RemoteProxy, operation: str, *arguments: Any) -> Any:
    target = get_proxy_target(proxy)
    return target.connection.request(target.name, operation, *arguments)


def _make_builtin_method(name: str) -> Callable[[RemoteProxy], Any]:
    """Return a method that applies the built-in function `name` in the kernel."""
    return lambda self: _send_request(self, name, self)


def _make_remote_operator(name: str, *, is_reflected: bool = False) -> Callable[..., Any]:
    """Return a method that applies the `operator` function `name` in the kernel."""

    def method(self: RemoteProxy, *others: Any) -> Any:
        return _send_request(
            self, "operator", name, *((*others, self) if is_reflected else (self, *others))
        )

    return method


def _make_local_operator(name: str, *, is_reflected: bool = False) -> Callable[..., Any]:
    """Return an operator that runs in the grader, since its operand may be an expected value."""

    def method(self: RemoteProxy, other: Any) -> Any:
        if is_proxy(other):
            return _make_remote_operator(name, is_reflected=is_reflected)(self, other)
        data = get_proxy_target(self).connection.fetch_data(self)
        if is_proxy(data):
            return NotImplemented
        return getattr(operator, name)(*((other, data) if is_reflected else (data, other)))

    return method


def _add_special_methods() -> None:
    """Define the operators of `RemoteProxy`, which Python does not look up in `__getattr__`."""
    for name in ("len", "next", "bool", "str", "repr", "float", "int", "complex"):
        setattr(RemoteProxy, f"__{name}__", _make_builtin_method(name))
    for name in ("getitem", "setitem", "delitem", "neg", "abs", "index"):
        setattr(RemoteProxy, f"__{name}__", _make_remote_operator(name))
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        setattr(RemoteProxy, f"__{name}__", _make_local_operator(name))
    for name in ("add", "mul", "matmul", "pow", "sub", "truediv"):
        make_operator = (
            _make_local_operator if name in ("sub", "truediv") else _make_remote_operator
        )
        setattr(RemoteProxy, f"__{name}__", make_operator(name))
        setattr(RemoteProxy, f"__r{name}__", make_operator(name, is_reflected=True))


_add_special_methods()
