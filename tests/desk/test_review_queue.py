"""Each review case has an action that resolves it, also on the student's page."""

import re
import shutil
from datetime import datetime

import pytest

from autograder.batch import submission_replacement
from autograder.batch.submission_replacement import (
    replace_notebook,
    select_group_submission,
    set_submission_time,
)
from autograder.desk import overview, pages
from autograder.desk.overview import find_next_case_url, render_class_section, render_student_page
from autograder.desk.review_queue import ReviewAction
from autograder.errors import UserError
from autograder.grades import groups
from autograder.grades.deadlines import lateness, lms_timestamps
from autograder.model.result import SubmissionStatus
from autograder.reporting.messages import formatting
from tests.courses import IN_KERNEL_ANSWERS, SampleCourse
from tests.desk.driver import DeskDriver

pytestmark = pytest.mark.slow
DEADLINES = """
c.Deadlines.timezone = "Europe/Berlin"
c.Deadlines.due = {"hw": "2027-03-05 17:00"}
c.Deadlines.percent_per_day = 10
"""
URLS = pages.DeskUrls("/", "hw")
FRAME_CONTEXT = {"nonce": "", "xsrf": "", "marker": "ta1", "has_user_names": False}
LATE_TIME = "2027-03-06 18:00:30 UTC"


@pytest.fixture(scope="module")
def graded_course(tmp_path_factory):
    """s1 is late. s2 has no time. s3 is late with a broken file. s4's time is ambiguous."""
    course = SampleCourse.create(tmp_path_factory.mktemp("queue") / "course", config=DEADLINES)
    course.submit(
        s1=IN_KERNEL_ANSWERS,
        s2=IN_KERNEL_ANSWERS | {"why": "It grows."},
        s3=b"{",
        s4=IN_KERNEL_ANSWERS,
    )
    for student, text in {"s1": LATE_TIME, "s3": LATE_TIME, "s4": "06/03/2027 10:00"}.items():
        course.write_file(f"submitted/{student}/hw/timestamp.txt", text)
    course.grade(exit_code=1)
    return course


@pytest.fixture
def desk(graded_course, tmp_path):
    return DeskDriver(SampleCourse(shutil.copytree(graded_course.root, tmp_path / "course")))


def get_grade(desk, student):
    return overview.compute_student_grade(desk.loaded, student)


def get_actions(desk, student):
    """Return the resolving actions on the student's page, which the overview must offer too."""
    student_page = render_student_page(desk.loaded, URLS, student, FRAME_CONTEXT)
    actions = re.findall(r'data-resolve-url="([^"]+action=([\w-]+)[^"]*)"', student_page)
    class_page = render_class_section(desk.loaded, URLS)
    assert all(url in class_page for url, _ in actions)
    return [name for _, name in actions]


def test_a_late_student_with_no_score_is_told_the_pending_penalty(desk):
    assert "20% of the score will be taken off" in formatting.format_submission_diagnostics(
        get_grade(desk, "s3").diagnostics
    )
    for cell in ("double-test", "square-test", "why"):
        desk.course.set_manual_grade("s3", cell, 2)
    assert "; 1.2 taken off" in formatting.format_submission_diagnostics(
        get_grade(desk, "s3").diagnostics
    )


def test_an_ambiguous_timestamp_is_set_in_the_courses_time_zone(desk):
    assert get_actions(desk, "s4") == ["time"]
    with pytest.raises(UserError, match="not certain"):
        set_submission_time(desk.loaded.assignment, "s4", "06/03/2027 10:00")
    backup = set_submission_time(desk.loaded.assignment, "s4", "2027-03-06 10:00")
    assert (desk.course.root / backup / "timestamp.txt").read_text() == "06/03/2027 10:00"
    desk.grade("s4")
    grade = get_grade(desk, "s4")
    assert (grade.submitted_at, grade.total) == (datetime(2027, 3, 6, 9), 4.5)


@pytest.mark.parametrize(
    ("resolve", "expected_total"),
    [(lateness.count_as_on_time, 5), (lateness.count_as_late, 4)],
)
def test_disputed_lateness_is_resolved_either_way(desk, resolve, expected_total):
    with desk.open_transaction() as db:
        lms_timestamps.save_lms_timestamps(
            db, "hw", {"s1": lms_timestamps.LmsTimestamp(None, None, is_late=False)}
        )
    assert get_actions(desk, "s1") == ["on-time", "late"]
    resolve(desk.loaded.assignment, "s1")
    grade = get_grade(desk, "s1")
    assert (grade.status, grade.total) == (SubmissionStatus.GRADED, expected_total)
    with pytest.raises(UserError, match="Nothing was changed"):
        resolve(desk.loaded.assignment, "s1")


def test_differing_group_submissions_are_resolved_by_selecting_one(desk):
    with desk.open_transaction() as db:
        groups.save_memberships(
            db, "hw", dict.fromkeys(("s1", "s2"), groups.GroupMembership("Pair"))
        )
    assert get_actions(desk, "s1") == get_actions(desk, "s2") == ["member", "member"]
    backup = select_group_submission(desk.loaded.assignment, "s2")
    assert list((desk.course.root / backup).glob("s1/*/hw.ipynb"))
    grade = get_grade(desk, "s1")
    assert (grade.status, grade.owner_id) == (SubmissionStatus.GRADED, "s2")


def test_a_removed_submission_counts_as_missing_and_its_grades_return_with_it(desk):
    desk.course.set_manual_grade("s2", "why", 1.5, "Nearly.")
    with pytest.raises(UserError, match="has a submission"):
        submission_replacement.count_as_missing(desk.loaded.assignment, "s2")
    remove_submission(desk, "s2")
    assert get_actions(desk, "s2") == ["file", "missing"]
    submission_replacement.count_as_missing(desk.loaded.assignment, "s2")
    assert (get_grade(desk, "s2").status, get_actions(desk, "s2")) == (
        SubmissionStatus.MISSING,
        [],
    )
    desk.course.submit(s2=IN_KERNEL_ANSWERS)
    desk.grade("s2")
    assert desk.read_grade("s2") == (1.5, "Nearly.")
    assert (ReviewAction.RECHECK_GRADE, ["s2"]) in desk.list_cases()


def test_a_replacement_for_a_removed_submission_keeps_its_timestamp(desk):
    contents = (desk.course.root / "submitted/s1/hw/hw.ipynb").read_bytes()
    remove_submission(desk, "s1")
    replace_notebook(desk.loaded.assignment, "s1", "hw.ipynb", contents)
    assert (desk.course.root / "submitted/s1/hw/timestamp.txt").read_text() == LATE_TIME


def remove_submission(desk, student):
    shutil.rmtree(desk.course.root / "submitted" / student)
    with desk.open_transaction() as db:
        db.exec_driver_sql("DELETE FROM autograder_record WHERE student=?", (student,))


def test_next_case_visits_flagged_cells_and_then_ungraded_submissions(desk):
    desk.course.set_manual_grade("s2", "why", 5)

    def find_next(cell="", student=""):
        return find_next_case_url(desk.loaded, URLS, ("hw", cell), student)

    assert find_next("double-test").endswith("cell=why&queue=1")
    submission_id = overview.build_student_view(desk.loaded, "s3").submission_id
    assert find_next("why") == find_next(student="s1")
    assert find_next("why").endswith(f"answer={submission_id}&only=1&queue=1")
    assert find_next(student="s3").endswith("student?id=s3")
