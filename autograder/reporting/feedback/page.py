"""Render one student's scores, comments and notebook as a self-contained HTML page."""

import json

from autograder.course.assignment import Assignment
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.model.diagnostics import SubmissionCode
from autograder.model.grades import QuestionGrade, StudentGrade, get_provisional_grade
from autograder.model.source import SourceNotebook
from autograder.reporting.feedback import cells, images, typeset_cache
from autograder.reporting.pages import templates

#: The problems that a student can fix by submitting again.
_RESUBMISSION_CODES = {
    SubmissionCode.DIRECTORY_IS_SYMLINK,
    SubmissionCode.NO_FILE,
    SubmissionCode.NO_NOTEBOOK,
    SubmissionCode.UNRELATED_NOTEBOOK,
    SubmissionCode.TOO_LARGE,
    SubmissionCode.TOO_MANY_FILES,
    SubmissionCode.TOO_MANY_NOTEBOOKS,
    SubmissionCode.ZIPS_TOO_DEEP,
    SubmissionCode.EMPTY_FILE,
    SubmissionCode.PDF_FILE,
    SubmissionCode.WEB_PAGE,
    SubmissionCode.ZIP_FILE,
    SubmissionCode.NOT_UNICODE,
    SubmissionCode.INVALID_JSON,
    SubmissionCode.NOT_A_NOTEBOOK,
    SubmissionCode.OLD_NBFORMAT,
    SubmissionCode.NO_CELLS,
    SubmissionCode.CELL_WITHOUT_TEXT,
    SubmissionCode.NOTEBOOK_TOO_LARGE,
    SubmissionCode.NESTED_TOO_DEEP,
    SubmissionCode.TOO_MANY_VALUES,
    SubmissionCode.TOO_MANY_CELLS,
    SubmissionCode.TOO_MUCH_TEXT,
}


def render_feedback_page(
    assignment: Assignment, grade: StudentGrade, notebook: SourceNotebook | None, input_digest: str
) -> bytes:
    """Return the page for `notebook`, or one without cells if that is None.

    Every page shows the scores of the whole assignment, and starts with `input_digest`.
    """
    grade = get_provisional_grade(grade)
    submitted_at = grade.submitted_at
    rendered_cells, image_urls = (
        _render_notebook(assignment, grade, notebook) if notebook else ([], {})
    )
    notebook_name = notebook.name if notebook else ""
    questions = {key: question for question in assignment.questions for key in question.cell_keys}
    notebook_cell_grades = [
        cell_grade
        for cell_grade in grade.cell_grades
        if cell_grade.question.notebook == notebook_name
    ]
    return templates.render_template(
        "feedback/page.html",
        input_digest=input_digest,
        assignment=assignment.name,
        notebook=notebook_name,
        is_multi_notebook=len(assignment.source_notebooks) > 1,
        grade=grade,
        submitted_at=load_deadline_settings(assignment.course).to_local(submitted_at)
        if submitted_at
        else None,
        advice=_select_advice(grade),
        full_grades_with_diagnostics=[
            question_grade
            for question_grade in grade.question_grades
            if _has_full_score_with_diagnostics(question_grade)
        ],
        comments={key: text for key, text in grade.comments.items() if text.strip()},
        questions=questions,
        cells=rendered_cells,
        images=image_urls,
        rendered_keys={(notebook_name, cell.name) for cell in rendered_cells},
        cell_grades={cell_grade.cell.name: cell_grade for cell_grade in notebook_cell_grades},
    )


def _render_notebook(
    assignment: Assignment, grade: StudentGrade, notebook: SourceNotebook
) -> tuple[list[cells.RenderedCell], dict[str, str]]:
    """Return the rendered cells of `notebook`, and URLs of the other submitted images by name."""
    if not (grade.status.is_scored and grade.revision):
        return [], {}
    directory = assignment.course.get_autograded_directory(assignment.name, grade.owner_id)
    solution_outputs = images.select_solution_outputs(assignment, notebook)
    try:
        autograded = json.loads((directory / notebook.file_name).read_bytes())
        with typeset_cache.open_cache(assignment, grade.owner_id, notebook.name) as cache:
            renderer = cells.NotebookRenderer(
                notebook.language, assignment.support_files, directory, cache
            )
            rendered_cells = renderer.render_cells(autograded, solution_outputs)
        return rendered_cells, renderer.embed_unreferenced_images()
    except cells.NOTEBOOK_ERRORS:
        return [], {}  # the scores are still useful without the notebook


def _select_advice(grade: StudentGrade) -> str:
    """Return the key of the advice that `review.html` gives a student without a score."""
    codes = {diagnostic.code for diagnostic in grade.diagnostics}
    if SubmissionCode.SEVERAL_COPIES in codes:
        return "choose"
    return "resubmit" if codes & _RESUBMISSION_CODES else "wait"


def _has_full_score_with_diagnostics(question_grade: QuestionGrade) -> bool:
    """Return whether a full score has a diagnostic to show, such as that a helper was replaced."""
    explained_grades = [
        cell_grade
        for cell_grade in question_grade.cell_grades
        if cell_grade.points and cell_grade.diagnostics and not cell_grade.question.withdrawal
    ]
    is_full = question_grade.score is not None and not question_grade.has_lost_points
    return is_full and any(not cell_grade.has_manual_full_score for cell_grade in explained_grades)
