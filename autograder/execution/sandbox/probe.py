"""Test whether a sandbox works on this machine, by trying forbidden actions inside it.

The targets are the course's secret files, and a file and some sockets that the probe creates.
"""

import contextlib
import dataclasses
import json
import os
import select
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import zmq

from autograder.execution.request import FilesystemView, KernelProgram, KernelRequest

TIMEOUT_SECONDS = 120
#: A library that every kernel imports, to show that Python is usable in the sandbox.
_LIBRARY_FILE = zmq.__file__


class _ProbeError(Exception):
    """The sandbox could not be created, or the probe script did not run in it."""


def probe_sandbox(
    start_kernel: Callable[[KernelRequest], Connection],
    default_request: KernelRequest,
    outside_pid: int,
) -> str:
    """Return why the sandbox cannot be used, or "" if it passes.

    `start_kernel` runs a request in the sandbox, `default_request` is the request for a Python
    kernel, and `outside_pid` is a process outside the sandbox.
    """
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as cleanup:
        canary = Path(directory, "canary")
        canary.write_text("secret")
        initial_state = _get_file_state(canary)
        servers = [cleanup.enter_context(server) for server in _open_servers(Path(directory))]
        secrets = [str(canary), *_sample_secret_files(default_request.view)]
        targets = {
            "canary": str(canary),
            "files": [*secrets, _LIBRARY_FILE],
            "servers": [_get_server_address(server) for server in servers],
            "process": outside_pid,
        }
        try:
            with start_kernel(
                _build_probe_request(default_request, targets, Path(directory))
            ) as connection:
                report = _wait_for_report(connection)
        except (_ProbeError, OSError, EOFError) as error:
            return str(error) or "the process that creates it exited"
        if _LIBRARY_FILE not in report["opened"]:
            return f"code in it cannot read Python's libraries, such as {_LIBRARY_FILE}"
        violations = [f"read {name}" for name in secrets if name in report["opened"]][:2]
        if _get_file_state(canary) != initial_state:
            violations.append("change a file outside its directory")
        if select.select(servers, [], [], 0)[0]:
            violations.append("reach a socket outside")
        if report["signalled"]:
            violations.append("signal a process outside")
    return f"code in it could {' and '.join(violations)}" if violations else ""


def _build_probe_request(
    default_request: KernelRequest, targets: dict[str, Any], canary_directory: Path
) -> KernelRequest:
    """Return `default_request`, changed to run the probe script against `targets`."""
    files = {
        "probe_script.py": Path(__file__).with_name("probe_script.py").read_bytes(),
        "targets.json": json.dumps(targets).encode(),
    }
    program = KernelProgram(
        (sys.executable, "-S", "probe_script.py"), default_request.program.installation_paths
    )
    view = dataclasses.replace(
        default_request.view,
        secret_directories=(*default_request.view.secret_directories, canary_directory.resolve()),
    )
    return dataclasses.replace(default_request, program=program, files=files, view=view)


def _wait_for_report(connection: Connection) -> Any:
    """Return the probe script's report, or raise `_ProbeError`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    report_path = None
    while report_path is None or not report_path.exists():
        if time.monotonic() > deadline:
            raise _ProbeError(f"the probe did not finish in {TIMEOUT_SECONDS} s")
        if connection.poll(0.002):
            message = json.loads(connection.recv_bytes())
            if "home" not in message:
                crash_message = f"{sys.executable} does not run in it"
                raise _ProbeError(message.get("sandbox_error", crash_message))
            report_path = Path(message["home"], "work", "report.json")
    return json.loads(report_path.read_text())


def _sample_secret_files(view: FilesystemView) -> Iterator[str]:
    """Yield one file from each secret directory except the exchange, whose releases are public."""
    for directory in view.secret_directories:
        if directory == view.exchange_directory:
            continue
        paths = (Path(parent, name) for parent, _, names in os.walk(directory) for name in names)
        hidden = (path for path in paths if path.is_file() and not view.is_readable(path))
        if sample := next(hidden, None):
            yield str(sample)


def _open_servers(directory: Path) -> Iterator[socket.socket]:
    """Yield a bound socket of each kind that this machine supports."""
    for family, socket_type, address in (
        (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        (socket.AF_UNIX, socket.SOCK_STREAM, str(directory / "socket")),
        (socket.AF_UNIX, socket.SOCK_STREAM, f"\0{directory.name}"),
    ):
        with contextlib.suppress(OSError), socket.socket(family, socket_type) as server:
            server.bind(address)
            if socket_type == socket.SOCK_STREAM:
                server.listen()
            yield server.dup()


def _get_server_address(server: socket.socket) -> tuple[int, int, Any]:
    address = server.getsockname()
    return server.family, server.type, address.decode() if isinstance(address, bytes) else address


def _get_file_state(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_size, status.st_mode, status.st_mtime_ns
