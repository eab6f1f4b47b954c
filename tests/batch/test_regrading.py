"""Regrading replaces automatic scores, and preserves manual grades, comments and extensions."""

import shutil

import pytest

from autograder.grades.student_grades import compute_grades
from autograder.grading import pipeline
from autograder.model.result import SubmissionStatus
from autograder.reporting.messages import formatting
from tests.batch.fixtures import grade_class, invoke_cli
from tests.courses import (
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_notebook,
    make_test_cell,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared_launchers")]

ESSAY = IN_KERNEL_ANSWERS | {"why": "The factor grows."}


@pytest.fixture
def course(in_kernel_course):
    return in_kernel_course


def get_grade(course, student_id):
    return next(item for item in compute_grades(course.assignment) if item.student_id == student_id)


def test_an_unreadable_resubmission_never_keeps_the_old_score(course):
    course.submit(s1=IN_KERNEL_ANSWERS)
    grade_class(course)
    course.submit(s1=b"")
    grade_class(course)
    assert set(course.get_cell_scores().values()) == {None}
    row = course.export_grades()["s1"]
    assert (row["status"], row["total"]) == ("review", "")
    assert "x + x" not in course.read_feedback("s1")
    for name, score in (("double-test", 2), ("square-test", 1), ("why", 0)):
        course.set_manual_grade("s1", name, score)
    assert (get_grade(course, "s1").status, get_grade(course, "s1").total) == (
        SubmissionStatus.REPAIRED,
        3,
    )


def test_tests_can_be_fixed_added_removed_and_reweighted_after_marking(course):
    course.submit(s1=ESSAY, s2=ESSAY | {"double": "def double(x):\n    return abs(x) * 2"})
    grade_class(course)
    course.set_manual_grade("s1", "why", 1.5, "Nearly.")
    with course.open_gradebook() as gradebook:
        gradebook.update_or_create_assignment("hw", duedate="2030-01-01 12:00:00 UTC")
        gradebook.grant_extension("hw", "s1", days=2)

    fixed = make_test_cell("double-test", 4, "assert double(-1) == -2")
    course.write_source(
        [
            *IN_KERNEL_CELLS[:4],
            fixed,
            *IN_KERNEL_CELLS[5:7],
            make_test_cell("zero-test", 1, "assert square(0) == 0"),
            *IN_KERNEL_CELLS[8:],
        ]
    )
    invoke_cli(course, "build")
    report = invoke_cli(course, "grade", "hw", "--jobs", 1).stdout
    assert "s2: 5 -> 1" in report
    assert "s1: " not in report
    after = get_grade(course, "s1")
    assert (after.status, after.diagnostics, after.total, after.max_total) == (
        SubmissionStatus.GRADED,
        (),
        6.5,
        7,
    )
    assert after.comments == {("hw", "why"): "Nearly."}
    with course.open_gradebook() as gradebook:
        stored = gradebook.find_submission("hw", "s1")
        assert (stored.score, stored.max_score, stored.extension.days) == (6.5, 7, 2)


def test_manual_grade_of_a_removed_question_is_restored_with_it(course):
    course.submit(s1=ESSAY)
    grade_class(course)
    course.set_manual_grade("s1", "why", 1.5, "Nearly.")
    course.write_source(IN_KERNEL_CELLS[:-1])
    assert grade_class(course).grades[0].total == 5
    course.write_source(IN_KERNEL_CELLS)
    [restored] = grade_class(course).grades
    assert (restored.total, restored.comments) == (6.5, {("hw", "why"): "Nearly."})


def test_manual_grade_on_a_changed_answer_is_flagged_until_confirmed(course):
    course.submit(s1=ESSAY, s2=ESSAY)
    grade_class(course)
    for student in ("s1", "s2"):
        course.set_manual_grade(student, "why", 2)
    course.submit(s1=ESSAY | {"why": "Something else."}, s2=ESSAY | {"double": "double = abs"})
    first, second = grade_class(course).grades
    assert (first.status, first.manual_score, second.status) == (
        SubmissionStatus.REVIEW,
        2,
        SubmissionStatus.GRADED,
    )
    assert "why has changed" in formatting.format_submission_diagnostic(first.diagnostics[0])
    course.set_manual_grade("s1", "why", 1)
    assert get_grade(course, "s1").status is SubmissionStatus.GRADED


def test_scores_are_the_same_at_any_number_of_jobs(course):
    random_answer = "import random\ndef double(x):\n    return 2 * x + (random.random() < {})"
    course.submit(**{f"s{n}": {"double": random_answer.format(n / 6)} for n in range(7)})
    grade_class(course)
    serial_scores = course.get_cell_scores()
    course.grade("--jobs", 3, "--force")
    assert course.get_cell_scores() == serial_scores
    assert {serial_scores["s0", "hw", "double-test"], serial_scores["s6", "hw", "double-test"]} == {
        0,
        2,
    }


def test_internal_error_gives_no_score_and_is_retried(course, monkeypatch):
    course.submit(s1=IN_KERNEL_ANSWERS, s2=ESSAY)
    discover_notebooks = pipeline.discover_notebooks
    with monkeypatch.context() as patch:
        patch.setattr(
            pipeline,
            "discover_notebooks",
            lambda notebooks, files: (
                1 / 0
                if b"x + x" in files["hw.ipynb"] and b"factor grows" in files["hw.ipynb"]
                else discover_notebooks(notebooks, files)
            ),
        )
        assert [grade.status for grade in grade_class(course).grades] == [
            SubmissionStatus.GRADED,
            SubmissionStatus.ERROR,
        ]
    assert course.export_grades()["s2"]["total"] == ""
    assert grade_class(course).graded == {"s2": (None, 5)}


def test_a_later_notebook_reads_what_an_earlier_one_wrote(course):
    course.write_source(
        [*IN_KERNEL_CELLS, make_cell("open('made.txt', 'w').write(str(double(21)))")]
    )
    second = [
        make_answer_cell(
            "read", format_solution_function("read()", "return open('made.txt').read()")
        ),
        make_test_cell("read-test", 1, "assert read() == '42'"),
    ]
    course.write_file("source/hw/hw2.ipynb", make_notebook(second))
    for source_notebook in course.assignment.source_notebooks:
        course.write_file(
            f"submitted/s1/hw/{source_notebook.name}.ipynb",
            source_notebook.fill_answers(source_notebook.solutions),
        )
    shutil.copytree(course.root / "submitted/s1", course.root / "submitted/s2")
    (course.root / "submitted/s2/hw/hw2.ipynb").unlink()
    complete, incomplete = grade_class(course).grades
    assert (complete.auto_score, incomplete.auto_score) == (6, 5)
    assert (
        formatting.format_submission_diagnostics(incomplete.diagnostics)
        == "hw2: This notebook was not submitted."
    )
