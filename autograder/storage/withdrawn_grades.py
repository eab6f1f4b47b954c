"""Make nbgrader's tables show the scores of withdrawn questions, and restore the earned ones.

nbgrader computes totals in SQL, where a manual score always counts. So while a question is
withdrawn, its rows of `GRADE` hold the score that everyone gets, and `WITHDRAWN_GRADE` holds what
they held before. Code that reads scores selects from `EARNED_GRADE`, and code that writes or
archives them calls `restore_grades` first. Neither then depends on a withdrawal.
"""

from collections.abc import Collection, Sequence

import sqlalchemy as sa
from nbgrader import api

from autograder.model.source import CellRole, Question, SourceCell
from autograder.storage.schema import (
    ASSIGNMENT,
    CELL,
    GRADE,
    NOTEBOOK,
    SUBMITTED_NOTEBOOK,
    WITHDRAWN_GRADE,
)

_REPLACED_COLUMNS = ("auto_score", "manual_score", "needs_manual_grade")
_POINTS_TABLES: tuple[sa.Table, ...] = (api.GradeCell.__table__, api.TaskCell.__table__)
_IS_REPLACED = WITHDRAWN_GRADE.c.id.is_not(None)
#: A score that was entered in the formgrader during a withdrawal supersedes the saved one.
_HAS_SAVED_MANUAL_STATE = sa.and_(_IS_REPLACED, GRADE.c.manual_score.is_(None))

#: `GRADE` as it would be if no question were withdrawn.
EARNED_GRADE = (
    sa.select(
        *GRADE.c["id", "notebook_id", "cell_id", "extra_credit"],
        sa.case((_IS_REPLACED, WITHDRAWN_GRADE.c.auto_score), else_=GRADE.c.auto_score).label(
            "auto_score"
        ),
        *(
            sa.case((_HAS_SAVED_MANUAL_STATE, WITHDRAWN_GRADE.c[name]), else_=GRADE.c[name]).label(
                name
            )
            for name in ("manual_score", "needs_manual_grade")
        ),
    )
    .select_from(GRADE.outerjoin(WITHDRAWN_GRADE, WITHDRAWN_GRADE.c.id == GRADE.c.id))
    .subquery("earned_grade")
)


def restore_grades(db: sa.Connection, column: str, ids: Collection[str]) -> None:
    """Write the earned scores back to the rows of `GRADE` whose `column` is in `ids`."""
    if db.scalar(sa.select(WITHDRAWN_GRADE.c.id).limit(1)) is None:
        return
    query = sa.select(EARNED_GRADE.c.id.label("row"), *EARNED_GRADE.c[_REPLACED_COLUMNS]).where(
        EARNED_GRADE.c[column].in_(ids), EARNED_GRADE.c.id.in_(sa.select(WITHDRAWN_GRADE.c.id))
    )
    if rows := [dict(row) for row in db.execute(query).mappings()]:
        row_id = sa.bindparam("row", type_=sa.String)
        db.execute(GRADE.update().where(GRADE.c.id == row_id), rows)
        statement = WITHDRAWN_GRADE.delete().where(WITHDRAWN_GRADE.c.id == row_id)
        db.execute(statement, [{"row": row["row"]} for row in rows])


def replace_grades(
    db: sa.Connection, score_by_cell_id: dict[str, float], notebook_ids: Collection[str] | None
) -> None:
    """Save the earned scores of the cells in `score_by_cell_id`, and replace them with its scores.

    `notebook_ids` selects the submitted notebooks; None selects all. Their rows must be restored.
    """
    for cell_id, score in score_by_cell_id.items():
        is_selected = GRADE.c.cell_id == cell_id
        if notebook_ids is not None:
            is_selected &= GRADE.c.notebook_id.in_(notebook_ids)
        columns = ("id", *_REPLACED_COLUMNS)
        earned = sa.select(*GRADE.c[columns]).where(is_selected)
        db.execute(WITHDRAWN_GRADE.insert().from_select(columns, earned))
        statement = GRADE.update().where(is_selected)
        db.execute(statement.values(auto_score=score, manual_score=None, needs_manual_grade=False))


def sync_withdrawals(db: sa.Connection, assignment: str, questions: Sequence[Question]) -> None:
    """Make the scores, maxima and flags of `assignment` reflect which `questions` are withdrawn."""
    cells = _load_graded_cells(db, assignment, questions)
    for table in _POINTS_TABLES:
        query = sa.select(*table.c["id", "max_score"]).where(table.c.id.in_(cells))
        for cell_id, stored_points in db.execute(query).all():
            question, cell = cells[cell_id]
            points = question.get_counted_points(cell)
            # Other changes of points wait for `grade`, which also rescales the scores.
            if points != stored_points and (question.withdrawal or not stored_points):
                db.execute(table.update().filter_by(id=cell_id).values(max_score=points))

    score_by_cell_id = {
        cell_id: question.get_counted_points(cell)
        for cell_id, (question, cell) in cells.items()
        if question.withdrawal
    }
    if not score_by_cell_id and db.scalar(sa.select(WITHDRAWN_GRADE.c.id).limit(1)) is None:
        return
    test_ids = [cell_id for cell_id, (_, cell) in cells.items() if cell.role is CellRole.TEST]
    undecided_before = _find_undecided_submissions(db, test_ids)
    restore_grades(db, "cell_id", cells)
    replace_grades(db, score_by_cell_id, None)
    undecided_after = _find_undecided_submissions(db, test_ids)
    for submission_id in undecided_before ^ undecided_after:
        statement = SUBMITTED_NOTEBOOK.update().filter_by(assignment_id=submission_id)
        db.execute(statement.values(flagged=submission_id in undecided_after))


def _load_graded_cells(
    db: sa.Connection, assignment: str, questions: Sequence[Question]
) -> dict[str, tuple[Question, SourceCell]]:
    """Return each graded cell of `questions` that the gradebook has, by the id of its row."""
    by_key = {
        (question.notebook, cell.name): (question, cell)
        for question in questions
        for cell in question.graded_cells
    }
    rows = db.execute(
        sa.select(CELL.c.id, NOTEBOOK.c.name, CELL.c.name)
        .select_from(CELL.join(NOTEBOOK).join(ASSIGNMENT))
        .where(ASSIGNMENT.c.name == assignment, CELL.c.type != "SolutionCell")
    )
    return {
        cell_id: by_key[notebook, name]
        for cell_id, notebook, name in rows
        if (notebook, name) in by_key
    }


def _find_undecided_submissions(db: sa.Connection, test_ids: Sequence[str]) -> set[str]:
    """Return the ids of the submissions that lack an automatic score for one of `test_ids`."""
    query = sa.select(SUBMITTED_NOTEBOOK.c.assignment_id).select_from(
        GRADE.join(SUBMITTED_NOTEBOOK)
    )
    return set(db.scalars(query.where(GRADE.c.cell_id.in_(test_ids), GRADE.c.auto_score.is_(None))))
