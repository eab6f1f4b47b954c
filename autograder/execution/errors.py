"""The exceptions that abort work in a kernel. The class shows whether the student caused it."""

from typing import Any

from autograder.execution.outputs import CellOutput
from autograder.model.diagnostics import FailureReason


class KernelFailure(Exception):
    """The student's code has hung or crashed its kernel, or exceeded a limit."""

    def __init__(self, reason: FailureReason, completed_statement_count: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        #: How many of the cell's top-level statements completed.
        self.completed_statement_count = completed_statement_count

    def to_cell_output(self, outputs: list[Any]) -> CellOutput:
        """Return the result of the failed cell, which had produced `outputs` by then."""
        return CellOutput(
            outputs,
            "KernelLost",
            self.reason,
            completed_statement_count=self.completed_statement_count,
        )


class NotebookTimeoutError(Exception):
    """The notebook as a whole has exceeded its timeout."""


class ExternalKillError(Exception):
    """Something other than the student's code killed the kernel or its supervisor."""


class KernelStartError(Exception):
    """The kernel failed before any student code ran, so the student is not responsible."""
