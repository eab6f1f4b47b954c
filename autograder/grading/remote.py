"""The grader's side of the RPC protocol: create proxies, and serve the kernel's callbacks.

`execution/agent/rpc_server.py` specifies the protocol. Every message from the kernel is untrusted.
"""

import builtins
import contextlib
import dis
import importlib
import random
import time
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from autograder.checks import proxies
from autograder.checks.errors import CheckAborted, CheckError, StudentCodeError
from autograder.checks.invocation import is_safe_argument
from autograder.checks.proxies import ProxyTarget, RemoteProxy, get_proxy_target, is_proxy
from autograder.execution.agent import arguments, autograd, codec, parameters, randomness, tensors
from autograder.execution.client import parse_missing_dependency
from autograder.execution.errors import ExternalKillError, KernelFailure
from autograder.execution.rpc import (
    ConnectionClosedError,
    RpcConnection,
    convert_decoding_errors,
    is_builtin_error,
)
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    FailureReason,
    MissingDependency,
    make_kernel_failure_diagnostic,
    make_text_diagnostic,
)
from autograder.resource_limits import CpuTimeoutError, limit_cpu_time

_MAX_CALLBACK_DEPTH = 40  # a callback can use a proxy, which can call back again
#: The operations that can run a model, and so need its parameters to be synchronized.
_SYNCHRONIZED_OPERATIONS = ("call", "compute_result", "data")


