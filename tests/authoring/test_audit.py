"""The audit: each kind of weak test that it must report, and the isolation of its candidates."""

import re
from unittest.mock import patch

import pytest

from autograder.authoring.audit import runner
from autograder.authoring.audit.candidates import (
    CandidateAnswer,
    CandidateKind,
    generate_candidates,
    list_auditable_questions,
)
from autograder.authoring.audit.harness import QuestionHarness
from autograder.authoring.audit.mutants import generate_mutants
from autograder.checks.references import clear_package_cache
from autograder.course.spec import build_grading_spec
from autograder.errors import UserError
from tests.courses import (
    GRADER_SIDE_CELLS,
    IN_KERNEL_CELLS,
    REFERENCE,
    ROOT,
    format_grader_side_test,
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_markdown_cell,
    make_test_cell,
)

#: The import cell, and the question `total` with its prompt and its two tests.
TOTAL_CELLS = GRADER_SIDE_CELLS[1:6]


@pytest.fixture(scope="module")
def grader(start_grader):
    with start_grader(GRADER_SIDE_CELLS) as grader:
        yield grader


@pytest.fixture
def load_spec(grader):
    """A function that rewrites the course of the shared launcher, and returns its spec."""

    def load(cells, reference=REFERENCE, config=""):
        grader.course.write_source(cells)
        grader.course.write_config(config)
        grader.course.write_file("solutions/reference/sums.py", reference)
        grader.course.write_file("source/hw/helper.py", "LOG = []")
        clear_package_cache()
        return build_grading_spec(grader.course.assignment)

    return load


@pytest.fixture
def audit_cells(grader, load_spec):
    """A function that audits the first question of its cells on one seed."""

    def audit(cells, **options):
        return runner.audit_question(load_spec(cells, **options), grader.launcher, 0, [1])

    return audit


@pytest.mark.slow
def test_command_audits_one_question_and_prints_its_margins(grader_side_course):
    figure = make_cell("globals().pop('np')") | {"metadata": {"tags": ["discussed"]}}
    grader_side_course.write_source(
        [
            make_markdown_cell("### 1.1 Sum (4 points)"),
            TOTAL_CELLS[0],
            figure,  # only markers need it, so the audit must not run it
            *TOTAL_CELLS[1:],
            make_markdown_cell("### 1.2 Later"),
            make_answer_cell("later", "import os; os._exit(1)"),
            make_test_cell("later-test", 1, "assert later"),
        ]
    )
    output = grader_side_course.run_cli("audit", "hw", "1.1", "--seeds", 4).stdout
    assert "on 4 seeds, 0 faults" in output
    assert "Later" not in output
    correct_error, incorrect_error = re.search(
        r"1.1 Sum(?: +\d+){4} +(\S+) +(\S+)", output
    ).groups()
    assert float(correct_error) < 0.1
    assert float(incorrect_error) > 10


@pytest.mark.slow
def test_failing_solution_is_shown_with_earlier_error_and_exits_with_1(grader_side_course):
    grader_side_course.write_source(
        [GRADER_SIDE_CELLS[0], make_cell("import nunpy as np"), *TOTAL_CELLS[1:]]
    )
    output = grader_side_course.run_cli("audit", "hw", "total-hidden", exit_code=1).stdout
    assert "hw.ipynb, cell 6 (total-hidden)" in output
    assert "cell 2 (`import nunpy as np`): ModuleNotFoundError: No module named 'nunpy'" in output
    assert "mutant" not in output


