"""The base class of sandboxes, and the subclass that `--unconfined` selects."""

import contextlib
import os
import resource
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from autograder.execution import processes
from autograder.execution.request import KernelRequest
from autograder.execution.sandbox import scratch


class Sandbox:
    """The sandbox of one kernel. A supervisor calls `create`, `spawn_kernel` and `close`.

    This base class provides a scratch directory and confines nothing. A subclass overrides
    `confine_process` or `wrap_command`, and any other step that it does differently.
    """

    #: Whether a fork of the fork server can become the kernel. If not, each kernel is a new
    #: program.
    can_fork: ClassVar[bool] = False
    #: The kernel's writable directory, as the supervisor sees it. Set by `create`.
    home: Path

    def __init__(self, request: KernelRequest) -> None:
        self.request = request
        self.cleanup = contextlib.ExitStack()
        initial_files = (*request.files.values(), *request.font_cache.values())
        initial_bytes = sum(len(contents) + scratch.BLOCK_BYTES for contents in initial_files)
        #: The kernel's disk quota: `settings.disk_mb` plus the size of its initial files.
        self.disk_bytes = request.settings.disk_mb * 2**20 + initial_bytes

    @classmethod
    def prepare_fork_server(cls) -> None:
        """Do one-time setup in the fork server. Raise if the sandbox cannot work here."""

    @property
    def home_for_kernel(self) -> Path:
        return self.home

    @property
    def home_for_grader(self) -> Path:
        return self.home

    def create(self) -> None:
        """Create `home` and everything else that must exist before the kernel, or raise OSError."""
        self.scratch_directory = Path(tempfile.mkdtemp(prefix="autograder-")).resolve()
        self.cleanup.callback(scratch.remove_tree, self.scratch_directory)
        self.home = self.scratch_directory / "home"
        self.home.mkdir()

    def spawn_kernel(self, run_kernel: Callable[[], object]) -> int:
        """Call `run_kernel` in a confined fork. Return the pid of a child that exits when it does.

        Raise OSError if the fork could not be confined.
        """
        read_end, write_end = os.pipe()

        def confine_and_run() -> None:
            try:
                inherited_descriptors = processes.list_open_descriptors()
                self.enter_sandbox()
                os.setsid()  # or a signal to its own group would reach the supervisor
                self.confine_process()
                null_descriptor = os.open(os.devnull, os.O_RDWR)
            except Exception as error:
                os.write(write_end, str(error).encode())
                return
            for descriptor in inherited_descriptors:  # they would give access outside the sandbox
                os.dup2(null_descriptor, descriptor)
            run_kernel()

        child_pid = processes.run_in_child(confine_and_run)
        os.close(write_end)
        with os.fdopen(read_end) as error_pipe:
            if reason := error_pipe.read():
                raise OSError(reason)
        return child_pid

    def enter_sandbox(self) -> None:
        """Run first in the fork. An override may fork again, and return only in the new child."""

    def confine_process(self) -> None:
        """Limit the kernel process's file size. An override also drops its privileges."""
        # The supervisor only polls the quota, and one call can create a file of any size.
        with contextlib.suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(resource.RLIMIT_FSIZE, (self.disk_bytes + scratch.BLOCK_BYTES,) * 2)

    def wrap_command(self, argv: list[str]) -> list[str]:
        """Return the command line that runs `argv` inside the sandbox."""
        return argv

    def allow_measurement(self) -> contextlib.AbstractContextManager[None]:
        """Return a context in which the supervisor can inspect the kernel's processes and files."""
        return contextlib.nullcontext()

    def list_processes(self) -> list[int]:
        """Return the process ids of the kernel and its descendants."""
        return processes.list_descendants()

    def list_writable_paths(self) -> list[Path]:
        """Return the files and directories that count towards the kernel's disk quota."""
        return [self.scratch_directory]

    def is_disk_full(self, pids: list[int]) -> bool:
        return scratch.is_over_quota(self.list_writable_paths(), pids, self.disk_bytes)

    def close(self) -> None:
        """Kill the kernel's processes, and remove their files."""
        with self.cleanup:
            processes.kill_descendants()


class UnconfinedSandbox(Sandbox):
    """Runs a kernel with the grader's permissions. The resource limits still apply."""

    def create(self) -> None:
        super().create()
        if sys.platform == "linux":
            from autograder.execution.sandbox import linux

            linux.become_subreaper()
