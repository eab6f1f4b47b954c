"""Store the excusals that `pull` and `push` read from an LMS."""

from collections.abc import Mapping

import sqlalchemy as sa

from autograder.storage.database import select_rows
from autograder.storage.schema import LMS_EXCUSAL


def load_lms_excusals(db: sa.Connection, assignment: str) -> set[str]:
    """Return the ids of the students whom the LMS excuses from `assignment`."""
    return {row.student for row in select_rows(db, LMS_EXCUSAL, assignment=assignment)}


def save_lms_excusals(db: sa.Connection, assignment: str, is_excused: Mapping[str, bool]) -> None:
    """Store `is_excused`, which is keyed by student id. Other students' excusals are kept."""
    stored_ids = load_lms_excusals(db, assignment)
    for student_id, should_excuse in is_excused.items():
        if should_excuse and student_id not in stored_ids:
            db.execute(LMS_EXCUSAL.insert().values(assignment=assignment, student=student_id))
        elif not should_excuse and student_id in stored_ids:
            db.execute(LMS_EXCUSAL.delete().filter_by(assignment=assignment, student=student_id))
