"""The instant checks replace their import in a release."""

import ast
import json
from pathlib import Path

import pytest

from autograder import instant_checks
from autograder.analysis import parsing
from autograder.cache.fingerprint import compute_fingerprint
from autograder.course import inlining
from autograder.errors import UserError
from tests.courses import (
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    make_locked_cell,
    make_markdown_cell,
    make_test_cell,
)

IMPORT = "from autograder.instant_checks import (\n    expect_call,\n    passed,\n)"
VISIBLE_TEST = make_test_cell("square-visible", 1, "expect_call(square, 3, gives=9)\npassed()")


def test_inlined_code_is_valid_python_3_9_and_short_enough_to_parse():
    for path in Path(instant_checks.__file__).parent.glob("*.py"):
        ast.parse(path.read_text(), feature_version=(3, 9))
    inlined = inlining.inline_checks(IMPORT, json.dumps({"cells": ["x" * 150] * 50}))
    assert parsing.find_defined_names(inlined) == {
        "np",
        "_load_checks",
        "_checks",
        "expect_call",
        "passed",
    }


@pytest.mark.slow
def test_build_and_generate_assignment_inline_the_checks_identically(in_kernel_course):
    in_kernel_course.write_source(
        [
            make_locked_cell("tools", f"# Run me.\n{IMPORT}\nLIMIT = 3"),
            *IN_KERNEL_CELLS,
            VISIBLE_TEST,
        ]
    )
    in_kernel_course.run_cli("build")
    path = in_kernel_course.root / "release/hw/hw.ipynb"
    built = path.read_bytes()
    tools = "".join(json.loads(built)["cells"][0]["source"])
    assert tools.startswith("# Run me.\n# fmt: off")
    assert tools.endswith("\nLIMIT = 3")
    assert "autograder" not in tools
    path.unlink()
    in_kernel_course.run_program("nbgrader", "generate_assignment", "hw", "--force")
    assert path.read_bytes() == built


def test_folded_cell_keeps_its_caption_above_the_import_guard(in_kernel_course):
    folded = make_locked_cell("folded", "# A check.\npassed()")
    folded["metadata"]["jupyter"] = {"source_hidden": True}
    in_kernel_course.write_source([make_locked_cell("tools", IMPORT), folded])
    tools, released = (cell["source"] for cell in in_kernel_course.fill_notebook({})["cells"])
    assert tools.startswith("# @title ")
    assert [
        cell["metadata"]["cellView"] for cell in in_kernel_course.fill_notebook({})["cells"]
    ] == [
        "form",
        "form",
    ]
    assert released.startswith('# @title A check.\nassert "passed" in dir()')
    assert inlining.restore_authored_source(released) == folded["source"]
    assert (
        inlining.restore_authored_source(tools)
        == "from autograder.instant_checks import expect_call, passed"
    )


@pytest.mark.slow
def test_submission_with_its_own_copy_of_the_checks_is_graded(in_kernel_course):
    own_checks = "def expect_call(f, x, gives):\n    assert f(x) == gives\ndef passed():\n    pass"
    in_kernel_course.write_source(
        [make_locked_cell("tools", own_checks), *IN_KERNEL_CELLS, VISIBLE_TEST]
    )
    in_kernel_course.submit(early=IN_KERNEL_ANSWERS)
    in_kernel_course.write_source(
        [make_locked_cell("tools", IMPORT), *IN_KERNEL_CELLS, VISIBLE_TEST]
    )
    assert "1 graded" in in_kernel_course.grade(exit_code=None).stdout
    assert sum(score or 0 for score in in_kernel_course.get_cell_scores().values()) == 6


@pytest.mark.parametrize(
    ("names", "reason"),
    [("expects", "has no 'expects'"), ("passed as ok", "own name"), ("passed; x = 1", "own")],
)
def test_import_that_cannot_be_inlined_is_rejected(in_kernel_course, names, reason):
    in_kernel_course.write_source(
        [make_locked_cell("tools", f"from autograder.instant_checks import {names}")]
    )
    with pytest.raises(UserError, match=reason):
        in_kernel_course.fill_notebook({})


def test_new_headings_and_points_reach_the_outline_and_change_nothing_that_runs(in_kernel_course):
    versions = []
    for heading, points in [("## 1 Squares", 1), ("## 7 It's '''powers'''", 4)]:
        test_cell = make_test_cell("square-visible", points, VISIBLE_TEST["source"])
        in_kernel_course.write_source(
            [
                make_locked_cell("tools", IMPORT),
                *IN_KERNEL_CELLS[:5],
                make_markdown_cell(heading),
                *IN_KERNEL_CELLS[6:8],
                test_cell,
            ]
        )
        versions.append(
            (
                compute_fingerprint(in_kernel_course.assignment).code,
                in_kernel_course.fill_notebook({})["cells"][0]["source"],
            )
        )
    assert versions[0][0] == versions[1][0]
    assert '["1 Squares", 4.0' in versions[0][1]
    assert "powers" in versions[1][1] and parsing.parse_statements(versions[1][1])
