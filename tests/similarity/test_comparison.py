"""Which pairs are reported in synthetic classes that are read from real notebooks."""

import ast
import json
import random
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup

from autograder import similarity
from autograder.model.diagnostics import SubmissionCode
from autograder.model.grades import StudentGroup
from autograder.reporting import report
from autograder.similarity import comparison, diagnostics
from autograder.similarity.documents import FeatureKind
from tests.courses import SampleCourse, make_markdown_cell
from tests.similarity import synthetic

pytestmark = pytest.mark.slow


@pytest.fixture
def synthetic_course(tmp_path):
    return SampleCourse.create(tmp_path / "course", synthetic.CELLS)


def generate_independent_class(size):
    rng = random.Random(size)
    return {f"s{number}": synthetic.generate_submission(rng) for number in range(size)}


def submit_class(synthetic_course, submissions):
    assignment = synthetic_course.assignment
    return assignment, synthetic.write_submissions(synthetic_course, assignment, submissions)


def find_pair_names(assignment, grades):
    pairs = similarity.find_similar_pairs(similarity.collect_documents(assignment, grades))
    return {frozenset({pair.first.name, pair.second.name or "solution"}) for pair in pairs}


def make_pair(*members):
    return frozenset(members)


def test_synthetic_answers_are_valid_python():
    for submission in generate_independent_class(100).values():
        for name, text in submission.answers.items():
            assert name in synthetic.ESSAYS or ast.parse(text).body


def test_planted_copies_are_found_with_at_most_one_independent_pair(synthetic_course):
    submissions, planted = synthetic.generate_class(100, seed=500, copies=1)
    reported = find_pair_names(*submit_class(synthetic_course, submissions))
    assert reported >= {
        members for members, disguise in planted.items() if disguise != "copy_code_only"
    }
    assert len(reported - planted.keys()) <= 1


@pytest.mark.parametrize("size", [2, 12])
def test_identical_notebooks_are_found_in_a_class_of_any_size(synthetic_course, size):
    submissions = generate_independent_class(size)
    assert find_pair_names(
        *submit_class(synthetic_course, submissions | {"s1": submissions["s0"]})
    ) == {make_pair("s0", "s1")}


def test_sentences_match_when_every_shingle_is_common(synthetic_course, monkeypatch):
    """As it is in a class of many thousands."""
    monkeypatch.setattr(comparison, "MAX_DOCUMENT_FREQUENCY", 2)
    submissions = {
        student: replace(item, bodies={})
        for student, item in generate_independent_class(150).items()
    }
    submissions["s1"] = synthetic.reorder_statements(submissions["s0"], random.Random(0))
    [reported] = similarity.find_similar_pairs(
        similarity.collect_documents(*submit_class(synthetic_course, submissions))
    )
    assert (reported.first.name, reported.second.name) == ("s0", "s1")
    assert reported.matches[0].feature_kind is FeatureKind.SENTENCES


@pytest.mark.parametrize("size", [2, 3, 40])
def test_common_short_functions_are_not_evidence(synthetic_course, size):
    common_bodies = {name: ["return np.mean(X == y) + 1"] for name in synthetic.FUNCTIONS}
    submissions = {
        student_id: replace(submission, bodies=common_bodies, wrong={})
        for student_id, submission in generate_independent_class(size).items()
    }
    assert not find_pair_names(*submit_class(synthetic_course, submissions))


def test_copies_of_solution_are_paired_only_with_solution(synthetic_course):
    copiers = {f"c{number}": replace(synthetic.SOLUTION, added=[]) for number in range(60)}
    reported = find_pair_names(
        *submit_class(synthetic_course, generate_independent_class(20) | copiers)
    )
    assert reported == {make_pair(copier, "solution") for copier in copiers}


@pytest.mark.parametrize(("cell_id", "is_found"), [("9f3a61c2", True), ("cell-1000", False)])
def test_shared_random_cell_id_is_sufficient(synthetic_course, cell_id, is_found):
    submissions = generate_independent_class(5)
    submissions |= {
        student: replace(submissions[student], added=[(cell_id, "")]) for student in ("s1", "s3")
    }
    assert find_pair_names(*submit_class(synthetic_course, submissions)) == (
        {make_pair("s1", "s3")} if is_found else set()
    )


def test_released_text_and_other_notebooks_are_no_evidence(synthetic_course):
    """Two students quote the question, keep an earlier release's prose, and add a stray file."""
    quoted, earlier, unrelated_text = (
        " ".join(submission.answers.values()) for submission in _generate_three_texts()
    )
    synthetic_course.write_source([make_markdown_cell(quoted), *synthetic.CELLS])
    assignment, grades = submit_class(synthetic_course, generate_independent_class(6))
    for student in ("s0", "s1"):
        path = synthetic_course.root / f"submitted/{student}/hw/hw.ipynb"
        tree = json.loads(path.read_bytes())
        tree["cells"][1]["source"] = earlier
        tree["cells"][-1]["source"] += quoted
        path.write_text(json.dumps(tree))
        synthetic_course.write_file(
            path.with_name("lecture.ipynb"), {"cells": [make_markdown_cell(unrelated_text)]}
        )
    assert not find_pair_names(assignment, grades)


