"""Each seccomp rule, tested by a system call that it matches.

The arguments are invalid, so without a sandbox the call has no effect and fails with another error.
"""

import errno
import fcntl
import os
import socket

import pytest

from autograder.execution.sandbox import seccomp
from tests.execution.test_sandbox import get_stdout

INVALID = -1
ABSENT_PID = 2**30
INVALID_NEWUSER_FLAGS = seccomp.CLONE_NEWUSER | 0x200 | 0x20000 | 0x10000 | 1
INVALID_FLAG = 0x40000000


def make_cases(expected_error, names, *arguments):
    return [(name, arguments or (INVALID,) * 3, expected_error) for name in names.split()]


#: Each case is a system call, its arguments, and its error in the sandbox.
COMMON_CASES = [
    *make_cases(errno.ENOSYS, "add_key keyctl request_key memfd_create memfd_secret"),
    *make_cases(errno.ENOSYS, "shmget msgget", ABSENT_PID + 7, 0, 0),
    *make_cases(errno.ENOSYS, "bpf io_uring_setup perf_event_open userfaultfd clone3"),
    *make_cases(errno.EACCES, "unshare clone", INVALID_NEWUSER_FLAGS),
    *make_cases(errno.ENOTSUP, "socket", socket.AF_VSOCK, INVALID_FLAG),
]
NO_NAMESPACE_CASES = [
    *make_cases(errno.ENOTSUP, "socket socketpair", socket.AF_INET, INVALID_FLAG),
    *make_cases(
        errno.ENOTSUP, "socket socketpair", socket.AF_UNIX, INVALID_FLAG | socket.SOCK_DGRAM
    ),
    *make_cases(errno.ENOTSUP, "socket socketpair", socket.AF_UNIX, INVALID_FLAG | socket.SOCK_RAW),
    *make_cases(errno.ENOSYS, "shmat shmctl semop semtimedop semctl msgsnd msgrcv msgctl"),
    *make_cases(errno.ENOSYS, "semget mq_open mq_unlink inotify_add_watch fanotify_mark"),
]
SAME_USER_CASES = [
    *make_cases(0, "chown fchown lchown fchownat"),
    *make_cases(errno.ENOSYS, "utime utimes futimesat openat2"),
    *make_cases(
        errno.ENOTSUP, "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
    ),
    *make_cases(errno.ENOTTY, "ioctl", INVALID, 1),
    *make_cases(errno.ENOTTY, "ioctl", INVALID, 0x40086602),
    *make_cases(errno.EACCES, "open", INVALID, os.O_TRUNC),
    *make_cases(errno.EACCES, "openat", INVALID, INVALID, os.O_TRUNC),
    *make_cases(errno.EACCES, "open", INVALID, os.O_ACCMODE),
    *make_cases(errno.EACCES, "openat", INVALID, INVALID, os.O_ACCMODE),
    *make_cases(
        errno.ENOSYS, "tkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal ioprio_set"
    ),
    *make_cases(errno.EACCES, "fcntl", INVALID, fcntl.F_SETOWN),
    *make_cases(errno.EACCES, "fcntl", INVALID, 15),
    *make_cases(errno.EACCES, "fcntl", INVALID, fcntl.F_SETLEASE),
    *make_cases(errno.EACCES, "prlimit64", ABSENT_PID),
    *make_cases(0, "sched_setaffinity sched_setattr sched_setparam sched_setscheduler", ABSENT_PID),
    *make_cases(errno.EACCES, "setpriority", os.PRIO_PROCESS, ABSENT_PID),
    *make_cases(errno.ENOSYS, "452 463"),
]
CASES_BY_SANDBOX = {
    "namespaces and seccomp": COMMON_CASES,
    "Landlock and seccomp": COMMON_CASES + NO_NAMESPACE_CASES + SAME_USER_CASES,
    "another user and seccomp": COMMON_CASES
    + NO_NAMESPACE_CASES
    + make_cases(errno.EACCES, "connect"),
}
SYSCALL_SOURCE = """
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
def error_of(*arguments):
    failed = libc.syscall(*map(ctypes.c_long, (*arguments, 0, 0, 0, 0, 0)[:7])) == -1
    return ctypes.get_errno() if failed else 0
"""


def collect_errors(run_cell, cases):
    """Yield the name, actual error and expected error of each case that this architecture has."""
    run_cell(SYSCALL_SOURCE)
    for name, arguments, expected in cases:
        if (number := seccomp.get_syscall_number(name)) >= 0:
            call = f"print(error_of({number}, *{tuple(map(int, arguments))}))"
            yield name, int(get_stdout(run_cell(call))), expected


@pytest.mark.slow
def test_each_rule_rejects_its_syscall_only_in_a_sandbox(host, run_cell):
    if host.is_sandboxed:
        assert [
            row
            for row in collect_errors(run_cell, CASES_BY_SANDBOX[host.sandbox_name])
            if row[1] != row[2]
        ] == []
        return
    cases = [row for rows in CASES_BY_SANDBOX.values() for row in rows]
    unchanged = {
        name for name, actual, expected in collect_errors(run_cell, cases) if actual == expected
    }
    # Linux can be built without these, or be older than they are.
    optional = "add_key keyctl request_key memfd_secret bpf io_uring_setup perf_event_open"
    assert unchanged <= {*optional.split(), "userfaultfd", "fanotify_mark", "452", "463"}


@pytest.mark.slow
def test_priority_of_the_whole_user_cannot_be_changed(host, run_cell):
    if host.sandbox_name != "Landlock and seccomp":
        pytest.skip("only there does the kernel share its user with the TA, under a seal")
    assert run_cell("os.setpriority(os.PRIO_USER, 0, os.nice(0))").error == "PermissionError"


@pytest.mark.slow
def test_a_signal_to_one_thread_of_another_process_is_refused(host, run_cell):
    run_cell(SYSCALL_SOURCE)
    ask_if_alive = (
        f"print(error_of({seccomp.get_syscall_number('tgkill')}, {os.getpid()}, {os.getpid()}))"
    )
    assert (get_stdout(run_cell(ask_if_alive)) != "0") == host.is_sandboxed


def test_no_rule_lacks_a_test():
    rules = (*seccomp.COMMON_RULES, *seccomp.NO_NAMESPACE_RULES, *seccomp.SAME_USER_RULES)
    named = {call for rule in rules for call in rule.syscalls.split() if not call.isdigit()}
    assert named == {
        name for name, *_ in CASES_BY_SANDBOX["Landlock and seccomp"] if not name.isdigit()
    }
