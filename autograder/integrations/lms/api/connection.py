"""Find an assignment on the configured site, and relate its students to the gradebook's."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.deadlines import lms_timestamps
from autograder.grades.deadlines.lms_excusals import save_lms_excusals
from autograder.grades.deadlines.lms_timestamps import RosterTimes
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.integrations.lms import grade_sheet
from autograder.integrations.lms.api import settings as site_settings
from autograder.integrations.lms.api.canvas import CanvasApi
from autograder.integrations.lms.api.interface import LmsApi, RemoteAssignment, RemoteStudent
from autograder.integrations.lms.api.moodle import MoodleApi
from autograder.integrations.lms.api.transport import SiteClient
from autograder.integrations.lms.import_manifest import ImportManifest, ManifestEntry
from autograder.integrations.lms.interface import GradeColumn
from autograder.integrations.lms.roster import remove_shared_keys
from autograder.integrations.lms.student_matching import StudentMatch, StudentRegistry
from autograder.reporting.messages import lms_api as messages
from autograder.storage.database import Gradebook
from autograder.submission.loading import is_submission_filename

_API_CLASSES: dict[str, type[LmsApi]] = {"Canvas": CanvasApi, "Moodle": MoodleApi}


class ProgressWrapper(Protocol):
    def __call__[T](self, items: Iterable[T], total: int) -> Iterable[T]:
        """Yield `items`, and report how many of `total` are done."""


def ignore_progress[T](items: Iterable[T], total: int) -> Iterable[T]:
    return items


@dataclass(frozen=True)
class LmsConnection:
    """An assignment of the course, and its counterpart in the LMS."""

    api: LmsApi
    assignment: Assignment
    remote: RemoteAssignment


@dataclass(frozen=True)
class RemoteRoster:
    """The LMS's students, matched to the course's without adding anyone to it."""

    students: Sequence[RemoteStudent]
    #: Parallel to `students`.
    matches: Sequence[StudentMatch]
    #: By student id.
    manifest_entries: Mapping[str, ManifestEntry]

    def get_matched_students(self) -> dict[str, RemoteStudent]:
        """Return the students who match one of the course's, by student id."""
        pairs = zip(self.students, self.matches, strict=True)
        return {match.student_id: student for student, match in pairs if match.student_id}


@contextlib.contextmanager
def open_connection(assignment: Assignment) -> Iterator[LmsConnection]:
    """Connect to the site in `c.LmsSite`, and find `assignment` there.

    Raises `UserError` if that fails, or if the LMS's assignment is anonymous or moderated.
    """
    settings = site_settings.load_site_settings(assignment.course)
    site = site_settings.parse_course_url(settings.course_url)
    client = SiteClient(site, site_settings.read_token(site.url), settings.timeout)
    with contextlib.closing(client):
        api = _API_CLASSES[site.title](client)
        remote = _select_assignment(assignment, settings, api.list_assignments())
        if remote.is_anonymous or remote.is_moderated:
            template = messages.ANONYMOUS if remote.is_anonymous else messages.MODERATED
            raise UserError(template.format(title=remote.title, lms=site.title))
        yield LmsConnection(api, assignment, api.load_policies(remote))


def _select_assignment(
    assignment: Assignment, settings: site_settings.LmsSite, candidates: Sequence[RemoteAssignment]
) -> RemoteAssignment:
    """Return the candidate that `settings` select, or else the only one named like `assignment`."""
    course = assignment.course
    try:
        selectors = {
            course.resolve_assignment_name(name): selector
            for name, selector in settings.assignments.items()
        }
    except UserError as error:
        raise UserError(f"c.LmsSite.assignments cannot be used. {error}") from None
    selector = selectors.get(assignment.name)
    if selector is None:
        columns = [GradeColumn(index, item.title, "") for index, item in enumerate(candidates)]
        matching_columns = grade_sheet.match_assignment_name(columns, assignment.name)
        # "ps1" must not take the LMS's "PS1 extra" from the course's "ps1-extra".
        taken_columns = {
            column
            for name in course.list_assignments()
            if len(name) > len(assignment.name)
            for column in grade_sheet.match_assignment_name(columns, name)
        }
        matching = [
            candidates[column.index] for column in matching_columns if column not in taken_columns
        ]
    else:
        matching = [
            item for item in candidates if str(selector) in (str(item.page_id), item.title.strip())
        ]
    if len(matching) == 1:
        return matching[0]
    titles = [f"{item.page_id} {item.title!r}" for item in matching or candidates]
    template = messages.SEVERAL_ASSIGNMENTS if matching else messages.NO_ASSIGNMENT
    raise UserError(
        template.format(
            selector=selector or assignment.name,
            name=assignment.name,
            titles=", ".join(titles) or "none",
        )
    )


