"""The system calls that a sandboxed kernel may not make, and the filter that rejects them."""

import ctypes
import errno
import fcntl
import os
import socket
import struct
import tempfile
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import pyseccomp
from pyseccomp import GT, LT, MASKED_EQ, NE

from autograder.execution.sandbox import linux

CLONE_NEWUSER = 0x10000000
_INT_MASK = 0xFFFFFFFF  # Linux ignores the upper half of an `int` argument, so a rule must too
_SOCKET_TYPE_MASK = 0xF
_F_SETOWN_EX = 15
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1, 8, 32

ABSENT = pyseccomp.ERRNO(errno.ENOSYS)
DENIED = pyseccomp.ERRNO(errno.EACCES)
UNSUPPORTED = pyseccomp.ERRNO(errno.ENOTSUP)
#: The call seems to succeed and does nothing.
IGNORED = pyseccomp.ERRNO(0)
#: The call is suspended until the broker responds.
NOTIFY = pyseccomp.NOTIFY


class SeccompRule(NamedTuple):
    """The `action` to take for any of `syscalls` whose arguments satisfy `condition`."""

    action: int
    #: Space-separated names or numbers.
    syscalls: str
    #: Empty, or an argument's index, a comparison operator, and one or two operands.
    condition: tuple[int, ...] = ()


#: For every sandbox on Linux.
COMMON_RULES = (
    # Keyrings hold the secrets of the user who runs the grader.
    SeccompRule(ABSENT, "add_key keyctl request_key"),
    # Memory that no limit counts.
    SeccompRule(ABSENT, "memfd_create memfd_secret shmget msgget"),
    # Parts of Linux that coursework never needs.
    SeccompRule(ABSENT, "bpf io_uring_setup perf_event_open userfaultfd"),
    # In a user namespace of their own, students could mount a tmpfs of any size.
    SeccompRule(DENIED, "unshare clone", (0, MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)),
    # A filter cannot see the flags of this one. C libraries then use `clone`.
    SeccompRule(ABSENT, "clone3"),
    # A virtual machine's socket to its host is the one family that ignores namespaces.
    SeccompRule(UNSUPPORTED, "socket", (0, MASKED_EQ, _INT_MASK, socket.AF_VSOCK)),
)

#: For a kernel that shares the machine's network, message queues and file system.
NO_NAMESPACE_RULES = (
    # Any other error makes ZeroMQ abort, when it asks for the list of network devices.
    SeccompRule(UNSUPPORTED, "socket socketpair", (0, NE, socket.AF_UNIX)),
    # These kinds can send to an address without connecting to it.
    SeccompRule(
        UNSUPPORTED, "socket socketpair", (1, MASKED_EQ, _SOCKET_TYPE_MASK, socket.SOCK_DGRAM)
    ),
    SeccompRule(
        UNSUPPORTED, "socket socketpair", (1, MASKED_EQ, _SOCKET_TYPE_MASK, socket.SOCK_RAW)
    ),
    SeccompRule(ABSENT, "shmat shmctl semget semop semtimedop semctl msgsnd msgrcv msgctl"),
    SeccompRule(ABSENT, "mq_open mq_unlink"),
    # They would reveal the names of files that other processes use.
    SeccompRule(ABSENT, "inotify_add_watch fanotify_mark"),
)

