"""Render the page that `watch` returns for one submission.

Its inputs are the pipeline's result and the policy of tries. It reads neither the gradebook nor a
rendered notebook, so it cannot show a manual grade, a marking scheme or the solution's output.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from markupsafe import Markup

from autograder.grading.pipeline import PipelineResult
from autograder.model.spec import GradingSpec
from autograder.reporting.early import summary
from autograder.reporting.early.visible_checks import collect_visible_checks
from autograder.reporting.messages import early as messages
from autograder.reporting.pages import templates

#: Every early page starts with these bytes, and no final page does.
EARLY_PAGE_PREFIX = b"<!DOCTYPE html><!-- early -->"


@dataclass(frozen=True)
class EarlySections:
    """The parts of a scored submission's page that do not depend on its try."""

    receipt_lines: tuple[str, ...]
    visible_checks_html: str
    #: Shown only on a try.
    scores_html: str
    #: The automatic score and its maximum, for the staff's log.
    score: float
    points: float


@dataclass(frozen=True)
class EarlyNotice:
    """Why a submission has no results."""

    title: str
    lines: Sequence[str]


def render_sections(spec: GradingSpec, pipeline_result: PipelineResult) -> EarlySections:
    """Render the sections for `pipeline_result`, whose status must be a scored one."""
    question_grades = summary.compute_automatic_grades(spec, pipeline_result.result)
    score = summary.sum_scores(question_grades)
    points = sum(question_grade.points for question_grade in question_grades)
    pending_points = sum(
        cell_grade.points
        for question_grade in question_grades
        for cell_grade in question_grade.cell_grades
        if cell_grade.is_pending
    )
    notes = [messages.PENDING_POINTS.format(points=pending_points)] if pending_points else []
    if summary.has_manual_points(spec, question_grades):
        notes.append(messages.MANUALLY_GRADED)
    scores_html = templates.render_template(
        "early/scores.html",
        question_grades=question_grades,
        score=score,
        points=points,
        pending_points=pending_points,
        notes=notes,
    )
    checks = list(collect_visible_checks(spec, pipeline_result))
    return EarlySections(
        receipt_lines=tuple(summary.format_receipt(spec, pipeline_result.result)),
        visible_checks_html=templates.render_template("early/checks.html", checks=checks).decode(),
        scores_html=scores_html.decode(),
        score=score,
        points=points,
    )


def render_early_page(
    assignment_name: str,
    student_id: str,
    submitted_at: datetime | None,
    *,
    notice: EarlyNotice | None = None,
    status_lines: Sequence[str] = (),
    sections_html: Sequence[str] = (),
    warning: str = "",
) -> bytes:
    """Return a self-contained page. `submitted_at` is in the course's time zone.

    `sections_html` holds fields of `EarlySections`. Every other text is escaped.
    """
    return templates.render_template(
        "early/page.html",
        assignment=assignment_name,
        student_id=student_id,
        submitted_at=submitted_at,
        notice=notice,
        status_lines=status_lines,
        sections=map(Markup, sections_html),
        warning=warning,
    )
