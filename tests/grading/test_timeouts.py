"""Every cell, and every call from a grader-side test, gets its whole timeout."""

import random
from unittest.mock import patch

import pytest

from autograder.execution.session import Session
from tests.checks.exercises import build_exercise, get_scores, start_course
from tests.courses import make_locked_cell, make_test_cell

pytestmark = pytest.mark.slow

REFERENCE = """
def double(x):
    return 2 * x

def quadruple(x):
    return 4 * x

def draw_numbers(rng):
    return [(rng.uniform(100, 200),) for _ in range(3)]
"""
DOUBLE_ANSWER, DOUBLE_TEST = build_exercise(
    "double",
    10,
    "def double(x): return x + x",
    "check(double, against=ref.double, on=ref.draw_numbers)",
)
CELLS = [
    DOUBLE_ANSWER,
    make_test_cell("double-visible", 0, "assert double(1) == 2"),
    DOUBLE_TEST,
    make_locked_cell("experiment", "table = [double(2)]"),
    make_test_cell("table-hidden", 1, "assert table == [4]"),
    *build_exercise(
        "quadruple",
        5,
        "def quadruple(x): return double(double(x))",
        "check(quadruple, against=ref.quadruple, on=ref.draw_numbers)",
    ),
]
TIMEOUT_SECONDS = 1
TIMEOUT_CONFIG = f"c.Execute.timeout = {TIMEOUT_SECONDS}"


def write_slow_answer(visible_seconds, experiment_seconds, hidden_seconds):
    delays = {1: visible_seconds, 2: experiment_seconds}
    return (
        f"import time\ndef double(x):\n    time.sleep({delays}.get(x, {hidden_seconds}))\n"
        "    return 2 * x"
    )


@pytest.fixture(scope="module")
def grade_answers(start_grader):
    with start_course(start_grader, CELLS, REFERENCE, TIMEOUT_CONFIG) as grade_answers:
        yield grade_answers


def test_slow_correct_answer_earns_full_points_after_its_visible_test_times_out(grade_answers):
    """Its three hidden calls together take longer than the limit."""
    results = grade_answers(double=write_slow_answer(99, 0.2, 0.4), quadruple="")
    assert get_scores(results) == {"double": 10, "table": 1, "quadruple": 0}


@pytest.mark.parametrize("seed", range(3))
def test_each_score_depends_only_on_the_time_of_its_own_calls(grade_answers, seed):
    experiment_seconds, hidden_seconds = random.Random(seed).choices([0.15, 99], k=2)
    with patch.object(Session, "run_cell", autospec=True, side_effect=Session.run_cell) as run:
        results = grade_answers(double=write_slow_answer(99, experiment_seconds, hidden_seconds))
    assert {call.args[2] for call in run.call_args_list} == {TIMEOUT_SECONDS}
    assert get_scores(results) == {
        "double": 10 if hidden_seconds < TIMEOUT_SECONDS else 0,
        "table": 1 if experiment_seconds < TIMEOUT_SECONDS else 0,
        "quadruple": 5,
    }


def test_tests_that_were_reached_are_scored_when_the_notebook_times_out(start_grader):
    config = "c.Autograder.notebook_timeout = 3"
    with start_course(start_grader, CELLS, REFERENCE, config) as grade_answers:
        results = grade_answers(double=write_slow_answer(0, 99, 0))
    assert get_scores(results) == {"double": 10, "table": None, "quadruple": None}


def test_timeout_in_a_hidden_call_is_reported_as_a_timeout(grade_answers):
    results = grade_answers(double=write_slow_answer(0, 0, 99), quadruple="")
    assert "The code ran out of time." in results["double"].messages
