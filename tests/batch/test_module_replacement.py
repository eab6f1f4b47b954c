"""Choosing and uploading a copy of an answer module, as the desk does."""

import pytest

from autograder.batch import submission_replacement
from autograder.submission.loading import load_submission
from tests.ml_course import network


@pytest.mark.parametrize("cells", [network.CELLS, network.CELLS[:-3]], ids=["mixed", "modules"])
def test_only_the_copies_of_that_module_are_replaced(tmp_path, cells):
    course = network.create_course(tmp_path)
    course.write_source(cells)
    assignment = course.assignment
    other_files = {"network.py": assignment.answer_modules[1].solution_source.encode()}
    chosen, uploaded = network.fill_layers(relu=network.ABSOLUTE_RELU), network.fill_layers()
    for path, data in (other_files | {"layers.py": uploaded, "layers-1.py": chosen}).items():
        course.write_file(f"submitted/s1/hw/{path}", data)

    submission_replacement.select_notebook_copy(assignment, "s1", "layers-1.py")
    files = load_submission(assignment.course, "hw", "s1").files
    assert files == other_files | {"layers-1.py": chosen}

    submission_replacement.replace_notebook(assignment, "s1", "mailed.py", uploaded)
    files = load_submission(assignment.course, "hw", "s1").files
    assert files == other_files | {"nn/layers.py": uploaded}
