"""Select the cells of an autograded notebook that a marker needs for one question.

Only what stored results do not hold comes from here: outputs, attachments and added cells.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from autograder.course.questions import parse_headings
from autograder.model.digest import compute_digest
from autograder.model.source import DISCUSSED_TAG, ILLUSTRATION_TAG, Question, SourceCell
from autograder.reporting import sanitize
from autograder.reporting.feedback.images import is_figure, lacks_solution_output
from autograder.reporting.sanitize import coerce_dict, coerce_text
from autograder.submission.notebook import collapse_whitespace

RawCell = dict[str, Any]
_TAG_WITHOUT_IMAGE = re.compile(r'<(?![^<>]*src="data:)[^<>]*>')


@dataclass(frozen=True)
class DiscussedCell:
    """A cell whose output a written answer discusses."""

    cell: RawCell
    #: Whether it is the solution's cell, shown because the student's cell failed.
    is_from_solution: bool = False


def read_cells(path: Path) -> list[RawCell]:
    """Return the cells of the notebook at `path`, or [] if it is missing or corrupt."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        return [cell for cell in cells if isinstance(cell["metadata"], dict)]
    except OSError, ValueError, LookupError, TypeError, RecursionError:
        return []


def select_student_cells(
    cells: Sequence[RawCell], question: Question, answer_text: str
) -> list[RawCell]:
    """Return the cells that the student wrote for `question`, if it has an answer or a task."""
    if question.task:
        return select_task_cells(cells, question.task)
    return select_answer_cells(cells, question.answer, answer_text) if question.answer else []


def compute_cells_digest(cells: Sequence[RawCell]) -> str:
    """Digest the source, outputs and attachments of `cells`, ignoring prose whitespace."""
    contents = [
        (
            _get_original_source(cell)
            if cell.get("cell_type") == "code"
            else collapse_whitespace(_get_original_source(cell)),
            _get_outputs(cell),
            cell.get("attachments"),
        )
        for cell in cells
    ]
    return compute_digest({}, contents)[:16]


def select_by_grade_id(cells: Sequence[RawCell], grade_id: str) -> list[RawCell]:
    return [cell for cell in cells if _get_nbgrader_metadata(cell).get("grade_id") == grade_id]


def select_outputs(cells: Sequence[RawCell], locations: Collection[str]) -> list[RawCell]:
    """Return the outputs of the `cells` at the source's `locations`, as cells without source."""
    return [
        {"cell_type": "code", "source": "", "metadata": {}, "outputs": cell.get("outputs")}
        for cell in cells
        if _get_kit_metadata(cell).get("place") in locations
    ]


def select_answer_cells(
    cells: Sequence[RawCell], source_cell: SourceCell, answer_text: str
) -> list[RawCell]:
    """Return the answer for `source_cell`, and the cells that the student added directly below.

    An added cell directly above it is included if its source is part of `answer_text`.
    """
    cells = [cell for cell in cells if not _get_kit_metadata(cell).get("staff")]
    index = _find_cell_index(cells, source_cell)
    if index is None:
        return []
    above = takewhile(
        lambda cell: _is_added(cell) and _get_original_source(cell) in answer_text,
        reversed(cells[:index]),
    )
    return [*reversed(list(above)), cells[index], *takewhile(_is_added, cells[index + 1 :])]


def select_task_cells(cells: Sequence[RawCell], source_cell: SourceCell) -> list[RawCell]:
    """Return the cells that the student added or edited from `source_cell` to the next task."""
    index = _find_cell_index(cells, source_cell)
    selected = []
    for cell in [] if index is None else cells[index + 1 :]:
        if _get_nbgrader_metadata(cell).get("task"):
            break
        kit_metadata = _get_kit_metadata(cell)
        is_edited = "place" in kit_metadata and not kit_metadata.get("as_released")
        if _is_added(cell) or is_edited:
            selected.append(cell)
    return selected


def select_discussed_cells(
    cells: Sequence[RawCell], solution_cells: Sequence[RawCell], source_cell: SourceCell
) -> list[DiscussedCell]:
    """Return the cells whose outputs the written answer `source_cell` discusses, in notebook order.

    Those are the cells tagged `discussed` since the previous written answer. Without tags, they are
    the nearest plot above it in the same section, and the last output after that plot. A cell that
    failed is replaced by its counterpart in `solution_cells`.
    """
    index = _find_cell_index(cells, source_cell)
    if index is None:
        return []
    solution_by_location = {
        _get_kit_metadata(cell)["place"]: cell
        for cell in solution_cells
        if "place" in _get_kit_metadata(cell)
    }

    def choose_cell(cell: RawCell) -> DiscussedCell:
        solution_cell = solution_by_location.get(_get_kit_metadata(cell).get("place"))
        if solution_cell is None or not _get_outputs(solution_cell) or has_interactive_output(cell):
            return DiscussedCell(cell)
        has_failed = has_error(cell) or lacks_solution_output(
            _get_outputs(cell), _get_outputs(solution_cell)
        )
        return (
            DiscussedCell(solution_cell, is_from_solution=True)
            if has_failed
            else DiscussedCell(cell)
        )

    if tagged := list(_iter_tagged_cells(cells[:index])):
        return [choose_cell(cell) for cell in reversed(tagged)]
    selected: list[DiscussedCell] = []
    for cell in _iter_section_cells(cells[:index]):
        metadata = _get_nbgrader_metadata(cell)
        is_test = metadata.get("grade") and not metadata.get("solution")
        if cell.get("cell_type") != "code" or is_test or ILLUSTRATION_TAG in _get_tags(cell):
            continue
        candidate = choose_cell(cell)
        # Until the solution has run, a cell that raised may be the plot itself.
        if has_plot(candidate.cell) or (has_error(cell) and not solution_cells):
            return [candidate, *selected]
        if not selected and _get_outputs(candidate.cell) and not has_error(candidate.cell):
            selected.append(candidate)
    return selected


