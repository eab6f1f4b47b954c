"""`autograder pull` against the fake Canvas and Moodle."""

import json
import shutil
import zipfile
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograder.integrations.lms.api.connection import open_connection
from autograder.integrations.lms.api.pulling import pull_submissions, sanitize_path
from autograder.submission import loading
from tests.integrations.lms.api.fake_site import DUE_AT, LATE, ON_TIME, Reply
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
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    read_submitted,
    store_scores,
)

pytestmark = pytest.mark.slow


def get_totals(course):
    return {student_id: row["total"] for student_id, row in export_table(course).items()}


def read_notebooks(course):
    return {name: files.get("hw.ipynb") for name, files in read_submitted(course).items()}


def test_only_new_attempts_are_downloaded_and_each_has_its_own_deadline(site, course):
    submit_notebooks(site, "s_a")
    submit_notebooks(site, "s_b", "s_c", submitted_at=LATE)
    site.students["s_c"].due_at = DUE_AT + timedelta(days=1)
    output = run_pull(course)
    assert "3 new" in output
    assert "Nothing from 1 on the roster: s_d." in output
    assert read_submitted(course)["s_a"] == {
        "hw.ipynb": "s_a",
        "timestamp.txt": "2027-03-05 16:59:37 UTC",
    }
    store_scores(course)
    assert get_totals(course) == {"s_a": "7", "s_b": "6.3", "s_c": "7", "s_d": ""}

    course.write_file("submitted/s_b/hw/hw.ipynb", "corrected by staff")
    site.submit("s_a", {"hw.ipynb": b"second"})
    shutil.rmtree(course.root / "submitted/s_c")
    site.students["s_c"].due_at = None
    site.requests.clear()
    assert "1 new, 1 replaced, 1 unchanged" in run_pull(course)
    assert site.count_requests(site.DOWNLOAD) == 2
    assert read_notebooks(course) == {"s_a": "second", "s_b": "corrected by staff", "s_c": "s_c"}
    assert get_totals(course)["s_c"] == "6.3"


def test_a_group_is_downloaded_once_and_shares_the_latest_deadline(site, course):
    site.is_group_assignment = True
    for login, group in zip(site.students, ["One", "One", "Two", "Two"], strict=True):
        site.students[login].group = group
    site.students["s_b"].due_at = DUE_AT + timedelta(days=1)
    submit_notebooks(site, "s_a", "s_d", submitted_at=LATE)
    pull_and_score(course)
    assert site.count_requests(site.DOWNLOAD) == 2
    assert get_totals(course) == {"s_a": "7", "s_b": "7", "s_c": "6.3", "s_d": "6.3"}


def test_attempt_ids_change_only_with_a_submission(site, course):
    submit_notebooks(site, "s_a", "s_b")
    with open_connection(course.assignment) as connection:
        first = pull_submissions(connection, only_new=True)
        second = pull_submissions(connection, only_new=True)
        submit_notebooks(site, "s_a")
        third = pull_submissions(connection, only_new=True)
    assert second.imported is None
    assert second.attempt_ids == first.attempt_ids
    assert third.attempt_ids["s_a"] != first.attempt_ids["s_a"]
    assert third.attempt_ids["s_b"] == first.attempt_ids["s_b"]


def test_unusable_submissions_need_review_and_stay_in_their_directory(site, course, monkeypatch):
    monkeypatch.setattr(loading, "MAX_SUBMISSION_BYTES", 100)
    site.submit("s_a", {"hw.ipynb": b"x" * 101})
    site.submit("s_b", {}, text="I sent it by mail.")
    site.submit("s_c", {"../../hw.ipynb": b"inside", "timestamp.txt": b"2000"})
    assert "the attempt is larger than" in run_pull(course, exit_code=1)
    submitted = read_submitted(course)
    assert site.count_requests(site.DOWNLOAD) == 2
    assert list(submitted["s_a"]) == ["not-imported.txt"]
    assert "I sent it by mail." in submitted["s_b"].values()
    assert submitted["s_c"].keys() == {"hw.ipynb", "student-timestamp.txt", "timestamp.txt"}


@given(st.text(alphabet="/\\.a\0\n "))
@settings(derandomize=True, max_examples=100)
def test_a_sanitized_path_is_relative_and_has_no_parent_reference(raw_path):
    path = sanitize_path(raw_path)
    assert {"", ".", ".."}.isdisjoint(path.split("/"))
    assert {"\0", "\\", "\n"}.isdisjoint(path)


