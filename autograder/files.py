"""Write files and directories atomically, so that a crash leaves no partial output."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISREG

from autograder.errors import UserError
from autograder.model.types import Files


def write_files(directory: Path, files: Files) -> None:
    """Write `files`, keyed by relative path, into `directory`, creating directories as needed.

    Other files in `directory` are kept. This function is not atomic.
    """
    directory.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(contents)


def replace_file(path: Path, contents: bytes) -> None:
    """Atomically write `contents` to `path`. Raise `UserError` if it cannot be written."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(contents)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block exits without an exception.

    An `OSError` in the block or in the rename is raised as `UserError`.
    """
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}.") from error
    finally:
        temporary_path.unlink(missing_ok=True)


def replace_directory(directory: Path, files: Files) -> None:
    """Replace the contents of `directory` with `files`. If writing fails, it is unchanged."""
    new_directory, backup_directory = (
        directory.with_name(f".{directory.name}.{suffix}") for suffix in ("new", "old")
    )
    try:
        for temporary_directory in (new_directory, backup_directory):
            shutil.rmtree(temporary_directory, ignore_errors=True)
        write_files(new_directory, files)
        if directory.exists():
            directory.rename(backup_directory)
        new_directory.rename(directory)
    finally:
        if backup_directory.exists() and not directory.exists():  # interrupted between the renames
            backup_directory.rename(directory)
        for temporary_directory in (new_directory, backup_directory):
            shutil.rmtree(temporary_directory, ignore_errors=True)


def compute_stat_signature(paths: Iterable[Path]) -> object:
    """Return a value that changes whenever one of the files in `paths` changes."""
    signature = {}
    for path in paths:
        with suppress(OSError):  # it may be deleted at any time
            if S_ISREG((stat := path.stat()).st_mode):
                signature[path] = stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size
    return signature
