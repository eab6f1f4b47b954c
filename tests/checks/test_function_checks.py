"""Partial credit, counterexamples, rounding and error carry-forward, on undeclared mistakes."""

import io
from contextlib import redirect_stdout

import numpy as np
import pytest

from autograder.reporting.messages import formatting
from tests.courses import (
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_locked_cell,
    make_test_cell,
)

pytestmark = pytest.mark.slow

REFERENCE = """
import numpy as np
from autograder import Group, alternative, require

def gaps(points, query):
    return np.sum((points - query) ** 2, axis=1)

def gap_cases(rng):
    return [
        Group("typical input", [(rng.normal(size=(n, 7)), rng.normal(size=7)) for n in (9, 40)], 6),
        Group("one row", [(rng.normal(size=(1, 4)), rng.normal(size=4))]),
    ]

def nearest(points, query):
    return int(np.argmin(gaps(points, query)))

def nearest_cases(rng):
    typical = [(rng.normal(size=(9, 3)), rng.normal(size=3)) for _ in range(6)]
    tie = np.array([[7.0, 7], [3, 4], [-4, 3], [0, 9]]), np.zeros(2)
    return [Group("typical input", typical, 3), Group("ties", [tie])]

def spread(points, query):
    found = gaps(points, query)
    return found.min(), found.mean() / 7, found.max()

class Shift:
    def fit(self, x, y):
        self.gap_ = y.mean() - x.mean()
        self._secret = 1
        return self

    def predict(self, x):
        return x + self.gap_

def splits(rng):
    return [(rng.normal(size=n), rng.normal(size=n), rng.normal(size=n + 1)) for n in (14, 19)]

def fit_and_predict(Model, x, y, new):
    return Model().fit(x, y).predict(new)

def shifted(x, y, new):
    return Shift().fit(x, y).predict(new)

def slope(f, x):
    return (f(x + 1e-5) - f(x - 1e-5)) / 2e-5

def private_curve(x):
    return x**5

def cube(x: "float") -> "float":
    return x**3

def curves(rng):
    return [(private_curve, 1 + rng.random())]

def small_curves(rng):
    return [(cube, 2.0)]

def draw(n, rng):
    return rng.integers(n, size=n)

def in_range(draw, rng):
    drawn = np.asarray(draw(500, rng))
    require(drawn.shape == (500,), "The shape is wrong.")

def differs(twice, rng):
    first, second = twice(50, rng)
    require(list(first) != list(second), "The two draws are the same.")
"""
SOLUTIONS = {
    "gaps": ("gaps(points, query)", "return ((points - query) ** 2).sum(axis=1)"),
    "nearest": ("nearest(points, query)", "return gaps(points, query).argmin()"),
    "spread": (
        "spread(points, query)",
        "found = gaps(points, query); return found.min(), found.mean() / 7, found.max()",
    ),
    "shifted": ("shifted(x, y, new)", "return Shift().fit(x, y).predict(new)"),
    "slope": ("slope(f, x)", "return (f(x + 1e-5) - f(x - 1e-5)) / 2e-5"),
    "draw": ("draw(n, rng)", "return rng.choice(n, n)"),
    "twice": ("twice(n, rng)", "return draw(n, rng), draw(n, rng)"),
}
SHIFT = """
class Shift:
    def fit(self, x, y):
        self.gap_ = np.mean(y - x)
        return self

    def predict(self, x):
        return x + self.gap_
"""
RIGHT_ANSWERS = {name: f"def {head}:\n    {body}" for name, (head, body) in SOLUTIONS.items()}
RIGHT_ANSWERS |= {"Shift": SHIFT, "far": "far = table.max()"}


def make_exercise(name, points, *lines, solution_source=None, visible=""):
    imports = "from autograder import Value, check, check_answer, check_property, check_source"
    region = format_hidden_region(
        imports, "from autograder import reference", "ref = reference('near')", *lines
    )
    solution = (
        f"### BEGIN SOLUTION\n{solution_source}\n### END SOLUTION"
        if solution_source
        else format_solution_function(*SOLUTIONS[name])
    )
    return [
        make_answer_cell(name, solution),
        make_test_cell(f"{name}-hidden", points, f"{visible}\n{region}"),
    ]


