"""Score a question from the runs of its in-kernel and grader-side tests."""

import contextlib
import math
import re
from collections.abc import Sequence
from dataclasses import replace

from autograder.analysis import parsing
from autograder.analysis.dependency_graph import DependencyGraph
from autograder.execution.outputs import CellOutput
from autograder.execution.rpc import is_builtin_error
from autograder.grading.answer_digest import compute_answer_digest
from autograder.grading.hidden_tests import HiddenTestResult, find_notebook_names
from autograder.grading.runner import CellRun
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    MissingDependency,
    make_kernel_failure_diagnostic,
)
from autograder.model.result import CellResult, QuestionResult
from autograder.model.source import CellRole, Question, SourceCell
from autograder.model.spec import SolutionValidation
from autograder.model.types import CellKey, Files

#: How libraries show one number: `np.float64(0.5)`, `tensor(1., dtype=float32)`, R's `[1] 2`.
_WRAPPED_SCALAR = re.compile(r"(?:\w+\.)*\w+\(([^,]*)(?:, \w+=[^,]+)*\)|\[1\] (.*)")
_BOOLEANS_BY_TEXT = {
    **dict.fromkeys(("True", "np.True_", "TRUE", "true"), True),
    **dict.fromkeys(("False", "np.False_", "FALSE", "false"), False),
}
_UNANSWERED = Diagnostic(DiagnosticCode.UNANSWERED)


def score_question(
    question: Question,
    runs: Sequence[CellRun],
    validation: SolutionValidation,
    submission_digest: str,
    *,
    student_files: Files | None = None,
    is_submitted: bool = True,
) -> QuestionResult:
    """Return the result of `question`, given the `runs` of its notebook's cells.

    The answer's digest covers those of `student_files` that it names. A question without an answer
    cell gets `submission_digest` instead. Unless `is_submitted`, every cell scores zero.
    """
    parts = [run for run in runs if question.answer and run.repaired.answer_cell is question.answer]
    is_blank = any(part.repaired.is_blank for part in parts)
    cells = []
    for cell in question.graded_cells:
        if not is_submitted or (is_blank and cell is question.answer):
            result = CellResult(cell.name, 0, (_UNANSWERED,))
        elif cell.role is CellRole.TEST:
            run = next(run for run in runs if run.repaired.source_cell is cell)
            key = question.notebook, cell.name
            result = _score_test(key, cell, run, validation)
            if result.score_fraction == 0 and cell.points:
                result = replace(
                    result, diagnostics=_prepend_answer_failure(result.diagnostics, parts, is_blank)
                )
            if result.score_fraction is not None and result.score_fraction < 1 and not is_blank:
                result = _defer_to_review(
                    result,
                    find_missing_dependency(run, parts, runs),
                    key in validation.failed_tests,
                )
        else:
            result = CellResult(cell.name, None)  # graded manually
        cells.append(result)
    text = "" if is_blank else "\n\n".join(part.repaired.cell.source for part in parts)
    return QuestionResult(
        notebook=question.notebook,
        question=question.name,
        answer=text[: parsing.MAX_SOURCE_LENGTH],
        digest=compute_answer_digest(question, runs, student_files or {}) or submission_digest,
        is_blank=is_blank,
        cells=tuple(cells),
    )


def _score_test(
    key: CellKey, cell: SourceCell, run: CellRun, validation: SolutionValidation
) -> CellResult:
    if run.hidden_result:
        return score_hidden_test(cell, run.hidden_result)
    if run.output is None or (cell.is_grader_side and not run.output.error):
        return CellResult(cell.name, None, (Diagnostic(DiagnosticCode.NOT_REACHED),))
    if failure := diagnose_failure(run.output):
        return CellResult(cell.name, 0, (failure,))
    return score_completed_test(key, cell, run.output, validation)


def _defer_to_review(
    result: CellResult, missing_dependency: MissingDependency | None, does_solution_fail: bool
) -> CellResult:
    """Return `result` without a score if this machine or the test may have caused the failure."""
    staff_diagnostics = (*result.diagnostics, *result.staff_diagnostics)
    if missing_dependency:
        diagnostic = Diagnostic(
            DiagnosticCode.MISSING_DEPENDENCY,
            {"kind": missing_dependency.kind.value, "name": missing_dependency.name},
        )
        return CellResult(
            result.grade_id,
            None,
            (Diagnostic(DiagnosticCode.REVIEW_MISSING_DEPENDENCY),),
            staff_diagnostics=(diagnostic, *staff_diagnostics),
        )
    if does_solution_fail:
        return CellResult(
            result.grade_id,
            None,
            (Diagnostic(DiagnosticCode.REVIEW_SOLUTION_FAILS),),
            staff_diagnostics=staff_diagnostics,
        )
    return result


def score_hidden_test(cell: SourceCell, hidden_result: HiddenTestResult) -> CellResult:
    """Convert the `hidden_result` of the grader-side test `cell` to a `CellResult`."""
    diagnostics = hidden_result.diagnostics
    staff_diagnostics = [
        *hidden_result.staff_diagnostics,
        *(diagnostic for check in hidden_result.checks for diagnostic in check.staff_diagnostics),
    ]
    return CellResult(
        cell.name,
        score_fraction=hidden_result.score_fraction,
        diagnostics=diagnostics,
        mistakes=tuple(
            diagnostic
            for diagnostic in diagnostics
            if diagnostic.code is DiagnosticCode.KNOWN_MISTAKE
        ),
        staff_diagnostics=tuple(dict.fromkeys(staff_diagnostics)),
        checks=hidden_result.checks,
    )


