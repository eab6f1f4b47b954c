"""Decide whether a stored result can be reused, must be re-rendered, or must be graded again.

`decide_cache_action` is the only function that makes this decision, and it reads nothing but its
arguments. The rest of the module applies new hints, headings and points to a stored result.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

from autograder.cache.fingerprint import compute_fingerprint
from autograder.cache.inputs import CurrentInputs
from autograder.course.assignment import Assignment
from autograder.model.cache_key import AssignmentFingerprint, CacheKey
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    SubmissionCode,
    SubmissionDiagnostic,
)
from autograder.model.result import CellResult, SubmissionResult, SubmissionStatus
from autograder.model.types import CellKey
from autograder.storage.serialization import StoredResult

_HINT_CODES = (DiagnosticCode.KNOWN_MISTAKE, DiagnosticCode.CUSTOM_RULE)
#: The current text for each earlier one.
type _Replacements = Mapping[str, str]


class CacheAction(Enum):
    """What must be done to bring a stored result up to date."""

    REUSE = auto()
    #: Each cell earns the same fraction of its points, but text, hints or points have changed.
    RERENDER = auto()
    #: Only running the notebook can give the result.
    RERUN = auto()


@dataclass(frozen=True)
class GradingState:
    """The state besides the cache key that `grade` considers, and read-only commands do not."""

    #: Whether the student's notebooks are in `autograded/`.
    has_notebooks: bool = True
    #: Whether each graded cell has a row in `GRADE`. One that was removed and restored has none.
    has_grade_rows: bool = True
    #: Whether nbgrader generates tests, in which case the digest of the code changes on each load.
    has_generated_tests: bool = False


def decide_cache_action(
    result: SubmissionResult,
    stored_key: CacheKey,
    current_key: CacheKey,
    grading: GradingState | None = None,
) -> CacheAction:
    """Return what to do with `result`, which was computed from `stored_key`.

    `current_key` holds the same inputs as they are now; a caller that cannot observe one copies it
    from `stored_key`. `grading` is None for a command that only reads results, such as `export`.
    """
    if _has_changed_inputs(stored_key, current_key):
        return CacheAction.RERUN
    old, new = stored_key.fingerprint, current_key.fingerprint
    if old is None or new is None:  # migrated from format 1
        is_valid = grading is None and stored_key.assignment == current_key.assignment
        return CacheAction.REUSE if is_valid else CacheAction.RERUN
    if not _keeps_score_fractions(result, stored_key, new):
        return CacheAction.RERUN
    if _is_affected_by_validation(result, stored_key, current_key):
        return CacheAction.RERUN
    if grading:
        # `has_same_behavior` trusts unchanged files, but nbgrader's preprocessors may have changed.
        has_new_code = old.code != new.code and not grading.has_generated_tests
        if has_new_code or not grading.has_notebooks or result.status is SubmissionStatus.ERROR:
            return CacheAction.RERUN
        if not grading.has_grade_rows:
            return CacheAction.RERENDER
    return CacheAction.REUSE if old.has_same_presentation(new) else CacheAction.RERENDER


def _has_changed_inputs(old: CacheKey, new: CacheKey) -> bool:
    """Return whether `old` and `new` differ in an input whose change always requires a rerun.

    A setting that only one key has is not compared, so adding a setting invalidates nothing.
    """
    shared_settings = old.settings.keys() & new.settings.keys()
    return (
        old.submission != new.submission
        or old.environment != new.environment
        or old.libraries != new.libraries
        or old.dependencies != new.dependencies
        or old.plan_digest != new.plan_digest
        or any(old.settings[name].isdisjoint(new.settings[name]) for name in shared_settings)
    )


def _keeps_score_fractions(
    result: SubmissionResult, stored_key: CacheKey, new: AssignmentFingerprint
) -> bool:
    """Return whether each cell of `result` would earn the same fraction of its points in `new`."""
    old, validation = stored_key.fingerprint, stored_key.validation
    if old is None or validation is None:
        return False
    if not old.has_same_behavior(new) or old.points.keys() != new.points.keys():
        return False
    if old.points == new.points:
        return True
    for key, cell in iter_cell_results(result):
        if old.points[key] == new.points[key]:
            continue
        # A test whose final value is 3 earns all of 2 points, but not all of 4.
        if key in result.numeric_tests:
            return False
        # The same holds for the solution, and failing a test that the solution fails needs review.
        is_unanswered = Diagnostic(DiagnosticCode.UNANSWERED) in cell.diagnostics
        has_failed = cell.score_fraction != 1 and not is_unanswered
        if has_failed and key in validation.result.numeric_tests:
            return False
        # The validation ignores tests that are worth no points.
        if not old.points[key] and cell.score_fraction not in (1, None):
            return False
    return True


def _is_affected_by_validation(result: SubmissionResult, old: CacheKey, new: CacheKey) -> bool:
    """Return whether `result` could differ under `new.validation`, or no validation applies."""
    if not (old.fingerprint and new.fingerprint and old.validation and new.validation):
        return True
    current_solutions = {new.fingerprint.solution}
    if old.fingerprint.source == new.fingerprint.source:
        current_solutions.add(old.fingerprint.solution)  # as another Python may have computed it
    if new.validation.solution not in current_solutions:
        return True
    before, after = old.validation.result, new.validation.result
    if before.boolean_tests != after.boolean_tests:
        return True
    if (before.score_tests ^ after.score_tests) & result.numeric_tests:
        return True
    changed_tests = before.failed_tests ^ after.failed_tests
    return any(
        key in changed_tests and cell.score_fraction != 1 for key, cell in iter_cell_results(result)
    )


def refresh_result(
    stored: StoredResult, assignment: Assignment, inputs: CurrentInputs | None = None
) -> StoredResult | None:
    """Return `stored` with the current hints and headings, or None if it must be graded again.

    This is for commands that only read. It compares the course's inputs, but not the submission or
    the machine. A caller with many results passes one `inputs`, so that each file is read once.
    """
    current_key = (inputs or CurrentInputs(assignment)).build_current_key(stored.cache_key)
    match decide_cache_action(stored.result, stored.cache_key, current_key):
        case CacheAction.REUSE:
            return stored
        case CacheAction.RERENDER:
            return reword_result(stored, assignment)
        case CacheAction.RERUN:
            return None


def rescale_scores(stored: StoredResult, assignment: Assignment) -> dict[CellKey, float | None]:
    """Return each cell's automatic score under `assignment`'s current points.

    The result is empty if no points have changed, or if only a run can give the new scores.
    """
    old, new = stored.cache_key.fingerprint, compute_fingerprint(assignment)
    if old is None or old.points == new.points:
        return {}
    if not _keeps_score_fractions(stored.result, stored.cache_key, new):
        return {}
    question_results = stored.result.index_by_question()
    return {
        (question.notebook, cell.name): question_results[question.key].compute_points(cell)
        for question in assignment.questions
        for cell in question.graded_cells
    }


def reword_result(stored: StoredResult, assignment: Assignment) -> StoredResult:
    """Apply `assignment`'s current hints and headings to a result whose action is `RERENDER`.

    Its `auto_score` remains the stored one.
    """
    old, new = stored.cache_key.fingerprint, compute_fingerprint(assignment)
    assert old is not None
    # Hint indices are comparable only if `code` is equal. If it is not, `source` is unchanged.
    by_index = {index: hint for hint, index in new.hints.items()} if old.code == new.code else {}
    hints = {hint: by_index.get(index, hint) for hint, index in old.hints.items()}
    headings = {heading: new.headings.get(key, heading) for key, heading in old.headings.items()}
    question_results = tuple(
        replace(question, cells=tuple(_replace_cell_hints(cell, hints) for cell in question.cells))
        for question in stored.result.question_results
    )
    diagnostics = tuple(_replace_headings(item, headings) for item in stored.result.diagnostics)
    result = replace(stored.result, question_results=question_results, diagnostics=diagnostics)
    fingerprint = keep_given_hints(result, new)
    cache_key = replace(stored.cache_key, assignment=assignment.digest, fingerprint=fingerprint)
    return replace(stored, result=result, cache_key=cache_key)


def keep_given_hints(
    result: SubmissionResult, fingerprint: AssignmentFingerprint
) -> AssignmentFingerprint:
    """Return `fingerprint` with only the hints that `result` contains."""
    given_hints = {
        _get_hint(diagnostic)
        for _, cell in iter_cell_results(result)
        for diagnostic in _iter_diagnostics(cell)
    }
    hints = {hint: index for hint, index in fingerprint.hints.items() if hint in given_hints}
    return replace(fingerprint, hints=hints)


def iter_cell_results(result: SubmissionResult) -> Iterator[tuple[CellKey, CellResult]]:
    """Yield the key and the result of each graded cell."""
    for question in result.question_results:
        for cell in question.cells:
            yield (question.notebook, cell.grade_id), cell


def _replace_headings(
    diagnostic: SubmissionDiagnostic, headings: _Replacements
) -> SubmissionDiagnostic:
    old_headings = diagnostic.params.get("cells")
    if diagnostic.code is not SubmissionCode.REPAIRED or not isinstance(old_headings, list):
        return diagnostic
    new_headings = [headings.get(heading, heading) for heading in old_headings]
    return replace(diagnostic, params={**diagnostic.params, "cells": new_headings})


def _replace_cell_hints(cell: CellResult, hints: _Replacements) -> CellResult:
    def replace_hints(diagnostics: tuple[Diagnostic, ...]) -> tuple[Diagnostic, ...]:
        return tuple(_replace_hint(diagnostic, hints) for diagnostic in diagnostics)

    checks = tuple(
        replace(
            check,
            diagnostics=replace_hints(check.diagnostics),
            staff_diagnostics=replace_hints(check.staff_diagnostics),
        )
        for check in cell.checks
    )
    return replace(
        cell,
        diagnostics=replace_hints(cell.diagnostics),
        mistakes=replace_hints(cell.mistakes),
        staff_diagnostics=replace_hints(cell.staff_diagnostics),
        checks=checks,
    )


def _replace_hint(diagnostic: Diagnostic, hints: _Replacements) -> Diagnostic:
    hint = _get_hint(diagnostic)
    if hint not in hints:
        return diagnostic
    return replace(diagnostic, params={**diagnostic.params, "text": hints[hint]})


def _iter_diagnostics(cell: CellResult) -> Iterator[Diagnostic]:
    yield from (*cell.diagnostics, *cell.mistakes, *cell.staff_diagnostics)
    for check in cell.checks:
        yield from (*check.diagnostics, *check.staff_diagnostics)


def _get_hint(diagnostic: Diagnostic) -> str:
    """Return the author's text in `diagnostic`, or "" if it has none."""
    return str(diagnostic.params["text"]) if diagnostic.code in _HINT_CODES else ""
