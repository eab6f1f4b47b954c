"""Workers that stay running for one version of an assignment, and the storing of their results."""

from collections.abc import Collection
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from autograder.batch import coordinator, executors, jobs
from autograder.batch.result_cache import ResultCache
from autograder.cache.inputs import CurrentInputs
from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.execution.launcher import Launcher
from autograder.model.grades import get_withdrawn_scores
from autograder.model.spec import GradingSpec, SolutionValidation, Submission
from autograder.reporting.early import page
from autograder.storage.database import Gradebook


@dataclass(frozen=True)
class EarlyJobResult:
    """What a worker returns for one submission."""

    job: jobs.JobResult
    #: None if the submission has no scores.
    sections: page.EarlySections | None


def run_early_job(
    spec: GradingSpec, launcher: Launcher, submission: Submission, validation: SolutionValidation
) -> EarlyJobResult:
    """Grade `submission` as `grade` does, and render the sections of its early page."""
    spec = replace(spec, validation=validation)
    pipeline_result = jobs.run_pipeline(spec, launcher, submission)
    job = jobs.build_job_result(spec, submission, pipeline_result)
    is_scored = job.result.status.is_scored
    return EarlyJobResult(job, page.render_sections(spec, pipeline_result) if is_scored else None)


class WarmGrader:
    """A pool of workers that have validated the solution of `assignment`."""

    def __init__(self, assignment: Assignment, max_workers: int | None) -> None:
        """Start the workers. Raise UserError unless the solution passes every test here."""
        self.assignment = assignment
        with Gradebook(assignment.course) as gradebook:
            self._gradebook = gradebook
            self._cache = ResultCache(assignment, gradebook)
        spec = self._cache.spec
        self.worker_count = max_workers or executors.get_default_worker_count(spec.kernel_settings)
        self._has_rerendered = False
        self._pool = executors.WorkerPool(spec, self.worker_count)
        with ExitStack() as on_failure:
            on_failure.enter_context(self._pool)
            [machine] = self._pool.run_tasks(jobs.describe_machine, [None])
            # A worker's first job also imports the reference, so each one validates the solution.
            for _ in range(self.worker_count - 1):
                self._pool.submit_task(jobs.run_validation_job, None)
            job_result = coordinator.run_validation(assignment, self._pool.run_tasks)
            if job_result.validation.failed_tests - get_withdrawn_scores(spec.questions).keys():
                raise UserError(
                    f"The solution of {assignment.name} fails a test here, so a try would be "
                    "wasted. Fix the solution or the test, or withdraw the question."
                )
            conditions = self._cache.digest_conditions(machine)
            self._validation = self._cache.convert_validation(job_result, conditions)
            self.sandbox_name = machine.sandbox_name
            self.digest = self._cache.digest_grader(self._validation)
            on_failure.pop_all()

    def submit_job(self, submission: Submission) -> Future[EarlyJobResult]:
        task = partial(run_early_job, validation=self._validation.result)
        return self._pool.submit_task(task, submission)

    def has_changed_dependencies(self) -> bool:
        """Return whether a file that the reference read during validation has changed since."""
        return bool(CurrentInputs(self.assignment).find_changed(self._validation.dependencies))

    def save_results(self, job_results: Collection[jobs.JobResult]) -> None:
        """Store those of `job_results` that `grade` would otherwise have to compute again.

        The caller holds the assignment's lock, and has checked that the source is unchanged.
        """
        cache = self._cache
        with self._gradebook:
            cache.discard_writer()
            if not self._has_rerendered:
                # nbgrader stores each cell's points once, so new points apply to the whole class.
                cache.rerender_results(cache.plan_batch(()))
                self._has_rerendered = True
            for job in job_results:
                student_id = job.result.student_id
                is_current = cache.load_submission(student_id).digest == job.submission_digest
                if is_current and not cache.has_result(student_id, job.submission_digest):
                    cache.save_result(job, self._validation)

    def close(self) -> None:
        """Stop the workers, without waiting for their jobs."""
        self._pool.stop_workers()
