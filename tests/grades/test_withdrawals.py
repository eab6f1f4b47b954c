"""A withdrawn question counts in the same way everywhere, and reinstating it loses nothing."""

import copy
import random
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup

from autograder.desk import marking, overview, pages
from autograder.desk.cell_state import CellState
from autograder.desk.workspace import LoadedAssignment
from autograder.errors import UserError
from autograder.grades.student_grades import compute_grades, sync_grades
from autograder.model.cache_key import CacheKey
from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.manual_grades import MarkerDecision
from autograder.model.result import CellResult
from autograder.model.source import Withdrawal
from autograder.storage import structure, withdrawn_grades
from autograder.storage.database import Gradebook, open_read_only
from autograder.storage.schema import GRADE
from autograder.storage.writer import ResultWriter
from autograder.submission.loading import load_submission
from tests.builders import make_result, store_results
from tests.courses import IN_KERNEL_CELLS, SampleCourse, make_notebook
from tests.integrations.lms.helpers import DEADLINE_CONFIG, export_table, invoke_cli

FAILED = CellResult("square-test", 0, (Diagnostic(DiagnosticCode.TEST_FAILED),))
UNDECIDED = CellResult("square-test", None, (Diagnostic(DiagnosticCode.TEST_RETURNED_NAN),))


@pytest.fixture
def course(in_kernel_course):
    """`double` is worth 2 points, `square` 3 and the written `why` 2. s3 is one day late."""
    course = in_kernel_course
    course.write_config(DEADLINE_CONFIG)
    course.submit(s1={}, s2={}, s3={})
    course.write_file("submitted/s3/hw/timestamp.txt", "2027-03-06 10:00:00 UTC")
    store_results(course, cell_results={"s1": [FAILED], "s2": [UNDECIDED], "s3": [FAILED]})
    course.set_manual_grade("s1", "why", 0.5, "Half of it.")
    course.set_manual_grade("s3", "square-test", 1)
    return course


def withdraw(course, **withdrawals):
    setting = {f"hw/{name}": value for name, value in withdrawals.items()}
    course.write_config(f"{DEADLINE_CONFIG}\nc.Autograder.withdrawn = {setting}")


def read_nbgrader_totals(course):
    with course.open_gradebook() as gradebook:
        return {
            submission.student_id: (
                submission.score - submission.late_submission_penalty,
                submission.max_score,
                submission.needs_manual_grade,
                submission.notebooks[0].flagged,
            )
            for submission in gradebook.assignment_submissions("hw")
        }


def read_grade_rows(assignment):
    with open_read_only(assignment.course) as db:
        return sorted(db.execute(GRADE.select()).all())


@pytest.mark.parametrize(
    ("square", "why", "total"), [("full", "full", 7), ("drop", "drop", 2), ("drop", "full", 4)]
)
def test_export_and_nbgrader_agree_and_reinstating_restores_both(course, square, why, total):
    export_before = export_table(course)
    totals_before = read_nbgrader_totals(course)
    assert export_before["s2"]["status"] == "review"

    withdraw(course, square=square, why=why)
    unsynced_grades = compute_grades(course.assignment)
    expected = {"s1": total, "s2": total, "s3": pytest.approx(0.9 * total)}
    assert {grade.student_id: grade.total for grade in unsynced_grades} == expected
    rows = export_table(course)
    assert {name: float(row["total"]) for name, row in rows.items()} == expected
    assert {(row["status"], row["max_total"]) for row in rows.values()} == {("graded", str(total))}
    assert read_nbgrader_totals(course) == {
        student_id: (score, total, False, False) for student_id, score in expected.items()
    }

    withdraw(course)
    assert compute_grades(course.assignment)[0].total == 2.5
    assert export_table(course) == export_before
    assert read_nbgrader_totals(course) == totals_before


