"""Validate how a source notebook uses variants, and embed their parameter sets in its release."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import nbformat
from nbgrader import utils
from traitlets.config import Config

from autograder.analysis import parsing, variant_usage
from autograder.analysis.variant_usage import GETTER_NAME
from autograder.course import variant_inlining
from autograder.course.markers import read_region_markers, remove_regions
from autograder.course.variant_file import NAME_PATTERN
from autograder.errors import UserError
from autograder.instant_checks import variants as student_api
from autograder.model.source import CellRole, Question, SourceCell, SourceNotebook
from autograder.model.variants import ID_CELL_NAME, SOLUTION_ID, VariantTable, format_id_answer

_ID_STUB = f"# Type your student id between the quotes, and run this cell.\n{format_id_answer('')}"


def find_variant_name(test: SourceCell) -> str | None:
    """Return the variant whose parameters the hidden region of `test` uses, or None."""
    return next(iter(variant_usage.list_variant_names(test.hidden_source)), None)


@lru_cache(maxsize=64)
def find_sets_cell(notebook: SourceNotebook) -> SourceCell | None:
    """Return the cell that imports `get_variant`, or None if `notebook` has no variants."""
    for cell in notebook.cells:
        source = cell.released_source
        if cell.is_code and (
            variant_inlining.is_inlined(source) or variant_inlining.find_import(source)
        ):
            return cell
    return None


@lru_cache(maxsize=64)
def list_variant_names(notebook: SourceNotebook) -> tuple[str, ...]:
    """Return the variants that the released cells of `notebook` use, in order."""
    cells = notebook.cells if find_sets_cell(notebook) else ()
    names = (
        name
        for cell in cells
        if cell.is_code
        for name in variant_usage.list_variant_names(cell.released_source)
    )
    return tuple(dict.fromkeys(names))


@lru_cache(maxsize=64)
def find_dependent_cells(notebook: SourceNotebook) -> dict[SourceCell, frozenset[str]]:
    """Return the variants on which each code cell of the solution depends, where there are any.

    A cell depends on a variant if it calls `get_variant`, or reads a name that such a cell defines.
    """
    variants_by_variable: dict[str, frozenset[str]] = {}
    dependent_cells = {}
    for cell in notebook.cells if find_sets_cell(notebook) else ():
        if not cell.is_code:
            continue
        sources = (cell.solved_source, cell.hidden_source)
        names = frozenset(
            name for source in sources for name in variant_usage.list_variant_names(source)
        ).union(
            *(
                variants_by_variable.get(variable, ())
                for source in sources
                for variable in parsing.find_used_names(source)
            )
        )
        variants_by_variable |= dict.fromkeys(parsing.find_defined_names(cell.solved_source), names)
        if names:
            dependent_cells[cell] = names
    return dependent_cells


def find_question_variants(notebook: SourceNotebook, question: Question) -> list[str]:
    """Return the sorted variants on which `question`, which is in `notebook`, depends."""
    dependent_cells = find_dependent_cells(notebook)
    return sorted({name for cell in question.cells for name in dependent_cells.get(cell, ())})


def require_drawn_variants(
    assignment_name: str, notebooks: Iterable[SourceNotebook], table: VariantTable
) -> None:
    """Raise `UserError` if one of `notebooks` uses a variant for which `table` has no sets."""
    for notebook in notebooks:
        for name in list_variant_names(notebook):
            if name not in table.variants:
                raise UserError(
                    f"{assignment_name} has no parameter sets for the variant {name!r} yet. "
                    f"Run `autograder build {assignment_name}`."
                )


def embed_variants(notebook: SourceNotebook, table: VariantTable, config: Config) -> SourceNotebook:
    """Return `notebook` with the sets of `table` that it uses, and with an id cell to type in.

    A notebook without variants is returned unchanged. Raise `UserError`, naming the cell, if
    variants are used in a way that would not work or could not be trusted.
    """
    sets_cell = find_sets_cell(notebook)
    if sets_cell is None:
        return notebook
    for cell, problem in _find_problems(notebook, sets_cell):
        raise UserError(f"{cell.location} cannot be used: {problem}")
    used_variants = table.restrict_to(list_variant_names(notebook)).variants
    sets = {name: used_variants[name].students for name in sorted(used_variants)}
    cells, released_cells = list(notebook.cells), list(notebook.release["cells"])
    grade_ids = [cell["metadata"].get("nbgrader", {}).get("grade_id") for cell in released_cells]
    for index, cell in enumerate(cells):
        metadata: dict[str, Any] = {}
        if cell is sets_cell:
            source = solution = _inline_sets(cell, sets)
            metadata = {"cellView": "form", "jupyter": {"source_hidden": True}}
        elif cell.name == ID_CELL_NAME:
            # The stub's `raise` would stop a notebook in which only the id has been typed.
            source = remove_regions(cell.solution_source, *read_region_markers(config).solution)
            if ID_CELL_NAME not in parsing.find_defined_names(source):
                source = _ID_STUB
            solution = format_id_answer(SOLUTION_ID)
        else:
            continue
        cells[index] = replace(
            cell,
            cell=_replace_source(cell.cell, source, metadata),
            released_source=source,
            solution_source=solution,
        )
        released_index = grade_ids.index(cell.name)
        released_cells[released_index] = _replace_source(
            released_cells[released_index], source, metadata
        )
    return replace(
        notebook, cells=tuple(cells), release=notebook.release | {"cells": released_cells}
    )


def _inline_sets(cell: SourceCell, sets: dict[str, tuple[str, ...]]) -> str:
    """Return the released source of `cell`. Raise `UserError` if `sets` make it too long."""
    source = variant_inlining.inline_sets(variant_inlining.add_title(cell.released_source), sets)
    if len(source) >= parsing.MAX_SOURCE_LENGTH:
        raise UserError(
            f"{cell.location} cannot be used: With its parameter sets it has {len(source):,} "
            f"characters, and the limit is {parsing.MAX_SOURCE_LENGTH:,}. Return a seed instead of "
            "the data, or lower the generator's `count`. Then run `autograder build --redraw`."
        )
    return source


def _replace_source(cell: dict[str, Any], source: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """Return the nbformat `cell` with `source`, the further `metadata` and a new checksum."""
    cell = cell | {"source": source, "metadata": cell["metadata"] | metadata}
    if "checksum" in (label := cell["metadata"].get("nbgrader", {})):
        checksum = utils.compute_checksum(nbformat.from_dict(cell))
        cell["metadata"]["nbgrader"] = label | {"checksum": checksum}
    return cell


def _find_problems(
    notebook: SourceNotebook, sets_cell: SourceCell
) -> Iterator[tuple[SourceCell, str]]:
    """Yield each cell of `notebook` that misuses variants, with a message for its author."""
    for problem in _find_import_problems(sets_cell):
        yield sets_cell, problem
    released_names = list_variant_names(notebook)
    bindings: dict[str, str] = {}
    has_import = has_id_cell = False
    for cell in notebook.cells:
        if not cell.is_code:
            continue
        has_import |= cell is sets_cell
        has_id_cell |= cell.name == ID_CELL_NAME and cell.role is CellRole.ANSWER
        if cell is not sets_cell and variant_inlining.find_import(cell.released_source):
            yield cell, f"An earlier cell imports from {student_api.__name__} too. Merge the two."
        if variant_usage.list_variant_names(cell.released_source):
            if not has_import:
                yield cell, f"It calls {GETTER_NAME} above the cell that imports it. Move that up."
            if not has_id_cell:
                yield (
                    cell,
                    f"It calls {GETTER_NAME}, but no answer cell above it has the grade id "
                    f"{ID_CELL_NAME}. Add one, in which students type their id.",
                )
        for problem in _find_cell_problems(cell, bindings, released_names):
            yield cell, problem
        bindings = variant_usage.update_bindings(bindings, cell.solved_source)


def _find_import_problems(cell: SourceCell) -> Iterator[str]:
    statement = variant_inlining.find_import(cell.released_source)
    if statement is None or len(parsing.parse_statements(cell.released_source)) > 1:
        yield f"Put the import from {student_api.__name__} in a cell of its own."
        return
    if cell.role is not CellRole.LOCKED:
        yield "It holds the parameter sets, so it must be read-only. Add `### READ ONLY`."
    for alias in statement.names:
        if alias.name not in student_api.__all__ or alias.asname:
            yield f"Import only {', '.join(student_api.__all__)}, by name and without `as`."


def _find_cell_problems(
    cell: SourceCell, bindings: dict[str, str], released_names: tuple[str, ...]
) -> Iterator[str]:
    """Yield the problems of `cell`. `bindings` has the variant that each variable holds there."""
    for source in (cell.solved_source, cell.hidden_source):
        if variant_usage.has_computed_variant_name(source):
            yield f'Give {GETTER_NAME} one string literal, as in {GETTER_NAME}("my_question").'
        for name in variant_usage.list_variant_names(source):
            if not re.match(NAME_PATTERN, name):
                yield f"The variant name {name!r} may contain only letters, digits, _ and -."
            if name not in released_names:
                yield (
                    f"No released cell calls {GETTER_NAME}({name!r}), so students would not see "
                    "these parameters. Add a read-only cell that shows them."
                )
    if len(variant_usage.list_variant_names(cell.hidden_source)) > 1:
        yield "Its hidden region uses several variants. Use one generator, or split the test."
    kernel_names = parsing.find_used_names(cell.hidden_source) & {GETTER_NAME, *bindings}
    if cell.is_grader_side and kernel_names:
        yield (
            f"Its hidden region reads `{min(kernel_names)}` from the notebook, where a student "
            f"can change it. Add `from autograder import {GETTER_NAME}` to the region, and call it."
        )
