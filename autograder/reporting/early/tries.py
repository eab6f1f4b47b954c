"""The policy of tries: which submissions use one, and which show their scores at once."""

from dataclasses import dataclass

from autograder.model.result import SubmissionStatus
from autograder.reporting.messages import early as messages


def assign_try_number(status: SubmissionStatus, tries_used: int | None) -> int | None:
    """Return the try number of a submission with `status`, which follows `tries_used` tries.

    Return None if `tries_used` is unknown, or if the submission uses no try because it could not
    be read or the grader failed. A question that needs review does not refund the try, since a
    student can cause that and still see every other score.
    """
    return tries_used + 1 if status.is_scored and tries_used is not None else None


@dataclass(frozen=True)
class TryDecision:
    """What a submission shows at once, given its number from `assign_try_number`."""

    try_number: int | None
    max_tries: int

    @property
    def shows_scores(self) -> bool:
        """Whether it shows scores, hints and examples, and not only the visible checks."""
        return self.try_number is not None and self.try_number <= self.max_tries

    def format_lines(self) -> list[str]:
        """Return the sentences that explain the decision to the student."""
        if self.shows_scores:
            return [messages.TRY_USED.format(try_number=self.try_number, max_tries=self.max_tries)]
        if self.max_tries and self.try_number:
            no_tries_left = messages.NO_TRIES_LEFT.format(max_tries=self.max_tries)
            return [no_tries_left, messages.SCORES_AFTER_PUBLICATION]
        return [messages.SCORES_AFTER_PUBLICATION]
