"""Canvas's Test Student, its column titles, and its naming of re-uploaded feedback."""

import io
import zipfile

import nbformat
import pytest

from autograder.grades.student_grades import compute_grades
from autograder.integrations.lms import feedback_zip
from tests.integrations.lms.helpers import (
    DOWNLOAD_NAMES,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    store_scores,
)

pytestmark = pytest.mark.slow

TEST_STUDENT_ROW = '"{}",999,,' + "5f" * 20 + ",One,{},,\n"
PAGE = "<p>Élève</p>"


def zip_feedback(course, page_name="hw"):
    """Return the members of the feedback zip by name, and the students reported as unreachable."""
    store_scores(course)
    grades = compute_grades(course.assignment)
    for grade in grades:
        course.write_file(f"feedback/{grade.student_id}/hw/{page_name}.html", PAGE)
    result = feedback_zip.write_feedback_zip(course.assignment, grades, course.root / "pages.zip")
    with zipfile.ZipFile(result.path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}, result.unaddressed


@pytest.mark.parametrize("name", ["Student, Test", "Prueba, Estudiante de"])
def test_test_student_is_not_imported(course, name):
    roster = make_sheet("canvas") + TEST_STUDENT_ROW.format(name, "")
    assert "Nothing from 1 on the roster: s_d." in import_download(
        course, DOWNLOAD_NAMES["canvas"], roster
    )
    store_scores(course)
    rows = export_table(course, "--roster", "roster.csv", "--format", "csv")
    assert list(rows) == ["s_a", "s_b", "s_c", "s_d"]
    filled = invoke_cli(course, "export", "hw", "--roster", "roster.csv").stdout
    assert filled == make_sheet("canvas", 7, 7, 7) + TEST_STUDENT_ROW.format(name, "")


def test_submission_of_test_student_is_posted(course):
    roster = make_sheet("canvas") + TEST_STUDENT_ROW.format("Student, Test", "")
    import_download(course, ["studenttest_999_1_hw.ipynb"], roster)
    store_scores(course)
    filled = invoke_cli(course, "export", "hw", "--roster", "roster.csv").stdout
    assert filled.endswith(TEST_STUDENT_ROW.format("Student, Test", 7))


def test_column_matches_partial_title(course):
    roster = (
        make_sheet("canvas").replace("HW", "Problem Set 1: Sums").replace("Quiz", "Problem Set 10")
    )
    import_download(course, DOWNLOAD_NAMES["canvas"], roster)
    store_scores(course)
    export = ("export", "hw", "--roster", "roster.csv", "--column")
    assert "s_a,One,7,4.50" in invoke_cli(course, *export, "Problem Set 1").stdout
    assert "several columns" in invoke_cli(course, *export, "Problem Set", exit_code=2).stderr


def test_feedback_for_notebook_is_notebook(course):
    import_download(course, ["a_1_10_hw.ipynb", "a_1_11_report.pdf"])
    members, _ = zip_feedback(course)
    notebook = nbformat.reads(members["a_1_10_hw-feedback.ipynb"].decode(), as_version=4)
    nbformat.validate(notebook)
    assert notebook.cells[1].outputs[0].data == {"text/html": PAGE}


def test_feedback_has_type_of_submitted_html_or_zip(course):
    import_download(course, ["a_1_10_hw.html", "a_1_11_hw.ipynb", "b_LATE_2_12_work.ZIP"])
    members, _ = zip_feedback(course)
    assert members["a_1_10_hw-feedback.html"].decode() == PAGE
    with zipfile.ZipFile(io.BytesIO(members["b_LATE_2_12_hw-feedback.zip"])) as archive:
        assert archive.read("hw-feedback.html").decode() == PAGE


@pytest.mark.parametrize("page_name", ["linkage", "ps2_linked_lists"])
def test_feedback_name_does_not_end_in_link(course, page_name):
    import_download(course, ["a_1_10_hw.ipynb"])
    [name] = zip_feedback(course, page_name)[0]
    assert name.startswith("a_1_10_") and not name.split("_")[-1].startswith("link")


def test_group_receives_one_feedback_file(course):
    import_download(course, ["red_101_10_hw.ipynb"], make_sheet("canvas"))
    teams = course.write_file("teams.csv", "id,team\ns_a,Red\ns_b,Red\n")
    invoke_cli(course, "import", "hw", "--roster", teams, "--groups", "team")
    members, unaddressed = zip_feedback(course)
    assert list(members) == ["red_101_10_hw-feedback.ipynb", "s_b/hw-feedback.html"]
    assert not unaddressed
