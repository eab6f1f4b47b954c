"""The exceptions by which a check reports a wrong answer, or that it cannot be run."""

from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.reporting.messages import formatting

#: If the author's code raises one of these, the grading machine is at fault, not the student.
MACHINE_ERRORS = (ImportError, MemoryError, OSError)


class CheckAborted(BaseException):
    """The check cannot pass. `diagnostics` may be shown to the student, `staff_diagnostics` not.

    This is not an `Exception`, so that a test which expects one cannot mistake a timeout or a
    missing answer for it.
    """

    def __init__(
        self, *diagnostics: Diagnostic, staff_diagnostics: tuple[Diagnostic, ...] = ()
    ) -> None:
        self.diagnostics = diagnostics
        self.staff_diagnostics = staff_diagnostics

    def __str__(self) -> str:
        """Return the message that an author sees when a check fails in their own kernel."""
        return formatting.format_diagnostics((*self.diagnostics, *self.staff_diagnostics))


class CheckFailure(CheckAborted, AssertionError):
    """The answer is wrong."""


class StudentCodeError(CheckAborted, Exception):
    """The student's code raised. Each instance also derives from the original exception's class."""

    #: The student's line that raised it, which may contain a hidden input.
    source_line = ""


class CheckError(BaseException):
    """The check itself is invalid or cannot be run, so the answer needs review."""


def require(condition: object, sentence: str) -> None:
    """Fail the check unless `condition` is true, and show `sentence` to the student."""
    if not condition:
        raise CheckFailure(Diagnostic(DiagnosticCode.CUSTOM_RULE, {"text": str(sentence)}))
