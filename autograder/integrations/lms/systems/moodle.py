"""Moodle: `Student A_71_assignsubmission_file/hw.ipynb` in downloads, and the grading worksheet.

Moodle numbers its participants anew in each assignment. In a team assignment, the number in a file
name is a group id instead, in both the download and the feedback zip, and the default group has no
number.

The worksheet's headings are in the site's language, but their order is fixed. Those in brackets may
be absent:

    Identifier, [name, address, other ids], Status,
    [Allow submissions from, Due date, Cut-off date], [Group], [Marker], Grade, Maximum Grade,
    [Workflow state], Grade can be changed, Last modified (submission), [Online text],
    Last modified (grade), [Feedback comments]
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from autograder.course.clock import parse_datetime
from autograder.errors import UserError
from autograder.grades.deadlines.lms_timestamps import RosterTimes
from autograder.integrations.lms import identity
from autograder.integrations.lms.identity import (
    Person,
    make_assignment_kind,
    make_key,
    make_numbered_id,
)
from autograder.integrations.lms.interface import (
    DownloadContext,
    FeedbackAddress,
    FeedbackRecipient,
    GradeColumn,
    Lms,
    LmsAttempt,
    MatchedFile,
    RowIdentity,
)
from autograder.tables import Spreadsheet, normalize_label

# Among the optional columns, these two can be identified only by their headings.
_STATUS_HEADINGS = ("status", "statut", "estado", "estatus", "stato")
_GROUP_HEADINGS = ("group", "groupe", "grupo", "gruppe", "groep", "gruppo")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:E[+-]\d\d)?")
_PARTICIPANT = re.compile(r"(?:Participante?|Teilnehmer/in|Deelnemer|Partecipante) ?\d+")
_MIN_COLUMN_COUNT = 7
_DASH = re.compile(" [-–] ")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_TIME_OF_DAY = re.compile(r"\d(?:[:.時时]| ?h ?)\d\d")

_KEY_KIND = "moodle"
_FILE_NAME = re.compile(
    r"(?P<name>.*?)(?:_(?P<number>\d+))?_assignsubmission_[a-z]+(?:_(?P<file>.*))?"
)

OTHER_ASSIGNMENT = (
    "{path} has none of the download's participant numbers. Moodle numbers students anew in each "
    "assignment: download this one's grading worksheet."
)
GROUPS_UNKNOWN = (
    "The download has directories named as in the column {heading!r} of {path}. If those are "
    "groups, add --groups {heading!r}, or rename each directory to its group's name exactly."
)
UNKNOWN_GROUP = (
    "The download has the group {name!r}, and {path} does not. "
    "Download the submissions and the worksheet again, or rename the group's directory."
)
REARRANGED = (
    "{path} looks like Moodle's grading worksheet, with rows added or columns moved. "
    "In this language its columns are found by their order, so download it again."
)
BAD_TIME = "Line {line} of {path} has the time {text!r}, but {error}."
NO_MAXIMUM = "{path} has no maximum grade. Set the Moodle activity to points."


@dataclass(frozen=True)
class WorksheetLayout:
    """The column indices of a grading worksheet; None for a column that it lacks."""

    status: int | None
    group: int | None
    #: Present if the assignment has overrides, or the course has relative dates.
    due_date: int | None
    grade: int | None
    maximum: int | None
    #: "Grade can be changed".
    can_change: int | None
    #: "Last modified (submission)".
    submitted: int | None


@dataclass(frozen=True)
class StatusCell:
    """The flags and the extension in a worksheet's Status cell."""

    is_late: bool
    is_draft: bool
    #: The date, as Moodle wrote it; empty if there is no extension.
    extension: str


