"""Format diagnostics and other messages from the templates in `catalog`."""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from string import Formatter
from typing import Any

from autograder.model.diagnostics import (
    Diagnostic,
    FailureReason,
    MissingDependencyKind,
    RepairKind,
    SubmissionDiagnostic,
    ValueCategory,
)
from autograder.model.grades import DeadlineTerms, StudentGrade
from autograder.reporting.messages.catalog import (
    DIAGNOSTIC_MESSAGES,
    KERNEL_FAILURE_MESSAGES,
    MESSAGES,
    MISSING_DEPENDENCY_MESSAGES,
    REPAIR_MESSAGES,
    SUBMISSION_MESSAGES,
    VALUE_CATEGORY_NAMES,
)
from autograder.reporting.plain_text import escape_control_characters


def format_diagnostic(diagnostic: Diagnostic) -> str:
    """Return the text of `diagnostic`, prefixed with the answer keys that it is about."""
    prefix = "".join(f"`{key}`: " for key in diagnostic.key_path)
    return prefix + _FORMATTER.vformat(DIAGNOSTIC_MESSAGES[diagnostic.code], (), diagnostic.params)


def format_diagnostics(diagnostics: Iterable[Diagnostic]) -> str:
    return " ".join(map(format_diagnostic, diagnostics))


def format_submission_diagnostic(diagnostic: SubmissionDiagnostic) -> str:
    """Return the text of `diagnostic` and its causes. Control characters in it are escaped."""
    text = _FORMATTER.vformat(SUBMISSION_MESSAGES[diagnostic.code], (), diagnostic.params)
    if diagnostic.notebook:
        text = f"{diagnostic.notebook}: {text}"
    return " ".join([escape_control_characters(text), *map(format_diagnostic, diagnostic.causes)])


def format_submission_diagnostics(diagnostics: Iterable[SubmissionDiagnostic]) -> str:
    return " ".join(map(format_submission_diagnostic, diagnostics))


def format_message(key: str, **params: object) -> str:
    """Return the template `MESSAGES[key]`, filled in with `params`."""
    return _FORMATTER.vformat(MESSAGES[key], (), params)


def format_missing_dependency(diagnostic: Diagnostic, submission_count: int) -> str:
    """Describe the dependency in `diagnostic`, and the `submission_count` that it blocks."""
    return format_message(
        "missing_dependency", diagnostic=format_diagnostic(diagnostic), count=submission_count
    )


def format_deadline_terms(deadline_terms: DeadlineTerms) -> str:
    """Return one sentence with the due date, the grace period and the daily penalty."""
    terms = [format_message("due", due=deadline_terms.due_at)]
    if deadline_terms.overridden_due_at:
        terms[0] += " " + format_message("due_overridden", due=deadline_terms.overridden_due_at)
    if deadline_terms.grace_period:
        terms.append(format_message("grace", grace=deadline_terms.grace_period))
    if deadline_terms.percent_per_day:
        terms.append(format_message("daily_cost", percent=deadline_terms.percent_per_day))
    return "; ".join(terms) + "."


def format_withdrawals(grades: Sequence[StudentGrade]) -> list[str]:
    """Return a sentence for each withdrawn question of the assignment that `grades` are for."""
    return list(
        dict.fromkeys(
            f"“{cell_grade.question.label}”: {format_diagnostic(diagnostic)}"
            for grade in grades[:1]
            for cell_grade in grade.cell_grades
            if cell_grade.question.withdrawal
            for diagnostic in cell_grade.diagnostics
        )
    )


def _describe_dimensions(dimension_count: int) -> str:
    return (
        format_message("array", dimensions=dimension_count)
        if dimension_count
        else format_message("single_number")
    )


def _describe_parts(parts: Sequence[int | str]) -> str:
    """Describe a result by the dimension count or the `ValueCategory` of each of its `parts`."""
    return ", then ".join(
        _describe_dimensions(part)
        if isinstance(part, int)
        else VALUE_CATEGORY_NAMES[ValueCategory(part)]
        for part in parts
    )


def _format_omitted_count(count: int) -> str:
    return format_message("and_more", count=count) if count else ""


def _format_cell_name(name_or_number: str | int) -> str:
    if isinstance(name_or_number, int):
        return format_message("numbered_cell", number=name_or_number)
    return name_or_number


def _format_cell_names(cells: Sequence[str | int]) -> str:
    return ": " + ", ".join(map(_format_cell_name, cells)) if cells else ""


def _format_duration(duration: timedelta) -> str:
    """Format `duration` like "1 d 10 min", rounded up to a minute."""
    hours, minutes = divmod(math.ceil(duration.total_seconds() / 60), 60)
    counts = {"d": hours // 24, "h": hours % 24, "min": minutes}
    return " ".join(f"{count} {unit}" for unit, count in counts.items() if count)


def format_local_time(local_time: datetime) -> str:
    """Format the aware `local_time` like "Fri 5 Mar 2027 17:00 America/New_York"."""
    return f"{local_time:%a} {local_time.day} {local_time:%b %Y %H:%M} {local_time.tzinfo}"


_CUSTOM_FORMATS: dict[str, Callable[[Any], str]] = {
    "category": lambda code: VALUE_CATEGORY_NAMES[ValueCategory(code)],
    "kernel_failure": lambda code: KERNEL_FAILURE_MESSAGES[FailureReason(code)],
    "dependency": lambda code: MISSING_DEPENDENCY_MESSAGES[MissingDependencyKind(code)],
    "repair": lambda code: REPAIR_MESSAGES[RepairKind(code)],
    "dimensions": _describe_dimensions,
    "parts": _describe_parts,
    "list": ", ".join,
    "code": lambda names: " and ".join(f"`{name}`" for name in names),
    "more": _format_omitted_count,
    "cell": _format_cell_name,
    "cells": _format_cell_names,
    "duration": _format_duration,
    "time": format_local_time,
}


class _MessageFormatter(Formatter):
    """A `Formatter` that also accepts the format specs in `_CUSTOM_FORMATS`."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in _CUSTOM_FORMATS:
            return _CUSTOM_FORMATS[format_spec](value)
        return format(value, format_spec)


_FORMATTER = _MessageFormatter()
