"""Load and save the manual grades, comments and rubric of a graded cell.

Scores and comments go in nbgrader's tables, where the formgrader edits them too. The rubric
selection and the undo history go in `RUBRIC_SELECTION`. Its key is the submission id and the cell
name, so a row survives regrading, a change of student id, and a cell that is removed and restored.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from autograder.model.manual_grades import (
    CellAddress,
    GradeRow,
    ManualGrade,
    Rubric,
    RubricItem,
    RubricSelection,
)
from autograder.model.source import Question
from autograder.storage import answer_changes, structure, withdrawn_grades
from autograder.storage.schema import (
    COMMENT,
    GRADE,
    RUBRIC,
    RUBRIC_SELECTION,
    SUBMISSION,
    SUBMITTED_NOTEBOOK,
)
from autograder.storage.withdrawn_grades import EARNED_GRADE

#: The number of earlier states of one manual grade that can be restored.
_MAX_HISTORY_LENGTH = 10


# The JSON forms of the model's classes. Their keys are stored in gradebooks, and must not change.
class _StoredRubricItem(msgspec.Struct):
    id: str
    points: float
    description: str = msgspec.field(name="words")
    is_visible: bool = msgspec.field(name="visible")


class _StoredSelection(msgspec.Struct):
    selected_ids: tuple[str, ...] = msgspec.field(name="ticks")
    adjustment: float | None
    score: float | None
    auto_score: float | None = msgspec.field(name="auto")
    rubric_text: str = msgspec.field(name="listed")
    marker: str
    saved_at: datetime = msgspec.field(name="at")
    offered_ids: tuple[str, ...] | None = msgspec.field(name="offered", default=None)
    marker_comment: str = msgspec.field(name="comment", default="")


class _StoredManualGrade(msgspec.Struct):
    score: float | None
    comment: str
    is_score_outdated: bool = msgspec.field(name="reread")
    selection: _StoredSelection | None = msgspec.field(name="ticked")
    is_comment_outdated: bool = msgspec.field(name="comment_outdated", default=False)


def load_grade_rows(db: sa.Connection, address: CellAddress, question: Question) -> list[GradeRow]:
    """Return a row for each submission. `address` is a graded cell of `question`."""
    commented_cell = question.answer or question.task
    commented_name = commented_cell.name if commented_cell else None
    cells = [
        cell
        for cell in structure.load_cell_rows(db, address.assignment)
        if cell.notebook == address.notebook
    ]
    graded_cell_id = next(
        (cell.id for cell in cells if cell.has_grade and cell.name == address.cell), ""
    )
    commented_cell_id = next(
        (cell.id for cell in cells if cell.has_comment and cell.name == commented_name), ""
    )
    is_matching_comment = sa.and_(
        COMMENT.c.cell_id == commented_cell_id, COMMENT.c.notebook_id == EARNED_GRADE.c.notebook_id
    )
    query = (
        sa.select(
            *SUBMISSION.c["id", "student_id"],
            *EARNED_GRADE.c[
                "id", "auto_score", "extra_credit", "manual_score", "needs_manual_grade"
            ],
            *COMMENT.c["id", "manual_comment"],
        )
        .select_from(
            EARNED_GRADE.join(SUBMITTED_NOTEBOOK)
            .join(SUBMISSION)
            .outerjoin(COMMENT, is_matching_comment)
        )
        .where(EARNED_GRADE.c.cell_id == graded_cell_id)
    )
    selections = _load_cell_selections(db, address)
    outdated_ids = answer_changes.find_outdated_comments(db, [question])
    rows = []
    for (
        submission_id,
        student_id,
        grade_id,
        auto_score,
        extra_credit,
        manual_score,
        is_flagged,
        comment_id,
        comment,
    ) in db.execute(query):
        manual = ManualGrade(
            manual_score,
            comment or "",
            is_score_outdated=bool(is_flagged) and manual_score is not None,
            selection=selections.get(submission_id),
            is_comment_outdated=comment_id in outdated_ids,
        )
        rows.append(
            GradeRow(
                submission_id, student_id, auto_score, extra_credit, manual, grade_id, comment_id
            )
        )
    return rows


def load_rubric_selections(
    db: sa.Connection, assignment: str, cell_names: Collection[str] | None = None
) -> dict[tuple[str, str, str], RubricSelection]:
    """Return the selections of `assignment`, keyed by student id, notebook and cell name.

    `cell_names` restricts the result to those cells.
    """
    query = (
        sa.select(SUBMISSION.c.student_id, *RUBRIC_SELECTION.c["notebook", "cell", "ticked"])
        .select_from(
            RUBRIC_SELECTION.join(SUBMISSION, SUBMISSION.c.id == RUBRIC_SELECTION.c.submission)
        )
        .where(RUBRIC_SELECTION.c.assignment == assignment)
    )
    if cell_names is not None:
        query = query.where(RUBRIC_SELECTION.c.cell.in_(cell_names))
    return {
        (student_id, notebook, cell): selection
        for student_id, notebook, cell, stored in db.execute(query)
        if (selection := _decode_selection(stored))
    }


def load_history(
    db: sa.Connection, address: CellAddress, submission_ids: Collection[str]
) -> dict[str, list[ManualGrade]]:
    """Return the earlier manual grades of a cell for each of `submission_ids`, oldest first."""
    query = sa.select(*RUBRIC_SELECTION.c["submission", "earlier"]).filter_by(**address._asdict())
    histories: dict[str, list[ManualGrade]] = {
        submission_id: [] for submission_id in submission_ids
    }
    for submission_id, stored in db.execute(query):
        if submission_id in histories:
            histories[submission_id] = _decode(stored, list[_StoredManualGrade], list[ManualGrade])
    return histories


def save_grade_rows(
    db: sa.Connection,
    address: CellAddress,
    grade_rows: Sequence[GradeRow],
    histories: Mapping[str, Sequence[ManualGrade]],
) -> None:
    """Store the manual grades in `grade_rows`, each with its submission's entry in `histories`."""
    if not grade_rows:
        return
    grade_values, comment_values, selection_values = [], [], []
    for row in grade_rows:
        manual = row.manual
        grade_values.append(
            {
                "row": row.grade_id,
                "manual_score": manual.score,
                "needs_manual_grade": row.is_unscored or manual.is_score_outdated,
            }
        )
        comment_values.append({"row": row.comment_id, "manual_comment": manual.comment or None})
        history = histories[row.submission_id][-_MAX_HISTORY_LENGTH:]
        selection_values.append(
            {
                **address._asdict(),
                "submission": row.submission_id,
                "ticked": _encode(manual.selection, _StoredSelection | None),
                "earlier": _encode(history, list[_StoredManualGrade]),
            }
        )
    withdrawn_grades.restore_grades(db, "id", [row.grade_id for row in grade_rows])
    for table, values in ((GRADE, grade_values), (COMMENT, comment_values)):
        db.execute(table.update().where(table.c.id == sa.bindparam("row")), values)
    outdated_texts = {
        row.comment_id: row.manual.comment if row.manual.is_comment_outdated else None
        for row in grade_rows
        if row.comment_id
    }
    answer_changes.set_outdated_texts(db, outdated_texts)
    delete_statement = RUBRIC_SELECTION.delete().filter_by(
        **address._asdict(), submission=sa.bindparam("row")
    )
    db.execute(delete_statement, [{"row": row.submission_id} for row in grade_rows])
    db.execute(RUBRIC_SELECTION.insert(), selection_values)


