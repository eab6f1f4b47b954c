"""Invalid input gets one clear message and a meaningful exit code."""

import subprocess
import sys

import pytest

from tests.courses import IN_KERNEL_ANSWERS

pytestmark = pytest.mark.slow


def test_help_lists_the_commands_without_loading_the_pipeline(in_kernel_course):
    assert all(
        word in in_kernel_course.run_cli("--help").stdout
        for word in ("build", "grade", "export", "Exit codes")
    )
    script = "import sys, autograder.cli; print({'nbgrader', 'numpy', 'rich'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_unknown_assignment_and_missing_course_exit_with_2(in_kernel_course, tmp_path):
    assert "Did you mean hw?" in in_kernel_course.run_cli("grade", "HW", exit_code=2).stderr
    assert (
        "is not a course"
        in in_kernel_course.run_cli("grade", "hw", cwd=tmp_path, exit_code=2).stderr
    )
    assert "Run `autograder import`" in in_kernel_course.grade(exit_code=2).stderr
    assert not (tmp_path / "gradebook.db").exists()


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        (
            "nbgrader_config.py",
            "c.Autograder.memory = 5",
            "c.Autograder.memory, which does not exist",
        ),
        ("nbgrader_config.py", "c.Autograder.memory_mb = 'much'", "memory_mb"),
        (
            "nbgrader_config.py",
            "c.Autograder.question_timeouts = {'triple': 5}",
            "'triple', which is no question",
        ),
        ("nbgrader_config.py", "c.(", "SyntaxError"),
        ("source/hw/hw.ipynb", "<<<<<<< HEAD", "not a readable notebook"),
        (
            "gradebook.db",
            "not a database, but long enough to be read as one" * 9,
            "gradebook cannot be used",
        ),
        ("submitted/caf\udce9/hw/hw.ipynb", "{}", "cannot be read as text"),
        (".autograder/seed", "secret", "one whole number"),
    ],
)
def test_invalid_course_file_is_named(in_kernel_course, path, text, message):
    in_kernel_course.submit(s1=IN_KERNEL_ANSWERS)
    in_kernel_course.write_file(path, text)
    assert message in in_kernel_course.grade(exit_code=2).stderr


def test_one_unreadable_notebook_leaves_the_class_graded_and_submitted_unchanged(in_kernel_course):
    in_kernel_course.submit(
        **{"[bold]s1": IN_KERNEL_ANSWERS, "s2": b"%PDF-1.4", "s3": IN_KERNEL_ANSWERS}
    )
    in_kernel_course.write_file("submitted/s3/hw/timestamp.txt", "yesterday-ish")
    original_files = {
        path: path.read_bytes() for path in in_kernel_course.root.glob("submitted/*/*/*")
    }
    table = in_kernel_course.grade(exit_code=1).stdout
    assert "[bold]s1   graded   5 / 5" in table
    assert "hw.ipynb is a PDF file" in table
    assert "timestamp.txt does not hold a date" in table
    assert {
        path: path.read_bytes() for path in in_kernel_course.root.glob("submitted/*/*/*")
    } == original_files
