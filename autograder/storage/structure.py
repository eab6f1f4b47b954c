"""Make the gradebook's notebooks and cells match the source, without losing a manual entry."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from nbformat import from_dict
from nbgrader import api, utils
from sqlalchemy.orm import Session

from autograder.course.questions import find_questions
from autograder.course.withdrawals import apply_withdrawals
from autograder.logs import log
from autograder.model.source import CellRole, SourceCell, SourceNotebook
from autograder.model.types import CellKey
from autograder.storage import withdrawn_grades
from autograder.storage.database import Gradebook
from autograder.storage.schema import (
    ASSIGNMENT,
    CELL,
    COMMENT,
    GRADE,
    NOTEBOOK,
    RECORD,
    RETIRED,
    SUBMISSION,
    SUBMITTED_NOTEBOOK,
)

_ROW_CLASSES = {
    CellRole.ANSWER: (api.SolutionCell,),
    CellRole.WRITTEN: (api.SolutionCell, api.GradeCell),
    CellRole.TEST: (api.GradeCell,),
    CellRole.TASK: (api.TaskCell,),
}


@dataclass(frozen=True)
class CellRow:
    """A row of nbgrader's `base_cell`. A written answer has two: one graded, one commented."""

    id: str
    notebook_id: str
    notebook: str
    name: str
    has_grade: bool
    has_comment: bool

    @property
    def key(self) -> CellKey:
        return self.notebook, self.name


def load_cell_rows(db: sa.Connection, assignment: str) -> list[CellRow]:
    """Return the rows of `base_cell` for the assignment named `assignment`."""
    rows = db.execute(
        sa.select(CELL.c.id, NOTEBOOK.c.id, NOTEBOOK.c.name, CELL.c.name, CELL.c.type)
        .select_from(CELL.join(NOTEBOOK).join(ASSIGNMENT))
        .where(ASSIGNMENT.c.name == assignment)
    )
    return [
        CellRow(
            cell_id,
            notebook_id,
            notebook,
            name,
            has_grade=cell_type != "SolutionCell",
            has_comment=cell_type != "GradeCell",
        )
        for cell_id, notebook_id, notebook, name, cell_type in rows
    ]


def sync_assignment(
    gradebook: Gradebook, assignment_name: str, source_notebooks: Sequence[SourceNotebook]
) -> None:
    """Add, update and remove the rows of `assignment_name` so that they match `source_notebooks`.

    Manual grades and comments on a removed cell are archived in `RETIRED`.
    """
    course_id = gradebook.course.coursedir.course_id or "default_course"
    with gradebook.transaction() as db, Session(db) as session:
        if session.get(api.Course, course_id) is None:
            session.add(api.Course(id=course_id))
        assignment = session.query(api.Assignment).filter_by(name=assignment_name).one_or_none()
        if assignment is None:
            assignment = api.Assignment(assignment_name, course_id=course_id)
            session.add(assignment)
        notebooks = {notebook.name: notebook for notebook in assignment.notebooks}
        for source_notebook in source_notebooks:
            notebook = notebooks.pop(source_notebook.name, None)
            if notebook is None:
                notebook = api.Notebook(name=source_notebook.name, assignment=assignment)
                session.add(notebook)
            notebook.kernelspec = json.dumps(source_notebook.metadata.get("kernelspec", {}))
            _sync_cells(session, notebook, source_notebook.cells)
        for notebook in notebooks.values():  # those that were removed from the source
            _sync_cells(session, notebook, ())
            db.execute(
                SUBMITTED_NOTEBOOK.delete().where(SUBMITTED_NOTEBOOK.c.notebook_id == notebook.id)
            )
            session.delete(notebook)
        session.flush()
        questions = find_questions(source_notebooks)
        withdrawn_grades.sync_withdrawals(
            db, assignment_name, apply_withdrawals(gradebook.course, assignment_name, questions)
        )


