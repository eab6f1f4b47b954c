"""Interpreter settings that shorten the start of each process that the package owns."""

import atexit
import gc
import sys


def configure_interpreter() -> None:
    """Make importing nbgrader, and exiting, cheaper. Call it before nbgrader is imported.

    It affects the whole process, so a plug-in must not call it in a host's process.
    """
    # Garbage collection during nbgrader's imports and at exit would take 0.5 s.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # jsonschema would spend 0.6 s building this optional parser, which notebooks never need.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
