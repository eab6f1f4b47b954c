"""Courses that were written for plain nbgrader, and machines that lack a dependency."""

from pathlib import Path

import pytest

from autograder.model.result import SubmissionStatus
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_notebook,
    make_test_cell,
)

pytestmark = pytest.mark.slow


def get_scores(course, student):
    return {
        name: score
        for (student_id, _, name), score in course.get_cell_scores().items()
        if student_id == student
    }


def test_a_test_that_the_solution_fails_needs_review_only_for_students_who_fail_it(
    in_kernel_course,
):
    in_kernel_course.write_source(
        [
            make_cell("1 / 0  # to show what an exception looks like"),
            *IN_KERNEL_CELLS,
            make_answer_cell("name", "name = ''\n### BEGIN SOLUTION\n### END SOLUTION"),
            make_test_cell("name-test", 1, "assert name"),
        ]
    )
    named = IN_KERNEL_ANSWERS | {"name": "name = 's1'"}
    in_kernel_course.submit(
        s1=named, s2=named | {"name": "name = None", "double": "double = abs"}, s3={}
    )
    output = in_kernel_course.grade(exit_code=1)
    assert "needs review: name-test." in output.stderr
    assert get_scores(in_kernel_course, "s1") == {
        "double-test": 2,
        "square-test": 3,
        "name-test": 1,
        "why": 0,
    }
    assert get_scores(in_kernel_course, "s2") == {
        "double-test": 0,
        "square-test": 3,
        "name-test": None,
        "why": 0,
    }
    assert [row["status"] for row in in_kernel_course.export_grades().values()] == [
        "graded",
        "review",
        "graded",
    ]


def test_students_can_submit_a_module_that_the_source_lacks(in_kernel_course):
    in_kernel_course.write_source([make_test_cell("t", 1, "import mine; assert mine.X == 1")])
    in_kernel_course.submit(s1={}, s2={})
    in_kernel_course.write_file("submitted/s1/hw/mine.py", "X = 1")
    in_kernel_course.grade(exit_code=1)
    assert in_kernel_course.get_cell_scores() == {("s1", "hw", "t"): 1, ("s2", "hw", "t"): None}


def test_the_working_directory_is_the_same_as_under_nbgrader(in_kernel_course, monkeypatch):
    tests = [
        "assert helper() == 1",
        "import json; text = open('hw.ipynb').read()\n"
        "assert json.loads(text) and 'def ' + 'mine' in text and str(7 * 1111) not in text\n"
        + format_hidden_region("assert 7777"),
        "assert open('../../../data/d.csv').read() == '1,2'",
        "import os; assert os.getcwd().split('/')[-3:] == ['autograded', who, 'hw']",
        "import autograder; assert autograder.THEIRS",
        "import os; assert os.environ['DATA_HOME'] == '/data' and 'TA_TOKEN' not in os.environ",
    ]
    in_kernel_course.write_source(
        [
            make_cell("%run 1_tools.ipynb"),
            make_answer_cell(
                "who", "### BEGIN SOLUTION\nwho = 'model'\ndef mine(): pass\n### END SOLUTION"
            ),
            *(make_test_cell(f"t{n}", 1, test) for n, test in enumerate(tests)),
        ]
    )
    tools = [
        make_answer_cell("helper", format_solution_function("helper()", "return 1")),
        make_test_cell("h", 1, "helper()"),
    ]
    in_kernel_course.write_file("source/hw/1_tools.ipynb", make_notebook(tools))
    in_kernel_course.write_file("source/hw/autograder.py", "THEIRS = True")
    in_kernel_course.write_file("data/d.csv", "1,2")
    in_kernel_course.write_config(
        'c.Autograder.readable = ["data"]\nc.Autograder.environment = ["DATA_HOME"]'
    )
    for source in in_kernel_course.assignment.source_notebooks:
        answers = source.solutions | {"who": "who = 's1'\ndef mine(): pass"}
        in_kernel_course.write_file(
            f"submitted/s1/hw/{source.file_name}", source.fill_answers(answers)
        )
    output = in_kernel_course.grade(env={"DATA_HOME": "/data", "TA_TOKEN": "secret"})
    assert get_scores(in_kernel_course, "s1") == {"h": 1} | {f"t{n}": 1 for n in range(len(tests))}
    assert not output.stderr

    in_kernel_course.write_config('c.Autograder.readable = ["data"]')
    warning = in_kernel_course.grade(exit_code=1, env={"DATA_HOME": "/data"}).stderr
    assert "'DATA_HOME'" in warning
    assert "c.Autograder.environment" in warning


def test_a_missing_library_needs_review_and_is_reported_once(grader_side_course):
    total = GRADER_SIDE_ANSWERS["total"]
    inside = "def total(values):\n    if values[0] != 1: import absent\n    return values @ values"
    grader_side_course.submit(
        top=GRADER_SIDE_ANSWERS | {"total": f"import absent\n{total}"},
        inside=GRADER_SIDE_ANSWERS | {"total": inside},
        harmless=GRADER_SIDE_ANSWERS
        | {"total": f"{total}\nimport absent", "length": "length = max"},
    )
    output = grader_side_course.grade(exit_code=1).stdout
    assert output.count("absent") == 1
    assert "lacks the module `absent`. Submissions in review for that: 2." in output
    for student in ("top", "inside"):
        scores = get_scores(grader_side_course, student)
        # `length` is correct, and is tested with the reference's `total`.
        assert [scores[f"{q}-hidden"] for q in ("total", "length", "facts")] == [None, 4, 2]
        assert "lacks the module" not in grader_side_course.read_feedback(student)
    scores = get_scores(grader_side_course, "harmless")
    assert (scores["total-hidden"], scores["length-hidden"]) == (4, 0)
    assert (
        "<code>absent</code>"
        in Path(grader_side_course.run_cli("report", "hw").stdout.strip()).read_text()
    )


@pytest.mark.parametrize(("import_first", "score"), [(True, None), (False, 0)])
def test_a_failed_import_causes_review_only_if_it_kept_a_helper_from_being_defined(
    start_grader, import_first, score
):
    lines = ["import absent", "def helper(x): return -x"]
    with start_grader(IN_KERNEL_CELLS) as grader:
        notebook = grader.fill_notebook(
            IN_KERNEL_ANSWERS | {"double": "def double(x):\n    return helper(x)"}
        )
        notebook["cells"].insert(
            2, make_cell("\n".join(lines if import_first else reversed(lines)))
        )
        result = grader(notebook)
    assert [cell_result.score for cell_result in result.cells][:2] == [score, 3]


def test_a_kernel_that_is_killed_every_time_is_an_error(start_grader):
    with start_grader(IN_KERNEL_CELLS) as grader:
        result = grader(IN_KERNEL_ANSWERS | {"square": "import os; os.kill(os.getpid(), 9)"})
    assert result.status is SubmissionStatus.ERROR
    assert not [cell_result for cell_result in result.cells if cell_result.score is not None]


def test_staff_see_which_question_timed_out(in_kernel_course):
    in_kernel_course.write_config("c.Execute.timeout = 1")
    in_kernel_course.submit(
        s1=IN_KERNEL_ANSWERS | {"square": "def square(x):\n    while True: pass"}
    )
    assert "square: The code ran out of time." in in_kernel_course.grade().stdout
    assert "square: The code ran out of time." in in_kernel_course.export_grades()["s1"]["notes"]
