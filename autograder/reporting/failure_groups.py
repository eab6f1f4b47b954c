"""Group the students who fail a test in the same way, for the desk and the class report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.digest import compute_digest
from autograder.model.grades import CellGrade, StudentGrade
from autograder.model.result import CellResult, CheckResult
from autograder.model.source import Question
from autograder.model.types import SetIndices

_ANSWER_VALUE_CODES = (DiagnosticCode.VALUE_DIFFERS, DiagnosticCode.VALUE_GIVEN)


@dataclass(frozen=True)
class FailureSignature:
    """Identifies how an answer fails one test cell. It is equal for equivalent failures."""

    key: str
    #: Whether the wrong results themselves were compared. If not, as with an `assert` or an answer
    #: that did not run, only the diagnostics are known to be equal.
    has_same_results: bool


@dataclass(frozen=True)
class FailureGroup:
    """The students who fail one test cell in one way."""

    signature: FailureSignature
    student_ids: tuple[str, ...]
    #: The first student's grade, which represents the group.
    cell_grade: CellGrade

    @property
    def question(self) -> Question:
        return self.cell_grade.question

    @property
    def hints(self) -> tuple[Diagnostic, ...]:
        """The known mistakes that the failure matches; empty if the author declared none for it."""
        return self.cell_grade.mistakes


def group_failures(grades: Iterable[StudentGrade]) -> list[FailureGroup]:
    """Group the failed tests in `grades` by cell and signature, largest group first.

    Manual scores are ignored. Blank answers, undecided tests and outdated results are excluded.
    """
    groups: dict[tuple[object, FailureSignature], list[tuple[str, CellGrade]]] = defaultdict(list)
    for grade in grades:
        if not grade.revision:
            continue
        for cell_grade in grade.cell_grades:
            has_failed = (
                cell_grade.is_automatic
                and cell_grade.auto_score is not None
                and cell_grade.auto_score < cell_grade.points
            )
            if has_failed and (
                signature := compute_failure_signature(cell_grade, cell_grade.set_indices)
            ):
                groups[cell_grade.cell, signature].append((grade.student_id, cell_grade))
    failure_groups = [
        FailureGroup(
            signature, tuple(student_id for student_id, _ in members), cell_grade=members[0][1]
        )
        for (_, signature), members in groups.items()
    ]
    return sorted(failure_groups, key=lambda group: -len(group.student_ids))


def compute_failure_signature(
    result: CellGrade | CellResult, set_indices: SetIndices = ()
) -> FailureSignature | None:
    """Return the signature of a test `result` that lost points; None if the answer is blank.

    `set_indices` are the student's parameter sets, if the question has variants. A known mistake
    then has one signature on all sets, and any other wrong value has one for each set.
    """
    if any(diagnostic.code is DiagnosticCode.UNANSWERED for diagnostic in result.diagnostics):
        return None
    failed_checks = {index: check for index, check in enumerate(result.checks) if not check.passed}
    if not failed_checks:
        return FailureSignature(
            compute_digest({}, _list_diagnostic_fields(result.diagnostics)), has_same_results=False
        )
    # Some checks, such as a rule against loops, never have results, so one check with results is
    # enough.
    has_results = any(
        check.failure_signature or get_answer_details(check) for check in failed_checks.values()
    )
    check_signatures = sorted(
        _digest_failed_check(index, check, set_indices) for index, check in failed_checks.items()
    )
    return FailureSignature(compute_digest({}, check_signatures), has_results)


def _digest_failed_check(index: int, check: CheckResult, set_indices: SetIndices) -> str:
    """Digest how `check`, at `index` in its test, failed on the parameter sets `set_indices`."""
    if check.failure_signature:
        return compute_digest({}, index, check.failure_signature)
    answer_details = get_answer_details(check)
    hints = [
        diagnostic.params["text"]
        for diagnostic in check.diagnostics
        if diagnostic.code is DiagnosticCode.KNOWN_MISTAKE
    ]
    if set_indices and hints:  # its value, its letter and its entry can all differ between sets
        return compute_digest({}, hints)
    fields = _list_diagnostic_fields((*check.diagnostics, *answer_details))
    return compute_digest({}, index, fields, set_indices if answer_details else ())


def get_answer_details(check: CheckResult) -> list[Diagnostic]:
    """Return the staff-only diagnostics of `check` that quote the student's value or choice."""
    return [
        diagnostic
        for diagnostic in check.staff_diagnostics
        if diagnostic.code in _ANSWER_VALUE_CODES
    ]


def _list_diagnostic_fields(diagnostics: Sequence[Diagnostic]) -> list[object]:
    return [
        (diagnostic.code.value, sorted(diagnostic.params.items()), diagnostic.key_path)
        for diagnostic in diagnostics
    ]
