"""Exceptions that are reported to the user without a traceback."""

import sys

from autograder.model.diagnostics import SubmissionDiagnostic


class UserError(Exception):
    """A command cannot continue. The message states the cause and the next step."""


class NeedsReviewError(Exception):
    """A submission cannot be graded automatically. The attached diagnostics give the reasons."""

    def __init__(self, *diagnostics: SubmissionDiagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics


def require_supported_platform() -> None:
    """Raise `UserError` on Windows. Call this before importing any POSIX-only module."""
    if sys.platform == "win32":
        raise UserError(
            "The kit does not run on Windows itself: install WSL 2 with `wsl --install`, "
            "and run it there."
        )
