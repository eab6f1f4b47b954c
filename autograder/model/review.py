"""Decide whether a graded cell needs a marker's attention, and why.

The result writer, the computed grades and the marking desk all use `find_review_reasons`.
"""

from enum import Flag, auto

from autograder.model.diagnostics import SubmissionCode
from autograder.model.manual_grades import ManualGrade
from autograder.model.source import CellRole, SourceCell


class ReviewReason(Flag):
    """The reasons why a marker must look at a graded cell. `NONE` is false."""

    NONE = 0
    #: A written answer or a task has no score yet.
    NOT_GRADED = auto()
    #: A test that has points has neither an automatic nor a manual score.
    TEST_UNDECIDED = auto()
    #: The answer has changed since it got its manual score.
    SCORE_OUTDATED = auto()
    #: The answer has changed since its comment was written.
    COMMENT_OUTDATED = auto()
    #: The manual score exceeds the cell's points.
    SCORE_TOO_HIGH = auto()
    #: A test's automatic score has changed since a marker overrode it on the desk.
    AUTO_SCORE_CHANGED = auto()

    #: The cell has no score that was given for the current answer.
    NEEDS_MANUAL_GRADE = NOT_GRADED | TEST_UNDECIDED | SCORE_OUTDATED | COMMENT_OUTDATED
    #: The cell has a manual score that a marker should confirm or correct.
    NEEDS_CONFIRMATION = SCORE_TOO_HIGH | AUTO_SCORE_CHANGED
    #: The cell is listed in the review queue. Ordinary marking of written answers is not.
    NEEDS_REVIEW = TEST_UNDECIDED | SCORE_OUTDATED | COMMENT_OUTDATED | NEEDS_CONFIRMATION


#: The reasons that give a submission the status `review`, by the code that reports each.
REASON_BY_CODE = {
    SubmissionCode.NEEDS_MANUAL_GRADE: ReviewReason.TEST_UNDECIDED,
    SubmissionCode.ANSWER_CHANGED: ReviewReason.SCORE_OUTDATED,
    SubmissionCode.MANUAL_GRADE_TOO_HIGH: ReviewReason.SCORE_TOO_HIGH,
    SubmissionCode.COMMENT_OUTDATED: ReviewReason.COMMENT_OUTDATED,
}

NO_MANUAL_GRADE = ManualGrade()


def find_review_reasons(
    cell: SourceCell, auto_score: float | None, manual: ManualGrade = NO_MANUAL_GRADE
) -> ReviewReason:
    """Return every reason to review `cell`, given its `auto_score` and its `manual` grade."""
    reasons = ReviewReason.COMMENT_OUTDATED if manual.is_comment_outdated else ReviewReason.NONE
    is_test = cell.role is CellRole.TEST
    if manual.score is None:
        if auto_score is not None:
            return reasons
        has_test_points = is_test and cell.points
        return reasons | (
            ReviewReason.TEST_UNDECIDED if has_test_points else ReviewReason.NOT_GRADED
        )
    if manual.score > cell.points:
        reasons |= ReviewReason.SCORE_TOO_HIGH
    if manual.is_score_outdated:
        reasons |= ReviewReason.SCORE_OUTDATED
    elif is_test and manual.selection and manual.is_score_from_rubric:
        accepted_scores = None, manual.selection.auto_score, manual.score
        if auto_score not in accepted_scores:
            reasons |= ReviewReason.AUTO_SCORE_CHANGED
    return reasons