CELLS = [
    make_locked_cell("setup", "import numpy as np"),
    *make_exercise("gaps", 8, "check(gaps, against=ref.gaps, on=ref.gap_cases, unchanged=1)"),
    *make_exercise("nearest", 4, "check(nearest, against=ref.nearest, on=ref.nearest_cases)"),
    *make_exercise(
        "spread",
        8,
        "check(spread, against=ref.spread, on=ref.gap_cases, weight=7, rtol=1e-7)",
        "check_source(spread, no_loops=True, name='no loop')",
        visible="assert round(spread(np.eye(2), np.array([2.0, 0]))[2]) == 5",
    ),
    make_locked_cell("table", "table = gaps(np.eye(3), np.array([2.0, 0, 0]))"),
    *make_exercise("far", 1, "check_answer(far, Value(5))", solution_source=RIGHT_ANSWERS["far"]),
    *make_exercise(
        "Shift",
        1,
        "check(Shift, against=ref.Shift, on=ref.splits, using=ref.fit_and_predict)",
        solution_source=SHIFT,
    ),
    *make_exercise("shifted", 1, "check(shifted, against=ref.shifted, on=ref.splits)"),
    *make_exercise(
        "slope", 1, "check(slope, against=ref.slope, on=ref.curves, examples=ref.small_curves)"
    ),
    *make_exercise("draw", 1, "check_property(draw, holds=ref.in_range, like=ref.draw)"),
    *make_exercise("twice", 1, "check_property(twice, holds=ref.differs)"),
]


@pytest.fixture(scope="module")
def grade(start_grader):
    def prepare(course):
        course.write_file("solutions/reference/near.py", REFERENCE)

    with start_grader(CELLS, "c.ExecutePreprocessor.timeout = 2", prepare) as grader:

        def grade(**changes):
            answers = {name: text for name, text in (RIGHT_ANSWERS | changes).items() if text}
            return {cell.cell.removesuffix("-hidden"): cell for cell in grader(answers).cells}

        yield grade


def format_gaps(*lines):
    return "\n    ".join(["def gaps(points, query):", *lines])


def get_reduced_scores(cells):
    """Return the score of each cell that earned less than its points."""
    points = {"gaps": 8, "nearest": 4, "spread": 8}
    return {name: cell.score for name, cell in cells.items() if cell.score != points.get(name, 1)}


def run_counterexample(counterexample, *answers):
    """Return what `counterexample` prints in a notebook with `answers`."""
    namespace = {"np": np}
    exec("\n".join(answers), namespace)
    before = dict(namespace)
    with redirect_stdout(io.StringIO()) as output:
        exec(counterexample.source, namespace)
    assert all(namespace[name] is value for name, value in before.items())
    return output.getvalue().rstrip()


def test_right_answers_earn_full_points_without_messages(grade):
    cells = grade()
    assert get_reduced_scores(cells) == {}
    assert not any(cell.messages or cell.example for cell in cells.values())


def test_counterexample_is_short_accurate_and_runnable(grade):
    wrong = format_gaps("return ((points - query) ** 2).sum(axis=1) / 2")
    cells = grade(gaps=wrong)
    assert get_reduced_scores(cells) == {"gaps": 0}
    counterexample = cells["gaps"].example
    assert len(counterexample.source) < 200
    assert run_counterexample(counterexample, wrong) == counterexample.actual
    assert run_counterexample(counterexample, RIGHT_ANSWERS["gaps"]) == counterexample.expected
    assert (
        formatting.format_diagnostic(counterexample.pattern)
        == "Each value is 0.5 times the right one."
    )
    assert "our `gaps` in place of yours" in cells["spread"].messages[0]
    assert not cells["nearest"].messages  # it is right as it stands


@pytest.mark.parametrize("helper", [None, "", "return np.zeros(len(points))", "while True: pass"])
def test_blank_constant_or_nonterminating_helper_is_charged_once(grade, helper):
    source = "def gaps(:" if helper == "" else helper and format_gaps(helper)
    cells = grade(gaps=source, draw=None, Shift=None)
    broken_rule = {"spread": 7} if "while" in (helper or "") else {}
    assert get_reduced_scores(cells) == {"gaps": 0, "draw": 0, "Shift": 0} | broken_rule


def test_wrong_answer_gains_nothing_from_a_constant_helper_and_gets_its_own_example(grade):
    cells = grade(
        gaps=format_gaps("return np.zeros(len(points))"),
        nearest="def nearest(points, query):\n    return gaps(points, query).argmin() + 2",
        far="far = table.min()",
        shifted=RIGHT_ANSWERS["shifted"] + " * Shift().fit(x, y)._secret",
        Shift=None,
    )
    assert get_reduced_scores(cells) == {
        "gaps": 0,
        "nearest": 0,
        "far": 0,
        "Shift": 0,
        "shifted": None,
    }
    assert int(cells["nearest"].example.actual) == int(cells["nearest"].example.expected) + 2
    assert "with our `gaps` in place" in formatting.format_diagnostics(
        cells["nearest"].example.caveats
    )
    assert cells["far"].example is None


