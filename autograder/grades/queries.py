"""Fast queries on submissions, for pages that cannot wait for `compute_grades`."""

from typing import NamedTuple

import sqlalchemy as sa

from autograder.errors import UserError
from autograder.model.result import SubmissionStatus
from autograder.storage.schema import ASSIGNMENT, GRADE, RECORD, SUBMISSION, SUBMITTED_NOTEBOOK


class Workload(NamedTuple):
    """The amount of marking in one assignment."""

    submission_count: int = 0
    #: The cells that have nbgrader's `needs_manual_grade` flag.
    pending_cell_count: int = 0


def load_workloads(db: sa.Connection) -> dict[str, Workload]:
    """Return the workload of each assignment that has submissions, by assignment name."""
    submission_query = sa.select(ASSIGNMENT.c.name, sa.func.count()).group_by(ASSIGNMENT.c.name)
    submission_query = submission_query.select_from(ASSIGNMENT.join(SUBMISSION))
    cell_query = (
        submission_query.join(SUBMITTED_NOTEBOOK).join(GRADE).where(GRADE.c.needs_manual_grade)
    )
    pending_counts = {row[0]: row[1] for row in db.execute(cell_query)}
    return {
        name: Workload(count, pending_counts.get(name, 0))
        for name, count in db.execute(submission_query)
    }


def load_submission_ids(db: sa.Connection, assignment: str) -> dict[str, str]:
    """Return nbgrader's id for each submission of `assignment`, by student id."""
    query = sa.select(*SUBMISSION.c["student_id", "id"]).select_from(SUBMISSION.join(ASSIGNMENT))
    return {
        row.student_id: row.id for row in db.execute(query.where(ASSIGNMENT.c.name == assignment))
    }


def get_student_id(db: sa.Connection, assignment: str, submission_id: str) -> str:
    """Return the student who owns `submission_id`. Raises `UserError` if it is not found."""
    query = sa.select(SUBMISSION.c.student_id).select_from(SUBMISSION.join(ASSIGNMENT))
    student_id = db.scalar(
        query.where(ASSIGNMENT.c.name == assignment, SUBMISSION.c.id == submission_id)
    )
    if student_id is None:
        raise UserError(f"{assignment} has no submission {submission_id!r}. Reload the page.")
    return str(student_id)


def find_graded_students(db: sa.Connection, assignment: str) -> set[str]:
    """Return the ids of the students whose stored result for `assignment` is scored."""
    query = sa.select(RECORD.c.student).filter_by(assignment=assignment)
    scored_statuses = [status.value for status in SubmissionStatus if status.is_scored]
    return set(db.scalars(query.where(RECORD.c.status.in_(scored_statuses))))


def load_result_versions(db: sa.Connection, assignment: str) -> dict[str, tuple[object, ...]]:
    """Return, by student id, the columns of each stored result that need no decoding.

    They change with the submission, the source, the environment and the status. A rerun for another
    reason, such as `--force` or a changed library, can leave them equal.
    """
    columns = RECORD.c["student", "format", "submission", "source", "environment", "status"]
    rows = db.execute(sa.select(*columns).filter_by(assignment=assignment))
    return {row[0]: tuple(row[1:]) for row in rows}
