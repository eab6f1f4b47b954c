"""The results of a submission's visible tests, which a student may see without using a try."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autograder.analysis import parsing
from autograder.grading import scoring
from autograder.grading.pipeline import PipelineResult
from autograder.grading.runner import CellRun
from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.source import Question, SourceCell
from autograder.model.spec import GradingSpec
from autograder.reporting.messages import formatting

_MAX_MESSAGE_LENGTH = 1500


@dataclass(frozen=True)
class VisibleCheck:
    """The result of a question's visible tests. It reveals nothing about the hidden ones."""

    question: Question
    #: The diagnostic of the first visible test that failed; None if all passed.
    failure: Diagnostic | None = None
    #: The exception messages from the answer and from that test.
    messages: tuple[str, ...] = ()

    @property
    def output(self) -> str:
        """What the student is told about a failure. It is empty if the tests passed."""
        failure_lines = [formatting.format_diagnostic(self.failure)] if self.failure else []
        return "\n".join(self.messages or failure_lines)


def collect_visible_checks(
    spec: GradingSpec, pipeline_result: PipelineResult
) -> Iterator[VisibleCheck]:
    """Yield a result for each question that has a test whose visible lines run on their own.

    Where a notebook ran on several selections of variants, the graded one reveals hidden results.
    The first run is used then, and later notebooks are omitted, since they read the graded run's
    files.
    """
    for notebook in pipeline_result.notebooks:
        runs = notebook.first_run_cells or notebook.cells
        for question in spec.get_questions(notebook.source):
            tests = [test for test in question.tests if _has_separate_visible_code(test)]
            if tests and notebook.is_submitted and not question.withdrawal:
                yield _evaluate_visible_tests(spec, question, tests, runs)
        if notebook.first_run_cells:
            return


def _has_separate_visible_code(test: SourceCell) -> bool:
    """Return whether `test` has visible code whose result is independent of its hidden lines.

    An in-kernel test runs together with its hidden lines, so its result would reveal theirs.
    """
    return bool(parsing.parse_statements(test.released_source)) and (
        test.is_grader_side or not test.hidden_source
    )


def _evaluate_visible_tests(
    spec: GradingSpec, question: Question, tests: Sequence[SourceCell], runs: Sequence[CellRun]
) -> VisibleCheck:
    """Return the first failure among the visible `tests` of `question` in `runs`, or a pass."""
    answer_runs = [
        run for run in runs if question.answer and run.repaired.answer_cell is question.answer
    ]
    for run in runs:
        if run.repaired.test in tests and (
            failure := _diagnose_visible_failure(spec, question, run)
        ):
            if any(answer_run.repaired.is_blank for answer_run in answer_runs):
                return VisibleCheck(question, Diagnostic(DiagnosticCode.UNANSWERED))
            error_messages = [
                message
                for cell_run in (*answer_runs, run)
                for message in _extract_error_messages(cell_run)
            ]
            return VisibleCheck(question, failure, tuple(error_messages))
    return VisibleCheck(question)


def _diagnose_visible_failure(
    spec: GradingSpec, question: Question, run: CellRun
) -> Diagnostic | None:
    """Return why the visible lines of the test in `run` failed; None if they passed."""
    test, output = run.repaired.test, run.output
    if test is None or output is None:
        return Diagnostic(DiagnosticCode.NOT_REACHED)
    if test.is_grader_side:  # only an exception in the visible lines is a failure
        return scoring.diagnose_failure(output) if output.error or output.failure_reason else None
    result = scoring.score_completed_test(
        (question.notebook, test.name), test, output, spec.validation
    )
    return scoring.diagnose_failure(output) or next(iter(result.diagnostics), None)


def _extract_error_messages(run: CellRun) -> Iterator[str]:
    """Yield the exceptions in `run`, unless they could leak a hidden test that ran earlier."""
    if run.output is None or run.is_tainted:
        return
    for output in run.output.outputs:
        if text := str(output.get("evalue", ""))[:_MAX_MESSAGE_LENGTH]:
            # An instant check's message is a whole sentence, and needs no exception name.
            yield text if output["ename"] == "NotYet" else f"{output['ename']}: {text}"
