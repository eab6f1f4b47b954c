"""An assignment with k-means, a pandas analysis and a held-out score, through the commands."""

import pytest

from tests.ml_course import classes
from tests.ml_course.analysis import EXERCISES, SETUP, write_files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = classes.create_course(tmp_path_factory.mktemp("analysis"), SETUP, EXERCISES)
    write_files(course)
    classes.submit_answers(course, EXERCISES, wrong1={"predict": "predict = lambda r: 55 * r"})
    course.grade()
    return course


@pytest.fixture(scope="module")
def results(course):
    return classes.read_results(course)


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.name)
def test_answers_are_graded_as_labelled(results, exercise):
    classes.assert_graded_as_labelled(results, exercise)


def test_held_out_score_earns_partial_points_and_is_exported(course):
    rows = course.export_grades()
    cells = {
        student: (rows[student]["predict"], rows[student]["predict: error"])
        for student in ("right0", "wrong0", "wrong1")
    }
    assert cells == {"right0": ("1", "2"), "wrong0": ("0", "98"), "wrong1": ("0.75", "10")}
    assert "Measured error: 10." in classes.read_feedback_text(course, "wrong1")
