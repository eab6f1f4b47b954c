"""The request from which a supervisor starts a kernel, including the files that it may read."""

import mimetypes
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from autograder.course.template import TEMPLATE_DIRECTORY
from autograder.model.kernel_settings import KernelSettings
from autograder.model.types import Files

_SYSTEM_DIRECTORIES = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/var/cache/fontconfig")
_ETC_PATTERNS = (
    "alternatives",
    "fonts",
    "ld.so.cache",
    "localtime",
    "matplotlibrc",
    "python3*",
    "R",
)
#: The directories with solutions in the course that is installed with this package.
_BUNDLED_SOLUTION_DIRECTORIES = ("source", "solutions", ".git")
#: With the IPC transport, a port is only the suffix of a socket file's name, as in "k-1".
PORTS = {"shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4, "hb_port": 5}
#: Signs messages. It need not be secret, since only the grader can reach the sockets.
SIGNING_KEY = "grading"


@dataclass(frozen=True)
class FilesystemView:
    """The paths that a sandboxed kernel may read. Every sandbox enforces the same view."""

    #: Maps each path by which something may be read to its real path.
    readable_paths: dict[Path, Path]
    #: Real paths that are hidden even inside a readable one. A readable path inside them stays
    #: readable.
    secret_directories: tuple[Path, ...]
    #: The one secret directory that other users need. File modes protect its submissions.
    exchange_directory: Path

    def is_readable(self, path: Path) -> bool:
        """Return whether the innermost rule that covers `path` allows reading it."""
        real_path = path.resolve()
        for directory in (real_path, *real_path.parents):
            if directory in self.secret_directories:
                return False
            if directory in self.readable_paths:
                return True
        return False


@cache
def build_filesystem_view(
    readable: tuple[str, ...], secret: tuple[str, ...], exchange: str
) -> FilesystemView:
    """Return a view of the system's libraries and `readable`, without `secret` and `exchange`."""
    requested_paths = [
        Path(name) for name in (*_SYSTEM_DIRECTORIES, *mimetypes.knownfiles, *readable)
    ]
    requested_paths += [path for pattern in _ETC_PATTERNS for path in Path("/etc").glob(pattern)]
    readable_paths = {}
    for path in filter(os.path.exists, requested_paths):
        real_path = path.resolve()
        readable_paths[Path(os.path.normpath(path))] = readable_paths[real_path] = real_path
    secret_paths = [
        *map(Path, secret),
        Path(exchange),
        *(TEMPLATE_DIRECTORY / name for name in _BUNDLED_SOLUTION_DIRECTORIES),
    ]
    secret_directories = tuple(path.resolve() for path in filter(os.path.isdir, secret_paths))
    return FilesystemView(readable_paths, secret_directories, Path(exchange).resolve())


@dataclass(frozen=True)
class KernelProgram:
    """The command line and the environment that start one kind of kernel."""

    argv: tuple[str, ...]
    #: The files and directories of its installation, which a kernel may read.
    installation_paths: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    #: Whether it is plain ipykernel on the grader's Python, which the fork server can preload.
    is_grader_python: bool = False


@dataclass(frozen=True)
class KernelRequest:
    """Everything that a supervisor needs to start one kernel."""

    program: KernelProgram
    #: The initial contents of the working directory.
    files: Files
    settings: KernelSettings
    view: FilesystemView
    #: The absolute path of the directory in which nbgrader would run the notebook, if it matters.
    directory: Path = Path()
    #: Modules and packages that the kernel imports through symbolic links. See `sandbox.libraries`.
    linked_libraries: tuple[Path, ...] = ()
    #: The program's `sys.path`. Python warns at startup if an entry of a `.pth` file is absent.
    import_roots: tuple[Path, ...] = ()
    #: The initial contents of matplotlib's cache directory.
    font_cache: Files = field(default_factory=dict)

    @property
    def working_directory(self) -> Path:
        """The kernel's initial directory, relative to its home."""
        return to_mirrored_path(self.directory)


def to_mirrored_path(path: Path) -> Path:
    """Return the location of the host's `path` in a kernel's home. Relative paths are preserved."""
    return Path("work", path.relative_to(path.anchor))
