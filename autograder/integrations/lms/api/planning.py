"""Decide which grades and feedback pages a push would post. Nothing is changed in the LMS."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.deadlines.lms_timestamps import compare_submission_times
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.grades.student_grades import sync_grades
from autograder.integrations.lms import grade_sheet
from autograder.integrations.lms.api.connection import (
    LmsConnection,
    ProgressWrapper,
    RemoteRoster,
    fetch_roster,
    ignore_progress,
    is_attempt_imported,
    save_student_states,
)
from autograder.integrations.lms.api.interface import GradeValue, RemoteAssignment, RemoteStudent
from autograder.integrations.lms.api.posted_grades import PostedGrades, is_same_grade
from autograder.integrations.lms.api.transport import BatchFailures
from autograder.integrations.lms.feedback_zip import has_returnable_page, list_pages
from autograder.integrations.lms.interface import GradeColumn
from autograder.integrations.lms.results import PostingStatus
from autograder.model.digest import compute_digest
from autograder.model.grades import StudentGrade
from autograder.model.result import SubmissionStatus
from autograder.reporting import csv_export
from autograder.reporting.feedback import publishing
from autograder.reporting.messages import lms_api as messages
from autograder.storage.database import Gradebook

#: A page's name ends with a digest of its contents, so the LMS shows which version it has.
PAGE_NAME = re.compile(r"(?P<stem>.*)-feedback-[0-9a-f]{8}\.html")
#: The digest of a page's inputs, which changes with each regrade even if the page does not.
_PAGE_STAMP = re.compile(rb"\A<!DOCTYPE html><!-- \w+ -->")


@dataclass(frozen=True)
class PlannedPost:
    """What a push would do for one student."""

    #: With `--auto-only`, this has only the tests.
    grade: StudentGrade = field(repr=False)
    status: PostingStatus
    #: None if no student in the LMS matches. Its `grade` is None if that was not read.
    student: RemoteStudent | None
    #: The grade that the LMS should have; None if it is withheld.
    value: GradeValue | None = None
    #: The pages that the LMS does not have yet, by file name.
    pages: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def current_value(self) -> GradeValue | None:
        return self.student.grade.value if self.student and self.student.grade else None

    @property
    def changes_grade(self) -> bool:
        return self.value is not None and not is_same_grade(self.value, self.current_value)


@dataclass(frozen=True)
class PushPlan:
    """The result of `plan_push`."""

    lms_title: str
    remote: RemoteAssignment
    posts: Sequence[PlannedPost]
    #: The grades from which the pages were made, and those whose pages are withheld.
    selection: publishing.ReleaseSelection
    #: The names of those who have submitted in the LMS, but match no student of the course.
    unknown_submitters: Sequence[str]
    #: Why each student's state could not be read, by student id.
    failures: Mapping[str, str]

    @property
    def changes(self) -> list[PlannedPost]:
        return [post for post in self.posts if post.changes_grade or post.pages]

    @property
    def digest(self) -> str:
        """A digest of `changes`, to check that a confirmed preview still applies."""
        changes = [
            (post.grade.student_id, post.current_value, post.value, sorted(post.pages))
            for post in self.changes
        ]
        return compute_digest({}, self.remote.id, changes)

    @property
    def needs_review(self) -> bool:
        has_withheld_grade = any(post.status.needs_review for post in self.posts)
        return bool(has_withheld_grade or self.unknown_submitters or self.remote.feedback_problem)


def plan_push(
    connection: LmsConnection,
    *,
    auto_only: bool = False,
    scale: bool | None = None,
    progress: ProgressWrapper = ignore_progress,
) -> PushPlan:
    """Store the LMS's current deadlines and excusals, then compare every grade with the LMS's.

    `auto_only` and `scale` are as for `export`. Raises `UserError` if the assignment takes no
    points, needs `--scale`, or cannot be read.
    """
    assignment, remote = connection.assignment, connection.remote
    if remote.max_points is None or remote.grade_problem:
        raise UserError(remote.grade_problem or messages.NOT_POINTS.format(title=remote.title))
    roster = fetch_roster(connection, with_grades=True)
    students, failures = _load_students(connection, roster, progress)
    grades = sync_grades(assignment)
    exported_grades = grade_sheet.select_exported_grades(grades, auto_only=auto_only)
    if all(grade.status is SubmissionStatus.MISSING and not grade.is_excused for grade in grades):
        raise UserError(messages.NOTHING_GRADED.format(assignment=assignment.name))
    column = GradeColumn(0, remote.title, csv_export.format_csv_number(remote.max_points))
    factor = grade_sheet.compute_scale_factor(
        connection.api.lms, column, scale, grades[0].max_total, exported_grades[0].max_total
    )

    planner = _GradePlanner(connection, roster, students, failures, factor)
    posts = _withhold_group_conflicts([planner.plan_grade(grade) for grade in exported_grades])
    selection = publishing.prepare_pages(assignment, grades)
    if not remote.feedback_problem:
        returnable_ids = {
            grade.student_id
            for grade in selection.ready
            if has_returnable_page(grade) and not planner.has_later_attempt(grade)
        }
        with publishing.lock_feedback(assignment):
            posts = [
                _add_pages(assignment, post) if post.grade.student_id in returnable_ids else post
                for post in posts
            ]
    unknown_submitters = [
        student.person.name or student.person.proposed_id
        for student, match in zip(roster.students, roster.matches, strict=True)
        if student.attempts and not match.student_id
    ]
    title = connection.api.lms.title
    return PushPlan(title, remote, posts, selection, unknown_submitters, failures)


def _load_students(
    connection: LmsConnection, roster: RemoteRoster, progress: ProgressWrapper
) -> tuple[dict[str, RemoteStudent], dict[str, str]]:
    """Read and store each deadline. Return the students with grades, and the failures, by id."""
    api, remote = connection.api, connection.remote
    students = roster.get_matched_students()
    failures, loaded_ids = BatchFailures(), set()
    assigned_ids = [student_id for student_id, item in students.items() if item.is_assigned]
    for student_id in progress(assigned_ids, len(assigned_ids)):
        with failures.capture_errors(student_id):
            student = api.load_deadline(remote, students[student_id])
            grade = student.grade or api.fetch_grade(remote, student.user_id)
            students[student_id] = replace(student, grade=grade)
            loaded_ids.add(student.user_id)
        if failures.stop_reason:
            raise UserError(failures.stop_reason)
    with Gradebook(connection.assignment.course) as gradebook:
        save_student_states(gradebook, connection, students, loaded_ids)
    return students, failures.reasons


class _GradePlanner:
    """Decides for each student whether their total may be posted."""

    def __init__(
        self,
        connection: LmsConnection,
        roster: RemoteRoster,
        students: Mapping[str, RemoteStudent],
        failed_ids: Collection[str],
        scale_factor: float,
    ) -> None:
        """`students` is keyed by student id, and `failed_ids` are those that could not be read."""
        self._lms, self._remote = connection.api.lms, connection.remote
        self._settings = load_deadline_settings(connection.assignment.course)
        self._posted_grades = PostedGrades(connection)
        self._entries = roster.manifest_entries
        self._students = students
        self._failed_ids = set(failed_ids)
        self._scale_factor = scale_factor
        self._ambiguous_ids = {
            student_id for match in roster.matches for student_id in match.candidates
        }

    def plan_grade(self, grade: StudentGrade) -> PlannedPost:
        student = self._students.get(grade.student_id)
        total = float(csv_export.format_csv_number(grade.total * self._scale_factor))
        value: GradeValue = "excused" if grade.is_excused else total
        status = (
            self._get_excused_status(grade, student)
            or self._get_pending_status(grade)
            or self._get_rejected_status(grade, student, total)
            or (PostingStatus.POSTED_LATE if _is_unpenalised(grade, student) else None)
            or PostingStatus.POSTED
        )
        if not (status.is_posted or status is PostingStatus.POSTED_EXCUSED):
            return PlannedPost(grade, status, student)
        assert student and student.grade
        if is_same_grade(value, student.grade.value) or self._posted_grades.can_replace(
            student.user_id, student.grade
        ):
            return PlannedPost(grade, status, student, value)
        return PlannedPost(grade, PostingStatus.CHANGED_IN_LMS, student)

    def has_later_attempt(self, grade: StudentGrade) -> bool:
        """Return whether the LMS has an attempt, of any member, that may not have been imported."""
        return any(map(self._is_outdated, _list_member_ids(grade)))

    def _is_outdated(self, student_id: str) -> bool:
        student, entry = self._students.get(student_id), self._entries.get(student_id)
        if not (student and student.attempts) or is_attempt_imported(student, entry):
            return False
        if not (entry and entry.timestamp.submitted_at) or entry.remote_id:
            return True
        latest_time = student.attempts[-1].submitted_at
        age = compare_submission_times(latest_time, entry.timestamp.submitted_at, self._settings)
        return age is None or age > 0

    def _get_excused_status(
        self, grade: StudentGrade, student: RemoteStudent | None
    ) -> PostingStatus | None:
        if student and student.is_excused:
            return PostingStatus.EXCUSED
        if not grade.is_excused:
            return None
        can_excuse = self._lms.excused_text and student and student.grade
        return PostingStatus.POSTED_EXCUSED if can_excuse else PostingStatus.TO_EXCUSE

    def _get_pending_status(self, grade: StudentGrade) -> PostingStatus | None:
        if self.has_later_attempt(grade):
            return PostingStatus.RESUBMITTED
        return grade_sheet.get_pending_status(grade, resubmitted_ids=())

    def _get_rejected_status(
        self, grade: StudentGrade, student: RemoteStudent | None, total: float
    ) -> PostingStatus | None:
        """Return why the final `total` must not be posted; None if it may be."""
        if student is None:
            is_ambiguous = grade.student_id in self._ambiguous_ids
            return PostingStatus.AMBIGUOUS_NAME if is_ambiguous else PostingStatus.NO_ROW
        if not student.is_assigned:
            return PostingStatus.NOT_ASSIGNED
        # Any member's extension moves the deadline of the whole group.
        if not self._failed_ids.isdisjoint(_list_member_ids(grade)):
            return PostingStatus.UNREADABLE
        if student.is_locked:
            return PostingStatus.LOCKED
        if self._lms.is_maximum_enforced and not 0 <= total <= (self._remote.max_points or 0):
            return PostingStatus.ABOVE_MAXIMUM
        if self._remote.has_late_policy and student.is_late and is_penalised(grade):
            return PostingStatus.DOUBLE_PENALTY
        return None


def is_penalised(grade: StudentGrade) -> bool:
    """Return whether the course has charged `grade` for lateness, in points or in slip days."""
    return bool(grade.late_penalty or grade.slip_days)


def _is_unpenalised(grade: StudentGrade, student: RemoteStudent | None) -> bool:
    """Return whether the LMS flags `student` as late, although `grade` is not charged for it."""
    return bool(student and student.is_late) and not is_penalised(grade)


def _list_member_ids(grade: StudentGrade) -> Sequence[str]:
    return grade.group.member_ids if grade.group else [grade.student_id]


def _withhold_group_conflicts(posts: Sequence[PlannedPost]) -> list[PlannedPost]:
    """Withhold each grade that the LMS would copy to a member who should have another one."""
    final_values = {
        post.student.user_id: post.current_value if post.value is None else post.value
        for post in posts
        if post.student
    }

    def has_conflict(post: PlannedPost) -> bool:
        if not (post.student and post.changes_grade) or post.value == "excused":
            return False
        partner_values = map(final_values.get, post.student.grade_partner_ids)
        return not all(
            value == "excused" or is_same_grade(value, post.value) for value in partner_values
        )

    return [
        replace(post, status=PostingStatus.GROUP_CONFLICT, value=None)
        if has_conflict(post)
        else post
        for post in posts
    ]


def _add_pages(assignment: Assignment, post: PlannedPost) -> PlannedPost:
    """Return `post` with the student's pages that are not their latest ones in the LMS."""
    if not (post.student and post.student.grade):
        return post
    pages = {}
    for path in list_pages(assignment, post.grade.student_id):
        contents = _PAGE_STAMP.sub(b"<!DOCTYPE html>", path.read_bytes())
        # Moodle removes punctuation from a file's name.
        stem = re.sub(r"[^\w-]+", "-", path.stem)
        pages[f"{stem}-feedback-{compute_digest({'': contents})[:8]}.html"] = contents
    return replace(post, pages=select_new_pages(pages, post.student.grade.file_names))


def select_new_pages(pages: Mapping[str, bytes], file_names: Sequence[str]) -> dict[str, bytes]:
    """Return the `pages` that are not the latest version of their page among `file_names`."""
    matches = filter(None, map(PAGE_NAME.fullmatch, file_names))
    latest_names = {match["stem"]: match.string for match in matches}.values()
    return {name: contents for name, contents in pages.items() if name not in latest_names}
