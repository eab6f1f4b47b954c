"""Run the real loop, state and transports, with a grader that starts no kernel."""

from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool

import pytest

from autograder.batch.jobs import JobResult
from autograder.batch.watch import loop
from autograder.batch.watch.grader import EarlyJobResult
from autograder.model.result import SubmissionStatus
from autograder.reporting.early.page import EarlySections
from tests.builders import make_result
from tests.integrations.lms.api.conftest import (  # noqa: F401
    course,
    forget_token,
    retry_delays,
    site,
)


@pytest.fixture
def graded_submissions(monkeypatch):
    """Replace `WarmGrader`, and return the list of the submissions that it is given.

    The notebook's text selects the outcome. The scores section shows the number of the job.
    """
    submissions = []

    class FakeGrader:
        worker_count = 1

        def __init__(self, assignment, max_workers):
            self.assignment, self.digest = assignment, assignment.digest

        def submit_job(self, submission):
            submissions.append(submission)
            future, contents = Future(), b"".join(submission.files.values())
            if b"KILL_WORKER" in contents:
                future.set_exception(BrokenProcessPool())
            elif b"RAISE_IN_WORKER" in contents:
                future.set_exception(ValueError("hidden value 7919"))
            else:
                future.set_result(self._build_result(submission, contents))
            return future

        def _build_result(self, submission, contents):
            status = SubmissionStatus.GRADED if b'"cells"' in contents else SubmissionStatus.REVIEW
            status = SubmissionStatus.ERROR if b"FAIL_GRADER" in contents else status
            result = make_result(self.assignment, submission.student_id, status)
            scores_html = f"<p>SCORES of job {len(submissions)}.</p>"
            sections = EarlySections((), "<p>CHECKS</p>", scores_html, 1, 5)
            job = JobResult(result, {}, submission.digest, submission.timestamp)
            return EarlyJobResult(job, sections if status.is_scored else None)

        def has_changed_dependencies(self):
            return False

        def save_results(self, job_results):
            pass

        def close(self):
            pass

    monkeypatch.setattr(loop, "WarmGrader", FakeGrader)
    monkeypatch.setattr(loop, "_MAX_IDLE_SECONDS", 0)
    return submissions
