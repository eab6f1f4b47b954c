"""The desk shows each student's own numbers, and groups answers only where those allow it."""

import itertools
import json

import pytest
from bs4 import BeautifulSoup

from autograder.batch import coordinator, executors
from autograder.desk import card, overview, pages, submission_view, variant_cases
from autograder.desk.cell_state import CellState
from autograder.desk.workspace import LoadedAssignment
from autograder.instant_checks.variants import SHOWN_ID_KEY
from autograder.storage.database import open_read_only
from tests.variant_class import (
    TABLE,
    create_squares_course,
    get_parameter,
    get_right_answers,
    store_class,
)

URLS = pages.DeskUrls("/", "hw")


def list_groups(loaded, cell_name):
    with open_read_only(loaded.assignment.course) as db:
        state = CellState(db, loaded.get_target("hw", cell_name))
    return sorted(sorted(row.student_id for row in group.rows) for group in state.markable_groups)


def render_card(loaded, cell_name, student_id):
    target = loaded.get_target("hw", cell_name)
    with open_read_only(loaded.assignment.course) as db:
        state = CellState(db, target)
        [row] = [row for row in state.rows.values() if row.student_id == student_id]
        view = submission_view.load_submission_view(db, target, row.submission_id)
    return BeautifulSoup(card.build_card(state, view, [], {}, URLS)["html"], "html.parser")


def test_answers_are_grouped_across_variants_only_by_a_known_mistake(tmp_path):
    course = create_squares_course(tmp_path / "course")
    twin = next(
        name
        for name in map("t{}".format, itertools.count())
        if TABLE.select_index("third", name) == TABLE.select_index("third", "a")
    )
    answers = {
        name: {"second": 2 * get_parameter("second", name), "third": 7} for name in ("a", "b", twin)
    }
    store_class(course, {name: name for name in answers}, answers)
    loaded = LoadedAssignment(course.assignment)
    assert len({answer["second"] for answer in answers.values()}) > 1
    for cell_name in "second-hidden", "sign":
        assert list_groups(loaded, cell_name) == [["a", "b", twin]]
    for cell_name in "third-hidden", "parity", "plausible":
        assert list_groups(loaded, cell_name) == [["a", twin], ["b"]]


@pytest.mark.slow
def test_marker_sees_the_graded_numbers_and_can_regrade_on_the_students_own(tmp_path):
    course = create_squares_course(tmp_path / "course")
    answers = {name: f"{name} = {value}" for name, value in get_right_answers("b").items()}
    course.submit(a=answers | {"student_id": "student_id = 'b'", "parity": "Yes.", "sign": "No."})
    path = course.root / "submitted/a/hw/hw.ipynb"
    tree = json.loads(path.read_bytes())
    output = {"output_type": "display_data", "data": {}, "metadata": {SHOWN_ID_KEY: "b"}}
    next(cell for cell in tree["cells"] if cell["cell_type"] == "code")["outputs"] = [output]
    path.write_text(json.dumps(tree))
    course.write_file("submitted/b/hw/notes.txt", "No notebook.")
    loaded = LoadedAssignment(course.assignment)
    executor = executors.create_local_executor(1)

    def grade_and_check_numbers(graded_id):
        summary = coordinator.grade_assignment(loaded.assignment, ["a"], executor=executor)
        x = get_parameter("third", graded_id)
        for cell_name in "parity", "third-hidden":
            numbers = render_card(loaded, cell_name, "a").select_one("#variant")
            assert [item.text.strip() for item in numbers.select(".output")] == [f"Square {x}."]
            assert numbers.select_one(".worked").text.strip() == f"third = {x} ** 2"
        return summary.grades[0]

    grade = grade_and_check_numbers("b")
    assert (grade.status, grade.auto_score) == ("review", 6)
    assert "classmate" not in course.read_feedback("a")
    assert render_card(loaded, "sign", "a").select_one("#variant") is None
    assert "action=own-id" in overview.render_class_section(loaded, URLS)

    backup = variant_cases.assign_expected_id(loaded.assignment, "a")
    assert (course.root / backup / "hw.ipynb").exists()
    grade = grade_and_check_numbers("a")
    assert (grade.status, grade.auto_score) == ("graded", 0)
    assert f"<strong>{get_parameter('third', 'a')}</strong>" in course.read_feedback("a")
