"""Generate an assignment's release, after checking its points and scanning it for leaks."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import nbformat
from rapidfuzz import fuzz

from autograder import files
from autograder.analysis.parsing import find_defined_names
from autograder.course import layout, quoted_points
from autograder.course.assignment import Assignment
from autograder.course.layout import grant_group_access
from autograder.course.markers import (
    RegionMarkers,
    extract_regions,
    parse_directives,
    read_region_markers,
    remove_regions,
)
from autograder.errors import UserError
from autograder.model.source import SourceCell
from autograder.model.types import Files
from autograder.storage import structure
from autograder.storage.database import Gradebook
from autograder.submission.notebook import collapse_whitespace

_STAFF_FILE_NAME = re.compile(
    r"solutions?\b|mark(ing)?.?scheme|answer.?key|\.ipynb|hidden.?test", re.IGNORECASE
)
_STAFF_IMPORT = re.compile(r"^\s*(from|import)\s+(autograder|solutions)\b", re.MULTILINE)
_MARKER_LIKE = re.compile(
    r"^.{0,20}(?:BEGIN|END|HIDDEN|SOLUTION|SCHEME).{0,30}$", re.MULTILINE | re.IGNORECASE
)
_MIN_SECRET_LENGTH = 40  # characters; shorter text may also appear in the prompt


def generate_release_files(assignment: Assignment) -> Files:
    """Return the notebooks and support files to release, by relative path. Nothing is written.

    Raise `UserError` if the quoted points are inconsistent or staff material would be released.
    """
    raise_for_problems(assignment, "its points do not agree", find_point_mismatches(assignment))
    raise_for_problems(assignment, "staff material would reach students", find_leaks(assignment))
    notebooks = {
        notebook.file_name: serialize_notebook(notebook.release)
        for notebook in assignment.source_notebooks
    }
    return assignment.support_files | notebooks


def write_release(
    assignment: Assignment,
    release_files: Files,
    *,
    should_register: bool = True,
    should_keep_other_files: bool = False,
) -> None:
    """Write `release_files` to the release directory of `assignment`, under its lock.

    Other files there are deleted unless `should_keep_other_files`. With `should_register`, the
    assignment's notebooks and cells are first stored in the gradebook.
    """
    course = assignment.course
    with layout.acquire_lock(course, assignment.name):
        if should_register:
            with Gradebook(course) as gradebook:
                structure.sync_assignment(gradebook, assignment.name, assignment.source_notebooks)
        write = files.write_files if should_keep_other_files else files.replace_directory
        write(course.get_release_directory(assignment.name), release_files)
        grant_group_access(course, course.get_release_directory(assignment.name))


def raise_for_problems(assignment: Assignment, reason: str, problems: Iterable[str]) -> None:
    """Raise a `UserError` that gives `reason` and lists `problems`, unless there are none."""
    if lines := "".join(f"\n  {problem}" for problem in problems):
        raise UserError(
            f"{assignment.name} was not built, because {reason}. Its release is unchanged. "
            f"Correct the following, then run the command again:{lines}"
        )


def add_module_advice(assignment: Assignment, problems: Iterable[str]) -> list[str]:
    """Return `problems`, and if there are any, advice on each module that may lack its markers.

    That is a module with a stub, or one that defines a function after which a test is named.
    """
    messages = list(problems)
    unanswered_names = {question.name for question in assignment.questions if not question.answer}
    for path, data in assignment.support_files.items() if messages else ():
        if path.endswith(".py") and path not in assignment.module_paths:
            source = data.decode(errors="replace")
            if "NotImplementedError" in source or unanswered_names & find_defined_names(source):
                begin, end = read_region_markers(assignment.course.config).solution
                messages.append(
                    f"{path}: If students complete this file, write each solution in it between "
                    f"the lines `### {begin}` and `### {end}`."
                )
    return messages


def serialize_notebook(notebook: dict[str, Any]) -> bytes:
    """Return the bytes that Jupyter would save for `notebook`."""
    return f"{nbformat.v4.writes(nbformat.from_dict(notebook))}\n".encode()


def find_point_mismatches(assignment: Assignment) -> Iterator[str]:
    """Yield a message wherever the text of `assignment` and a label give different points."""
    total_points = sum(question.points for question in assignment.questions)
    for notebook in assignment.source_notebooks:
        released_cells = [
            nbformat.from_dict(cell.cell | {"source": cell.released_source})
            for cell in notebook.cells
        ]
        for index, problem in quoted_points.find_misquoted_points(released_cells, total_points):
            yield f"{notebook.cells[index].location}: {problem}"
        for cell in notebook.cells:
            yield from _find_overridden_points(cell)


def _find_overridden_points(cell: SourceCell) -> Iterator[str]:
    """Yield a message if a `POINTS` directive in `cell` differs from its nbgrader label."""
    try:
        directive_points = parse_directives(cell.solution_source).points
    except ValueError:
        return  # an ordinary comment
    if cell.is_graded and directive_points not in (None, cell.points):
        yield (
            f"{cell.location}: Its POINTS line says {directive_points:g}, but its nbgrader "
            f"label says {cell.points:g}. Change one of them, or remove the line."
        )


def find_leaks(assignment: Assignment) -> Iterator[str]:
    """Yield a message for each solution, hidden test or marking scheme that would be released."""
    markers = read_region_markers(assignment.course.config)
    cells = [cell for notebook in assignment.source_notebooks for cell in notebook.cells]
    for cell in cells:
        yield from _find_unopened_regions(cell.location, cell, markers)
    for name, data in assignment.support_files.items():
        if _STAFF_FILE_NAME.search(name) or (
            data.strip() and data in assignment.reference_files.values()
        ):
            yield (
                f"{name} looks like staff material, and students get every file in "
                f"{assignment.source_directory}. Move or rename it."
            )

    secrets = {text: cell.name for cell in cells for text in _extract_secrets(cell, markers)}
    for name, data in assignment.support_files.items():
        if b"\0" not in data:
            yield from _find_leaks_in_text(name, data.decode(errors="replace"), secrets, markers)
    for cell in cells:
        yield from _find_leaks_in_text(cell.location, cell.released_source, secrets, markers)


def _find_unopened_regions(
    location: str, cell: SourceCell, markers: RegionMarkers
) -> Iterator[str]:
    """Yield a message for each end delimiter in `cell` that has no begin delimiter."""
    kinds = {
        "solution": markers.solution,
        "hidden test": markers.hidden_test,
        "marking scheme": markers.marking_scheme,
    }
    for kind, (begin, end) in kinds.items():
        if cell.solution_source.count(end) > cell.solution_source.count(begin):
            yield f"{location}: a {kind} region is closed but never opened with {begin!r}."


def _extract_secrets(cell: SourceCell, markers: RegionMarkers) -> list[str]:
    """Return the normalized solution and marking scheme of `cell`, if long enough to search for."""
    answer = extract_regions(cell.solution_source, *markers.solution)
    if cell.is_answer and not answer:
        answer = remove_regions(cell.solution_source, *markers.marking_scheme)
    texts = map(collapse_whitespace, (answer, cell.marking_scheme))
    released = collapse_whitespace(cell.released_source)
    return [text for text in texts if len(text) >= _MIN_SECRET_LENGTH and text not in released]


def _find_leaks_in_text(
    location: str, text: str, secrets: dict[str, str], markers: RegionMarkers
) -> Iterator[str]:
    """Yield a message for each leak in `text`. `secrets` maps each secret text to its grade id."""
    if line := _find_marker_line(text, [delimiter for pair in markers for delimiter in pair]):
        yield f"{location}: {line!r} looks like a misspelt or misplaced marker. Correct it."
    if _STAFF_IMPORT.search(text):
        yield (
            f"{location} imports the grader or the reference outside a hidden region. "
            "Move the import into a hidden test region."
        )
    normalized_text = collapse_whitespace(text)
    for secret, grade_id in secrets.items():
        if secret in normalized_text:
            yield f"{location} repeats the solution or marking scheme of {grade_id}. Remove it."


def _find_marker_line(text: str, delimiters: list[str]) -> str:
    """Return the first line of `text` that contains or resembles one of `delimiters`, or ""."""
    for line in _MARKER_LIKE.findall(text):
        normalized_line = collapse_whitespace(re.sub(r"[\W_]", " ", line)).upper()
        looks_like_marker = line.isupper() or re.match(r"\s*[#=%/]", line)
        for delimiter in delimiters:
            if delimiter in line or (
                looks_like_marker and fuzz.ratio(normalized_line, delimiter.upper()) >= 85
            ):
                return str(line.strip())
    return ""