class Moodle(Lms):
    title = "Moodle"
    pattern = _FILE_NAME
    pattern_rank = 1
    duplicate_name_advice = (
        "Import again with the grading worksheet, with email addresses, as --roster."
    )
    time_advice = "The grading worksheet has them: give it as --roster."
    sheet_rank = 2
    number_headings = ("id", "identifier")
    has_sheet_per_assignment = True
    has_ungrouped_numbers = True
    is_maximum_enforced = True
    zero_grade_advice = (
        "From version 5.3, Moodle's upload skips a grade of 0. Enter it in Moodle for: {students}."
    )
    upload_advice = (
        "In Moodle, upload this worksheet first and any feedback zip after it. Moodle skips rows "
        "that have changed since the worksheet was downloaded, so use a fresh one each time."
    )

    def parse_attempts(
        self, files: Sequence[MatchedFile], context: DownloadContext
    ) -> Iterator[LmsAttempt]:
        kind = make_assignment_kind(context.assignment, _KEY_KIND)
        for file in files:
            name, number = file.match["name"], file.match["number"] or "0"
            is_anonymous = name == "Participant"
            person = Person(
                [make_key(kind, number)],
                first_name="" if is_anonymous else name,
                proposed_id=make_numbered_id(name, number),
            )
            yield LmsAttempt(person, [(file.path or "file", file.entry)])

    def assign_to_member(
        self, attempt: LmsAttempt, student_id: str, member: Person, assignment: str
    ) -> LmsAttempt:
        kind = make_assignment_kind(assignment, _KEY_KIND)
        if number := member.get_key_value(kind):
            return replace(attempt, person=Person([make_key(kind, number)]))
        return super().assign_to_member(attempt, student_id, member, assignment)

    def get_feedback_addresses(
        self, recipients: Mapping[str, FeedbackRecipient], assignment: str
    ) -> dict[str, FeedbackAddress]:
        """Return each student's file name prefix, derived from the download's file names.

        A team's members get the prefix of the member whose submission counts, or an empty one if
        Moodle cannot reach them. A student with no file from the download gets a prefix from their
        participant number. Stored prefixes are not used, since a group's can hold such a number.
        """
        kind = make_assignment_kind(assignment, _KEY_KIND)
        matches = {
            student_id: match
            for student_id, recipient in recipients.items()
            if (match := _match_download_name(recipient.file_names))
        }
        prefixes = {
            student_id: _format_prefix(match["name"], match["number"])
            for student_id, match in matches.items()
        }
        if _is_possible_team_assignment(recipients, matches, kind):
            # A group's prefix takes only feedback on the submission that was downloaded under it.
            return dict.fromkeys(prefixes, FeedbackAddress("")) | {
                student_id: FeedbackAddress(prefixes[recipient.owner])
                for student_id, recipient in recipients.items()
                if recipient.owner in prefixes
                and prefixes.get(student_id) in (None, prefixes[recipient.owner])
            }
        for student_id, recipient in recipients.items():
            if student_id not in matches and (number := recipient.person.get_key_value(kind)):
                prefixes[student_id] = _format_prefix(
                    recipient.person.name or "Participant", number
                )
        return {student_id: FeedbackAddress(prefix) for student_id, prefix in prefixes.items()}

    def is_own_sheet(self, sheet: Spreadsheet) -> bool:
        return detect_layout(sheet) is not None or is_rearranged(sheet)

    def validate_sheet(self, sheet: Spreadsheet) -> None:
        if is_rearranged(sheet):
            raise UserError(REARRANGED.format(path=sheet.path))

    def validate_download(
        self, sheet: Spreadsheet, roster_people: Sequence[Person], submitters: Sequence[Person]
    ) -> None:
        _reject_unknown_groups(sheet, roster_people, submitters)
        roster_keys = {person.keys[0] for person in roster_people}
        if not any(submitter.keys[0] in roster_keys for submitter in submitters):
            raise UserError(OTHER_ASSIGNMENT.format(path=sheet.path))

    def parse_identities(self, sheet: Spreadsheet, assignment: str) -> dict[int, RowIdentity]:
        kind = make_assignment_kind(assignment, _KEY_KIND)
        if "identifier" not in sheet.headings:
            layout = _require_layout(sheet)
            return {
                line: _parse_identity_by_index(row, kind, layout)
                for line, row in sheet.rows.items()
            }
        return {
            line: RowIdentity(
                _parse_participant_number(sheet.get_cell(row, "identifier")),
                kind,
                full_name=sheet.get_cell(row, *identity.FULL_NAME_HEADINGS),
            )
            for line, row in sheet.rows.items()
        }

    def parse_times(self, sheet: Spreadsheet, line: int) -> RosterTimes | None:
        layout, row = _require_layout(sheet), sheet.rows[line]
        if layout.submitted is None:
            return None
        submitted_at = _parse_time_cell(sheet, line, row[layout.submitted])
        due_date = _parse_time_cell(sheet, line, row[layout.due_date]) if layout.due_date else None
        if layout.status is None:
            return RosterTimes(submitted_at, is_late=None, due_date=due_date)
        status = parse_status_cell(row[layout.status])
        extension = _parse_time_cell(sheet, line, status.extension)
        if submitted_at is None:  # a duration in the status then means overdue, not submitted late
            return RosterTimes(None, None, extension, due_date=due_date)
        return RosterTimes(submitted_at, status.is_late, extension, status.is_draft, due_date)

    def find_group_column(self, sheet: Spreadsheet) -> int | None:
        return _require_layout(sheet).group

    def is_no_group_message(self, group_cell: str) -> bool:
        # A whole sentence: "Not a member of any group, so unable to make submissions."
        return bool(re.fullmatch(r"(?:\S+ ){7,}\S+\.|.{12,}。", group_cell))

    def find_grade_columns(self, sheet: Spreadsheet) -> list[GradeColumn]:
        layout = _require_layout(sheet)
        cells = [row[layout.maximum] for row in sheet.rows.values()] if layout.maximum else []
        maximum = next((cell for cell in cells if self.parse_grade(cell)), None)
        if layout.grade is None or maximum is None:
            raise UserError(NO_MAXIMUM.format(path=sheet.path))
        return [GradeColumn(layout.grade, sheet.header[layout.grade].strip(), maximum)]

    def parse_grade(self, cell: str) -> float | None:
        return parse_worksheet_number(cell)

    def format_grade(self, grade: str, column: GradeColumn) -> str:
        return grade.replace(".", ",") if "," in column.maximum else grade

    def is_locked(self, sheet: Spreadsheet, line: int) -> bool:
        column = _require_layout(sheet).can_change
        return column is not None and is_negative_answer(sheet.rows[line][column])

    def is_row_for_import(self, download_key: str, row_key: str) -> bool:
        # Another assignment's worksheet has the same students under other numbers.
        return download_key == row_key or not download_key.startswith(f"{_KEY_KIND}/")


