"""`autograder build`: what it writes, what it rejects, and when it is skipped."""

import json

import pytest

from autograder.authoring import builder
from autograder.authoring.release import write_release
from autograder.errors import UserError
from tests.courses import (
    GRADER_SIDE_CELLS,
    IN_KERNEL_CELLS,
    REFERENCE,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_locked_cell,
    make_markdown_cell,
    make_notebook,
    make_test_cell,
    make_written_cell,
)

LONG_SOLUTION = "return sum(value for value in range(x + 1) if value == x) * 2"


def replace_cell(index, new_cells):
    return [*IN_KERNEL_CELLS[:index], *new_cells, *IN_KERNEL_CELLS[index + 1 :]]


#: Sources that fail only when they are run, by the expected message.
FAILING_SOURCES = {
    "solution does not earn": replace_cell(
        3, [make_answer_cell("double", format_solution_function("double(x)", "return 4"))]
    ),
    "blank notebook earns": [*IN_KERNEL_CELLS, make_test_cell("free", 1, "assert True")],
}
#: Sources that are rejected before any kernel starts, by the expected message.
INVALID_SOURCES = {
    "never opened": replace_cell(
        4,
        [
            make_test_cell(
                "t", 2, "### BEGIN HIDEN TESTS\nassert double(5) == 10\n### END HIDDEN TESTS"
            )
        ],
    ),
    "misspelt": replace_cell(
        4,
        [
            make_test_cell(
                "t", 2, "### Begin hidden test\nassert double(5) == 10\n### End hidden test"
            )
        ],
    ),
    "No end hidden tests": replace_cell(
        4, [make_test_cell("t", 2, "### BEGIN HIDDEN TESTS\nassert double(5) == 10")]
    ),
    "non-solution cell": [
        *IN_KERNEL_CELLS,
        make_locked_cell("given", format_solution_function("f()", "pass")),
    ],
    "non-grade cell": [
        *IN_KERNEL_CELLS,
        make_locked_cell(
            "given", "=== BEGIN MARK SCHEME ===\nAll or nothing.\n=== END MARK SCHEME ==="
        ),
    ],
    "cannot be inferred": [
        *IN_KERNEL_CELLS,
        make_markdown_cell("=== BEGIN MARK SCHEME ===\nAll or nothing.\n=== END MARK SCHEME ==="),
    ],
    "imports the grader": [
        *IN_KERNEL_CELLS,
        make_test_cell("t", 0, "from autograder import check"),
    ],
    "repeats the solution": replace_cell(
        3,
        [
            make_answer_cell("double", format_solution_function("double(x)", LONG_SOLUTION)),
            make_markdown_cell(f"Try `{LONG_SOLUTION}`"),
        ],
    ),
    "Duplicate grade id": [*IN_KERNEL_CELLS, IN_KERNEL_CELLS[4]],
}


@pytest.mark.parametrize(
    "reason",
    [*INVALID_SOURCES, *(pytest.param(key, marks=pytest.mark.slow) for key in FAILING_SOURCES)],
)
def test_invalid_source_is_rejected_and_old_release_is_kept(in_kernel_course, reason):
    old_release = in_kernel_course.write_file("release/hw/hw.ipynb", "as released")
    in_kernel_course.write_source((INVALID_SOURCES | FAILING_SOURCES)[reason])
    with pytest.raises(UserError, match=reason):
        builder.build_assignment(in_kernel_course.assignment)
    assert old_release.read_text() == "as released"
    assert not (in_kernel_course.root / "solution").exists()


def test_support_file_that_repeats_a_non_ascii_solution_is_rejected(in_kernel_course):
    solution = "The variance is σ² divided by the number of points, so it falls as they are added."
    in_kernel_course.write_source([*IN_KERNEL_CELLS[:-1], make_written_cell("why", 2, solution)])
    in_kernel_course.write_file("source/hw/notes.txt", solution)
    with pytest.raises(UserError, match=r"notes\.txt repeats the solution"):
        builder.build_assignment(in_kernel_course.assignment)


@pytest.mark.parametrize(
    ("name", "text"),
    [("solutions.py", "x = 1"), ("hw.ipynb.bak", "{}"), ("notes.txt", "# BEGIN SOLUTION\n4")],
)
def test_staff_file_in_source_directory_is_rejected(in_kernel_course, name, text):
    in_kernel_course.write_file(f"source/hw/{name}", text)
    with pytest.raises(UserError, match=name):
        builder.build_assignment(in_kernel_course.assignment)
    assert not (in_kernel_course.root / "release").exists()


@pytest.mark.slow
def test_nbgrader_generate_assignment_runs_release_checks(in_kernel_course):
    in_kernel_course.write_file("source/hw/solutions.py", "x = 1")
    process = in_kernel_course.run_program("nbgrader", "generate_assignment", "hw", exit_code=1)
    assert "solutions.py" in process.stderr
    assert not (in_kernel_course.root / "release").exists()


