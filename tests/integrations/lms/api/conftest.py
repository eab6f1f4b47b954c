"""A fake Canvas or Moodle, and a course that is connected to it."""

import pytest

from autograder.course import lms_token
from autograder.integrations.lms.api import transport
from tests.courses import SampleCourse
from tests.integrations.lms.api.fake_canvas import FakeCanvas
from tests.integrations.lms.api.fake_moodle import FakeMoodle
from tests.integrations.lms.helpers import DEADLINE_CONFIG


@pytest.fixture(params=[FakeCanvas, FakeMoodle])
def site(request):
    """Each fake in turn, with the students s_a to s_d."""
    with request.param() as site:
        for letter in "abcd":
            site.add_student(f"s_{letter}")
        yield site


@pytest.fixture
def retry_delays(monkeypatch):
    """The seconds that each retry would have waited."""
    delays = []
    monkeypatch.setattr(transport, "sleep_before_retry", delays.append)
    return delays


@pytest.fixture(autouse=True)
def forget_token(monkeypatch):
    monkeypatch.setattr(lms_token, "_removed_variables", {})


@pytest.fixture
def course(site, tmp_path, monkeypatch, retry_delays):
    monkeypatch.setenv(lms_token.TOKEN_VARIABLE, site.token)
    return SampleCourse.create(tmp_path, config=site.config + DEADLINE_CONFIG)
