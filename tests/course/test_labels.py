"""Labels derived from markers, and text files that are paired with a notebook."""

import json

import pytest

from autograder.authoring import release
from autograder.course.spec import build_grading_spec
from autograder.errors import UserError
from autograder.model.digest import compute_digest
from autograder.model.source import CellRole
from tests.courses import (
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    format_hidden_region,
    format_solution_function,
    make_cell,
    make_locked_cell,
    make_markdown_cell,
    make_test_cell,
)

DOUBLE = make_cell(format_solution_function("double(x)", "return 2 * x"))
SQUARE = make_cell(format_solution_function("square(x)", "return x * x"))
SCHEME = "=== BEGIN MARK SCHEME ===\nBoth for the factor.\n=== END MARK SCHEME ==="
MARKER_CELLS = [
    make_cell("### READ ONLY\n### NAME: setup\nimport math"),
    make_markdown_cell("### 1 Double (? points)"),
    DOUBLE,
    make_cell("### VISIBLE TEST\nassert double(2) == 4"),
    make_cell("### POINTS: 2\n" + format_hidden_region("assert double(7919) == 15838")),
    make_markdown_cell("### 2 Square (? points)"),
    SQUARE,
    make_cell("### VISIBLE TEST\n### POINTS: 0.5\nassert square(3) == double(4) + 1"),
    make_cell("### POINTS: 2.5\n" + format_hidden_region("assert square(7907) == 62520649")),
    make_markdown_cell("### 3 Why (? points, written)"),
    make_markdown_cell(f"=== NAME: why ===\n=== POINTS: 1 ===\nThe factor grows too.\n{SCHEME}"),
]


def load_labels(course, cells):
    course.write_source(cells)
    [notebook] = course.assignment.source_notebooks
    return [(cell.name, cell.role, cell.points) for cell in notebook.cells if cell.name]


@pytest.mark.slow
def test_nbgrader_releases_and_grades_notebook_with_only_markers(in_kernel_course):
    assert load_labels(in_kernel_course, MARKER_CELLS) == [
        ("setup", CellRole.LOCKED, 0),
        ("double", CellRole.ANSWER, 0),
        ("double-visible", CellRole.TEST, 0),
        ("double-hidden", CellRole.TEST, 2),
        ("square", CellRole.ANSWER, 0),
        ("square-visible", CellRole.TEST, 0.5),
        ("square-hidden", CellRole.TEST, 2.5),
        ("why", CellRole.WRITTEN, 1),
    ]
    source = (in_kernel_course.root / "source/hw/hw.ipynb").read_bytes()
    in_kernel_course.write_config("c.Autograder.question_timeouts = {'square': 9}")
    in_kernel_course.run_program("nbgrader", "generate_assignment", "hw")
    released = (in_kernel_course.root / "release/hw/hw.ipynb").read_text()
    for quote in ("Double (2 points)", "Square (3 points)", "Why (1 point, written)"):
        assert quote in released
    for secret in ("POINTS", "NAME", "VISIBLE", "7919", "factor", "2 * x", "autograder_place"):
        assert secret not in released
    in_kernel_course.submit(s1=IN_KERNEL_ANSWERS | {"square": "def square(x):\n    return 9"})
    in_kernel_course.run_program("nbgrader", "autograde", "hw")
    assert sum(score or 0 for score in in_kernel_course.get_cell_scores().values()) == 2.5
    assert (in_kernel_course.root / "source/hw/hw.ipynb").read_bytes() == source


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("import os\nLIMIT = 3\n" + format_solution_function("f(x)", "return x"), "f"),
        ("### BEGIN SOLUTION\ndef helper(): ...\n### END SOLUTION\nbest = helper()", "best"),
        ("best = None\n### BEGIN SOLUTION\nscores = [1]\nbest = 0\n### END SOLUTION", "best"),
        ("### BEGIN SOLUTION\nbest = 0\n### END SOLUTION", "best"),
        (
            "class Mean:\n    def fit(self):\n        ### BEGIN SOLUTION\n        ### END SOLUTION",
            "Mean",
        ),
        ("### NAME: both\n### BEGIN SOLUTION\na = b = 0\n### END SOLUTION", "both"),
    ],
)
def test_grade_id_is_inferred_from_released_stub(in_kernel_course, source, name):
    assert load_labels(in_kernel_course, [make_cell(source)]) == [(name, CellRole.ANSWER, 0)]


def test_test_cell_is_named_after_the_answer_it_uses(in_kernel_course):
    tests = [
        make_cell("### POINTS: 1\n" + format_hidden_region(f"assert {name}(1)"))
        for name in ("double", "square")
    ]
    names = [name for name, *_ in load_labels(in_kernel_course, [DOUBLE, SQUARE, *tests])]
    assert names[2:] == ["double-hidden", "square-hidden"]


