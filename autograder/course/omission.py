"""Select the cells that are left out of a notebook, and check that no other cell needs them."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from autograder.analysis import parsing
from autograder.course import sections
from autograder.course.labels import InvalidCellError
from autograder.course.layout import Course
from autograder.errors import UserError

SETTING_NAME = "c.Autograder.omitted_exercises"
#: A cell with the tag `needs:NAME` is left out unless the answer NAME is in the notebook.
_NEEDS_TAG_PREFIX = "needs:"


def validate_setting(course: Course, assignment_name: str, grade_ids: Collection[str]) -> None:
    """Raise `UserError` if the setting has an unknown assignment or a name not in `grade_ids`.

    `grade_ids` are those of `assignment_name`, and only its names are checked.
    """
    setting, assignment_names = course.settings.omitted_exercises, course.list_assignments()
    if unknown_keys := setting.keys() - assignment_names:
        raise UserError(
            f"{SETTING_NAME} has the key {min(unknown_keys)!r}, which is no assignment. "
            f"The assignments are: {', '.join(assignment_names)}."
        )
    if unknown_names := set(setting.get(assignment_name, ())) - set(grade_ids):
        name = min(unknown_names)
        close_matches = difflib.get_close_matches(name, grade_ids, n=1)
        raise UserError(
            f"{SETTING_NAME} names {name!r}, which is no answer in {assignment_name}. "
            "Use the grade id of an exercise's answer cell"
            + (f", such as {close_matches[0]!r}." if close_matches else ".")
        )


def list_needed_answers(cell: Any) -> list[str]:
    """Return the grade ids in the `needs:` tags of `cell`."""
    tags = cell.metadata.get("tags", [])
    return [
        tag.removeprefix(_NEEDS_TAG_PREFIX).strip()
        for tag in tags
        if tag.startswith(_NEEDS_TAG_PREFIX)
    ]


def find_omitted_cells(cells: Sequence[Any], omitted_names: Collection[str]) -> dict[int, str]:
    """Map the index of each cell that is left out to the grade id of the answer that causes it.

    These are the exercises of `omitted_names`, the sections that are left with no answer, and the
    cells whose `needs:` tag names an absent answer. Raise `InvalidCellError` if an exercise cannot
    be separated from the cells around it.
    """
    answer_indices = sections.index_answers(cells)
    all_sections = sections.find_sections(cells) if omitted_names else []
    causes: dict[int, str] = {}
    for index, cell in enumerate(cells):
        name = sections.get_label(cell).get("grade_id")
        if name not in omitted_names:
            continue
        exercise = sections.find_exercise(all_sections, index)
        if name not in answer_indices:
            raise InvalidCellError(
                index, f"{SETTING_NAME} names it, but it is not an answer. Name an answer cell."
            )
        if exercise is None:
            raise InvalidCellError(
                index,
                f"{SETTING_NAME} names it, but no heading marks where its exercise starts. "
                "Add a heading in a cell of its own, or delete the exercise's cells.",
            )
        _omit_section(exercise, name, causes)
        for section in reversed(sections.find_enclosing_sections(all_sections, index)):
            remaining_indices = set(section.cell_indices) - causes.keys()
            if remaining_indices and remaining_indices.isdisjoint(answer_indices.values()):
                _omit_section(section, name, causes)

    present_names = {name for name, index in answer_indices.items() if index not in causes}
    for index, cell in enumerate(cells):
        needed_names = list_needed_answers(cell)
        if needed_names and (sections.is_answer_or_task(cell) or sections.is_graded(cell)):
            raise InvalidCellError(
                index, "An answer or a graded cell cannot have a `needs:` tag. Remove the tag."
            )
        for name in needed_names:
            if name not in present_names:
                causes.setdefault(index, name)
    return causes


def _omit_section(section: sections.Section, name: str, causes: dict[int, str]) -> None:
    """Add the cells of `section` to `causes`, with the cause `name` unless they have one."""
    if section.shared_cell_index is not None:
        raise InvalidCellError(
            section.shared_cell_index,
            f"{name} cannot be left out, because only part of this cell belongs to its section. "
            "Split the cell so that each heading starts a cell.",
        )
    for index in section.cell_indices:
        causes.setdefault(index, name)


def check_remaining_cells(cells: Sequence[Any], causes: Mapping[int, str]) -> None:
    """Raise `InvalidCellError` for the first remaining cell that depends on an omitted one.

    `causes` is the result of `find_omitted_cells`. Code depends on a name that only omitted cells
    define, and Markdown on an omitted answer that it mentions in a code span.
    """
    if not causes:
        return
    remaining = {index: cell for index, cell in enumerate(cells) if index not in causes}
    missing_names = {
        name: cause for index, cause in causes.items() for name in _find_defined_names(cells[index])
    }
    for cell in remaining.values():
        for name in _find_defined_names(cell):
            missing_names.pop(name, None)
    missing_answers = missing_names.keys() & sections.index_answers(cells).keys()
    for index, cell in remaining.items():
        if cell.cell_type == "code":
            if names := missing_names.keys() & parsing.find_used_names(cell.source):
                name, cause = min(names), missing_names[min(names)]
                raise InvalidCellError(
                    index,
                    f"It uses `{name}`, which is left out with the exercise {cause}. Keep that "
                    f"exercise, or add this cell's exercise to {SETTING_NAME} too. If this cell "
                    f"is only an illustration, tag it `{_NEEDS_TAG_PREFIX}{cause}`.",
                )
        elif names := missing_answers & set(re.findall(r"`(\w+)[`(]", cell.source)):
            name = min(names)
            raise InvalidCellError(
                index,
                f"It mentions `{name}`, whose exercise is left out. Keep that exercise, add this "
                f"cell's exercise to {SETTING_NAME} too, or put the text between "
                f"`{{{{ if: {name} }}}}` and `{{{{ end }}}}`.",
            )


def _find_defined_names(cell: Any) -> frozenset[str]:
    return parsing.find_defined_names(cell.source) if cell.cell_type == "code" else frozenset()
