"""Every diagnostic code has a message, and no behaviour depends on the text of one."""

import json
import re
import sqlite3
from contextlib import closing
from string import Formatter

import pytest
from bs4 import BeautifulSoup

from autograder.grades.deadlines.lms_timestamps import LmsTimestamp, save_lms_timestamps
from autograder.grades.student_grades import compute_grades
from autograder.model.diagnostics import (
    DiagnosticCode,
    FailureReason,
    MissingDependencyKind,
    RepairKind,
    SubmissionCode,
    SubmissionDiagnostic,
    ValueCategory,
)
from autograder.reporting.messages.catalog import (
    DIAGNOSTIC_MESSAGES,
    KERNEL_FAILURE_MESSAGES,
    MESSAGES,
    MISSING_DEPENDENCY_MESSAGES,
    REPAIR_MESSAGES,
    SUBMISSION_MESSAGES,
    VALUE_CATEGORY_NAMES,
)
from autograder.reporting.messages.formatting import format_submission_diagnostic
from autograder.storage.database import Gradebook
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    SampleCourse,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_test_cell,
)
from tests.integrations.lms.helpers import DEADLINE_CONFIG, export_table, invoke_cli

MESSAGE_TABLES = {
    DiagnosticCode: DIAGNOSTIC_MESSAGES,
    SubmissionCode: SUBMISSION_MESSAGES,
    ValueCategory: VALUE_CATEGORY_NAMES,
    FailureReason: KERNEL_FAILURE_MESSAGES,
    RepairKind: REPAIR_MESSAGES,
    MissingDependencyKind: MISSING_DEPENDENCY_MESSAGES,
}
#: The checks store these messages as text, so replacing them does change a stored result.
STORED_MESSAGE_KEYS = {
    "unchanged_inputs",
    "unnamed_argument",
    "one_shape",
    "several_shapes",
    "no_shape",
    "remote_object",
}
CELLS = [
    *GRADER_SIDE_CELLS,
    make_answer_cell("half", format_solution_function("half()", "return 1")),
    make_test_cell("half-test", 1, "half()"),
]
CORRECT_ANSWERS = GRADER_SIDE_ANSWERS | {"half": "def half(): return 1", "why": "Signs."}
CHANGED_ANSWERS = {
    "known": {"total": "total = lambda v: abs(v).sum()", "facts": "facts = {'negative': 'yes'}"},
    "shapes": {"total": "total = lambda v: [v]", "length": "length = print", "facts": "facts = 3"},
    "raises": {"total": "1 / 0", "length": "def length(v): raise KeyError", "half": "half = int"},
    "crashes": {"total": "import os; os._exit(1)", "facts": "%pip install x\nfacts = None"},
    "undecided": {"half": "def half(): return float('nan')"},
}


def replace_templates(monkeypatch):
    """Replace every message template with the same word, followed by its parameters."""
    for templates in (*MESSAGE_TABLES.values(), MESSAGES):
        for key, template in templates.items():
            if key in STORED_MESSAGE_KEYS:
                continue
            fields = [
                f"{{{name}:{spec}}}" for _, name, spec, _ in Formatter().parse(template) if name
            ]
            monkeypatch.setitem(templates, key, " ".join(["blah", *fields]))


def grade_mixed_class(root):
    """Grade a class with many kinds of diagnostic, and give two manual scores."""
    course = SampleCourse.create(root, CELLS, DEADLINE_CONFIG)
    course.write_file(".autograder/seed", "7")
    course.submit(
        **{student_id: CORRECT_ANSWERS | changes for student_id, changes in CHANGED_ANSWERS.items()}
    )
    damaged = course.fill_notebook(CORRECT_ANSWERS)
    del damaged["cells"][1]
    course.submit(
        blank={}, right=damaged, pdf=b"%PDF", copies=CORRECT_ANSWERS, timeless=CORRECT_ANSWERS
    )
    course.write_file("submitted/copies/hw/other.ipynb", course.fill_notebook({"half": "half = 2"}))
    course.write_file("submitted/timeless/hw/timestamp.txt", "yesterday-ish")
    course.write_file("submitted/right/hw/timestamp.txt", "2027-03-06 10:00:00 UTC")
    with Gradebook(course.assignment.course) as gradebook, gradebook.transaction() as db:
        save_lms_timestamps(db, "hw", {"blank": LmsTimestamp(None, None, is_late=True)})
    invoke_cli(course, "grade", "hw", "--jobs", 1, exit_code=1)
    course.set_manual_grade("right", "why", 2)
    course.set_manual_grade("known", "why", 9)
    return course


