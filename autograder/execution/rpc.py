"""The grader's side of the agent: commands to a Python kernel, and RPC connections.

An RPC connection leads to the kernel itself, or to a fork that preserves the kernel's state after
an earlier cell. `agent/rpc_server.py` specifies the messages.
"""

import builtins
import contextlib
import struct
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import resources
from typing import Any

from autograder.execution import agent, processes
from autograder.execution.agent import codec
from autograder.execution.agent.codec import loads
from autograder.execution.client import CONTROL_TIMEOUT_SECONDS, KernelClient
from autograder.execution.errors import ExternalKillError, KernelFailure, KernelStartError
from autograder.model.diagnostics import FailureReason

#: Limits on the messages that a kernel may send over one connection.
MAX_MESSAGE_COUNT = 200_000
MAX_TOTAL_BYTES = 256_000_000
_LENGTH_PREFIX = struct.Struct("!I")  # as `multiprocessing.connection` frames a message
#: Each fork retains the memory that later cells free or change.
MAX_FORK_COUNT = 16
#: A kernel always has threads. On macOS, system libraries such as Accelerate may crash or hang in
#: a fork of such a process, so there a new kernel replays the notebook instead.
IS_FORK_SAFE = sys.platform == "linux"
#: The placeholder for a value that stays in the kernel, and is accessible only by RPC.
IN_KERNEL = sentinel("IN_KERNEL")
_LIVENESS_TIMEOUT_SECONDS = 5


class ConnectionClosedError(Exception):
    """The kernel or fork has closed the RPC connection."""


class ForkFailure(KernelFailure):
    """The student's code has hung or crashed a fork. The kernel itself is still usable."""


class RpcConnection:
    """Exchanges length-prefixed messages with a kernel or a fork, within time and size limits."""

    def __init__(
        self,
        kernel: KernelClient,
        connection_id: int,
        operation_timeout_seconds: float,
        total_timeout_seconds: float,
    ) -> None:
        """Connect to the agent's socket `connection_id`.

        `operation_timeout_seconds` limits each operation, including the callbacks that it makes.
        `total_timeout_seconds` limits all operations together.
        """
        self._kernel, self._operation_timeout_seconds = kernel, operation_timeout_seconds
        self._final_deadline = self._deadline = kernel.clock.elapsed_seconds + total_timeout_seconds
        self._message_count = self._byte_count = 0
        self._socket = kernel.connect_socket(f"rpc-{connection_id}")
        self._socket.setblocking(False)

    def close(self) -> None:
        self._socket.close()

    def begin_operation(self) -> None:
        """Restart the timeout for one operation."""
        self._deadline = min(
            self._kernel.clock.elapsed_seconds + self._operation_timeout_seconds,
            self._final_deadline,
        )

    def send_request(self, text: str) -> str:
        """Send `text`, and return the next message from the kernel.

        Raise `KernelFailure` on a timeout or an exceeded limit, and `ConnectionClosedError` if the
        other end has closed.
        """
        self._kernel.check_deadline(self._deadline, is_waiting=False)
        encoded = text.encode()
        try:
            self._send_bytes(memoryview(_LENGTH_PREFIX.pack(len(encoded)) + encoded))
            [length] = _LENGTH_PREFIX.unpack(self._receive_bytes(_LENGTH_PREFIX.size))
            self._count_message(length)
            return self._receive_bytes(length).decode(errors="replace")
        except OSError as error:
            raise ConnectionClosedError from error

    def _count_message(self, length: int) -> None:
        self._message_count += 1
        self._byte_count += length
        if length > codec.MAX_BYTES or self._byte_count > MAX_TOTAL_BYTES:
            raise KernelFailure(FailureReason.RESULT_TOO_LARGE)
        if self._message_count > MAX_MESSAGE_COUNT:
            raise KernelFailure(FailureReason.TOO_MANY_CALLS)

    def _send_bytes(self, remaining: memoryview) -> None:
        while True:
            with contextlib.suppress(BlockingIOError):
                remaining = remaining[self._socket.send(remaining) :]
            if not remaining:
                return
            self._kernel.wait_for_socket(self._socket, self._deadline, is_writing=True)

    def _receive_bytes(self, length: int) -> bytearray:
        received = bytearray()
        while len(received) < length:
            self._kernel.wait_for_socket(self._socket, self._deadline)
            with contextlib.suppress(BlockingIOError):
                if not (chunk := self._socket.recv(min(length - len(received), 2**20))):
                    raise ConnectionClosedError
                received += chunk
        return received


