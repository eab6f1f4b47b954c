"""Grade the solution first, so that a broken test or machine never gives a class zeros."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from autograder.execution.launcher import Launcher
from autograder.execution.outputs import CellOutput
from autograder.grading import pipeline, scoring
from autograder.grading.pipeline import NotebookRun, PipelineResult
from autograder.grading.runner import CellRun
from autograder.model.diagnostics import (
    SubmissionCode,
    SubmissionDiagnostic,
    make_kernel_failure_diagnostic,
)
from autograder.model.spec import GradingSpec, SolutionValidation
from autograder.model.types import CellKey


def validate_solution(spec: GradingSpec, launcher: Launcher) -> SolutionValidation:
    """Grade the solution of `spec`, and return which tests it fails and how the others end."""
    pipeline_result = pipeline.grade_submission(
        replace(spec, should_render_figures=False), launcher, spec.make_solution_submission()
    )
    if not pipeline_result.result.status.is_scored:
        return SolutionValidation(diagnostics=pipeline_result.result.diagnostics, can_run=False)
    failures = dict(_iter_failed_tests(spec, pipeline_result))
    outputs = [
        run.output
        for notebook_run in pipeline_result.notebooks
        for run in notebook_run.cells
        if run.output
    ]
    return replace(
        classify_final_values(
            {notebook.source.name: notebook.cells for notebook in pipeline_result.notebooks}
        ),
        failed_tests=frozenset(failures),
        numeric_tests=pipeline_result.result.numeric_tests,
        diagnostics=tuple(_iter_diagnostics(pipeline_result.notebooks, failures))
        if failures
        else (),
        can_run=not outputs or not all(output.failure_reason for output in outputs),
    )


def classify_final_values(runs: Mapping[str, Sequence[CellRun]]) -> SolutionValidation:
    """Find the in-kernel tests that end with a score or a boolean in the solution's `runs`.

    `runs` is keyed by notebook name.
    """
    score_tests, boolean_tests = set(), set()
    for notebook, cells in runs.items():
        for run in cells:
            test = run.repaired.test
            if not test or test.is_grader_side or not run.output:
                continue
            if scoring.parse_final_number(run.output) == test.points:
                score_tests.add((notebook, test.name))
            if scoring.parse_final_boolean(run.output):
                boolean_tests.add((notebook, test.name))
    return SolutionValidation(
        score_tests=frozenset(score_tests), boolean_tests=frozenset(boolean_tests)
    )


def _iter_failed_tests(
    spec: GradingSpec, pipeline_result: PipelineResult
) -> Iterator[tuple[CellKey, SubmissionDiagnostic]]:
    """Yield the key and a diagnostic for each test on which the solution lacks full points."""
    for question, result in zip(
        spec.questions, pipeline_result.result.question_results, strict=True
    ):
        for test in question.tests:
            cell_result = result.get_cell_result(test)
            if cell_result and result.compute_points(test) != test.points:
                causes = (*cell_result.diagnostics, *cell_result.staff_diagnostics)
                diagnostic = SubmissionDiagnostic(
                    SubmissionCode.SOLUTION_FAILS, {"cell": test.location}, causes
                )
                yield (question.notebook, test.name), diagnostic


def _iter_diagnostics(
    notebooks: Sequence[NotebookRun], failures: Mapping[CellKey, SubmissionDiagnostic]
) -> Iterator[SubmissionDiagnostic]:
    """Yield the failed tests and the errors in notebook order, which puts a root cause first."""
    for notebook in notebooks:
        for run in notebook.cells:
            cell = run.repaired.source_cell or run.repaired.answer_cell
            if cell is None:
                continue
            raised = list(iter_error_diagnostics(cell.location, run.output)) if run.output else []
            failure = failures.get((notebook.source.name, cell.name))
            # An exception with its message says more than "A test failed".
            yield from raised or ([failure] if failure else [])


def iter_error_diagnostics(location: str, output: CellOutput) -> Iterator[SubmissionDiagnostic]:
    """Yield a diagnostic if the instructor's cell at `location` raised or its kernel failed."""
    if output.failure_reason:
        yield SubmissionDiagnostic(
            SubmissionCode.SOLUTION_FAILS,
            {"cell": location},
            (make_kernel_failure_diagnostic(output.failure_reason),),
        )
    elif output.error:
        messages = [item["evalue"] for item in output.outputs if "evalue" in item]
        params = {"cell": location, "error": output.error, "message": "".join(messages[-1:])[:200]}
        yield SubmissionDiagnostic(SubmissionCode.SOLUTION_CELL_RAISED, params)
