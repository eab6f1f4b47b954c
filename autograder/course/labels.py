"""Derive nbgrader's cell metadata (labels) from markers, for notebooks written without its toolbar.

Cells are labelled in memory. The source file is never modified.
"""

import ast
from collections.abc import Sequence
from typing import Any

from nbformat import from_dict
from nbgrader import preprocessors
from traitlets.config import Config

from autograder.analysis import parsing
from autograder.course.markers import (
    CellDirectives,
    RegionMarkers,
    find_directive_keywords,
    is_valid_grade_id,
    parse_directives,
    read_region_markers,
    remove_directives,
    remove_regions,
    replace_regions_with_pass,
)
from autograder.model.source import CellRole

#: The nbgrader flags that are true for each role.
_FLAGS_BY_ROLE = {
    CellRole.LOCKED: {"locked"},
    CellRole.ANSWER: {"solution"},
    CellRole.WRITTEN: {"solution", "grade"},
    CellRole.TEST: {"grade", "locked"},
}


class InvalidCellError(ValueError):
    """The cell at `index` in a source notebook is invalid. The message gives the reason."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def label_cells(cells: Sequence[Any], config: Config) -> None:
    """Label the unlabelled nbformat `cells` in place, and remove their directives.

    Raise `InvalidCellError` for the first cell whose markers are incomplete or contradictory.
    """
    if not _relies_on_markers(cells, config):
        return
    markers = read_region_markers(config)
    for index, cell in enumerate(cells):
        if _is_labelled(cell):
            continue
        try:
            _label_cell(cell, cells[:index], markers)
        except ValueError as error:
            raise InvalidCellError(index, str(error)) from error


def _is_labelled(cell: Any) -> bool:
    """Return whether `cell` has an nbgrader flag set. The toolbar leaves false flags behind."""
    metadata = cell.metadata.get("nbgrader", {})
    return any(metadata.get(flag) for flag in ("grade", "solution", "locked", "task"))


def _relies_on_markers(cells: Sequence[Any], config: Config) -> bool:
    """Return whether the notebook is valid only if its cells are labelled from their markers.

    By default nbgrader rejects a region in an unlabelled cell. In a notebook that nbgrader accepts,
    a comment such as `### READ ONLY` is not treated as a directive.
    """
    preprocessor_classes = (
        preprocessors.ClearSolutions,
        preprocessors.ClearHiddenTests,
        preprocessors.ClearMarkScheme,
    )
    enforced_delimiters = [
        begin
        for preprocessor_class, (begin, _) in zip(
            preprocessor_classes, read_region_markers(config), strict=True
        )
        if preprocessor_class(config=config).enforce_metadata
    ]
    return any(
        any(begin in cell.source for begin in enforced_delimiters)
        or {"VISIBLE TEST", "POINTS"} <= find_directive_keywords(cell.source)
        for cell in cells
        if not _is_labelled(cell)
    )


def _label_cell(cell: Any, preceding_cells: Sequence[Any], markers: RegionMarkers) -> None:
    """Label one cell in place. Raise `ValueError` if its markers are invalid."""
    role = _infer_role(cell, markers)
    if role is CellRole.PROVIDED:
        return
    directives = parse_directives(cell.source)
    metadata: dict[str, Any] = {
        flag: flag in _FLAGS_BY_ROLE[role] for flag in ("grade", "solution", "locked", "task")
    }
    metadata |= {
        "schema_version": 3,
        "grade_id": _infer_grade_id(cell, role, directives, preceding_cells, markers),
    }
    if metadata["grade"]:
        metadata["points"] = _resolve_points(cell, role, directives, markers)
    elif directives.points is not None:
        raise ValueError(
            "A READ ONLY cell cannot have points. "
            "Remove the POINTS line, or add `### VISIBLE TEST`."
        )
    if metadata["grade_id"] in map(_get_grade_id, preceding_cells):
        raise ValueError(
            f"An earlier cell is called {metadata['grade_id']} too. "
            "Give this one a line `### NAME: another_name`."
        )
    cell.metadata["nbgrader"] = from_dict(metadata)
    cell.source = remove_directives(cell.source)


def _infer_role(cell: Any, markers: RegionMarkers) -> CellRole:
    """Return the role that the markers of `cell` imply. Raise `ValueError` if they conflict."""
    keywords = find_directive_keywords(cell.source)
    # Either delimiter counts, so that a misspelt matching delimiter is reported.
    has_solution, has_hidden_test, has_scheme = (
        begin in cell.source or end in cell.source for begin, end in markers
    )
    is_code = cell.cell_type == "code"
    roles = []
    if has_solution or has_scheme:
        is_manually_graded = has_scheme or "POINTS" in keywords or not is_code
        roles.append(CellRole.WRITTEN if is_manually_graded else CellRole.ANSWER)
    if has_hidden_test or "VISIBLE TEST" in keywords:
        roles.append(CellRole.TEST)
    if "READ ONLY" in keywords and CellRole.TEST not in roles:
        roles.append(CellRole.LOCKED)

    if len(roles) > 1:
        raise ValueError("An answer cannot also be a test or read-only. Split the cell in two.")
    if CellRole.TEST in roles and not is_code:
        raise ValueError("A test must be a code cell. Change the cell's type.")
    if has_solution and markers.marking_scheme[0] in remove_regions(cell.source, *markers.solution):
        raise ValueError("Put the marking scheme inside the solution region.")
    if not roles and keywords and (is_code or "=== POINTS" in cell.source):
        raise ValueError(
            f"It has a {min(keywords)} line, but no marker that says what it is. Add a "
            "solution region, a hidden region, a marking scheme, `### VISIBLE TEST` or "
            "`### READ ONLY`."
        )
    return roles[0] if roles else CellRole.PROVIDED


def _resolve_points(
    cell: Any, role: CellRole, directives: CellDirectives, markers: RegionMarkers
) -> float:
    """Return a graded cell's points. Only a visible test may omit them, and then has 0."""
    if directives.points is not None:
        return int(directives.points) if directives.points.is_integer() else directives.points
    if role is CellRole.WRITTEN:
        raise ValueError(
            f"A written answer needs a line such as {_format_directive(cell, 'POINTS: 4')}."
        )
    if _has_hidden_region(cell, markers):
        raise ValueError(
            f"A hidden test needs a line such as {_format_directive(cell, 'POINTS: 4')}."
        )
    return 0


