"""Wrong answers that are right for other numbers, and the chance that is quoted for them."""

import itertools
import random

import pytest
from bs4 import BeautifulSoup

from autograder import similarity
from autograder.grades.student_grades import compute_grades
from autograder.model.diagnostics import SubmissionCode
from autograder.model.variants import SOLUTION_ID
from autograder.reporting.pages.templates import format_odds
from autograder.similarity.documents import FeatureKind, FragmentExtractor
from autograder.similarity.variant_chance import KeyHitRates, MatchRarity, WrongEntry
from tests.integrations.lms.helpers import invoke_cli
from tests.variant_class import (
    create_squares_course,
    get_parameter,
    get_right_answers,
    store_class,
)


def test_probability_equals_the_frequency_among_all_combinations_of_sets():
    rng = random.Random(0)
    indices_by_name = {"a": range(4), "b": range(5), "c": range(3)}
    combinations = [
        dict(zip(indices_by_name, indices, strict=True))
        for indices in itertools.product(*indices_by_name.values())
    ]
    for _ in range(50):
        entries = [
            WrongEntry(name, frozenset(rng.sample(indices_by_name[name], rng.randrange(3))))
            for name in rng.choices("abc", k=4)
        ]
        rarity = MatchRarity(entries, indices_by_name)
        counts = [rarity.count_rivals(combination) for combination in combinations]
        for threshold in set(counts):
            frequency = sum(count <= threshold for count in counts) / len(counts)
            assert rarity.compute_probability(threshold) == pytest.approx(frequency)


@pytest.mark.parametrize(
    ("matches", "probability"),
    [([{0}], 1 / 32), ([{0}, {0}], 1 / 32), ([set(range(16))], 1 / 2), ([{0}, {1}], 2 / 32)],
)
def test_shared_keys_and_entries_of_one_variant_are_not_counted_as_rare(matches, probability):
    rarity = MatchRarity([WrongEntry("a", frozenset(match)) for match in matches], {"a": range(32)})
    assert rarity.compute_probability(rarity.count_rivals({"a": 0})) == probability


def test_hit_is_surprising_only_if_other_slips_miss_and_no_known_mistake_explains_it():
    hit, miss = [WrongEntry("a", frozenset({0}))], [WrongEntry("a", frozenset())]
    known = [WrongEntry("a", frozenset({0}), is_known_mistake=True)]
    assert KeyHitRates([hit, *[miss] * 18]).estimate_hit_probability(hit, hit) == 1 / 20
    assert KeyHitRates([hit] * 19).estimate_hit_probability(hit, hit) == 19 / 20
    assert KeyHitRates([known, *[miss] * 18]).estimate_hit_probability(known, known) == 1


def test_odds_have_two_significant_digits():
    assert [format_odds(value) for value in (0.634, 1 / 32, 1 / 2449, 0)] == [
        "63%",
        "1 in 32",
        "1 in 2,400",
        "under 1 in a million",
    ]


def test_value_that_a_shared_set_explains_is_no_evidence_of_copying(tmp_path):
    assignment = create_squares_course(tmp_path / "course").assignment
    notebook = assignment.source_notebooks[0].fill_answers({"first": "first = 17 * 17"})
    extractor = FragmentExtractor(assignment.source_notebooks, assignment.questions)
    [fragment] = extractor.extract_from_file("hw.ipynb", notebook, {})
    assert fragment.text == "first = 17 * 17"
    assert FeatureKind.STRUCTURE not in fragment.features


def test_answers_for_an_id_that_was_corrected_get_a_note_and_no_suspicion(tmp_path):
    course = create_squares_course(tmp_path / "course")
    answers = {"s12": get_right_answers("s21"), **{f"slip{n}": {"first": 7} for n in range(3)}}
    store_class(course, {name: name for name in answers}, answers)
    assignment = course.assignment
    grades = similarity.add_similarity_diagnostics(assignment, compute_grades(assignment))
    assert [
        (grade.student_id, diagnostic.code, diagnostic.params)
        for grade in grades
        for diagnostic in grade.diagnostics
        if diagnostic.code.startswith("matches")
    ] == [("s12", SubmissionCode.MATCHES_MISTYPED_VARIANT, {"typed": "s21"})]


def test_report_lists_copied_answers_and_groups_a_mistake_across_variants(tmp_path):
    course = create_squares_course(tmp_path / "course")
    answers = {
        "copier": get_right_answers("source"),
        "reader": get_right_answers(SOLUTION_ID),
        "lucky": {"first": get_right_answers("source")["first"]},
        "slip": {"first": 7},
        **{name: {"second": 2 * get_parameter("second", name)} for name in ("twice1", "twice2")},
    }
    store_class(course, {name: name for name in ["source", *answers]}, answers)
    assignment = course.assignment
    grades = compute_grades(assignment)
    matches = similarity.find_variant_matches(assignment, grades)
    assert [(match.students, match.source_ids, match.is_significant) for match in matches] == [
        (("reader",), (), True),
        (("copier",), ("source",), True),
        (("lucky",), ("source",), False),
    ]
    assert matches[1].probability == pytest.approx(1 - (1 - 32**-3) ** 6)

    for _ in "computed", "cached":
        annotated = similarity.add_similarity_diagnostics(assignment, grades)
        assert {
            grade.student_id: diagnostic.code
            for grade in annotated
            for diagnostic in grade.diagnostics
            if diagnostic.code.startswith("matches")
        } == {
            "copier": SubmissionCode.MATCHES_CLASSMATE_VARIANT,
            "reader": SubmissionCode.MATCHES_SOLUTION_VARIANT,
        }
    assert [(grade.status, grade.total) for grade in annotated] == [
        (grade.status, grade.total) for grade in grades
    ]

    invoke_cli(course, "report", "hw")
    report = BeautifulSoup(assignment.course.get_report_path("hw").read_text(), "html.parser")
    assert report.select("#variant-matches .chance")[1].text == "1 in 5,500 by chance"
    [mistake] = [item for item in report.select(".mistake") if "doubles" in item.text]
    assert mistake.select_one(".number b").text == "2"
    assert mistake.select_one(".given").text.count("in place of") == 2
    assert "Worth a look" not in course.read_feedback("copier")
