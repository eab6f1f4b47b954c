"""Time the marking desk in Chromium: `python -m tests.benchmark.desk 30 300 1000 3000`.

Ten synthetic submissions of one assignment are really graded. The class is copies of their
results and folders, in which every written answer counts as different from every other.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from autograder import files
from autograder.authoring.demo import SubmissionSampler
from autograder.desk import tasks
from autograder.storage import records
from autograder.storage.database import Gradebook, open_read_only
from autograder.storage.writer import ResultWriter
from tests.benchmark import classes
from tests.browser.conftest import OFFLINE_BROWSER_ARGS
from tests.desk.support import run_desk_server, wait_until

SAMPLE_COUNT = 10
MARKED_ANSWER_COUNT = 20  # marked at each size

#: Milliseconds from Enter until the frame that shows the next answer.
PRESS_ENTER = """async () => {
  const before = document.querySelector("#answer"), start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  do await new Promise(requestAnimationFrame);
  while (document.querySelector("#answer") === before);
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}"""


def grade_samples(course):
    assignment = course.assignment
    samples = dict(list(SubmissionSampler(assignment).sample_class())[:SAMPLE_COUNT])
    for student, submission_files in samples.items():
        files.write_files(
            assignment.course.get_submitted_directory(course.name, student), submission_files
        )
    course.grade(exit_code=None)
    with open_read_only(assignment.course) as db:
        return list(records.load_results(db, assignment, samples))


def grow_class(sample_course, samples, size):
    """Add copies of the samples until the class has this many students."""
    assignment = sample_course.assignment
    course, student_count = (
        assignment.course,
        len(assignment.course.list_students(sample_course.name)),
    )
    written = {q.name for q in assignment.questions if q.answer and q.answer.is_graded}
    with Gradebook(course) as gradebook:
        writer = ResultWriter(gradebook, assignment)
        for number, student in enumerate(
            classes.make_student_ids(size - student_count, student_count)
        ):
            sample = samples[number % len(samples)]
            for directory in (course.get_submitted_directory, course.get_autograded_directory):
                original = directory(sample_course.name, sample.result.student_id)
                shutil.copytree(
                    original, directory(sample_course.name, student), copy_function=os.link
                )
            results = tuple(
                replace(result, digest=student) if result.question in written else result
                for result in sample.result.question_results
            )
            writer.save_result(
                replace(sample.result, student_id=student, question_results=results),
                sample.cache_key,
                None,
            )


class Stopwatch:
    """Records the wall time and the server's CPU time of each named step."""

    def __init__(self, server):
        self.server, self.times = psutil.Process(server.pid), {}

    def get_cpu_seconds(self):
        """Return the CPU seconds of the server and of its render worker."""
        children = self.server.children()
        render_workers = [item for item in children if "--multiprocessing-fork" in item.cmdline()]
        return sum(sum(item.cpu_times()[:2]) for item in (self.server, *render_workers))

    @contextmanager
    def __call__(self, name, repeats=1):
        start, initial_cpu = time.perf_counter(), self.get_cpu_seconds()
        yield
        durations = time.perf_counter() - start, self.get_cpu_seconds() - initial_cpu
        self.times[name] = tuple(item / repeats for item in durations)


def measure_pages(course, home, browser):
    assignment = course.assignment
    with (
        run_desk_server(course, home, course.name) as (server, address, token),
        browser.new_page() as page,
    ):
        page.set_default_timeout(600_000)
        stopwatch, overview = Stopwatch(server), f"{address}/{course.name}"

        def visit(name, url, selector):
            with stopwatch(name):
                page.goto(url)
                page.wait_for_selector(selector)

        # Without its script, the overview does not go on to fetch the class.
        page.route("**/overview.js", lambda route: route.abort())
        visit("First page, as the server starts", f"{overview}?token={token}", "#written")
        page.unroute_all()
        link = page.locator("#written a").first.evaluate("link => link.href")
        visit("First answer, straight after that", link, ".answer-body")
        wait_until(tasks.get_solution_run_directory(assignment).exists)
        visit("Overview with every student's total, the first time", overview, "#students")
        visit("Overview with every student's total", overview, "#students")
        written, failed = (
            page.locator(links).evaluate_all("links => links.at(-1).href")
            for links in ("#written a", ".tile .title")
        )
        visit("Marking page, to its first answer", written, ".answer-body")
        # Or each press would come before the answer that is fetched ahead, as no reader's does.
        page.wait_for_load_state("networkidle")
        presses = []
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        with stopwatch("Saving, and fetching ahead", MARKED_ANSWER_COUNT):
            for _ in range(MARKED_ANSWER_COUNT):
                page.keyboard.press("1")
                with page.expect_response("**/lease?*") as fetched:
                    presses.append(page.evaluate(PRESS_ENTER) / 1000)
                fetched.value.finished()
        metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
        stopwatch.times["The page's processor time for an answer"] = (
            metrics["TaskDuration"] / MARKED_ANSWER_COUNT,
            None,
        )
        stopwatch.times["Next answer, median"] = statistics.median(presses), None
        stopwatch.times["Next answer, slowest"] = max(presses), None
        with stopwatch("List of all answers"):
            page.keyboard.press("l")
            page.wait_for_selector("[data-answer]")
        visit("Failed code, to its first group", failed, ".answer-body")
        visit("One student", f"{overview}/student?id=student-05", "table")
        visit("A feedback page", f"{overview}/feedback?student=student-05", "main")
        visit("Class report", f"{overview}/report", "main")
        return stopwatch.times


def format_times(wall_seconds, cpu_seconds):
    return f"{wall_seconds * 1000:,.0f}" + (
        "" if cpu_seconds is None else f" ({cpu_seconds * 1000:,.0f})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[30, 300, 1000, 3000])
    parser.add_argument("--assignment", default="ps1-distances")
    arguments = parser.parse_args()
    if min(arguments.sizes) < 30:
        parser.error("a class needs 30 students or more")
    columns = {}
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        home = Path(directory)
        course = classes.create_course(home / "course", arguments.assignment)
        samples = grade_samples(course)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=OFFLINE_BROWSER_ARGS
        )
        for size in sorted(arguments.sizes):
            grow_class(course, samples, size)
            columns[size] = measure_pages(course, home, browser)
    print("Milliseconds in the browser, and in brackets the server's processor time.\n")
    print("| Students |", " | ".join(f"{size:,}" for size in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in next(iter(columns.values())):
        print(
            f"| {name} |", " | ".join(format_times(*times[name]) for times in columns.values()), "|"
        )


if __name__ == "__main__":
    main()
