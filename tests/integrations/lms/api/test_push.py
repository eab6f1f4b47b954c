"""`autograder push` against the fake Canvas and Moodle."""

import contextlib
from datetime import timedelta
from functools import partial

import pytest
from click.testing import CliRunner

from autograder.cli import main
from autograder.desk import lms_tasks
from autograder.errors import UserError
from autograder.integrations.lms.api import planning, posting
from autograder.integrations.lms.api.connection import ignore_progress, open_connection
from tests.integrations.lms.api.fake_site import DISCONNECT, DUE_AT, LATE, Reply
from tests.integrations.lms.api.support import (
    ALWAYS,
    canvas_only,
    get_grades,
    moodle_only,
    pull_and_score,
    run_pull,
    run_push,
    submit_notebooks,
)
from tests.integrations.lms.helpers import DEADLINE_CONFIG, store_scores

pytestmark = pytest.mark.slow
EXCUSAL = "student,assignment,excused\n{},hw,yes\n"


def answer_prompt(course, answer):
    with contextlib.chdir(course.root):
        return CliRunner().invoke(main, ["push", "hw"], input=answer, catch_exceptions=False)


def test_push_asks_first_and_posts_nothing_twice(site, course):
    submit_notebooks(site, "s_a")
    submit_notebooks(site, "s_b", submitted_at=LATE)
    pull_and_score(course)
    declined = answer_prompt(course, "")
    assert "s_b      none       6.3        new page" in declined.output
    assert "Post 2 grades, and feedback for 2 students" in declined.output
    assert (declined.exit_code, site.count_requests(site.WRITE)) == (1, 0)

    assert answer_prompt(course, "y\n").exit_code == 0
    assert get_grades(site) == {"s_a": 7, "s_b": 6.3}
    [(name, page)] = site.get_feedback_files("s_b").items()
    assert name.endswith(".html")
    assert b"Student B" in page

    site.requests.clear()
    store_scores(course)  # a regrade with the same results
    assert "There is nothing to post." in run_push(course)
    assert site.count_requests(site.WRITE) == 0


@canvas_only
def test_a_regrade_replaces_our_grade_but_never_one_from_the_lms(site, course):
    submit_notebooks(site, "s_a", "s_b", "s_c")
    site.set_grade("s_c", 2)
    pull_and_score(course)
    assert "Left out s_c: someone set the grade to 2" in run_push(course, exit_code=1)
    site.set_grade("s_b", 6.5)
    store_scores(course, why=1)
    assert "Left out s_b: someone set the grade to 6.5" in run_push(course, exit_code=1)
    assert get_grades(site) == {"s_a": 6, "s_b": 6.5, "s_c": 2}
    site.set_grade("s_a", 7)  # back to a value that an earlier push had posted
    site.set_grade("s_c", None)
    run_push(course, exit_code=1)
    assert get_grades(site) == {"s_a": 7, "s_b": 6.5, "s_c": 6}


@moodle_only
def test_a_grade_that_changes_after_the_preview_is_kept(site, course):
    submit_notebooks(site, "s_a", "s_b")
    pull_and_score(course)
    with open_connection(course.assignment) as connection:
        plan = planning.plan_push(connection)
        site.set_grade("s_a", 3)
        result = posting.post_plan(connection, plan)
    assert list(result.failures) == ["s_a"]
    assert get_grades(site) == {"s_a": 3, "s_b": 7}


@canvas_only
def test_the_desk_posts_nothing_if_its_preview_is_outdated(site, course):
    submit_notebooks(site, "s_a")
    pull_and_score(course)
    run_task = partial(
        lms_tasks.run_push, course.assignment, ignore_progress, auto_only=False, scale=None
    )
    preview = run_task(confirmed_digest=None)["preview"]
    store_scores(course, why=1)
    with pytest.raises(UserError, match="changed since the preview"):
        run_task(confirmed_digest=preview["digest"])
    assert site.count_requests(site.WRITE) == 0


@canvas_only
def test_unfinished_grades_are_withheld_as_in_an_export(site, course):
    submit_notebooks(site, "s_a", "s_b", "s_c")
    run_pull(course)
    store_scores(course, why=None, s_b="error")
    submit_notebooks(site, "s_c", "s_d")
    output = run_push(course, exit_code=1)
    assert "Left out s_a: no mark yet for" in output
    assert "Left out s_b: error." in output
    assert output.count("has a submission that has not been pulled") == 2
    assert get_grades(site) == {}
    assert [login for login in site.students if site.get_feedback_files(login)] == ["s_a"]
    run_push(course, "--auto-only", exit_code=1)
    assert get_grades(site) == {"s_a": 5}


