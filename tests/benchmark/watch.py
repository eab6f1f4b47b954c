"""Time `autograder watch`, from the end of `nbgrader submit` until the page can be fetched."""

import math
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import click
import psutil
from nbgrader.utils import notebook_hash

from tests.benchmark.classes import create_course, make_student_ids, submit_realistic_answers
from tests.benchmark.timing import ENV, print_figures
from tests.courses import ASSIGNMENT_NAMES
from tests.watch.exchange import SampleExchange

POLL_SECONDS = 0.02


@click.command()
@click.option("--assignment", default=ASSIGNMENT_NAMES[0], type=click.Choice(ASSIGNMENT_NAMES))
@click.option("--idle", "idle_count", default=10, help="Submissions made one at a time.")
@click.option("--students", "student_count", default=300, help="Submissions in the rush.")
@click.option("--seconds", "rush_seconds", default=600.0, help="The duration of the rush.")
@click.option("--loops", "loop_count", default=3, help="Endless loops in the rush.")
@click.option("--jobs", type=int, help="Passed to `watch`.")
def main(assignment, idle_count, student_count, rush_seconds, loop_count, jobs):
    """Submit notebooks with saved plots, two thirds with mistakes. Times are in seconds."""
    with tempfile.TemporaryDirectory() as directory:
        course = create_course(Path(directory, "course"), assignment)
        exchange = SampleExchange(Path(directory), course, course_id="ml")
        idle_notebooks = generate_notebooks(course, make_student_ids(idle_count), 0)
        rush_ids = make_student_ids(student_count, first=idle_count)
        rush_notebooks = generate_notebooks(course, rush_ids, min(loop_count, student_count))
        command = ["autograder", "watch", assignment, "--tries=3"]
        command += [f"--jobs={jobs}"] if jobs else []
        started_at = time.perf_counter()
        with subprocess.Popen(command, cwd=course.root, env=ENV, stdout=subprocess.PIPE) as process:
            try:
                if not process.stdout.readline():
                    sys.exit("`autograder watch` did not start.")
                print_figures("watch, start", seconds=time.perf_counter() - started_at)
                threading.Thread(target=process.stdout.read, daemon=True).start()
                idle_waits = []
                for student_id, notebook in idle_notebooks.items():
                    time.sleep(1)  # the previous result is stored meanwhile
                    idle_waits += measure_waits(exchange, process, {student_id: notebook}, 0)
                print_waits(f"watch {assignment}, idle", idle_waits)
                cpu_before = sum(psutil.Process(process.pid).cpu_times()[:2])
                rush_waits = measure_waits(exchange, process, rush_notebooks, rush_seconds)
                print_waits(
                    f"watch {assignment}, {student_count} in {rush_seconds:g} s", rush_waits
                )
                cpu_seconds = sum(psutil.Process(process.pid).cpu_times()[:2]) - cpu_before
                print_figures("watch, coordinator in the rush", cpu_seconds=cpu_seconds)
            finally:
                process.kill()


def generate_notebooks(course, student_ids, loop_count):
    """Return a notebook for each of `student_ids`, and leave none in `submitted/`."""
    if student_ids:
        submit_realistic_answers(course, student_ids, loop_count)
    notebooks = {}
    for student_id in student_ids:
        [path] = (course.root / "submitted" / student_id / course.name).iterdir()
        notebooks[student_id] = path.read_bytes()
        path.unlink()
        path.parent.rmdir()
    return notebooks


def measure_waits(exchange, process, notebooks, duration_seconds):
    """Submit `notebooks` at random times within `duration_seconds`, and return each one's wait."""
    rng, started_at = random.Random(0), time.perf_counter()
    schedule = sorted((rng.uniform(0, duration_seconds), student_id) for student_id in notebooks)
    pending, timestamps, waits = {}, {}, []
    while schedule or pending:
        if process.poll() is not None:
            sys.exit("`autograder watch` exited.")
        if schedule and time.perf_counter() - started_at >= schedule[0][0]:
            _, student_id = schedule.pop(0)
            timestamps[student_id] = exchange.submit(student_id, notebooks[student_id])
            pending[locate_page(exchange, student_id)] = time.perf_counter()
        else:
            time.sleep(POLL_SECONDS)
        for path in [path for path in pending if path.exists()]:
            waits.append(time.perf_counter() - pending.pop(path))
    for student_id, timestamp in timestamps.items():
        if "try 1 of 3" not in exchange.fetch_text(student_id, timestamp):
            sys.exit(
                f"{student_id} fetched no scores: {exchange.fetch_text(student_id, timestamp)}"
            )
    return waits


def locate_page(exchange, student_id):
    """Return the path at which `nbgrader fetch_feedback` looks for the student's only page."""
    [secret_path] = exchange.inbound.glob(f"{student_id}+*/submission_secret.txt")
    page_hash = notebook_hash(secret=secret_path.read_text(), notebook_id=exchange.notebook.name)
    return exchange.feedback / f"{page_hash}.html"


def print_waits(label, waits):
    if waits:
        percentile_95 = sorted(waits)[math.ceil(0.95 * len(waits)) - 1]
        print_figures(label, median=statistics.median(waits), p95=percentile_95, longest=max(waits))


if __name__ == "__main__":
    main()
