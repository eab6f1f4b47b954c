"""The stages of an export: choose the format, then build a table or fill in the LMS's sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from autograder import similarity, tables
from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.student_grades import sync_grades
from autograder.integrations.lms import grade_sheet, summary
from autograder.integrations.lms import roster as rosters
from autograder.integrations.lms.grade_sheet import ColumnTarget, ExportData, GradeSheetWriter
from autograder.integrations.lms.import_manifest import ImportManifest
from autograder.integrations.lms.interface import GradeColumn
from autograder.integrations.lms.results import ExportedTable, FilledSheet
from autograder.integrations.lms.roster import CLASS_LIST, Roster, RosterRow, save_roster_times
from autograder.integrations.lms.student_matching import StudentRegistry
from autograder.model.grades import StudentGrade
from autograder.model.result import SubmissionStatus
from autograder.reporting import csv_export
from autograder.reporting.messages import lms as messages
from autograder.storage import records
from autograder.storage.database import Gradebook, open_read_only


@dataclass(frozen=True)
class ExportRequest:
    """The validated options of `autograder export`."""

    roster: Roster | None
    #: Fill in the roster, rather than build this package's own table.
    should_fill_roster: bool
    auto_only: bool
    #: The value of each `--column`.
    column_titles: Sequence[str]
    #: `--scale` or `--no-scale`; None if neither was given.
    scale: bool | None
    #: Write a workbook, and not CSV.
    should_write_workbook: bool


def parse_export_request(
    roster_path: Path | None,
    format_name: str | None,
    auto_only: bool,
    column_titles: Sequence[str],
    scale: bool | None,
    output_path: Path | None,
) -> ExportRequest:
    """Read the roster and validate the options. Raises `UserError` if they are incompatible."""
    roster = rosters.read_roster(roster_path) if roster_path else None
    lms = roster.lms if roster else CLASS_LIST
    if format_name and format_name not in ("csv", lms.title.lower()):
        raise UserError(summary.format_wrong_sheet_error(format_name, roster_path, lms))
    should_fill_roster = lms is not CLASS_LIST and format_name != "csv"
    if not should_fill_roster and (column_titles or scale):
        raise UserError(messages.OPTIONS_NEED_SHEET)
    suffix = output_path.suffix.lower() if output_path else ""
    is_filling_workbook = bool(roster and should_fill_roster and roster.sheet.worksheet)
    if is_filling_workbook and not output_path:
        raise UserError(messages.WORKBOOK_NEEDS_OUTPUT.format(path=roster_path))
    should_write_workbook = suffix == tables.WORKBOOK_SUFFIX or (
        is_filling_workbook and suffix != ".csv"
    )
    return ExportRequest(
        roster, should_fill_roster, auto_only, column_titles, scale, should_write_workbook
    )


def collect_export_data(assignment: Assignment, roster: Roster | None) -> ExportData:
    """Store the times and extensions in `roster`, if given, then compute every student's grade."""
    roster_rows: list[RosterRow] = []
    resubmitted_ids: set[str] = set()
    with Gradebook(assignment.course) as gradebook:
        if roster:
            roster_rows = _match_roster_rows(gradebook, assignment, roster)
            resubmitted_ids = save_roster_times(
                gradebook, assignment.name, roster, roster_rows, should_revoke_extensions=False
            )
        manifest_entries = ImportManifest(gradebook, assignment.name).entries if roster else {}
    return ExportData(sync_grades(assignment), roster_rows, manifest_entries, resubmitted_ids)


def export_assignment(
    assignment: Assignment, data: ExportData, request: ExportRequest
) -> FilledSheet | ExportedTable:
    """Return the file to write for `assignment`, with the status of each student's grade.

    Raises `UserError` if the roster has no unique column for it, or needs `--scale`.
    """
    if not (request.roster and request.should_fill_roster):
        grades = _prepare_table_grades(assignment, data, request)
        contents = _encode_table(csv_export.make_assignment_rows(grades), request)
        return ExportedTable(contents, {assignment.name: _list_unscored(grades)})
    if len(request.column_titles) > 1:
        raise UserError(messages.ONE_COLUMN_ONLY)
    title = request.column_titles[0] if request.column_titles else None
    lines = [row.line for row in data.roster_rows]
    column = grade_sheet.select_column(request.roster, assignment.name, title, lines)
    return _fill_sheet(
        request.roster, {assignment.name: (column, data)}, request, without_column=[]
    )


def export_term(
    assignments: Sequence[Assignment], request: ExportRequest
) -> FilledSheet | ExportedTable:
    """Return one file for all of `assignments` that have submissions; see `export_assignment`."""
    roster = request.roster
    if roster and roster.lms.has_sheet_per_assignment:
        raise UserError(messages.SHEET_OF_ONE_ASSIGNMENT.format(path=roster.sheet.path))
    submitted_assignments = [
        assignment for assignment in assignments if _has_submissions(assignment)
    ]
    if not submitted_assignments:
        raise UserError(messages.NO_SUBMISSIONS)
    if not (roster and request.should_fill_roster):
        grades_by_assignment = {
            assignment.name: _prepare_table_grades(
                assignment, collect_export_data(assignment, roster), request
            )
            for assignment in submitted_assignments
        }
        unscored = {
            name: _list_unscored(student_grades)
            for name, student_grades in grades_by_assignment.items()
        }
        return ExportedTable(
            _encode_table(csv_export.make_term_rows(grades_by_assignment), request), unscored
        )

    titles = _parse_column_options(assignments, request.column_titles)
    columns = grade_sheet.select_columns(
        roster, {assignment.name: titles.get(assignment.name) for assignment in assignments}
    )
    targets = {
        assignment.name: (columns[assignment.name], collect_export_data(assignment, roster))
        for assignment in submitted_assignments
        if assignment.name in columns
    }
    without_column = [
        assignment.name for assignment in submitted_assignments if assignment.name not in columns
    ]
    if not targets:
        headings = [
            roster.sheet.header[column.index]
            for column in roster.lms.find_grade_columns(roster.sheet)
        ]
        raise UserError(
            summary.format_no_columns_error(roster.sheet.path, without_column, headings)
        )
    return _fill_sheet(roster, targets, request, without_column)


