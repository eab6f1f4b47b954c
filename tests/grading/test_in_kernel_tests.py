"""In-kernel tests score as in nbgrader, unless the solution shows a reason to differ."""

import json

import pytest

from tests.courses import (
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_locked_cell,
    make_test_cell,
)

pytestmark = pytest.mark.slow

CORRECT_ANSWER = "def f():\n    return 1"
WRONG_ANSWER = "def f():\n    return 2"
SETUP = """
import ctypes, logging, multiprocessing, os, subprocess, sys, time, traceback, warnings
import numpy as np
from warnings import warn as complain

class Node:
    def __repr__(self): return "Node(1)"

class Tensor:
    def __repr__(self): return "tensor(0.0002)"

def log_natively():
    ctypes.CDLL(None).dprintf(2, b"W0000 no GPU was found\\n")
    time.sleep(0.02)  # for the kernel to forward the line during this cell

def expect(condition):
    if not condition:
        print("wrong", file=sys.stderr)
"""
#: Each fails only by writing to stderr.
STDERR_FAILURES = [
    "expect(f() == 1)",
    "try:\n    assert f() == 1\nexcept Exception:\n    traceback.print_exc()",
    "if f() != 1: logging.error('wrong')",
    "if f() != 1: warnings.warn('wrong')",
    "if f() != 1: complain('wrong too')",
    "import checker; checker.expect(f() == 1)",
    "print('x' * 10**6); expect(f() == 1)",
    "if f() != 1: print('wrong', file=sys.__stderr__)",
    "if f() != 1: subprocess.run('echo wrong >&2', shell=True)",
    "if f() != 1: os.system('echo wrong >&2')",
    "child = multiprocessing.get_context('fork').Process(target=lambda: expect(f() == 1))\n"
    "child.start(); child.join()",
]
#: Each makes a library write to stderr, with no frame of the student's on the stack.
LIBRARY_OUTPUT = [
    "log_natively()",
    "import joblib; joblib.Parallel(2)(joblib.delayed(np.mean)([]) for _ in 'ab')",
    "from matplotlib import font_manager; font_manager.findfont('No Such Font')",
]
#: A test worth 5 points, and its scores for the answers that return 1 (the solution) and 2.
FINAL_VALUE_CASES = [
    ("assert f(); np.float64(0.75)", 5, 5),
    ("assert f(); Tensor()", 5, 5),
    ("assert f(); Node()", 5, 5),
    ("assert f(); 'fine'", 5, 5),
    ("assert f(); -1", 5, 5),
    ("assert f(); 42", 5, 5),
    ("assert f(); float('nan')", 5, 5),
    ("f() == 3", 5, 5),
    ("5 / f()", 5, 2.5),
    ("np.float64(5 / f())", 5, 2.5),
    ("np.array(5 / f())", 5, 2.5),
    ("f() == 1", 5, 0),
    ("np.int64(f()) == 1", 5, 0),
    ("5 * f()", 5, None),
    ("5.0 if f() == 1 else float('nan')", 5, None),
    ("display(5.0); 1 / (2 - f()) and None", 5, 0),
    ("assert f(); np.mean([]); np.log(np.zeros(1)); None", 5, 5),
]


def make_cells(tests):
    question = make_answer_cell("f", format_solution_function("f()", "return 1"))
    return [
        make_locked_cell("setup", SETUP),
        question,
        *(make_test_cell(f"t{n}", 5, t) for n, t in enumerate(tests)),
    ]


def get_scores(result):
    return [cell_result.score for cell_result in result.cells]


@pytest.fixture(scope="module")
def stderr_grader(start_grader):
    def prepare(course):
        checker = "import warnings\ndef expect(ok):\n    ok or warnings.warn('wrong')"
        course.write_file("source/hw/checker.py", checker)

    with start_grader(make_cells(STDERR_FAILURES), prepare=prepare) as grader:
        yield grader


