"""Compute an assignment's fingerprint, which separates what runs from what is only displayed."""

import ast
import json
import re
from collections.abc import Mapping
from functools import lru_cache

from autograder.analysis import parsing
from autograder.analysis.parsing import decode_python_files, scan_top_level_imports
from autograder.cache import normalization
from autograder.cache.file_digests import digest_kit
from autograder.cache.normalization import (
    collect_identifiers,
    dump_without_docstrings,
    list_string_literals,
    parse_cell_source,
    parse_source,
)
from autograder.course import inlining
from autograder.course.assignment import Assignment
from autograder.grading.solution_reference import compares_with_solution
from autograder.model.cache_key import AssignmentFingerprint
from autograder.model.digest import compute_digest
from autograder.model.source import SourceCell, SourceNotebook

#: Code that matches may depend on a docstring or a comment.
_READS_SOURCE = re.compile(
    r"\b(__doc__|getdoc|getsource|getsourcelines|findsource|getcomments|doctest|pydoc|co_consts)\b"
)
#: Code that matches may open a notebook. `%run` takes only its code.
_NAMES_NOTEBOOK = re.compile(r"^(?!\s*%run\b).*\.ipynb\b", re.MULTILINE)


@lru_cache(maxsize=1)
def compute_fingerprint(assignment: Assignment) -> AssignmentFingerprint:
    """Return the fingerprint of `assignment`'s source and reference."""
    notebooks, questions = assignment.source_notebooks, assignment.questions
    cells = [cell for notebook in notebooks for cell in notebook.cells]
    reference = assignment.reference_files
    normalized = _NormalizedCode(
        assignment, [reference[name] for name in reference if name.endswith(".py")]
    )
    displayed_text = json.dumps([_list_displayed_fields(cell) for cell in cells], sort_keys=True)
    execution_inputs = [_list_execution_inputs(notebook, normalized) for notebook in notebooks]
    hidden_sources = [cell.hidden_source for cell in cells if cell.is_grader_side]
    kernel_digest = compute_digest(
        assignment.support_files,
        execution_inputs,
        displayed_text if normalized.opens_notebook else "",
    )
    reference_digests = [
        (name, normalized.in_grader.get(data) or compute_digest({name: data}))
        for name, data in reference.items()
    ]
    solutions = [cell.solution_source for cell in cells if cell.is_answer and cell.is_code]
    solutions += [module.solution_source for module in assignment.answer_modules]
    normalized_solutions = [normalized.in_kernel.get(solution, solution) for solution in solutions]
    if any(map(compares_with_solution, cells)):
        reference_digests.append(("", compute_digest({}, normalized_solutions)))
    if module_imports := [cell.module_imports for cell in cells if cell.module_imports]:
        reference_digests.append(("", compute_digest({}, module_imports)))
    return AssignmentFingerprint(
        source=compute_digest(
            reference, assignment.digest, [cell.cell.get("attachments") for cell in cells]
        ),
        code=compute_digest(
            {},
            kernel_digest,
            [normalized.in_grader.get(text, text) for text in hidden_sources],
            reference_digests,
        ),
        solution=compute_digest({}, normalized_solutions),
        text=compute_digest({}, displayed_text),
        kit=digest_kit(),
        points={
            (question.notebook, cell.name): cell.points
            for question in questions
            for cell in question.graded_cells
        },
        headings={question.key: question.heading for question in questions},
        hints=normalized.hints,
    )


def find_assignment_imports(assignment: Assignment) -> frozenset[str]:
    """Return the top-level modules that `assignment`'s cells, files and reference may import."""
    sources = decode_python_files(assignment.support_files) + decode_python_files(
        assignment.reference_files
    )
    sources += [module.solution_source for module in assignment.answer_modules]
    for cell in _list_python_cells(assignment):
        sources += [cell.solution_source, cell.cell["source"]]
    if any("Formula" in text for text in sources):  # which imports it on the author's behalf
        sources.append("import sympy")
    return scan_top_level_imports(sources)


def is_prose(cell: SourceCell) -> bool:
    """Return whether `cell` is only displayed: it is not code, an answer or a task."""
    return not (cell.is_code or cell.is_answer or cell.is_graded)