def _has_submissions(assignment: Assignment) -> bool:
    """Return whether `assignment` has files in `submitted/`, or grades for removed ones."""
    if assignment.course.list_students(assignment.name):
        return True
    with open_read_only(assignment.course) as db:
        return bool(records.count_grade_rows(db, assignment.name))


def _parse_column_options(
    assignments: Sequence[Assignment], options: Sequence[str]
) -> dict[str, str]:
    """Return the titles from `--column ASSIGNMENT=TITLE`, by assignment name."""
    titles = {}
    for option in options:
        name, equals, title = option.partition("=")
        if not equals:
            raise UserError(messages.COLUMN_NEEDS_ASSIGNMENT.format(value=option))
        titles[assignments[0].course.resolve_assignment_name(name.strip())] = title
    return titles


def _fill_sheet(
    roster: Roster,
    targets: Mapping[str, tuple[GradeColumn, ExportData]],
    request: ExportRequest,
    without_column: Sequence[str],
) -> FilledSheet:
    """Fill in a copy of `roster` with `targets`, which are keyed by assignment name."""
    writer = GradeSheetWriter(roster)
    filled_columns = []
    for name, (column, data) in targets.items():
        exported_grades = grade_sheet.select_exported_grades(
            data.student_grades, auto_only=request.auto_only
        )
        max_points, exported_max_points = (
            _get_max_total(data.student_grades),
            _get_max_total(exported_grades),
        )
        factor = grade_sheet.compute_scale_factor(
            roster.lms, column, request.scale, max_points, exported_max_points
        )
        target = ColumnTarget(name, column, factor)
        filled_columns.append(
            writer.fill_column(target, replace(data, student_grades=exported_grades))
        )
    contents = writer.write_workbook() if request.should_write_workbook else writer.write_csv()
    return FilledSheet(
        contents, roster.lms, filled_columns, without_column, request.should_write_workbook
    )


def _encode_table(rows: Sequence[csv_export.ExportRow], request: ExportRequest) -> bytes:
    if request.should_write_workbook:
        return tables.create_workbook(rows)
    return csv_export.format_csv(rows)


def _prepare_table_grades(
    assignment: Assignment, data: ExportData, request: ExportRequest
) -> list[StudentGrade]:
    """Return the grades for a staff table, which includes similarity diagnostics."""
    annotated = similarity.add_similarity_diagnostics(assignment, data.student_grades)
    exported_grades = grade_sheet.select_exported_grades(annotated, auto_only=request.auto_only)
    return _add_unmatched_students(exported_grades, data.roster_rows)


def _list_unscored(student_grades: Sequence[StudentGrade]) -> list[StudentGrade]:
    return [grade for grade in student_grades if grade.needs_review]


def _match_roster_rows(
    gradebook: Gradebook, assignment: Assignment, roster: Roster
) -> list[RosterRow]:
    """Match each row of `roster` to a student, without adding anyone to the course."""
    rows = roster.parse_people(assignment.name)
    with gradebook.transaction() as db:
        registry = StudentRegistry(assignment.course, db)
    roster_people = rosters.list_distinct_people(rows)
    if registry.find_group_aliases(
        assignment.name, (roster.parse_groups(None) or {}).values(), roster_people
    ):
        path = roster.sheet.path
        raise UserError(messages.GROUPS_NOT_IMPORTED.format(assignment=assignment.name, path=path))
    return rosters.make_roster_rows(rows, registry.match_records(roster_people))


def _get_max_total(student_grades: Sequence[StudentGrade]) -> float:
    return student_grades[0].max_total if student_grades else 0.0


def _add_unmatched_students(
    student_grades: Sequence[StudentGrade], roster_rows: Sequence[RosterRow]
) -> list[StudentGrade]:
    """Return `student_grades` plus a `missing` grade for each unmatched row of the roster."""
    unknown = [
        row.person for row in roster_rows if not row.match.student_id and not row.match.candidates
    ]
    unknown_ids = {person.proposed_id for person in unknown if not person.is_test_account}
    missing_grades = [
        StudentGrade(
            student_id=student_id,
            name="",
            status=SubmissionStatus.MISSING,
            diagnostics=(),
            cell_grades=student_grades[0].cell_grades if student_grades else (),
            comments={},
            late_penalty=0.0,
            submitted_at=None,
            revision="",
        )
        for student_id in unknown_ids
    ]
    return sorted([*student_grades, *missing_grades], key=lambda grade: grade.student_id)
