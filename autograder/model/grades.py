"""A student's current grades: automatic scores combined with manual grades and late penalties."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property

from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    SubmissionCode,
    SubmissionDiagnostic,
)
from autograder.model.result import CellResult, CheckResult, SubmissionStatus
from autograder.model.review import ReviewReason
from autograder.model.source import CellRole, Question, SourceCell, Withdrawal
from autograder.model.types import CellKey, SetIndices
from autograder.model.variants import VariantSelection

_SCORE_TOLERANCE = 1e-9  # the rounding error that a sum of fractional scores may have
_WITHDRAWAL_CODES = {
    Withdrawal.FULL_POINTS: DiagnosticCode.WITHDRAWN_WITH_FULL_POINTS,
    Withdrawal.DROPPED: DiagnosticCode.WITHDRAWN_AND_DROPPED,
}


@dataclass(frozen=True, slots=True)
class StudentGroup:
    """Two or more students, and the one submission that counts for all of them."""

    name: str
    #: Sorted.
    member_ids: tuple[str, ...]
    #: The member whose directory in `submitted/` is graded, and whose gradebook rows hold scores.
    owner_id: str


@dataclass(frozen=True)
class DeadlineTerms:
    """An assignment's due date and late policy. Times are in the course's time zone."""

    due_at: datetime
    #: The configured due date, if the gradebook has since been edited to another one.
    overridden_due_at: datetime | None
    grace_period: timedelta
    percent_per_day: float
    #: A submission after this time scores zero.
    cutoff: datetime | None = None
    #: Each student's slip days for the term, and the most that this assignment may use.
    slip_days: int = 0
    max_slip_days: int | None = None


def compute_effective_score(
    auto_score: float | None, manual_score: float | None, extra_credit: float | None
) -> float | None:
    """Return the manual or else the automatic score, plus extra credit; None without either."""
    base_score = auto_score if manual_score is None else manual_score
    return None if base_score is None else base_score + (extra_credit or 0)


@dataclass(frozen=True, slots=True)
class CellGrade:
    """One student's current scores and diagnostics for one graded cell."""

    question: Question = field(repr=False)
    cell: SourceCell = field(repr=False)
    auto_score: float | None
    manual_score: float | None
    extra_credit: float | None
    diagnostics: tuple[Diagnostic, ...] = ()
    mistakes: tuple[Diagnostic, ...] = ()
    #: These may contain expected values, so students never see them.
    staff_diagnostics: tuple[Diagnostic, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    review_reasons: ReviewReason = ReviewReason.NONE
    #: Empty unless the question depends on variants.
    set_indices: SetIndices = ()

    def with_result(self, result: CellResult) -> CellGrade:
        """Return a copy with the diagnostics and checks of `result`."""
        # This runs for every cell of every student, and `replace` is several times slower.
        return CellGrade(
            self.question,
            self.cell,
            self.auto_score,
            self.manual_score,
            self.extra_credit,
            result.diagnostics,
            result.mistakes,
            result.staff_diagnostics,
            result.checks,
            self.review_reasons,
            self.set_indices,
        )

    @property
    def points(self) -> float:
        """The points that the cell adds to the maximum: 0 if its question was dropped."""
        return self.question.get_counted_points(self.cell)

    @property
    def is_automatic(self) -> bool:
        """True for a test cell, False for a written answer or a task."""
        return self.cell.role is CellRole.TEST

    @property
    def score(self) -> float | None:
        """The effective score, as nbgrader computes it; None if the cell has none yet."""
        return compute_effective_score(self.auto_score, self.manual_score, self.extra_credit)

    @property
    def has_manual_full_score(self) -> bool:
        """Whether a marker has given full points, whatever the automatic score is."""
        return self.manual_score is not None and self.manual_score >= self.points

    @property
    def is_pending(self) -> bool:
        """Whether the cell has points but no score yet."""
        return self.score is None and bool(self.points)

    @property
    def has_lost_points(self) -> bool:
        return self.score is not None and self.score < self.points - _SCORE_TOLERANCE


def get_withdrawn_scores(questions: Iterable[Question]) -> dict[CellKey, float]:
    """Return the score that everyone gets for each graded cell of the withdrawn `questions`."""
    return {
        (question.notebook, cell.name): question.get_counted_points(cell)
        for question in questions
        if question.withdrawal
        for cell in question.graded_cells
    }


def make_withdrawn_grade(
    question: Question, cell: SourceCell, extra_credit: float | None = None
) -> CellGrade:
    """Return the grade that every student has for `cell` of the withdrawn `question`."""
    assert question.withdrawal is not None
    diagnostic = Diagnostic(_WITHDRAWAL_CODES[question.withdrawal])
    return CellGrade(
        question,
        cell,
        auto_score=question.get_counted_points(cell),
        manual_score=None,
        extra_credit=extra_credit,
        diagnostics=(diagnostic,) if cell in question.scored_cells else (),
    )


@dataclass(frozen=True, slots=True)
class QuestionGrade:
    """One student's grade for one question: the sum of its cell grades."""

    question: Question
    cell_grades: tuple[CellGrade, ...]

    @property
    def points(self) -> float:
        return sum(cell_grade.points for cell_grade in self.cell_grades)

    @property
    def score(self) -> float | None:
        """The sum of the cells' scores; None while one of them is pending."""
        if any(cell_grade.is_pending for cell_grade in self.cell_grades):
            return None
        return sum(cell_grade.score or 0.0 for cell_grade in self.cell_grades)

    @property
    def has_lost_points(self) -> bool:
        score = self.score
        return score is not None and score < self.points - _SCORE_TOLERANCE


@dataclass(frozen=True)
class StudentGrade:
    """One student's grade for one assignment. The totals are valid only if `status.is_scored`."""

    student_id: str
    name: str
    status: SubmissionStatus
    diagnostics: tuple[SubmissionDiagnostic, ...]
    #: In notebook order, and present for every student.
    cell_grades: tuple[CellGrade, ...]
    #: Markers' comments, as nbgrader stores them.
    comments: dict[CellKey, str]
    late_penalty: float
    #: Naive, in UTC.
    submitted_at: datetime | None
    #: Changes on each regrade. Empty if `autograded/` is absent or outdated.
    revision: str
    #: None for a student without a group, and until a member has submitted.
    group: StudentGroup | None = None
    #: The assignment does not count for this student, whatever they submitted.
    is_excused: bool = False
    #: How many of the term's slip days this assignment has used.
    slip_days: int = 0
    #: The digest of the submission that `revision` was made from.
    submission_digest: str = ""
    #: The questions that need review, if they alone cause the status `review`. The scores of all
    #: other questions are then valid.
    review_questions: tuple[Question, ...] = field(default=(), repr=False)
    #: The parameter sets that `revision` was graded on.
    variants: tuple[VariantSelection, ...] = ()

    @property
    def owner_id(self) -> str:
        """The student id under which `autograded/` and the gradebook store the submission."""
        return self.group.owner_id if self.group else self.student_id

    @property
    def is_owner(self) -> bool:
        """True for exactly one of the grades that share a submission."""
        return self.owner_id == self.student_id

    @property
    def has_total(self) -> bool:
        """Whether the submission is scored and the student is not excused."""
        return self.status.is_scored and not self.is_excused

    @property
    def needs_review(self) -> bool:
        """Whether there is a submission without a valid score, and the student is not excused."""
        return self.status.needs_review and not self.is_excused

    @cached_property
    def question_grades(self) -> tuple[QuestionGrade, ...]:
        """`cell_grades`, grouped by question."""
        by_question: dict[Question, list[CellGrade]] = {}
        for cell_grade in self.cell_grades:
            by_question.setdefault(cell_grade.question, []).append(cell_grade)
        return tuple(
            QuestionGrade(question, tuple(cell_grades))
            for question, cell_grades in by_question.items()
        )

    @property
    def auto_score(self) -> float:
        """The effective score of the test cells, including manual overrides."""
        return sum(
            cell_grade.score or 0.0 for cell_grade in self.cell_grades if cell_grade.is_automatic
        )

    @property
    def manual_score(self) -> float:
        """The effective score of the written answers and tasks."""
        return sum(
            cell_grade.score or 0.0
            for cell_grade in self.cell_grades
            if not cell_grade.is_automatic
        )

    @property
    def total(self) -> float:
        return self.auto_score + self.manual_score - self.late_penalty

    @property
    def max_total(self) -> float:
        return sum(cell_grade.points for cell_grade in self.cell_grades)

    @property
    def pending_questions(self) -> tuple[Question, ...]:
        """The questions that have a cell with points but no score yet."""
        return tuple(
            dict.fromkeys(
                cell_grade.question for cell_grade in self.cell_grades if cell_grade.is_pending
            )
        )

    @property
    def student_diagnostics(self) -> tuple[SubmissionDiagnostic, ...]:
        return tuple(diagnostic for diagnostic in self.diagnostics if diagnostic.is_for_student)


def count_missing_dependencies(grades: Iterable[StudentGrade]) -> Counter[Diagnostic]:
    """Count, for each dependency that the grading machine lacked, the students it left pending."""
    student_counts: Counter[Diagnostic] = Counter()
    for grade in grades:
        diagnostics = {
            diagnostic
            for cell_grade in grade.cell_grades
            if cell_grade.is_pending
            for diagnostic in cell_grade.staff_diagnostics
        }
        student_counts.update(
            diagnostic
            for diagnostic in diagnostics
            if diagnostic.code is DiagnosticCode.MISSING_DEPENDENCY
        )
    return student_counts


def get_provisional_grade(grade: StudentGrade) -> StudentGrade:
    """Return `grade` as if its `review_questions` were merely not marked yet.

    The result has a scored status, and its total is the points so far, before any late penalty. It
    is for display only. A `grade` without `review_questions` is returned unchanged.
    """
    if not grade.review_questions:
        return grade
    review_keys = {key for question in grade.review_questions for key in question.cell_keys}
    return replace(
        grade,
        status=SubmissionStatus.GRADED,
        cell_grades=tuple(
            _clear_score(cell_grade)
            if cell_grade.question in grade.review_questions
            else cell_grade
            for cell_grade in grade.cell_grades
        ),
        comments={key: text for key, text in grade.comments.items() if key not in review_keys},
        late_penalty=0.0,
        diagnostics=tuple(map(_defer_penalty, grade.diagnostics)),
    )


def _clear_score(cell_grade: CellGrade) -> CellGrade:
    """Return `cell_grade` without its scores. Only a pending test keeps its diagnostics."""
    diagnostics = cell_grade.diagnostics if cell_grade.is_pending else ()
    return CellGrade(
        cell_grade.question,
        cell_grade.cell,
        auto_score=None,
        manual_score=None,
        extra_credit=None,
        diagnostics=diagnostics,
    )


def _defer_penalty(diagnostic: SubmissionDiagnostic) -> SubmissionDiagnostic:
    """Remove the points from a `LATE` diagnostic, since they depend on scores that may change."""
    is_penalty = diagnostic.code is SubmissionCode.LATE
    return (
        replace(diagnostic, code=SubmissionCode.LATE_PENALTY_PENDING) if is_penalty else diagnostic
    )
