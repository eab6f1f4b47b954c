"""Compute students' grades from stored results, manual grades, groups and late penalties."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from autograder.cache import invalidation
from autograder.cache.inputs import CurrentInputs
from autograder.course.assignment import Assignment
from autograder.course.question_variants import select_set_indices
from autograder.grades import variant_ids
from autograder.grades.deadlines.lateness import Lateness, compute_lateness, store_lateness
from autograder.grades.groups import ResolvedGroups
from autograder.grades.manual_grades import load_rubric_selections
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    SubmissionCode,
    SubmissionDiagnostic,
)
from autograder.model.grades import CellGrade, StudentGrade, make_withdrawn_grade
from autograder.model.manual_grades import ManualGrade
from autograder.model.result import QuestionResult, SubmissionResult, SubmissionStatus
from autograder.model.review import NO_MANUAL_GRADE, ReviewReason, find_review_reasons
from autograder.model.source import Question, SourceCell
from autograder.model.types import CellKey
from autograder.storage import answer_changes, records, structure
from autograder.storage.database import Gradebook, open_read_only
from autograder.storage.schema import (
    ASSIGNMENT,
    COMMENT,
    RECORD,
    STUDENT,
    SUBMISSION,
    SUBMITTED_NOTEBOOK,
)
from autograder.storage.serialization import StoredResult
from autograder.storage.withdrawn_grades import EARNED_GRADE, sync_withdrawals
from autograder.submission import loading

#: These diagnostics leave the cells' scores valid, but put the total in review.
_TOTAL_REVIEW_CODES = (
    SubmissionCode.LATE_BUT_NOT_IN_LMS,
    SubmissionCode.GROUP_SUBMISSION_AMBIGUOUS,
    *variant_ids.REVIEW_CODES,
)
_PENALTY_CODES = (SubmissionCode.LATE, SubmissionCode.LATE_WITHOUT_PENALTY)


def compute_grades(
    assignment: Assignment,
    verified_ids: Collection[str] = (),
    student_ids: Collection[str] | None = None,
) -> list[StudentGrade]:
    """Return the grade of each student in the gradebook or in `submitted/`, sorted by id.

    No grade is written. Scores count only if they were computed from the current submission and
    source, so each submission is read again, unless its owner is in `verified_ids`. Changed points
    and hints apply even before `grade` stores them. The members of a group share its owner's
    scores. `student_ids` restricts the result to those students.
    """
    with open_read_only(assignment.course) as db:
        snapshot = _GradebookSnapshot(db, assignment, compute_lateness(db, assignment), student_ids)
    return _build_grades(assignment, snapshot, verified_ids, student_ids)


def sync_grades(
    assignment: Assignment,
    verified_ids: Collection[str] = (),
    groups: ResolvedGroups | None = None,
) -> list[StudentGrade]:
    """Store due dates, extensions, penalties and withdrawals for nbgrader's tools.

    Return the result of `compute_grades`. Pass `groups` if they are already resolved.
    """
    with Gradebook(assignment.course) as gradebook, gradebook.transaction() as db:
        sync_withdrawals(db, assignment.name, assignment.questions)
        lateness = compute_lateness(db, assignment, groups)
        store_lateness(db, assignment, lateness)
        snapshot = _GradebookSnapshot(db, assignment, lateness)
    return _build_grades(assignment, snapshot, verified_ids)


class _StoredScores(NamedTuple):
    """The columns of a row of nbgrader's `grade` table."""

    auto_score: float | None = None
    manual_score: float | None = None
    extra_credit: float | None = None
    needs_manual_grade: bool = False


_NO_SCORES = _StoredScores()


