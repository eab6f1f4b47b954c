"""A counterexample comes from the notebook's true state, and prints its `Got`."""

import pytest

from autograder.model.diagnostics import DiagnosticCode
from autograder.reporting.messages import formatting
from tests.checks.exercises import build_exercise, start_course
from tests.courses import make_answer_cell

pytestmark = pytest.mark.slow

REFERENCE = """
import numpy as np
from autograder import require

def scale(x):
    return 2 * x

def draw_numbers(rng):
    return [(rng.uniform(1, 9),) for _ in range(3)]

def cluster(X, k):
    return X[:k], np.arange(len(X)) % k

def has_centres(cluster, rng):
    centres, labels = cluster(rng.normal(size=(9, 4)), 2)
    require((centres[:, 0][labels] < 99).all(), "A centre is too far away.")

def nearest(points, query):
    return int(((points - query) ** 2).sum(1).argmin())

def draw_points(rng):
    return [(rng.normal(size=(9, 2)) * [1, 50], rng.normal(size=2)) for _ in range(12)]

def list_small_points(rng):
    tie = np.array([[3.0, 4], [4, 3], [9, 40]]), np.zeros(2)
    return [tie, (np.array([[3.0, 0], [0, 4], [1, 90]]), np.zeros(2))]

def direction(v):
    return v / np.linalg.norm(v)

def draw_vectors(rng):
    return [(rng.normal(size=3),) for _ in range(3)]

def up_to_sign(function, v):
    result = np.array(list(function(v)))
    return result * np.sign(result[0])
"""
CLUSTER = "def cluster(X, k): return X[:k], np.arange(len(X)) % k"
CELLS = [
    make_answer_cell("configure", "### BEGIN SOLUTION\npass\n### END SOLUTION"),
    make_answer_cell("settings", "### BEGIN SOLUTION\npass\n### END SOLUTION"),
    *build_exercise(
        "scale",
        1,
        "def scale(x): return x + x",
        "check(scale, against=ref.scale, on=ref.draw_numbers)",
    ),
    *build_exercise(
        "halve",
        1,
        "def halve(x): return x / 2",
        "def expected(x): return 0.5 * x",
        "@mistake(expected, 'The division is floored.')\ndef floored(x): return x // 2",
        "check(halve, against=expected, on=lambda rng: [(rng.uniform(1, 9),) for _ in 'abc'])",
    ),
    *build_exercise(
        "cluster", 1, CLUSTER, "check_property(cluster, holds=ref.has_centres, like=ref.cluster)"
    ),
    *build_exercise(
        "group",
        1,
        CLUSTER.replace("cluster", "group"),
        "check_property(group, holds=ref.has_centres)",
    ),
    *build_exercise(
        "nearest",
        1,
        "def nearest(p, q): return ((p - q) ** 2).sum(1).argmin()",
        "check(nearest, against=ref.nearest, on=ref.draw_points, examples=ref.list_small_points)",
    ),
    *build_exercise(
        "direction",
        1,
        "def direction(v): return v / (v @ v) ** 0.5",
        "check(direction, against=ref.direction, on=ref.draw_vectors, using=ref.up_to_sign)",
    ),
]


@pytest.fixture(scope="module")
def grade_answers(start_grader):
    with start_course(start_grader, CELLS, REFERENCE) as grade_answers:
        yield grade_answers


def list_caveat_codes(counterexample):
    return [caveat.code for caveat in counterexample.caveats]


def test_output_reflects_the_state_after_every_cell_above(grade_answers):
    counterexample = grade_answers(
        configure="K = 100\ndef configure(k):\n    global K\n    K = k",
        settings="configure(3)",
        scale="def scale(x): return K * x",
    )["scale"].example
    assert float(counterexample.actual) == pytest.approx(1.5 * float(counterexample.expected))


def test_output_is_that_of_the_first_call_despite_the_search(grade_answers):
    stateful = "def scale(x, calls=[]):\n    calls.append(x)\n    return 2 * x + len(calls)"
    counterexample = grade_answers(scale=stateful)["scale"].example
    assert float(counterexample.actual) == pytest.approx(float(counterexample.expected) + 1)
    assert list_caveat_codes(counterexample) == [DiagnosticCode.EXAMPLE_VARIES]


def test_no_example_is_shown_on_which_the_first_call_is_right(grade_answers):
    cached = "def scale(x, first=[]):\n    first.append(2 * x)\n    return first[0]"
    cell = grade_answers(scale=cached)["scale"]
    assert (cell.score, cell.example) == (0, None)


def test_reference_in_the_hidden_cell_gives_a_score_a_hint_and_a_counterexample(grade_answers):
    cell = grade_answers(halve="def halve(x): return x // 2")["halve"]
    assert (cell.score, cell.mistakes) == (0, ("The division is floored.",))
    assert float(cell.example.actual) < float(cell.example.expected)


def test_swapped_results_score_zero_and_their_shapes_are_named(grade_answers):
    swapped = "def cluster(X, k): return np.arange(len(X)) % k, X[:k]"
    cells = grade_answers(cluster=swapped, group=swapped.replace("cluster", "group"))
    for cell in (cells["cluster"], cells["group"]):
        assert cell.score == 0
        assert "1-dimensional array, then a 2-dimensional array" in cell.messages[0]
        assert "Your result has shapes (4,) and (2, 3)." in formatting.format_diagnostics(
            cell.example.caveats
        )
    assert "has shapes (2, 3) and (4,)." in formatting.format_diagnostics(
        cells["cluster"].example.caveats
    )
    assert cells["group"].example.expected == ""


def test_example_survives_a_perturbation(grade_answers):
    standardised = (
        "def nearest(p, q): return (((p - q) / p.std(0))**2 * [-1e-9, 1]).sum(1).argmax()"
    )
    counterexample = grade_answers(nearest=standardised)["nearest"].example
    assert "90.0" in counterexample.source


def test_postprocessed_results_are_shown_as_printed_with_a_note(grade_answers):
    counterexample = grade_answers(
        direction="def direction(v): return (-2 * x for x in v.tolist())"
    )["direction"].example
    assert "print(list(direction(" in counterexample.source
    assert counterexample.actual.startswith("[")
    assert (counterexample.pattern, list_caveat_codes(counterexample)) == (
        None,
        [DiagnosticCode.EXAMPLE_POSTPROCESSED],
    )
