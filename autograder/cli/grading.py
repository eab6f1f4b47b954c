"""The commands for a submitted assignment: `grade`, `mark` and `report`."""

import difflib
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

import click

from autograder.cli.program import (
    CommandError,
    add_quiet_log_level,
    jobs_option,
    load_assignments,
    main,
    unconfined_option,
)
from autograder.errors import UserError
lazy from autograder.batch import cluster, coordinator, executors
lazy from autograder.cli import display
lazy from autograder.course.assignment import Assignment
lazy from autograder.course.layout import open_course
lazy from autograder.desk.app import MarkingDesk
lazy from autograder.grades import groups
lazy from autograder.grades.student_grades import sync_grades
lazy from autograder.reporting import feedback
lazy from autograder.reporting.messages import lms
lazy from autograder.reporting.pages.templates import format_count
lazy from autograder.reporting.report import write_class_report
lazy from autograder.storage.database import open_read_only


@main.command()
@click.argument("assignment", required=False)
@click.option(
    "--student",
    "student_ids",
    multiple=True,
    metavar="ID",
    help="Grade only this student. This option can be repeated.",
)
@jobs_option
@click.option("--force", is_flag=True, help="Run every notebook, ignoring cached results.")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Run the notebooks on the Dask cluster at ADDRESS."
)
@unconfined_option
def grade(
    assignment: str | None,
    student_ids: tuple[str, ...],
    jobs: int | None,
    force: bool,
    scheduler: str | None,
    unconfined: bool,
) -> None:
    """Grade the submissions, and write their feedback.

    This reads submitted/, and writes the gradebook, autograded/ and feedback/. Without ASSIGNMENT,
    every assignment is graded. A notebook is run again only if its result could have changed, so
    new text, hints and points are applied without running it. Manual grades and comments are kept.
    """
    if scheduler and not find_spec("distributed"):
        raise UserError("--scheduler needs Dask. Install the kit with its `cluster` extra.")
    submitters_by_assignment = {
        selected: _find_submitters(selected)
        for selected in load_assignments(assignment, unconfined)
    }
    all_submitters = sorted(set().union(*submitters_by_assignment.values()))
    for student_id in student_ids:
        _require_submission(student_id, all_submitters, assignment or "any assignment")
    if not all_submitters and not assignment:
        raise UserError(lms.NO_SUBMISSIONS)

    exit_codes = []
    for selected, submitter_ids in submitters_by_assignment.items():
        selected_ids = sorted(
            submitter_ids.intersection(student_ids) if student_ids else submitter_ids
        )
        if not (selected_ids or assignment):
            continue
        try:
            exit_codes.append(
                _grade_and_print(selected, selected_ids, student_ids, jobs, force, scheduler)
            )
        except UserError as error:
            if assignment:
                raise
            # An error in one assignment does not prevent grading the others.
            click.echo(f"Error: {selected.name}: {error}", err=True)
            exit_codes.append(CommandError.exit_code)
    sys.exit(max(exit_codes))


def _grade_and_print(
    assignment: Assignment,
    student_ids: Sequence[str],
    displayed_ids: Sequence[str],
    jobs: int | None,
    force: bool,
    scheduler: str | None,
) -> int:
    """Grade `student_ids`, print the results, and return the exit code.

    Only the results of `displayed_ids` are printed, or the whole class's if that is empty.
    """
    executor = executors.create_local_executor(jobs)
    if scheduler:
        executor = cluster.create_dask_executor(scheduler, assignment)
    summary = coordinator.grade_assignment(
        assignment, student_ids, force=force, executor=executor, progress=display.track_progress
    )
    return display.print_grading_summary(assignment, summary, student_ids=displayed_ids)


def _find_submitters(assignment: Assignment) -> set[str]:
    with open_read_only(assignment.course) as db:
        return groups.find_students_with_submission(db, assignment)


def _require_submission(
    student_id: str, submitter_ids: Sequence[str], assignment_label: str
) -> None:
    """Raise `UserError`, suggesting similar ids, unless `student_id` is in `submitter_ids`."""
    if student_id in submitter_ids:
        return
    ids_by_casefold = {submitter_id.casefold(): submitter_id for submitter_id in submitter_ids}
    close_matches = difflib.get_close_matches(
        student_id.casefold(), ids_by_casefold, n=3, cutoff=0.4
    )
    nearest = ", ".join(repr(ids_by_casefold[name]) for name in close_matches)
    advice = f" The nearest ids are: {nearest}." if close_matches else " Check the id."
    raise UserError(f"There is no submission of {assignment_label} by {student_id!r}.{advice}")


@main.command()
@click.argument("assignment")
def report(assignment: str) -> None:
    """Write the class report, and print its path.

    This also updates the students' feedback pages, so run it again after manual grading.
    """
    [selected] = load_assignments(assignment)
    grades = sync_grades(selected)
    if page_count := feedback.refresh_pages(selected, grades):
        click.echo(f"Updated {format_count(page_count, 'feedback page')}.", err=True)
    click.echo(write_class_report(selected, grades))


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument(
    "arguments", metavar="[ASSIGNMENT] [SERVER OPTIONS]", nargs=-1, type=click.UNPROCESSED
)
@unconfined_option
def mark(arguments: tuple[str, ...], unconfined: bool) -> None:
    """Open the marking desk in a browser.

    There you can grade written answers with a rubric, inspect groups of failed answers, resolve
    submissions that need review, and release feedback. Other options, such as --port=8890 or
    --no-browser, are passed to Jupyter Server.
    """
    course, options = open_course(Path.cwd()), list(arguments)
    desk_options = [f"--MarkingDesk.unconfined={unconfined}", "--allow-root", "-y"]
    if options and not options[0].startswith("-"):
        name = course.resolve_assignment_name(options.pop(0))
        desk_options.append(f"--MarkingDesk.default_url=/desk/{quote(name, safe='')}")

    server = MarkingDesk.initialize_server([*desk_options, *add_quiet_log_level(options)])  # type: ignore[no-untyped-call]
    if not server.identity_provider.token_generated:  # otherwise Jupyter prints the URL
        click.echo(f"The marking desk is at {server.display_url.split()[0]}")
    click.echo("Ctrl+C stops the desk.")
    server.start()
