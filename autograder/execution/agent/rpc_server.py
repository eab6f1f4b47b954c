"""The kernel's side of an RPC connection, over which a grader-side test uses the student's objects.

Each message is a list, encoded by `codec`. The grader sends an operation's name and its arguments.
The kernel replies with one of:

    ["ok", value]
    ["too large"]
    ["raised", the exception's classes, its text, a missing dependency, the student's line]

Before it replies, the kernel may send ["callback", id, args, kwargs]. The grader responds with:

    ["return", value, the arguments that it changed, the value's autograd link]
    ["raise", a built-in exception's name, its text, whether it was raised deliberately]

The kernel encodes a reference to its own object as [id, category, its classes], and the grader
refers to that object as [id]. A reference to a function of the grader's is ["callback", id].

Tensors and Polars frames cross as copies once "use_libraries" has named their library. A PyTorch
parameter crosses as a reference with a copy of its data appended; see `parameters.py`.
"""

import builtins
import contextlib
import importlib
import inspect
import io
import operator
import os
import random
import signal
import socket
import stat
import sys
import threading
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from . import (
    arguments,
    autograd,
    cells,
    codec,
    missing_dependencies,
    parameters,
    proxies,
    randomness,
    tensors,
)

_MAX_CHARACTERS = 100_000
_BUILTIN_OPERATIONS = (
    "getattr setattr len iter next bool str repr float int complex isinstance issubclass"
)


def run_example(source: str) -> list[str]:
    """Run a counterexample's `source`, and return its stdout, exception text and failing line.

    The last two are empty if it raised nothing.
    """
    output = io.StringIO()
    exception_text = student_line = ""
    try:
        with contextlib.redirect_stdout(output):
            exec(source, cells.get_shell().user_ns)
    except Exception as error:
        exception_text = f"{type(error).__name__}: {error}".removesuffix(": ")
        student_line = cells.find_student_line(error)
    return [output.getvalue()[-_MAX_CHARACTERS:], exception_text[:_MAX_CHARACTERS], student_line]


