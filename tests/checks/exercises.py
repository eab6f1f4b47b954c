"""Build small courses with grader-side tests from a reference module and a table of exercises."""

from contextlib import contextmanager

from tests.courses import format_hidden_region, make_answer_cell, make_locked_cell, make_test_cell

SETUP_CELL = make_locked_cell("setup", "import numpy as np")
_IMPORTS = (
    "import numpy as np",
    "from autograder import Value, check, check_answer, check_property, check_source, reference",
    "from autograder import mistake, require",
    "ref = reference('solved')",
)


def build_exercise(name, points, solution, *hidden_lines):
    """Return the answer cell `name`, and a test cell whose hidden region is `hidden_lines`."""
    return [
        make_answer_cell(name, f"### BEGIN SOLUTION\n{solution.strip()}\n### END SOLUTION"),
        make_test_cell(f"{name}-hidden", points, format_hidden_region(*_IMPORTS, *hidden_lines)),
    ]


@contextmanager
def start_course(start_grader, cells, reference_source, config=""):
    """Yield a function that grades the solutions with some replaced, and returns cells by name."""

    def write_reference(course):
        course.write_file("solutions/reference/solved.py", reference_source)

    with start_grader([SETUP_CELL, *cells], config, write_reference) as grader:
        assert not grader.validation.failed_tests, grader.validation.diagnostics
        solutions = grader.spec.source_notebooks[0].solutions

        def grade_answers(**answers):
            cells = grader(solutions | answers).cells
            return {
                cell.cell.removesuffix("-hidden"): cell
                for cell in cells
                if cell.cell.endswith("-hidden")
            }

        yield grade_answers


def get_scores(cells):
    return {name: cell.score for name, cell in cells.items()}
