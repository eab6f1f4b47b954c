"""The grader's client for one kernel and its supervisor. Nothing that a kernel sends is trusted.

The client polls the kernel's Jupyter sockets itself, so that it notices a crash at once and can
enforce a timeout without the kernel's cooperation.
"""

import base64
import contextlib
import json
import os
import socket
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.session import Session

from autograder.execution.errors import ExternalKillError, KernelFailure, KernelStartError
from autograder.execution.outputs import CellOutput, JupyterMessage, OutputCollector
from autograder.execution.request import PORTS, SIGNING_KEY
from autograder.model.diagnostics import FailureReason, MissingDependency, MissingDependencyKind
from autograder.model.kernel_settings import CellOrigin
from autograder.model.types import Files

#: The interval at which the grader samples a busy kernel's resource usage.
TICK_SECONDS = 0.1
#: The fraction of a tick that counts even while the code only waits for a CPU, so that every wait
#: ends.
_MIN_TICK_FRACTION = 0.02
#: The timeout for a kernel's startup, a supervisor's reply, and the agent's own commands.
CONTROL_TIMEOUT_SECONDS = 120
MAX_MESSAGE_BYTES = 64_000_000


class StudentClock:
    """Measures the time that counts against a student: CPU time, and time spent sleeping.

    Time spent waiting for a CPU does not count. Nor does time in which the grader itself was
    stopped, starved or suspended.
    """

    def __init__(self) -> None:
        self.elapsed_seconds = 0.0
        self._cpu_seconds = 0.0
        self._last_tick_time = time.monotonic()

    def restart_tick(self) -> None:
        """Start a new tick as the kernel receives work, so that its idle time does not count."""
        self._last_tick_time = time.monotonic()

    def get_seconds_until_tick(self) -> float:
        return self._last_tick_time + TICK_SECONDS - time.monotonic()

    def advance(self, cpu_seconds: float, is_asleep: bool) -> None:
        """Add the time since the last tick. `cpu_seconds` is the kernel's cumulative CPU time."""
        now = time.monotonic()
        # A longer interval means that the grader itself was paused.
        wall_seconds = min(now - self._last_tick_time, 2 * TICK_SECONDS)
        new_cpu_seconds = max(0.0, cpu_seconds - self._cpu_seconds)
        self.elapsed_seconds += max(
            new_cpu_seconds, wall_seconds if is_asleep else _MIN_TICK_FRACTION * wall_seconds
        )
        self._cpu_seconds += new_cpu_seconds
        self._last_tick_time = now


