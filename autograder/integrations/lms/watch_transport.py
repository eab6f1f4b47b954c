"""Connect `watch` to Canvas or Moodle: pull new attempts, and attach pages without a grade."""

from collections.abc import Container
from contextlib import ExitStack

from autograder.batch.watch.responder import load_group_ids
from autograder.batch.watch.transport import IncomingSubmission, ReceivedSubmission, Transport
from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.integrations.lms.api.connection import open_connection
from autograder.integrations.lms.api.posting import attach_page
from autograder.integrations.lms.api.pulling import PullResult, pull_submissions
from autograder.integrations.lms.api.summary import format_pull_summary
from autograder.logs import log
from autograder.model.digest import compute_digest
from autograder.reporting.feedback import publishing
from autograder.reporting.messages import early as messages
from autograder.reporting.plain_text import escape_control_characters
from autograder.submission.loading import load_submission


class LmsTransport(Transport):
    """An address is "<student id>/<the start of the page's file name>"."""

    poll_seconds = 30
    polling_needs_lock = True

    def __init__(self, assignment: Assignment) -> None:
        """Raise UserError unless the LMS has `assignment`, and would show students its pages."""
        super().__init__(assignment)
        with ExitStack() as stack:
            self._connection = stack.enter_context(open_connection(assignment))
            remote = self._connection.remote
            if remote.feedback_problem:
                raise UserError(remote.feedback_problem)
            if remote.is_posted_manually:
                raise UserError(messages.POSTED_MANUALLY.format(title=remote.title))
            self._exit_stack = stack.pop_all()
        self.description = f"{remote.title!r} in {self._connection.api.lms.title}"
        #: The students who share each attempt that is now in `submitted/`, by submission id.
        self._student_ids: dict[str, list[str]] = {}
        self._reported_lines: set[str] = set()

    def poll_submissions(self, known_ids: Container[str]) -> list[IncomingSubmission]:
        result = pull_submissions(self._connection, only_new=True)
        self._report_problems(result)
        result.raise_if_stopped()
        group_ids = load_group_ids(self.assignment)
        self._student_ids = {}
        for student_id, attempt_id in sorted(result.attempt_ids.items()):
            first_member_id = group_ids.get(student_id, (student_id,))[0]
            self._student_ids.setdefault(f"{first_member_id}/{attempt_id}", []).append(student_id)
        return [
            IncomingSubmission(submission_id, student_ids[0])
            for submission_id, student_ids in self._student_ids.items()
            if submission_id not in known_ids
        ]

    def load_submission(self, incoming: IncomingSubmission) -> ReceivedSubmission | None:
        if incoming.id not in self._student_ids:  # a later attempt has replaced it
            return None
        name = self.assignment.name
        submission = load_submission(self.assignment.course, name, incoming.student_id)
        time_text = f"-{submission.timestamp:%Y%m%d-%H%M%S}" if submission.timestamp else ""
        addresses = tuple(
            f"{student_id}/{name}-early{time_text}" for student_id in self._student_ids[incoming.id]
        )
        return ReceivedSubmission(incoming, submission, addresses)

    def collect_submission(self, incoming: IncomingSubmission) -> None:
        """Do nothing, since the pull has already written `submitted/`."""

    def has_final_page(self, received: ReceivedSubmission) -> bool:
        return publishing.is_score_released(self.assignment, received.incoming.student_id)

    def deliver_page(self, addresses: tuple[str, ...], page: bytes) -> None:
        digest = compute_digest({"": page})[:6]
        for address in addresses:
            student_id, _, stem = address.partition("/")
            file_name = f"{stem}-{digest}.html"
            attach_page(self._connection, student_id, file_name, page, messages.LMS_COMMENT)

    def close(self) -> None:
        self._exit_stack.close()

    def _report_problems(self, result: PullResult) -> None:
        """Log the summary of a pull that needs attention, unless the previous pull had it too."""
        lines = list(format_pull_summary(result)) if result.needs_review else []
        for line in lines:
            if line not in self._reported_lines:
                log.warning("%s", escape_control_characters(line))
        self._reported_lines = set(lines)
