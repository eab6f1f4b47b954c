"""The stages of an import: read the roster and the download, match students, and write files."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades import groups
from autograder.grades.deadlines import extensions, lms_timestamps
from autograder.grades.deadlines.lms_timestamps import (
    LmsTimestamp,
    RosterTimes,
    list_extended_students,
)
from autograder.grades.deadlines.settings import Deadlines, load_deadline_settings
from autograder.grades.groups import GroupMembership
from autograder.integrations.lms import download as downloads
from autograder.integrations.lms import identity, submission_writer, summary, systems
from autograder.integrations.lms import roster as rosters
from autograder.integrations.lms.download import DownloadListing, LmsDownload, open_download
from autograder.integrations.lms.identity import Person
from autograder.integrations.lms.import_manifest import ImportManifest
from autograder.integrations.lms.interface import Lms, LmsAttempt
from autograder.integrations.lms.results import (
    AmbiguousPerson,
    ImportResult,
    MissingTimes,
    SkippedFile,
    SkipReason,
    StudentImport,
)
from autograder.integrations.lms.roster import RosterRow, save_roster_times
from autograder.integrations.lms.student_matching import StudentMatch, StudentRegistry
from autograder.reporting.messages import lms as messages
from autograder.storage.database import Gradebook

#: Returns the attempts to import. It is called once the roster's students are registered.
type DownloadParser = Callable[[sa.Connection, StudentRegistry], LmsDownload]


@dataclass(frozen=True)
class RosterData:
    """The parsed roster; empty if none was given."""

    #: None unless the roster is a file.
    roster: rosters.Roster | None
    #: By line number.
    rows: dict[int, Person]
    #: By each person's primary key.
    times: Mapping[str, RosterTimes]
    #: Group names by line number; None if the roster does not define groups.
    groups: Mapping[int, str] | None

    @property
    def people(self) -> list[Person]:
        return rosters.list_distinct_people(self.rows)


@dataclass(frozen=True)
class _Registration:
    """The students whom the roster and the download refer to."""

    download: LmsDownload
    #: Parallel to `download.submitters`.
    submitter_matches: Sequence[StudentMatch]
    #: Parallel to `RosterData.people`.
    roster_matches: Sequence[StudentMatch]
    roster_rows: Sequence[RosterRow]
    #: Without test accounts that have never submitted.
    roster_ids: set[str]
    #: As in `ImportResult`.
    group_aliases: Mapping[str, str]


def import_submissions(
    assignment: Assignment,
    path: Path | None,
    roster_path: Path | None,
    group_heading: str | None = None,
    *,
    force: bool = False,
) -> ImportResult:
    """Import the download at `path`, the roster at `roster_path`, or both.

    `group_heading` names the roster's column of groups. With `force`, an older attempt replaces a
    newer one. Raises `UserError` if either file cannot be used.
    """
    roster_data = _load_roster_data(roster_path, assignment.name, group_heading)

    def save_times(gradebook: Gradebook, rows: Sequence[RosterRow]) -> None:
        if roster := roster_data.roster:
            name = assignment.name
            save_roster_times(gradebook, name, roster, rows, should_revoke_extensions=True)

    with _explain_locale_error(), open_download(path) as listing:
        parse_download = partial(_parse_download, assignment, path, listing, roster_data)
        result = run_import(assignment, roster_data, parse_download, save_times, force=force)
    return result if path else replace(result, lms=None)


def run_import(
    assignment: Assignment,
    roster_data: RosterData,
    parse_download: DownloadParser,
    save_times: Callable[[Gradebook, Sequence[RosterRow]], None],
    *,
    force: bool,
) -> ImportResult:
    """Register the students, write their attempts and store their times, under the lock.

    `save_times` is called with the roster's rows once the attempts are written.
    """
    course, name = assignment.course, assignment.name
    settings = load_deadline_settings(course)
    with _explain_locale_error(), layout.acquire_lock(course, name), Gradebook(course) as gradebook:
        manifest = ImportManifest(gradebook, name)
        # The transaction also prevents concurrent imports from assigning the same id.
        with gradebook.transaction() as db:
            registration = _register_students(db, assignment, roster_data, parse_download)
        writer = submission_writer.SubmissionWriter(
            assignment, settings, manifest.entries, force=force
        )
        attempt_lists = registration.download.attempts_by_submitter
        try:
            student_imports = [
                writer.import_attempts(match.student_id, attempts)
                for attempts, match in zip(
                    attempt_lists, registration.submitter_matches, strict=True
                )
                if match.student_id
            ]
        finally:
            manifest.save()
        save_times(gradebook, registration.roster_rows)
        with gradebook.transaction() as db:
            return _build_result(db, assignment, roster_data, registration, student_imports)


@contextlib.contextmanager
def _explain_locale_error() -> Iterator[None]:
    """Raise `UserError` if the block meets a file name that the locale cannot encode."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise UserError(messages.BAD_LOCALE.format(name=error.object)) from error


