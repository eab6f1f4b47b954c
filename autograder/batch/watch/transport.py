"""The interface between `watch` and the system through which students submit."""

from abc import ABC, abstractmethod
from collections.abc import Container
from dataclasses import dataclass
from typing import ClassVar

from autograder.course.assignment import Assignment
from autograder.model.spec import Submission


@dataclass(frozen=True)
class IncomingSubmission:
    """One act of submitting. A student who submits the same file twice makes two."""

    #: Unique within the assignment, and the same after a restart.
    id: str
    student_id: str


@dataclass(frozen=True)
class ReceivedSubmission:
    """The contents of an `IncomingSubmission`, and where its page goes."""

    incoming: IncomingSubmission
    submission: Submission
    #: Passed to `Transport.deliver_page`. Empty if no page can reach the student.
    addresses: tuple[str, ...]
    #: If not empty, the submission is not graded, and its page shows this reason.
    rejection: str = ""
    #: If not empty, the page shows this reason why the submission does not count.
    warning: str = ""


class Transport(ABC):
    """Submissions and early pages of one assignment. Any method may raise UserError or OSError."""

    #: The default interval between two calls of `poll_submissions`.
    poll_seconds: ClassVar[float]
    #: Whether `poll_submissions` may wait for the assignment's lock.
    polling_needs_lock: ClassVar[bool] = False
    #: Where the submissions come from, for the staff's log.
    description: str

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment

    @abstractmethod
    def poll_submissions(self, known_ids: Container[str]) -> list[IncomingSubmission]:
        """Return the complete submissions whose id is not in `known_ids`, oldest first."""

    @abstractmethod
    def load_submission(self, incoming: IncomingSubmission) -> ReceivedSubmission | None:
        """Return the contents of `incoming`, or None if it no longer exists."""

    @abstractmethod
    def collect_submission(self, incoming: IncomingSubmission) -> None:
        """Copy `incoming` to `submitted/` if it counts. The caller holds the assignment's lock."""

    @abstractmethod
    def has_final_page(self, received: ReceivedSubmission) -> bool:
        """Return whether the final feedback on `received` has been released."""

    @abstractmethod
    def deliver_page(self, addresses: tuple[str, ...], page: bytes) -> None:
        """Make `page` available to the student, without replacing a final page.

        The call is repeated if the process is killed before it returns, so it must be idempotent.
        """

    def close(self) -> None:  # noqa: B027
        """Release any connection."""