def _parse_participant_number(identifier: str) -> str:
    """Return "71" for "Participant 71"; empty if `identifier` does not end with a number."""
    match = re.search(r"\d+$", identifier.strip())
    return match[0] if match else ""


def _parse_identity_by_index(row: list[str], kind: str, layout: WorksheetLayout) -> RowIdentity:
    """Parse a translated `row`: the participant, the name unless hidden, then email addresses."""
    name = "" if "@" in row[1] or layout.status == 1 else " ".join(row[1].split())
    email_addresses = [cell.strip() for cell in row[1 : layout.maximum] if "@" in cell]
    return RowIdentity(_parse_participant_number(row[0]), kind, name, email_addresses)


def _reject_unknown_groups(
    sheet: Spreadsheet, roster_people: Sequence[Person], submitters: Sequence[Person]
) -> None:
    """Raise `UserError` if a submitter is an unknown group, whose id a participant may share."""
    layout = _require_layout(sheet)
    unlisted_names = {normalize_label(submitter.name) for submitter in submitters} - {
        normalize_label(person.name) for person in roster_people
    }
    unlisted_names.discard("")
    for column in range(2, layout.grade or 0):
        if any(normalize_label(row[column]) in unlisted_names for row in sheet.rows.values()):
            raise UserError(GROUPS_UNKNOWN.format(path=sheet.path, heading=sheet.header[column]))
    if layout.group is None:
        return
    # Moodle before 4.1 names each member's copy "<group>-<name>_<participant number>".
    participant_names = {person.keys[0]: normalize_label(person.name) for person in roster_people}
    for submitter in submitters:
        participant_name = participant_names.get(submitter.keys[0])
        if participant_name is None or normalize_label(submitter.name) in ("", participant_name):
            continue
        if "-" not in submitter.name or not normalize_label(submitter.name).endswith(
            participant_name
        ):
            raise UserError(UNKNOWN_GROUP.format(name=submitter.name, path=sheet.path))


