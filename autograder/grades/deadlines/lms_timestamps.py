"""Store the submission times, lateness and extensions in an LMS's download or grade sheet."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from autograder.grades.deadlines.settings import Deadlines
from autograder.storage.database import select_rows
from autograder.storage.schema import LMS_TIMESTAMP


@dataclass(frozen=True)
class LmsTimestamp:
    """What an LMS reported about one student's submission."""

    #: A naive value is in the course's time zone.
    submitted_at: datetime | None
    #: The UTC time that `import` wrote to `timestamp.txt`.
    file_timestamp: datetime | None
    #: None if the LMS does not report lateness.
    is_late: bool | None
    #: The student's extended deadline in the LMS. A naive value is in the course's time zone.
    extended_until: datetime | None = None
    #: The files were uploaded, but never submitted for grading.
    is_draft: bool = False
    #: Staff have overruled the LMS's verdict that this submission is on time.
    is_late_confirmed: bool = False

    @property
    def is_on_time(self) -> bool:
        """Whether the LMS reports the submission as on time, and staff have not overruled it."""
        return self.is_late is False and not self.is_late_confirmed


def save_lms_timestamps(
    db: sa.Connection, assignment: str, timestamps: Mapping[str, LmsTimestamp]
) -> None:
    """Replace all stored timestamps of `assignment` with `timestamps`, keyed by student id."""
    db.execute(LMS_TIMESTAMP.delete().filter_by(assignment=assignment))
    rows = [
        {
            "assignment": assignment,
            "student": student_id,
            "clock": _format_optional_datetime(timestamp.submitted_at),
            "stamp": _format_optional_datetime(timestamp.file_timestamp),
            "late": timestamp.is_late,
            "late_confirmed": timestamp.is_late_confirmed,
            "extension": _format_optional_datetime(timestamp.extended_until),
            "draft": timestamp.is_draft,
        }
        for student_id, timestamp in timestamps.items()
    ]
    if rows:
        db.execute(LMS_TIMESTAMP.insert(), rows)


def load_lms_timestamps(db: sa.Connection, assignment: str) -> dict[str, LmsTimestamp]:
    """Return the stored timestamps of `assignment`, by student id."""
    return {
        row.student: LmsTimestamp(
            submitted_at=parse_optional_datetime(row.clock),
            file_timestamp=parse_optional_datetime(row.stamp),
            is_late=row.late,
            extended_until=parse_optional_datetime(row.extension),
            is_draft=row.draft,
            is_late_confirmed=bool(row.late_confirmed),
        )
        for row in select_rows(db, LMS_TIMESTAMP, assignment=assignment)
    }


def parse_optional_datetime(text: str | None) -> datetime | None:
    """Parse ISO 8601 `text`; None if it is empty or None."""
    return datetime.fromisoformat(text) if text else None


def _format_optional_datetime(time: datetime | None) -> str | None:
    return time.isoformat() if time else None


@dataclass(frozen=True)
class RosterTimes:
    """The times in one student's row of a grade sheet. Naive times are in the course's zone."""

    submitted_at: datetime | None
    #: None if the sheet has no late flag.
    is_late: bool | None
    #: The end of the student's extension, if they have one.
    extension: datetime | None = None
    #: The files were uploaded, but never submitted for grading.
    is_draft: bool = False
    #: The due date that the LMS applies to this student, if the sheet has such a column.
    due_date: datetime | None = None


def compare_submission_times(
    first: datetime, second: datetime, settings: Deadlines
) -> float | None:
    """Return the seconds by which `first` is later than `second`; None if that is unknown.

    A naive time from a grade sheet has no seconds, so it equals a web API's aware time within the
    same minute. The two cannot be compared if the course has no time zone.
    """
    if bool(first.tzinfo) != bool(second.tzinfo):
        if not settings.zone:
            return None
        first, second = (time.replace(second=0, microsecond=0) for time in (first, second))
    return (settings.to_utc(first) - settings.to_utc(second)).total_seconds()


def merge_roster_times(
    stored: Mapping[str, LmsTimestamp],
    roster_times: Mapping[str, RosterTimes],
    imported_ids: Collection[str],
    settings: Deadlines,
    *,
    should_overrule_lms: bool,
    should_revoke_extensions: bool,
) -> tuple[dict[str, LmsTimestamp], set[str]]:
    """Return `stored` updated from `roster_times`, and the ids of the students who resubmitted.

    The mappings are keyed by student id. A row's submission time and flags are used only for
    `imported_ids`, and only if the row describes the imported submission and not a later one.

    With `should_overrule_lms`, the earliest due date in the sheet is taken for the class's due date
    and ignored, so that only overrides count as extensions. With `should_revoke_extensions`, a
    stored extension that the sheet no longer shows is removed.
    """
    due_dates = [times.due_date for times in roster_times.values() if times.due_date]
    ignored_due_date = (
        min(due_dates, key=settings.to_utc, default=None) if should_overrule_lms else None
    )
    merged, resubmitted_ids = dict(stored), set()
    for student_id, times in roster_times.items():
        timestamp = stored.get(student_id, LmsTimestamp(None, None, None))
        if student_id in imported_ids and times.submitted_at:
            imported_time = timestamp.submitted_at or times.submitted_at
            age = compare_submission_times(times.submitted_at, imported_time, settings)
            if age == 0:
                timestamp = replace(
                    timestamp,
                    submitted_at=imported_time,
                    is_late=times.is_late,
                    is_draft=times.is_draft,
                )
            elif age and age > 0:
                resubmitted_ids.add(student_id)
        due_date = None if times.due_date == ignored_due_date else times.due_date
        stored_extension = None if should_revoke_extensions else timestamp.extended_until
        extensions = filter(None, [times.extension or due_date, stored_extension])
        extended_until = max(extensions, key=settings.to_utc, default=None)
        if student_id in stored or extended_until:
            merged[student_id] = replace(timestamp, extended_until=extended_until)
    return merged, resubmitted_ids


def list_extended_students(
    timestamps: Mapping[str, LmsTimestamp], due_at: datetime | None, settings: Deadlines
) -> list[str]:
    """Return the sorted ids of the students whose LMS extension ends after `due_at` (in UTC)."""
    return sorted(
        student_id
        for student_id, timestamp in timestamps.items()
        if timestamp.extended_until
        and due_at
        and settings.to_utc_deadline(timestamp.extended_until) > due_at
    )
