"""A page in the Chromium that is on PATH, and a marking desk to open in it."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.markers import DeskServer, open_markers
from tests.courses import SampleCourse
from tests.desk import support

PREFIX = "/user/ta1/"
EXTENSIONS = ("autograder.desk", "nbgrader.server_extensions.formgrader")
#: The headless shell opens a page in a third of the full browser's CPU time.
BROWSER_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
OFFLINE_BROWSER_ARGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
#: Emulating a GPU in software costs more CPU time than the pages do.
_NO_GPU_ARGS = ["--disable-gpu", "--disable-software-rasterizer"]


# Playwright keeps an event loop running in this thread, so it must stop before other tests start.
@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, BROWSER_PROGRAMS)), None)
    if executable is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=[*OFFLINE_BROWSER_ARGS, *_NO_GPU_ARGS]
        )


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        yield context.new_page()


@pytest.fixture(scope="session")
def graded_course(tmp_path_factory):
    """Read-only: each module serves a copy."""
    return support.get_graded_course(tmp_path_factory)


@pytest.fixture(scope="module")
def running_server(browser, graded_course, tmp_path_factory):
    home = tmp_path_factory.mktemp("desk")
    course = SampleCourse(shutil.copytree(graded_course.root, home / "course"))
    course.write_config(f"c.Exchange.root = {str(home / 'exchange')!r}")
    options = [f"--ServerApp.base_url={PREFIX}"]
    options += [f"--ServerApp.jpserver_extensions={name}=True" for name in EXTENSIONS]
    with support.run_desk_server(course, home, *options) as (_, url, token):
        yield DeskServer(course, url, token)


@pytest.fixture
def server(running_server, graded_course):
    """The module's server, with its gradebook reset to have no manual grades."""
    root = running_server.course.root
    fresh_copy = shutil.copy(graded_course.root / "gradebook.db", root / "fresh.db")
    fresh_copy.replace(root / "gradebook.db")
    return running_server


@pytest.fixture
def open_marker(browser, server):
    with open_markers(browser, server) as open_marker_browser:
        yield open_marker_browser
