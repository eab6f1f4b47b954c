"""The broker, a thread of the supervisor that handles system calls which Landlock cannot restrict.

Landlock does not protect modes, timestamps, signals or sockets, and cannot provide a private
/dev/shm. So seccomp suspends those calls (see seccomp_unotify(2)), and the broker allows them only
within the kernel's own directory and processes.

The caller can change its memory while it is suspended. So a call is allowed to continue only if the
decision depends on its numeric arguments alone, or if Landlock checks it anyway. The broker
performs any other call itself, on the caller's behalf.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from pyseccomp import MASKED_EQ

from autograder.execution import processes
from autograder.execution.sandbox import linux, seccomp
from autograder.execution.sandbox.seccomp import NOTIFY, SeccompRule

#: The SECCOMP_IOCTL_NOTIF_* requests.
_RECEIVE, _SEND_RESPONSE = 0xC0502100, 0xC0182101
_ID_VALID, _ADD_DESCRIPTOR = 0x40082102, 0x40182103
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_FLAG_CONTINUE, _FLAG_SETFD = 1, 1
_MAX_PATH_BYTES = 4096
#: C libraries open semaphores and shared memory with one of these flag sets, and little else.
_NOFOLLOW_FLAGS = os.O_NOFOLLOW | os.O_RDWR
_EXCLUSIVE_FLAGS = os.O_EXCL | os.O_RDWR
RULES = (
    SeccompRule(NOTIFY, "kill tgkill connect chmod fchmod fchmodat utimensat truncate"),
    SeccompRule(NOTIFY, "link linkat unlink unlinkat"),
    SeccompRule(NOTIFY, "openat", (2, MASKED_EQ, _NOFOLLOW_FLAGS | os.O_ACCMODE, _NOFOLLOW_FLAGS)),
    SeccompRule(
        NOTIFY, "openat", (2, MASKED_EQ, _EXCLUSIVE_FLAGS | os.O_ACCMODE, _EXCLUSIVE_FLAGS)
    ),
)
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_SHARED_MEMORY = Path("/dev/shm")


class SuspendedSyscall:
    """A system call that seccomp has suspended until `send_response` is called."""

    def __init__(self, notify_fd: int) -> None:
        """Receive the next call from the filter's descriptor `notify_fd`."""
        self._notify_fd = notify_fd
        buffer = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(notify_fd, _RECEIVE, buffer)
        self._id, self.thread_id, _, self.number, _, _, *self.arguments = _NOTIFICATION.unpack(
            buffer
        )

    def read_memory(self, address: int, size: int) -> bytes:
        """Return a copy of up to `size` bytes at `address` in the caller's memory."""
        descriptor = os.open(f"/proc/{self.thread_id}/mem", os.O_RDONLY)
        try:
            self.check_still_pending()
            return os.pread(descriptor, min(size, _MAX_PATH_BYTES), address)
        finally:
            os.close(descriptor)

    def read_string(self, address: int) -> str:
        return os.fsdecode(self.read_memory(address, _MAX_PATH_BYTES).partition(b"\0")[0])

    def check_still_pending(self) -> None:
        """Raise OSError if the caller has exited, since `thread_id` could then be reused."""
        fcntl.ioctl(self._notify_fd, _ID_VALID, struct.pack("Q", self._id))

    def inject_descriptor(self, descriptor: int, target_fd: int | None = None) -> int:
        """Duplicate `descriptor` into the caller, as `target_fd` if given. Return its number."""
        flags = 0 if target_fd is None else _FLAG_SETFD
        request = struct.pack("QIIII", self._id, flags, descriptor, target_fd or 0, os.O_CLOEXEC)
        return int(fcntl.ioctl(self._notify_fd, _ADD_DESCRIPTOR, bytearray(request)))

    def send_response(self, result: int | None, error_number: int = 0) -> None:
        """Complete the call with `result` or `error_number`. With None, Linux executes it."""
        flags = _FLAG_CONTINUE if result is None else 0
        with contextlib.suppress(FileNotFoundError):  # the caller has exited
            reply = struct.pack("QqiI", self._id, result or 0, -error_number, flags)
            fcntl.ioctl(self._notify_fd, _SEND_RESPONSE, reply)


def to_signed_int(argument: int) -> int:
    """Convert a C `int` argument, which arrives as an unsigned 64-bit value."""
    return ctypes.c_int(argument).value


