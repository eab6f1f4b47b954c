"""Omitted exercises, generated numbers and totals, and constants that the prose quotes."""

import copy
import json

import nbformat
import pytest

from autograder.authoring.release import generate_release_files
from autograder.course import sections
from autograder.course.constants import ConstantScope
from autograder.course.placeholders import expand_conditionals, expand_values
from autograder.errors import UserError
from tests.courses import (
    SampleCourse,
    format_grader_side_test,
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_locked_cell,
    make_markdown_cell,
    make_notebook,
    make_test_cell,
    make_written_cell,
)

TITLE = """
# Arithmetic
{{ points: total }} points: {{ points: automatic }} automatic, {{ points: manual }} manual.

{{ table: parts }}
"""
SUMMARY = """
## Summary
{{ if: double }}- Doubling is {{ number: double }}, in part {{ part: double }}.{{ end }}
{{ if: square }}- Squaring is {{ number: square }}, for {{ points: square }}.{{ end }}
- The base is {{ value: BASE }}.
"""
CELLS = [
    make_markdown_cell(TITLE),
    make_locked_cell("setup", "BASE = 10"),
    make_markdown_cell("## ?. Sums"),
    make_markdown_cell("### ?.? Double (? points)"),
    make_answer_cell("double", format_solution_function("double(x)", "return 2 * x")),
    make_test_cell("double-test", 2, "assert double(2) == 4"),
    make_markdown_cell("### ?.? Quadruple (? points)"),
    make_answer_cell("quad", format_solution_function("quad(x)", "return double(double(x))")),
    make_test_cell("quad-test", 1, "assert quad(2) == 8"),
    make_markdown_cell("## ?. Products"),
    make_markdown_cell("### ?.? Square (? points)\n#### Hints\nMultiply."),
    make_answer_cell("square", format_solution_function("square(x)", "return x * x")),
    make_test_cell("square-test", 3, "assert square(3) == 9"),
    make_markdown_cell("### ?.? Explain (? points, written)"),
    make_written_cell("why", 4, "The factor grows too."),
    make_markdown_cell(SUMMARY),
    make_cell("print(square(BASE))") | {"metadata": {"tags": ["needs:square"]}},
]
EXERCISE_INDICES = {"double": (3, 4, 5), "quad": (6, 7, 8), "square": (10, 11, 12), "why": (13, 14)}


def create_course(root, omitted_names=(), cells=CELLS):
    setting = {"hw": list(omitted_names)} if omitted_names else {}
    return SampleCourse.create(root, cells, f"c.Autograder.omitted_exercises = {setting}")


def read_release(course):
    [contents] = generate_release_files(course.assignment).values()
    return ["".join(cell["source"]) for cell in json.loads(contents)["cells"]]


def replace_cell(index, cell):
    return [*CELLS[:index], cell, *CELLS[index + 1 :]]


def test_release_has_generated_numbers_totals_and_table(tmp_path):
    release = read_release(create_course(tmp_path))
    assert release[0] == (
        "# Arithmetic\n10 points: 6 automatic, 4 manual.\n\n"
        "| Part | Points |\n|---|---|\n| 1. Sums | 3 |\n| 2. Products | 7 |"
    )
    assert release[13] == "### 2.2 Explain (4 points, written)"
    assert release[15] == (
        "## Summary\n- Doubling is 1.1, in part 1.\n- Squaring is 2.1, for 3.\n- The base is 10."
    )


def test_part_without_exercises_is_omitted_and_the_rest_is_renumbered(tmp_path):
    release = read_release(create_course(tmp_path, ["quad", "double"]))
    assert "7 points: 3 automatic, 4 manual." in release[0]
    assert release[0].endswith("|---|---|\n| 1. Products | 7 |")
    assert release[2] == "## 1. Products"
    assert release[-2] == "## Summary\n- Squaring is 1.1, for 3.\n- The base is 10."


@pytest.mark.parametrize("omitted_names", [("quad", "square"), ("quad", "why")])
def test_deleting_cells_gives_the_same_release_as_the_setting(tmp_path, omitted_names):
    deleted_indices = {index for name in omitted_names for index in EXERCISE_INDICES[name]}
    cells = [cell for index, cell in enumerate(CELLS) if index not in deleted_indices]
    deleted = create_course(tmp_path / "deleted", cells=cells)
    release = read_release(create_course(tmp_path / "setting", omitted_names))
    assert read_release(deleted) == release
    assert ("print(square(BASE))" in release) == ("square" not in omitted_names)
    [notebook] = deleted.assignment.source_notebooks
    assert notebook.unknown_answer_names == tuple({"square"} & set(omitted_names))


def test_setting_changes_the_digests(tmp_path):
    before = create_course(tmp_path).assignment
    digests = before.digest, before.source_digest
    after = create_course(tmp_path, ["why"]).assignment
    assert not {after.digest, after.source_digest} & set(digests)