def _generate_three_texts():
    rng = random.Random("texts")
    return [replace(synthetic.generate_submission(rng), bodies={}) for _ in range(3)]


def test_group_members_are_not_paired_and_share_diagnostic(synthetic_course):
    submissions = generate_independent_class(4)
    assignment, grades = submit_class(
        synthetic_course, submissions | {"s1": submissions["s0"], "s2": submissions["s0"]}
    )
    group = StudentGroup("g", ("s0", "s1"), owner_id="s0")
    grades[:2] = [replace(grade, group=group) for grade in grades[:2]]
    assert find_pair_names(assignment, grades) == {make_pair("s0", "s2")}
    annotated_grades = similarity.add_similarity_diagnostics(assignment, grades)
    others = [
        [diagnostic.params["students"] for diagnostic in grade.diagnostics]
        for grade in annotated_grades
    ]
    assert others == [[["s2"]], [["s2"]], [["s0"]], []]


def test_earlier_terms_are_compared_and_exclude_current_course(synthetic_course, caplog):
    synthetic_course.write_config("c.Autograder.earlier_terms = ['..', 'absent']")
    submissions = generate_independent_class(4)
    assignment, grades = submit_class(synthetic_course, submissions)
    earlier_notebook = synthetic.serialize_submission(
        assignment.source_notebooks[0], submissions["s2"]
    )
    for copy in ("submitted", "written-again"):
        synthetic_course.write_file(f"../last-year/{copy}/e7/hw.ipynb", earlier_notebook)
    synthetic_course.write_file("../last-year/broken.ipynb", earlier_notebook[:500])
    assert find_pair_names(assignment, grades) == {
        make_pair("s2", "../last-year/submitted/e7/hw.ipynb")
    }
    assert "absent, which is not a directory" in caplog.text
    assert "broken.ipynb' was not compared" in caplog.text


def test_diagnostics_are_staff_only_and_cached_until_inputs_change(synthetic_course, monkeypatch):
    submissions = generate_independent_class(3)
    assignment, grades = submit_class(
        synthetic_course, submissions | {"s1": submissions["s0"], "s2": synthetic.SOLUTION}
    )
    annotated_grades = similarity.add_similarity_diagnostics(assignment, grades)
    kinds = [SubmissionCode.SIMILAR_TO_CLASSMATE] * 2 + [SubmissionCode.SIMILAR_TO_SOLUTION]
    assert [
        diagnostic.code for grade in annotated_grades for diagnostic in grade.diagnostics
    ] == kinds
    assert not any(grade.student_diagnostics for grade in annotated_grades)
    assert [replace(grade, diagnostics=()) for grade in annotated_grades] == grades

    with monkeypatch.context() as patched:
        patched.delattr(diagnostics, "find_similar_pairs")
        assert similarity.add_similarity_diagnostics(assignment, grades) == annotated_grades
        rerendered_grades = [replace(item, revision="2") for item in grades]
        assert (
            similarity.add_similarity_diagnostics(assignment, rerendered_grades)[0].diagnostics
            == annotated_grades[0].diagnostics
        )
    (synthetic_course.root / ".autograder/hw.alike.json").write_text("[1")
    assert similarity.add_similarity_diagnostics(assignment, grades) == annotated_grades
    new_grades = synthetic.write_submissions(synthetic_course, assignment, submissions)
    regraded = [replace(item, submission_digest="another") for item in new_grades]
    assert not any(
        grade.diagnostics for grade in similarity.add_similarity_diagnostics(assignment, regraded)
    )


def test_shared_rare_failure_signatures_are_evidence(synthetic_course):
    submissions = generate_independent_class(40)
    signatures = dict.fromkeys(
        ["accuracy", "ridge", "standardise", "add_noise", "fold_errors"], "odd"
    )
    submissions |= {
        student: replace(submissions[student], wrong=signatures) for student in ("s0", "s1")
    }
    [reported] = similarity.find_similar_pairs(
        similarity.collect_documents(*submit_class(synthetic_course, submissions))
    )
    assert (reported.first.name, reported.second.name) == ("s0", "s1")
    assert sum(
        match.feature_kind is FeatureKind.FAILURE_SIGNATURE for match in reported.matches
    ) == len(signatures)


def test_report_shows_escaped_evidence_side_by_side(synthetic_course):
    submissions = generate_independent_class(5)
    submissions["s0"].essays["noise"].append("<script>alert(1)</script>")
    assignment, grades = submit_class(
        synthetic_course, submissions | {"s1": submissions["s0"], "s2": submissions["s0"]}
    )
    grades = [replace(grade, cell_grades=()) for grade in grades]
    page = BeautifulSoup(report.write_class_report(assignment, grades).read_bytes(), "html.parser")

    assert (
        len(page.select("#similarity .pair")),
        len(page.select("#similarity details.pair")),
    ) == (3, 2)
    sides = [
        [side.text for side in comparison.select("pre")]
        for comparison in page.select("#similarity .prose")
    ]
    assert [submissions["s0"].answers["noise"]] * 2 in sides
    assert page.select("#similarity mark")
    assert not page.select("#similarity script")
    assert "in common with s1, s2" in page.select_one("#students .notes").text