@pytest.mark.parametrize(
    ("question_name", "message"),
    [("why", "not marked by tests"), ("9.9", "audited: total, length, facts")],
)
def test_question_without_tests_is_rejected(grader_side_course, question_name, message):
    with pytest.raises(UserError, match=message):
        runner.audit_assignment(
            grader_side_course.assignment, 1, 1, lambda audits, _: audits, question_name
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test_source", "expected_fault"),
    [
        (
            "check(total, against=ref.total, on=ref.cases, rtol=0.999)",
            "known mistake 'unsquared' gets full marks",
        ),
        (
            "check(total, against=ref.total, on=lambda rng: "
            "[(__import__('numpy').array([1.0, 2.0]),)])",
            "'memorised' gets full marks",
        ),
        (
            "check(total, against=ref.total, on=lambda rng: [(rng.normal(size=1),)])",
            "np.sum -> np.mean' gets full marks",
        ),
        (
            "check(total, against=ref.total, on=ref.cases)\n"
            "check_property(total, holds=lambda f, rng: 0)",
            "No wrong answer fails check 2",
        ),
    ],
    ids=["loose tolerance", "visible input", "one element", "redundant check"],
)
def test_weak_check_is_a_fault(audit_cells, test_source, expected_fault):
    test = make_test_cell("total-hidden", 4, format_grader_side_test(test_source))
    assert expected_fault in " ".join(audit_cells([*TOTAL_CELLS[:-1], test]).fault_counts)


@pytest.mark.slow
def test_failing_alternative_is_a_fault(audit_cells):
    alternative = (
        "\n@alternative(total)\ndef half(values):\n    return (values.astype('float16') ** 2).sum()"
    )
    audit = audit_cells(TOTAL_CELLS, reference=REFERENCE + alternative)
    assert "correct answer 'half' fails total-hidden" in " ".join(audit.fault_counts)


@pytest.mark.slow
def test_known_mistake_that_hangs_in_visible_test_is_a_fault(audit_cells):
    loop = "    while len(values) == 2 and values[0] == 1:\n        pass\n    return abs(values)"
    reference = REFERENCE.replace("    return abs(values)", loop)
    audit = audit_cells(TOTAL_CELLS, reference=reference, config="c.Execute.timeout = 1")
    [fault] = audit.fault_counts
    assert "'unsquared' hangs in total-visible" in fault


@pytest.mark.slow
def test_in_kernel_tests_can_share_variable_and_return_partial_credit(audit_cells):
    audit = audit_cells(
        [
            IN_KERNEL_CELLS[3],
            make_test_cell("first", 1, "result = double(3)\nassert result == 6"),
            make_test_cell("second", 2, "2 if result == 6 else 0"),
        ]
    )
    assert audit.candidate_counts[CandidateKind.SHORTCUT] == 1
    assert audit.candidate_counts[CandidateKind.MUTANT] > 2
    assert not audit.fault_counts


@pytest.mark.slow
def test_source_rule_reads_preceding_cells(audit_cells):
    rule = format_hidden_region(
        "from autograder import check_source", "check_source(root, without=['math'])"
    )
    answer = make_answer_cell("root", format_solution_function("root(x)", "return sqrt(x)"))
    audit = audit_cells(
        [make_cell("from math import sqrt"), answer, make_test_cell("root-hidden", 1, rule)]
    )
    assert "'solution' fails root-hidden" in " ".join(audit.fault_counts)


STATEFUL_SETUP = """
import functools, os, random, helper
data, rng = np.zeros(3), np.random.default_rng(0)
class Model:
    fits = []
def remember(seen=[]):
    return seen
@functools.cache
def cached():
    return []
"""
#: A side effect of one candidate, and the condition that must hold for the next.
SIDE_EFFECTS = {
    "left = 1": "'left' not in globals()",
    "data = None": "data is not None",
    "data[0] = 1": "data[0] == 0",
    "rng.random()": "rng.random() == np.random.default_rng(0).random()",
    "np.random.seed(5)": "np.random.rand() != np.random.RandomState(5).rand()",
    "Model.fits.append(1)": "not Model.fits",
    "remember().append(1)": "not remember()",
    "cached().append(1)": "not cached()",
    "helper.LOG.append(1)": "not helper.LOG",
    "np.pi = 3": "np.pi > 3",
    "open('left.txt', 'w').close()": "not os.path.exists('left.txt')",
}


