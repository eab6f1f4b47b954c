"""The supervisor process, which starts one kernel in a sandbox and enforces its limits.

The grader sends a pickled `KernelRequest`, and then the request names that
`KernelSupervisor.handle_request` lists. The supervisor sends JSON: first {"home", "is_forked"},
then one {"reply"} for each request. At any time it may send one of these final messages:

    {"failure_reason": caused by the student's code, "completed_statement_count": in the cell}
    {"killed": the exit code of a kernel that was killed externally}
    {"sandbox_error": why the sandbox could not be created}

When the connection closes, the supervisor kills the kernel and its descendants, and removes their
files.
"""

import base64
import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, NoReturn

import psutil

from autograder import files
from autograder.execution import processes
from autograder.execution.agent.cells import PROGRESS_FILE
from autograder.execution.agent.streams import STUDENT_MODULES_FILE
from autograder.execution.processes import read_proc_file
from autograder.execution.request import PORTS, SIGNING_KEY, KernelRequest, to_mirrored_path
from autograder.execution.sandbox import scratch
from autograder.execution.sandbox.base import Sandbox
from autograder.model.diagnostics import FailureReason
from autograder.model.kernel_settings import KernelSettings

#: Directories in the kernel's home.
_LIBRARY_LINKS, _MATPLOTLIB_CACHE = ".libraries", ".matplotlib"
_CLOCK_TICKS_PER_SECOND, _PAGE_BYTES = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
#: How long a measurement of shared memory is reused.
_SHARED_MEMORY_TTL_SECONDS = 0.5
_HAS_PROC_FILESYSTEM = sys.platform == "linux"
POLL_SECONDS = 0.05


def supervise_kernel(connection: Connection, sandbox_class: type[Sandbox]) -> None:
    """Start the kernel that is requested on `connection`, and supervise it until it ends."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    request: KernelRequest = connection.recv()
    with contextlib.closing(sandbox_class(request)) as sandbox:
        try:
            sandbox.create()
            populate_home(sandbox, request)
            kernel_pid = sandbox.spawn_kernel(lambda: run_kernel(sandbox, request))
        except OSError as error:
            return send_message(connection, sandbox_error=str(error))
        send_message(
            connection,
            home=str(sandbox.home_for_grader),
            is_forked=can_fork_kernel(sandbox, request),
        )
        send_message(connection, **KernelSupervisor(sandbox, kernel_pid).monitor_kernel(connection))


def send_message(connection: Connection, **message: object) -> None:
    """Send the keyword arguments to the grader as one JSON object."""
    connection.send_bytes(json.dumps(message).encode())


class KernelSupervisor:
    """Monitors a running kernel, and answers the grader's requests about it."""

    def __init__(self, sandbox: Sandbox, kernel_pid: int) -> None:
        self._sandbox, self._kernel_pid = sandbox, kernel_pid
        self._pids: list[int] = []
        self._usage = measure_total_usage([])
        self._limit_monitor = LimitMonitor(sandbox.request.settings)

    def monitor_kernel(self, connection: Connection) -> dict[str, object]:
        """Answer requests until the kernel exits or exceeds a limit. Return the final message."""
        while True:
            request_name = connection.recv() if connection.poll(POLL_SECONDS) else None
            exit_code = processes.reap_children().get(self._kernel_pid)
            if exit_code is not None and processes.is_external_kill(exit_code):
                return {"killed": exit_code}
            if exit_code is not None:
                return self._build_failure_message(FailureReason.CRASHED)
            if request_name != "fingerprint" and (reason := self._check_limits()):
                return self._build_failure_message(reason)
            if request_name:
                send_message(connection, reply=self.handle_request(request_name))

    def handle_request(self, request_name: str) -> object:
        """Return the JSON-compatible reply to the request `request_name`."""
        handlers = {
            "usage": self._usage._asdict,
            "tick": self._get_tick_report,
            "completed_statement_count": self._read_completed_statement_count,
            "fingerprint": lambda: scratch.compute_fingerprint(self._sandbox.list_writable_paths()),
            "written_files": self._read_written_files,
        }
        return handlers[request_name]()

    def _check_limits(self) -> FailureReason | None:
        """Measure the kernel's resource usage, and return the limit that it exceeds, or None."""
        with self._sandbox.allow_measurement():
            self._pids = self._sandbox.list_processes()
            self._usage = measure_total_usage(self._pids)
            if reason := self._limit_monitor.find_exceeded_limit(self._pids, self._usage):
                return reason
            return FailureReason.OUT_OF_DISK if self._sandbox.is_disk_full(self._pids) else None

    def _get_tick_report(self) -> dict[str, object]:
        return self._usage._asdict() | {"is_asleep": not is_any_runnable(self._pids)}

    def _build_failure_message(self, reason: FailureReason) -> dict[str, object]:
        count = self._read_completed_statement_count()
        return {"failure_reason": reason, "completed_statement_count": count}

    def _read_completed_statement_count(self) -> int:
        path = self._sandbox.home / PROGRESS_FILE
        contents = scratch.read_regular_file(str(path), dir_fd=None, max_bytes=8) or b""
        return int(contents) if contents.strip().isdigit() else 0

    def _read_written_files(self) -> dict[str, str]:
        """Return the working directory's files that differ from the request's, in base64."""
        request = self._sandbox.request
        current_files = scratch.read_directory(
            self._sandbox.home, request.working_directory, self._sandbox.disk_bytes
        )
        return {
            name: base64.b64encode(contents).decode()
            for name, contents in current_files.items()
            if contents != request.files.get(name)
        }


