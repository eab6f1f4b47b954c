"""What a student sees as they edit an answer module under `%autoreload`, in a real kernel."""

import os
import re

import pytest
from jupyter_client.manager import start_new_kernel

from autograder.authoring.release import generate_release_files
from autograder.files import write_files
from tests.courses import (
    SampleCourse,
    format_solution_function,
    make_locked_cell,
    make_markdown_cell,
    make_test_cell,
)
from tests.instant_checks.test_student_kernel import IMPORT, StudentSession

CELLS = [
    make_locked_cell("tools", IMPORT),
    make_locked_cell("setup", "%load_ext autoreload\n%autoreload 2\nfrom work import double, half"),
    make_markdown_cell("## 1 Double"),
    make_test_cell("double-visible", 1, "expect_call(double, 3, gives=6)\npassed()"),
    make_markdown_cell("## 2 Half"),
    make_test_cell(
        "half-hidden", 1, "### BEGIN HIDDEN TESTS\nassert half(2)\n### END HIDDEN TESTS"
    ),
    make_locked_cell("summary", "where_you_stand()"),
]
MODULE = "\n".join(
    format_solution_function(f"{name}(x)", "return x") for name in ("double", "half")
)


@pytest.fixture
def student(tmp_path):
    course = SampleCourse.create(tmp_path / "course", CELLS)
    course.write_file("source/hw/work.py", MODULE)
    write_files(tmp_path, generate_release_files(course.assignment))
    manager, client = start_new_kernel(cwd=str(tmp_path))
    yield StudentSession(client, course.fill_notebook({}), tmp_path / "hw.ipynb")
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.slow
def test_checks_follow_each_edit_of_the_module(student):
    path = student.path.with_name("work.py")
    stub = path.read_text()

    def save_answer(statement):
        modified_seconds = path.stat().st_mtime + 10
        path.write_text(stub.replace("raise NotImplementedError()", statement, 1))
        os.utime(path, (modified_seconds, modified_seconds))

    assert student.run_cells("tools", "setup", "double-visible") == (
        "Still to do: work.py, line 3, in double (then delete the `raise` line)"
    )
    save_answer("return x.twice")
    assert re.search(r"'twice'\n  work.py, line \d, in double", student.run_cells("double-visible"))
    save_answer("return 2 * x")
    student.run_cells("double-visible")
    assert student.get_summary_rows()[:2] == [
        "✓ 1 Double 1 point passes its visible check",
        "? 2 Half 1 point in work.py; no visible check",
    ]
    save_answer("return x")
    assert student.get_summary_rows()[0] == "? 1 Double 1 point changed: run its check again"
