"""The cost of submitting late: the rules that deduct points, and slip days.

The package's docstring lists the steps to add a rule.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, override

import sqlalchemy as sa
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties

from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.deadlines.allowances import Allowance, StudentLookup
from autograder.grades.deadlines.extensions import resolve_due_date
from autograder.grades.deadlines.settings import Deadlines, load_deadline_settings
from autograder.grades.deadlines.timing import LateSubmission, SubmissionTiming, compute_timing
from autograder.logs import SILENT_LOGGER


class LateRule(ABC):
    """Converts lateness into a penalty in points.

    A rule is not called for a submission that missed the cut-off, or that slip days fully cover.
    The deadline that it receives already includes extensions and slip days.
    """

    @abstractmethod
    def compute_penalty(self, student_id: str, score: float, late: LateSubmission) -> float | None:
        """Return the points to deduct from one notebook's `score`, or None for no penalty.

        The caller clamps the result between 0 and `score`.
        """

    def compute_percent(self, late: LateSubmission) -> float | None:
        """Return the percentage that `late` costs, or None if the penalty is not a percentage.

        A student is told this percentage while their score is still unknown.
        """
        return None


@dataclass(frozen=True)
class PercentPerDayRule(LateRule):
    """Deducts `c.Deadlines.percent_per_day` of the score for each started day."""

    settings: Deadlines
    percent_per_day: float

    @override
    def compute_penalty(self, student_id: str, score: float, late: LateSubmission) -> float:
        return round(score * late.count_late_days(self.settings) * self.percent_per_day / 100, 6)

    @override
    def compute_percent(self, late: LateSubmission) -> float:
        return min(self.percent_per_day * late.count_late_days(self.settings), 100)


@dataclass(frozen=True)
class NbgraderPluginRule(LateRule):
    """Deducts what the late submission plugin in the course's nbgrader configuration returns."""

    plugin: Any

    @override
    def compute_penalty(self, student_id: str, score: float, late: LateSubmission) -> float | None:
        try:
            late_seconds = (late.submitted_at - late.deadline).total_seconds()
            penalty = self.plugin.late_submission_penalty(student_id, score, late_seconds)
            return None if penalty is None else float(penalty)
        except Exception as error:
            raise UserError(
                f"The course's late plugin failed on {student_id!r}: {error!r}. "
                "Correct the class that c.AssignLatePenalties.plugin_class names."
            ) from error


def select_late_rule(assignment: Assignment) -> LateRule | None:
    """Return the rule configured for `assignment`, or None if lateness costs no points.

    Raises `UserError` if nbgrader's plugin cannot be loaded, or if two rules are configured.
    """
    course = assignment.course
    settings = load_deadline_settings(course)
    try:
        preprocessor = AssignLatePenalties(config=course.config, log=SILENT_LOGGER)
        plugin = preprocessor.plugin_class(parent=preprocessor, log=SILENT_LOGGER)
    except Exception as error:
        raise UserError(
            f"nbgrader's late plugin cannot be loaded: {error}. Check c.AssignLatePenalties and "
            "c.LateSubmissionPlugin in nbgrader_config.py."
        ) from error
    if type(plugin) is LateSubmissionPlugin and plugin.penalty_method == "none":
        percent_per_day = settings.get_setting("percent_per_day", course, assignment.name)
        return PercentPerDayRule(settings, percent_per_day) if percent_per_day else None
    if settings.percent_per_day:
        raise UserError(
            "nbgrader_config.py sets both c.Deadlines.percent_per_day and nbgrader's late plugin. "
            "Keep one of them."
        )
    return NbgraderPluginRule(plugin)


class SlipDayUsage(NamedTuple):
    """The slip days that a student uses on one assignment, and how many remain after it."""

    used_days: int
    remaining_days: int


def should_use_slip_days(assignment: Assignment) -> bool:
    """Return whether a late submission of `assignment` uses slip days.

    It does not if only other assignments have a penalty. A course with no penalty at all still
    counts slip days.
    """
    has_rule = select_late_rule(assignment) is not None
    return has_rule or not load_deadline_settings(assignment.course).percent_per_day


def compute_slip_day_usage(
    db: sa.Connection,
    assignment: Assignment,
    timing: SubmissionTiming,
    students: StudentLookup,
    allowances: Sequence[Allowance],
) -> dict[str, SlipDayUsage]:
    """Return the usage of each student who uses slip days on `assignment`, by student id.

    `timing` is that of `assignment`. Assignments with an earlier due date take their days first.
    """
    course = assignment.course
    term_days = load_deadline_settings(course).slip_days
    balances = Counter(dict.fromkeys(timing.late_submissions, term_days))
    for allowance in allowances:
        if allowance.student_id in timing.late_submissions:
            balances[allowance.student_id] += allowance.extra_slip_days
    if timing.due_at is None or not balances.total():
        return {}
    earlier_assignments = []
    for name in course.list_assignments():
        other = Assignment(course, name)
        due_at, _ = resolve_due_date(db, other)
        if due_at and (due_at, name) < (timing.due_at, assignment.name):
            earlier_assignments.append((due_at, name, other))
    for _, _, other in sorted(earlier_assignments):
        other_timing = compute_timing(db, other, students, allowances)
        balances.subtract(_allocate_slip_days(other, other_timing, balances))
    return {
        student_id: SlipDayUsage(days, balances[student_id] - days)
        for student_id, days in _allocate_slip_days(assignment, timing, balances).items()
        if days
    }


def _allocate_slip_days(
    assignment: Assignment, timing: SubmissionTiming, balances: Counter[str]
) -> dict[str, int]:
    """Return how many days of their entry in `balances` each late student uses on `assignment`."""
    if not should_use_slip_days(assignment):
        return {}
    settings = load_deadline_settings(assignment.course)
    max_days = settings.get_setting("max_slip_days", assignment.course, assignment.name)
    used_days = {}
    for student_id, late in timing.late_submissions.items():
        if not (late.missed_cutoff or late.is_disputed):
            days = min(late.count_late_days(settings), balances[student_id])
            used_days[student_id] = days if max_days is None else min(days, max_days)
    return used_days