def _register_students(
    db: sa.Connection,
    assignment: Assignment,
    roster_data: RosterData,
    parse_download: DownloadParser,
) -> _Registration:
    """Give an id to everyone in the roster and in the download, and store their groups.

    The roster comes first, since its keys and groups resolve ambiguous file names.
    """
    name = assignment.name
    registry = StudentRegistry(assignment.course, db)
    group_names = (roster_data.groups or {}).values()
    aliases = registry.find_group_aliases(name, group_names, roster_data.people)
    registry.remove_assignment_keys(aliases, name)
    roster_matches = registry.register_records(roster_data.people)
    roster_rows = rosters.make_roster_rows(roster_data.rows, roster_matches)
    if roster_data.groups is not None:
        groups.save_memberships(db, name, _get_roster_memberships(roster_rows, roster_data.groups))

    download = parse_download(db, registry)
    submitter_matches = registry.register_records(download.submitters)
    groups.save_memberships(
        db, name, _get_download_memberships(db, name, download, submitter_matches)
    )
    alias_memberships = {alias: GroupMembership(group) for alias, group in aliases.items()}
    groups.save_memberships(db, name, alias_memberships)

    test_account_ids = {row.match.student_id for row in roster_rows if row.person.is_test_account}
    removed_ids = registry.remove_unless_used(
        test_account_ids - set(_list_student_ids(submitter_matches))
    )
    registry.save()
    roster_ids = set(_list_student_ids(roster_matches)) - removed_ids
    return _Registration(
        download, submitter_matches, roster_matches, roster_rows, roster_ids, aliases
    )


def _build_result(
    db: sa.Connection,
    assignment: Assignment,
    roster_data: RosterData,
    registration: _Registration,
    student_imports: Sequence[StudentImport],
) -> ImportResult:
    """Combine what the import did with the times and groups that the gradebook now holds."""
    download, roster = registration.download, roster_data.roster
    settings = load_deadline_settings(assignment.course)
    due_at, _ = extensions.resolve_due_date(db, assignment)
    timestamps = lms_timestamps.load_lms_timestamps(db, assignment.name)
    members = groups.load_group_members(db, assignment.name)
    submitter_ids = _list_student_ids(registration.submitter_matches)
    imported_timestamps = {
        student_id: timestamps[student_id]
        for student_id in submitter_ids
        if student_id in timestamps
    }
    unlisted_ids = [
        student_id for student_id in submitter_ids if student_id not in registration.roster_ids
    ]
    submitted_ids = groups.find_students_with_submission(db, assignment)
    roster_lms = roster.lms if roster else rosters.CLASS_LIST
    matches = *registration.roster_matches, *registration.submitter_matches
    return ImportResult(
        assignment=assignment.name,
        lms=download.lms,
        student_imports=student_imports,
        skipped_files=_collect_skipped_files(
            download, registration.submitter_matches, student_imports
        ),
        ambiguous_people=[
            *_list_ambiguous_people(roster_data.people, registration.roster_matches, roster_lms),
            *_list_ambiguous_people(
                download.submitters, registration.submitter_matches, download.lms
            ),
        ],
        matched_by_name=[match.student_id for match in matches if match.is_by_name],
        not_on_roster=unlisted_ids if roster else [],
        without_submission=sorted(registration.roster_ids - submitted_ids),
        missing_times=_count_missing_times(list(imported_timestamps.values()), settings),
        group_sizes=[len(member_ids) for member_ids in members.values() if len(member_ids) > 1],
        group_aliases=registration.group_aliases,
        unused_group_heading="" if members else _find_unused_group_heading(roster_data),
        with_extension=list_extended_students(timestamps, due_at, settings),
        with_draft=[
            student_id
            for student_id, timestamp in imported_timestamps.items()
            if timestamp.is_draft
        ],
    )


def _load_roster_data(path: Path | None, assignment: str, group_heading: str | None) -> RosterData:
    """Parse the people, times and groups in the roster at `path`, if there is one."""
    if path is None:
        return RosterData(None, {}, {}, None)
    roster = rosters.read_roster(path)
    rows = roster.parse_people(assignment)
    times = {}
    for line, person in rows.items():
        if row_times := roster.lms.parse_times(roster.sheet, line):
            times[person.keys[0]] = row_times
    return RosterData(roster, rows, times, roster.parse_groups(group_heading))


def _parse_download(
    assignment: Assignment,
    path: Path | None,
    listing: DownloadListing,
    roster_data: RosterData,
    db: sa.Connection,
    registry: StudentRegistry,
) -> LmsDownload:
    """Parse and validate the download at `path`, and copy each group's attempts to its members."""
    name = assignment.name
    download = downloads.parse_download(
        listing.entries,
        name,
        assignment.notebook_names,
        registry.is_known_key,
        assignment.module_paths,
    )
    known_groups = {
        group: {student_id: registry.get_person(student_id) for student_id in member_ids}
        for group, member_ids in groups.load_group_members(db, name).items()
    }
    download = downloads.distribute_group_attempts(
        download, known_groups, name, registry.is_known_key
    )
    if path:
        _validate_download(path, download, roster_data)
    attempt_lists = [
        _add_times(attempts, roster_data, listing) for attempts in download.attempts_by_submitter
    ]
    return replace(download, attempts_by_submitter=attempt_lists)


