"""The Landlock sandbox, for machines that do not permit namespaces.

Landlock restricts which files may be opened, created and removed. Seccomp blocks the network and
whatever else Landlock leaves open, and the broker handles the calls whose safety depends on their
arguments. The first version of Landlock, in Linux 5.13, is sufficient.
"""

import contextlib
import os
import socket
import stat
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

from autograder.execution.agent import syscall_retries
from autograder.execution.sandbox import broker, linux, seccomp
from autograder.execution.sandbox.base import Sandbox

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_QUERY_VERSION, _PATH_BENEATH = 1, 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST = 1, 2, 4, 8
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE
_READ = _EXECUTE | _READ_FILE | _LIST
_VERSION_1_RIGHTS = 2**13 - 1
_REFER = 2**13  # since version 2; version 1 always denies it

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
#: Landlock cannot hide that these exist, and libraries fail if they exist but are unreadable.
_EXTRA_READABLE_PATHS = (
    *("/proc", "/sys/fs/cgroup", "/sys/devices/system/cpu"),
    *("/etc/passwd", "/etc/group", "/etc/nsswitch.conf"),
)


class LandlockSandbox(Sandbox):
    """Confines a kernel that runs as the grader's user, with Landlock, seccomp and a broker."""

    can_fork = True
    _filter: seccomp.SeccompFilter
    _all_rights: int

    @classmethod
    def prepare_fork_server(cls) -> None:
        version = linux.invoke_syscall("Landlock", _CREATE_RULESET, None, 0, _QUERY_VERSION)
        cls._all_rights = _VERSION_1_RIGHTS | (_REFER if version > 1 else 0)
        cls._filter = seccomp.SeccompFilter(
            (
                *seccomp.COMMON_RULES,
                *seccomp.NO_NAMESPACE_RULES,
                *seccomp.SAME_USER_RULES,
                *broker.RULES,
            )
        )
        # Before the libraries are imported, since they may keep references to the functions.
        os.environ[syscall_retries.SUPERVISED_VARIABLE] = "1"
        syscall_retries.install_retries()

    def create(self) -> None:
        super().create()
        linux.become_subreaper()
        (self.scratch_directory / "shm").mkdir()
        self._supervisor_socket, self._kernel_socket = socket.socketpair()

    def spawn_kernel(self, run_kernel: Callable[[], object]) -> int:
        child_pid = super().spawn_kernel(run_kernel)
        [notify_fd] = socket.recv_fds(self._supervisor_socket, 1, 1)[1]
        broker.SyscallBroker(notify_fd, self.home, self.scratch_directory / "shm").start()
        return child_pid

    def confine_process(self) -> None:
        """Apply the Landlock ruleset and the filter, and send its descriptor to the supervisor."""
        super().confine_process()
        linux.set_parent_death_signal()
        # The limit covers all of the user's threads, so it must allow for the existing ones.
        system_thread_count = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        linux.limit_threads(system_thread_count + 4 * self.request.settings.max_threads)
        linux.drop_privileges()
        ruleset_attributes = struct.pack("Q", self._all_rights)
        ruleset_fd = linux.invoke_syscall(
            "Landlock", _CREATE_RULESET, ruleset_attributes, len(ruleset_attributes), 0
        )
        for path, rights in self._list_access_rights():
            _add_rule(ruleset_fd, path, rights)
        linux.invoke_syscall("Landlock", _RESTRICT_SELF, ruleset_fd, 0)
        os.close(ruleset_fd)
        notify_fd = self._filter.load()
        socket.send_fds(self._kernel_socket, [b"q"], [notify_fd])
        os.close(notify_fd)

    def _list_access_rights(self) -> Iterator[tuple[Path, int]]:
        """Yield each path that the kernel may use, with its rights in and below that path."""
        yield self.home, self._all_rights
        yield from ((Path(name), _READ_FILE | _WRITE_FILE) for name in _DEVICES)
        yield from ((Path(name), _READ) for name in _EXTRA_READABLE_PATHS)
        # Other students' kernels have their scratch directories beside this one.
        secret_directories = {*self.request.view.secret_directories, self.scratch_directory.parent}
        secret_ancestors = {
            parent for directory in secret_directories for parent in directory.parents
        }
        for path in set(self.request.view.readable_paths.values()):
            yield from _list_rights_excluding_secrets(path, secret_directories, secret_ancestors)


def _list_rights_excluding_secrets(
    path: Path, secret_directories: set[Path], secret_ancestors: set[Path]
) -> Iterator[tuple[Path, int]]:
    """Yield the rights to read everything in `path` except `secret_directories`.

    A Landlock rule can only allow access, and applies to everything below its path. So if
    /data/course is secret, /data gets the right to list names, and /data/sets the right to read.
    """
    if path in secret_ancestors and path not in secret_directories:
        yield path, _LIST
        for child in path.iterdir():
            yield from _list_rights_excluding_secrets(child, secret_directories, secret_ancestors)
    elif path not in secret_directories:
        yield path, _READ


def _add_rule(ruleset_fd: int, path: Path, rights: int) -> None:
    with contextlib.suppress(FileNotFoundError, PermissionError):
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _FILE_RIGHTS
        rule = struct.pack("=Qi", rights, descriptor)
        linux.invoke_syscall("Landlock", _ADD_RULE, ruleset_fd, _PATH_BENEATH, rule, 0)
        os.close(descriptor)


SANDBOX_CLASS = LandlockSandbox