def _infer_grade_id(
    cell: Any,
    role: CellRole,
    directives: CellDirectives,
    preceding_cells: Sequence[Any],
    markers: RegionMarkers,
) -> str:
    """Return the grade id of `cell`, from its `NAME` directive or from the name that it defines.

    Grades are stored by grade id, so it never depends on a cell's index or heading.
    """
    if role is CellRole.TEST:
        suffix = "-hidden" if _has_hidden_region(cell, markers) else "-visible"
        name = directives.name or _find_tested_grade_id(cell, preceding_cells)
        return name.removesuffix(suffix) + suffix
    if directives.name:
        return directives.name
    if role is not CellRole.LOCKED and cell.cell_type == "code":
        # Prefer the released stub, because the solution region may define helpers.
        names = _find_defined_names(
            replace_regions_with_pass(cell.source, *markers.solution)
        ) or _find_defined_names(cell.source)
        if len(names) == 1 and is_valid_grade_id(min(names)):
            return min(names)
    raise ValueError(
        "Its grade id cannot be inferred. "
        f"Add a line such as {_format_directive(cell, 'NAME: its_name')}."
    )


def _has_hidden_region(test: Any, markers: RegionMarkers) -> bool:
    return any(marker in test.source for marker in markers.hidden_test)


def _find_defined_names(source: str) -> set[str]:
    """Return the functions and classes that `source` defines, or else the variables it assigns."""
    statements = parsing.parse_statements(source)
    if definition_names := {
        statement.name
        for statement in statements
        if isinstance(statement, ast.FunctionDef | ast.ClassDef)
    }:
        return definition_names
    assignments = [
        statement for statement in statements if isinstance(statement, ast.Assign | ast.AnnAssign)
    ]
    return {name for statement in assignments for name in parsing.find_bound_names(statement)}


def _find_tested_grade_id(test: Any, preceding_cells: Sequence[Any]) -> str:
    """Return the grade id of the last code answer that `test` uses, or else of the last one.

    Only the latest run of consecutive answers counts, so a test of `length` that also calls an
    earlier question's `total` belongs to `length`.
    """
    answers = []
    for cell in reversed(preceding_cells):
        metadata = cell.metadata.get("nbgrader", {})
        if metadata.get("solution") and cell.cell_type == "code":
            answers.append(cell)
        elif metadata.get("grade") and answers:
            break
    if not answers:
        raise ValueError("No answer precedes this test. Add a line `### NAME: its_name`.")
    used_names = parsing.find_used_names(test.source)
    used_answers = [
        answer for answer in answers if parsing.find_defined_names(answer.source) & used_names
    ]
    return _get_grade_id((used_answers or answers)[0])


def _get_grade_id(cell: Any) -> str:
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", "")) if _is_labelled(cell) else ""


def _format_directive(cell: Any, directive: str) -> str:
    """Format `directive` for a message, in the syntax for the type of `cell`."""
    return f"`### {directive}`" if cell.cell_type == "code" else f"`=== {directive} ===`"
