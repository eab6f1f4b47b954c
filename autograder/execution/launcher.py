"""Choose a sandbox, start a fork server for it, and request kernels from that server."""

import contextlib
import socket
import subprocess
import sys
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from pathlib import Path

from autograder.errors import UserError
from autograder.execution import programs, sandbox
from autograder.execution.programs import PythonInstallation, inspect_installation, read_font_cache
from autograder.execution.request import (
    FilesystemView,
    KernelProgram,
    KernelRequest,
    build_filesystem_view,
)
from autograder.execution.sandbox import libraries, probe
from autograder.model.kernel_settings import KernelSettings
from autograder.model.types import Files

#: A fork server must accept a connection within this many polls of this duration.
_ACCEPT_POLL_COUNT, _ACCEPT_POLL_SECONDS = 1200, 0.5


class NoSandboxError(UserError):
    """No sandbox passed the probe. `probe_failures` has one line for each that was tried."""

    def __init__(self, probe_failures: str) -> None:
        super().__init__(probe_failures)
        self.probe_failures = probe_failures

    def __str__(self) -> str:
        return (
            "No sandbox works on this system, so nothing was graded.\n"
            f"{self.probe_failures}\n"
            "To run students' code with your own permissions instead, as nbgrader does, pass "
            "--unconfined or set `c.Autograder.unconfined = True` in nbgrader_config.py."
        )


class Launcher:
    """Starts kernels in the strongest sandbox that passes the probe on this machine."""

    def __init__(self, settings: KernelSettings, modules: tuple[str, ...]) -> None:
        """Start a fork server that preloads those of `modules` which a kernel may read."""
        self.settings = settings
        self._modules = modules
        grader_python = programs.get_grader_python()
        installation = inspect_installation(grader_python, modules)
        default_request = self._build_request(grader_python, installation)
        #: For each program, by its `repr`: its request, without a submission's files.
        self._requests = {repr(grader_python): default_request}
        # Kernels inherit the fork server's memory, so it imports only what they may read.
        self._preloaded_modules = tuple(
            module
            for module in modules
            if _is_module_readable(module, installation, default_request.view)
        )
        self._server: _ForkServerProcess | None = None
        self._probe_failures: list[str] = []
        self._select_sandbox(default_request)

    @property
    def sandbox_name(self) -> str:
        """The sandbox's display name, or "" if unconfined. May raise `NoSandboxError`."""
        return sandbox.DISPLAY_NAMES[self._get_running_server().sandbox_name]

    def start_kernel(self, program: KernelProgram, files: Files, directory: Path) -> Connection:
        """Start a kernel of `program`, and return the connection to its supervisor.

        The kernel's working directory is a private copy of the path `directory` that contains
        `files`. The kernel runs until the connection is closed.
        """
        return self._get_running_server().request_kernel(
            replace(self._get_request(program), files=files, directory=directory)
        )

    def close(self) -> None:
        """Stop the fork server."""
        if self._server:
            self._server.close()

    def _select_sandbox(self, request: KernelRequest) -> None:
        """Use the first sandbox that passes the probe, or none if `self.settings` allows that."""
        for sandbox_name in () if self.settings.unconfined else sandbox.list_candidates():
            server = _ForkServerProcess(sandbox_name, self._preloaded_modules)
            failure = probe.probe_sandbox(server.request_kernel, request, server.pid)
            if not failure:
                return self._use_server(server)
            server.close()
            self._probe_failures.append(f"  With {sandbox.DISPLAY_NAMES[sandbox_name]}: {failure}")
        if self.settings.unconfined or self.settings.is_trusted:
            self._use_server(_ForkServerProcess(sandbox.UNCONFINED, self._preloaded_modules))

    def _use_server(self, server: _ForkServerProcess) -> None:
        self._server = server
        server.request_preload()

    def _get_running_server(self) -> _ForkServerProcess:
        """Return the fork server, restarting it if it has died, or raise `NoSandboxError`."""
        if self._server is None:
            raise NoSandboxError(
                "\n".join(self._probe_failures) or f"  There is no sandbox for {sys.platform}."
            )
        if not self._server.is_alive():
            self._server.close()
            self._use_server(_ForkServerProcess(self._server.sandbox_name, self._preloaded_modules))
        return self._server

    def _get_request(self, program: KernelProgram) -> KernelRequest:
        """Return the request for a kernel of `program` with no files."""
        key = repr(program)
        if key not in self._requests:
            installation = inspect_installation(program, self._modules)
            self._requests[key] = self._build_request(program, installation)
        return self._requests[key]

    def _build_request(
        self, program: KernelProgram, installation: PythonInstallation
    ) -> KernelRequest:
        """Return a request for `program` whose view includes the libraries of `installation`."""
        settings = self.settings
        library_paths = libraries.select_library_paths(
            installation, program.installation_paths, settings
        )
        readable = (*program.installation_paths, *library_paths.readable, *settings.readable_paths)
        return KernelRequest(
            program,
            {},
            settings,
            build_filesystem_view(readable, settings.secret_paths, settings.exchange_directory),
            linked_libraries=library_paths.linked,
            import_roots=tuple(map(Path, installation.import_roots)),
            font_cache=read_font_cache(program, installation),
        )


def _is_module_readable(
    module: str, installation: PythonInstallation, view: FilesystemView
) -> bool:
    """Return whether `view` includes every location of the top-level package of `module`."""
    locations = installation.module_locations.get(module.partition(".")[0], [])
    return all(
        view.is_readable(Path(location)) for location in locations if Path(location).is_absolute()
    )


class _ForkServerProcess:
    """One running fork server. `fork_server.py` specifies the protocol."""

    def __init__(self, sandbox_name: str, modules: tuple[str, ...]) -> None:
        self.sandbox_name = sandbox_name
        self._control_socket, child_socket = socket.socketpair()
        arguments = [str(child_socket.fileno()), sandbox_name, *modules]
        with child_socket:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "autograder.execution.fork_server", *arguments],
                pass_fds=[child_socket.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=programs.build_kernel_environment(),
                start_new_session=True,
            )
        self.pid = self._process.pid

    def request_preload(self) -> None:
        """Tell the server to import its modules, without waiting for it to finish."""
        self._control_socket.send(b"w")

    def request_kernel(self, request: KernelRequest) -> Connection:
        """Return the connection to a new supervisor, which has been sent `request`."""
        parent_socket, child_socket = socket.socketpair()
        connection = Connection(parent_socket.detach())
        # After a failure here, the caller finds the connection closed.
        with contextlib.suppress(OSError, EOFError):
            # macOS may discard a socket whose only reference is in flight, so hold it open.
            with child_socket:
                socket.send_fds(self._control_socket, [b"k"], [child_socket.fileno()])
                self._wait_until_accepted(connection)
            connection.send(request)
        return connection

    def _wait_until_accepted(self, connection: Connection) -> None:
        """Wait for the server's acknowledgement. Raise EOFError if it exits or times out."""
        # Many short waits, since one long one would expire while the grader is suspended.
        for _ in range(_ACCEPT_POLL_COUNT):
            ready = wait([connection, self._control_socket], _ACCEPT_POLL_SECONDS)
            if connection in ready:
                connection.recv_bytes()
                return
            if ready:  # the server never writes to the control socket, so it has closed it
                break
        self._process.kill()
        self._process.wait()
        raise EOFError

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._control_socket.close()
        self._process.kill()
        self._process.wait()
