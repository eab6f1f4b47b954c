"""The audit does not report a mutant that computes what the solution does."""

import pytest

from autograder.authoring.audit import runner
from autograder.authoring.audit.mutants import generate_mutants
from tests.courses import make_answer_cell, make_cell, make_test_cell


def list_mutant_names(solution):
    return [name for name, _ in generate_mutants(solution, "")]


def test_constant_that_is_only_written_differently_is_no_mutant():
    assert list_mutant_names("y = 1 / np.log2(2)") == [
        *("1 / np.log2(2) -> 2 / np.log2(2)", "1 / np.log2(2) -> 0 / np.log2(2)"),
        *("np.log2(2) -> np.log2(3)", "np.log2(2) -> np.log2(1)"),
    ]
    assert list_mutant_names("y = x / np.log2(2)")[0] == "x / np.log2(2) -> x // np.log2(2)"


def test_pragma_exempts_only_its_line():
    assert list_mutant_names("a = x + y  # pragma: no mutate\nb = x - y") == ["x - y -> x + y"]


DESCENT = """
def descend(target):
    w = 0.0
    for _ in range(100):
        w -= 0.5 * (w - target)
    return w
"""
EXERCISES = {
    "descend": (DESCENT, "assert abs(descend(3.5) - 3.5) < 1e-6"),
    "weak": (DESCENT.replace("descend", "weak"), "assert weak(3.5) > 1"),
    "gain": ("gain = TWO * TWO", "assert gain >= 4"),
    "ratio": ("ratio = TWO + TWO + 1", "assert ratio >= 5"),
}


@pytest.mark.slow
def test_only_mutants_with_other_results_are_faults(start_grader):
    exercises = [
        cell
        for name, (solution, test) in EXERCISES.items()
        for cell in (make_answer_cell(name, solution), make_test_cell(f"{name}-test", 1, test))
    ]
    with start_grader([make_cell("TWO = 2"), *exercises]) as grader:
        faults = [
            list(runner.audit_question(grader.spec, grader.launcher, index, [1]).fault_counts)
            for index in range(len(EXERCISES))
        ]
    descend, weak, gain, ratio = faults
    assert descend == gain == []
    assert weak
    [fault] = ratio
    assert "'ratio: TWO + TWO + 1 -> TWO + TWO + 2' gets full marks" in fault