@canvas_only
def test_a_failed_download_is_named_and_the_next_pull_repeats_only_that(site, course):
    submit_notebooks(site, "s_a", "s_b", "s_c")
    site.file_host.add_fault("/stored/9002", Reply(b"<html>Log in</html>"), ALWAYS)
    assert "Could not pull s_b: The download of 'hw.ipynb' has 19" in run_pull(course, exit_code=1)
    assert read_notebooks(course) == {"s_a": "s_a", "s_b": None, "s_c": "s_c"}
    site.file_host.clear_faults()
    site.requests.clear()
    run_pull(course)
    assert site.count_requests(site.DOWNLOAD) == 1
    assert read_submitted(course)["s_b"].keys() == {"hw.ipynb", "timestamp.txt"}


@canvas_only
def test_a_failed_download_into_a_deleted_directory_is_repeated(site, course):
    submit_notebooks(site, "s_a")
    run_pull(course)
    shutil.rmtree(course.root / "submitted/s_a")
    site.file_host.add_fault("/stored/9001", Reply(status=404))
    run_pull(course, exit_code=1)
    run_pull(course)
    assert read_notebooks(course) == {"s_a": "s_a"}


@moodle_only
def test_files_with_equal_times_are_distinguished_by_the_query_of_their_urls(site, course):
    site.has_slash_arguments, site.file_modified_at = False, 1_800_000_000
    submit_notebooks(site, "s_a", "s_b")
    run_pull(course)
    assert read_notebooks(course) == {"s_a": "s_a", "s_b": "s_b"}


@canvas_only
def test_a_replacement_for_an_oversized_attempt_can_be_pushed(site, course, monkeypatch):
    monkeypatch.setattr(loading, "MAX_SUBMISSION_BYTES", 100)
    oversized_files = {"hw.ipynb": b"x" * 101}
    site.submit("s_a", oversized_files, LATE)
    for login in ("s_b", "s_c"):
        submit_notebooks(site, login, submitted_at=ON_TIME.replace(year=2020))
    run_pull(course, exit_code=1)
    for login in ("s_b", "s_c"):
        site.submit(login, oversized_files, ON_TIME.replace(year=2021))
    course.write_file("submitted/s_a/hw/hw.ipynb", "copied by staff")
    import_download(course, {"s_b.ipynb": "imported by staff"})
    run_pull(course, exit_code=1)
    store_scores(course)
    run_push(course, exit_code=1)
    assert get_grades(site) == {"s_a": 6.3, "s_b": 7}  # s_c has only a superseded attempt


def test_a_token_that_expires_during_a_pull_keeps_what_was_downloaded(site, course):
    submit_notebooks(site, "s_a", "s_b", "s_c")
    site.file_host.add_fault("/stored/9001", lambda _: setattr(site, "is_token_expired", True))
    assert "expired" in run_pull(course, exit_code=2)
    assert read_notebooks(course) == {"s_a": "s_a", "s_b": None, "s_c": None}
    site.is_token_expired = False
    run_pull(course)
    assert read_notebooks(course) == {"s_a": "s_a", "s_b": "s_b", "s_c": "s_c"}


def test_anonymous_and_moderated_assignments_are_refused_by_name(site, course):
    site.title = "HW: Sums & squares"
    site.is_anonymous = True
    assert "'HW: Sums & squares' is graded anonymously" in run_pull(course, exit_code=2)
    site.is_anonymous, site.is_moderated = False, True
    assert "'HW: Sums & squares' is moderated" in run_push(course, exit_code=2)
    assert not (course.root / "submitted").exists()


@moodle_only
def test_the_assignment_is_selected_by_title_or_by_the_number_in_its_address(site, course):
    site.title, site.other_titles = "HW, first part", ["HW, second part"]
    assert "32 'HW, second part', 31 'HW, first part'" in run_pull(course, exit_code=2)
    site.title, site.other_titles = "Arithmetic", ["HW extra"]
    shutil.copytree(course.root / "source/hw", course.root / "source/hw-extra")
    assert "No assignment in the LMS matches 'hw'" in run_pull(course, exit_code=2)
    for selector in (31, "Arithmetic"):
        course.write_config(site.config + f"c.LmsSite.assignments = {{'hw': {selector!r}}}")
        output = run_pull(course)
    assert '"hw": "2027-03-05 22:00:00 +0000" to c.Deadlines.due' in output


@canvas_only
def test_overrule_lms_keeps_overrides_and_ignores_the_class_due_date(site, course):
    course.write_config(site.config + DEADLINE_CONFIG + "c.Deadlines.overrule_lms = True")
    site.due_at = DUE_AT + timedelta(days=1)
    site.students["s_b"].due_at = DUE_AT + timedelta(hours=12)
    submit_notebooks(site, "s_a", "s_b", submitted_at=LATE)
    pull_and_score(course)
    assert get_totals(course) == {"s_a": "6.3", "s_b": "7", "s_c": "", "s_d": ""}


