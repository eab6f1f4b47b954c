"""The main loop of `watch`: poll, grade, deliver the pages, and update the course.

Only the last stage needs the assignment's lock. It is postponed while another command holds that,
so students get their pages during `autograder grade`.
"""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto

from autograder.batch.jobs import JobResult
from autograder.batch.watch.fair_queue import FairQueue
from autograder.batch.watch.grader import EarlyJobResult, WarmGrader
from autograder.batch.watch.responder import Responder, load_group_ids
from autograder.batch.watch.source_monitor import SourceMonitor
from autograder.batch.watch.state import WatchState
from autograder.batch.watch.transport import IncomingSubmission, ReceivedSubmission, Transport
from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.logs import log
from autograder.reporting.messages import early as messages

_MAX_IDLE_SECONDS = 0.25
#: The delay before a failed stage is tried again.
_RETRY_SECONDS = 15
#: How long the workers of a killed `watch` may take to exit, and so to release its lock.
_LOCK_TIMEOUT_SECONDS = 3
#: A submission that was running when a worker died this often is reported as the grader's failure.
_MAX_CRASH_COUNT = 2
#: Beyond this many results that wait for the lock, `grade` is left to compute further ones again.
_MAX_UNSAVED_RESULTS = 100
#: A backlog is collected in steps, between which finished jobs are answered.
_MAX_COLLECTED_PER_STEP = 20


@dataclass(frozen=True)
class WatchOptions:
    """The options of `autograder watch`."""

    max_tries: int
    max_workers: int | None = None
    #: None for the transport's default.
    poll_seconds: float | None = None


class _Stage(Enum):
    POLL = auto()
    GRADE = auto()
    DELIVER = auto()
    UPDATE_COURSE = auto()


