"""Each exercise of the five assignments can be left out, unless a later cell needs it."""

import copy
import re

import nbformat
import pytest
from traitlets.config import Config

from autograder.course import sections
from autograder.course.adaptation import adapt_cells
from autograder.course.labels import InvalidCellError
from autograder.course.markers import read_region_markers
from tests.courses import ASSIGNMENT_NAMES, ROOT

MARKERS = read_region_markers(Config())

pytestmark = pytest.mark.slow


def read_cells(name):
    return nbformat.read(ROOT / "source" / name / f"{name}.ipynb", as_version=4).cells


def adapt_copy(cells, omitted_names):
    """Return the adapted cells that remain. `cells` is unchanged."""
    cells = [copy.copy(cell) for cell in cells]
    adaptation = adapt_cells(cells, omitted_names, MARKERS, ROOT / "solutions/reference")
    assert not adaptation.unknown_names
    return [cells[index] for index in adaptation.cell_indices]


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
def test_each_exercise_can_be_omitted_or_names_the_cell_that_needs_it(name):
    cells = read_cells(name)
    all_sections = sections.find_sections(cells)
    answer_names = {
        sections.find_exercise(all_sections, index): answer_name
        for answer_name, index in sections.index_answers(cells).items()
        if answer_name != "student_id"
    }
    assert not any(section.shared_cell_index for section in all_sections)
    independent_names = []
    for exercise, answer_name in answer_names.items():
        try:
            remaining_cells = adapt_copy(cells, [answer_name])
        except InvalidCellError as error:
            assert error.index >= exercise.cell_indices.stop, (answer_name, str(error))
            assert answer_name in str(error)
            continue
        independent_names.append(answer_name)
        assert answer_name not in sections.index_answers(remaining_cells)
        prose = "\n".join(cell.source for cell in remaining_cells if cell.cell_type == "markdown")
        assert not re.search(r"\{\{ |\? points|^#+ \?", prose, re.MULTILINE)
    assert len(independent_names) >= len(answer_names) / 2


def test_shorter_lab_of_the_manual_has_50_points():
    [setting] = re.findall(
        r"omitted_exercises = (\{.*?\})", (ROOT / "docs/adapting.md").read_text(), re.DOTALL
    )
    [(name, omitted_names)] = eval(setting).items()
    cells = adapt_copy(read_cells(name), omitted_names)
    assert sum(map(sections.get_points, cells)) == 50
    assert (
        "| 1. Ridge regression | 35 |\n| 2. Choosing without the truth | 15 |\n\n"
        in cells[0].source
    )
