"""The results of grading: for a check, a graded cell, a question and a whole submission."""

from dataclasses import dataclass
from enum import StrEnum

from autograder.model.diagnostics import Diagnostic, DiagnosticCode, SubmissionDiagnostic
from autograder.model.source import CellRole, SourceCell
from autograder.model.types import CellKey
from autograder.model.variants import VariantSelection


class SubmissionStatus(StrEnum):
    """The state of a submission after grading. The values are stored and exported."""

    GRADED = "graded"
    REPAIRED = "repaired"
    REVIEW = "review"
    MISSING = "missing"
    ERROR = "error"

    @property
    def is_scored(self) -> bool:
        return self in (SubmissionStatus.GRADED, SubmissionStatus.REPAIRED)

    @property
    def needs_review(self) -> bool:
        """Whether something was submitted but has no score."""
        return self in (SubmissionStatus.REVIEW, SubmissionStatus.ERROR)


@dataclass(frozen=True, slots=True)
class Counterexample:
    """A small input on which an answer is wrong. Students see it: it is not a hidden case."""

    #: Python that the student can paste and run.
    source: str
    expected: str
    #: The result, or the exception with its message.
    actual: str
    #: The student's line that raised, if one did.
    error_line: str = ""
    #: A simple relation between the two results, such as a constant factor.
    pattern: Diagnostic | None = None
    #: What else the student needs to read the results, such as that a helper was replaced.
    caveats: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True, slots=True)
class CheckResult:
    """The result of one check: a group of cases, a property, a rule, or an entry of an answer."""

    weight: float
    passed: bool
    #: Shown to the student.
    diagnostics: tuple[Diagnostic, ...] = ()
    #: Staff only, since they hold expected values.
    staff_diagnostics: tuple[Diagnostic, ...] = ()
    #: The largest numeric error divided by its tolerance. Only the audit uses it; it is not stored.
    error_ratio: float | None = None
    #: What the check covers, such as "ties". Empty if the author gave it no name.
    name: str = ""
    counterexample: Counterexample | None = None
    #: Staff only. A digest that is equal for answers which fail in the same way.
    failure_signature: str = ""
    #: Staff only. In a test that uses a variant, the literal given for one `Value` or `Choice`.
    answer: str = ""

    @property
    def is_skipped(self) -> bool:
        """Whether the check was skipped, and so failed, because typical inputs already fail."""
        return any(
            diagnostic.code is DiagnosticCode.CHECK_SKIPPED for diagnostic in self.diagnostics
        )


@dataclass(frozen=True, slots=True)
class CellResult:
    """What one graded cell of a question earned, and why."""

    grade_id: str
    #: The fraction of the cell's points, from 0 to 1. None if it needs a manual grade.
    score_fraction: float | None
    #: Every diagnostic for the student, in order, including those of `checks`.
    diagnostics: tuple[Diagnostic, ...] = ()
    #: The known mistakes and wrong choices that the answer shows.
    mistakes: tuple[Diagnostic, ...] = ()
    #: Staff only, since they may hold expected values.
    staff_diagnostics: tuple[Diagnostic, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    #: The final value of an in-kernel test, if that is its score. It overrides `score_fraction`.
    explicit_points: float | None = None

    def compute_points(self, max_points: float) -> float | None:
        """Return the points earned out of `max_points`, or None if they need a manual grade."""
        if self.score_fraction is None:
            return None
        if self.explicit_points is not None:
            return self.explicit_points
        return (
            max_points if self.score_fraction == 1 else round(max_points * self.score_fraction, 6)
        )


@dataclass(frozen=True, slots=True)
class QuestionResult:
    """The result of one student's answer to one question; see `scoring.score_question`."""

    notebook: str
    question: str
    #: The answer's text, truncated if it is very long.
    answer: str
    #: A digest of the answer. If it changes, a manual grade is flagged for review.
    digest: str
    is_blank: bool = False
    #: One for each graded cell; none at all if the submission could not be graded.
    cells: tuple[CellResult, ...] = ()

    def get_cell_result(self, cell: SourceCell) -> CellResult | None:
        """Return the result of `cell`, or None if it has none."""
        return next((result for result in self.cells if result.grade_id == cell.name), None)

    def compute_points(self, cell: SourceCell) -> float | None:
        """Return the automatic score of `cell`, or None if it has none."""
        result = self.get_cell_result(cell)
        if result is None:
            return None
        if cell.role is CellRole.TEST and not cell.points:
            return 0.0  # a test that is worth no points never needs review
        return result.compute_points(cell.points)


@dataclass(frozen=True)
class SubmissionResult:
    """The result of grading one submission."""

    student_id: str
    #: `REVIEW` and `ERROR` here mean that the whole submission has no automatic scores.
    status: SubmissionStatus
    diagnostics: tuple[SubmissionDiagnostic, ...]
    #: One for each of the assignment's questions, in their order.
    question_results: tuple[QuestionResult, ...]
    #: The in-kernel tests whose final value was a number. Their scores depend on their points.
    numeric_tests: frozenset[CellKey] = frozenset()
    #: One for each submitted notebook that has variants and is not blank.
    variants: tuple[VariantSelection, ...] = ()

    def index_by_question(self) -> dict[CellKey, QuestionResult]:
        """Return `question_results` by `Question.key`."""
        return {(result.notebook, result.question): result for result in self.question_results}
