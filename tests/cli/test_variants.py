"""An assignment with variants, from `build` to its grades, through the commands."""

import pytest

from tests.variant_course import VARIANT_REFERENCE, create_variant_course

pytestmark = pytest.mark.slow


def test_worked_notebooks_earn_full_points_only_on_their_own_numbers(tmp_path):
    course = create_variant_course(tmp_path)
    assert (
        "Run `autograder build hw`"
        in course.run_cli(
            "solution", "hw", "--student", "s1", "--output", "s1.ipynb", exit_code=2
        ).stderr
    )
    course.run_cli("build")
    for student_id in ("s1", "s2"):
        output = f"submitted/{student_id}/hw/hw.ipynb"
        course.run_cli("solution", "hw", "--student", student_id, "--output", output)
    copied_path = tmp_path / "submitted/s2/hw/hw.ipynb"
    copied_text = (tmp_path / "submitted/s1/hw/hw.ipynb").read_text()
    copied_path.write_text(copied_text.replace(r"student_id = \"s1\"", r"student_id = \"s2\""))
    course.write_file("submitted/s3/hw/hw.ipynb", (tmp_path / "solution/hw/hw.ipynb").read_bytes())

    # Neither of these edits may reach the numbers that the work was done on.
    course.write_config("c.Autograder.variant_seed = 7")
    course.write_file("solutions/reference/gaps.py", VARIANT_REFERENCE.replace("-50, 50", "0, 9"))
    course.grade(exit_code=1)
    rows = course.export_grades()
    assert [row["status"] for row in rows.values()] == ["graded", "graded", "review"]
    assert [float(row["gap_test"]) for row in (rows["s1"], rows["s2"])] == [4, 0]
    assert float(rows["s1"]["auto_score"]) == 10
    table = course.assignment.variants
    given = table.get_parameters("gap", table.select_index("gap", "s2"))
    assert f"From {given.a} to {given.b}." in course.read_feedback("s2")
    assert "was not redrawn" in course.run_cli("build", "hw", "--redraw", exit_code=2).stderr


def test_solution_is_not_written_where_students_get_it(tmp_path):
    course = create_variant_course(tmp_path)
    process = course.run_cli(
        "solution", "hw", "--student", "s1", "--output", "release/hw/hw.ipynb", exit_code=2
    )
    assert "Students get the files" in process.stderr
    assert not (tmp_path / "release").exists()