class _NormalizedCode:
    """An assignment's Python code, reduced to what can change how it runs.

    `in_kernel` and `in_grader` map each source text to its normalized form. A text that they lack
    must be compared verbatim.
    """

    def __init__(self, assignment: Assignment, reference_modules: list[bytes]) -> None:
        cells = _list_python_cells(assignment)
        kernel_sources = {
            text
            for cell in cells
            for text in (cell.released_source, cell.solution_source, _get_kernel_source(cell))
        }
        grader_sources: list[str | bytes] = [
            cell.hidden_source for cell in cells if cell.is_grader_side
        ]
        grader_sources += reference_modules
        trees = {text: parse_cell_source(inlining.strip_outline(text)) for text in kernel_sources}
        kernel_trees = {text: tree for text, tree in trees.items() if tree}
        grader_trees = {text: tree for text in grader_sources if (tree := parse_source(text))}
        self.hints = normalization.extract_hints(list(grader_trees.values()))
        in_kernel, in_grader = _dump_trees(kernel_trees), _dump_trees(grader_trees)
        # A hidden region can read the kernel's docstrings, and so can a module beside the notebook.
        other_texts = [
            *(kernel_sources - kernel_trees.keys()),
            *decode_python_files(assignment.support_files),
        ]
        all_trees = [*kernel_trees.values(), *grader_trees.values()]
        reads_source = any(
            map(_READS_SOURCE.search, [*other_texts, *map(_join_identifiers, all_trees)])
        )
        self.in_kernel = {} if reads_source else in_kernel
        self.in_grader = {} if reads_source else in_grader
        strings = [
            str(node.value) for tree in kernel_trees.values() for node in list_string_literals(tree)
        ]
        shell_commands = [text for text in strings if text.startswith("!")]
        #: Whether some cell may read a notebook's file, including its prose.
        self.opens_notebook = any(map(_mentions_notebook_file, all_trees)) or any(
            map(_NAMES_NOTEBOOK.search, [*other_texts, *shell_commands])
        )


def _dump_trees[Text: str | bytes](trees: Mapping[Text, ast.Module]) -> dict[Text, str]:
    return {text: dump_without_docstrings(tree) for text, tree in trees.items()}


def _join_identifiers(tree: ast.Module) -> str:
    """Return the names in `tree`, and the strings that `getattr` or a magic could use as names."""
    strings = (str(node.value) for node in list_string_literals(tree))
    name_strings = [text for text in strings if text.isidentifier() or text.startswith(("%", "!"))]
    return " ".join([*collect_identifiers(tree), *name_strings])


def _mentions_notebook_file(tree: ast.Module) -> bool:
    """Return whether `tree` names a notebook file, except in `%run`, which takes only code."""
    texts = [str(node.value) for node in list_string_literals(tree)]
    return any(text.endswith(".ipynb") and not text.startswith("%run") for text in texts)


def _list_python_cells(assignment: Assignment) -> list[SourceCell]:
    notebooks = [notebook for notebook in assignment.source_notebooks if notebook.is_python]
    return [cell for notebook in notebooks for cell in notebook.cells if cell.is_code]


def _get_kernel_source(cell: SourceCell) -> str:
    """Return the source that a student's kernel runs: `cell` without a grader-side test."""
    return cell.released_source if cell.is_grader_side else str(cell.cell["source"])


def _list_execution_inputs(notebook: SourceNotebook, normalized: _NormalizedCode) -> list[object]:
    """Return the values that decide how a submission of `notebook` is repaired and run."""
    required_names = {name for cell in notebook.cells for name in cell.required_names}
    inputs: list[object] = [notebook.name, notebook.kernel_name, notebook.language]
    for cell in notebook.cells:
        if not is_prose(cell):
            inputs += [cell.role.name, cell.name, cell.is_code]
        if cell.is_code:
            inputs += [
                normalized.in_kernel.get(text, text)
                for text in (cell.released_source, _get_kernel_source(cell))
            ]
            inputs += [sorted(cell.tags), bool(cell.hidden_source), cell.is_grader_side]
            # A misplaced answer is recognized by these names.
            inputs += [
                sorted(cell.required_names),
                sorted(parsing.find_defined_names(cell.solution_source) & required_names),
            ]
    if any(cell.is_grader_side for cell in notebook.cells):
        inputs += _list_import_bindings(notebook)
    return inputs


def _list_import_bindings(notebook: SourceNotebook) -> list[object]:
    """Return where the solution imports or rebinds a name. Grader-side tests use those names."""
    cells = [cell for cell in notebook.cells if cell.is_code]
    imported: set[str] = set()
    bindings: list[object] = []
    for index, cell in enumerate(cells):
        for statement in parsing.parse_statements(cell.solved_source):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                imported.update(parsing.find_bound_names(statement))
                bindings.append((index, ast.dump(statement)))
            elif rebound := imported.intersection(parsing.find_bound_names(statement)):
                bindings.append((index, sorted(rebound)))
    return bindings


def _list_displayed_fields(cell: SourceCell) -> list[object]:
    """Return what an autograded notebook takes from `cell`. Running it changes none of that."""
    raw_cell = cell.cell
    metadata = [raw_cell["metadata"].get(key) for key in ("nbgrader", "tags", "jupyter")]
    return [
        raw_cell["source"],
        cell.released_source,
        cell.solution_source,
        raw_cell.get("attachments"),
        metadata,
    ]