def collect_behaviour(course):
    """Return the stored results, scores, export and page structure, without any message text."""
    invoke_cli(course, "report", "hw")
    report = BeautifulSoup((course.root / "reports/hw.html").read_bytes(), "html.parser")
    with closing(sqlite3.connect(course.root / "gradebook.db")) as db:
        rows = db.execute("select student, submission, status, record from autograder_record")
        stored = {
            student_id: (*columns, json.loads(text) | {"revision": "", "checksum": 0})
            for student_id, *columns, text in rows
        }
    return {
        "stored": stored,
        "scores": course.get_cell_scores(),
        "export": [row | {"notes": ""} for row in export_table(course).values()],
        "diagnostics": [grade.diagnostics for grade in compute_grades(course.assignment)],
        "review_headings": [title.text for title in report.select("#people h3")],
        "mistakes": [count.text for count in report.select(".mistake .number")],
        "feedback": {
            path.parts[-3]: re.findall(
                r"<\w[^>]*>", path.read_text().partition("<main>")[2].replace("<code>", "")
            )
            for path in course.root.glob("feedback/*/hw/hw.html")
        },
    }


@pytest.mark.parametrize("enum_type", MESSAGE_TABLES)
def test_every_code_has_a_message(enum_type):
    assert set(MESSAGE_TABLES[enum_type]) == set(enum_type)


@pytest.mark.slow
def test_replacing_every_template_changes_no_behaviour(tmp_path, monkeypatch):
    original = grade_mixed_class(tmp_path / "usual")
    expected, original_export = collect_behaviour(original), export_table(original)
    assert "1 submission that the LMS marks as late" in expected["review_headings"]
    assert (
        len(
            {
                diagnostic.code
                for diagnostics in expected["diagnostics"]
                for diagnostic in diagnostics
            }
        )
        >= 11
    )

    replace_templates(monkeypatch)
    reworded = grade_mixed_class(tmp_path / "reworded")
    assert collect_behaviour(reworded) == expected
    assert "blah" in reworded.read_feedback("raises")
    assert "on a hidden case" in original.read_feedback("raises")
    assert "on a hidden case" not in reworded.read_feedback("raises")

    # Results stored under the old templates stay valid, and are shown with the new ones.
    assert "Ran 0" in invoke_cli(original, "grade", "hw", exit_code=1).output
    assert export_table(original) == export_table(reworded) != original_export


@pytest.mark.slow
def test_replacing_templates_does_not_change_what_aborts_grading(in_kernel_course, monkeypatch):
    replace_templates(monkeypatch)
    crash = make_cell("import os; os._exit(1)")
    in_kernel_course.write_source([crash, make_test_cell("fails", 1, crash["source"])])
    in_kernel_course.submit(s1={})
    assert "nobody was graded" in invoke_cli(in_kernel_course, "grade", "hw", exit_code=2).output
    in_kernel_course.write_source([CELLS[-2], make_test_cell("fails", 1, "assert half() == 2")])
    in_kernel_course.submit(s1={})
    assert "1 graded" in invoke_cli(in_kernel_course, "grade", "hw").output


def test_control_characters_in_a_file_name_are_escaped():
    diagnostic = SubmissionDiagnostic(
        SubmissionCode.UNEXPECTED_PATH, {"file": "\x1b[2Jä\n\u202e\udce9.ipynb"}
    )
    assert (
        format_submission_diagnostic(diagnostic)
        == r"The notebook was found as \x1b[2Jä\n\u202e\udce9.ipynb."
    )
