"""Retry the system calls that a signal can interrupt only because the broker has to approve them.

Under Landlock, seccomp suspends some calls until the broker answers (seccomp_unotify(2)). A signal
that arrives before the broker has received the notification fails the call with EINTR, and it has
had no effect. Python does not retry these calls, since Linux itself never interrupts them.
SA_RESTART would restart them, but would also keep an alarm from interrupting a blocking `read`.
"""

import errno
import functools
import importlib
import os
import socket
import tempfile
from collections.abc import Callable
from typing import Any

#: The environment variable by which a sandbox declares that it suspends system calls.
SUPERVISED_VARIABLE = "AUTOGRADER_SUPERVISED_SYSCALLS"

#: The functions behind `broker.RULES`, by the modules that export them.
_INTERRUPTIBLE_FUNCTIONS = {
    ("posix", "os"): "remove unlink link chmod fchmod utime truncate kill killpg",
    ("_signal", "signal"): "pthread_kill raise_signal",
    ("_multiprocessing",): "SemLock sem_unlink",
}


def is_supervised() -> bool:
    return SUPERVISED_VARIABLE in os.environ


def install_retries() -> None:
    """Replace the interruptible functions by retrying ones, once, if calls are supervised."""
    if not is_supervised() or isinstance(os.unlink, _RetryingFunction):
        return
    replacements: dict[object, _RetryingFunction] = {}
    for module_names, function_names in _INTERRUPTIBLE_FUNCTIONS.items():
        modules = [importlib.import_module(name) for name in module_names]
        for name in function_names.split():
            original = getattr(modules[0], name)
            replacements[original] = _RetryingFunction(original)
            for module in modules:
                setattr(module, name, replacements[original])
    # shutil looks functions up in these sets to learn which parameters they support.
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        supported.update([replacements[function] for function in supported & replacements.keys()])
    # A temporary file is removed through a default argument, which is already bound.
    closer_members = vars(tempfile)["_TemporaryFileCloser"].__dict__
    for method in filter(callable, closer_members.values()):
        defaults = getattr(method, "__defaults__", None) or ()
        method.__defaults__ = tuple(replacements.get(value, value) for value in defaults)
    _patch_connect()


class _RetryingFunction:
    """Like the built-in function that it wraps, it pickles by name and does not bind to a class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        while True:
            try:
                return self._function(*args, **kwargs)
            except InterruptedError as error:
                if error.errno != errno.EINTR:  # a signal handler has raised it
                    raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __reduce__(self) -> str:
        return self._function.__name__


def _patch_connect() -> None:
    """Retry `connect` until it is connected. After EINTR, Python reports a false success."""
    connect = _RetryingFunction(socket.socket.connect)

    def connect_until_connected(self: socket.socket, address: Any) -> None:
        while True:
            connect(self, address)
            try:
                self.getpeername()
                return
            except OSError as error:
                if error.errno != errno.ENOTCONN:
                    raise

    socket.socket.connect = connect_until_connected  # type: ignore[method-assign,assignment]
