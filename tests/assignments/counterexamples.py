"""Run each counterexample of a graded class in its student's notebook, in a real kernel."""

import ast
import contextlib
import math

import numpy as np

from autograder.checks.context import CheckContext
from autograder.checks.counterexamples.inputs import list_leaves
from autograder.checks.counterexamples.script import shorten_output
from autograder.course.spec import build_grading_spec
from autograder.execution.launcher import Launcher
from autograder.execution.session import Session
from autograder.grades.student_grades import compute_grades
from autograder.grading import plan
from autograder.grading.hidden_tests import run_without_answers
from autograder.model.diagnostics import DiagnosticCode
from autograder.submission import loading
from autograder.submission.discovery import discover_notebooks

#: With one of these notes, the page says that the student's own output will differ.
DIFFERENT_OUTPUT_NOTES = {
    DiagnosticCode.EXAMPLE_USES_REFERENCE_HELPERS,
    DiagnosticCode.EXAMPLE_NOT_RUNNABLE,
    DiagnosticCode.EXAMPLE_VARIES,
}


def verify_counterexamples(assignment):
    """Assert that each counterexample prints its Got and has no hidden data. Return the count."""
    spec = build_grading_spec(assignment)
    [notebook] = spec.source_notebooks
    run_count = 0
    with contextlib.closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:
        for grade in compute_grades(assignment):
            counterexamples = [
                (cell_grade.cell.name, check.counterexample)
                for cell_grade in grade.cell_grades
                for check in cell_grade.checks
                if check.counterexample
            ]
            for test_name, counterexample in counterexamples:
                assert_no_hidden_rows(spec, test_name, counterexample)
            runnable = [
                (test_name, counterexample)
                for test_name, counterexample in counterexamples
                if counterexample.actual
                and DIFFERENT_OUTPUT_NOTES.isdisjoint(n.code for n in counterexample.caveats)
            ]
            if runnable:
                files = loading.load_submission(
                    assignment.course, assignment.name, grade.student_id
                ).files
                with Session(launcher, notebook, spec.support_files, math.inf) as session:
                    run_counterexamples(spec, session, files, runnable)
                run_count += len(runnable)
    return run_count


def run_counterexamples(spec, session, files, counterexamples):
    [discovered] = discover_notebooks(spec.source_notebooks, files)
    pending = list(counterexamples)
    for step in plan.plan_steps(spec, spec.source_notebooks[0], discovered.repaired.repaired_cells):
        is_figure = step.repaired.source_cell and step.repaired.source_cell.is_illustration
        if pending and step.code and not is_figure:
            session.run_cell(step.code, step.timeout_seconds, step.origin)
        while pending and step.repaired.test and pending[0][0] == step.repaired.test.name:
            _, counterexample = pending.pop(0)
            outputs = session.run_cell(counterexample.source, step.timeout_seconds).outputs
            assert (
                shorten_output("".join(map(get_printed_text, outputs))) == counterexample.actual
            ), counterexample
    assert not pending


def get_printed_text(output):
    if output["output_type"] == "error":
        return f"{output['ename']}: {output['evalue']}".removesuffix(": ")
    return output["text"] if output.get("name") == "stdout" else ""


def assert_no_hidden_rows(spec, test_name, counterexample):
    """No list of three or more numbers in the example begins a row of a hidden array."""
    [test] = [cell for cell in spec.source_notebooks[0].cells if cell.name == test_name]
    helpers = run_without_answers(
        test, CheckContext(spec.seed, spec.reference_directory, {})
    ).helpers
    arrays = [
        leaf.reshape(-1, leaf.shape[-1])
        for helper in helpers.values()
        for case in helper.cases
        for leaf in list_leaves(case)
        if isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f"
    ]
    for node in ast.walk(ast.parse(counterexample.source)):
        if isinstance(node, ast.List) and all(
            isinstance(item, ast.Constant | ast.UnaryOp) for item in node.elts
        ):
            row = ast.literal_eval(node)
            if len(row) >= 3 and any(isinstance(item, float) and item % 1 for item in row):
                for array in (array for array in arrays if array.shape[1] >= len(row)):
                    assert not np.isclose(array[:, : len(row)], row, rtol=0.02).all(1).any(), (
                        counterexample
                    )
