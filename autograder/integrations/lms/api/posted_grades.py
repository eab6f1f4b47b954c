"""The record of the grades that `push` has posted, which tells them from a person's.

Each value is recorded before its request is sent, so a push that is killed or times out still
recognises it. The earlier values are dropped once the new one has been read back.
"""

import math
from collections.abc import Collection
from contextlib import AbstractContextManager

import msgspec

from autograder.course import layout
from autograder.integrations.lms import import_manifest
from autograder.integrations.lms.api.connection import LmsConnection
from autograder.integrations.lms.api.interface import GradeValue, RemoteGrade

POSTED_FORMAT = 1
#: Grades are posted with four decimals.
_TOLERANCE = 0.00005


class _PostedRow(msgspec.Struct):
    """A row of `posted-<id>.json`, under the LMS's user id. The field name is stored data."""

    values: list[GradeValue]


def is_same_grade(first: GradeValue | None, second: GradeValue | None) -> bool:
    if isinstance(first, float | int) and isinstance(second, float | int):
        return math.isclose(first, second, rel_tol=0, abs_tol=_TOLERANCE)
    return first == second


def lock_posting(connection: LmsConnection) -> AbstractContextManager[None]:
    """Return the lock that guards the record, and each read, write and read-back of one grade."""
    assignment = connection.assignment
    return layout.acquire_lock(assignment.course, f"{assignment.name}.push")


class PostedGrades:
    """A snapshot of one assignment's record. Create it under `lock_posting` to change it."""

    def __init__(self, connection: LmsConnection) -> None:
        self._course = connection.assignment.course
        directory = import_manifest.get_import_directory(self._course, connection.assignment.name)
        self._path = directory / f"posted-{connection.remote.id}.json"
        self._rows = import_manifest.load_student_file(self._path, {POSTED_FORMAT: _PostedRow})

    def can_replace(self, user_id: int, current: RemoteGrade) -> bool:
        """Return whether `current` is empty, the LMS's own for missing work, or from a push."""
        return (
            current.value is None
            or current.is_automatic
            or any(is_same_grade(value, current.value) for value in self._get_values(user_id))
        )

    def record_attempt(self, user_ids: Collection[int], value: GradeValue) -> None:
        """Record that `value` may be about to replace the grade of each of `user_ids`."""
        for user_id in user_ids:
            values = dict.fromkeys([*self._get_values(user_id), value])
            self._rows[str(user_id)] = _PostedRow(list(values))
        self._save()

    def record_confirmation(self, user_ids: Collection[int], value: GradeValue) -> None:
        """Record that the LMS holds `value` for each of `user_ids`."""
        self._rows |= {str(user_id): _PostedRow([value]) for user_id in user_ids}
        self._save()

    def _get_values(self, user_id: int) -> list[GradeValue]:
        row = self._rows.get(str(user_id))
        return row.values if row else []

    def _save(self) -> None:
        import_manifest.save_student_file(self._course, self._path, POSTED_FORMAT, self._rows)