class _GradebookSnapshot:
    """An assignment's rows for `student_ids`, or for all students. Mappings are by student id."""

    def __init__(
        self,
        db: sa.Connection,
        assignment: Assignment,
        lateness: Lateness,
        student_ids: Collection[str] | None = None,
    ) -> None:
        self.lateness = lateness
        self.names = {
            row.id: " ".join(filter(None, (row.first_name, row.last_name)))
            for row in db.execute(STUDENT.select())
        }
        timing = lateness.timing
        record_query = RECORD.select().filter_by(assignment=assignment.name)
        is_selected: sa.ColumnElement[bool] = sa.true()
        if student_ids is not None:
            owner_ids = set(map(timing.groups.get_owner_id, student_ids))
            record_query = record_query.where(RECORD.c.student.in_(owner_ids))
            is_selected = SUBMISSION.c.student_id.in_(owner_ids)
        self.result_rows = {
            row.student: row
            for row in db.execute(record_query)
            if row.student in timing.gradebook_ids
        }
        cell_keys = {cell.id: cell.key for cell in structure.load_cell_rows(db, assignment.name)}

        self.scores: dict[str, dict[CellKey, _StoredScores]] = defaultdict(dict)
        query = _select_cell_rows(assignment, EARNED_GRADE, *_StoredScores._fields)
        for student_id, cell_id, *values in db.execute(query.where(is_selected)):
            self.scores[student_id][cell_keys[cell_id]] = _StoredScores(*values)

        self.comments: dict[str, dict[CellKey, str]] = defaultdict(dict)
        self.outdated_comments: dict[str, set[CellKey]] = defaultdict(set)
        outdated_ids = answer_changes.find_outdated_comments(db, assignment.questions)
        query = _select_cell_rows(assignment, COMMENT, "id", "manual_comment")
        query = query.where(is_selected, COMMENT.c.manual_comment != "")
        # A comment explains a score, which a withdrawal has replaced.
        withdrawn_keys = {
            key
            for question in assignment.questions
            if question.withdrawal
            for key in question.cell_keys
        }
        for student_id, cell_id, comment_id, text in db.execute(query):
            if cell_keys[cell_id] in withdrawn_keys:
                continue
            self.comments[student_id][cell_keys[cell_id]] = text
            if comment_id in outdated_ids:
                self.outdated_comments[student_id].add(cell_keys[cell_id])

        # A selection decides a review reason only for a test.
        test_names = {test.name for question in assignment.questions for test in question.tests}
        self.test_selections = load_rubric_selections(db, assignment.name, test_names)
        self.accepted_keys = variant_ids.load_accepted_keys(db, assignment.name)

    def replace_auto_scores(
        self, student_id: str, auto_scores: Mapping[CellKey, float | None]
    ) -> None:
        """Replace the student's automatic scores with `auto_scores`, in memory only."""
        scores = self.scores[student_id]
        for key, auto_score in auto_scores.items():
            scores[key] = scores.get(key, _NO_SCORES)._replace(auto_score=auto_score)


def _select_cell_rows(assignment: Assignment, table: sa.FromClause, *columns: str) -> sa.Select:  # type: ignore[type-arg]
    """Return a query for the student id, cell id and `columns` of the assignment's `table` rows."""
    return (
        sa.select(SUBMISSION.c.student_id, table.c.cell_id, *table.c[columns])
        .select_from(SUBMITTED_NOTEBOOK.join(SUBMISSION).join(ASSIGNMENT).join(table))
        .where(ASSIGNMENT.c.name == assignment.name)
    )


def _build_grades(
    assignment: Assignment,
    snapshot: _GradebookSnapshot,
    verified_ids: Collection[str],
    student_ids: Collection[str] | None = None,
) -> list[StudentGrade]:
    """Return the grades that `compute_grades` describes. This consumes the rows of `snapshot`."""
    course, timing = assignment.course, snapshot.lateness.timing
    submitter_ids = set(course.list_students(assignment.name))
    all_ids = submitter_ids.union(snapshot.names, timing.excused_ids, timing.groups.by_student)
    all_ids -= course.excluded_students
    owner_ids = {
        student_id: timing.groups.get_owner_id(student_id)
        for student_id in (all_ids if student_ids is None else all_ids.intersection(student_ids))
    }
    graded_cells = _list_graded_cells(assignment)
    inputs = CurrentInputs(assignment)
    submission_grades = {}
    for owner_id in sorted(set(owner_ids.values())):
        row = snapshot.result_rows.pop(owner_id, None)
        stored = records.try_decode_row(row) if row else None
        current = invalidation.refresh_result(stored, assignment, inputs) if stored else None
        staleness = None
        if owner_id in submitter_ids and stored and current is None:
            params = {"assignment": assignment.name}
            staleness = SubmissionDiagnostic(SubmissionCode.ASSIGNMENT_CHANGED, params)
        elif owner_id in submitter_ids and not (stored and owner_id in verified_ids):
            staleness = _diagnose_staleness(assignment, owner_id, stored)
        elif stored is None and owner_id in timing.gradebook_ids:
            staleness = SubmissionDiagnostic(SubmissionCode.SUBMISSION_REMOVED)
        if stored and current:
            snapshot.replace_auto_scores(owner_id, invalidation.rescale_scores(stored, assignment))
        submission_grades[owner_id] = _build_submission_grade(
            assignment, owner_id, current or stored, staleness, snapshot, graded_cells
        )
    if assignment.variants:
        review = variant_ids.VariantIdReview(
            assignment, all_ids, timing.groups, snapshot.accepted_keys
        )
        submission_grades = {
            owner_id: review.update_diagnostics(grade)
            for owner_id, grade in submission_grades.items()
        }
    return [
        _add_student_details(submission_grades[owner_id], student_id, snapshot)
        for student_id, owner_id in sorted(owner_ids.items())
    ]