class KernelClient:
    """The connection to one running kernel. Closing it terminates the kernel.

    A method that waits raises `KernelFailure` if the student's code has hung or crashed the kernel
    or exceeded a limit, and `ExternalKillError` if something else has killed it. A `deadline` is a
    value of `clock.elapsed_seconds`.
    """

    def __init__(self, supervisor: Connection, collector: OutputCollector) -> None:
        """Wait for the kernel behind the connection `supervisor`, or raise `KernelStartError`."""
        self.clock = StudentClock()
        #: The threads of the kernel and its descendants, as of the last `update_usage`.
        self.thread_count = 0
        #: Whether the supervisor has reported a failure, which is its final message.
        self.has_ended = False
        self._supervisor = supervisor
        self._collector = collector
        self._session = Session(key=SIGNING_KEY.encode(), username="grader")
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(supervisor.close)
        try:
            self._connect_channels()
        except BaseException as error:
            self.close()
            if isinstance(error, KernelFailure):
                raise KernelStartError(f"The kernel did not start: {error.reason.name}") from error
            raise

    def close(self) -> None:
        self._cleanup.close()

    def run_cell(self, code: str, timeout_seconds: float, origin: CellOrigin) -> CellOutput:
        """Run `code` as a cell. A `KernelFailure` is recorded in the result instead of raised."""
        collector, is_hidden = self._collector, origin is CellOrigin.HIDDEN_TEST
        if is_hidden:
            collector.freeze_earlier_cells()
        collector.begin_cell()
        request = self._build_execute_request(code, store_history=not is_hidden)
        request["metadata"] = {"cellId": origin.value}
        try:
            reply = self._send_request(request, timeout_seconds, collector.add_message)
            self.update_usage()
            if reply.get("ename") == "MemoryError":  # the memory may stay allocated
                raise KernelFailure(
                    FailureReason.OUT_OF_MEMORY, self._query_supervisor("completed_statement_count")
                )
            missing_dependency = _extract_missing_dependency(reply)
            completed_count = (
                self._query_supervisor("completed_statement_count") if missing_dependency else 0
            )
        except KernelFailure as failure:
            return failure.to_cell_output(collector.outputs)
        error = collector.error if reply.get("status") == "ok" else reply.get("ename") or "Error"
        return CellOutput(
            collector.outputs,
            error=str(error),
            wrote_to_stderr=collector.wrote_to_stderr,
            has_unattributed_stderr=collector.has_unattributed_stderr,
            missing_dependency=missing_dependency,
            completed_statement_count=completed_count,
        )

    def evaluate_expression(self, expression: str, timeout_seconds: float) -> str:
        """Return the `repr` of `expression`, and discard any output.

        This is meant for the agent's short commands, so it does not call `update_usage`.
        """
        request = self._build_execute_request(
            "", silent=True, user_expressions={"result": expression}
        )
        reply = self._send_request(request, timeout_seconds)
        try:
            return str(reply["user_expressions"]["result"]["data"]["text/plain"])
        except LookupError, TypeError:
            raise KernelFailure(FailureReason.UNRESPONSIVE) from None

    def submit_code(self, code: str) -> None:
        """Send `code` to the kernel without waiting for it to finish. Its output is discarded."""
        self.clock.restart_tick()
        self._session.send(self._shell, self._build_execute_request(code, silent=True))

    def connect_socket(self, name: str) -> socket.socket:
        """Connect to the Unix socket `name`, once the agent has created it in the kernel's home."""
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(CONTROL_TIMEOUT_SECONDS)
        with self._open_socket_path(name) as path:
            client.connect_ex(path)  # a failure shows when the socket is used
        return client

    def wait_for_socket(
        self, rpc_socket: socket.socket, deadline: float, *, is_writing: bool = False
    ) -> None:
        """Wait until `rpc_socket` is readable or, with `is_writing`, writable."""
        self._poller.register(rpc_socket.fileno(), zmq.POLLOUT if is_writing else zmq.POLLIN)
        try:
            while rpc_socket.fileno() not in (ready := self._poll_sockets(deadline)):
                for channel in ready:
                    channel.recv_multipart()  # discard it, or the kernel's queue would fill
        finally:
            self._poller.unregister(rpc_socket.fileno())

    def check_deadline(self, deadline: float, *, is_waiting: bool = True) -> None:
        """Advance the clock if a tick has passed. Raise `KernelFailure` past `deadline`.

        Sleep counts only with `is_waiting`. Otherwise the kernel may be blocked only because the
        grader has not yet read its messages.
        """
        if self.clock.get_seconds_until_tick() > 0:
            return
        usage = self._query_supervisor("tick")
        self.clock.advance(usage["cpu_seconds"], usage["is_asleep"] and is_waiting)
        if self.clock.elapsed_seconds > deadline:
            raise KernelFailure(
                FailureReason.TIMEOUT, self._query_supervisor("completed_statement_count")
            )

    def update_usage(self) -> None:
        """Sample the resource usage now, so that finished work is not charged to the next cell."""
        usage = self._query_supervisor("usage")
        self.clock.advance(usage["cpu_seconds"], is_asleep=False)
        self.thread_count = usage["thread_count"]

    def read_written_files(self) -> Files:
        """Return the files in the kernel's working directory that are new or changed."""
        encoded = self._query_supervisor("written_files")
        return {name: base64.b64decode(contents) for name, contents in encoded.items()}

    def get_files_fingerprint(self) -> str:
        """Return a digest that changes whenever the kernel creates, writes or removes a file."""
        return str(self._query_supervisor("fingerprint"))

    def _connect_channels(self) -> None:
        """Connect to the kernel's shell and IOPub channels, and wait until it responds."""
        greeting = self._receive_from_supervisor()
        self._home = Path(greeting["home"])
        #: Whether the kernel is a fork of the fork server, which has imported the agent.
        self.is_forked: bool = greeting["is_forked"]
        self._poller = zmq.Poller()
        self._poller.register(self._supervisor.fileno(), zmq.POLLIN)
        self._iopub = self._open_channel(zmq.SUB, "iopub_port")
        self._shell = self._open_channel(zmq.DEALER, "shell_port")
        while True:  # until the subscription has taken effect, output would be lost
            try:
                self._send_request(self._session.msg("kernel_info_request", {}), 0.5)
                return
            except KernelFailure as failure:
                if (
                    failure.reason is not FailureReason.TIMEOUT
                    or self.clock.elapsed_seconds > CONTROL_TIMEOUT_SECONDS
                ):
                    raise

    @contextlib.contextmanager
    def _open_socket_path(self, name: str) -> Iterator[str]:
        """Wait for the socket `name` to appear in the kernel's home, and yield a path to it."""
        path, deadline = self._home / name, self.clock.elapsed_seconds + CONTROL_TIMEOUT_SECONDS
        while not os.path.lexists(path):
            if self._supervisor.poll(0.001):
                self._receive_from_supervisor()
            self.check_deadline(deadline)
        if not hasattr(os, "O_PATH"):
            yield str(path)
            return
        # Pin the inode, so that the kernel cannot redirect the connection with a symbolic link.
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            yield f"/proc/self/fd/{descriptor}"
        finally:
            os.close(descriptor)

    def _open_channel(self, socket_type: int, port_name: str) -> zmq.Socket[bytes]:
        """Connect to the kernel's IPC socket for `PORTS[port_name]`, and start polling it."""
        path = self._cleanup.enter_context(self._open_socket_path(f"k-{PORTS[port_name]}"))
        channel: zmq.Socket[bytes] = zmq.Context.instance().socket(socket_type)
        self._cleanup.callback(channel.close, linger=0)
        channel.maxmsgsize, channel.rcvhwm, channel.reconnect_ivl = MAX_MESSAGE_BYTES, 100, 10
        if socket_type == zmq.SUB:
            channel.subscribe(b"")
        channel.connect(f"ipc://{path}")
        self._poller.register(channel, zmq.POLLIN)
        return channel

    def _build_execute_request(self, code: str, **options: Any) -> JupyterMessage:
        defaults = {"silent": False, "store_history": False, "user_expressions": {}}
        content = {"code": code, "allow_stdin": False, "stop_on_error": False} | defaults | options
        return self._session.msg("execute_request", content)

    def _send_request(
        self,
        request: JupyterMessage,
        timeout_seconds: float,
        handle_output: Callable[[JupyterMessage, int], None] = lambda message, size: None,
    ) -> JupyterMessage:
        """Send `request`, and return its reply's content once the kernel is idle again.

        `handle_output` is called with each output message and its size in bytes.
        """
        deadline = self.clock.elapsed_seconds + timeout_seconds
        self.clock.restart_tick()
        self._session.send(self._shell, request)
        reply, is_idle = None, False
        while reply is None or not is_idle:
            if not (ready := self._poll_sockets(deadline)):
                continue
            channel = self._iopub if self._iopub in ready else self._shell
            frames = channel.recv_multipart()
            try:
                message = self._unpack_message(frames)
                if message["parent_header"].get("msg_id") != request["msg_id"]:
                    continue
                if channel is self._shell:
                    reply = dict(message["content"])
                elif message["msg_type"] == "status":
                    is_idle = message["content"]["execution_state"] == "idle"
                else:
                    handle_output(message, sum(map(len, frames)))
            except Exception as error:
                raise KernelFailure(FailureReason.BAD_MESSAGE) from error
        return reply

    def _poll_sockets(self, deadline: float) -> list[Any]:
        """Return the sockets that are ready, waiting for at most one tick."""
        timeout_ms = max(0, int(self.clock.get_seconds_until_tick() * 1000) + 1)
        ready = [channel for channel, _ in self._poller.poll(timeout_ms)]
        if self._supervisor.fileno() in ready:  # read the failure after pending output
            ready.remove(self._supervisor.fileno())
            if not ready:
                self._receive_from_supervisor()
        self.check_deadline(deadline, is_waiting=not ready)
        return ready

    def _unpack_message(self, frames: list[bytes]) -> JupyterMessage:
        # `deserialize` spends most of its time on dates and a signature, neither of any use here.
        _, *parts = self._session.feed_identities(frames)[1][:5]
        header, parent, _, content = map(self._session.unpack, parts)
        message_type = header["msg_type"]
        return {
            "header": header,
            "parent_header": parent,
            "msg_type": message_type,
            "content": content,
        }

    def _query_supervisor(self, request_name: str) -> Any:
        """Return the reply to one of the requests in `KernelSupervisor.handle_request`."""
        with contextlib.suppress(OSError):  # if it has exited, its final message says why
            self._supervisor.send(request_name)
        return self._receive_from_supervisor()["reply"]

    def _receive_from_supervisor(self) -> JupyterMessage:
        """Return the supervisor's next message, or raise the exception for its final message."""
        # Use many short waits, since a single long one would expire while the grader is suspended.
        if not any(
            self._supervisor.poll(TICK_SECONDS)
            for _ in range(int(CONTROL_TIMEOUT_SECONDS / TICK_SECONDS))
        ):
            raise ExternalKillError(
                f"The kernel's supervisor did not respond within {CONTROL_TIMEOUT_SECONDS} s."
            )
        try:
            message: JupyterMessage = json.loads(self._supervisor.recv_bytes())
        except EOFError, OSError:
            raise ExternalKillError("The kernel's supervisor has exited.") from None
        if "killed" in message:
            raise ExternalKillError(f"The kernel was killed (exit code {message['killed']}).")
        if "sandbox_error" in message:
            raise KernelStartError(
                f"Cannot create the kernel's sandbox: {message['sandbox_error']}"
            )
        if "failure_reason" in message:
            self.has_ended = True
            raise KernelFailure(
                FailureReason(message["failure_reason"]), message["completed_statement_count"]
            )
        return message


def parse_missing_dependency(raw_value: Any) -> MissingDependency | None:
    """Convert the agent's `[kind, name]` pair. Return None if `raw_value` is anything else."""
    with contextlib.suppress(TypeError, ValueError):
        kind, name = raw_value
        return MissingDependency(MissingDependencyKind(kind), str(name)[:100])
    return None


def _extract_missing_dependency(reply: JupyterMessage) -> MissingDependency | None:
    with contextlib.suppress(TypeError, LookupError):
        for payload in reply["payload"]:
            if payload["source"] == "missing_dependency":
                return parse_missing_dependency(payload["missing_dependency"])
    return None
