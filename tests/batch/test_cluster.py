"""A real Dask scheduler and worker processes, on loopback."""

import os
import subprocess
from contextlib import ExitStack

import psutil
import pytest
from distributed import Client, LocalCluster

from tests.batch.fixtures import grade_class
from tests.batch.test_interruptions import assert_exited, start_grading, wait_for_records
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    NO_SANDBOX_COMMAND_PREFIX,
    REFERENCE,
    SCRIPTS,
)

pytestmark = pytest.mark.slow
HOST_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def course(grader_side_course):
    return grader_side_course


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, a function that starts a worker, and a client."""
    with ExitStack() as stack:

        def start_worker(name, command_prefix=(), env=None):
            options = ("--no-nanny", "--nthreads", "1", "--name", name, "--local-directory", name)
            command = [
                *command_prefix,
                SCRIPTS / "dask",
                "worker",
                address,
                *HOST_OPTIONS,
                *options,
            ]
            no_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(
                command, cwd=tmp_path, env=os.environ | (env or {}), **no_output
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = stack.enter_context(
            LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
        )
        address = scheduler.scheduler_address
        yield address, start_worker, stack.enter_context(Client(address, set_as_default=False))


def test_scores_equal_the_local_runs_though_workers_are_rejected_and_lost(
    cluster, course, tmp_path
):
    address, start_worker, client = cluster
    # The workers cannot see the course: there is no shared disk.
    without_course = (
        "unshare",
        "-Urm",
        "sh",
        "-c",
        f'mount -t tmpfs none {course.root} && exec "$@"',
        "sh",
    )
    (tmp_path / "site/numpy-1.0.dist-info").mkdir(parents=True)
    killed_worker = start_worker("first", without_course)
    start_worker("second", without_course)
    start_worker("outdated", env={"PYTHONPATH": str(tmp_path / "site")})
    start_worker("unsandboxed", NO_SANDBOX_COMMAND_PREFIX)

    port = address.rpartition(":")[2]
    connecting_answer = f"import socket; socket.create_connection(('127.0.0.1', {port}))\n"
    connecting_answer += GRADER_SIDE_ANSWERS["total"]
    answers = [
        "def total(values):\n    return abs(values).sum()",
        GRADER_SIDE_ANSWERS["total"],
        connecting_answer,
    ]
    course.submit(
        **{
            f"s{n:02}": GRADER_SIDE_ANSWERS
            | {"total": "import time; time.sleep(0.2)\n" + answers[n % 3]}
            for n in range(9)
        }
    )
    grade_class(course)
    local = course.get_cell_scores()
    (course.root / "gradebook.db").unlink()

    client.wait_for_workers(4, timeout=60)
    run = start_grading(course, "--scheduler", address)
    wait_for_records(course, run, 1)
    descendants = psutil.Process(killed_worker.pid).children(recursive=True)
    killed_worker.kill()
    output, errors = run.communicate()
    assert run.returncode == 0, errors
    assert "9 graded" in output
    assert "Worker outdated is rejected: its versions differ (numpy is 1.0" in errors
    assert "Worker unsandboxed is rejected: it cannot run student code in a sandbox" in errors
    assert course.get_cell_scores() == local
    assert local["s02", "hw", "total-hidden"] == 0  # it could not reach the scheduler
    assert descendants
    assert_exited(descendants)
    assert not list(tmp_path.glob("second/**/sums.py"))


def test_workers_receive_the_files_that_the_reference_reads(cluster, course):
    address, start_worker, _ = cluster
    start_worker("only")
    reference = """
from pathlib import Path
HERE = Path(__file__).parent
parts = [*(HERE.parents[1] / "data").glob("*.txt"), HERE / ".length"]
FACTS["length"] = Value(10, atol=sum(int(path.read_text()) for path in parts))
"""
    course.write_source([*GRADER_SIDE_CELLS[:2], *GRADER_SIDE_CELLS[10:13]])
    course.write_file("solutions/reference/sums.py", REFERENCE + reference)
    course.write_file("solutions/reference/.length", "1")
    course.write_file("data/length.txt", "2")
    course.submit(s1={"facts": "facts = {'negative': 'no', 'length': 12.5}"})
    assert not course.grade("--scheduler", address).stderr
    assert course.export_grades()["s1"]["total"] == "2"
    assert "Ran 0" in course.grade("--scheduler", address).stdout
    course.write_file("data/length.txt", "1")
    assert course.export_grades()["s1"]["status"] == "review"