def _list_graded_cells(assignment: Assignment) -> list[tuple[Question, SourceCell]]:
    """Return each graded cell with its question, in notebook order."""
    questions = {cell: question for question in assignment.questions for cell in question.cells}
    cells = [cell for notebook in assignment.source_notebooks for cell in notebook.cells]
    return [(questions[cell], cell) for cell in cells if cell.is_graded]


def _diagnose_staleness(
    assignment: Assignment, student_id: str, stored: StoredResult | None
) -> SubmissionDiagnostic | None:
    """Return a diagnostic unless `stored` is the result for the files now in `submitted/`."""
    params = {"assignment": assignment.name}
    if stored is None:
        return SubmissionDiagnostic(SubmissionCode.NOT_GRADED, params)
    submission = loading.load_submission(assignment.course, assignment.name, student_id)
    if stored.cache_key.submission != submission.digest:
        return SubmissionDiagnostic(SubmissionCode.SUBMISSION_CHANGED, params)
    return None


def _build_submission_grade(
    assignment: Assignment,
    owner_id: str,
    stored: StoredResult | None,
    staleness: SubmissionDiagnostic | None,
    snapshot: _GradebookSnapshot,
    graded_cells: Sequence[tuple[Question, SourceCell]],
) -> StudentGrade:
    """Return the grade of one submission, before any student's lateness or excusal is applied.

    `staleness` says why `stored` is absent or outdated, if it is.
    """
    results = stored.result.index_by_question() if stored else {}
    current = None if staleness else stored
    selections = current.result.variants if current else ()
    set_indices = select_set_indices(assignment, selections)
    scores = snapshot.scores.pop(owner_id, {})
    outdated_keys = snapshot.outdated_comments.get(owner_id)
    cell_grades = []
    for question, cell in graded_cells:
        key = question.notebook, cell.name
        auto_score, manual_score, extra_credit, is_flagged = scores.get(key, _NO_SCORES)
        if question.withdrawal:
            cell_grades.append(make_withdrawn_grade(question, cell, extra_credit))
            continue
        manual = NO_MANUAL_GRADE
        if manual_score is not None or outdated_keys:
            manual = ManualGrade(
                manual_score,
                is_score_outdated=manual_score is not None and is_flagged,
                selection=snapshot.test_selections.get((owner_id, *key)),
                is_comment_outdated=not set(question.cell_keys).isdisjoint(outdated_keys or ()),
            )
        reasons = find_review_reasons(cell, auto_score, manual)
        cell_grade = CellGrade(
            question,
            cell,
            auto_score,
            manual_score,
            extra_credit,
            review_reasons=reasons,
            set_indices=set_indices.get(question.key, ()),
        )
        cell_grades.append(_attach_result(cell_grade, results.get(question.key)))

    reviews = list(_describe_review_reasons(cell_grades))
    if staleness:
        status, diagnostics = SubmissionStatus.REVIEW, [staleness]
    elif stored:
        review_diagnostics = list(dict.fromkeys(diagnostic for diagnostic, _ in reviews))
        status, diagnostics = _compute_status(stored.result, cell_grades, review_diagnostics)
    else:
        status, diagnostics = SubmissionStatus.MISSING, []
    has_valid_scores = current is not None and current.result.status.is_scored
    review_questions = dict.fromkeys(question for _, question in reviews if has_valid_scores)
    return StudentGrade(
        student_id=owner_id,
        name="",
        status=status,
        diagnostics=tuple(diagnostics),
        cell_grades=tuple(cell_grades),
        comments=snapshot.comments.get(owner_id, {}),
        late_penalty=0.0,
        submitted_at=snapshot.lateness.timing.submitted_at.get(owner_id),
        revision=current.revision if current else "",
        submission_digest=current.cache_key.submission if current else "",
        review_questions=tuple(review_questions),
        variants=selections,
    )


def _attach_result(cell_grade: CellGrade, result: QuestionResult | None) -> CellGrade:
    """Return `cell_grade` with the diagnostics and checks that `result` has for its cell."""
    cell = cell_grade.cell
    cell_result = result.get_cell_result(cell) if result else None
    # A visible test without points needs no diagnostics: the student sees its output.
    if cell_result is None or (cell_grade.is_automatic and not (cell.points or cell.hidden_source)):
        return cell_grade
    return cell_grade.with_result(cell_result)


