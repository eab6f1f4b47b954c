"""Render the parts of the marking page: the prompt, the solution, and a card for each answer.

Call these functions in the main thread, where the CPU timeout on rendering works.
"""

import ast
import copy
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from autograder.analysis import parsing
from autograder.course.markers import read_region_markers, strip_solution_markers
from autograder.desk import excerpt, pages
from autograder.desk.answers import AnswerKind
from autograder.desk.cell_state import CellState
from autograder.desk.excerpt import RawCell
from autograder.desk.submission_view import SubmissionView
from autograder.desk.variant_view import build_variant_view
from autograder.desk.workspace import MarkingTarget
from autograder.model.digest import compute_digest
from autograder.model.review import ReviewReason
from autograder.model.source import Question
from autograder.model.types import Files
from autograder.reporting.feedback.cells import (
    MAX_UNREFERENCED_IMAGES,
    NotebookRenderer,
    RenderedCell,
)
from autograder.reporting.feedback.images import is_image_file

#: The sanitizer removes a URL with a scheme such as `file:` or `C:` before `embed_image` sees it.
_IMAGE_WITHOUT_URL = re.compile(r'<img(?![^>]* src=")')
#: The hint in a generated `@mistake`. The page replaces it with the marker's comment.
_HINT_PLACEHOLDER = "What to tell a student who does this."


class CardRenderer(NotebookRenderer):
    """Renders a student's cells for a marker, and records missing and downscaled images."""

    def __init__(self, language: str, support_files: Files, directory: Path | None = None) -> None:
        super().__init__(language, support_files, directory)
        #: The URLs, as the student wrote them, of the images that could not be embedded.
        self.missing_urls: list[str] = []
        #: Whether Markdown refers to an image by a path on the student's own computer.
        self.has_local_link = False
        #: The full-size `data:` URL of each downscaled image, by its key.
        self.original_urls: dict[str, str] = {}

    def render_text(self, source: str, language: str) -> Markup:
        html = super().render_text(source, language)
        if language == "text/markdown" and _IMAGE_WITHOUT_URL.search(html):
            self.has_local_link = True
        return html

    def embed_image(self, url: str, attachments: dict[str, Any]) -> str | None:
        """Return the `data:` URL for `url`, or None. If downscaled, its fragment is its key."""
        embedded = super().embed_image(url, attachments)
        if embedded is None:
            if url not in self.missing_urls:
                self.missing_urls.append(url)
            return None
        original = next(source for source, scaled in self._scaled.items() if scaled == embedded)
        if original == embedded:
            return embedded
        key = compute_digest({"": original.encode()})[:16]
        self.original_urls[key] = original
        return f"{embedded}#{key}"