def _get_roster_memberships(
    roster_rows: Sequence[RosterRow], names: Mapping[int, str]
) -> dict[str, GroupMembership]:
    """Return each student's group, given `names` by line. Raises `UserError` if one has two."""
    memberships: dict[str, GroupMembership] = {}
    for row in roster_rows:
        student_id, name = row.match.student_id, names[row.line]
        previous_name = memberships[student_id].name if student_id in memberships else ""
        if previous_name and name and previous_name != name:
            raise UserError(
                messages.TWO_GROUPS.format(student=student_id, one=previous_name, other=name)
            )
        if student_id:
            memberships[student_id] = GroupMembership(name or previous_name)
    return memberships


def _get_download_memberships(
    db: sa.Connection,
    assignment: str,
    download: LmsDownload,
    submitter_matches: Sequence[StudentMatch],
) -> dict[str, GroupMembership]:
    """Return the groups that `download` gives to students who have none from a roster."""
    stored_memberships = groups.load_memberships(db, assignment)
    memberships = {}
    for attempts, match in zip(download.attempts_by_submitter, submitter_matches, strict=True):
        student_id, group = match.student_id, attempts[-1].group
        has_roster_group = (
            student_id in stored_memberships and not stored_memberships[student_id].from_download
        )
        if student_id and group is not None and not has_roster_group:
            memberships[student_id] = GroupMembership(group, from_download=True)
    return memberships


def _find_unused_group_heading(roster_data: RosterData) -> str:
    """Return the heading of a column that `--groups` could have named; or ""."""
    if roster_data.roster is None or roster_data.groups is not None:
        return ""
    column = roster_data.roster.sheet.find_column(*identity.GROUP_HEADINGS)
    return "" if column is None else roster_data.roster.sheet.header[column]


def _validate_download(path: Path, download: LmsDownload, roster_data: RosterData) -> None:
    """Raise `UserError` if `download` has no submissions, or does not belong with the roster."""
    if not download.attempts_by_submitter:
        titles = sorted(lms.title for lms in systems.list_download_systems())
        raise UserError(
            summary.format_unrecognized_download(path, titles, download.skipped_files, download.lms)
        )
    if roster_data.roster and roster_data.roster.lms is download.lms:
        download.lms.validate_download(
            roster_data.roster.sheet, roster_data.people, download.submitters
        )


def _add_times(
    attempts: list[LmsAttempt], roster_data: RosterData, listing: DownloadListing
) -> list[LmsAttempt]:
    """Add the files' modification time, and the roster's time if any, to the latest attempt."""
    *earlier, latest = attempts
    modification_times = [listing.modification_times[entry.name] for _, entry in latest.files]
    latest = replace(latest, modified_at=max(modification_times, default=0))
    if roster_times := roster_data.times.get(latest.person.keys[0]):
        latest = replace(
            latest, submitted_at=roster_times.submitted_at, is_late=roster_times.is_late
        )
    return [*earlier, latest]


def _list_student_ids(matches: Sequence[StudentMatch]) -> list[str]:
    return [match.student_id for match in matches if match.student_id]


def _list_ambiguous_people(
    people: Sequence[Person], matches: Sequence[StudentMatch], lms: Lms
) -> list[AmbiguousPerson]:
    pairs = zip(people, matches, strict=True)
    return [
        AmbiguousPerson(person, match.candidates, lms)
        for person, match in pairs
        if match.candidates
    ]


def _collect_skipped_files(
    download: LmsDownload,
    submitter_matches: Sequence[StudentMatch],
    student_imports: Sequence[StudentImport],
) -> list[SkippedFile]:
    """Return each skipped file once, whichever stage of the import skipped it."""
    skipped_files = list(download.skipped_files)
    for attempts, match in zip(download.attempts_by_submitter, submitter_matches, strict=True):
        if match.candidates:
            skipped_files.extend(
                submission_writer.skip_attempts(attempts, SkipReason.AMBIGUOUS_OWNER)
            )
    for student_import in student_imports:
        skipped_files.extend(student_import.skipped_files)
    # Each member of a group has a copy of its files.
    return list(dict.fromkeys(skipped_files))


def _count_missing_times(
    imported_timestamps: Sequence[LmsTimestamp], settings: Deadlines
) -> MissingTimes:
    """Count the `imported_timestamps` from which lateness cannot be computed."""
    late_flags = [
        timestamp.is_late for timestamp in imported_timestamps if not timestamp.submitted_at
    ]
    return MissingTimes(
        is_timezone_missing=any(
            timestamp.submitted_at and not settings.has_known_timezone(timestamp.submitted_at)
            for timestamp in imported_timestamps
        ),
        late_without_time_count=late_flags.count(True),
        unknown_count=late_flags.count(None),
    )