def _load_cell_selections(
    db: sa.Connection, address: CellAddress
) -> dict[str, RubricSelection | None]:
    """Return the selections of one cell, by submission id."""
    query = sa.select(*RUBRIC_SELECTION.c["submission", "ticked"]).filter_by(**address._asdict())
    return {submission_id: _decode_selection(stored) for submission_id, stored in db.execute(query)}


def load_rubric(db: sa.Connection, address: CellAddress) -> Rubric | None:
    """Return the stored rubric of a cell, or None if no marker has used or edited it yet."""
    row = db.execute(RUBRIC.select().filter_by(**address._asdict())).first()
    if row is None:
        return None
    items = _decode(row.boxes, list[_StoredRubricItem], tuple[RubricItem, ...])
    return Rubric(items, row.starts_full, row.scheme)


def save_rubric(db: sa.Connection, address: CellAddress, rubric: Rubric) -> None:
    """Replace the stored rubric of a cell. The caller updates the grades that depend on it."""
    values = {
        "boxes": _encode(rubric.items, list[_StoredRubricItem]),
        "starts_full": rubric.starts_at_full_points,
        "scheme": rubric.marking_scheme,
    }
    db.execute(RUBRIC.delete().filter_by(**address._asdict()))
    db.execute(RUBRIC.insert().values(**address._asdict(), **values))


def _encode(value: object, stored_type: Any) -> str:
    """Return `value` as JSON with the keys of `stored_type`."""
    stored = msgspec.convert(value, stored_type, from_attributes=True)
    # Unlike msgspec's encoder, `json` accepts a lone surrogate in a comment.
    return json.dumps(msgspec.to_builtins(stored))


def _decode(text: str, stored_type: Any, model_type: Any) -> Any:
    """Parse the JSON `text` as `stored_type`, and convert it to `model_type`."""
    stored = msgspec.convert(json.loads(text), stored_type)
    return msgspec.convert(stored, model_type, from_attributes=True)


def _decode_selection(text: str) -> RubricSelection | None:
    selection: RubricSelection | None = _decode(
        text, _StoredSelection | None, RubricSelection | None
    )
    return selection