def build_card(
    state: CellState,
    view: SubmissionView,
    solution_cells: Sequence[RawCell],
    other_markers: dict[str, str],
    urls: pages.DeskUrls,
) -> dict[str, Any]:
    """Return the JSON object for the answer in `view`: its HTML, versions and current grade.

    `solution_cells` are the cells of the solution run. `other_markers` names the marker of each
    lease that another tab holds, by group key.
    """
    target, row = state.target, state.rows[view.submission_id]
    group = state.group_by_submission[row.submission_id]
    kind, decision = group.answer.kind, state.get_decision(row)
    student_cells = [] if kind is AnswerKind.UNGRADED else _select_student_cells(target, view)
    is_in_kernel_test = target.is_test and not target.cell.is_grader_side
    discussed_cells = _select_discussed_cells(target, view, student_cells, solution_cells)
    renderer = _create_renderer(target, view)
    answer_cells = renderer.render_cells(excerpt.build_staff_notebook(student_cells), {})
    image_urls = [] if target.is_test else _embed_other_images(renderer, view, student_cells)
    new_items = state.find_new_items(row)
    review_reasons = target.find_review_reasons(row)
    has_grader_score = target.is_test and row.auto_score is not None
    # On a regraded test, Enter alone must not confirm a grade that was given for an earlier answer.
    needs_choice = has_grader_score and row.manual.is_outdated
    is_auto_score_offered = needs_choice or ReviewReason.AUTO_SCORE_CHANGED in review_reasons
    variant = build_variant_view(target, view)
    html = pages.render_page(
        "card.html",
        urls,
        target=target,
        row=row,
        group=group,
        view=view,
        answer_cells=answer_cells,
        image_urls=image_urls,
        missing_image_urls=renderer.missing_urls,
        has_local_link=renderer.has_local_link,
        written_files={} if target.is_test else view.written_files,
        has_interactive_output=any(
            map(
                excerpt.has_interactive_output,
                [*student_cells, *(discussed.cell for discussed in discussed_cells)],
            )
        ),
        discussed_cells=[
            (discussed, render_cells(target, [discussed.cell])[0]) for discussed in discussed_cells
        ],
        variant=variant,
        variant_cells=render_cells(target, variant.cells) if variant else [],
        new_items=new_items,
        needs_choice=needs_choice,
        is_auto_score_offered=is_auto_score_offered,
        cell_result=view.result.get_cell_result(target.cell) if view.result else None,
        test_cells=render_cells(
            target,
            excerpt.select_by_grade_id(view.cells, target.cell.name) if is_in_kernel_test else [],
        ),
        declaration=format_mistake_declaration(target.question, view.answer_text)
        if kind is AnswerKind.SAME_RESULTS
        else "",
        hint_placeholder=_HINT_PLACEHOLDER,
        other_marker=other_markers.get(group.answer.group_key),
        duplicate=state.find_graded_duplicate(group),
    )
    return {
        "submission_id": row.submission_id,
        "html": html,
        "versions": {member.submission_id: state.get_version(member) for member in group.rows},
        "is_pending": state.is_pending(row),
        # Whether an unchanged save is meaningful: it records that the answer was seen or rechecked.
        "needs_confirmation": state.is_pending(row)
        or bool(review_reasons & ReviewReason.NEEDS_CONFIRMATION)
        or bool(new_items),
        "needs_choice": needs_choice,
        "is_auto_score_offered": is_auto_score_offered,
        "is_comment_outdated": row.manual.is_comment_outdated,
        "auto_score": row.auto_score,
        "score": row.manual.score,
        "selected_ids": decision.selected_ids,
        "adjustment": decision.adjustment,
        "comment": decision.comment,
    }


def render_cells(
    target: MarkingTarget, cells: Sequence[RawCell], view: SubmissionView | None = None
) -> list[RenderedCell]:
    """Render `cells` as sanitized HTML. With `view`, they may refer to submitted images."""
    return _create_renderer(target, view).render_cells(excerpt.build_staff_notebook(cells), {})


def find_original_image(target: MarkingTarget, view: SubmissionView, key: str) -> str | None:
    """Return the full-size `data:` URL of the downscaled image `key` on the card, or None."""
    renderer, student_cells = _create_renderer(target, view), _select_student_cells(target, view)
    renderer.render_cells(excerpt.build_staff_notebook(student_cells), {})
    if key not in renderer.original_urls:
        _embed_other_images(renderer, view, student_cells)
    return renderer.original_urls.get(key)


def render_prompt(target: MarkingTarget) -> list[RenderedCell]:
    """Render the prompt of `target`'s question, with the source notebook's attachments."""
    attachments: dict[str, Any] = {}
    for cell in target.notebook.cells:
        attachments |= cell.cell.get("attachments", {})
    return render_cells(
        target, [_make_cell("markdown", target.question.prompt, attachments=attachments)]
    )


def render_solution(target: MarkingTarget) -> list[RenderedCell]:
    """Render the solution to `target`'s question, without its marking scheme."""
    answer_cell = target.question.answer
    if answer_cell is None or answer_cell.solution_source == answer_cell.released_source:
        return []
    region_markers = read_region_markers(target.assignment.course.config)
    text = strip_solution_markers(answer_cell.solution_source, region_markers)
    attachments = answer_cell.cell.get("attachments", {})
    return render_cells(target, [_make_cell(answer_cell.cell_type, text, attachments=attachments)])


