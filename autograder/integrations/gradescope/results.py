"""Render a graded submission as Gradescope's `results.json`, and as log lines for staff."""

from collections.abc import Iterator, Sequence
from typing import Any

from autograder.grading.pipeline import PipelineResult
from autograder.model.diagnostics import SubmissionDiagnostic
from autograder.model.grades import QuestionGrade
from autograder.model.result import SubmissionResult
from autograder.model.spec import GradingSpec
from autograder.reporting.early import summary
from autograder.reporting.early.tries import TryDecision
from autograder.reporting.early.visible_checks import VisibleCheck, collect_visible_checks
from autograder.reporting.messages import early as early_messages
from autograder.reporting.messages import formatting
from autograder.reporting.messages import gradescope as messages
from autograder.reporting.pages import templates

type Json = dict[str, Any]


def render_scored_results(
    spec: GradingSpec, pipeline_result: PipelineResult, max_tries: int, try_number: int | None
) -> Json:
    """Return `results.json` for a submission that has scores.

    The scores are visible at once if `try_number` is known and at most `max_tries`, and otherwise
    after the grades are published.
    """
    decision = TryDecision(try_number, max_tries)
    question_grades = summary.compute_automatic_grades(spec, pipeline_result.result)
    visibility = "visible" if decision.shows_scores else "after_published"
    lines = [*summary.format_receipt(spec, pipeline_result.result), *decision.format_lines()]
    if summary.has_manual_points(spec, question_grades):
        lines.append(early_messages.MANUALLY_GRADED)
    return _render_results(
        score=summary.sum_scores(question_grades),
        lines=lines,
        tests=[
            *map(_render_visible_test, collect_visible_checks(spec, pipeline_result)),
            *(
                _render_scored_test(question_grade) | {"visibility": visibility}
                for question_grade in question_grades
            ),
        ],
    )


def render_unreadable_results(diagnostics: Sequence[SubmissionDiagnostic]) -> Json:
    """Return `results.json` for a submission with no single readable notebook."""
    return _render_not_graded(summary.format_student_diagnostics(diagnostics))


def render_timeout_results(timeout_minutes: int) -> Json:
    """Return `results.json` for a submission that exceeded `timeout_minutes`."""
    return _render_not_graded([messages.TIMED_OUT.format(minutes=timeout_minutes)])


def format_staff_log(spec: GradingSpec, submission_result: SubmissionResult) -> Iterator[str]:
    """Yield each submission diagnostic, then the diagnostics of each test that needs review."""
    yield from map(formatting.format_submission_diagnostic, submission_result.diagnostics)
    for question_grade in summary.compute_automatic_grades(spec, submission_result):
        for cell_grade in question_grade.cell_grades:
            if cell_grade.is_pending:
                reason = formatting.format_diagnostics(
                    (*cell_grade.diagnostics, *cell_grade.staff_diagnostics)
                )
                title = messages.NEEDS_REVIEW.format(question=question_grade.question.label)
                yield f"{title}. {reason}"


def _render_not_graded(reasons: Sequence[str]) -> Json:
    """Return results whose score of 0 is labelled a placeholder, as Gradescope requires a score."""
    test = {"name": messages.NOT_GRADED, "status": "failed", "output": "\n".join(reasons)}
    lines = [f"{messages.NOT_GRADED}. {messages.ZERO_IS_PLACEHOLDER}", *reasons]
    return _render_results(0, lines, [test | {"visibility": "visible"}])


def _render_results(score: float, lines: Sequence[str], tests: list[Json]) -> Json:
    """Return the top-level object. Output is plain text, since it includes students' file names."""
    return {
        "score": round(score, 6),
        "output": "\n".join(lines),
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "stdout_visibility": "hidden",
        "tests": tests,
    }


def _render_visible_test(check: VisibleCheck) -> Json:
    """Return a test that has a status but no score, and is visible at once."""
    return {
        "name": messages.VISIBLE_CHECK.format(question=check.question.label),
        "status": "failed" if check.failure else "passed",
        "output": check.output,
        "visibility": "visible",
    }


def _render_scored_test(question_grade: QuestionGrade) -> Json:
    """Return a test with the feedback page's remarks. One that needs review has no score."""
    macros: Any = templates.ENVIRONMENT.get_template("feedback/macros.html").module
    fields = {
        "output": str(macros.render_feedback(list(question_grade.cell_grades))).strip(),
        "output_format": "html",
    }
    label = question_grade.question.label
    if question_grade.score is not None:
        return {
            "name": label,
            "score": round(question_grade.score, 6),
            "max_score": question_grade.points,
            **fields,
        }
    pending_points = sum(
        cell_grade.points for cell_grade in question_grade.cell_grades if cell_grade.is_pending
    )
    fields["output"] += f"<p>{early_messages.PENDING_POINTS.format(points=pending_points)}</p>"
    if other_points := question_grade.points - pending_points:
        earned = sum(cell_grade.score or 0.0 for cell_grade in question_grade.cell_grades)
        fields["output"] += (
            f"<p>{messages.OTHER_TESTS.format(earned=earned, points=other_points)}</p>"
        )
    return {"name": messages.NEEDS_REVIEW.format(question=label), "status": "failed", **fields}
