"""Linux system calls that Python does not wrap. Each raises OSError on failure.

The newer ones are invoked by number, since older C libraries have no function for them. Numbers
from 424 up are the same on every architecture.
"""

import contextlib
import ctypes
import os
import resource
import signal
import struct

_LIBC = ctypes.CDLL(None, use_errno=True)
_SET_PARENT_DEATH_SIGNAL, _SET_DUMPABLE, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 1, 4, 36, 38
_CAPABILITY_VERSION_3 = 0x20080522

Argument = int | bytes | None


def call_libc(function_name: str, *arguments: Argument, display_name: str = "") -> int:
    """Call a function of the C library, passing bytes as pointers. `display_name` labels errors."""
    widened = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_LIBC, function_name)(*widened)
    if result == -1:
        error_number = ctypes.get_errno()
        raise OSError(error_number, f"{display_name or function_name}: {os.strerror(error_number)}")
    return result


def invoke_syscall(name: str, number: int, *arguments: Argument) -> int:
    return call_libc("syscall", number, *arguments, display_name=name)


def become_subreaper() -> None:
    """Make this process the parent of its orphaned descendants, so that it can still kill them."""
    call_libc("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def set_parent_death_signal() -> None:
    call_libc("prctl", _SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)


def set_dumpable() -> None:
    """Restore the process's ownership of its directory in /proc after a change of user."""
    call_libc("prctl", _SET_DUMPABLE, 1, 0, 0, 0)


def drop_privileges() -> None:
    """Drop every capability, and prevent gaining any by executing a program."""
    call_libc("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call_libc("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))


def limit_threads(count: int) -> None:
    """Cap the threads and processes of this process's user. Root is exempt."""
    with contextlib.suppress(ValueError):  # the system's own limit is lower
        resource.setrlimit(resource.RLIMIT_NPROC, (count, count))