class RpcServer:
    """Performs the grader's operations on the notebook's objects, for one connection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._objects: dict[int, Any] = {}
        self._callback_lock = threading.RLock()
        self._failure_flag = proxies.FailureFlag()
        self._injection = proxies.HelperInjection(self._failure_flag)
        self._cleanup = contextlib.ExitStack()
        self._has_callbacks = False
        #: The optional libraries that the grader uses.
        self._libraries: set[str] = set()
        self._parameters = parameters.ParameterTable()
        self._operations: dict[str, Callable[..., Any]] = {
            **{name: getattr(builtins, name) for name in _BUILTIN_OPERATIONS.split()},
            "operator": lambda name, *operands: getattr(operator, name)(*operands),
            "name": lambda name: cells.get_shell().user_ns[name],
            "exists": lambda name: name in cells.get_shell().user_ns,
            "inject_helpers": self._injection.inject_helpers,
            "rerun_cell": self._injection.rerun_cell,
            "create_instance": self._injection.create_instance,
            "read_instance": self._injection.read_instance,
            "update_instance": self._injection.update_instance,
            "has_proxy_failed": self._failure_flag.is_set,
            "run_example": run_example,
            "import": __import__,
            "call": self._call_function,
            "compute_result": self._compute_result,
            "data": lambda value: codec.dumps(value, self._create_reference, lenient=True),
            "random": _sync_random_state,
            "use_libraries": self._libraries.update,
            "sync_parameters": self._sync_parameters,
        }

    def serve_requests(self) -> None:
        """Handle requests until the grader closes the connection, then undo any substitution."""
        randomness.reset_generators()
        try:
            while True:
                self._handle_request(self._receive_message())
        except (EOFError, OSError):
            self._connection.close()
        self._injection.restore_names()
        self._cleanup.close()
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")  # or the kernel would render them after the call

    def _handle_request(self, message: list[Any]) -> None:
        """Perform the operation in `message`, and send its result or exception."""
        operation, *operands = message
        try:
            reply = self._encode_result(operation, self._operations[operation](*operands))
        except codec.ValueTooLargeError:
            reply = self._encode_value(["too large"])
        except BaseException as error:
            dependency = missing_dependencies.find_missing_dependency(error)
            student_line = cells.find_student_line(error)
            reply = self._encode_value(
                ["raised", _list_class_names(error), _format_error(error), dependency, student_line]
            )
        self._connection.send_bytes(reply.encode())

    def _call_function(
        self,
        function: Any,
        args: list[Any],
        kwargs: dict[str, Any],
        is_grad_enabled: bool,
        torch_state: bytes | None,
    ) -> list[Any]:
        """Call `function` in the test's autograd mode, and from its `torch_state` if it has one.

        Return the result, its index if it is one of the arguments, the changed arguments, the
        result's autograd link and the new `torch_state`.
        """
        values = [*args, *kwargs.values()]
        snapshots, leaves = arguments.take_snapshots(values), autograd.list_candidates(values)
        randomness.write_torch_state(torch_state)
        with autograd.set_grad_mode(is_grad_enabled):
            result = function(*args, **kwargs)
        return [
            result,
            next((index for index, value in enumerate(values) if value is result), None),
            arguments.find_changed_arguments(values, snapshots),
            autograd.create_link(result, leaves),
            torch_state and randomness.read_torch_state(),
        ]

    def _compute_result(
        self, function: Any, args: list[Any], kwargs: dict[str, Any], resets_randomness: bool
    ) -> str:
        """Return the result of one call, encoded leniently."""
        if resets_randomness:
            randomness.reset_generators()
        return codec.dumps(function(*args, **kwargs), self._create_reference, lenient=True)

    def _create_callback(self, callback_id: int) -> proxies.CallbackProxy:
        if not self._has_callbacks:
            self._has_callbacks = True
            self._cleanup.enter_context(proxies.run_joblib_sequentially())
        invoke = partial(self._call_grader, callback_id)
        return proxies.CallbackProxy(invoke, self._failure_flag, "function_of_the_check")

    def _call_grader(self, callback_id: int, /, *args: Any, **kwargs: Any) -> Any:
        """Call the grader's function `callback_id`, and handle its requests until it finishes."""
        values = [*args, *kwargs.values()]
        try:
            argument_leaves = autograd.list_candidates(values)
            request = self._encode_value(["callback", callback_id, args, kwargs])
        except codec.ValueTooLargeError:
            self._failure_flag.set()
            raise
        with self._callback_lock:
            self._connection.send_bytes(request.encode())
            while (message := self._receive_message())[0] not in ("return", "raise"):
                self._handle_request(message)  # the callback is using an object that it received
        if message[0] == "raise":
            error = getattr(builtins, message[1])(message[2])
            setattr(error, proxies.DELIBERATE_ATTRIBUTE, message[3])
            raise error
        _, result, changed, link = message
        arguments.apply_changes(values, changed)
        return autograd.attach_link(result, link, argument_leaves)

    def _receive_message(self) -> Any:
        text = self._connection.recv_bytes().decode()
        return codec.loads(text, self._resolve_reference, importlib.import_module)

    def _encode_value(self, value: Any) -> str:
        return codec.dumps(
            value, self._create_reference, should_copy=lambda name, _: name in self._libraries
        )

    def _encode_result(self, operation: str, result: Any) -> str:
        """Return the reply with the `result` of `operation`, in which parameters are tracked."""

        def is_parameter(value: Any) -> bool:
            if "torch" not in self._libraries or not tensors.is_torch_tensor(value):
                return False
            # A call may return any number of new leaves, whereas variables are few.
            is_variable = operation != "call" and value.is_leaf and value.requires_grad
            return is_variable or isinstance(value, sys.modules["torch"].nn.Parameter)

        def create_reference(value: Any) -> list[Any]:
            data = tensors.read_tensor(value) if is_parameter(value) else None
            if data is None or data.values.size > parameters.MAX_ELEMENTS:
                return self._create_reference(value)
            if id(value) not in self._parameters.tensors:
                self._parameters.track_tensor(id(value), value)
            return [*self._create_reference(value), list(data)]

        def should_copy(library: str, value: Any) -> bool:
            return library in self._libraries and not is_parameter(value)

        try:
            return codec.dumps(["ok", result], create_reference, should_copy=should_copy)
        except codec.ValueTooLargeError:
            if not self._libraries:
                raise
        return codec.dumps(["ok", result], self._create_reference, should_copy=lambda *_: False)

    def _sync_parameters(self, changes: dict[int, Any], used_ids: list[int]) -> dict[int, Any]:
        """Apply the grader's `changes`, and return the kernel's changes among `used_ids`."""
        self._parameters.apply_changes(changes)
        self._parameters.retain_ids(used_ids)
        return self._parameters.collect_changes()

    def _create_reference(self, value: Any) -> list[Any]:
        """Keep `value` alive for this connection, and return the reference to it."""
        self._objects[id(value)] = value
        category = "function" if inspect.isroutine(value) else "callable" if callable(value) else ""
        return [id(value), category, _list_class_names(value)]

    def _resolve_reference(self, reference: list[Any]) -> Any:
        if reference[0] == "callback":
            return self._create_callback(reference[1])
        return self._objects[reference[0]]


