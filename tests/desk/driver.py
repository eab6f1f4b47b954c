"""Drive the desk's functions on a course, with no server."""

from contextlib import contextmanager
from dataclasses import replace
from uuid import uuid4

from autograder.batch import coordinator, executors
from autograder.desk import cell_state, marking, overview
from autograder.desk.cell_state import CellState
from autograder.desk.workspace import Workspace
from autograder.model.manual_grades import MarkerDecision
from autograder.storage.database import Gradebook, open_read_only
from autograder.submission import loading


class DeskDriver:
    """Calls what the handlers call, with student ids in place of submission ids."""

    def __init__(self, course):
        self.course, self.workspace = course, Workspace(course.root)

    @property
    def loaded(self):
        return self.workspace.get_assignment("hw")

    @contextmanager
    def open_transaction(self):
        with Gradebook(self.workspace.get_course()) as gradebook, gradebook.transaction() as db:
            yield db

    def load_state(self, cell="why"):
        with open_read_only(self.workspace.get_course()) as db:
            return CellState(db, self.loaded.get_target("hw", cell))

    def list_groups(self, cell="why"):
        return sorted(
            sorted(row.student_id for row in group.rows)
            for group in self.load_state(cell).markable_groups
        )

    def get_versions(self, *student_ids, cell="why"):
        state = self.load_state(cell)
        return {
            submission_id: state.get_version(row)
            for submission_id, row in state.rows.items()
            if row.student_id in student_ids
        }

    def save(self, versions, *items, adjustment=0, comment="", marker="ta1", cell="why", **fields):
        """Select the 1-based `items`. `fields` may set operation_id, shown_score or offered_ids."""
        state = self.load_state(cell)
        selected_ids = tuple(state.rubric.items[number - 1].id for number in items)
        decision = MarkerDecision(
            selected_ids, adjustment, comment, fields.pop("offered_ids", None)
        )
        operation_id = fields.pop("operation_id", uuid4().hex)
        request = marking.SaveRequest(operation_id, versions, decision, marker, **fields)
        with self.open_transaction() as db:
            return marking.save_grade(db, state.target, request)

    def undo(self, save_id, operation_id=None):
        target = self.loaded.get_target("hw", "why")
        with self.open_transaction() as db:
            return marking.undo_save(db, target, operation_id or uuid4().hex, save_id)

    def change_rubric(self, **fields):
        state = self.load_state()
        with self.open_transaction() as db:
            return marking.change_rubric(db, state, replace(state.rubric, **fields))

    def edit_item(self, number, **fields):
        items = list(self.load_state().rubric.items)
        items[number - 1] = replace(items[number - 1], **fields)
        return self.change_rubric(items=tuple(items))

    def lease_answers(self, holder, **request_fields):
        state = self.load_state()
        with self.open_transaction() as db:
            return cell_state.lease_answers(
                db, state, cell_state.LeaseRequest(holder, holder, **request_fields)
            ).submission_ids

    def read_grade(self, student, cell="why", comment_cell="why"):
        """Return the score and the comment, as the formgrader reads them."""
        with self.course.open_gradebook() as gradebook:
            comment = gradebook.find_comment(comment_cell, "hw", "hw", student).manual_comment
            return gradebook.find_grade(cell, "hw", "hw", student).manual_score, comment

    def grade(self, *student_ids):
        coordinator.grade_assignment(
            self.loaded.assignment, student_ids, executor=executors.create_local_executor(1)
        )

    def list_cases(self):
        cases = overview.build_class_view(self.loaded).cases
        return [(case.action, [item.student_id for item in case.grades]) for case in cases]

    def list_files(self, student):
        return set(loading.load_submission(self.workspace.get_course(), "hw", student).files)
