"""Replace the import of the instant checks with their source, so that students install nothing.

The inlined code includes an outline of the notebook: its exercises and its provided cells.
"""

import ast
import json
import re
from collections.abc import Collection, Sequence
from functools import cache
from importlib import resources

from autograder import instant_checks
from autograder.analysis import parsing
from autograder.analysis.dependency_graph import DependencyGraph
from autograder.course import variant_inlining
from autograder.course.minifying import minify_source
from autograder.course.questions import find_questions
from autograder.instant_checks.notebook import OutlineCell, OutlineExercise, compute_signature
from autograder.model.modules import MODULE_METADATA_KEY
from autograder.model.source import CellRole, Question, SourceCell, SourceNotebook

#: The modules of `instant_checks`, in dependency order.
_MODULES = (
    *("kernel", "parsing", "notebook", "progress", "options"),
    *("assertions", "tracebacks", "controls", "summary", "__init__"),
)
_OUTLINE_LITERAL = re.compile(
    r"(?<=^_checks = _load_checks\(r''').*?(?=''')", re.MULTILINE | re.DOTALL
)
_INLINED_CHECKS = re.compile(
    r"# fmt: off\nimport numpy as np[^\n]*\ndef _load_checks.*# fmt: on", re.DOTALL
)
_MAX_FIRST_LINE_LENGTH = 40  # characters
_COLAB_TITLE = "# @title "
_DEFAULT_TITLE = f"{_COLAB_TITLE}The instant checks. Run this cell.\n"
_OPENING_COMMENT = re.compile(r"\A# (?!@)")
_GUARD_MESSAGE = "Run the cells above first: one of them defines the checks."
_GUARD_LINE = re.compile(rf'^assert "\w+" in dir\(\), "{_GUARD_MESSAGE}"\n+', re.MULTILINE)


def list_imported_checks(source: str) -> list[str]:
    """Return the names that the code cell `source` imports from the instant checks.

    Raise `ValueError` for an import that would not work the same way in the release.
    """
    names: list[str] = []
    for statement in _find_check_imports(source):
        for alias in statement.names:
            if alias.name not in ("*", *instant_checks.__all__):
                raise ValueError(f"{instant_checks.__name__} has no {alias.name!r}.")
            if alias.asname:
                raise ValueError(f"Import {alias.name} under its own name, without `as`.")
            names += instant_checks.__all__ if alias.name == "*" else [alias.name]
        if len(parsing.parse_statements(parsing.extract_source(source, [statement]))) != 1:
            raise ValueError(f"Put the import from {instant_checks.__name__} on a line of its own.")
    return names


def is_import_only(source: str) -> bool:
    """Return whether the code cell `source` imports the checks and does nothing else."""
    return 0 < len(_find_check_imports(source)) == len(parsing.parse_statements(source))


def inline_checks(source: str, outline: str) -> str:
    """Return `source` with the checks' code and the JSON `outline` in place of their import."""
    imports = _find_check_imports(source)
    lines = source.split("\n")
    for statement in reversed(imports):
        replacement = (
            [_format_inlined_checks(list_imported_checks(source), outline)]
            if statement is imports[0]
            else []
        )
        lines[statement.lineno - 1 : statement.end_lineno] = replacement
    return "\n".join(lines)


def format_import_guard(source: str, names: Collection[str]) -> str:
    """Return the `assert` to put above `source` if it uses any of the checks `names`; else "".

    It replaces the `NameError` that a student gets after skipping the cell that defines the checks.
    """
    called_names = sorted(parsing.find_used_names(source).intersection(names))
    if not called_names or _find_check_imports(source) or source.lstrip().startswith("%%"):
        return ""
    opens_with_def = isinstance(parsing.parse_statements(source)[0], ast.FunctionDef | ast.ClassDef)
    blank_lines = "\n\n" if opens_with_def else ""  # as a formatter would leave it
    return f'assert "{called_names[0]}" in dir(), "{_GUARD_MESSAGE}"\n{blank_lines}'


def add_colab_title(source: str) -> str:
    """Turn the comment on the first line of `source`, if there is one, into a Colab form title.

    Colab folds a cell that has such a title and the metadata `"cellView": "form"`. A cell that only
    imports the checks gets a title even if it has no comment.
    """
    if is_import_only(source) and not source.startswith("# "):
        return _DEFAULT_TITLE + source
    return _OPENING_COMMENT.sub(_COLAB_TITLE, source)


def strip_outline(source: str) -> str:
    """Return `source` without its outline, whose headings and points do not affect grading."""
    return _OUTLINE_LITERAL.sub("", source)


def restore_authored_source(source: str) -> str:
    """Return a released cell's `source` without the inlined code, the guard and the title."""
    source = variant_inlining.restore_import(source).removeprefix(_DEFAULT_TITLE)
    if source.startswith(_COLAB_TITLE):
        source = f"# {source.removeprefix(_COLAB_TITLE)}"
    return _INLINED_CHECKS.sub(_format_import, _GUARD_LINE.sub("", source))


