"""Download the attempts that are new, and pass them to the same stages as an imported zip.

Files are downloaded to a temporary directory before the assignment's lock is taken, so a slow site
never delays grading.
"""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from unicodedata import normalize

from autograder.errors import UserError
from autograder.grades.deadlines.extensions import resolve_due_date
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.integrations.lms import importing, submission_writer
from autograder.integrations.lms.api.connection import (
    LmsConnection,
    ProgressWrapper,
    fetch_roster,
    ignore_progress,
    is_attempt_imported,
    save_student_states,
)
from autograder.integrations.lms.api.interface import LmsApi, RemoteFile, RemoteStudent
from autograder.integrations.lms.api.transport import BatchFailures
from autograder.integrations.lms.download import LmsDownload
from autograder.integrations.lms.import_manifest import ImportManifest, ManifestEntry
from autograder.integrations.lms.interface import LmsAttempt
from autograder.integrations.lms.results import ImportResult
from autograder.integrations.lms.roster import RosterRow
from autograder.integrations.lms.submission_writer import NotDownloadedError
from autograder.reporting.messages import lms_api as messages
from autograder.storage.database import Gradebook
from autograder.submission.archive import ArchiveEntry

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class PullResult:
    """The result of `pull_submissions`. Sequences of strings hold student ids."""

    #: None if `only_new` was given and nothing was new.
    imported: ImportResult | None
    #: By student id, `RemoteAttempt.id` of each student whose latest attempt is in `submitted/`.
    attempt_ids: Mapping[str, str]
    #: Why each student's requests failed. The next pull repeats them.
    failures: Mapping[str, str]
    #: If not empty, why the remaining students were not requested.
    stop_reason: str = ""
    #: The number of attempts that were already imported, and so were not downloaded.
    current_count: int = 0
    excused: Sequence[str] = ()
    #: The students whose pulled submission no longer exists in the LMS.
    withdrawn: Sequence[str] = ()
    #: The LMS's due date, if the course has none for this assignment.
    unused_due_at: datetime | None = None

    @property
    def needs_review(self) -> bool:
        return bool(self.failures or (self.imported and self.imported.needs_review))

    def describe_stop(self) -> str:
        """Return the error message if the pull ended before its last student; otherwise ""."""
        return self.stop_reason and messages.PULL_STOPPED.format(reason=self.stop_reason)

    def raise_if_stopped(self) -> None:
        if self.stop_reason:
            raise UserError(self.describe_stop())


class _FileCache:
    """Downloads each file once, although every member of a group has a link to it."""

    def __init__(self, api: LmsApi, directory: Path) -> None:
        self._api = api
        self._directory = directory
        self._paths: dict[tuple[int | str, int], Path] = {}

    def read_file(self, file: RemoteFile) -> bytes:
        if file.inline_contents is not None:
            return file.inline_contents
        key = file.id or file.url, file.version
        if key not in self._paths:
            path = self._directory / str(len(self._paths))
            path.write_bytes(self._api.read_file(file))
            self._paths[key] = path
        return self._paths[key].read_bytes()


def pull_submissions(
    connection: LmsConnection,
    *,
    force: bool = False,
    only_new: bool = False,
    progress: ProgressWrapper = ignore_progress,
) -> PullResult:
    """Import the LMS's roster, groups, new attempts, deadlines and excusals.

    With `force`, every attempt is downloaded again, and replaces even a later import. With
    `only_new`, deadlines are read only for new attempts, and nothing is written if there are none.
    Raises `UserError` if the roster cannot be read. Later failures are part of the result.
    """
    api = connection.api
    roster = fetch_roster(connection, with_grades=False)
    current_ids = _find_current_attempts(
        connection, roster.get_matched_students(), roster.manifest_entries
    )
    # An ambiguous student is left to the roster's stage, which reports them.
    names = {
        student.user_id: match.student_id or student.person.proposed_id
        for student, match in zip(roster.students, roster.matches, strict=True)
        if not match.candidates
    }
    new_user_ids = {
        student.user_id
        for student, match in zip(roster.students, roster.matches, strict=True)
        if student.attempts
        and not match.candidates
        and (force or match.student_id not in current_ids)
    }
    if only_new and not new_user_ids:
        return PullResult(None, current_ids, {}, current_count=len(current_ids))

    students = {student.user_id: student for student in roster.students}
    requested_ids = [user_id for user_id in names if user_id in new_user_ids or not only_new]
    failures, loaded_ids = BatchFailures(), set()
    with tempfile.TemporaryDirectory(prefix="autograder-pull-") as directory:
        cache = _FileCache(api, Path(directory))
        for user_id in progress(requested_ids, len(requested_ids)):
            if failures.stop_reason:
                break
            with failures.capture_errors(names[user_id]):
                students[user_id] = api.load_deadline(connection.remote, students[user_id])
                if user_id in new_user_ids:
                    _download_attempts(connection, students[user_id], cache)
                loaded_ids.add(user_id)
        attempt_lists = [
            _convert_attempts(
                connection, student, cache.read_file if user_id in loaded_ids else _fail_to_read
            )
            for user_id, student in students.items()
            if user_id in new_user_ids
        ]
        imported, students_by_id = _run_import(
            connection, list(students.values()), attempt_lists, loaded_ids, force=force
        )
    return _build_result(
        connection, imported, students_by_id, failures, 0 if force else len(current_ids)
    )


