"""The marking state of one graded cell across the class, and the leases on its answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sqlalchemy as sa

from autograder.desk.answers import AnswerKind, AnswerSummary
from autograder.desk.workspace import MarkingTarget
from autograder.grades import manual_grades, rubric_parser
from autograder.grades.manual_grades import load_rubric
from autograder.model.digest import compute_digest
from autograder.model.manual_grades import GradeRow, MarkerDecision, Rubric, RubricItem
from autograder.model.review import ReviewReason
from autograder.storage import concurrency

_MAX_SUGGESTED_COMMENTS = 200


@dataclass(frozen=True)
class AnswerGroup:
    """Equivalent answers that have the same grade so far. One save grades them all."""

    answer: AnswerSummary
    rows: list[GradeRow]

    @property
    def first_row(self) -> GradeRow:
        return self.rows[0]


def load_target_rows(db: sa.Connection, target: MarkingTarget) -> list[GradeRow]:
    """Return the grade rows of `target`, without excluded students or non-owners in groups."""
    rows = manual_grades.load_grade_rows(db, target.address, target.question)
    skipped_ids = target.owner_cache.get_skipped_student_ids(db)
    return [row for row in rows if row.student_id not in skipped_ids]


class CellState:
    """A snapshot of one target's rubric, grade rows and answers, loaded from `db`."""

    def __init__(self, db: sa.Connection, target: MarkingTarget) -> None:
        self.target = target
        address = target.address
        self.parsed_scheme = rubric_parser.parse_marking_scheme(target.cell.marking_scheme)
        self.rubric: Rubric = load_rubric(db, address) or self.parsed_scheme.rubric
        rows = load_target_rows(db, target)
        auto_scores = {row.student_id: row.auto_score for row in rows}
        self.answers = target.answer_cache.get_answers(
            db, target.question, target.cell, auto_scores
        )
        #: By submission id. The ids are random, so the order reveals nothing about the students.
        self.rows = {
            row.submission_id: row
            for row in sorted(rows, key=lambda row: row.submission_id)
            if row.student_id in self.answers
        }

    @cached_property
    def groups(self) -> list[AnswerGroup]:
        """Every answer group, largest first."""
        groups: dict[object, AnswerGroup] = {}
        for row in self.rows.values():
            answer, manual = self.answers[row.student_id], row.manual
            selected_ids = manual.selection.selected_ids if manual.selection else None
            grade_key = (
                row.auto_score,
                manual.score,
                manual.comment,
                manual.is_outdated,
                selected_ids,
            )
            group = groups.setdefault((answer.group_key, grade_key), AnswerGroup(answer, []))
            group.rows.append(row)
        return sorted(groups.values(), key=lambda group: -len(group.rows))

    @cached_property
    def group_by_submission(self) -> dict[str, AnswerGroup]:
        """The group of each submission id."""
        return {row.submission_id: group for group in self.groups for row in group.rows}

    def find_graded_duplicate(self, group: AnswerGroup) -> GradeRow | None:
        """If `group` has no manual score, return the row of an equivalent answer that has one."""
        if group.first_row.manual.score is not None or group.answer.kind is AnswerKind.BLANK:
            return None
        duplicates = (
            other.first_row
            for other in self.groups
            if other.answer.group_key == group.answer.group_key
        )
        return next((row for row in duplicates if row.manual.score is not None), None)

    @cached_property
    def markable_groups(self) -> list[AnswerGroup]:
        """The groups that count towards this cell's marking progress, whether done or not."""
        return [group for group in self.groups if self._is_markable(group)]

    @cached_property
    def pending_groups(self) -> list[AnswerGroup]:
        """The markable groups that a marker still has to see."""
        return [group for group in self.markable_groups if self.is_pending(group.first_row)]

    @cached_property
    def review_groups(self) -> list[AnswerGroup]:
        """The markable groups whose students the review queue lists."""
        return [
            group
            for group in self.markable_groups
            if self.target.find_review_reasons(group.first_row) & ReviewReason.NEEDS_REVIEW
        ]

    @property
    def progress(self) -> tuple[int, int]:
        """The done count and the total count of the markable answers."""
        total_count = sum(len(group.rows) for group in self.markable_groups)
        pending_count = sum(len(group.rows) for group in self.pending_groups)
        return total_count - pending_count, total_count

    def _is_markable(self, group: AnswerGroup) -> bool:
        """Return whether `group` is a written answer or a failed test, or has been marked.

        A submission that could not be graded is left to the review queue until it has a manual
        grade.
        """
        row, kind = group.first_row, group.answer.kind
        if row.manual.score is not None or row.manual.is_comment_outdated:
            return True
        if kind is AnswerKind.UNGRADED:
            return False
        if not self.target.is_test:
            return True
        return kind is not AnswerKind.BLANK and (row.auto_score or 0.0) < self.target.cell.points

    def is_pending(self, row: GradeRow) -> bool:
        """Return whether `row` needs a manual grade, or is a test that no marker has seen."""
        if self.target.question.withdrawal:
            return False
        is_unseen = row.manual.score is None and row.manual.selection is None
        return self.target.needs_manual_grade(row) or (self.target.is_test and is_unseen)

    def find_new_items(self, row: GradeRow) -> list[RubricItem]:
        """Return the visible rubric items with points that were added after `row` was scored."""
        if self.target.is_test or row.manual.score is None:
            return []
        decision = row.manual.decision
        return [
            item
            for item in self.rubric.items
            if item.is_visible and item.points > 0 and not decision.was_offered(item)
        ]

    def get_base_score(self, row: GradeRow) -> float:
        """Return the score of `row` before any rubric item is selected."""
        if self.target.is_test:
            return row.auto_score or 0.0
        return self.target.cell.points if self.rubric.starts_at_full_points else 0.0

    def get_decision(self, row: GradeRow) -> MarkerDecision:
        """Return the decision that yields the grade of `row`, even one from the formgrader."""
        manual = row.manual
        if manual.score is None:
            return MarkerDecision(comment=manual.marker_comment)
        base_score, decision = self.get_base_score(row), manual.decision
        if self.rubric.compute_score(decision, base_score, self.target.cell.points) == manual.score:
            return decision
        item_points = sum(item.points for item in self.rubric.get_selected_items(decision))
        return replace(decision, adjustment=round(manual.score - base_score - item_points, 6))

    def get_version(self, row: GradeRow) -> str:
        """Return the version of `row`, as "answer digest.grade digest", for optimistic locking.

        It changes when the answer or its grade changes, but not when the rubric is edited.
        """
        manual = row.manual
        grade_state = (
            manual.selection.saved_at
            if manual.selection and manual.is_score_from_rubric
            else manual.score
        )
        answer_digest = compute_digest({}, self.answers[row.student_id].digest, row.auto_score)
        return f"{answer_digest[:16]}.{compute_digest({}, grade_state, manual.marker_comment)[:16]}"

    def is_same_answer(self, row: GradeRow, version: str) -> bool:
        """Return whether the answer and automatic score of `row` still match `version`."""
        return self.get_version(row).partition(".")[0] == version.partition(".")[0]

    @property
    def rubric_version(self) -> str:
        return compute_digest({}, self.rubric)[:16]

    def count_item_uses(self) -> Counter[str]:
        """Return the number of students for whom each rubric item is selected, by item id."""
        use_counts: Counter[str] = Counter()
        for group in self.groups:
            manual = group.first_row.manual
            if manual.selection and manual.score is not None:
                use_counts.update(dict.fromkeys(manual.selection.selected_ids, len(group.rows)))
        return use_counts

    def list_comments(self) -> list[str]:
        """Return the markers' comments on this cell, most frequent first."""
        counts = Counter(
            group.first_row.manual.marker_comment
            for group in self.groups
            if group.first_row.manual.comment
        )
        return [comment for comment, _ in counts.most_common(_MAX_SUGGESTED_COMMENTS) if comment]


