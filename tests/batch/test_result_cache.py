"""A result depends only on what can change it. The rest is applied without running a notebook."""

import ast
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from autograder.batch import coordinator, executors
from autograder.cache import fingerprint
from autograder.cache.fingerprint import compute_fingerprint
from autograder.grades.student_grades import compute_grades
from autograder.grading import pipeline
from autograder.model.diagnostics import SubmissionCode
from autograder.model.result import SubmissionStatus
from autograder.reporting import feedback
from autograder.reporting.messages import formatting
from tests.batch.fixtures import get_totals, grade_class, invoke_cli, list_pending_ids
from tests.cache.distributions import install_distribution
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    SampleCourse,
    format_grader_side_test,
    format_solution_function,
    make_answer_cell,
    make_markdown_cell,
    make_notebook,
    make_test_cell,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared_launchers")]

UNSQUARED = "The values are added without being squared."
WRONG = GRADER_SIDE_ANSWERS | {
    "total": "def total(values):\n    return abs(values).sum()",
    "facts": "facts = {'negative': 'yes', 'length': 10}",
    "why": "Signs.",
}
WRONG_DOUBLE = IN_KERNEL_ANSWERS | {"double": "def double(x):\n    return 4"}
DUE = 'c.Deadlines.due = {"hw": "2027-03-05 12:00 UTC"}\nc.Deadlines.percent_per_day = 10\n'


@pytest.fixture
def grade(monkeypatch):
    """Return a function that grades a class and lists who was run. "model" is the solution."""
    student_ids, grade_submission = [], pipeline.grade_submission

    def record_and_grade(spec, launcher, submission):
        student_ids.append(submission.student_id)
        return grade_submission(spec, launcher, submission)

    def grade(course, *selected_ids):
        student_ids.clear()
        grade_class(course, *selected_ids)
        return sorted(student_ids)

    monkeypatch.setattr(pipeline, "grade_submission", record_and_grade)
    return grade


@pytest.fixture(scope="module")
def graded_course(tmp_path_factory, shared_launchers):
    course = SampleCourse.create(
        tmp_path_factory.mktemp("graded") / "course", GRADER_SIDE_CELLS, DUE
    )
    course.submit(right=GRADER_SIDE_ANSWERS, wrong=WRONG)
    course.write_file("submitted/right/hw/timestamp.txt", "2027-03-05 13:00:00 UTC")
    invoke_cli(course, "grade", "hw", "--jobs", 1)
    course.set_manual_grade("wrong", "why", 1.5, "Nearly.")
    return course


@pytest.fixture
def course(graded_course, tmp_path):
    """`right` has 10 points, less 1 for lateness. `wrong` has 0 + 4 + 1, and a manual 1.5."""
    return SampleCourse(shutil.copytree(graded_course.root, tmp_path / "course"))


def edit_file(course, old, new, path="source/hw/hw.ipynb"):
    text = (course.root / path).read_text()
    assert old in text
    course.write_file(path, text.replace(old, new))


def edit_reference(course, old, new):
    edit_file(course, old, new, "solutions/reference/sums.py")


def set_points(course, name, points):
    source = json.loads((course.root / "source/hw/hw.ipynb").read_text())
    for cell in source["cells"]:
        if cell["metadata"].get("nbgrader", {}).get("grade_id") == name:
            cell["metadata"]["nbgrader"]["points"] = points
    course.write_file("source/hw/hw.ipynb", source)


def read_autograded(course, student):
    return (course.root / "autograded" / student / "hw/hw.ipynb").read_text()


def execute_sql(course, statement, *values):
    with closing(sqlite3.connect(course.root / "gradebook.db")) as db, db:
        db.execute(statement, values)


def test_comments_docstrings_and_layout_change_nothing(course, grade):
    edit_reference(course, "def total(values):", 'def total( values ):  # why\n    """Sum."""')
    course.write_file("solutions/reference/values.py", "UNUSED = 1")  # a word that the notebook has
    assert get_totals(course) == {"right": 9, "wrong": 6.5}
    before = read_autograded(course, "wrong")
    assert grade(course) == []
    assert read_autograded(course, "wrong") == before

    edit_file(course, "import numpy as np", "import numpy  as np  # arrays")
    edit_file(course, "on=ref.cases)", "on=ref.cases,)  # secret remark")
    assert get_totals(course) == {"right": 9, "wrong": 6.5}
    assert grade(course) == []
    assert "# secret remark" in read_autograded(course, "wrong")
    assert "# arrays" in course.read_feedback("wrong")
    assert "secret remark" not in course.read_feedback("wrong")


