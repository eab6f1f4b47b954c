import os
import shutil
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from autograder.model.kernel_settings import KernelSettings
from autograder.model.source import SourceNotebook
from autograder.startup import configure_interpreter
lazy from autograder.execution.launcher import Launcher
lazy from autograder.execution.session import Session

INITIAL_FILES = {
    "table.csv": b"3,4\n",
    "helper.py": b"def six():\n    return 6\n",
    "tool": b"#!/bin/sh\necho shell\n",
}
COURSE_FILES = (
    "source/hw/hw.ipynb",
    "solutions/reference/sums.py",
    "gradebook.db",
    "submitted/s2/hw/hw.ipynb",
    ".autograder/seed",
)


def pytest_configure():
    """test_each_sandbox.py runs these tests without the conftest.py above."""
    configure_interpreter()


@dataclass
class GradingHost:
    """A course and other private files with their usual modes, and a launcher for kernels."""

    root: Path
    launcher: Launcher

    @property
    def sandbox_name(self):
        return self.launcher.sandbox_name

    @property
    def is_sandboxed(self):
        return bool(self.sandbox_name)

    def open_session(self, launcher=None, kernel="python3"):
        notebook = SourceNotebook("hw", (), {"kernelspec": {"name": kernel}}, {})
        return Session(launcher or self.launcher, notebook, INITIAL_FILES, 300)


@pytest.fixture(scope="session")
def host():
    """test_each_sandbox.py sets EXPECTED_SANDBOX, and reruns tests on simulated machines."""
    root = Path(tempfile.mkdtemp())
    root.chmod(0o755)
    for name in (*(f"course/{name}" for name in COURSE_FILES), "data/shared.csv", "private/key"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("1,2")
    (root / "private").chmod(0o700)
    expected = os.environ.get("EXPECTED_SANDBOX")
    settings = KernelSettings(
        unconfined=expected == "",
        cell_timeout=30,
        notebook_timeout=300,
        question_timeouts={},
        memory_mb=700,
        disk_mb=20,
        max_processes=12,
        output_kb=100,
        readable_paths=(str(root / "data"),),
        secret_paths=(str(root / "course"),),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TA_TOKEN", "not-for-students")
        launcher = Launcher(settings, ("joblib", "matplotlib.pyplot"))
    with closing(launcher):
        assert expected in (None, launcher.sandbox_name)
        yield GradingHost(root, launcher)
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def run_cell(host):
    """Run a cell in one kernel that the module's tests share."""
    with host.open_session() as session:
        session.run_cell("import os, pathlib, shutil, socket, subprocess, sys", 30)
        yield lambda source: session.run_cell(source, 60)
