"""Late penalties of one assignment: settings, extensions and nbgrader's own tables."""

import shutil
from datetime import datetime, timedelta
from unittest.mock import Mock

import pytest
import sqlalchemy as sa
from nbgrader import api

from autograder.grades.deadlines import lateness
from autograder.grades.deadlines.late_rules import LateRule
from autograder.grades.deadlines.lateness import get_deadline_terms
from autograder.grades.student_grades import compute_grades, sync_grades
from autograder.reporting.messages import formatting
from autograder.storage.schema import ASSIGNMENT
from tests.courses import SampleCourse
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    DOWNLOAD_NAMES,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    store_scores,
)

#: In UTC. The due date is 22:00 on the 5th.
SUBMISSION_TIMES = {
    "s0": "05 22:00:00",
    "s1": "05 22:10:00",
    "s2": "06 22:00:01",
    "s3": "30 00:00:00",
}


@pytest.fixture(scope="module")
def graded_root(tmp_path_factory):
    course = SampleCourse.create(tmp_path_factory.mktemp("late") / "course")
    for student_id, time in SUBMISSION_TIMES.items():
        course.write_file(f"submitted/{student_id}/hw/timestamp.txt", f"2027-03-{time} UTC")
    store_scores(course)
    return course.root


@pytest.fixture
def course(graded_root, tmp_path):
    return SampleCourse(shutil.copytree(graded_root, tmp_path / "course"))


def snapshot_files(course):
    return {path: path.is_file() and path.read_bytes() for path in course.root.rglob("*")}


def export_penalties(course, config):
    """Return the penalties exported under `config`, after checking that nbgrader has the same."""
    course.write_config(config)
    exported = [float(row["late_penalty"]) for row in export_table(course).values()]
    with course.open_gradebook() as gradebook:
        stored = [
            gradebook.find_submission("hw", student_id).late_submission_penalty
            for student_id in SUBMISSION_TIMES
        ]
    assert exported == pytest.approx(stored)
    return exported


@pytest.mark.slow
def test_penalty_follows_settings_and_manual_scores(course):
    assert export_penalties(course, DEADLINE_CONFIG) == [0, 0.7, 1.4, 7]
    assert (
        "Late by 10 min (due Fri 5 Mar 2027 17:00 America/New_York)"
        in export_table(course)["s1"]["notes"]
    )
    assert export_table(course, "--auto-only")["s1"]["total"] == "4.5"
    course.set_manual_grade("s2", "why", 0)
    assert export_penalties(course, DEADLINE_CONFIG + "c.Deadlines.grace_minutes = 10") == [
        0,
        0,
        1,
        7,
    ]
    assert export_penalties(course, DEADLINE_CONFIG.replace("05 17:00", "06")) == [0, 0, 0, 7]
    assert export_penalties(course, "") == [0, 0, 0, 0]


def test_compute_grades_applies_penalties_without_writing(course):
    course.write_config(DEADLINE_CONFIG + "c.Deadlines.extensions = {'hw': {'s2': 1}}")
    before = snapshot_files(course)
    assert [grade.late_penalty for grade in compute_grades(course.assignment)] == [0, 0.7, 0.7, 7]
    assert get_deadline_terms(course.assignment).percent_per_day == 10
    assert snapshot_files(course) == before


@pytest.mark.parametrize("gradebook_state", ["none", "empty", "nbgrader's own"])
def test_compute_grades_creates_no_gradebook_or_table(in_kernel_course, gradebook_state):
    in_kernel_course.submit(s1={})
    if gradebook_state == "empty":
        in_kernel_course.write_file("gradebook.db", "")
    elif gradebook_state == "nbgrader's own":
        engine = sa.create_engine(in_kernel_course.assignment.course.coursedir.db_url)
        with engine.begin() as db:
            api.Base.metadata.create_all(db)
            db.execute(
                ASSIGNMENT.insert().values(
                    name="hw", duedate=datetime(2027, 3, 5, 22), course_id="test"
                )
            )
        engine.dispose()
    before = snapshot_files(in_kernel_course)
    [grade] = compute_grades(in_kernel_course.assignment)
    assert (grade.status, grade.max_total) == ("review", 7)
    assert snapshot_files(in_kernel_course) == before


