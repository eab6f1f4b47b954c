"""Build grades, stored results and autograded notebooks for tests, without starting a kernel."""

import json
from functools import cache

from traitlets.config import Config

from autograder.course.assignment import Assignment
from autograder.course.layout import Course, CourseDirectory
from autograder.model.cache_key import CacheKey
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    SubmissionCode,
    SubmissionDiagnostic,
    make_text_diagnostic,
)
from autograder.model.grades import CellGrade, StudentGrade
from autograder.model.result import (
    CellResult,
    QuestionResult,
    SubmissionResult,
    SubmissionStatus,
)
from autograder.model.source import CellRole, Question, SourceCell
from autograder.storage import structure
from autograder.storage.database import Gradebook
from autograder.storage.writer import ResultWriter
from autograder.submission.loading import load_submission
from tests.courses import make_notebook

#: A PNG image of one pixel, in base64.
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAA"
    "AABJRU5ErkJggg=="
)


def store_results(course, *, statuses=None, cell_results=None, manual_scores=None):
    """Store a result for each directory in `submitted/` of the `SampleCourse`, as `grade` would.

    By default every test passes. Nothing is written to `autograded/`.

    `statuses` maps a student id to a status such as "review". `cell_results` maps a student id to
    the `CellResult`s that replace the passing ones with the same grade id. `manual_scores` maps a
    grade id to the manual score of every student who is not in `statuses`.
    """
    assignment, statuses = course.assignment, statuses or {}
    student_ids = assignment.course.list_students(assignment.name)
    with Gradebook(assignment.course) as gradebook:
        structure.sync_assignment(gradebook, assignment.name, assignment.source_notebooks)
        writer = ResultWriter(gradebook, assignment)
        for student_id in student_ids:
            submission = load_submission(assignment.course, assignment.name, student_id)
            status = SubmissionStatus(statuses.get(student_id, "graded"))
            overrides = (cell_results or {}).get(student_id, ())
            result = make_result(assignment, student_id, status, overrides)
            cache_key = CacheKey(submission.digest, assignment.digest, "")
            writer.save_result(result, cache_key, submission.timestamp)
    for student_id in student_ids:
        if student_id not in statuses:
            for grade_id, score in (manual_scores or {}).items():
                course.set_manual_grade(student_id, grade_id, score)


def make_result(assignment, student_id, status=SubmissionStatus.GRADED, cell_results=()):
    """Return a `SubmissionResult` in which every test passes, except as `cell_results` say."""
    overrides = {result.grade_id: result for result in cell_results}
    question_results = []
    for question in assignment.questions:
        tests = question.tests if status.is_scored else ()
        cells = tuple(overrides.get(test.name, CellResult(test.name, 1)) for test in tests)
        question_results.append(QuestionResult(*question.key, "", "", cells=cells))
    return SubmissionResult(student_id, status, (), tuple(question_results))


def create_empty_assignment(root, notebooks=("p1",)):
    """Create a course at `root` whose assignment `ps1` has empty `notebooks`, and return it."""
    directory = root / "source" / "ps1"
    directory.mkdir(parents=True)
    for name in notebooks:
        (directory / f"{name}.ipynb").write_text(json.dumps(make_notebook([])))
    config = Config({"CourseDirectory": {"root": str(root), "course_id": "c"}})
    return Assignment(Course(config, CourseDirectory(config=config)), "ps1")


@cache
def make_question(name, notebook):
    """Return a question with the cells `name`, `name-visible` and `name-hidden`."""
    answer = make_source_cell(name, CellRole.ANSWER)
    tests = tuple(make_source_cell(f"{name}-{end}", CellRole.TEST) for end in ("visible", "hidden"))
    return Question(notebook, name, "", name, "", answer, None, tests, "", False)


def make_source_cell(name, role, points=0):
    return SourceCell(role, name, points, {}, "", "", hidden_source="", marking_scheme="")


def make_hint(text):
    return Diagnostic(DiagnosticCode.KNOWN_MISTAKE, {"text": text})


def make_submission_diagnostic(text):
    return SubmissionDiagnostic(SubmissionCode.LEGACY_MESSAGE, {"text": text})


def make_cell_grade(
    name,
    auto_score,
    points=2,
    *,
    notebook="p1",
    is_automatic=True,
    manual_score=None,
    messages=(),
    mistakes=(),
):
    """Return a `CellGrade`. `messages` and `mistakes` are the texts of its diagnostics."""
    cell = make_source_cell(name, CellRole.TEST if is_automatic else CellRole.WRITTEN, points)
    return CellGrade(
        make_question(cell.short_name, notebook),
        cell,
        auto_score,
        manual_score,
        extra_credit=None,
        diagnostics=tuple(map(make_text_diagnostic, messages)),
        mistakes=tuple(map(make_hint, mistakes)),
    )


def make_student_grade(student_id="s1", *cell_grades, **fields):
    """Return a graded `StudentGrade`, by default with 1 of 2 points for `q1`."""
    defaults = {
        "name": "",
        "status": SubmissionStatus.GRADED,
        "diagnostics": (),
        "cell_grades": cell_grades or (make_cell_grade("q1", 1),),
        "comments": {},
        "late_penalty": 0.0,
        "submitted_at": None,
        "revision": "r1",
    }
    return StudentGrade(student_id=student_id, **defaults | fields)


def make_autograded_cell(source, cell_type="code", name=None, metadata=None, **fields):
    metadata = ({"nbgrader": {"grade_id": name}} if name else {}) | (metadata or {})
    return {"cell_type": cell_type, "source": source, "metadata": metadata, **fields}


def make_display_output(data):
    return {"output_type": "display_data", "data": data, "metadata": {}}


def write_autograded_notebook(assignment, student_id, *cells, notebook="p1"):
    """Write a notebook of `cells` to the student's directory in `autograded/`, and return that."""
    directory = assignment.course.get_autograded_directory(assignment.name, student_id)
    directory.mkdir(parents=True, exist_ok=True)
    contents = {"metadata": {"autograder": {}}, "cells": cells}
    (directory / f"{notebook}.ipynb").write_text(json.dumps(contents))
    return directory


def get_page_path(assignment, student_id="s1", notebook="p1"):
    directory = assignment.course.get_feedback_directory(assignment.name, student_id)
    return directory / f"{notebook}.html"
