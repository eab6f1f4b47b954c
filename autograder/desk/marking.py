"""Save and undo manual grades, and change rubrics. Call each function inside a transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime

import sqlalchemy as sa

from autograder.desk.cell_state import CellState
from autograder.desk.workspace import MarkingTarget
from autograder.grades import manual_grades
from autograder.grades.manual_grades import save_rubric
from autograder.model.manual_grades import (
    GradeRow,
    ManualGrade,
    MarkerDecision,
    Rubric,
    RubricSelection,
)
from autograder.reporting.pages.templates import format_count, format_number
from autograder.storage import concurrency

#: The version of each submission's grade, from `CellState.get_version`, by submission id.
Versions = Mapping[str, str]


@dataclass(frozen=True)
class VersionConflict:
    """A grade that was not overwritten, because it changed after the marker was shown it."""

    #: The submission id.
    submission: str
    #: None if the answer itself changed or was removed, so that the page must reload it.
    version: str | None = None
    score: float | None = None
    comment: str = ""
    #: Empty for a change in the formgrader.
    marker: str = ""


@dataclass
class WriteResult:
    """The result of a save or an undo. Its field names are stored in `autograder_operation`."""

    #: The new version of each grade that was written, by submission id.
    versions: dict[str, str] = field(default_factory=dict)
    #: The manual score that each of those grades now has.
    scores: dict[str, float | None] = field(default_factory=dict)
    conflicts: list[VersionConflict] = field(default_factory=list)


@dataclass(frozen=True)
class SaveRequest:
    """One marker's decision for the submissions of one answer group."""

    operation_id: str
    #: The version of each grade that the marker was shown, by submission id.
    versions: Versions
    decision: MarkerDecision
    marker: str
    #: The score that the page showed. If no item is selected it is stored as it is, even if another
    #: marker has since changed the rubric's base score.
    shown_score: float | None = None


def save_grade(
    db: sa.Connection, target: MarkingTarget, request: SaveRequest
) -> concurrency.OperationResult:
    """Give `request.decision` to each submission whose grade still has the version that was shown.

    Return a `WriteResult` as a dict. A repeated `request.operation_id` changes nothing.
    """
    return concurrency.run_once(
        db, request.operation_id, lambda: asdict(_apply_save(db, target, request))
    )


def undo_save(
    db: sa.Connection, target: MarkingTarget, operation_id: str, save_id: str
) -> concurrency.OperationResult:
    """Restore the grades that the save `save_id` replaced, except those that have changed since.

    A save that has not arrived yet is recorded as done, so it changes nothing when it arrives.
    Return a `WriteResult` as a dict. A repeated `operation_id` changes nothing.
    """
    versions = concurrency.run_once(db, save_id, lambda: asdict(WriteResult())).get("versions", {})
    return concurrency.run_once(db, operation_id, lambda: asdict(_apply_undo(db, target, versions)))


def change_rubric(db: sa.Connection, state: CellState, rubric: Rubric) -> int:
    """Store `rubric` and apply it to every grade. Return how many scores or comments changed."""
    address, previous_ids = state.target.address, state.rubric.item_ids
    state.rubric = rubric
    save_rubric(db, address, rubric)
    updated_rows, changed_count = [], 0
    for row in state.rows.values():
        updated = _apply_rubric(state, _fill_offered_ids(row, previous_ids))
        if updated != row:
            updated_rows.append(updated)
        before, after = row.manual, updated.manual
        changed_count += (before.score, before.comment) != (after.score, after.comment)
    history = manual_grades.load_history(db, address, [row.submission_id for row in updated_rows])
    manual_grades.save_grade_rows(db, address, updated_rows, history)
    return changed_count


def _apply_save(db: sa.Connection, target: MarkingTarget, request: SaveRequest) -> WriteResult:
    """Write `request.decision` to each row whose version matches. The others are conflicts."""
    state = CellState(db, target)
    now = datetime.now(UTC).replace(tzinfo=None)
    history = manual_grades.load_history(db, target.address, request.versions.keys())
    updated_rows, conflicts = [], []
    for submission_id, version in request.versions.items():
        row, decision = state.rows.get(submission_id), request.decision
        if row is None or state.get_version(row) != version:
            conflicts.append(_describe_conflict(state, submission_id, version))
            continue
        if request.shown_score is not None and not decision.selected_ids:
            adjustment = round(request.shown_score - state.get_base_score(row), 6)
            decision = replace(decision, adjustment=adjustment)
        history[submission_id].append(row.manual)
        manual = _build_manual_grade(state, row, decision, request.marker, now)
        updated_rows.append(replace(row, manual=manual))
    # Store the rubric, so that the selected ids stay valid if the marking scheme changes.
    if updated_rows and state.rubric.items:
        save_rubric(db, target.address, state.rubric)
    manual_grades.save_grade_rows(db, target.address, updated_rows, history)
    return _build_result(state, updated_rows, conflicts)