@pytest.mark.parametrize(
    ("omitted_names", "cells", "message"),
    [
        (["double"], CELLS, r"cell 8 \(quad\).* uses `double`, which is left out"),
        (["sqare"], CELLS, "no answer in hw.*such as 'square'"),
        (["setup"], CELLS, "cell 2 .* not an answer"),
        (["why"], replace_cell(15, make_markdown_cell("Bye.\n## End")), "cell 16 .* Split"),
        (["quad"], replace_cell(9, make_markdown_cell("## B\nSee `quad`.")), "mentions `quad`"),
        (["double"], CELLS[4:6], "no heading marks"),
        (
            ["quad"],
            replace_cell(9, make_markdown_cell("## B\nSee {{ number: quad }}.")),
            "cell 10 .* refers to an exercise that is not in the notebook",
        ),
        (["quad"], replace_cell(12, make_test_cell("a b", 1, "1")), r"cell 13 \(a b\)"),
        (
            [],
            replace_cell(5, CELLS[5] | {"metadata": CELLS[5]["metadata"] | {"tags": ["needs:x"]}}),
            "cannot have a `needs:` tag",
        ),
    ],
)
def test_invalid_omission_names_the_source_cell(tmp_path, omitted_names, cells, message):
    with pytest.raises(UserError, match=message):
        read_release(create_course(tmp_path, omitted_names, cells))


def test_unknown_assignment_in_the_setting_is_an_error(tmp_path):
    course = SampleCourse.create(tmp_path, CELLS, "c.Autograder.omitted_exercises = {'hv': ['a']}")
    with pytest.raises(UserError, match="'hv', which is no assignment"):
        read_release(course)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ vlaue: BASE }}", "is not a placeholder"),
        ("{{ BASE }}", "is not a placeholder"),
        ("{{ value: BASE }", "is not a placeholder"),
        ("{{ end }}", "is not a placeholder"),
        ("{{ if: why }} a", "needs an `{{ end }}`"),
        ("{{ if: why }} {{ if: quad }} a {{ end }} {{ end }}", "needs an `{{ end }}`"),
        ("{{ if: not why }} a {{ end }}", "is not a condition"),
        ("{{ table: points }}", "is no table"),
        ("{{ value: SECRET }}", "`SECRET` is not assigned"),
        ("{{ value: double }}", "`double` is not assigned"),
    ],
)
def test_invalid_placeholder_is_never_released(tmp_path, text, message):
    hidden_test = make_test_cell("extra", 1, format_hidden_region("SECRET = 3"))
    cells = [*CELLS, hidden_test, make_markdown_cell(text)]
    with pytest.raises(UserError, match=f"cell 19 .*{message}"):
        read_release(create_course(tmp_path, cells=cells))


def test_placeholder_in_the_header_is_never_released(tmp_path):
    course = SampleCourse.create(tmp_path, CELLS, "c.IncludeHeaderFooter.header = 'header.ipynb'")
    course.write_file("header.ipynb", make_notebook([make_markdown_cell("{{ points: total }}")]))
    with pytest.raises(UserError, match="header or footer"):
        read_release(course)


def test_braces_in_a_notebook_without_placeholders_are_unchanged(tmp_path):
    texts = ["`style={{ value: 1 }}`, {{ name }} and $x^{{2}}$\n## ? Why", 'f"{{ value: 1 }}"']
    cells = [make_markdown_cell(texts[0]), make_cell(texts[1]), *CELLS[4:6]]
    assert read_release(create_course(tmp_path, cells=cells))[:2] == texts


def test_needs_tag_is_ignored_in_a_notebook_without_placeholders(tmp_path):
    tagged_cell = make_cell("DEVICE = 'cuda'") | {"metadata": {"tags": ["needs:gpu"]}}
    course = create_course(tmp_path, cells=[tagged_cell, *CELLS[4:6]])
    assert read_release(course)[0] == "DEVICE = 'cuda'"
    assert course.assignment.source_notebooks[0].unknown_answer_names == ()


def test_conditional_cannot_remove_one_delimiter_of_a_region(tmp_path):
    region = format_hidden_region("assert square(1) == 1", "# {{ end }}", "assert square(7) == 49")
    cells = replace_cell(12, make_test_cell("square-test", 3, "# {{ if: quad }}\n" + region))
    with pytest.raises(UserError, match=r"cell 13 .* covers `BEGIN HIDDEN TESTS`"):
        read_release(create_course(tmp_path, ["quad"], cells))


def test_conditional_can_contain_a_region_or_be_inside_one(tmp_path):
    outer = "# {{ if: quad }}\n" + format_hidden_region("assert quad(1) == 4") + "\n# {{ end }}\n"
    inner = format_hidden_region("# {{ if: quad }}", "assert quad(2) == 8", "# {{ end }}", "pass")
    cells = replace_cell(12, make_test_cell("square-test", 3, outer + inner))
    assert "quad" not in "".join(read_release(create_course(tmp_path, ["quad"], cells)))


