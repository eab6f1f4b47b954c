"""Limit the kernel's output, and keep on stderr only what reports a test's failure.

As in nbgrader, a test cell with output on stderr fails. So each write is attributed to the test,
the student's code or a library by its stack, a list of frames with the innermost first.

File descriptor 2 does not identify its writer, and ipykernel forwards it from a thread, possibly
during a later cell. So that text always goes to stdout, and what a test itself would write there
goes to a failure log instead: the stderr of a process that it starts, and its writes to
`sys.__stderr__`. The log is copied to the cell's stderr before the cell ends.
"""

import contextlib
import fcntl
import functools
import itertools
import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Any

from . import cells

#: The file, in the kernel's home, that lists the paths of the student's own modules.
STUDENT_MODULES_FILE = ".student-modules.json"
#: The import path as it is before a notebook can add to it.
_LIBRARY_PREFIXES = tuple(os.path.realpath(entry) + os.sep for entry in sys.path)
_WARNINGS_PACKAGES = ("warnings", "_py_warnings")
#: Standard packages that start a process or write text on behalf of their caller.
_DELEGATING_PACKAGES = (
    *("subprocess", "os", "asyncio", "traceback", "unittest"),
    *("logging", *_WARNINGS_PACKAGES),
)
_MAX_LOG_BYTES = 100_000
TRUNCATION_NOTICE = "\n[Further output is not shown.]\n"
_MAX_MESSAGE_BYTES = 20_000_000


def install_stream_patches(max_characters: int) -> None:
    """Limit each cell to `max_characters` per stream, and make output the same in every sandbox."""
    shell, stdout, stderr = cells.get_shell(), sys.stdout, sys.stderr
    _limit_stream(stdout, max_characters)
    _limit_stream(stderr, max_characters)
    _limit_message_size(shell.kernel.session)
    _disable_message_dropping(shell.kernel.iopub_thread)
    # Not every sandbox has terminals, or the loopback device over which a fork would send output.
    sys.modules["ipykernel.zmqshell"].system = _run_shell_command  # type: ignore[attr-defined]
    os.register_at_fork(after_in_child=lambda: _redirect_to_descriptors(stdout, stderr))
    _install_stderr_routing(stdout, stderr)  # its fork handler must run after the one above


def _limit_stream(stream: Any, max_characters: int) -> None:
    """Truncate each cell's writes to `stream` after `max_characters`."""
    write, flush, remaining_characters = stream.write, stream.flush, max_characters
    is_flushed = False

    def write_limited(text: str) -> int:
        nonlocal remaining_characters, is_flushed
        if remaining_characters >= 0:
            write(
                text
                if len(text) <= remaining_characters
                else text[:remaining_characters] + TRUNCATION_NOTICE
            )
            is_flushed = False
            remaining_characters -= len(text)
            if remaining_characters < 0:
                flush()
        return len(text)

    def flush_if_written() -> None:
        """Skip redundant flushes. Each waits for another thread, and a cell requests several."""
        nonlocal is_flushed
        if not is_flushed:
            is_flushed = True
            flush()

    def reset_limit() -> None:
        nonlocal remaining_characters
        remaining_characters = max_characters

    stream.write = write_limited
    stream.flush = flush_if_written
    cells.get_shell().events.register("pre_execute", reset_limit)


def _limit_message_size(session: Any) -> None:
    """Replace the data of any message above `_MAX_MESSAGE_BYTES` with a truncation notice."""
    pack = session.pack

    def pack_limited(content: Any) -> bytes:
        packed: bytes = pack(content)
        if len(packed) <= _MAX_MESSAGE_BYTES:
            return packed
        replacements = {
            "data": {"text/plain": TRUNCATION_NOTICE},
            "evalue": TRUNCATION_NOTICE,
            "traceback": [TRUNCATION_NOTICE],
        }
        return bytes(pack({key: replacements.get(key, value) for key, value in content.items()}))

    session.pack = pack_limited
    # pyzmq starts threads to send a large figure without copying, and they would prevent forking.
    session.copy_threshold = sys.maxsize


