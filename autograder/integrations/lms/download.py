"""List the files of a class's download, detect its LMS, and group the files into attempts."""

import contextlib
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from autograder.errors import UserError
from autograder.integrations.lms import systems
from autograder.integrations.lms.identity import Person, is_course_wide_kind
from autograder.integrations.lms.interface import DownloadContext, Lms, LmsAttempt, MatchedFile
from autograder.integrations.lms.results import SkippedFile, SkipReason
from autograder.integrations.lms.systems import plain_directory
from autograder.model.words import split_casefolded_words
from autograder.reporting.messages import lms as messages
from autograder.submission import archive, loading
from autograder.submission.archive import ArchiveEntry, EntryRejection
from autograder.submission.loading import is_submission_filename
from autograder.tables import normalize_label

MAX_DOWNLOAD_BYTES = 20_000_000_000
MAX_DOWNLOAD_FILES = 200_000
#: A zip may always expand to 1 GB, and beyond that to this many times its size.
MAX_EXPANSION_RATIO = 100
MAX_NAME_LENGTH = 1000
_GB = 10**9
_IGNORED_WINDOWS_FILES = ("Thumbs.db", "desktop.ini")


class DownloadListing(NamedTuple):
    """The files of a download."""

    entries: list[ArchiveEntry]
    #: By entry name, in seconds since the epoch; 0 where a zip stores no valid time.
    modification_times: dict[str, float]


@contextlib.contextmanager
def open_download(path: Path | None) -> Iterator[DownloadListing]:
    """List the directory, zip or single notebook at `path`, sorted by name.

    The entries can be read only inside the `with` block. The listing is empty if `path` is None.
    Raises `UserError` if the download is unreadable or exceeds a limit.
    """
    if path is None:
        yield DownloadListing([], {})
    elif path.is_dir():
        entries = archive.iter_directory_entries(path, _IGNORED_WINDOWS_FILES)
        entries_with_times = ((entry, (path / entry.name).lstat().st_mtime) for entry in entries)
        yield _list_within_limits(path, entries_with_times, MAX_DOWNLOAD_BYTES)
    elif path.suffix.lower() == ".ipynb":
        entry = ArchiveEntry(path.name, path.stat().st_size, path.read_bytes)
        yield _list_within_limits(path, [(entry, path.stat().st_mtime)], MAX_DOWNLOAD_BYTES)
    else:
        with _open_zip(path) as zip_file:
            max_bytes = min(MAX_DOWNLOAD_BYTES, max(_GB, MAX_EXPANSION_RATIO * path.stat().st_size))
            entries = archive.iter_zip_entries(zip_file, _IGNORED_WINDOWS_FILES)
            times = map(_get_modification_time, zip_file.infolist())
            yield _list_within_limits(path, zip(entries, times, strict=True), max_bytes)


def _get_modification_time(member: zipfile.ZipInfo) -> float:
    """Return seconds since the epoch, or 0 for 1980, which programs write for an unknown time."""
    return time.mktime((*member.date_time, 0, 0, -1)) if member.date_time[0] > 1980 else 0


