"""Review reasons, and their effect on a student's status."""

from datetime import datetime

import pytest

from autograder.grades.student_grades import compute_grades
from autograder.model.diagnostics import Diagnostic, DiagnosticCode, SubmissionCode
from autograder.model.manual_grades import ManualGrade, RubricSelection
from autograder.model.result import CellResult
from autograder.model.review import ReviewReason, find_review_reasons
from autograder.model.source import CellRole
from tests.builders import make_source_cell, store_results

TEST = make_source_cell("test", CellRole.TEST, 3)
WRITTEN = make_source_cell("essay", CellRole.WRITTEN, 3)
#: A marker gave 2 points on the desk when the automatic score was 0.
OVERRIDE = RubricSelection((), 2, 2, 0, "", "ta", datetime(2027, 3, 5))


@pytest.mark.parametrize(
    ("cell", "auto_score", "manual", "expected"),
    [
        (TEST, 0, ManualGrade(), ReviewReason.NONE),
        (TEST, None, ManualGrade(), ReviewReason.TEST_UNDECIDED),
        (TEST, None, ManualGrade(0), ReviewReason.NONE),
        (WRITTEN, None, ManualGrade(), ReviewReason.NOT_GRADED),
        (WRITTEN, None, ManualGrade(3), ReviewReason.NONE),
        (WRITTEN, None, ManualGrade(3.5), ReviewReason.SCORE_TOO_HIGH),
        (WRITTEN, None, ManualGrade(1, is_score_outdated=True), ReviewReason.SCORE_OUTDATED),
        (TEST, 3, ManualGrade(is_comment_outdated=True), ReviewReason.COMMENT_OUTDATED),
        (TEST, 0, ManualGrade(2, selection=OVERRIDE), ReviewReason.NONE),
        (TEST, 3, ManualGrade(2, selection=OVERRIDE), ReviewReason.AUTO_SCORE_CHANGED),
        # The automatic score now agrees with the marker's, or was overridden again elsewhere.
        (TEST, 2, ManualGrade(2, selection=OVERRIDE), ReviewReason.NONE),
        (TEST, 3, ManualGrade(1, selection=OVERRIDE), ReviewReason.NONE),
    ],
)
def test_find_review_reasons(cell, auto_score, manual, expected):
    assert find_review_reasons(cell, auto_score, manual) == expected


def test_undecided_test_and_excessive_score_need_review_until_corrected(in_kernel_course):
    course = in_kernel_course
    course.submit(excessive={}, pending={}, undecided={})
    result = CellResult("square-test", None, (Diagnostic(DiagnosticCode.TEST_RETURNED_NAN),))
    store_results(course, cell_results={"undecided": [result]})
    course.set_manual_grade("excessive", "why", 9)

    def get_statuses():
        return [
            (grade.status, [diagnostic.code for diagnostic in grade.diagnostics])
            for grade in compute_grades(course.assignment)
        ]

    assert get_statuses() == [
        ("review", [SubmissionCode.MANUAL_GRADE_TOO_HIGH]),
        ("graded", []),
        ("review", [SubmissionCode.NEEDS_MANUAL_GRADE]),
    ]
    course.set_manual_grade("excessive", "why", 2)
    course.set_manual_grade("undecided", "square-test", 1)
    assert get_statuses() == [("graded", [])] * 3