class Watcher:
    """Answers each submission of one assignment once. `report` receives the log's lines."""

    def __init__(
        self,
        load_assignment: Callable[[], Assignment],
        create_transport: Callable[[Assignment], Transport],
        options: WatchOptions,
        report: Callable[[str], None],
    ) -> None:
        self._source = SourceMonitor(load_assignment)
        self._create_transport = create_transport
        self._transport = create_transport(self._assignment)
        self._options = options
        self._report = report
        self._grader: WarmGrader | None = None
        self._needs_reload = False
        self._queue = FairQueue[IncomingSubmission]()
        self._running: dict[Future[EarlyJobResult], tuple[Hashable, ReceivedSubmission]] = {}
        self._uncollected: list[IncomingSubmission] = []
        self._unsaved_results: list[JobResult] = []
        self._crash_counts = Counter[str]()
        self._delayed_ids: set[str] = set()
        #: For each stage, the monotonic time before which it does not run.
        self._resume_times = dict.fromkeys(_Stage, 0.0)
        self._errors: dict[_Stage, str] = {}

    @property
    def _assignment(self) -> Assignment:
        return self._source.assignment

    def run_once(self) -> None:
        """Answer the submissions that have arrived. Raise UserError if a stage failed."""
        with self._open_session():
            self._run_stage(_Stage.POLL, self._poll_submissions)
            while self._queue and _Stage.GRADE not in self._errors:
                self._process_queue()
            self._run_stage(_Stage.DELIVER, self._deliver_pages)
            if self._uncollected or self._unsaved_results:
                with layout.acquire_lock(self._assignment.course, self._assignment.name):
                    self._run_stage(_Stage.UPDATE_COURSE, self._update_course)
        if self._errors:
            raise UserError("The pass is incomplete. Fix the cause above, and run it again.")

    def run_forever(self) -> None:
        """Answer submissions until interrupted. Raise UserError only for a failure at the start."""
        with self._open_session():
            self._poll_submissions()
            self._ensure_grader()
            self._report(f"Watching {self._transport.description}. Ctrl+C stops.")
            while True:
                self._run_stage(_Stage.POLL, self._poll_unless_blocked)
                self._process_queue()

    @contextmanager
    def _open_session(self) -> Iterator[None]:
        """Become the assignment's only watcher, and load the state. Stop the workers at the end."""
        course, name = self._assignment.course, self._assignment.name
        with layout.try_acquire_lock(course, f"{name}.watch", _LOCK_TIMEOUT_SECONDS) as is_locked:
            if not is_locked:
                raise UserError(f"Another `autograder watch {name}` is running. Stop it first.")
            self._state = WatchState(self._assignment)
            self._answered_ids = self._state.load_answered_ids()
            self._collected_ids = self._state.load_collected_ids()
            self._known_ids = self._answered_ids & self._collected_ids
            try:
                yield
            finally:
                self._stop_grader()
                self._transport.close()

    def _process_queue(self) -> None:
        """Run each stage after polling once, and wait briefly for a job to finish."""
        if self._source.is_modified():
            self._needs_reload = True
            self._resume_times[_Stage.GRADE] = 0
        self._run_stage(_Stage.GRADE, self._advance_jobs)
        self._run_stage(_Stage.DELIVER, self._deliver_pages)
        self._run_stage(_Stage.UPDATE_COURSE, self._update_course_if_unlocked)
        if self._running:
            wait(self._running, _MAX_IDLE_SECONDS, FIRST_COMPLETED)
        else:
            time.sleep(_MAX_IDLE_SECONDS)

    def _run_stage(self, stage: _Stage, run: Callable[[], None]) -> None:
        """Call `run` if `stage` is due. After an error, log it once and postpone the stage."""
        if time.monotonic() < self._resume_times[stage]:
            return
        try:
            run()
        except (UserError, OSError) as error:
            if self._errors.get(stage) != str(error):
                log.error("%s\nNothing is lost: the remaining work is tried again.", error)
            self._errors[stage] = str(error)
            retry_time = time.monotonic() + _RETRY_SECONDS
            self._resume_times[stage] = max(self._resume_times[stage], retry_time)
            if stage is _Stage.GRADE:
                self._stop_grader()
        else:
            if self._errors.pop(stage, None):
                self._report("Working again.")

    def _poll_unless_blocked(self) -> None:
        """Poll, unless waiting for the assignment's lock would hold up the jobs in the queue."""
        if self._transport.polling_needs_lock and self._queue:
            course, name = self._assignment.course, self._assignment.name
            with layout.try_acquire_lock(course, name) as is_free:
                if not is_free:
                    return
        self._poll_submissions()

    def _poll_submissions(self) -> None:
        interval = self._options.poll_seconds or self._transport.poll_seconds
        try:
            arrived = self._transport.poll_submissions(self._known_ids)
        finally:
            self._resume_times[_Stage.POLL] = time.monotonic() + interval
        group_ids = load_group_ids(self._assignment) if arrived else {}
        for incoming in arrived:
            self._known_ids.add(incoming.id)
            if incoming.id not in self._collected_ids:
                self._uncollected.append(incoming)
            if incoming.id not in self._answered_ids:
                student_id = incoming.student_id
                self._queue.add_item(group_ids.get(student_id, (student_id,)), incoming)

    def _advance_jobs(self) -> None:
        """Answer the finished jobs and start new ones, on the current version of the source."""
        if self._needs_reload:
            if self._source.reload_assignment():
                self._stop_grader()
                self._report("The assignment or its settings changed. Restarting the workers.")
            if self._transport.assignment is not self._assignment:
                previous, self._transport = (
                    self._transport,
                    self._create_transport(self._assignment),
                )
                previous.close()
            self._needs_reload = False
        try:
            for future in [future for future in self._running if future.done()]:
                self._finish_job(future)
            self._start_jobs()
        except BrokenProcessPool:
            log.warning("A worker was killed, perhaps for lack of memory. Restarting the workers.")
            self._crash_counts.update(item.incoming.id for _, item in self._running.values())
            self._stop_grader()

    def _ensure_grader(self) -> WarmGrader:
        if self._grader is None:
            self._grader = WarmGrader(self._assignment, self._options.max_workers)
        return self._grader

    def _stop_grader(self) -> None:
        """Stop the workers. Their submissions return to the queue, having used no try."""
        if self._grader:
            self._grader.close()
        self._grader = None
        self._running.clear()
        self._unsaved_results.clear()
        self._queue.cancel_active()

    def _start_jobs(self) -> None:
        if self._grader and self._can_start_job() and self._grader.has_changed_dependencies():
            if self._running:  # these finish first, or a file that keeps changing would stop all
                return
            self._stop_grader()
        grader = self._ensure_grader()
        while self._can_start_job():
            key, incoming = self._queue.start_next()
            received = self._transport.load_submission(incoming)
            if received is None:
                self._known_ids.discard(incoming.id)
            elif log_line := self._answer_without_grading(received):
                self._report(f"{incoming.student_id}: {log_line}")
            else:
                self._running[grader.submit_job(received.submission)] = key, received
                continue
            self._queue.finish_item(key)

    def _can_start_job(self) -> bool:
        return self._queue.can_start and len(self._running) < self._ensure_grader().worker_count

    def _answer_without_grading(self, received: ReceivedSubmission) -> str:
        """Answer `received` and return the log's line, or return "" if it must be graded."""
        responder = Responder(self._assignment, self._state, received)
        if received.rejection:
            return responder.answer_rejected()
        if not received.addresses:
            return responder.answer_without_page(messages.LOG_NO_ADDRESS)
        if self._transport.has_final_page(received):
            return responder.answer_without_page(messages.LOG_ALREADY_RELEASED)
        if self._crash_counts[received.incoming.id] >= _MAX_CRASH_COUNT:
            return responder.answer_failure(messages.LOG_WORKER_KILLED)
        return ""

    def _finish_job(self, future: Future[EarlyJobResult]) -> None:
        key, received = self._running[future]
        student_id = received.incoming.student_id
        responder = Responder(self._assignment, self._state, received)
        error = future.exception()
        if isinstance(error, UserError | BrokenProcessPool):  # these affect every submission
            raise error
        if error:
            log_line = responder.answer_failure(repr(error))
        else:
            job, sections = future.result().job, future.result().sections
            if sections:
                max_tries, grader_digest = self._options.max_tries, self._ensure_grader().digest
                log_line = responder.answer_scored(job.result, sections, max_tries, grader_digest)
            else:
                log_line = responder.answer_unscored(job.result)
            if len(self._unsaved_results) < _MAX_UNSAVED_RESULTS:
                self._unsaved_results.append(job)
        del self._running[future]
        self._queue.finish_item(key)
        self._report(f"{student_id}: {log_line}")

    def _announce_delays(self) -> None:
        """Tell each waiting student once that the grader is unavailable."""
        for incoming in self._queue:
            if incoming.id not in self._delayed_ids:
                if received := self._transport.load_submission(incoming):
                    Responder(self._assignment, self._state, received).announce_delay()
                self._delayed_ids.add(incoming.id)

    def _deliver_pages(self) -> None:
        if _Stage.GRADE in self._errors:
            self._announce_delays()
        while outgoing := self._state.load_next_page():
            try:
                self._transport.deliver_page(outgoing.addresses, outgoing.page)
            except UserError, OSError:
                self._state.count_failed_delivery(outgoing.submission_id)
                raise
            self._state.remove_page(outgoing.submission_id)

    def _update_course_if_unlocked(self) -> None:
        if self._uncollected or self._unsaved_results:
            course, name = self._assignment.course, self._assignment.name
            with layout.try_acquire_lock(course, name) as is_locked:
                if is_locked:
                    self._update_course(_MAX_COLLECTED_PER_STEP)

    def _update_course(self, max_count: int | None = None) -> None:
        """Collect up to `max_count` submissions, and then store the results if none is left.

        The caller holds the assignment's lock.
        """
        errors: list[Exception] = []
        for incoming in self._uncollected[:max_count]:
            try:
                self._transport.collect_submission(incoming)
                self._state.save_collected(incoming.id)
            except (UserError, OSError) as error:  # one student's directory must not block others
                errors.append(error)
                self._uncollected.append(incoming)
            del self._uncollected[0]
        is_collected = len(self._uncollected) == len(errors)
        is_source_current = not (self._needs_reload or self._source.is_modified())
        if self._grader and self._unsaved_results and is_collected and is_source_current:
            self._grader.save_results(self._unsaved_results)
            self._unsaved_results.clear()
        if errors:
            raise errors[0]
