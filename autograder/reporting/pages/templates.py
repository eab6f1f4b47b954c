"""The Jinja environment and its filters. Every value that is not `Markup` is escaped."""

import re
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from autograder.model.result import SubmissionStatus
from autograder.reporting import check_scores, plain_text
from autograder.reporting.messages import formatting
lazy from autograder.reporting.feedback import typesetting  # slow to import, and often not needed

#: The class of `base.css` that colours each status.
_STATUS_CLASSES = {
    SubmissionStatus.GRADED: "good",
    SubmissionStatus.REPAIRED: "note",
    SubmissionStatus.REVIEW: "wait",
    SubmissionStatus.ERROR: "bad",
    SubmissionStatus.MISSING: "soft",
}


def format_number(value: float) -> str:
    """Format `value` with at most two decimals and a typographic minus sign."""
    return f"{round(value, 2) or 0:.10g}".replace("-", "−")


def format_odds(probability: float) -> str:
    """Format `probability` with two significant digits, such as "1 in 2,400" or "60%"."""
    if probability > 0.1:
        return f"{probability:.0%}"
    if probability < 1e-6:
        return "under 1 in a million"
    return f"1 in {float(f'{1 / probability:.2g}'):,.0f}"


def render_inline_code(text: str) -> Markup:
    """Escape `text`, and turn the spans between backticks into `<code>` elements."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def render_marker_comment(text: str) -> Markup:
    """Render a marker's Markdown. The wrapper keeps the import of `typesetting` lazy."""
    return typesetting.render_comment(text)


def format_count(count: float, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`, such as "2 points"."""
    return f"{format_number(count)} {noun}{'' if abs(count) == 1 else 's'}"


ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
ENVIRONMENT.filters.update(
    number=format_number,
    odds=format_odds,
    pluralise=format_count,
    local_time=formatting.format_local_time,
    inline_code=render_inline_code,
    comment=render_marker_comment,
    status_class=lambda status: _STATUS_CLASSES[status],
    check_scores=check_scores.score_named_checks,
    counterexamples=check_scores.collect_counterexamples,
    withdrawal_notes=formatting.format_withdrawals,
    redact_paths=plain_text.redact_paths,
    diagnostic=lambda diagnostic: render_inline_code(formatting.format_diagnostic(diagnostic)),
    submission_diagnostic=lambda diagnostic: render_inline_code(
        formatting.format_submission_diagnostic(diagnostic)
    ),
)


def render_template(template: str, **context: object) -> bytes:
    """Render `template`, a path relative to this package's parent, to UTF-8."""
    # JSON can hold half of a surrogate pair, which UTF-8 cannot.
    return ENVIRONMENT.get_template(template).render(context).encode(errors="replace")
