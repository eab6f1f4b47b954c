"""Inspect the kernel in which the checks are running."""

import os
import sys
from typing import Any


def get_shell() -> Any:
    """Return the IPython shell, or None in plain Python."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def is_grading() -> bool:
    """Return whether the notebook is being autograded."""
    return os.environ.get("NBGRADER_EXECUTION") == "autograde"


def is_headless() -> bool:
    """Return whether the notebook is being graded or validated, so that no user sees its output.

    After a failed Validate, nbgrader leaves `NBGRADER_EXECUTION` set in the server, and every later
    kernel inherits it. A front end is told from Validate by its `allow_stdin` flag.
    """
    if os.environ.get("NBGRADER_EXECUTION") != "validate":
        return is_grading()
    request = getattr(get_shell(), "parent_header", None) or {}
    return not request.get("content", {}).get("allow_stdin")
