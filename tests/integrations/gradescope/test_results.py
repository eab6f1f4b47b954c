"""What students and staff are shown, and when."""

import importlib.metadata
import json
import pickle
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.errors import UserError
from autograder.grading import pipeline
from autograder.integrations.gradescope import bundle, container, results
from autograder.integrations.gradescope.bundle import write_bundle
from autograder.model.source import Withdrawal
from autograder.model.spec import Submission
from autograder.reporting.early.summary import compute_automatic_grades
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_test_cell,
)

CELLS = [
    *GRADER_SIDE_CELLS,
    make_answer_cell("double", format_solution_function("double(x)", "return 2 * x")),
    make_test_cell(
        "double-test",
        2,
        "assert double(2) == 4\n" + format_hidden_region("assert double(7919) == 15838"),
    ),
    make_answer_cell("half", format_solution_function("half(x)", "return x / 2")),
    make_test_cell("half-test", 1, "assert half(4) == 2"),
]
WRONG = {
    "total": "def total(values):\n    return abs(values).sum() if len(values) > 2 else 5",
    "length": "def length(values):\n    raise ValueError('<b>mine</b>')",
    "double": "def double(x):\n    global seen\n    seen = x\n    return 4",
    "half": "def half(x):\n    raise ValueError(seen)",
}


@pytest.fixture(scope="module")
def pipeline_results(start_grader):
    """The spec, and the results of a wrong notebook and of one that imports a missing library."""
    missing_import = GRADER_SIDE_ANSWERS | {
        "half": "import absent_library\ndef half(x):\n    return x / 2"
    }
    with start_grader(CELLS) as grader:
        spec = replace(grader.spec, validation=grader.validation)
        [notebook] = spec.source_notebooks
        submissions = [
            Submission("s", {"hw.ipynb": notebook.fill_answers(answers)})
            for answers in (WRONG, missing_import)
        ]
        return spec, *(
            pipeline.grade_submission(spec, grader.launcher, item) for item in submissions
        )


@pytest.mark.parametrize(("max_tries", "try_number"), [(0, 1), (2, 3), (2, None)])
@pytest.mark.slow
def test_only_visible_checks_are_shown_without_a_try(pipeline_results, max_tries, try_number):
    spec, wrong, _ = pipeline_results
    rendered = results.render_scored_results(spec, wrong, max_tries, try_number)
    shown = {test["name"]: test for test in rendered["tests"] if test["visibility"] == "visible"}
    assert {name: (test["status"], test["output"]) for name, test in shown.items()} == {
        "Visible check: total": ("passed", ""),
        "Visible check: length": ("failed", "ValueError: <b>mine</b>"),
        "Visible check: half": ("failed", "A test failed with `ValueError`."),
    }
    assert rendered["test_output_format"] == rendered["output_format"] == "text"
    assert "No answer was found for: facts, why." in rendered["output"]
    assert "7919" not in json.dumps(rendered)
    hidden = [test for test in rendered["tests"] if test["name"] not in shown]
    assert {test["visibility"] for test in hidden} == {"after_published"}
    assert sum(test["max_score"] for test in hidden) == 13
    assert "<b>mine" not in json.dumps(hidden)


@pytest.mark.slow
def test_question_in_review_has_no_score_and_is_logged(pipeline_results):
    spec, _, missing_import = pipeline_results
    rendered = results.render_scored_results(spec, missing_import, 0, 1)
    pending = rendered["tests"][-1]
    assert pending["name"] == "NEEDS REVIEW, no score yet: half"
    assert "score" not in pending
    assert rendered["score"] == 10
    assert "lacks the module `absent_library`" in "".join(
        results.format_staff_log(spec, missing_import.result)
    )


@pytest.mark.slow
def test_test_in_review_does_not_hide_other_tests(pipeline_results):
    spec, _, missing_import = pipeline_results
    *others, pending = compute_automatic_grades(spec, missing_import.result)
    assert [grade.score for grade in others] == [4, 4, 2, 0]
    passed = replace(others[0].cell_grades[0], question=pending.question)
    shown = results._render_scored_test(
        replace(pending, cell_grades=(passed, *pending.cell_grades))
    )
    assert "decide 1 points" in shown["output"] and "includes 4 of 4" in shown["output"]


