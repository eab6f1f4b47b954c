"""The tasks that a worker runs: describe its machine, validate the solution, grade a submission."""

import json
import platform
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from autograder.cache.plan_digest import digest_plan
from autograder.cache.read_tracing import get_tracer
from autograder.execution import programs
from autograder.execution.launcher import Launcher
from autograder.grading import pipeline
from autograder.grading.solution_validation import validate_solution
from autograder.model.cache_key import Dependencies
from autograder.model.digest import compute_digest
from autograder.model.result import SubmissionResult, SubmissionStatus
from autograder.model.spec import GradingSpec, SolutionValidation, Submission
from autograder.model.types import Files
from autograder.reporting import autograded_notebook
from autograder.reporting.feedback.typeset_cache import TypesetEntries
lazy from autograder.reporting.feedback import cells


@dataclass(frozen=True)
class JobResult:
    """What a worker returns for one submission."""

    result: SubmissionResult
    #: The contents of the student's directory in `autograded/`.
    files: Files = field(repr=False)
    #: The digest and the timestamp of the submission as it was graded.
    submission_digest: str
    submitted_at: datetime | None
    #: The top-level modules that this student's code may import.
    imports: frozenset[str] = frozenset()
    #: What the reference and the hidden regions have read on this worker.
    dependencies: Dependencies = frozenset()
    #: See `cache.plan_digest`.
    plan_digest: str = ""
    #: The HTML of the cells for the feedback page, by notebook name. It is only a cache.
    typeset_entries: Mapping[str, TypesetEntries] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class ValidationJobResult:
    """A validation of the solution, and what the instructor's code read during it."""

    validation: SolutionValidation
    dependencies: Dependencies


@dataclass(frozen=True)
class MachineInfo:
    """Where a worker's kernels run."""

    #: Empty if kernels run without a sandbox.
    sandbox_name: str
    #: A digest of the host and of the Python installation.
    identity: str
    #: Whether every notebook runs on that Python, and not on a kernel installed elsewhere.
    uses_grader_python: bool


def describe_machine(spec: GradingSpec, launcher: Launcher, _: object) -> MachineInfo:
    """Return where this worker runs the notebooks of `spec`."""
    uses_grader_python = all(
        programs.find_notebook_program(notebook, spec.kernel_settings).is_grader_python
        for notebook in spec.source_notebooks
    )
    identity = compute_digest({}, platform.node(), sys.prefix)
    return MachineInfo(launcher.sandbox_name, identity, uses_grader_python)


def run_validation_job(spec: GradingSpec, launcher: Launcher, _: object) -> ValidationJobResult:
    """Grade the solution of `spec`, and trace what the instructor's code reads."""
    tracer = get_tracer(spec.reference_directory)
    with tracer.trace():
        validation = validate_solution(spec, launcher)
    return ValidationJobResult(validation, tracer.get_dependencies())


def run_grading_job(
    spec: GradingSpec, launcher: Launcher, submission: Submission, validation: SolutionValidation
) -> JobResult:
    """Grade `submission` under `validation`, and render its files for `autograded/`."""
    spec = replace(spec, validation=validation)
    return build_job_result(spec, submission, run_pipeline(spec, launcher, submission))


def run_batch_job(
    spec: GradingSpec, launcher: Launcher, submission: Submission, validation: SolutionValidation
) -> JobResult:
    """Like `run_grading_job`, and also typeset the cells, so that the coordinator need not."""
    job_result = run_grading_job(spec, launcher, submission, validation)
    entries = {}
    for notebook in spec.source_notebooks if job_result.result.status.is_scored else ():
        with suppress(*cells.NOTEBOOK_ERRORS):
            autograded = json.loads(job_result.files[notebook.file_name])
            entries[notebook.name] = cells.typeset_notebook(autograded, notebook.language)
    return replace(job_result, typeset_entries=entries)


def run_pipeline(
    spec: GradingSpec, launcher: Launcher, submission: Submission
) -> pipeline.PipelineResult:
    """Grade `submission`, and trace what the instructor's code reads."""
    with get_tracer(spec.reference_directory).trace():
        return pipeline.grade_submission(spec, launcher, submission)


def build_job_result(
    spec: GradingSpec, submission: Submission, graded: pipeline.PipelineResult
) -> JobResult:
    """Render the files of `graded`, the result of `run_pipeline`, and add its cache inputs.

    An error in rendering gives a result with the status `error`, so that the batch continues.
    """
    try:
        files = autograded_notebook.render_autograded_files(spec, submission, graded)
        is_error = graded.result.status is SubmissionStatus.ERROR
        plan_digest = "" if is_error else digest_plan(spec, submission)
    except Exception as error:
        graded = pipeline.make_error_result(spec, submission, error)
        files = autograded_notebook.render_autograded_files(spec, submission, graded)
        plan_digest = ""
    return JobResult(
        result=graded.result,
        files=files,
        submission_digest=submission.digest,
        submitted_at=submission.timestamp,
        imports=graded.imports,
        dependencies=get_tracer(spec.reference_directory).get_dependencies(),
        plan_digest=plan_digest,
    )
