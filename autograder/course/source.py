"""Load a source notebook through the preprocessors of `nbgrader generate_assignment`."""

import bisect
import contextlib
import copy
import json
import re
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import nbformat
from nbgrader import preprocessors, utils
from nbgrader.converters import GenerateAssignment
from traitlets.utils.importstring import import_item

from autograder.course import inlining, labels, placeholders, sections
from autograder.course.adaptation import Adaptation, adapt_cells
from autograder.course.labels import InvalidCellError
from autograder.course.layout import Course
from autograder.course.markers import RegionMarkers, extract_regions, read_region_markers
from autograder.course.questions import find_notebook_title, parse_headings
from autograder.errors import UserError
from autograder.logs import SILENT_LOGGER
from autograder.model.modules import MODULE_METADATA_KEY
from autograder.model.source import CellRole, SourceCell, SourceNotebook, make_release_stamp

#: In an unlabelled Markdown cell, these lines would be parsed as headings.
_MARKER_LINE = re.compile(r"^### (BEGIN|END|NAME|POINTS)\b.*", re.MULTILINE)
#: The metadata key that carries a cell's location through the preprocessors, which may add a header
#: and a footer.
_LOCATION_KEY = "autograder_place"
#: Three versions of an nbformat cell: with its solution, as nbgrader stores it, and as released.
CellVersions = tuple[Any, Any, Any]


def load_source_notebook(
    course: Course, assignment: str, name: str, notebook_json: dict[str, Any]
) -> SourceNotebook:
    """Preprocess `notebook_json`, the notebook `name` of `assignment`.

    Raise `UserError`, naming the cell where possible, if the notebook is invalid.
    """
    path = course.get_source_directory(assignment) / f"{name}.ipynb"
    try:
        with contextlib.chdir(course.root), warnings.catch_warnings(action="ignore"):
            notebook = nbformat.reads(json.dumps(notebook_json), 4)
            try:
                return _preprocess_notebook(course, assignment, name, notebook)
            except InvalidCellError as cell_error:
                location = describe_cell_locations(str(path), notebook.cells)[cell_error.index]
                raise UserError(f"{location} cannot be used: {cell_error}") from cell_error
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{path} cannot be used: {_describe_error(error)}") from error


def read_grade_ids(course: Course, notebook_json: dict[str, Any]) -> set[str]:
    """Return the grade ids in `notebook_json`, even if nbgrader's preprocessors would reject it."""
    cells = [
        nbformat.from_dict({"metadata": {}, **cell, "source": "".join(cell.get("source", ""))})
        for cell in notebook_json["cells"]
    ]
    with contextlib.suppress(InvalidCellError):
        labels.label_cells(cells, course.config)
    metadata_list = [cell.metadata.get("nbgrader", {}) for cell in cells]
    return {metadata["grade_id"] for metadata in metadata_list if "grade_id" in metadata}


def _preprocess_notebook(
    course: Course, assignment: str, name: str, notebook: Any
) -> SourceNotebook:
    """Label and preprocess `notebook`. Raise `InvalidCellError` if one cell causes a failure."""
    adaptation = _prepare_notebook(course, assignment, name, notebook)
    adapted = copy.copy(notebook)
    adapted.cells = [notebook.cells[index] for index in adaptation.cell_indices]
    try:
        solution, stored, released = _run_preprocessors(
            course, assignment, name, copy.deepcopy(adapted)
        )
    except Exception as preprocessor_error:
        failure = preprocessor_error
    else:
        _reject_shared_placeholders(solution.cells)
        source_notebook = _build_source_notebook(course, name, solution, stored, released)
        return replace(source_notebook, unknown_answer_names=adaptation.unknown_names)
    if cell_error := _find_first_rejected_cell(course, assignment, name, adapted):
        raise InvalidCellError(adaptation.cell_indices[cell_error.index], str(cell_error))
    raise failure


def _reject_shared_placeholders(cells: Sequence[Any]) -> None:
    """Raise `ValueError` if the header or footer among `cells` has a placeholder."""
    if any(placeholders.has_placeholder(c) for c in cells if _LOCATION_KEY not in c.metadata):
        raise ValueError(
            "The course's header or footer has a `{{ ... }}` placeholder, which is filled in only "
            "in an assignment's own cells. Move it into the notebook."
        )