def can_fork_kernel(sandbox: Sandbox, request: KernelRequest) -> bool:
    """Return whether a fork can become the kernel directly, instead of executing a program."""
    return sandbox.can_fork and request.program.is_grader_python


def populate_home(sandbox: Sandbox, request: KernelRequest) -> None:
    """Write the working directory, caches, `tmp` and the connection file in the kernel's home."""
    working_directory = sandbox.home / request.working_directory
    files.write_files(working_directory, request.files)
    for name, contents in request.files.items():
        if contents.startswith((b"#!", b"\x7fELF")):
            (working_directory / name).chmod(0o755)
    for name in request.settings.readable_paths if request.directory.is_absolute() else ():
        _link_readable_path(Path(os.path.normpath(name)), sandbox.home)
    _link_libraries(request, sandbox.home / _LIBRARY_LINKS)
    files.write_files(sandbox.home / _MATPLOTLIB_CACHE, request.font_cache)
    student_modules = [
        str(sandbox.home_for_kernel / request.working_directory / name)
        for name in request.files
        if name.endswith(".py") and name not in request.settings.instructor_modules
    ]
    (sandbox.home / STUDENT_MODULES_FILE).write_text(json.dumps(student_modules))
    (sandbox.home / "tmp").mkdir()
    address = {"transport": "ipc", "ip": str(sandbox.home_for_kernel / "k"), **PORTS}
    signing = {"key": SIGNING_KEY, "signature_scheme": "hmac-sha256"}
    (sandbox.home / "kernel.json").write_text(json.dumps(address | signing))


def _link_libraries(request: KernelRequest, directory: Path) -> None:
    """Link `request.linked_libraries` into `directory`, except for names in `request.files`."""
    directory.mkdir()
    local_names = {name.partition("/")[0] for name in request.files}
    for name, target in {path.name: path for path in request.linked_libraries}.items():
        if name not in local_names:
            (directory / name).symlink_to(target)


def _link_readable_path(target: Path, home: Path) -> None:
    """Link `target` into `home`, so that relative paths to it resolve as they do under nbgrader."""
    link = home / to_mirrored_path(target)
    if any(parent.is_symlink() for parent in link.parents if home in parent.parents):
        return
    if link.is_dir() and not link.is_symlink():  # an ancestor of the working directory
        for child_path in target.iterdir() if target.is_dir() else ():
            _link_readable_path(child_path, home)
    elif not os.path.lexists(link):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)


