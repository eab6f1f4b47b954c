"""Write each student's latest attempt to `submitted/`, with a backup of what it replaces."""

import contextlib
import errno
import io
import shutil
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from autograder import files
from autograder.course.assignment import Assignment
from autograder.course.layout import grant_group_access
from autograder.errors import NeedsReviewError
from autograder.grades.deadlines.lms_timestamps import LmsTimestamp, compare_submission_times
from autograder.grades.deadlines.settings import Deadlines
from autograder.integrations.lms import import_manifest, summary
from autograder.integrations.lms.identity import USER_CHOSEN_KINDS
from autograder.integrations.lms.import_manifest import ManifestEntry
from autograder.integrations.lms.interface import LmsAttempt
from autograder.integrations.lms.module_files import is_file_superseded, is_module_file
from autograder.integrations.lms.results import ImportAction, SkippedFile, SkipReason, StudentImport
from autograder.model.digest import compute_digest
from autograder.model.spec import METADATA_FILENAMES, TIMESTAMP_FILENAME
from autograder.model.types import Files
from autograder.submission import loading
from autograder.submission.archive import READ_ERRORS, ArchiveEntry

#: No test reads these, so uploading one later does not make the submission late.
_DOCUMENT_SUFFIXES = (".pdf", ".html", ".htm", ".doc", ".docx", ".odt", ".png", ".jpg", ".jpeg")

_BAD_NAME_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST)
#: The resolution of the modification times in a zip.
_ZIP_TIME_RESOLUTION_SECONDS = 2


class NotDownloadedError(OSError):
    """Raised by the `read` of a file that `pull` has failed to download."""


class _SkipAttemptError(Exception):
    """An attempt cannot be imported, for `reason`."""

    def __init__(self, reason: SkipReason) -> None:
        self.reason = reason


