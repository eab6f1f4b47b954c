"""Choose what a kernel may read of the import path outside its Python installation.

A directory on that path falls into one of three classes:

- Private: a course, or a path inside a secret directory. Nothing in it is readable, unless
  `KernelSettings.readable_paths` names it.
- Mixed: it holds more than libraries, as a home directory or a repository does. Only its modules
  and packages are readable. Landlock cannot allow listing it without allowing that for all below
  it, so the kernel imports these through a directory of symbolic links.
- Any other is readable as a whole.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from autograder.course.template import TEMPLATE_DIRECTORY
from autograder.execution.programs import PythonInstallation
from autograder.model.kernel_settings import KernelSettings

_COURSE_MARKER = "nbgrader_config.py"
_MIXED_MARKERS = (".git", ".env", f"*/{_COURSE_MARKER}")
#: Modules, and the directories that a wheel installs beside its packages.
_LIBRARY_SUFFIXES = (".py", ".so", ".dist-info", ".egg-info", ".libs")


@dataclass(frozen=True)
class LibraryPaths:
    """The libraries that a kernel may read outside its Python installation."""

    readable: tuple[str, ...]
    #: Readable modules and packages in a directory that cannot be listed, which need a link.
    linked: tuple[Path, ...]


def select_library_paths(
    installation: PythonInstallation, installation_paths: tuple[str, ...], settings: KernelSettings
) -> LibraryPaths:
    """Return the paths of `installation` to make readable, beyond `installation_paths`."""
    selection = _LibrarySelection(installation, installation_paths, settings)
    for root in map(Path, installation.import_roots):
        selection.add_root(root)
    for location in (*map(Path, installation.editable_locations), *selection.imported_locations):
        selection.add_path(location)
    return LibraryPaths(tuple(map(str, selection.readable)), tuple(selection.linked))


class _LibrarySelection:
    """Accumulates the readable and the linked paths for `select_library_paths`."""

    def __init__(
        self,
        installation: PythonInstallation,
        installation_paths: tuple[str, ...],
        settings: KernelSettings,
    ) -> None:
        self.readable: list[Path] = []
        self.linked: list[Path] = []
        self.imported_locations = [
            Path(location)
            for locations in installation.module_locations.values()
            for location in locations
        ]
        self._configured_paths = [Path(name).resolve() for name in settings.readable_paths]
        self._import_roots = installation.import_roots
        #: The real paths that are already readable as a whole.
        self._covered = {Path(name).resolve() for name in installation_paths}
        self._secrets = {
            Path(name).resolve() for name in (*settings.secret_paths, settings.exchange_directory)
        }
        personal = (Path("~").expanduser().resolve(), Path(tempfile.gettempdir()).resolve())
        #: These, and the directories above them, hold more than libraries.
        self._mixed = {
            directory for path in (*self._secrets, *personal) for directory in (path, *path.parents)
        }

    def add_root(self, root: Path) -> None:
        """Add the entry `root` of the import path, and the libraries that it links to."""
        is_covered = self._is_covered(root)
        if not is_covered and self._is_private(root):
            self.linked += [
                path for path in self._configured_paths if path.parent == root.resolve()
            ]
            return
        if is_covered or not self._is_mixed(root):
            self.add_path(root)
            for target in _find_link_targets(root):
                self.add_path(target)
            return
        for child in _list_directory(root):
            is_library = _is_library(child) or child in self.imported_locations
            if is_library and not self._is_private(child) and not self._is_shadowed(child):
                self.readable.append(child)
                self.linked.append(child)

    def add_path(self, path: Path) -> None:
        """Make all of `path` readable, unless it is private or holds a secret."""
        if not path.is_absolute() or self._is_covered(path) or self._is_private(path):
            return
        if path.resolve() not in self._mixed:
            self.readable.append(path)
            self._covered.add(path.resolve())

    def _is_covered(self, path: Path) -> bool:
        real_path = path.resolve()
        return not self._covered.isdisjoint((real_path, *real_path.parents))

    def _is_private(self, path: Path) -> bool:
        real_path = path.resolve()
        if any(map(real_path.is_relative_to, (*self._secrets, TEMPLATE_DIRECTORY))):
            return True
        return os.path.lexists(real_path / _COURSE_MARKER)

    def _is_mixed(self, root: Path) -> bool:
        has_marker = any(next(root.glob(pattern), None) for pattern in _MIXED_MARKERS)
        return has_marker or root.resolve() in self._mixed

    def _is_shadowed(self, path: Path) -> bool:
        """Return whether an import of the name of `path` finds another module first."""
        spec = PathFinder.find_spec(path.name.partition(".")[0], self._import_roots)
        is_module = path.suffix in ("", ".py", ".so")
        return bool(
            is_module and spec and spec.origin and not Path(spec.origin).is_relative_to(path)
        )


def _is_library(path: Path) -> bool:
    if path.name.startswith("."):
        return False
    return path.suffix in _LIBRARY_SUFFIXES or os.path.lexists(path / "__init__.py")


def _list_directory(directory: Path) -> list[Path]:
    with contextlib.suppress(OSError):  # a zip file, or a directory without read permission
        return sorted(directory.iterdir())
    return []


def _find_link_targets(root: Path) -> Iterator[Path]:
    """Yield the real paths of the libraries that are installed in `root` as symbolic links."""
    if root.name.startswith("__editable__"):  # setuptools' strict mode links each file
        yield from (path.resolve() for path in root.rglob("*") if path.is_symlink())
    for child in _list_directory(root):
        if child.is_symlink() and _is_library(child):
            yield child.resolve()
        elif child.suffix == ".dist-info" and (child / "METADATA").is_symlink():
            # uv and Spack can link each file to the same layout in another directory.
            yield (child / "METADATA").resolve().parents[1]
