"""Time the grading of one class with variants, and of the same assignment with fixed numbers.

python -m tests.benchmark.variants ps1-distances --students 60
"""

import json
import re
import statistics
import tempfile
from pathlib import Path

import click

from autograder.course import variant_file, variant_inlining
from autograder.model.variants import SOLUTION_INDEX
from tests.benchmark import classes
from tests.benchmark.timing import print_figures, time_commands

#: Replaces the import of the variants' functions, so that the same cells run.
FIXED_DISPLAY_FUNCTIONS = """\
from IPython.display import Markdown, display
def show_variant(text):
    display(Markdown(text))
def show_options(question, letters, /, **options):
    show_variant("\\n".join([question, *options.values()]))"""


def remove_variants(course):
    """Rewrite the source of `course` so that every student has the solution's numbers."""
    assignment = course.assignment
    table = assignment.variants

    def format_parameters(match):
        return (
            f"__import__('types').SimpleNamespace(**{table.get_literal(match[1], SOLUTION_INDEX)})"
        )

    for path in assignment.source_directory.glob("*.ipynb"):
        notebook = json.loads(path.read_bytes())
        for cell in notebook["cells"]:
            source = "".join(cell["source"])
            if cell["cell_type"] == "code" and variant_inlining.find_import(source):
                source = source[: source.index("from autograder")] + FIXED_DISPLAY_FUNCTIONS
            cell["source"] = re.sub(
                r"""get_variant\(["']([\w-]+)["']\)""", format_parameters, source
            )
        path.write_text(json.dumps(notebook))
    (assignment.source_directory / variant_file.FILE_NAME).unlink()


@click.command()
@click.argument("assignment")
@click.option("--students", default=60, show_default=True)
@click.option("--repeats", default=3, show_default=True)
def main(assignment, students, repeats):
    """Print the median seconds of `autograder grade --force` for both courses, run in turns."""
    with tempfile.TemporaryDirectory() as directory:
        fixed, varied = (
            classes.create_course(Path(directory, name), assignment) for name in ("fixed", "varied")
        )
        remove_variants(fixed)
        for course in (fixed, varied):
            classes.submit_correct_answers(course, classes.make_student_ids(students))
        command = f"autograder grade {assignment} --force"
        timings = [
            [time_commands(course.root, command) for course in (fixed, varied)]
            for _ in range(repeats)
        ]
    fixed_seconds, varied_seconds = map(statistics.median, zip(*timings, strict=True))
    print_figures(
        f"{assignment}, {students} students",
        fixed_seconds=fixed_seconds,
        variant_seconds=varied_seconds,
        ratio=varied_seconds / fixed_seconds,
    )


if __name__ == "__main__":
    main()
