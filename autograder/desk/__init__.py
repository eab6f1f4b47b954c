"""The marking desk: a Jupyter Server extension. See docs/desk.md."""

from typing import Any

lazy from autograder.desk.app import MarkingDesk


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    return [{"module": "autograder.desk", "app": MarkingDesk}]
