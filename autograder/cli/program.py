"""The `autograder` command group, its exit codes, and the options that commands share."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from autograder.errors import UserError, require_supported_platform
from autograder.logs import log_to_stderr
from autograder.startup import configure_interpreter
lazy from autograder.course.assignment import Assignment
lazy from autograder.course.layout import open_course

#: The order of the commands in `--help`, which is the order of use in a term.
COMMAND_ORDER = (
    "demo",
    "init",
    "lab",
    "new",
    "build",
    "audit",
    "solution",
    "gradescope",
    "import",
    "pull",
    "watch",
    "grade",
    "mark",
    "report",
    "export",
    "push",
)


class CommandError(click.ClickException):
    """Makes click print the message and exit with code 2."""

    exit_code = 2


class CommandGroup(click.Group):
    """Lists commands in `COMMAND_ORDER`, and reports expected errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command. Exit with 2 on `UserError` or `OSError`, and with 130 on Ctrl+C."""
        try:
            return super().invoke(ctx)
        except (UserError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise CommandError(str(error)) from error
        except KeyboardInterrupt:
            click.echo(
                "\nStopped. Finished results are saved. Run the command again to continue.",
                err=True,
            )
            sys.exit(130)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self.commands, key=COMMAND_ORDER.index)


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ml-exercise-kit")
def main() -> None:
    """Build, grade and return nbgrader assignments. Run commands in the course directory.

    \b
    Exit codes:
      0  The command succeeded.
      1  The command finished, but a submission needs review or a check failed.
      2  The command failed. Its message gives the cause.
    """
    require_supported_platform()
    log_to_stderr()
    configure_interpreter()


def load_assignments(
    raw_name: str | None, unconfined: bool = False, *, runs_trusted_code_only: bool = False
) -> list[Assignment]:
    """Return the assignment `raw_name` of the course in the working directory, or all if None.

    `unconfined` disables the sandbox. `runs_trusted_code_only` declares that the command runs no
    student code. Raise `UserError` if there is no such course or assignment.
    """
    course = open_course(Path.cwd())
    course.settings.unconfined |= unconfined
    course.runs_trusted_code_only = runs_trusted_code_only
    return [
        Assignment(course, name) for name in ([raw_name] if raw_name else course.list_assignments())
    ]


unconfined_option = click.option(
    "--unconfined",
    is_flag=True,
    help="Run notebooks with your own permissions, on a system that supports no sandbox.",
)
jobs_option = click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 512),
    metavar="N",
    help="Run N notebooks in parallel. By default, the CPU count and any memory quota set N.",
)


def add_quiet_log_level(options: list[str]) -> list[str]:
    """Return the Jupyter `options` with a WARN log level, unless they already set a level."""
    if re.search("log[-_]level|--debug", " ".join(options)):
        return options
    return ["--ServerApp.log_level=WARN", *options]
