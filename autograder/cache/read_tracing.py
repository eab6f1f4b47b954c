"""Record the files and environment variables that the instructor's code reads in the grader.

An audit hook reports each file that is opened and each directory that is listed. Python raises no
audit event for `stat`, for `os.environ`, or for a file that a native library opens. For those,
`sys.monitoring` reports the paths that are built or tested, and the variables that are looked up.
`DependencyConverter` then reduces the trace to the form in which a cache key stores it.
"""

import os
import site
import sys
import sysconfig
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path, PurePath
from types import CodeType, FrameType
from typing import Any

from autograder.cache.file_digests import DIRECTORY, SPECIAL_FILE, digest_dependency, digest_tree
from autograder.course.assignment import Assignment
from autograder.course.template import is_generated_file
from autograder.grading.hidden_tests import HIDDEN_REGION_PREFIX
from autograder.model.cache_key import Dependencies, Dependency, DependencyKind

_KIT_DIRECTORY = f"{Path(__file__).parents[1]}/"
_IMPORT_SYSTEM_MODULES = ("importlib._bootstrap_external", "_frozen_importlib_external", "pkgutil")
_METADATA_MODULES = ("importlib.metadata", "importlib_metadata")
#: Libraries probe these, for example for the shared objects that are loaded.
_SYSTEM_PREFIXES = (
    *(f"/{name}/" for name in ("proc", "sys", "dev/fd", "etc", "System", "opt/homebrew")),
    *(f"/usr/share/{name}/" for name in ("fonts", "locale", "zoneinfo")),
)
_INSTALLATION_PREFIXES = ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
_MAX_PATH_LENGTH = 4096
_WRITE_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
_AUDIT_EVENTS = frozenset(
    {
        "open",
        "os.listdir",
        "os.scandir",
        "os.mkdir",
        "os.rename",
        "sqlite3.connect",
        "subprocess.Popen",
    }
)
#: `sys.monitoring` reserves 0, 1, 2 and 5.
_MONITORING_TOOL_ID = 4
_PATH_BUILDERS = (PurePath.__str__, os.path.join)
_PATH_TESTS = (os.path.exists, os.path.isfile, os.path.isdir, os.path.getsize, os.fsencode)
_GET_VARIABLE = type(os.environ).__getitem__
#: More file dependencies than this under one directory are stored as one tree dependency.
MAX_FILES_PER_DIRECTORY = 100

#: Its attribute `is_busy` is set while an event is handled, which raises further events.
_thread_state = threading.local()


