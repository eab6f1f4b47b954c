"""nbgrader's Validate on notebooks with copied or split cells."""

import copy
import json
import os

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbgrader.nbgraderformat import MetadataValidator, ValidationError
from nbgrader.validator import Validator

from autograder.integrations.nbgrader.validator import merge_duplicate_cells, patch_validator
from tests.courses import IN_KERNEL_ANSWERS, SampleCourse


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    patch_validator()
    return SampleCourse.create(tmp_path_factory.mktemp("course"))


def find_cell(notebook, grade_id):
    return next(cell for cell in notebook["cells"] if cell["id"] == f"id-{grade_id}")


def insert_copy(notebook, grade_id, source=None):
    original = find_cell(notebook, grade_id)
    duplicate = copy.deepcopy(original) | {"id": f"copy-{len(notebook['cells'])}"}
    duplicate["source"] = original["source"] if source is None else source
    notebook["cells"].insert(notebook["cells"].index(original) + 1, duplicate)


@pytest.mark.slow
def test_validate_reports_only_the_wrong_answer_among_copied_and_split_cells(course):
    notebook = course.fill_notebook(
        {"double": "def double(x):", "square": "def square(x):\n    return x"}
    )
    insert_copy(notebook, "double", find_cell(course.fill_notebook({}), "double")["source"])
    insert_copy(notebook, "double", "    return 2 * x")
    for grade_id in ("setup", "square", "square-test"):
        insert_copy(notebook, grade_id)
    find_cell(notebook, "why")["source"] = "It grows."

    result = Validator().validate(str(course.write_file("hw.ipynb", notebook)))

    assert [failure["source"] for failure in result["failed"]] == ["assert square(3) == 9"]


def test_a_failed_validation_leaves_no_environment_variable_set(course):
    notebook = course.fill_notebook(IN_KERNEL_ANSWERS)
    find_cell(notebook, "double-test")["metadata"]["nbgrader"]["points"] = "many"
    with pytest.raises(ValidationError):
        Validator().validate(str(course.write_file("hw.ipynb", notebook)))
    assert not {"NBGRADER_EXECUTION", "NBGRADER_VALIDATING"} & os.environ.keys()


@pytest.mark.slow
@settings(max_examples=30)
@given(grade_ids=st.lists(st.sampled_from(["setup", "double", "square", "square-test", "why"])))
def test_any_copies_leave_each_grade_id_on_one_cell(course, grade_ids):
    notebook = course.fill_notebook({"double": IN_KERNEL_ANSWERS["double"]})
    expected = [cell["id"] for cell in notebook["cells"] if "nbgrader" in cell["metadata"]]
    for grade_id in grade_ids:
        insert_copy(notebook, grade_id)
    merged = nbformat.reads(json.dumps(notebook), 4)

    merged.cells = merge_duplicate_cells(merged.cells)

    MetadataValidator().validate_nb(merged)
    assert [cell.id for cell in merged.cells if "nbgrader" in cell.metadata] == expected
