"""The package's logger, and a silent one to pass to verbose libraries."""

import logging

log = logging.getLogger("autograder")
SILENT_LOGGER = logging.Logger("silent", logging.CRITICAL)


def log_to_stderr() -> None:
    """Send the package's log messages to stderr, unformatted, and not to the root logger."""
    log.addHandler(logging.StreamHandler())
    log.propagate = False
