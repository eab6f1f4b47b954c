"""Select each assignment's column in an LMS's grade sheet, and fill it with the final totals."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from autograder.errors import UserError
from autograder.integrations.lms import identity, summary
from autograder.integrations.lms.import_manifest import ManifestEntry
from autograder.integrations.lms.interface import GradeColumn, Lms
from autograder.integrations.lms.results import FilledColumn, PostingStatus
from autograder.integrations.lms.roster import Roster, RosterRow
from autograder.model.grades import StudentGrade
from autograder.model.result import SubmissionStatus
from autograder.reporting import csv_export
from autograder.reporting.messages import lms as messages
from autograder.tables import CellPosition, Spreadsheet, normalize_label, parse_points

#: 1.500 is one and a half points, or 1500 in a locale that groups thousands with a point.
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\.\d{3}")

_EXCUSED = "EX"
_NOT_ASSIGNED = "N/A"


@dataclass(frozen=True)
class ColumnTarget:
    """The column for one assignment's totals, and the factor to multiply them by."""

    assignment: str
    column: GradeColumn
    scale_factor: float


@dataclass(frozen=True)
class ExportData:
    """The grades and roster rows of one assignment."""

    student_grades: Sequence[StudentGrade]
    roster_rows: Sequence[RosterRow]
    manifest_entries: Mapping[str, ManifestEntry]
    #: The students for whom the sheet shows a later submission than the imported one.
    resubmitted_ids: Collection[str]


def select_column(
    roster: Roster, assignment: str, title: str | None, lines: Collection[int]
) -> GradeColumn:
    """Return the column with `title`, or else the one for `assignment`.

    `lines` are the students' line numbers. Raises `UserError` unless exactly one column matches.
    """
    sheet = roster.sheet
    columns = roster.lms.find_grade_columns(sheet)
    if title:
        matching = _match_title(columns, sheet, title)
    elif len(columns) == 1 and (
        roster.lms.has_sheet_per_assignment or _is_column_empty(columns[0], sheet, lines)
    ):
        matching = columns
    else:
        matching = match_assignment_name(columns, assignment)
    if len(matching) != 1:
        headings = [sheet.header[column.index] for column in matching or columns]
        raise UserError(
            summary.format_column_error(sheet.path, title or assignment, matching, headings)
        )
    return matching[0]


def select_columns(roster: Roster, titles: Mapping[str, str | None]) -> dict[str, GradeColumn]:
    """Return the column of each assignment in `titles`, by its title if given, or by its name.

    An assignment is omitted unless exactly one column matches it. If several assignments match one
    column, it goes to the only one with a given title or an equal name, and otherwise to none.
    """
    columns = roster.lms.find_grade_columns(roster.sheet)
    candidates = {
        name: select_column(roster, name, title, ()) for name, title in titles.items() if title
    }
    for name in titles.keys() - candidates.keys():
        matching = match_assignment_name(columns, name)
        if len(matching) == 1:
            candidates[name] = matching[0]
    names_by_column = defaultdict(list)
    for name, column in candidates.items():
        names_by_column[column].append(name)
    selected = {}
    for column, names in names_by_column.items():
        # "ps1-extra" has its own column, though the title holds "ps1" as well.
        exact_names = [
            name
            for name in names
            if titles[name] or _tokenize_title(name) == _tokenize_title(column.title)
        ]
        matching_names = exact_names or names
        if len(matching_names) == 1:
            selected[matching_names[0]] = column
    return selected


def compute_scale_factor(
    lms: Lms, column: GradeColumn, scale: bool | None, max_points: float, exported_max_points: float
) -> float:
    """Return the factor that converts totals out of `max_points` to the maximum of `column`.

    `exported_max_points` is lower with `--auto-only`. `scale` is None if the user did not choose.
    Raises `UserError` if a choice is needed, or if the column's maximum is unusable.
    """
    maximum = lms.parse_grade(column.maximum)
    if maximum and not lms.has_ungrouped_numbers and _AMBIGUOUS_NUMBER.fullmatch(column.maximum):
        if math.isclose(maximum * 1000, max_points):
            maximum = max_points
        elif scale and not math.isclose(maximum, max_points):
            raise UserError(messages.AMBIGUOUS_MAXIMUM.format(column=column))
    if scale:
        if not maximum or not max_points:
            raise UserError(messages.NOTHING_TO_SCALE_TO.format(title=column.title))
        return maximum / max_points
    if scale is None and maximum is not None:
        is_same_maximum = any(
            math.isclose(maximum, points, abs_tol=0.005)
            for points in (max_points, exported_max_points)
        )
        if not is_same_maximum:
            raise UserError(
                messages.OTHER_MAXIMUM.format(
                    title=column.title, maximum=maximum, points=max_points
                )
            )
    return 1.0