#: For a kernel that runs as the grader's user, and so owns that user's files and processes.
SAME_USER_RULES = (
    # Landlock protects a file's contents, but not its metadata.
    SeccompRule(IGNORED, "chown fchown lchown fchownat"),
    SeccompRule(ABSENT, "utime utimes futimesat"),
    SeccompRule(UNSUPPORTED, "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"),
    # Allow only terminal and pipe requests. Others can modify a file that is open for reading.
    SeccompRule(pyseccomp.ERRNO(errno.ENOTTY), "ioctl", (1, LT, 0x5400)),
    SeccompRule(pyseccomp.ERRNO(errno.ENOTTY), "ioctl", (1, GT, 0x54FF)),
    # Before Linux 6.2, Landlock lets a file be emptied by opening it for anything but writing.
    SeccompRule(DENIED, "open", (1, MASKED_EQ, os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC)),
    SeccompRule(DENIED, "openat", (2, MASKED_EQ, os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC)),
    SeccompRule(DENIED, "open", (1, MASKED_EQ, os.O_ACCMODE, os.O_ACCMODE)),
    SeccompRule(DENIED, "openat", (2, MASKED_EQ, os.O_ACCMODE, os.O_ACCMODE)),
    SeccompRule(ABSENT, "openat2"),
    # Ways to signal or stall another process, besides the two that the broker checks.
    SeccompRule(ABSENT, "tkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal"),
    SeccompRule(DENIED, "fcntl", (1, MASKED_EQ, _INT_MASK, fcntl.F_SETOWN)),
    SeccompRule(DENIED, "fcntl", (1, MASKED_EQ, _INT_MASK, _F_SETOWN_EX)),
    SeccompRule(DENIED, "fcntl", (1, MASKED_EQ, _INT_MASK, fcntl.F_SETLEASE)),
    # A process may change only its own limits and scheduling. Process id 0 means the caller.
    SeccompRule(DENIED, "prlimit64", (0, NE, 0)),
    # ZeroMQ names its own threads in these by number, and aborts if they fail.
    SeccompRule(
        IGNORED, "sched_setaffinity sched_setattr sched_setparam sched_setscheduler", (0, NE, 0)
    ),
    SeccompRule(DENIED, "setpriority", (1, NE, 0)),
    SeccompRule(DENIED, "setpriority", (0, MASKED_EQ, _INT_MASK, os.PRIO_USER)),
    SeccompRule(ABSENT, "ioprio_set"),
    # Calls added in Linux 6.5 or later. Several change modes or attributes.
    SeccompRule(ABSENT, " ".join(map(str, range(451, 512)))),
)


class SeccompFilter:
    """Rules that the fork server compiles once, so that each kernel only has to load them."""

    def __init__(self, rules: Iterable[SeccompRule]) -> None:
        builder = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
        self._has_notify_rule = False
        for rule in rules:
            self._has_notify_rule |= rule.action == NOTIFY
            conditions = [pyseccomp.Arg(*rule.condition)] if rule.condition else []
            for syscall in rule.syscalls.split():
                if get_syscall_number(syscall) >= 0:  # negative if this architecture lacks it
                    builder.add_rule(rule.action, get_syscall_number(syscall), *conditions)
        with tempfile.TemporaryFile() as exported:
            builder.export_bpf(exported)
            exported.seek(0)
            self._instructions = ctypes.create_string_buffer(code := exported.read())
        self._program = struct.pack("HP", len(code) // 8, ctypes.addressof(self._instructions))

    def load(self) -> int:
        """Apply the filter to this process and its descendants.

        Return the notification descriptor if the filter has a `NOTIFY` rule, and 0 otherwise.
        """
        if not self._has_notify_rule:
            return self._load_with_flags(0)
        try:
            # Once the broker has received a call, only a fatal signal interrupts it. So a call
            # that fails with EINTR has had no effect, and `agent.syscall_retries` can repeat it.
            return self._load_with_flags(_NEW_LISTENER | _WAIT_KILLABLE_RECV)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            return self._load_with_flags(_NEW_LISTENER)  # before Linux 5.19

    def _load_with_flags(self, flags: int) -> int:
        number = get_syscall_number("seccomp")
        return linux.invoke_syscall("seccomp", number, _SET_MODE_FILTER, flags, self._program)


@cache
def get_syscall_number(syscall: str) -> int:
    """Return the number of `syscall` on this architecture, or a negative one if it is absent."""
    if syscall.isdigit():
        return int(syscall)
    return int(pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, syscall))
