"""Canvas's REST API. The struct fields below have the names of its JSON.

Grades are posted one student at a time. The bulk endpoint is not atomic, does not say which
students failed, and repeats its comments if it is retried.
"""

import html
import re
from dataclasses import replace
from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import urlencode

import httpx2
import msgspec

from autograder.integrations.lms.api.interface import (
    FeedbackPost,
    GradeValue,
    LmsApi,
    RemoteAssignment,
    RemoteAttempt,
    RemoteFile,
    RemoteGrade,
    RemoteStudent,
    make_person,
    make_unique_group_names,
)
from autograder.integrations.lms.api.transport import (
    HttpRequest,
    LmsAccessError,
    LmsRequestError,
    resolve_location,
)
from autograder.integrations.lms.identity import Person
from autograder.integrations.lms.systems import canvas
from autograder.reporting.csv_export import format_csv_number
from autograder.reporting.messages import lms_api as messages

_PAGE_SIZE = 100
_MAX_PAGE_COUNT = 1000
#: For these grading types, Canvas reads a posted number as points.
_POINT_GRADING_TYPES = ("points", "percent", "letter_grade", "gpa_scale")

type _AwareTime = Annotated[datetime, msgspec.Meta(tz=True)]


class _CanvasAssignment(msgspec.Struct):
    id: int
    name: str
    grading_type: str = "points"
    points_possible: float | None = None
    due_at: _AwareTime | None = None
    anonymous_grading: bool | None = None
    moderated_grading: bool | None = None
    group_category_id: int | None = None
    grade_group_students_individually: bool | None = None
    post_manually: bool | None = None


class _CanvasUser(msgspec.Struct):
    id: int
    name: str = ""
    sortable_name: str = ""
    login_id: str | None = None
    sis_user_id: str | None = None
    email: str | None = None


class _CanvasGroup(msgspec.Struct):
    id: int | None = None
    name: str | None = None
    group_category_id: int | None = None
    users: list[_CanvasUser] = []


class _CanvasAttachment(msgspec.Struct):
    id: int
    display_name: str = ""
    size: int | None = None
    url: str = ""


class _CanvasComment(msgspec.Struct):
    id: int
    attachments: list[_CanvasAttachment] = []


class _CanvasSubmission(msgspec.Struct):
    user_id: int
    attempt: int | None = None
    submitted_at: _AwareTime | None = None
    attachments: list[_CanvasAttachment] = []
    body: str | None = None
    url: str | None = None
    cached_due_date: _AwareTime | None = None
    late: bool = False
    excused: bool | None = None
    entered_score: float | None = None
    points_deducted: float | None = None
    grader_id: int | None = None
    user: _CanvasUser | None = None
    group: _CanvasGroup | None = None
    submission_history: list[_CanvasSubmission] = []
    submission_comments: list[_CanvasComment] = []


class _CanvasLatePolicy(msgspec.Struct):
    late_submission_deduction_enabled: bool = False
    late_submission_deduction: float = 0


class _CanvasLatePolicyResponse(msgspec.Struct):
    late_policy: _CanvasLatePolicy


class _CanvasUploadTicket(msgspec.Struct):
    upload_url: str
    upload_params: dict[str, Any]


