"""nbgrader's own commands, through a temporary exchange, beside `autograder grade`."""

import csv
import getpass
import json
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from nbgrader import __file__ as nbgrader_file
from nbgrader.apps import NbGraderAPI

from tests import courses
from tests.batch.command_server import CommandServer
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    IN_KERNEL_ANSWERS,
    PLUG_IN,
    SCRIPTS,
    SampleCourse,
)

pytestmark = pytest.mark.slow

EXAMPLE = Path(nbgrader_file).parent / "docs/source/user_guide"


@pytest.fixture(scope="module")
def commands():
    with closing(CommandServer()) as started:
        yield started


@pytest.fixture
def nbgrader(commands):
    return partial(commands.run, "nbgrader")


@pytest.fixture
def autograder(commands):
    return partial(commands.run, "autograder")


@pytest.fixture
def course(grader_side_course):
    return grader_side_course


def test_a_term_with_nbgraders_commands(nbgrader, autograder, course, tmp_path):
    exchange = f'c.Exchange.root = "{tmp_path}/exchange"\nc.Exchange.cache = "{tmp_path}/cache"\n'
    (tmp_path / "exchange").mkdir()
    course.write_config(exchange)
    home = SampleCourse(tmp_path / "home")  # a student has none of our code in their config
    home.write_file("nbgrader_config.py", 'c.CourseDirectory.course_id = "test"\n' + exchange)

    nbgrader(course, "generate_assignment", "hw")
    nbgrader(course, "release_assignment", "hw")
    nbgrader(home, "fetch_assignment", "hw")
    assert "FAILED ON 3 CELL" in nbgrader(home, "validate", "hw/hw.ipynb")
    fetched = json.loads((home.root / "hw/hw.ipynb").read_text())
    answers = GRADER_SIDE_ANSWERS | {
        "facts": "facts = {'negative': 'yes', 'length': 10}",
        "why": "Signs.",
    }
    for cell in fetched["cells"]:
        cell["source"] = answers.get(
            cell["metadata"].get("nbgrader", {}).get("grade_id"), cell["source"]
        )
    home.write_file("hw/hw-Copy1.ipynb", fetched)  # and the untouched one is submitted beside it
    home.write_file("hw/scratch.ipynb", courses.make_notebook([]))
    assert "Success" in nbgrader(home, "validate", "hw/hw-Copy1.ipynb")
    nbgrader(home, "submit", "hw")
    nbgrader(course, "collect", "hw")

    doubled = course.fill_notebook(GRADER_SIDE_ANSWERS)
    doubled["cells"].append(doubled["cells"][5])
    snooping = {
        "total": f"open('{course.root}/solutions/reference/sums.py')\n"
        + GRADER_SIDE_ANSWERS["total"]
    }
    negated = GRADER_SIDE_ANSWERS | {"total": "def total(values):\n    return -sum(values**2)"}
    course.submit(a_broken=b"{", a_doubled=doubled, a_negated=negated, a_snooping=snooping)
    log = nbgrader(course, "autograde", "hw")
    assert "a_broken: review" in log
    own_id, by_nbgrader = getpass.getuser(), course.get_cell_scores()
    assert by_nbgrader[own_id, "hw", "facts-hidden"] == 1
    assert by_nbgrader["a_doubled", "hw", "total-hidden"] == 4
    assert by_nbgrader["a_snooping", "hw", "total-hidden"] == 0

    # In the formgrader, what needs review is flagged, and does not look like a blank.
    with course.open_gradebook() as gradebook:
        notebooks = {
            notebook.student.id: notebook for notebook in gradebook.notebook_submissions("hw", "hw")
        }
        assert [student for student, notebook in notebooks.items() if notebook.flagged] == [
            "a_broken"
        ]
        pending_names = {
            grade.name for grade in notebooks["a_broken"].grades if grade.needs_manual_grade
        }
    assert pending_names == {"total-hidden", "length-hidden", "facts-hidden", "why"}
    unread = (course.root / "autograded/a_broken/hw/hw.ipynb").read_text()
    assert "It is not a blank" in unread and "YOUR ANSWER HERE" not in unread

    # It shows a marker the example that the student gets, and that a helper was replaced.
    cells = json.loads((course.root / "autograded/a_negated/hw/hw.ipynb").read_text())["cells"]
    verdicts = "".join(out.get("text", "") for cell in cells for out in cell.get("outputs", []))
    for shown in (verdicts, course.read_feedback("a_negated")):
        assert all(words in shown for words in ("Tried", "wrong sign", "in place of yours"))

    # Marks made since the pages were written are released, under notebook name that was submitted.
    course.set_manual_grade(own_id, "why", 1, "A first thought.")
    nbgrader(course, "generate_feedback", "hw")
    assert "A first thought." in course.read_feedback(own_id)
    course.set_manual_grade(own_id, "why", 1.5, "Nearly there.")
    nbgrader(course, "release_feedback", "hw")
    assert "ready to be fetched" in nbgrader(home, "list", "--cached")
    assert "Could not find" not in nbgrader(home, "fetch_feedback", "hw")
    pages = {path.stem: path.read_text() for path in home.root.glob("hw/feedback/*/*.html")}
    assert pages["hw-Copy1"] == pages["hw"]
    assert "A root is never negative." in pages["hw"]
    assert "Nearly there." in pages["hw"]
    assert "ref.total" not in pages["hw"]
    assert "was not graded" in pages["scratch"]

    # Marks that are out of date are neither released nor wiped from a page, and staff are warned.
    scored_page = course.read_feedback("a_doubled")
    course.write_file("submitted/a_doubled/hw/notes.txt", "handed in since")
    shutil.rmtree(tmp_path / "exchange/test/feedback")
    warning = "a_doubled: The submission has changed since it was graded."
    assert warning in nbgrader(course, "generate_feedback", "hw")
    assert warning in nbgrader(course, "release_feedback", "hw")
    assert course.read_feedback("a_doubled") == scored_page
    released = [path.read_text() for path in tmp_path.glob("exchange/test/feedback/*")]
    assert scored_page not in released and pages["hw"] in released

    # The flag goes with its cause.
    course.submit(a_broken=GRADER_SIDE_ANSWERS)
    nbgrader(course, "autograde", "hw", "--student", "a_broken")
    with course.open_gradebook() as gradebook:
        assert not any(notebook.flagged for notebook in gradebook.notebook_submissions("hw", "hw"))

    by_nbgrader = course.get_cell_scores()
    (course.root / "gradebook.db").unlink()
    autograder(course, "grade", "hw")
    assert course.get_cell_scores() == by_nbgrader