def _format_import(match: re.Match[str]) -> str:
    """Return the import statement that the inlined checks in `match` replaced."""
    names = re.findall(r"^(\w+) = _checks\.", match[0], re.MULTILINE)
    return f"from {instant_checks.__name__} import {', '.join(names)}"


def _find_check_imports(source: str) -> list[ast.ImportFrom]:
    """Return the top-level `from autograder.instant_checks import ...` statements of `source`."""
    return [
        statement
        for statement in parsing.parse_statements(source)
        if isinstance(statement, ast.ImportFrom) and statement.module == instant_checks.__name__
    ]


def _format_inlined_checks(names: list[str], outline: str) -> str:
    """Return code that binds `names`. Modules are embedded as text, which hides their globals."""
    escaped_outline = outline.replace("'", r"\u0027")
    lines = [
        "# fmt: off",
        "import numpy as np  # noqa: I001",
        _read_minified_module("loader"),
        f"_checks = _load_checks(r'''{escaped_outline}''', {{  # noqa: E501",
        *(
            f"\"{_get_inlined_name(module)}\": r'''\n{_read_minified_module(module)}\n''',"
            for module in _MODULES
        ),
        "})",
        *(f"{name} = _checks.{name}" for name in names),
        "# fmt: on",
    ]
    return "\n".join(lines)


def _get_inlined_name(module: str) -> str:
    return f"_instant_checks.{module}".removesuffix(".__init__")


@cache
def _read_minified_module(module: str) -> str:
    """Return the source of `module` without docstrings, comment lines and blank lines."""
    text = resources.files(instant_checks).joinpath(f"{module}.py").read_text(encoding="utf-8")
    return minify_source(text)


def build_outline(notebook: SourceNotebook) -> str:
    """Return the exercises and provided cells of `notebook` as JSON, one on each line."""
    questions = [question for question in find_questions([notebook]) if question.points]
    exercises = [_build_outline_exercise(notebook, question) for question in questions]
    cells = _build_outline_cells(notebook, questions, exercises)
    rows = [",\n".join(json.dumps(record) for record in records) for records in (exercises, cells)]
    file_name = json.dumps(notebook.file_name)
    return f'{{"file": {file_name},\n"exercises": [\n{rows[0]}],\n"cells": [\n{rows[1]}]}}'


def find_required_names(notebook: SourceNotebook) -> dict[SourceCell, set[str]]:
    """Return the names that each provided code cell of `notebook` reads, directly or not."""
    cells = [
        cell
        for cell in notebook.cells
        if cell.is_code and not cell.is_answer and parsing.parse_statements(cell.released_source)
    ]
    graph = DependencyGraph([cell.released_source for cell in cells])
    return dict(zip(cells, graph.find_names_read_by_cells(), strict=True))


def _build_outline_exercise(notebook: SourceNotebook, question: Question) -> OutlineExercise:
    """Describe `question`. A name that only its hidden tests mention is omitted."""
    answer = question.answer
    metadata = answer.cell["metadata"] if answer else {}
    if question.task:
        kind = "task"
    elif answer and answer.role is CellRole.WRITTEN:
        kind = "written"
    else:
        kind = "code"
    visible_names = {
        name
        for cell in notebook.cells
        if cell.is_code
        for name in parsing.find_used_names(cell.released_source)
        | parsing.find_defined_names(cell.released_source)
    }
    return OutlineExercise(
        heading=question.heading,
        points=question.points,
        kind=kind,
        grade_ids=[cell.name for cell in question.cells],
        names=sorted(answer.required_names & visible_names) if answer else [],
        stub_signature=compute_signature(answer.released_source) if answer else "",
        module_path=metadata.get(MODULE_METADATA_KEY, {}).get("path", ""),
    )


def _build_outline_cells(
    notebook: SourceNotebook, questions: Sequence[Question], exercises: Sequence[OutlineExercise]
) -> list[OutlineCell]:
    """Describe each provided code cell. `exercises` corresponds to `questions`, index by index."""
    index_by_name = {
        name: index for index, exercise in enumerate(exercises) for name in exercise.names
    }
    index_by_test = {
        test: index for index, question in enumerate(questions) for test in question.tests
    }
    cells = []
    for cell, required_names in find_required_names(notebook).items():
        used_names = parsing.find_used_names(cell.released_source)
        record = OutlineCell(
            signature=compute_signature(cell.released_source),
            first_line=_get_first_line(cell.released_source),
            defined_names=sorted(parsing.find_defined_names(cell.released_source)),
            required_exercises=sorted(
                {index_by_name[name] for name in required_names if name in index_by_name}
            ),
            checked_exercise=index_by_test.get(cell),
            is_form_only="expect_form" in used_names and "expect_call" not in used_names,
        )
        cells.append(record)
    return cells


def _get_first_line(source: str) -> str:
    """Return the first authored line of `source`, truncated to `_MAX_FIRST_LINE_LENGTH`."""
    if variant_inlining.find_import(source):  # which is titled after the outline is built
        source = variant_inlining.add_title(source)
    line = restore_authored_source(source).strip().partition("\n")[0]
    return line if len(line) <= _MAX_FIRST_LINE_LENGTH else f"{line[:_MAX_FIRST_LINE_LENGTH]}…"
