"""The web services of Moodle that `pull` and `push` use, compared with a real Moodle 5.1."""

import html
from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import quote

from tests.integrations.lms.api.fake_site import FakeSite, Reply, make_redirect

_ASSIGNMENT_ID, _MODULE_ID = 11, 31
_EXPIRED_TOKEN = "accessexception", "Access control exception"
_INVALID_TOKEN = "invalidtoken", "Invalid token - token not found"


def make_exception(errorcode, message):
    return Reply({"exception": "moodle_exception", "errorcode": errorcode, "message": message})


@dataclass
class _GradeState:
    """The grade and feedback of one attempt."""

    grade: float = -1
    comment: str = ""
    #: By path, without the leading slash.
    file_ids: dict[str, int] = field(default_factory=dict)


class FakeMoodle(FakeSite):
    #: Patterns for `add_fault` and `count_requests`.
    DOWNLOAD = r"pluginfile\.php/20/submission"
    WRITE = r"save_grade|upload\.php"
    GRADE_WRITE = r"save_grade .*userid={user_id} "

    def __init__(self):
        super().__init__()
        self.has_feedback_files = True
        #: With False, a file's path is in the query of its URL, as the parameter `file`.
        self.has_slash_arguments = True
        #: If not 0, the modification time of every file.
        self.file_modified_at = 0
        self.has_rubric = self.has_table_filter = self.reopens_automatically = False
        #: By login, one state for each attempt. A reopening adds one.
        self.grade_states = defaultdict(lambda: [_GradeState()])
        #: By login, the number of the attempt that holds the latest files.
        self._submitted_numbers = {}
        self._drafts = {}
        self._is_token_deleted = False

    @property
    def course_url(self):
        return f"{self.url}/moodle/course/view.php?id=5"

    def submit(self, login, files, submitted_at=None, **fields):
        super().submit(login, files, submitted_at, **fields)
        for member in self.list_members(self.students[login]):
            self._submitted_numbers[member.login] = len(self.grade_states[member.login]) - 1

    def list_members(self, student):
        """The students in no group form a default group."""
        if not self.is_group_assignment:
            return [student]
        return [member for member in self.students.values() if member.group == student.group]

    def get_grade(self, login):
        grades = [state.grade for state in self.grade_states[login] if state.grade >= 0]
        return grades[-1] if grades else None

    def set_grade(self, login, score):
        self.grade_states[login][-1].grade = -1 if score is None else score

    def get_feedback_files(self, login):
        return {
            name: self.files[file_id]
            for state in self.grade_states[login]
            for name, file_id in state.file_ids.items()
        }

    def respond(self, request):
        script = request.path.removeprefix("/moodle/webservice/")
        is_function = script == "rest/server.php"
        token = request.get_field("wstoken" if is_function else "token")
        if self.is_token_expired or token != self.token:
            # The first request after the expiry fails in another way, and deletes the token.
            is_first = token == self.token and not self._is_token_deleted
            self._is_token_deleted = True
            code, message = _EXPIRED_TOKEN if is_first else _INVALID_TOKEN
            if is_function:
                return make_exception(code, message)
            return Reply({"error": message, "errorcode": code})
        if is_function:
            result = getattr(self, f"_{request.get_field('wsfunction')}")(request)
            return result if isinstance(result, Reply) else Reply(result)
        if script == "upload.php":
            return self._upload_file(request)
        script += request.get_field("file", "")
        # A site that keeps its files in a cloud's storage redirects to them.
        return make_redirect(f"{self.file_host.url}/stored/{script.split('/')[3]}", 307)

    def _mod_assign_get_assignments(self, request):
        if request.get_field("courseids[0]") != "5":
            message = "No access rights in course context"
            return {"courses": [], "warnings": [{"warningcode": "1", "message": message}]}
        plugins = ["comments", "file"] if self.has_feedback_files else ["comments"]
        assignment = {
            "id": _ASSIGNMENT_ID,
            "cmid": _MODULE_ID,
            "name": html.escape(self.title),
            "grade": self.max_points,
            "duedate": _format_time(self.due_at),
            "gradepenalty": int(bool(self.late_deduction)),
            "teamsubmission": int(self.is_group_assignment),
            "blindmarking": int(self.is_anonymous),
            "revealidentities": 0,
            "markingworkflow": int(self.is_moderated),
            "configs": [
                {"plugin": plugin, "subtype": "assignfeedback", "name": "enabled", "value": "1"}
                for plugin in plugins
            ],
        }
        others = [
            assignment | {"id": 12 + index, "cmid": 32 + index, "name": title}
            for index, title in enumerate(self.other_titles)
        ]
        return {"courses": [{"assignments": [*others, assignment]}], "warnings": []}

    def _core_course_get_course_module(self, request):
        area = {"area": "submissions", "method": "rubric" if self.has_rubric else None}
        return {"cm": {"id": _MODULE_ID, "advancedgrading": [area]}, "warnings": []}

    def _mod_assign_list_participants(self, request):
        """The site is set to show usernames. By default, a teacher sees only email addresses."""
        return [
            self._format_participant(student)
            | {"username": student.login, "email": f"{student.last_name.lower()}@example.edu"}
            for student in self.students.values()
        ]

    def _mod_assign_get_participant(self, request):
        if self.has_table_filter:
            return make_exception("userisfilteredout", "error/userisfilteredout")
        student = self.find_student(request.get_field("userid"))
        due_at = student.due_at or self.due_at
        return self._format_participant(student) | {"duedate": _format_time(due_at)}

    def _mod_assign_get_submissions(self, request):
        submitters = [student for student in self.students.values() if student.attempts]
        submissions = [
            self._format_submission(student, len(self.grade_states[student.login]) - 1)
            for student in submitters
            if self.list_members(student)[0] is student
        ]
        if self.is_group_assignment:  # each member has a row of their own too, without files
            submissions += [
                self._format_submission(student, -1) | {"userid": student.id, "groupid": 0}
                for student in submitters
            ]
        warnings = [] if submissions else [{"warningcode": "3", "message": "No submissions found"}]
        return {"assignments": [{"submissions": submissions}], "warnings": warnings}

    def _mod_assign_get_user_flags(self, request):
        flags = [
            {"userid": student.id, "extensionduedate": _format_time(student.extended_until)}
            for student in self.students.values()
            if student.extended_until
        ]
        if not flags:
            warning = {"warningcode": "3", "message": "No user flags found"}
            return {"assignments": [], "warnings": [warning]}
        return {"assignments": [{"userflags": flags}], "warnings": []}

    def _gradereport_user_get_grade_items(self, request):
        def list_items(student):
            item = {"cmid": _MODULE_ID, "itemnumber": 0, "gradeisoverridden": student.is_locked}
            return [item, {"itemtype": "course", "itemnumber": None, "gradeisoverridden": True}]

        students = self.students.values()
        return {"usergrades": [{"userid": s.id, "gradeitems": list_items(s)} for s in students]}

    def _mod_assign_get_submission_status(self, request):
        student = self.find_student(request.get_field("userid"))
        *earlier_states, state = self.grade_states[student.login]
        is_raw = request.get_field("moodlewssettingraw") == "1"
        key = "teamsubmission" if self.is_group_assignment else "submission"
        status = {"lastattempt": {key: self._format_submission(student, len(earlier_states))}}
        if state != _GradeState():
            plugins = self._format_feedback(state, is_raw)
            status["feedback"] = {"grade": {"grade": f"{state.grade:.5f}"}, "plugins": plugins}
        status["previousattempts"] = [
            {
                "attemptnumber": number,
                "submission": self._format_submission(student, number),
                "grade": {"grade": f"{earlier.grade:.5f}"},
                "feedbackplugins": self._format_feedback(earlier, is_raw),
            }
            for number, earlier in reversed(list(enumerate(earlier_states)))
        ]
        return status

    def _mod_assign_save_grade(self, request):
        """Return null, even if the grade is ignored. Feedback that is not sent again is lost."""
        student = self.find_student(request.get_field("userid"))
        states = self.grade_states[student.login]
        state = states[int(request.get_field("attemptnumber"))]
        grade = float(request.get_field("grade"))
        if not student.is_locked and grade <= self.max_points:
            state.grade = grade
        state.comment = request.get_field("plugindata[assignfeedbackcomments_editor][text]", "")
        draft_id = request.get_field("plugindata[files_filemanager]")
        if draft_id and self.has_feedback_files:
            state.file_ids = dict(self._drafts[int(draft_id)])
        if self.reopens_automatically and state is states[-1]:
            states.append(_GradeState())

    def _upload_file(self, request):
        draft_id = int(request.get_field("itemid")) or next(self._ids)
        name, contents = request.upload
        draft, path = self._drafts.setdefault(draft_id, {}), request.get_field("filepath") + name
        if path[1:] in draft:
            return Reply([{"errortype": "filenameexist", "error": "File name already exists"}])
        draft[path[1:]] = self.store_file(contents)
        return Reply([{"itemid": draft_id, "filename": name}])

    def _format_participant(self, student):
        participant = {"id": student.id, "fullname": f"Student {student.last_name}"}
        if self.is_group_assignment and student.group:
            name = html.escape(student.group)
            participant |= {"groupid": self.get_group_id(student), "groupname": name}
        return participant

    def _format_submission(self, student, number):
        submission = {
            "userid": 0 if self.is_group_assignment else student.id,
            "groupid": self.get_group_id(student) if self.is_group_assignment else 0,
            "attemptnumber": max(number, 0),
            "timemodified": 1_800_000_000,
            "status": "reopened" if number > 0 else "new",
            "plugins": [self._format_files({}, "submission")],
        }
        if not student.attempts or number != self._submitted_numbers[student.login]:
            return submission
        attempt = student.attempts[-1]
        text = {"type": "onlinetext", "editorfields": [{"text": attempt.text, "format": 1}]}
        return submission | {
            "timemodified": _format_time(attempt.submitted_at),
            "status": "draft" if attempt.is_draft else "submitted",
            "plugins": [self._format_files(attempt.file_ids, "submission"), text],
        }

    def _format_feedback(self, state, is_raw):
        text = state.comment if is_raw else f'<div class="no-overflow">{state.comment}</div>'
        comments = {"type": "comments", "editorfields": [{"text": text, "format": 1}]}
        return [comments, self._format_files(state.file_ids, "feedback")]

    def _format_files(self, file_ids, area):
        separator = "" if self.has_slash_arguments else "?file="
        root = f"{self.url}/moodle/webservice/pluginfile.php{separator}/20/{area}"
        files = []
        for path, file_id in file_ids.items():
            directory, _, name = f"/{path}".rpartition("/")
            modified_at = self.file_modified_at or file_id
            file = {"filename": name, "filepath": f"{directory}/", "timemodified": modified_at}
            url = f"{root}/{file_id}/{quote(name.replace('.', '-'), safe='')}"
            files.append(file | {"filesize": len(self.files[file_id]), "fileurl": url})
        return {"type": "file", "fileareas": [{"files": files}]}


def _format_time(time):
    return int(time.timestamp()) if time else 0