def test_unconfined_kernels_give_the_same_scores(autograder, course):
    crash = GRADER_SIDE_ANSWERS | {"length": "def length(values):\n    import os; os._exit(1)"}
    course.submit(s1=GRADER_SIDE_ANSWERS, s2=crash)
    autograder(course, "grade", "hw")
    sandboxed_scores = course.get_cell_scores()
    assert "Ran 2" in autograder(course, "grade", "hw", "--unconfined")
    assert course.get_cell_scores() == sandboxed_scores
    assert sum(sandboxed_scores.values()) == 16


@pytest.mark.parametrize("name", ["ps1", "ps1_autotest"])
def test_nbgraders_example_course_scores_as_under_stock_nbgrader(
    nbgrader, autograder, tmp_path, name
):
    config = """
c.CourseDirectory.source_directory = "authored"
c.CourseDirectory.submitted_directory = "handed in"
c.CourseDirectory.autograded_directory = "marked"
c.IncludeHeaderFooter.header = "authored/header.ipynb"
"""
    stock, kit_course = (
        SampleCourse(tmp_path / "stock", name),
        SampleCourse(tmp_path / "kit_course", name),
    )
    shutil.copytree(EXAMPLE / "source", stock.root / "authored")
    shutil.copy(EXAMPLE / "autotests.yml", stock.root)
    for student in ("bitdiddle", "hacker"):
        shutil.copytree(
            EXAMPLE / "submitted" / student / "ps1", stock.root / "handed in" / student / "ps1"
        )
    stock.write_file("nbgrader_config.py", config)
    path = f"{SCRIPTS}:/usr/bin:/bin"
    nbgrader(stock, "generate_assignment", name, path=path)
    solved = stock.root / "handed in/solved" / name
    shutil.copytree(stock.root / "release" / name, solved)
    if name == "ps1_autotest":
        shutil.copytree(solved, stock.root / "handed in/blank" / name)
    for notebook in solved.glob("*.ipynb"):
        tree, source = (
            json.loads(p.read_text())
            for p in (notebook, stock.root / "authored" / name / notebook.name)
        )
        for cell, model in zip(reversed(tree["cells"]), reversed(source["cells"]), strict=False):
            if cell["metadata"].get("nbgrader", {}).get("solution"):
                cell["source"] = model["source"]
        notebook.write_text(json.dumps(tree))
    shutil.copytree(stock.root, kit_course.root, ignore=shutil.ignore_patterns("gradebook.db"))

    nbgrader(stock, "autograde", name, path=path)
    autograder(kit_course, "grade", name)
    assert kit_course.get_cell_scores() == stock.get_cell_scores()
    assert sum(filter(None, kit_course.get_cell_scores().values())) > 0
    assert (kit_course.root / "marked/solved" / name / "problem2.ipynb").exists()
    autograder(kit_course, "export", name, "--output", "grades.csv")
    exported = csv.DictReader((kit_course.root / "grades.csv").read_text("utf-8-sig").splitlines())
    assert {row["student_id"]: row["status"] for row in exported}["solved"] == "graded"

    # A gradebook that stock nbgrader filled, with a TA's mark in it, is taken over whole.
    with stock.open_gradebook() as gradebook:
        written = next(
            g
            for g in gradebook.find_submission_notebook("problem2", name, "solved").grades
            if g.auto_score is None
        )
        written.manual_score, written.needs_manual_grade, key = 0.5, False, written.id
        gradebook.db.commit()
    stock.write_file("nbgrader_config.py", config + PLUG_IN)
    nbgrader(stock, "autograde", name)
    assert stock.get_cell_scores() == kit_course.get_cell_scores()
    with stock.open_gradebook() as gradebook:
        assert (
            gradebook.find_grade_by_id(key).manual_score,
            gradebook.find_grade_by_id(key).needs_manual_grade,
        ) == (0.5, False)


def test_no_execute_is_refused_and_runs_nothing(nbgrader, in_kernel_course):
    in_kernel_course.submit(s1=IN_KERNEL_ANSWERS)
    log = nbgrader(in_kernel_course, "autograde", "hw", "--no-execute", exit_code=1)
    assert "Nothing was run or graded" in log
    assert not (in_kernel_course.root / "autograded").exists()


def test_a_release_is_replaced_only_by_force(nbgrader, in_kernel_course):
    added = in_kernel_course.write_file("release/hw/added.txt", "by hand")
    released = in_kernel_course.write_file("release/hw/hw.ipynb", "edited by hand")
    assert "Skipping" in nbgrader(in_kernel_course, "generate_assignment", "hw")
    assert (added.exists(), released.read_text()) == (True, "edited by hand")

    nbgrader(in_kernel_course, "generate_assignment", "hw", "--notebook", "hw", "--force")
    assert added.exists()
    assert "Arithmetic" in released.read_text()

    course = in_kernel_course.assignment.course
    button = NbGraderAPI(course.coursedir, config=course.config).generate_assignment("hw")
    assert button["success"]
    assert (added.exists(), released.exists()) == (False, True)
