"""The sandbox that uses Linux namespaces."""

import fcntl
import os
import signal
import socket
import struct
import sys
from pathlib import Path

import psutil

from autograder.execution import processes
from autograder.execution.request import FilesystemView
from autograder.execution.sandbox import linux, scratch, seccomp
from autograder.execution.sandbox.base import Sandbox

_HOME = Path("/home/student")
_USER_ID = 1000
_NEW_ROOT = Path("/sys")  # the new root is assembled here; nothing is bound from it
_DEVICES = ("null", "zero", "full", "random", "urandom")

_NEW_MOUNTS, _NEW_IPC, _NEW_PIDS, _NEW_NETWORK = 0x20000, 0x8000000, 0x20000000, 0x40000000
_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC = 1, 2, 4, 8
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000
_SET_INTERFACE_FLAGS, _INTERFACE_UP = 0x8914, 1
_REEXECUTED_VARIABLE = "AUTOGRADER_INTERPRETER_GUARDED"


class NamespaceSandbox(Sandbox):
    """Gives a kernel its own file system, process table and loopback-only network.

    The file system is a tmpfs of fixed size, with read-only mounts of the readable paths.
    """

    can_fork = True
    home = _NEW_ROOT / _HOME.relative_to("/")
    _filter: seccomp.SeccompFilter

    @classmethod
    def prepare_fork_server(cls) -> None:
        """Execute the fork server again from a read-only mount of Python, and compile the filter.

        A fork can reach the executable through /proc/self/exe whatever its root is, and could
        otherwise change its mode.
        """
        if not os.environ.pop(_REEXECUTED_VARIABLE, ""):
            _enter_namespaces(_NEW_MOUNTS)
            program = Path(sys.executable).resolve()
            _bind_read_only(program, program)
            os.execve(sys.executable, sys.orig_argv, os.environ | {_REEXECUTED_VARIABLE: "1"})
        cls._filter = seccomp.SeccompFilter(seccomp.COMMON_RULES)

    @property
    def home_for_kernel(self) -> Path:
        return _HOME

    @property
    def home_for_grader(self) -> Path:
        return Path(f"/proc/{os.getpid()}/root{self.home}")

    def create(self) -> None:
        """Enter new namespaces, and assemble the kernel's file system under `_NEW_ROOT`."""
        _enter_namespaces(_NEW_MOUNTS | _NEW_PIDS | _NEW_NETWORK | _NEW_IPC)
        _mount("none", Path("/"), "", _RECURSIVE | _PRIVATE)
        options = f"size={self.disk_bytes},nr_inodes={scratch.MAX_FILES},mode=755"
        _mount("scratch", _NEW_ROOT, "tmpfs", _NO_SUID | _NO_DEVICES, options)
        for directory in ("proc", "tmp", "dev/shm", "dev/pts", "etc", "empty", "home/student"):
            (_NEW_ROOT / directory).mkdir(parents=True)
        for root in self.request.import_roots:
            if not self.request.view.is_readable(root):  # it exists, but is empty
                (_NEW_ROOT / root.relative_to("/")).mkdir(parents=True, exist_ok=True)
        for mount_point, source in _list_mounts(self.request.view):
            _mount_in_new_root(mount_point, source)
        _mount("devpts", _NEW_ROOT / "dev/pts", "devpts", 0, "newinstance,ptmxmode=666,max=16")
        (_NEW_ROOT / "dev/ptmx").symlink_to("pts/ptmx")
        (_NEW_ROOT / "dev/fd").symlink_to("/proc/self/fd")
        (_NEW_ROOT / "etc/passwd").write_text(f"student:x:{_USER_ID}:{_USER_ID}::{_HOME}:/bin/sh\n")
        (_NEW_ROOT / "etc/hosts").write_text("127.0.0.1 localhost\n")
        with socket.socket() as control_socket:
            fcntl.ioctl(
                control_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP)
            )

    def enter_sandbox(self) -> None:
        """Fork the kernel, and remain as process 1, whose exit kills the rest of the namespace."""
        linux.set_parent_death_signal()
        try:
            _mount(
                "proc", _NEW_ROOT / "proc", "proc", _READ_ONLY | _NO_SUID | _NO_DEVICES | _NO_EXEC
            )
        except PermissionError:
            # A container that masks parts of /proc forbids a new one. Only psutil needs it, and
            # joblib's workers, which it would crash, can do without psutil.
            _mount_in_new_root(Path(psutil.__file__).parent, None)
        last_descriptor = max(processes.list_open_descriptors())
        os.chroot(_NEW_ROOT)
        if kernel_pid := os.fork():
            os.closerange(0, last_descriptor + 1)
            _reap_until_kernel_exits(kernel_pid)

    def confine_process(self) -> None:
        linux.limit_threads(self.request.settings.max_threads)
        linux.drop_privileges()
        self._filter.load()

    def list_processes(self) -> list[int]:
        return super().list_processes()[1:]  # the first is process 1 of the namespace

    def list_writable_paths(self) -> list[Path]:
        return [self.home, _NEW_ROOT / "tmp"]

    def is_disk_full(self, pids: list[int]) -> bool:
        disk = os.statvfs(self.home)
        return not disk.f_bavail or not disk.f_favail


