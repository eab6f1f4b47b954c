"""Which pages a release withholds, given what was released before."""

import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbgrader.exchange import ExchangeError
from nbgrader.utils import notebook_hash

from autograder.errors import UserError
from autograder.integrations.nbgrader.feedback_release import release_class_feedback
from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.result import CellResult, SubmissionStatus
from autograder.reporting.feedback import refresh_pages, release_pages
from tests.builders import (
    create_empty_assignment,
    get_page_path,
    make_cell_grade,
    make_student_grade,
    store_results,
)

CELL_GRADES = make_cell_grade("q1", 1), make_cell_grade("q2", 2), make_cell_grade("q3", 2)
LEGACY_SCORED_PAGE = "<!DOCTYPE html><!-- scored-0123 -->"


def make_grade_in_review(*indices):
    review_questions = tuple(CELL_GRADES[index].question for index in indices)
    return make_student_grade(
        "s1", *CELL_GRADES, status=SubmissionStatus.REVIEW, review_questions=review_questions
    )


SCORED = make_student_grade("s1", *CELL_GRADES)
UNREADABLE = replace(SCORED, status=SubmissionStatus.REVIEW)
OUTDATED = replace(UNREADABLE, revision="")
#: Each grade with the questions that its page gives a score for.
SCORED_QUESTIONS = [
    (SCORED, {0, 1, 2}),
    (make_grade_in_review(0), {1, 2}),
    (make_grade_in_review(1), {0, 2}),
    (make_grade_in_review(0, 1), {2}),
    (UNREADABLE, set()),
]


@pytest.fixture
def assignment(tmp_path):
    assignment = create_empty_assignment(tmp_path / "course")
    assignment.course.config.Exchange.root = str(tmp_path / "exchange")
    return assignment


def try_release(assignment, grade):
    """Return whether the page was released."""
    with release_pages(assignment, [grade]) as selection:
        assert len(selection.ready) + len(selection.withheld) == 1
        return bool(selection.ready)


@pytest.mark.slow
@settings(max_examples=25)
@given(steps=st.lists(st.tuples(st.sampled_from(SCORED_QUESTIONS), st.booleans()), max_size=6))
def test_page_is_withheld_exactly_if_it_would_lose_a_released_score(tmp_path_factory, steps):
    assignment = create_empty_assignment(tmp_path_factory.mktemp("course"))
    released_questions = set()
    for (grade, scored_questions), is_released in steps:
        refresh_pages(assignment, [grade])  # as `grade` and `report` do
        if is_released:
            expected = released_questions <= scored_questions
            assert try_release(assignment, grade) == expected
            released_questions = scored_questions if expected else released_questions


def test_release_record_survives_deleting_the_pages(assignment):
    assert try_release(assignment, SCORED)
    shutil.rmtree(assignment.course.root / "feedback")
    assert not try_release(assignment, UNREADABLE)


def test_outdated_grade_is_never_released(assignment):
    assert not try_release(assignment, OUTDATED)


def test_refused_release_is_not_recorded_and_interrupted_one_is(assignment):
    for error, is_recorded in [(ExchangeError, False), (KeyboardInterrupt, True)]:
        with pytest.raises(error), release_pages(assignment, [SCORED]):
            raise error
        assert try_release(assignment, UNREADABLE) != is_recorded


@pytest.mark.parametrize("location", ["feedback", "exchange", None])
def test_release_by_an_earlier_version_is_migrated(assignment, tmp_path, location):
    page = get_page_path(assignment)
    page.parent.mkdir(parents=True)
    page.write_text("<!DOCTYPE html><!-- 0123 -->")
    page.with_name("submission_secret.txt").write_text("secret")
    copy = tmp_path / f"exchange/c/feedback/{notebook_hash(secret='secret', notebook_id='p1')}.html"
    copy.parent.mkdir(parents=True)
    if location:
        {"feedback": page, "exchange": copy}[location].write_text(LEGACY_SCORED_PAGE)

    refresh_pages(assignment, [UNREADABLE])

    assert try_release(assignment, UNREADABLE) == (location is None)


def test_damaged_release_record_is_named_in_the_error(assignment):
    try_release(assignment, SCORED)
    (assignment.course.root / ".autograder/ps1.released.json").write_text("[")
    with pytest.raises(UserError, match=r"ps1\.released\.json"):
        try_release(assignment, UNREADABLE)


@pytest.mark.slow
def test_student_who_enters_review_keeps_the_released_page(in_kernel_course, tmp_path):
    exchange = tmp_path / "exchange"
    exchange.mkdir()
    in_kernel_course.write_config(f"c.Exchange.root = {str(exchange)!r}")
    in_kernel_course.submit(s1={}, s2={})
    undecided = CellResult(
        "square-test", None, (Diagnostic(DiagnosticCode.REVIEW_MISSING_DEPENDENCY),)
    )
    store_results(in_kernel_course, cell_results={"s2": [undecided]})

    def read_released_pages():
        return {path.read_text() for path in exchange.glob("test/feedback/*.html")}

    assert not release_class_feedback(in_kernel_course.assignment).withheld
    scored_page, provisional_page = (
        in_kernel_course.read_feedback("s1"),
        in_kernel_course.read_feedback("s2"),
    )
    assert "<b>2</b> / 7 so far" in provisional_page
    assert read_released_pages() == {scored_page, provisional_page}

    in_kernel_course.set_manual_grade("s1", "why", 50)
    in_kernel_course.set_manual_grade("s2", "why", 2)
    in_kernel_course.run_cli("report", "hw")
    assert in_kernel_course.read_feedback("s1") != scored_page
    log = in_kernel_course.run_program("nbgrader", "release_feedback", "hw").stderr

    assert "Held back until their marks are ready: 1." in log and "s1: The manual mark" in log
    assert "<b>4</b> / 7 so far" in in_kernel_course.read_feedback("s2")
    assert read_released_pages() == {scored_page, in_kernel_course.read_feedback("s2")}
