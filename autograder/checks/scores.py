"""`check_score`: points on a scale for a measured score, such as the accuracy on held-out data."""

import math
from typing import Any

from autograder.checks import context
from autograder.checks.comparison import align_values
from autograder.checks.errors import CheckAborted, CheckError
from autograder.checks.invocation import to_plain_data
from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.result import CheckResult


def check_score(
    score: Any, *, zero_at: float, full_at: float, name: str = "score", weight: float = 1
) -> None:
    """Award a part of `weight` that grows linearly as the number `score` nears `full_at`.

    A score at or beyond `zero_at` earns nothing, and one at or beyond `full_at` earns all of it.
    For a loss, `full_at` is the smaller of the two. `name` labels the score in feedback, and names
    its column in the export.

    Outside grading, a score that earns less than all of `weight` raises `AssertionError`.
    """
    if not (math.isfinite(full_at - zero_at) and zero_at != full_at):
        raise CheckError(
            f"check_score needs two different finite numbers, but zero_at is {zero_at} and "
            f"full_at is {full_at}."
        )
    try:
        value = float(align_values(to_plain_data(score), 0.0).values[0].real)
    except CheckAborted as failure:  # it is not a single finite number
        return context.report_results(
            None, [CheckResult(weight, False, failure.diagnostics, name=name)]
        )
    fraction = min(max((value - zero_at) / (full_at - zero_at), 0.0), 1.0)
    params = {"name": name, "value": value, "zero_at": float(zero_at), "full_at": float(full_at)}
    diagnostics = (Diagnostic(DiagnosticCode.SCORE_MEASURED, params),)
    # A result passes or fails as a whole, so a part of the weight takes two of them.
    results = [
        CheckResult(weight * (1 - fraction), fraction == 1, diagnostics, name=name),
        CheckResult(weight * fraction, fraction > 0, diagnostics, name=name),
    ]
    return context.report_results(None, results)
