"""What counts as a question in any nbgrader course, and what it is called."""

import shutil
from pathlib import Path

import nbgrader
import pytest

from autograder.course.questions import parse_headings
from autograder.course.spec import build_grading_spec
from tests.courses import (
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    SampleCourse,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_markdown_cell,
    make_test_cell,
    make_written_cell,
)

DOUBLE = make_answer_cell("double", format_solution_function("double(x)", "return 2 * x"))
SQUARE = make_answer_cell("square", format_solution_function("square(x)", "return x * x"))


def get_tests_by_label(course, cells):
    course.write_source(cells)
    return {q.label: [test.name for test in q.tests] for q in course.assignment.questions}


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("### 3.3 Why it *helps* (8 points, written)", [("3.3", "Why it helps")]),
        (
            "## 2. Fit\ntext\n### 2.1b The `fit` call [1.5 pts]",
            [("2.", "Fit"), ("2.1b", "The fit call")],
        ),
        ("Part A - 2 marks\n---", [("", "Part A")]),
        ('<h3 style="color: red">Task 1 &amp; 2</h3>', [("", "Task 1 & 2")]),
        ("## Fit 3 points on a line (no loops)", [("", "Fit 3 points on a line (no loops)")]),
        ("```python\n# a comment\n```\n\n    # another\n\n#hashtag", []),
        ("## (2 points)", []),
    ],
)
def test_a_heading_is_read_as_the_student_sees_it(markdown, expected):
    assert [(heading.number, heading.title) for heading in parse_headings(markdown)] == expected


def test_with_only_the_notebooks_title_a_question_goes_by_its_grade_id(in_kernel_course):
    assert get_tests_by_label(in_kernel_course, IN_KERNEL_CELLS) == {
        "double": ["double-test"],
        "square": ["square-test"],
        "why": [],
    }
    why = in_kernel_course.assignment.questions[-1]
    assert (why.prompt, why.points) == ("Why does a square grow faster than a double?", 2)
    assert why.marking_scheme == "Both points for the growing factor.\n"


def test_questions_under_one_heading_are_told_apart_and_tests_find_their_answer(in_kernel_course):
    cells = [
        make_cell("import math"),
        make_test_cell("warm-up-hidden", 1, "assert math.pi > 3"),
        make_markdown_cell("## Part A"),
        DOUBLE,
        SQUARE,
        make_written_cell("why", 1, "# A heading in the model answer"),
        make_test_cell("t1", 1, "assert double(2) == 4"),
        make_test_cell("t2", 1, "assert square(double(1)) == 4"),
        make_markdown_cell("## Part B"),
        make_answer_cell("more", "### BEGIN SOLUTION\nprint(1)\n### END SOLUTION"),
        make_test_cell("t3", 1, "assert double(3) == 6"),
        make_test_cell("double-hidden", 1, "assert True"),
    ]
    assert get_tests_by_label(in_kernel_course, cells) == {
        "warm-up": ["warm-up-hidden"],
        "Part A (double)": ["t1", "double-hidden"],
        "Part A (square)": ["t2"],
        "Part A (why)": [],
        "Part B": ["t3"],
    }


def test_nbgraders_example_course(tmp_path):
    source = Path(nbgrader.__file__).parent / "docs/source/user_guide/source/ps1"
    shutil.copytree(source, tmp_path / "source/ps1")
    questions = SampleCourse(tmp_path, "ps1").assignment.questions
    assert [(question.label, question.points) for question in questions] == [
        ("problem1: Part A", 2),
        ("problem1: Part B", 1),
        ("problem1: Part C", 1),
        ("problem1: Part D", 2),
        ("problem1: Part E", 4),
        ("problem2: Part A", 1),
        ("problem2: Part B", 2),
    ]
    assert [questions[0].get_column_name(test) for test in questions[0].tests] == [
        "problem1/correct_squares",
        "problem1/squares_invalid_input",
    ]


def test_a_time_limit_covers_the_question_unless_a_cell_has_its_own(in_kernel_course):
    in_kernel_course.write_config(
        'c.Autograder.question_timeouts = {"double": 5, "square": 6, "hw/square-test": 7}'
    )
    spec = build_grading_spec(in_kernel_course.assignment)
    timeouts = {cell.name: spec.get_cell_timeout(cell) for cell in spec.source_notebooks[0].cells}
    assert [
        timeouts[name] for name in ("double", "double-test", "square", "square-test", "setup")
    ] == [5, 5, 6, 7, 30]


@pytest.mark.slow
def test_pages_and_tables_use_the_heading_and_the_export_keeps_its_columns(in_kernel_course):
    in_kernel_course.write_source(
        [
            *IN_KERNEL_CELLS[:5],
            make_markdown_cell("## 2.1 Times itself (3 points)"),
            *IN_KERNEL_CELLS[6:8],
            make_markdown_cell("## 2.2 Growth"),
            *IN_KERNEL_CELLS[8:],
        ]
    )
    in_kernel_course.submit(s1=IN_KERNEL_ANSWERS | {"square": "square = abs", "why": "It does."})
    in_kernel_course.grade()
    assert (
        '2.1 Times itself</label></a></span> <span class="number">0 / 3'
        in in_kernel_course.read_feedback("s1")
    )
    assert (
        '<th scope="row">2.1 Times itself</th>'
        in Path(in_kernel_course.run_cli("report", "hw").stdout.strip()).read_text()
    )
    assert list(in_kernel_course.export_grades()["s1"])[-3:] == [
        "double-test",
        "square-test",
        "why",
    ]
    in_kernel_course.set_manual_grade("s1", "why", 5)
    assert "The manual mark for 2.2 Growth is above" in in_kernel_course.grade(exit_code=1).stdout
