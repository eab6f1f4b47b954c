"""nbgrader's execution settings, and kernels other than the grader's own."""

import sys
from contextlib import closing

import pytest

from autograder.cache import environment
from autograder.cache.inputs import CurrentInputs
from autograder.course.settings import describe_unsupported_settings
from autograder.course.spec import build_grading_spec, build_kernel_settings
from autograder.errors import UserError
from autograder.execution.launcher import Launcher
from autograder.grading.pipeline import grade_submission
from autograder.grading.plan import plan_steps
from autograder.model.spec import Submission
from autograder.submission.discovery import discover_notebooks
from tests.courses import (
    SampleCourse,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_test_cell,
)

IPYKERNEL_ARGV = [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"]
QUESTION = make_answer_cell("f", format_solution_function("f()", "return 1"))
CORRECT_ANSWER, WRONG_ANSWER = "def f():\n    return 1", "def f():\n    return 2"


def install_kernelspec(course, monkeypatch, name, **fields):
    course.write_file(f"../kernels/{name}/kernel.json", {"argv": IPYKERNEL_ARGV} | fields)
    monkeypatch.setenv("JUPYTER_PATH", str(course.root.parent))


@pytest.mark.parametrize(
    "section", ["Execute", "ExecutePreprocessor", "NotebookClient", "Autograde.Execute"]
)
def test_kernel_name_is_read_from_each_section_and_changes_the_cache_key(in_kernel_course, section):
    def compute_digest():
        return environment.digest_environment(
            in_kernel_course.assignment, CurrentInputs(in_kernel_course.assignment)
        )

    default_digest = compute_digest()
    in_kernel_course.write_config(f"c.{section}.kernel_name = 'course'")
    assert build_kernel_settings(in_kernel_course.assignment.course).kernel_name == "course"
    assert compute_digest() != default_digest


def test_the_most_specific_section_wins_and_validation_settings_do_not_apply(in_kernel_course):
    in_kernel_course.write_config(
        "c.Autograde.Execute.timeout = 90\nc.Execute.timeout = 5\n"
        "c.Validator.Execute.kernel_name = 'validation'"
    )
    course_limits = build_kernel_settings(in_kernel_course.assignment.course)
    assert (course_limits.cell_timeout, course_limits.kernel_name) == (90, "")


@pytest.mark.slow
def test_the_configured_kernel_runs_with_its_arguments_and_variables(in_kernel_course, monkeypatch):
    install_kernelspec(in_kernel_course, monkeypatch, "course", env={"TOOLS": "/opt/bin:${PATH}"})
    test = "import os; assert os.environ['TOOLS'].endswith(':/bin') and given == f()"
    in_kernel_course.write_source([QUESTION, make_test_cell("t", 1, test)])
    in_kernel_course.write_config(
        "c.Execute.extra_arguments = ['--IPKernelApp.exec_lines=given = 1']"
    )
    in_kernel_course.submit(s1={"f": CORRECT_ANSWER})
    in_kernel_course.run_program(
        "nbgrader", "autograde", "hw", "--ExecutePreprocessor.kernel_name=course"
    )
    assert in_kernel_course.get_cell_scores() == {("s1", "hw", "t"): 1}


@pytest.mark.slow
def test_a_configured_kernel_that_is_not_installed_stops_grading(in_kernel_course):
    in_kernel_course.write_config("c.ExecutePreprocessor.kernel_name = 'absent'")
    in_kernel_course.submit(s1={})
    assert (
        "the kernel 'absent', which is not installed" in in_kernel_course.grade(exit_code=2).stderr
    )


@pytest.mark.slow
def test_ignore_pattern_discards_only_the_stderr_that_it_matches(start_grader):
    tests = [f"import sys; print({text!r}, file=sys.stderr)" for text in ("note: slow", "wrong")]
    cells = [
        QUESTION,
        *(make_test_cell(f"t{n}", 1, f"if f() == 2:\n  {t}") for n, t in enumerate(tests)),
    ]
    config = "c.IgnorePattern.enabled = True\nc.IgnorePattern.pattern = '^note:'"
    with start_grader(cells, config) as grader:
        assert [cell_result.score for cell_result in grader({"f": WRONG_ANSWER}).cells] == [1, 0]


def test_ignore_pattern_must_be_enabled_and_valid(in_kernel_course):
    in_kernel_course.write_config("c.IgnorePattern.pattern = '('")
    assert build_kernel_settings(in_kernel_course.assignment.course).ignored_stderr_pattern == ""
    in_kernel_course.write_config("c.IgnorePattern.pattern = '('\nc.IgnorePattern.enabled = True")
    with pytest.raises(UserError, match="not a regular expression"):
        build_kernel_settings(in_kernel_course.assignment.course)


def test_each_unsupported_setting_gets_a_warning(in_kernel_course):
    in_kernel_course.write_config(
        "c.ExecutePreprocessor.timeout_func = lambda cell: 99\nc.Execute.timeout = 9\n"
        "c.Execute.skip_cells_with_tag = 'slow'\nc.LimitOutput.max_lines = 5"
    )
    assert describe_unsupported_settings(in_kernel_course.assignment.course.config) == [
        "Execute.skip_cells_with_tag has no effect on grading.",
        "Execute.timeout_func has no effect on grading. Set c.Autograder.question_timeouts.",
        "LimitOutput.max_lines has no effect on grading. Set c.Autograder.output_kb.",
    ]


def create_course_in_language(tmp_path, monkeypatch, language, cells):
    """Declare ipykernel as the kernel of `language`, so that the grader adds no agent to it."""
    course = SampleCourse.create(tmp_path / "course")
    course.write_config(f"c.ClearSolutions.code_stub = {{{language!r}: 'todo = 1'}}")
    install_kernelspec(course, monkeypatch, "other")
    course.write_source(cells, kernel="other", language=language)
    return course


def grade_answers(course, answers):
    """Return the score of each test, without validating the solution in a kernel of its own."""
    spec = build_grading_spec(course.assignment)
    submission = Submission("s1", {"hw.ipynb": spec.source_notebooks[0].fill_answers(answers)})
    with closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:
        result = grade_submission(spec, launcher, submission).result
    return [cell.score_fraction for question in result.question_results for cell in question.cells]


def test_hash_lines_are_code_in_another_language(tmp_path, monkeypatch):
    cells = [
        make_cell("#define BASE 10"),
        make_answer_cell("size", "### BEGIN SOLUTION\n#define SIZE 3\n### END SOLUTION"),
        make_test_cell("t", 1, "#assert BASE * SIZE == 30"),
    ]
    course = create_course_in_language(tmp_path, monkeypatch, "c++", cells)
    spec = build_grading_spec(course.assignment)
    [notebook] = spec.source_notebooks
    # Read as Python, this would be the stub with a comment, and so blank.
    answer = "#define SIZE 4\ntodo = 1"
    files = {"hw.ipynb": notebook.fill_answers({"size": answer})}
    [discovered] = discover_notebooks([notebook], files)

    steps = plan_steps(spec, notebook, discovered.repaired.repaired_cells)

    assert [step.code for step in steps] == ["#define BASE 10", answer, "#assert BASE * SIZE == 30"]


@pytest.mark.slow
def test_in_another_language_a_test_that_writes_to_stderr_fails(tmp_path, monkeypatch):
    test = "import sys\nif f() != {}: print('wrong', file=sys.stderr)"
    cells = [QUESTION, *(make_test_cell(f"t{n}", 1, test.format(n)) for n in (1, 2))]
    course = create_course_in_language(tmp_path, monkeypatch, "other", cells)
    assert grade_answers(course, {"f": CORRECT_ANSWER}) == [1, 0]


@pytest.mark.slow
def test_in_r_a_test_that_only_warns_needs_review_and_one_that_raises_fails(tmp_path, monkeypatch):
    cells = [QUESTION, *(make_test_cell(f"t{n}", 1, f"assert f() == {n}") for n in (1, 2))]
    course = create_course_in_language(tmp_path, monkeypatch, "R", cells)
    answer = "import warnings\ndef f():\n    warnings.warn('coerced')\n    return 1"
    assert grade_answers(course, {"f": answer}) == [None, 0]