class ReadTracer:
    """Accumulates one worker's reads over a whole batch.

    The reference is imported once and may memoize what it reads, so a result depends on every read
    that its worker has made so far.
    """

    #: The tracer that receives this process's events.
    active: ReadTracer | None = None

    def __init__(self, reference_directory: Path) -> None:
        self._reference_prefix = f"{reference_directory}/"
        self._digests: dict[tuple[DependencyKind, str], str] = {}
        #: Files and directories that the instructor's code made. They are outputs, not inputs.
        self._written_files: set[str] = set()
        self._created_directories: set[Path] = set()
        #: The source files of the modules that the instructor's code imported.
        self._module_paths: set[str] = set()

    @contextmanager
    def trace(self) -> Iterator[None]:
        """Record the reads that the instructor's code makes within the block."""
        _install_hooks()
        ReadTracer.active = self
        try:
            yield
        finally:
            ReadTracer.active = None

    def get_dependencies(self) -> Dependencies:
        """Return the reads so far, with absolute paths."""
        return frozenset(
            Dependency(kind, name, digest)
            for (kind, name), digest in self._digests.items()
            if name not in self._written_files and digest != SPECIAL_FILE
        )

    def unload_modules(self) -> None:
        """Remove the instructor's modules outside the reference from `sys.modules`."""
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if path in self._module_paths and not path.startswith(self._reference_prefix):
                del sys.modules[name]

    def handle_event(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        """Record an audit event, or the event "path" or "variable", that `frame` raised."""
        if frame.f_globals.get("__name__") in _IMPORT_SYSTEM_MODULES:
            self._handle_import_event(event, arguments, frame)
        elif event == "variable":
            if self._is_instructor_frame(_skip_os_wrappers(frame)):
                self._record(DependencyKind.VARIABLE, arguments[0])
        elif self._is_called_by_instructor(frame):
            self._handle_path_event(event, arguments)

    def _handle_path_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        match event, arguments:
            case ("open", (path, _, int(flags))) if flags & _WRITE_FLAGS:
                self._written_files.add(_make_absolute(path))
            case "os.rename", (_, destination, *_):
                self._written_files.add(_make_absolute(destination))
            case "os.mkdir", (path, *_):
                if not (directory := Path(_make_absolute(path))).exists():
                    self._written_files.add(str(directory))
                    self._created_directories.add(directory)
            case (("os.listdir" | "os.scandir"), (path,)):
                self._record_path(DependencyKind.LISTING, _make_absolute(path or "."))
            case "subprocess.Popen", (_, list(command), *_):
                for path in filter(os.path.isfile, map(_make_absolute, command)):
                    self._record_path(DependencyKind.FILE, path)
            case _, (path, *_):
                self._record_path(DependencyKind.FILE, _make_absolute(path))

    def _handle_import_event(
        self, event: str, arguments: tuple[Any, ...], frame: FrameType
    ) -> None:
        """Record a module's source file, whoever imports it from the reference directory."""
        path = _make_absolute(arguments[0])
        is_in_reference = path.startswith(self._reference_prefix)
        if event == "os.listdir" and is_in_reference:
            # A package is searched for known mistakes. The fingerprint covers one that is not a
            # symbolic link.
            if not Path(path).resolve().is_relative_to(Path(self._reference_prefix).resolve()):
                self._record_path(DependencyKind.LISTING, path)
        elif event == "open" and (is_in_reference or self._is_called_by_instructor(frame)):
            with suppress(ValueError):
                path = source_from_cache(path)
            if path.endswith(".py") and not path.startswith(_get_library_prefixes()):
                self._module_paths.add(path)
            self._record_path(DependencyKind.FILE, path)

    def _record_path(self, kind: DependencyKind, path: str) -> None:
        if not path or (kind, path) in self._digests or path.startswith(_get_library_prefixes()):
            return
        if not is_generated_file(Path(path)) and self._created_directories.isdisjoint(
            Path(path).parents
        ):
            self._record(kind, path)

    def _record(self, kind: DependencyKind, name: str) -> None:
        """Store the digest of the input `name`, on its first read only."""
        if (kind, name) not in self._digests:
            self._digests[kind, name] = digest_dependency(kind, name)

    def _is_called_by_instructor(self, frame: FrameType | None) -> bool:
        """Return whether `frame` is the instructor's code, or a library that it calls.

        What a library reads while it is being imported, such as a font cache, is not counted.
        Nor is a search for installed distributions, which the libraries' digest covers. It lists
        every directory on `sys.path`, including the course, where grading itself adds files.
        """
        while frame and not self._is_instructor_frame(frame):
            code = frame.f_code
            if code.co_filename.startswith(_KIT_DIRECTORY) or code.co_name == "<module>":
                return False
            if frame.f_globals.get("__name__") in _METADATA_MODULES:
                return False
            frame = frame.f_back
        return frame is not None

    def _is_instructor_frame(self, frame: FrameType) -> bool:
        filename = frame.f_code.co_filename
        prefixes = (HIDDEN_REGION_PREFIX, self._reference_prefix)
        return filename.startswith(prefixes) or filename in self._module_paths


_tracers: dict[Path, ReadTracer] = {}


def get_tracer(reference_directory: Path) -> ReadTracer:
    """Return this process's tracer for the current batch on `reference_directory`."""
    if reference_directory not in _tracers:
        _tracers[reference_directory] = ReadTracer(reference_directory)
    return _tracers[reference_directory]


def discard_tracer(reference_directory: Path) -> None:
    """End the batch on `reference_directory`, so that the next one imports and reads again."""
    if tracer := _tracers.pop(reference_directory, None):
        tracer.unload_modules()


def _skip_os_wrappers(frame: FrameType) -> FrameType:
    """Return the caller of `os.getenv` or `os.environ.get`, given a frame within them."""
    wrappers = ("os", "collections.abc", "_collections_abc", "posixpath")
    while frame.f_globals.get("__name__") in wrappers and frame.f_back:
        frame = frame.f_back
    return frame


def _make_absolute(path: object) -> str:
    """Return `path` as an absolute string, or "" for a file descriptor or an invalid path.

    ".." is kept, since its meaning depends on symbolic links.
    """
    if not isinstance(path, str | bytes | PurePath) or len(os.fspath(path)) > _MAX_PATH_LENGTH:
        return ""
    return str(Path(os.fsdecode(path)).absolute())


@cache
def _get_library_prefixes() -> tuple[str, ...]:
    """Return the directories of the system, of installed libraries and of the kit."""
    directories: list[str | Path] = [
        Path(prefix, name) for prefix in _INSTALLATION_PREFIXES for name in ("bin", "lib", "lib64")
    ]
    directories += [sysconfig.get_path("stdlib"), *site.getsitepackages()]
    directories += [site.getusersitepackages(), _KIT_DIRECTORY]
    variants = {variant for name in directories for variant in (Path(name), Path(name).resolve())}
    return (*(f"{directory}/" for directory in variants), *_SYSTEM_PREFIXES)


@cache
def _install_hooks() -> None:
    """Install the hooks once. An audit hook cannot be removed."""
    sys.addaudithook(_on_audit_event)
    monitoring, events = sys.monitoring, sys.monitoring.events
    monitoring.use_tool_id(_MONITORING_TOOL_ID, "autograder")
    monitoring.register_callback(_MONITORING_TOOL_ID, events.PY_START, _on_call)
    monitoring.register_callback(_MONITORING_TOOL_ID, events.PY_RETURN, _on_return)
    for function in (*_PATH_TESTS, _GET_VARIABLE):
        monitoring.set_local_events(_MONITORING_TOOL_ID, function.__code__, events.PY_START)
    for builder in _PATH_BUILDERS:
        monitoring.set_local_events(_MONITORING_TOOL_ID, builder.__code__, events.PY_RETURN)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _AUDIT_EVENTS and ReadTracer.active:
        _dispatch_event(event, arguments, sys._getframe().f_back)


def _on_call(code: CodeType, _offset: int) -> None:
    if ReadTracer.active:
        frame = sys._getframe(1)
        if code is _GET_VARIABLE.__code__:
            _dispatch_event("variable", (frame.f_locals["key"],), frame)
        else:
            _dispatch_event("path", (frame.f_locals[code.co_varnames[0]],), frame)


def _on_return(_code: CodeType, _offset: int, path: object) -> None:
    if ReadTracer.active:
        _dispatch_event("path", (path,), sys._getframe(1))


def _dispatch_event(event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
    tracer = ReadTracer.active
    if tracer is None or frame is None or getattr(_thread_state, "is_busy", False):
        return
    _thread_state.is_busy = True
    try:
        tracer.handle_event(event, arguments, frame)
    finally:
        _thread_state.is_busy = False


class DependencyConverter:
    """Converts a worker's traced reads to the form in which a result stores them."""

    def __init__(self, assignment: Assignment) -> None:
        course = assignment.course
        self._roots = course.root, course.root.resolve()
        #: The fingerprint covers these by their syntax trees, so that hints can be reworded.
        self._parsed_modules = {
            os.path.realpath(course.reference_directory / name)
            for name in assignment.reference_files
            if name.endswith(".py")
        }
        self._converted: dict[Dependencies, Dependencies] = {}

    def convert(self, traced: Dependencies) -> Dependencies:
        """Return `traced` with paths relative to the course, and without redundant entries."""
        if traced not in self._converted:
            kept = self._merge_into_trees(set(filter(self._is_needed, traced)))
            self._converted[traced] = frozenset(
                dependency._replace(name=self._make_relative(dependency.name))
                for dependency in kept
            )
        return self._converted[traced]

    def _is_needed(self, dependency: Dependency) -> bool:
        """Return False for a directory outside the course, or a module in the fingerprint."""
        kind, name, digest = dependency
        if kind is not DependencyKind.FILE:
            return True
        if digest == DIRECTORY:  # `Path.resolve` tests the course's ancestors, and courses move
            return self._make_relative(name) != name
        return not name.endswith(".py") or os.path.realpath(name) not in self._parsed_modules

    def _make_relative(self, name: str) -> str:
        for root in self._roots:
            if Path(name).is_relative_to(root):
                return str(Path(name).relative_to(root))
        return name

    def _merge_into_trees(self, dependencies: set[Dependency]) -> set[Dependency]:
        """Replace the files of a large data set by the deepest directories that hold them."""
        by_directory: dict[Path, set[Dependency]] = defaultdict(set)
        for dependency in dependencies:
            # A file that has changed since it was read must still invalidate the result.
            kind, name, digest = dependency
            if kind is not DependencyKind.VARIABLE and digest == digest_dependency(kind, name):
                for directory in _list_covering_parents(Path(name)):
                    by_directory[directory].add(dependency)
        for directory in sorted(by_directory, key=lambda path: len(path.parts), reverse=True):
            members = by_directory[directory] & dependencies
            contains_course = self._roots[1].is_relative_to(directory.resolve())
            if len(members) > MAX_FILES_PER_DIRECTORY and not contains_course:
                tree = Dependency(DependencyKind.TREE, str(directory), digest_tree(directory))
                dependencies = dependencies - members | {tree}
        return dependencies


def _list_covering_parents(path: Path) -> list[Path]:
    """Return the parents from which `digest_tree` reaches `path`: it enters no symbolic link."""
    parents = []
    for parent in path.parents:
        parents.append(parent)
        if parent.name == ".." or parent.is_symlink():
            break
    return parents
