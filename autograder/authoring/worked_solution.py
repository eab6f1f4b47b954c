"""Generate the worked solution: the executed notebook that can be published after the deadline."""

import ast
import json
from collections.abc import Sequence
from typing import Any

from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode

from autograder.analysis import parsing
from autograder.authoring import release
from autograder.course.assignment import Assignment
from autograder.course.markers import read_region_markers, strip_solution_markers
from autograder.course.variant_inlining import pin_sets
from autograder.course.variants import find_sets_cell
from autograder.execution import cell_preprocessing
from autograder.execution.errors import NotebookTimeoutError
from autograder.execution.launcher import Launcher
from autograder.execution.session import Session
from autograder.grading import solution_validation
from autograder.model.source import SourceCell, SourceNotebook
from autograder.model.spec import GradingSpec
from autograder.model.types import Files
from autograder.model.variants import ID_CELL_NAME, SOLUTION_ID, format_id_answer
from autograder.model.worked_answers import list_worked_answers
from autograder.reporting.messages import formatting
from autograder.reporting.sanitize import WIDGET_MIME_TYPE

CellJson = dict[str, Any]


def generate_solution_files(assignment: Assignment, spec: GradingSpec, launcher: Launcher) -> Files:
    """Return the executed solution notebooks and the support files, by relative path.

    Raise `UserError` if a cell fails.
    """
    files = dict(spec.solved_files)
    for notebook in spec.source_notebooks:
        cells = _build_solution_cells(assignment, notebook)
        errors = _execute_cells(spec, launcher, notebook, cells)
        release.raise_for_problems(assignment, "the solution does not run cleanly", errors)
        notebook_json = notebook.release | {
            "cells": list(cells.values()),
            "metadata": notebook.metadata,
        }
        files[notebook.file_name] = release.serialize_notebook(notebook_json)
    return files


def is_solution_current(assignment: Assignment, notebook: SourceNotebook) -> bool:
    """Return whether the stored solution's cell sources match `notebook`.

    Outputs are ignored, because figures differ between machines.
    """
    path = assignment.course.get_solution_directory(assignment.name) / notebook.file_name
    try:
        if any(
            (path.parent / module.path).read_bytes() != module.solution_source.encode()
            for module in notebook.modules
        ):
            return False
        stored_sources = [
            "".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]
        ]
    except OSError, ValueError, LookupError, TypeError:
        return False
    return stored_sources == [
        cell["source"] for cell in _build_solution_cells(assignment, notebook).values()
    ]


def _build_solution_cells(
    assignment: Assignment, notebook: SourceNotebook
) -> dict[SourceCell, CellJson]:
    """Map source cells to published cells, without hidden tests, marking schemes or markers."""
    answers = _format_answers(assignment, notebook, SOLUTION_ID)
    cells = {}
    for cell in notebook.without_modules.cells:
        source = answers[cell.name] if cell.is_answer else cell.released_source
        if cell is find_sets_cell(notebook):
            source = pin_sets(source, assignment.variants.get_literals({}))
        elif cell.is_answer and not cell.is_code:
            source = f"**Solution.** {source}"
        is_fully_hidden = (
            cell.hidden_source and notebook.is_python and not parsing.parse_statements(source)
        )
        if not is_fully_hidden:
            metadata = cell.cell["metadata"]
            public_metadata = {
                key: metadata[key] for key in ("cellView", "jupyter", "tags") if key in metadata
            }
            cells[cell] = cell.cell | {"source": source, "metadata": public_metadata}
    return cells


def generate_student_solution(assignment: Assignment, student_id: str) -> Files:
    """Return each released notebook with the worked answers for `student_id`, by file name.

    Any answer modules are included. The notebooks are not executed, and can be submitted as is.
    """
    modules = {
        module.path: module.solution_source.encode()
        for notebook in assignment.source_notebooks
        for module in notebook.modules
    }
    return modules | {
        notebook.file_name: notebook.fill_answers(_format_answers(assignment, notebook, student_id))
        for notebook in assignment.source_notebooks
    }


def fill_solution(
    spec: GradingSpec, notebook: SourceNotebook, answers_id: str, typed_id: str
) -> bytes:
    """Return the released `notebook` with `typed_id`, and the worked answers for `answers_id`."""
    answers = list_worked_answers(notebook, spec.variants, answers_id)
    return notebook.fill_answers(answers | {ID_CELL_NAME: format_id_answer(typed_id)})


def _format_answers(
    assignment: Assignment, notebook: SourceNotebook, student_id: str
) -> dict[str, str]:
    """Return the worked answers for `student_id`, without markers or schemes, by grade id."""
    markers = read_region_markers(assignment.course.config)
    code_names = {cell.name for cell in notebook.cells if cell.is_code}
    answers = {}
    for name, answer in list_worked_answers(notebook, assignment.variants, student_id).items():
        source = strip_solution_markers(answer, markers)
        answers[name] = _remove_placeholder_assignment(source) if name in code_names else source
    return answers


def _remove_placeholder_assignment(source: str) -> str:
    """Remove a leading placeholder, such as `answer = None`, if the solution reassigns it."""
    match parsing.parse_statements(source):
        case [ast.Assign() as placeholder, *statements]:
            names = set(parsing.find_bound_names(placeholder))
            for statement in statements:
                if names & parsing.find_used_names(ast.unparse(statement)):
                    break
                if isinstance(statement, ast.Assign) and names == set(
                    parsing.find_bound_names(statement)
                ):
                    return source.replace(
                        parsing.extract_source(source, [placeholder]) + "\n", "", 1
                    )
    return source


def _clean_outputs(outputs: Sequence[Any]) -> list[Any]:
    """Return `outputs` without widgets, and with consecutive stream outputs merged."""
    cell = NotebookNode(
        outputs=[output for output in outputs if WIDGET_MIME_TYPE not in output.get("data", {})]
    )
    CoalesceStreamsPreprocessor().preprocess_cell(cell, {}, 0)
    return list(cell.outputs)


def _execute_cells(
    spec: GradingSpec,
    launcher: Launcher,
    notebook: SourceNotebook,
    cells: dict[SourceCell, CellJson],
) -> list[str]:
    """Execute `cells`, store their outputs in place, and return a message for each error.

    Exceptions count only in a notebook with grader-side tests, because an ordinary nbgrader
    notebook may raise one on purpose.
    """
    errors: list[str] = []
    should_report_errors = any(cell.is_grader_side for cell in notebook.cells)
    timeout_seconds = spec.kernel_settings.notebook_timeout
    code_cells = [(source_cell, cell) for source_cell, cell in cells.items() if source_cell.is_code]
    with Session(
        launcher,
        notebook,
        spec.solved_files,
        timeout_seconds,
        spec.get_autograded_directory("model"),
    ) as session:
        for execution_count, (source_cell, cell) in enumerate(code_cells, start=1):
            try:
                output = session.run_cell(
                    cell_preprocessing.preprocess_cell(cell["source"]), timeout_seconds
                )
            except NotebookTimeoutError:
                return [
                    *errors,
                    f"{source_cell.location}: The notebook exceeds its timeout of "
                    f"{timeout_seconds:g} seconds in this cell. Make it faster, or raise "
                    "c.Autograder.notebook_timeout.",
                ]
            cell["outputs"] = _clean_outputs(output.outputs)
            cell["execution_count"] = execution_count
            if should_report_errors:
                errors += map(
                    formatting.format_submission_diagnostic,
                    solution_validation.iter_error_diagnostics(source_cell.location, output),
                )
    return errors
