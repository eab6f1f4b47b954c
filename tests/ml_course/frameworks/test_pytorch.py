"""An assignment with a small PyTorch model, through the commands."""

import pytest
import torch

from tests.ml_course import classes
from tests.ml_course.frameworks.small_model import EXERCISES, MLP_SOLUTION, SETUP, WRONG_MODELS


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = classes.create_course(tmp_path_factory.mktemp("pytorch"), SETUP, EXERCISES)
    classes.submit_answers(course, EXERCISES, **WRONG_MODELS)
    course.grade()
    return course


@pytest.fixture(scope="module")
def results(course):
    return classes.read_results(course)


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.name)
def test_answers_are_graded_as_labelled(results, exercise):
    classes.assert_graded_as_labelled(results, exercise)


@pytest.mark.parametrize("exercise", EXERCISES[::4], ids=lambda exercise: exercise.name)
def test_hidden_test_passes_in_the_authors_own_process(exercise):
    namespace = {}
    exec("\n".join((SETUP, exercise.solution, exercise.hidden_test)), namespace)
    assert exercise.name in namespace


def test_wrong_model_gets_an_example_that_pastes_and_runs(results, capsys):
    checks = results["wrong0", "MLP"].checks
    assert [check.passed for check in checks] == [False, True]
    example = checks[0].counterexample
    for source, expected_output in (
        (WRONG_MODELS["wrong0"]["MLP"], example.actual),
        (MLP_SOLUTION, example.expected),
    ):
        exec(source + example.source, {"nn": torch.nn, "torch": torch})
        assert capsys.readouterr().out.strip() == expected_output


def test_detached_layer_loses_only_the_points_for_gradients(results):
    assert results["wrong1", "MLP"].score == 0.5
    assert "no gradient" in classes.format_feedback(results["wrong1", "MLP"])


def test_gradients_flow_through_a_substituted_helper(results):
    result = results["wrong0", "fit"]
    assert result.score == 1
    assert "our `loss` in place of yours" in classes.format_feedback(result)