def _match_title(columns: list[GradeColumn], sheet: Spreadsheet, title: str) -> list[GradeColumn]:
    """Match `title` to a heading exactly, or else normalized, or else as part of a title."""
    exact_matches = [
        column for column in columns if sheet.header[column.index].strip() == title.strip()
    ]
    normalized_matches = [
        column
        for column in columns
        if normalize_label(title) in (normalize_label(column.title), sheet.headings[column.index])
    ]
    return exact_matches or normalized_matches or match_assignment_name(columns, title)


def match_assignment_name(columns: list[GradeColumn], assignment: str) -> list[GradeColumn]:
    """Return the columns whose title equals `assignment`, or else those that contain it."""
    name_tokens = _tokenize_title(assignment)
    exact_matches = [column for column in columns if name_tokens == _tokenize_title(column.title)]
    return exact_matches or [
        column for column in columns if name_tokens in _tokenize_title(column.title)
    ]


def _tokenize_title(title: str) -> str:
    """Return space-delimited tokens, so that `ps01` is in `PS 1: Loops` but not in `PS 10`."""
    terms = re.findall(r"\d+(?:\.\d+)*|[^\W\d_]+", title.casefold())
    without_zeros = [term.lstrip("0") or "0" for term in terms]
    return f" {' '.join(without_zeros)} "


def _is_column_empty(column: GradeColumn, sheet: Spreadsheet, lines: Collection[int]) -> bool:
    """Return whether `column` has no number in any of the rows at `lines`."""
    return all(parse_points(sheet.rows[line][column.index]) is None for line in lines)