def _sync_cells(session: Session, notebook: Any, source_cells: Sequence[SourceCell]) -> None:
    """Make the cell rows of nbgrader's `notebook` match `source_cells`."""
    rows = (
        *notebook.grade_cells,
        *notebook.solution_cells,
        *notebook.task_cells,
        *notebook.source_cells,
    )
    unmatched_rows = {(type(row), row.name): row for row in rows}
    for source_cell in source_cells:
        if source_cell.role is CellRole.PROVIDED:
            continue
        fields = {
            "max_score": source_cell.points,
            "cell_type": "code" if source_cell.is_code else "markdown",
            "locked": utils.is_locked(from_dict(source_cell.cell)),
            "source": source_cell.cell["source"],
            "checksum": source_cell.cell["metadata"]["nbgrader"].get("checksum"),
        }
        for row_class in (api.SourceCell, *_ROW_CLASSES.get(source_cell.role, ())):
            row = unmatched_rows.pop((row_class, source_cell.name), None)
            if row is None:
                row = row_class(name=source_cell.name, notebook=notebook)
                session.add(row)
            for field in fields.keys() & row_class.__table__.c.keys():
                setattr(row, field, fields[field])
    session.flush()
    for row in unmatched_rows.values():
        _archive_cell(session.connection(), notebook, row)
        session.delete(row)
    session.flush()


def archive_submission(db: sa.Connection, assignment: str, student_id: str) -> None:
    """Remove a submission from the gradebook, and archive its manual grades and comments."""
    submission_id = db.scalar(
        sa.select(SUBMISSION.c.id)
        .select_from(SUBMISSION.join(ASSIGNMENT))
        .where(ASSIGNMENT.c.name == assignment, SUBMISSION.c.student_id == student_id)
    )
    notebook_ids = sa.select(SUBMITTED_NOTEBOOK.c.id).filter_by(assignment_id=submission_id)
    _archive_rows(db, assignment, "notebook_id", db.scalars(notebook_ids).all())
    db.execute(SUBMITTED_NOTEBOOK.delete().filter_by(assignment_id=submission_id))
    db.execute(SUBMISSION.delete().filter_by(id=submission_id))
    db.execute(RECORD.delete().filter_by(assignment=assignment, student=student_id))


def _archive_cell(db: sa.Connection, notebook: Any, cell: Any) -> None:
    """Remove the grades and comments of `cell`, and archive the manual ones with a warning."""
    if entry_count := _archive_rows(db, notebook.assignment.name, "cell_id", [cell.id]):
        log.warning(
            "%s was removed from the assignment. Its %d manual entries no longer count; they "
            "are restored if a cell with that id is added again.",
            cell.name,
            entry_count,
        )


def _archive_rows(db: sa.Connection, assignment: str, column: str, ids: Sequence[str]) -> int:
    """Delete the grades and comments whose `column` is in `ids`.

    Those with a manual entry are copied to `RETIRED` first. Return their count.
    """
    withdrawn_grades.restore_grades(db, column, ids)
    entry_count = 0
    for table, fields in (
        (GRADE, ("manual_score", "extra_credit")),
        (COMMENT, ("manual_comment",)),
    ):
        is_selected = table.c[column].in_(ids)
        manual_entries = db.execute(
            sa.select(
                SUBMISSION.c.student_id.label("student"),
                NOTEBOOK.c.name.label("notebook"),
                CELL.c.name.label("cell"),
                *table.c[fields],
            )
            .select_from(table.join(SUBMITTED_NOTEBOOK).join(SUBMISSION))
            .join(CELL, CELL.c.id == table.c.cell_id)
            .join(NOTEBOOK, NOTEBOOK.c.id == SUBMITTED_NOTEBOOK.c.notebook_id)
            .where(is_selected, sa.or_(*(field.is_not(None) for field in table.c[fields])))
        ).mappings()
        if rows := [{"assignment": assignment, **row} for row in manual_entries]:
            db.execute(RETIRED.insert(), rows)
            entry_count += len(rows)
        db.execute(table.delete().where(is_selected))
    return entry_count
