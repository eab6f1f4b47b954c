"""Replace, correct or remove a submission that cannot be graded as it is.

Before a directory in `submitted/` is changed, it is copied to `.autograder/set-aside/`. Functions
return the path of that backup, relative to the course, and raise `UserError` without changing
anything if their input is unusable.
"""

import contextlib
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

import sqlalchemy as sa

from autograder import files
from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.course.clock import parse_datetime
from autograder.course.layout import grant_group_access
from autograder.errors import NeedsReviewError, UserError
from autograder.grades import groups
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.model.modules import SourceModule
from autograder.model.source import SourceNotebook
from autograder.model.spec import METADATA_FILENAMES, TIMESTAMP_FILENAME
from autograder.model.types import Files
from autograder.reporting.messages import formatting
from autograder.storage import structure
from autograder.storage.database import Gradebook, open_read_only
from autograder.storage.schema import ASSIGNMENT, SUBMISSION
from autograder.submission import loading
from autograder.submission.discovery import discover_notebooks, has_expected_filename
from autograder.submission.loading import load_submission
from autograder.submission.module_discovery import discover_modules, identify_module


def select_notebook_copy(assignment: Assignment, student_id: str, path: str) -> Path | None:
    """Keep the notebook or module at `path`, and remove its other copies with answers."""
    current_files = _read_current_files(assignment, student_id)
    unzipped_files = loading.expand_zip_files(current_files)
    if path not in unzipped_files:
        raise UserError(f"{student_id}'s submission no longer has {path}. Grade it again.")
    original = _identify_original(assignment, path, unzipped_files[path])
    other_paths = _find_copies(assignment, original, unzipped_files) - {path}
    return _replace_submission(assignment, student_id, _remove_files(current_files, other_paths))


def replace_notebook(
    assignment: Assignment, student_id: str, file_name: str, contents: bytes
) -> Path | None:
    """Replace the student's notebook or module with the upload `contents`, keeping the timestamp.

    Return None if the submission's directory had been deleted, so that there is no backup.
    """
    original = _identify_original(assignment, file_name, contents)
    current_files = _recover_timestamp(assignment, student_id)
    if current_files is None:
        current_files = _read_current_files(assignment, student_id)
    unzipped_files = loading.expand_zip_files(current_files)
    if isinstance(original, SourceModule):
        new_path = original.path
        old_paths = {
            path
            for path, data in unzipped_files.items()
            if identify_module(assignment.answer_modules, path, data) is original
        }
    else:
        new_path = original.file_name
        old_paths = {path for path in unzipped_files if has_expected_filename(path, original)}
        old_paths |= _find_copies(assignment, original, unzipped_files)
    kept_files = _remove_files(current_files, old_paths)
    return _replace_submission(assignment, student_id, kept_files | {new_path: contents})


def set_submission_time(assignment: Assignment, student_id: str, raw_time: str) -> Path:
    """Write `raw_time` to `timestamp.txt`. Its default time zone is the course's, or UTC."""
    course = assignment.course
    deadline_settings = load_deadline_settings(course)
    try:
        submitted_at = deadline_settings.to_utc(parse_datetime(raw_time, deadline_settings.zone))
    except (ValueError, OverflowError) as error:
        raise UserError(f"The time is {raw_time!r}, but {error}. Nothing was changed.") from None
    directory = _require_submission_directory(assignment, student_id)
    backup = _back_up_submission(assignment, student_id)
    files.replace_file(directory / TIMESTAMP_FILENAME, _format_timestamp(submitted_at))
    grant_group_access(course, directory)
    return backup


def select_group_submission(assignment: Assignment, student_id: str) -> Path:
    """Remove the other members' submissions, so that `student_id`'s counts for the group.

    Return the directory that contains their backups.
    """
    course = assignment.course
    _require_submission_directory(assignment, student_id)
    with open_read_only(course) as db:
        group = groups.resolve_groups(db, assignment).by_student.get(student_id)
    other_ids = set(group.member_ids if group else ()) & set(course.list_students(assignment.name))
    directories = {
        member_id: _require_submission_directory(assignment, member_id)
        for member_id in other_ids - {student_id}
    }
    if not directories:
        raise UserError(f"No other member of {student_id}'s group has a submission.")
    for member_id, directory in directories.items():
        backup = _back_up_submission(assignment, member_id)
        shutil.rmtree(directory)
    return backup.parents[1]


def count_as_missing(assignment: Assignment, student_id: str) -> None:
    """Remove the gradebook's entry for a student who has nothing in `submitted/`."""
    if student_id in assignment.course.list_students(assignment.name):
        raise UserError(f"{student_id} has a submission. Nothing was changed.")
    with Gradebook(assignment.course) as gradebook, gradebook.transaction() as db:
        structure.archive_submission(db, assignment.name, student_id)


