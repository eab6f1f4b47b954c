"""Leave exercises out of a labelled source notebook, and write the text that depends on the rest.

Cells are changed in memory. The source file is never modified.
"""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from autograder.course import omission, placeholders, quoted_points, sections
from autograder.course.constants import ConstantScope
from autograder.course.labels import InvalidCellError
from autograder.course.markers import RegionMarkers, extract_regions, remove_regions
from autograder.course.reference import resolve_reference_files


@dataclass(frozen=True)
class Adaptation:
    """The result of `adapt_cells`."""

    #: The indices of the cells that remain.
    cell_indices: list[int]
    #: The names in conditions and `needs:` tags that no answer has: deleted, or misspelt.
    unknown_names: tuple[str, ...]


def adapt_cells(
    cells: Sequence[Any],
    omitted_names: Collection[str],
    markers: RegionMarkers,
    reference_directory: Path,
) -> Adaptation:
    """Select the nbformat `cells` that remain without `omitted_names`, and expand them in place.

    Raise `InvalidCellError` for a placeholder that cannot be expanded, or a cell that needs an
    omitted one.
    """
    is_template = any(map(placeholders.has_placeholder, cells))
    needed_names: set[str] = set()
    causes: dict[int, str] = {}
    # In any other notebook, a tag such as `needs:gpu` has a meaning of the author's own.
    if is_template or omitted_names:
        needed_names.update(name for cell in cells for name in omission.list_needed_answers(cell))
        causes = omission.find_omitted_cells(_strip_regions(cells, markers), omitted_names)
    remaining = {index: cell for index, cell in enumerate(cells) if index not in causes}
    if is_template:
        for cell in cells:
            needed_names.update(placeholders.iter_condition_names(cell.source))
        answer_names = sections.index_answers(list(remaining.values()))
        remaining = _expand_conditionals(remaining, answer_names, markers)
    omission.check_remaining_cells(cells, causes)
    remaining_cells = list(remaining.values())
    sections.number_headings(remaining_cells)
    if is_template:
        constants = _collect_constants(remaining_cells, markers, reference_directory)
        _replace_sources(remaining, lambda cell: placeholders.expand_values(cell.source, constants))
        expander = placeholders.OutlineExpander(_strip_regions(remaining_cells, markers))
        _replace_sources(remaining, expander.expand_cell)
    quoted_points.fill_point_placeholders(remaining_cells)
    unknown_names = needed_names - sections.index_answers(cells).keys()
    return Adaptation(list(remaining), tuple(sorted(unknown_names)))


def _strip_regions(cells: Sequence[Any], markers: RegionMarkers) -> list[Any]:
    """Return copies of `cells` without the regions of `markers`, which are not released.

    Headings and constants are read from these, so that no placeholder quotes such a region.
    """
    stripped_cells = [copy.copy(cell) for cell in cells]
    for cell in stripped_cells:
        for begin, end in markers:
            if begin in cell.source:
                cell.source = remove_regions(cell.source, begin, end)
    return stripped_cells


def _expand_conditionals(
    cells: Mapping[int, Any], answer_names: Collection[str], markers: RegionMarkers
) -> dict[int, Any]:
    """Expand the conditionals in `cells`, and return `cells` without any that become empty."""
    unlabelled_indices = {
        index
        for index, cell in cells.items()
        if cell.source.strip() and not sections.get_label(cell)
    }

    def expand_cell(cell: Any) -> str:
        placeholders.reject_split_regions(cell.source, markers)
        return placeholders.expand_conditionals(cell.source, answer_names)

    _replace_sources(cells, expand_cell)
    return {
        index: cell
        for index, cell in cells.items()
        if cell.source.strip() or index not in unlabelled_indices
    }


def _replace_sources(cells: Mapping[int, Any], expand_cell: Callable[[Any], str]) -> None:
    """Set each source to `expand_cell(cell)`. Its `ValueError` becomes an `InvalidCellError`."""
    for index, cell in cells.items():
        try:
            cell.source = expand_cell(cell)
        except ValueError as error:
            raise InvalidCellError(index, str(error)) from error


def _collect_constants(
    cells: Sequence[Any], markers: RegionMarkers, reference_directory: Path
) -> ConstantScope:
    """Return the constants in the provided code of `cells`, and in their tests' reference."""
    code_cells = [
        cell for cell in cells if cell.cell_type == "code" and not sections.is_answer_or_task(cell)
    ]
    hidden_sources = [extract_regions(cell.source, *markers.hidden_test) for cell in code_cells]
    return ConstantScope(
        [cell.source for cell in _strip_regions(code_cells, markers)],
        "the notebook's provided code",
        cache(lambda: resolve_reference_files(reference_directory, hidden_sources)),
    )