def test_a_late_penalty_is_never_applied_twice(site, course):
    site.late_deduction = 1
    submit_notebooks(site, "s_a", "s_b", submitted_at=LATE)
    pull_and_score(course)
    site.students["s_b"].due_at = DUE_AT + timedelta(days=1)  # granted after the pull
    assert "Left out s_a: lateness is already charged here" in run_push(course, exit_code=1)
    assert get_grades(site) == {"s_b": 7}
    course.write_config(site.config + DEADLINE_CONFIG + "c.Deadlines.slip_days = 1")
    assert "Left out s_a: lateness is already charged here" in run_push(course, exit_code=1)
    course.write_config(site.config)
    assert "own late policy applies: s_a." in run_push(course)
    assert "There is nothing to post." in run_push(course)


def test_a_partly_failed_push_is_completed_by_the_next(site, course):
    submit_notebooks(site, "s_a", "s_b", "s_c", "s_d")
    pull_and_score(course)
    site.add_fault(site.GRADE_WRITE.format(user_id=101), Reply(status=500), ALWAYS)
    site.add_fault(site.GRADE_WRITE.format(user_id=102), DISCONNECT, is_after_processing=True)
    site.add_fault(
        site.GRADE_WRITE.format(user_id=103),
        lambda _: setattr(site, "is_token_expired", True),
        is_after_processing=True,
    )
    output = run_push(course, exit_code=2)
    assert "Not posted as planned for s_a: 127.0.0.1 answered with HTTP status 500." in output
    assert "The push stopped with 2 students left." in output
    assert get_grades(site) == {"s_b": 7, "s_c": 7}

    site.clear_faults()
    site.is_token_expired = False
    store_scores(course, why=1)  # the grade of s_c was never read back, but is still ours
    run_push(course)
    assert get_grades(site) == dict.fromkeys(site.students, 6)


def test_the_read_back_names_a_grade_that_the_lms_dropped(site, course):
    submit_notebooks(site, "s_a", "s_b")
    pull_and_score(course)
    site.add_fault(
        site.GRADE_WRITE.format(user_id=101),
        lambda _: site.set_grade("s_a", None) or Reply({"user_id": 101}),
        is_after_processing=True,
    )
    output = run_push(course, exit_code=1)
    assert "s_a: 7 was posted, but the grade in the LMS is none." in output
    assert "Posted and read back: 1 grade, and feedback for 1 student." in output


def test_an_early_page_posts_no_grade_and_does_not_disturb_a_push(site, course):
    submit_notebooks(site, "s_a")
    pull_and_score(course)
    with open_connection(course.assignment) as connection:
        assert posting.attach_page(connection, "s_a", "try-1.html", b"first", "Try 1")
        assert not posting.attach_page(connection, "s_a", "try-1.html", b"first", "Try 1")
        assert get_grades(site) == {}
        run_push(course)
        assert posting.attach_page(connection, "s_a", "try-2.html", b"second", "Try 2")
        with pytest.raises(UserError, match="Run `autograder pull` first"):
            posting.attach_page(connection, "s_z", "try-1.html", b"", "")
    assert get_grades(site) == {"s_a": 7}
    assert len(site.get_feedback_files("s_a")) == 3
    assert "There is nothing to post." in run_push(course)


@canvas_only
def test_another_maximum_needs_a_choice_of_scale(site, course):
    site.max_points = 100
    submit_notebooks(site, "s_a")
    run_pull(course)
    store_scores(course, why=1)
    site.set_grade("s_a", 0, grader_id=None)  # from Canvas's policy for missing work
    assert "Add --scale" in run_push(course, exit_code=2)
    run_push(course, "--scale")
    assert get_grades(site) == {"s_a": 85.7143}
    site.grading_type = "pass_fail"
    assert "'hw' is not graded in points" in run_push(course, exit_code=2)


