"""The review queue: which submissions need review, and why. `case.html` renders the actions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from autograder.desk.workspace import MarkingTarget
from autograder.grades import variant_ids
from autograder.model.diagnostics import Diagnostic, SubmissionCode, SubmissionDiagnostic
from autograder.model.grades import CellGrade, StudentGrade, count_missing_dependencies
from autograder.model.review import REASON_BY_CODE, ReviewReason
from autograder.model.source import SourceCell


class ReviewAction(StrEnum):
    """What resolves a review case. The queue lists cases in the order of these members."""

    GRADE = auto()
    SELECT_GROUP_SUBMISSION = auto()
    SELECT_COPY = auto()
    SET_TIMESTAMP = auto()
    REPLACE_NOTEBOOK = auto()
    #: The gradebook has an entry, but `submitted/` has no directory.
    RESTORE_SUBMISSION = auto()
    #: The notebook has somebody else's id, or other numbers than the release.
    REVIEW_VARIANT = auto()
    GRADE_MANUALLY = auto()
    RECHECK_GRADE = auto()
    #: The automatic score has changed since a marker overrode it.
    CONFIRM_OVERRIDE = auto()
    #: The course's due date and the LMS disagree.
    RESOLVE_LATENESS = auto()


_ACTION_BY_CODE = {
    SubmissionCode.NOT_GRADED: ReviewAction.GRADE,
    SubmissionCode.ASSIGNMENT_CHANGED: ReviewAction.GRADE,
    SubmissionCode.SUBMISSION_CHANGED: ReviewAction.GRADE,
    SubmissionCode.GRADER_FAILED: ReviewAction.GRADE,
    SubmissionCode.LEGACY_FAILURE: ReviewAction.GRADE,
    SubmissionCode.KILLED: ReviewAction.GRADE,
    SubmissionCode.GROUP_SUBMISSION_AMBIGUOUS: ReviewAction.SELECT_GROUP_SUBMISSION,
    SubmissionCode.SEVERAL_COPIES: ReviewAction.SELECT_COPY,
    SubmissionCode.BAD_TIMESTAMP: ReviewAction.SET_TIMESTAMP,
    SubmissionCode.SUBMISSION_REMOVED: ReviewAction.RESTORE_SUBMISSION,
    SubmissionCode.NEEDS_MANUAL_GRADE: ReviewAction.GRADE_MANUALLY,
    SubmissionCode.ANSWER_CHANGED: ReviewAction.RECHECK_GRADE,
    SubmissionCode.COMMENT_OUTDATED: ReviewAction.RECHECK_GRADE,
    SubmissionCode.MANUAL_GRADE_TOO_HIGH: ReviewAction.RECHECK_GRADE,
    SubmissionCode.LATE_BUT_NOT_IN_LMS: ReviewAction.RESOLVE_LATENESS,
    **dict.fromkeys(variant_ids.REVIEW_CODES, ReviewAction.REVIEW_VARIANT),
}
#: Students with the same diagnostic share one case for these actions.
_SHARED_ACTIONS = (
    ReviewAction.GRADE,
    ReviewAction.GRADE_MANUALLY,
    ReviewAction.RECHECK_GRADE,
    ReviewAction.CONFIRM_OVERRIDE,
)


@dataclass(frozen=True)
class ReviewCase:
    """One reason for review, with the students whom it affects."""

    action: ReviewAction
    diagnostics: tuple[SubmissionDiagnostic, ...] = ()
    #: The cell to mark, if the case concerns one cell.
    target: MarkingTarget | None = None
    grades: list[StudentGrade] = field(default_factory=list)

    @property
    def missing_dependencies(self) -> list[Diagnostic]:
        """The missing dependencies on the grading machine that caused this case, if any."""
        return (
            list(count_missing_dependencies(self.grades))
            if self.action is ReviewAction.GRADE_MANUALLY
            else []
        )

    @property
    def is_fully_manual(self) -> bool:
        """Whether the submission has no automatic scores, so that a marker can grade all of it."""
        has_failed = self.action is ReviewAction.GRADE and bool(self.grades[0].revision)
        return has_failed or self.action is ReviewAction.REPLACE_NOTEBOOK


def build_review_queue(
    grades: Sequence[StudentGrade], targets: Sequence[MarkingTarget]
) -> list[ReviewCase]:
    """Return the review cases of `grades`, ordered by action. A student group counts once."""
    cases: dict[object, ReviewCase] = {}
    target_by_cell = {target.cell: target for target in targets}
    grade_by_owner: dict[str, StudentGrade] = {}
    # An excused student has no lateness, so a member who is not excused represents the group.
    for grade in sorted(grades, key=lambda grade: (grade.is_excused, not grade.is_owner)):
        grade_by_owner.setdefault(grade.owner_id, grade)
    for owner_id, grade in sorted(grade_by_owner.items()):
        for case in _find_cases(grade, target_by_cell):
            individual_id = "" if case.action in _SHARED_ACTIONS else owner_id
            key = (
                case.action,
                repr(case.diagnostics),
                case.target and case.target.address,
                individual_id,
            )
            cases.setdefault(key, replace(case, grades=[])).grades.append(grade)
    return sorted(cases.values(), key=lambda case: list(ReviewAction).index(case.action))


def _find_cases(
    grade: StudentGrade, targets: Mapping[SourceCell, MarkingTarget]
) -> Iterator[ReviewCase]:
    """Yield the review cases of `grade`, with empty `grades`."""
    for cell_grade in grade.cell_grades:
        if ReviewReason.AUTO_SCORE_CHANGED in cell_grade.review_reasons:
            yield ReviewCase(ReviewAction.CONFIRM_OVERRIDE, target=targets[cell_grade.cell])
    # An excused owner's submission still counts for the rest of the group.
    if not grade.status.needs_review or (grade.is_excused and not grade.group):
        return
    actionable_diagnostics = [
        diagnostic for diagnostic in grade.diagnostics if diagnostic.code in _ACTION_BY_CODE
    ]
    for diagnostic in actionable_diagnostics:
        flagged_grade = _find_flagged_cell(diagnostic, grade)
        yield ReviewCase(
            _ACTION_BY_CODE[diagnostic.code],
            (diagnostic,),
            targets[flagged_grade.cell] if flagged_grade else None,
        )
    if not actionable_diagnostics:
        # With no revision the result is out of date. Otherwise the notebook could not be read.
        yield ReviewCase(
            ReviewAction.REPLACE_NOTEBOOK if grade.revision else ReviewAction.GRADE,
            grade.diagnostics,
        )


def _find_flagged_cell(diagnostic: SubmissionDiagnostic, grade: StudentGrade) -> CellGrade | None:
    """Return the cell of `grade` that caused `diagnostic`, which names only its question."""
    reason = REASON_BY_CODE.get(diagnostic.code, ReviewReason.NONE)
    candidates = [
        cell_grade
        for cell_grade in grade.cell_grades
        if cell_grade.question.label == diagnostic.params.get("question")
        and reason in cell_grade.review_reasons
    ]
    return min(candidates, key=lambda cell_grade: not cell_grade.points, default=None)
