"""The points, cells and labels that all five assignments must have."""

import json
import re

import pytest

from autograder.model.source import CellRole
from autograder.model.variants import ID_CELL_NAME
from tests.assignments.notebooks import load_assignment
from tests.courses import ASSIGNMENT_NAMES, ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=ASSIGNMENT_NAMES)
def assignment(request):
    return load_assignment(request.param)


def test_each_assignment_is_worth_100_points_of_which_most_are_automatic(assignment):
    [source_notebook] = assignment.source_notebooks
    assert sum(cell.points for cell in source_notebook.cells if cell.role is CellRole.TEST) >= 75
    assert sum(cell.points for cell in source_notebook.cells) == 100


def test_every_written_answer_has_a_scheme_and_every_hidden_cell_a_visible_one(assignment):
    [source_notebook] = assignment.source_notebooks
    names = {source_cell.name for source_cell in source_notebook.cells}
    for source_cell in source_notebook.cells:
        assert (
            source_cell.role is not CellRole.WRITTEN
            or "BEGIN MARK SCHEME" in source_cell.solution_source
        )
        assert (
            source_cell.role is not CellRole.ANSWER
            or source_cell.name == ID_CELL_NAME
            or {f"{source_cell.name}-visible", f"{source_cell.name}-hidden"} <= names
        )
        assert source_cell.role is not CellRole.TEST or source_cell.is_grader_side == bool(
            source_cell.points
        )


def test_every_question_has_a_numbered_label_of_its_own_and_a_prompt(assignment):
    questions = [question for question in assignment.questions if question.name != ID_CELL_NAME]
    assert len({question.label for question in questions}) == len(questions) > 10
    for question in questions:
        assert re.fullmatch(r"\d\.\d", question.number)
        assert question.prompt
        assert not re.search(r"\d+ points", question.title)
        assert bool(question.marking_scheme) == (question.answer.role is CellRole.WRITTEN)
    if assignment.name == "ps1-distances":
        labels = {question.name: question.label for question in questions}
        assert labels["helps_and_hurts"] == "3.3 Why one helps and the other hurts"


def test_notebooks_share_their_check_tools_and_store_no_output():
    notebooks = [json.loads(path.read_text())["cells"] for path in ROOT.glob("source/*/*.ipynb")]
    tools = ["".join(c["source"]) for cells in notebooks for c in cells if c["id"] == "check-tools"]
    assert len(tools) == len(ASSIGNMENT_NAMES)
    assert all("from autograder.instant_checks import" in text for text in tools)
    assert not any("def expect" in text for text in tools)
    assert not any(cell.get("outputs") for cells in notebooks for cell in cells)
