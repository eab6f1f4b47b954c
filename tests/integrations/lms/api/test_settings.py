"""The site's address, where the token comes from, and that it reaches nothing else."""

import os
import zipfile

import keyring
import pytest

from autograder.course.lms_token import TOKEN_VARIABLE
from autograder.errors import UserError
from autograder.integrations.lms.api.settings import SiteAddress, parse_course_url, read_token
from tests.courses import IN_KERNEL_ANSWERS
from tests.integrations.lms.api.support import canvas_only, get_grades
from tests.integrations.lms.helpers import invoke_cli

SITE_URL = "https://lms.example.edu"


def test_a_course_url_gives_the_system_the_site_and_the_course():
    canvas = parse_course_url("https://LMS.example.edu/courses/12/assignments")
    assert canvas == SiteAddress("Canvas", SITE_URL, 12)
    moodle = parse_course_url(f"{SITE_URL}/2027/course/view.php?id=34#section-1")
    assert moodle == SiteAddress("Moodle", f"{SITE_URL}/2027", 34)


@pytest.mark.parametrize(
    ("course_url", "expected_message"),
    [
        ("", "Set c.LmsSite.course_url"),
        ("http://lms.example.edu/courses/12", "must start with https"),
        ("lms.example.edu/courses/12", "home page"),
        (SITE_URL, "home page"),
        (f"{SITE_URL}:port/courses/12", "home page"),
        (f"{SITE_URL}/course/view.php?name=ML", "home page"),
        ("https://user:password@lms.example.edu/courses/12", "home page"),
    ],
)
def test_an_unusable_course_url_is_refused(course_url, expected_message):
    with pytest.raises(UserError, match=expected_message):
        parse_course_url(course_url)


def test_the_token_comes_from_the_environment_or_else_the_sites_keyring_entry(monkeypatch):
    entries = {("autograder", SITE_URL): "from-keyring"}
    monkeypatch.setattr(keyring, "get_password", lambda *key: entries.get(key))
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert read_token(SITE_URL) == "from-keyring"
    with pytest.raises(UserError, match=r"keyring set autograder https://other\.example\.edu"):
        read_token("https://other.example.edu")
    monkeypatch.setenv(TOKEN_VARIABLE, "from-environment\n")
    assert read_token(SITE_URL) == "from-environment"
    monkeypatch.setenv(TOKEN_VARIABLE, "first-line\nsecond-line")
    with pytest.raises(UserError, match="Copy it again") as error:
        read_token(SITE_URL)
    assert "line" not in str(error.value)


def test_a_machine_without_a_keyring_is_told_to_use_the_environment(monkeypatch):
    def fail_to_read(*_):
        raise keyring.errors.NoKeyringError

    monkeypatch.setattr(keyring, "get_password", fail_to_read)
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    with pytest.raises(UserError, match=r"\(NoKeyringError\)\. Set AUTOGRADER_LMS_TOKEN"):
        read_token(SITE_URL)


@pytest.mark.slow
@canvas_only
def test_the_token_reaches_no_kernel_output_or_file_on_the_way_from_pull_to_push(
    site, course, monkeypatch
):
    # The kernel's variables are in the spec that Dask workers and Gradescope receive.
    course.write_config(site.config + f"c.Autograder.environment = [{TOKEN_VARIABLE!r}, 'SHARED']")
    print_variables = "\nimport os\nprint(dict(os.environ))"
    answers = IN_KERNEL_ANSWERS | {"double": IN_KERNEL_ANSWERS["double"] + print_variables}
    site.submit("s_a", {"hw.ipynb": course.assignment.source_notebooks[0].fill_answers(answers)})
    assert TOKEN_VARIABLE not in os.environ

    monkeypatch.setenv("SHARED", "shared-value")
    commands = ["pull hw", "grade hw --jobs 1", "push hw --yes", "gradescope hw --output b.zip"]
    outputs = []
    for command in commands:
        monkeypatch.setenv(TOKEN_VARIABLE, site.token)
        if command.startswith("grade "):  # it forks, so it cannot run beside the server's threads
            process = course.run_cli(*command.split())
            outputs.append(process.stdout + process.stderr)
        else:
            outputs.append(invoke_cli(course, *command.split()).output)
    assert get_grades(site) == {"s_a": 5}
    assert "shared-value" in (course.root / "autograded/s_a/hw/hw.ipynb").read_text()

    contents = [output.encode() for output in outputs]
    contents += [path.read_bytes() for path in course.root.rglob("*") if path.is_file()]
    contents += [request.raw_text.encode() for request in site.file_host.requests]
    with zipfile.ZipFile(course.root / "b.zip") as bundle:
        contents += map(bundle.read, bundle.namelist())
    assert not any(site.token.encode() in item for item in contents)
