"""Compare each submission's time with its deadline and cut-off. This module writes nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.deadlines import extensions, lms_timestamps
from autograder.grades.deadlines.allowances import Allowance, StudentLookup
from autograder.grades.deadlines.extensions import resolve_due_date
from autograder.grades.deadlines.lms_excusals import load_lms_excusals
from autograder.grades.deadlines.lms_timestamps import LmsTimestamp
from autograder.grades.deadlines.settings import DAY, Deadlines, load_deadline_settings
from autograder.grades.groups import ResolvedGroups, resolve_groups
from autograder.storage.schema import ASSIGNMENT, SUBMISSION
from autograder.submission import loading


@dataclass(frozen=True)
class LateSubmission:
    """A submission made after the student's deadline and grace period. Times are in UTC."""

    owner_id: str
    deadline: datetime
    submitted_at: datetime
    #: The cut-off, if the submission missed that too.
    missed_cutoff: datetime | None
    #: The LMS reports it as on time, and `c.Deadlines.overrule_lms` is not set.
    is_disputed: bool

    def count_late_days(self, settings: Deadlines) -> int:
        """Return the number of started days since the deadline, in wall-clock time."""
        delay = settings.to_local(self.submitted_at) - settings.to_local(self.deadline)
        return max(1, math.ceil(delay / DAY))


@dataclass(frozen=True)
class SubmissionTiming:
    """The submission times of one assignment. Mappings are by student id, and times in UTC."""

    due_at: datetime | None
    groups: ResolvedGroups
    excused_ids: set[str]
    #: The students who have a submission in the gradebook.
    gradebook_ids: set[str]
    #: For `gradebook_ids` and each directory in `submitted/`; None if the time is unknown.
    submitted_at: dict[str, datetime | None]
    lms_timestamps: dict[str, LmsTimestamp]
    #: Includes every member of a late group, and no excused student.
    late_submissions: dict[str, LateSubmission]
    #: An error message for each configured extension that matches no single student.
    unmatched_errors: list[str]
    #: The SQL statements that store the due date, the extensions and the timestamps.
    statements: list[sa.Executable]


def compute_timing(
    db: sa.Connection,
    assignment: Assignment,
    students: StudentLookup,
    allowances: Sequence[Allowance],
    groups: ResolvedGroups | None = None,
) -> SubmissionTiming:
    """Return the timing of `assignment`. `groups` are resolved here if they are not given.

    Raises `UserError` if someone is late and an extension names an unknown student.
    """
    course, name = assignment.course, assignment.name
    due_at, statements = resolve_due_date(db, assignment)
    query = SUBMISSION.select().join(ASSIGNMENT).where(ASSIGNMENT.c.name == name)
    rows = {row.student_id: row for row in db.execute(query)}
    timestamps = lms_timestamps.load_lms_timestamps(db, name)
    extended = extensions.resolve_extensions(
        db, assignment, due_at, students, rows, allowances, timestamps
    )
    statements += extended.statements

    submitted_at = {
        student_id: _resolve_submission_time(
            assignment, student_id, rows.get(student_id), timestamps.get(student_id)
        )
        for student_id in sorted({*rows, *course.list_students(name)})
    }
    for student_id, row in rows.items():
        if submitted_at[student_id] != row.timestamp:
            statements.append(
                SUBMISSION.update().filter_by(id=row.id).values(timestamp=submitted_at[student_id])
            )

    timing = SubmissionTiming(
        due_at=due_at,
        groups=groups or resolve_groups(db, assignment),
        excused_ids={
            allowance.student_id
            for allowance in allowances
            if allowance.is_excused and allowance.applies_to(name)
        }
        | load_lms_excusals(db, name),
        gradebook_ids=set(rows),
        submitted_at=submitted_at,
        lms_timestamps=timestamps,
        late_submissions={},
        unmatched_errors=extended.unmatched_errors,
        statements=statements,
    )
    if due_at:
        timing.late_submissions.update(
            _find_late_submissions(assignment, timing, due_at, extended.deadlines)
        )
    # An extension with a misspelt id may have been meant for one of the late students.
    if timing.late_submissions and timing.unmatched_errors:
        raise UserError(timing.unmatched_errors[0])
    return timing


def get_cutoff(assignment: Assignment, deadline: datetime) -> datetime | None:
    """Return the cut-off of `assignment` for a student with this `deadline`, or None."""
    settings = load_deadline_settings(assignment.course)
    raw_value = settings.get_setting("cutoff", assignment.course, assignment.name)
    return (
        None
        if raw_value is None
        else settings.extend_deadline(deadline, raw_value, "c.Deadlines.cutoff")
    )


def _find_late_submissions(
    assignment: Assignment,
    timing: SubmissionTiming,
    due_at: datetime,
    extended_deadlines: dict[str, datetime],
) -> dict[str, LateSubmission]:
    """Return the late submissions by student id. A group has its members' latest deadline."""
    settings = load_deadline_settings(assignment.course)
    trusts_lms = not settings.get_setting("overrule_lms", assignment.course, assignment.name)
    cutoffs = {
        deadline: get_cutoff(assignment, deadline)
        for deadline in {due_at, *extended_deadlines.values()}
    }
    late_submissions: dict[str, LateSubmission] = {}
    for owner_id, submitted_at in timing.submitted_at.items():
        group = timing.groups.by_student.get(owner_id)
        if submitted_at is None or (group and group.owner_id != owner_id):
            continue
        if group:
            submitted_at = min(
                submitted_at, timing.groups.first_submitted_at[group] or submitted_at
            )
        member_ids = group.member_ids if group else (owner_id,)
        deadline = max(extended_deadlines.get(member_id, due_at) for member_id in member_ids)
        if submitted_at - deadline <= settings.grace_period:
            continue
        cutoff = cutoffs[deadline]
        missed_cutoff = cutoff if cutoff and submitted_at - cutoff > settings.grace_period else None
        is_on_time_in_lms = any(
            timing.lms_timestamps[member_id].is_on_time
            for member_id in member_ids
            if member_id in timing.lms_timestamps
        )
        late = LateSubmission(
            owner_id, deadline, submitted_at, missed_cutoff, trusts_lms and is_on_time_in_lms
        )
        late_submissions |= {
            member_id: late for member_id in member_ids if member_id not in timing.excused_ids
        }
    return late_submissions


def _resolve_submission_time(
    assignment: Assignment, student_id: str, row: Any, lms_timestamp: LmsTimestamp | None
) -> datetime | None:
    """Return the student's submission time in UTC, or None if it is unknown.

    That is the time in the gradebook `row`, or in `timestamp.txt` if there is no row. A time from
    the LMS or a handwritten file is converted again, so it follows a change of the course's zone.
    """
    settings = load_deadline_settings(assignment.course)
    file_timestamp = loading.read_timestamp(assignment.course, assignment.name, student_id)
    # If the file differs from what `import` wrote, it was edited, and the edit takes precedence.
    if (
        lms_timestamp
        and lms_timestamp.submitted_at
        and settings.has_known_timezone(lms_timestamp.submitted_at)
        and file_timestamp.time == lms_timestamp.file_timestamp
    ):
        return settings.to_utc(lms_timestamp.submitted_at)
    if row is None or file_timestamp.is_handwritten:
        return file_timestamp.time
    stored: datetime | None = row.timestamp
    return stored