@pytest.mark.slow
def test_candidate_sees_no_side_effect_of_previous_candidate(grader, load_spec):
    spec = load_spec([TOTAL_CELLS[0], make_cell(STATEFUL_SETUP), *TOTAL_CELLS[2:]])
    [(question, answer)] = list_auditable_questions(spec)
    with QuestionHarness(spec, grader.launcher, question, answer) as harness:
        for side_effect, condition in SIDE_EFFECTS.items():
            for first_line in (side_effect, f"assert {condition}"):
                source = f"{first_line}\n{answer.solution_source}"
                candidate = CandidateAnswer(CandidateKind.CORRECT, "", source)
                [result] = harness.grade_candidate(candidate, [1])
                assert [cell.score_fraction for cell in result.cells] == [1, 1], first_line


@pytest.mark.slow
def test_kernel_is_reused_after_an_exception_in_a_notebook_that_imports_sys(grader, load_spec):
    spec = load_spec([TOTAL_CELLS[0], make_cell("import sys"), *TOTAL_CELLS[1:]])
    [(question, answer)] = list_auditable_questions(spec)
    with (
        patch.object(grader.launcher, "start_kernel", wraps=grader.launcher.start_kernel) as start,
        QuestionHarness(spec, grader.launcher, question, answer) as harness,
    ):
        for source in (answer.solution_source, "1 / 0", answer.solution_source):
            harness.grade_candidate(CandidateAnswer(CandidateKind.CORRECT, "", source), [1])
    assert start.call_count == 1


@pytest.mark.parametrize(("parameters", "is_expected"), [("", False), ("x=0", True)])
def test_memorised_candidate_needs_function_with_parameters(
    in_kernel_course, parameters, is_expected
):
    region = format_hidden_region(
        "from autograder import require", "require(two() == 2, 'Not two.')"
    )
    in_kernel_course.write_source(
        [
            make_answer_cell("two", format_solution_function(f"two({parameters})", "return 2")),
            make_test_cell("two-visible", 0, "two()"),
            make_test_cell("two-hidden", 1, region),
        ]
    )
    spec = build_grading_spec(in_kernel_course.assignment)
    [(question, answer)] = list_auditable_questions(spec)
    labels = [candidate.label for candidate in generate_candidates(spec, question, answer)]
    assert ("memorised" in labels) == is_expected


def test_lines_in_stub_are_not_mutated():
    solution = "def f(x, n=1):\n    return x.mean(axis=0) - 2"
    mutants = dict(generate_mutants(solution, "def f(x, n=1):\n    raise NotImplementedError()"))
    assert len(mutants) == len(set(mutants.values())) == 6
    assert mutants["axis=0 -> axis=1"].endswith("x.mean(axis=1) - 2")
    assert all("n=1" in source for source in mutants.values())


@pytest.mark.slow
def test_first_documented_exercise_passes_audit_builds_and_grades(in_kernel_course):
    course = in_kernel_course
    page = (ROOT / "docs/exercises.md").read_text()
    solution, test, reference = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:3]
    course.write_source(
        [
            make_cell("import numpy as np"),
            make_answer_cell("mean_gap", solution),
            make_test_cell("mean_gap-hidden", 2, test),
        ]
    )
    course.write_file("solutions/reference/gaps.py", reference)
    assert " 0 faults" in course.run_cli("audit", "hw").stdout
    course.run_cli("build", "hw")
    template = "def mean_gap(a, b):\n    return {}.mean()"
    course.submit(
        s1={"mean_gap": template.format("abs(b - a)")}, s2={"mean_gap": template.format("(a - b)")}
    )
    course.grade()
    assert list(course.get_cell_scores().values()).count(2) == 1
    assert "opposite sign cancel" in course.read_feedback("s2")
