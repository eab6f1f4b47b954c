"""Load a student's directory in `submitted/`, and expand its zip files, within the size limits."""

import contextlib
import io
import zipfile
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from autograder.course import clock
from autograder.course.layout import Course
from autograder.errors import NeedsReviewError
from autograder.model.diagnostics import SubmissionCode, SubmissionDiagnostic, make_text_diagnostic
from autograder.model.spec import TIMESTAMP_FILENAME, Submission
from autograder.model.types import Files
from autograder.submission import archive
from autograder.submission.archive import ArchiveEntry, EntryRejection

MAX_SUBMISSION_BYTES = 200_000_000  # of a submission, with its zips expanded
MAX_FILE_COUNT = 20_000
MAX_ZIP_DEPTH = 3
_MAX_NAME_BYTES = 255  # NAME_MAX of common file systems
_MAX_TIMESTAMP_BYTES = 200

type EntryReader = Callable[[ArchiveEntry], bytes]


class SubmissionTimestamp(NamedTuple):
    """The parsed contents of a submission's `timestamp.txt`."""

    #: In UTC; None if the file is absent or cannot be read.
    time: datetime | None
    #: It is not in the exchange's format, so its meaning may depend on the course's time zone.
    is_handwritten: bool = False


def load_submission(course: Course, assignment: str, student_id: str) -> Submission:
    """Load the submission of `student_id` for `assignment`.

    Never raises for a problem with the student's files: the result then has a `load_error`.
    """
    return load_directory(
        course, course.get_submitted_directory(assignment, student_id), student_id
    )


def load_directory(
    course: Course, directory: Path, student_id: str, read_entry: EntryReader | None = None
) -> Submission:
    """Like `load_submission`, for any `directory`. `read_entry` is passed to `read_directory`."""
    try:
        files = read_directory(directory, course.coursedir.ignore, read_entry)
    except NeedsReviewError as review_error:
        return Submission(student_id, {}, load_error=review_error.diagnostics[0])
    except OSError as error:
        diagnostic = SubmissionDiagnostic(SubmissionCode.FILE_UNREADABLE, {"error": error.strerror})
        return Submission(student_id, {}, load_error=diagnostic)
    text = _decode_timestamp(files.get(TIMESTAMP_FILENAME, b""))
    try:
        return Submission(
            student_id, files, clock.parse_timestamp_file(course, text) if text else None
        )
    except (ValueError, OverflowError) as error:
        cause = make_text_diagnostic(f"It says {text!r}, but {error}.")
        return Submission(
            student_id,
            files,
            load_error=SubmissionDiagnostic(SubmissionCode.BAD_TIMESTAMP, causes=(cause,)),
        )


def read_timestamp(course: Course, assignment: str, student_id: str) -> SubmissionTimestamp:
    """Return the timestamp that `load_submission` would find, without reading the other files."""
    path = course.get_submitted_directory(assignment, student_id) / TIMESTAMP_FILENAME
    try:
        if path.is_symlink() or not path.is_file():
            return SubmissionTimestamp(None)
        with path.open("rb") as file:
            text = _decode_timestamp(file.read(_MAX_TIMESTAMP_BYTES))
        return SubmissionTimestamp(
            clock.parse_timestamp_file(course, text), clock.is_free_form_timestamp(text)
        )
    except OSError, ValueError, OverflowError:
        return SubmissionTimestamp(None)


def is_submission_filename(name: str) -> bool:
    """Return whether a file called `name` could be a whole submission."""
    return name.lower().endswith((".ipynb", ".zip"))


def _decode_timestamp(contents: bytes) -> str:
    return contents[:_MAX_TIMESTAMP_BYTES].decode("utf-8-sig", errors="replace").strip()


def read_directory(
    directory: Path, ignore: Sequence[str], read_entry: EntryReader | None = None
) -> Files:
    """Return the regular files below `directory`, except those whose names match `ignore`.

    `read_entry`, if given, reads each file in place of `ArchiveEntry.read`.
    Raises `NeedsReviewError` if `directory` is a symbolic link or exceeds the size limits.
    """
    if directory.is_symlink():
        raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.DIRECTORY_IS_SYMLINK))
    files: Files = {}
    total_bytes = entry_count = 0
    for entry in archive.iter_directory_entries(directory, tuple(ignore)):
        if entry.rejection is EntryRejection.IGNORED:
            continue
        total_bytes += entry.size
        entry_count += 1
        _check_limits(total_bytes, entry_count)
        if not entry.rejection:
            files[entry.name] = read_entry(entry) if read_entry else entry.read()
    return files


def expand_zip_files(files: Files) -> Files:
    """Return `files` and the contents of each zip file, in a directory named after that file.

    Raises `NeedsReviewError` if the result exceeds the size limits or `MAX_ZIP_DEPTH`.
    """
    all_files = dict(files)
    total_bytes = sum(len(contents) for contents in files.values())
    zip_files = _select_zip_files(files)
    for _ in range(MAX_ZIP_DEPTH):
        unpacked: Files = {}
        for name, contents in zip_files.items():
            # A corrupt zip stays an ordinary file, and is listed if no notebook is found.
            with contextlib.suppress(*archive.READ_ERRORS), _open_zip(contents) as entries:
                total_bytes += sum(entry.size for entry in entries)
                _check_limits(total_bytes, len(all_files) + len(unpacked) + len(entries))
                for entry in entries:
                    unpacked["/".join([name, *entry.parts])] = entry.read()
        all_files |= unpacked
        zip_files = _select_zip_files(unpacked)
    if zip_files:
        raise NeedsReviewError(
            SubmissionDiagnostic(SubmissionCode.ZIPS_TOO_DEEP, {"limit": MAX_ZIP_DEPTH})
        )
    return all_files


def _select_zip_files(files: Files) -> Files:
    return {name: contents for name, contents in files.items() if name.lower().endswith(".zip")}


@contextlib.contextmanager
def _open_zip(contents: bytes) -> Iterator[list[ArchiveEntry]]:
    """Open the zip file `contents`, and yield the entries that may be extracted."""
    # Opening a zip builds an object for every entry, so their signatures are counted first. Ten
    # times the limit leaves room for ignored files.
    _check_limits(len(contents), contents.count(b"PK\1\2") // 10)
    with zipfile.ZipFile(io.BytesIO(contents)) as zip_file:
        yield [entry for entry in archive.iter_zip_entries(zip_file) if _is_extractable(entry)]


def _is_extractable(entry: ArchiveEntry) -> bool:
    return not entry.rejection and all(
        len(part.encode()) <= _MAX_NAME_BYTES for part in entry.parts
    )


def _check_limits(total_bytes: int, file_count: int) -> None:
    """Raise `NeedsReviewError` beyond `MAX_SUBMISSION_BYTES` or `MAX_FILE_COUNT`."""
    if total_bytes > MAX_SUBMISSION_BYTES:
        raise NeedsReviewError(
            SubmissionDiagnostic(SubmissionCode.TOO_LARGE, {"limit": MAX_SUBMISSION_BYTES // 10**6})
        )
    if file_count > MAX_FILE_COUNT:
        raise NeedsReviewError(
            SubmissionDiagnostic(SubmissionCode.TOO_MANY_FILES, {"limit": MAX_FILE_COUNT})
        )
