"""Deleting or editing an empty cell of the instructor's is not damage."""

import pytest

from autograder.model.result import SubmissionStatus
from tests.courses import (
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    format_hidden_region,
    make_cell,
    make_locked_cell,
    make_markdown_cell,
    make_notebook,
    make_test_cell,
)

WRITTEN_ANSWER = "My own explanation of the matter."
#: At the top, between an answer and its test, and twice at the end.
CELLS = [
    make_cell(""),
    *IN_KERNEL_CELLS[:4],
    make_cell("") | {"source": " \n\t\n"},
    *IN_KERNEL_CELLS[4:],
    make_cell(""),
    make_cell(""),
]


def keep_cell(cell):
    return [cell]


def delete_cell(cell):
    return []


def type_into_cell(cell):
    return [cell | {"source": cell["source"] + "print('trying things out')"}]


def make_submission(grader, edit_cell, *, has_ids):
    """Return a correct notebook in which `edit_cell` has replaced each empty cell."""
    notebook = grader.fill_notebook(IN_KERNEL_ANSWERS | {"why": WRITTEN_ANSWER})
    cells = []
    for cell in notebook["cells"]:
        if not has_ids:
            cell.pop("id", None)
        cells += [cell] if cell["source"].strip() else edit_cell(cell)
    return notebook | {"cells": cells}


def summarize_result(result):
    return (
        result.status,
        result.notes,
        sum(cell_result.score or 0 for cell_result in result.cells),
    )


def remove_ids(course):
    """Save the source as Jupyter did before cells had ids."""
    source = make_notebook(CELLS) | {"cells": CELLS, "nbformat_minor": 4}
    course.write_file("source/hw/hw.ipynb", source)


@pytest.fixture(scope="module", params=["source with ids", "source without ids"])
def grader(request, create_in_process_grader):
    options = {"prepare": remove_ids} if request.param == "source without ids" else {}
    return create_in_process_grader(CELLS, **options)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("edit_cell", [keep_cell, delete_cell, type_into_cell])
def test_changing_an_empty_cell_needs_no_repair(grader, edit_cell, has_ids):
    assert summarize_result(grader(make_submission(grader, edit_cell, has_ids=has_ids))) == (
        SubmissionStatus.GRADED,
        (),
        5,
    )


@pytest.mark.parametrize("has_ids", [True, False])
def test_code_typed_in_an_empty_cell_runs_there(grader, has_ids):
    notebook = make_submission(grader, keep_cell, has_ids=has_ids)
    notebook["cells"][4]["source"] = "def double(x):\n    return FACTOR * x"
    notebook["cells"][5]["source"] = "FACTOR = 2"
    assert summarize_result(grader(notebook)) == (SubmissionStatus.GRADED, (), 5)


def test_an_empty_cell_does_not_separate_a_stub_from_the_written_answer_below_it(grader):
    notebook = make_submission(grader, delete_cell, has_ids=True)
    notebook["cells"][-1]["source"] = "YOUR ANSWER HERE"
    notebook["cells"].append(make_markdown_cell(WRITTEN_ANSWER))
    assert grader(notebook).notes == ("Answers were found outside their cell: why.",)


def test_only_deleted_cells_with_contents_are_reported_as_restored(create_in_process_grader):
    all_hidden = make_test_cell("secret", 1, format_hidden_region("assert double(5) == 10"))
    grader = create_in_process_grader(
        [
            *IN_KERNEL_CELLS,
            make_locked_cell("spacer", ""),
            make_cell(""),
            make_cell("x = 1"),
            all_hidden,
        ]
    )
    notebook = grader.fill_notebook(IN_KERNEL_ANSWERS)
    del notebook["cells"][len(IN_KERNEL_CELLS) :]
    messages = ("Missing cells were put back: cell 13, secret.",)
    assert summarize_result(grader(notebook)) == (SubmissionStatus.REPAIRED, messages, 6)


def test_a_students_version_of_a_deleted_cell_still_runs_after_it(create_in_process_grader):
    grader = create_in_process_grader([make_cell(""), make_cell("FACTOR = 3"), *IN_KERNEL_CELLS])
    notebook = grader.fill_notebook(
        IN_KERNEL_ANSWERS | {"double": "def double(x):\n    return FACTOR * x"}
    )
    notebook["cells"][:2] = [make_cell("import math\nFACTOR = math.isqrt(4)")]
    messages = ("Missing cells were put back: cell 2.",)
    assert summarize_result(grader(notebook)) == (SubmissionStatus.REPAIRED, messages, 5)