class CanvasApi(LmsApi):
    lms = canvas.LMS

    def list_assignments(self) -> list[RemoteAssignment]:
        url = self._make_url("assignments", per_page=_PAGE_SIZE, override_assignment_dates="false")
        return [_convert_assignment(item) for item in self._fetch_pages(url, _CanvasAssignment)]

    def load_policies(self, assignment: RemoteAssignment) -> RemoteAssignment:
        response = self._send_request(HttpRequest("GET", self._make_url("late_policy")))
        if response.status_code == HTTPStatus.NOT_FOUND:  # the course has never had a policy
            return assignment
        policy = self.client.decode_json(response, _CanvasLatePolicyResponse).late_policy
        has_late_policy = (
            policy.late_submission_deduction_enabled and policy.late_submission_deduction > 0
        )
        return replace(assignment, has_late_policy=has_late_policy)

    def list_students(
        self, assignment: RemoteAssignment, *, with_grades: bool
    ) -> list[RemoteStudent]:
        users_url = self._make_url("users", per_page=_PAGE_SIZE, enrollment_type=["student"])
        users = {user.id: user for user in self._fetch_pages(users_url, _CanvasUser)}
        includes = ["user", "group", "submission_history"]
        if with_grades:
            includes.append("submission_comments")
        submissions_url = self._make_url(
            f"assignments/{assignment.id}/submissions", per_page=_PAGE_SIZE, include=includes
        )
        submissions = {
            submission.user_id: submission
            for submission in self._fetch_pages(submissions_url, _CanvasSubmission)
        }
        groups = [submission.group for submission in submissions.values() if submission.group]
        group_names = make_unique_group_names(
            {group.id: group.name or "" for group in groups if group.id}
        )
        partner_ids = self._fetch_grade_partner_ids(assignment) if with_grades else {}

        students = [
            RemoteStudent(user.id, _convert_user(user), is_assigned=False)
            for user in users.values()
            if user.id not in submissions
        ]
        for user_id, submission in submissions.items():
            # The Test Student and inactive students have rows, but are not among `users`.
            if user_id not in users and not submission.submitted_at:
                continue
            user = users.get(user_id) or submission.user or _CanvasUser(user_id)
            group_id = submission.group.id if submission.group else None
            student = RemoteStudent(
                user_id,
                _convert_user(user),
                attempts=_list_attempts(submission, user),
                group_name=group_names[group_id] if group_id else "",
                is_excused=bool(submission.excused),
                due_at=submission.cached_due_date,
                is_late=submission.late,
                grade_partner_ids=partner_ids.get(user_id, frozenset()) & submissions.keys(),
                grade=_convert_grade(submission) if with_grades else None,
            )
            students.append(student)
        return students

    def download_file(self, file: RemoteFile) -> bytes:
        response = self._send_request(HttpRequest("GET", file.url, should_follow_redirects=True))
        if not response.is_success:
            raise LmsRequestError(self.client.describe_status(response))
        return response.content

    def fetch_grade(self, assignment: RemoteAssignment, user_id: int) -> RemoteGrade:
        path = _get_submission_path(assignment, user_id)
        request = HttpRequest("GET", self._make_url(path, include=["submission_comments"]))
        return _convert_grade(self._fetch_json(request, _CanvasSubmission))

    def post_grade(
        self,
        assignment: RemoteAssignment,
        user_id: int,
        current: RemoteGrade,
        value: GradeValue | None,
        feedback: FeedbackPost | None,
    ) -> None:
        path = _get_submission_path(assignment, user_id)
        url = self._make_url(path)
        if value is not None:
            form = (
                {"submission[excuse]": "true"}
                if value == "excused"
                else {
                    "submission[posted_grade]": format_csv_number(value),
                    "prefer_points_over_scheme": "true",
                }
            )
            self._fetch_json(HttpRequest("PUT", url, form), _CanvasSubmission)
        if feedback:
            file_ids = [self._upload_page(path, *page) for page in feedback.pages.items()]
            comment: dict[str, Any] = {
                "comment[text_comment]": feedback.text,
                "comment[file_ids][]": file_ids,
            }
            if current.attempt_number:
                comment["comment[attempt]"] = current.attempt_number
            request = HttpRequest("PUT", url, comment, is_idempotent=False)
            self._fetch_json(request, _CanvasSubmission)

    def _upload_page(self, submission_path: str, name: str, contents: bytes) -> int:
        """Upload a file for a comment, and return its id."""
        description = {"name": name, "size": str(len(contents)), "content_type": "text/html"}
        ticket_url = self._make_url(f"{submission_path}/comments/files")
        ticket = self._fetch_json(HttpRequest("POST", ticket_url, description), _CanvasUploadTicket)
        upload = HttpRequest(
            "POST",
            ticket.upload_url,
            ticket.upload_params,
            files={"file": (name, contents, "text/html")},
            should_authenticate=False,
        )
        response = self.client.send_request(upload)
        if "location" in response.headers and not response.is_error:
            confirmation = HttpRequest("GET", resolve_location(response))
            return self._fetch_json(confirmation, _CanvasAttachment).id
        return self.client.decode_json(response, _CanvasAttachment).id

    def _fetch_grade_partner_ids(self, assignment: RemoteAssignment) -> dict[int, frozenset[int]]:
        """Return each user's current group members, which may differ from the submitting ones."""
        if assignment.shared_grade_set_id is None:
            return {}
        url = self._make_url("groups", per_page=_PAGE_SIZE, include=["users"])
        return {
            user.id: frozenset(member.id for member in group.users) - {user.id}
            for group in self._fetch_pages(url, _CanvasGroup)
            if group.group_category_id == assignment.shared_grade_set_id
            for user in group.users
        }

    def _make_url(self, path: str, **parameters: object) -> str:
        """Return the URL of `path` below the course. A list in `parameters` is sent as an array."""
        site = self.client.site
        query = {
            f"{name}[]" if isinstance(value, list) else name: value
            for name, value in parameters.items()
        }
        url = f"{site.url}/api/v1/courses/{site.course_id}/{path}"
        return f"{url}?{urlencode(query, doseq=True)}" if query else url

    def _fetch_pages[T](self, url: str, item_type: type[T]) -> list[T]:
        """Return the items of the page at `url` and of each following page."""
        items: list[T] = []
        visited_urls: set[str] = set()
        while url not in visited_urls and len(visited_urls) < _MAX_PAGE_COUNT:
            visited_urls.add(url)
            response = self._send_request(HttpRequest("GET", url))
            items += self.client.decode_json(response, list[item_type])  # type: ignore[valid-type]
            if "next" not in response.links:
                return items
            url = response.links["next"]["url"]
            if not self.client.is_site_url(url):
                raise LmsAccessError(messages.FOREIGN_PAGE.format(url=self.client.site.url))
        raise LmsRequestError(messages.ENDLESS_PAGES.format(url=self.client.site.url))

    def _fetch_json[T](self, request: HttpRequest, result_type: type[T]) -> T:
        return self.client.decode_json(self._send_request(request), result_type)

    def _send_request(self, request: HttpRequest) -> httpx2.Response:
        """Send `request`. Raises `LmsAccessError` if Canvas rejects the token itself."""
        response = self.client.send_request(request)
        # Canvas also uses 401 for a missing permission, but without this header.
        if (
            response.status_code == HTTPStatus.UNAUTHORIZED
            and "www-authenticate" in response.headers
            and self.client.is_site_url(response.url)
        ):
            raise LmsAccessError(messages.TOKEN_REJECTED.format(url=self.client.site.url))
        return response


