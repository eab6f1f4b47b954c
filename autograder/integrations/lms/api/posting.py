"""Post a plan's grades and pages, one student at a time, and read each one back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from autograder.errors import UserError
from autograder.integrations.lms.api import planning
from autograder.integrations.lms.api.connection import (
    LmsConnection,
    ProgressWrapper,
    ignore_progress,
)
from autograder.integrations.lms.api.interface import FeedbackPost, GradeValue, RemoteGrade
from autograder.integrations.lms.api.planning import PAGE_NAME, PlannedPost, PushPlan
from autograder.integrations.lms.api.posted_grades import PostedGrades, is_same_grade, lock_posting
from autograder.integrations.lms.api.transport import BatchFailures, LmsRequestError
from autograder.integrations.lms.student_matching import read_students_file
from autograder.reporting.csv_export import format_csv_number
from autograder.reporting.feedback import publishing
from autograder.reporting.messages import lms_api as messages
from autograder.reporting.pages.templates import format_count


@dataclass
class PushResult:
    """The result of `post_plan`. The counts are of students whose read-back succeeded."""

    grade_count: int = 0
    page_count: int = 0
    #: Why each student's grade or pages are not in the LMS as planned, by student id.
    failures: Mapping[str, str] = field(default_factory=dict)
    #: If not empty, why the last `remaining_count` students were not posted.
    stop_reason: str = ""
    remaining_count: int = 0

    def describe_stop(self) -> str:
        """Return the error message if the push ended before its last student; otherwise ""."""
        count = format_count(self.remaining_count, "student")
        return self.stop_reason and messages.PUSH_STOPPED.format(
            count=count, reason=self.stop_reason
        )

    def raise_if_stopped(self) -> None:
        if self.stop_reason:
            raise UserError(self.describe_stop())


def format_grade_value(value: GradeValue | None) -> str:
    if value is None:
        return messages.NO_GRADE
    return value if isinstance(value, str) else format_csv_number(value)


def post_plan(
    connection: LmsConnection, plan: PushPlan, progress: ProgressWrapper = ignore_progress
) -> PushResult:
    """Make the changes in `plan`. A failed request is part of the result, and is not raised."""
    _record_release(connection, plan)
    # Canvas copies a grade to the other members of a group, except those who are excused.
    posts = sorted(plan.changes, key=lambda post: post.value != "excused")
    failures = BatchFailures()
    result = PushResult(failures=failures.reasons, remaining_count=len(posts))
    previewed_values = {
        post.student.user_id: post.current_value for post in plan.posts if post.student
    }
    for post in progress(posts, len(posts)):
        with failures.capture_errors(post.grade.student_id), lock_posting(connection):
            _post_student(connection, post, previewed_values)
            result.grade_count += post.changes_grade
            result.page_count += bool(post.pages)
        if failures.stop_reason:
            result.stop_reason = failures.stop_reason
            break
        result.remaining_count -= 1
    return result


def _record_release(connection: LmsConnection, plan: PushPlan) -> None:
    """Record the pages as released before any is sent, without holding the pages' lock after."""
    student_ids = {post.grade.student_id for post in plan.changes if post.pages}
    if grades := [grade for grade in plan.selection.ready if grade.student_id in student_ids]:
        with publishing.release_pages(connection.assignment, grades) as selection:
            if selection.withheld:  # another release has shown them a score since the preview
                raise UserError(messages.PREVIEW_OUTDATED)


