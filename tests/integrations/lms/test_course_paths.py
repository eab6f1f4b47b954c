"""A course's own path is never read as a glob pattern."""

import pytest

from tests.courses import SampleCourse
from tests.integrations.lms.helpers import import_download, invoke_cli, read_submitted

pytestmark = pytest.mark.slow


def test_course_path_with_brackets_builds_and_imports(tmp_path):
    course = SampleCourse.create(tmp_path / "ML [2027]" / "course")
    course.write_file("source/hw/data [old]/points.csv", "1,2\n")
    course.write_file("source/hw/.ipynb_checkpoints/hw-checkpoint.ipynb", "{}")
    course.write_file("source/hw/data [old]/__pycache__/helpers.pyc", "")
    assert list(course.assignment.support_files) == ["data [old]/points.csv"]
    invoke_cli(course, "build", "hw")
    assert (course.root / "release/hw/hw.ipynb").exists()
    import_download(course, ["s1.ipynb"])
    assert read_submitted(course).keys() == {"s1"}