class SubmissionWriter:
    """Writes one assignment's attempts to `submitted/`, and updates `manifest_entries` in place."""

    def __init__(
        self,
        assignment: Assignment,
        settings: Deadlines,
        manifest_entries: dict[str, ManifestEntry],
        *,
        force: bool,
    ):
        """With `force`, an older attempt replaces a newer one."""
        self._force = force
        self._course = assignment.course
        self._assignment = assignment.name
        self._notebook_count = len(assignment.notebook_names)
        self._module_paths = assignment.module_paths
        self._settings = settings
        self._manifest_entries = manifest_entries

    def import_attempts(self, student_id: str, attempts: Sequence[LmsAttempt]) -> StudentImport:
        """Write a student's combined `attempts`, unless a later one is already imported."""
        *earlier, latest = attempts
        target = self._course.get_submitted_directory(self._assignment, student_id)
        previous = self._manifest_entries.get(student_id) if target.exists() else None
        if previous and not self._force and self._compare_age(latest, previous) < 0:
            self._record_as_seen(student_id, latest)
            return StudentImport(
                student_id,
                ImportAction.KEPT_LATER,
                skip_attempts(attempts, SkipReason.EARLIER_ATTEMPT),
            )
        if target.is_symlink() or target.parent.is_symlink():
            skipped_files = skip_attempts(attempts, SkipReason.TARGET_IS_LINK, target)
            return StudentImport(student_id, ImportAction.SKIPPED, skipped_files)
        try:
            if earlier and not all(attempt.submitted_at for attempt in attempts):
                raise _SkipAttemptError(SkipReason.ORDER_UNKNOWN)
            combined, superseded = combine_attempts(
                attempts, self._notebook_count, self._module_paths
            )
            action, backup = self._update_directory(student_id, target, combined, previous)
        except _SkipAttemptError as error:
            if not target.exists():
                self._write_placeholder(student_id, target, latest, error.reason)
            elif error.reason is SkipReason.OLDER_FILES or (
                previous and self._has_older_files(student_id, latest, None, previous)
            ):
                self._record_as_seen(student_id, latest)
            return StudentImport(
                student_id, ImportAction.SKIPPED, skip_attempts(attempts, error.reason)
            )
        skipped_files = [
            SkippedFile(entry.name, SkipReason.EARLIER_ATTEMPT) for entry in superseded
        ]
        is_combined = len(combined.files) > len(latest.files)
        submitted_at = combined.submitted_at
        return StudentImport(
            student_id, action, skipped_files, backup, len(attempts), submitted_at, is_combined
        )

    def _write_placeholder(
        self, student_id: str, target: Path, attempt: LmsAttempt, reason: SkipReason
    ) -> None:
        """Write `reason` to `target`, so that the student needs review, and is not missing."""
        contents = {"not-imported.txt": summary.format_not_imported_note(reason).encode()}
        self._write_directory(target, contents)
        # An entry for the files of a deleted directory would mark the placeholder as up to date.
        self._manifest_entries.pop(student_id, None)
        if attempt.remote_id and reason is not SkipReason.NOT_DOWNLOADED:
            # Another pull would fail again. With an entry, `push` accepts files that staff supply.
            entry = self._make_manifest_entry(attempt, contents, None)
            timestamp = replace(entry.timestamp, file_timestamp=None)
            self._manifest_entries[student_id] = replace(entry, modified_at=0, timestamp=timestamp)

    def _record_as_seen(self, student_id: str, attempt: LmsAttempt) -> None:
        """Record that the imported files supersede `attempt`, so that it is not pulled again."""
        if attempt.remote_id:
            entry = self._manifest_entries[student_id]
            self._manifest_entries[student_id] = replace(entry, remote_id=attempt.remote_id)

    def _update_directory(
        self, student_id: str, target: Path, attempt: LmsAttempt, previous: ManifestEntry | None
    ) -> tuple[ImportAction, Path | None]:
        """Update `target` and its manifest entry. Return the action, and the path of any backup."""
        contents = _read_attempt_files(attempt)
        manifest_entry = self._make_manifest_entry(attempt, contents, previous)
        existing_files = self._load_files_to_extend(student_id, attempt, previous)
        should_keep_time = previous and existing_files and has_only_documents(attempt)
        # Compare with the manifest, not the directory, so that a TA's corrections are kept.
        is_same_content = previous and previous.digest == manifest_entry.digest
        if (
            previous
            and is_same_content
            and (should_keep_time or self._compare_age(attempt, previous) == 0)
        ):
            timestamp = self._merge_timestamps(
                student_id, previous.timestamp, manifest_entry.timestamp
            )
            self._manifest_entries[student_id] = replace(
                manifest_entry,
                file_names=previous.file_names,
                modified_at=previous.modified_at,
                timestamp=timestamp,
            )
            return ImportAction.UNCHANGED, None

        contents = existing_files | contents
        if previous and should_keep_time:
            manifest_entry = replace(manifest_entry, timestamp=previous.timestamp)
        elif manifest_entry.timestamp.file_timestamp:
            contents[TIMESTAMP_FILENAME] = f"{manifest_entry.timestamp.file_timestamp} UTC".encode()
        action, backup = ImportAction.NEW, None
        if target.exists():
            if (
                loading.load_submission(self._course, self._assignment, student_id).files
                == contents
            ):
                action = ImportAction.UNCHANGED
            elif previous and self._has_older_files(student_id, attempt, contents, previous):
                raise _SkipAttemptError(SkipReason.OLDER_FILES)
            else:
                action, backup = ImportAction.REPLACED, self._back_up_directory(student_id, target)
        if action is not ImportAction.UNCHANGED:
            self._write_directory(target, contents)
        self._manifest_entries[student_id] = manifest_entry
        return action, backup

    def _load_files_to_extend(
        self, student_id: str, attempt: LmsAttempt, previous: ManifestEntry | None
    ) -> Files:
        """Return the imported files that remain, since `attempt` lacks a notebook or a module."""
        if not (previous and attempt.raw_timestamp):
            return {}
        has_notebooks = count_notebooks(attempt) >= self._notebook_count
        if has_notebooks and not self._module_paths:
            return {}
        existing_files = loading.load_submission(self._course, self._assignment, student_id).files
        has_answers = any(
            loading.is_submission_filename(path) or is_module_file(path, self._module_paths)
            for path in existing_files
        )
        new_paths = [path for path, _ in attempt.files]
        return {
            path: data
            for path, data in (existing_files.items() if has_answers else ())
            if not is_file_superseded(
                path, new_paths, self._module_paths, has_notebooks=has_notebooks
            )
        }

    def _compare_age(self, attempt: LmsAttempt, manifest_entry: ManifestEntry) -> float:
        """Return a negative number if `attempt` is older, positive if newer, and otherwise 0."""
        if attempt.submitted_at and (imported_time := manifest_entry.timestamp.submitted_at):
            age = compare_submission_times(attempt.submitted_at, imported_time, self._settings)
            if age is not None:
                return age
        if attempt.serial_number and manifest_entry.serial_number:
            return attempt.serial_number - manifest_entry.serial_number
        return 0

    def _has_older_files(
        self, student_id: str, attempt: LmsAttempt, contents: Files | None, previous: ManifestEntry
    ) -> bool:
        """Return whether `attempt` predates the files of `previous`, or `contents` equals a backup.

        This applies only without `force`, and only if `_compare_age` cannot order the two.
        `contents` is None if the files of `attempt` cannot be read.
        """
        if self._force or self._compare_age(attempt, previous):
            return False
        # What the LMS has now cannot be older than a download from it.
        if attempt.remote_id and previous.key.partition(":")[0] not in USER_CHOSEN_KINDS:
            return False
        if (
            attempt.modified_at
            and attempt.modified_at < previous.modified_at - _ZIP_TIME_RESOLUTION_SECONDS
        ):
            return True
        if contents is None:
            return False
        for backup in self._get_backup_directory(student_id).glob("*/"):
            with contextlib.suppress(NeedsReviewError):
                backup_files = loading.read_directory(backup, ignore=())
                if backup_files | {TIMESTAMP_FILENAME: b""} == contents | {TIMESTAMP_FILENAME: b""}:
                    return True
        return False

    def _get_backup_directory(self, student_id: str) -> Path:
        return (
            import_manifest.get_import_directory(self._course, self._assignment)
            / "replaced"
            / student_id
        )

    def _make_manifest_entry(
        self, attempt: LmsAttempt, contents: Files, previous: ManifestEntry | None
    ) -> ManifestEntry:
        """Return the entry for `attempt`, whose feedback prefix defaults to that of `previous`."""
        submitted_at = attempt.submitted_at
        file_timestamp = (
            self._settings.to_utc(submitted_at)
            if submitted_at and self._settings.has_known_timezone(submitted_at)
            else None
        )
        previous_prefix = previous.feedback_prefix if previous else ""
        return ManifestEntry(
            key=attempt.person.keys[0],
            file_names=[entry.name for _, entry in attempt.files],
            digest=compute_digest(contents),
            feedback_prefix=attempt.feedback_prefix or previous_prefix,
            serial_number=attempt.serial_number,
            modified_at=attempt.modified_at,
            timestamp=LmsTimestamp(submitted_at, file_timestamp, attempt.is_late),
            remote_id=attempt.remote_id or (previous.remote_id if previous else ""),
        )

    def _merge_timestamps(
        self, student_id: str, stored: LmsTimestamp, new: LmsTimestamp
    ) -> LmsTimestamp:
        """Return `stored` with the values that `new` adds, for an attempt that is not rewritten."""
        file_timestamp = stored.file_timestamp
        if new.file_timestamp and not stored.submitted_at:
            # With a new gradebook, the directory still has the time that an earlier import wrote.
            time_in_file = loading.read_timestamp(self._course, self._assignment, student_id).time
            file_timestamp = new.file_timestamp if time_in_file == new.file_timestamp else None
        is_late = stored.is_late if new.is_late is None else new.is_late
        return replace(
            stored,
            submitted_at=stored.submitted_at or new.submitted_at,
            file_timestamp=file_timestamp,
            is_late=is_late,
        )

    def _back_up_directory(self, student_id: str, target: Path) -> Path:
        """Copy `target` to the next numbered backup, and return its path relative to the course."""
        backups = self._get_backup_directory(student_id)
        number = 1
        while (backups / str(number)).exists():
            number += 1
        backup = backups / str(number)
        shutil.copytree(target, backup, symlinks=True)
        grant_group_access(self._course, backup)
        return backup.relative_to(self._course.root)

    def _write_directory(self, target: Path, contents: Files) -> None:
        """Replace `target` with `contents`. Raises `_SkipAttemptError` for an invalid file name."""
        try:
            files.replace_directory(target, contents)
        except OSError as error:
            if error.errno in _BAD_NAME_ERRORS:
                raise _SkipAttemptError(SkipReason.INVALID_FILE_NAME) from error
            raise
        grant_group_access(self._course, target)


