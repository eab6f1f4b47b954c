"""Read `allowances.csv` or `.xlsx`, which lists extensions, extra slip days and excusals."""

import difflib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import sqlalchemy as sa

from autograder.course.layout import Course
from autograder.errors import UserError
from autograder.grades.deadlines.settings import WILDCARD, load_deadline_settings, parse_duration
from autograder.logs import log
from autograder.storage.schema import STUDENT
from autograder.tables import Spreadsheet, read_spreadsheet, strip_float_suffix

_DEFAULT_NAMES = ("allowances.csv", "allowances.xlsx")
#: Excludes the lock files of spreadsheet programs, which begin with a tilde or a dot.
_SIMILAR_FILE_NAME = re.compile(
    r"(?![.~]).*(?:allowance|extension|accommodation|excus).*\.(?:[ct]sv|txt|xls.?|ods|numbers)",
    re.IGNORECASE,
)

# Headings in the normalised form of `Spreadsheet.headings`.
_STUDENT_HEADINGS = ("student", "studentid", "id", "username", "email")
_PARSED_HEADINGS = (*_STUDENT_HEADINGS, "assignment", "extension", "extraslipdays", "excused")
_IGNORED_HEADINGS = (
    *("note", "notes", "reason", "comment", "comments", "remarks"),
    *("name", "firstname", "lastname"),
)

_TRUE_VALUES = ("yes", "y", "true", "x", "1", "ex", "excused")
_FALSE_VALUES = ("no", "n", "false", "0", "")
_COLUMN_LIST = "student, assignment, extension, extra_slip_days, excused and note"


class StudentLookup:
    """Finds a student in the gradebook or in `submitted/` by id, email address or LMS user id."""

    def __init__(self, db: sa.Connection, course: Course) -> None:
        self._db = db
        self._course = course

    def find_student_id(self, alias: str) -> str | None:
        """Return the id of the student with this `alias`; None unless exactly one has it."""
        student_ids = self._ids_by_alias.get(alias.strip().casefold(), set())
        if alias in student_ids:
            return alias
        return min(student_ids) if len(student_ids) == 1 else None

    def describe_unknown_student(self, alias: str, location: str) -> str:
        """Return the error message for an unknown `alias` at `location`, with the nearest id."""
        close_aliases = difflib.get_close_matches(
            alias.casefold(), self._ids_by_alias, n=1, cutoff=0.3
        )
        suggestion = (
            f" Did you mean {min(self._ids_by_alias[close_aliases[0]])!r}?" if close_aliases else ""
        )
        return (
            f"{location} names {alias!r}, which is not a unique student id.{suggestion} "
            "For a student who has submitted nothing yet, import the roster, or run "
            "`nbgrader db student add ID`."
        )

    @cached_property
    def _ids_by_alias(self) -> dict[str, set[str]]:
        """The student ids for each case-folded alias, loaded on first use."""
        ids_by_alias = defaultdict(set)
        for assignment in self._course.list_assignments():
            for student_id in self._course.list_students(assignment):
                ids_by_alias[student_id.casefold()].add(student_id)
        for row in self._db.execute(STUDENT.select()):
            for alias in filter(None, (row.id, row.email, row.lms_user_id)):
                ids_by_alias[alias.casefold()].add(row.id)
        return dict(ids_by_alias)


@dataclass(frozen=True)
class Allowance:
    """One row of the allowances file."""

    student_id: str
    #: Empty for every assignment.
    assignment: str
    #: An unparsed duration or date, or empty.
    extension: str
    extra_slip_days: int
    is_excused: bool
    #: Such as "line 3 of allowances.csv".
    location: str = field(compare=False)

    def applies_to(self, assignment: str) -> bool:
        return self.assignment in ("", assignment)


def read_allowances(course: Course, students: StudentLookup) -> list[Allowance]:
    """Return every row of the allowances file, or an empty list if `course` has none.

    Raises `UserError` for an invalid row of any assignment, or if two such files differ.
    """
    first, *others = [_read_file(course, path, students) for path in _find_files(course)] or [[]]
    if any(rows != first for rows in others):
        names = " and ".join(path.name for path in _find_files(course))
        raise UserError(f"{names} differ. Remove one, or name the other in c.Deadlines.allowances.")
    return first


def validate_allowances(db: sa.Connection, course: Course) -> None:
    """Raise `UserError` if the course's allowances file has an invalid row."""
    read_allowances(course, StudentLookup(db, course))


def warn_of_unused_files(course: Course) -> None:
    """Warn of files in the course's root that are named like allowances but are not read."""
    used_paths = _find_files(course)
    for path in sorted(course.root.iterdir()):
        if _SIMILAR_FILE_NAME.fullmatch(path.name) and path.is_file() and path not in used_paths:
            _warn_once(path, " and ".join(used_path.name for used_path in used_paths))


@cache
def _warn_once(path: Path, used_names: str) -> None:
    """Warn that `path` is not read. `used_names` lists the files that are, and may be empty."""
    if used_names:
        log.warning("%s is not read. Extensions and excusals come from %s.", path.name, used_names)
    else:
        log.warning(
            "%s is not read. If it holds extensions, save it as %s.",
            path.name,
            " or ".join(_DEFAULT_NAMES),
        )