def _post_student(
    connection: LmsConnection, post: PlannedPost, previewed_values: Mapping[int, GradeValue | None]
) -> None:
    """Post one student's changes. Raises `LmsRequestError` unless the read-back shows them.

    `previewed_values` holds each user's grade in the LMS when the plan was made.
    """
    api, remote = connection.api, connection.remote
    assert post.student is not None
    user_id = post.student.user_id
    current = api.fetch_grade(remote, user_id)
    # A grade for another member of the group may have been copied to this student already.
    value = None if is_same_grade(post.value, current.value) else post.value
    affected_ids = []
    posted_grades = PostedGrades(connection)
    if value is not None:
        partner_ids = () if value == "excused" else post.student.grade_partner_ids
        partners = {partner_id: api.fetch_grade(remote, partner_id) for partner_id in partner_ids}
        affected = {user_id: current} | {
            partner_id: grade for partner_id, grade in partners.items() if grade.value != "excused"
        }
        for affected_id, grade in affected.items():
            if is_same_grade(grade.value, value):
                continue
            if not is_same_grade(grade.value, previewed_values.get(affected_id)):
                text = format_grade_value(grade.value)
                raise LmsRequestError(messages.CHANGED_SINCE_PREVIEW.format(current=text))
            affected_ids.append(affected_id)
        posted_grades.record_attempt(affected_ids, value)

    pages = planning.select_new_pages(post.pages, current.file_names)
    feedback = _make_feedback_post(connection, pages, current) if pages else None
    if value is None and feedback is None:
        _verify_grade(post, current)
        return
    stored, error = _post_and_read_back(connection, user_id, current, value, feedback)
    is_grade_stored = value is None or is_same_grade(stored.value, value)
    if value is not None and is_grade_stored:
        posted_grades.record_confirmation(affected_ids, value)
    missing_pages = planning.select_new_pages(pages, stored.file_names)
    if error and (missing_pages or not is_grade_stored):
        raise error
    _verify_grade(post, stored)
    if missing_pages:
        raise LmsRequestError(messages.PAGE_NOT_STORED)


def _post_and_read_back(
    connection: LmsConnection,
    user_id: int,
    current: RemoteGrade,
    value: GradeValue | None,
    feedback: FeedbackPost | None,
) -> tuple[RemoteGrade, LmsRequestError | None]:
    """Return the state after the post, and any error, since a failed request may have worked."""
    error = None
    try:
        connection.api.post_grade(connection.remote, user_id, current, value, feedback)
    except LmsRequestError as request_error:
        error = request_error
    return connection.api.fetch_grade(connection.remote, user_id), error


def _verify_grade(post: PlannedPost, stored: RemoteGrade) -> None:
    """Raise `LmsRequestError` if `stored` differs from the plan, or is penalised a second time."""
    if post.value is None:
        return
    if not is_same_grade(stored.value, post.value):
        posted, current = format_grade_value(post.value), format_grade_value(stored.value)
        raise LmsRequestError(messages.GRADE_DIFFERS.format(posted=posted, current=current))
    if stored.deducted_points and planning.is_penalised(post.grade):
        points = format_csv_number(stored.deducted_points)
        raise LmsRequestError(messages.DEDUCTED_AGAIN.format(points=points))


def _make_feedback_post(
    connection: LmsConnection, pages: Mapping[str, bytes], current: RemoteGrade
) -> FeedbackPost:
    """Return a post in which `pages` supersede their earlier versions in `current`."""
    stems = {match["stem"] for match in map(PAGE_NAME.fullmatch, pages) if match}
    superseded_names = [
        name
        for name in current.file_names
        if (match := PAGE_NAME.fullmatch(name)) and match["stem"] in stems
    ]
    text = messages.FEEDBACK_COMMENT.format(title=connection.remote.title)
    return FeedbackPost(pages, text, superseded_names)


def attach_page(
    connection: LmsConnection, student_id: str, file_name: str, page: bytes, text: str
) -> bool:
    """Attach the HTML `page` for a pulled student, and leave their grade as it is.

    `text` is the comment that carries the file, if the LMS needs one. Returns False if `file_name`
    is already attached. Raises `UserError` unless the LMS then has the file.
    """
    remote, course = connection.remote, connection.assignment.course
    if remote.feedback_problem:
        raise UserError(remote.feedback_problem)
    person = read_students_file(course).get(student_id)
    number = person.get_key_value("lms") if person else ""
    if not number.isdecimal():
        raise UserError(messages.NOT_PULLED.format(student=student_id))
    with lock_posting(connection):
        current = connection.api.fetch_grade(remote, int(number))
        if file_name in current.file_names:
            return False
        feedback = FeedbackPost({file_name: page}, text)
        stored, error = _post_and_read_back(connection, int(number), current, None, feedback)
    if file_name not in stored.file_names:
        raise error or LmsRequestError(messages.PAGE_NOT_STORED)
    return True
