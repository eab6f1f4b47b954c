"""Save one submission's result in one transaction, and keep its manual grades and comments."""

from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from nbgrader.api import new_uuid

from autograder.course.assignment import Assignment
from autograder.course.question_variants import select_set_indices
from autograder.grading.answer_digest import is_same_answer
from autograder.model.cache_key import CacheKey
from autograder.model.digest import compute_digest
from autograder.model.grades import get_withdrawn_scores
from autograder.model.result import QuestionResult, SubmissionResult
from autograder.model.review import ReviewReason, find_review_reasons
from autograder.model.source import CellRole
from autograder.model.types import CellKey, SetIndices
from autograder.storage import answer_changes, records, serialization, structure, withdrawn_grades
from autograder.storage.answer_changes import AnswerChange
from autograder.storage.database import Gradebook
from autograder.storage.schema import (
    ASSIGNMENT,
    COMMENT,
    GRADE,
    RECORD,
    RETIRED,
    STUDENT,
    SUBMISSION,
    SUBMITTED_NOTEBOOK,
)
from autograder.storage.serialization import StoredResult
from autograder.storage.structure import CellRow

#: nbgrader's automatic comment on a blank answer.
_NO_RESPONSE = "No response."
#: The id of each of a student's rows in `submitted_notebook`, by the id of the notebook.
SubmittedNotebookIds = dict[str, str]
AnswerChanges = dict[CellKey, AnswerChange]


class ScoreChange(NamedTuple):
    """The automatic score before and after a write. None means that there is no score."""

    before: float | None
    after: float | None


