"""A group's submissions are compared by their answers, and blank ones are skipped."""

import io
import json
import zipfile

import pytest

from autograder.grades.student_grades import compute_grades
from tests.courses import IN_KERNEL_ANSWERS, make_cell
from tests.integrations.lms.helpers import DEADLINE_CONFIG, invoke_cli, store_scores

pytestmark = pytest.mark.slow

ANSWERS = IN_KERNEL_ANSWERS | {"why": "The factor grows.\n![plot](plot.png)"}
ON_TIME, LATE = "2027-03-05 10:00:00 UTC", "2027-03-06 10:00:00 UTC"


@pytest.fixture
def group_course(course):
    """s1 and s2 are a group, and s1 has submitted on time."""
    course.write_config(DEADLINE_CONFIG)
    roster = course.write_file("teams.csv", "id,team\ns1,Red\ns2,Red\n")
    invoke_cli(course, "import", "hw", "--roster", roster, "--groups", "team")
    submit_files(
        course, "s1", {"hw.ipynb": course.fill_notebook(ANSWERS), "timestamp.txt": ON_TIME}
    )
    return course


def submit_files(course, student_id, files):
    for name, contents in files.items():
        course.write_file(f"submitted/{student_id}/hw/{name}", contents)


def get_results(course):
    return {
        (grade.owner_id, grade.status.value, round(grade.total, 2))
        for grade in compute_grades(course.assignment)
    }


def resave_notebook(notebook):
    """Return the bytes of `notebook` after another editor has run and saved it."""
    for index, notebook_cell in enumerate(notebook["cells"]):
        notebook_cell["source"] = "".join(notebook_cell["source"]).replace("\n", " \r\n") + "\n"
        if notebook_cell["cell_type"] == "code":
            output = {"output_type": "stream", "name": "stdout", "text": "ran"}
            notebook_cell |= {"execution_count": index, "outputs": [output]}
    notebook["cells"].append(make_cell(""))
    notebook["metadata"]["colab"] = {}
    return json.dumps(notebook, indent=2).encode()


def zip_notebook(notebook):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("work/hw.ipynb", json.dumps(notebook))
    return buffer.getvalue()


@pytest.mark.parametrize("timestamp", [{"timestamp.txt": LATE}, {}])
def test_blank_or_resaved_notebook_keeps_graded_submission(group_course, timestamp, subtests):
    store_scores(group_course)
    uploads = {
        "release": group_course.fill_notebook({}),
        "release, run": resave_notebook(group_course.fill_notebook({})),
        "same answers": resave_notebook(group_course.fill_notebook(ANSWERS)),
    }
    for name, notebook in uploads.items():
        with subtests.test(name):
            submit_files(
                group_course, "s2", {"copy.ipynb": notebook, "hw.pdf": "export", **timestamp}
            )
            assert get_results(group_course) == {("s1", "graded", 7)}


def test_zip_of_same_answers_keeps_graded_submission(group_course):
    store_scores(group_course)
    submit_files(
        group_course,
        "s2",
        {"hw.zip": zip_notebook(group_course.fill_notebook(ANSWERS)), "timestamp.txt": LATE},
    )
    assert get_results(group_course) == {("s1", "graded", 7)}


@pytest.mark.parametrize(
    ("changed_answers", "files"),
    [
        ({"why": "Another reason."}, {}),
        ({"double": "def double(x):\nreturn x + x"}, {}),
        ({}, {"helpers.py": "FACTOR = 2"}),
        ({}, {"plot.png": "linked from the written answer"}),
        ({}, {"hw.ipynb": "{ damaged"}),
    ],
)
def test_later_different_submission_is_selected(group_course, changed_answers, files):
    notebook = group_course.fill_notebook(ANSWERS | changed_answers)
    submit_files(group_course, "s2", {"hw.ipynb": notebook, "timestamp.txt": LATE} | files)
    assert {owner for owner, *_ in get_results(group_course)} == {"s2"}


def test_manual_grade_on_late_copy_uses_earliest_time(group_course):
    notebook = resave_notebook(group_course.fill_notebook(ANSWERS))
    submit_files(group_course, "s2", {"hw.ipynb": notebook, "timestamp.txt": LATE})
    store_scores(group_course)
    group_course.set_manual_grade("s2", "why", 1)
    assert get_results(group_course) == {("s2", "graded", 6)}
