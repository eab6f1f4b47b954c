"""Build and render the views of a whole class and of one student.

Everything here except `compute_progress` calls `compute_grades`, which can take seconds for a
whole class, so handlers call it through `RenderWorker`.
"""

import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autograder import similarity
from autograder.desk import pages, review_queue
from autograder.desk.cell_state import load_target_rows
from autograder.desk.workspace import LoadedAssignment, MarkingTarget
from autograder.errors import UserError
from autograder.grades import manual_grades, queries
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.grades.student_grades import compute_grades
from autograder.model.grades import StudentGrade
from autograder.model.manual_grades import GradeRow
from autograder.model.source import SourceCell
from autograder.model.types import CellKey
from autograder.reporting import csv_export, report
from autograder.reporting.failure_groups import FailureGroup, group_failures
from autograder.reporting.feedback import page
from autograder.storage.database import open_read_only


@dataclass(frozen=True)
class MarkingProgress:
    """The marking progress of one written answer or task."""

    target: MarkingTarget
    done_count: int
    total_count: int
    #: The mean of the manual scores, or None if there are none.
    mean_score: float | None
    #: Each marker's number of answers and mean score. The empty name means the formgrader.
    marker_statistics: dict[str, tuple[int, float]]


@dataclass(frozen=True)
class FailedTest:
    """One test's failure groups, largest first."""

    target: MarkingTarget
    groups: list[FailureGroup]

    @property
    def student_count(self) -> int:
        return sum(len(group.student_ids) for group in self.groups)


@dataclass(frozen=True)
class ClassView:
    """The data of `class.html`."""

    grades: list[StudentGrade]
    #: nbgrader's submission ids, by student id.
    submission_ids: dict[str, str]
    cases: list[review_queue.ReviewCase]
    #: Ordered by the number of students who fail, largest first.
    failed_tests: list[FailedTest]

    @property
    def totals(self) -> list[float]:
        return [grade.total for grade in self.grades if grade.has_total]

    @property
    def median(self) -> float:
        return statistics.median(self.totals)

    @property
    def provisional_count(self) -> int:
        """The number of students whose total is not final."""
        return sum(bool(grade.pending_questions) for grade in self.grades if grade.status.is_scored)


def compute_progress(loaded: LoadedAssignment) -> list[MarkingProgress]:
    """Return the progress of each written answer and task, from grade rows alone."""
    with open_read_only(loaded.assignment.course) as db:
        graded_ids = queries.find_graded_students(db, loaded.assignment.name)
        written_targets = [target for target in loaded.targets if not target.is_test]
        return [
            _compute_target_progress(target, load_target_rows(db, target), graded_ids)
            for target in written_targets
        ]


def _compute_target_progress(
    target: MarkingTarget, rows: list[GradeRow], graded_ids: set[str]
) -> MarkingProgress:
    """Return the progress of `target` over the `rows` in `graded_ids` or with a manual score."""
    counted_rows = [
        row for row in rows if row.student_id in graded_ids or row.manual.score is not None
    ]
    scores_by_marker: dict[str, list[float]] = defaultdict(list)
    for row in counted_rows:
        if row.manual.score is not None:
            scores_by_marker[row.manual.marker].append(row.manual.score)
    scores = [score for marker_scores in scores_by_marker.values() for score in marker_scores]
    return MarkingProgress(
        target=target,
        done_count=sum(not target.needs_manual_grade(row) for row in counted_rows),
        total_count=len(counted_rows),
        mean_score=statistics.fmean(scores) if scores else None,
        marker_statistics={
            marker: (len(marker_scores), statistics.fmean(marker_scores))
            for marker, marker_scores in scores_by_marker.items()
        },
    )


def build_class_view(loaded: LoadedAssignment) -> ClassView:
    """Compute every student's grade, the review queue and the failure groups."""
    assignment = loaded.assignment
    grades = compute_grades(assignment)
    with open_read_only(assignment.course) as db:
        submission_ids = queries.load_submission_ids(db, assignment.name)
    groups_by_cell: dict[SourceCell, list[FailureGroup]] = defaultdict(list)
    for group in group_failures(grade for grade in grades if grade.is_owner):
        groups_by_cell[group.cell_grade.cell].append(group)
    failed_tests = [
        FailedTest(target, groups_by_cell[target.cell])
        for target in loaded.targets
        if target.cell in groups_by_cell
    ]
    return ClassView(
        grades=grades,
        submission_ids=submission_ids,
        cases=review_queue.build_review_queue(grades, loaded.all_targets),
        failed_tests=sorted(failed_tests, key=lambda failed_test: -failed_test.student_count),
    )


@dataclass(frozen=True)
class StudentView:
    """The data of `student.html`."""

    grade: StudentGrade
    submission_id: str | None
    cases: list[review_queue.ReviewCase]
    #: The marker of each grade that was saved in the desk, by notebook and cell name.
    markers: dict[tuple[str, str], str]


