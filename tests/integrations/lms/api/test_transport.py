"""Retries, limits, and where the token is sent. Each other host is a second loopback server."""

import contextlib
import logging

import pytest

from autograder.errors import UserError
from autograder.integrations.lms.api import transport
from autograder.integrations.lms.api.canvas import CanvasApi
from autograder.integrations.lms.api.interface import RemoteFile
from autograder.integrations.lms.api.moodle import MoodleApi
from autograder.integrations.lms.api.settings import SiteAddress, parse_course_url
from autograder.integrations.lms.api.transport import BatchFailures, HttpRequest, SiteClient
from tests.integrations.lms.api.fake_canvas import THROTTLED, FakeCanvas
from tests.integrations.lms.api.fake_site import (
    DISCONNECT,
    HANG,
    LoopbackServer,
    Reply,
    make_redirect,
)
from tests.integrations.lms.api.support import ALWAYS, canvas_only, moodle_only

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("retry_delays")]


@contextlib.contextmanager
def open_api(site, timeout=60):
    client = SiteClient(parse_course_url(site.course_url), site.token, timeout)
    with contextlib.closing(client):
        yield (CanvasApi if isinstance(site, FakeCanvas) else MoodleApi)(client)


@pytest.fixture
def api(site):
    with open_api(site) as api:
        yield api


@pytest.fixture
def other_host(site):
    with LoopbackServer(lambda _: Reply(b"data")) as server:
        yield server
    assert not any(site.token in request.raw_text for request in server.requests)


def test_throttling_and_outages_are_retried_with_growing_delays(site, api, retry_delays):
    too_many_requests = Reply(b"", 429, {"Retry-After": "3600"})
    for reply in (THROTTLED, too_many_requests, DISCONNECT, Reply(status=502)):
        site.add_fault("", reply)
    assert [assignment.title for assignment in api.list_assignments()] == ["Quiz", "hw"]
    assert retry_delays == [1, 60, 4, 8]


@canvas_only
def test_a_silent_server_times_out(site):
    site.add_fault("", HANG, ALWAYS)
    with open_api(site, timeout=0.01) as api, pytest.raises(UserError, match=r"LmsSite\.timeout"):
        api.list_assignments()


@canvas_only
def test_a_request_that_is_not_idempotent_is_repeated_only_after_throttling(site, api):
    site.add_fault("", THROTTLED)
    site.add_fault("", Reply(status=504))
    with pytest.raises(UserError, match="status 504"):
        api.client.send_request(HttpRequest("PUT", f"{site.url}/comment", is_idempotent=False))
    assert len(site.requests) == 2


@canvas_only
def test_a_batch_stops_after_three_outages_in_a_row(site, api):
    failures = BatchFailures()
    for name, is_down in enumerate([True, True, False, True, True, True]):
        assert not failures.stop_reason
        site.add_fault("", Reply(status=503), transport.MAX_TRIES * is_down)
        with failures.capture_errors(str(name)):
            api.list_assignments()
    assert "several students in a row" in failures.stop_reason
    assert list(failures.reasons) == ["0", "1", "3", "4", "5"]


@pytest.mark.parametrize(
    ("reply", "expected_message"),
    [
        (Reply(b"<html>Log in</html>"), "did not answer as"),
        (Reply([{"id": "text"}]), "did not answer as"),
        (Reply(b"[" * 100_000), "did not answer as"),
        (Reply({"errors": "missing"}, 404), "HTTP status 404"),
        (Reply(b" " * 200_001), "response is larger than"),
    ],
)
def test_an_unusable_response_gives_a_message(site, api, monkeypatch, reply, expected_message):
    monkeypatch.setattr(transport, "MAX_RESPONSE_BYTES", 200_000)
    site.add_fault("", reply)
    with pytest.raises(UserError, match=expected_message):
        api.list_assignments()


def test_an_api_request_is_never_redirected(site, api, other_host):
    site.add_fault("", make_redirect(f"{other_host.url}/login", 307))
    with pytest.raises(UserError, match="was not followed"):
        api.list_assignments()
    assert other_host.requests == []


def test_a_file_on_another_host_is_downloaded_without_the_token(site, api, other_host):
    site.add_fault("", make_redirect(f"{other_host.url}/redirected", 307))
    for url in (f"{api.client.site.url}/file", f"{other_host.url}/linked"):
        assert api.read_file(RemoteFile("hw.ipynb", 4, url)) == b"data"
    assert [request.path for request in other_host.requests] == ["/redirected", "/linked"]
    assert site.token in site.requests[0].raw_text


@canvas_only
def test_a_link_to_the_next_page_must_stay_on_the_site_and_end(site, api, other_host):
    site.add_fault("", Reply([], headers={"Link": f'<{other_host.url}/2>; rel="next"'}))
    with pytest.raises(UserError, match="next page on another site"):
        api.list_assignments()
    assert other_host.requests == []
    site.add_fault("", Reply([], headers={"Link": f'<{site.url}/2>; rel="next"'}), ALWAYS)
    with pytest.raises(UserError, match="pages do not end"):
        api.list_assignments()


def test_a_server_that_echoes_the_token_gets_it_into_no_error_or_log(site, api, caplog):
    caplog.set_level(logging.DEBUG)
    echo = {"errorcode": "invalidparameter", "message": f"Bad token {site.token}"}
    site.add_fault("", Reply(echo, 500))
    site.add_fault("", Reply(echo, 400))
    with pytest.raises(UserError, match=r"Bad token \[token\]") as error:
        api.list_assignments()
    assert "HTTP Request" in caplog.text
    assert site.token not in caplog.text + str(error.getrepr(style="short"))
    assert not any(site.token in request.raw_text.splitlines()[0] for request in site.requests)


@moodle_only
def test_a_students_file_that_looks_like_an_error_is_a_file(site, api):
    contents = b'{"errorcode": "invalidtoken"}'
    site.add_fault("", Reply(contents))
    file = RemoteFile("hw.ipynb", len(contents), f"{api.client.site.url}/file")
    assert api.read_file(file) == contents


def test_only_urls_below_the_sites_root_belong_to_it():
    root = "https://lms.example.edu/moodle"
    with contextlib.closing(SiteClient(SiteAddress("Moodle", root, 5), "token", 1)) as client:
        assert client.is_site_url("https://LMS.example.edu:443/moodle/file")
        other_urls = [
            "http://lms.example.edu/moodle/file",
            "https://lms.example.edu:8443/moodle/file",
            "https://lms.example.edu.example.com/moodle/file",
            "https://lms.example.edu@example.com/moodle/file",
            "https://lms.example.edu/moodle-copy/file",
            "https://lms.example.edu/moodle/../~student/file",
            "https://lms.example.edu/moodle/%2e%2e/~student/file",
        ]
        assert list(filter(client.is_site_url, other_urls)) == []