def _reap_until_kernel_exits(kernel_pid: int) -> None:
    """Reap orphans until `kernel_pid` exits, and then exit with 128 plus its signal, or 0."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 ignores signals without a handler
    while True:
        pid, status = os.wait()
        if pid == kernel_pid:
            os._exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0)


def _enter_namespaces(namespaces: int) -> None:
    """Move into new `namespaces`, and into a user namespace that permits configuring them."""
    user_id, group_id = os.geteuid(), os.getegid()
    linux.call_libc("unshare", seccomp.CLONE_NEWUSER | namespaces)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{_USER_ID} {user_id} 1")
    Path("/proc/self/gid_map").write_text(f"{_USER_ID} {group_id} 1")


def _list_mounts(view: FilesystemView) -> list[tuple[Path, Path | None]]:
    """Return each mount point with its source, outermost first. The source None hides a secret."""
    mounts: dict[Path, Path | None] = {Path("/dev", name): Path("/dev", name) for name in _DEVICES}
    mounts |= view.readable_paths
    for mount_point, source in view.readable_paths.items():
        for secret in view.secret_directories:
            if secret.is_relative_to(source):
                mounts[mount_point / secret.relative_to(source)] = None
    return sorted(mounts.items(), key=lambda mount: len(mount[0].parts))


def _mount_in_new_root(mount_point: Path, source: Path | None) -> None:
    """Mount `source` read-only at `mount_point` in the new root, or an empty directory for None."""
    target = _NEW_ROOT / mount_point.relative_to("/")
    if source is None:
        if target.exists():  # unless an empty mount above already hides it
            _mount(str(_NEW_ROOT / "empty"), target, "", _BIND)
        return
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            target.mkdir()
        else:
            target.touch()
    _bind_read_only(source, target)


def _bind_read_only(source: Path, target: Path) -> None:
    _mount(str(source), target, "", _BIND | _RECURSIVE)
    attributes = struct.pack("4Q", _READ_ONLY, 0, 0, 0)
    arguments = (_AT_FDCWD, bytes(target), _AT_RECURSIVE, attributes, len(attributes))
    linux.invoke_syscall("mount_setattr", _MOUNT_SETATTR, *arguments)


def _mount(source: str, target: Path, filesystem_type: str, flags: int, options: str = "") -> None:
    linux.call_libc(
        "mount",
        os.fsencode(source),
        bytes(target),
        filesystem_type.encode(),
        flags,
        options.encode(),
    )


SANDBOX_CLASS = NamespaceSandbox
