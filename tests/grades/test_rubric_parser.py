"""Parsing marking schemes in the notations that instructors use."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.course.assignment import Assignment
from autograder.course.layout import open_course
from autograder.grades import rubric_parser
from tests.courses import ROOT


def parse_items(text):
    return [
        (item.points, item.description)
        for item in rubric_parser.parse_marking_scheme(text).rubric.items
    ]


@pytest.mark.parametrize(
    ("line", "points"),
    [
        ("- 2: Names linearity", 2),
        ("* 2 points: Names linearity", 2),
        ("+ 2 pts - Names linearity", 2),
        ("• 1 mark — Names linearity", 1),
        ("- **2 points:** Names linearity", 2),
        ("- (2) Names linearity", 2),
        ("- [ ] [2 pts] Names linearity", 2),
        ("(1.5 points) Names linearity", 1.5),
        ("1. Names linearity (2 points)", 2),
        ("3) Names linearity [2].", 2),
        ("(a) Names linearity: 2 marks", 2),
        ("- Names linearity: 2", 2),
        ("Names linearity (2 pts)", 2),
        ("2 marks for Names linearity", 2),
        ("Award 1 point if Names linearity", 1),
        ("+2 Names linearity", 2),
        ("- 0,5: Names linearity", 0.5),
        ("- 1½: Names linearity", 1.5),
        ("- 1/2 point: Names linearity", 0.5),
        ("- -1: Names linearity", -1),
        ("−0.5 for Names linearity", -0.5),
        ("Take off 1 if Names linearity", -1),
        ("| Points | For |\n|---|---|\n| 2 | Names linearity |", 2),
        ("| For | Points |\n|---|---|\n| Names linearity | 2 |\n| Total | 2 |", 2),
        ("# - 2: Names\n#   linearity", 2),
        ("- 2:\u00a0Names\r\n  linearity\r\n", 2),
        ("- 2: Names linearity\nTotal: 2 points", 2),
    ],
)
def test_an_item_is_parsed_in_every_notation(line, points):
    assert parse_items(line) == [(points, "Names linearity")]


@pytest.mark.parametrize(
    "text",
    [
        "Both points for the growing factor.",
        "- 2 clusters should be visible",
        "- Expects f(2) to be 4",
        "It follows from equation (2).",
        "1. Look at the plot",
        "- 2 – 3 sentences are enough",
        "Expect about 0.94 to 0.80, and a ratio of\n2:1 or so.",
    ],
)
def test_a_number_in_prose_is_not_an_item(text):
    parsed = rubric_parser.parse_marking_scheme(text)
    assert (parsed.rubric.items, parsed.guidance) == ((), text)


def test_lines_without_bullets_are_items_and_the_rest_is_guidance():
    parsed = rubric_parser.parse_marking_scheme(
        "Be generous.\n\n1 pt: The mean\n2 pts: The variance\n\nIgnore signs."
    )
    assert [item.points for item in parsed.rubric.items] == [1, 2]
    assert parsed.guidance == "Be generous.\n\nIgnore signs."


def test_nested_items_are_not_counted_twice():
    assert parse_items("- 2: Moments\n  - 1: The mean\n  - 1: The variance") == [
        (1, "The mean"),
        (1, "The variance"),
    ]
    assert parse_items("- Moments:\n  - 1: the mean") == [(1, "Moments: the mean")]
    assert parse_items("- The mean (1) and the variance (2)") == [
        (3, "The mean (1) and the variance (2)")
    ]
    assert parse_items("- 3: The mean (1) and the variance (2)")[0][0] == 3


def test_a_rubric_of_deductions_starts_at_full_points():
    assert rubric_parser.parse_marking_scheme(
        "-1 for no units\n-2 for no plot"
    ).rubric.starts_at_full_points
    assert not rubric_parser.parse_marking_scheme(
        "- 3: A plot\n- -1: No units"
    ).rubric.starts_at_full_points


@given(st.text("-+*|()[]:.,/# \n12½pointsfor"))
def test_item_ids_are_unique_for_any_text(text):
    parsed_items = rubric_parser.parse_marking_scheme(text).rubric.items
    assert len({item.id for item in parsed_items}) == len(parsed_items)


def test_the_items_of_each_of_the_kits_schemes_add_up_to_its_points():
    course = open_course(ROOT)
    questions = [
        question
        for name in course.list_assignments()
        for question in Assignment(course, name).questions
    ]
    questions_with_scheme = [question for question in questions if question.marking_scheme]
    assert questions_with_scheme
    for question in questions_with_scheme:
        item_total = sum(max(points, 0) for points, _ in parse_items(question.marking_scheme))
        assert item_total == question.points, question.label