def _recover_timestamp(assignment: Assignment, student_id: str) -> Files | None:
    """Return the timestamp file of a submission that only the gradebook has, or else None."""
    if os.path.lexists(assignment.course.get_submitted_directory(assignment.name, student_id)):
        return None
    query = sa.select(SUBMISSION.c.timestamp).select_from(SUBMISSION.join(ASSIGNMENT))
    query = query.where(ASSIGNMENT.c.name == assignment.name, SUBMISSION.c.student_id == student_id)
    with open_read_only(assignment.course) as db:
        row = db.execute(query).first()
    if row is None:
        return None
    return {TIMESTAMP_FILENAME: _format_timestamp(row.timestamp)} if row.timestamp else {}


def _format_timestamp(utc_time: datetime) -> bytes:
    return f"{utc_time.isoformat(sep=' ')} UTC".encode()


def _require_submission_directory(assignment: Assignment, student_id: str) -> Path:
    """Return the submission's directory. Raise `UserError` if it is missing or a symbolic link."""
    directory = assignment.course.get_submitted_directory(assignment.name, student_id)
    if student_id not in assignment.course.list_students(assignment.name) or directory.is_symlink():
        raise UserError(f"{directory} is not a submission directory, or is a symbolic link.")
    return directory


def _read_current_files(assignment: Assignment, student_id: str) -> Files:
    """Return the submission's files. If it exceeds the limits, return only its metadata files."""
    directory = _require_submission_directory(assignment, student_id)
    submission = load_submission(assignment.course, assignment.name, student_id)
    try:
        if submission.load_error and not submission.files:
            raise NeedsReviewError(submission.load_error)
        loading.expand_zip_files(submission.files)
    except NeedsReviewError as error:
        # With several notebooks, the others would be lost and score nothing.
        if len(assignment.source_notebooks) > 1:
            reason = formatting.format_submission_diagnostics(error.diagnostics)
            raise UserError(f"{reason} Correct {directory} manually.") from None
        metadata_paths = [
            directory / name for name in METADATA_FILENAMES if not (directory / name).is_symlink()
        ]
        return {path.name: path.read_bytes() for path in metadata_paths if path.is_file()}
    return submission.files


def _identify_original(
    assignment: Assignment, file_name: str, contents: bytes
) -> SourceNotebook | SourceModule:
    """Return the notebook or module that `contents` answers. Raise `UserError` if it is blank."""
    try:
        copies = discover_modules(assignment.answer_modules, {file_name: contents})
        for module, copy in copies.items():
            if not copy.repaired.is_blank:
                return module
        matches = discover_notebooks(assignment.source_notebooks, {file_name: contents})
    except NeedsReviewError as error:
        raise UserError(
            f"{formatting.format_submission_diagnostic(error.diagnostics[0])} Nothing was changed."
        ) from None
    for notebook, match in zip(assignment.source_notebooks, matches, strict=True):
        if match.path and not match.repaired.is_blank:
            return notebook
    raise UserError(f"{file_name} has no answers in it. Nothing was changed.")


def _find_copies(
    assignment: Assignment, original: SourceNotebook | SourceModule, unzipped_files: Files
) -> set[str]:
    """Return the paths in `unzipped_files` of the copies of `original` that have answers."""
    paths = set()
    for path, contents in unzipped_files.items():
        with contextlib.suppress(UserError):
            if _identify_original(assignment, path, contents) is original:
                paths.add(path)
    return paths


def _remove_files(current_files: Files, removed_paths: set[str]) -> Files:
    """Return `current_files` without `removed_paths`.

    An archive that contains a removed path becomes a directory of the same name.
    """
    unzipped_files = loading.expand_zip_files(current_files)
    extracted_archives = {
        name
        for name in unzipped_files
        if any(path.startswith(f"{name}/") for path in removed_paths)
    }

    def is_outside_kept_archives(path: str) -> bool:
        archives = [
            str(parent) for parent in PurePosixPath(path).parents if str(parent) in unzipped_files
        ]
        return extracted_archives.issuperset(archives)

    dropped_paths = removed_paths | extracted_archives
    return {
        path: data
        for path, data in unzipped_files.items()
        if path not in dropped_paths and is_outside_kept_archives(path)
    }


def _replace_submission(assignment: Assignment, student_id: str, contents: Files) -> Path | None:
    """Make `contents` the submission. Return the backup's path, or None if there is none."""
    directory = assignment.course.get_submitted_directory(assignment.name, student_id)
    backup = _back_up_submission(assignment, student_id) if directory.exists() else None
    files.replace_directory(directory, contents)
    grant_group_access(assignment.course, directory)
    return backup


def _back_up_submission(assignment: Assignment, student_id: str) -> Path:
    """Copy the submission to `set-aside/`. Return the copy's path, relative to the course."""
    course = assignment.course
    time_text = datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S.%f")
    backup = (
        layout.ensure_state_directory(course)
        / "set-aside"
        / assignment.name
        / student_id
        / time_text
    )
    shutil.copytree(
        course.get_submitted_directory(assignment.name, student_id), backup, symlinks=True
    )
    grant_group_access(course, backup)
    return backup.relative_to(course.root)
