"""Moodle's web services. The struct fields below have the names of their JSON.

Only functions of the built-in service "Moodle mobile web service" are called. Moodle reports an
error in the body of a response with status 200, and some failures only as a warning.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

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
from autograder.integrations.lms.api.moodle_records import (
    MoodleAssignment,
    MoodleAssignmentList,
    MoodleCourseList,
    MoodleDraftFile,
    MoodleException,
    MoodleGradeReport,
    MoodleModuleResponse,
    MoodleParticipant,
    MoodlePlugin,
    MoodleSubmission,
    MoodleSubmissionStatus,
    MoodleWarning,
)
from autograder.integrations.lms.api.transport import HttpRequest, LmsAccessError, LmsRequestError
from autograder.integrations.lms.systems import moodle
from autograder.reporting.messages import lms_api as messages

#: Moodle's values for no grade, and for the latest attempt.
_NO_GRADE = _LATEST_ATTEMPT = -1
#: The group of the students who are in no group, or in several.
_DEFAULT_GROUP_ID, _DEFAULT_GROUP_NAME = 0, "Default group"
#: This warning means that a list is empty. Any other means that access was denied.
_EMPTY_LIST_WARNING = "3"
#: The message for each error code after which no request can succeed.
_ACCESS_ERRORS = {
    "invalidtoken": messages.TOKEN_REJECTED,
    "accessexception": messages.MOODLE_ACCESS_DENIED,
    "servicenotavailable": messages.MOODLE_ACCESS_DENIED,
    "nopermission": messages.MOODLE_NO_RIGHTS,
    "nopermissions": messages.MOODLE_NO_RIGHTS,
    "sitemaintenance": messages.MOODLE_ERROR,
    "requirecorrectaccess": messages.MOODLE_ERROR,
    "userisfilteredout": messages.MOODLE_FILTER_ACTIVE,
}


class MoodleApi(LmsApi):
    lms = moodle.LMS

    def list_assignments(self) -> list[RemoteAssignment]:
        result = self._call_function(
            "mod_assign_get_assignments",
            MoodleCourseList,
            courseids=[self.client.site.course_id],
            includenotenrolledcourses=1,
        )
        if not result.courses:
            self._reject_warnings(result.warnings)
        return [
            _convert_assignment(item) for course in result.courses for item in course.assignments
        ]

    def load_policies(self, assignment: RemoteAssignment) -> RemoteAssignment:
        module = self._call_function(
            "core_course_get_course_module", MoodleModuleResponse, cmid=assignment.page_id
        ).cm
        # With a rubric, saving even a file clears the student's rubric and grade.
        if module.advancedgrading is None:
            problem = messages.MOODLE_CANNOT_EDIT.format(title=assignment.title)
        elif any(area.method for area in module.advancedgrading):
            problem = messages.MOODLE_RUBRIC.format(title=assignment.title)
        else:
            return assignment
        return replace(assignment, grade_problem=problem, feedback_problem=problem)

    def list_students(
        self, assignment: RemoteAssignment, *, with_grades: bool
    ) -> list[RemoteStudent]:
        participants = self._call_function(
            "mod_assign_list_participants",
            list[MoodleParticipant],
            assignid=assignment.id,
            groupid=0,
            filter="",
            includeenrolments=0,
        )
        submissions = self._fetch_assignment_list("mod_assign_get_submissions", assignment)
        flags = self._fetch_assignment_list("mod_assign_get_user_flags", assignment)
        # A group's submission has the user id 0, and each member has an empty one too.
        submissions_by_owner = {
            (submission.userid, submission.groupid): submission
            for item in submissions.assignments
            for submission in item.submissions
        }
        extensions = {
            user_flags.userid: _parse_time(user_flags.extensionduedate)
            for item in flags.assignments
            for user_flags in item.userflags
        }
        group_names = make_unique_group_names(
            {item.groupid: item.groupname or _DEFAULT_GROUP_NAME for item in participants}
        )
        locked_ids = self._fetch_locked_user_ids(assignment) if with_grades else set()

        students = []
        for item in participants:
            is_in_group = assignment.is_group_assignment
            submission = submissions_by_owner.get(
                (0, item.groupid) if is_in_group else (item.id, 0)
            )
            # A group that cannot submit, or has not, must not join unrelated students.
            is_default_group = item.groupid == _DEFAULT_GROUP_ID
            prefix = _make_download_prefix(item) if is_in_group else f"{item.fullname}/"
            attempts = self._list_attempts(assignment, item.id, submission, prefix)
            has_group = is_in_group and (attempts or not is_default_group)
            first_name = item.firstname if item.lastname else item.fullname
            person = make_person(
                item.id, first_name, item.lastname, item.username, item.idnumber, item.email
            )
            student = RemoteStudent(
                item.id,
                person,
                attempts,
                group_name=group_names[item.groupid] if has_group else "",
                due_at=extensions.get(item.id),
                is_locked=item.id in locked_ids,
            )
            students.append(student)
        return students

    def load_deadline(self, assignment: RemoteAssignment, student: RemoteStudent) -> RemoteStudent:
        """Combine the extension in `student.due_at` with any user or group override."""
        participant = self._call_function(
            "mod_assign_get_participant",
            MoodleParticipant,
            assignid=assignment.id,
            userid=student.user_id,
        )
        due_at = max(filter(None, [student.due_at, _parse_time(participant.duedate)]), default=None)
        is_late = bool(due_at and student.attempts and student.attempts[-1].submitted_at > due_at)
        return replace(student, due_at=due_at, is_late=is_late)

    def download_file(self, file: RemoteFile) -> bytes:
        # The script accepts the token in a form, which keeps it out of the server's access log.
        method = "POST" if self.client.is_site_url(file.url) else "GET"
        request = HttpRequest(method, file.url, token_field="token", should_follow_redirects=True)
        response = self.client.send_request(request)
        # A student's own file may be JSON that looks like an error.
        if len(response.content) != file.size and self.client.is_site_url(response.url):
            self._reject_exception(response)
        if not response.is_success:
            raise LmsRequestError(self.client.describe_status(response))
        return response.content

    def fetch_grade(self, assignment: RemoteAssignment, user_id: int) -> RemoteGrade:
        status = self._fetch_status(assignment, user_id)
        previous_attempts = sorted(status.previousattempts, key=lambda item: item.attemptnumber)
        # Saving a grade can open a new attempt. The gradebook then keeps the earlier grade.
        grades = [*(item.grade for item in previous_attempts), status.feedback.grade]
        values = [grade.points for grade in grades if grade and grade.points is not None]
        plugin_lists = [item.feedbackplugins for item in previous_attempts]
        files = _list_files(status.feedback.plugins)
        earlier_files = [file for plugins in plugin_lists for file in _list_files(plugins)]
        comments = [
            (editor.text, editor.format)
            for plugin in status.feedback.plugins
            for editor in plugin.editorfields
            if plugin.type == "comments"
        ]
        submission = (
            status.lastattempt.teamsubmission
            if assignment.is_group_assignment
            else status.lastattempt.submission
        )
        return RemoteGrade(
            value=values[-1] if values else None,
            attempt_number=submission.attemptnumber if submission else None,
            file_names=[file.path for file in (*earlier_files, *files)],
            files=files,
            comment=comments[0] if comments else None,
        )

    def post_grade(
        self,
        assignment: RemoteAssignment,
        user_id: int,
        current: RemoteGrade,
        value: GradeValue | None,
        feedback: FeedbackPost | None,
    ) -> None:
        """Save the grade. Moodle replaces the grade, the comment and all files together."""
        points = current.value if value is None else value
        assert points != "excused", "Moodle has no excusals"
        plugin_data: dict[str, object] = {}
        if current.comment:
            text, text_format = current.comment
            plugin_data["assignfeedbackcomments_editor"] = {"text": text, "format": text_format}
        if feedback:
            plugin_data["files_filemanager"] = self._upload_draft(current, feedback)
        attempt_number = current.attempt_number
        self._call_function(
            "mod_assign_save_grade",
            object,
            assignmentid=assignment.id,
            userid=user_id,
            grade=_NO_GRADE if points is None else points,
            # With its number, a repeated request cannot grade an attempt that the first opened.
            attemptnumber=_LATEST_ATTEMPT if attempt_number is None else attempt_number,
            addattempt=0,
            workflowstate="",
            applytoall=0,
            plugindata=plugin_data,
        )

    def _upload_draft(self, current: RemoteGrade, feedback: FeedbackPost) -> int:
        """Upload the pages and the files that stay attached, and return the draft area's id."""
        kept_files = {
            file.path: self.read_file(file)
            for file in current.files
            if file.path not in feedback.superseded_names
        }
        draft_id = 0
        for path, contents in (kept_files | dict(feedback.pages)).items():
            directory, _, name = f"/{path}".rpartition("/")
            request = HttpRequest(
                "POST",
                f"{self.client.site.url}/webservice/upload.php",
                form={"itemid": str(draft_id), "filepath": f"{directory}/"},
                files={"file": (name, contents, "application/octet-stream")},
                token_field="token",
            )
            results = self._fetch_json(request, list[MoodleDraftFile])
            result = results[0] if results else MoodleDraftFile(error=messages.MOODLE_NO_UPLOAD)
            # After a retry, the draft area may already have the file.
            if result.error and not (draft_id and result.errortype == "filenameexist"):
                raise LmsRequestError(self._format_error(messages.MOODLE_ERROR, result.error))
            draft_id = draft_id or result.itemid
        return draft_id

    def _list_attempts(
        self,
        assignment: RemoteAssignment,
        user_id: int,
        submission: MoodleSubmission | None,
        prefix: str,
    ) -> list[RemoteAttempt]:
        """Return the latest attempt that has files, which is an earlier one after a reopening."""
        if submission is None:
            return []
        if attempt := _convert_submission(submission, prefix):
            return [attempt]
        if not submission.attemptnumber:
            return []
        previous_attempts = self._fetch_status(assignment, user_id).previousattempts
        for item in sorted(previous_attempts, key=lambda item: -item.attemptnumber):
            if item.submission and (attempt := _convert_submission(item.submission, prefix)):
                return [attempt]
        return []

    def _fetch_status(self, assignment: RemoteAssignment, user_id: int) -> MoodleSubmissionStatus:
        return self._call_function(
            "mod_assign_get_submission_status",
            MoodleSubmissionStatus,
            assignid=assignment.id,
            userid=user_id,
        )

    def _fetch_locked_user_ids(self, assignment: RemoteAssignment) -> set[int]:
        """Return the users whose grade is locked or overridden in the course's gradebook."""
        report = self._call_function(
            "gradereport_user_get_grade_items",
            MoodleGradeReport,
            courseid=self.client.site.course_id,
        )
        return {
            user.userid
            for user in report.usergrades
            for item in user.gradeitems
            if item.cmid == assignment.page_id
            and not item.itemnumber  # the other items are outcomes
            and (item.locked or item.gradeislocked or item.gradeisoverridden)
        }

    def _fetch_assignment_list(
        self, function: str, assignment: RemoteAssignment
    ) -> MoodleAssignmentList:
        result = self._call_function(function, MoodleAssignmentList, assignmentids=[assignment.id])
        self._reject_warnings(
            [warning for warning in result.warnings if warning.warningcode != _EMPTY_LIST_WARNING]
        )
        return result

    def _call_function[T](self, function: str, result_type: type[T], **arguments: object) -> T:
        """Return the result of the web service `function`, with its texts unformatted."""
        form = {
            "wsfunction": function,
            "moodlewsrestformat": "json",
            "moodlewssettingraw": "1",
            "moodlewssettingfileurl": "0",
        }
        for name, value in arguments.items():
            form.update(_flatten_argument(name, value))
        url = f"{self.client.site.url}/webservice/rest/server.php"
        return self._fetch_json(HttpRequest("POST", url, form, token_field="wstoken"), result_type)

    def _fetch_json[T](self, request: HttpRequest, result_type: type[T]) -> T:
        response = self.client.send_request(request)
        self._reject_exception(response)
        if response.status_code == httpx2.codes.FORBIDDEN:
            detail = self.client.describe_status(response)
            raise LmsAccessError(self._format_error(messages.MOODLE_ACCESS_DENIED, detail))
        return self.client.decode_json(response, result_type)

    def _reject_exception(self, response: httpx2.Response) -> None:
        """Raise the error that the body of `response` reports, if any."""
        with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            exception = msgspec.json.decode(response.content, type=MoodleException)
            detail = f"{exception.message or exception.error} ({exception.errorcode})"
            if template := _ACCESS_ERRORS.get(exception.errorcode):
                raise LmsAccessError(self._format_error(template, detail))
            raise LmsRequestError(self._format_error(messages.MOODLE_ERROR, detail))

    def _reject_warnings(self, warnings: Sequence[MoodleWarning]) -> None:
        if warnings:
            raise LmsAccessError(self._format_error(messages.MOODLE_NO_RIGHTS, warnings[0].message))

    def _format_error(self, template: str, detail: str) -> str:
        return template.format(url=self.client.site.url, detail=self.client.redact_text(detail))


