"""Rubrics, and the manual grades and comments that markers enter for a graded cell."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class RubricItem:
    """One criterion that a marker can select."""

    #: Selections refer to this, so it is stable when the description, points or order change.
    id: str
    #: Negative for a deduction.
    points: float
    description: str
    #: Whether the student's comment says that they met or missed it.
    is_visible: bool = False


@dataclass(frozen=True, slots=True)
class MarkerDecision:
    """A marker's input for one answer: selected rubric items, an adjustment and a comment."""

    #: The ids of removed items are kept, and count again if the item is restored.
    selected_ids: tuple[str, ...] = ()
    #: Points in addition to the items'. None if no score is given, as with a comment alone.
    adjustment: float | None = None
    comment: str = ""
    #: The ids of the items that the marker was shown. Only these can count as missed. None stands
    #: for all of the rubric's items.
    offered_ids: tuple[str, ...] | None = None

    def was_offered(self, item: RubricItem) -> bool:
        return self.offered_ids is None or item.id in self.offered_ids


@dataclass(frozen=True)
class Rubric:
    """The items by which one graded cell is marked."""

    items: tuple[RubricItem, ...] = ()
    #: Whether a written answer's base score is its full points, and not zero.
    starts_at_full_points: bool = False
    #: The text that the items were parsed from, kept to detect a later edit of the source.
    marking_scheme: str = ""

    @property
    def item_ids(self) -> tuple[str, ...]:
        return tuple(item.id for item in self.items)

    def get_selected_items(self, decision: MarkerDecision) -> list[RubricItem]:
        return [item for item in self.items if item.id in decision.selected_ids]

    def compute_score(
        self, decision: MarkerDecision, base_score: float, max_points: float
    ) -> float | None:
        """Return `base_score` plus the selected items and the adjustment of `decision`.

        The result is clamped between 0 and `max_points`. It is None if `decision` gives no score.
        """
        if decision.adjustment is None:
            return None
        total = (
            base_score
            + sum(item.points for item in self.get_selected_items(decision))
            + decision.adjustment
        )
        return round(min(max(total, 0.0), max_points), 6)


class CellAddress(NamedTuple):
    """Identifies a graded cell. The field names are also column names in the gradebook."""

    assignment: str
    notebook: str
    cell: str


@dataclass(frozen=True, slots=True)
class RubricSelection:
    """The details of a manual grade saved on the desk, for which nbgrader has no columns."""

    selected_ids: tuple[str, ...]
    adjustment: float | None
    #: The score that the desk saved. If nbgrader's differs, it was edited elsewhere.
    score: float | None
    #: The automatic score at the time of the save.
    auto_score: float | None
    #: The lines generated for the student about the visible rubric items.
    rubric_text: str
    marker: str
    #: Naive, in UTC.
    saved_at: datetime
    #: As in `MarkerDecision`. Earlier releases did not store it.
    offered_ids: tuple[str, ...] | None = None
    #: The marker's own text. Earlier releases did not store it.
    marker_comment: str = ""

    @property
    def gradebook_comment(self) -> str:
        """The text for nbgrader's comment column: `marker_comment`, then `rubric_text`."""
        return f"{self.marker_comment}\n\n{self.rubric_text}".strip()


@dataclass(frozen=True, slots=True)
class ManualGrade:
    """The manual score and comment of one graded cell: the unit of a save and of an undo."""

    #: The first three fields are nbgrader's columns, which the formgrader also edits.
    score: float | None = None
    comment: str = ""
    #: Whether the answer has changed since it was given its score.
    is_score_outdated: bool = False
    selection: RubricSelection | None = None
    #: Whether the answer has changed since the comment was written.
    is_comment_outdated: bool = False

    @property
    def is_outdated(self) -> bool:
        """Whether the score or the comment was given for another answer."""
        return self.is_score_outdated or self.is_comment_outdated

    @property
    def is_score_from_rubric(self) -> bool:
        """Whether `score` is still the one that was saved with `selection`."""
        return self.selection is not None and self.selection.score == self.score

    @property
    def marker(self) -> str:
        """The name of the marker who gave the score; empty if it was given in the formgrader."""
        return self.selection.marker if self.selection and self.is_score_from_rubric else ""

    @property
    def marker_comment(self) -> str:
        """The marker's own text, without the lines that the rubric generates.

        If `comment` differs from what the desk wrote, it was edited in the formgrader. The edit
        then takes precedence, less any generated lines that it still contains.
        """
        selection = self.selection
        if selection and selection.gradebook_comment == self.comment:
            return selection.marker_comment.strip()
        generated_lines = set(selection.rubric_text.splitlines()) if selection else set()
        lines = [line for line in self.comment.splitlines() if line not in generated_lines]
        return "\n".join(lines).strip()

    @property
    def decision(self) -> MarkerDecision:
        """The last decision saved on the desk, with the current `marker_comment`."""
        if self.selection is None:
            return MarkerDecision(comment=self.marker_comment)
        selection = self.selection
        return MarkerDecision(
            selection.selected_ids, selection.adjustment, self.marker_comment, selection.offered_ids
        )


@dataclass(frozen=True, slots=True)
class GradeRow:
    """One submission's scores and comment for one graded cell."""

    #: nbgrader's random id for the submission, which does not identify the student.
    submission_id: str
    student_id: str
    auto_score: float | None
    extra_credit: float | None
    manual: ManualGrade
    #: The ids of the rows in nbgrader's tables. A test with no answer cell has no comment.
    grade_id: str
    comment_id: str | None

    @property
    def is_unscored(self) -> bool:
        return self.auto_score is None and self.manual.score is None