@pytest.mark.slow
def test_build_releases_no_secret_and_detects_stale_output(grader_side_course):
    scheme = "Signs.\n=== BEGIN MARK SCHEME ===\nTwo for signs.\n=== END MARK SCHEME ==="
    written_cell = make_written_cell("why", 2, scheme) | {
        "attachments": {"proof.png": {"image/png": "c2VjcmV0"}}
    }
    cells = [
        *GRADER_SIDE_CELLS[:-1],
        written_cell,
        make_cell("print(1, flush=True)\nprint(2, flush=True)"),
        make_cell("length(np.array([6.0, 8.0])).item()"),
    ]
    grader_side_course.write_source(cells)
    grader_side_course.write_file("source/hw/data.csv", "1,2")
    assert len(list(builder.find_stale_directories(grader_side_course.assignment))) == 2
    builder.build_assignment(grader_side_course.assignment)
    assert not list(builder.find_stale_directories(grader_side_course.assignment))

    release = (grader_side_course.root / "release/hw/hw.ipynb").read_text()
    solution = (grader_side_course.root / "solution/hw/hw.ipynb").read_text()
    for secret in ("ref.", "Two for signs", "BEGIN", "END "):
        assert secret not in release + solution
    for secret in ("np.sum(values**2)", "Signs.", "c2VjcmV0"):
        assert secret not in release
    assert "np.sum(values**2)" in solution
    *_, print_cell, value_cell = json.loads(solution)["cells"]
    assert [output["text"] for output in print_cell["outputs"]] == [["1\n", "2\n"]]
    assert value_cell["outputs"][0]["data"]["text/plain"] == ["10.0"]
    assert (grader_side_course.root / "release/hw/data.csv").read_text() == "1,2"
    with grader_side_course.open_gradebook() as gradebook:
        assert gradebook.find_assignment("hw").max_score == 12

    cells[3] = make_answer_cell(
        "total", format_solution_function("total(values)", "return values @ values")
    )
    grader_side_course.write_source(cells)
    assert (
        "solution/hw is out of date"
        in grader_side_course.run_cli("build", "--check", exit_code=1).stdout
    )


@pytest.mark.parametrize(
    ("added_cell", "reference", "expected"),
    [
        (
            make_cell("print(lenght)"),
            "",
            "cell 12 (`print(lenght)`), under \"2 Length\": NameError: name 'lenght' is not",
        ),
        (make_markdown_cell(""), "import nowhere", "No module named 'nowhere'"),
        (make_markdown_cell(""), "def length(values):\n    return 1 / 0", "ZeroDivisionError"),
    ],
    ids=["provided cell", "import", "reference"],
)
@pytest.mark.slow
def test_error_names_source_cell_question_and_cause(
    grader_side_course, added_cell, reference, expected
):
    grader_side_course.write_source(
        [
            *GRADER_SIDE_CELLS[:6],
            make_markdown_cell("## 2 Length"),
            *GRADER_SIDE_CELLS[6:10],
            added_cell,
        ]
    )
    grader_side_course.write_file(
        "header.ipynb",
        make_notebook([make_markdown_cell("The course's header.") | {"id": "header"}]),
    )
    grader_side_course.write_config("c.IncludeHeaderFooter.header = 'header.ipynb'")
    grader_side_course.write_file("solutions/reference/sums.py", f"{REFERENCE}\n{reference}")
    with pytest.raises(UserError) as exception_info:
        builder.build_assignment(grader_side_course.assignment)
    assert str(exception_info.value).count(expected) == 1
    if reference:
        assert 'hw.ipynb, cell 11 (length-hidden), under "2 Length"' in str(exception_info.value)


@pytest.mark.slow
def test_second_build_skips_unchanged_assignments(in_kernel_course):
    in_kernel_course.write_file("source/other/other.ipynb", make_notebook(IN_KERNEL_CELLS))
    assert in_kernel_course.run_cli("build").stdout.count("Built") == 2
    assert in_kernel_course.run_cli("build").stdout.count("is up to date") == 2
    in_kernel_course.write_file("source/other/data.csv", "1,2")
    assert in_kernel_course.run_cli("build").stdout.startswith("hw is up to date.\nBuilt other")
    (in_kernel_course.root / "release/hw/hw.ipynb").unlink()
    assert not builder.is_build_current(in_kernel_course.assignment)
    assert in_kernel_course.run_cli("build", "other", "--force").stdout.startswith("Built other")


@pytest.mark.parametrize(
    ("path", "contents", "is_current"),
    [
        ("solutions/reference/unused.py", "changed = True", True),
        ("solutions/reference/sums.py", f"{REFERENCE}changed = True", False),
        ("solutions/reference/sums.csv", "1,2", False),
        (".autograder/hw.built", "0123abcd", False),
    ],
    ids=["unused module", "used module", "new file", "stamp of an earlier version"],
)
@pytest.mark.slow
def test_build_stamp_covers_only_used_reference_files(
    grader_side_course, path, contents, is_current
):
    grader_side_course.write_file("solutions/reference/unused.py", "")
    assignment = grader_side_course.assignment
    write_release(assignment, {})
    builder.write_build_stamp(assignment)
    grader_side_course.write_file(path, contents)
    assert builder.is_build_current(grader_side_course.assignment) == is_current
