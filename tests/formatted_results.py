"""A graded submission as users read it: points and messages for each cell."""

from dataclasses import dataclass, field

from autograder.model.result import CheckResult, SubmissionStatus
from autograder.reporting.messages import formatting


@dataclass(frozen=True)
class FormattedCell:
    cell: str
    score: float | None
    messages: tuple[str, ...] = ()
    mistakes: tuple[str, ...] = ()
    checks: tuple[CheckResult, ...] = field(default=(), compare=False)

    @property
    def example(self):
        return next((check.counterexample for check in self.checks if check.counterexample), None)


@dataclass(frozen=True)
class FormattedResult:
    status: SubmissionStatus
    notes: tuple[str, ...]
    #: One for each graded cell.
    cells: tuple[FormattedCell, ...]
    files: dict[str, bytes]


def format_result(spec, job_result):
    submission_result, cells = job_result.result, []
    for question, result in zip(spec.questions, submission_result.question_results, strict=True):
        for cell in question.graded_cells:
            cell_result = result.get_cell_result(cell)
            messages = tuple(
                map(formatting.format_diagnostic, cell_result.diagnostics if cell_result else ())
            )
            mistakes = tuple(
                map(formatting.format_diagnostic, cell_result.mistakes if cell_result else ())
            )
            checks = cell_result.checks if cell_result else ()
            cells.append(
                FormattedCell(cell.name, result.compute_points(cell), messages, mistakes, checks)
            )
    notes = tuple(map(formatting.format_submission_diagnostic, submission_result.diagnostics))
    return FormattedResult(submission_result.status, notes, tuple(cells), job_result.files)
