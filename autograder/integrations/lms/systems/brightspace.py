"""Brightspace: `101-55 - Student A - Mar 5, 2027 400 PM/hw.ipynb`, and the grades export."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from autograder.course.clock import parse_due_date
from autograder.integrations.lms.identity import Person, make_key, make_numbered_id
from autograder.integrations.lms.interface import (
    DownloadContext,
    GradeColumn,
    Lms,
    LmsAttempt,
    MatchedFile,
)
from autograder.submission.archive import ArchiveEntry
from autograder.tables import Spreadsheet

#: 2027-03-05, or a date with a month name and a year.
_DATE = r"(?P<date>\d{4}-\d\d-\d\d|[^-]{0,30}\d{4}[^-\d]{0,3}(?:\d\d?\D){0,2}?)"
#: 400 PM, 4_00 p.m., 1600 or 16 h 00.
_TIME = r"(?P<hour>\d\d?)(?:[_.:]|\s?h\s?)?(?P<minute>\d\d)\s?(?P<am_pm>[AaPp]\.?\s?[Mm]\.?)?"
_FILE_NAME = re.compile(
    rf"(?P<prefix>(?P<number>\d+)-\d+ - (?P<name>.+?) ?- (?P<timestamp>{_DATE},?\s{_TIME}))"
    r"(?: - (?P<file>.+))?"
)
#: "Homework 1 Points Grade <Numeric MaxPoints:7 Weight:10>"
_GRADE_HEADING = re.compile(
    r"(?P<title>.+) Points Grade(?: <(?:.*?Max ?Points:(?P<maximum>[\d.,]+))?.*>)?", re.IGNORECASE
)


class Brightspace(Lms):
    title = "Brightspace"
    pattern = _FILE_NAME
    pattern_rank = 3
    sheet_rank = 1

    def parse_attempts(
        self, files: Sequence[MatchedFile], context: DownloadContext
    ) -> Iterator[LmsAttempt]:
        for file in files:
            name, number = file.match["name"].strip(), file.match["number"]
            separator = " - " if file.match["file"] else "/"
            yield LmsAttempt(
                Person([make_key("lms", number)], name, proposed_id=make_numbered_id(name, number)),
                [(file.path or "file", file.entry)],
                raw_timestamp=file.match["timestamp"],
                submitted_at=_parse_timestamp(file.match),
                feedback_prefix=file.match["prefix"] + separator,
            )

    def is_metadata_file(self, entry: ArchiveEntry) -> bool:
        return entry.parts[-1] == "index.html"

    def is_own_sheet(self, sheet: Spreadsheet) -> bool:
        return "endoflineindicator" in sheet.headings

    def find_grade_columns(self, sheet: Spreadsheet) -> list[GradeColumn]:
        return [
            GradeColumn(index, match["title"], match["maximum"] or "")
            for index, match in sheet.match_headings(_GRADE_HEADING).items()
        ]

    def format_grade(self, grade: str, column: GradeColumn) -> str:
        """Return `grade` unchanged, since Brightspace always uses a decimal point."""
        return grade


def _parse_timestamp(match: re.Match[str]) -> datetime | None:
    """Return the time in a `match` of the file name; None if it is ambiguous or invalid."""
    try:
        return parse_due_date(
            f"{match['date']} {match['hour']}:{match['minute']} {match['am_pm'] or ''}"
        )
    except ValueError:
        return None


LMS = Brightspace()
