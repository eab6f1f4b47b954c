"""Decide which cells to run, and how, before any kernel starts."""

import ast
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from autograder.analysis import parsing
from autograder.checks.context import CheckContext
from autograder.execution import cell_preprocessing
from autograder.grading.hidden_tests import find_notebook_names, run_without_answers
from autograder.grading.solution_reference import get_solution_loader
from autograder.model.diagnostics import RepairKind, SubmissionCode, SubmissionDiagnostic
from autograder.model.kernel_settings import CellOrigin
from autograder.model.source import SourceCell, SourceNotebook
from autograder.model.spec import GradingSpec
from autograder.submission.discovery import DiscoveredNotebook
from autograder.submission.repair import RepairedCell

_MAX_SKIPPED_LINE_DIAGNOSTICS = 5  # per notebook


@dataclass(frozen=True, eq=False)
class PlanStep:
    """How to run one cell of the repaired notebook."""

    repaired: RepairedCell
    #: What to send to the kernel. None for prose, and for code that need not run.
    code: str | None = None
    timeout_seconds: float = 0
    origin: CellOrigin = CellOrigin.STUDENT
    #: For a grader-side test: the result of `find_library_imports`.
    imports: dict[str, str] = field(default_factory=dict)


def plan_steps(
    spec: GradingSpec, notebook: SourceNotebook, cells: Sequence[RepairedCell]
) -> list[PlanStep]:
    """Return one step for each of `cells`, in order."""
    skipped_cells = _find_skipped_cells(spec, cells) if notebook.is_python else set()
    return [
        _plan_step(spec, notebook, repaired)
        if repaired.cell.is_code and repaired not in skipped_cells and not repaired.is_in_module
        else PlanStep(repaired)
        for repaired in cells
    ]


def collect_code_above(test: PlanStep, steps: Sequence[PlanStep]) -> dict[PlanStep, str]:
    """Return the code of each step that runs before `test`, except for in-kernel hidden tests."""
    above = steps[: steps.index(test)]
    return {
        step: step.code for step in above if step.code and step.origin is not CellOrigin.HIDDEN_TEST
    }


def list_repair_diagnostics(
    spec: GradingSpec, notebook: SourceNotebook, discovered: DiscoveredNotebook
) -> list[SubmissionDiagnostic]:
    """Return a diagnostic for each way in which the notebook to run differs from the submission."""
    diagnostics = []
    if discovered.path != notebook.file_name:
        diagnostics.append(
            SubmissionDiagnostic(SubmissionCode.UNEXPECTED_PATH, {"file": discovered.path})
        )
    for kind, cells in discovered.repaired.repairs.items():
        names = list(dict.fromkeys(_get_cell_label(spec, notebook, cell) for cell in cells))
        if kind is RepairKind.RELABELLED:  # this usually affects every cell at once
            names = []
        diagnostics.append(
            SubmissionDiagnostic(SubmissionCode.REPAIRED, {"repair": kind, "cells": names})
        )
    diagnostics += discovered.module_diagnostics
    if notebook.is_python:
        diagnostics += _diagnose_skipped_lines(discovered.repaired.repaired_cells)
    return diagnostics


def collect_references(spec: GradingSpec, test: SourceCell) -> list[Any]:
    """Return the reference functions, keys and rules that the checks in `test` compare against."""
    notebook = next(notebook for notebook in spec.source_notebooks if test in notebook.cells)
    context = CheckContext(
        spec.seed, spec.reference_directory, {}, load_solution=get_solution_loader(spec, test)
    )
    with contextlib.chdir(spec.support_directory):
        run_without_answers(test, context, find_library_imports(spec, notebook, test))
    return list({id(oracle): oracle for oracle in context.oracles if oracle is not None}.values())


def find_library_imports(
    spec: GradingSpec, notebook: SourceNotebook, test: SourceCell
) -> dict[str, str]:
    """Return the import statement of each name that is bound to a library at the cell `test`.

    The assignment's own modules are left out, and so is pyplot, whose figures are in the kernel.
    """
    return _find_library_imports(notebook, test, spec.support_modules)


@lru_cache(maxsize=256)
def _find_library_imports(
    notebook: SourceNotebook, test: SourceCell, support_modules: frozenset[str]
) -> dict[str, str]:
    imports: dict[str, str] = {}
    cells = notebook.without_modules.cells
    for cell in cells[: cells.index(test)]:
        for statement in parsing.parse_statements(cell.solved_source) if cell.is_code else ():
            text = (
                ast.unparse(statement) if isinstance(statement, ast.Import | ast.ImportFrom) else ""
            )
            is_support_module = any(
                module.partition(".")[0] in support_modules
                for module in parsing.find_imported_modules(text)
            )
            for name in parsing.find_bound_names(statement):
                imports.pop(name, None)
                if (
                    text
                    and not is_support_module
                    and "pyplot" not in text
                    and name not in cell.required_names
                ):
                    imports[name] = text
    return {name: text for name, text in imports.items() if name not in test.module_imports}