def combine_attempts(
    attempts: Sequence[LmsAttempt], required_count: int, module_paths: Collection[str] = ()
) -> tuple[LmsAttempt, list[ArchiveEntry]]:
    """Combine `attempts`, which are oldest first. Return the result and the superseded files.

    An attempt with notebooks is superseded entirely once later attempts have `required_count`
    notebooks. Any other attempt adds its files, unless a later file has the same name. So a
    notebook followed by a PDF keeps both, with the notebook's time. `is_file_superseded` decides
    for the copies of the answer modules `module_paths`.
    """
    *earlier, latest = attempts
    kept, superseded = [latest], []
    used_paths = {path.casefold() for path, _ in latest.files}
    notebook_count = count_notebooks(latest) if earlier else 0
    for attempt in reversed(earlier):
        has_notebooks = notebook_count >= required_count and count_notebooks(attempt) > 0
        kept_files = []
        for path, entry in attempt.files:
            if path.casefold() in used_paths or is_file_superseded(
                path, used_paths, module_paths, has_notebooks=has_notebooks
            ):
                superseded.append(entry)
            else:
                kept_files.append((path, entry))
        kept.append(replace(attempt, files=kept_files))
        used_paths.update(path.casefold() for path, _ in kept_files)
        notebook_count += count_notebooks(kept[-1])
    timed_attempt = next((attempt for attempt in kept if not has_only_documents(attempt)), latest)
    combined_files = [file for attempt in kept for file in attempt.files]
    return replace(timed_attempt, files=combined_files), superseded