def _list_class_names(value: Any) -> list[list[str]]:
    """Return the module and the name of the class of `value`, and of its base classes."""
    return [
        [str(value_type.__module__), value_type.__name__] for value_type in type(value).__mro__[:20]
    ]


def _format_error(error: BaseException) -> str:
    try:
        return str(error)[:500]
    except Exception:
        return ""


def _sync_random_state(state: Any) -> list[Any]:
    """Set the state of `random` and `numpy.random` to `state` if given, and return their state."""
    numpy_random = importlib.import_module("numpy.random")
    if state:
        random.setstate(state[0])
        numpy_random.set_state(state[1])
    generator = numpy_random.RandomState(0)  # `codec` validates the state of a `RandomState`
    generator.set_state(numpy_random.get_state())
    return [random.getstate(), generator]


def open_listener(connection_id: int) -> socket.socket:
    """Return a listening socket in the kernel's home, for the grader to connect to."""
    listener = socket.socket(socket.AF_UNIX)
    listener.settimeout(None)
    temporary_path = cells.get_home_directory() / "rpc"
    listener.bind(str(temporary_path))
    listener.listen()
    # The grader connects as soon as the final name exists, so the socket must be listening first.
    temporary_path.rename(f"{temporary_path}-{connection_id}")
    return listener


def accept_connection(listener: socket.socket) -> RpcServer:
    accepted = listener.accept()[0]
    accepted.settimeout(None)
    return RpcServer(Connection(accepted.detach()))


def fork_rpc_server(connection_id: int) -> int:
    """Fork a process that serves RPC connections with the current state, and return its pid."""
    file_offsets = _read_file_offsets()
    with open_listener(connection_id) as listener:
        if pid := os.fork():
            randomness.exclude_last_fork()
            return pid
        try:
            _serve_forever(listener, file_offsets)
        finally:
            os._exit(0)


def kill_fork(pid: int) -> int:
    """Kill the fork `pid` and its children. Return its exit code, or its negated signal."""
    for kill in (os.kill, os.killpg):  # a process that is exiting keeps its exit code
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):  # the student's code has waited for it
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return 0


def _serve_forever(listener: socket.socket, file_offsets: dict[int, int]) -> None:
    """In a fork, discard output, restore `file_offsets`, and serve one connection after another."""
    os.setsid()
    # The fork's output could reveal a hidden test's input.
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null_descriptor, 1)
    os.dup2(null_descriptor, 2)
    server = accept_connection(listener)
    # A fork shares its file offsets with the kernel, which may have advanced them since. Libraries
    # close some files in a fork, so only those that are still open are restored.
    for descriptor in file_offsets.keys() & _read_file_offsets():
        os.lseek(descriptor, file_offsets[descriptor], os.SEEK_SET)
    while True:
        server.serve_requests()
        server = accept_connection(listener)


def _read_file_offsets() -> dict[int, int]:
    """Return the offset of each open regular file, by descriptor, for descriptors below 256."""
    file_offsets = {}
    for descriptor in range(256):
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                file_offsets[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return file_offsets