def _prepend_answer_failure(
    diagnostics: tuple[Diagnostic, ...], parts: Sequence[CellRun], is_blank: bool
) -> tuple[Diagnostic, ...]:
    """Return a failed test's `diagnostics`, preceded by any failure in the answer's own cells."""
    if is_blank:
        return (_UNANSWERED,)
    for part in parts:
        if part.output and (diagnostic := _diagnose_answer_failure(part.output)):
            return tuple(dict.fromkeys((diagnostic, *diagnostics)))
    return diagnostics


def _diagnose_answer_failure(output: CellOutput) -> Diagnostic | None:
    if output.failure_reason:
        return make_kernel_failure_diagnostic(output.failure_reason)
    if output.error in ("", "NotImplementedError"):
        return None
    if is_builtin_error(output.error):
        return Diagnostic(DiagnosticCode.ANSWER_RAISED, {"error": output.error})
    return Diagnostic(DiagnosticCode.ANSWER_RAISED_CUSTOM_ERROR)


def diagnose_failure(output: CellOutput) -> Diagnostic | None:
    """Return why the test with `output` failed, or None if it did not.

    The kernel has already moved the student's and libraries' warnings off stderr.
    """
    if output.failure_reason:
        return make_kernel_failure_diagnostic(output.failure_reason)
    if output.error == "NotImplementedError":
        return Diagnostic(DiagnosticCode.NOT_IMPLEMENTED)
    # An exception's text, or the name of the student's own exception, could repeat a hidden test.
    if is_builtin_error(output.error):
        return Diagnostic(DiagnosticCode.TEST_RAISED, {"error": output.error})
    if output.error or output.wrote_to_stderr:
        return Diagnostic(DiagnosticCode.TEST_FAILED)
    return None


def score_completed_test(
    key: CellKey, cell: SourceCell, output: CellOutput, validation: SolutionValidation
) -> CellResult:
    """Return the result of the test `cell`, which ran without an error, from its final value."""
    result = _score_final_value(key, cell, output, validation)
    if output.has_unattributed_stderr and result.score_fraction and cell.points:
        return CellResult(cell.name, None, (Diagnostic(DiagnosticCode.TEST_WARNED),))
    return result


def _score_final_value(
    key: CellKey, cell: SourceCell, output: CellOutput, validation: SolutionValidation
) -> CellResult:
    """Interpret the final value in `output` as a boolean or as points. Other values pass."""
    if key in validation.boolean_tests and parse_final_boolean(output) is False:
        return CellResult(cell.name, 0, (Diagnostic(DiagnosticCode.TEST_FALSE),))
    is_score = key in validation.score_tests
    number = parse_final_number(output) if is_score else _parse_number(_get_final_text(output))
    if number is None or not cell.points:
        return CellResult(cell.name, 1)
    if 0 <= number <= cell.points:
        diagnostics = (
            (Diagnostic(DiagnosticCode.TEST_PARTLY_PASSED),) if number < cell.points else ()
        )
        return CellResult(cell.name, number / cell.points, diagnostics, explicit_points=number)
    if not is_score:
        return CellResult(cell.name, 1)
    if math.isnan(number):
        return CellResult(cell.name, None, (Diagnostic(DiagnosticCode.TEST_RETURNED_NAN),))
    return CellResult(
        cell.name, None, (Diagnostic(DiagnosticCode.TEST_OUT_OF_RANGE, {"points": cell.points}),)
    )


def parse_final_number(output: CellOutput) -> float | None:
    """Return the cell's final value if it is a number, such as 0.5 for `np.float64(0.5)`."""
    return _parse_number(_unwrap_scalar(_get_final_text(output)))


def parse_final_boolean(output: CellOutput) -> bool | None:
    """Return the cell's final value if it is a boolean, such as True for `np.True_`."""
    return _BOOLEANS_BY_TEXT.get(_unwrap_scalar(_get_final_text(output)))


def _get_final_text(output: CellOutput) -> str:
    values = [item for item in output.outputs if item["output_type"] == "execute_result"]
    return str(values[-1]["data"].get("text/plain", "")) if values else ""


def _unwrap_scalar(text: str) -> str:
    match = _WRAPPED_SCALAR.fullmatch(text)
    return match[1] or match[2] or "" if match else text


def _parse_number(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        return float(text)
    return None


def find_missing_dependency(
    test: CellRun, answer: Sequence[CellRun], runs: Sequence[CellRun]
) -> MissingDependency | None:
    """Return a missing dependency that affected `test`, its `answer` or a cell that it depends on.

    If `import tqdm` stops a cell above its `def helper`, that affects each test of an answer that
    calls `helper`, and no other test.
    """
    if test.hidden_result and test.hidden_result.missing_dependency:
        return test.hidden_result.missing_dependency
    for run in (test, *answer):
        if run.output and run.output.missing_dependency:
            return run.output.missing_dependency
    earlier = runs[: runs.index(test)]
    interrupted = [
        (run, run.output) for run in earlier if run.output and run.output.missing_dependency
    ]
    required_names = _find_test_dependencies(test, earlier) if interrupted else set()
    for run, output in interrupted:
        unexecuted = parsing.parse_statements(run.repaired.cell.source)[
            output.completed_statement_count :
        ]
        unbound = {name for statement in unexecuted for name in parsing.find_bound_names(statement)}
        if "*" in unbound or unbound & required_names:
            return output.missing_dependency
    return None


def _find_test_dependencies(test: CellRun, earlier: Sequence[CellRun]) -> set[str]:
    """Return the names that `test` reads, and every name that those depend on in `earlier`."""
    source_cell = test.repaired.source_cell
    names = set(parsing.find_used_names(test.repaired.cell.source))
    names |= find_notebook_names(source_cell) if source_cell else set()
    sources = [run.repaired.cell.source for run in earlier if run.output]
    return DependencyGraph(sources).find_dependencies(names)
