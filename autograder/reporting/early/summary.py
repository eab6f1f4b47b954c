"""Summarize a result for a student, with no manual grade, late penalty or staff diagnostic."""

from collections.abc import Sequence

from autograder.model.diagnostics import SubmissionDiagnostic
from autograder.model.grades import CellGrade, QuestionGrade, make_withdrawn_grade
from autograder.model.result import SubmissionResult
from autograder.model.spec import GradingSpec
from autograder.reporting.messages import early as messages
from autograder.reporting.messages import formatting


def compute_automatic_grades(
    spec: GradingSpec, submission_result: SubmissionResult
) -> list[QuestionGrade]:
    """Return a grade for each question whose tests have points, counting only those tests."""
    question_grades = []
    for question, result in zip(spec.questions, submission_result.question_results, strict=True):
        cell_grades = []
        for test in question.tests:
            if test.points and question.withdrawal:
                cell_grades.append(make_withdrawn_grade(question, test))
            elif test.points and (cell_result := result.get_cell_result(test)):
                cell_grade = CellGrade(
                    question,
                    test,
                    result.compute_points(test),
                    manual_score=None,
                    extra_credit=None,
                )
                cell_grades.append(cell_grade.with_result(cell_result))
        if cell_grades:
            question_grades.append(QuestionGrade(question, tuple(cell_grades)))
    return question_grades


def sum_scores(question_grades: Sequence[QuestionGrade]) -> float:
    """Return the sum of the cell scores in `question_grades`, omitting cells that need review."""
    return sum(
        cell_grade.score or 0.0
        for question_grade in question_grades
        for cell_grade in question_grade.cell_grades
    )


def has_manual_points(spec: GradingSpec, question_grades: Sequence[QuestionGrade]) -> bool:
    """Return whether `spec` has points that the automatic `question_grades` do not cover."""
    automatic_points = sum(question_grade.points for question_grade in question_grades)
    return automatic_points < sum(
        question.get_counted_points(cell)
        for question in spec.questions
        for cell in question.graded_cells
    )


def format_receipt(spec: GradingSpec, submission_result: SubmissionResult) -> list[str]:
    """Return sentences that confirm the run, and list any repairs and blank answers."""
    lines = [messages.NOTEBOOK_WAS_RUN, *format_student_diagnostics(submission_result.diagnostics)]
    results = zip(spec.questions, submission_result.question_results, strict=True)
    if blank_labels := [
        question.label
        for question, result in results
        if result.is_blank and not question.withdrawal
    ]:
        lines.append(messages.BLANK_ANSWERS.format(questions=", ".join(blank_labels)))
    return lines


def format_student_diagnostics(diagnostics: Sequence[SubmissionDiagnostic]) -> list[str]:
    """Return the message of each of `diagnostics` that a student may see."""
    return [
        formatting.format_submission_diagnostic(diagnostic)
        for diagnostic in diagnostics
        if diagnostic.is_for_student
    ]
