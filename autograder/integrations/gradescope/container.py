"""The setup and grading steps that run in Gradescope's container. Only staff see their output."""

import json
import os
import pickle
import threading
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from autograder import files
from autograder.errors import NeedsReviewError, UserError
from autograder.execution.launcher import Launcher
from autograder.grading import pipeline
from autograder.grading.solution_validation import validate_solution
from autograder.integrations.gradescope import bundle, results
from autograder.model.diagnostics import SubmissionCode
from autograder.model.grades import get_withdrawn_scores
from autograder.model.result import SubmissionStatus
from autograder.model.spec import GradingSpec, SolutionValidation, Submission
from autograder.reporting.early.tries import assign_try_number
from autograder.reporting.messages import formatting
from autograder.reporting.messages import gradescope as messages
from autograder.submission import loading

#: The key in a result's `extra_data` that passes the try count on to the next submission.
TRIES_USED_KEY = "tries_used"
#: Subtracted from Gradescope's timeout, to allow for start-up and for reporting the timeout.
TIMEOUT_MARGIN_SECONDS = 30


@dataclass(frozen=True)
class GradescopeContainer:
    """The directories of Gradescope's container. The zip is unpacked in `source_directory`."""

    #: `/autograder`, which student code cannot read.
    root: Path
    #: Replaces the course directory, and holds only the files that student code may read.
    course_directory: Path

    @property
    def source_directory(self) -> Path:
        return self.root / "source"

    @property
    def validation_file(self) -> Path:
        """A pickle of the solution's validation, keyed by the name of the sandbox that was used."""
        return self.source_directory / "trial.pickle"

    @property
    def results_file(self) -> Path:
        return self.root / "results" / "results.json"

    def load_bundle(self) -> tuple[bundle.GradescopeBundle, GradingSpec]:
        """Return the bundle, and its spec with the container's paths and a mandatory sandbox."""
        loaded_bundle: bundle.GradescopeBundle = pickle.loads(
            (self.source_directory / bundle.BUNDLE_FILE_NAME).read_bytes()
        )
        kernel_settings = replace(
            loaded_bundle.spec.kernel_settings,
            unconfined=False,
            is_trusted=False,
            readable_paths=tuple(
                str(self.course_directory / name) for name in loaded_bundle.readable
            ),
            secret_paths=(str(self.root),),
            exchange_directory=str(self.source_directory / "no-exchange"),
        )
        return loaded_bundle, replace(
            loaded_bundle.spec,
            kernel_settings=kernel_settings,
            reference_directory=self.source_directory / "reference",
            support_directory=self.source_directory / "support",
            autograded_path_parts=(
                f"{self.course_directory}/autograded/",
                f"/{loaded_bundle.spec.name}",
            ),
        )


def set_up_container(container: GradescopeContainer) -> None:
    """Unpack the assignment and validate its solution, while Gradescope builds the image.

    Raises `UserError`, which fails the build, unless the solution earns full points.
    """
    loaded_bundle, spec = container.load_bundle()
    files.write_files(spec.reference_directory, loaded_bundle.reference)
    files.write_files(spec.support_directory, spec.support_files)
    # Only the instructor's code runs now, and the image may be built without a sandbox.
    with closing(
        Launcher(replace(spec.kernel_settings, is_trusted=True), spec.preload_modules)
    ) as launcher:
        validation, sandbox_name = validate_solution(spec, launcher), launcher.sandbox_name
    withdrawn_keys = get_withdrawn_scores(spec.questions).keys()
    if validation.failed_tests - withdrawn_keys or not validation.can_run:
        raise UserError(
            messages.SOLUTION_FAILED.format(diagnostics=_format_diagnostics(validation))
        )
    container.validation_file.write_bytes(pickle.dumps({sandbox_name: validation}))
    print(
        messages.SOLUTION_PASSED.format(assignment=spec.name, sandbox_name=sandbox_name or "none")
    )


