"""Run whole commands, and report how long they take."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from autograder.parallel import get_cpu_count
from tests.courses import SCRIPTS

#: For the parts that need only one assignment.
TYPICAL_ASSIGNMENT = "ps3-bias-variance"
CPU_COUNT = get_cpu_count()
# Both graders get one BLAS thread for each process, which is the fastest setting for both.
ENV = os.environ | {
    "PATH": f"{SCRIPTS}:{os.environ['PATH']}",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
ENV.pop("PYTHONDONTWRITEBYTECODE", None)


class BenchmarkCase(NamedTuple):
    """The parameters of one measurement."""

    #: A new directory for the course.
    directory: Path
    assignment: str
    students: int
    #: How many of the students nbgrader grades.
    peers: int


def start_command(directory, script):
    return subprocess.Popen(
        script,
        shell=True,
        cwd=directory,
        env=ENV,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def time_commands(directory, *scripts):
    """Start `scripts` together in `directory`, and return the seconds until all have succeeded."""
    start = time.perf_counter()
    processes = [start_command(directory, script) for script in scripts]
    if any([process.wait() for process in processes]):  # noqa: C419
        sys.exit(f"In {directory}, this failed: {scripts}")
    return time.perf_counter() - start


def print_figures(label, **figures):
    print(
        f"{label}: " + ", ".join(f"{k.replace('_', ' ')} {v:.2f}" for k, v in figures.items()),
        flush=True,
    )