def _find_files(course: Course) -> list[Path]:
    """Return the file that the settings name, or else those with a default name in any case."""
    name = load_deadline_settings(course).allowances
    if name and (course.root / name).is_file():
        return [course.root / name]
    if name and name not in _DEFAULT_NAMES:
        raise UserError(
            f"c.Deadlines.allowances is {name!r}, but there is no such file in {course.root}."
        )
    paths = sorted(course.root.iterdir())
    return [path for path in paths if path.name.casefold() in _DEFAULT_NAMES and path.is_file()]


def _read_file(course: Course, path: Path, students: StudentLookup) -> list[Allowance]:
    """Parse the allowances file at `path`. An empty file has no rows."""
    if not path.stat().st_size:
        return []
    sheet = read_spreadsheet(path, set(_PARSED_HEADINGS))
    _check_headings(sheet)
    parser = _RowParser(course, sheet, students)
    return [
        parser.parse_row(row, f"line {line} of {path.name}") for line, row in sheet.rows.items()
    ]


def _check_headings(sheet: Spreadsheet) -> None:
    """Raise `UserError` if `sheet` has no student column, or data in a column that is not read."""
    if sheet.find_column(*_STUDENT_HEADINGS) is None:
        raise UserError(
            f"{sheet.path} has no column headed student. Its columns are {_COLUMN_LIST}."
        )
    for index, heading in enumerate(sheet.headings):
        is_repeated = heading in _PARSED_HEADINGS and heading in sheet.headings[:index]
        is_used = any(row[index].strip() for row in sheet.rows.values())
        if is_used and (is_repeated or heading not in (*_PARSED_HEADINGS, *_IGNORED_HEADINGS)):
            raise UserError(
                f"Column {index + 1} of {sheet.path}, {sheet.header[index]!r}, would not be read. "
                f"The columns are {_COLUMN_LIST}, once each."
            )


class _RowParser:
    """Parses the rows of one sheet. An invalid cell raises a `UserError` that names its row."""

    def __init__(self, course: Course, sheet: Spreadsheet, students: StudentLookup) -> None:
        self._course = course
        self._sheet = sheet
        self._students = students
        self._assignments = {name.casefold(): name for name in course.list_assignments()}

    def parse_row(self, row: list[str], location: str) -> Allowance:
        raw_assignment = self._sheet.get_cell(row, "assignment")
        assignment = self._parse_assignment(raw_assignment, location)
        is_excused = self._parse_excusal(row, location)
        if is_excused and not raw_assignment:
            raise UserError(f"The excusal on {location} names no assignment. Give one, or 'all'.")
        return Allowance(
            student_id=self._parse_student_id(row, location),
            assignment=assignment,
            extension=self._validate_extension(row, assignment, location),
            extra_slip_days=self._parse_slip_days(row, location),
            is_excused=is_excused,
            location=location,
        )

    def _get_optional_cell(self, row: list[str], heading: str) -> str:
        """Return the cell under `heading`, or "" if it is a placeholder such as "n/a"."""
        raw_value = self._sheet.get_cell(row, heading)
        return "" if raw_value.casefold() in ("-", "n/a", "none") else raw_value

    def _parse_student_id(self, row: list[str], location: str) -> str:
        cells = [self._sheet.get_cell(row, heading) for heading in _STUDENT_HEADINGS]
        alias = strip_float_suffix(next(filter(None, cells), "").lstrip("#'"))
        if not alias:
            raise UserError(f"The row on {location} names no student.")
        if student_id := self._students.find_student_id(alias):
            return student_id
        raise UserError(self._students.describe_unknown_student(alias, f"The row on {location}"))

    def _parse_assignment(self, raw_value: str, location: str) -> str:
        """Return the assignment that `raw_value` names, or "" for all assignments."""
        if raw_value.casefold() in self._assignments:
            return self._assignments[raw_value.casefold()]
        if raw_value.casefold() in ("", WILDCARD, "all"):
            return ""
        try:
            return self._course.resolve_assignment_name(raw_value)
        except UserError as error:
            raise UserError(f"The row on {location} cannot be used. {error}") from None

    def _validate_extension(self, row: list[str], assignment: str, location: str) -> str:
        """Return the row's extension unparsed. A date is valid only with an `assignment`."""
        raw_value = self._get_optional_cell(row, "extension")
        if raw_value and parse_duration(raw_value) is None:
            if not assignment:
                raise UserError(
                    f"The extension on {location} is {raw_value!r}. Name its assignment, "
                    "or give a duration such as '2 days' for every assignment."
                )
            load_deadline_settings(self._course).parse_deadline(
                raw_value, f"The extension on {location}"
            )
        return raw_value

    def _parse_slip_days(self, row: list[str], location: str) -> int:
        raw_value = self._get_optional_cell(row, "extraslipdays")
        match = re.fullmatch(r"\+?(\d{1,3})(?:[.,]0+)?", raw_value or "0")
        if match is None:
            raise UserError(
                f"The extra slip days on {location} are {raw_value!r}. Give a whole number."
            )
        return int(match[1])

    def _parse_excusal(self, row: list[str], location: str) -> bool:
        raw_value = self._get_optional_cell(row, "excused")
        if raw_value.casefold() not in (*_TRUE_VALUES, *_FALSE_VALUES):
            raise UserError(
                f"'excused' on {location} is {raw_value!r}. Write yes, or leave it empty."
            )
        return raw_value.casefold() in _TRUE_VALUES
