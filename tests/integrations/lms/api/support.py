"""Markers that select one fake LMS, and the two commands."""

import pytest

from tests.integrations.lms.api.fake_canvas import FakeCanvas
from tests.integrations.lms.api.fake_moodle import FakeMoodle
from tests.integrations.lms.helpers import invoke_cli, store_scores

canvas_only = pytest.mark.parametrize("site", [FakeCanvas], indirect=True)
moodle_only = pytest.mark.parametrize("site", [FakeMoodle], indirect=True)
ALWAYS = float("inf")


def run_pull(course, *options, exit_code=0):
    return invoke_cli(course, "pull", "hw", *options, exit_code=exit_code).output


def run_push(course, *options, exit_code=0):
    return invoke_cli(course, "push", "hw", "--yes", *options, exit_code=exit_code).output


def submit_notebooks(site, *logins, submitted_at=None):
    """Submit a file that contains the student's login, for each of `logins`."""
    for login in logins:
        site.submit(login, {"hw.ipynb": login.encode()}, submitted_at)


def pull_and_score(course, **statuses):
    """Pull, and give each submission 7 points without running it; see `store_scores`."""
    run_pull(course)
    store_scores(course, **statuses)


def get_grades(site):
    """Return the LMS's grades by login, without the students who have none."""
    grades = {login: site.get_grade(login) for login in site.students}
    return {login: grade for login, grade in grades.items() if grade is not None}
