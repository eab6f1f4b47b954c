"""Compute a class's score distribution, and each question's difficulty and discrimination."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from autograder.model.grades import QuestionGrade, StudentGrade
from autograder.model.source import Question

#: A correlation over fewer students than this is mostly noise, and is not reported.
MIN_CORRELATION_SAMPLE_SIZE = 10
HISTOGRAM_BIN_COUNT = 10


@dataclass(frozen=True)
class QuestionStatistics:
    """Statistics of one question. They are None until it is graded for every student."""

    question: Question
    points: float
    ungraded_count: int = 0
    #: The number of students who lost points.
    missed_count: int | None = None
    #: The mean fraction of the points that was lost.
    difficulty: float | None = None
    #: Pearson's correlation between this score and the sum of the other fully graded questions.
    discrimination: float | None = None


@dataclass(frozen=True)
class ScoreDistribution:
    """The students' totals on the fully graded questions, before late penalties."""

    points: float
    #: The histogram. The last bin includes full scores and extra credit.
    bin_counts: tuple[int, ...]
    mean: float
    median: float
    standard_deviation: float | None
    minimum: float
    maximum: float


@dataclass(frozen=True)
class ClassStatistics:
    """The statistics of a class. `distribution` is None if no question is fully graded."""

    scored_count: int
    distribution: ScoreDistribution | None
    questions: tuple[QuestionStatistics, ...]


def compute_class_statistics(grades: Sequence[StudentGrade]) -> ClassStatistics:
    """Compute the statistics of `grades`. Students without a score are omitted."""
    rows = [grade.question_grades for grade in grades if grade.status.is_scored]
    columns = [column for column in zip(*rows, strict=True) if column[0].points]
    complete_columns = [
        column for column in columns if all(grade.score is not None for grade in column)
    ]
    totals = [sum(column[row].score for column in complete_columns) for row in range(len(rows))]
    points = sum(column[0].points for column in complete_columns)
    # Points that everyone gets would hide the blank notebooks from the correlations.
    given_points = sum(column[0].points for column in columns if column[0].question.withdrawal)
    earned_totals = [round(total - given_points, 9) for total in totals]
    return ClassStatistics(
        scored_count=len(rows),
        distribution=_compute_distribution(totals, points) if complete_columns else None,
        questions=tuple(_compute_question_statistics(column, earned_totals) for column in columns),
    )


def _compute_distribution(totals: list[float], points: float) -> ScoreDistribution:
    """Summarize the non-empty `totals`, which are scores out of `points`."""
    bins = Counter(_get_bin_index(total / points) for total in totals)
    return ScoreDistribution(
        points=points,
        bin_counts=tuple(bins[index] for index in range(HISTOGRAM_BIN_COUNT)),
        mean=statistics.fmean(totals),
        median=statistics.median(totals),
        standard_deviation=statistics.stdev(totals) if len(totals) > 1 else None,
        minimum=min(totals),
        maximum=max(totals),
    )


def _get_bin_index(fraction: float) -> int:
    index = int(round(HISTOGRAM_BIN_COUNT * fraction, 9))  # so that 0.3 is not 0.2999...
    return min(max(index, 0), HISTOGRAM_BIN_COUNT - 1)


def _compute_question_statistics(
    column: Sequence[QuestionGrade], totals: list[float]
) -> QuestionStatistics:
    """Compute one question's statistics. `column` and `totals` have an entry for each student."""
    question, points = column[0].question, column[0].points
    scores = [grade.score for grade in column if grade.score is not None]
    if len(scores) < len(column):
        # The graded answers are a biased sample, because blank answers get their 0 at once.
        return QuestionStatistics(question, points, ungraded_count=len(column) - len(scores))
    # One blank notebook would make every question correlate with every other.
    nonzero_pairs = [(score, total) for score, total in zip(scores, totals, strict=True) if total]
    return QuestionStatistics(
        question,
        points,
        missed_count=sum(grade.has_lost_points for grade in column),
        difficulty=1 - statistics.fmean(min(score, points) for score in scores) / points,
        discrimination=_compute_correlation(
            [score for score, _ in nonzero_pairs], [total - score for score, total in nonzero_pairs]
        ),
    )


def _compute_correlation(scores: list[float], rest_scores: list[float]) -> float | None:
    """Return Pearson's correlation, or None if the samples are too small or either is constant."""
    if len(scores) < MIN_CORRELATION_SAMPLE_SIZE or any(
        max(sample) - min(sample) < 1e-9 for sample in (scores, rest_scores)
    ):
        return None
    return statistics.correlation(scores, rest_scores)