def _apply_undo(db: sa.Connection, target: MarkingTarget, versions: Versions) -> WriteResult:
    """Restore the previous manual grade of each submission that still matches `versions`."""
    state = CellState(db, target)
    history = manual_grades.load_history(db, target.address, versions.keys())
    restored_rows, conflicts = [], []
    for submission_id, version in versions.items():
        row = state.rows.get(submission_id)
        if row and state.get_version(row) == version and history[submission_id]:
            restored_rows.append(
                _apply_rubric(state, replace(row, manual=history[submission_id].pop()))
            )
        else:
            conflicts.append(_describe_conflict(state, submission_id, version))
    manual_grades.save_grade_rows(db, target.address, restored_rows, history)
    return _build_result(state, restored_rows, conflicts)


def _build_result(
    state: CellState, written_rows: Sequence[GradeRow], conflicts: list[VersionConflict]
) -> WriteResult:
    versions = {row.submission_id: state.get_version(row) for row in written_rows}
    scores = {row.submission_id: row.manual.score for row in written_rows}
    return WriteResult(versions, scores, conflicts)


def _fill_offered_ids(row: GradeRow, item_ids: tuple[str, ...]) -> GradeRow:
    """Return `row` with `item_ids` as its offered items, if it was stored without any."""
    selection = row.manual.selection
    if selection is None or selection.offered_ids is not None:
        return row
    manual = replace(row.manual, selection=replace(selection, offered_ids=item_ids))
    return replace(row, manual=manual)


def _apply_rubric(state: CellState, row: GradeRow) -> GradeRow:
    """Return `row` with its score and comment recomputed under `state.rubric`.

    The score is kept, and only the comment is updated, if it was typed with no item selected, was
    set in the formgrader, or overrides an automatic score that has since changed.
    """
    before, selection = row.manual, row.manual.selection
    if selection is None:
        return row
    if (
        selection.selected_ids
        and before.is_score_from_rubric
        and selection.auto_score == row.auto_score
    ):
        after = _build_manual_grade(
            state, row, before.decision, selection.marker, selection.saved_at
        )
        after = replace(before, score=after.score, comment=after.comment, selection=after.selection)
        return replace(row, manual=after)
    selection = _replace_comment(state, row, selection, state.get_decision(row))
    manual = replace(before, comment=selection.gradebook_comment, selection=selection)
    return replace(row, manual=manual)


def _build_manual_grade(
    state: CellState, row: GradeRow, decision: MarkerDecision, marker: str, saved_at: datetime
) -> ManualGrade:
    """Return the manual grade that `decision` gives to `row`, attributed to `marker`."""
    score = state.rubric.compute_score(
        decision, state.get_base_score(row), state.target.cell.points
    )
    offered_ids = state.rubric.item_ids if decision.offered_ids is None else decision.offered_ids
    selection = RubricSelection(
        selected_ids=decision.selected_ids,
        adjustment=decision.adjustment,
        score=score,
        auto_score=row.auto_score,
        rubric_text="",
        marker=marker,
        saved_at=saved_at,
        offered_ids=offered_ids,
    )
    selection = _replace_comment(state, row, selection, decision)
    return ManualGrade(score, selection.gradebook_comment, selection=selection)


def _replace_comment(
    state: CellState, row: GradeRow, selection: RubricSelection, decision: MarkerDecision
) -> RubricSelection:
    """Return `selection` with the comment and rubric lines of `decision`, if `row` can hold any."""
    if row.comment_id is None:
        return replace(selection, marker_comment="", rubric_text="")
    rubric_text = "\n".join(_format_rubric_lines(state, decision))
    return replace(selection, marker_comment=decision.comment, rubric_text=rubric_text)


def _format_rubric_lines(state: CellState, decision: MarkerDecision) -> list[str]:
    """Return the feedback lines for the visible rubric items that `decision` met or missed."""
    if decision.adjustment is None:
        return []
    selected_items = state.rubric.get_selected_items(decision)
    # A typed score implies nothing about the items. A test's items are alternative ways to fail it,
    # so an unselected one was not missed.
    should_list_missed = not state.target.is_test and (
        bool(selected_items) or decision.adjustment <= 0
    )
    lines = []
    for item in state.rubric.items:
        points_text = format_count(item.points, "point")
        if not item.is_visible:
            continue
        if item in selected_items and item.points:
            lines.append(f"{'✓' if item.points > 0 else '✗'} {item.description} ({points_text})")
        elif item in selected_items:
            lines.append(f"• {item.description}")
        elif item.points > 0 and should_list_missed and decision.was_offered(item):
            lines.append(f"✗ {item.description} (0 of {points_text})")
    if lines and decision.adjustment:
        sign = "+" if decision.adjustment > 0 else ""
        lines.append(f"• Adjusted by the marker: {sign}{format_number(decision.adjustment)}")
    return lines


def _describe_conflict(state: CellState, submission_id: str, shown_version: str) -> VersionConflict:
    """Return the current state of the grade of `submission_id`, which is not at `shown_version`."""
    row = state.rows.get(submission_id)
    if row is None or not state.is_same_answer(row, shown_version):
        return VersionConflict(submission_id)
    manual = row.manual
    return VersionConflict(
        submission_id, state.get_version(row), manual.score, manual.marker_comment, manual.marker
    )
