"""Digests of files and directories as they are on disk now, including the kit's own code."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path

from autograder.model.cache_key import DependencyKind
from autograder.model.digest import compute_digest

#: These four constants replace the digest of a path whose content cannot be read.
MISSING = "missing"
DIRECTORY = "directory"
#: A device, a pipe or a socket. Reading one could block.
SPECIAL_FILE = "special"
PERMISSION_DENIED = "denied"

#: Above either limit, a file or a tree is identified by sizes and timestamps, and is not read.
MAX_HASHED_BYTES = 64 * 2**20
_MAX_HASHED_FILES = 5000
#: The coarsest resolution of a file system's timestamps.
_TIMESTAMP_RESOLUTION_SECONDS = 2
_DIGEST_LENGTH = 24
_IGNORED_NAMES = frozenset({"__pycache__", ".ipynb_checkpoints", ".DS_Store", ".git"})

_KIT_DIRECTORY = Path(__file__).parents[1]
_CODE_SUFFIXES = (".py", ".html", ".css", ".js", ".sb")
#: Captures a top-level package or module of the kit, or the names after `from autograder import`.
_KIT_IMPORT = re.compile(
    r"^[ \t]*(?:lazy )?(?:from|import) autograder(?:\.(\w+)| import (\([^)]*|.*))", re.MULTILINE
)


def digest_dependency(kind: DependencyKind, name: str | Path) -> str:
    """Return the current digest of the input `name`, an absolute path or a variable's name."""
    match kind:
        case DependencyKind.FILE:
            return digest_file(Path(name))
        case DependencyKind.LISTING:
            return _digest_listing(Path(name))
        case DependencyKind.TREE:
            return digest_tree(Path(name))
        case DependencyKind.VARIABLE:
            return _digest_value(os.environ.get(str(name)))


def digest_file(path: Path, max_hashed_bytes: int = MAX_HASHED_BYTES) -> str:
    """Return a digest of the file that `path` resolves to, or one of the constants above."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return DIRECTORY if stat.S_ISDIR(status.st_mode) else SPECIAL_FILE
        signature = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if status.st_size > max_hashed_bytes:
            return _digest_value(signature)
        # A second write this soon after the last could leave the timestamps unchanged.
        if time.time() - status.st_ctime < _TIMESTAMP_RESOLUTION_SECONDS:
            return _hash_content(path)
        return _hash_content_cached(path, (status.st_ino, *signature))
    except (OSError, ValueError) as error:
        return _classify_error(error)


def digest_tree(root: Path, excluded_directories: Collection[Path] = ()) -> str:
    """Return a digest of every file under `root`, which may itself be a file.

    `excluded_directories` holds resolved paths. A symbolic link to a directory below `root` counts
    by its target's path, and is not entered.
    """
    if not root.is_dir():
        return digest_file(root)
    root = root.resolve()
    paths = sorted(_walk_tree(root, excluded_directories))
    is_small = len(paths) <= _MAX_HASHED_FILES and sum(map(_get_size, paths)) <= MAX_HASHED_BYTES
    entries = []
    for path in paths:
        content = digest_file(Path(path), MAX_HASHED_BYTES if is_small else 0)
        if content == DIRECTORY and Path(path).is_symlink():
            content = str(Path(path).readlink())
        entries.append((path.removeprefix(str(root)), content))
    return _digest_value(entries)


def _walk_tree(root: Path, excluded_directories: Collection[Path]) -> Iterator[str]:
    for directory, subdirectory_names, file_names in root.walk():
        if directory in excluded_directories:
            subdirectory_names.clear()
            continue
        subdirectory_names[:] = set(subdirectory_names) - _IGNORED_NAMES
        yield from (f"{directory}/{name}" for name in set(file_names) - _IGNORED_NAMES)


def _digest_listing(directory: Path) -> str:
    try:
        return _digest_value(sorted({path.name for path in directory.iterdir()} - _IGNORED_NAMES))
    except (OSError, ValueError) as error:
        return _classify_error(error)


def _get_size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return 0


def _hash_content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]


@lru_cache(maxsize=4 * _MAX_HASHED_FILES)
def _hash_content_cached(path: Path, _stat_signature: tuple[int, ...]) -> str:
    return _hash_content(path)


def _digest_value(value: object) -> str:
    return compute_digest({}, value)[:_DIGEST_LENGTH]


def _classify_error(error: Exception) -> str:
    return PERMISSION_DENIED if isinstance(error, PermissionError) else MISSING


@cache
def digest_kit(package_directory: Path = _KIT_DIRECTORY) -> str:
    """Return a digest of the contents of the kit's code and templates, without their paths."""
    return _digest_contents(_walk_package(package_directory))


def digest_import_closure(root: str, extra_modules: Iterable[str], excluded: str) -> str:
    """Return a digest of the kit's top-level package `root` and of its transitive imports.

    Each top-level package counts as a whole, and `excluded` is not entered. `extra_modules` are
    dotted names of modules that count too, but whose imports are not followed.
    """
    paths = {_KIT_DIRECTORY / "__init__.py"}
    for name in extra_modules:
        paths.add(_KIT_DIRECTORY.joinpath(*name.split(".")[1:]).with_suffix(".py"))
    visited, pending = {excluded}, {root}
    while pending:
        visited.add(name := pending.pop())
        directory = _KIT_DIRECTORY / name
        members = _walk_package(directory) if directory.is_dir() else [directory.with_suffix(".py")]
        for path in filter(Path.is_file, members):
            paths.add(path)
            for groups in _KIT_IMPORT.findall(path.read_text(encoding="utf-8")):
                pending |= set(re.findall(r"\w+", "".join(groups))) - visited
    return _digest_contents(paths)


def _digest_contents(paths: Iterable[Path]) -> str:
    digests = sorted(hashlib.sha256(path.read_bytes()).digest() for path in paths)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:12]


def _walk_package(directory: Path) -> Iterator[Path]:
    """Yield a package's code files. Only subpackages are entered, not a wheel's course."""
    for path in directory.iterdir():
        if path.suffix in _CODE_SUFFIXES and not path.name.startswith("."):
            yield path
        elif (path / "__init__.py").is_file():
            yield from _walk_package(path)
