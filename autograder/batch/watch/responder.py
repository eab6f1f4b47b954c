"""Apply the policy of tries to a graded submission, and save its page with the try that it used."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from autograder.batch.watch.state import OutgoingPage, StoredTry, WatchState
from autograder.batch.watch.transport import ReceivedSubmission
from autograder.course.assignment import Assignment
from autograder.grades import groups
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.model.result import SubmissionResult, SubmissionStatus
from autograder.reporting.early import summary
from autograder.reporting.early.page import EarlyNotice, EarlySections, render_early_page
from autograder.reporting.early.tries import TryDecision, assign_try_number
from autograder.reporting.messages import early as messages
from autograder.reporting.messages import formatting
from autograder.storage.database import open_read_only


def load_group_ids(assignment: Assignment) -> dict[str, tuple[str, ...]]:
    """Return the sorted ids of each student's group, for the students who have one."""
    with open_read_only(assignment.course) as db:
        members_by_group = groups.load_group_members(db, assignment.name)
    return {
        student_id: tuple(member_ids)
        for member_ids in members_by_group.values()
        for student_id in member_ids
    }


class Responder:
    """Saves the one answer to `received`. Each `answer_*` method returns a line for the log."""

    def __init__(
        self, assignment: Assignment, state: WatchState, received: ReceivedSubmission
    ) -> None:
        self._assignment = assignment
        self._state = state
        self._received = received
        self._student_id = received.incoming.student_id
        local_time = None
        if timestamp := received.submission.timestamp:
            with suppress(OverflowError):  # a student can write any year in `timestamp.txt`
                local_time = load_deadline_settings(assignment.course).to_local(timestamp)
        self._render_page = partial(
            render_early_page,
            assignment.name,
            self._student_id,
            local_time,
            warning=received.warning,
        )

    def answer_scored(
        self, result: SubmissionResult, sections: EarlySections, max_tries: int, grader_digest: str
    ) -> str:
        """Answer a submission that has scores, and charge a try to its group if it shows them."""
        member_ids = load_group_ids(self._assignment).get(self._student_id, (self._student_id,))
        stored_tries = self._state.load_tries(member_ids)
        submission = self._received.submission
        used_try = StoredTry(
            id=None,
            content_digest=groups.compute_content_digest(submission),
            answers_digest=groups.summarize_answers(self._assignment, submission).digest,
            grader_digest=grader_digest,
            scores_html=sections.scores_html,
        )
        repeated_number = _find_repeated_try(stored_tries[:max_tries], used_try)
        try_number = repeated_number or assign_try_number(result.status, len(stored_tries))
        decision = TryDecision(try_number, max_tries)
        counts = {"try_number": try_number, "max_tries": max_tries}
        if repeated_number:
            earlier = stored_tries[repeated_number - 1]
            # Code can read the clock, so a new run of the same file could test other answers.
            is_same_grader = earlier.grader_digest == grader_digest
            used_try = earlier if is_same_grader else replace(used_try, id=earlier.id)
            tries_used = min(len(stored_tries), max_tries)
            try_lines = [messages.TRY_REPEATED.format(tries_used=tries_used, **counts)]
            log_template = messages.LOG_REPEATED
        else:
            try_lines = decision.format_lines()
            log_template = messages.LOG_SCORED
        if max_tries and len(member_ids) > 1:
            try_lines.append(messages.GROUP_SHARES_TRIES.format(members=", ".join(member_ids)))

        status_lines = [*sections.receipt_lines, " ".join(try_lines)]
        scores_html = used_try.scores_html if decision.shows_scores else ""
        outgoing = self._address_page(
            self._render_page(
                status_lines=status_lines,
                sections_html=[scores_html, sections.visible_checks_html],
            )
        )
        if not decision.shows_scores:
            self._state.save_answer(outgoing)
            return messages.LOG_VISIBLE_ONLY
        self._state.save_answer(outgoing, used_try, member_ids)
        return log_template.format(score=sections.score, points=sections.points, **counts)

    def answer_unscored(self, result: SubmissionResult) -> str:
        """Answer a submission that could not be read, or on which the grader failed."""
        staff_reasons = formatting.format_submission_diagnostics(result.diagnostics)
        if result.status is SubmissionStatus.ERROR:
            return self.answer_failure(staff_reasons)
        lines = [
            *summary.format_student_diagnostics(result.diagnostics),
            messages.UNREADABLE_ADVICE,
        ]
        return self._save_notice(messages.UNREADABLE_TITLE, lines, staff_reasons)

    def answer_failure(self, staff_reasons: str) -> str:
        """Tell the student that the grader failed. Only the log gets `staff_reasons`."""
        return self._save_notice(messages.FAILED_TITLE, [messages.FAILED_ADVICE], staff_reasons)

    def answer_rejected(self) -> str:
        rejection = self._received.rejection
        return self._save_notice(messages.REJECTED_TITLE, [rejection], rejection)

    def answer_without_page(self, log_line: str) -> str:
        """Record that the submission needs no page, or can get none, and return `log_line`."""
        self._state.save_answer(self._address_page(b"")._replace(addresses=()))
        return log_line

    def announce_delay(self) -> None:
        """Queue a page that says that the grader is unavailable. The answer replaces it."""
        notice = EarlyNotice(messages.DELAYED_TITLE, [messages.DELAYED_ADVICE])
        self._state.save_interim_page(self._address_page(self._render_page(notice=notice)))

    def _save_notice(self, title: str, lines: Sequence[str], staff_reasons: str) -> str:
        notice = EarlyNotice(title, [*lines, messages.NO_TRY_USED])
        self._state.save_answer(self._address_page(self._render_page(notice=notice)))
        return messages.LOG_NOT_GRADED.format(reasons=staff_reasons)

    def _address_page(self, page: bytes) -> OutgoingPage:
        received = self._received
        return OutgoingPage(received.incoming.id, received.addresses, page)


def _find_repeated_try(stored_tries: Sequence[StoredTry], new_try: StoredTry) -> int | None:
    """Return the number of the first of `stored_tries` with the files or answers of `new_try`."""
    for try_number, stored in enumerate(stored_tries, start=1):
        if (
            stored.content_digest == new_try.content_digest
            or stored.answers_digest == new_try.answers_digest
        ):
            return try_number
    return None
