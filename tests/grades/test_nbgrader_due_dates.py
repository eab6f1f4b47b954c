"""Due dates entered in nbgrader's own tools are parsed like `c.Deadlines.due`."""

import json
from datetime import datetime
from urllib.request import Request, urlopen

import pytest
from nbgrader.apps.dbapp import DbAssignmentAddApp

from autograder.storage.database import Gradebook
from tests.browser.test_jupyterlab import serve_lab

pytestmark = pytest.mark.slow


@pytest.fixture
def course(in_kernel_course):
    """A course in New York whose gradebook exists, since nbgrader takes seconds to create one."""
    in_kernel_course.write_config('c.Deadlines.timezone = "America/New_York"')
    with Gradebook(in_kernel_course.assignment.course):
        return in_kernel_course


@pytest.mark.parametrize("raw_value", ["2027-03-05 17:00", "2027-03-05 17:00 UTC-5"])
def test_db_assignment_add_uses_the_course_timezone(course, raw_value):
    opened = course.assignment.course
    app = DbAssignmentAddApp(config=opened.config, duedate=raw_value, extra_args=["hw"])
    app.coursedir = opened.coursedir
    app.start()
    with course.open_gradebook() as gradebook:
        assert gradebook.find_assignment("hw").duedate == datetime(2027, 3, 5, 22)


def test_formgrader_dialog_saves_utc_or_shows_the_error(course, tmp_path):
    with serve_lab(course, tmp_path / "home") as lab_url:
        base_url, token = lab_url.split("lab?token=")

        def save_due_date(zone, time="17:00"):
            fields = {"duedate_notimezone": f"2027-03-05T{time}", "duedate_timezone": zone}
            url = f"{base_url}formgrader/api/assignment/hw?token={token}"
            with urlopen(Request(url, json.dumps(fields).encode(), method="PUT")) as reply:
                return json.load(reply)

        for minute, zone in enumerate(["UTC-5", "EST", "America/New_York", "", None, "-0500"]):
            assert save_due_date(zone, f"17:0{minute}")["duedate"] == f"2027-03-05T22:0{minute}:00"
        rejection = save_due_date("CET")
    assert rejection["duedate"] == "2027-03-05T22:05:00"
    assert (
        "Not saved" in rejection["display_duedate"] and "zone CET" in rejection["display_duedate"]
    )