def test_heading_in_a_marking_scheme_starts_no_section(tmp_path):
    text = "## Plot\nDraw it.\n### BEGIN MARK SCHEME\n## Accept 0.42\n### END MARK SCHEME"
    task = make_cell(text, "markdown", "plot", task=True, locked=True, points=1)
    cells = [*CELLS, task, make_markdown_cell("{{ if: plot }}See {{ number: plot }}.{{ end }}")]
    release = read_release(create_course(tmp_path / "whole", cells=cells))
    assert release[0].endswith("| Plot | 1 |")
    assert release[-1] == 'See "Plot".'
    assert "Plot" not in "".join(read_release(create_course(tmp_path / "short", ["plot"], cells)))


def test_constant_is_not_read_from_an_unlabelled_solution_region(tmp_path):
    solution = make_cell("### BEGIN SOLUTION\nKEY = 42\n### END SOLUTION")
    cells = [*CELLS, solution, make_markdown_cell("{{ value: KEY }}")]
    course = SampleCourse.create(tmp_path, cells, "c.ClearSolutions.enforce_metadata = False")
    with pytest.raises(UserError, match="`KEY` is not assigned"):
        read_release(course)


def test_constant_is_read_from_the_reference(tmp_path):
    test = make_test_cell("extra", 1, format_grader_side_test("check_answer(BASE, ref.KEY)"))
    cells = [*CELLS, test, make_cell("# Stay below {{ value: sums.LIMIT * BASE }}.")]
    course = create_course(tmp_path, cells=cells)
    course.write_file("solutions/reference/sums.py", "HALF = 2\nLIMIT = 2 * HALF")
    assert read_release(course)[-1] == "# Stay below 40."


CONSTANTS = ConstantScope(
    [
        "SIGMA, NAME = 0.4, 'ridge'\nSIZES: list = [15, 30, 2000]\nVAR = SIGMA**2",
        "GRID = np.arange(3)\nn = 1\nn = 2\nL = [1]\nL.append(2)\nA = B\nB = A\nimport os",
    ],
    "the code",
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ value: VAR }}", "0.16"),
        ("{{value:SIGMA|.2f}}", "0.40"),
        ("{{ value: SIZES[-1] | , }} of {{ value: len(SIZES) }}", "2,000 of 3"),
        ("{{ value: SIZES[:2] }} for {{ value: NAME }}", "15, 30 for ridge"),
        (r"\sqrt{{{ value: SIGMA }}}", r"\sqrt{0.4}"),
    ],
)
def test_value_is_formatted(text, expected):
    assert expand_values(text, CONSTANTS) == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("GRID", "without running the code"),
        ("n", "more than once"),
        ("L", "more than once"),
        ("A", "more than once"),
        ("os", "needs a top-level assignment"),
        ("SIGMA / 0", "ZeroDivisionError"),
        ("SIGMA +", "not a Python expression"),
        ("SIGMA | d", "Unknown format code"),
        ("np.pi", "no module of the reference"),
        ("None", "not a number"),
    ],
)
def test_expression_without_a_constant_value_is_an_error(expression, message):
    with pytest.raises(ValueError, match=message):
        expand_values(f"{{{{ value: {expression} }}}}", CONSTANTS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x{{ if: a, c }} y{{ end }}\nz", "x\nz"),
        ("x{{ if: a, b or c }} y{{ end }}\nz", "x y\nz"),
        ("x\n{{ if: a }}\ny\n{{ end }}\nz", "x\ny\nz"),
        ("x\n{{ if: c }}\ny\n{{ end }}\nz", "x\nz"),
        ("{{ if: c }}x {{ end }}y", "y"),
    ],
)
def test_conditional_keeps_the_lines_around_it(text, expected):
    assert expand_conditionals(text, {"a", "b"}) == expected


def test_numbering_continues_from_typed_numbers_and_is_idempotent():
    text = (
        "# T\n## 3. A\n### ?.? B\n```\n## ?. C\n```\n### 3.5 D\n### **?.? E**\n## ?. F\n### ?.? G"
    )
    cells = [nbformat.v4.new_markdown_cell(text)]
    sections.number_headings(cells)
    numbered = copy.deepcopy(cells)
    sections.number_headings(cells)
    assert cells == numbered
    numbers = [section.heading.number for section in sections.find_sections(cells)]
    assert numbers == ["3.", "3.1", "3.5", "3.6", "4.", "4.1"]


@pytest.mark.slow
def test_nbgrader_generate_assignment_releases_the_adapted_notebook(tmp_path):
    course = create_course(tmp_path, ["square"])
    course.run_program("nbgrader", "generate_assignment", "hw")
    text = (tmp_path / "release/hw/hw.ipynb").read_text()
    assert "7 points: 3 automatic, 4 manual." in text
    assert "{{" not in text
    assert "square" not in text
