"""Which mistakes the report counts, and what it shows beside them."""

from dataclasses import replace

from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.result import CheckResult
from autograder.reporting.report.common_mistakes import IncorrectValue, find_common_mistakes
from tests.builders import make_cell_grade, make_hint, make_student_grade

#: A class's scores must be of the same cell to be grouped.
ZERO_GRADE = make_cell_grade("q-hidden", 0)


def make_failing_grade(student, *checks):
    diagnostics = tuple(diagnostic for check in checks for diagnostic in check.diagnostics)
    mistakes = tuple(
        diagnostic for diagnostic in diagnostics if diagnostic.code is DiagnosticCode.KNOWN_MISTAKE
    )
    return make_student_grade(
        student, replace(ZERO_GRADE, diagnostics=diagnostics, mistakes=mistakes, checks=checks)
    )


def make_failed_value_check(value, diagnostic, entry):
    detail = Diagnostic(DiagnosticCode.VALUE_GIVEN, {"got": value})
    return CheckResult(1, False, (replace(diagnostic, key_path=(entry,)),), (detail,))


def test_known_mistakes_count_students_commonest_first():
    hints = {"s1": ("rare",), "s2": ("sign", "sign"), "s3": ("sign",)}
    common_mistakes = find_common_mistakes(
        [
            make_student_grade(student_id, make_cell_grade("q-hidden", 0, mistakes=texts))
            for student_id, texts in hints.items()
        ]
    )
    assert [(mistake.diagnostics, mistake.students) for mistake in common_mistakes] == [
        ((make_hint("sign"),), ("s2", "s3")),
        ((make_hint("rare"),), ("s1",)),
    ]


def test_hint_lists_only_the_answers_that_triggered_it():
    other = make_failed_value_check("9", Diagnostic(DiagnosticCode.WRONG_VALUE), "size")
    values_by_student = {"s1": "'b'", "s2": "'c'", "s3": "'c'"}
    [mistake] = find_common_mistakes(
        [
            make_failing_grade(
                student_id, make_failed_value_check(value, make_hint("No."), "kind"), other
            )
            for student_id, value in values_by_student.items()
        ]
    )
    assert mistake.answers == (IncorrectValue(("kind",), "'c'"), IncorrectValue(("kind",), "'b'"))


def test_unknown_mistake_needs_several_equal_failure_signatures():
    results = {"s1": "a", "s2": "b", "s3": "a", "s4": "", "s5": ""}
    diagnostic = (Diagnostic(DiagnosticCode.WRONG_ON_EVERY_CASE),)
    common_mistakes = find_common_mistakes(
        [
            make_failing_grade(
                student_id, CheckResult(1, False, diagnostic, failure_signature=signature)
            )
            for student_id, signature in results.items()
        ]
    )
    assert [(mistake.students, mistake.is_known) for mistake in common_mistakes] == [
        (("s1", "s3"), False)
    ]
