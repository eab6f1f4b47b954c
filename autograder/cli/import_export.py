"""The commands that exchange files with an LMS: `import` and `export`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from autograder.cli.program import load_assignments, main
from autograder.errors import UserError
from autograder.reporting.plain_text import escape_control_characters
lazy from autograder import files
lazy from autograder.integrations.lms import exporting, importing, summary, systems
lazy from autograder.integrations.lms.feedback_zip import write_feedback_zip
lazy from autograder.reporting.feedback import release_pages
lazy from autograder.reporting.messages.lms import FEEDBACK_NEEDS_ASSIGNMENT

_OUTPUT_FILE_TYPE = click.Path(dir_okay=False, path_type=Path)


class _ExportFormatChoice(click.Choice[str]):
    """Offers "csv" and each LMS with a grade sheet. The LMS modules are imported on first use."""

    def __init__(self) -> None:
        self.case_sensitive = False

    @property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        return ["csv", *sorted(lms.title.lower() for lms in systems.list_sheet_systems())]


@main.command()
@click.argument("assignment", required=False)
@click.option(
    "--format",
    "format_name",
    type=_ExportFormatChoice(),
    help="Write this format. The default is the format of --roster, or else csv.",
)
@click.option(
    "--roster",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Fill in this grade sheet, which was exported from the LMS.",
)
@click.option(
    "--output",
    type=_OUTPUT_FILE_TYPE,
    help="Write to this .csv or .xlsx file instead of standard output.",
)
@click.option("--auto-only", is_flag=True, help="Export only the automatic scores.")
@click.option(
    "--column",
    "columns",
    metavar="TITLE",
    multiple=True,
    help="Write the grades to the sheet's column TITLE. When exporting every assignment, "
    "repeat this option as ASSIGNMENT=TITLE.",
)
@click.option(
    "--scale/--no-scale", default=None, help="Scale the grades to the sheet's maximum points."
)
@click.option(
    "--feedback",
    type=_OUTPUT_FILE_TYPE,
    metavar="ZIP",
    help="Also write the feedback pages to ZIP, for upload to the LMS.",
)
def export(
    assignment: str | None,
    format_name: str | None,
    roster: Path | None,
    output: Path | None,
    auto_only: bool,
    columns: tuple[str, ...],
    scale: bool | None,
    feedback: Path | None,
) -> None:
    """Export the grades as a table, or into an LMS grade sheet.

    Without ASSIGNMENT, every assignment is exported: to one table, or to the sheet's columns that
    are named after the assignments.
    """
    if feedback and not assignment:
        raise UserError(FEEDBACK_NEEDS_ASSIGNMENT)
    assignments = load_assignments(assignment)
    request = exporting.parse_export_request(roster, format_name, auto_only, columns, scale, output)
    if assignment:
        export_data = exporting.collect_export_data(assignments[0], request.roster)
        result = exporting.export_assignment(assignments[0], export_data, request)
    else:
        result = exporting.export_term(assignments, request)
    _write_output(output, result.contents)
    lines = summary.format_export_summary(result, is_term=not assignment)
    if feedback:
        with release_pages(assignments[0], export_data.student_grades) as selection:
            withheld_ids = {grade.student_id for grade in selection.withheld}
            feedback_zip = write_feedback_zip(
                assignments[0], export_data.student_grades, feedback, withheld_ids
            )
        lines.extend(summary.describe_feedback_zip(feedback_zip))
        lines.extend(selection.describe_withheld())
    for line in lines:
        click.echo(escape_control_characters(line), err=True)
    sys.exit(1 if result.needs_review else 0)


def _write_output(output: Path | None, contents: bytes) -> None:
    """Write `contents` to `output`, or to stdout if None. A regular file is replaced atomically."""
    if output and (output.is_file() or not output.exists()):
        files.replace_file(output.resolve(), contents)
    else:
        with click.open_file(output or "-", "wb") as stream:
            stream.write(contents)


@main.command("import")
@click.argument("assignment")
@click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--roster",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read the students from this LMS grade sheet or class list, in CSV or .xlsx format.",
)
@click.option(
    "--groups", metavar="COLUMN", help="Read each student's group from this roster column."
)
@click.option("--force", is_flag=True, help="Let an older submission replace a newer one.")
def import_(
    assignment: str, path: Path | None, roster: Path | None, groups: str | None, force: bool
) -> None:
    """Import an LMS download into submitted/.

    PATH is a zip from the LMS or Gradescope, that zip unpacked, or a directory of files named
    <student>.ipynb. Without PATH, only the roster is imported.
    """
    if not path and not roster:
        raise click.UsageError("Give the download as PATH, or --roster FILE, or both.")
    if groups and not roster:
        raise click.UsageError("--groups names a column of the --roster. Give --roster FILE too.")
    [selected] = load_assignments(assignment)
    result = importing.import_submissions(selected, path, roster, groups, force=force)
    for line in summary.format_import_summary(result):
        click.echo(escape_control_characters(line))
    sys.exit(1 if result.needs_review else 0)
