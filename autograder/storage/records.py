"""Queries for the stored results of an assignment."""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any

import sqlalchemy as sa

from autograder.course.assignment import Assignment
from autograder.storage import serialization
from autograder.storage.schema import ASSIGNMENT, GRADE, RECORD, SUBMISSION, SUBMITTED_NOTEBOOK
from autograder.storage.serialization import StoredResult

_STUDENTS_PER_QUERY = 500


def load_results(
    db: sa.Connection, assignment: Assignment, student_ids: Iterable[str]
) -> Iterator[StoredResult]:
    """Yield the stored result of each of `student_ids` who has one that is not damaged."""
    query = RECORD.select().where(RECORD.c.assignment == assignment.name)
    for chunk_ids in batched(student_ids, _STUDENTS_PER_QUERY, strict=False):
        for row in db.execute(query.where(RECORD.c.student.in_(chunk_ids))).all():
            if stored := try_decode_row(row):
                yield stored


def try_decode_row(row: Any) -> StoredResult | None:
    """Decode a row of `RECORD`. Return None if it is damaged, so that it counts as absent."""
    try:
        return serialization.decode_row(row)
    except serialization.DECODE_ERRORS:
        return None


def count_grade_rows(db: sa.Connection, assignment_name: str) -> dict[str, int]:
    """Return the number of `GRADE` rows of each submission in nbgrader's tables, by student id."""
    submissions = SUBMITTED_NOTEBOOK.outerjoin(GRADE).join(SUBMISSION).join(ASSIGNMENT)
    rows = db.execute(
        sa.select(SUBMISSION.c.student_id, sa.func.count(GRADE.c.id))
        .select_from(submissions)
        .where(ASSIGNMENT.c.name == assignment_name)
        .group_by(SUBMISSION.c.student_id)
    )
    return {row[0]: row[1] for row in rows}
