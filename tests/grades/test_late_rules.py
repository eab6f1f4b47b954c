"""Rates, the cut-off, slip days, and what `allowances.csv` grants, over three assignments."""

import contextlib
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.deadlines import allowances
from autograder.grades.deadlines.allowances import StudentLookup
from autograder.grades.student_grades import compute_grades, sync_grades
from autograder.reporting.messages import formatting
from autograder.storage.database import open_read_only
from tests.courses import IN_KERNEL_CELLS, SampleCourse
from tests.integrations.lms.helpers import store_scores

#: The names sort against the order of the due dates.
DUE_DAYS = {"first": 1, "then": 10, "last": 20}
TERM_CONFIG = """
c.Deadlines.timezone = "UTC"
c.Deadlines.due = {
    "first": "2027-03-01 12:00", "then": "2027-03-10 12:00", "last": "2027-03-20 12:00"
}
c.Deadlines.percent_per_day = 10
"""
#: The started late days of each student in each assignment. Every submission scores 7 points.
DAYS_LATE = {"s0": (0, 0, 0), "s1": (1, 1, 1), "s2": (5, 2, 0)}


@pytest.fixture(scope="module")
def graded_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("term")
    for index, (name, day) in enumerate(DUE_DAYS.items()):
        course = SampleCourse(root, name)
        course.write_source(IN_KERNEL_CELLS)
        course.write_config(TERM_CONFIG)
        for student_id, days in DAYS_LATE.items():
            timestamp = f"2027-03-{day + days[index]:02} 11:00:00 UTC"
            course.write_file(f"submitted/{student_id}/{name}/timestamp.txt", timestamp)
        store_scores(course)
    return root


@pytest.fixture
def course(graded_root, tmp_path):
    return SampleCourse(shutil.copytree(graded_root, tmp_path / "course"), "first")


def compute_term_grades(course, settings="", allowances_csv=None):
    """Return each student's grades in the order of the due dates, by student id."""
    course.write_config(TERM_CONFIG + settings)
    if allowances_csv:
        course.write_file("allowances.csv", allowances_csv)
    opened = course.assignment.course
    by_assignment = [compute_grades(Assignment(opened, name)) for name in DUE_DAYS]
    return {
        student_grades[0].student_id: student_grades
        for student_grades in zip(*by_assignment, strict=True)
    }


def get_penalties(student_grades):
    return [round(grade.late_penalty, 2) for grade in student_grades]


def test_percent_per_day_can_differ_by_assignment(course):
    rates = "c.Deadlines.percent_per_day = {'first': 50, 'last': 0, '*': 20}"
    assert get_penalties(compute_term_grades(course, rates)["s1"]) == [3.5, 1.4, 0]


def test_slip_days_are_used_in_due_date_order(course):
    grades = compute_term_grades(course, "c.Deadlines.slip_days = 2")
    assert [grade.slip_days for grade in grades["s1"]] == [1, 1, 0]
    assert (get_penalties(grades["s1"]), get_penalties(grades["s2"])) == (
        [0, 0, 0.7],
        [2.1, 1.4, 0],
    )
    assert "Slip days used: 1, which leaves 0" in formatting.format_submission_diagnostics(
        grades["s1"][1].student_diagnostics
    )


def test_slip_days_are_capped_and_unused_without_a_penalty(course):
    settings = """
c.Deadlines.slip_days = 2
c.Deadlines.max_slip_days = {'then': 1}
c.Deadlines.percent_per_day = {'first': 0, '*': 10}
"""
    grades = compute_term_grades(course, settings)
    assert (get_penalties(grades["s1"]), get_penalties(grades["s2"])) == ([0, 0, 0], [0, 0.7, 0])


def test_ungraded_submission_reserves_its_slip_days(course):
    with course.open_gradebook() as gradebook:
        gradebook.remove_submission("first", "s1")
    assert get_penalties(compute_term_grades(course, "c.Deadlines.slip_days = 2")["s1"])[1:] == [
        0,
        0.7,
    ]