def _flatten_argument(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield the form fields from which PHP rebuilds the nested `value`."""
    if isinstance(value, Mapping | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flatten_argument(f"{name}[{key}]", item)
    else:
        yield name, str(value)


def _parse_time(seconds: int | None) -> datetime | None:
    """Convert a Unix time, in which 0 means none."""
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _convert_assignment(item: MoodleAssignment) -> RemoteAssignment:
    has_feedback_files = any(
        (config.subtype, config.plugin, config.name) == ("assignfeedback", "file", "enabled")
        for config in item.configs
    )
    return RemoteAssignment(
        id=item.id,
        page_id=item.cmid,
        title=item.name,
        max_points=item.grade if item.grade > 0 else None,  # a negative number is a scale's id
        due_at=_parse_time(item.duedate),
        is_anonymous=bool(item.blindmarking and not item.revealidentities),
        is_moderated=bool(item.markingworkflow),
        is_group_assignment=bool(item.teamsubmission),
        has_late_policy=bool(item.gradepenalty and item.duedate),
        feedback_problem=(
            "" if has_feedback_files else messages.MOODLE_NO_FEEDBACK_FILES.format(title=item.name)
        ),
    )


def _make_download_prefix(member: MoodleParticipant) -> str:
    """Return the directory of the group of `member` in Moodle's own download."""
    name = member.groupname.replace("/", " ").replace("\\", " ")
    directory = f"{name}_{member.groupid}" if member.groupid else _DEFAULT_GROUP_NAME
    return f"{directory}_assignsubmission_file/"


def _list_files(plugins: Sequence[MoodlePlugin], prefix: str = "") -> list[RemoteFile]:
    """Return the files of the "file" plug-in, which both submissions and feedback have."""
    return [
        RemoteFile(
            f"{file.filepath}{file.filename}".removeprefix("/"),
            file.filesize,
            file.fileurl,
            download_prefix=prefix,
            version=file.timemodified,
        )
        for plugin in plugins
        if plugin.type == "file"
        for area in plugin.fileareas
        for file in area.files
    ]


def _convert_submission(submission: MoodleSubmission, prefix: str) -> RemoteAttempt | None:
    """Return the attempt in `submission`; None if it has neither files nor text."""
    files = _list_files(submission.plugins, prefix)
    for plugin in submission.plugins:
        text = "".join(editor.text for editor in plugin.editorfields).encode()
        if plugin.type == "onlinetext" and text:
            files.append(RemoteFile("onlinetext.html", len(text), "", text, prefix))
    submitted_at = _parse_time(submission.timemodified)
    if not (files and submitted_at):
        return None
    return RemoteAttempt(submitted_at, files, is_draft=submission.status != "submitted")
