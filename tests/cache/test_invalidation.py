"""The decision to reuse, re-render or rerun, from constructed results and keys."""

from dataclasses import replace

import pytest

from autograder.cache.invalidation import CacheAction, GradingState, decide_cache_action
from autograder.model.cache_key import (
    AssignmentFingerprint,
    CacheKey,
    Dependency,
    DependencyKind,
    StoredValidation,
)
from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.result import CellResult, QuestionResult, SubmissionResult, SubmissionStatus
from autograder.model.spec import SolutionValidation

REUSE, RERENDER, RERUN = CacheAction
TEST = ("hw", "test")
TESTS = frozenset({TEST})
FINGERPRINT = AssignmentFingerprint(
    "source", "code", "solution", "text", "kit", {TEST: 2}, {}, hints={"Square it.": 0}
)
KEY = CacheKey(
    "submission",
    "assignment",
    "environment",
    FINGERPRINT,
    StoredValidation(SolutionValidation(), "solution", "conditions"),
    libraries="libraries",
    dependencies=frozenset({Dependency(DependencyKind.FILE, "data.csv", "1")}),
    settings={"cell_timeout": frozenset({"30", "60"})},
    plan_digest="plan",
)


def make_result(score_fraction=1, *diagnostics, **fields):
    cell = CellResult("test", score_fraction, diagnostics)
    question = QuestionResult("hw", "question", "", "", cells=(cell,))
    return replace(SubmissionResult("s1", SubmissionStatus.GRADED, (), (question,)), **fields)


def edit_source(key=KEY, **fields):
    """Return `key` after an edit of the source that changes these fields of its fingerprint."""
    return replace(key, fingerprint=replace(key.fingerprint, **{"source": "edited"} | fields))


def set_validation(key=KEY, solution="solution", **fields):
    return replace(key, validation=StoredValidation(SolutionValidation(**fields), solution, ""))


PASSED, FAILED, UNDECIDED = make_result(1), make_result(0), make_result(None)
UNANSWERED = make_result(0, Diagnostic(DiagnosticCode.UNANSWERED))
NUMERIC = make_result(1, numeric_tests=TESTS)


@pytest.mark.parametrize("grading", [None, GradingState()])
@pytest.mark.parametrize(
    ("current_key", "expected"),
    [
        (KEY, REUSE),
        (edit_source(), REUSE),
        (edit_source(hints={"Square it.": 0, "Another student's hint.": 1}), REUSE),
        (replace(KEY, assignment="other"), REUSE),
        (replace(KEY, settings={"cell_timeout": frozenset({"60"})}), REUSE),
        (replace(KEY, settings={"new_setting": frozenset({"1"})}), REUSE),
        (edit_source(text="other"), RERENDER),
        (edit_source(hints={"Square each value.": 0}), RERENDER),
        (edit_source(source="source", kit="other"), RERENDER),
        (edit_source(code="other"), RERUN),
        (edit_source(solution="other"), RERUN),
        (edit_source(points={("hw", "renamed"): 2}), RERUN),
        (replace(KEY, submission="other"), RERUN),
        (replace(KEY, environment="other"), RERUN),
        (replace(KEY, libraries="other"), RERUN),
        (replace(KEY, plan_digest="other"), RERUN),
        (replace(KEY, dependencies=frozenset()), RERUN),
        (replace(KEY, settings={"cell_timeout": frozenset({"90"})}), RERUN),
        (replace(KEY, validation=None), RERUN),
    ],
)
def test_action_for_each_part_of_the_key(current_key, expected, grading):
    assert decide_cache_action(FAILED, KEY, current_key, grading) is expected


@pytest.mark.parametrize(
    ("result", "stored_key", "expected"),
    [
        (PASSED, KEY, RERENDER),
        (FAILED, KEY, RERENDER),
        (NUMERIC, KEY, RERUN),
        # The solution's final value may fall short of the new points.
        (FAILED, set_validation(numeric_tests=TESTS), RERUN),
        (PASSED, set_validation(numeric_tests=TESTS), RERENDER),
        (UNANSWERED, set_validation(numeric_tests=TESTS), RERENDER),
        # The solution was never validated on a test that was worth no points.
        (FAILED, edit_source(source="source", points={TEST: 0}), RERUN),
        (PASSED, edit_source(source="source", points={TEST: 0}), RERENDER),
        (UNDECIDED, edit_source(source="source", points={TEST: 0}), RERENDER),
    ],
)
def test_new_points_rerun_only_where_the_score_fraction_may_change(result, stored_key, expected):
    current_key = edit_source(stored_key, text="other", points={TEST: 6})
    assert decide_cache_action(result, stored_key, current_key) is expected


@pytest.mark.parametrize(
    ("result", "validation_fields", "expected"),
    [
        (FAILED, {}, REUSE),
        (FAILED, {"failed_tests": TESTS}, RERUN),
        (UNDECIDED, {"failed_tests": TESTS}, RERUN),
        (PASSED, {"failed_tests": TESTS}, REUSE),
        (FAILED, {"failed_tests": frozenset({("hw", "other")})}, REUSE),
        (PASSED, {"boolean_tests": TESTS}, RERUN),
        (NUMERIC, {"score_tests": TESTS}, RERUN),
        (PASSED, {"score_tests": TESTS}, REUSE),
    ],
)
def test_new_validation_reruns_only_the_results_it_affects(result, validation_fields, expected):
    other_key = set_validation(edit_source(solution="new"), "new", **validation_fields)
    assert decide_cache_action(result, KEY, other_key) is expected
    assert decide_cache_action(result, other_key, KEY) is expected


@pytest.mark.parametrize(
    ("result", "current_key", "grading", "expected"),
    [
        (PASSED, KEY, GradingState(has_notebooks=False), RERUN),
        (PASSED, KEY, GradingState(has_grade_rows=False), RERENDER),
        (make_result(status=SubmissionStatus.ERROR), KEY, GradingState(), RERUN),
        # The same files, parsed by another Python or with other salts in generated tests.
        (PASSED, edit_source(source="source", code="x", solution="x"), GradingState(), RERUN),
        (
            PASSED,
            edit_source(source="source", code="x"),
            GradingState(has_generated_tests=True),
            REUSE,
        ),
    ],
)
def test_only_grading_acts_on_its_own_state(result, current_key, grading, expected):
    assert decide_cache_action(result, KEY, current_key, grading) is expected
    assert decide_cache_action(result, KEY, current_key) is REUSE


def test_format_1_result_exports_until_the_source_changes_and_is_always_regraded():
    stored_key = CacheKey("submission", "assignment", "environment")
    current_key = replace(stored_key, fingerprint=FINGERPRINT)
    assert decide_cache_action(PASSED, stored_key, current_key) is REUSE
    assert decide_cache_action(PASSED, stored_key, replace(current_key, assignment="x")) is RERUN
    assert decide_cache_action(PASSED, stored_key, current_key, GradingState()) is RERUN
