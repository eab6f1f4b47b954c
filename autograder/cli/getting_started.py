"""The commands for a first try: `demo`, `init` and `lab`."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from autograder.cli.program import add_quiet_log_level, main, unconfined_option
from autograder.course.lms_token import get_token_variables
from autograder.errors import UserError
lazy from autograder import files
lazy from autograder.authoring import scaffolding
lazy from autograder.authoring.demo import SubmissionSampler
lazy from autograder.batch import coordinator
lazy from autograder.cli import display
lazy from autograder.course import layout
lazy from autograder.course.assignment import Assignment
lazy from autograder.course.layout import open_course
lazy from autograder.integrations.nbgrader.plugin import (
    LAB_ROOT_VARIABLE,
    get_lab_exchange_settings,
)
lazy from autograder.model.result import SubmissionStatus
lazy from autograder.reporting import report

_DIRECTORY_TYPE = click.Path(file_okay=False, resolve_path=True, path_type=Path)

LAB_INSTRUCTIONS = """\
JupyterLab is starting, with an exchange of its own. Begin in its Nbgrader menu:

  1. Instructor  Formgrader: scroll down to an assignment, Generate, then Release.
  2. Student     Assignment List: Fetch, answer the notebook, save, Validate, Submit.
  3. TA          Formgrader: Collect. Then put /desk in place of /lab in the address, for the
                 marking desk: Grade the class, Mark, Release feedback.
  4. Student     Assignment List: Fetch Feedback.

What you collect goes into this course's gradebook, under your user name.
`jupyter server list` shows the address, and Ctrl+C stops the server.
"""


@main.command()
@click.argument("directory", metavar="[DIR]", type=_DIRECTORY_TYPE, required=False)
@unconfined_option
def demo(directory: Path | None, unconfined: bool) -> None:
    """Grade a synthetic class in a new course.

    DIR must be new or empty. Without it, a temporary directory is used.
    """
    if directory and directory.exists() and any(directory.iterdir()):
        raise UserError(f"{directory} is not empty. Give a new or empty directory, or omit DIR.")
    directory = directory or Path(tempfile.mkdtemp(prefix="autograder-demo-"))

    scaffolding.initialize_course(directory, should_keep_variants=True)
    (directory / ".gitignore").write_text("*\n")
    course = open_course(directory)
    course.settings.unconfined |= unconfined
    course.runs_trusted_code_only = True
    report_paths = []
    for name in course.list_assignments():
        assignment = Assignment(course, name)
        for student_id, submission_files in SubmissionSampler(assignment).sample_class():
            files.write_files(course.get_submitted_directory(name, student_id), submission_files)
        summary = coordinator.grade_assignment(
            assignment, course.list_students(name), progress=display.track_progress
        )
        # Passing the ids omits the similarity diagnostics, which nearly every student would have.
        display.print_grading_summary(
            assignment, summary, student_ids=[grade.student_id for grade in summary.grades]
        )
        if any(grade.status is SubmissionStatus.ERROR for grade in summary.grades):
            raise UserError("The grader failed. The Notes column above gives the cause.")
        report_paths.append(report.write_class_report(assignment, summary.grades))
        click.echo(f"Its report: {report_paths[-1].as_uri()}")
    click.echo(
        f"\nThe course is in {directory}. Each class report links to the students' feedback:"
    )
    for path in report_paths:
        click.echo(f"  {path.as_uri()}")
    click.echo("The answers are derived from the solutions, so many submissions are similar.")
    program = (
        "autograder"
        if shutil.which("autograder")
        else f"{shlex.quote(sys.executable)} -m autograder"
    )
    click.echo(
        "\nTo mark its written answers, open the marking desk:\n"
        f"  cd {shlex.quote(str(directory))} && {program} mark"
    )


@main.command()
@click.argument("directory", metavar="DIR", type=_DIRECTORY_TYPE)
def init(directory: Path) -> None:
    """Create a course in DIR with the five bundled assignments.

    No file is overwritten.
    """
    click.echo("\n".join(scaffolding.initialize_course(directory)))


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("options", metavar="[JUPYTERLAB OPTIONS]", nargs=-1, type=click.UNPROCESSED)
def lab(options: tuple[str, ...]) -> None:
    """Open JupyterLab with a local exchange, to try every role.

    Release an assignment in the formgrader, then fetch it from the Assignment List into tryout/.
    The course's real exchange is not used, but the submissions that you collect are stored in its
    gradebook, under your user name.
    """
    root = open_course(Path.cwd()).root
    os.environ[LAB_ROOT_VARIABLE] = str(root)
    course = open_course(Path.cwd())  # reloaded, as the server will see it
    if not course.settings.plugged_in or not course.coursedir.course_id:
        raise UserError(
            "nbgrader_config.py must set c.CourseDirectory.course_id and call plug_in(c)."
        )
    lab_settings = get_lab_exchange_settings(root)
    if conflicts := list(_find_conflicting_settings(course.config, lab_settings)):
        raise UserError(
            f"The course's real exchange would be used, because of {', '.join(conflicts)}. Make "
            "plug_in(c) the last line of nbgrader_config.py, or try things out in a new course "
            "from `autograder init DIR`."
        )
    exchange = layout.ensure_state_directory(course) / "exchange"
    exchange.mkdir(exist_ok=True)
    exchange.chmod(0o777)  # nbgrader warns otherwise; the parent directory is private
    # The Assignment List reads its config from the directory that it fetches into.
    student_config = b"from autograder import plug_in\n\nplug_in(get_config())\n"
    files.write_files(
        Path(lab_settings["assignment_dir"]),
        {"nbgrader_config.py": student_config, ".gitignore": b"*\n"},
    )
    click.echo(LAB_INSTRUCTIONS)
    server_options = ["--allow-root", "--ServerApp.jpserver_extensions=autograder.desk=True"]
    os.environ.update(get_token_variables())  # the desk removes it again, in the new program
    os.execv(
        sys.executable,
        [sys.executable, "-m", "jupyterlab", *server_options, *add_quiet_log_level(list(options))],
    )


def _find_conflicting_settings(
    config: Mapping[str, Any], lab_settings: Mapping[str, str]
) -> Iterator[str]:
    """Yield the names of the settings in `config` that would override `lab_settings`.

    Those are a value set after `plug_in(c)`, a setting for one exchange action, or an
    `ExchangeFactory` setting.
    """
    for section, settings in config.items():
        if not section.startswith("Exchange"):
            continue
        for name, value in settings.items():
            if section == "ExchangeFactory" or (
                name in lab_settings and lab_settings[name] != value
            ):
                yield f"c.{section}.{name}"
