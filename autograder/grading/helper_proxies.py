"""Serve the reference's helpers to a kernel, in place of the student's functions and classes.

`execution/agent/proxies.py` is the kernel's side. A helper's code always runs here, in the grader.
An instance of a helper class lives in the kernel, where the student's subclasses can use it. Its
methods run on a local copy, whose public attributes are synchronised around each call. A class
such as an `nn.Module` cannot be copied, so it keeps the student's `__init__` and attributes.
"""

import contextlib
import functools
import inspect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograder.checks.context import Function, ReferenceHelper
from autograder.checks.errors import StudentCodeError
from autograder.checks.frames import is_frame_or_series
from autograder.checks.proxies import RemoteProxy, get_proxy_target, is_proxy
from autograder.checks.tensors import TensorPlaceholder, as_tensor, to_array
from autograder.execution.agent import codec, tensors
from autograder.grading.remote import RemoteKernel

#: Any other special method could expose the reference's code, or break the proxy.
_SPECIAL_METHODS = frozenset(
    f"__{name}__"
    for name in (
        *("init", "call", "len", "getitem", "setitem", "contains"),
        *("add", "sub", "mul", "matmul", "truediv", "neg"),
    )
)


@dataclass(frozen=True)
class HelperSubstitution:
    """The reference's helpers, by the name of the student's function or class."""

    helpers: Mapping[str, ReferenceHelper]
    #: The code that recomputes what was derived from the student's helpers, each with the name of
    #: the module in which it runs, or "" for the notebook.
    stale_sources: Sequence[tuple[str, str]]
    #: The student's helpers that hung or crashed, and are therefore not called again.
    fatal_names: Collection[str] = ()
    #: The answer module of each helper that is not in the notebook.
    module_names: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_partial(self) -> bool:
        """Whether some helper keeps the student's `__init__`, so that their mistake may remain."""
        return any(_has_library_state(helper.function) for helper in self.helpers.values())

    def apply(self, remote: RemoteKernel) -> None:
        """Replace the helpers in the kernel of `remote`, until that connection closes."""
        instances = _InstanceRegistry(remote)
        descriptions = {
            name: instances.describe_class(name, helper.function)
            if isinstance(helper.function, type)
            else _describe_function(helper.function, helper.cases)
            for name, helper in self.helpers.items()
        }
        for name, module_name in self.module_names.items():
            descriptions[name]["module"] = module_name
        remote.inject_helpers(descriptions, sorted(self.fatal_names), instances.find_proxy)
        for source, module_name in self.stale_sources:
            remote.request("", "rerun_cell", source, module_name)


def _has_library_state(helper: Function) -> bool:
    """Return whether `helper` is a class whose attributes a library stores, as `nn.Module` does."""
    setter_module = getattr(helper.__setattr__, "__module__", None)
    return (
        isinstance(helper, type)
        and "__setattr__" not in vars(helper)
        and setter_module is not None
        and setter_module.partition(".")[0] != helper.__module__.partition(".")[0]
    )


def _describe_function(
    function: Function, cases: Sequence[tuple[Any, ...]] = (), *, invoke: Function | None = None
) -> dict[str, Any]:
    """Describe `function` for the kernel. A call runs `invoke`, by default the function itself."""
    parameters = []
    with contextlib.suppress(TypeError, ValueError):  # some built-in functions have no signature
        parameters = [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        ]
    names = [parameter.name for parameter in parameters]
    indices = {name: index for index, name in enumerate(names)}

    def convert_argument(index: int | None, value: Any) -> Any:
        samples = [case[index] for case in cases if index is not None and index < len(case)]
        return _convert_to_arrays(value, samples)

    @functools.wraps(function)
    def call_helper(*args: Any, **kwargs: Any) -> Any:
        return (invoke or function)(
            *(convert_argument(index, value) for index, value in enumerate(args)),
            **{name: convert_argument(indices.get(name), value) for name, value in kwargs.items()},
        )

    required_count = sum(parameter.default is parameter.empty for parameter in parameters)
    return {"callback": call_helper, "parameters": names, "required_count": required_count}


def _convert_to_arrays(value: Any, samples: Sequence[Any]) -> Any:
    """Return `value` with arrays where the `samples` of this argument have arrays.

    A student's own helper may accept lists where the reference's does not. If there are no
    samples, a list of numbers becomes an array.
    """
    if (
        samples
        and isinstance(samples[0], TensorPlaceholder)
        and (is_proxy(value) or tensors.find_library(value))
    ):
        array = _make_array(to_array(value))
        is_numeric = isinstance(array, np.ndarray) and array.dtype.kind in "biufc"
        return as_tensor(array, samples[0].library) if is_numeric else value
    is_sequence = type(value) in (list, tuple, range)
    if any(isinstance(sample, np.ndarray) for sample in samples):
        return _make_array(value) if is_sequence or is_frame_or_series(value) else value
    if not samples and type(value) is list:
        array = _make_array(value)
        return array if isinstance(array, np.ndarray) and array.dtype.kind in "biufc" else value
    if type(value) not in (list, tuple):
        return value
    items = [
        _convert_to_arrays(item, item_samples)
        if (item_samples := _get_item_samples(samples, index))
        else item
        for index, item in enumerate(value)
    ]
    is_unchanged = all(item is original for item, original in zip(items, value, strict=True))
    return value if is_unchanged else type(value)(items)


