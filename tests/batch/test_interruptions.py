"""Batches that are interrupted, killed, out of disk space or concurrent, with real processes."""

import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from functools import partial

import psutil
import pytest

from tests.courses import IN_KERNEL_ANSWERS, SCRIPTS

pytestmark = pytest.mark.slow

CLASS_SIZE = 10


@pytest.fixture
def course(in_kernel_course):
    slow_answer = "import time; time.sleep(0.15)\n" + IN_KERNEL_ANSWERS["double"]
    in_kernel_course.submit(
        **{
            f"s{n:02}": IN_KERNEL_ANSWERS | {"double": slow_answer, "why": f"Essay {n}"}
            for n in range(CLASS_SIZE)
        }
    )
    return in_kernel_course


def start_grading(course, *arguments):
    command = [SCRIPTS / "autograder", "grade", "hw", "--jobs", "2", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background job ignores Ctrl+C, and so would everything that it starts.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(
        command, cwd=course.root, start_new_session=True, preexec_fn=restore_sigint, **pipes
    )


def query_scalar(course, sql):
    with closing(sqlite3.connect(course.root / "gradebook.db", timeout=60)) as db:
        return db.execute(sql).fetchone()[0]


def wait_for_records(course, run, count):
    while run.poll() is None:
        with suppress(sqlite3.OperationalError):
            if (course.root / "gradebook.db").exists() and query_scalar(
                course, "select count(*) from autograder_record"
            ) >= count:
                return
        time.sleep(0.01)
    pytest.fail(f"The run ended early: {run.communicate()}")


def assert_consistent(course):
    assert query_scalar(course, "pragma integrity_check") == "ok"
    saved = query_scalar(course, "select count(*) from autograder_record")
    assert query_scalar(course, "select count(*) from submitted_assignment") == saved
    assert query_scalar(course, "select total(auto_score) from grade") == 5 * saved
    return saved


def assert_exited(processes):
    deadline = time.monotonic() + 30
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, process.cmdline()
                time.sleep(0.02)


def test_after_each_way_of_stopping_the_next_run_finishes_the_rest(course):
    saved = 0
    for stop in (
        lambda run: os.killpg(run.pid, signal.SIGINT),
        lambda run: run.kill(),
        lambda run: os.killpg(run.pid, signal.SIGKILL),
    ):
        run = start_grading(course)
        wait_for_records(course, run, saved + 1)
        descendants = psutil.Process(run.pid).children(recursive=True)
        stop(run)
        assert "Traceback" not in run.communicate()[1]
        assert run.returncode in (130, -9)
        assert len(descendants) >= 4
        assert_exited(descendants)
        saved = assert_consistent(course)
    assert f"Ran {CLASS_SIZE - saved}, {saved} unchanged" in course.grade().stdout
    assert assert_consistent(course) == CLASS_SIZE
    assert len(list(course.root.glob("feedback/*/hw/hw.html"))) == CLASS_SIZE


def test_a_full_disk_gives_a_message_and_loses_nothing(course, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = f"""
        mount -t tmpfs -o size=450k none {disk} && cp -r . {disk} && cd {disk} || exit 9
        {SCRIPTS}/autograder grade hw; status=$?
        cp -r . {course.root}; exit $status
    """
    done = course.run_program("/usr/bin/unshare", "-Urm", "sh", "-c", script, exit_code=2)
    assert "space" in done.stderr or "full" in done.stderr
    saved = assert_consistent(course)
    assert 0 < saved < CLASS_SIZE
    assert f"Ran {CLASS_SIZE - saved}," in course.grade().stdout


def test_two_runs_at_once_and_a_ta_marking_meanwhile_lose_nothing(course):
    first, second = start_grading(course), start_grading(course)
    wait_for_records(course, first, 1)
    outputs = sorted(run.communicate()[0].split("Ran ")[1].split(",")[0] for run in (first, second))
    assert outputs == ["0", str(CLASS_SIZE)]

    forced_run, manual_scores = start_grading(course, "--force"), {}
    while forced_run.poll() is None or len(manual_scores) < CLASS_SIZE:
        student = (
            f"s{len(manual_scores) % CLASS_SIZE:02}"
            if len(manual_scores) < CLASS_SIZE
            else max(manual_scores, key=lambda s: -manual_scores[s])
        )
        manual_scores[student] = manual_scores.get(student, 0) + 1 / 1024
        course.set_manual_grade(student, "why", manual_scores[student], "Seen.")
    forced_run.communicate()
    assert forced_run.returncode == 0
    with course.open_gradebook() as gradebook:
        assert {
            s: gradebook.find_grade("why", "hw", "hw", s).manual_score for s in manual_scores
        } == manual_scores
    assert assert_consistent(course) == CLASS_SIZE
