"""Collect a student's own numbers for one question, and the solution for those numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

from autograder.analysis import parsing, variant_usage
from autograder.course.markers import extract_regions, read_region_markers
from autograder.course.question_variants import map_variants_by_question, select_set_indices
from autograder.course.variants import find_dependent_cells
from autograder.desk import excerpt
from autograder.desk.excerpt import RawCell
from autograder.desk.submission_view import SubmissionView
from autograder.desk.workspace import MarkingTarget
from autograder.instant_checks import variants as student_api
from autograder.model.diagnostics import Diagnostic
from autograder.model.result import SubmissionResult
from autograder.model.source import Question
from autograder.model.types import SetIndices
from autograder.model.worked_answers import find_answer_bindings, format_worked_answer
from autograder.reporting.autograded_notebook import locate_cells
from autograder.reporting.failure_groups import get_answer_details


@dataclass(frozen=True)
class WorkedAnswer:
    """The solution of one question for a student's numbers."""

    question: Question
    solution: str
    #: The student's answer and its wrong values. Empty for the question that is being marked.
    answer: str = ""
    wrong_values: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class VariantView:
    """What a marker needs to know of the numbers behind one answer."""

    #: The cells that displayed the numbers during grading, with their outputs only.
    cells: list[RawCell]
    #: The text of each parameter set, by variant name. It does not come from the student's kernel.
    literals: dict[str, str]
    worked_answers: list[WorkedAnswer]


def build_variant_view(target: MarkingTarget, view: SubmissionView) -> VariantView | None:
    """Return the numbers of `view` for `target`, or None if its question has no variant."""
    result, assignment = view.submission_result, target.assignment
    if result is None or view.is_outdated:  # the stored indices may be those of other sets
        return None
    set_indices = select_set_indices(assignment, result.variants).get(target.question.key)
    if not set_indices:
        return None
    return VariantView(
        cells=_select_display_cells(target, view, {name for name, _ in set_indices}),
        literals={
            name: assignment.variants.get_literal(name, index) for name, index in set_indices
        },
        worked_answers=list(_iter_worked_answers(target, result, set_indices)),
    )


def _select_display_cells(
    target: MarkingTarget, view: SubmissionView, names: set[str]
) -> list[RawCell]:
    """Return the student's cells that fetch or show one of the variants `names`, without source."""
    locations = locate_cells(target.notebook)
    display_locations = {
        locations[cell]
        for cell, cell_names in find_dependent_cells(target.notebook).items()
        if not (cell.is_answer or cell.is_graded or names.isdisjoint(cell_names))
        if variant_usage.list_variant_names(cell.released_source)
        or not parsing.find_used_names(cell.released_source).isdisjoint(student_api.__all__)
    }
    return excerpt.select_outputs(view.cells, display_locations)


def _iter_worked_answers(
    target: MarkingTarget, result: SubmissionResult, set_indices: SetIndices
) -> Iterator[WorkedAnswer]:
    """Yield the solution of `target`'s question, or else of those that a written answer follows."""
    assignment, notebook = target.assignment, target.notebook
    names_by_key, results = map_variants_by_question(assignment), result.index_by_question()
    markers = read_region_markers(assignment.course.config)
    questions = assignment.questions[: assignment.questions.index(target.question) + 1]
    for question in [target.question] if target.is_test else questions:
        names = names_by_key.get(question.key)
        if not (question.answer and names and names <= dict(set_indices).keys()):
            continue
        if question.answer not in find_answer_bindings(notebook):
            continue  # its solution is the same for everyone
        source = format_worked_answer(
            notebook, question.answer, assignment.variants, dict(set_indices)
        )
        # The rest of the cell is the stub, which the marker does not need.
        solution = extract_regions(source, *markers.solution).strip() or source
        if question is target.question:
            yield WorkedAnswer(question, solution)
            continue
        question_result = results[question.key]
        wrong_values = [
            detail
            for cell_result in question_result.cells
            for check in cell_result.checks
            for detail in get_answer_details(check)
        ]
        answer = "" if question_result.is_blank else question_result.answer
        yield WorkedAnswer(question, solution, answer, tuple(wrong_values))