def test_prose_and_marking_schemes_are_applied_without_a_run(course, grade):
    scores = course.get_cell_scores()
    course.write_source(
        [
            *GRADER_SIDE_CELLS[:3],
            make_markdown_cell("Mind the signs."),
            *GRADER_SIDE_CELLS[3:6],
            *GRADER_SIDE_CELLS[7:],
            make_markdown_cell("Bye."),
        ]
    )
    edit_file(course, "the sum of the squares", "the sum of all squares")
    scheme = "\\n=== BEGIN MARK SCHEME ===\\nOne point a sign.\\n=== END MARK SCHEME ==="
    edit_file(course, "cannot cancel.", "cannot cancel." + scheme)
    assert get_totals(course) == {"right": 9, "wrong": 6.5}
    invoke_cli(course, "report", "hw")
    assert UNSQUARED in course.read_feedback("wrong")

    assert grade(course) == []
    assert (get_totals(course), course.get_cell_scores()) == ({"right": 9, "wrong": 6.5}, scores)
    page, notebook = course.read_feedback("wrong"), read_autograded(course, "wrong")
    for text in ("sum of all squares", "Mind the signs.", "Bye.", UNSQUARED, "abs"):
        assert text in page
        assert text in notebook
    assert "the root of that sum" not in page + notebook
    assert notebook.index("all squares") < notebook.index("Mind the") < notebook.index("abs(")
    assert "One point a sign." in notebook
    assert "One point a sign." not in page
    assert "ref.total" not in page
    assert "Nearly." in page

    # Prose that the student has edited is kept, below the current text.
    edit_file(course, "of the squares", "of the squares (a note)", "submitted/wrong/hw/hw.ipynb")
    assert grade(course) == ["wrong"]
    leading, _, folded = course.read_feedback("wrong").partition(
        "Your copy of this text was different"
    )
    assert "sum of all squares" in leading and "sum of the squares" not in leading
    assert "sum of the squares" in folded


def test_rerendered_hints_and_points_equal_a_new_run(course, grade):
    edit_reference(course, UNSQUARED, "Square submission value first.")
    edit_reference(course, "A root is never negative.", "Think of a ruler.")
    set_points(course, "facts-hidden", 5)
    set_points(course, "length-hidden", 0)
    expected = {"right": 8.1, "wrong": 4}
    assert get_totals(course) == expected
    invoke_cli(course, "report", "hw")
    assert "Square submission value first." in (course.root / "reports/hw.html").read_text()

    assert grade(course) == []
    assert get_totals(course) == expected
    with course.open_gradebook() as gradebook:
        stored = [gradebook.find_submission("hw", student) for student in expected]
        assert [(submission.score, submission.max_score) for submission in stored] == [
            (9, 11),
            (4, 11),
        ]
        assert stored[0].late_submission_penalty == 0.9
    for text in (course.read_feedback("wrong"), read_autograded(course, "wrong")):
        assert "Square submission value first." in text
        assert "Think of a ruler." in text
        assert UNSQUARED not in text

    edit_reference(course, "Think of a ruler.", "Think of a tape.")
    assert grade(course) == []
    assert "Think of a tape." in read_autograded(course, "wrong")
    rerendered = json.loads(read_autograded(course, "wrong")), course.get_cell_scores()
    invoke_cli(course, "grade", "hw", "--force", "--student", "wrong")
    assert (json.loads(read_autograded(course, "wrong")), course.get_cell_scores()) == rerendered