def test_edge_case_loses_only_its_weight_and_a_literal_case_is_not_shown(grade):
    last_wins = "def nearest(p, q):\n    return len(p) - 1 - gaps(p, q)[::-1].argmin()"
    in_place = format_gaps("points -= query", "return (points**2).sum(1)")
    cells = grade(nearest=last_wins, gaps=in_place)
    assert get_reduced_scores(cells) == {"gaps": 7, "nearest": 3}
    assert [(check.name, check.passed) for check in cells["nearest"].checks] == [
        ("typical input", True),
        ("ties", False),
    ]
    assert cells["nearest"].example is None
    assert cells["gaps"].messages == ("The call changes `points`, which belongs to the caller.",)
    assert run_counterexample(cells["gaps"].example, in_place) == cells["gaps"].example.actual


def test_helper_bug_that_its_own_cases_miss_is_not_charged_to_its_caller(grade):
    subtly_wrong = format_gaps(
        "return ((points - query) ** 2).sum(axis=1) * (-1 if len(query) == 3 else 1)"
    )
    cells = grade(gaps=subtly_wrong)
    assert get_reduced_scores(cells) == {}
    assert "our `gaps`" in cells["nearest"].messages[0]


def test_exception_shows_its_message_and_line_from_the_example_alone(grade):
    spy = format_gaps(
        "seen = open('seen', 'a+'); seen.write(f'{len(points)} '); seen.seek(0)",
        "if len(points) > 1: raise ValueError(seen.read())",
        "return ((points - query) ** 2).sum(axis=1)",
    )
    cells = grade(gaps=spy, far="far = 5")
    assert get_reduced_scores(cells) == {"gaps": 1}
    counterexample = cells["gaps"].example
    assert counterexample.error_line == "if len(points) > 1: raise ValueError(seen.read())"
    assert counterexample.actual.startswith("ValueError: ")
    assert not {"9", "40"} & set(counterexample.actual.split())


def test_classes_callbacks_and_properties_get_runnable_counterexamples(grade):
    wrong = {
        "Shift": SHIFT.replace("x + self", "x - self"),
        "slope": "def slope(f, x):\n    return (f(x - 1e-5) - f(x + 1e-5)) / 2e-5",
        "draw": "def draw(n, rng):\n    return rng.choice(n, (n, 1))",
    }
    cells = grade(**wrong)
    assert get_reduced_scores(cells) == dict.fromkeys(wrong, 0)
    for name in wrong:
        assert run_counterexample(cells[name].example, wrong[name]) == cells[name].example.actual
    assert "def cube(x):" in cells["slope"].example.source
    assert "Your result has shape (2, 1)." in formatting.format_diagnostics(
        cells["draw"].example.caveats
    )


def test_rounded_helper_passes_and_does_not_fail_its_callers(grade):
    assert (
        get_reduced_scores(
            grade(gaps=format_gaps("return ((points - query) ** 2).sum(axis=1).round(4)"))
        )
        == {}
    )
    coarse = format_gaps("return ((points - query) ** 2).sum(axis=1).round(2)")
    assert get_reduced_scores(grade(gaps=coarse)).keys() == {"gaps"}


def test_loop_in_a_right_or_wrong_helper_violates_the_rule(grade):
    right = format_gaps("return np.array([sum((point - query) ** 2) for point in points])")
    assert get_reduced_scores(grade(gaps=right)) == {"spread": 7}
    wrong = format_gaps("return np.array([0.0 for _ in points])")
    assert get_reduced_scores(grade(gaps=wrong)) == {"gaps": 0, "spread": 7}


def test_equal_wrong_results_have_the_same_failure_signature(grade):
    bodies = ["np.abs(points - query).sum(1)", "[sum(abs(p - query)) for p in points]", "query"]
    signatures = [
        grade(gaps=format_gaps(f"return {body}"))["gaps"].checks[0].failure_signature
        for body in bodies
    ]
    assert signatures[0] == signatures[1] != signatures[2]


def test_injected_helper_receives_no_path_or_code(start_grader):
    unsafe = ["'../../gradebook.db'", "np.array(['hw.ipynb'])", "[{'f(3)': 1}]", "lambda x: '/etc'"]
    cells = [
        CELLS[0],
        *make_exercise("slope", 1, "check(slope, against=ref.slope, on=ref.curves)"),
        *make_exercise("far", 1, "check_answer(far, Value(5))", solution_source="far = 5"),
    ]
    helper_source = "def slope(f, x):\n    return len([f(x) if callable(f) else f]) + 4\n"

    def prepare(course):
        course.write_file("solutions/reference/near.py", REFERENCE + helper_source)

    with start_grader(cells, prepare=prepare) as grader:
        scores = [
            grader({"far": f"far = slope({argument}, 1)"}).cells[-1].score
            for argument in ("'Plain words, 2.5 of them.'", *unsafe)
        ]
    assert scores == [1, None, None, None, None]
