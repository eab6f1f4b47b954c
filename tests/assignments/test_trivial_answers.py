"""What copying, reading figures and guessing earn in ps1 and ps2, by the real hidden cells."""

import numpy as np
import pytest

from autograder.checks.context import CheckContext, StudentCode
from autograder.checks.variants import select_sets
from tests.assignments.notebooks import load_assignment
from tests.courses import ROOT

#: For each exercise that the page helps with, the most that it gives away. Where only guessing is
#: left, the same option is given throughout, or each option once.
TRIVIAL_ANSWERS = {
    "ps1-distances": {
        "expected_squared_gap": lambda mu_x, mu_z, sigma: 2 * sigma**2 + (mu_x - mu_z) ** 2,
        "general_squared_gap": lambda mu_x, mu_z, sigma, *_: 2 * sigma**2 + (mu_x - mu_z) ** 2,
        "nearest_label": lambda points, labels, *_: labels[0],
        "add_noise_features": lambda X, *_: X,
        "concepts": dict.fromkeys(["square_root", "units", "worst_column", "remedy"], "c"),
    },
    "ps2-model-families": {
        "biases": {"tree": "a", "linear": "b", "knn": "c", "naive_bayes": "d"},
        "split_impurity": lambda *_: 4 / 15,
        "best_question": lambda X, y, thresholds: (0, thresholds[0]),
        "can_draw": dict.fromkeys("ABCDE", "naive_bayes"),
        "diagonal_feature": lambda X: X[:, 1] > -X[:, 0],
        "ring_feature": lambda X: np.hypot(*X.T) < 0.75,
    },
}
#: The fraction of each exercise that can be looked up, copied or read off a figure.
COPYABLE_EXERCISES = {
    "ps1-distances": {"by_hand": 1},
    # Three of the concepts are common sense, and a fourth stands for luck on the rest.
    "ps2-model-families": dict.fromkeys(["sketches", "rule_labels", "struggles", "more_data"], 1)
    | {"concepts": 4 / 6},
}


@pytest.fixture(scope="module", params=TRIVIAL_ANSWERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def questions(name):
    """The questions that are marked automatically, by their answers' names."""
    all_questions = load_assignment(name).questions
    return {question.name: question for question in all_questions if question.tests}


def run_hidden_test(question, answer):
    """The results of the question's hidden cell for this answer, which breaks no source rule."""
    [test] = [test for test in question.tests if test.is_grader_side]
    code = StudentCode([(question.answer.solution_source, True)])
    context = CheckContext(2027, ROOT / "solutions/reference", {}, code)
    if callable(answer):
        answer = rename_function(answer, question.name)
    with context:
        exec(test.hidden_source, {question.name: answer})
    return context.results


def rename_function(function, name):
    """The function under the exercise's name, by which a rule on the source looks it up."""

    def answer(*args):
        return function(*args)

    answer.__name__ = name
    return answer


def compute_score_fraction(results):
    return sum(result.weight for result in results if result.passed) / sum(
        result.weight for result in results
    )


def test_copying_reading_figures_and_guessing_earn_under_a_quarter(name, questions):
    earned = {
        exercise: fraction * questions[exercise].points
        for exercise, fraction in COPYABLE_EXERCISES[name].items()
    }
    table = load_assignment(name).variants
    for exercise, answer in TRIVIAL_ANSWERS[name].items():
        with select_sets(table.get_literals({})):
            results = run_hidden_test(questions[exercise], answer)
        earned[exercise] = questions[exercise].points * compute_score_fraction(results)
    assert sum(earned.values()) < sum(question.points for question in questions.values()) / 4, (
        earned
    )