def format_mistake_declaration(question: Question, answer: str) -> str:
    """Return the source of a `@mistake` for the course's reference, made from the wrong `answer`.

    It has the answer's imports and helpers, then its function, renamed and decorated. Comments are
    dropped, because they may name the student. Return "" unless `question` has a grader-side test
    and `answer` defines a required function or class.
    """
    if question.answer is None or not any(test.is_grader_side for test in question.tests):
        return ""
    statements = copy.deepcopy(parsing.find_definitions(answer))
    required_definitions = [
        statement
        for statement in statements
        if isinstance(statement, ast.FunctionDef | ast.ClassDef)
        and statement.name in question.answer.required_names
    ]
    if not required_definitions:
        return ""
    definition = required_definitions[-1]
    name = definition.name
    definition.name = (
        f"{name}_mistake" if isinstance(definition, ast.FunctionDef) else f"{name}Mistake"
    )
    for node in ast.walk(definition):  # a function that calls itself must not call the reference
        if isinstance(node, ast.Name) and node.id == name:
            node.id = definition.name
    decorator = ast.Call(ast.Name("mistake"), [ast.Name(name), ast.Constant(_HINT_PLACEHOLDER)], [])
    definition.decorator_list.insert(0, decorator)
    kept_statements = [
        statement
        for statement in statements
        if statement is definition or statement not in required_definitions
    ]
    try:
        return ast.unparse(ast.Module(kept_statements, [])).strip() + "\n"
    except RecursionError:
        return ""


def _select_student_cells(target: MarkingTarget, view: SubmissionView) -> list[RawCell]:
    """Return the student's cells, or the stored answer text without an autograded notebook."""
    answer_cell = target.question.answer
    if answer_cell and not view.cells:
        return [_make_cell(answer_cell.cell_type, view.answer_text)]
    return excerpt.select_student_cells(view.cells, target.question, view.answer_text)


def _make_cell(cell_type: str, source: str, **fields: object) -> RawCell:
    return {"cell_type": cell_type, "source": source, "metadata": {}, **fields}


def _select_discussed_cells(
    target: MarkingTarget,
    view: SubmissionView,
    student_cells: Sequence[RawCell],
    solution_cells: Sequence[RawCell],
) -> list[excerpt.DiscussedCell]:
    """Return the outputs to show under the answer.

    A code answer shows its own outputs, so it gets the solution's plot only if it drew none.
    """
    if target.is_test:
        return []
    if not target.cell.is_code:
        return excerpt.select_discussed_cells(view.cells, solution_cells, target.cell)
    if any(map(excerpt.has_plot, student_cells)):
        return []
    solution_plots = filter(
        excerpt.has_plot, excerpt.select_by_grade_id(solution_cells, target.cell.name)
    )
    return [excerpt.DiscussedCell(cell, is_from_solution=True) for cell in solution_plots]


def _embed_other_images(
    renderer: CardRenderer, view: SubmissionView, student_cells: Sequence[RawCell]
) -> list[str]:
    """Return the URLs of images that `student_cells` wrote, and of unreferenced images."""
    written_names = [
        name
        for name, contents in view.written_files.items()
        if contents
        and is_image_file(name)
        and excerpt.has_file_reference(student_cells, PurePosixPath(name).stem)
    ]
    written_urls = [
        renderer.embed_image(quote(name), {}) for name in written_names[:MAX_UNREFERENCED_IMAGES]
    ]
    return [*filter(None, written_urls), *renderer.embed_unreferenced_images().values()]


def _create_renderer(target: MarkingTarget, view: SubmissionView | None) -> CardRenderer:
    language, support_files = target.notebook.language, target.assignment.support_files
    if view is None:
        return CardRenderer(language, support_files)
    written_files = {name: contents for name, contents in view.written_files.items() if contents}
    return CardRenderer(language, support_files | written_files, view.autograded_directory)
