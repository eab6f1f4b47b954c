"""The desk's tasks that use the LMS's web API. Each returns the final state of its job."""

from collections.abc import Iterable
from dataclasses import asdict

from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.integrations.lms.api import planning, posting, pulling, summary
from autograder.integrations.lms.api.connection import ProgressWrapper, open_connection
from autograder.reporting.messages import lms_api as messages


def run_pull(assignment: Assignment, progress: ProgressWrapper) -> dict[str, object]:
    with open_connection(assignment) as connection:
        result = pulling.pull_submissions(connection, progress=progress)
    lines = list(summary.format_pull_summary(result))
    return _make_state(lines, result.needs_review, result.describe_stop())


def run_push(
    assignment: Assignment,
    progress: ProgressWrapper,
    *,
    auto_only: bool,
    scale: bool | None,
    confirmed_digest: str | None,
) -> dict[str, object]:
    """Return the preview if `confirmed_digest` is None, and otherwise post the changes.

    Raises `UserError` if the changes are no longer those of the confirmed preview.
    """
    with open_connection(assignment) as connection:
        plan = planning.plan_push(connection, auto_only=auto_only, scale=scale, progress=progress)
        preview = summary.make_push_preview(plan)
        if confirmed_digest is None:
            return {"preview": asdict(preview)}
        if confirmed_digest != plan.digest:
            raise UserError(messages.PREVIEW_OUTDATED)
        result = posting.post_plan(connection, plan, progress)
    lines = [*preview.notes, *summary.format_push_summary(result)]
    return _make_state(lines, plan.needs_review or bool(result.failures), result.describe_stop())


def _make_state(lines: Iterable[str], needs_review: bool, error: str) -> dict[str, object]:
    """Return the state for a summary whose last line has the totals, and for any `error`."""
    *notes, totals = lines
    return {
        "result": f"{error} {totals}".strip(),
        "notes": "\n".join(notes),
        "needs_review": needs_review or bool(error),
    }
