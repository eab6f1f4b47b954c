"""The sandbox for root in a container that has neither namespaces nor Landlock."""

import contextlib
import os
import pwd
import socket
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from autograder.execution.request import FilesystemView
from autograder.execution.sandbox import linux, scratch, seccomp
from autograder.execution.sandbox.base import Sandbox

#: A range that systemd leaves unused, and that a rootless container still has.
_USER_IDS = range(60706, 61184)
#: World-writable directories. A kernel's files in them count towards its quota, and are removed.
_SHARED_DIRECTORIES = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock")
#: File modes do not protect abstract sockets, and services often leave their sockets open to all.
_DENY_CONNECT_RULE = seccomp.SeccompRule(seccomp.DENIED, "connect")


class OtherUserSandbox(Sandbox):
    """Runs each kernel as a separate user that owns nothing else.

    File modes protect the secret directories, so `create` removes other users' access to them.
    """

    can_fork = True
    _filter: seccomp.SeccompFilter

    @classmethod
    def prepare_fork_server(cls) -> None:
        if os.geteuid() != 0:
            raise PermissionError("only root can become another user")
        cls._filter = seccomp.SeccompFilter(
            (*seccomp.COMMON_RULES, *seccomp.NO_NAMESPACE_RULES, _DENY_CONNECT_RULE)
        )

    def create(self) -> None:
        self._user_id = self._reserve_user_id()
        self.cleanup.callback(self._remove_shared_files)
        super().create()
        linux.become_subreaper()
        view = self.request.view
        for directory in set(view.secret_directories) - {view.exchange_directory}:
            _remove_access_for_others(directory, view)

    def spawn_kernel(self, run_kernel: Callable[[], object]) -> int:
        for parent, directories, files in os.walk(self.scratch_directory):
            for name in (*directories, *files):
                os.lchown(Path(parent, name), self._user_id, self._user_id)
        # The kernel must not be able to replace its home with a symbolic link.
        os.chown(self.scratch_directory, 0, self._user_id)
        self.scratch_directory.chmod(0o750)
        return super().spawn_kernel(run_kernel)

    def confine_process(self) -> None:
        super().confine_process()
        os.umask(0o077)
        os.setgroups([])
        os.setgid(self._user_id)
        os.setuid(self._user_id)
        linux.set_dumpable()
        linux.set_parent_death_signal()
        linux.limit_threads(self.request.settings.max_threads)
        linux.drop_privileges()
        self._filter.load()

    @contextlib.contextmanager
    def allow_measurement(self) -> Iterator[None]:
        """Act as the kernel's user, since root in a container may not inspect others' processes."""
        os.setegid(self._user_id)
        os.seteuid(self._user_id)
        try:
            yield
        finally:
            os.seteuid(0)
            os.setegid(os.getgid())

    def list_writable_paths(self) -> list[Path]:
        return [self.scratch_directory, *self._list_shared_files()]

    def _reserve_user_id(self) -> int:
        """Return an id that no account or other kernel uses, and reserve it with a socket."""
        reservation = self.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        account_ids = {account.pw_uid for account in pwd.getpwall()}
        for offset in range(len(_USER_IDS)):
            user_id = _USER_IDS[(os.getpid() + offset) % len(_USER_IDS)]
            if user_id not in account_ids:
                with contextlib.suppress(OSError):
                    reservation.bind(f"\0autograder-user-{user_id}")
                    return user_id
        raise OSError(f"no user id in {_USER_IDS} is free")

    def _list_shared_files(self) -> Iterator[Path]:
        for directory in filter(os.path.isdir, _SHARED_DIRECTORIES):
            for path in Path(directory).iterdir():
                with contextlib.suppress(FileNotFoundError):
                    if path.lstat().st_uid == self._user_id:
                        yield path

    def _remove_shared_files(self) -> None:
        for path in self._list_shared_files():
            scratch.remove_tree(path)


def _remove_access_for_others(directory: Path, view: FilesystemView) -> None:
    """Remove others' permissions on `directory`. Raise OSError if it contains a readable path."""
    for path in view.readable_paths:
        if path.is_relative_to(directory):
            raise OSError(f"{directory} must be unreadable to kernels, so move {path} out of it")
    mode = stat.S_IMODE(directory.stat().st_mode)
    if mode & stat.S_IRWXO:
        directory.chmod(mode & ~stat.S_IRWXO)


SANDBOX_CLASS = OtherUserSandbox
