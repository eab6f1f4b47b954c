"""Time whole commands. docs/performance.md has the method."""

import compileall
import tempfile
from itertools import product
from pathlib import Path

import click

from tests.benchmark import comparison, scaling
from tests.benchmark.timing import (
    TYPICAL_ASSIGNMENT,
    BenchmarkCase,
    print_figures,
    time_commands,
)
from tests.courses import ASSIGNMENT_NAMES, ROOT

LIGHT = "light"
#: For each part: what measures it, on which assignments, and at which sizes of class.
PARTS = {
    "real": (comparison.compare_realistic_class, ASSIGNMENT_NAMES, [40, 300]),
    "right": (comparison.compare_correct_class, ASSIGNMENT_NAMES, [100]),
    "light": (comparison.compare_correct_class, [LIGHT], [100]),
    "endless": (comparison.time_endless_loop, ASSIGNMENT_NAMES, [1]),
    "changes": (comparison.time_regrades, [TYPICAL_ASSIGNMENT], [300]),
    "build": (comparison.time_build, [TYPICAL_ASSIGNMENT], [0]),
    "sandboxes": (scaling.time_sandboxes, [LIGHT, TYPICAL_ASSIGNMENT], [30]),
    "scale": (scaling.measure_scaling, [LIGHT], [30, 300, 3000]),
    "cluster": (scaling.time_cluster, [TYPICAL_ASSIGNMENT], [20]),
    "commands": (scaling.time_graded_class_commands, [TYPICAL_ASSIGNMENT], [30, 300, 3000]),
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--only", multiple=True, type=click.Choice(ASSIGNMENT_NAMES), help="These assignments."
)
@click.option("--count", type=int, help="Submissions in a class.")
@click.option("--peers", default=4, show_default=True, help="How many of them nbgrader grades.")
def main(parts, only, count, peers):
    """Run the named parts, or all. Times are in seconds."""
    for directory in (ROOT / "autograder", Path(click.__file__).parents[1]):
        compileall.compile_dir(directory, quiet=2)
    with tempfile.TemporaryDirectory() as scratch_directory:
        print_figures(
            "--help, best of 5",
            seconds=min(time_commands(scratch_directory, "autograder --help") for _ in range(5)),
        )
        for part in parts or PARTS:
            measure, names, sizes = PARTS[part]
            if only and names != [LIGHT]:
                names = only
            for size, name in product([count] if count else sizes, names):
                measure(
                    BenchmarkCase(
                        Path(scratch_directory, f"{part}-{name}-{size}"), name, size, peers
                    )
                )


if __name__ == "__main__":
    main()