def _match_download_name(file_names: Sequence[str]) -> re.Match[str] | None:
    """Match the outermost path component that Moodle named; None for another LMS's files."""
    components = (part for name in file_names for part in re.split(r"[/\\]", name))
    return next(filter(None, map(_FILE_NAME.fullmatch, components)), None)


def _is_possible_team_assignment(
    recipients: Mapping[str, FeedbackRecipient], matches: Mapping[str, re.Match[str]], kind: str
) -> bool:
    """Return whether Moodle may read the numbers in the feedback zip as group ids.

    `matches` holds each student's name in the download, and `kind` is that of participant keys.
    """
    group_names = {
        normalize_label(recipient.group_name)
        for recipient in recipients.values()
        if recipient.group_name
    }
    if not matches:
        return bool(group_names)
    return any(
        normalize_label(match["name"]) in group_names
        or match["number"] != recipients[student_id].person.get_key_value(kind)
        for student_id, match in matches.items()
    )


def _format_prefix(name: str, number: str | None) -> str:
    """Return the prefix of a file in the feedback zip; empty if there is no `number`.

    Moodle reads the number after the first underscore, and drops a file that has none.
    """
    return f"{re.sub(r'[_/]', ' ', name)}_{number}_assignsubmission_file_" if number else ""


def _parse_time_cell(sheet: Spreadsheet, line: int, text: str) -> datetime | None:
    """Return the time in `text`; None for a dash. Raises `UserError`, naming `line`, if invalid."""
    if not re.search(r"\d", text):
        return None
    try:
        return parse_datetime(text)
    except ValueError as error:
        message = BAD_TIME.format(line=line, path=sheet.path, text=text, error=error)
        raise UserError(message) from None


def _require_layout(sheet: Spreadsheet) -> WorksheetLayout:
    layout = detect_layout(sheet)
    assert layout is not None, f"{sheet.path} was not accepted by `is_own_sheet`"
    return layout


@lru_cache(maxsize=1)
def detect_layout(sheet: Spreadsheet) -> WorksheetLayout | None:
    """Return the column indices of `sheet`; None if it is not a grading worksheet."""
    status, group = sheet.find_column(*_STATUS_HEADINGS), sheet.find_column(*_GROUP_HEADINGS)
    if "identifier" in sheet.headings and sheet.find_column("maximumgrade", "lastmodifiedgrade"):
        english_headings = ("grade", "maximumgrade", "gradecanbechanged", "lastmodifiedsubmission")
        return WorksheetLayout(
            status, group, sheet.find_column("duedate"), *map(sheet.find_column, english_headings)
        )
    maximum = _find_maximum_column(sheet) if _has_participant_column(sheet) else None
    if maximum is None:
        return None
    time_columns = [index for index in (maximum + 2, maximum + 3) if _is_time_column(sheet, index)]
    submitted = time_columns[0] if time_columns else None
    can_change = submitted - 1 if submitted else None
    due_date = _find_due_date_column(sheet, grade_index=maximum - 1)
    status = status or (
        due_date - 2 if due_date else _find_status_column(sheet, grade_index=maximum - 1)
    )
    return WorksheetLayout(status, group, due_date, maximum - 1, maximum, can_change, submitted)


def is_rearranged(sheet: Spreadsheet) -> bool:
    """Return whether `sheet` is a translated worksheet that `detect_layout` cannot parse."""
    if (
        "identifier" in sheet.headings
        or len(sheet.header) < _MIN_COLUMN_COUNT
        or detect_layout(sheet)
    ):
        return False
    first_row = next(iter(sheet.rows.values()), [])
    return any(_PARTICIPANT.fullmatch(cell.strip()) for cell in first_row)


