"""`LmsApi`, the base class for an LMS's web API, and the records that its methods exchange."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from autograder.integrations.lms.api.transport import LmsRequestError, SiteClient
from autograder.integrations.lms.identity import Person, is_placeholder, make_key, make_numbered_id
from autograder.integrations.lms.interface import Lms
from autograder.model.digest import compute_digest
from autograder.reporting.messages import lms_api as messages

#: Points, or an excusal. This is stored data.
type GradeValue = float | Literal["excused"]


@dataclass(frozen=True)
class RemoteAssignment:
    """An assignment in the LMS."""

    id: int
    #: The number in the address of the assignment's page.
    page_id: int
    title: str
    #: None if the LMS does not grade it in points.
    max_points: float | None
    #: The due date of the students who have no override.
    due_at: datetime | None
    is_anonymous: bool
    is_moderated: bool
    is_group_assignment: bool
    #: The group set in which one member's grade goes to all; None if grades are individual.
    shared_grade_set_id: int | None = None
    #: Grades and comments stay hidden until staff post them in the LMS.
    is_posted_manually: bool = False
    #: The LMS deducts its own penalty from a late submission's grade.
    has_late_policy: bool = False
    #: If not empty, why no grade can be posted.
    grade_problem: str = ""
    #: If not empty, why no file can be attached.
    feedback_problem: str = ""


@dataclass(frozen=True)
class RemoteFile:
    """A submitted file or a feedback file."""

    #: As the uploader named it, so it may not be a valid path.
    path: str
    size: int
    #: May contain a secret that grants access to the file.
    url: str = field(default="", repr=False)
    #: The contents of a text entry, which has no URL.
    inline_contents: bytes | None = field(default=None, repr=False)
    #: What precedes `path` in the LMS's own download, by which a feedback zip is addressed.
    download_prefix: str = ""
    #: A number that changes when the file is replaced.
    version: int = 0
    #: Identifies the file if its `url` can differ between the members of a group.
    id: int | None = None


@dataclass(frozen=True)
class RemoteAttempt:
    """The files that a student or a group submitted at one time."""

    submitted_at: datetime
    files: Sequence[RemoteFile]
    is_draft: bool = False
    #: As in `LmsAttempt`.
    serial_number: int = 0
    feedback_prefix: str = ""

    @property
    def id(self) -> str:
        """A digest that changes with each submission, and is equal for a group's members."""
        versions = sorted((file.path, file.size, file.version) for file in self.files)
        return compute_digest({}, self.submitted_at.timestamp(), versions)[:24]


@dataclass(frozen=True)
class RemoteGrade:
    """A student's grade and feedback in the LMS."""

    #: Before any penalty of the LMS's own.
    value: GradeValue | None
    #: The LMS's number for the student's latest attempt.
    attempt_number: int | None
    #: The names of the feedback files of every attempt, oldest first.
    file_names: Sequence[str] = ()
    #: The LMS gave this grade by itself, for missing work.
    is_automatic: bool = False
    #: The points that the LMS's late policy has deducted.
    deducted_points: float = 0
    #: The latest attempt's feedback, which Moodle deletes unless each save repeats it.
    files: Sequence[RemoteFile] = ()
    comment: tuple[str, int] | None = None


@dataclass(frozen=True)
class RemoteStudent:
    """A student in the LMS, and their state in one assignment."""

    user_id: int
    person: Person
    #: Oldest first. An LMS that replaces an attempt's files gives only the latest.
    attempts: Sequence[RemoteAttempt] = ()
    group_name: str = ""
    is_assigned: bool = True
    is_excused: bool = False
    #: The student's own deadline, and whether the latest attempt missed it; see `load_deadline`.
    due_at: datetime | None = None
    is_late: bool = False
    #: The remaining fields are set only by `list_students` with `with_grades`.
    is_locked: bool = False
    #: The user ids of the other students to whom the LMS copies this student's grade.
    grade_partner_ids: Collection[int] = ()
    #: None if it takes a call of `fetch_grade`.
    grade: RemoteGrade | None = None


@dataclass(frozen=True)
class FeedbackPost:
    """Feedback pages to attach to one student's submission."""

    #: HTML by file name.
    pages: Mapping[str, bytes] = field(repr=False)
    #: The comment that carries the files, if the LMS needs one.
    text: str
    #: The names of the attached files to remove, if the LMS keeps no history of feedback.
    superseded_names: Collection[str] = ()


class LmsApi(ABC):
    """The web API of one course. Its methods raise the errors of `transport`."""

    #: The same LMS's file formats.
    lms: Lms

    def __init__(self, client: SiteClient) -> None:
        self.client = client

    @abstractmethod
    def list_assignments(self) -> list[RemoteAssignment]:
        """Return the course's assignments, without the fields that `load_policies` sets."""

    @abstractmethod
    def load_policies(self, assignment: RemoteAssignment) -> RemoteAssignment:
        """Return `assignment` with the fields that take further requests."""

    @abstractmethod
    def list_students(
        self, assignment: RemoteAssignment, *, with_grades: bool
    ) -> list[RemoteStudent]:
        """Return the course's students. `with_grades` adds the fields that a push needs."""

    def load_deadline(self, assignment: RemoteAssignment, student: RemoteStudent) -> RemoteStudent:
        """Return `student` with valid `due_at` and `is_late`, if those take another request."""
        return student

    def read_file(self, file: RemoteFile) -> bytes:
        """Return the contents of `file`. Another size means an error page or a replaced file."""
        if file.inline_contents is not None:
            return file.inline_contents
        contents = self.download_file(file)
        if len(contents) != file.size:
            message = messages.WRONG_SIZE.format(file=file, size=len(contents))
            raise LmsRequestError(message)
        return contents

    @abstractmethod
    def download_file(self, file: RemoteFile) -> bytes:
        """Return the response body for `file.url`."""

    @abstractmethod
    def fetch_grade(self, assignment: RemoteAssignment, user_id: int) -> RemoteGrade:
        """Return the current grade and feedback of `user_id`."""

    @abstractmethod
    def post_grade(
        self,
        assignment: RemoteAssignment,
        user_id: int,
        current: RemoteGrade,
        value: GradeValue | None,
        feedback: FeedbackPost | None,
    ) -> None:
        """Set the grade of `user_id` to `value`, and attach `feedback`. None skips either step.

        `current` is a fresh result of `fetch_grade`. Everything else in it is preserved.
        """


def make_person(user_id: int, first_name: str, last_name: str, *ids: str | None) -> Person:
    """Return the person with the LMS's `user_id`. The first usable of `ids` is the proposed id."""
    usable_ids = [value.strip() for value in ids if value and not is_placeholder(value)]
    keys = [make_key("lms", str(user_id)), *(make_key("id", value) for value in usable_ids)]
    numbered_id = make_numbered_id(f"{first_name} {last_name}", str(user_id))
    proposed_id = usable_ids[0] if usable_ids else numbered_id
    return Person(tuple(dict.fromkeys(keys)), first_name, last_name, proposed_id)


def make_unique_group_names(names: Mapping[int, str]) -> dict[int, str]:
    """Return `names`, which is keyed by group id, with the id appended to each repeated name."""
    counts = Counter(names.values())
    return {
        group_id: name if name and counts[name] == 1 else f"{name} ({group_id})".strip()
        for group_id, name in names.items()
    }
