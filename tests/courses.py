"""Small courses for tests and benchmarks, and the real commands to run on them."""

import csv
import io
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests import commands
from tests.execution import machines

ROOT = Path(__file__).resolve().parents[1]
ASSIGNMENT_NAMES = sorted(path.name for path in (ROOT / "source").iterdir() if path.is_dir())
SCRIPTS = Path(sys.executable).parent
#: Runs the command that follows on a simulated machine where no sandbox is available.
NO_SANDBOX_COMMAND_PREFIX = (
    *("/usr/bin/unshare", "-Ur", "sh", "-c"),
    *('echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"),
    *(sys.executable, machines.__file__, ",".join(machines.LANDLOCK)),
)
PLUG_IN = "from autograder import plug_in\nplug_in(c)\n"


def make_cell(source, cell_type="code", name=None, **nbgrader_metadata):
    cell = {"cell_type": cell_type, "source": textwrap.dedent(source).strip("\n"), "metadata": {}}
    if cell_type == "code":
        cell |= {"outputs": [], "execution_count": None}
    if name:
        flags = {"grade": False, "solution": False, "locked": False, "task": False}
        cell["metadata"]["nbgrader"] = (
            {"grade_id": name, "schema_version": 3} | flags | nbgrader_metadata
        )
    return cell


def make_markdown_cell(source):
    return make_cell(source, "markdown")


def make_locked_cell(name, source):
    return make_cell(source, name=name, locked=True)


def make_answer_cell(name, source):
    return make_cell(source, name=name, solution=True)


def make_test_cell(name, points, source):
    return make_cell(source, name=name, grade=True, locked=True, points=points)


def make_written_cell(name, points, source):
    return make_cell(source, "markdown", name, grade=True, solution=True, points=points)


def format_solution_function(signature, body):
    return f"def {signature}:\n    ### BEGIN SOLUTION\n    {body}\n    ### END SOLUTION"


def format_hidden_region(*lines):
    return "\n".join(["### BEGIN HIDDEN TESTS", *lines, "### END HIDDEN TESTS"])


def format_grader_side_test(*lines):
    imports = "from autograder import check, check_answer, check_property, reference"
    return "# Hidden checks run here.\n" + format_hidden_region(
        imports, "ref = reference('sums')", *lines
    )


def make_notebook(cells, kernel="python3", language="python"):
    identified_cells = [
        {"id": "id-" + c["metadata"].get("nbgrader", {}).get("grade_id", f"given-{n}")} | c
        for n, c in enumerate(cells)
    ]
    kernelspec = {"name": kernel, "display_name": kernel, "language": language}
    return {
        "cells": identified_cells,
        "metadata": {"kernelspec": kernelspec},
        "nbformat": 4,
        "nbformat_minor": 5,
    }


#: An ordinary nbgrader assignment: 5 automatic points and 2 written ones.
IN_KERNEL_CELLS = [
    make_markdown_cell("# Arithmetic\n\nTwo functions and one explanation."),
    make_locked_cell("setup", "import math\nBASE = 10"),
    make_markdown_cell("Write `double(x)`, which returns twice its argument."),
    make_answer_cell("double", format_solution_function("double(x)", "return 2 * x")),
    make_test_cell(
        "double-test",
        2,
        "assert double(2) == 4\n" + format_hidden_region("assert double(7919) == 15838"),
    ),
    make_markdown_cell("Write `square(x)`, which multiplies its argument by itself."),
    make_answer_cell("square", format_solution_function("square(x)", "return x * x")),
    make_test_cell(
        "square-test",
        3,
        "assert square(3) == 9\n" + format_hidden_region("assert square(7907) == 62520649"),
    ),
    make_markdown_cell("Why does a square grow faster than a double?"),
    make_written_cell(
        "why",
        2,
        "The factor grows too.\n=== BEGIN MARK SCHEME ===\n"
        "Both points for the growing factor.\n=== END MARK SCHEME ===",
    ),
]
IN_KERNEL_ANSWERS = {
    "double": "def double(x):\n    return x + x",
    "square": "def square(x):\n    return x**2",
}

#: An assignment with grader-side tests: 4 + 4 + 2 automatic points and 2 written ones.
GRADER_SIDE_CELLS = [
    make_markdown_cell("# Sums\n\nTwo functions, two choices and one explanation."),
    make_locked_cell("setup", "import numpy as np"),
    make_markdown_cell("Write `total(values)`, the sum of the squares."),
    make_answer_cell(
        "total", format_solution_function("total(values)", "return np.sum(values**2)")
    ),
    make_test_cell(
        "total-visible", 0, "np.testing.assert_allclose(total(np.array([1.0, 2.0])), 5)"
    ),
    make_test_cell(
        "total-hidden", 4, format_grader_side_test("check(total, against=ref.total, on=ref.cases)")
    ),
    make_markdown_cell("Write `length(values)`, the root of that sum."),
    make_answer_cell(
        "length", format_solution_function("length(values)", "return np.sqrt(total(values))")
    ),
    make_test_cell(
        "length-visible", 0, "np.testing.assert_allclose(length(np.array([3.0, 4.0])), 5)"
    ),
    make_test_cell(
        "length-hidden",
        4,
        format_grader_side_test("check(length, against=ref.length, on=ref.cases)"),
    ),
    make_markdown_cell("Is a length ever negative? What is the length of (6, 8)?"),
    make_answer_cell(
        "facts", "### BEGIN SOLUTION\nfacts = {'negative': 'no', 'length': 10}\n### END SOLUTION"
    ),
    make_test_cell("facts-hidden", 2, format_grader_side_test("check_answer(facts, ref.FACTS)")),
    make_markdown_cell("Why are the values squared?"),
    make_written_cell("why", 2, "So that signs cannot cancel."),
]
GRADER_SIDE_ANSWERS = {
    "total": "def total(values):\n    return sum(v * v for v in values)",
    "length": "def length(values):\n    return total(values) ** 0.5",
    "facts": "facts = {'Length': 10.0, 'negative': ['No']}",
}
REFERENCE = """
import math
from autograder import Choice, Value, alternative, mistake

FACTS = {"negative": Choice("no", wrong={"yes": "A root is never negative."}), "length": Value(10)}

def total(values):
    return float(values @ values)

def length(values):
    return math.sqrt(total(values))

def cases(rng):
    return [(rng.uniform(100, 200, size=n) * (-1) ** n,) for n in (2, 5, 9)]

@mistake(total, "The values are added without being squared.")
def unsquared(values):
    return abs(values).sum()

@mistake(length, "The root is missing.")
def no_root(values):
    return total(values)

@alternative(length)
def by_hypot(values):
    return math.hypot(*values)
"""


def _get_environment():
    """Return this process's environment, with the virtual environment removed from PATH."""
    return os.environ | {"PATH": "/usr/bin:/bin"}


def _assert_exit_code(process, exit_code):
    assert "Traceback (most recent call last)" not in process.stderr, process.stderr
    assert exit_code in (None, process.returncode), process.stdout + process.stderr
    return process


@dataclass
class SampleCourse:
    """A course directory with one assignment, and the commands to run on it."""

    root: Path
    name: str = "hw"

    @classmethod
    def create(cls, root, cells=IN_KERNEL_CELLS, config=""):
        """Write a course in `root` whose notebook has `cells`, with the extra settings `config`."""
        course = cls(root)
        course.write_source(cells)
        course.write_config(config)
        if any("import check" in c["source"] for c in cells):
            course.write_file("solutions/reference/sums.py", REFERENCE)
        return course

    def write_file(self, path, contents):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        contents = json.dumps(contents) if isinstance(contents, dict) else contents
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    def write_source(self, cells, **kernel):
        self.write_file(f"source/{self.name}/{self.name}.ipynb", make_notebook(cells, **kernel))

    def write_config(self, lines=""):
        header = 'c = get_config()\nc.CourseDirectory.course_id = "test"\n'
        self.write_file("nbgrader_config.py", header + PLUG_IN + textwrap.dedent(lines))

    @property
    def assignment(self):
        from autograder.course.assignment import Assignment
        from autograder.course.layout import open_course

        return Assignment(open_course(self.root), self.name)

    def fill_notebook(self, answers):
        """The released notebook with these answers, as a dict."""
        return json.loads(self.assignment.source_notebooks[0].fill_answers(answers))

    def submit(self, **students):
        """Submit for each student: answers by grade id, or a whole notebook as a dict or bytes."""
        [source_notebook] = self.assignment.source_notebooks
        for student, submission in students.items():
            is_notebook = isinstance(submission, bytes) or "cells" in submission
            path = f"submitted/{student}/{self.name}/{self.name}.ipynb"
            self.write_file(
                path, submission if is_notebook else source_notebook.fill_answers(submission)
            )

    def run_program(self, program, *arguments, exit_code=0, cwd=None, env=None):
        """Run an installed `program`, and assert `exit_code` unless it is None."""
        process = subprocess.run(
            [SCRIPTS / program, *map(str, arguments)],
            cwd=cwd or self.root,
            env=_get_environment() | (env or {}),
            capture_output=True,
            text=True,
            timeout=commands.TIMEOUT_SECONDS,
        )
        return _assert_exit_code(process, exit_code)

    def run_cli(self, *arguments, exit_code=0, cwd=None, env=None):
        """Run `autograder`, and assert `exit_code` unless it is None.

        With `env` it starts a new interpreter, since Python reads some variables only at start-up.
        """
        if env:
            return self.run_program("autograder", *arguments, exit_code=exit_code, cwd=cwd, env=env)
        process = commands.run_forked_cli(
            list(map(str, arguments)), cwd or self.root, _get_environment()
        )
        return _assert_exit_code(process, exit_code)

    def grade(self, *arguments, **options):
        """Run `autograder grade` with one job, unless `arguments` ask for more."""
        return self.run_cli("grade", self.name, "--jobs", 1, *arguments, **options)

    def export_grades(self):
        """The default export, as a row for each student."""
        text = self.run_cli("export", self.name, exit_code=None).stdout.lstrip("\ufeff")
        return {row["student_id"]: row for row in csv.DictReader(io.StringIO(text))}

    def open_gradebook(self):
        from nbgrader.api import Gradebook

        return Gradebook(f"sqlite:///{self.root}/gradebook.db")

    def get_cell_scores(self):
        """Every automatic score, as nbgrader's own API reads it."""
        with self.open_gradebook() as gradebook:
            return {
                (submission.student_id, notebook.name, grade.name): grade.auto_score
                for submission in gradebook.assignment_submissions(self.name)
                for notebook in submission.notebooks
                for grade in notebook.grades
            }

    def set_manual_grade(self, student_id, name, score, comment=None):
        """Store a manual score and comment as the formgrader does."""
        with self.open_gradebook() as gradebook:
            grade = gradebook.find_grade(name, self.name, self.name, student_id)
            grade.manual_score, grade.needs_manual_grade = score, False
            if comment:
                gradebook.find_comment(
                    name, self.name, self.name, student_id
                ).manual_comment = comment
            gradebook.db.commit()

    def read_feedback(self, student_id):
        return (self.root / "feedback" / student_id / self.name / f"{self.name}.html").read_text()