def _find_current_attempts(
    connection: LmsConnection,
    students: Mapping[str, RemoteStudent],
    entries: Mapping[str, ManifestEntry],
) -> dict[str, str]:
    """Return the id of each latest attempt that is in `submitted/`. All keys are student ids."""
    assignment = connection.assignment
    return {
        student_id: student.attempts[-1].id
        for student_id, student in students.items()
        if is_attempt_imported(student, entries.get(student_id))
        and assignment.course.get_submitted_directory(assignment.name, student_id).exists()
    }


def _download_attempts(
    connection: LmsConnection, student: RemoteStudent, cache: _FileCache
) -> None:
    """Put the files that the import will read in `cache`. Superseded files are not among them."""
    attempts = _convert_attempts(connection, student, cache.read_file)
    notebook_count = len(connection.assignment.notebook_names)
    combined, _ = submission_writer.combine_attempts(
        attempts, notebook_count, connection.assignment.module_paths
    )
    if submission_writer.find_exceeded_limit(combined) is None:
        for _, entry in combined.files:
            entry.read()


def _fail_to_read(file: RemoteFile) -> bytes:
    raise NotDownloadedError(file.path)


def _convert_attempts(
    connection: LmsConnection, student: RemoteStudent, read_file: Callable[[RemoteFile], bytes]
) -> list[LmsAttempt]:
    """Return the attempts of `student` as those of a download, with files from `read_file`."""
    settings = load_deadline_settings(connection.assignment.course)
    attempts = []
    for attempt in student.attempts:
        files = []
        for file in attempt.files:
            path = sanitize_path(file.path)
            entry = ArchiveEntry(file.download_prefix + path, file.size, partial(read_file, file))
            files.append((path, entry))
        # The flag is the latest attempt's, and an earlier one may have been on time.
        is_early = student.due_at and attempt.submitted_at <= student.due_at
        is_late = student.is_late and (attempt is student.attempts[-1] or not is_early)
        converted = LmsAttempt(
            student.person,
            files,
            submitted_at=settings.to_local(settings.to_utc(attempt.submitted_at)),
            serial_number=attempt.serial_number,
            modified_at=attempt.submitted_at.timestamp(),
            is_late=is_late,
            feedback_prefix=attempt.feedback_prefix,
            remote_id=student.attempts[-1].id,
        )
        attempts.append(converted)
    return attempts


def sanitize_path(raw_path: str) -> str:
    """Return a student's `raw_path` as a relative path that stays inside their directory."""
    parts = re.split(r"[/\\]", _CONTROL_CHARACTER.sub("_", normalize("NFC", raw_path)))
    return "/".join(part for part in parts if part.strip(".")) or "file"


def _run_import(
    connection: LmsConnection,
    students: Sequence[RemoteStudent],
    attempt_lists: list[list[LmsAttempt]],
    deadline_user_ids: set[int],
    *,
    force: bool,
) -> tuple[ImportResult, dict[str, RemoteStudent]]:
    """Import the roster and `attempt_lists`. Return the result, and `students` by student id."""
    group_names = {index: student.group_name for index, student in enumerate(students)}
    roster_data = importing.RosterData(
        roster=None,
        rows={index: student.person for index, student in enumerate(students)},
        times={},
        groups=group_names if connection.remote.is_group_assignment else None,
    )
    students_by_id: dict[str, RemoteStudent] = {}

    def save_times(gradebook: Gradebook, rows: Sequence[RosterRow]) -> None:
        for row in rows:
            if row.match.student_id:
                students_by_id[row.match.student_id] = students[row.line]
        save_student_states(gradebook, connection, students_by_id, deadline_user_ids)

    download = LmsDownload(connection.api.lms, attempt_lists, [])
    result = importing.run_import(
        connection.assignment, roster_data, lambda *_: download, save_times, force=force
    )
    return result, students_by_id


def _build_result(
    connection: LmsConnection,
    imported: ImportResult,
    students: Mapping[str, RemoteStudent],
    failures: BatchFailures,
    current_count: int,
) -> PullResult:
    """Combine `imported` with what the gradebook now holds. `students` is keyed by student id."""
    assignment, remote_due_at = connection.assignment, connection.remote.due_at
    with Gradebook(assignment.course) as gradebook:
        entries = ImportManifest(gradebook, assignment.name).entries
        with gradebook.transaction() as db:
            due_at, _ = resolve_due_date(db, assignment)
    submitter_ids = set(assignment.course.list_students(assignment.name))
    settings = load_deadline_settings(assignment.course)
    return PullResult(
        imported,
        attempt_ids=_find_current_attempts(connection, students, entries),
        failures=failures.reasons,
        stop_reason=failures.stop_reason,
        current_count=current_count,
        excused=sorted(student_id for student_id, item in students.items() if item.is_excused),
        withdrawn=sorted(
            student_id
            for student_id in submitter_ids & students.keys() & entries.keys()
            if entries[student_id].remote_id and not students[student_id].attempts
        ),
        unused_due_at=(
            settings.to_local(settings.to_utc(remote_due_at))
            if remote_due_at and not due_at
            else None
        ),
    )
