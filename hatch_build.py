"""Add the course to the wheel, for `autograder init`. An editable install uses the checkout's."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CourseBuildHook(BuildHookInterface):  # type: ignore[type-arg]
    """Copies the course's files to `autograder/_course/` in the wheel."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        sys.path.insert(0, self.root)
        from autograder.course.template import TEMPLATE_ENTRIES

        for name in TEMPLATE_ENTRIES:
            build_data["force_include"][str(Path(self.root, name))] = f"autograder/_course/{name}"
