"""Check every parameter set of an assignment: its keys, its known mistakes and its worked answers.

One kernel serves all the sets of a notebook, and only the cells that depend on a variant run again
for each. A failure there is confirmed in a new kernel, since a later cell may have rebound a name.
"""

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from autograder.analysis import parsing
from autograder.analysis.variant_usage import GETTER_NAME
from autograder.checks.context import CheckContext, StudentCode
from autograder.checks.keys import find_collisions
from autograder.checks.variants import select_sets
from autograder.course import variants
from autograder.execution.launcher import Launcher
from autograder.execution.session import Session
from autograder.grading import plan, scoring, solution_validation, variant_selection
from autograder.grading.hidden_tests import HiddenTest
from autograder.grading.plan import PlanStep
from autograder.grading.solution_reference import get_solution_loader
from autograder.model.kernel_settings import CellOrigin
from autograder.model.source import SourceCell, SourceNotebook
from autograder.model.spec import GradingSpec
from autograder.model.worked_answers import find_answer_bindings, format_worked_answer
from autograder.reporting.messages import formatting
from autograder.submission.notebook import StudentCell
from autograder.submission.repair import RepairedCell

#: A cell, and what is wrong with it.
SetProblem = tuple[SourceCell, str]


def format_set_problems(spec: GradingSpec, launcher: Launcher) -> Iterator[str]:
    """Yield a message for each problem that must stop a build, with the location of its cell."""
    for cell, message in find_set_problems(spec, launcher):
        yield f"{cell.location}: {message}".replace("\n", "\n    ")


def find_set_problems(
    spec: GradingSpec,
    launcher: Launcher,
    *,
    is_audit: bool = False,
    names: Collection[str] | None = None,
) -> Iterator[SetProblem]:
    """Yield each cell that fails on some parameter set, with a message that names the first.

    An audit also draws the figures, and reports two known mistakes that have the same value.
    `names` limits the variants that are checked.
    """
    for notebook in spec.source_notebooks:
        used_names = set(variants.list_variant_names(notebook))
        if checked_names := used_names if names is None else used_names.intersection(names):
            yield from _find_copyable_answers(spec, notebook)
            yield from _SetChecker(spec, launcher, notebook, is_audit=is_audit).check_sets(
                checked_names
            )


def _find_copyable_answers(spec: GradingSpec, notebook: SourceNotebook) -> Iterator[SetProblem]:
    """Yield each solution that would still read the student's parameters once it is published."""
    for cell in notebook.cells:
        if cell.is_answer and cell.is_code:
            source = format_worked_answer(notebook, cell, spec.variants, {})
            variables = {GETTER_NAME, *find_answer_bindings(notebook).get(cell, ())}
            if names := parsing.find_used_names(source) & variables:
                yield (
                    cell,
                    f"Its solution uses `{min(names)}` other than to read a parameter, so the "
                    f"published solution would be right for every student. Call {GETTER_NAME} in a "
                    "read-only cell, and write only `variable.parameter` here.",
                )