def has_only_documents(attempt: LmsAttempt) -> bool:
    return all(path.lower().endswith(_DOCUMENT_SUFFIXES) for path, _ in attempt.files)


def count_notebooks(attempt: LmsAttempt) -> int:
    """Return the number of notebooks in `attempt`, including those inside zips."""
    return sum(_count_file_notebooks(path.lower(), entry) for path, entry in attempt.files)


def _count_file_notebooks(path: str, entry: ArchiveEntry) -> int:
    """Return the number of notebooks in one file. An unreadable or oversized zip counts as one."""
    if not path.endswith(".zip"):
        return int(".ipynb" in path)  # also "hw.ipynb.txt"
    if entry.size > loading.MAX_SUBMISSION_BYTES:
        return 1
    try:
        with zipfile.ZipFile(io.BytesIO(entry.read())) as zip_file:
            names = [name.lower() for name in zip_file.namelist()]
    except READ_ERRORS:
        return 1
    return sum(loading.is_submission_filename(name) and "checkpoint" not in name for name in names)


def skip_attempts(
    attempts: Sequence[LmsAttempt], reason: SkipReason, target: Path | None = None
) -> list[SkippedFile]:
    """Return every file of `attempts` as skipped for `reason`."""
    entries = [entry for attempt in attempts for _, entry in attempt.files]
    return [SkippedFile(entry.name, reason, target) for entry in entries]


def find_exceeded_limit(attempt: LmsAttempt) -> SkipReason | None:
    """Return the reason to skip `attempt` without reading it; None if it is within the limits."""
    if sum(entry.size for _, entry in attempt.files) > loading.MAX_SUBMISSION_BYTES:
        return SkipReason.TOO_LARGE
    return SkipReason.TOO_MANY_FILES if len(attempt.files) > loading.MAX_FILE_COUNT else None


def _read_attempt_files(attempt: LmsAttempt) -> Files:
    """Read the files of `attempt`, renaming duplicates and reserved names like `timestamp.txt`."""
    if reason := find_exceeded_limit(attempt):
        raise _SkipAttemptError(reason)
    contents: Files = {}
    path_counts: Counter[str] = Counter()
    for path, entry in attempt.files:
        if path.partition("/")[0].casefold() in METADATA_FILENAMES:
            path = f"student-{path}"
        path_counts[path.casefold()] += 1
        if (copy_number := path_counts[path.casefold()]) > 1:
            path = f"copy-{copy_number}/{path}"
        contents[path] = _read_entry(entry)
    return contents


def _read_entry(entry: ArchiveEntry) -> bytes:
    try:
        return entry.read()
    except NotDownloadedError as error:
        raise _SkipAttemptError(SkipReason.NOT_DOWNLOADED) from error
    except READ_ERRORS as error:
        raise _SkipAttemptError(
            SkipReason.ENCRYPTED if entry.is_encrypted else SkipReason.CORRUPT
        ) from error
