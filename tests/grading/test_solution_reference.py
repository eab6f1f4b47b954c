"""The solution as the reference of a `check` without `against`."""

import inspect
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from autograder import check, mistake
from autograder.checks.counterexamples import candidates
from autograder.checks.errors import CheckError
from autograder.grading.solution_reference import SolutionLoader
from tests.courses import format_solution_function, make_cell
from tests.ml_course.network import make_hidden_cell


@pytest.mark.parametrize(
    "statements",
    [
        ["K = 2", "def f(): return g() * K", "def g(): return K", "K = 3"],
        ["import os.path", "import os", "T = {}", "T.update(a=1)", "def f(): return T, os.sep"],
        ["rng = np.random.default_rng(1)", "A = rng.random()", "B = rng.random()", "f = lambda: B"],
        ["np.random.seed(1)", "A = np.random.rand()", "B = np.random.rand()", "f = lambda: B"],
        ["X = np.ones(2)", "X /= 4", "X[0] = 7", "def f(): return X.tolist()"],
        ["from math import *", "def f(): return floor(pi)"],
        ["import dataclasses", "@dataclasses.dataclass\nclass P: x: int", "def f(): return P(2).x"],
    ],
)
def test_result_equals_that_of_running_every_statement(statements):
    statements = ["import numpy as np", *statements]
    namespace = {}
    exec("\n".join(statements), namespace)
    state = np.random.get_state()[1].copy()
    assert SolutionLoader([*statements, "unrelated(np, f)"], {})("f")() == namespace["f"]()
    assert np.array_equal(np.random.get_state()[1], state)


def test_modules_are_solved_and_private(capsys):
    files = {"own/a.py": b"from .b import K\ndef g(): print(K); return K", "own/b.py": b"K = 5"}
    assert SolutionLoader(["import own.a", "def f(): return own.a.g()"], files)("f")() == 5
    assert "own" not in sys.modules
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (["import absent_library", "f = absent_library.f"], "cannot be loaded.*`against`"),
        (["g = 1"], "does not define `f`"),
        (["given = get_variant('v')", "def f(): return given.a"], "depends on a variant"),
    ],
)
def test_solution_that_cannot_be_the_reference_is_explained(statements, message):
    with pytest.raises(CheckError, match=message):
        SolutionLoader(statements, {})("f")


def test_answer_is_its_own_reference_in_the_authors_kernel():
    calls = []

    def answer(x):
        calls.append(x)
        return x

    assert inspect.isfunction(mistake(answer, "A hint.")(lambda x: -x))
    check(answer, on=lambda rng: [(3,)])
    assert set(calls) == {3}


CELLS = [
    make_cell("import numpy as np\nSIZE = 5\nOFFSET = 2"),
    make_cell(format_solution_function("total(x)", "return np.sum(x**2) + OFFSET")),
    make_cell(format_solution_function("largest(x)", "return np.max(x)")),
    make_hidden_cell(
        "2\n### NAME: total",
        """
        from autograder import check, mistake

        def draw(rng):
            return [(rng.normal(size=SIZE),) for _ in range(3)]

        @mistake(total, "Square the values.")
        def omit_square(x):
            return x.sum() + OFFSET

        check(total, on=draw)
        check(largest, on=draw)
        """,
    ),
    make_cell(format_solution_function("length(x)", "return np.sqrt(total(x))")),
    make_hidden_cell(
        3,
        """
        from autograder import check, mistake

        @mistake(length, "Take the root.")
        def omit_root(x):
            return total(x)

        check(length, on=lambda rng: [(rng.normal(size=SIZE),) for _ in range(3)])
        """,
    ),
]


@pytest.mark.slow
def test_submissions_are_graded_against_the_solution(start_grader):
    with start_grader(CELLS) as grader:
        solutions = grader.spec.source_notebooks[0].solutions
        assert not grader.validation.failed_tests, grader.validation.diagnostics

        def grade(**answers):
            return [(cell.score, cell.mistakes) for cell in grader(solutions | answers).cells]

        assert grade(total="def total(x): return x.sum() + 2") == [
            (1, ("Square the values.",)),
            (3, ()),
        ]
        # Neither an alias nor a changed constant changes what is expected.
        assert grade(
            largest="largest = total\nSIZE = 0", length="def length(x): return total(x)"
        ) == [(1, ()), (0, ("Take the root.",))]
        assert grade(total="total = None", largest="largest = None") == [(0, ()), (3, ())]


def test_counterexample_never_shows_a_solution_that_is_an_argument():
    loss = SolutionLoader(["def loss(x): return x * 41"], {})("loss")
    function_check = SimpleNamespace(examples=lambda rng: [(loss,), (abs,)])
    [candidate] = candidates._build_candidates(function_check, [(1,)], [])
    assert set(candidate.public_functions) == {abs}
