"""Resolve an assignment's due date, and each student's extended deadline.

The due date and the extensions can be set both in `nbgrader_config.py` and in the gradebook. The
value that changed last takes precedence, and removing a setting restores the value that it
replaced. To detect which one changed, `APPLIED_DEADLINE` records what the settings last wrote.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.deadlines.allowances import Allowance, StudentLookup
from autograder.grades.deadlines.lms_timestamps import LmsTimestamp
from autograder.grades.deadlines.settings import DAY, load_deadline_settings
from autograder.storage.database import select_rows
from autograder.storage.schema import APPLIED_DEADLINE, ASSIGNMENT, SUBMISSION

_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Extensions:
    """The extended deadlines of one assignment."""

    #: In UTC, by student id. Of several extensions, the latest applies.
    deadlines: dict[str, datetime]
    #: An error message for each configured extension that matches no single student.
    unmatched_errors: list[str]
    #: The SQL statements that store the configured extensions in nbgrader's table.
    statements: list[sa.Executable]


def resolve_due_date(
    db: sa.Connection, assignment: Assignment
) -> tuple[datetime | None, list[sa.Executable]]:
    """Return the effective due date in UTC, or None, and the SQL statements that store it."""
    configured = load_deadline_settings(assignment.course).get_configured_due_date(
        assignment.course, assignment.name
    )
    row = db.execute(ASSIGNMENT.select().filter_by(name=assignment.name)).first()
    if row is None:
        return configured, []
    configured_by_row = (
        {row.id: _ConfiguredValue(str(configured), configured)} if configured else {}
    )
    merged = _merge_settings(db, ASSIGNMENT.c.duedate, {row.id: row.duedate}, configured_by_row)
    return merged.values[row.id], merged.statements


def resolve_extensions(
    db: sa.Connection,
    assignment: Assignment,
    due_at: datetime | None,
    students: StudentLookup,
    rows: Mapping[str, Any],
    allowances: Sequence[Allowance],
    lms_timestamps: Mapping[str, LmsTimestamp],
) -> Extensions:
    """Combine the extensions in the settings, the gradebook, `allowances` and the LMS.

    `rows` holds the assignment's `SUBMISSION` rows by student id. Raises `UserError` if an
    extension names the assignment and `due_at` is None.
    """
    settings = load_deadline_settings(assignment.course)
    configured, unmatched_errors = _parse_configured_extensions(assignment, due_at, students)
    stored = {row.id: row.extension for row in rows.values()}
    configured_by_row = {
        rows[student_id].id: configured[student_id]
        for student_id in configured.keys() & rows.keys()
    }
    merged = _merge_settings(db, SUBMISSION.c.extension, stored, configured_by_row)

    applicable = [
        allowance
        for allowance in allowances
        if allowance.extension and allowance.applies_to(assignment.name)
    ]
    if due_at is None:
        if explicit := [allowance for allowance in applicable if allowance.assignment]:
            raise UserError(
                f"The extension on {explicit[0].location} is for {assignment.name}, which has no "
                "due date. Set c.Deadlines.due."
            )
        return Extensions({}, unmatched_errors, merged.statements)

    durations: dict[str, Any] = {
        student_id: setting.value for student_id, setting in configured.items()
    }
    durations |= {student_id: merged.values[row.id] for student_id, row in rows.items()}
    candidates = defaultdict(list)
    for student_id, duration in durations.items():
        if duration:
            candidates[student_id].append(due_at + duration)
    for allowance in applicable:
        location = f"The extension on {allowance.location}"
        candidates[allowance.student_id].append(
            settings.extend_deadline(due_at, allowance.extension, location)
        )
    for student_id, timestamp in lms_timestamps.items():
        if timestamp.extended_until:
            candidates[student_id].append(
                max(due_at, settings.to_utc_deadline(timestamp.extended_until))
            )
    deadlines = {
        student_id: max(student_deadlines) for student_id, student_deadlines in candidates.items()
    }
    return Extensions(deadlines, unmatched_errors, merged.statements)


def _parse_configured_extensions(
    assignment: Assignment, due_at: datetime | None, students: StudentLookup
) -> tuple[dict[str, _ConfiguredValue], list[str]]:
    """Return `c.Deadlines.extensions` by student id, and a message for each unknown student."""
    settings = load_deadline_settings(assignment.course)
    entries = settings.get_setting("extensions", assignment.course, assignment.name)
    if not entries:
        return {}, []
    if due_at is None:
        raise UserError(f"c.Deadlines.extensions names {assignment.name}, which has no due date.")
    location = f"c.Deadlines.extensions[{assignment.name!r}]"
    extensions, unmatched_errors = {}, []
    for alias, raw_value in entries.items():
        text = str(raw_value / DAY if isinstance(raw_value, timedelta) else raw_value)
        duration = settings.extend_deadline(due_at, raw_value, f"{location}[{alias!r}]") - due_at
        if student_id := students.find_student_id(str(alias)):
            extensions[student_id] = _ConfiguredValue(text, duration)
        else:
            unmatched_errors.append(students.describe_unknown_student(str(alias), location))
    return extensions, unmatched_errors


@dataclass(frozen=True)
class _ConfiguredValue:
    """A due date or an extension from `nbgrader_config.py`."""

    #: The text of the setting in `nbgrader_config.py`.
    raw_value: str
    value: datetime | timedelta


@dataclass(frozen=True)
class _MergeResult:
    """The result of `_merge_settings` for one column."""

    #: The effective value, by row id.
    values: dict[str, Any]
    #: The SQL statements that store `values`.
    statements: list[sa.Executable]


@dataclass(frozen=True)
class _AppliedSetting:
    """A row of `APPLIED_DEADLINE`: a setting, the value it wrote and the value it replaced."""

    raw_value: str
    written: Any
    replaced: Any


def _merge_settings(
    db: sa.Connection,
    column: sa.Column[Any],
    stored: Mapping[str, Any],
    configured: Mapping[str, _ConfiguredValue],
) -> _MergeResult:
    """Merge the `configured` and the `stored` values of `column`. Both are keyed by row id."""
    origin = _EPOCH if column is ASSIGNMENT.c.duedate else timedelta()
    applied = {
        row.id: _decode_applied(row, origin)
        for row in select_rows(db, APPLIED_DEADLINE)
        if row.id in stored
    }
    merged = _MergeResult(dict(stored), [])
    for row_id in applied.keys() | configured.keys():
        value, new_applied = _merge_value(
            stored[row_id], applied.get(row_id), configured.get(row_id)
        )
        merged.values[row_id] = value
        if value != stored[row_id]:
            merged.statements.append(
                column.table.update().filter_by(id=row_id).values({column: value})
            )
        if new_applied != applied.get(row_id):
            merged.statements.append(APPLIED_DEADLINE.delete().filter_by(id=row_id))
            if new_applied:
                merged.statements.append(
                    APPLIED_DEADLINE.insert().values(
                        id=row_id, **_encode_applied(new_applied, origin)
                    )
                )
    return merged


def _merge_value(
    stored: Any, last: _AppliedSetting | None, setting: _ConfiguredValue | None
) -> tuple[Any, _AppliedSetting | None]:
    """Return the effective value of one row, and the record that replaces `last`.

    A `stored` value that the settings did not write is kept until the text of `setting` changes.
    """
    is_manually_set = stored is not None and (last is None or stored != last.written)
    if is_manually_set and last and setting and setting.raw_value == last.raw_value:
        return stored, last
    replaced = last.replaced if last else None
    if is_manually_set:
        replaced = stored
    if setting is None:
        return replaced, None
    return setting.value, _AppliedSetting(setting.raw_value, setting.value, replaced)


def _decode_applied(row: Any, origin: datetime | timedelta) -> _AppliedSetting:
    """Decode `row`, whose values are stored as seconds since `origin`."""
    written, replaced = (
        None if seconds is None else origin + timedelta(seconds=seconds)
        for seconds in json.loads(row.seconds)
    )
    return _AppliedSetting(row.setting, written, replaced)


def _encode_applied(applied: _AppliedSetting, origin: datetime | timedelta) -> dict[str, str]:
    """Return the column values for `applied`; the inverse of `_decode_applied`."""
    seconds = [
        None if value is None else (value - origin).total_seconds()
        for value in (applied.written, applied.replaced)
    ]
    return {"setting": applied.raw_value, "seconds": json.dumps(seconds)}
