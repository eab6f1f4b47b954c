"""Replacing the files of a submission that cannot be graded."""

import io
import zipfile

import pytest

from autograder.batch import submission_replacement
from autograder.errors import UserError
from tests.courses import GRADER_SIDE_ANSWERS
from tests.desk import support
from tests.desk.driver import DeskDriver

pytestmark = pytest.mark.slow


@pytest.fixture
def desk(tmp_path_factory, tmp_path):
    return DeskDriver(support.copy_graded_course(tmp_path_factory, tmp_path / "course"))


def test_selecting_a_copy_inside_an_archive_backs_up_the_submission(desk):
    directory, buffer = desk.course.root / "submitted/s7/hw", io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in ("hw.ipynb", "final.ipynb"):
            archive.write(directory / name, name)
        archive.writestr("notes.txt", "Mine.")
    (directory / "final.ipynb").unlink()
    (directory / "all.zip").write_bytes(buffer.getvalue())
    backup = submission_replacement.select_notebook_copy(
        desk.loaded.assignment, "s7", "all.zip/final.ipynb"
    )
    assert desk.list_files("s7") == {"all.zip/final.ipynb", "all.zip/notes.txt"}
    assert {path.name for path in (desk.course.root / backup).iterdir()} == {"hw.ipynb", "all.zip"}


def test_a_replacement_must_be_a_notebook_with_answers_and_keeps_the_timestamp(desk):
    assignment, [notebook] = desk.loaded.assignment, desk.loaded.assignment.source_notebooks
    desk.course.write_file("submitted/s6/hw/timestamp.txt", "2027-01-01 10:00:00 UTC")
    for contents, message in (
        (b"%PDF-1.4", "is a PDF"),
        (notebook.fill_answers({}), "has no answers"),
    ):
        with pytest.raises(UserError, match=message):
            submission_replacement.replace_notebook(assignment, "s6", "hw.ipynb", contents)
    with pytest.raises(UserError, match="not a submission"):
        submission_replacement.replace_notebook(
            assignment, "../source", "hw.ipynb", notebook.fill_answers(GRADER_SIDE_ANSWERS)
        )
    submission_replacement.replace_notebook(
        assignment, "s6", "mailed (1).ipynb", notebook.fill_answers(GRADER_SIDE_ANSWERS)
    )
    assert desk.list_files("s6") == {"hw.ipynb", "timestamp.txt"}