def build_staff_notebook(cells: Sequence[RawCell]) -> dict[str, Any]:
    """Return a notebook of `cells` in which the notebook renderer hides nothing.

    A student's Markdown is passed on unsanitized, because the renderer sanitizes it.
    """
    visible_cells = []
    for cell in cells:
        is_student_cell = not _get_kit_metadata(cell).get("as_released")
        kit_metadata = {"source": _get_original_source(cell)} if is_student_cell else {}
        visible_cells.append(cell | {"metadata": cell["metadata"] | {"autograder": kit_metadata}})
    return {"cells": visible_cells, "metadata": {"autograder": {}}}


def has_plot(cell: RawCell) -> bool:
    return any(map(is_figure, _get_outputs(cell))) or has_interactive_output(cell)


def has_interactive_output(cell: RawCell) -> bool:
    """Return whether an output of `cell` has nothing left to show once it has been sanitized.

    It was drawn by a script or loaded from a URL, as a Plotly figure or a video is.
    """
    for output in _get_outputs(cell):
        if "data" in output and not is_figure(output):
            bundle = output["data"]
            html = bundle.get("text/html")
            if not (_TAG_WITHOUT_IMAGE.sub("", html).strip() if html else bundle):
                return True
    return False


def has_file_reference(cells: Sequence[RawCell], file_name: str) -> bool:
    """Return whether the source of a code cell among `cells` holds `file_name`."""
    return any(
        cell.get("cell_type") == "code" and file_name in _get_original_source(cell)
        for cell in cells
    )


def has_error(cell: RawCell) -> bool:
    return any(output["output_type"] == "error" for output in _get_outputs(cell))


def _iter_section_cells(preceding_cells: Sequence[RawCell]) -> Iterator[RawCell]:
    """Yield `preceding_cells` in reverse, stopping at a heading that outranks the nearest one."""
    own_level = None
    for cell in reversed(preceding_cells):
        if cell.get("cell_type") == "markdown" and _get_kit_metadata(cell).get("as_released"):
            for heading in reversed(parse_headings(coerce_text(cell.get("source")))):
                own_level = own_level or heading.level
                if heading.level < own_level:
                    return
        yield cell


def _iter_tagged_cells(preceding_cells: Sequence[RawCell]) -> Iterator[RawCell]:
    """Yield, in reverse, the `preceding_cells` tagged `discussed` since the last written answer."""
    for cell in reversed(preceding_cells):
        if DISCUSSED_TAG in _get_tags(cell):
            yield cell
        metadata = _get_nbgrader_metadata(cell)
        if metadata.get("grade") and metadata.get("solution"):
            return


def _find_cell_index(cells: Sequence[RawCell], source_cell: SourceCell) -> int | None:
    grade_ids = [_get_nbgrader_metadata(cell).get("grade_id") for cell in cells]
    return grade_ids.index(source_cell.name) if source_cell.name in grade_ids else None


def _is_added(cell: RawCell) -> bool:
    """Return whether the student added `cell`, so that it corresponds to no source cell."""
    grader_keys = _get_kit_metadata(cell).keys() & {"place", "staff", "as_released"}
    return not _get_nbgrader_metadata(cell) and not grader_keys


def _get_original_source(cell: RawCell) -> str:
    """Return the source of `cell` as the student has it, before sanitising."""
    return coerce_text(_get_kit_metadata(cell).get("source", cell.get("source")))


def _get_outputs(cell: RawCell) -> list[sanitize.Output]:
    return sanitize.normalize_outputs(cell.get("outputs"))


def _get_tags(cell: RawCell) -> list[str]:
    return list(cell["metadata"].get("tags", ()))


def _get_nbgrader_metadata(cell: RawCell) -> dict[str, Any]:
    return coerce_dict(cell["metadata"].get("nbgrader"))


def _get_kit_metadata(cell: RawCell) -> dict[str, Any]:
    """Return the "autograder" metadata of `cell`. Its "place" key identifies the source cell."""
    return coerce_dict(cell["metadata"].get("autograder"))