def test_a_new_hint_rewrites_the_files_of_only_those_who_got_it(course, grade):
    def stat_files(student):
        directories = [course.root / name / student for name in ("autograded", "feedback")]
        paths = [path for directory in directories for path in directory.rglob("hw.*")]
        assert len(paths) == 2
        return {(path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}

    grade(course)
    right, wrong = stat_files("right"), stat_files("wrong")
    edit_reference(course, UNSQUARED, "Square submission value first.")
    assert grade(course) == []
    assert stat_files("right") == right
    assert stat_files("wrong").isdisjoint(wrong)
    assert "Square submission value first." in course.read_feedback("wrong")
    assert get_totals(course) == {"right": 9, "wrong": 6.5}


def test_scores_export_under_a_python_with_other_syntax_trees(course, monkeypatch):
    before = compute_fingerprint(course.assignment)
    monkeypatch.setattr(
        fingerprint, "dump_without_docstrings", lambda tree: ast.dump(tree, show_empty=True)
    )
    assert compute_fingerprint(course.assignment).solution != before.solution
    assert get_totals(course) == {"right": 9, "wrong": 6.5}


def test_changed_answer_key_exports_no_total_until_it_is_graded(course, grade):
    edit_reference(course, "Value(10)", "Value(11)")
    assert get_totals(course) == {"right": "review", "wrong": "review"}
    assert grade(course) == ["model", "right", "wrong"]


@pytest.mark.parametrize(
    "change",
    [
        lambda course: edit_file(course, "against=ref.length,", "against=ref.length, rtol=1e-9,"),
        lambda course: course.write_file("source/hw/table.csv", "1,2"),
        lambda course: course.write_config(DUE + "c.Execute.timeout = 20"),
        lambda course: course.write_file(".autograder/seed", "5"),
        lambda course: install_distribution(course.root.parent, "optional_backend", "1"),
    ],
    ids=["hidden test", "support file", "setting", "seed", "library"],
)
def test_changed_input_invalidates_every_result(course, change, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    assert list_pending_ids(course) == []
    change(course)
    assert list_pending_ids(course) == ["right", "wrong"]


def test_planning_a_batch_writes_nothing(course):
    def read_files():
        return {path: path.read_bytes() for path in course.root.rglob("*") if path.is_file()}

    set_points(course, "total-hidden", 5)
    edit_reference(course, UNSQUARED, "Square submission value first.")
    before = read_files()
    assert list_pending_ids(course) == []
    assert read_files() == before


def test_resubmission_or_missing_notebook_reruns_only_that_student(course):
    course.submit(wrong=GRADER_SIDE_ANSWERS)
    assert get_totals(course) == {"right": 9, "wrong": "review"}
    assert grade_class(course).graded == {"wrong": (5, 10)}
    shutil.rmtree(course.root / "autograded/right")
    assert list_pending_ids(course) == ["right"]


def test_notebook_that_cannot_be_rerendered_is_rerun(course, grade):
    course.write_file("autograded/right/hw/hw.ipynb", course.fill_notebook(GRADER_SIDE_ANSWERS))
    edit_file(course, "Two functions", "Both functions")
    assert grade(course) == ["right"]


def test_new_points_rerun_only_those_whose_test_ended_with_a_number(in_kernel_course, grade):
    in_kernel_course.write_source(
        [*IN_KERNEL_CELLS[:4], make_test_cell("double-test", 2, "double(1.5)")]
    )
    in_kernel_course.submit(right=IN_KERNEL_ANSWERS, blank={})
    grade(in_kernel_course)
    assert get_totals(in_kernel_course) == {"blank": 0, "right": 2}
    set_points(in_kernel_course, "double-test", 3)
    assert get_totals(in_kernel_course) == {"blank": 0, "right": "review"}
    assert grade(in_kernel_course) == ["model", "right"]
    set_points(in_kernel_course, "double-test", 6)  # now the solution's 3 falls short too
    assert grade(in_kernel_course) == ["blank", "model", "right"]
    assert in_kernel_course.get_cell_scores()["right", "hw", "double-test"] is None


def test_changed_solution_reruns_only_the_validation_and_affected_results(
    in_kernel_course, grade, caplog
):
    in_kernel_course.submit(right=IN_KERNEL_ANSWERS, wrong=WRONG_DOUBLE)
    grade(in_kernel_course)
    edit_file(in_kernel_course, "return 2 * x", "return x * 2")
    assert grade(in_kernel_course) == ["model"]
    assert (get_totals(in_kernel_course), grade(in_kernel_course)) == ({"right": 5, "wrong": 3}, [])

    edit_file(in_kernel_course, "return x * 2", "return x * 3")
    assert grade(in_kernel_course) == ["model", "wrong"]
    assert get_totals(in_kernel_course) == {"right": 5, "wrong": "review"}
    caplog.clear()
    assert grade(in_kernel_course) == ["model"]
    assert "double-test" in caplog.text


def test_validation_that_passes_again_clears_the_review_status(tmp_path, grade):
    cells = [
        *IN_KERNEL_CELLS[:4],
        make_test_cell("double-test", 2, f"assert double(3) == int(open('{tmp_path}/d/n').read())"),
    ]
    course = SampleCourse.create(
        tmp_path / "course", cells, f"c.Autograder.readable = ['{tmp_path}/d']"
    )
    (tmp_path / "d").mkdir()
    course.submit(s1=IN_KERNEL_ANSWERS)
    grade(course)
    assert get_totals(course) == {"s1": "review"}
    (tmp_path / "d/n").write_text("6")
    assert grade(course) == ["model", "s1"]
    assert (get_totals(course), grade(course)) == ({"s1": 2}, [])

    (tmp_path / "d/n").unlink()
    assert grade(course) == ["model", "s1"]
    assert get_totals(course) == {"s1": "review"}


def test_new_submission_reuses_the_stored_validation(course, grade):
    course.submit(late=GRADER_SIDE_ANSWERS)
    assert grade(course) == ["late"]
    assert get_totals(course)["late"] == 10


def test_installing_a_missing_library_clears_the_review_status(
    in_kernel_course, grade, tmp_path, monkeypatch
):
    site = tmp_path / "site-packages"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    in_kernel_course.write_config(f"c.Autograder.readable = ['{site}']")
    in_kernel_course.submit(
        s1=IN_KERNEL_ANSWERS | {"double": f"import absent\n{IN_KERNEL_ANSWERS['double']}"}
    )
    grade(in_kernel_course)
    assert get_totals(in_kernel_course) == {"s1": "review"}
    install_distribution(site, "absent", "1", text="")
    assert grade(in_kernel_course) == ["model", "s1"]
    assert get_totals(in_kernel_course) == {"s1": 5}


@pytest.mark.parametrize(
    ("path", "contents"),
    [
        (".autograder/seed", "5"),
        (".autograder/seed", ""),
        ("nbgrader_config.py", "c.Execute.timeout = 29"),
        ("nbgrader_config.py", "c.ExecutePreprocessor.kernel_name = 'other'"),
        ("nbgrader_config.py", "c.Autograder.memory_mb = 1024"),
        ("nbgrader_config.py", "c.Autograder.question_timeouts = {'hw/total': 9}"),
    ],
)
def test_a_new_seed_or_limit_exports_as_review(course, path, contents):
    original = (course.root / path).read_text()
    course.write_file(path, original + contents if path.endswith(".py") else contents)
    assert get_totals(course) == {"right": "review", "wrong": "review"}
    course.write_file(path, original)
    assert get_totals(course) == {"right": 9, "wrong": 6.5}


def test_a_limit_for_another_assignment_invalidates_nothing(course, grade):
    course.write_file("source/other/other.ipynb", make_notebook(IN_KERNEL_CELLS))
    course.write_config(DUE + "c.Autograder.question_timeouts = {'double': 9, 'other/square': 9}")
    assert get_totals(course) == {"right": 9, "wrong": 6.5}
    assert grade(course) == []


def test_options_of_one_run_do_not_invalidate_its_results(course):
    # As `nbgrader autograde --Execute.timeout=99` configures its course.
    configured = course.assignment
    configured.course.config.Execute.timeout = 99
    executor = executors.create_local_executor(1)
    assert coordinator.grade_assignment(configured, ["right"], executor=executor).graded
    invoke_cli(course, "grade", "hw", "--student", "wrong", "--unconfined")
    assert get_totals(course) == {"right": 9, "wrong": 6.5}


def test_a_file_that_a_hidden_region_reads_exports_as_review(grader_side_course, grade):
    test = format_grader_side_test("assert facts['length'] == int(open('../../length.txt').read())")
    grader_side_course.write_source(
        [*GRADER_SIDE_CELLS[:2], *GRADER_SIDE_CELLS[10:12], make_test_cell("facts-hidden", 2, test)]
    )
    grader_side_course.write_file("length.txt", "10")
    grader_side_course.submit(s1={"facts": "facts = {'length': 10}"})
    grade(grader_side_course)
    assert get_totals(grader_side_course) == {"s1": 2}
    grader_side_course.write_file("length.txt", "11")
    assert get_totals(grader_side_course) == {"s1": "review"}


def test_a_readable_file_in_the_course_exports_as_review_and_is_regraded(in_kernel_course, grade):
    expected_path = in_kernel_course.write_file("data/expected.txt", "4")
    test = make_test_cell(
        "double-test", 2, f"assert double(1) <= int(open('{expected_path}').read())"
    )
    in_kernel_course.write_source([*IN_KERNEL_CELLS[:4], test])
    in_kernel_course.write_config("c.Autograder.readable = ['data']")
    in_kernel_course.submit(s1=WRONG_DOUBLE)
    grade(in_kernel_course)
    assert (get_totals(in_kernel_course), grade(in_kernel_course)) == ({"s1": 2}, [])
    expected_path.write_text("3")
    assert get_totals(in_kernel_course) == {"s1": "review"}
    assert (grade(in_kernel_course), get_totals(in_kernel_course)) == (["model", "s1"], {"s1": 0})


def test_a_damaged_record_is_graded_again(course, grade):
    damage = "record = cast(x'7bff80' as text)"  # not even UTF-8
    execute_sql(course, f"update autograder_record set {damage} where student = 'wrong'")
    assert get_totals(course) == {"right": 9, "wrong": "review"}
    grades = compute_grades(course.assignment)
    assert [diagnostic.code for diagnostic in grades[1].diagnostics] == [SubmissionCode.NOT_GRADED]
    feedback.refresh_pages(course.assignment, grades)
    assert grade(course) == ["wrong"]
    assert get_totals(course) == {"right": 9, "wrong": 6.5}


def test_manual_grade_is_flagged_if_a_damaged_record_hides_what_changed(course, grade):
    execute_sql(course, "update autograder_record set record = '{' where student = 'wrong'")
    course.submit(wrong=WRONG | {"why": "Second thoughts."})
    grade(course)
    wrong = compute_grades(course.assignment)[1]
    assert (wrong.status, wrong.manual_score) == (SubmissionStatus.REVIEW, 1.5)
    assert "has changed since it was marked" in formatting.format_submission_diagnostics(
        wrong.diagnostics
    )


def test_one_student_can_be_graded_alone(course):
    course.submit(s001=GRADER_SIDE_ANSWERS, s002=GRADER_SIDE_ANSWERS)
    assert "'s001'" in invoke_cli(course, "grade", "hw", "--student", "s01", exit_code=2).output
    set_points(course, "total-hidden", 5)
    output = invoke_cli(course, "grade", "hw", "--student", "s001", "--student", "wrong").output
    assert "Ran 1" in output
    assert "11 / 11" in output
    assert "s002" not in output
    assert get_totals(course) == {"right": 9.9, "s001": 11, "s002": "review", "wrong": 6.5}
    assert course.get_cell_scores()["right", "hw", "total-hidden"] == 5
    assert "Ran 0, 1 unchanged" in invoke_cli(course, "grade", "hw", "--student", "s001").output
    assert "Ran 1" in invoke_cli(course, "grade", "hw", "--student", "s001", "--force").output


def test_edit_graded_for_one_student_and_reverted_loses_no_manual_grade(course, grade):
    course.write_source(
        [
            *GRADER_SIDE_CELLS[:10],
            make_answer_cell("half", format_solution_function("half(x)", "return x / 2")),
        ]
    )
    grade(course, "right")
    course.write_source(GRADER_SIDE_CELLS)
    assert grade(course) == ["right"]
    wrong = compute_grades(course.assignment)[1]
    assert (wrong.total, wrong.comments) == (6.5, {("hw", "why"): "Nearly."})
