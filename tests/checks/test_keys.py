"""The spellings that a key accepts, and the keys that are invalid."""

import random

import numpy as np
import pytest

from autograder import Choice, Value
from autograder.authoring import builder
from autograder.checks.keys import grade_against_key
from autograder.errors import UserError
from autograder.instant_checks import NotYet, expect_form
from autograder.model.diagnostics import DiagnosticCode
from tests.courses import REFERENCE


def is_accepted(answer, key):
    return all(result.passed for result in grade_against_key(answer, key, 1))


def list_diagnostic_codes(answer, key):
    return [
        diagnostic.code
        for result in grade_against_key(answer, key, 1)
        for diagnostic in result.diagnostics
    ]


DISTINCT_OPTIONS = [
    ("train < test", "train > test"),
    ("train < test", "train <= test"),
    ("train = test", "train != test"),
    ("bias + variance", "bias - variance"),
    ("x * y", "x / y"),
    ("x - y", "xy"),
    ("(a + b) * c", "a + b * c"),
    ("bias ↑, variance ↓", "bias ↓, variance ↑"),
    ("C", "C++"),
    ("x", "-x"),
    ("0", "> 0"),
    (".5", "5"),
    ("01", "001"),
    ("[0, 1]", "(0, 1)"),
    ("*", "**"),
]


@pytest.mark.parametrize(("option", "other"), DISTINCT_OPTIONS)
def test_meaningful_symbols_distinguish_options(option, other):
    for right, wrong in [(option, other), (other, option)]:
        assert is_accepted(right, Choice(right))
        assert not is_accepted(wrong, Choice(right))
        assert list_diagnostic_codes(wrong, Choice(right, wrong={wrong: "No."})) == [
            DiagnosticCode.KNOWN_MISTAKE
        ]


@pytest.mark.parametrize(
    ("option", "answers"),
    [
        ("b", ["B", "(b)", "b)", "b.", "b:", "[b]", "'b'", "“b”", "*b*", "<b>", "b!", "#b", "b,"]),
        ("b", ["- b", "-> b", " b\n", "**(B)**", "b ✓"]),
        ("knn", ["k-NN", "K NN", "k_nn", "k.n.n.", "k-n-n", "k\N{EN DASH}NN", "`knn`"]),
        ("train <= test", ["Train<=Test", "train ≤ test", "(train <= test)."]),
        ("x - y", ["x-y", "$X \N{MINUS SIGN} Y$"]),
        ("0.001", [1e-3, "1e-3", ".0010"]),
    ],
)
def test_decoration_is_ignored(option, answers):
    assert [answer for answer in answers if not is_accepted(answer, Choice(option))] == []


def has_form(answer, form, **options):
    try:
        expect_form("answer", answer, form, **options)
    except NotYet:
        return False
    return True


FAMILIES = ["tree", "linear", "knn", "naive_bayes"]
TERMS = ["bias", "variance", "both"]
TRENDS = ["rises", "flat", "falls"]


@pytest.mark.parametrize(
    ("answer", "options", "expected_option"),
    [
        ("decision tree", FAMILIES, "tree"),
        ("The Decision-Tree classifier", FAMILIES, "tree"),
        ("linear model", FAMILIES, "linear"),
        ("high variance", TERMS, "variance"),
        ("rise", TRENDS, "rises"),
        ("it stays flat", TRENDS, "flat"),
        ("Option (B)", list("abc"), "b"),
        ("high variance", ["variance", "high variance"], "high variance"),
        ("train<test", ["train < test", "train > test"], "train < test"),
        *[(text, TERMS, None) for text in ("not bias", "low bias", "no bias", "bias or variance")],
        *[(text, FAMILIES, None) for text in ("non-linear", "boosted tree", "the model")],
        ("does not rise", TRENDS, None),
        ("bias", ["high bias", "low bias"], None),
        ("load", ["loads", "dumps"], None),
        ("a b", list("abc"), None),
        ("high low", ["high", "low"], None),
        ("data, model", ["data", "model"], None),
        ("train test", ["train < test", "train > test"], None),
    ],
)
def test_visible_check_and_key_parse_the_same_option(answer, options, expected_option):
    assert has_form(answer, options) == (expected_option is not None)
    for right in options:
        wrong = {option: "No." for option in options if option != right}
        assert is_accepted(answer, Choice(right, wrong=wrong)) == (right == expected_option)
        if "high variance" not in options:  # which only a key that lists it can tell from variance
            assert is_accepted(answer, Choice(right)) == (right == expected_option)