class AgentClient:
    """Sends the commands of `agent/commands.py` to one Python kernel, and tracks its forks."""

    def __init__(self, kernel: KernelClient, max_output_characters: int) -> None:
        """Install the agent in `kernel`, which has just started, or raise `KernelStartError`."""
        self._kernel = kernel
        #: For each live fork's id, the fingerprint of the kernel's files when it was created.
        self.fork_fingerprints: dict[int, str] = {}
        self._last_connection_id = 0
        try:
            if not kernel.is_forked:
                kernel.evaluate_expression(_build_agent_loader(), CONTROL_TIMEOUT_SECONDS)
            package = agent.__name__ if kernel.is_forked else agent.ALIAS
            self._run_command(
                f"prepare_kernel({max_output_characters})", CONTROL_TIMEOUT_SECONDS, package
            )
            kernel.update_usage()
        except KernelFailure as failure:
            raise KernelStartError(
                f"The kernel could not load the agent: {failure.reason.name}"
            ) from failure
        self._initial_thread_count = kernel.thread_count

    def read_variables(self, names: Iterable[str], timeout_seconds: float) -> dict[str, Any]:
        """Return the values of those `names` that exist. An object's value is `IN_KERNEL`."""
        reply = self._run_command(f"read_variables({sorted(names)!r})", timeout_seconds)
        with convert_decoding_errors():
            texts = reply[1].items()
            return {name: _decode_variable(text) for name, text in texts}

    def create_fork(self) -> int | None:
        """Preserve the kernel's current state in a fork, and return the fork's id.

        Return None if forking is unsafe or fails, if `MAX_FORK_COUNT` is reached, or if the student
        has started threads or processes, which a fork would lack.
        """
        fork_count = len(self.fork_fingerprints)  # each fork adds one thread
        has_student_threads = self._kernel.thread_count != self._initial_thread_count + fork_count
        if not IS_FORK_SAFE or has_student_threads or fork_count >= MAX_FORK_COUNT:
            return None
        self._last_connection_id += 1
        if self._run_command(
            f"create_fork({self._last_connection_id})", CONTROL_TIMEOUT_SECONDS
        ) != ["ok"]:
            return None
        self.fork_fingerprints[self._last_connection_id] = self._kernel.get_files_fingerprint()
        return self._last_connection_id

    def is_fork_usable(self, fork_id: int | None) -> bool:
        """Return whether the fork exists, and no file has changed since it was created."""
        return (
            fork_id in self.fork_fingerprints
            and self.fork_fingerprints[fork_id] == self._kernel.get_files_fingerprint()
        )

    def terminate_fork(self, fork_id: int) -> Any:
        """Kill the fork `fork_id`, and return its exit code."""
        del self.fork_fingerprints[fork_id]
        reply = self._run_command(f"terminate_fork({fork_id})", CONTROL_TIMEOUT_SECONDS)
        with convert_decoding_errors():
            return int(reply[1])

    @contextlib.contextmanager
    def open_connection(
        self, fork_id: int | None, timeout_seconds: float, total_timeout_seconds: float
    ) -> Iterator[RpcConnection]:
        """Yield an RPC connection to the fork `fork_id` or, if that is None, to the kernel itself.

        `timeout_seconds` applies to each operation. A fork that fails is terminated, and
        `ForkFailure` is raised.
        """
        if fork_id is None:
            self._last_connection_id += 1
            self._kernel.submit_code(
                _build_command_expression(
                    f"serve_connection({self._last_connection_id})", agent.ALIAS
                )
            )
        self._kernel.clock.restart_tick()
        connection = RpcConnection(
            self._kernel,
            fork_id or self._last_connection_id,
            timeout_seconds,
            total_timeout_seconds,
        )
        try:
            with contextlib.closing(connection):
                yield connection
        except ConnectionClosedError:
            raise self._diagnose_closed_connection(fork_id) from None
        except KernelFailure as failure:
            if fork_id is None or self._kernel.has_ended:
                raise
            self.terminate_fork(fork_id)
            raise ForkFailure(failure.reason) from None
        self._kernel.update_usage()

    def _diagnose_closed_connection(self, fork_id: int | None) -> Exception:
        """Return the exception that explains why the kernel or the fork closed its connection."""
        if fork_id is None:
            # If the kernel has died, any command raises the supervisor's reason.
            self._run_command("read_variables([])", _LIVENESS_TIMEOUT_SECONDS)
            return KernelFailure(FailureReason.CRASHED)
        if processes.is_external_kill(self.terminate_fork(fork_id)):
            return ExternalKillError("A fork of the kernel was killed.")
        return ForkFailure(FailureReason.CRASHED)

    def _run_command(self, command: str, timeout_seconds: float, package: str = agent.ALIAS) -> Any:
        """Evaluate the call `command` in the kernel's `package.commands`, and decode its reply."""
        text = self._kernel.evaluate_expression(
            _build_command_expression(command, package), timeout_seconds
        )
        with convert_decoding_errors():
            return loads(text)


def _decode_variable(text: str | None) -> Any:
    """Return the value in `text`, or `IN_KERNEL` if it is None or its library is missing."""
    try:
        return IN_KERNEL if text is None else loads(text)
    except ImportError:
        return IN_KERNEL


def is_builtin_error(name: str) -> bool:
    """Return whether `name` is the name of a built-in exception class."""
    builtin = getattr(builtins, name, None)
    return isinstance(builtin, type) and issubclass(builtin, BaseException)


@contextlib.contextmanager
def convert_decoding_errors() -> Iterator[None]:
    """Raise `KernelFailure` for any exception in the block, which decodes untrusted data."""
    try:
        yield
    except Exception:
        raise KernelFailure(FailureReason.RESULT_UNREADABLE) from None


def _build_command_expression(command: str, package: str) -> str:
    return f"__import__('sys').modules['{package}.commands'].{command}"


@cache
def _build_agent_loader() -> str:
    """Return an expression that installs the agent in a kernel that was started as a program."""
    directory = resources.files(agent)
    sources = {agent.ALIAS: (directory / "__init__.py").read_text()}
    for name in agent.MODULES:
        sources[f"{agent.ALIAS}.{name}"] = (directory / f"{name}.py").read_text()
    loader = (
        "import sys, types\n"
        f"for name, source in {sources!r}.items():\n"
        "    module = sys.modules[name] = types.ModuleType(name)\n"
        f"    module.__package__ = {agent.ALIAS!r}\n"
        "    exec(source, vars(module))"
    )
    return f"exec({loader!r}, {{}})"
