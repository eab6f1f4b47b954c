"""Which typed ids put a submission in review, and how a marker resolves that."""

import itertools

import pytest

from autograder.desk import variant_cases
from autograder.errors import UserError
from autograder.grades import groups
from autograder.grades.student_grades import compute_grades
from autograder.model.diagnostics import SubmissionCode
from autograder.storage.database import Gradebook
from tests.variant_class import TABLE, create_squares_course, store_class

TYPED_IDS = {
    "own": "own",
    "Capital": "capital",
    "typo": "tpyo",
    "borrower": "own",
    "suffix": "own#2",
    "twin1": "nobody",
    "twin2": "nobody",
    "member1": "member2",
    "resit": "resit#2",
    "stale": "stale",
}
CONFIG = 'c.Autograder.makeup_ids = {"hw/resit": "Resit#2", "hw/stale": "stale#2"}'


@pytest.fixture
def course(tmp_path):
    return create_squares_course(tmp_path / "course", CONFIG)


def summarize(grade):
    diagnostics = [item for item in grade.diagnostics if item.code.startswith("variant")]
    return grade.status, [(item.code, item.params.get("students")) for item in diagnostics]


def test_status_depends_on_the_class_and_not_on_the_order_of_grading(course):
    with Gradebook(course.assignment.course) as gradebook, gradebook.transaction() as db:
        members = dict.fromkeys(["member1", "member2"], groups.GroupMembership("Red"))
        groups.save_memberships(db, "hw", members)
    expected = {
        "borrower": ("review", [(SubmissionCode.VARIANT_ID_OF_CLASSMATE, ["own"])]),
        "suffix": ("review", [(SubmissionCode.VARIANT_ID_OF_CLASSMATE, ["own"])]),
        "twin1": ("review", [(SubmissionCode.VARIANT_ID_SHARED, ["twin2"])]),
        "twin2": ("review", [(SubmissionCode.VARIANT_ID_SHARED, ["twin1"])]),
        "stale": ("review", [(SubmissionCode.VARIANT_NOT_MAKEUP, None)]),
    }
    expected = dict.fromkeys([*TYPED_IDS, "member2"], ("graded", [])) | expected
    for typed_ids in TYPED_IDS, dict(reversed(TYPED_IDS.items())):
        store_class(course, typed_ids)
        assignment = course.assignment
        grades = compute_grades(assignment)
        assert {grade.student_id: summarize(grade) for grade in grades} == expected
    [twin] = compute_grades(assignment, student_ids=["twin1"])
    assert summarize(twin) == expected["twin1"]
    assert not twin.student_diagnostics


def test_id_that_was_searched_for_counts_as_the_classmate_whose_sets_it_gives(course):
    alias = next(
        alias
        for alias in map(str, itertools.count())
        if all(
            TABLE.select_index(name, alias) == TABLE.select_index(name, "own")
            for name in TABLE.variants
        )
    )
    store_class(course, {"own": "own", "searcher": alias})
    assert [summarize(grade) for grade in compute_grades(course.assignment)] == [
        ("graded", []),
        ("review", [(SubmissionCode.VARIANT_ID_OF_CLASSMATE, ["own"])]),
    ]


def test_acceptance_outlasts_a_regrade_but_not_another_id(course):
    store_class(course, {"a": "b", "b": "b", "c": "c"})
    assignment = course.assignment
    variant_cases.accept_typed_id(assignment, "a")
    store_class(course, {"a": "b"}, {"a": {"first": 0}})
    grade = compute_grades(assignment)[0]
    assert summarize(grade) == ("graded", [(SubmissionCode.VARIANT_ID_ACCEPTED, None)])
    assert grade.total == 4
    with pytest.raises(UserError, match="not in review"):
        variant_cases.accept_typed_id(assignment, "a")
    store_class(course, {"a": "c"})
    assert compute_grades(assignment)[0].status == "review"


def test_makeup_flags_only_the_marks_that_were_given_for_other_numbers(course):
    store_class(course, {"resit": "resit"})
    for name in "parity", "sign":
        course.set_manual_grade("resit", name, 1)
    store_class(course, {"resit": "resit#2"})
    [grade] = compute_grades(course.assignment)
    assert [question.name for question in grade.review_questions] == ["parity"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"a": "a#2"}, "not of the form"),
        ({"hw/a": "b#2"}, "as in 'a#2'"),
        ({"hw/a": "a"}, "as in 'a#2'"),
    ],
)
def test_invalid_makeup_is_refused(course, setting, message):
    course.write_config(f"c.Autograder.makeup_ids = {setting}")
    with pytest.raises(UserError, match=message):
        compute_grades(course.assignment)
