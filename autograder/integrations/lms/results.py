"""The results of an import or an export, as data. `summary` formats them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from pathlib import Path

from autograder.integrations.lms.identity import Person
from autograder.integrations.lms.interface import Lms
from autograder.model.grades import StudentGrade
from autograder.submission.archive import EntryRejection


class SkipReason(Enum):
    """Why a readable file of the download was not imported."""

    LMS_METADATA = auto()
    EARLIER_ATTEMPT = auto()
    OLDER_FILES = auto()
    NOT_NAMED_BY_LMS = auto()
    NOT_NAMED_FOR_STUDENT = auto()
    AMBIGUOUS_OWNER = auto()
    TARGET_IS_LINK = auto()
    ORDER_UNKNOWN = auto()
    TOO_LARGE = auto()
    TOO_MANY_FILES = auto()
    INVALID_FILE_NAME = auto()
    ENCRYPTED = auto()
    CORRUPT = auto()
    NOT_DOWNLOADED = auto()


@dataclass(frozen=True)
class SkippedFile:
    """A file of the download that was not imported."""

    name: str
    reason: SkipReason | EntryRejection
    #: The student's directory in `submitted/`, if it is known.
    target: Path | None = None

    @property
    def is_possible_submission(self) -> bool:
        """Whether skipping the file may have lost part of a student's submission."""
        return self.reason not in (
            EntryRejection.IGNORED,
            SkipReason.LMS_METADATA,
            SkipReason.EARLIER_ATTEMPT,
        )


class ImportAction(Enum):
    """What an import did to one student's directory."""

    NEW = auto()
    REPLACED = auto()
    UNCHANGED = auto()
    #: Unchanged, since it holds a later attempt than the download's.
    KEPT_LATER = auto()
    SKIPPED = auto()


@dataclass(frozen=True)
class StudentImport:
    """The result of importing one student's attempts."""

    student_id: str
    action: ImportAction
    skipped_files: Sequence[SkippedFile]
    #: The backup of the replaced attempt, relative to the course root.
    backup: Path | None = None
    #: The number of attempts in the download, and the time of the imported one.
    attempt_count: int = 1
    submitted_at: datetime | None = None
    #: Files from several attempts were imported together.
    is_combined: bool = False


@dataclass(frozen=True)
class AmbiguousPerson:
    """A person in a roster or a download who matches several students."""

    person: Person
    candidates: Sequence[str]
    #: The LMS that made the roster or the download.
    lms: Lms


@dataclass(frozen=True)
class MissingTimes:
    """Why lateness cannot be computed for some of the imported submissions."""

    is_timezone_missing: bool
    late_without_time_count: int
    unknown_count: int


@dataclass(frozen=True)
class ImportResult:
    """The result of `import_submissions`. Sequences of strings hold student ids."""

    assignment: str
    #: The LMS that made the download; None if only a roster was given.
    lms: Lms | None
    student_imports: Sequence[StudentImport]
    skipped_files: Sequence[SkippedFile]
    ambiguous_people: Sequence[AmbiguousPerson]
    matched_by_name: Sequence[str]
    not_on_roster: Sequence[str]
    without_submission: Sequence[str]
    missing_times: MissingTimes
    #: The size of each of the assignment's groups.
    group_sizes: Sequence[int]
    #: The group name for each student id that an import without the worksheet gave to a group.
    group_aliases: Mapping[str, str]
    #: The heading of a roster column that may hold groups, if `--groups` was not given.
    unused_group_heading: str
    #: The ids of the students with an LMS extension, and of those who left only a draft.
    with_extension: Sequence[str]
    with_draft: Sequence[str]

    @property
    def needs_review(self) -> bool:
        """Whether a student was not identified, or a possible submission was skipped."""
        if self.ambiguous_people or self.not_on_roster:
            return True
        return any(file.is_possible_submission for file in self.skipped_files)


class PostingStatus(Enum):
    """What an export or a push did with one student's grade."""

    POSTED = auto()
    #: Posted in full, although the LMS flags the submission as late.
    POSTED_LATE = auto()
    #: Posted with the course's penalty, to an LMS that may deduct its own as well.
    POSTED_WITH_PENALTY = auto()
    #: The sheet already shows the student as excused.
    EXCUSED = auto()
    POSTED_EXCUSED = auto()
    #: Excused by the course, which this LMS's sheet cannot express.
    TO_EXCUSE = auto()
    NO_SUBMISSION = auto()
    NO_SCORE = auto()
    UNMARKED = auto()
    AMBIGUOUS_NAME = auto()
    NO_ROW = auto()
    RESUBMITTED = auto()
    # The LMS would skip these rows.
    NOT_ASSIGNED = auto()
    LOCKED = auto()
    ABOVE_MAXIMUM = auto()
    # Only a push can detect these.
    CHANGED_IN_LMS = auto()
    DOUBLE_PENALTY = auto()
    #: The LMS would copy the grade to a group member who should have another one.
    GROUP_CONFLICT = auto()
    UNREADABLE = auto()

    @property
    def is_posted(self) -> bool:
        return self in (
            PostingStatus.POSTED,
            PostingStatus.POSTED_LATE,
            PostingStatus.POSTED_WITH_PENALTY,
        )

    @property
    def needs_review(self) -> bool:
        """Whether the student submitted and is not excused, but their grade was not posted."""
        excused = PostingStatus.EXCUSED, PostingStatus.POSTED_EXCUSED, PostingStatus.TO_EXCUSE
        return not self.is_posted and self not in (*excused, PostingStatus.NO_SUBMISSION)


@dataclass(frozen=True)
class FilledColumn:
    """The result of filling in one assignment's column."""

    assignment: str
    heading: str
    postings: Sequence[tuple[StudentGrade, PostingStatus]]
    #: The number of grades that replaced a different value.
    overwritten_count: int
    #: The ids of the students whose cell was changed to 0.
    zero_grades: Sequence[str]


@dataclass(frozen=True)
class FilledSheet:
    """An LMS's sheet with a column filled in for each assignment."""

    contents: bytes = field(repr=False)
    lms: Lms
    columns: Sequence[FilledColumn]
    #: The assignments that no unique column matches.
    without_column: Sequence[str]
    is_workbook: bool

    @property
    def needs_review(self) -> bool:
        postings = [posting for column in self.columns for _, posting in column.postings]
        return bool(self.without_column) or any(posting.needs_review for posting in postings)


@dataclass(frozen=True)
class FeedbackZip:
    """The result of `write_feedback_zip`."""

    path: Path
    student_count: int
    #: The ids of the students to whom the LMS will return no page from this zip.
    unaddressed: Sequence[str]


@dataclass(frozen=True)
class ExportedTable:
    """A table of grades in this package's own format."""

    contents: bytes = field(repr=False)
    #: By assignment, the grades of the students who submitted but have no score.
    unscored: Mapping[str, Sequence[StudentGrade]]

    @property
    def needs_review(self) -> bool:
        return any(self.unscored.values())
