"""The part of Canvas's API that `pull` and `push` use, written from Canvas's source."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import urlencode

from tests.integrations.lms.api.fake_site import FakeSite, Reply, make_redirect

THROTTLED = Reply(b"403 Forbidden (Rate Limit Exceeded)\n", 403)
_TEACHER_ID = 7
_GROUP_SET_ID = 3


@dataclass
class _GradeState:
    entered_score: float | None = None
    grader_id: int | None = None
    #: The ids of each comment's attachments.
    comments: list[list[int]] = field(default_factory=list)


class FakeCanvas(FakeSite):
    #: Patterns for `add_fault` and `count_requests`.
    DOWNLOAD = r"GET /files/"
    WRITE = r"^PUT |/comments/files"
    GRADE_WRITE = r"PUT .*/submissions/{user_id} .*posted_grade"

    def __init__(self):
        super().__init__()
        #: Canvas allows 100. This makes a small class span several pages.
        self.max_page_size = 2
        self.grades_individually = self.is_posted_manually = False
        self.grading_type = "points"
        #: The logins that have a submission row, but are not among the course's students.
        self.unlisted_logins = set()
        self.grade_states = defaultdict(_GradeState)
        self._upload_names = {}
        self._confirmed_upload_ids = set()

    @property
    def course_url(self):
        return f"{self.url}/courses/5"

    def get_grade(self, login):
        return "excused" if self.students[login].is_excused else self._get_score(login)

    def set_grade(self, login, score, grader_id=_TEACHER_ID):
        self.grade_states[login].entered_score = score
        self.grade_states[login].grader_id = grader_id

    def get_feedback_files(self, login):
        file_ids = [file_id for ids in self.grade_states[login].comments for file_id in ids]
        return {self._upload_names[file_id]: self.files[file_id] for file_id in file_ids}

    def respond(self, request):
        if self.is_token_expired or request.headers.get("authorization") != f"Bearer {self.token}":
            challenge = {"WWW-Authenticate": 'Bearer realm="canvas-lms"'}
            return Reply({"errors": [{"message": "Invalid access token."}]}, 401, challenge)
        submission = r"/api/v1/courses/5/assignments/11/submissions/(\d+)"
        routes = {
            r"GET /api/v1/courses/5/assignments": self._list_assignments,
            r"GET /api/v1/courses/5/late_policy": self._show_late_policy,
            r"GET /api/v1/courses/5/users": self._list_users,
            r"GET /api/v1/courses/5/groups": self._list_groups,
            r"GET /api/v1/courses/5/assignments/11/submissions": self._list_submissions,
            f"GET {submission}": self._show_submission,
            f"PUT {submission}": self._update_submission,
            f"POST {submission}/comments/files": self._start_upload,
            r"GET /api/v1/files/(\d+)/create_success": self._confirm_upload,
            r"GET /files/(\d+)/download": self._download_file,
        }
        for pattern, handler in routes.items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return handler(request, *map(int, match.groups()))
        return Reply({"errors": [{"message": "The specified resource does not exist."}]}, 404)

    def respond_as_file_host(self, request):
        if request.method == "GET":
            return super().respond_as_file_host(request)
        if request.get_field("signature") != "signed" or "authorization" in request.headers:
            return Reply(b"<Error>AccessDenied</Error>", 403)
        file_id = int(request.get_field("key"))
        self.files[file_id] = request.upload[1]
        return make_redirect(f"{self.url}/api/v1/files/{file_id}/create_success?uuid=x", 303)

    def _paginate(self, request, items):
        size = min(int(request.get_field("per_page", 10)), self.max_page_size)
        page = int(request.get_field("page", 1))
        query = urlencode(request.fields | {"page": page + 1}, doseq=True)
        links = [f'<{self.url}{request.path}>; rel="first"']
        if page * size < len(items):
            links.append(f'<{self.url}{request.path}?{query}>; rel="next"')
        return Reply(items[(page - 1) * size : page * size], headers={"link": ",".join(links)})

    def _list_assignments(self, request):
        assignment = {
            "id": 11,
            "name": self.title,
            "points_possible": self.max_points,
            "grading_type": self.grading_type,
            "due_at": _format_time(self.due_at),
            "anonymous_grading": self.is_anonymous,
            "moderated_grading": self.is_moderated,
            "group_category_id": _GROUP_SET_ID if self.is_group_assignment else None,
            "grade_group_students_individually": self.grades_individually,
            "post_manually": self.is_posted_manually,
        }
        others = [
            assignment | {"id": 12 + index, "name": title}
            for index, title in enumerate(self.other_titles)
        ]
        return self._paginate(request, [*others, assignment])

    def _show_late_policy(self, request):
        if not self.late_deduction:
            return Reply({"errors": [{"message": "The specified resource does not exist."}]}, 404)
        percent = 100 * self.late_deduction / self.max_points
        policy = {"late_submission_deduction_enabled": True, "late_submission_deduction": percent}
        return Reply({"late_policy": policy})

    def _list_users(self, request):
        users = [
            _format_user(student) | {"email": f"{student.last_name.lower()}@example.edu"}
            for student in self.students.values()
            if student.login not in self.unlisted_logins
        ]
        return self._paginate(request, users)

    def _list_groups(self, request):
        students = list(self.students.values())
        groups = [{"id": 1, "group_category_id": 4, "users": list(map(_format_user, students))}]
        groups += [
            {
                "id": student.id,
                "group_category_id": _GROUP_SET_ID,
                "users": list(map(_format_user, self.list_members(student))),
            }
            for student in students
            if self.get_group_id(student) == student.id
        ]
        return self._paginate(request, groups)

    def _list_submissions(self, request):
        students = [student for student in self.students.values() if student.is_assigned]
        return self._paginate(request, [self._format_submission(request, s) for s in students])

    def _show_submission(self, request, user_id):
        return Reply(self._format_submission(request, self.find_student(user_id)))

    def _update_submission(self, request, user_id):
        student = self.find_student(user_id)
        if student.is_locked:
            message = "Cannot grade this submission at this time: in a closed grading period"
            return Reply({"error": message}, 400)
        if request.get_field("submission[excuse]"):
            student.is_excused = True
            self.set_grade(student.login, None)
        elif score := request.get_field("submission[posted_grade]"):
            student.is_excused = False
            for member in [student] if self.grades_individually else self.list_members(student):
                if not member.is_excused:
                    self.set_grade(member.login, float(score))
        if file_ids := list(map(int, request.fields.get("comment[file_ids][]", []))):
            if not self._confirmed_upload_ids.issuperset(file_ids):
                return Reply({"status": "unauthorized"}, 401)
            self.grade_states[student.login].comments.append(file_ids)
        return Reply(self._format_submission(request, student))

    def _start_upload(self, request, user_id):
        file_id = self.store_file(b"")
        self._upload_names[file_id] = request.get_field("name")
        parameters = {"key": str(file_id), "signature": "signed"}
        return Reply({"upload_url": f"{self.file_host.url}/upload", "upload_params": parameters})

    def _confirm_upload(self, request, file_id):
        self._confirmed_upload_ids.add(file_id)
        return Reply(self._format_attachment(self._upload_names[file_id], file_id))

    def _download_file(self, request, file_id):
        return make_redirect(f"{self.file_host.url}/stored/{file_id}")

    def _is_late(self, student):
        due_at = student.due_at or self.due_at
        return bool(
            student.attempts
            and due_at
            and student.attempts[-1].submitted_at > due_at
            and not student.is_excused
        )

    def _get_score(self, login):
        score = self.grade_states[login].entered_score
        if score is None or not self._is_late(self.students[login]):
            return score
        return max(0, score - self.late_deduction)

    def _format_submission(self, request, student):
        state, is_late = self.grade_states[student.login], self._is_late(student)
        history = [
            self._format_attempt(student, number, attempt)
            for number, attempt in enumerate(student.attempts, start=1)
        ] or [{"user_id": student.id, "attempt": None, "submitted_at": None}]
        submission = history[-1] | {
            "cached_due_date": _format_time(student.due_at or self.due_at),
            "late": is_late,
            "excused": student.is_excused or None,
            "score": self._get_score(student.login),
            "entered_score": state.entered_score,
            "points_deducted": self.late_deduction if is_late and state.entered_score else None,
            "grader_id": state.grader_id,
        }
        has_group = self.is_group_assignment and student.group
        comments = [
            {
                "id": number,
                "attachments": [self._format_attachment(self._upload_names[i], i) for i in ids],
            }
            for number, ids in enumerate(state.comments)
        ]
        optional_fields = {
            "user": _format_user(student),
            "group": {
                "id": self.get_group_id(student) if has_group else None,
                "name": student.group if has_group else None,
            },
            "submission_history": history,
            "submission_comments": comments,
        }
        includes = request.fields.get("include[]", [])
        return submission | {name: optional_fields[name] for name in includes}

    def _format_attempt(self, student, number, attempt):
        attachments = [self._format_attachment(*file) for file in attempt.file_ids.items()]
        return {
            "user_id": student.id,
            "attempt": number,
            "submitted_at": _format_time(attempt.submitted_at),
            "body": attempt.text or None,
            "url": None,
        } | ({"attachments": attachments} if attachments else {})

    def _format_attachment(self, name, file_id):
        return {
            "id": file_id,
            "display_name": name,
            "size": len(self.files[file_id]),
            "url": f"{self.url}/files/{file_id}/download?download_frd=1&verifier=private",
        }


def _format_user(student):
    return {
        "id": student.id,
        "name": f"Student {student.last_name}",
        "sortable_name": f"{student.last_name}, Student",
        "login_id": student.login,
        "sis_user_id": None,
    }


def _format_time(time):
    return f"{time:%Y-%m-%dT%H:%M:%SZ}" if time else None