class GradeSheetWriter:
    """A copy of the roster's sheet. Call `fill_column` for each assignment, then write it."""

    def __init__(self, roster: Roster) -> None:
        self._sheet, self._lms = roster.sheet, roster.lms
        self._rows = {line: list(row) for line, row in roster.sheet.rows.items()}
        self._changes: dict[CellPosition, str | float] = {}

    def fill_column(self, target: ColumnTarget, data: ExportData) -> FilledColumn:
        """Write each final total to its student's rows, and return every student's status."""
        lms, column = self._lms, target.column
        lines_by_student = _group_lines_by_student(data.roster_rows, data.manifest_entries, lms)
        ambiguous_ids = {
            student_id for row in data.roster_rows for student_id in row.match.candidates
        }
        self._require_listed_submitter(target, data, lines_by_student.keys() | ambiguous_ids)

        postings = []
        overwritten_count = 0
        zero_grade_ids = []
        for student_grade in data.student_grades:
            lines = lines_by_student.get(student_grade.student_id, [])
            if (
                not lines
                and student_grade.group
                and normalize_label(student_grade.name) == normalize_label(student_grade.group.name)
            ):
                continue  # an id that stands for the group itself
            grade_text = csv_export.format_csv_number(student_grade.total * target.scale_factor)
            posting = (
                self._get_excused_status(student_grade, column, lines)
                or get_pending_status(student_grade, data.resubmitted_ids)
                or self._get_rejected_status(
                    student_grade, float(grade_text), column, lines, ambiguous_ids
                )
                or self._get_posted_status(
                    student_grade, data.manifest_entries.get(student_grade.owner_id)
                )
            )
            if posting.is_posted:
                old_value = lms.parse_grade(self._rows[lines[0]][column.index])
                if old_value not in (None, float(grade_text)):
                    overwritten_count += 1
                if float(grade_text) == 0 and old_value != 0:
                    zero_grade_ids.append(student_grade.student_id)
                self._set_cells(
                    float(grade_text), lms.format_grade(grade_text, column), column, lines
                )
            elif posting is PostingStatus.POSTED_EXCUSED:
                self._set_cells(lms.excused_text, lms.excused_text, column, lines)
            postings.append((student_grade, posting))
        heading = self._sheet.header[column.index]
        return FilledColumn(target.assignment, heading, postings, overwritten_count, zero_grade_ids)

    def write_workbook(self) -> bytes:
        """Return the filled sheet as a workbook, in which the grades are numbers."""
        return self._sheet.write_workbook(self._changes)

    def write_csv(self) -> bytes:
        """Return the filled sheet as CSV. Escaping names is safe: the LMS matches by id."""
        for index, heading in enumerate(self._sheet.headings):
            # Text from a workbook can run as a formula once it is CSV, so escape all its columns.
            if heading not in identity.NAME_HEADINGS and not self._sheet.worksheet:
                continue
            for row in self._rows.values():
                escaped = csv_export.escape_csv_text(row[index])
                is_plain = len(row[index]) <= 1 or parse_points(row[index]) is not None  # "-", "-2"
                if escaped.startswith("'") and not is_plain:
                    row[index] = escaped
        return self._sheet.write_csv(self._rows.values())

    def _set_cells(
        self, value: str | float, text: str, column: GradeColumn, lines: Sequence[int]
    ) -> None:
        """Set the cells to `value` for a workbook, and to `text` for CSV."""
        for line in lines:
            self._changes[line, column.index] = value
            self._rows[line][column.index] = text

    def _get_cell_text(self, column: GradeColumn, lines: Sequence[int]) -> str:
        """Return the student's cell in upper case; empty if `lines` is empty."""
        return self._rows[lines[0]][column.index].strip().upper() if lines else ""

    def _get_excused_status(
        self, student_grade: StudentGrade, column: GradeColumn, lines: Sequence[int]
    ) -> PostingStatus | None:
        """Return the status of a student whom the sheet or the course excuses; otherwise None."""
        cell = self._get_cell_text(column, lines)
        if cell == _EXCUSED:
            return PostingStatus.EXCUSED
        if not student_grade.is_excused:
            return None
        can_excuse = self._lms.excused_text and lines and cell != _NOT_ASSIGNED
        return PostingStatus.POSTED_EXCUSED if can_excuse else PostingStatus.TO_EXCUSE

    def _get_rejected_status(
        self,
        student_grade: StudentGrade,
        grade: float,
        column: GradeColumn,
        lines: Sequence[int],
        ambiguous_ids: Collection[str],
    ) -> PostingStatus | None:
        """Return why the sheet cannot accept the final `grade`; None if it can."""
        if not lines:
            return (
                PostingStatus.AMBIGUOUS_NAME
                if student_grade.student_id in ambiguous_ids
                else PostingStatus.NO_ROW
            )
        if self._get_cell_text(column, lines) == _NOT_ASSIGNED:
            return PostingStatus.NOT_ASSIGNED
        if self._lms.is_locked(self._sheet, lines[0]):
            return PostingStatus.LOCKED
        maximum = self._lms.parse_grade(column.maximum)
        if self._lms.is_maximum_enforced and maximum is not None and grade > maximum:
            return PostingStatus.ABOVE_MAXIMUM
        return None

    def _get_posted_status(
        self, student_grade: StudentGrade, entry: ManifestEntry | None
    ) -> PostingStatus:
        """Return the status of a posted grade, which notes a late penalty or a late flag."""
        if student_grade.late_penalty:
            return (
                PostingStatus.POSTED_WITH_PENALTY
                if self._lms.has_late_policy
                else PostingStatus.POSTED
            )
        if entry and entry.timestamp.is_late and not student_grade.slip_days:
            return PostingStatus.POSTED_LATE
        return PostingStatus.POSTED

    def _require_listed_submitter(
        self, target: ColumnTarget, data: ExportData, listed_ids: Collection[str]
    ) -> None:
        """Raise `UserError` if there are submissions, but no submitter is among `listed_ids`."""
        submitted_ids = {
            grade.student_id
            for grade in data.student_grades
            if grade.status is not SubmissionStatus.MISSING
        }
        if submitted_ids and submitted_ids.isdisjoint(listed_ids):
            path, assignment = self._sheet.path, target.assignment
            raise UserError(messages.NOBODY_LISTED.format(path=path, assignment=assignment))


def select_exported_grades(
    student_grades: Sequence[StudentGrade], *, auto_only: bool
) -> Sequence[StudentGrade]:
    """Return `student_grades`, reduced to their tests if `auto_only` is set."""
    if auto_only:
        return [csv_export.select_automatic_grades(grade) for grade in student_grades]
    return student_grades


def get_pending_status(
    student_grade: StudentGrade, resubmitted_ids: Collection[str]
) -> PostingStatus | None:
    """Return why the student has no final total yet; None if they have one."""
    if student_grade.status is SubmissionStatus.MISSING:
        return PostingStatus.NO_SUBMISSION
    if not student_grade.status.is_scored:
        return PostingStatus.NO_SCORE
    if student_grade.student_id in resubmitted_ids or student_grade.owner_id in resubmitted_ids:
        return PostingStatus.RESUBMITTED
    return PostingStatus.UNMARKED if student_grade.pending_questions else None


def _group_lines_by_student(
    roster_rows: Sequence[RosterRow], manifest_entries: Mapping[str, ManifestEntry], lms: Lms
) -> dict[str, list[int]]:
    """Return each student's line numbers, without rows that are for another assignment."""
    lines = defaultdict(list)
    for row in roster_rows:
        entry = manifest_entries.get(row.match.student_id)
        if entry is None or lms.is_row_for_import(entry.key, row.person.keys[0]):
            lines[row.match.student_id].append(row.line)
    return lines