@pytest.mark.parametrize(
    ("invalid_cell", "reason"),
    [
        (make_cell(format_hidden_region("assert 1")), "needs a line such as `### POINTS: 4`"),
        (make_cell("### POINTS: many\n" + format_hidden_region("assert 1")), "not 'many'"),
        (make_cell("### POINTS: -1\n" + format_hidden_region("assert 1")), "not '-1'"),
        (
            make_cell("### POINTS: 1\n### POINTS: 2\n" + format_hidden_region("1")),
            "two POINTS lines",
        ),
        (make_cell("### POINTS: 2\nassert double(1)"), "no marker that says what it is"),
        (make_cell("### NAME: a b\n" + format_solution_function("f()", "pass")), "letters, digits"),
        (
            make_cell(format_solution_function("f()", "pass") + "\n" + format_hidden_region("1")),
            "Split the cell",
        ),
        (make_cell("### BEGIN SOLUTION\na = b = 0\n### END SOLUTION"), "`### NAME: its_name`"),
        (DOUBLE, "called double too"),
        (make_markdown_cell(f"=== POINTS: 1 ===\n{SCHEME}"), "`=== NAME: its_name ===`"),
        (make_markdown_cell(f"=== NAME: why ===\n{SCHEME}"), "`=== POINTS: 4 ===`"),
        (make_markdown_cell("=== NAME: why ===\n=== POINTS: 1 ===\nThe answer."), "no marker"),
        (make_markdown_cell(format_hidden_region("1")), "must be a code cell"),
        (make_locked_cell("given", format_hidden_region("1")), "non-grade cell"),
        (make_test_cell("no spaces", 1, "assert 1"), "does not match"),
        (make_cell("### POINTS: 1\n### BEGIN HIDDEN TESTS\nassert 1"), "No end hidden"),
    ],
)
def test_invalid_marker_error_names_cell_question_and_cause(in_kernel_course, invalid_cell, reason):
    with pytest.raises(
        UserError, match=r'hw.ipynb, cell 3 \(.*\), under "1 Double"'
    ) as exception_info:
        load_labels(
            in_kernel_course,
            [
                make_markdown_cell("### 1 Double"),
                DOUBLE,
                invalid_cell,
                make_markdown_cell("The end."),
            ],
        )
    assert reason in str(exception_info.value)


def test_directives_are_ignored_in_valid_nbgrader_notebook(in_kernel_course):
    comments = [
        make_markdown_cell("### NAME: ______"),
        make_cell("### READ ONLY\nx = 1"),
        make_cell("### POINTS: 9"),
    ]
    assert load_labels(in_kernel_course, [*comments, *IN_KERNEL_CELLS]) == load_labels(
        in_kernel_course, IN_KERNEL_CELLS
    )
    in_kernel_course.write_config("c.ClearSolutions.enforce_metadata = False")
    assert load_labels(in_kernel_course, [DOUBLE]) == []


def test_directive_that_contradicts_toolbar_label_blocks_release(in_kernel_course):
    test = make_test_cell(
        "mine", 3, "### POINTS: 2\n" + format_hidden_region("assert double(1) == 2")
    )
    assert load_labels(in_kernel_course, [DOUBLE, test])[1] == ("mine", CellRole.TEST, 3)
    with pytest.raises(UserError, match=r"cell 2 \(mine\).*says 2, but its nbgrader label says 3"):
        release.generate_release_files(in_kernel_course.assignment)


PAIRED_TEXT = "\n\n".join(cell["source"] for cell in IN_KERNEL_CELLS if cell["cell_type"] == "code")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hw.py", PAIRED_TEXT),
        ("scripts/hw.pct.py", PAIRED_TEXT),
        ("text/renamed.Rmd", f"```{{python}}\n{PAIRED_TEXT}\n```"),
        ("hw.qmd", "---\njupytext:\n  formats: ipynb,qmd\n---\nAn early draft."),
        ("md/hw.md", "```python\n### BEGIN SOLUTION\nan_early_draft = 1\n```"),
    ],
)
def test_paired_file_is_excluded_from_release_and_kernels(in_kernel_course, name, text):
    in_kernel_course.write_file(f"source/hw/{name}", text)
    in_kernel_course.write_file("source/hw/models/hw.py", "import math\n# %%\nBASE = 10")
    assert set(release.generate_release_files(in_kernel_course.assignment)) == {
        "hw.ipynb",
        "models/hw.py",
    }
    assert set(build_grading_spec(in_kernel_course.assignment).support_files) == {"models/hw.py"}


def test_format1_digest_covers_paired_file(in_kernel_course):
    in_kernel_course.write_source([make_cell("x = 1")])
    paired_path = in_kernel_course.write_file("source/hw/hw.py", "# jupytext:\nx = 1")
    serialized_cells = json.dumps([[["hw", "code", "x = 1", None, None]], ["python3"]])
    assert in_kernel_course.assignment.paired_file_names == ["hw.py"]
    assert in_kernel_course.assignment.format1_digest == compute_digest(
        {"hw.py": paired_path.read_bytes()}, serialized_cells, compute_digest({}), []
    )