def _build_source_notebook(
    course: Course, name: str, solution: Any, stored: Any, released: Any
) -> SourceNotebook:
    """Combine the three versions of a notebook, and inline the instant checks that it imports."""
    for cell in (*released.cells, *stored.cells):
        cell.metadata.pop(_LOCATION_KEY, None)
        if utils.is_solution(cell):
            cell.pop("attachments", None)  # images in a solution
    markers = read_region_markers(course.config)
    versions = list(zip(solution.cells, stored.cells, released.cells, strict=True))
    cells = tuple(_build_source_cell(*cell_versions, markers) for cell_versions in versions)
    if check_names := [check for cell in stored.cells for check in _list_imported_checks(cell)]:
        # The outline describes the released cells, so it is built last.
        _add_import_guards(versions, check_names)
        _collapse_cells(versions)
        cells = tuple(_build_source_cell(*cell_versions, markers) for cell_versions in versions)
        _inline_checks(versions, inlining.build_outline(SourceNotebook(name, cells, {}, {})))
        cells = tuple(_build_source_cell(*cell_versions, markers) for cell_versions in versions)
    # With the stamp, repair can tell a cell that a student deleted from one released later.
    released.metadata["autograder"] = make_release_stamp(cells)
    return SourceNotebook(name, cells, _to_plain_json(stored.metadata), _to_plain_json(released))


def _prepare_notebook(course: Course, assignment: str, name: str, notebook: Any) -> Adaptation:
    """Label and adapt the cells of `notebook`, and record their locations, in place.

    Omitted cells stay in `notebook`, so that indices and locations are those of the source file.
    """
    notebook.metadata.pop("jupytext", None)  # the paired file is not released
    labels.label_cells(notebook.cells, course.config)
    adaptation = adapt_cells(
        notebook.cells,
        course.settings.omitted_exercises.get(assignment, ()),
        read_region_markers(course.config),
        course.reference_directory,
    )
    for index, location in enumerate(describe_cell_locations(f"{name}.ipynb", notebook.cells)):
        cell = notebook.cells[index]
        cell.metadata[_LOCATION_KEY] = location
        try:
            _list_imported_checks(cell)
        except ValueError as error:
            raise InvalidCellError(index, str(error)) from error
    return adaptation


def _list_imported_checks(cell: Any) -> list[str]:
    return inlining.list_imported_checks(cell.source) if cell.cell_type == "code" else []


def _add_import_guards(versions: list[CellVersions], check_names: list[str]) -> None:
    """Add an import guard at the top of each read-only cell that calls one of `check_names`."""
    for cell_versions in versions:
        released = cell_versions[-1]
        is_read_only = _get_role(released) in (CellRole.TEST, CellRole.LOCKED)
        if released.cell_type == "code" and is_read_only:
            guard_line = inlining.format_import_guard(released.source, check_names)
            title = _get_collapsed_title(cell_versions)
            for cell in cell_versions:
                _set_cell_source(cell, title + guard_line + cell.source.removeprefix(title))


def _get_collapsed_title(cell_versions: CellVersions) -> str:
    """Return the comment line that starts a collapsed cell, or an empty string.

    It must stay the first line, because JupyterLab shows only that line.
    """
    released = cell_versions[-1]
    title = str(released.source).partition("\n")[0] + "\n"
    is_collapsed = released.metadata.get("jupyter", {}).get("source_hidden")
    is_in_all_versions = all(cell.source.startswith(title) for cell in cell_versions)
    return title if is_collapsed and is_in_all_versions and title.startswith("#") else ""


def _collapse_cells(versions: list[CellVersions]) -> None:
    """Collapse the cell that imports the checks, and make collapsed cells collapse in Colab."""
    for cell_versions in versions:
        released = cell_versions[-1]
        if released.cell_type != "code":
            continue
        is_import = inlining.is_import_only(released.source)
        is_read_only = _get_role(released) in (CellRole.TEST, CellRole.LOCKED)
        has_title = is_read_only and _get_collapsed_title(cell_versions)
        for cell in cell_versions if is_import or has_title else ():
            if cell.metadata.setdefault("jupyter", {}).setdefault("source_hidden", True):
                cell.metadata.setdefault("cellView", "form")
                _set_cell_source(cell, inlining.add_colab_title(cell.source))


def _inline_checks(versions: list[CellVersions], notebook_outline: str) -> None:
    """Replace the import of the instant checks with their code and `notebook_outline`."""
    for cell in (cell for cell_versions in versions for cell in cell_versions):
        if _list_imported_checks(cell):
            _set_cell_source(cell, inlining.inline_checks(cell.source, notebook_outline))


def _set_cell_source(cell: Any, source: str) -> None:
    """Set the source of `cell`, and update its nbgrader checksum if it has one."""
    cell.source = source
    if "checksum" in cell.metadata.get("nbgrader", {}):
        cell.metadata.nbgrader.checksum = utils.compute_checksum(cell)


def _find_first_rejected_cell(
    course: Course, assignment: str, name: str, notebook: Any
) -> InvalidCellError | None:
    """Return an error for the first cell that the preprocessors reject, or None.

    nbgrader does not report the cell, so this bisects on the length of the notebook.
    """
    reasons = {}

    def is_prefix_rejected(cell_count: int) -> bool:
        prefix = copy.deepcopy(notebook)
        del prefix.cells[cell_count:]
        try:
            _run_preprocessors(course, assignment, name, prefix)
        except Exception as error:
            reasons[cell_count] = _describe_error(error)
        return cell_count in reasons

    cell_count = bisect.bisect_left(range(len(notebook.cells) + 1), True, key=is_prefix_rejected)
    return (
        InvalidCellError(cell_count - 1, reasons[cell_count])
        if cell_count and cell_count in reasons
        else None
    )


