"""`autograder new`."""

import pytest

from autograder.authoring.scaffolding import create_assignment, initialize_course
from autograder.course.layout import load_course
from autograder.errors import UserError
from tests.courses import SampleCourse


@pytest.mark.slow
def test_new_assignment_passes_audit_and_build(tmp_path):
    course = SampleCourse(tmp_path, "6-trees")
    course.write_config()
    assert "solutions/reference/6_trees.py" in course.run_cli("new", course.name).stdout
    report = course.run_cli("audit", course.name, "--jobs", 1).stdout
    assert " 0 faults" in report
    assert "close" not in report
    course.run_cli("build")
    total = sum(question.points for question in course.assignment.questions)
    assert (
        f"# 6-trees ({total:g} points)" in (tmp_path / "release/6-trees/6-trees.ipynb").read_text()
    )


@pytest.mark.parametrize(
    "name",
    ["hw", "HW", "sums", "old", "a-b", "reference", "", ".", "../up", "a b", "a+b", "x" * 300],
)
def test_used_or_invalid_name_is_rejected_without_writing(grader_side_course, name):
    grader_side_course.write_file("solution/old/by-hand.pdf", "mine")
    grader_side_course.write_file("solutions/reference/a_b/__init__.py", "")
    original_paths = set(grader_side_course.root.parent.rglob("*"))
    with pytest.raises(UserError, match=r"exists already|cannot name"):
        create_assignment(load_course(grader_side_course.root), name)
    assert set(grader_side_course.root.parent.rglob("*")) == original_paths


def test_directory_without_course_is_rejected(tmp_path):
    with pytest.raises(UserError, match="autograder init"):
        create_assignment(load_course(tmp_path), "hw")


def test_new_course_has_its_own_seed_and_nothing_drawn_from_the_bundled_one(tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda limit: 1234)
    initialize_course(tmp_path)
    assert load_course(tmp_path).settings.variant_seed == 1234
    assert not list(tmp_path.glob("source/*/.variants.json"))
    assert not (tmp_path / "release/ps1-distances").exists()
    assert (tmp_path / "solutions/ps1-distances/ps1-distances.ipynb").is_file()