@canvas_only
def test_a_comment_whose_response_is_lost_is_not_repeated(site, course):
    submit_notebooks(site, "s_a")
    pull_and_score(course)
    site.add_fault("text_comment", DISCONNECT, is_after_processing=True)
    run_push(course)
    assert len(site.grade_states["s_a"].comments) == 1
    for points in (1, 2):  # the last page equals the first, and must be the latest again
        store_scores(course, why=points)
        run_push(course)
    assert len(site.grade_states["s_a"].comments) == 3


@canvas_only
def test_canvas_excusals_and_students_who_cannot_be_graded(site, course):
    submit_notebooks(site, "s_a", "s_b", "s_c", "s_d")
    pull_and_score(course)
    course.write_file("allowances.csv", EXCUSAL.format("s_a"))
    site.students["s_b"].is_excused = True
    site.students["s_c"].is_assigned = False
    site.students["s_d"].is_locked = site.is_posted_manually = True
    output = run_push(course, exit_code=1)
    assert get_grades(site) == {"s_a": "excused", "s_b": "excused"}
    assert "Left out s_c: Canvas has not assigned this to them" in output
    assert "closed grading period" in output
    assert "until you post this assignment's grades in Canvas" in output


@canvas_only
def test_canvas_never_copies_a_grade_over_a_members_different_one(site, course):
    site.is_group_assignment = True
    site.add_student("s_e")
    for login, group in zip(site.students, ["One"] * 3 + ["Two"] * 2, strict=True):
        site.students[login].group = group
    submit_notebooks(site, "s_a", "s_d")
    pull_and_score(course)
    course.write_file("allowances.csv", EXCUSAL.format("s_c"))
    site.set_grade("s_e", 4)
    assert "Left out s_d: Canvas would copy the grade" in run_push(course, exit_code=1)
    assert get_grades(site) == {"s_a": 7, "s_b": 7, "s_c": "excused", "s_e": 4}
    assert site.count_requests("posted_grade") == 1
    store_scores(course, why=1)
    site.grades_individually = True
    run_push(course, exit_code=1)
    assert get_grades(site) == {"s_a": 6, "s_b": 6, "s_c": "excused", "s_d": 6, "s_e": 4}


@moodle_only
def test_moodle_keeps_a_markers_comment_and_files_and_replaces_our_page(site, course):
    submit_notebooks(site, "s_a", "s_b")
    [state] = site.grade_states["s_a"]
    state.comment, state.file_ids = "<p>See me.</p>", {"scans/1.txt": site.store_file(b"notes")}
    site.students["s_b"].is_locked = True
    pull_and_score(course)
    assert "Left out s_b: the grade is locked or overridden" in run_push(course, exit_code=1)
    first_files = site.get_feedback_files("s_a")
    store_scores(course, why=1)
    site.add_fault(r"upload\.php itemid=[1-9]", DISCONNECT, is_after_processing=True)
    run_push(course, exit_code=1)
    files = site.get_feedback_files("s_a")
    assert (len(files), files["scans/1.txt"], state.comment) == (2, b"notes", "<p>See me.</p>")
    assert files.keys() != first_files.keys()
    assert get_grades(site) == {"s_a": 6}


@moodle_only
def test_an_attempt_that_moodle_reopens_keeps_its_files_and_grade(site, course):
    site.reopens_automatically = True
    submit_notebooks(site, "s_a")
    pull_and_score(course)
    site.add_fault("save_grade", DISCONNECT, is_after_processing=True)
    run_push(course)
    assert len(site.grade_states["s_a"]) == 2
    assert "1 unchanged" in run_pull(course)
    assert "There is nothing to post." in run_push(course)


@moodle_only
def test_moodle_settings_that_would_lose_a_grade_or_a_page_are_named(site, course):
    submit_notebooks(site, "s_a", "s_b")
    pull_and_score(course)
    course.set_manual_grade("s_b", "why", 0)
    site.max_points = 6
    site.has_rubric = True
    assert "has a rubric" in run_push(course, exit_code=2)
    site.has_rubric = site.has_feedback_files = False
    site.add_fault("get_course_module", Reply({"cm": {"id": 31}}))  # as for a non-editing teacher
    assert "a teacher who can edit it" in run_push(course, exit_code=2)
    output = run_push(course, "--no-scale", exit_code=1)
    assert "turn on Feedback files" in output
    assert "Left out s_a: Moodle accepts only 0 to the maximum" in output
    assert get_grades(site) == {"s_b": 5}
