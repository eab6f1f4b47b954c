"""A course that is generated from a dict of parameters, each of which an instructor might edit."""

from tests.courses import (
    format_grader_side_test,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_markdown_cell,
    make_test_cell,
    make_written_cell,
)

#: The values of each parameter. An edit changes one parameter to another of its values.
PARAMETERS = {
    "prompt": ["Why does it grow?", "Why does it grow so fast?"],
    "comment": ["", "  # shared by all questions"],
    "hint": ["The offset is missing.", "Add the offset."],
    "grader_side_points": [4, 6],
    "in_kernel_points": [2, 3, 6],
    "solution": ["return 2 * x", "return x + x"],
    "broken_solution": [False, True],
    "setup": ["ignore", "raise"],
    "registered_case": [1.0, 0.0],
    "support_file": [2, 7],
    "outside_file": [0, 1],
    "linked_file": [0, 1],
    "dotfile": [0, 1],
    "optional_file": [None, 1],
    "listed_files": [1, 2],
    "lazy_file": [0, 1],
    "readable_file": [6, 7],
    "seed": [1, 2, 3],
    "timeout": [20, 21],
}
#: Editing these must run no notebook of a student who answered every question.
FREE_PARAMETERS = ("prompt", "comment", "hint", "grader_side_points")

REFERENCE = """
import functools, os
from pathlib import Path
from autograder import Value, mistake

HERE = Path(__file__).parent
DATA = HERE.parents[1] / "data"
AT_IMPORT = int((DATA / "outside.txt").read_text())
CASES = []

def register(generator):
    CASES.append(generator)
    return generator

@register
def registered():
    return ({registered_case},)

@functools.cache
def read_lazily():
    return int((DATA / "lazy.txt").read_text())

def get_tolerance():
    optional = DATA / "optional.txt"
    return (
        AT_IMPORT
        + int((HERE / "linked" / "offset.txt").read_text())
        + int((HERE / ".offset").read_text())
        + (int(optional.read_text()) if optional.exists() else 0)
        + len(os.listdir(DATA / "listed"))
    )

def shift(x):
    return x + 1

@mistake(shift, "{hint}")
def unshifted(x):
    return x

def one(x):
    return 1.0

def registered_cases(rng):
    return [generator() for generator in CASES]

def cases(rng):
    return [(rng.uniform(1, 9),) for _ in range(3)]

def make_guess_key():
    return {{str(index): Value(0, atol=get_tolerance() + 0.5) for index in range(8)}}

def make_fact_key(fact):
    return Value(5, atol=10 * read_lazily() if fact == 1 else 0)
"""
#: Each unit of the reference's tolerance accepts one more of these.
GUESSES = {str(index): index for index in range(8)}
SUBMISSIONS = {
    "complete": {
        "shift": "def shift(x):\n    return x",
        # It underflows at x = 0, which raises after `np.seterr(all="raise")`.
        "one": "def one(x):\n    return float(1 + 0 * np.exp(-1000 * (1 - x)))",
        "guesses": f"guesses = {GUESSES}",
        "fact": "fact = 1",
        "double": "def double(x):\n    return x + x",
        "why": "It is multiplied.",
    },
    # The reference has memoised its lazy file when this is graded. The written answer is blank.
    "partial": {
        "shift": "def shift(x):\n    return x + 1 if x < 7 else 0",
        "fact": "fact = 1",
        "double": "def double(x):\n    return 7",
    },
}


def make_solution(source):
    return f"### BEGIN SOLUTION\n{source}\n### END SOLUTION"


def draw_parameters(rng):
    drawn = {name: rng.choice(values) for name, values in PARAMETERS.items()}
    return drawn | {"broken_solution": False}


def write_source(course, shared_directory, parameters):
    """Write the course. `shared_directory` lies outside it, and students' code may read it."""
    readable_path = shared_directory / "expected.txt"
    cells = [
        make_cell(f"import numpy as np{parameters['comment']}"),
        make_cell(f"old = np.seterr(all={parameters['setup']!r})"),
        make_answer_cell(
            "shift",
            format_solution_function("shift(x)", f"return x + {1 + parameters['broken_solution']}"),
        ),
        make_test_cell(
            "shift-hidden",
            parameters["grader_side_points"],
            format_grader_side_test("check(shift, against=ref.shift, on=ref.cases)"),
        ),
        make_answer_cell("one", format_solution_function("one(x)", "return 1.0")),
        make_test_cell(
            "one-hidden",
            2,
            format_grader_side_test("check(one, against=ref.one, on=ref.registered_cases)"),
        ),
        make_answer_cell("guesses", make_solution(f"guesses = {dict.fromkeys(GUESSES, 0)}")),
        make_test_cell(
            "guesses-hidden",
            8,
            format_grader_side_test("check_answer(guesses, ref.make_guess_key())"),
        ),
        make_answer_cell("fact", make_solution("fact = 5")),
        make_test_cell(
            "fact-hidden", 1, format_grader_side_test("check_answer(fact, ref.make_fact_key(fact))")
        ),
        make_answer_cell("double", format_solution_function("double(x)", parameters["solution"])),
        make_test_cell("double-test", parameters["in_kernel_points"], "assert double(1) == 2\n3"),
        make_test_cell("support-test", 1, "assert double(1) <= int(open('limit.txt').read())"),
        make_test_cell(
            "readable-test", 1, f"assert double(3) <= int(open('{readable_path}').read())"
        ),
        make_markdown_cell(parameters["prompt"]),
        make_written_cell("why", 2, "It doubles."),
    ]
    course.write_source(cells)
    course.write_config(
        f"c.Execute.timeout = {parameters['timeout']}\n"
        f"c.Autograder.readable = ['{shared_directory}']\n"
    )
    course.write_file("solutions/reference/sums.py", REFERENCE.format_map(parameters))
    files = {
        ".autograder/seed": parameters["seed"],
        "source/hw/limit.txt": parameters["support_file"],
        "data/outside.txt": parameters["outside_file"],
        "data/lazy.txt": parameters["lazy_file"],
        "data/optional.txt": parameters["optional_file"],
        "data/listed/first": "",
        "data/listed/second": "" if parameters["listed_files"] == 2 else None,
        "elsewhere/offset.txt": parameters["linked_file"],
        "solutions/reference/.offset": parameters["dotfile"],
        readable_path: parameters["readable_file"],
    }
    for path, value in files.items():
        (course.root / path).unlink(missing_ok=True)
        if value is not None:
            course.write_file(path, str(value))
    link = course.root / "solutions/reference/linked"
    if not link.is_symlink():
        link.symlink_to("../../elsewhere")