def _disable_message_dropping(iopub: Any) -> None:
    """Stop ZeroMQ from dropping a burst after 1,000 messages, which would lose the idle status."""
    iopub.schedule(lambda: iopub.socket.set(sys.modules["zmq"].XPUB_NODROP, 1))


def _run_shell_command(command: str) -> int:
    """Run a `!command` through a pipe, and show both its streams as a terminal would."""
    shell = "/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh"
    with subprocess.Popen(
        [shell, "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as process:
        for line in process.stdout or ():
            print(line, end="")
    return process.returncode


def _redirect_to_descriptors(stdout: Any, stderr: Any) -> None:
    """Make a fork write to descriptors 1 and 2, which the kernel forwards, not to sockets."""
    cells.get_shell().kernel.iopub_thread.send_multipart = lambda *message, **options: None
    for stream, descriptor in ((stdout, 1), (stderr, 2)):
        direct = os.fdopen(descriptor, "w", buffering=1, closefd=False)
        stream.write, stream.flush = direct.write, direct.flush


def _install_stderr_routing(stdout: Any, stderr: Any) -> None:
    """Send each write to `stderr` to stdout, stderr or the failure log, depending on its writer."""
    write_stderr = stderr.write
    watcher = getattr(stderr, "watch_fd_thread", None)
    failure_log = _FailureLog()

    def route_write(text: str) -> Any:
        if threading.current_thread() is watcher or (
            is_in_test() and is_incidental_output(get_caller_stack())
        ):
            return stdout.write(text)
        return write_stderr(text)

    def copy_failure_log(_result: object) -> None:
        if text := failure_log.pop_text():
            write_stderr(text)

    def route_in_fork() -> None:
        """In a fork, send a test's own output to the failure log, and the rest to descriptor 2."""
        write_descriptor = stderr.write

        def route_forked_write(text: str) -> Any:
            stack = get_caller_stack()
            if is_in_test() and not is_incidental_output(stack):
                return failure_log.write_text(text)
            return write_descriptor(text)

        stderr.write = route_forked_write

    stderr.write = route_write
    cells.get_shell().events.register("post_run_cell", copy_failure_log)
    os.register_at_fork(after_in_child=route_in_fork)
    _patch_popen(failure_log)
    _patch_system(failure_log)
    _patch_original_stderr(failure_log)


class _FailureLog:
    """An unnamed file, to which the kernel and its child processes append."""

    def __init__(self) -> None:
        self.descriptor, path = tempfile.mkstemp()
        os.unlink(path)  # noqa: PTH108
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_APPEND)

    def write_text(self, text: str) -> int:
        os.write(self.descriptor, text.encode(errors="replace"))
        return len(text)

    def pop_text(self) -> str:
        """Empty the log, and return its first `_MAX_LOG_BYTES`."""
        with contextlib.suppress(OSError):  # the notebook has closed the descriptor
            if contents := os.pread(self.descriptor, _MAX_LOG_BYTES, 0):
                os.ftruncate(self.descriptor, 0)
                return contents.decode(errors="replace")
        return ""


def _wrap_for_tests(
    original: Callable[..., Any], replacement: Callable[..., Any]
) -> Callable[..., Any]:
    """Return a function that calls `replacement` for a test's own calls, and else `original`."""

    @functools.wraps(original)
    def dispatch_call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if is_in_test() and is_direct_test_call(get_caller_stack()):
            return replacement(*args, **kwargs)
        return original(*args, **kwargs)

    return dispatch_call


def _patch_popen(failure_log: _FailureLog) -> None:
    """Make `failure_log` the default stderr of a process that a test starts."""
    initialize = subprocess.Popen.__init__
    stderr_index = initialize.__code__.co_varnames.index("stderr")

    def initialize_with_log(*args: Any, **kwargs: Any) -> None:
        if len(args) <= stderr_index and kwargs.get("stderr") is None:
            kwargs["stderr"] = failure_log.descriptor
        initialize(*args, **kwargs)

    subprocess.Popen.__init__ = _wrap_for_tests(initialize, initialize_with_log)  # type: ignore[method-assign]


def _patch_system(failure_log: _FailureLog) -> None:
    """Send the stderr of a test's `os.system` calls to `failure_log`."""
    system = os.system

    def run_with_log(command: Any) -> int:
        saved_descriptor = os.dup(2)
        os.dup2(failure_log.descriptor, 2)
        try:
            return system(command)
        finally:
            os.dup2(saved_descriptor, 2)
            os.close(saved_descriptor)

    # pickle finds the function under the name of its original module.
    os.system = sys.modules["posix"].system = _wrap_for_tests(system, run_with_log)  # type: ignore[attr-defined]


def _patch_original_stderr(failure_log: _FailureLog) -> None:
    """Send a test's writes to `sys.__stderr__` to `failure_log`."""
    stream: Any = sys.__stderr__
    stream.write = _wrap_for_tests(stream.write, failure_log.write_text)


def get_caller_stack() -> list[FrameType]:
    """Return the stack of the caller of the function that calls this one."""
    stack = []
    frame: FrameType | None = sys._getframe(1).f_back
    while frame:
        stack.append(frame)
        frame = frame.f_back
    return stack


def is_in_test() -> bool:
    return cells.get_cell_origin().endswith("test")


def is_incidental_output(stack: list[FrameType]) -> bool:
    """Return whether `stack` writes for the student's code, or writes a library's diagnostics.

    Diagnostics are warnings, progress bars, and log records below the level ERROR.
    """
    if _is_student_call(stack) or (stack and _get_package(stack[0]) == "tqdm"):
        return True
    for inner, caller in itertools.pairwise(stack):
        if _get_package(inner) in _WARNINGS_PACKAGES:
            if _get_package(caller) not in _WARNINGS_PACKAGES:
                # Compiled code has no frame, so its warnings seem to come from whoever called it.
                return _is_library(caller) or not _can_warn(caller)
        elif _is_library_log_call(inner, caller):
            return True
    return False


def is_direct_test_call(stack: list[FrameType]) -> bool:
    """Return whether a test makes the call in `stack` itself, not a library or the student."""
    callers = (frame for frame in stack if _get_package(frame) not in _DELEGATING_PACKAGES)
    caller = next(callers, None)
    return caller is not None and not _is_library(caller) and not _is_student_call(stack)


def _is_student_call(stack: list[FrameType]) -> bool:
    """Return whether `stack` reaches a student's module or cell before any other cell."""
    for frame in stack:
        if frame.f_code.co_filename in _read_student_modules():
            return True
        if frame.f_globals is cells.get_shell().user_ns:
            return frame.f_code.co_filename in cells.student_files
    return False


@cache
def _read_student_modules() -> frozenset[str]:
    with contextlib.suppress(OSError, ValueError):  # the notebook has removed or changed the file
        return frozenset(
            json.loads((cells.get_home_directory() / STUDENT_MODULES_FILE).read_bytes())
        )
    return frozenset()


def _is_library_log_call(inner: FrameType, caller: FrameType) -> bool:
    """Return whether `inner` handles a library's log record with a level below ERROR."""
    if _get_package(inner) != "logging" or _get_package(caller) != "logging":
        return False
    record = inner.f_locals.get("record")
    return (
        isinstance(record, logging.LogRecord)
        and record.levelno < logging.ERROR
        and _is_library_file(record.pathname)
    )


def _get_package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_library(frame: FrameType) -> bool:
    return _is_library_file(frame.f_code.co_filename)


def _is_library_file(filename: str) -> bool:
    """Return whether `filename` is a library's. Other code is in the kernel's home."""
    path = os.path.realpath(filename)
    is_in_home = path.startswith(f"{cells.get_home_directory()}{os.sep}")
    return "-packages/" in path or (path.startswith(_LIBRARY_PREFIXES) and not is_in_home)


def _can_warn(frame: FrameType) -> bool:
    """Return whether the code of `frame` refers to `warnings.warn`, under any alias."""
    return any(
        name in ("warn", "warn_explicit") or frame.f_globals.get(name) is warnings.warn
        for name in frame.f_code.co_names
    )
