"""Grade one question's candidate answers, isolating each from the earlier ones."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib import resources
from typing import Self

from autograder.analysis import parsing
from autograder.authoring.audit.candidates import CandidateAnswer, CandidateKind
from autograder.checks.variants import select_sets
from autograder.course.modules import replace_definition
from autograder.execution.launcher import Launcher
from autograder.execution.session import Session
from autograder.grading import plan, scoring, solution_validation, variant_selection
from autograder.grading.runner import CellRun, NotebookRunner
from autograder.model.diagnostics import SubmissionDiagnostic
from autograder.model.result import QuestionResult
from autograder.model.source import Question, SourceCell
from autograder.model.spec import GradingSpec, SolutionValidation
from autograder.model.types import Files
from autograder.submission.module_repair import repair_module
from autograder.submission.notebook import StudentCell
from autograder.submission.repair import RepairedCell

MUTANT_TIMEOUT_SECONDS = 5  # a mutant may loop forever
#: The checkpoint's global name in the kernel. Checkpoints exclude dunder names like this one.
_CHECKPOINT_NAME = "__audit__"


class QuestionHarness:
    """Runs a notebook up to a question's last test, with the solutions in all other answer cells.

    An in-kernel test can leave arbitrary state, so if one has points, each candidate gets a new
    kernel. Otherwise starting kernels would dominate the audit's time, so one is reused for as long
    as `checkpoint.py` can restore it. A candidate for a module's answer is written into that
    module, and gets a new kernel. Use the harness as a context manager.
    """

    def __init__(
        self, spec: GradingSpec, launcher: Launcher, question: Question, answer: SourceCell
    ) -> None:
        self._spec, self._launcher, self._answer = spec, launcher, answer
        [self._notebook] = [
            notebook for notebook in spec.source_notebooks if notebook.name == question.notebook
        ]
        cells = self._notebook.cells
        start, end = cells.index(answer), max(map(cells.index, question.cells))
        self._preceding_cells = [cell for cell in cells[:start] if not _is_grader_side_only(cell)]
        self._following_cells = cells[start + 1 : end + 1]
        tests = tuple(test for test in question.tests if test in self._following_cells)
        self._question = replace(question, tests=tests)
        self._can_reuse_kernel = not answer.module_answer and all(
            test.is_grader_side for test in tests if test.points
        )
        self._exit_stack = ExitStack()
        self._session: Session | None = None
        self._preceding_runs: list[CellRun] = []
        #: The in-kernel test results of the solution, which is the first candidate.
        self._validation: SolutionValidation | None = None
        #: The exceptions that any cell raised while the solution was graded.
        self.errors: list[SubmissionDiagnostic] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def grade_candidate(
        self, candidate: CandidateAnswer, seeds: Sequence[int]
    ) -> list[QuestionResult]:
        """Return a result for each of `seeds`, or a single result if no test uses the seed."""
        spec = self._spec
        if candidate.kind is CandidateKind.MUTANT:
            spec = replace(
                spec,
                kernel_settings=replace(spec.kernel_settings, cell_timeout=MUTANT_TIMEOUT_SECONDS),
            )
        steps = self._plan_steps(spec, candidate.source)
        session = self._prepare_session(self._build_files(candidate))
        results = []
        with session.exclude_from_history():
            for source in candidate.setup_sources:
                session.run_cell(source, spec.get_cell_timeout(None))
            runner = _ResumedRun(session, steps, executed_count=len(self._preceding_cells))
            runner.execute_cells()
            for seed in seeds if runner.has_hidden_tests else seeds[:1]:
                with select_sets(spec.variants.get_literals({})):
                    runs = runner.run_hidden_tests(replace(spec, seed=seed))
                validation = self._validation or self._record_solution_runs(runs)
                results.append(
                    scoring.score_question(self._question, runs, validation, submission_digest="")
                )
        return results

    def _record_solution_runs(self, runs: Sequence[CellRun]) -> SolutionValidation:
        """Store the validation and errors of the solution's `runs`, and return the validation."""
        self._validation = solution_validation.classify_final_values({self._notebook.name: runs})
        for run in (*self._preceding_runs, *runs):
            if run.output and run.repaired.source_cell:
                self.errors += solution_validation.iter_error_diagnostics(
                    run.repaired.source_cell.location, run.output
                )
        return self._validation

    def _build_files(self, candidate: CandidateAnswer) -> Files:
        """Return the kernel's files: solved, except that `candidate` replaces a module's answer."""
        answer = self._answer.module_answer
        if answer is None:
            return self._spec.solved_files
        source = replace_definition(answer.module.solution_source, answer.name, candidate.source)
        repaired = repair_module(answer.module, source)
        return self._spec.solved_files | {answer.module.path: repaired.source.encode()}

    def _prepare_session(self, files: Files) -> Session:
        """Return a session whose kernel is in the state that the cells above the answer produce."""
        if self._session and self._can_reuse_kernel and self._restore_checkpoint(self._session):
            return self._session
        self._exit_stack.close()
        spec = self._spec
        self._session = session = self._exit_stack.enter_context(
            Session(
                self._launcher,
                self._notebook,
                files,
                math.inf,
                spec.get_autograded_directory("model"),
            )
        )
        steps = self._plan_steps(spec, self._answer.solution_source)
        self._preceding_runs = [
            CellRun(step.repaired, session.run_cell(step.code, step.timeout_seconds, step.origin))
            for step in steps[: len(self._preceding_cells)]
            if step.code is not None
        ]
        if self._can_reuse_kernel:
            checkpoint_source = (
                resources.files(__package__).joinpath("checkpoint.py").read_text("utf-8")
            )
            load_code = (
                f"{_CHECKPOINT_NAME} = {{}}\nexec({checkpoint_source!r}, {_CHECKPOINT_NAME})"
            )
            save_code = f"{_CHECKPOINT_NAME} = {_CHECKPOINT_NAME}['NamespaceCheckpoint'](globals())"
            self._can_reuse_kernel = not session.run_cell(
                f"{load_code}\n{save_code}", spec.get_cell_timeout(None)
            ).error
        return session

    def _restore_checkpoint(self, session: Session) -> bool:
        """Restore the checkpoint in `session`, and return whether that succeeded."""
        with session.exclude_from_history():
            output = session.run_cell(
                f"{_CHECKPOINT_NAME}.restore()", self._spec.get_cell_timeout(None)
            )
        return not output.error and not output.failure_reason

    def _plan_steps(self, spec: GradingSpec, answer_source: str) -> list[plan.PlanStep]:
        """Plan all cells together, since a later cell may depend on an otherwise skipped one."""
        cells = [_make_repaired_cell(cell, cell.solved_source) for cell in self._preceding_cells]
        cells.append(_make_repaired_cell(self._answer, answer_source))
        cells += [_make_repaired_cell(cell, cell.solved_source) for cell in self._following_cells]
        steps = plan.plan_steps(spec, self._notebook, cells)
        return variant_selection.pin_steps(self._notebook, steps, spec.variants.get_literals({}))


class _ResumedRun(NotebookRunner):
    """A run that skips steps which the kernel has already executed. Source rules still see them."""

    def __init__(
        self, session: Session, steps: Sequence[plan.PlanStep], executed_count: int
    ) -> None:
        super().__init__(session, steps)
        self._executed_cells = {step.repaired for step in steps[:executed_count]}

    def execute_step(self, step: plan.PlanStep, code: str) -> None:
        if step.repaired not in self._executed_cells:
            super().execute_step(step, code)


def _is_grader_side_only(cell: SourceCell) -> bool:
    """Return whether `cell` is a grader-side test with no statement to run in the kernel."""
    return cell.is_grader_side and not parsing.parse_statements(cell.released_source)


def _make_repaired_cell(cell: SourceCell, source: str) -> RepairedCell:
    """Return the instructor's `cell` as if a student had submitted it with `source`."""
    answer_cell = cell if cell.is_answer else None
    return RepairedCell(StudentCell(cell.cell_type, source), cell, answer_cell)
