"""Every parameter set of the five assignments, and what copied answers earn. No kernel is used."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from autograder.checks.context import CheckContext
from autograder.checks.invocation import to_plain_data
from autograder.checks.keys import Value, find_collisions, grade_against_key
from autograder.checks.variants import select_sets
from autograder.course.variants import find_variant_name
from autograder.grading.hidden_tests import run_without_answers
from autograder.model.variants import SOLUTION_INDEX
from autograder.model.worked_answers import format_worked_answer
from tests.assignments.notebooks import (
    get_solved_namespace,
    is_figure,
    load_assignment,
    read_code_cells,
    use_parameter_sets,
)
from tests.courses import ASSIGNMENT_NAMES, ROOT

STUDENT_IDS = [f"s{number:05}" for number in range(200)]
MAX_COPIED_FRACTION = 0.7

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", ASSIGNMENT_NAMES)]


class VariantQuestion:
    """A question's key and its worked answer, by the index of the parameter set."""

    def __init__(self, name, question, test):
        assignment = load_assignment(name)
        [notebook], table = assignment.source_notebooks, assignment.variants
        self.name, self.points, variant = question.name, test.points, find_variant_name(test)
        self.student_indices = [table.select_index(variant, each) for each in STUDENT_IDS]
        self.keys, self.answers = {}, {}
        for index in table.list_indices(variant):
            with select_sets({variant: table.get_literal(variant, index)}):
                context = CheckContext(2027, ROOT / "solutions/reference", {})
                [self.keys[index]] = run_without_answers(test, context).oracles
            # The other cells ran on the solution's set, so only the literals can make this right.
            namespace = dict(get_solved_namespace(name))
            exec(
                format_worked_answer(notebook, question.answer, table, {variant: index}), namespace
            )
            self.answers[index] = to_plain_data(namespace[question.name])

    def compute_copied_points(self):
        """Return the points by the set copied from, the solution's last, and then by student."""
        indices = [*range(len(self.keys) - 1), SOLUTION_INDEX]
        fractions = grade_all_pairs(
            [self.answers[index] for index in indices], [self.keys[index] for index in indices]
        )
        return self.points * fractions[:, self.student_indices]


def grade_all_pairs(answers, keys):
    """Return the score fraction of each of `answers`, by row, against each of `keys`."""
    if isinstance(keys[0], dict):
        return np.mean(
            [
                grade_all_pairs([answer[entry] for answer in answers], [key[entry] for key in keys])
                for entry in keys[0]
            ],
            axis=0,
        )
    # Known mistakes only choose a hint, and searching them would take most of the time.
    keys = [replace(key, mistakes={}) if isinstance(key, Value) else key for key in keys]
    verdicts = {}

    def grade_once(answer, key, key_text):
        pair = repr(answer), key_text
        if pair not in verdicts:
            verdicts[pair] = key.grade_answer(answer, 1).passed
        return verdicts[pair]

    labelled_keys = [(key, repr(key)) for key in keys]
    return np.array([[grade_once(answer, *pair) for pair in labelled_keys] for answer in answers])


@cache
def list_variant_questions(name):
    return [
        VariantQuestion(name, question, test)
        for question in load_assignment(name).questions
        for test in question.tests
        if find_variant_name(test)
    ]


def test_worked_answers_match_the_keys_of_every_set(name):
    questions = list_variant_questions(name)
    assert len(questions) >= 4
    for question in questions:
        for index, key in question.keys.items():
            results = grade_against_key(question.answers[index], key, 1)
            assert all(result.passed for result in results), (question.name, index)


def test_each_known_mistake_fails_clearly_and_gets_its_own_hint(name):
    for question in list_variant_questions(name):
        for index, key in question.keys.items():
            assert not list(find_collisions(key, min_error_ratio=10)), (question.name, index)


def test_every_set_is_displayed_with_short_numbers_and_passes_its_visible_check(name):
    questions = {question.name: question for question in list_variant_questions(name)}
    cells = [cell for cell in read_code_cells(name) if not is_figure(cell)]
    displays = [cell.source for cell in cells if "= get_variant(" in cell.source]
    visible_checks = {cell.id.removesuffix("-visible"): cell.source for cell in cells}
    namespace, pages = dict(get_solved_namespace(name)), set()
    for index in range(SOLUTION_INDEX, 32):
        with use_parameter_sets(name, index) as displayed:
            for source in displays:
                exec(source, namespace)
        pages.add(page := "\n".join(displayed))
        assert not re.search(r"\.\d{7}|np\.(float|int)", page)
        for answer_name, question in questions.items():
            namespace[answer_name] = question.answers.get(index, question.answers[SOLUTION_INDEX])
            exec(visible_checks[answer_name], namespace)
    assert len(pages) == 33


def test_copied_answers_earn_at_most_seven_tenths(name):
    """A copier keeps all the points of the questions that have no variant."""
    questions = list_variant_questions(name)
    total = sum(test.points for each in load_assignment(name).questions for test in each.tests)
    from_classmate = from_solution = total - sum(question.points for question in questions)
    for question in questions:
        points = question.compute_copied_points()
        from_classmate = from_classmate + points[question.student_indices]
        from_solution = from_solution + points[SOLUTION_INDEX]
    assert from_classmate.diagonal() == pytest.approx(total)
    from_classmate = from_classmate[~np.eye(len(STUDENT_IDS), dtype=bool)]
    for source, points in [("a classmate", from_classmate), ("the solution", from_solution)]:
        fractions = points / total
        above_limit = np.mean(fractions > MAX_COPIED_FRACTION)
        print(
            f"{name}, copied from {source}: mean {fractions.mean():.1%}, "
            f"maximum {fractions.max():.1%}, above the limit {above_limit:.2%}"
        )
        assert fractions.mean() < 0.62
        assert above_limit < 0.02
