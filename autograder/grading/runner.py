"""Execute a plan in a kernel, and collect the outputs and test results. Nothing is scored here."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from autograder.analysis.imports import get_module_name, list_module_statements
from autograder.checks.context import StudentCode
from autograder.execution.errors import NotebookTimeoutError
from autograder.execution.outputs import CellOutput
from autograder.execution.session import Session
from autograder.grading.error_carry_forward import ErrorCarryForward
from autograder.grading.hidden_tests import HiddenTest, HiddenTestResult
from autograder.grading.plan import PlanStep, collect_code_above
from autograder.model.kernel_settings import CellOrigin
from autograder.model.spec import GradingSpec
from autograder.submission.repair import RepairedCell


@dataclass(frozen=True, eq=False)
class CellRun:
    """A cell of the repaired notebook, with the output and the test result from running it."""

    repaired: RepairedCell
    #: None if the cell was not run.
    output: CellOutput | None = None
    #: For a grader-side test whose hidden region was run.
    hidden_result: HiddenTestResult | None = None
    #: A hidden test has run in the kernel by now, so any output could repeat it.
    is_tainted: bool = False


class NotebookRunner:
    """Runs one notebook's steps in one session: call `execute_cells`, then `run_hidden_tests`.

    At first a grader-side test only takes a snapshot. Every output that the student will see is
    therefore produced before any hidden input enters the kernel. Each of the two phases gets the
    whole notebook timeout.
    """

    def __init__(self, session: Session, steps: Sequence[PlanStep]) -> None:
        self._session = session
        self._steps = steps
        self._outputs: dict[RepairedCell, CellOutput] = {}
        self._hidden_tests: dict[RepairedCell, HiddenTest] = {}
        self.is_finished = False

    @property
    def has_hidden_tests(self) -> bool:
        return bool(self._hidden_tests)

    def execute_cells(self) -> None:
        """Run every step. `is_finished` stays false if the notebook times out."""
        with contextlib.suppress(NotebookTimeoutError):
            for step in self._steps:
                if step.code is not None:
                    self.execute_step(step, step.code)
            self.is_finished = True

    def run_hidden_tests(self, spec: GradingSpec, *, is_tainted: bool = False) -> list[CellRun]:
        """Run the grader-side tests with the seed of `spec`, and return a `CellRun` for each step.

        `is_tainted` means that an earlier notebook wrote files that could repeat a hidden test.
        """
        results = self._collect_hidden_results(spec)
        runs = []
        for step in self._steps:
            is_tainted = is_tainted or step.origin is CellOrigin.HIDDEN_TEST
            cell = step.repaired
            runs.append(CellRun(cell, self._outputs.get(cell), results.get(cell), is_tainted))
        return runs

    def execute_step(self, step: PlanStep, code: str) -> None:
        """Run `code` as the cell of `step`. For a grader-side test, also take its snapshot."""
        if not code.strip():
            output = CellOutput([])
        else:
            output = self._session.run_cell(code, step.timeout_seconds, step.origin)
        self._outputs[step.repaired] = output
        test = step.repaired.test
        if test and test.is_grader_side:
            self._hidden_tests[step.repaired] = HiddenTest(
                test, step.imports, self._session, step.timeout_seconds
            )

    def _collect_hidden_results(self, spec: GradingSpec) -> dict[RepairedCell, HiddenTestResult]:
        """Run the grader-side tests in order. Those after a notebook timeout have no result."""
        results = {}
        carry_forward = ErrorCarryForward(spec)
        module_code = self._collect_module_code(spec)
        self._session.reset_timeout()
        with contextlib.suppress(NotebookTimeoutError), contextlib.chdir(spec.support_directory):
            for step in self._steps:
                if test := self._hidden_tests.get(step.repaired):
                    result = carry_forward.run_test(
                        step,
                        self._list_steps_above(step),
                        test,
                        replace(module_code, cells=self._collect_cell_code(step.repaired)),
                        passed_visible=not self._outputs[step.repaired].error,
                    )
                    if result:
                        results[step.repaired] = result
        return results

    def _list_steps_above(self, test: PlanStep) -> list[PlanStep]:
        """Return the steps whose code `test` may depend on, including answers in modules."""
        above = self._steps[: self._steps.index(test)]
        module_steps = [step for step in above if step.repaired.is_in_module]
        return [*module_steps, *collect_code_above(test, self._steps)]

    def _collect_cell_code(self, cell: RepairedCell) -> list[tuple[str, bool]]:
        """Return `StudentCode.cells` for the test `cell`, which ends with the test's imports."""
        assert cell.test is not None
        steps = itertools.takewhile(lambda step: step.repaired is not cell, self._steps)
        return [(step.code, step.origin is CellOrigin.STUDENT) for step in steps if step.code] + [
            (f"from {module} import {name}", False)
            for name, module in cell.test.module_imports.items()
        ]

    def _collect_module_code(self, spec: GradingSpec) -> StudentCode:
        """Return the student's own modules and the answer modules, as the kernel has them."""
        files = self._session.initial_files
        answer_modules = {}
        for module in spec.answer_modules:
            released = set(list_module_statements(module.released_source, module.path))
            source = files.get(module.path, b"").decode(errors="replace")
            answer_modules[module.name] = [
                (statement, statement not in released)
                for statement in list_module_statements(source, module.path)
            ]
        modules = {
            get_module_name(name): contents.decode(errors="replace")
            for name, contents in files.items()
            if name.endswith(".py")
            and spec.support_files.get(name) != contents
            and get_module_name(name) not in answer_modules
        }
        return StudentCode((), modules, answer_modules)