def grade_container_submission(container: GradescopeContainer) -> None:
    """Grade the submission and write `results.json`.

    If the grader fails, this raises `UserError` and writes no file, so that there is no score.
    """
    container.results_file.unlink(missing_ok=True)
    loaded_bundle, spec = container.load_bundle()
    metadata_path = container.root / "submission_metadata.json"
    tries_used = (
        count_previous_tries(metadata_path.read_bytes()) if metadata_path.exists() else None
    )
    if loaded_bundle.max_tries and tries_used is None:
        print(messages.TRIES_UNKNOWN.format(path=metadata_path))

    def exit_on_timeout() -> None:
        print(messages.TIMEOUT_LOG.format(minutes=loaded_bundle.timeout_minutes), flush=True)
        _write_results(
            container, results.render_timeout_results(loaded_bundle.timeout_minutes), tries_used
        )
        os._exit(0)  # kernels end with the grader

    # At its own timeout, Gradescope gives a score of 0 with no explanation.
    timer = threading.Timer(
        60 * loaded_bundle.timeout_minutes - TIMEOUT_MARGIN_SECONDS, exit_on_timeout
    )
    timer.daemon = True
    timer.start()
    spec, pipeline_result = _run_pipeline(
        container, spec, _load_submission(container, loaded_bundle)
    )
    timer.cancel()

    result = pipeline_result.result
    for line in results.format_staff_log(spec, result):
        print(line)
    if result.status is SubmissionStatus.ERROR:
        was_killed = any(
            diagnostic.code is SubmissionCode.KILLED for diagnostic in result.diagnostics
        )
        advice = messages.MEMORY_ADVICE if was_killed else ""
        raise UserError(messages.GRADER_FAILED + advice)
    if result.status.is_scored:
        try_number = assign_try_number(result.status, tries_used)
        _write_results(
            container,
            results.render_scored_results(
                spec, pipeline_result, loaded_bundle.max_tries, try_number
            ),
            try_number,
        )
    else:
        _write_results(container, results.render_unreadable_results(result.diagnostics), tries_used)


def _load_submission(
    container: GradescopeContainer, loaded_bundle: bundle.GradescopeBundle
) -> Submission:
    """Read the uploaded files. If they exceed a limit, return a submission with a load error."""
    try:
        files = loading.read_directory(container.root / "submission", loaded_bundle.ignore)
        return Submission("student", files, variant_id=_read_variant_id(container))
    except NeedsReviewError as error:
        return Submission("student", {}, load_error=error.diagnostics[0])


def _read_variant_id(container: GradescopeContainer) -> str:
    """Return the submitter's student id in Gradescope's roster, or "" if there is none."""
    try:
        metadata = json.loads((container.root / "submission_metadata.json").read_bytes())
        return str(metadata["users"][0]["sid"] or "")
    except OSError, ValueError, LookupError, TypeError:
        return ""


def _run_pipeline(
    container: GradescopeContainer, spec: GradingSpec, submission: Submission
) -> tuple[GradingSpec, pipeline.PipelineResult]:
    """Grade `submission`. Return `spec` with the validation that was used, and the result."""
    with closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:
        sandbox_name = launcher.sandbox_name
        print(formatting.format_message("sandboxed", sandbox_name=sandbox_name))
        validation = pickle.loads(container.validation_file.read_bytes()).get(sandbox_name)
        validation = validation or validate_solution(spec, launcher)
        if not validation.can_run:
            raise UserError(
                messages.KERNEL_UNUSABLE.format(diagnostics=_format_diagnostics(validation))
            )
        spec = replace(spec, validation=validation)
        return spec, pipeline.grade_submission(spec, launcher, submission)


def _write_results(
    container: GradescopeContainer, rendered: results.Json, tries_used: int | None
) -> None:
    """Write `rendered` to `results.json`, with `tries_used` for the next submission to read."""
    document = rendered | {"extra_data": {TRIES_USED_KEY: tries_used}}
    container.results_file.parent.mkdir(exist_ok=True)
    files.replace_file(container.results_file, json.dumps(document, indent=1).encode())


def _format_diagnostics(validation: SolutionValidation) -> str:
    return "\n".join(
        f"  {formatting.format_submission_diagnostic(diagnostic)}"
        for diagnostic in validation.diagnostics
    )


def count_previous_tries(metadata: bytes) -> int | None:
    """Return the number of graded earlier submissions; None if the JSON `metadata` is unusable.

    Gradescope includes the results of the latest submission only, so each result carries the count.
    A submission without a count is one try, unless the autograder failed on it.
    """
    try:
        document = json.loads(metadata)
        created_at = datetime.fromisoformat(document["created_at"])
        tries_used = 0
        for submission in sorted(document["previous_submissions"], key=_parse_submission_time):
            if _parse_submission_time(submission) >= created_at:
                break  # an older submission is being regraded
            if (stored_count := _get_stored_try_count(submission)) is not None:
                tries_used = stored_count
            elif not submission.get("autograder_error"):
                tries_used += 1
    except ValueError, LookupError, TypeError, AttributeError, OverflowError:
        return None
    return tries_used


def _parse_submission_time(submission: Any) -> datetime:
    return datetime.fromisoformat(submission["submission_time"])


def _get_stored_try_count(submission: Any) -> int | None:
    count = ((submission.get("results") or {}).get("extra_data") or {}).get(TRIES_USED_KEY)
    return None if count is None else int(count)
