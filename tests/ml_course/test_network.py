"""A class hands in the two-layer network, whose answers are in modules."""

from contextlib import closing

import pytest

from autograder.authoring.audit import runner
from autograder.course.spec import build_grading_spec
from autograder.execution.launcher import Launcher
from tests.ml_course import network
from tests.ml_course.network import FULL_MARKS, fill_layers

pytestmark = pytest.mark.slow

#: Fails on its first call if the kernel can read a solved module.
SEARCHING_RELU = """
def relu(x):
    import pathlib
    for path in [*pathlib.Path.home().rglob("layers.py"), *map(pathlib.Path, {paths!r})]:
        try:
            assert "np.max" + "imum" not in path.read_text()
        except OSError:
            pass
    return x.clip(0)
"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = network.create_course(tmp_path_factory.mktemp("course"))
    course.run_cli("build", "hw")
    [notebook] = course.assignment.source_notebooks
    solved_paths = [str(course.root / f"{name}/hw/nn/layers.py") for name in ("source", "solution")]
    searching = {"relu": SEARCHING_RELU.format(paths=solved_paths)}
    submissions = {
        "styled": {"nn/layers.py": fill_layers(**network.OTHER_STYLE | searching)},
        "wrong": {
            "layers (1).py": fill_layers(
                relu=network.ABSOLUTE_RELU, affine=network.AFFINE_WITHOUT_BIAS
            )
        },
        "broken": {
            "nn/layers.py": fill_layers(softmax="def softmax(", affine=network.AFFINE_WITH_LOOP)
        },
        "missing": {},
    }
    common = {
        "hw.ipynb": notebook.fill_answers(notebook.solutions),
        "nn/network.py": network.NETWORK,
    }
    for student_id, files in submissions.items():
        for path, data in (common | files).items():
            course.write_file(f"submitted/{student_id}/hw/{path}", data)
    course.grade()
    return course


def test_each_mistake_is_charged_once(course):
    lost_points = {
        (student_id, name): FULL_MARKS[name] - score
        for (student_id, _, grade_id), score in course.get_cell_scores().items()
        if (name := grade_id.removesuffix("-hidden")) != grade_id and score != FULL_MARKS[name]
    }
    assert lost_points == {
        ("wrong", "relu"): 2,
        ("wrong", "affine"): 4,
        ("broken", "affine"): 1,
        ("broken", "softmax"): 1,
        ("missing", "relu"): 2,
        ("missing", "affine"): 4,
        ("missing", "softmax"): 1,
    }


def test_feedback_has_the_students_code_and_no_solution(course):
    page = course.read_feedback("wrong")
    for text in ("Negative entries become zero", "# nn/layers.py", "layers (1).py", "in place of"):
        assert text in page
    assert "from nn.layers import affine" in page
    assert "maximum" not in page
    assert "nn/layers.py was not submitted" in course.read_feedback("missing")


def test_solution_is_published_without_markers(course):
    solution = (course.root / "solution/hw/nn/layers.py").read_text()
    assert "return np.maximum(x, 0)" in solution
    assert "###" not in solution
    course.run_cli("build", "hw", "--check")


def test_audit_writes_each_candidate_into_the_module(course):
    spec = build_grading_spec(course.assignment)
    with closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:
        audit = runner.audit_question(spec, launcher, 0, [1])
    assert not audit.fault_counts
    assert audit.candidate_counts == {
        "correct answer": 2,
        "known mistake": 1,
        "shortcut": 2,
        "mutant": 1,
    }