def _plan_step(spec: GradingSpec, notebook: SourceNotebook, repaired: RepairedCell) -> PlanStep:
    """Return the step for the code cell `repaired`. An in-kernel test keeps its hidden region."""
    source, test = repaired.cell.source, repaired.test
    if test and test.hidden_source and not test.is_grader_side:
        source, origin = test.cell["source"], CellOrigin.HIDDEN_TEST
    elif test:
        origin = CellOrigin.TEST
    elif repaired.source_cell and not repaired.answer_cell:
        origin = CellOrigin.INSTRUCTOR
    else:
        origin = CellOrigin.STUDENT
    if notebook.is_python:
        source = (
            "" if parsing.is_only_comments(source) else cell_preprocessing.preprocess_cell(source)
        )
    timeout_seconds = spec.get_cell_timeout(repaired.source_cell or repaired.answer_cell)
    imports = find_library_imports(spec, notebook, test) if test and test.is_grader_side else {}
    return PlanStep(repaired, source, timeout_seconds, origin, imports)


def _find_skipped_cells(spec: GradingSpec, cells: Sequence[RepairedCell]) -> set[RepairedCell]:
    """Return the cells that are tagged `skip-execution`, and the unused illustrations."""
    code_cells = {repaired for repaired in cells if repaired.cell.is_code}
    skipped = set(filter(_is_skipped, code_cells))
    illustrations = set(filter(_is_illustration, code_cells))
    if spec.should_render_figures:
        illustrations = {cell for cell in illustrations if not _is_needed_for_manual_grading(cell)}
    running = code_cells - skipped - illustrations
    # An illustration runs after all if it defines a name that is needed, and may need others.
    while running and illustrations:
        needed = {name for repaired in running for name in _find_read_names(repaired)}
        running = {
            cell for cell in illustrations if parsing.find_defined_names(cell.cell.source) & needed
        }
        illustrations -= running
    return illustrations | skipped


def _get_provided_cell(repaired: RepairedCell) -> SourceCell | None:
    """Return the instructor's cell, or None if it is an answer or is graded. Those always run."""
    cell = repaired.source_cell
    return cell if cell and not cell.is_graded and not cell.is_answer else None


def _is_skipped(repaired: RepairedCell) -> bool:
    """Return whether the author of `repaired` has tagged it `skip-execution`."""
    if repaired.source_cell is None:
        return repaired.cell.is_skipped
    provided_cell = _get_provided_cell(repaired)
    return provided_cell is not None and "skip-execution" in provided_cell.tags


def _is_illustration(repaired: RepairedCell) -> bool:
    """Return whether `repaired` is an illustration that the student has not changed."""
    provided_cell = _get_provided_cell(repaired)
    return (
        provided_cell is not None
        and provided_cell.is_illustration
        and repaired.cell.source == provided_cell.released_source
    )


def _is_needed_for_manual_grading(repaired: RepairedCell) -> bool:
    """Return whether a written answer discusses the cell, and no error-free output was saved."""
    provided_cell = _get_provided_cell(repaired)
    return (
        provided_cell is not None and provided_cell.is_discussed and not _has_clean_output(repaired)
    )


def _has_clean_output(repaired: RepairedCell) -> bool:
    saved = [output for output in repaired.cell.outputs if isinstance(output, dict)]
    return bool(saved) and all(output.get("output_type") != "error" for output in saved)


def _find_read_names(repaired: RepairedCell) -> frozenset[str]:
    """Return the global names that `repaired` reads, including in its hidden region."""
    names = parsing.find_used_names(repaired.cell.source)
    if repaired.source_cell and repaired.source_cell.hidden_source:
        names |= find_notebook_names(repaired.source_cell)
    return names


def _get_cell_label(spec: GradingSpec, notebook: SourceNotebook, cell: SourceCell) -> str | int:
    """Return the name of `cell` in a diagnostic: its question's heading, grade id or number."""
    question = spec.find_question(cell)
    if question and question.heading != question.name:
        return question.heading
    return cell.name or notebook.cells.index(cell) + 1


def _diagnose_skipped_lines(cells: Sequence[RepairedCell]) -> list[SubmissionDiagnostic]:
    """Return diagnostics for lines such as `%pip install` that the student added."""
    diagnostics: list[SubmissionDiagnostic] = []
    for repaired in cells:
        if repaired.cell.is_code and not repaired.is_in_module:
            expected = (
                cell_preprocessing.get_preprocessing_diagnostics(
                    repaired.source_cell.solution_source
                )
                if repaired.source_cell
                else ()
            )
            actual = cell_preprocessing.get_preprocessing_diagnostics(repaired.cell.source)
            diagnostics += [diagnostic for diagnostic in actual if diagnostic not in expected]
    return list(dict.fromkeys(diagnostics))[:_MAX_SKIPPED_LINE_DIAGNOSTICS]
