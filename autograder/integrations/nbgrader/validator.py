"""Make nbgrader's Validate accept a notebook in which a cell was copied or split.

nbgrader raises on a repeated grade id, and then leaves its environment variables set in the server.
This module is a Jupyter Server extension that the package enables; `plug_in` installs it too.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

from nbformat import NotebookNode
from nbgrader import utils
from nbgrader.validator import Validator

lazy from autograder.submission.notebook import is_continuation

type Preprocess = Callable[[Validator, NotebookNode], NotebookNode]

#: `Validator._preprocess` sets these, and removes them only if no exception is raised.
_ENVIRONMENT_VARIABLES = ("NBGRADER_VALIDATING", "NBGRADER_EXECUTION")


def patch_validator() -> None:
    """Wrap `Validator._preprocess`, unless it is already wrapped."""
    if not hasattr(Validator._preprocess, "__wrapped__"):
        Validator._preprocess = _wrap_preprocess(Validator._preprocess)


def merge_duplicate_cells(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Return `cells` with each grade id on one cell, in the form in which grading runs them.

    Copies of a read-only cell and unedited copies of an answer's stub are dropped. The halves of a
    split statement are joined. Any other part of an answer loses its nbgrader metadata.
    """
    answers = [cell for cell in cells if utils.is_solution(cell)]
    edited_ids = {_get_grade_id(cell) for cell in answers if not _matches_checksum(cell)}
    previous_by_id: dict[str, NotebookNode] = {}
    merged = []
    for cell in cells:
        grade_id = _get_grade_id(cell)
        previous = previous_by_id.get(grade_id)
        is_read_only_copy = previous and not utils.is_solution(cell)
        is_leftover_stub = grade_id in edited_ids and _matches_checksum(cell)
        if is_read_only_copy or is_leftover_stub:
            continue
        if previous and is_continuation(previous.source, cell.source):
            previous.source += f"\n{cell.source}"
            continue
        if previous:
            del cell.metadata["nbgrader"]
        if grade_id:
            previous_by_id[grade_id] = cell
        merged.append(cell)
    return merged


def _get_grade_id(cell: NotebookNode) -> str:
    """Return the grade id that nbgrader requires to be unique, or "" if `cell` has none."""
    has_role = utils.is_grade(cell) or utils.is_solution(cell) or utils.is_locked(cell)
    return str(cell.metadata.nbgrader.get("grade_id", "")) if has_role else ""


def _matches_checksum(cell: NotebookNode) -> bool:
    """Return whether `cell` has a grade id and is unchanged since it was released."""
    checksum = cell.metadata.nbgrader.get("checksum") if _get_grade_id(cell) else None
    return bool(checksum and checksum == utils.compute_checksum(cell))


def _wrap_preprocess(original: Preprocess) -> Preprocess:
    """Return `original` with duplicate cells merged first, and the environment restored after."""

    @functools.wraps(original)
    def preprocess(validator: Validator, notebook: NotebookNode) -> NotebookNode:
        notebook.cells = merge_duplicate_cells(notebook.cells)
        try:
            return original(validator, notebook)
        finally:
            for name in _ENVIRONMENT_VARIABLES:
                os.environ.pop(name, None)

    return preprocess


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(_server: Any) -> None:
    patch_validator()