@pytest.mark.parametrize("cutoff", ["'3 days'", "{'first': '4 March 2027'}"])
def test_submission_after_cutoff_scores_zero_and_uses_no_slip_days(course, cutoff):
    student_grades = compute_term_grades(
        course, f"c.Deadlines.slip_days = 2\nc.Deadlines.cutoff = {cutoff}"
    )["s2"]
    assert [grade.total for grade in student_grades] == [0, 7, 7]
    assert "after the cut-off, Thu 4 Mar" in formatting.format_submission_diagnostics(
        student_grades[0].student_diagnostics
    )
    sync_grades(course.assignment)
    with course.open_gradebook() as gradebook:
        assert gradebook.find_submission("first", "s2").late_submission_penalty == 7


def test_extension_without_assignment_moves_every_deadline_and_cutoff(course):
    grades = compute_term_grades(course, "c.Deadlines.cutoff = 3", "student,extension\nS2,2 days\n")
    assert (get_penalties(grades["s2"]), get_penalties(grades["s1"])) == ([2.1, 0, 0], [0.7] * 3)


def test_allowances_file_grants_extensions_slip_days_and_excusals(course):
    allowances_csv = (
        "Student;Assignment;Extension;Extra slip days;Excused;Reason\n"
        "s2;first;;;yes;ill\n"
        "s2;THEN;1,5;n/a;-;\n"
        "s2;;;1;;\n"
        "s1;then;12 March 2027;;no;\n"
        "s1;then;1 hour;;;the later of two counts\n"
    )
    grades = compute_term_grades(course, allowances_csv=allowances_csv)
    assert [grade.is_excused for grade in grades["s2"]] == [True, False, False]
    assert [grade.slip_days for grade in grades["s2"]] == [0, 1, 0]
    assert (get_penalties(grades["s2"]), get_penalties(grades["s1"])) == ([0, 0, 0], [0.7, 0, 0.7])


@pytest.fixture(scope="module")
def read_allowances(graded_root, tmp_path_factory):
    course = SampleCourse(
        shutil.copytree(graded_root, tmp_path_factory.mktemp("file") / "course"), "first"
    )
    opened = course.assignment.course
    with open_read_only(opened) as db:
        students = StudentLookup(db, opened)

        def read_csv_text(text):
            course.write_file("allowances.csv", text)
            return allowances.read_allowances(opened, students)

        yield read_csv_text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("student,extension\ns01,2\n", "line 2 .*Did you mean 's[01]'"),
        ("student,extention\ns1,2\n", "'extention', would not be read"),
        ("student,extension,extension\ns1,,2\n", "once each"),
        ("student,assignment,extension\ns1,frist,2\n", "Did you mean first"),
        ("student,assignment,extension\ns1,first,3/8/2027\n", "line 2 .*day and month"),
        ("student,assignment,extension\ns1,first,-2\n", "line 2"),
        ("student,extension\ns1,8 March 2027\n", "Name its assignment"),
        ("student,excused\ns1,yes\n", "names no assignment"),
        ("student,assignment,excused\ns1,first,?\n", "Write yes"),
        ("student,extra_slip_days\ns1,1.5\n", "whole number"),
        ("assignment,extension\nfirst,2\n", "no column headed student"),
    ],
)
def test_invalid_allowance_row_is_rejected(read_allowances, text, reason):
    with pytest.raises(UserError, match=reason):
        read_allowances(text)


@given(
    st.lists(st.sampled_from(["s1", "first", "2", "yes", "", " ", '"', "1e9", "\n"]), max_size=6)
)
@pytest.mark.slow
def test_arbitrary_allowance_row_raises_only_user_error(read_allowances, cells):
    with contextlib.suppress(UserError):
        rows = read_allowances("student,assignment,extension,excused\n" + ",".join(cells))
        assert {allowance.student_id for allowance in rows} <= {"s1"}