def _get_item_samples(samples: Sequence[Any], index: int) -> list[Any]:
    """Return the samples for item `index`: that item of each tuple, and the first of each list."""
    item_samples: list[Any] = []
    for sample in samples:
        if type(sample) is tuple:
            item_samples += sample[index : index + 1]
        elif type(sample) is list:
            item_samples += sample[:1]
    return item_samples


def _make_array(value: Any) -> Any:
    try:
        return np.asarray(value)
    except ValueError, StudentCodeError:  # rows of unequal length
        return value


@dataclass(eq=False)
class _Instance:
    """An instance in the kernel, and the local copy on which the reference's methods run."""

    proxy: RemoteProxy
    local_copy: Any
    #: Each attribute as the kernel last had it, encoded.
    snapshots: dict[str, str] = field(default_factory=dict)


class _InstanceRegistry:
    """The instances of helper classes that one connection has used."""

    def __init__(self, remote: RemoteKernel) -> None:
        self._remote = remote
        self._class_names: dict[type, str] = {}
        self._by_proxy_id: dict[int, _Instance] = {}
        self._by_local_id: dict[int, _Instance] = {}

    def describe_class(self, name: str, helper_class: type) -> dict[str, Any]:
        """Describe the public members that the reference, and not a library, gives the class."""
        self._class_names[helper_class] = name
        package = helper_class.__module__.partition(".")[0]
        members = {
            member_name: member
            for base in reversed(helper_class.__mro__[:-1])
            if base.__module__.partition(".")[0] == package
            for member_name, member in vars(base).items()
            if not member_name.startswith("_") or member_name in _SPECIAL_METHODS
        }
        if _has_library_state(helper_class):
            members.pop("__init__", None)
        methods, properties, attributes = {}, {}, {}
        for member_name, member in members.items():
            if isinstance(member, staticmethod | classmethod):
                description = _describe_function(getattr(helper_class, member_name))
                methods[member_name] = description | {"is_static": True}
            elif inspect.isfunction(member):
                description = self._describe_method(helper_class, member)
                methods[member_name] = description | {"is_static": False}
            elif isinstance(member, property) and member.fget:
                properties[member_name] = self._describe_method(helper_class, member.fget)
            elif self._encode_attribute(member) is not None:
                attributes[member_name] = member
        return {"methods": methods, "properties": properties, "attributes": attributes}

    def find_proxy(self, value: Any) -> RemoteProxy | None:
        """Return the kernel's instance for `value`, or None unless it is of a helper class."""
        if type(value) not in self._class_names:
            return None
        if id(value) not in self._by_local_id:
            proxy = self._remote.request("", "create_instance", self._class_names[type(value)])
            self._push_attributes(self._register_instance(proxy, value))
        return self._by_local_id[id(value)].proxy

    def _describe_method(self, helper_class: type, method: Function) -> dict[str, Any]:
        """Describe `method` for the kernel. A call runs it on the instance's local copy."""
        if _has_library_state(helper_class):  # no copy would work, so `self` is the proxy
            return _describe_function(method)

        def call_method(proxy: RemoteProxy, /, *args: Any, **kwargs: Any) -> Any:
            instance = self._by_proxy_id.get(get_proxy_target(proxy).object_id)
            instance = instance or self._register_instance(proxy, object.__new__(helper_class))
            self._pull_attributes(instance)
            try:
                return method(instance.local_copy, *args, **kwargs)
            finally:
                self._push_attributes(instance)

        return _describe_function(method, invoke=call_method)

    def _register_instance(self, proxy: RemoteProxy, local_copy: Any) -> _Instance:
        instance = _Instance(proxy, local_copy)
        self._by_proxy_id[get_proxy_target(proxy).object_id] = instance
        self._by_local_id[id(local_copy)] = instance
        return instance

    def _pull_attributes(self, instance: _Instance) -> None:
        """Copy the attributes of the kernel's instance to `instance.local_copy`."""
        for name, value in self._remote.request("", "read_instance", instance.proxy).items():
            if not name.startswith("__"):
                is_function = is_proxy(value) and get_proxy_target(value).is_function
                local_value = self._wrap_override(instance, value) if is_function else value
                vars(instance.local_copy)[name] = local_value
                instance.snapshots[name] = self._encode_attribute(local_value) or ""

    def _push_attributes(self, instance: _Instance) -> None:
        """Send the changed attributes. Private ones that the reference created stay here."""
        changed, withheld_names = {}, []
        for name, value in vars(instance.local_copy).items():
            is_shared = name in instance.snapshots or not name.startswith("_")
            encoded = self._encode_attribute(value) if is_shared else None
            if encoded is None:
                withheld_names.append(name)
            elif encoded != instance.snapshots.get(name):
                changed[name], instance.snapshots[name] = value, encoded
        if changed or withheld_names:
            self._remote.request("", "update_instance", instance.proxy, changed, withheld_names)

    def _wrap_override(self, instance: _Instance, override: Function) -> Function:
        """Return a function that calls the student's method with the attributes synchronised."""

        def call_override(*args: Any, **kwargs: Any) -> Any:
            self._push_attributes(instance)
            try:
                return override(*args, **kwargs)
            finally:
                self._pull_attributes(instance)

        return call_override

    def _encode_attribute(self, value: Any) -> str | None:
        """Return a text that changes when `value` does, or None if it cannot be sent."""

        def identify_object(item: Any) -> int:
            if is_proxy(item) or inspect.isroutine(item) or type(item) in self._class_names:
                return id(item)
            raise codec.NotSerializableError(type(item).__name__)

        try:
            return codec.dumps(value, identify_object)
        except codec.NotSerializableError, codec.ValueTooLargeError:
            return None