def make_previous(hour, **rest):
    return {"submission_time": f"2027-03-05T{hour:02}:00:00-08:00", "score": 0.0, **rest}


def count_tries(previous):
    metadata = {"created_at": "2027-03-05T20:00:00+00:00", "previous_submissions": previous}
    return container.count_previous_tries(json.dumps(metadata).encode())


@pytest.mark.parametrize(
    ("previous", "used"),
    [
        ([], 0),
        ([make_previous(1), make_previous(2, results={})], 2),
        ([make_previous(1), make_previous(2, autograder_error=True, results=None)], 1),
        (
            [
                make_previous(3, results={"extra_data": {"tries_used": 1}}),
                make_previous(1),
                make_previous(2),
            ],
            1,
        ),
        (
            [
                make_previous(1),
                make_previous(12),
                make_previous(13, results={"extra_data": {"tries_used": 3}}),
            ],
            1,
        ),
        ([{"submission_time": "yesterday"}], None),
    ],
)
def test_tries_are_counted(previous, used):
    assert count_tries(previous) == used


JSON_VALUES = st.none() | st.floats() | st.text(max_size=3) | st.lists(st.integers(), max_size=1)


@given(JSON_VALUES, st.integers(0, 2))
def test_malformed_previous_results_give_count_or_none(value, depth):
    for key in ("tries_used", "extra_data")[:depth]:
        value = {key: value}
    assert isinstance(count_tries([make_previous(1, results=value)]), int | None)


@pytest.mark.parametrize(
    ("output", "extra_packages", "message"),
    [("source/hw/hw.zip", [], "can reach students"), ("hw.zip", ["absent"], "not installed here")],
)
def test_invalid_request_is_rejected_and_writes_nothing(course, output, extra_packages, message):
    with pytest.raises(UserError, match=message):
        write_bundle(
            course.assignment,
            course.root / output,
            max_tries=0,
            timeout_minutes=10,
            extra_packages=extra_packages,
        )
    assert not (course.root / output).exists()


def test_course_with_another_python_is_rejected(course):
    course.write_config("c.Autograder.python = '~/tensorflow'")
    output_path = course.root / "other.zip"
    with pytest.raises(UserError, match="names ~/tensorflow, but the zip"):
        write_bundle(
            course.assignment, output_path, max_tries=0, timeout_minutes=10, extra_packages=[]
        )
    assert not output_path.exists()


@pytest.mark.slow
def test_bundle_drops_custom_kernel_name(course, caplog):
    course.write_config("c.ExecutePreprocessor.kernel_name = 'course'")
    write_bundle(
        course.assignment,
        course.root / "hw.zip",
        max_tries=0,
        timeout_minutes=10,
        extra_packages=[],
    )
    with zipfile.ZipFile(course.root / "hw.zip") as archive:
        assert (
            pickle.loads(archive.read(bundle.BUNDLE_FILE_NAME)).spec.kernel_settings.kernel_name
            == ""
        )
    assert "lacks the kernel 'course'" in caplog.text


def test_requirements_include_linux_dependencies_and_omit_extras(course, monkeypatch):
    declared = ["a>=1", "b; sys_platform == 'linux'", 'c; extra == "dev"', "d; extra=='dev'"]
    monkeypatch.setattr(importlib.metadata, "requires", lambda name: declared)
    monkeypatch.setattr(importlib.metadata, "packages_distributions", dict)
    assert bundle.list_requirements(course.assignment, ["pytest"]) == [*declared[:2], "pytest"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("withdrawal", "points"), [(Withdrawal.FULL_POINTS, 4), (Withdrawal.DROPPED, 0)]
)
def test_withdrawn_question_has_the_same_score_for_everyone(pipeline_results, withdrawal, points):
    spec, wrong, _ = pipeline_results
    before = results.render_scored_results(spec, wrong, 1, 1)
    questions = tuple(
        replace(question, withdrawal=withdrawal) if question.name == "length" else question
        for question in spec.questions
    )
    after = results.render_scored_results(replace(spec, questions=questions), wrong, 1, 1)
    [test] = [test for test in after["tests"] if "length" in test["name"]]
    assert (test["score"], test["max_score"]) == (points, points)
    assert "withdrawn" in test["output"]
    assert after["score"] == before["score"] + points