@pytest.mark.slow
def test_answer_has_the_right_form_exactly_if_some_key_accepts_it():
    rng = random.Random(0)
    words = [*FAMILIES, "decision", "the", "not", "model", "k-NN", "Trees", "and", ",", "<", "("]
    keys = [
        Choice(option, wrong={other: "No." for other in FAMILIES if other != option})
        for option in FAMILIES
    ]
    accepted_count = 0
    for _ in range(500):
        answer = " ".join(rng.choices(words, k=rng.randint(1, 3)))
        accepting_count = sum(is_accepted(answer, key) for key in keys)
        assert accepting_count == has_form(answer, FAMILIES), answer
        accepted_count += accepting_count
    assert 50 < accepted_count < 450


@pytest.mark.parametrize("answer", ["6", " 6.0", np.array(6), np.int8(6), "six", "6 or 7", [6, 6]])
def test_visible_check_and_key_agree_on_numbers_and_dict_keys(answer):
    entries = {"The Count": answer}
    assert has_form(entries, {"the_count": float}) == is_accepted(entries, {"the_count": Value(6)})


def test_exclamation_mark_counts_where_an_option_has_one():
    assert not is_accepted("n", Choice("n!"))
    assert not is_accepted("n!", Choice("n", wrong={"n!": "Too many."}))


def test_several_options_with_symbols_can_share_a_string():
    key = Choice(["a + b", "1/n"], wrong={"a - b": "No."})
    assert is_accepted("a + b, 1/n", key)
    assert is_accepted("1/n and a+b", key)
    assert not is_accepted("a - b, 1/n", key)
    assert is_accepted("(a, b)", Choice(["a", "b"]))


@pytest.mark.parametrize("key", [Choice("0", wrong={"1": "No."}), Choice(0, wrong={1: "No."})])
def test_number_names_the_option_that_it_equals(key):
    for answer in (0, 0.0, -0.0, "0.0", np.float64(0), [0.0], np.array([0.0])):
        assert is_accepted(answer, key), answer
    assert list_diagnostic_codes(1.0, key) == [DiagnosticCode.KNOWN_MISTAKE]
    assert list_diagnostic_codes(0.5, key) == [DiagnosticCode.NOT_AN_OPTION]


def test_number_in_quotes_is_that_number():
    key = Value(6, mistakes={"One short.": 5})
    assert is_accepted("6", key)
    assert is_accepted(" 6.0 ", key)
    assert is_accepted(["1", 2], Value([1, 2]))
    assert list_diagnostic_codes("5", key) == [DiagnosticCode.KNOWN_MISTAKE]
    assert list_diagnostic_codes("7", key) == [DiagnosticCode.WRONG_VALUE]
    assert list_diagnostic_codes("six", key) == [DiagnosticCode.RESULT_OF_WRONG_TYPE]
    assert is_accepted("6", Value("6"))


def test_dict_keys_that_normalize_alike_keep_their_own_answers():
    key = {"n": Value(1), "N": Value(2)}
    assert is_accepted({"n": 1, "N": 2}, key)
    assert not is_accepted({"n": 2, "N": 2}, key)


@pytest.mark.parametrize(
    "options",
    [
        {"must": "k-NN", "wrong": {"knn": "No."}},
        {"must": ["a", "A"]},
        {"must": "a", "may": "(a)"},
        {"must": "a", "wrong": {"a": "No."}},
        {"must": "0", "wrong": {"1": "No.", "1.0": "No."}},
    ],
)
def test_colliding_options_are_rejected(options):
    with pytest.raises(UserError, match="count as the same answer"):
        Choice(**options)


def test_option_that_normalizes_to_nothing_is_rejected():
    with pytest.raises(UserError, match="no answer at all"):
        Choice("?")


@pytest.mark.slow
def test_build_names_the_options_that_collide(grader_side_course):
    grader_side_course.write_file(
        "solutions/reference/sums.py", REFERENCE.replace('{"yes":', '{"No.":')
    )
    with pytest.raises(
        UserError, match=r"^hw.ipynb, cell 6 .*: A Choice has the options 'no' and 'No\.'"
    ):
        builder.build_assignment(grader_side_course.assignment)
    assert not (grader_side_course.root / "release").exists()
