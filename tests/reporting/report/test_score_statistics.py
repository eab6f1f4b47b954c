"""The report's statistics."""

import numpy as np
import pytest

from autograder.model.result import SubmissionStatus
from autograder.reporting.report.score_statistics import compute_class_statistics
from tests.builders import make_cell_grade, make_student_grade


def make_grades(rows):
    return [
        make_student_grade(
            f"s{number}", *(make_cell_grade(f"q{q}", score) for q, score in enumerate(row))
        )
        for number, row in enumerate(rows)
    ]


def test_statistics_agree_with_numpy():
    scores = np.random.default_rng(0).integers(0, 3, size=(40, 5))
    totals = scores.sum(axis=1)
    statistics = compute_class_statistics(make_grades(scores.tolist()))
    for question, column in zip(statistics.questions, scores.T, strict=True):
        assert question.difficulty == pytest.approx(1 - column.mean() / 2)
        assert question.discrimination == pytest.approx(np.corrcoef(column, totals - column)[0, 1])
        assert question.missed_count == (column < 2).sum()
    assert list(statistics.distribution.bin_counts) == np.histogram(totals, 10, (0, 10))[0].tolist()
    assert statistics.distribution.median == np.median(totals)
    assert statistics.distribution.standard_deviation == pytest.approx(totals.std(ddof=1))


@pytest.mark.parametrize(
    "rows",
    [[(0, 0), (1, 1), (2, 2)], [(2, n % 3) for n in range(12)], [(n % 3, 0.1) for n in range(12)]],
    ids=["few students", "same mark", "same rest"],
)
def test_discrimination_is_none_for_small_or_constant_samples(rows):
    assert compute_class_statistics(make_grades(rows)).questions[0].discrimination is None


def test_unscored_students_are_not_zeros():
    others = [
        make_student_grade("x", make_cell_grade("q0", 0), status=s)
        for s in SubmissionStatus
        if not s.is_scored
    ]
    statistics = compute_class_statistics([*make_grades([(2,)]), *others])
    assert (
        statistics.scored_count,
        statistics.distribution.mean,
        statistics.questions[0].difficulty,
    ) == (1, 2, 0)
    assert statistics.distribution.standard_deviation is None


def test_partly_graded_question_has_no_statistics_and_is_excluded_from_totals():
    statistics = compute_class_statistics(
        make_grades([(n % 3, n % 3) for n in range(12)] + [(1, None)])
    )
    assert (statistics.distribution.points, statistics.distribution.maximum) == (2, 2)
    partly_graded = statistics.questions[1]
    assert (
        partly_graded.ungraded_count,
        partly_graded.difficulty,
        partly_graded.discrimination,
    ) == (1, None, None)


def test_blank_notebook_is_excluded_from_discrimination():
    opposed = [(n % 2 + 1, 2 - n % 2) for n in range(12)]
    assert compute_class_statistics(make_grades([*opposed, (0, 0)])).questions[
        0
    ].discrimination == pytest.approx(-1)