class _SetChecker:
    """Runs the solution of one notebook on each of its parameter sets."""

    def __init__(
        self, spec: GradingSpec, launcher: Launcher, notebook: SourceNotebook, *, is_audit: bool
    ) -> None:
        self._spec, self._launcher, self._notebook = spec, launcher, notebook
        self._is_audit = is_audit
        self._table = spec.variants.restrict_to(variants.list_variant_names(notebook))
        self._dependent_cells = variants.find_dependent_cells(notebook)
        self._steps = self._plan_solution()

    def check_sets(self, names: set[str]) -> Iterator[SetProblem]:
        """Yield the problems of the variants `names`, each on the first set that has any."""
        with contextlib.ExitStack() as exit_stack:
            session = None
            for index in max(map(self._table.list_indices, names), key=len):
                names = {name for name in names if index < self._table.count_sets(name)}
                set_indices = dict.fromkeys(names, index)
                if not names or (session and not any(self._rerun_cells(session, set_indices))):
                    continue
                exit_stack.close()
                session = exit_stack.enter_context(self._create_session())
                problems = list(self._run_steps(session, self._steps, set_indices))
                for cell, message in problems:
                    cell_names = sorted(self._dependent_cells[cell] & set_indices.keys())
                    literals = (self._table.get_literal(name, index)[:300] for name in cell_names)
                    yield cell, f"With the parameters {' and '.join(literals)}: {message}"
                    names -= set(cell_names)

    def _plan_solution(self) -> list[PlanStep]:
        """Return the solution's code steps, up to the last cell that depends on a variant."""
        cells = [
            RepairedCell(
                StudentCell(cell.cell_type, cell.solved_source),
                cell,
                cell if cell.is_answer else None,
            )
            for cell in self._notebook.cells
        ]
        steps = plan.plan_steps(
            replace(self._spec, should_render_figures=False), self._notebook, cells
        )
        last_index = max(map(self._notebook.cells.index, self._dependent_cells))
        for index, cell in enumerate(self._notebook.cells):
            is_figure = cell.is_illustration and "skip-execution" not in cell.tags
            if self._is_audit and is_figure and cell in self._dependent_cells:
                timeout_seconds = self._spec.get_cell_timeout(cell)
                steps[index] = PlanStep(cells[index], cell.released_source, timeout_seconds)
        return [step for step in steps[: last_index + 1] if step.code is not None]

    def _create_session(self) -> Session:
        spec = self._spec
        directory = spec.get_autograded_directory("model")
        return Session(self._launcher, self._notebook, spec.solved_files, math.inf, directory)

    def _rerun_cells(self, session: Session, set_indices: Mapping[str, int]) -> list[SetProblem]:
        """Run only the cells that depend on the variants in `set_indices`."""
        sets_cell = variants.find_sets_cell(self._notebook)
        steps = [
            step
            for step in self._steps
            if step.repaired.source_cell is sets_cell or self._is_dependent(step, set_indices)
        ]
        with session.exclude_from_history():
            return list(self._run_steps(session, steps, set_indices))

    def _is_dependent(self, step: PlanStep, set_indices: Mapping[str, int]) -> bool:
        cell = step.repaired.source_cell
        return cell in self._dependent_cells and bool(
            self._dependent_cells[cell] & set_indices.keys()
        )

    def _run_steps(
        self, session: Session, steps: Sequence[PlanStep], set_indices: Mapping[str, int]
    ) -> Iterator[SetProblem]:
        """Run `steps` on the sets `set_indices`, and yield the problems of the dependent cells."""
        literals = self._table.get_literals(set_indices)
        for step in variant_selection.pin_steps(self._notebook, steps, literals):
            cell, code = step.repaired.source_cell, step.code or ""
            assert cell is not None
            if cell in find_answer_bindings(self._notebook):
                code = format_worked_answer(self._notebook, cell, self._table, set_indices)
            output = session.run_cell(code, step.timeout_seconds, step.origin) if code else None
            if not self._is_dependent(step, set_indices):
                continue
            if output and (output.error or output.failure_reason):
                for diagnostic in solution_validation.iter_error_diagnostics("The cell", output):
                    yield cell, formatting.format_submission_diagnostic(diagnostic)
            elif output and step.repaired.test and (failure := scoring.diagnose_failure(output)):
                yield cell, formatting.format_diagnostics([failure])
            elif cell.is_grader_side:
                with select_sets(literals), contextlib.chdir(self._spec.support_directory):
                    messages = list(self._run_hidden_test(session, step, cell))
                yield from ((cell, message) for message in messages)

    def _run_hidden_test(self, session: Session, step: PlanStep, test: SourceCell) -> Iterator[str]:
        """Yield a message if the worked answer fails `test`, and one for each colliding mistake."""
        above = [other for other in self._steps[: self._steps.index(step)] if other.code]
        code = StudentCode(
            [(other.code or "", other.origin is CellOrigin.STUDENT) for other in above]
        )
        context = CheckContext(self._spec.seed, self._spec.reference_directory, {}, code)
        context.load_solution = get_solution_loader(self._spec, test)
        result = HiddenTest(test, step.imports, session, step.timeout_seconds).run(context)
        if result.score_fraction != 1:
            cell_result = scoring.score_hidden_test(test, result)
            details = (*cell_result.diagnostics, *cell_result.staff_diagnostics)
            yield f"The solution fails. {formatting.format_diagnostics(details).strip()}"
        for path, hint, shown_hint in (c for key in context.oracles for c in find_collisions(key)):
            subject = f"The known mistake {hint!r}{''.join(f' of {entry!r}' for entry in path)}"
            advice = "Reject such draws in the generator, for instance with its `key` argument."
            if shown_hint is None:
                yield f"{subject} equals the key. {advice}"
            elif self._is_audit:
                yield f"{subject} equals the mistake {shown_hint!r}. {advice}"
