"""Measure, read and remove a kernel's files without following its symbolic links.

The kernel may be changing them concurrently, so files are opened relative to a directory descriptor
and never by their full path.
"""

import contextlib
import hashlib
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from autograder.execution.agent.cells import PROGRESS_FILE
from autograder.model.types import Files

BLOCK_BYTES = 4096
MAX_FILES = 50_000
_IGNORED_NAMES = frozenset({PROGRESS_FILE, ".ipython", ".matplotlib", ".cache", "__pycache__"})


def is_over_quota(paths: list[Path], pids: list[int], max_bytes: int) -> bool:
    """Return whether `paths`, and the deleted files that `pids` hold open, exceed `max_bytes`.

    More than `MAX_FILES` entries, or a directory that is unreadable or nested too deeply to
    measure, also exceed the quota.
    """
    bytes_by_inode: dict[int, int] = {}
    try:
        for count, status in enumerate(_stat_all_entries(paths, pids)):
            if count > MAX_FILES:
                return True
            bytes_by_inode[status.st_ino] = status.st_blocks * 512
    except PermissionError, RecursionError:
        return True
    return sum(bytes_by_inode.values()) > max_bytes


def compute_fingerprint(paths: list[Path]) -> str:
    """Return a digest of the names, sizes and times of the regular files in and below `paths`.

    The caches of the kernel and its libraries are ignored. So are read-only mounts, which include
    all of Python if it is installed in /tmp.
    """
    records = []
    with contextlib.suppress(OSError, RecursionError):
        for root in paths:
            root_status = root.lstat()
            entries = [
                (root, root_status, 0),
                *_walk_directory(root, str(root), None, only_device=root_status.st_dev),
            ]
            for path, status, _ in entries:
                if stat.S_ISREG(status.st_mode) and _IGNORED_NAMES.isdisjoint(path.parts):
                    records.append((str(path), status.st_size, status.st_mtime_ns))
    return hashlib.sha256(ascii(sorted(records)).encode()).hexdigest()


def read_directory(home: Path, directory: Path, max_bytes: int) -> Files:
    """Return the regular files below `home / directory`, or none if they exceed `max_bytes`."""
    files: Files = {}
    with contextlib.suppress(OSError, RecursionError):
        for path, _, dir_fd in _walk_directory(Path(), str(home), None):
            if directory not in path.parents:
                continue
            contents = read_regular_file(path.name, dir_fd, max_bytes + 1)
            if contents is not None:
                files[path.relative_to(directory).as_posix()] = contents
                max_bytes -= len(contents)
            if max_bytes < 0:
                return {}
    return files


def remove_tree(path: Path) -> None:
    """Remove the file or directory `path`. The kernel's processes must have exited."""
    try:
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        else:
            shutil.rmtree(path)
    except OSError, RecursionError:  # unreadable or too deeply nested directories
        subprocess.run(["chmod", "-R", "u+rwx", path], check=False)
        subprocess.run(["rm", "-rf", path], check=False)


def _stat_all_entries(paths: list[Path], pids: list[int]) -> Iterator[os.stat_result]:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            yield (status := path.lstat())
            if stat.S_ISDIR(status.st_mode):
                yield from (
                    entry_status for _, entry_status, _ in _walk_directory(path, str(path), None)
                )
    for pid in pids:
        yield from _stat_deleted_open_files(pid)


def _walk_directory(
    path: Path, name: str, parent_fd: int | None, only_device: int | None = None
) -> Iterator[tuple[Path, os.stat_result, int]]:
    """Yield the path, status and directory descriptor of each entry below `name` in `parent_fd`.

    The paths start with `path`. With `only_device`, other file systems are not entered.
    """
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # it has just been changed
        dir_fd = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent_fd)
        try:
            if only_device not in (None, os.fstat(dir_fd).st_dev):
                return
            for entry in list(os.scandir(dir_fd)):
                with contextlib.suppress(FileNotFoundError):
                    yield path / entry.name, entry.stat(follow_symlinks=False), dir_fd
                if entry.is_dir(follow_symlinks=False):
                    yield from _walk_directory(path / entry.name, entry.name, dir_fd, only_device)
        finally:
            os.close(dir_fd)


def _stat_deleted_open_files(pid: int) -> Iterator[os.stat_result]:
    """Yield the status of each file that `pid` holds open, but that has no name."""
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with contextlib.suppress(OSError):
                if not (status := descriptor.stat()).st_nlink:
                    yield status


def read_regular_file(name: str, dir_fd: int | None, max_bytes: int) -> bytes | None:
    """Read up to `max_bytes` from `name` in `dir_fd`. Return None for a non-regular file."""
    with contextlib.suppress(OSError):
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=dir_fd)
        with os.fdopen(descriptor, "rb") as file:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode):
                return file.read(min(max_bytes, status.st_size))
    return None
