import gc
import json
from contextlib import closing, contextmanager
from functools import cached_property

import pytest
from hypothesis import HealthCheck, settings

from autograder.startup import configure_interpreter
from tests.courses import GRADER_SIDE_CELLS, SampleCourse
lazy from autograder.batch import jobs
lazy from autograder.course.spec import build_grading_spec
lazy from autograder.execution.launcher import Launcher
lazy from autograder.grading.solution_validation import validate_solution
lazy from autograder.model.spec import Submission
lazy from tests.formatted_results import format_result

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    configure_interpreter()


def pytest_collection_finish():
    """Exclude the modules imported so far from garbage collection, which saves time."""
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    """A machine with no browser must not look as if the pages had been tested."""
    skipped = terminalreporter.stats.get("skipped", [])
    if count := sum(report.nodeid.startswith("tests/browser/") for report in skipped):
        terminalreporter.section("the browser tests did not run", red=True)
        terminalreporter.line(f"{count} were skipped. Install Chromium, and put it on the PATH.")


@pytest.fixture
def in_kernel_course(tmp_path):
    """An ordinary nbgrader course, made of `courses.IN_KERNEL_CELLS`."""
    return SampleCourse.create(tmp_path / "course")


@pytest.fixture
def grader_side_course(tmp_path):
    """A course with grader-side tests, made of `courses.GRADER_SIDE_CELLS`."""
    return SampleCourse.create(tmp_path / "course", GRADER_SIDE_CELLS)


class Grader:
    """Grades one submission at a time in real kernels, with no gradebook."""

    def __init__(self, course, spec, launcher):
        self.course, self.spec, self.launcher = course, spec, launcher

    @cached_property
    def validation(self):
        return validate_solution(self.spec, self.launcher)

    def fill_notebook(self, answers):
        return json.loads(self.spec.source_notebooks[0].fill_answers(answers))

    def grade_files(self, files):
        encoded_files = {
            n: json.dumps(f).encode() if isinstance(f, dict) else f for n, f in files.items()
        }
        job_result = jobs.run_grading_job(
            self.spec, self.launcher, Submission("s1", encoded_files), self.validation
        )
        return format_result(self.spec, job_result)

    def __call__(self, submission):
        """Grade answers by grade id, or a whole notebook."""
        return self.grade_files(
            {"hw.ipynb": submission if "cells" in submission else self.fill_notebook(submission)}
        )


@pytest.fixture(scope="session")
def start_grader(tmp_path_factory):
    @contextmanager
    def start(cells, config="", prepare=lambda course: None):
        course = SampleCourse.create(tmp_path_factory.mktemp("course"), cells, config)
        prepare(course)
        spec = build_grading_spec(course.assignment)
        with closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:
            yield Grader(course, spec, launcher)

    return start
