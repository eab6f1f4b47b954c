"""Points quoted in Markdown. The two questions here are worth 2 and 3 points."""

import pytest

from autograder.authoring.release import find_point_mismatches
from tests.courses import IN_KERNEL_CELLS, make_markdown_cell


def write_source_with_prompts(course, first, second="", title="# Arithmetic"):
    course.write_source(
        [
            make_markdown_cell(title),
            make_markdown_cell(first),
            *IN_KERNEL_CELLS[3:5],
            make_markdown_cell(second),
            *IN_KERNEL_CELLS[6:8],
        ]
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("## A (2 points)", "## B [3 pts]"),
        ("## Both (5 points)\n### A: 2 marks", "### B (3 points, hard)"),
        ("## Both\nTwo functions (5 points).", ""),
        ("## Both\n**Double (2 points).** Write it.", "**Square (3 points).**"),
        ("## A\n- Zero (0.5 points)\n- The rest (1.5 points)", "## B"),
        ("## Both\n1. Double (2 points)\n2. Square (3 points)", ""),
        ("## A\nTake a training set (20 points), or 30 points (3 points each).", ""),
        ("## A\n`f(8 points)`\n```\n# (? points)\n```", ""),
        ("## On paper (10 points)\n## A", ""),
    ],
)
def test_quote_that_matches_a_total_is_accepted(in_kernel_course, first, second):
    write_source_with_prompts(in_kernel_course, first, second)
    assert not list(find_point_mismatches(in_kernel_course.assignment))


@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [
        ("## A (8 points)", "## B", '"8 points", but the cells give 2'),
        ("## A (3 points)", "## B (3 points)", '"3 points", but the cells give 2'),
        ("## Both (2 points)\n### A", "### B", '"2 points", but the cells give 5'),
        ("A - 8 pts\n---", "## B", '"8 pts", but the cells give 2'),
        (
            "## A (2 points)\nThis one (8 points) is easy.",
            "## B",
            '"8 points", but the cells give 2',
        ),
        ("## A\nDouble (5 points).", "Square (3 points).", '"5 points", but the cells give 2'),
        ("## A\nThis question is worth 1 point.", "## B", '"1 point", but the cells give 2'),
        ("## Nothing (? points)\n## A", "", '"? points" cannot be filled in'),
    ],
)
def test_incorrect_quote_is_reported_with_location(in_kernel_course, first, second, problem):
    write_source_with_prompts(in_kernel_course, first, second)
    [message] = find_point_mismatches(in_kernel_course.assignment)
    assert message.startswith("hw.ipynb, cell 2 ")
    assert problem in message


def test_placeholder_is_filled_in(in_kernel_course):
    write_source_with_prompts(
        in_kernel_course,
        "## Both (? pts)\nDouble (? points).",
        "Square (? marks).",
        "# All (? points)",
    )
    texts = [cell["source"] for cell in in_kernel_course.fill_notebook({})["cells"]]
    assert texts[:2] == ["# All (5 points)", "## Both (5 pts)\nDouble (2 points)."]
    assert texts[4] == "Square (3 marks)."


@pytest.mark.slow
def test_incorrect_quote_blocks_build(in_kernel_course):
    write_source_with_prompts(in_kernel_course, "## A (8 points)")
    assert "its points do not agree" in in_kernel_course.run_cli("build", exit_code=2).stderr
    assert not (in_kernel_course.root / "release").exists()