def _describe_review_reasons(
    cell_grades: Sequence[CellGrade],
) -> Iterator[tuple[SubmissionDiagnostic, Question]]:
    """Yield a diagnostic, with its question, for each cell that puts the submission in review."""
    flagged = [cell_grade for cell_grade in cell_grades if cell_grade.review_reasons]
    changed_questions = set()
    for cell_grade in flagged:
        question, reasons = cell_grade.question, cell_grade.review_reasons
        params: dict[str, object] = {"question": question.label}
        # A test without diagnostics never ran, and the submission's own diagnostic explains that.
        if ReviewReason.TEST_UNDECIDED in reasons and cell_grade.diagnostics:
            code = SubmissionCode.NEEDS_MANUAL_GRADE
            yield SubmissionDiagnostic(code, params, cell_grade.diagnostics), question
        elif ReviewReason.SCORE_OUTDATED in reasons:
            changed_questions.add(question)
            yield SubmissionDiagnostic(SubmissionCode.ANSWER_CHANGED, params), question
        elif ReviewReason.SCORE_TOO_HIGH in reasons:
            params["points"] = cell_grade.points
            yield SubmissionDiagnostic(SubmissionCode.MANUAL_GRADE_TOO_HIGH, params), question
    for cell_grade in flagged:
        question, reasons = cell_grade.question, cell_grade.review_reasons
        if ReviewReason.COMMENT_OUTDATED in reasons and question not in changed_questions:
            params = {"question": question.label}
            yield SubmissionDiagnostic(SubmissionCode.COMMENT_OUTDATED, params), question


def _describe_kernel_failures(cell_grades: Sequence[CellGrade]) -> list[SubmissionDiagnostic]:
    """Return a diagnostic for each kind of kernel failure that cost points, such as a timeout."""
    labels_by_failure: dict[Diagnostic, dict[str, None]] = defaultdict(dict)
    for cell_grade in cell_grades:
        for diagnostic in cell_grade.diagnostics:
            if diagnostic.code is DiagnosticCode.KERNEL_FAILURE and cell_grade.has_lost_points:
                labels_by_failure[diagnostic][cell_grade.question.label] = None
    return [
        SubmissionDiagnostic(SubmissionCode.LIMIT_EXCEEDED, {"questions": list(labels)}, (failure,))
        for failure, labels in labels_by_failure.items()
    ]


def _compute_status(
    result: SubmissionResult,
    cell_grades: Sequence[CellGrade],
    review_diagnostics: Sequence[SubmissionDiagnostic],
) -> tuple[SubmissionStatus, list[SubmissionDiagnostic]]:
    """Return the status and diagnostics of `result`, updated for the manual grades given since."""
    status = result.status
    diagnostics = [
        *result.diagnostics,
        *_describe_kernel_failures(cell_grades),
        *review_diagnostics,
    ]
    if not status.is_scored and all(
        cell_grade.manual_score is not None
        for cell_grade in cell_grades
        if cell_grade.points and not cell_grade.question.withdrawal
    ):
        status = SubmissionStatus.REPAIRED
        diagnostics.append(SubmissionDiagnostic(SubmissionCode.MANUALLY_GRADED))
    if review_diagnostics and status.is_scored:
        status = SubmissionStatus.REVIEW
    return status, diagnostics


def _add_student_details(
    grade: StudentGrade, student_id: str, snapshot: _GradebookSnapshot
) -> StudentGrade:
    """Return a submission's `grade` with the name, group, lateness and excusal of `student_id`."""
    lateness = snapshot.lateness
    groups = lateness.timing.groups
    group = groups.by_student.get(student_id)
    added_diagnostics = [
        *(groups.diagnostics[group] if group else ()),
        *lateness.diagnostics.get(student_id, ()),
    ]
    is_total_in_review = any(
        diagnostic.code in _TOTAL_REVIEW_CODES
        for diagnostic in (*grade.diagnostics, *added_diagnostics)
    )
    status = grade.status
    if is_total_in_review and status.is_scored:
        status = SubmissionStatus.REVIEW
    penalty = lateness.penalties.get(student_id, 0.0)
    # The penalty is not final while the total is in review, or is 0 with answers still ungraded.
    pending_diagnostic = lateness.pending_diagnostics.get(student_id)
    if pending_diagnostic and (
        grade.status.needs_review or is_total_in_review or (not penalty and grade.pending_questions)
    ):
        added_diagnostics = [
            pending_diagnostic if diagnostic.code in _PENALTY_CODES else diagnostic
            for diagnostic in added_diagnostics
        ]
    return replace(
        grade,
        student_id=student_id,
        name=snapshot.names.get(student_id, ""),
        status=status,
        review_questions=() if is_total_in_review else grade.review_questions,
        diagnostics=(*grade.diagnostics, *added_diagnostics),
        late_penalty=penalty,
        group=group,
        is_excused=student_id in lateness.timing.excused_ids,
        slip_days=lateness.slip_days.get(student_id, 0),
    )