def test_a_test_that_writes_to_stderr_fails(stderr_grader):
    assert get_scores(stderr_grader({"f": CORRECT_ANSWER})) == [5] * len(STDERR_FAILURES)
    assert get_scores(stderr_grader({"f": WRONG_ANSWER})) == [0] * len(STDERR_FAILURES)
    assert get_scores(stderr_grader({})) == [0] * len(STDERR_FAILURES)


@pytest.mark.parametrize(
    "noise",
    [
        "print('working', file=sys.stderr)",
        "warnings.simplefilter('always'); warnings.warn('mine')",
        "logging.error('mine')",
        "np.mean([])",
        "log_natively()",
        "subprocess.run('echo mine >&2', shell=True)",
    ],
)
def test_stderr_from_the_answer_neither_fails_a_test_nor_hides_a_failure(stderr_grader, noise):
    noisy = f"def f():\n    {noise}\n    return {{}}"
    assert get_scores(stderr_grader({"f": noisy.format(1)})) == [5] * len(STDERR_FAILURES)
    assert get_scores(stderr_grader({"f": noisy.format(2)})) == [0] * len(STDERR_FAILURES)


def test_stderr_from_a_library_fails_no_test(start_grader):
    tests = [f"{statement}\nexpect(f() == 1)" for statement in LIBRARY_OUTPUT]
    with start_grader(make_cells(tests)) as grader:
        assert get_scores(grader({"f": CORRECT_ANSWER})) == [5] * len(tests)
        assert get_scores(grader({"f": WRONG_ANSWER})) == [0] * len(tests)


def test_stderr_from_a_student_module_fails_no_test(start_grader):
    source = "import sys\ndef g():\n    print('working', file=sys.stderr)\n    return 1"

    def prepare(course):
        for name in ("editable", "provided"):
            course.write_file(
                f"source/hw/{name}.py", "def g(): return 1" if name == "editable" else source
            )

    tests = [f"import {name}; assert {name}.g() == 1" for name in ("editable", "own", "provided")]
    config = "c.Autograde.exclude_overwriting = {'hw': ['editable.py']}"
    with start_grader(make_cells(tests), config, prepare) as grader:
        modules = dict.fromkeys(("editable.py", "own.py"), source.encode())
        result = grader.grade_files(
            {"hw.ipynb": grader.fill_notebook({"f": CORRECT_ANSWER}), **modules}
        )
    assert get_scores(result) == [5, 5, None]


def test_a_final_value_is_a_score_only_if_nbgrader_or_the_solution_makes_it_one(start_grader):
    tests, correct_scores, wrong_scores = zip(*FINAL_VALUE_CASES, strict=True)
    with start_grader(make_cells(tests)) as grader:
        assert get_scores(grader({"f": CORRECT_ANSWER})) == list(correct_scores)
        assert get_scores(grader({"f": WRONG_ANSWER})) == list(wrong_scores)


def test_a_test_runs_even_if_it_is_tagged_to_be_skipped(start_grader):
    cells = make_cells(["assert f() == 1"])
    cells[-1]["metadata"]["tags"] = ["skip-execution"]
    with start_grader(cells) as grader:
        assert get_scores(grader({"f": WRONG_ANSWER})) == [0]


def test_a_hidden_test_cannot_be_made_to_update_an_earlier_display(in_kernel_course):
    in_kernel_course.write_source(
        [
            make_cell("h = display(0, display_id=True)"),
            make_answer_cell("f", format_solution_function("f(x)", "return x")),
            make_test_cell("t", 1, format_hidden_region("assert f(7919 * 3) == 7919 * 3")),
        ]
    )
    leak = "get_ipython().kernel.get_parent()['content']['code']"
    in_kernel_course.submit(s1={"f": f"def f(x):\n    h.update((x, {leak}))\n    return x"})
    in_kernel_course.grade()
    assert in_kernel_course.get_cell_scores() == {("s1", "hw", "t"): 1}
    assert "23757" not in in_kernel_course.read_feedback("s1")
    assert "7919" not in in_kernel_course.read_feedback("s1")
    first = json.loads((in_kernel_course.root / "autograded/s1/hw/hw.ipynb").read_text())["cells"][
        0
    ]
    assert first["outputs"][0]["data"] == {"text/plain": "0"}