@canvas_only
def test_canvas_excusals_history_and_test_student(site, course):
    site.add_student("test_student")
    site.unlisted_logins.add("test_student")
    site.students["s_b"].is_excused = True
    site.submit("s_a", {"hw.ipynb": b"superseded"})
    site.submit("s_a", {"hw.ipynb": b"notebook"})
    site.submit("s_a", {"report.pdf": b"document"}, LATE)
    pull_and_score(course)
    assert site.count_requests(site.DOWNLOAD) == 2
    assert read_notebooks(course) == {"s_a": "notebook"}
    table = export_table(course)
    assert list(table) == ["s_a", "s_b", "s_c", "s_d"]
    assert (table["s_a"]["total"], table["s_b"]["status"]) == ("7", "excused")
    site.students["s_b"].is_excused = False
    run_pull(course)
    assert export_table(course)["s_b"]["status"] == "missing"


@moodle_only
def test_moodle_extensions_drafts_and_removed_submissions(site, course):
    site.students["s_a"].extended_until = DUE_AT + timedelta(days=1)
    submit_notebooks(site, "s_a", "s_c", submitted_at=LATE)
    site.submit("s_b", {"hw.ipynb": b"draft"}, is_draft=True)
    assert "never submitted, and will be graded: s_b." in run_pull(course)
    store_scores(course)
    assert get_totals(course) == {"s_a": "7", "s_b": "7", "s_c": "6.3", "s_d": ""}
    site.students["s_c"].attempts.clear()
    assert "Removed from the LMS, but kept in submitted/: s_c." in run_pull(course)
    site.has_table_filter = True
    assert "Clear every filter" in run_pull(course, exit_code=2)
    assert get_totals(course)["s_a"] == "7"


@canvas_only
def test_a_canvas_zip_gets_its_times_from_a_pull_without_a_download(site, course):
    submit_notebooks(site, "s_a", submitted_at=LATE)
    submit_notebooks(site, "s_b")
    import_download(course, {"astudent_LATE_101_9001_hw.ipynb": "s_a"}, make_sheet("canvas"))
    pull_and_score(course)
    assert site.count_requests(site.DOWNLOAD) == 1
    assert get_totals(course) == {"s_a": "6.3", "s_b": "7", "s_c": "", "s_d": ""}
    assert "1 unchanged" in import_download(course, {"bstudent_102_9002_hw.ipynb": "s_b"})
    invoke_cli(course, "export", "hw", "--feedback", "feedback.zip")
    assert zipfile.ZipFile(course.root / "feedback.zip").namelist() == [
        "astudent_LATE_101_9001_hw-feedback.ipynb",
        "bstudent_102_9002_hw-feedback.ipynb",
    ]


@moodle_only
def test_a_moodle_zip_and_a_pull_agree_although_the_worksheet_has_no_seconds(site, course):
    submit_notebooks(site, "s_a", submitted_at=DUE_AT - timedelta(minutes=59, seconds=10))
    download = {"Student A_71_assignsubmission_file/hw.ipynb": "s_a"}
    import_download(course, download, make_sheet("moodle"))
    course.write_file("submitted/s_a/hw/hw.ipynb", "corrected by staff")
    store_scores(course)
    run_push(course)
    assert get_grades(site) == {"s_a": 7}
    submit_notebooks(site, "s_c")
    assert "1 new, 1 unchanged" in run_pull(course)
    assert read_notebooks(course) == {"s_a": "corrected by staff", "s_c": "s_c"}

    store_scores(course)
    options = "--roster", "roster.csv", "--feedback", "feedback.zip"
    output = invoke_cli(course, "export", "hw", *options, exit_code=1).output
    assert "Left out s_c: the sheet shows a later submission" in output
    assert zipfile.ZipFile(course.root / "feedback.zip").namelist() == [
        "Student A_71_assignsubmission_file_hw-feedback.html",
        "Student C_73_assignsubmission_file_hw-feedback.html",
    ]


@canvas_only
def test_a_file_that_staff_imported_stays_until_the_student_submits_again(site, course):
    site.submit("s_a", {"hw.ipynb": b"damaged"}, ON_TIME.replace(year=2020))
    run_pull(course)
    import_download(course, {"s_a.ipynb": "sent by mail"})
    run_pull(course)
    assert "sent by mail" in json.dumps(read_submitted(course))
    run_pull(course, "--force")
    assert read_notebooks(course) == {"s_a": "damaged"}
