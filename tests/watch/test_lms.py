"""Tries and delivery through the fake Canvas and Moodle, without kernels."""

import pytest

from autograder.batch.watch.loop import Watcher, WatchOptions
from autograder.errors import UserError
from autograder.integrations.lms import watch_transport
from autograder.integrations.lms.watch_transport import LmsTransport
from tests.builders import store_results
from tests.integrations.lms.api.fake_canvas import FakeCanvas
from tests.integrations.lms.helpers import invoke_cli
from tests.watch.exchange import extract_text

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("graded_submissions")]


def submit_version(site, course, student_id, version):
    [notebook] = course.assignment.source_notebooks
    answers = {"double": f"def double(x):\n    return {version}"}
    site.submit(student_id, {"hw.ipynb": notebook.fill_answers(answers)})


def run_pass(course):
    Watcher(lambda: course.assignment, LmsTransport, WatchOptions(1), lambda line: None).run_once()


def read_pages(site, student_id):
    return [extract_text(page) for page in site.get_feedback_files(student_id).values()]


def test_each_pulled_attempt_gets_one_page_and_no_grade(site, course, monkeypatch):
    def attach_and_fail(*arguments):
        attach_page(*arguments)
        raise UserError("The response was lost.")

    attach_page = watch_transport.attach_page
    for version in (1, 2):
        submit_version(site, course, "s_a", version)
    with monkeypatch.context() as patch:
        patch.setattr(watch_transport, "attach_page", attach_and_fail)
        with pytest.raises(UserError, match="pass is incomplete"):
            run_pass(course)
    run_pass(course)
    [first_page] = read_pages(site, "s_a")
    assert "try 1 of 1" in first_page and "SCORES" in first_page

    submit_version(site, course, "s_a", 3)
    run_pass(course)
    [later_page] = set(read_pages(site, "s_a")) - {first_page}
    assert "used every try" in later_page and "SCORES" not in later_page
    assert len(read_pages(site, "s_a")) == 2 and site.get_grade("s_a") is None


def test_group_is_graded_once_and_every_member_gets_the_page(site, course, graded_submissions):
    site.is_group_assignment = True
    for login in ("s_e", "s_f"):
        site.add_student(login, group="team")
    for version, login in enumerate(["s_f", "s_e"]):
        submit_version(site, course, login, version)
        run_pass(course)

    assert len(graded_submissions) == 2
    for login in ("s_e", "s_f"):
        assert sorted("SCORES" in page for page in read_pages(site, login)) == [False, True]
    assert not read_pages(site, "s_a")


def test_push_follows_an_early_page_and_ends_them(site, course):
    submit_version(site, course, "s_a", 1)
    run_pass(course)
    store_results(course, manual_scores={"why": 2})
    invoke_cli(course, "push", "hw", "--yes")
    submit_version(site, course, "s_a", 2)
    run_pass(course)

    assert site.get_grade("s_a") == 7
    assert sorted("Early feedback" in page for page in read_pages(site, "s_a")) == [False, True]


@pytest.mark.parametrize("site", [FakeCanvas], indirect=True)
def test_manual_posting_policy_is_refused_by_the_command(site, course):
    site.is_posted_manually = True
    result = invoke_cli(course, "watch", "hw", "--tries=1", "--once", exit_code=2)
    assert "manual posting policy" in result.output
