"""Make this machine behave like others for one command: a container, a pod, an ordinary user's.

Run as a script, it is the seccomp filter of a container: `machines.py CALL,CALL COMMAND...`.
"""

import errno
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

NOBODY = 65534
ROOT = Path(__file__).resolve().parents[2]
NAMESPACES = ("unshare", "mount")
LANDLOCK = ("landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self")
#: What root has in a default Docker container.
DOCKER_CAPABILITIES = "-all,+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+sys_chroot"


@dataclass(frozen=True)
class Machine:
    denied_syscalls: tuple[str, ...] = ()
    #: Root's commands then become an ordinary user's.
    ordinary_user: bool = False
    read_only_proc_sys: bool = False

    def wrap_command(self, argv, home):
        """The command line that runs `argv` on this machine. `home` is an empty directory."""
        argv = [*map(str, argv)]
        if self.denied_syscalls:
            argv = [sys.executable, __file__, ",".join(self.denied_syscalls), *argv]
        if os.geteuid() != 0:
            return argv
        if self.ordinary_user:
            os.chown(home, NOBODY, NOBODY)
            argv = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *argv]
        elif self.denied_syscalls:
            argv = ["setpriv", f"--bounding-set={DOCKER_CAPABILITIES}", *argv]
        steps = [
            *_mount_accessibly([Path(sys.base_prefix), ROOT], home),
            *_mount_solution_copies(home),
        ]
        if self.read_only_proc_sys:
            steps.append("mount -o bind,ro /proc/sys /proc/sys")
        steps += ['cd "$PWD"', f"exec {shlex.join(argv)}"]
        return ["/usr/bin/unshare", "-m", "sh", "-c", " && ".join(steps)]


def _mount_accessibly(directories, stage):
    """Yield mount commands that let another user reach `directories` below a private parent."""
    closed = {
        next((p for p in reversed(f.parents) if not p.stat().st_mode & 1), None)
        for f in directories
    }
    for index, directory in enumerate(directories):
        yield f"mkdir -p {stage}/.{index} && mount --bind {directory} {stage}/.{index}"
    yield from (f"mount -t tmpfs -o mode=755 none {parent}" for parent in closed - {None})
    for index, directory in enumerate(directories):
        yield f"mkdir -p {directory} && mount --move {stage}/.{index} {directory}"


def _mount_solution_copies(stage):
    """Yield commands that mount copies of the solutions, whose modes one sandbox would change."""
    for directory in (ROOT / "source", ROOT / "solutions"):
        yield f"mount -t tmpfs -o mode=755 none {stage}/.0 && cp -R {directory}/. {stage}/.0"
        yield f"mount --move {stage}/.0 {directory}"
    if (ROOT / ".git").is_dir():
        yield f"mount -t tmpfs none {ROOT / '.git'}"


if __name__ == "__main__":
    import pyseccomp

    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for call in sys.argv[1].split(","):
        rules.add_rule(pyseccomp.ERRNO(errno.EPERM), call)
    rules.load()
    os.execv(sys.argv[2], sys.argv[2:])
