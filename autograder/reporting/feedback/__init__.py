"""One self-contained page for each student and notebook."""

from autograder.reporting.feedback.publishing import (
    ReleaseSelection,
    prepare_pages,
    refresh_pages,
    release_pages,
)

__all__ = ["ReleaseSelection", "prepare_pages", "refresh_pages", "release_pages"]
