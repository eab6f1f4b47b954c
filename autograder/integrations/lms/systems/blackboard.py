"""Blackboard: `HW_s001_attempt_2027-03-05-16-00-00_hw.ipynb` in downloads, and the Grade Center."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from autograder.errors import UserError
from autograder.integrations.lms.identity import Person, make_key
from autograder.integrations.lms.interface import (
    DownloadContext,
    GradeColumn,
    Lms,
    LmsAttempt,
    MatchedFile,
)
from autograder.submission.archive import READ_ERRORS, ArchiveEntry
from autograder.tables import Spreadsheet

_FILE_NAME = re.compile(
    r"""
    (?P<prefix>
        (?P<title_and_username>.+?_.+?)
        _[^_\d]{1,30}_                # "attempt", in the site's language
        (?P<timestamp>\d{4}(?:-\d\d){5})
    )
    (?: \.txt | _(?P<file>.+) )  # the receipt, or a file of the student's
    """,
    re.VERBOSE,
)
#: A receipt begins "Name: Student One (s001)", in the site's language.
_RECEIPT = re.compile(r"[^:\n]{1,20}: (?P<name>.{0,200}) \((?P<username>.{1,100})\)\s*$", re.M)
_MAX_RECEIPT_BYTES = 10**6
#: "Homework 1 [Total Pts: 7 Score] |1234"
_GRADE_HEADING = re.compile(
    r"(?P<title>.+?) ?(?:\[[^\[:]*: (?P<maximum>[\d.,]+) ?(?P<display_type>[^\]]*)\])? ?\|\d+"
)
#: In a column with one of these displays, Blackboard does not read a number as points.
_NON_POINT_DISPLAYS = ("percent", "letter", "text", "complete")

MIXED_ASSIGNMENTS = "The download mixes several Blackboard assignments. Import one at a time."


class Blackboard(Lms):
    title = "Blackboard"
    pattern = _FILE_NAME
    pattern_rank = 2
    sheet_rank = 4

    def parse_attempts(
        self, files: Sequence[MatchedFile], context: DownloadContext
    ) -> Iterator[LmsAttempt]:
        names_by_username = _read_receipt_names(files)
        username_offset = _find_username_offset(files, names_by_username, context)
        for file in files:
            username = file.match["title_and_username"][username_offset:]
            yield LmsAttempt(
                Person(
                    [make_key("id", username)],
                    names_by_username.get(username, ""),
                    proposed_id=username,
                ),
                [(file.path, file.entry)] if file.path else [],
                raw_timestamp=file.match["timestamp"],
                submitted_at=_parse_timestamp(file.match["timestamp"]),
                feedback_prefix=f"{file.match['prefix']}_",
            )

    def is_metadata_file(self, entry: ArchiveEntry) -> bool:
        match = _FILE_NAME.fullmatch(entry.parts[-1])
        return match is not None and match["file"] is None

    def is_own_sheet(self, sheet: Spreadsheet) -> bool:
        return any(re.search(r"\|\d+\s*$", heading) for heading in sheet.header)

    def find_grade_columns(self, sheet: Spreadsheet) -> list[GradeColumn]:
        columns = []
        for index, match in sheet.match_headings(_GRADE_HEADING).items():
            display_type = (match["display_type"] or "").lower()
            is_calculated = "[total pts" in match["title"].lower()  # "[Total Pts: up to 7 Score]"
            if not is_calculated and not display_type.startswith(_NON_POINT_DISPLAYS):
                columns.append(GradeColumn(index, match["title"], match["maximum"] or ""))
        return columns


def _read_receipt_names(files: Sequence[MatchedFile]) -> dict[str, str]:
    """Return the students' names in the receipts among `files`, by username."""
    names = {}
    for file in files:
        if file.path or file.entry.size >= _MAX_RECEIPT_BYTES:
            continue
        try:
            text = file.entry.read().decode(errors="replace")
        except READ_ERRORS:
            continue
        if match := _RECEIPT.match(text):
            names[match["username"]] = match["name"]
    return names


def _find_username_offset(
    files: Sequence[MatchedFile], receipt_usernames: Collection[str], context: DownloadContext
) -> int:
    """Return the offset at which the username follows the title. Both may contain underscores.

    `Home_work_s_a` and `Home_work_s_b` can be split after any underscore that they share. The split
    that gives the most known usernames wins, and the last one in case of a tie.
    """
    stems = {file.match["title_and_username"] for file in files}
    shortest = min(stems, key=len)
    offsets = [
        offset
        for offset in range(1, len(shortest))
        if shortest[offset - 1] == "_" and all(stem.startswith(shortest[:offset]) for stem in stems)
    ]
    if not offsets:
        raise UserError(MIXED_ASSIGNMENTS)

    def count_known_usernames(offset: int) -> int:
        usernames = [stem[offset:] for stem in stems]
        return sum(
            name in receipt_usernames or context.is_known_key(make_key("id", name))
            for name in usernames
        )

    return max(offsets, key=lambda offset: (count_known_usernames(offset), offset))


def _parse_timestamp(raw_timestamp: str) -> datetime | None:
    try:
        return datetime.strptime(raw_timestamp, "%Y-%m-%d-%H-%M-%S")
    except ValueError:
        return None


LMS = Blackboard()
