"""Recognise an exception whose cause is a module or a permission that the grading machine lacks."""

import errno
import os
import socket
import traceback
from pathlib import Path

from . import syscall_retries

_MAX_CHAIN_LENGTH = 20
#: These are writable on a student's own machine, but not in every sandbox.
_TEMPORARY_DIRECTORIES = ("/tmp/", "/var/tmp/", "/dev/shm/")
#: A kernel deliberately cannot import these, so their absence is no missing dependency.
_STAFF_MODULES = ("autograder", "solutions")


def find_restriction(error: BaseException | None) -> str | None:
    """Return the facility whose absence caused `error`, or None.

    Libraries wrap an OSError in exceptions of their own, so the chain of causes is searched.
    """
    for _ in range(_MAX_CHAIN_LENGTH):
        if error is None:
            break
        if isinstance(error, OSError) and (facility := _get_missing_facility(error)):
            return facility
        error = error.__cause__ or error.__context__
    return None


def _get_missing_facility(error: OSError) -> str | None:
    """Return the facility, such as "network", whose absence `error` itself indicates, or None."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    module_name = frames[-1].f_globals.get("__name__") if frames else None
    if isinstance(error, socket.gaierror) or error.errno == errno.ENETUNREACH:
        return "network"
    if error.errno == errno.ENOTSUP and module_name == "socket":
        return "network"
    if module_name == "pty":
        return "pty"
    if error.errno == errno.EXDEV:  # Landlock, before Linux 5.19
        return "os.rename"
    if error.errno == errno.EINTR and syscall_retries.is_supervised():
        return "signal"
    if str(error.filename).startswith("/proc/") and not os.access("/proc/self", os.F_OK):
        return "/proc"
    return None


def find_missing_dependency(error: BaseException | None) -> list[str] | None:
    """Return ["module", name] or ["permission", facility], or None if `error` has another cause."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return None if error.name.partition(".")[0] in _STAFF_MODULES else ["module", error.name]
    if isinstance(error, ImportError):  # a library may raise its own ImportError
        cause = error.__cause__ or error.__context__
        return find_missing_dependency(cause) if isinstance(cause, ModuleNotFoundError) else None
    if isinstance(error, PermissionError):
        for directory in _TEMPORARY_DIRECTORIES:
            prefix, _, relative_path = str(error.filename).partition(directory)
            # An existing subdirectory belongs to someone else, and is deliberately inaccessible.
            if (
                relative_path
                and not prefix
                and not Path(directory, relative_path.partition("/")[0]).is_dir()
            ):
                return ["permission", directory]
        if traceback.extract_tb(error.__traceback__)[-1].name == "SocketClient":
            return ["permission", "multiprocessing"]
    if facility := find_restriction(error):
        return ["permission", facility]
    return None
