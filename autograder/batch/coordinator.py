"""Grade a class: send each submission without a valid cached result to a worker, and store results.

The coordinator is the only process of a batch that writes to the gradebook.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from autograder.batch import executors
from autograder.batch.jobs import (
    JobResult,
    ValidationJobResult,
    describe_machine,
    run_batch_job,
    run_validation_job,
)
from autograder.batch.result_cache import ResultCache
from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.course.spec import build_kernel_settings
from autograder.errors import UserError
from autograder.grades import groups
from autograder.grades.deadlines import allowances
from autograder.grades.student_grades import sync_grades
from autograder.logs import log
from autograder.model.cache_key import StoredValidation
from autograder.model.grades import StudentGrade
from autograder.model.spec import Submission
from autograder.reporting import feedback
from autograder.reporting.messages import formatting
from autograder.storage.database import Gradebook
from autograder.storage.writer import ScoreChange

_MAX_VALIDATION_DIAGNOSTICS = 12
_WHILE_LOOP = re.compile(rb"while [^:\n]{1,80}:")

#: Takes the job results and their number, and yields the same results while it reports progress.
ProgressReporter = Callable[[Iterable[JobResult], int], Iterable[JobResult]]


@dataclass(frozen=True)
class BatchSummary:
    """What one call of `grade_assignment` did."""

    grades: list[StudentGrade]
    #: The change in the automatic score of each student whose notebooks were run.
    graded: dict[str, ScoreChange]
    #: Empty if kernels ran without a sandbox, and None if no notebook was run.
    sandbox_name: str | None
    #: The same as `graded`, for the results that were only re-rendered.
    rerendered: dict[str, ScoreChange] = field(default_factory=dict)


def grade_assignment(
    assignment: Assignment,
    student_ids: Sequence[str],
    *,
    force: bool = False,
    executor: executors.Executor = executors.create_local_executor(),  # noqa: B008
    progress: ProgressReporter = lambda job_results, _: job_results,
) -> BatchSummary:
    """Bring the gradebook, `autograded/` and `feedback/` up to date for `student_ids`.

    For a member of a group, the submission that counts for the group is graded. With `force`, their
    stored results are not reused. Raises UserError if nothing can be graded.
    """
    course = assignment.course
    _check_preconditions(assignment, student_ids)
    graded: dict[str, ScoreChange] = {}
    sandbox_name = None
    with layout.acquire_lock(course, assignment.name), Gradebook(course) as gradebook:
        with gradebook.transaction() as db:
            # An invalid file of allowances must stop the batch now, and not after it.
            allowances.validate_allowances(db, course)
            resolved_groups = groups.resolve_groups(db, assignment)
        student_ids = list(dict.fromkeys(map(resolved_groups.get_owner_id, student_ids)))
        cache = ResultCache(assignment, gradebook)
        plan = cache.plan_batch(student_ids)
        rerendered = cache.rerender_results(plan)
        valid_ids = plan.valid.keys() - (set(plan.rerender_ids) - rerendered.keys())
        reused_ids = () if force else valid_ids & set(student_ids)
        reused = {student_id: plan.valid[student_id] for student_id in reused_ids}
        pending_ids = [student_id for student_id in student_ids if student_id not in reused]
        should_revalidate = force or any(map(cache.should_revalidate, reused.values()))
        if pending_ids or should_revalidate:
            with executor(cache.spec, len(pending_ids)) as run:
                [machine] = run(describe_machine, [None])
                sandbox_name, conditions = machine.sandbox_name, cache.digest_conditions(machine)
                validation = None if should_revalidate else plan.find_validation(conditions)
                if validation is None:
                    job_result = run_validation(assignment, run)
                    validation = cache.convert_validation(job_result, conditions)
                graded = _grade_students(cache, run, pending_ids, validation, progress)
            # The executor starts again, because the worker count depends on `affected_ids`.
            if affected_ids := cache.revalidate_results(validation, reused):
                with executor(cache.spec, len(affected_ids)) as run:
                    graded |= _grade_students(cache, run, affected_ids, validation, progress)
        grades = sync_grades(assignment, set(student_ids), resolved_groups)
        feedback.refresh_pages(assignment, grades)
    for student_id in rerendered.keys() & graded.keys():
        graded[student_id] = graded[student_id]._replace(before=rerendered.pop(student_id).before)
    return BatchSummary(grades, graded, sandbox_name, rerendered)


def _check_preconditions(assignment: Assignment, student_ids: Sequence[str]) -> None:
    """Raise UserError if there is nothing to run, and warn of settings that have no effect."""
    course = assignment.course
    if not course.config.Execute.get("enabled", True):
        raise UserError(
            "Nothing was run or graded. The kit never takes scores from the outputs that a "
            "student saved, so it cannot grade with --no-execute or `c.Execute.enabled = False`."
        )
    if not student_ids:
        directory = course.get_submitted_directory(assignment.name, "<student>")
        raise UserError(
            f"There are no submissions in {directory}. "
            "Run `autograder import` or `nbgrader collect`."
        )
    for setting in ("sanitize_preprocessors", "autograde_preprocessors"):
        if setting in course.config.Autograde:
            log.warning("c.Autograde.%s is not used: the kit runs its own stages.", setting)


def _grade_students(
    cache: ResultCache,
    run: executors.TaskRunner,
    student_ids: Sequence[str],
    validation: StoredValidation,
    progress: ProgressReporter,
) -> dict[str, ScoreChange]:
    """Grade `student_ids` with `run`, and save each result as it arrives."""
    # An infinite loop delays the batch least if it starts first.
    ordered_ids = sorted(
        student_ids,
        key=lambda student_id: _count_while_loops(cache.load_submission(student_id)),
        reverse=True,
    )
    task = partial(run_batch_job, validation=validation.result)
    job_results = run(task, map(cache.load_submission, ordered_ids))
    return {
        job_result.result.student_id: cache.save_result(job_result, validation)
        for job_result in progress(job_results, len(student_ids))
    }


def _count_while_loops(submission: Submission) -> int:
    """Return an estimate of the number of `while` loops in `submission`'s files."""
    return sum(len(_WHILE_LOOP.findall(data)) for data in submission.files.values())


def run_validation(assignment: Assignment, run: executors.TaskRunner) -> ValidationJobResult:
    """Grade the solution, and warn of the tests that it fails. Raise UserError if no code runs."""
    [job_result] = run(run_validation_job, [None])
    validation = job_result.validation
    details = "".join(
        f"  {formatting.format_submission_diagnostic(diagnostic)}\n"
        for diagnostic in validation.diagnostics[:_MAX_VALIDATION_DIAGNOSTICS]
    )
    if not validation.can_run:
        if kernel_name := build_kernel_settings(assignment.course).kernel_name:
            setting = (
                "Autograder.python" if assignment.course.settings.python else "Execute.kernel_name"
            )
            details += f"The kernel is {kernel_name!r}, from c.{setting}."
        raise UserError(f"No code of {assignment.name} runs here, so nobody was graded.\n{details}")
    if validation.failed_tests:
        log.warning(
            "The solution fails these tests here, so a student who fails one needs review: %s.\n%s"
            "Student code has no network. It reads other directories only if they are in "
            "c.Autograder.readable, and variables only if they are in c.Autograder.environment.",
            ", ".join(sorted(name for _, name in validation.failed_tests)),
            details,
        )
    return job_result