def _describe_error(error: BaseException) -> str:
    """Return the first line of the message of `error`, or of the error that it re-raises."""
    # nbgrader re-raises some errors with a less specific message.
    original_error = error.__context__ if isinstance(error.__context__, type(error)) else error
    return str(original_error).strip().partition("\n")[0]


def _run_preprocessors(
    course: Course, assignment: str, name: str, notebook: Any
) -> tuple[Any, Any, Any]:
    """Return `notebook` with its solutions, as nbgrader stores it, and as it is released."""
    converter = GenerateAssignment(course.coursedir, config=course.config, log=SILENT_LOGGER)
    resources = {
        "metadata": {"path": str(course.get_source_directory(assignment)), "name": name},
        "nbgrader": {"assignment": assignment, "notebook": name, "student": "."},
    }
    snapshots: dict[type, Any] = {}
    for setting in converter.preprocessors:
        preprocessor_class = import_item(setting) if isinstance(setting, str) else setting
        if preprocessor_class in (preprocessors.ClearSolutions, preprocessors.SaveCells):
            snapshots[preprocessor_class] = copy.deepcopy(notebook)
        if preprocessor_class is not preprocessors.SaveCells:  # which would write to the gradebook
            notebook, resources = preprocessor_class(parent=converter)(notebook, resources)
    return snapshots[preprocessors.ClearSolutions], snapshots[preprocessors.SaveCells], notebook


def _build_source_cell(
    solution: Any, stored: Any, released: Any, markers: RegionMarkers
) -> SourceCell:
    """Combine the `solution`, `stored` and `released` versions of one nbformat cell."""
    metadata = stored.metadata.get("nbgrader", {})
    return SourceCell(
        role=_get_role(stored),
        name=metadata.get("grade_id", ""),
        points=float(metadata.get("points", 0)),
        cell=_to_plain_json(stored),
        released_source=released.source,
        solution_source=solution.source,
        hidden_source=extract_regions(stored.source, *markers.hidden_test),
        marking_scheme=extract_regions(solution.source, *markers.marking_scheme),
        location=solution.metadata.get(_LOCATION_KEY, "A cell of the course's header or footer"),
    )


def _get_role(cell: Any) -> CellRole:
    if utils.is_task(cell):
        return CellRole.TASK
    if utils.is_solution(cell):
        return CellRole.WRITTEN if utils.is_grade(cell) else CellRole.ANSWER
    if utils.is_grade(cell):
        return CellRole.TEST
    return CellRole.LOCKED if utils.is_locked(cell) else CellRole.PROVIDED


def _to_plain_json(node: Any) -> dict[str, Any]:
    """Convert an nbformat `node` to built-in dicts and lists."""
    return dict(json.loads(json.dumps(node)))


def describe_cell_locations(file_name: str, cells: Sequence[Any]) -> list[str]:
    """Return a description of where each of the nbformat `cells` is, for error messages.

    Cells of every type are numbered from 1. An example is `hw.ipynb, cell 9 (mean_gap-hidden),
    under "1.2 The mean gap"`. Without a heading, the description names the preceding answer.
    """
    headings_by_cell = [
        parse_headings(_MARKER_LINE.sub("", cell.source)) if sections.is_prose(cell) else []
        for cell in cells
    ]
    title = find_notebook_title(
        [heading for cell_headings in headings_by_cell for heading in cell_headings]
    )
    section_suffix = answer_suffix = ""
    locations = []
    number = 0
    for cell, cell_headings in zip(cells, headings_by_cell, strict=True):
        if module_metadata := cell.metadata.get(MODULE_METADATA_KEY):
            locations.append(module_metadata["location"])
            continue
        number += 1
        if cell_headings and cell_headings[-1] is not title:
            section_suffix = f', under "{cell_headings[-1].text}"'
        if _is_answer(cell):
            answer_suffix = ""
        locations.append(
            f"{file_name}, cell {number} ({_describe_cell(cell)}){section_suffix or answer_suffix}"
        )
        if _is_answer(cell):
            answer_suffix = f", after the answer {_describe_cell(cell)}"
    return locations


def _is_answer(cell: Any) -> bool:
    return bool(cell.metadata.get("nbgrader", {}).get("solution"))


def _describe_cell(cell: Any) -> str:
    """Return the grade id of `cell`, or else the start of its first line."""
    if name := cell.metadata.get("nbgrader", {}).get("grade_id"):
        return str(name)
    first_line = cell.source.strip().partition("\n")[0]
    return f"`{textwrap.shorten(first_line, 40, placeholder='...')}`"
