"""`Lms`, the base class for each LMS in `systems/`, and the records that its methods exchange."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from autograder.grades.deadlines.lms_timestamps import RosterTimes
from autograder.integrations.lms import identity
from autograder.integrations.lms.identity import Person, make_key
from autograder.submission.archive import ArchiveEntry
from autograder.tables import Spreadsheet, parse_points, strip_float_suffix

#: The file types that can carry a feedback page, the most convenient for a student first.
FEEDBACK_SUFFIXES = (".html", ".ipynb", ".zip")


@dataclass(frozen=True)
class DownloadContext:
    """What an LMS may need, besides the matched files, to parse a download."""

    #: Every readable file of the download.
    entries: Sequence[ArchiveEntry]
    assignment: str
    #: The names of the assignment's notebooks, without `.ipynb`.
    notebook_names: Collection[str]
    #: Returns whether a key belongs to a known student, which resolves ambiguous file names.
    is_known_key: Callable[[str], bool]
    #: The paths of the assignment's answer modules.
    module_paths: Collection[str] = ()


@dataclass(frozen=True)
class MatchedFile:
    """A file whose name, or whose directory's name, matches an LMS's `pattern`."""

    entry: ArchiveEntry
    match: re.Match[str]
    #: The student's own path for the file; empty if the name contains none.
    path: str


@dataclass(frozen=True)
class LmsAttempt:
    """The files that one student submitted together."""

    person: Person
    #: Pairs of a path within the submission and the file.
    files: Sequence[tuple[str, ArchiveEntry]]
    #: The time as the LMS wrote it, which distinguishes one attempt from another.
    raw_timestamp: str = ""
    #: The parsed time, or None. A naive time is in the course's time zone.
    submitted_at: datetime | None = None
    #: A number that grows with each upload, or 0.
    serial_number: int = 0
    #: The latest modification time of `files`, in seconds since the epoch, or 0.
    modified_at: float = 0
    #: None if the LMS has no late flag.
    is_late: bool | None = None
    #: The file name prefix by which the LMS returns a file in the feedback zip to this student.
    feedback_prefix: str = ""
    #: The submitting group's name, or empty. None if the download has no group information.
    group: str | None = None
    #: The id of the student's latest attempt in the LMS's web API; empty unless it was pulled.
    remote_id: str = ""


@dataclass(frozen=True)
class FeedbackRecipient:
    """What is stored about one student when the feedback zip is written."""

    person: Person
    #: The names of their files in the imported download; empty if none was imported.
    file_names: Sequence[str]
    #: `LmsAttempt.feedback_prefix` of that import, or empty.
    stored_prefix: str
    #: Empty for a student in no group.
    group_name: str
    #: The id of the student whose submission was graded for them.
    owner: str


@dataclass(frozen=True)
class FeedbackAddress:
    """How to name a file in the feedback zip so that the LMS returns it to one student."""

    #: Empty if the LMS cannot reach the student.
    prefix: str
    #: The file type that the student will see; one of `FEEDBACK_SUFFIXES`.
    suffix: str = ".html"


@dataclass(frozen=True)
class RowIdentity:
    """The identifying values in a row, apart from the standard id and name columns."""

    #: The LMS's user number, or empty; and the kind of key to make from it.
    number: str
    kind: str = "lms"
    full_name: str = ""
    other_ids: Sequence[str] = ()
    #: The row is the account with which staff preview the course.
    is_test_account: bool = False


@dataclass(frozen=True)
class GradeColumn:
    """A column of a grade sheet that accepts points."""

    index: int
    title: str
    #: The points possible, as the sheet writes them; empty if the sheet omits them.
    maximum: str


class Lms:
    """The file formats of one LMS. A subclass overrides only the parts that its LMS has.

    The base class itself reads a plain class list, and no download.
    """

    #: The name in messages. In lower case, it is the value for `export --format`.
    title = ""

    # Downloads

    #: Matches the whole name of a submitted file or of its directory. The named group `file` must
    #: capture the student's own file name. None if the LMS has no downloads.
    pattern: re.Pattern[str] | None = None
    #: If several patterns match one name, the lowest rank wins.
    pattern_rank = 0
    #: The pattern can match ordinary names by chance. It is then not tried on directories, and is
    #: used only if it matches at least as many files as there are other notebooks and zips.
    is_pattern_ambiguous = False
    #: The pattern is tried only on a download that has a file of this name.
    index_file = ""
    #: Advice on students with the same name, if a class list with user numbers does not help.
    duplicate_name_advice = ""
    #: Advice on where to find the submission times, if the download has none.
    time_advice = ""
    #: Advice on submissions that are flagged as late but have no time.
    late_advice = ""

    def parse_attempts(
        self, files: Sequence[MatchedFile], context: DownloadContext
    ) -> Iterable[LmsAttempt]:
        """Return an attempt for each of `files`, which match `pattern`.

        The caller merges the attempts that have the same primary key and `raw_timestamp`.
        """
        return ()

    def is_metadata_file(self, entry: ArchiveEntry) -> bool:
        """Return whether `entry`, which is in no attempt, is the LMS's own and safe to skip."""
        return False

    def assign_to_member(
        self, attempt: LmsAttempt, student_id: str, member: Person, assignment: str
    ) -> LmsAttempt:
        """Return a group's `attempt` as that of `student_id`, whose known keys are in `member`."""
        return replace(attempt, person=Person([make_key("file", student_id)]))

    def get_feedback_addresses(
        self, recipients: Mapping[str, FeedbackRecipient], assignment: str
    ) -> dict[str, FeedbackAddress]:
        """Return, by student id, the addresses that override the stored prefixes."""
        return {}

    # Reading a grade sheet

    #: If several LMSs recognize one sheet, the lowest rank wins. None if the LMS has no sheet.
    sheet_rank: int | None = None
    #: The normalized headings of the columns that hold user numbers rather than student ids.
    number_headings: Sequence[str] = ()
    #: Some rows, such as "Points Possible", have a name but are not students.
    has_label_rows = False

    def is_own_sheet(self, sheet: Spreadsheet) -> bool:
        """Return whether this LMS exported `sheet`."""
        return False

    def validate_sheet(self, sheet: Spreadsheet) -> None:
        """Raise `UserError` if `sheet`, which this LMS exported, cannot be used."""

    def validate_download(
        self, sheet: Spreadsheet, roster_people: Sequence[Person], submitters: Sequence[Person]
    ) -> None:
        """Raise `UserError` if the download's `submitters` do not belong with `sheet`."""

    def parse_identities(self, sheet: Spreadsheet, assignment: str) -> dict[int, RowIdentity]:
        """Return the identity in every row of `sheet`, by line number."""
        number_headings = self.number_headings or identity.LMS_NUMBER_HEADINGS
        return {
            line: RowIdentity(
                number=strip_float_suffix(sheet.get_cell(row, *number_headings)),
                full_name=sheet.get_cell(row, *identity.FULL_NAME_HEADINGS),
            )
            for line, row in sheet.rows.items()
        }

    def parse_times(self, sheet: Spreadsheet, line: int) -> RosterTimes | None:
        """Return the times in the row at `line`; None if `sheet` has no times."""
        return None

    def find_group_column(self, sheet: Spreadsheet) -> int | None:
        """Return the index of the column of group names; None unless it is a group assignment."""
        return None

    def is_no_group_message(self, group_cell: str) -> bool:
        """Return whether `group_cell` is the LMS's text for a student who has no group."""
        return False

    # Filling in a grade sheet

    #: Each sheet is for one assignment, so its only grade column is used whatever its title.
    has_sheet_per_assignment = False
    #: The sheet's numbers never have a thousands separator.
    has_ungrouped_numbers = False
    #: On upload, a grade above the points possible is skipped.
    is_maximum_enforced = False
    #: A template about the `{students}` whose grade is 0, if an upload may skip such rows.
    zero_grade_advice = ""
    #: The cell value that excuses a student; empty if the sheet has none.
    excused_text = ""
    #: Advice on uploading the sheet and the feedback, if that is error-prone.
    upload_advice = ""
    #: The LMS may deduct its own late penalty from the posted grade.
    has_late_policy = False

    def find_grade_columns(self, sheet: Spreadsheet) -> list[GradeColumn]:
        """Return the columns of `sheet` that accept points."""
        return []

    def parse_grade(self, cell: str) -> float | None:
        """Return the points in `cell`, or None if it is not a number."""
        return parse_points(cell)

    def is_locked(self, sheet: Spreadsheet, line: int) -> bool:
        """Return whether an upload cannot change the grade in the row at `line`."""
        return False

    def is_row_for_import(self, download_key: str, row_key: str) -> bool:
        """Return whether a student's row is for the same assignment as their imported attempt.

        `row_key` is their primary key in the sheet, and `download_key` the one in the download.
        """
        return True

    def format_grade(self, grade: str, column: GradeColumn) -> str:
        """Return a `grade` such as "6.5" as cell text, with the decimal separator of `column`."""
        has_comma = re.search(r",\d\d?$", column.maximum)
        return grade.replace(".", ",") if has_comma else grade
