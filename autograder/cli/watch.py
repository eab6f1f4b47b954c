"""The `watch` command, which returns early feedback as submissions arrive."""

from datetime import datetime
from functools import partial

import click

from autograder.cli.program import jobs_option, load_assignments, main, unconfined_option
lazy from autograder.batch.watch.loop import Watcher, WatchOptions
lazy from autograder.batch.watch.transport import Transport
lazy from autograder.course.assignment import Assignment
lazy from autograder.integrations.lms.api.settings import is_site_configured
lazy from autograder.integrations.lms.watch_transport import LmsTransport
lazy from autograder.integrations.nbgrader.exchange_transport import ExchangeTransport
lazy from autograder.reporting.plain_text import escape_control_characters


@main.command()
@click.argument("assignment")
@click.option(
    "--tries",
    "max_tries",
    required=True,
    type=click.IntRange(0),
    metavar="N",
    help="Show scores, hints and examples on each student's first N submissions.",
)
@click.option("--once", is_flag=True, help="Answer what has arrived and exit, as cron needs.")
@click.option(
    "--via",
    type=click.Choice(["exchange", "lms"]),
    help="Where students submit. The default is lms if c.LmsSite is set, and otherwise exchange.",
)
@click.option(
    "--interval",
    "poll_seconds",
    type=click.FloatRange(0.1, 3600),
    metavar="SECONDS",
    help="The polling interval. The default is 0.2 for the exchange, and 30 for an LMS.",
)
@jobs_option
@unconfined_option
def watch(
    assignment: str,
    max_tries: int,
    once: bool,
    via: str | None,
    poll_seconds: float | None,
    jobs: int | None,
    unconfined: bool,
) -> None:
    """Grade submissions as they arrive, and return early feedback.

    A student's later submissions get only the visible checks. No grade is posted or released. A
    submission that cannot be read, or on which the grader fails, uses no try.
    """
    watcher = Watcher(
        lambda: load_assignments(assignment, unconfined)[0],
        partial(_create_transport, via=via),
        WatchOptions(max_tries, jobs, poll_seconds),
        _print_log_line,
    )
    if once:
        watcher.run_once()
    else:
        watcher.run_forever()


def _create_transport(assignment: Assignment, via: str | None) -> Transport:
    is_lms = via == "lms" if via else is_site_configured(assignment.course)
    return LmsTransport(assignment) if is_lms else ExchangeTransport(assignment)


def _print_log_line(line: str) -> None:
    click.echo(f"{datetime.now():%Y-%m-%d %H:%M:%S}  {escape_control_characters(line)}")
