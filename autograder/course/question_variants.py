"""Find the variants whose numbers matter to each question, including the written ones."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from autograder.course.assignment import Assignment
from autograder.course.questions import parse_headings
from autograder.course.variants import find_dependent_cells, find_question_variants
from autograder.model.source import CellRole, Question, SourceCell, SourceNotebook
from autograder.model.types import CellKey, SetIndices
from autograder.model.variants import VariantSelection

_MANUAL_ROLES = (CellRole.WRITTEN, CellRole.TASK)
#: A bare integer in a prompt is too often something else.
_QUESTION_NUMBER = re.compile(r"\d+(?:\.\d+)+[a-z]?|\d+[a-z]\b")


@lru_cache(maxsize=8)
def map_variants_by_question(assignment: Assignment) -> dict[CellKey, frozenset[str]]:
    """Return the variant names of each question that depends on any, by `Question.key`.

    A question with tests depends on what its own cells read. A written answer or a task may also
    discuss the cells above it in its section, and any question whose number is in its prompt.
    """
    names_by_key = {}
    for notebook in assignment.source_notebooks:
        dependent_cells = find_dependent_cells(notebook)
        for question in assignment.questions if dependent_cells else ():
            if question.notebook != notebook.name:
                continue
            cells = _list_discussable_cells(notebook, question, assignment.questions)
            names = frozenset(find_question_variants(notebook, question))
            if names := names.union(*(dependent_cells.get(cell, ()) for cell in cells)):
                names_by_key[question.key] = names
    return names_by_key


def select_set_indices(
    assignment: Assignment, selections: Sequence[VariantSelection]
) -> dict[CellKey, SetIndices]:
    """Return the graded sets of each question, for a submission with the variant `selections`."""
    return {
        key: tuple(sorted(item for item in selection.set_indices.items() if item[0] in names))
        for selection in selections
        for key, names in map_variants_by_question(assignment).items()
        if key[0] == selection.notebook
    }


def _list_discussable_cells(
    notebook: SourceNotebook, question: Question, questions: Sequence[Question]
) -> list[SourceCell]:
    """Return the other cells that `question` may be about, if it is graded manually."""
    if question.cells[0].role not in _MANUAL_ROLES:
        return []
    quoted_numbers = set(_QUESTION_NUMBER.findall(question.prompt))
    quoted_cells = [
        cell
        for other in questions
        if other.number.rstrip(".):") in quoted_numbers
        for cell in other.cells
    ]
    return [*quoted_cells, *_iter_section_cells(notebook, question)]


def _iter_section_cells(notebook: SourceNotebook, question: Question) -> Iterator[SourceCell]:
    """Yield, in reverse, the cells above `question` in its section.

    They end at a heading that outranks the question's own, except for those that are tagged
    `discussed`, and in any case at the previous manually graded question.
    """
    own_level, is_in_section = None, True
    for cell in reversed(notebook.cells[: notebook.cells.index(question.cells[0])]):
        if cell.role in _MANUAL_ROLES and own_level:
            return
        if is_in_section or cell.is_discussed:
            yield cell
        is_prose = not (cell.is_code or cell.is_answer)
        for heading in reversed(parse_headings(cell.released_source) if is_prose else []):
            own_level = own_level or heading.level
            is_in_section &= heading.level >= own_level
