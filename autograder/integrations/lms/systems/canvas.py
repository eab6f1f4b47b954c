"""Canvas: `astudent_LATE_101_9001_hw.ipynb` in downloads, and the gradebook export."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from autograder.integrations.lms.identity import Person, make_assignment_kind, make_key
from autograder.integrations.lms.interface import (
    FEEDBACK_SUFFIXES,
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

_FILE_NAME = re.compile(
    r"""
    (?P<prefix>
        (?: (?=(?:LATE_|late_)?anon_[A-Za-z0-9]{5}_(?:\d+_|text|link))  # no name if anonymous
          | (?P<name>[^.]*?)_ )
        (?P<late>LATE_|late_)?
        (?P<number>(?(name)[1-9]\d*|anon_[A-Za-z0-9]{5}))_
        (?: (?P<serial>[1-9]\d{0,18})_                            # the file's number,
          | (?=(?:text|link)\.html$) )                            # which text entries lack
    )
    (?P<file>.+)
    """,
    re.VERBOSE,
)
#: "Homework 1 (1234)"
_GRADE_HEADING = re.compile(r"(?P<title>.+?) ?\(\d+\)")
_SHA1 = re.compile(r"[0-9a-f]{40}")


class Canvas(Lms):
    title = "Canvas"
    pattern = _FILE_NAME
    pattern_rank = 4
    is_pattern_ambiguous = True
    late_advice = (
        "No penalty is deducted. To leave lateness to Canvas, set a late policy in its "
        "gradebook: it deducts from the totals that you post."
    )
    sheet_rank = 3
    number_headings = ("id",)
    has_label_rows = True  # "Points Possible"
    excused_text = "EX"
    has_late_policy = True

    def parse_attempts(
        self, files: Sequence[MatchedFile], context: DownloadContext
    ) -> Iterator[LmsAttempt]:
        for file in files:
            yield _parse_attempt(file, context)

    def get_feedback_addresses(
        self, recipients: Mapping[str, FeedbackRecipient], assignment: str
    ) -> dict[str, FeedbackAddress]:
        """Address feedback by a submitted file's name, which reaches the submitter's group too."""
        return {
            student_id: address
            for student_id, recipient in recipients.items()
            if (submitter := recipient if recipient.file_names else recipients.get(recipient.owner))
            and (address := _select_attachment(submitter))
        }

    def is_own_sheet(self, sheet: Spreadsheet) -> bool:
        headings = set(sheet.headings)
        if not {"id", "section"} <= headings:
            return False
        has_assignments = any(re.search(r"\(\d+\)\s*$", heading) for heading in sheet.header)
        return has_assignments or "sisloginid" in headings or "sisuserid" in headings

    def parse_identities(self, sheet: Spreadsheet, assignment: str) -> dict[int, RowIdentity]:
        identities = super().parse_identities(sheet, assignment)
        for line in _find_test_students(sheet):
            identities[line] = replace(identities[line], is_test_account=True)
        return identities

    def find_grade_columns(self, sheet: Spreadsheet) -> list[GradeColumn]:
        maximums = _find_points_possible_row(sheet)
        return [
            GradeColumn(index, match["title"], maximums[index])
            for index, match in sheet.match_headings(_GRADE_HEADING).items()
            if "read only" not in maximums[index]
        ]


def _parse_attempt(file: MatchedFile, context: DownloadContext) -> LmsAttempt:
    """Return the attempt that consists of `file`, with the user and file numbers in its name."""
    name = file.match["name"] or ""
    number, serial, prefix = file.match.group("number", "serial", "prefix")
    path = file.path
    is_late = bool(file.match["late"])

    # A name may end with a number of its own. `student_2_12_34_hw.ipynb` is user 2's file 12 by
    # default, but it is file 34 of "student_2" if the course knows a user 12 and no user 2.
    third_number = re.fullmatch(r"([1-9]\d{0,18})_(.+)", path)
    if third_number and serial and not is_late:
        is_first_known = context.is_known_key(make_key("lms", number))
        if not is_first_known and context.is_known_key(make_key("lms", serial)):
            name, number = f"{name}_{number}", serial
            serial, path = third_number.groups()
            prefix = f"{prefix}{serial}_"

    if number.startswith("anon_"):
        person = Person(
            [make_key(make_assignment_kind(context.assignment, "anonymous"), number)],
            proposed_id=number,
        )
    else:
        person = Person(
            [make_key("lms", number)],
            name,
            proposed_id=f"{name}_{number}",
            has_approximate_name=True,
        )
    # Canvas returns feedback only under the number of an uploaded file.
    prefix = prefix if serial else ""
    return LmsAttempt(
        person,
        [(path, file.entry)],
        serial_number=int(serial or 0),
        is_late=is_late,
        feedback_prefix=prefix,
    )


def _find_test_students(sheet: Spreadsheet) -> list[int]:
    """Return the lines of the Student View account, which has no SIS id.

    Its name is translated in other locales, so the only login that is a SHA-1 counts too.
    """
    rows = {line: row for line, row in sheet.rows.items() if not sheet.get_cell(row, "sisuserid")}
    test_name_lines = [
        line
        for line, row in rows.items()
        if normalize_label(
            "".join(
                sheet.get_cell(row, heading) for heading in ("student", "lastname", "firstname")
            )
        )
        in ("studenttest", "teststudent")
    ]
    sha1_login_lines = [
        line for line, row in rows.items() if _SHA1.fullmatch(sheet.get_cell(row, "sisloginid"))
    ]
    return test_name_lines or (sha1_login_lines if len(sha1_login_lines) == 1 else [])


def _select_attachment(recipient: FeedbackRecipient) -> FeedbackAddress | None:
    """Return the address of the submitted file whose type comes first in `FEEDBACK_SUFFIXES`.

    Returns None if there is no such file, or if the stored prefix is not from Canvas.
    """
    prefix_match = _FILE_NAME.fullmatch(f"{recipient.stored_prefix}file")
    if prefix_match is None or prefix_match["file"] != "file":
        return None
    user_prefix = re.sub(r"\d+_$", "", recipient.stored_prefix)
    for suffix in FEEDBACK_SUFFIXES:
        pattern = re.compile(rf"({re.escape(user_prefix)}\d+_).*(?i:{re.escape(suffix)})")
        for name in recipient.file_names:
            if match := pattern.fullmatch(name.rpartition("/")[2]):
                return FeedbackAddress(match[1], suffix)
    return None


def _find_points_possible_row(sheet: Spreadsheet) -> list[str]:
    """Return the row that gives each column's maximum; empty cells if there is none."""
    for row in sheet.rows.values():
        if any(normalize_label(cell) == "pointspossible" for cell in row if len(cell) < 30):
            return row
    return [""] * len(sheet.header)


LMS = Canvas()