def parse_status_cell(text: str) -> StatusCell:
    """Parse "Submitted for grading - 2 days late - Extension granted until: Friday, 5 March …".

    In every language, the extension is the part with a year, lateness is another part with a
    number, and only "Draft (not submitted)" ends with a bracket.
    """
    parts = [part.strip() for part in _DASH.split(text)]
    date_parts = [part for part in parts[1:] if _YEAR.search(part)]
    has_duration = any(re.search(r"\d", part) for part in parts[1:] if part not in date_parts)
    is_late = has_duration or "late" in text.casefold().split()
    is_draft = parts[0].endswith((")", "）"))
    return StatusCell(is_late, is_draft, _extract_date(date_parts[-1]) if date_parts else "")


def parse_worksheet_number(cell: str) -> float | None:
    """Return the number in `cell`, or None. Moodle never writes a thousands separator."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell.strip()) else None


def is_negative_answer(cell: str) -> bool:
    """Return whether `cell` means no: non, nein, nee, não, нет. No word for yes starts so."""
    return cell.strip().casefold().startswith(("n", "н"))


def _extract_date(sentence: str) -> str:
    """Return `sentence` from its first digit, or from a month name that precedes that digit."""
    first_digit = re.search(r"\d", sentence)
    start = first_digit.start() if first_digit else 0
    month_first = re.match(r"\d\d?, ", sentence[start:]) and re.search(
        r"\w+\.? $", sentence[:start]
    )
    return sentence[month_first.start() if month_first else start :]


def _find_maximum_column(sheet: Spreadsheet) -> int | None:
    """Return the last column with one number in all rows, and 3 or more columns on each side."""
    for column in reversed(range(3, len(sheet.header) - 3)):
        values = {row[column].strip() for row in sheet.rows.values()}
        is_one_number = len(values) == 1 and _NUMBER.fullmatch(min(values))
        # A class list, too, can have ids such as `user7` and one year for everybody.
        if is_one_number and any(_is_time_column(sheet, column + offset) for offset in (2, 3)):
            return column
    return None


def _find_due_date_column(sheet: Spreadsheet, grade_index: int) -> int | None:
    """Return the middle of the first three adjacent columns that hold only dates and blanks."""

    def is_date(cell: str) -> bool:
        return bool(_YEAR.search(cell) and _TIME_OF_DAY.search(cell) and not _DASH.search(cell))

    for index in range(3, grade_index - 1):
        cells = [cell.strip() for row in sheet.rows.values() for cell in row[index - 1 : index + 2]]
        if any(cells) and all(map(is_date, filter(None, cells))):
            return index
    return None


def _find_status_column(sheet: Spreadsheet, grade_index: int) -> int:
    """Return which of the three columns before `grade_index` has most remarks like " - 1 late".

    If there is no such remark, nobody is late or has an extension, and any of the three will do.
    """

    def count_remarks(column: int) -> int:
        parts = [part for row in sheet.rows.values() for part in _DASH.split(row[column])[1:]]
        return sum(bool(re.search(r"\d", part)) for part in parts)

    return max(reversed(range(max(1, grade_index - 3), grade_index)), key=count_remarks)


def _is_time_column(sheet: Spreadsheet, column: int) -> bool:
    """Return whether every cell of `column` is a dash or contains a year."""
    cells = [row[column].strip() for row in sheet.rows.values()]
    return all(cell == "-" or _YEAR.search(cell) for cell in cells)


def _has_participant_column(sheet: Spreadsheet) -> bool:
    """Return whether every row starts with the same word and a number, as in `Teilnehmer/in71`."""
    cells = [row[0] for row in sheet.rows.values()]
    labels = {cell.strip().rstrip("0123456789") for cell in cells if cell[-1:].isdigit()}
    if len(labels) != 1:
        return False
    [label] = labels
    return bool(re.fullmatch(r"\D{3,}", label)) and all(cell.startswith(label) for cell in cells)


LMS = Moodle()