class RemoteKernel:
    """One grader-side test's connection to one kernel.

    Once the kernel has failed, every request raises `CheckAborted`.
    """

    def __init__(
        self,
        connection: RpcConnection,
        callback_timeout_seconds: float,
        *,
        shares_randomness: bool,
        libraries: Collection[str] = (),
    ) -> None:
        """Limit the callbacks to `callback_timeout_seconds` of CPU time in total.

        With `shares_randomness`, each call continues the grader's `random` and `numpy.random`
        state. Values of the optional `libraries` arrive as copies, and so do those of any library
        whose values the test sends. Other tensors and frames stay in the kernel.
        """
        self._connection, self._remaining_callback_seconds = connection, callback_timeout_seconds
        self._shares_randomness = shares_randomness
        self._libraries = set(libraries)
        #: Those of `_libraries` that the kernel has been told of.
        self._announced_libraries: set[str] = set()
        self._parameters = parameters.ParameterTable()
        self._proxies: dict[int, RemoteProxy] = {}
        self._callbacks: list[Callable[..., Any]] = []
        self._callback_depth = 0
        #: The indices in `_callbacks` of the reference's helpers.
        self._helper_indices = range(0)
        self._find_proxy: Callable[[Any], RemoteProxy | None] = lambda value: None
        self.helper_call_count = 0
        #: The kernel's failure, which the session handles once the test has unwound.
        self.failure: Exception | None = None
        #: What the grading machine lacked, if the student's code raised for that reason.
        self.missing_dependency: MissingDependency | None = None

    def request(self, name: str, operation: str, *operands: Any) -> Any:
        """Run `operation` on `operands` in the kernel, and return its result.

        `name` identifies the object in diagnostics. An exception in the kernel is raised here as a
        `StudentCodeError` that is also an instance of the nearest available class.
        """
        message = self._encode_message([operation, *operands])
        if self._libraries != self._announced_libraries:
            self._announced_libraries = set(self._libraries)
            self.request(name, "use_libraries", sorted(self._libraries))
        if operation not in _SYNCHRONIZED_OPERATIONS:
            return self._exchange_messages(name, message)
        self._sync_parameters(name)
        result = self._exchange_messages(name, message)
        self._sync_parameters(name)
        return result

    def _sync_parameters(self, name: str) -> None:
        """Exchange the changes to the kernel's parameters of which the test holds a copy."""
        if not self._parameters.tensors:
            return
        changes = self._parameters.collect_changes()
        self._parameters.release_unused()
        reply = self.request(name, "sync_parameters", changes, list(self._parameters.tensors))
        with self._catch_failure(), convert_decoding_errors():
            self._parameters.apply_changes(reply)

    def _exchange_messages(self, name: str, message: str) -> Any:
        """Send the request `message`, serve the kernel's callbacks, and return the result."""
        with self._catch_failure():
            if not self._callback_depth:
                self._connection.begin_operation()
            reply = self._decode_message(self._connection.send_request(message), name)
            while _is_callback(reply):
                reply = self._decode_message(
                    self._connection.send_request(self._run_callback(*reply[1:])), name
                )
            return self._unpack_reply(reply, name)

    def inject_helpers(
        self,
        descriptions: Mapping[str, Any],
        unsafe_names: Sequence[str],
        find_proxy: Callable[[Any], RemoteProxy | None],
    ) -> None:
        """Bind names in the notebook to the reference's helpers; see `helper_proxies.py`.

        The student's helpers in `unsafe_names` are never called. `find_proxy` returns the kernel's
        counterpart of an instance of a helper class.
        """
        first_index = len(self._callbacks)
        self.request("", "inject_helpers", dict(descriptions), list(unsafe_names))
        self._helper_indices = range(first_index, len(self._callbacks))
        self._find_proxy = find_proxy

    def has_proxy_failed(self) -> bool:
        """Return whether the student's code used a callback in a way that cannot be served."""
        return bool(self._callbacks) and self.request("", "has_proxy_failed") is True

    def is_proxy_error(self, error: BaseException) -> bool:
        """Return whether `error` arose because a proxy cannot do all that its object can."""
        targets = [get_proxy_target(proxy) for proxy in self._proxies.values()]
        type_names = {target.class_names[0][1] for target in targets if not target.is_function}
        return bool(type_names) and proxies.is_caused_by_proxy(error, type_names)

    def call(self, function: RemoteProxy, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call `function` in the kernel, and apply its mutations to the local arguments too."""
        name, values = get_proxy_target(function).name, [*args, *kwargs.values()]
        if self._shares_randomness:
            self.request(name, "random", (random.getstate(), np.random.get_state()))
        torch_state = randomness.read_torch_state() if "torch" in self._libraries else None
        leaves, is_grad_enabled = autograd.list_candidates(values), autograd.is_grad_enabled()
        reply = self.request(
            name, "call", function, list(args), kwargs, is_grad_enabled, torch_state
        )
        state = self.request(name, "random", None) if self._shares_randomness else None
        with self._catch_failure(), convert_decoding_errors():
            result, result_index, changed, link, new_torch_state = reply
            arguments.apply_changes(values, changed)
            randomness.write_torch_state(torch_state and new_torch_state)
            if state:
                random.setstate(state[0])
                np.random.set_state(np.random.RandomState.get_state(state[1]))
            if result_index is not None:
                return values[result_index]
            return autograd.attach_link(result, link, leaves, self._is_kernel_parameter)

    def compute_results(self, function: RemoteProxy, calls: list[Any]) -> list[Any]:
        """Return the result of each (args, kwargs) in `calls`. Each call has its own time limit."""
        name, results = get_proxy_target(function).name, []
        for index, (args, kwargs) in enumerate(calls):
            text = self.request(name, "compute_result", function, args, kwargs, index == 0)
            with self._catch_failure():
                results.append(self._decode_message(text, name))
        return results

    def fetch_data(self, value: RemoteProxy) -> Any:
        """Return a local copy of the object behind `value`, converted to plain data if possible."""
        name = get_proxy_target(value).name
        text = self.request(name, "data", value)
        with self._catch_failure():
            return self._decode_message(text, name)

    @contextlib.contextmanager
    def _catch_failure(self) -> Iterator[None]:
        """Record a kernel failure in the block. Raise `CheckAborted` if one is recorded."""
        if self.failure is None:
            try:
                yield
                return
            except (KernelFailure, ConnectionClosedError, ExternalKillError) as error:
                self.failure = error
        failure = self.failure
        reason = failure.reason if isinstance(failure, KernelFailure) else FailureReason.CRASHED
        raise CheckAborted(make_kernel_failure_diagnostic(reason))

    def _unpack_reply(self, reply: Any, name: str) -> Any:
        """Return the value in `reply`, or raise the exception or failure that it reports."""
        match reply if type(reply) is list else None:
            case ["ok", value]:
                return value
            case ["too large"]:
                raise CheckAborted(make_kernel_failure_diagnostic(FailureReason.RESULT_TOO_LARGE))
            case ["raised", classes, str(text), missing_dependency, str(line)]:
                self.missing_dependency = self.missing_dependency or parse_missing_dependency(
                    missing_dependency
                )
                with convert_decoding_errors():
                    error = _make_student_error(name, classes, text[:500])
                error.source_line = line[:200]
                if isinstance(error, MemoryError):
                    raise KernelFailure(FailureReason.OUT_OF_MEMORY)
                raise error
        raise KernelFailure(FailureReason.RESULT_UNREADABLE)

    def _run_callback(self, index: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        """Run callback `index` and return the encoded reply, which omits any exception's text."""
        if self._callback_depth >= _MAX_CALLBACK_DEPTH:
            raise KernelFailure(FailureReason.TOO_MANY_CALLS)
        if not 0 <= index < len(self._callbacks):
            raise KernelFailure(FailureReason.RESULT_UNREADABLE)
        function, values = self._callbacks[index], [*args, *kwargs.values()]
        is_helper = index in self._helper_indices
        self.helper_call_count += is_helper
        try:
            with self._enter_callback():
                snapshots = arguments.take_snapshots(values)
                leaves = autograd.list_candidates(values)
                result = function(*args, **kwargs)
                changed = arguments.find_changed_arguments(values, snapshots)
                link = autograd.create_link(result, leaves)
                return self._encode_message(["return", result, changed, link])
        except CpuTimeoutError:
            raise KernelFailure(FailureReason.TIMEOUT) from None
        except Exception as error:
            error_name = next(
                base.__name__ for base in type(error).__mro__ if is_builtin_error(base.__name__)
            )
            text = "in a function that the check passed in"
            if is_helper:
                text = f"our {function.__name__} cannot take the arguments that it was given"
            return self._encode_message(
                ["raise", error_name, text, _is_deliberate(error, function)]
            )

    @contextlib.contextmanager
    def _enter_callback(self) -> Iterator[None]:
        """Count the block against the callbacks' CPU time. The outermost one covers the others."""
        if self._remaining_callback_seconds <= 0:
            raise CpuTimeoutError
        is_outermost, start_time = not self._callback_depth, time.thread_time()
        self._callback_depth += 1
        try:
            with (
                limit_cpu_time(self._remaining_callback_seconds)
                if is_outermost
                else contextlib.nullcontext()
            ):
                yield
        finally:
            self._callback_depth -= 1
            if is_outermost:
                self._remaining_callback_seconds -= time.thread_time() - start_time

    def _encode_message(self, message: list[Any]) -> str:
        try:
            return codec.dumps(message, self._encode_reference, should_copy=self._should_copy)
        except codec.ValueTooLargeError:
            if self._callback_depth:  # the student chose the arguments that led to it
                raise
            raise CheckError(
                f"The check sends the student's code more than {codec.MAX_BYTES:,} bytes, "
                f"{codec.MAX_ITEMS:,} items or {codec.MAX_DEPTH} levels of nesting. "
                "Use smaller arguments."
            ) from None

    def _should_copy(self, library: str, value: Any) -> bool:
        """Return whether `value` is sent as a copy, and record that the test uses `library`."""
        if not isinstance(value, tensors.TensorPlaceholderBase):
            self._libraries.add(library)
        return not self._is_kernel_parameter(value)

    def _is_kernel_parameter(self, value: Any) -> bool:
        return self._parameters.find_id(value) is not None

    def _load_library(self, name: str) -> object:
        """Import and return the optional library `name`, or return None if it is not in use."""
        if name not in self._libraries:
            return None
        try:
            return importlib.import_module(name)
        except Exception as error:
            raise CheckError(f"The grader cannot import {name}: {error!r:.300}") from error

    def _encode_reference(self, value: Any) -> list[Any]:
        """Return the wire form of a proxy or a callback. Raise `CheckError` for other objects."""
        if is_proxy(value):
            return [get_proxy_target(value).object_id]
        if (parameter_id := self._parameters.find_id(value)) is not None:
            return [parameter_id]
        if (proxy := self._find_proxy(value)) is not None:
            return [get_proxy_target(proxy).object_id]
        if not callable(value):
            raise CheckError(
                f"The check passes a {type(value).__name__} to the student's code, "
                "which can be given only data, functions, and its own objects."
            )
        self._callbacks.append(value)
        return ["callback", len(self._callbacks) - 1]

    def _decode_message(self, text: str, name: str) -> Any:
        """Decode `text`, with a proxy labeled `name` for each new object that it refers to."""

        def resolve_reference(reference: list[Any]) -> Any:
            object_id, object_kind, classes, *tensor_fields = reference
            if tensor_fields and self._load_library("torch"):
                return self._resolve_parameter(int(object_id), *tensor_fields)
            if int(object_id) not in self._proxies:
                names = [[str(module), str(class_name)] for module, class_name in classes]
                target = ProxyTarget(
                    self, int(object_id), name, names, is_function=object_kind == "function"
                )
                self._proxies[target.object_id] = proxies.create_proxy(
                    target, is_callable=bool(object_kind)
                )
            return self._proxies[int(object_id)]

        with convert_decoding_errors():
            try:
                value = codec.loads(text, resolve_reference, self._load_library)
            except ImportError as error:  # the kernel runs in an environment with more libraries
                raise CheckError(f"The grader cannot read the result: {error!r:.300}") from error
        is_for_helper = self._helper_indices and (self._callback_depth or _is_callback(value))
        return _sanitize_for_helper(value) if is_for_helper else value

    def _resolve_parameter(self, parameter_id: int, fields: list[Any]) -> Any:
        """Return the test's copy of a parameter, which is built from `fields` on first use."""
        if parameter_id not in self._parameters.tensors:
            tensor = tensors.build_tensor(tensors.TensorData("torch", *fields[1:]))
            self._parameters.track_tensor(parameter_id, tensor)
        return self._parameters.tensors[parameter_id]


def _sanitize_for_helper(message: Any) -> Any:
    """Return `message` made safe for a reference helper: an exception loses its text.

    Raises `CheckError` if `message` holds a string that the helper could use as a path.
    """
    match message if type(message) is list else None:
        case ["raised", classes, _, missing_dependency, line]:
            return ["raised", classes, "", missing_dependency, line]
    if not is_safe_argument(message):
        raise CheckError(
            "The answer passes the reference's helper a string that may be a path. "
            "Grade this answer manually."
        )
    return message


def _is_deliberate(error: Exception, function: Callable[..., Any]) -> bool:
    """Whether `error` is the student's, or from a `raise` statement in `function`'s package."""
    if isinstance(error, StudentCodeError):
        return True
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    is_own_code = package == str(getattr(function, "__module__", "")).partition(".")[0]
    return is_own_code and dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RAISE_VARARGS"


def _is_callback(reply: Any) -> bool:
    item_types = list(map(type, reply)) if type(reply) is list else []
    return item_types == [str, int, tuple, dict] and reply[0] == "callback"


def _make_student_error(name: str, classes: list[list[str]], text: str) -> StudentCodeError:
    """Return an error that fails the check, unless a test catches it as the student's own."""
    builtin_name = next(class_name for module, class_name in classes if module == "builtins")
    if builtin_name == "NotImplementedError":
        diagnostic = Diagnostic(DiagnosticCode.NOT_IMPLEMENTED)
    elif is_builtin_error(builtin_name) and builtin_name not in ("Exception", "BaseException"):
        diagnostic = Diagnostic(DiagnosticCode.CALL_RAISED, {"name": name, "error": builtin_name})
    else:  # its own name could repeat a hidden input
        diagnostic = Diagnostic(DiagnosticCode.CALL_RAISED_CUSTOM_ERROR, {"name": name})
    base_class = proxies.find_nearest_class(classes, Exception)
    bases = (
        (StudentCodeError,)
        if base_class in (Exception, builtins.ExceptionGroup)
        else (StudentCodeError, base_class)
    )
    error_class: type[StudentCodeError] = type(classes[0][1], bases, {"__str__": lambda self: text})
    error = error_class(
        diagnostic, staff_diagnostics=(make_text_diagnostic(f"{classes[0][1]}: {text}"),)
    )
    error.args = (text,)
    return error