def build_student_view(loaded: LoadedAssignment, student_id: str) -> StudentView:
    """Compute the grade and the review cases of `student_id`."""
    assignment = loaded.assignment
    grade = compute_student_grade(loaded, student_id)
    with open_read_only(assignment.course) as db:
        submission_id = queries.load_submission_ids(db, assignment.name).get(grade.owner_id)
        selections = manual_grades.load_rubric_selections(db, assignment.name)
    markers = {}
    for cell_grade in grade.cell_grades:
        key = cell_grade.question.notebook, cell_grade.cell.name
        selection = selections.get((grade.owner_id, *key))
        if selection and selection.score == cell_grade.manual_score:
            markers[key] = selection.marker
    return StudentView(
        grade,
        submission_id,
        review_queue.build_review_queue([grade], loaded.all_targets),
        markers,
    )


def compute_student_grade(loaded: LoadedAssignment, student_id: str) -> StudentGrade:
    """Return the grade of `student_id`. Raise `UserError` if the course has no such student."""
    grades = compute_grades(loaded.assignment, student_ids=[student_id])
    if not grades:
        raise UserError(f"{loaded.assignment.name} has no student {student_id!r}.")
    return grades[0]


def render_class_section(loaded: LoadedAssignment, urls: pages.DeskUrls) -> str:
    """Render the part of the overview page that needs every student's grade."""
    view = build_class_view(loaded)
    context = _get_case_context(loaded, view.submission_ids, is_student_page=False)
    return pages.render_page("class.html", urls, view=view, **context)


def render_student_page(
    loaded: LoadedAssignment, urls: pages.DeskUrls, student_id: str, frame_context: dict[str, Any]
) -> str:
    """Render the page of `student_id`. `frame_context` holds the variables of `frame.html`."""
    view = build_student_view(loaded, student_id)
    targets = {target.cell: target for target in loaded.targets}
    context = _get_case_context(
        loaded, {view.grade.owner_id: view.submission_id}, is_student_page=True
    )
    return pages.render_page(
        "student.html", urls, view=view, targets=targets, **context, **frame_context
    )


def _get_case_context(
    loaded: LoadedAssignment, submission_ids: Mapping[str, str | None], *, is_student_page: bool
) -> dict[str, Any]:
    """Return the variables of `case.html`. `submission_ids` has nbgrader's ids, by student id."""
    return {
        "submission_ids": submission_ids,
        "is_student_page": is_student_page,
        "first_target": next(iter(loaded.targets), None),
        "zone_name": str(load_deadline_settings(loaded.assignment.course).zone or "UTC"),
    }


def find_next_case_url(
    loaded: LoadedAssignment, urls: pages.DeskUrls, cell_key: CellKey, student_id: str
) -> str:
    """Return the URL of the next review case that is resolved by marking.

    The order is: cells after `cell_key`, then ungraded submissions after `student_id`'s. After the
    last comes the page of `student_id`, if that is given, or else the overview.
    """
    view, targets = build_class_view(loaded), loaded.all_targets
    if not student_id:
        for target in targets[targets.index(loaded.get_target(*cell_key)) + 1 :]:
            if any(case.target is target for case in view.cases):
                return urls.get_page_url("mark", target, queue="1")
    owner_ids = [
        grade.owner_id for case in view.cases if case.is_fully_manual for grade in case.grades
    ]
    next_id = min((owner_id for owner_id in owner_ids if owner_id > student_id), default=None)
    if next_id and loaded.targets:
        submission_id = view.submission_ids[next_id]
        return urls.get_page_url(
            "mark", loaded.targets[0], answer=submission_id, only="1", queue="1"
        )
    return urls.get_page_url("student", id=student_id) if student_id else urls.get_overview_url()


def render_export(loaded: LoadedAssignment) -> bytes:
    """Return the CSV that `autograder export` writes by default, without storing deadlines."""
    assignment = loaded.assignment
    return csv_export.render_assignment_csv(
        similarity.add_similarity_diagnostics(assignment, compute_grades(assignment))
    )


def render_report(loaded: LoadedAssignment) -> bytes:
    """Write the class report, and return its HTML."""
    return report.write_class_report(
        loaded.assignment, compute_grades(loaded.assignment)
    ).read_bytes()


def render_feedback(loaded: LoadedAssignment, student_id: str, notebook_name: str) -> bytes:
    """Return the feedback page that `student_id` would get now, without writing to `feedback/`."""
    assignment = loaded.assignment
    [source_notebook] = [
        notebook for notebook in assignment.source_notebooks if notebook.name == notebook_name
    ]
    return page.render_feedback_page(
        assignment, compute_student_grade(loaded, student_id), source_notebook, ""
    )
