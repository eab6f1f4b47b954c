"""Start, list and kill the descendants of this process."""

import contextlib
import io
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

import psutil

#: Linux usually lists each thread's children, which spares reading the whole process table.
_HAS_CHILDREN_FILES = Path("/proc/thread-self/children").exists()


def run_in_child(action: Callable[[], object]) -> int:
    """Call `action` in a fork that exits afterwards, and return the fork's process id."""
    if pid := os.fork():
        return pid
    try:
        action()
    finally:
        os._exit(0)


def list_open_descriptors() -> list[int]:
    return [int(entry.name) for entry in Path("/dev/fd").iterdir()]


def list_descendants() -> list[int]:
    """Return the process ids of all descendants of this process, parents first."""
    if not _HAS_CHILDREN_FILES:
        return [child.pid for child in psutil.Process().children(recursive=True)]
    pids = _list_children(os.getpid())
    for pid in pids:  # the list grows during the loop
        pids.extend(_list_children(pid))
    return pids


def reap_children() -> dict[int, int]:
    """Reap the exited children. Return each one's exit code, or its negated signal, by pid."""
    exit_codes = {}
    with contextlib.suppress(ChildProcessError):
        while (wait_result := os.waitpid(-1, os.WNOHANG))[0]:
            exit_codes[wait_result[0]] = os.waitstatus_to_exitcode(wait_result[1])
    return exit_codes


def is_external_kill(exit_code: int) -> bool:
    """Return whether `exit_code` shows a signal that a user or the out-of-memory killer sends.

    Shells, and process 1 of a namespace, report a signal as 128 plus its number.
    """
    kill_signals = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
    return -exit_code in kill_signals or exit_code - 128 in kill_signals


def kill_descendants() -> None:
    """Kill every descendant, however fast they multiply, and wait until none is left."""
    while True:
        for pid in list_descendants():
            with contextlib.suppress(OSError):
                # A signal to a group also reaches a child that is being forked at this instant.
                if (group := os.getpgid(pid)) != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)
                os.kill(pid, signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.002)


def read_proc_file(path: Path | str) -> bytes:
    """Read a file in /proc without pathlib or buffering, since dozens are read after every cell."""
    with io.FileIO(path) as file:
        return file.readall()


def _list_children(pid: int) -> list[int]:
    pids: list[int] = []
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/task") as threads:
        for thread in threads:
            with contextlib.suppress(OSError):  # it has just exited
                listing = read_proc_file(f"{thread.path}/children")
                pids.extend(map(int, listing.split()))
    return pids