def fetch_roster(connection: LmsConnection, *, with_grades: bool) -> RemoteRoster:
    """Return the students in the LMS. Raises `UserError` if there are none."""
    assignment = connection.assignment
    students = connection.api.list_students(connection.remote, with_grades=with_grades)
    if not students:
        raise UserError(messages.NO_STUDENTS.format(title=connection.remote.title))
    people = remove_shared_keys({index: item.person for index, item in enumerate(students)})
    students = [replace(item, person=people[index]) for index, item in enumerate(students)]
    with Gradebook(assignment.course) as gradebook:
        entries = ImportManifest(gradebook, assignment.name).entries
        with gradebook.transaction() as db:
            registry = StudentRegistry(assignment.course, db)
    return RemoteRoster(students, registry.match_records(list(people.values())), entries)


def is_attempt_imported(student: RemoteStudent, entry: ManifestEntry | None) -> bool:
    """Return whether `entry` is known to be for the latest attempt of `student`."""
    if not (entry and student.attempts):
        return False
    latest = student.attempts[-1]
    if entry.remote_id:
        return entry.remote_id == latest.id
    # Canvas's download has the files' numbers, but not the notebook of an earlier attempt.
    return (
        bool(entry.serial_number)
        and entry.serial_number == latest.serial_number
        and entry.timestamp.submitted_at in (None, latest.submitted_at)
        and any(is_submission_filename(file.path) for file in latest.files)
    )


def save_student_states(
    gradebook: Gradebook,
    connection: LmsConnection,
    students: Mapping[str, RemoteStudent],
    deadline_user_ids: Collection[int],
) -> None:
    """Store the excusals of `students`, which is keyed by student id, and their deadlines.

    `deadline_user_ids` are the users for whom `load_deadline` has succeeded.
    """
    course, name = connection.assignment.course, connection.assignment.name
    settings = load_deadline_settings(course)
    should_overrule_lms = settings.get_setting("overrule_lms", course, name)
    entries = ImportManifest(gradebook, name).entries
    times, imported_ids = {}, set()
    for student_id, student in students.items():
        if student.user_id not in deadline_user_ids:
            continue
        entry, due_at = entries.get(student_id), student.due_at
        if should_overrule_lms and due_at == connection.remote.due_at:
            due_at = None
        latest = student.attempts[-1] if student.attempts else None
        times[student_id] = RosterTimes(
            submitted_at=latest.submitted_at if latest else None,
            is_late=student.is_late,
            extension=settings.to_local(settings.to_utc(due_at)) if due_at else None,
            is_draft=bool(latest and latest.is_draft),
        )
        if entry and entry.key == student.person.keys[0] and is_attempt_imported(student, entry):
            imported_ids.add(student_id)
    with gradebook.transaction() as db:
        timestamps, _ = lms_timestamps.merge_roster_times(
            lms_timestamps.load_lms_timestamps(db, name),
            times,
            imported_ids,
            settings,
            should_overrule_lms=False,
            should_revoke_extensions=True,
        )
        lms_timestamps.save_lms_timestamps(db, name, timestamps)
        excusals = {student_id: student.is_excused for student_id, student in students.items()}
        save_lms_excusals(db, name, excusals)