def _get_submission_path(assignment: RemoteAssignment, user_id: int) -> str:
    return f"assignments/{assignment.id}/submissions/{user_id}"


def _convert_assignment(item: _CanvasAssignment) -> RemoteAssignment:
    is_shared = not item.grade_group_students_individually
    has_points = item.grading_type in _POINT_GRADING_TYPES
    return RemoteAssignment(
        id=item.id,
        page_id=item.id,
        title=item.name,
        max_points=(item.points_possible or 0.0) if has_points else None,
        due_at=item.due_at,
        is_anonymous=bool(item.anonymous_grading),
        is_moderated=bool(item.moderated_grading),
        is_group_assignment=item.group_category_id is not None,
        shared_grade_set_id=item.group_category_id if is_shared else None,
        is_posted_manually=bool(item.post_manually),
    )


def _convert_user(user: _CanvasUser) -> Person:
    last_name, comma, first_name = user.sortable_name.partition(", ")
    if not comma:
        first_name, last_name = user.name, ""
    return make_person(user.id, first_name, last_name, user.login_id, user.sis_user_id, user.email)


def _convert_grade(submission: _CanvasSubmission) -> RemoteGrade:
    comments = sorted(submission.submission_comments, key=lambda comment: comment.id)
    return RemoteGrade(
        value="excused" if submission.excused else submission.entered_score,
        attempt_number=submission.attempt,
        file_names=[file.display_name for comment in comments for file in comment.attachments],
        is_automatic=submission.grader_id is None and not submission.excused,
        deducted_points=submission.points_deducted or 0,
    )


def _list_attempts(submission: _CanvasSubmission, user: _CanvasUser) -> list[RemoteAttempt]:
    """Return the attempts in the history of `submission`, whose own fields are the latest one's."""
    if not submission.submitted_at:
        return []
    versions = {
        version.submitted_at: version
        for version in (*submission.submission_history, submission)
        if version.submitted_at and version.submitted_at <= submission.submitted_at
    }
    # The names are those of Canvas's download, without its marker for a late file.
    user_prefix = f"{re.sub(r'[\W\d_]', '', user.sortable_name.lower()) or 'student'}_{user.id}_"
    attempts = []
    for submitted_at, version in sorted(versions.items()):
        files = [
            RemoteFile(
                attachment.display_name,
                attachment.size or 0,
                attachment.url,
                download_prefix=f"{user_prefix}{attachment.id}_",
                version=attachment.id,
                id=attachment.id,
            )
            for attachment in version.attachments
        ]
        serial_number = max((file.version for file in files), default=0)
        if not files:
            name = "link.html" if version.url else "text.html"
            text = (html.escape(version.url) if version.url else version.body or "").encode()
            files = [RemoteFile(name, len(text), inline_contents=text, download_prefix=user_prefix)]
        feedback_prefix = f"{user_prefix}{serial_number}_" if serial_number else ""
        attempts.append(RemoteAttempt(submitted_at, files, False, serial_number, feedback_prefix))
    return attempts
