"""Connect `watch` to nbgrader's file exchange.

`nbgrader fetch_feedback` looks in `feedback/` for a file named after each submitted notebook and
that submission's secret. An early page has the same name as the final one, which so replaces it.
"""

import contextlib
import os
from collections.abc import Container
from datetime import datetime
from pathlib import Path

from nbgrader.exchange import ExchangeError, ExchangeFactory, default
from nbgrader.utils import notebook_hash

from autograder import files
from autograder.batch.watch.responder import load_group_ids
from autograder.batch.watch.transport import IncomingSubmission, ReceivedSubmission, Transport
from autograder.course import clock
from autograder.course.assignment import Assignment
from autograder.course.layout import grant_group_access
from autograder.errors import UserError
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.grades.deadlines.student_deadline import find_deadline
from autograder.grades.deadlines.timing import get_cutoff
from autograder.integrations.nbgrader.feedback_release import lock_exchange_pages
from autograder.integrations.nbgrader.inbound import SECRET_FILENAME, InboundDirectory
from autograder.logs import log
from autograder.model.spec import TIMESTAMP_FILENAME, Submission
from autograder.reporting.early.page import EARLY_PAGE_PREFIX
from autograder.reporting.feedback import publishing
from autograder.reporting.messages import early as messages
from autograder.storage.database import open_read_only
from autograder.submission import loading


