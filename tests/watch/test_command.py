"""`autograder watch` as a process, with real kernels."""

import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest

from autograder.integrations.nbgrader.feedback_release import release_class_feedback
from tests import commands
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    REFERENCE,
    SCRIPTS,
    SampleCourse,
    make_written_cell,
)
from tests.watch.exchange import SampleExchange

MARKED_CELL = make_written_cell(
    "why", 2, "MODEL ANSWER\n=== BEGIN MARK SCHEME ===\nSCHEME\n=== END MARK SCHEME ==="
)
NO_ROOT = GRADER_SIDE_ANSWERS | {"length": "def length(values):\n    return total(values)"}
WRONG_FACTS = {"facts": "facts = {'negative': 'yes', 'length': 4242}"}
RAISING = {"total": "def total(values):\n    raise ValueError('<b>mine</b>')"}


@contextmanager
def start_watch(course):
    """Run `watch` during the block, and end it with SIGKILL."""
    command = [SCRIPTS / "autograder", "watch", "hw", "--tries=2", "--jobs=1"]
    with subprocess.Popen(command, cwd=course.root) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(process, get_value):
    """Return the first true result of `get_value`. Fail if `process` exits first."""
    deadline = time.monotonic() + commands.TIMEOUT_SECONDS
    while not (value := get_value()):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.2)
    return value


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_tries_survive_a_source_change_and_a_kill_and_the_release_follows(tmp_path):
    course = SampleCourse.create(tmp_path / "course", [*GRADER_SIDE_CELLS[:-1], MARKED_CELL])
    course.write_file(
        "solutions/reference/sums.py", REFERENCE.replace("Value(10)", "Value(10.0625)")
    )
    exchange = SampleExchange(tmp_path, course)
    source_path = course.root / "source/hw/hw.ipynb"
    source_path.write_text(source_path.read_text().replace("'length': 10}", "'length': 10.0625}"))

    def submit_and_wait(answers):
        timestamp = exchange.submit("s1", answers)
        wait_until(process, lambda: exchange.fetch_html("s1", timestamp))
        return exchange.fetch_text("s1", timestamp), exchange.fetch_html("s1", timestamp)

    with start_watch(course) as process:
        text, html = submit_and_wait(NO_ROOT | WRONG_FACTS)
        assert "try 1 of 2" in text and "4 / 10 automatic points" in text
        assert "The root is missing." in text and "A root is never negative." in text
        for secret in ("10.06", "np.sqrt", "MODEL ANSWER", "SCHEME", "check_answer", "4242"):
            assert secret not in html

        wait_until(process, lambda: (course.root / "autograded/s1/hw").exists())
        reference_path = course.root / "solutions/reference/sums.py"
        reference_path.write_text(reference_path.read_text().replace("is missing", "is absent"))
        text, _ = submit_and_wait(NO_ROOT)
        assert "try 2 of 2" in text and "The root is absent." in text
        descendants = psutil.Process(process.pid).children(recursive=True)
    deadline = time.monotonic() + commands.TIMEOUT_SECONDS
    while any(map(is_running, descendants)):
        assert time.monotonic() < deadline, "A worker outlived the killed `watch`."
        time.sleep(0.1)

    timestamp = exchange.submit("s1", GRADER_SIDE_ANSWERS | RAISING)
    log = course.run_cli("watch", "hw", "--tries=2", "--once", "--jobs=1").stdout
    assert "s1: read, visible checks only" in log
    text = exchange.fetch_text("s1", timestamp)
    assert "used every try" in text and "ValueError: <b>mine</b>" in text
    assert "points" not in text and "Tried" not in text

    # `watch` stored the result, so `grade` does not replace the autograded notebook.
    notebook_path = course.root / "autograded/s1/hw/hw.ipynb"
    modified_at = notebook_path.stat().st_mtime_ns
    course.grade()
    assert notebook_path.stat().st_mtime_ns == modified_at
    release_class_feedback(course.assignment)
    assert "Your notebook" in exchange.fetch_text("s1", timestamp)
    assert "Early feedback" not in exchange.fetch_text("s1", timestamp)