def test_pages_name_the_withdrawal_and_omit_its_comment_and_queue_entries(course):
    invoke_cli(course, "report", "hw")
    assert "Half of it." in course.read_feedback("s1")
    withdraw(course, square="full", why="drop")
    invoke_cli(course, "report", "hw")
    feedback = BeautifulSoup(course.read_feedback("s1"), "html.parser")
    assert feedback.select_one(".total").text == "5 / 5"
    assert len(feedback.select(".withdrawn")) == 2
    assert "Half of it." not in feedback.text

    assignment = course.assignment
    report = BeautifulSoup(assignment.course.get_report_path("hw").read_text(), "html.parser")
    assert len(report.select(".withdrawn")) == 2
    assert [cell.text for cell in report.select("#questions tbody th")] == ["double"]

    loaded = LoadedAssignment(assignment)
    view = overview.build_class_view(loaded)
    assert (view.cases, view.failed_tests, overview.compute_progress(loaded)) == ([], [], [])
    section = overview.render_class_section(loaded, pages.DeskUrls("/", "hw"))
    assert section.count("was withdrawn") == 2


def test_marks_that_are_entered_or_archived_during_a_withdrawal_are_kept(course):
    withdraw(course, square="full", why="full")
    sync_grades(course.assignment)
    course.set_manual_grade("s2", "why", 1.5)  # in the formgrader
    assert {grade.total for grade in sync_grades(course.assignment)[:2]} == {7}

    withdraw(course)
    course.write_source(IN_KERNEL_CELLS[:-2])
    store_results(course)
    course.write_source(IN_KERNEL_CELLS)
    store_results(course)
    grades = compute_grades(course.assignment)
    assert [grade.cell_grades[-1].manual_score for grade in grades] == [0.5, 1.5, None]
    assert grades[2].cell_grades[1].manual_score == 1


def apply_random_operation(assignment, gradebook, rng):
    """Save a new result for a random student, or a decision on the desk."""
    student_id = rng.choice(["s1", "s2", "s3"])
    if rng.random() < 0.5:
        result = make_result(assignment, student_id, cell_results=rng.choice([[], [FAILED]]))
        digest = rng.choice("ab")
        answers = tuple(replace(item, digest=digest) for item in result.question_results)
        submission = load_submission(assignment.course, "hw", student_id)
        ResultWriter(gradebook, assignment).save_result(
            replace(result, question_results=answers),
            CacheKey(submission.digest, assignment.digest, ""),
            submission.timestamp,
        )
        return
    target = LoadedAssignment(assignment).get_target("hw", rng.choice(["why", "square-test"]))
    score = rng.choice([None, 0.0, 1.0])
    with gradebook.transaction() as db:
        state = CellState(db, target)
        [row] = [row for row in state.rows.values() if row.student_id == student_id]
        versions = {row.submission_id: state.get_version(row)}
        decision = MarkerDecision(adjustment=score)
        request = marking.SaveRequest(str(rng.random()), versions, decision, "ta", score)
        assert not marking.save_grade(db, target, request)["conflicts"]


def test_any_history_ends_as_it_would_have_without_withdrawals(course):
    assignment, database = course.assignment, course.root / "gradebook.db"
    initial_contents = database.read_bytes()

    def replay(withdrawal_choices):
        database.write_bytes(initial_contents)
        operation_rng, withdrawal_rng = random.Random(1), random.Random(2)
        with Gradebook(assignment.course) as gradebook:
            for _ in range(30):
                current = copy.copy(assignment)
                current.questions = tuple(
                    replace(question, withdrawal=withdrawal_rng.choice(withdrawal_choices))
                    for question in assignment.questions
                )
                if withdrawal_rng.random() < 0.5:
                    with gradebook.transaction() as db:
                        withdrawn_grades.sync_withdrawals(db, "hw", current.questions)
                apply_random_operation(current, gradebook, operation_rng)
            structure.sync_assignment(gradebook, "hw", assignment.source_notebooks)
        return read_grade_rows(assignment)

    assert replay([None, *Withdrawal]) == replay([None])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"square": "full"}, "not of the form"),
        ({"hx/square": "full"}, "The assignments are: hw"),
        ({"hw/sqare": "full"}, "are: double, square, why"),
        ({"hw/square": "zero"}, 'Use "full"'),
        ({"hw/square": "full"}, "Use 'hw/extra/square' or 'hw/hw/square'"),
        ({"hw/hw/why": "full", "hw/why": "drop"}, "two values"),
    ],
)
def test_invalid_setting_is_refused(tmp_path, setting, message):
    course = SampleCourse.create(tmp_path, config=f"c.Autograder.withdrawn = {setting}")
    course.write_file("source/hw/extra.ipynb", make_notebook(IN_KERNEL_CELLS[:-2]))
    with pytest.raises(UserError, match=message):
        compute_grades(course.assignment)