class ExchangeTransport(Transport):
    """An `IncomingSubmission.id` is a directory of `inbound/`, and an address is a page's name."""

    poll_seconds = 0.2

    def __init__(self, assignment: Assignment) -> None:
        """Raise UserError unless the course uses the file exchange, and is in it."""
        super().__init__(assignment)
        self._course = course = assignment.course
        factory = ExchangeFactory(config=course.config)
        if not issubclass(factory.collect, default.ExchangeCollect):
            raise UserError(
                "`watch` supports only nbgrader's file exchange, but c.ExchangeFactory.collect is "
                f"{factory.collect.__module__}.{factory.collect.__name__}."
            )
        self._collect_settings = factory.Collect(coursedir=course.coursedir)
        release = factory.ReleaseFeedback(coursedir=course.coursedir)
        self._inbound = Path(self._collect_settings.root, course.coursedir.course_id, "inbound")
        if not (course.coursedir.course_id and self._inbound.is_dir()):
            raise UserError(
                f"The exchange has no directory {self._inbound}. Check c.Exchange.root and "
                f"c.CourseDirectory.course_id, and run `nbgrader release_assignment "
                f"{assignment.name}`."
            )
        try:
            release.init_dest()  # creates the directory, which students can enter but not list
        except ExchangeError as error:
            raise UserError(str(error)) from error
        self._feedback = Path(release.dest_path)
        self.description = f"{self._inbound} for {assignment.name}"

    def poll_submissions(self, known_ids: Container[str]) -> list[IncomingSubmission]:
        found = []
        for name in os.listdir(self._inbound):  # noqa: PTH208  # builds no path for a known name
            student_id, separator, _ = name.partition(f"+{self.assignment.name}+")
            if not separator or name in known_ids or not self._is_valid_name(name, student_id):
                continue
            if (directory := self._open_directory(name)) and directory.is_complete:
                found.append((self._read_time(directory), name, student_id))
        return [IncomingSubmission(name, student_id) for _, name, student_id in sorted(found)]

    def load_submission(self, incoming: IncomingSubmission) -> ReceivedSubmission | None:
        directory = self._open_directory(incoming.id)
        if directory is None:
            return None
        student_id, addresses = incoming.student_id, self._list_page_names(directory)
        if self._collect_settings.check_owner and not directory.is_owned_by(student_id):
            rejection = messages.WRONG_OWNER.format(student_id=student_id)
            return ReceivedSubmission(incoming, Submission(student_id, {}), addresses, rejection)
        submission = directory.load_submission(self._course, student_id)
        warning = self._explain_not_collected(submission, directory.changed_at)
        return ReceivedSubmission(incoming, submission, addresses, warning=warning)

    def collect_submission(self, incoming: IncomingSubmission) -> None:
        received = self.load_submission(incoming)
        if received is None:
            return
        if reason := received.rejection or received.warning:
            log.warning(messages.LOG_NOT_COLLECTED.format(submission=incoming.id, reason=reason))
            if received.rejection:
                log.warning(messages.LOG_OWNER_ADVICE)
        elif self._is_newer(received.submission):
            path = self._course.get_submitted_directory(self.assignment.name, incoming.student_id)
            files.replace_directory(path, received.submission.files)
            grant_group_access(self._course, path)

    def has_final_page(self, received: ReceivedSubmission) -> bool:
        return any(_is_final_page(self._feedback / name) for name in received.addresses)

    def deliver_page(self, addresses: tuple[str, ...], page: bytes) -> None:
        with lock_exchange_pages(self.assignment):
            for path in (self._feedback / name for name in addresses):
                if not _is_final_page(path):
                    with files.replace_atomically(path) as temporary_path:
                        temporary_path.write_bytes(page)
                        temporary_path.chmod(0o664 if self._course.coursedir.groupshared else 0o644)

    def _is_valid_name(self, name: str, student_id: str) -> bool:
        """Return whether `student_id` can name a directory in `submitted/`, and is not excluded."""
        is_visible = bool(student_id) and not student_id.startswith(".")
        return (
            is_visible and name.isprintable() and student_id not in self._course.excluded_students
        )

    def _open_directory(self, name: str) -> InboundDirectory | None:
        try:
            return InboundDirectory(self._inbound / name)
        except FileNotFoundError, NotADirectoryError:
            return None

    def _read_time(self, directory: InboundDirectory) -> datetime:
        """Return the submission's time in UTC as a sort key, in which an invalid time is last."""
        text = directory.read_metadata(TIMESTAMP_FILENAME).strip()
        try:
            return clock.parse_timestamp_file(self._course, text)
        except ValueError, OverflowError:
            return datetime.max

    def _list_page_names(self, directory: InboundDirectory) -> tuple[str, ...]:
        """Return the names under which the student's nbgrader looks for this submission's page."""
        secret = directory.read_metadata(SECRET_FILENAME)
        if not secret:
            return ()
        notebook_ids = [path.stem for path in publishing.list_submitted_notebooks(directory.path)]
        return tuple(
            f"{notebook_hash(secret=secret, notebook_id=notebook_id)}.html"
            for notebook_id in notebook_ids or self.assignment.notebook_names
        )

    def _is_newer(self, submission: Submission) -> bool:
        """Return whether `submission` is later than the student's in `submitted/`, if any."""
        name, student_id = self.assignment.name, submission.student_id
        path = self._course.get_submitted_directory(name, student_id)
        if not path.exists():
            return True
        with contextlib.suppress(OSError):
            # This is the same submission, even if staff have since changed its time or notebook.
            if (path / SECRET_FILENAME).read_bytes() == submission.files.get(SECRET_FILENAME):
                return False
        stored_time = loading.read_timestamp(self._course, name, student_id).time
        if submission.timestamp is None:
            return False
        return stored_time is None or submission.timestamp > stored_time

    def _explain_not_collected(self, submission: Submission, changed_at: datetime) -> str:
        """Return why `submission` must not be copied to `submitted/`, or "" if nothing forbids it.

        Nobody supervises `watch`, so it never replaces work by a submission that would lose the
        whole score, or that the student could have written with the final feedback at hand.
        `changed_at` is the `InboundDirectory`'s, and exposes a backdated timestamp.
        """
        if submission.load_error and not submission.files:
            return messages.NOT_COLLECTED_UNREADABLE
        assignment, student_id = self.assignment, submission.student_id
        if submission.timestamp is None or not self._is_newer(submission):
            return ""
        member_ids = load_group_ids(assignment).get(student_id, (student_id,))
        stored_times = [
            stored_time
            for member_id in member_ids
            if (
                stored_time := loading.read_timestamp(self._course, assignment.name, member_id).time
            )
        ]
        if not stored_times:
            return ""
        with open_read_only(self._course) as db:
            deadline = find_deadline(db, assignment, member_ids)
        grace_period = load_deadline_settings(self._course).grace_period
        if deadline and max(submission.timestamp, changed_at) - deadline <= grace_period:
            return ""
        if publishing.is_score_released(assignment, student_id):
            return messages.NOT_COLLECTED_RELEASED
        limits = [get_cutoff(assignment, deadline)] if deadline else []
        if self._collect_settings.before_duedate:
            limits.append(deadline)
        is_too_late = any(
            max(stored_times) - limit <= grace_period < submission.timestamp - limit
            for limit in filter(None, limits)
        )
        return messages.NOT_COLLECTED_LATE if is_too_late else ""


def _is_final_page(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(EARLY_PAGE_PREFIX)) != EARLY_PAGE_PREFIX
    except FileNotFoundError:
        return False
