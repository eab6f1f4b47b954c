"""Resolve the review of a submission whose notebook has an id that was not the student's to use."""

import json
from pathlib import Path

from autograder.analysis import parsing
from autograder.batch.submission_replacement import replace_notebook
from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades import queries, variant_ids
from autograder.grades.student_grades import compute_grades
from autograder.instant_checks.variants import SHOWN_ID_KEY
from autograder.model.grades import StudentGrade
from autograder.model.variants import ID_CELL_NAME, format_id_answer
from autograder.storage.database import Gradebook
from autograder.submission import loading
from autograder.submission.discovery import discover_notebooks
from autograder.submission.notebook import normalize_text


def accept_typed_id(assignment: Assignment, student_id: str) -> None:
    """Let the scores of `student_id` count as they are. Raise `UserError` if none are in review."""
    grade = _require_case(assignment, student_id)
    with Gradebook(assignment.course) as gradebook, gradebook.transaction() as db:
        submission_id = queries.load_submission_ids(db, assignment.name)[grade.owner_id]
        variant_ids.save_acceptance(db, submission_id, grade)


def assign_expected_id(assignment: Assignment, student_id: str) -> Path | None:
    """Write the id that `student_id` should have typed into their notebooks, for a regrade.

    Return the backup of the submission. Raise `UserError` if no cell sets an id.
    """
    grade = _require_case(assignment, student_id)
    member_ids = (grade.owner_id, *(grade.group.member_ids if grade.group else ()))
    expected_id, *_ = variant_ids.list_expected_ids(
        member_ids, variant_ids.read_makeup_ids(assignment)
    )
    submission = loading.load_submission(assignment.course, assignment.name, grade.owner_id)
    files = loading.expand_zip_files(submission.files)
    edited_files = {
        match.path: contents
        for match in discover_notebooks(assignment.source_notebooks, files)
        if match.path and not match.repaired.is_blank
        if (contents := _append_id(files[match.path], expected_id))
    }
    if not edited_files:
        raise UserError(
            f"No cell of {student_id}'s notebook sets {ID_CELL_NAME}. Add one, and upload it."
        )
    backups = [
        replace_notebook(assignment, grade.owner_id, path, contents)
        for path, contents in edited_files.items()
    ]
    return backups[0]


def _append_id(notebook_file: bytes, typed_id: str) -> bytes | None:
    """Return `notebook_file` with `typed_id` last in each cell that sets an id, if any does.

    The ids in the saved outputs are removed, since the grader would try their numbers too.
    """
    notebook = json.loads(notebook_file, strict=False)
    for cell in notebook["cells"]:
        for output in cell["outputs"] if isinstance(cell.get("outputs"), list) else ():
            if isinstance(output, dict) and isinstance(output.get("metadata"), dict):
                output["metadata"].pop(SHOWN_ID_KEY, None)
    line = f"{format_id_answer(typed_id)}  # set by the course staff"
    id_cells = [
        cell
        for cell in notebook["cells"]
        if cell.get("cell_type") == "code"
        and ID_CELL_NAME in parsing.find_defined_names(normalize_text(cell["source"]))
    ]
    for cell in id_cells:
        cell["source"] = f"{normalize_text(cell['source']).rstrip()}\n{line}"
    return json.dumps(notebook, indent=1).encode() if id_cells else None


def _require_case(assignment: Assignment, student_id: str) -> StudentGrade:
    """Return the grade of `student_id`. Raise `UserError` unless its id puts it in review."""
    for grade in compute_grades(assignment, student_ids=[student_id]):
        if any(diagnostic.code in variant_ids.REVIEW_CODES for diagnostic in grade.diagnostics):
            return grade
    raise UserError(f"The numbers of {student_id} are not in review. Nothing was changed.")
