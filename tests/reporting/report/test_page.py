"""What an instructor reads in the report."""

import pytest
from bs4 import BeautifulSoup

from autograder.model.result import SubmissionStatus
from autograder.reporting import report
from autograder.reporting.pages.templates import ENVIRONMENT
from autograder.similarity.documents import FeatureKind
from tests.builders import (
    create_empty_assignment,
    make_cell_grade,
    make_student_grade,
    make_submission_diagnostic,
)


def render_report(root, *grades):
    page = BeautifulSoup(
        report.write_class_report(create_empty_assignment(root), grades).read_bytes(),
        "html.parser",
    )
    for hidden in page.select(".inside-viewer"):
        hidden.decompose()
    return page.main


def test_submissions_that_need_review_come_first_with_cause(tmp_path):
    written_grade = make_cell_grade("essay", None, is_automatic=False)
    page = render_report(
        tmp_path,
        make_student_grade("s1", written_grade),
        make_student_grade(
            "s2",
            make_cell_grade("essay", 17),
            status=SubmissionStatus.REVIEW,
            diagnostics=(make_submission_diagnostic("Two copies."),),
        ),
        make_student_grade(
            "s3",
            written_grade,
            status=SubmissionStatus.ERROR,
            diagnostics=(make_submission_diagnostic("Disk full."),),
        ),
        make_student_grade("s4", written_grade, status=SubmissionStatus.MISSING),
    )
    first = " ".join(page.section.text.split())
    for expected in ("s2 Two copies.", "s3 Disk full.", "1 answer to mark", "nothing s4"):
        assert expected in first
    assert "nothing to review" not in first
    assert [link.text for link in page.select("#students a")] == ["s1", "s2", "s3"]
    assert [total.text for total in page.select("#students .total")] == ["0*"]


def test_every_feature_kind_has_a_label():
    template = ENVIRONMENT.get_template("report/similar_pairs.html")
    assert template.make_module(
        {"pair_views": [], "document_count": 1, "earlier_term_count": 0}
    ).kind_labels.keys() == set(FeatureKind)


def test_question_in_review_leaves_other_scores_in_table_and_statistics(tmp_path):
    review_grade = make_cell_grade("q2", 0, 5, manual_score=9)
    page = render_report(
        tmp_path,
        make_student_grade("s1", make_cell_grade("q1", 2), make_cell_grade("q2", 5, 5)),
        make_student_grade(
            "s2",
            make_cell_grade("q1", 1),
            review_grade,
            status=SubmissionStatus.REVIEW,
            review_questions=(review_grade.question,),
        ),
    )
    assert [total.text for total in page.select("#students .total")] == ["7", "1*"]
    assert [status.text for status in page.select("#students .status")] == ["graded", "review"]
    first, second = (" ".join(row.text.split()) for row in page.select("#questions tbody tr"))
    assert "1 of 2" in first and "1 to mark" in second
    assert "1 submission to review" in page.text


@pytest.mark.parametrize(
    "grades",
    [
        [],
        [make_student_grade()],
        [make_student_grade(cell_grades=())],
        [make_student_grade("s1", make_cell_grade("q", 0, 0))],
    ],
)
def test_a_tiny_class_has_a_report(tmp_path, grades):
    assert "nothing to review" in render_report(tmp_path, *grades).text