class SyscallBroker(threading.Thread):
    """Responds to the suspended calls of one kernel.

    A handler takes the call and its raw arguments. It returns the call's result, or None to let
    Linux execute the call, or raises OSError.
    """

    def __init__(self, notify_fd: int, home: Path, shared_memory: Path) -> None:
        """`shared_memory` is the directory that replaces /dev/shm. It must be outside `home`."""
        super().__init__(daemon=True)
        self._notify_fd, self._home, self._shared_memory = notify_fd, home, shared_memory
        handlers: dict[str, Callable[..., int | None]] = {
            "kill": self._handle_kill,
            "tgkill": self._handle_kill,
            "connect": self._handle_connect,
            "chmod": lambda call, *rest: self._handle_chmod(call, _AT_FDCWD, *rest),
            "fchmod": lambda call, fd, *rest: self._handle_chmod(call, fd, 0, *rest),
            "fchmodat": self._handle_chmod,
            "utimensat": self._handle_utimensat,
            "truncate": self._handle_truncate,
            "openat": self._handle_open,
            "link": self._handle_link,
            "linkat": lambda call, _, old, __, new, *rest: self._handle_link(call, old, new),
            "unlink": self._handle_unlink,
            "unlinkat": lambda call, _, *rest: self._handle_unlink(call, *rest),
        }
        self._handlers = {seccomp.get_syscall_number(name): handlers[name] for name in handlers}

    def run(self) -> None:
        poller = select.poll()
        poller.register(self._notify_fd, select.POLLIN)
        while poller.poll()[0][1] & select.POLLIN:  # POLLHUP once no process is left
            with contextlib.suppress(FileNotFoundError):  # the caller was interrupted
                self._dispatch_call(SuspendedSyscall(self._notify_fd))

    def _dispatch_call(self, call: SuspendedSyscall) -> None:
        try:
            call.send_response(self._handlers[call.number](call, *call.arguments))
        except Exception as error:  # arguments can be invalid, and the caller must not hang
            call.send_response(0, getattr(error, "errno", None) or errno.EINVAL)

    def _handle_kill(self, call: SuspendedSyscall, target: int, *_: int) -> None:
        """Allow signals only to descendants. `target` 0 or below names a process group."""
        target = to_signed_int(target)
        if target and abs(target) not in processes.list_descendants():
            raise ProcessLookupError(errno.ESRCH, "")

    def _handle_connect(
        self, call: SuspendedSyscall, socket_fd: int, address: int, size: int, *_: int
    ) -> int:
        """Connect a new socket to a path in the kernel's home, and replace the caller's with it."""
        name = os.fsdecode(call.read_memory(address, size)[2:].partition(b"\0")[0])
        with (
            self._pin_path_in_home(call, _AT_FDCWD, name) as path,
            socket.socket(socket.AF_UNIX) as broker_socket,
        ):
            broker_socket.settimeout(1)
            broker_socket.connect(path)
            broker_socket.setblocking(_is_blocking(call.thread_id, to_signed_int(socket_fd)))
            call.inject_descriptor(broker_socket.fileno(), to_signed_int(socket_fd))
        return 0

    def _handle_chmod(
        self, call: SuspendedSyscall, dir_fd: int, name_address: int, mode: int, *_: int
    ) -> int:
        with self._pin_path_in_home(
            call, dir_fd, call.read_string(name_address) if name_address else ""
        ) as path:
            Path(path).chmod(mode & 0o777)
        return 0

    def _handle_utimensat(
        self,
        call: SuspendedSyscall,
        dir_fd: int,
        name_address: int,
        times_address: int,
        flags: int,
        *_: int,
    ) -> int:
        timestamps = (
            call.read_memory(times_address, struct.calcsize("4l")) if times_address else None
        )
        should_follow = not flags & _AT_SYMLINK_NOFOLLOW
        with self._pin_path_in_home(
            call,
            dir_fd,
            call.read_string(name_address) if name_address else "",
            should_follow=should_follow,
        ) as path:
            return linux.call_libc("utimensat", _AT_FDCWD, path.encode(), timestamps, 0)

    def _handle_truncate(
        self, call: SuspendedSyscall, name_address: int, length: int, *_: int
    ) -> int:
        with self._pin_path_in_home(call, _AT_FDCWD, call.read_string(name_address)) as path:
            os.truncate(path, length)
        return 0

    def _handle_open(
        self, call: SuspendedSyscall, _: int, name_address: int, flags: int, *__: int
    ) -> int | None:
        if not (path := self._map_shared_memory_path(call, name_address)):
            return None
        descriptor = os.open(path, flags & (os.O_CREAT | os.O_EXCL | os.O_TRUNC) | os.O_RDWR, 0o600)
        try:
            return call.inject_descriptor(descriptor)
        finally:
            os.close(descriptor)

    def _handle_link(
        self, call: SuspendedSyscall, old_address: int, new_address: int, *_: int
    ) -> int | None:
        old_path = self._map_shared_memory_path(call, old_address)
        new_path = self._map_shared_memory_path(call, new_address)
        if not old_path or not new_path:
            return None
        new_path.hardlink_to(old_path)
        return 0

    def _handle_unlink(self, call: SuspendedSyscall, name_address: int, *_: int) -> int | None:
        if not (path := self._map_shared_memory_path(call, name_address)):
            return None
        path.unlink()
        return 0

    def _map_shared_memory_path(self, call: SuspendedSyscall, name_address: int) -> Path | None:
        """Return the private file for the path at `name_address` if it is in /dev/shm."""
        path = Path(call.read_string(name_address))
        if path.parent != _SHARED_MEMORY or path.name == "..":
            return None
        return self._shared_memory / path.name

    @contextlib.contextmanager
    def _pin_path_in_home(
        self, call: SuspendedSyscall, dir_fd: int, name: str, should_follow: bool = True
    ) -> Iterator[str]:
        """Yield a stable path to the caller's file `name`, or raise if it is outside the home.

        `name` is relative to the caller's `dir_fd`. An empty name means that descriptor itself.
        """
        start = "cwd" if to_signed_int(dir_fd) == _AT_FDCWD else f"fd/{to_signed_int(dir_fd)}"
        caller = Path(f"/proc/{call.thread_id}")
        path = caller / start / name
        if path.is_relative_to("/proc/self"):
            path = caller / path.relative_to("/proc/self")
        descriptor = os.open(path, os.O_PATH if should_follow else os.O_PATH | os.O_NOFOLLOW)
        try:
            pinned = Path(f"/proc/self/fd/{descriptor}")
            if not pinned.readlink().is_relative_to(self._home):
                raise PermissionError(errno.EACCES, "")
            yield str(pinned)
        finally:
            os.close(descriptor)


def _is_blocking(thread_id: int, descriptor: int) -> bool:
    details = Path(f"/proc/{thread_id}/fdinfo/{descriptor}").read_text().split()
    return not int(details[details.index("flags:") + 1], 8) & os.O_NONBLOCK
