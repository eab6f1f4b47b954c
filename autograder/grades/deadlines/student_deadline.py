"""The deadline of one student or group, for deciding on a submission before it is stored."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from autograder.course.assignment import Assignment
from autograder.grades.deadlines.allowances import StudentLookup, read_allowances
from autograder.grades.deadlines.extensions import resolve_due_date, resolve_extensions
from autograder.grades.deadlines.lms_timestamps import load_lms_timestamps
from autograder.storage.schema import ASSIGNMENT, SUBMISSION


def find_deadline(
    db: sa.Connection, assignment: Assignment, member_ids: Collection[str]
) -> datetime | None:
    """Return the latest extended deadline of `member_ids` in UTC, or None without a due date."""
    due_at, _ = resolve_due_date(db, assignment)
    if due_at is None:
        return None
    students = StudentLookup(db, assignment.course)
    query = SUBMISSION.select().join(ASSIGNMENT).where(ASSIGNMENT.c.name == assignment.name)
    extensions = resolve_extensions(
        db,
        assignment,
        due_at,
        students,
        {row.student_id: row for row in db.execute(query)},
        read_allowances(assignment.course, students),
        load_lms_timestamps(db, assignment.name),
    )
    return max(extensions.deadlines.get(member_id, due_at) for member_id in member_ids)