class ResultWriter:
    """Writes the results of `assignment`, after `structure.sync_assignment` has registered it."""

    def __init__(self, gradebook: Gradebook, assignment: Assignment) -> None:
        self._gradebook = gradebook
        self._assignment = assignment
        self._graded_cells = {
            (question.notebook, cell.name): cell
            for question in assignment.questions
            for cell in question.graded_cells
        }
        self._withdrawn_scores = get_withdrawn_scores(assignment.questions)
        name = assignment.name
        with gradebook.transaction() as db:
            self._assignment_id = db.scalar(sa.select(ASSIGNMENT.c.id).filter_by(name=name))
            self._cell_rows = structure.load_cell_rows(db, name)
            self._archived_student_ids = set(
                db.scalars(sa.select(RETIRED.c.student).filter_by(assignment=name))
            )

    def save_result(
        self, result: SubmissionResult, cache_key: CacheKey, timestamp: datetime | None
    ) -> ScoreChange:
        """Store `result` for the submission made at `timestamp`, and return the change of score.

        Manual grades and comments on answers that have changed are flagged as outdated.
        """
        record_key = {"assignment": self._assignment.name, "student": result.student_id}
        with self._gradebook.transaction() as db:
            row = db.execute(RECORD.select().filter_by(**record_key)).first()
            previous = records.try_decode_row(row) if row else None
            _ensure_row(db, STUDENT, id=result.student_id)
            submission_id = _ensure_row(
                db, SUBMISSION, assignment_id=self._assignment_id, student_id=result.student_id
            )
            if previous:
                changes = self._find_answer_changes(previous.result, result)
            elif row:  # the record is damaged, so only the submission digest can be compared
                is_unchanged = row.submission == cache_key.submission
                changes = {} if is_unchanged else self._assume_answer_changes(result)
            else:  # there is no record, so only nbgrader's timestamp can be compared
                stored_timestamp = db.scalar(
                    sa.select(SUBMISSION.c.timestamp).filter_by(id=submission_id)
                )
                changes = (
                    {} if stored_timestamp == timestamp else self._assume_answer_changes(result)
                )
            db.execute(SUBMISSION.update().filter_by(id=submission_id).values(timestamp=timestamp))
            auto_score = self._write_result(db, submission_id, result, cache_key, changes)
            # The formgrader's flag. One that a TA set is cleared only if the kit had set it too.
            needs_review = self._needs_review(result)
            if needs_review or (previous and self._needs_review(previous.result)):
                statement = SUBMITTED_NOTEBOOK.update().filter_by(assignment_id=submission_id)
                db.execute(statement.values(flagged=needs_review))
        return ScoreChange(previous.auto_score if previous else None, auto_score)

    def update_result(self, stored: StoredResult) -> ScoreChange:
        """Store a result that was updated without a run, so that no answer has changed."""
        with self._gradebook.transaction() as db:
            student_id = stored.result.student_id
            submission_id = _ensure_row(
                db, SUBMISSION, assignment_id=self._assignment_id, student_id=student_id
            )
            auto_score = self._write_result(
                db, submission_id, stored.result, stored.cache_key, changes={}
            )
        return ScoreChange(stored.auto_score, auto_score)

    def _find_answer_changes(
        self, before: SubmissionResult, after: SubmissionResult
    ) -> AnswerChanges:
        """Return a change for each cell of a question whose answer or sets differ in `after`."""
        previous_results, current_results = before.index_by_question(), after.index_by_question()
        previous_sets = select_set_indices(self._assignment, before.variants)
        current_sets = select_set_indices(self._assignment, after.variants)
        changes: AnswerChanges = {}
        for question in self._assignment.questions:
            previous, current = previous_results.get(question.key), current_results[question.key]
            old_sets, new_sets = previous_sets.get(question.key), current_sets.get(question.key)
            if previous and (
                old_sets != new_sets or not is_same_answer(question, previous, current)
            ):
                change = AnswerChange(
                    _digest_answer(previous, old_sets), _digest_answer(current, new_sets)
                )
                changes |= dict.fromkeys(question.cell_keys, change)
        return changes

    def _assume_answer_changes(self, after: SubmissionResult) -> AnswerChanges:
        """Return a change for every cell, for a submission whose previous answers are unknown."""
        return {
            key: AnswerChange("", question_result.digest)
            for key, question_result in self._index_by_cell(after).items()
        }

    def _write_result(
        self,
        db: sa.Connection,
        submission_id: str,
        result: SubmissionResult,
        cache_key: CacheKey,
        changes: AnswerChanges,
    ) -> float | None:
        """Write the scores, the comments and the record, and return the automatic score."""
        results_by_cell = self._index_by_cell(result)
        auto_scores = self._compute_scores(results_by_cell)
        counted_scores = auto_scores | {
            key: score
            for key, score in self._withdrawn_scores.items()
            if result.status.is_scored and self._graded_cells[key].role is CellRole.TEST
        }
        known_scores = [score for score in counted_scores.values() if score is not None]
        stored = StoredResult(
            result, cache_key, new_uuid(), round(sum(known_scores), 6) if known_scores else None
        )
        record_key = {"assignment": self._assignment.name, "student": result.student_id}
        notebook_ids = {
            notebook_id: _ensure_row(
                db, SUBMITTED_NOTEBOOK, assignment_id=submission_id, notebook_id=notebook_id
            )
            for notebook_id in {cell.notebook_id for cell in self._cell_rows}
        }
        withdrawn_grades.restore_grades(db, "notebook_id", notebook_ids.values())
        self._save_scores(db, notebook_ids, auto_scores, changes)
        self._save_comments(db, notebook_ids, results_by_cell, changes)
        if result.student_id in self._archived_student_ids:
            self._restore_archived(db, notebook_ids, record_key)
        score_by_cell_id = {
            cell.id: self._withdrawn_scores[cell.key]
            for cell in self._cell_rows
            if cell.has_grade and cell.key in self._withdrawn_scores
        }
        withdrawn_grades.replace_grades(db, score_by_cell_id, notebook_ids.values())
        db.execute(RECORD.delete().filter_by(**record_key))
        db.execute(RECORD.insert(), record_key | serialization.encode_row(stored))
        return stored.auto_score

    def _needs_review(self, result: SubmissionResult) -> bool:
        """Return whether `result` has no scores, or has a test that the grader could not decide."""
        results_by_cell = self._index_by_cell(result)
        return not result.status.is_scored or any(
            ReviewReason.TEST_UNDECIDED
            in find_review_reasons(cell, results_by_cell[key].compute_points(cell))
            for key, cell in self._graded_cells.items()
            if key in results_by_cell and key not in self._withdrawn_scores
        )

    def _index_by_cell(self, result: SubmissionResult) -> dict[CellKey, QuestionResult]:
        """Return the result of each question under the key of each of its cells."""
        results_by_question = result.index_by_question()
        return {
            key: results_by_question[question.key]
            for question in self._assignment.questions
            if question.key in results_by_question
            for key in question.cell_keys
        }

    def _compute_scores(
        self, results_by_cell: dict[CellKey, QuestionResult]
    ) -> dict[CellKey, float | None]:
        return {
            key: results_by_cell[key].compute_points(cell)
            for key, cell in self._graded_cells.items()
        }

    def _save_scores(
        self,
        db: sa.Connection,
        notebook_ids: SubmittedNotebookIds,
        auto_scores: dict[CellKey, float | None],
        changes: AnswerChanges,
    ) -> None:
        """Write each graded cell's automatic score and its `needs_manual_grade` flag."""
        rows = self._load_rows(db, GRADE, notebook_ids)
        values = {}
        for cell in self._cell_rows:
            if not cell.has_grade:
                continue
            score, source_cell = auto_scores[cell.key], self._graded_cells[cell.key]
            if source_cell.role is CellRole.TEST and not source_cell.points:
                score = 0.0  # or the formgrader would ask for a score out of 0
            needs_manual_grade = bool(find_review_reasons(source_cell, score))
            if cell.id in rows and rows[cell.id].manual_score is not None:
                # With a manual score, this flag means "outdated". The formgrader clears it.
                needs_manual_grade = rows[cell.id].needs_manual_grade
                if cell.key in changes:
                    needs_manual_grade = answer_changes.update_manual_grade(
                        db, rows[cell.id], changes[cell.key]
                    )
            values[cell] = {"auto_score": score, "needs_manual_grade": needs_manual_grade}
        _upsert_cell_rows(db, GRADE, notebook_ids, rows, values)

    def _save_comments(
        self,
        db: sa.Connection,
        notebook_ids: SubmittedNotebookIds,
        results_by_cell: dict[CellKey, QuestionResult],
        changes: AnswerChanges,
    ) -> None:
        """Write each answer's automatic comment, and flag manual comments on changed answers."""
        values = {
            cell: {"auto_comment": _NO_RESPONSE if results_by_cell[cell.key].is_blank else None}
            for cell in self._cell_rows
            if cell.has_comment
        }
        rows = self._load_rows(db, COMMENT, notebook_ids)
        for cell in values:
            if cell.key in changes and cell.id in rows and rows[cell.id].manual_comment:
                answer_changes.update_comment(db, rows[cell.id], changes[cell.key])
        _upsert_cell_rows(db, COMMENT, notebook_ids, rows, values)

    def _load_rows(
        self, db: sa.Connection, table: sa.Table, notebook_ids: SubmittedNotebookIds
    ) -> dict[str, Any]:
        """Return the student's rows of `table`, which is `GRADE` or `COMMENT`, by cell id."""
        # Naming the cells lets the database use nbgrader's one index, which begins with them.
        query = table.select().where(
            table.c.cell_id.in_([cell.id for cell in self._cell_rows]),
            table.c.notebook_id.in_(notebook_ids.values()),
        )
        return {row.cell_id: row for row in db.execute(query)}

    def _restore_archived(
        self, db: sa.Connection, notebook_ids: SubmittedNotebookIds, record_key: dict[str, str]
    ) -> None:
        """Restore the archived manual grades and comments of cells that are in the source again.

        They are flagged, since the answer may have changed in the meantime.
        """
        graded_cells = {cell.key: cell for cell in self._cell_rows if cell.has_grade}
        commented_cells = {cell.key: cell for cell in self._cell_rows if cell.has_comment}
        for row in db.execute(RETIRED.select().filter_by(**record_key)).all():
            if row.manual_comment is not None:
                cell = commented_cells.get((row.notebook, row.cell))
                statement = COMMENT.update().values(manual_comment=row.manual_comment)
            else:
                cell = graded_cells.get((row.notebook, row.cell))
                statement = GRADE.update().values(
                    manual_score=row.manual_score,
                    extra_credit=row.extra_credit,
                    needs_manual_grade=row.manual_score is not None,
                )
            if cell:
                notebook_id = notebook_ids[cell.notebook_id]
                db.execute(statement.filter_by(cell_id=cell.id, notebook_id=notebook_id))
                if row.manual_comment:
                    comment = self._load_rows(db, COMMENT, notebook_ids)[cell.id]
                    answer_changes.update_comment(db, comment, AnswerChange("", ""))
                db.execute(RETIRED.delete().filter_by(**row._mapping))