@dataclass(frozen=True)
class LeaseRequest:
    """The answers that one browser tab holds and requests, by submission id."""

    holder: str
    marker: str
    #: Answers that are open, prefetched or awaiting a save. Their leases are renewed.
    renewed_ids: Sequence[str] = ()
    skipped_ids: Sequence[str] = ()
    #: One specific answer to return, even if another marker holds its lease.
    requested_id: str = ""
    #: The number of pending answers to lease in addition.
    new_count: int = 0
    #: Whether to lease only answers that need review.
    is_review_only: bool = False


@dataclass(frozen=True)
class LeaseResult:
    """The answers that `lease_answers` newly assigned."""

    submission_ids: list[str]
    #: The marker of each lease that another tab holds, by group key.
    other_markers: dict[str, str]


def lease_answers(db: sa.Connection, state: CellState, request: LeaseRequest) -> LeaseResult:
    """Lease answer groups to `request.holder`, so that no two markers are given the same one.

    Renew the leases on `request.renewed_ids`, add the requested and the next pending answers, and
    release the holder's other leases.
    """
    address = state.target.address
    other_markers = concurrency.load_other_leases(db, address, request.holder)
    submission_ids = [request.requested_id] if request.requested_id in state.rows else []
    leased_keys = _get_group_keys(state, [*request.renewed_ids, *submission_ids])
    unavailable_keys = (
        leased_keys | _get_group_keys(state, request.skipped_ids) | other_markers.keys()
    )
    max_count = len(submission_ids) + request.new_count
    for group in state.review_groups if request.is_review_only else state.pending_groups:
        if len(submission_ids) == max_count:
            break
        if group.answer.group_key not in unavailable_keys:
            submission_ids.append(group.first_row.submission_id)
            leased_keys.add(group.answer.group_key)
            unavailable_keys.add(group.answer.group_key)
    concurrency.acquire_leases(db, address, request.holder, request.marker, leased_keys)
    return LeaseResult(submission_ids, other_markers)


def _get_group_keys(state: CellState, submission_ids: Sequence[str]) -> set[str]:
    groups = map(state.group_by_submission.get, submission_ids)
    return {group.answer.group_key for group in groups if group}