def _open_zip(path: Path) -> zipfile.ZipFile:
    """Open the zip at `path`. Raises `UserError` if it is too large or invalid."""
    if path.stat().st_size > MAX_DOWNLOAD_BYTES:
        raise UserError(
            messages.ZIP_TOO_LARGE.format(path=path, gigabytes=MAX_DOWNLOAD_BYTES // _GB)
        )
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise UserError(messages.NOT_A_ZIP.format(path=path, error=error)) from error


def _list_within_limits(
    path: Path, entries_with_times: Iterable[tuple[ArchiveEntry, float]], max_bytes: int
) -> DownloadListing:
    """List the files in `entries_with_times`, which pairs each with its modification time.

    Raises `UserError`, naming `path`, if they exceed `max_bytes` or `MAX_DOWNLOAD_FILES`.
    """
    entries = []
    modification_times = {}
    total_bytes = 0
    for entry, modified_at in entries_with_times:
        if entry.rejection is EntryRejection.DIRECTORY:
            continue
        entries.append(_normalize_entry_name(entry))
        modification_times[entries[-1].name] = modified_at
        # An oversized file is never read, so it must not make the whole download fail.
        if entry.size <= loading.MAX_SUBMISSION_BYTES:
            total_bytes += entry.size
        if len(entries) > MAX_DOWNLOAD_FILES:
            raise UserError(messages.TOO_MANY_FILES.format(path=path, limit=MAX_DOWNLOAD_FILES))
        if total_bytes > max_bytes:
            raise UserError(messages.EXPANDS_TOO_FAR.format(path=path, gigabytes=max_bytes / _GB))
    return DownloadListing(sorted(entries, key=lambda entry: entry.name), modification_times)


def _normalize_entry_name(entry: ArchiveEntry) -> ArchiveEntry:
    """Return `entry` with its name as valid NFC text; rejected if the name is too long."""
    name_bytes = entry.name.encode(errors="surrogateescape")
    name = normalize("NFC", name_bytes.decode(errors="replace"))
    if len(name) > MAX_NAME_LENGTH:
        return replace(entry, name=name, rejection=EntryRejection.NAME_TOO_LONG)
    return entry if name == entry.name else replace(entry, name=name)


@dataclass(frozen=True)
class LmsDownload:
    """A download whose files have been grouped into attempts."""

    lms: Lms
    #: One list for each submitter, oldest first if the times can be parsed.
    attempts_by_submitter: list[list[LmsAttempt]]
    #: The files that belong to no attempt.
    skipped_files: list[SkippedFile]

    @property
    def submitters(self) -> list[Person]:
        """Each submitter, as their latest attempt describes them."""
        return [attempts[-1].person for attempts in self.attempts_by_submitter]


def parse_download(
    entries: Sequence[ArchiveEntry],
    assignment: str,
    notebook_names: Collection[str],
    is_known_key: Callable[[str], bool],
    module_paths: Collection[str] = (),
) -> LmsDownload:
    """Detect the LMS, and put each of `entries` into an attempt or into `skipped_files`.

    The other parameters are as in `DownloadContext`.
    """
    readable = [entry for entry in entries if not entry.rejection]
    lms, files = _detect_lms(readable)
    context = DownloadContext(readable, assignment, notebook_names, is_known_key, module_paths)
    attempts_by_submitter = _group_by_submitter(lms.parse_attempts(files, context))
    return LmsDownload(
        lms, attempts_by_submitter, _list_unused_files(entries, attempts_by_submitter, lms)
    )


def distribute_group_attempts(
    download: LmsDownload,
    groups: Mapping[str, Mapping[str, Person]],
    assignment: str,
    is_known_key: Callable[[str], bool],
) -> LmsDownload:
    """Return `download` with each group's attempts copied to each of its members.

    `groups` maps a group name to its members by student id. An LMS drops spaces and punctuation
    from the name, so those are compared only between groups that differ in nothing else.
    """
    names_by_label = defaultdict(list)
    for name in groups:
        names_by_label[normalize_label(name)].append(name)
    attempts_by_submitter = []
    for attempts in download.attempts_by_submitter:
        submitter = attempts[-1].person
        submitter_name = submitter.name or submitter.proposed_id
        matching_names = names_by_label.get(normalize_label(submitter_name), [])
        if len(matching_names) > 1:
            matching_names = [
                name
                for name in matching_names
                if split_casefolded_words(name) == split_casefolded_words(submitter_name)
            ]
        is_student = is_known_key(submitter.keys[0]) and is_course_wide_kind(
            submitter.keys[0].partition(":")[0]
        )
        if len(matching_names) != 1 or is_student:
            attempts_by_submitter.append(attempts)
            continue
        for student_id, member in groups[matching_names[0]].items():
            assign = download.lms.assign_to_member
            attempts_by_submitter.append(
                [assign(attempt, student_id, member, assignment) for attempt in attempts]
            )
    return replace(download, attempts_by_submitter=attempts_by_submitter)


def _detect_lms(entries: Sequence[ArchiveEntry]) -> tuple[Lms, list[MatchedFile]]:
    """Return the LMS whose pattern matches the most `entries`, and the matched files."""
    file_names = {entry.parts[-1] for entry in entries if entry.parts}
    candidates = [
        lms
        for lms in systems.list_download_systems()
        if not lms.index_file or lms.index_file in file_names
    ]
    files_by_lms: dict[Lms, list[MatchedFile]] = defaultdict(list)
    other_submission_count = 0
    for entry in entries:
        if result := _match_entry(entry, candidates):
            lms, file = result
            files_by_lms[lms].append(file)
        elif is_submission_filename(entry.name):
            other_submission_count += 1
    if not files_by_lms:
        return plain_directory.LMS, []
    best_lms = max(files_by_lms, key=lambda lms: len(files_by_lms[lms]))
    if best_lms.is_pattern_ambiguous and len(files_by_lms[best_lms]) < other_submission_count:
        return plain_directory.LMS, []
    # A student's own file name can also match the pattern of another LMS.
    files = files_by_lms.pop(best_lms)
    for other_files in files_by_lms.values():
        for other_file in other_files:
            if result := _match_entry(other_file.entry, [best_lms]):
                files.append(result[1])
    return best_lms, files


def _match_entry(entry: ArchiveEntry, candidates: Sequence[Lms]) -> tuple[Lms, MatchedFile] | None:
    """Match the outermost possible component of `entry`'s path, since students name the rest."""
    parts = entry.parts
    for depth, part in enumerate(parts):
        inner_parts = parts[depth + 1 :]
        for lms in candidates:
            if inner_parts and lms.is_pattern_ambiguous:
                continue
            if lms.pattern and (match := lms.pattern.fullmatch(part)):
                # A name made of dots would escape from the student's directory.
                path_parts = [
                    name for name in (match["file"], *inner_parts) if name and name.strip(".")
                ]
                return lms, MatchedFile(entry, match, "/".join(path_parts))
    return None


def _group_by_submitter(file_attempts: Iterable[LmsAttempt]) -> list[list[LmsAttempt]]:
    """Return the merged attempts of each primary key in `file_attempts`, oldest first."""
    by_key = defaultdict(list)
    for attempt in file_attempts:
        by_key[attempt.person.keys[0]].append(attempt)
    for attempts in by_key.values():
        _require_one_name([attempt.person for attempt in attempts])
    return [_merge_by_timestamp(attempts) for attempts in by_key.values()]


def _require_one_name(submitters: Sequence[Person]) -> None:
    """Raise `UserError` if one user number has two names: a file name was split wrongly."""
    names = sorted({submitter.name for submitter in submitters if submitter.name})
    number = submitters[0].get_key_value("lms")
    if number and len({tuple(split_casefolded_words(name)) for name in names}) > 1:
        message = messages.ONE_NUMBER_TWO_NAMES.format(number=number, one=names[0], other=names[-1])
        raise UserError(message)


def _merge_by_timestamp(file_attempts: Sequence[LmsAttempt]) -> list[LmsAttempt]:
    """Merge one submitter's single-file attempts into whole attempts, oldest first."""
    by_time = defaultdict(list)
    for attempt in file_attempts:
        by_time[attempt.raw_timestamp].append(attempt)
    attempts = []
    for same_time_attempts in by_time.values():
        newest = max(same_time_attempts, key=lambda attempt: attempt.serial_number)
        files = [file for attempt in same_time_attempts for file in attempt.files]
        attempts.append(replace(newest, files=files))
    return sorted(
        attempts, key=lambda attempt: (attempt.submitted_at or datetime.min).replace(tzinfo=None)
    )


def _list_unused_files(
    entries: Sequence[ArchiveEntry], attempts_by_submitter: list[list[LmsAttempt]], lms: Lms
) -> list[SkippedFile]:
    """Return the `entries` that are in no attempt, each with the reason."""
    used_object_ids: set[int] = set()  # by identity, since a zip can hold one name twice
    for attempts in attempts_by_submitter:
        for attempt in attempts:
            used_object_ids.update(id(entry) for _, entry in attempt.files)
    return [
        SkippedFile(entry.name, entry.rejection or _get_skip_reason(entry, lms))
        for entry in entries
        if id(entry) not in used_object_ids
    ]


def _get_skip_reason(entry: ArchiveEntry, lms: Lms) -> SkipReason:
    if lms.is_metadata_file(entry):
        return SkipReason.LMS_METADATA
    return SkipReason.NOT_NAMED_BY_LMS if lms.pattern else SkipReason.NOT_NAMED_FOR_STUDENT
