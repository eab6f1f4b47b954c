"""Recognize the copies of an assignment's answer modules by name, before their files are read."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

#: What an LMS or a browser appends to a repeated name, as in "layers-1.py" and "layers (1).py".
_COPY_NUMBER = re.compile(r"(?: ?\(\d+\)|-\d+)(?=\.py$)")


def _normalize_path(path: str) -> PurePosixPath:
    return PurePosixPath(_COPY_NUMBER.sub("", path.casefold()))


def is_module_file(path: str, module_paths: Collection[str]) -> bool:
    """Return whether the file `path` has the name of one of the answer modules `module_paths`."""
    return _normalize_path(path).name in (_normalize_path(other).name for other in module_paths)


def is_file_superseded(
    path: str, later_paths: Collection[str], module_paths: Collection[str], *, has_notebooks: bool
) -> bool:
    """Return whether the files `later_paths` of later attempts replace the file `path`.

    `has_notebooks` means that they include every notebook. That replaces any earlier file but an
    answer module, which remains unless they may contain a copy of it.
    """
    if not is_module_file(path, module_paths):
        return has_notebooks
    if _normalize_path(path) in map(_normalize_path, later_paths):
        return True
    return has_notebooks and any(
        is_module_file(later_path, [path])
        or (
            later_path.lower().endswith((".py", ".py.txt", ".zip"))
            and not is_module_file(later_path, module_paths)
        )
        for later_path in later_paths
    )
