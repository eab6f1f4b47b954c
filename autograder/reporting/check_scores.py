"""Summarise a graded cell's checks for display: scores by check name, and counterexamples."""

from collections.abc import Sequence
from dataclasses import dataclass

from autograder.model.result import CheckResult, Counterexample
from autograder.reporting.messages import formatting


@dataclass(frozen=True, slots=True)
class NamedCheckScore:
    """The combined score of the checks that share a name."""

    #: Empty for the unnamed checks.
    name: str
    score: float
    points: float
    #: The checks did not run, because the answer fails on typical input.
    is_skipped: bool

    @property
    def title(self) -> str:
        return self.name or formatting.format_message("unnamed_part")

    @property
    def passed(self) -> bool:
        return self.score >= self.points


def score_named_checks(checks: Sequence[CheckResult], points: float) -> list[NamedCheckScore]:
    """Divide a cell's `points` among the names of its `checks`; empty for fewer than two names."""
    by_name: dict[str, list[CheckResult]] = {}
    for check in checks:
        if check.weight:
            by_name.setdefault(check.name, []).append(check)
    if len(by_name) < 2 or not points:
        return []
    points_per_weight = points / sum(check.weight for check in checks)
    return [
        NamedCheckScore(
            name,
            score=points_per_weight * sum(check.weight for check in named_checks if check.passed),
            points=points_per_weight * sum(check.weight for check in named_checks),
            is_skipped=all(check.is_skipped for check in named_checks),
        )
        for name, named_checks in by_name.items()
    ]


def collect_counterexamples(checks: Sequence[CheckResult]) -> dict[Counterexample, str]:
    """Map each distinct counterexample in `checks` to the name of the first check that has it."""
    counterexamples: dict[Counterexample, str] = {}
    for check in checks:
        if check.counterexample:
            counterexamples.setdefault(check.counterexample, check.name)
    return counterexamples
