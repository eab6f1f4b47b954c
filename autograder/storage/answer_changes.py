"""Tie manual grades and comments to the answers that they were given for.

When an answer changes, its digest is stored for each manual grade and comment on it, and those are
outdated until a marker confirms them or that answer is submitted again. For a grade the flag is
nbgrader's `needs_manual_grade`, which the formgrader clears. nbgrader has no flag for a comment, so
a comment is outdated while its text equals the text stored here.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from autograder.model.source import Question
from autograder.storage.schema import CELL, COMMENT, NOTEBOOK, ORIGINAL_ANSWER
from autograder.storage.withdrawn_grades import EARNED_GRADE


@dataclass(frozen=True)
class AnswerChange:
    """The digests of an answer before and after it changed."""

    #: Empty if it is unknown.
    previous_digest: str
    current_digest: str


def update_manual_grade(db: sa.Connection, grade: Any, change: AnswerChange) -> bool:
    """Apply `change` to the `GRADE` row `grade`, and return whether its score is outdated."""
    original = _load_original_answer(db, grade.id) if grade.needs_manual_grade else None
    if original:
        return bool(original.digest != change.current_digest)
    # A grade that is flagged already was not given for the previous answer.
    _save_original_answer(db, grade.id, "" if grade.needs_manual_grade else change.previous_digest)
    return True


def update_comment(db: sa.Connection, comment: Any, change: AnswerChange) -> None:
    """Apply `change` to the manual comment in the `COMMENT` row `comment`."""
    original = _load_original_answer(db, comment.id)
    if original is None or original.comment != comment.manual_comment:
        _save_original_answer(db, comment.id, change.previous_digest, comment.manual_comment)
    elif original.digest == change.current_digest:
        set_outdated_texts(db, {comment.id: None})


def set_outdated_texts(db: sa.Connection, texts: Mapping[str, str | None]) -> None:
    """Set the text that is outdated for each `COMMENT` row id in `texts`. None clears the flag."""
    if texts:
        statement = ORIGINAL_ANSWER.update().where(ORIGINAL_ANSWER.c.id == sa.bindparam("row"))
        db.execute(statement, [{"row": row_id, "comment": text} for row_id, text in texts.items()])


def find_outdated_comments(db: sa.Connection, questions: Iterable[Question]) -> set[str]:
    """Return the ids of the `COMMENT` rows on `questions` that were written for another answer.

    A manual grade that was given or confirmed since then confirms the comment on its question,
    since the formgrader has no other way to confirm one.
    """
    question_by_key = {key: question for question in questions for key in question.cell_keys}
    has_same_text = sa.and_(
        ORIGINAL_ANSWER.c.id == COMMENT.c.id, ORIGINAL_ANSWER.c.comment == COMMENT.c.manual_comment
    )
    candidates = db.execute(
        sa.select(COMMENT.c.id, COMMENT.c.notebook_id, NOTEBOOK.c.name, CELL.c.name).select_from(
            ORIGINAL_ANSWER.join(COMMENT, has_same_text)
            .join(CELL, CELL.c.id == COMMENT.c.cell_id)
            .join(NOTEBOOK)
        )
    ).all()
    outdated_ids = set()
    for comment_id, submitted_notebook_id, notebook_name, cell_name in candidates:
        question = question_by_key.get((notebook_name, cell_name))
        graded_names = [cell.name for cell in question.graded_cells] if question else []
        if graded_names and not _has_current_manual_grade(db, submitted_notebook_id, graded_names):
            outdated_ids.add(comment_id)
    return outdated_ids


def _has_current_manual_grade(
    db: sa.Connection, submitted_notebook_id: str, cell_names: Sequence[str]
) -> bool:
    """Return whether one of `cell_names` has an unflagged manual grade in a submitted notebook."""
    query = sa.select(EARNED_GRADE.c.id).where(
        EARNED_GRADE.c.cell_id.in_(sa.select(CELL.c.id).where(CELL.c.name.in_(cell_names))),
        EARNED_GRADE.c.notebook_id == submitted_notebook_id,
        EARNED_GRADE.c.manual_score.is_not(None),
        sa.not_(EARNED_GRADE.c.needs_manual_grade),
    )
    return db.scalar(query) is not None


def _load_original_answer(db: sa.Connection, row_id: str) -> sa.Row[Any] | None:
    return db.execute(ORIGINAL_ANSWER.select().filter_by(id=row_id)).first()


def _save_original_answer(
    db: sa.Connection, row_id: str, digest: str, comment: str | None = None
) -> None:
    db.execute(ORIGINAL_ANSWER.delete().filter_by(id=row_id))
    db.execute(ORIGINAL_ANSWER.insert().values(id=row_id, digest=digest, comment=comment))
