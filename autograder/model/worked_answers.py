"""Turn the solutions of a source notebook into the worked answers for one parameter set.

Each parameter is replaced by its value. An answer that is copied from a published solution is
therefore right only for that solution's numbers.
"""

from collections.abc import Mapping
from functools import lru_cache

from autograder.analysis import parsing, variant_usage
from autograder.model.source import SourceCell, SourceNotebook
from autograder.model.variants import (
    ID_CELL_NAME,
    SOLUTION_INDEX,
    VariantTable,
    format_id_answer,
)


def list_worked_answers(
    notebook: SourceNotebook, table: VariantTable, student_id: str
) -> dict[str, str]:
    """Return the solution of each answer cell for the numbers of `student_id`, by grade id."""
    answers = notebook.solutions
    if not table:
        return answers
    set_indices = table.select_indices(student_id)
    for cell in find_answer_bindings(notebook):
        answers[cell.name] = format_worked_answer(notebook, cell, table, set_indices)
    if ID_CELL_NAME in answers:
        answers[ID_CELL_NAME] = format_id_answer(student_id)
    return answers


def format_worked_answer(
    notebook: SourceNotebook, cell: SourceCell, table: VariantTable, set_indices: Mapping[str, int]
) -> str:
    """Return the `solution_source` of `cell` with the values of the sets `set_indices`.

    A variant that is not in `set_indices` has the set of the published solution.
    """
    variables = {
        variable: table.get_parameters(name, set_indices.get(name, SOLUTION_INDEX))
        for variable, name in find_answer_bindings(notebook).get(cell, {}).items()
        if name in table.variants
    }
    if not variables:
        return cell.solution_source
    return variant_usage.substitute_parameters(cell.solution_source, variables)


@lru_cache(maxsize=64)
def find_answer_bindings(notebook: SourceNotebook) -> dict[SourceCell, dict[str, str]]:
    """Return for each solution that reads parameters the variant name of each variable it reads."""
    bindings: dict[str, str] = {}
    answer_bindings = {}
    for cell in notebook.cells:
        if not cell.is_code:
            continue
        source = cell.solved_source
        if cell.is_answer and (variables := parsing.find_used_names(source) & bindings.keys()):
            answer_bindings[cell] = {variable: bindings[variable] for variable in variables}
        bindings = variant_usage.update_bindings(bindings, source)
    return answer_bindings
