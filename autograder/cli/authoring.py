"""The commands for assignment authors: `new`, `build`, `audit` and `gradescope`."""

import sys
from pathlib import Path

import click

from autograder.cli.program import jobs_option, load_assignments, main, unconfined_option
from autograder.errors import UserError
lazy from autograder import files
lazy from autograder.authoring import builder, variant_drawing, worked_solution
lazy from autograder.authoring.audit import runner
lazy from autograder.authoring.scaffolding import PLUG_IN_SNIPPET, create_assignment
lazy from autograder.cli import display
lazy from autograder.course.layout import load_course
lazy from autograder.course.variants import require_drawn_variants
lazy from autograder.integrations.gradescope import bundle
lazy from autograder.model.source import Withdrawal
lazy from autograder.model.variants import normalize_id


@main.command()
@click.argument("assignment")
def new(assignment: str) -> None:
    """Create an assignment from a small working example.

    No file is overwritten.
    """
    course = load_course(Path.cwd())
    notebook_path, reference_path = create_assignment(course, assignment)
    click.echo(f"The questions are in {notebook_path}")
    click.echo(f"The reference for their hidden tests is in {reference_path}")
    click.echo(
        f"Edit both, then run `autograder audit {assignment}` and `autograder build {assignment}`."
    )
    if not course.settings.plugged_in:
        click.echo(
            "nbgrader's own commands can use it once nbgrader_config.py ends with:\n\n"
            + PLUG_IN_SNIPPET
        )


@main.command()
@click.argument("assignment", required=False)
@click.option(
    "--check", is_flag=True, help="Write nothing, and exit with 1 if a build is out of date."
)
@click.option("--force", is_flag=True, help="Build an assignment even if it has not changed.")
@click.option(
    "--redraw", is_flag=True, help="Replace the parameter sets, for a new seed or generator."
)
@unconfined_option
def build(assignment: str | None, check: bool, force: bool, redraw: bool, unconfined: bool) -> None:
    """Generate the release, the solution and the gradebook entry.

    Without ASSIGNMENT, every assignment in source/ is built. The build fails, and leaves the old
    release in place, if the solution loses a point, a blank notebook earns one, or staff material
    would reach students.
    """
    assignments = load_assignments(assignment, unconfined, runs_trusted_code_only=True)

    if redraw and assignment is None:
        raise UserError("--redraw may change students' numbers. Name the assignment to redraw.")
    if check:
        stale_directories = [
            directory
            for selected in assignments
            for directory in builder.find_stale_directories(selected)
        ]
        for directory in stale_directories:
            click.echo(f"{directory} is out of date. Run `autograder build`.")
        sys.exit(bool(stale_directories))
    for selected, points in builder.build_assignments(
        assignments, force=force or redraw, should_redraw=redraw
    ):
        if points is None:
            click.echo(f"{selected.name} is up to date.")
            continue
        click.echo(f"Built {selected.name} ({points:g} points).")
        for name in selected.paired_file_names:
            click.echo(f"  {name} is paired with a notebook, so it is neither read nor released.")


@main.command()
@click.argument("assignment", required=False)
@click.argument("question", required=False)
@click.option(
    "--seeds",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="Try each answer with this many seeds.",
)
@jobs_option
@unconfined_option
def audit(
    assignment: str | None, question: str | None, seeds: int, jobs: int | None, unconfined: bool
) -> None:
    """Check that correct answers pass and incorrect ones fail.

    QUESTION is a number such as 1.2, a title or a grade id. Without it, every question is audited.
    """
    assignments = load_assignments(assignment, unconfined, runs_trusted_code_only=True)

    fault_count = 0
    for selected in assignments:
        audits = runner.audit_assignment(
            variant_drawing.update_variants(selected),
            seeds,
            jobs,
            lambda items, count: display.track_progress(items, count, "Auditing"),
            question,
        )
        fault_count += display.print_audit(selected.name, audits, seeds)
    sys.exit(bool(fault_count))


@main.command()
@click.argument("assignment")
@click.option("--student", required=True, metavar="ID", help="Work on this student's numbers.")
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    metavar="FILE",
    help="Write the notebook to this file, or to this directory if there are several files.",
)
def solution(assignment: str, student: str, output: Path) -> None:
    """Write the worked notebook for one student's numbers.

    The notebook has the student's id and no outputs. It earns full marks if it is submitted.
    """
    [selected] = load_assignments(assignment)
    if not normalize_id(student):
        raise UserError("--student is blank. Give the id that the student types in the notebook.")
    for directory in (
        selected.course.get_source_directory("."),
        selected.course.get_release_directory("."),
    ):
        if output.resolve().is_relative_to(directory.resolve()):
            raise UserError(
                f"Students get the files in {directory}, so nothing was written. "
                "Give --output a path outside it."
            )
    require_drawn_variants(selected.name, selected.source_notebooks, selected.variants)

    solution_files = worked_solution.generate_student_solution(selected, student)
    is_file = len(solution_files) == 1 and not output.is_dir()
    if not is_file and output.suffix == ".ipynb":
        raise UserError(
            f"The solution of {selected.name} has {len(solution_files)} files, so nothing was "
            "written. Give --output a directory."
        )
    for name, contents in solution_files.items():
        path = output if is_file else output / name
        files.write_files(path.parent, {path.name: contents})
        click.echo(f"Wrote {path}.")


@main.command()
@click.argument("assignment")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    metavar="ZIP",
    help="Write the autograder to this file.",
)
@click.option(
    "--tries",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Show scores, hints and examples immediately for a student's first N submissions.",
)
@click.option(
    "--minutes",
    type=click.IntRange(1, 40),
    default=10,
    show_default=True,
    metavar="N",
    help="Give the autograder timeout that is set in Gradescope.",
)
@click.option(
    "--with",
    "extra_packages",
    multiple=True,
    metavar="PACKAGE",
    help="Also install PACKAGE for students to import. This option can be repeated.",
)
def gradescope(
    assignment: str, output: Path, tries: int, minutes: int, extra_packages: tuple[str, ...]
) -> None:
    """Write the autograder zip to upload to Gradescope.

    By default, students immediately see only the results of the visible checks. They see scores,
    hints and examples when you publish the grades.
    """
    [selected] = load_assignments(assignment)

    bundle.write_bundle(
        selected, output, max_tries=tries, timeout_minutes=minutes, extra_packages=extra_packages
    )
    click.echo(f"Wrote {output}. It contains the solutions and the seed, so keep it private.")
    click.echo(
        f"On Gradescope, set Autograder Points to {bundle.sum_automatic_points(selected):g}."
    )
    manual_points = {
        question: points
        for question in selected.questions
        if (points := question.points - sum(test.points for test in question.tests))
        and question.withdrawal is not Withdrawal.DROPPED
    }
    if manual_points:
        click.echo("Enable manual grading, and add these to the outline:")
    for question, points in manual_points.items():
        advice = ": withdrawn, so give everyone these points" if question.withdrawal else ""
        click.echo(f"  {question.label} ({points:g} points){advice}")