def _digest_answer(result: QuestionResult, set_indices: SetIndices | None) -> str:
    """Return the digest of the answer in `result`, and of the parameter sets that it is for."""
    return compute_digest({}, result.digest, set_indices) if set_indices else result.digest


def _ensure_row(db: sa.Connection, table: sa.Table, **fields: Any) -> str:
    """Return the id of the row of `table` with `fields`, inserting it if there is none."""
    row_id = db.scalar(sa.select(table.c.id).filter_by(**fields))
    if row_id is None:
        row_id = fields.setdefault("id", new_uuid())
        db.execute(table.insert(), fields)
    return str(row_id)


def _upsert_cell_rows(
    db: sa.Connection,
    table: sa.Table,
    notebook_ids: SubmittedNotebookIds,
    rows: dict[str, Any],
    values: dict[CellRow, dict[str, Any]],
) -> None:
    """Set `values` in each cell's row of `table`, inserting the rows that are not in `rows`."""
    inserts, updates = [], []
    for cell, fields in values.items():
        if cell.id in rows:
            updates.append({"row": rows[cell.id].id, **fields})
        else:
            inserts.append(
                {"cell_id": cell.id, "notebook_id": notebook_ids[cell.notebook_id], **fields}
            )
    if inserts:
        db.execute(table.insert(), inserts)
    if updates:
        db.execute(table.update().where(table.c.id == sa.bindparam("row")), updates)
