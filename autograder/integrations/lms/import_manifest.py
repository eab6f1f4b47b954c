"""The record of each imported attempt: its files in `receipts.json`, its times in the gradebook.

`receipts.json` and `students.json` have the form `{"format": N, "students": {id: row}}`. They are
stored data, so the row types pin their JSON field names.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import msgspec

from autograder import files
from autograder.course import layout
from autograder.course.layout import Course, grant_group_access
from autograder.errors import UserError
from autograder.grades.deadlines.lms_timestamps import (
    LmsTimestamp,
    load_lms_timestamps,
    save_lms_timestamps,
)
from autograder.reporting.messages import lms as messages
from autograder.storage.database import Gradebook


@dataclass(frozen=True)
class ManifestEntry:
    """The attempt that was last imported for one student."""

    #: The submitter's primary key in the download; see `identity.make_key`.
    key: str
    #: The names of the attempt's files in the download.
    file_names: list[str]
    #: The digest of the files as they were imported.
    digest: str
    #: These three are copied from `LmsAttempt`.
    feedback_prefix: str
    serial_number: int
    modified_at: float
    timestamp: LmsTimestamp
    #: The last attempt that `pull` has seen, which a later import may have replaced; or empty.
    remote_id: str = ""


class _ManifestRow(msgspec.Struct, omit_defaults=True):
    """A row of `receipts.json`."""

    key: str
    file_names: list[str] = msgspec.field(name="names")
    digest: str
    feedback_prefix: str = msgspec.field(name="prefix")
    serial_number: int = msgspec.field(name="serial")
    modified_at: float = 0
    remote_id: str = ""


class _Format1ManifestRow(_ManifestRow, kw_only=True):
    """Format 1 also stored the times, which are now in the gradebook only."""

    submitted_at: datetime | None = msgspec.field(name="clock")
    file_timestamp: datetime | None = msgspec.field(name="stamp")
    is_late: bool | None = msgspec.field(name="late")


MANIFEST_FORMAT = 2
_ROW_TYPES: dict[int, type[_ManifestRow]] = {1: _Format1ManifestRow, MANIFEST_FORMAT: _ManifestRow}


class ImportManifest:
    """One assignment's entries by student id. Modify `entries`, then call `save`."""

    def __init__(self, gradebook: Gradebook, assignment: str) -> None:
        self._gradebook = gradebook
        self._assignment = assignment
        self._path = get_import_directory(gradebook.course, assignment) / "receipts.json"
        with gradebook.transaction() as db:
            self._timestamps = load_lms_timestamps(db, assignment)
        rows = load_student_file(self._path, _ROW_TYPES)
        self._loaded_entries = {
            student_id: self._to_entry(student_id, row) for student_id, row in rows.items()
        }
        self.entries = dict(self._loaded_entries)

    def save(self) -> None:
        """Store the timestamps in the gradebook, and rewrite the file if an entry has changed."""
        timestamps = dict(self._timestamps)
        for student_id, entry in self.entries.items():
            # An extension belongs to the student, so it survives a new attempt.
            stored = timestamps.get(student_id)
            extended_until = stored.extended_until if stored else None
            timestamps[student_id] = replace(entry.timestamp, extended_until=extended_until)
        # The gradebook is written first, since a format 1 file may hold the only copy of the times.
        with self._gradebook.transaction() as db:
            save_lms_timestamps(db, self._assignment, timestamps)
        if self.entries != self._loaded_entries:
            rows = {student_id: _to_row(entry) for student_id, entry in self.entries.items()}
            save_student_file(self._gradebook.course, self._path, MANIFEST_FORMAT, rows)

    def _to_entry(self, student_id: str, row: _ManifestRow) -> ManifestEntry:
        timestamp = self._timestamps.get(student_id, LmsTimestamp(None, None, None))
        if isinstance(row, _Format1ManifestRow):
            timestamp = replace(
                timestamp,
                submitted_at=row.submitted_at,
                file_timestamp=row.file_timestamp,
                is_late=row.is_late,
            )
        fields = {name: getattr(row, name) for name in _ManifestRow.__struct_fields__}
        return ManifestEntry(**fields, timestamp=timestamp)


def _to_row(entry: ManifestEntry) -> _ManifestRow:
    return _ManifestRow(**{name: getattr(entry, name) for name in _ManifestRow.__struct_fields__})


def get_import_directory(course: Course, assignment: str) -> Path:
    """Return the directory that holds the manifest and the replaced attempts of `assignment`."""
    return layout.ensure_state_directory(course) / "imports" / assignment


def load_student_file[Row](path: Path, row_types: Mapping[int, type[Row]]) -> dict[str, Row]:
    """Return the rows of the JSON file at `path` by student id; none if the file does not exist.

    `row_types` maps each supported format number to its row type. Raises `UserError` if the file is
    corrupt or has a later format.
    """
    if not path.exists():
        return {}
    try:
        document = json.loads(path.read_bytes())
        if document["format"] > max(row_types):
            raise UserError(messages.LATER_FORMAT.format(path=path))
        row_type = row_types[document["format"]]
        rows = document["students"].items()
        return {student_id: msgspec.convert(row, row_type) for student_id, row in rows}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(messages.CORRUPT_FILE.format(path=path, error=error)) from error


def save_student_file(
    course: Course, path: Path, format_number: int, rows: Mapping[str, msgspec.Struct]
) -> None:
    """Write `rows`, which are keyed by student id, to `path`, unless it already holds them."""
    students = {student_id: msgspec.to_builtins(rows[student_id]) for student_id in sorted(rows)}
    # Unlike msgspec's encoder, `json` accepts the surrogates in an undecodable directory name.
    contents = json.dumps({"format": format_number, "students": students}, indent=1).encode()
    if not path.exists() or path.read_bytes() != contents:
        path.parent.mkdir(parents=True, exist_ok=True)
        files.replace_file(path, contents)
        grant_group_access(course, path)