@pytest.mark.slow
def test_removing_an_extension_restores_the_penalty(course):
    extensions = "c.Deadlines.extensions = {'hw': {'S1': '1 hour', 's2': 1, 's3': '29 March 2027'}}"
    assert export_penalties(course, DEADLINE_CONFIG + extensions) == [0, 0, 0.7, 0]
    assert export_penalties(course, DEADLINE_CONFIG) == [0, 0.7, 1.4, 7]


@pytest.mark.slow
def test_gradebook_edits_override_settings_and_survive(course):
    export_penalties(course, DEADLINE_CONFIG)
    with course.open_gradebook() as gradebook:
        gradebook.find_submission("hw", "s3").extension = timedelta(days=30)
        gradebook.update_or_create_assignment("hw", duedate="2027-03-06 00:00:00 UTC")
    assert export_penalties(course, DEADLINE_CONFIG) == [0, 0, 0.7, 0]
    assert "changed in the gradebook" in formatting.format_deadline_terms(
        get_deadline_terms(course.assignment)
    )
    assert (
        export_penalties(course, DEADLINE_CONFIG + "c.Deadlines.extensions = {'hw': {'s3': 0}}")[3]
        == 7
    )
    assert export_penalties(course, "c.Deadlines.percent_per_day = 10") == [0, 0, 0.7, 0]


@pytest.mark.slow
def test_nbgrader_late_plugins_set_the_penalty(course):
    with course.open_gradebook() as gradebook:
        gradebook.update_or_create_assignment("hw", duedate="2027-03-05 22:00:00 UTC")
    assert export_penalties(course, "c.LateSubmissionPlugin.penalty_method = 'zero'") == [
        0,
        7,
        7,
        7,
    ]
    hourly = """
        from nbgrader.plugins import BasePlugin
        class Hourly(BasePlugin):
            def late_submission_penalty(self, student_id, score, total_seconds_late):
                return total_seconds_late / 6000
        c.AssignLatePenalties.plugin_class = Hourly
    """
    assert export_penalties(course, hourly) == [0, 0.1, 7, 7]


@pytest.mark.slow
def test_day_of_25_hours_counts_as_one(in_kernel_course):
    in_kernel_course.write_file("submitted/s1/hw/timestamp.txt", "2027-11-07 21:30:00 UTC")
    store_scores(in_kernel_course)
    in_kernel_course.write_config(DEADLINE_CONFIG.replace("03-05", "11-06"))
    assert export_table(in_kernel_course)["s1"]["late_penalty"] == "0.7"


@pytest.mark.slow
def test_timezone_set_after_grading_applies_to_lms_times(in_kernel_course):
    import_download(in_kernel_course, DOWNLOAD_NAMES["blackboard"], make_sheet("blackboard"))
    store_scores(in_kernel_course)
    in_kernel_course.write_config(DEADLINE_CONFIG)
    assert [row["total"] for row in export_table(in_kernel_course).values()] == [
        "7",
        "6.3",
        "7",
        "",
    ]


@pytest.mark.slow
def test_moodle_worksheet_imported_after_grading_sets_times(in_kernel_course):
    in_kernel_course.write_config(DEADLINE_CONFIG)
    import_download(in_kernel_course, DOWNLOAD_NAMES["moodle"])
    store_scores(in_kernel_course)
    assert "not known" in export_table(in_kernel_course)["student_b_72"]["notes"]
    import_download(in_kernel_course, DOWNLOAD_NAMES["moodle"], make_sheet("moodle"))
    assert export_table(in_kernel_course)["student_b_72"]["total"] == "6.3"


