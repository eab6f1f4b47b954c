"""Grade without a kernel: repair decides which code runs, and not how it runs."""

from contextlib import AbstractContextManager
from unittest.mock import patch

import pytest

from autograder.course.spec import build_grading_spec
from autograder.execution.outputs import CellOutput
from tests.conftest import Grader
from tests.courses import IN_KERNEL_CELLS, SampleCourse


class InProcessSession(AbstractContextManager):
    """Replaces `Session` by `exec` in this process. It supports in-kernel tests only."""

    def __init__(self, launcher, notebook, initial_files, timeout_seconds, directory):
        self.initial_files = initial_files
        self._namespace = {}

    def __exit__(self, *exception_info):
        return None

    def run_cell(self, source, timeout_seconds, origin):
        try:
            exec(source, self._namespace)
        except Exception as error:
            return CellOutput([], error=type(error).__name__)
        return CellOutput([])

    def append_cell(self, source, timeout_seconds, origin, output):
        pass

    def reset_timeout(self):
        pass

    def read_written_files(self):
        return {}


class InProcessGrader(Grader):
    def grade_files(self, files):
        with patch("autograder.grading.pipeline.Session", InProcessSession):
            return super().grade_files(files)


@pytest.fixture(scope="session")
def create_in_process_grader(tmp_path_factory):
    def create(cells, prepare=lambda course: None):
        course = SampleCourse.create(tmp_path_factory.mktemp("course"), cells)
        prepare(course)
        return InProcessGrader(course, build_grading_spec(course.assignment), None)

    return create


@pytest.fixture(scope="session")
def grader(create_in_process_grader):
    return create_in_process_grader(IN_KERNEL_CELLS)
