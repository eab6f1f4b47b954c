"""The exporter that `plug_in` gives to `nbgrader export`.

nbgrader's own exporter sums the rows of each student's submission. That gives 0 for one that has no
score yet, and for every member of a group except the one whose submission was graded.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbgrader.api import MissingEntry
from nbgrader.plugins import CsvExportPlugin

from autograder.errors import UserError
from autograder.model.grades import StudentGrade
from autograder.model.result import SubmissionStatus
lazy from autograder.course.assignment import Assignment
lazy from autograder.course.layout import Course
lazy from autograder.grades.student_grades import sync_grades
lazy from autograder.reporting import csv_export

COLUMNS = (
    *("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email"),
    *("raw_score", "late_submission_penalty", "score", "max_score"),
)
_TEXT_COLUMNS = ("student_id", "last_name", "first_name", "email")


class GradeExportPlugin(CsvExportPlugin):  # type: ignore[misc]
    """Write nbgrader's columns and rows, with the scores that `autograder export` gives."""

    def export(self, gradebook: Any) -> None:
        """Write the CSV file that `--to` names. `gradebook` is nbgrader's."""
        path = Path(self.to or "grades.csv")
        try:
            rows = [
                [_format_cell(column, row.get(column)) for column in COLUMNS]
                for row in self._iter_rows(gradebook)
            ]
            path.write_bytes(csv_export.encode_csv([COLUMNS, *rows]))
        except (UserError, OSError) as error:
            self.parent.fail("%s", error)
        self.log.info("Exported grades to %s", path)

    def _iter_rows(self, gradebook: Any) -> Iterator[dict[str, object]]:
        """Yield the cells, by column name, of each selected assignment and student."""
        course = Course(self.config, self.parent.coursedir)
        student_ids, assignment_names = set(map(str, self.student)), set(map(str, self.assignment))
        students = [
            student
            for student in gradebook.students
            if not student_ids or student.id in student_ids
        ]
        for assignment in gradebook.assignments:
            if assignment_names and assignment.name not in assignment_names:
                continue
            grades = _compute_grades(course, assignment.name)
            gradebook.db.refresh(assignment)  # its due date may have just been saved
            for student in students:
                grade = grades.get(student.id)
                if grade and grade.needs_review:
                    self.log.warning("%s has no score for %s yet.", student.id, assignment.name)
                yield {
                    "assignment": assignment.name,
                    "duedate": assignment.duedate,
                    "student_id": student.id,
                    "last_name": student.last_name,
                    "first_name": student.first_name,
                    "email": student.email,
                    "max_score": grade.max_total if grade else assignment.max_score,
                } | (
                    _get_computed_scores(grade)
                    if grade
                    else _get_stored_scores(gradebook, assignment.name, student.id)
                )


def _compute_grades(course: Course, assignment_name: str) -> dict[str, StudentGrade]:
    """Return the grades by student id; none for an assignment that has left `source/`."""
    if assignment_name not in course.list_assignments():
        return {}
    assignment = Assignment(course, assignment_name)
    return {grade.student_id: grade for grade in sync_grades(assignment)}


def _get_computed_scores(grade: StudentGrade) -> dict[str, object]:
    """Return the score cells: 0 for no submission, as in nbgrader; none if excused or in review."""
    if grade.has_total:
        raw_score = float(grade.auto_score + grade.manual_score)
        return _make_score_cells(grade.submitted_at, raw_score, grade.late_penalty)
    if grade.status is SubmissionStatus.MISSING and not grade.is_excused:
        return _make_score_cells(None, 0.0, 0.0)
    return {"timestamp": grade.submitted_at}


def _get_stored_scores(gradebook: Any, assignment_name: str, student_id: str) -> dict[str, object]:
    """Return the score cells from nbgrader's tables, for an assignment that has left `source/`."""
    try:
        submission = gradebook.find_submission(assignment_name, student_id)
    except MissingEntry:
        return _make_score_cells(None, 0.0, 0.0)
    return _make_score_cells(
        submission.timestamp, submission.score, submission.late_submission_penalty
    )


def _make_score_cells(timestamp: object, raw_score: float, penalty: float) -> dict[str, object]:
    return {
        "timestamp": timestamp,
        "raw_score": raw_score,
        "late_submission_penalty": penalty,
        "score": max(0.0, raw_score - penalty),
    }


def _format_cell(column: str, value: object) -> str:
    text = "" if value is None else str(value)
    return csv_export.escape_csv_text(text) if column in _TEXT_COLUMNS else text