def test_deadline_terms_show_the_parsed_due_date(in_kernel_course):
    assert get_deadline_terms(in_kernel_course.assignment) is None
    in_kernel_course.write_config(
        DEADLINE_CONFIG.replace("2027-03-05 17:00", "March 5th 2027, 5pm EST")
    )
    assert formatting.format_deadline_terms(
        get_deadline_terms(in_kernel_course.assignment)
    ).startswith("Due Fri 5 Mar 2027 17:00 America/")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("due = {'hw': '05/03/2027'}", "day and month"),
        ("due = {'hw': '5 March'}", "year"),
        ("due = {'hw': '2027-03-05 17:00 CET'}", "zone CET is not certain"),
        ("due = {'hw1': '2027-03-05'}", "Did you mean hw"),
        ("due = {}; c.Deadlines.extensions = {'hw': {'s1': 1}}", "no due date"),
        ("timezone = ''", "no time zone"),
        ("timezone = 'EST'", "region and a city"),
        ("percent_per_day = 101", "bad setting"),
        ("percent_per_day = {'hw': 101}", "bad setting"),
        ("percent_per_day = {'hw1': 5}; c.Deadlines.cutoff = {'hw1': 1}", "Did you mean hw"),
        ("cutoff = 'soon'", "c.Deadlines.cutoff is 'soon'"),
        ("allowances = 'gone.csv'", "no such file"),
        ("grace = 5", "does not exist"),
    ],
)
@pytest.mark.slow
def test_invalid_setting_is_rejected(in_kernel_course, line, reason):
    in_kernel_course.write_config(f"{DEADLINE_CONFIG}c.Deadlines.{line}")
    assert reason in invoke_cli(in_kernel_course, "export", "hw", exit_code=2).stderr


@pytest.mark.parametrize(("unknown_id", "suggested_id"), [("s01", "s1"), ("z3", "s3")])
@pytest.mark.slow
def test_extension_for_unknown_id_is_rejected_only_if_someone_is_late(
    course, unknown_id, suggested_id
):
    extension = f"c.Deadlines.extensions = {{'hw': {{'{unknown_id}': 1}}}}"
    course.write_config(DEADLINE_CONFIG + extension)
    assert (
        f"Did you mean '{suggested_id}'" in invoke_cli(course, "export", "hw", exit_code=2).stderr
    )
    assert export_penalties(course, DEADLINE_CONFIG.replace("03-05", "04-05") + extension) == [
        0,
        0,
        0,
        0,
    ]


@pytest.mark.slow
def test_extension_for_student_without_submission_is_accepted(course):
    with course.open_gradebook() as gradebook:
        gradebook.add_student("s9")
    course.write_config(DEADLINE_CONFIG + "c.Deadlines.extensions = {'hw': {'s9': 1}}")
    assert export_table(course)["s1"]["late_penalty"] == "0.7"


def test_sync_grades_resolves_lateness_once_and_equals_compute_grades(course, monkeypatch):
    course.write_config(DEADLINE_CONFIG)
    spy = Mock(wraps=lateness.compute_timing)
    monkeypatch.setattr(lateness, "compute_timing", spy)
    assignment = course.assignment
    grades = sync_grades(assignment)
    assert spy.call_count == 1
    assert [grade.late_penalty for grade in grades] == [0, 0.7, 1.4, 7]
    assert grades == compute_grades(assignment)


def test_new_late_rule_needs_only_compute_penalty_and_is_clamped(course, monkeypatch):
    class HourlyRule(LateRule):
        def compute_penalty(self, student_id, score, late):
            return (late.submitted_at - late.deadline) // timedelta(hours=1) - 1

    course.write_config(DEADLINE_CONFIG)
    monkeypatch.setattr(lateness, "select_late_rule", lambda assignment: HourlyRule())
    assert [grade.late_penalty for grade in compute_grades(course.assignment)] == [0, 0, 7, 7]
