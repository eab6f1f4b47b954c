"""Grade a class in the test's own process, and inspect what the cache would do."""

import contextlib
from dataclasses import replace

import pytest
from click.testing import CliRunner

from autograder.batch import coordinator, executors
from autograder.batch.result_cache import ResultCache
from autograder.cli import main
from autograder.execution.launcher import Launcher
from autograder.grades.student_grades import compute_grades
from autograder.model.result import SubmissionStatus
from autograder.storage.database import Gradebook


@pytest.fixture(scope="module")
def shared_launchers():
    """Start one fork server for all courses with equal settings. Kernels are still new."""
    launchers = {}

    class SharedLauncher(Launcher):
        def close(self):
            pass

    def get_launcher(kernel_settings, modules):
        key = repr(replace(kernel_settings, secret_paths=())), modules
        if key not in launchers:
            launchers[key] = SharedLauncher(kernel_settings, modules)
        return launchers[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executors, "Launcher", get_launcher)
        yield
    for launcher in launchers.values():
        Launcher.close(launcher)


def grade_class(course, *student_ids, force=False):
    """Grade `student_ids`, or every student, and return the `BatchSummary`."""
    assignment = course.assignment
    student_ids = student_ids or assignment.course.list_students(assignment.name)
    executor = executors.create_local_executor(1)
    return coordinator.grade_assignment(assignment, student_ids, force=force, executor=executor)


def list_pending_ids(course):
    """Return the students whom `grade` would run, without running or writing anything."""
    assignment = course.assignment
    student_ids = assignment.course.list_students(assignment.name)
    with Gradebook(assignment.course) as gradebook:
        plan = ResultCache(assignment, gradebook).plan_batch(student_ids)
    return sorted(set(student_ids) - plan.valid.keys())


def get_totals(course):
    """Return each student's total as `export` computes it, or their status if there is none."""
    return {
        grade.student_id: grade.total if grade.status is SubmissionStatus.GRADED else grade.status
        for grade in compute_grades(course.assignment)
    }


def invoke_cli(course, *arguments, exit_code=0):
    """Run `autograder` in this process, and return click's result."""
    with contextlib.chdir(course.root):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result
