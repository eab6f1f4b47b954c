"""Release feedback through nbgrader's exchange, omitting the pages that are withheld."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nbgrader.auth import Authenticator
from nbgrader.exchange import ExchangeError, ExchangeFactory

from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.student_grades import sync_grades
from autograder.model.grades import StudentGrade
from autograder.reporting import feedback


def release_to_exchange(
    assignment: Assignment, grades: Sequence[StudentGrade], start_exchange: Callable[[], None]
) -> feedback.ReleaseSelection:
    """Release the pages of `grades` that are ready, and return the selection.

    `start_exchange` runs nbgrader's own Release Feedback on the course's `CourseDirectory`.
    """
    with (
        feedback.release_pages(assignment, grades) as selection,
        _restrict_directory(assignment.course.coursedir, assignment.name, selection.withheld),
        lock_exchange_pages(assignment),
    ):
        start_exchange()
    return selection


def lock_exchange_pages(assignment: Assignment) -> contextlib.AbstractContextManager[None]:
    """Return the lock that keeps `watch` from writing an early page over a final one."""
    return layout.acquire_lock(assignment.course, f"{assignment.name}.exchange")


def release_class_feedback(assignment: Assignment) -> feedback.ReleaseSelection:
    """Release every student's page through the configured exchange, with or without `plug_in`.

    Raises `UserError` if the exchange fails.
    """
    config = copy.deepcopy(assignment.course.config)
    config.Autograder.plugged_in = False  # or the plug-in would call `release_to_exchange` again
    exchange = ExchangeFactory(config=config).ReleaseFeedback(
        coursedir=assignment.course.coursedir,
        authenticator=Authenticator(config=config),
        config=config,
    )
    try:
        return release_to_exchange(assignment, sync_grades(assignment), exchange.start)
    except ExchangeError as error:
        raise UserError(str(error)) from error


@contextlib.contextmanager
def _restrict_directory(
    coursedir: Any, assignment_name: str, excluded: Sequence[StudentGrade]
) -> Iterator[None]:
    """Within the block, make `coursedir` select one assignment, without the `excluded` students."""
    previous = coursedir.assignment_id, coursedir.student_id_exclude
    excluded_ids = [coursedir.student_id_exclude, *(grade.student_id for grade in excluded)]
    try:
        coursedir.assignment_id = assignment_name
        coursedir.student_id_exclude = ",".join(filter(None, excluded_ids))
        yield
    finally:
        coursedir.assignment_id, coursedir.student_id_exclude = previous