def run_kernel(sandbox: Sandbox, request: KernelRequest) -> NoReturn:
    """Set the kernel's directory, environment and limits in this process, and run the kernel."""
    home = sandbox.home_for_kernel
    os.chdir(home / request.working_directory)
    os.environ.update(request.settings.environment)
    os.environ.update(
        request.program.env, HOME=str(home), MPLCONFIGDIR=str(home / _MATPLOTLIB_CACHE)
    )
    link_entries = [str(home / _LIBRARY_LINKS)] if request.linked_libraries else []
    if link_entries:
        inherited_entries = filter(None, [os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join([*link_entries, *inherited_entries])
    os.environ.update(dict.fromkeys(("TMPDIR", "JOBLIB_TEMP_FOLDER"), str(home / "tmp")))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # the system's own limit is lower, or it has none
        resource.setrlimit(resource.RLIMIT_DATA, (request.settings.memory_mb * 2**20,) * 2)
    connection_file = str(home / "kernel.json")
    if not can_fork_kernel(sandbox, request):
        argv = [part.replace("{connection_file}", connection_file) for part in request.program.argv]
        command = sandbox.wrap_command(argv)
        os.execvp(command[0], command)

    from ipykernel.kernelapp import IPKernelApp

    # Discard the paths that this process cached before it entered the sandbox.
    tempfile.tempdir = None
    sys.path[:] = link_entries + [
        entry
        for entry in sys.path
        # An entry that is not an absolute path is the key of an editable install's import hook.
        if not Path(entry).is_absolute() or request.view.is_readable(Path(entry))
    ]
    sys.argv = ["ipykernel_launcher", "-f", connection_file, "--HistoryManager.enabled=False"]
    IPKernelApp.launch_instance()
    sys.exit()


class ResourceUsage(NamedTuple):
    #: Includes the children that the processes have waited for.
    cpu_seconds: float
    thread_count: int
    resident_bytes: int


def measure_total_usage(pids: list[int]) -> ResourceUsage:
    """Return the summed resource usage of `pids`."""
    usages = [ResourceUsage(0, 0, 0)]
    for pid in pids:
        with contextlib.suppress(OSError, psutil.Error):  # it has just exited
            usages.append(_measure_process_usage(pid))
    return ResourceUsage(*map(sum, zip(*usages, strict=True)))


class LimitMonitor:
    """Compares one kernel's processes with the limits on processes, threads and memory."""

    def __init__(self, settings: KernelSettings) -> None:
        self._settings = settings
        #: The resident memory that was counted more than once, and the time of that measurement.
        self._shared_bytes, self._measured_at = 0, 0.0

    def find_exceeded_limit(self, pids: list[int], usage: ResourceUsage) -> FailureReason | None:
        """Return the limit that the processes `pids` exceed with their total `usage`, or None."""
        if (
            len(pids) > self._settings.max_processes
            or usage.thread_count > self._settings.max_threads
        ):
            return FailureReason.TOO_MANY_PROCESSES
        # Forks share most of their memory. Only the slower proportional measure counts it once.
        if time.monotonic() - self._measured_at > _SHARED_MEMORY_TTL_SECONDS:
            self._shared_bytes = 0
        max_bytes = self._settings.memory_mb * 2**20
        if usage.resident_bytes - self._shared_bytes <= max_bytes:
            return None
        proportional_bytes = sum(map(_measure_proportional_memory, pids))
        self._shared_bytes, self._measured_at = (
            usage.resident_bytes - proportional_bytes,
            time.monotonic(),
        )
        return FailureReason.OUT_OF_MEMORY if proportional_bytes > max_bytes else None


def is_any_runnable(pids: list[int]) -> bool:
    """Return whether any thread of `pids` is running, or is waiting for a CPU or a disk."""
    if not _HAS_PROC_FILESYSTEM:
        return any(state.startswith(("R", "D", "U")) for state in _query_process_states(pids))
    for pid in pids:
        for stat_path in Path(f"/proc/{pid}/task").glob("*/stat"):
            with contextlib.suppress(OSError):
                if _read_stat_fields(stat_path)[0] in (b"R", b"D"):
                    return True
    return False


def _query_process_states(pids: list[int]) -> list[str]:
    """Return the state codes of ps(1) for `pids`. On macOS, psutil misses the sleep state."""
    command = ["ps", "-o", "state=", "-p", ",".join(map(str, pids))]
    with contextlib.suppress(OSError):
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()
    return []


def _measure_process_usage(pid: int) -> ResourceUsage:
    if _HAS_PROC_FILESYSTEM:  # psutil reads three files for this, after every cell
        fields = _read_stat_fields(f"/proc/{pid}/stat")
        return ResourceUsage(
            sum(map(int, fields[11:15])) / _CLOCK_TICKS_PER_SECOND,
            int(fields[17]),
            int(fields[21]) * _PAGE_BYTES,
        )
    process = psutil.Process(pid)
    return ResourceUsage(
        sum(process.cpu_times()[:4]), process.num_threads(), process.memory_info().rss
    )


def _read_stat_fields(stat_path: Path | str) -> list[bytes]:
    """Return the fields of proc_pid_stat(5) that follow the process name, from the third on."""
    return read_proc_file(stat_path).rpartition(b")")[2].split()


def _measure_proportional_memory(pid: int) -> int:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        try:
            memory = process.memory_full_info()
        except psutil.AccessDenied:
            return process.memory_info().rss
        return int(getattr(memory, "pss", memory.uss))
    return 0
