"""Which pages are written, when, and whether the exchange can return them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from nbgrader.exchange.default import ExchangeReleaseFeedback
from nbgrader.utils import notebook_hash

from autograder.model.result import SubmissionStatus
from autograder.reporting.feedback import publishing, refresh_pages
from tests.builders import (
    create_empty_assignment,
    get_page_path,
    make_autograded_cell,
    make_cell_grade,
    make_student_grade,
    write_autograded_notebook,
)


@pytest.fixture
def assignment(tmp_path):
    return create_empty_assignment(tmp_path / "course")


@pytest.mark.parametrize(
    "change",
    [
        {"revision": "r2"},
        {"late_penalty": 0.5},
        {"comments": {("p1", "q1"): "Good"}},
        {"cell_grades": (make_cell_grade("q1", 1, manual_score=2),)},
    ],
)
def test_only_the_changed_page_is_rewritten(assignment, change):
    first, second = make_student_grade("s1"), make_student_grade("s2")
    assert refresh_pages(assignment, [first, second]) == 2
    assert refresh_pages(assignment, [first, second]) == 0
    assert refresh_pages(assignment, [replace(first, **change), second]) == 1


def test_kit_upgrade_rewrites_pages(assignment, monkeypatch):
    refresh_pages(assignment, [make_student_grade()])
    monkeypatch.setattr(publishing, "digest_kit", lambda: "another")
    assert refresh_pages(assignment, [make_student_grade()]) == 1


def test_deleted_or_overwritten_page_is_restored(assignment):
    refresh_pages(assignment, [make_student_grade()])
    get_page_path(assignment).unlink()
    assert refresh_pages(assignment, [make_student_grade()]) == 1
    get_page_path(assignment).write_text("a page by another tool, with the hidden tests")
    assert refresh_pages(assignment, [make_student_grade()]) == 1


def test_missing_submission_has_no_page(assignment):
    refresh_pages(assignment, [make_student_grade()])
    assert refresh_pages(assignment, [make_student_grade(status=SubmissionStatus.MISSING)]) == 0
    assert not get_page_path(assignment).parent.exists()


def test_concurrent_refreshes_write_each_page_once(assignment):
    grades = [make_student_grade(f"s{number}") for number in range(20)]
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(refresh_pages, [assignment, assignment], [grades, grades])) == [
            0,
            20,
        ]


def test_exchange_releases_collected_imported_and_resubmitted_pages(assignment, tmp_path):
    graded_directory = write_autograded_notebook(
        assignment, "exchanged", make_autograded_cell("x = 1")
    )
    resubmitted_directory = assignment.course.get_submitted_directory("ps1", "resubmitted")
    resubmitted_directory.mkdir(parents=True)
    for directory, secret in (
        (graded_directory, "one"),
        (resubmitted_directory, "two"),
        (write_autograded_notebook(assignment, "resubmitted"), "old"),
    ):
        (directory / "timestamp.txt").write_text("2030-01-02 03:04:05 UTC")
        (directory / "submission_secret.txt").write_text(secret)
    grades = [
        make_student_grade(student_id) for student_id in ("exchanged", "imported1", "imported2")
    ]
    refresh_pages(
        assignment,
        [*grades, make_student_grade("resubmitted", status=SubmissionStatus.REVIEW, revision="")],
    )

    assignment.course.coursedir.assignment_id = "ps1"
    (tmp_path / "exchange").mkdir()
    ExchangeReleaseFeedback(assignment.course.coursedir, root=str(tmp_path / "exchange")).start()

    released = {path.stem: path.read_bytes() for path in tmp_path.glob("exchange/c/feedback/*")}
    assert len(released) == 4
    for student_id, secret in (("exchanged", "one"), ("resubmitted", "two")):
        page_hash = notebook_hash(secret=secret, notebook_id="p1")
        assert released[page_hash] == get_page_path(assignment, student_id).read_bytes()
    assert get_page_path(assignment, "imported1").with_name("timestamp.txt").read_text() == ""
