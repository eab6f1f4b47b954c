"""The commands that use an LMS's web API: `pull` and `push`."""

import sys
from collections.abc import Iterable
from functools import partial

import click

from autograder.cli.program import load_assignments, main
from autograder.reporting.plain_text import escape_control_characters
lazy from autograder.cli.display import track_progress
lazy from autograder.integrations.lms.api import planning, posting, pulling, summary
lazy from autograder.integrations.lms.api.connection import open_connection
lazy from autograder.reporting.messages import lms_api as messages


@main.command()
@click.argument("assignment")
@click.option(
    "--force",
    is_flag=True,
    help="Download every submission again, and let it replace a later import.",
)
def pull(assignment: str, force: bool) -> None:
    """Download new submissions from Canvas or Moodle.

    The roster, groups, due dates and excusals are updated too. The course is c.LmsSite.course_url,
    and the token comes from AUTOGRADER_LMS_TOKEN or the keyring.
    """
    [selected] = load_assignments(assignment)
    with open_connection(selected) as connection:
        progress = partial(track_progress, label="Pulling")
        result = pulling.pull_submissions(connection, force=force, progress=progress)
    _print_lines(summary.format_pull_summary(result))
    result.raise_if_stopped()
    sys.exit(1 if result.needs_review else 0)


@main.command()
@click.argument("assignment")
@click.option("--yes", "-y", "is_confirmed", is_flag=True, help="Post without asking.")
@click.option("--auto-only", is_flag=True, help="Post only the automatic scores.")
@click.option(
    "--scale/--no-scale", default=None, help="Scale the grades to the LMS's maximum points."
)
def push(assignment: str, is_confirmed: bool, auto_only: bool, scale: bool | None) -> None:
    """Post grades and feedback to Canvas or Moodle.

    The changes are shown first, and are read back after they are posted. A grade that someone has
    changed in the LMS is never replaced.
    """
    [selected] = load_assignments(assignment)
    with open_connection(selected) as connection:
        progress = partial(track_progress, label="Comparing")
        plan = planning.plan_push(connection, auto_only=auto_only, scale=scale, progress=progress)
        preview = summary.make_push_preview(plan)
        _print_lines([preview.heading, *_format_table(preview), *preview.notes])
        if not plan.changes:
            sys.exit(1 if plan.needs_review else 0)
        if not (is_confirmed or _ask_for_confirmation(preview.question)):
            click.echo(messages.NOT_CONFIRMED)
            sys.exit(1)
        result = posting.post_plan(connection, plan, partial(track_progress, label="Posting"))
    _print_lines(summary.format_push_summary(result))
    result.raise_if_stopped()
    sys.exit(1 if plan.needs_review or result.failures else 0)


def _ask_for_confirmation(question: str) -> bool:
    """Return the user's answer to `question`; False if standard input has ended."""
    try:
        return click.confirm(question)
    except click.Abort:
        click.echo()
        return False


def _format_table(preview: summary.PushPreview) -> list[str]:
    """Return the rows of `preview` in aligned columns, which are never truncated."""
    if not preview.rows:
        return []
    rows = [preview.column_titles, *preview.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [f"  {'  '.join(map(str.ljust, row, widths, strict=True))}".rstrip() for row in rows]


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(escape_control_characters(line))
