"""The sandbox tests again, on simulated machines that select each of the other sandboxes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.courses import ROOT
from tests.execution.machines import LANDLOCK, NAMESPACES, Machine

MACHINES = {
    "a pod": (Machine(ordinary_user=True, read_only_proc_sys=True), "namespaces and seccomp"),
    "Docker, as root": (Machine(NAMESPACES), "Landlock and seccomp"),
    "Docker, as a user": (Machine(NAMESPACES, ordinary_user=True), "Landlock and seccomp"),
    "Docker with no Landlock": (Machine(NAMESPACES + LANDLOCK), "another user and seccomp"),
    "no sandbox": (Machine(), ""),
}


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        yield Path(directory)


def skip_unless_possible(machine):
    if os.geteuid() != 0 and (machine.read_only_proc_sys or LANDLOCK[0] in machine.denied_syscalls):
        pytest.skip("only root can make this machine")


@pytest.mark.slow
@pytest.mark.parametrize(("machine", "sandbox_name"), MACHINES.values(), ids=MACHINES)
def test_sandbox_tests_pass(machine, sandbox_name, home):
    skip_unless_possible(machine)
    directory = ROOT / "tests/execution"
    names = ("test_sandbox.py", "test_seccomp.py", "test_restrictions.py", "test_libraries.py")
    # These tests need no plug-in and nothing from tests/conftest.py, whose imports are slow.
    options = ["-qx", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
    options += [f"--confcutdir={directory}"]
    command = [sys.executable, "-m", "pytest", *options, *(directory / name for name in names)]
    env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "EXPECTED_SANDBOX": sandbox_name}
    process = subprocess.run(
        machine.wrap_command(command, home), cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout[-8000:] + process.stderr
