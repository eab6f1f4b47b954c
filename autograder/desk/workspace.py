"""The course and assignments that the desk serves, cached until one of their files changes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from autograder.course.assignment import Assignment, list_authored_paths
from autograder.course.layout import Course, open_course
from autograder.desk.answers import AnswerCache
from autograder.errors import UserError
from autograder.files import compute_stat_signature
from autograder.grades import groups, queries
from autograder.model import review
from autograder.model.manual_grades import CellAddress, GradeRow
from autograder.model.review import ReviewReason
from autograder.model.source import CellRole, Question, SourceCell, SourceNotebook


class GroupOwnerCache:
    """Caches the owner of each group's submission, since resolving groups reads files."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        #: The cache key, and the ids of the group members who are not owners.
        self._cached: tuple[object, set[str]] = None, set()

    def get_skipped_student_ids(self, db: sa.Connection) -> set[str]:
        """Return the ids of excluded students, and of group members who are not the owner."""
        course, name = self._assignment.course, self._assignment.name
        memberships = groups.load_memberships(db, name)
        if not memberships:
            return course.excluded_students
        directories = (
            course.get_submitted_directory(name, student_id) for student_id in memberships
        )
        modification_times = [
            directory.stat().st_mtime_ns if directory.exists() else 0 for directory in directories
        ]
        cache_key = memberships, modification_times, queries.load_result_versions(db, name)
        if cache_key != self._cached[0]:
            resolved_groups = groups.resolve_groups(db, self._assignment)
            self._cached = (
                cache_key,
                {
                    student_id
                    for student_id in memberships
                    if resolved_groups.get_owner_id(student_id) != student_id
                },
            )
        return course.excluded_students | self._cached[1]


@dataclass(frozen=True)
class MarkingTarget:
    """A graded cell, with the caches of its assignment. Each marking page shows one target."""

    assignment: Assignment
    answer_cache: AnswerCache
    owner_cache: GroupOwnerCache
    question: Question
    cell: SourceCell

    @property
    def address(self) -> CellAddress:
        return CellAddress(self.assignment.name, self.question.notebook, self.cell.name)

    @property
    def is_test(self) -> bool:
        return self.cell.role is CellRole.TEST

    @property
    def label(self) -> str:
        """The question's label, plus the test cell's name if several cells carry points."""
        is_only_cell = sum(bool(cell.points) for cell in self.question.graded_cells) <= 1
        label = self.question.label
        return label if is_only_cell or not self.is_test else f"{label} ({self.cell.name})"

    @property
    def comment_cell(self) -> SourceCell | None:
        """The cell that holds the comment. nbgrader stores comments on answers and tasks only."""
        return self.question.answer or self.question.task

    @property
    def notebook(self) -> SourceNotebook:
        notebooks = self.assignment.source_notebooks
        return next(notebook for notebook in notebooks if notebook.name == self.question.notebook)

    def find_review_reasons(self, row: GradeRow) -> ReviewReason:
        """Return the reasons why a marker must look at `row`, one of this cell's grade rows."""
        if self.question.withdrawal:
            return ReviewReason.NONE
        return review.find_review_reasons(self.cell, row.auto_score, row.manual)

    def needs_manual_grade(self, row: GradeRow) -> bool:
        """Return whether `row` lacks a grade that was given for the current answer."""
        return bool(self.find_review_reasons(row) & ReviewReason.NEEDS_MANUAL_GRADE)


class LoadedAssignment:
    """An assignment with its marking targets, and the caches that its requests share."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.answer_cache = AnswerCache(assignment)
        self.owner_cache = GroupOwnerCache(assignment)

    @cached_property
    def all_targets(self) -> list[MarkingTarget]:
        """Every graded cell in notebook order, including tests that carry no points."""
        return [
            MarkingTarget(self.assignment, self.answer_cache, self.owner_cache, question, cell)
            for question in self.assignment.questions
            for cell in question.graded_cells
        ]

    @cached_property
    def targets(self) -> list[MarkingTarget]:
        """The cells that the desk offers for marking, in notebook order."""
        return [
            target
            for target in self.all_targets
            if target.cell in target.question.scored_cells and not target.question.withdrawal
        ]

    def get_target(self, notebook_name: str, cell_name: str) -> MarkingTarget:
        """Return the target `cell_name` of `notebook_name`, or raise `UserError`."""
        for target in self.all_targets:
            if target.address == (self.assignment.name, notebook_name, cell_name):
                return target
        raise UserError(
            f"{self.assignment.name} has no graded cell {cell_name!r} in {notebook_name!r}. "
            "Open the question again from the overview."
        )


class Workspace:
    """Loads the course in `directory` and its assignments, and reloads them when they change.

    Use it from the main thread only: loading the configuration changes the working directory.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._course: tuple[object, Course] | None = None
        self._assignments: dict[str, tuple[object, LoadedAssignment]] = {}

    def get_course(self) -> Course:
        """Return the course, reloading it if `nbgrader_config.py` has changed."""
        signature = compute_stat_signature([self.directory / "nbgrader_config.py"])
        if self._course is None or self._course[0] != signature:
            self._course = signature, open_course(self.directory)
            self._assignments.clear()
        return self._course[1]

    def get_assignment(self, raw_name: str) -> LoadedAssignment:
        """Return the assignment `raw_name`, reloading it if an authored file has changed."""
        course = self.get_course()
        name = course.resolve_assignment_name(raw_name)
        signature = compute_stat_signature(list_authored_paths(course, name))
        if name not in self._assignments or self._assignments[name][0] != signature:
            self._assignments[name] = signature, LoadedAssignment(Assignment(course, name))
        return self._assignments[name][1]
