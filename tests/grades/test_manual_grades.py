"""The stored form of manual grades, and how a marker's comment is kept apart from rubric lines."""

import json
from dataclasses import replace
from datetime import datetime

import pytest

from autograder.grades import manual_grades
from autograder.model.manual_grades import (
    CellAddress,
    ManualGrade,
    Rubric,
    RubricItem,
    RubricSelection,
)
from autograder.storage.database import Gradebook
from autograder.storage.schema import COMMENT, RUBRIC, RUBRIC_SELECTION
from tests.builders import store_results

ADDRESS = CellAddress("hw", "hw", "why")
RUBRIC_LINE = "✓ Names the factor (2 points)"
SAVED_AT = datetime(2027, 3, 5, 17, 0, 0, 123456)
SELECTION = RubricSelection(("a",), 0, 2, None, RUBRIC_LINE, "ta", SAVED_AT, ("a",), "Good.")
#: `SELECTION` as the first release with a desk stored it.
LEGACY_SELECTION_JSON = {
    "ticks": ["a"],
    "adjustment": 0,
    "score": 2,
    "auto": None,
    "listed": RUBRIC_LINE,
    "marker": "ta",
    "at": "2027-03-05T17:00:00.123456",
}


class StoredCell:
    """Saves and loads the manual grade of one student's written answer."""

    def __init__(self, db, question):
        self.db, self.question = db, question

    def load_row(self):
        [row] = manual_grades.load_grade_rows(self.db, ADDRESS, self.question)
        return row

    def save_selection(self, selection, history=()):
        manual = ManualGrade(selection.score, selection.gradebook_comment, selection=selection)
        row = replace(self.load_row(), manual=manual)
        manual_grades.save_grade_rows(self.db, ADDRESS, [row], {row.submission_id: history})
        return manual


@pytest.fixture
def cell(in_kernel_course):
    in_kernel_course.submit(s1={})
    store_results(in_kernel_course)
    assignment = in_kernel_course.assignment
    with Gradebook(assignment.course) as gradebook, gradebook.transaction() as db:
        yield StoredCell(db, assignment.questions[-1])


def test_stored_keys_are_pinned(cell):
    saved = cell.save_selection(SELECTION, [ManualGrade(1, "Old", is_score_outdated=True)])
    rubric = Rubric((RubricItem("a", 2, "Names the factor", is_visible=True),), True, "scheme")
    manual_grades.save_rubric(cell.db, ADDRESS, rubric)

    stored = cell.db.execute(RUBRIC_SELECTION.select()).one()
    assert json.loads(stored.ticked) == LEGACY_SELECTION_JSON | {
        "offered": ["a"],
        "comment": "Good.",
    }
    assert json.loads(stored.earlier) == [
        {"score": 1, "comment": "Old", "reread": True, "ticked": None, "comment_outdated": False}
    ]
    assert json.loads(cell.db.execute(RUBRIC.select()).one().boxes) == [
        {"id": "a", "points": 2, "words": "Names the factor", "visible": True}
    ]
    assert cell.load_row().manual == saved
    assert saved.comment == f"Good.\n\n{RUBRIC_LINE}"
    assert manual_grades.load_rubric(cell.db, ADDRESS) == rubric


def test_legacy_selection_and_history_load_with_their_comments(cell):
    saved = cell.save_selection(SELECTION)
    history = [
        {"score": 2, "comment": saved.comment, "reread": False, "ticked": LEGACY_SELECTION_JSON}
    ]
    values = {"ticked": json.dumps(LEGACY_SELECTION_JSON), "earlier": json.dumps(history)}
    cell.db.execute(RUBRIC_SELECTION.update().values(values))

    row = cell.load_row()
    assert row.manual.selection == replace(SELECTION, offered_ids=None, marker_comment="")
    assert row.manual.marker_comment == "Good."
    histories = manual_grades.load_history(cell.db, ADDRESS, [row.submission_id])
    assert histories == {row.submission_id: [row.manual]}


def test_marker_comment_keeps_a_line_that_equals_a_rubric_line(cell):
    comment = f"You earned this:\n{RUBRIC_LINE}"
    cell.save_selection(replace(SELECTION, marker_comment=comment))
    assert cell.load_row().manual.marker_comment == comment


@pytest.mark.parametrize(
    ("edited", "expected"),
    [(f"Very good.\n\n{RUBRIC_LINE}\nSee me.", "Very good.\n\nSee me."), ("New", "New"), ("", "")],
)
def test_formgrader_edit_replaces_the_marker_comment(cell, edited, expected):
    cell.save_selection(SELECTION)
    cell.db.execute(COMMENT.update().values(manual_comment=edited))
    manual = cell.load_row().manual
    assert (manual.comment, manual.marker_comment) == (edited, expected)
