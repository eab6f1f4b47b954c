"""List the files of a directory or a zip file, without following links or reading contents.

Callers check the sizes against their own limits, and then read the entries that they need.
"""

import contextlib
import fnmatch
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial
from pathlib import Path

#: Patterns for what operating systems and Jupyter leave behind. These are always ignored.
ALWAYS_IGNORED_PATTERNS = (
    "__MACOSX",
    "._*",
    ".DS_Store",
    ".git",
    ".venv",
    ".ipynb_checkpoints",
    "__pycache__",
)
#: The exceptions from opening a corrupt zip file, or reading a corrupt or encrypted entry.
READ_ERRORS = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError)

_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
#: With any other method, `zipfile` decompresses a whole chunk with no limit on its size.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class EntryRejection(Enum):
    """Why an entry must not be read."""

    DIRECTORY = auto()
    IGNORED = auto()
    PATH_TRAVERSAL = auto()
    LINK_OR_DEVICE = auto()
    UNSUPPORTED_COMPRESSION = auto()
    NAME_TOO_LONG = auto()


@dataclass(frozen=True)
class ArchiveEntry:
    """One entry of a directory or a zip file."""

    #: The path relative to the root, with forward slashes.
    name: str
    size: int
    #: Returns the contents, or raises one of `READ_ERRORS`.
    read: Callable[[], bytes]
    rejection: EntryRejection | None = None
    is_encrypted: bool = False

    @property
    def parts(self) -> list[str]:
        return [part for part in self.name.split("/") if part not in ("", ".")]


def iter_directory_entries(root: Path, ignore: tuple[str, ...] = ()) -> Iterator[ArchiveEntry]:
    """Yield every entry below `root`. A directory that matches `ignore` is not entered."""
    ignore_pattern = _compile_ignore_pattern(ignore)
    pending = [(str(root), "")]
    while pending:
        directory, prefix = pending.pop()
        with os.scandir(directory) as dir_entries:
            for dir_entry in dir_entries:
                name = prefix + dir_entry.name
                rejection = None
                if ignore_pattern.match(dir_entry.name):
                    rejection = EntryRejection.IGNORED
                elif dir_entry.is_dir(follow_symlinks=False):
                    rejection = EntryRejection.DIRECTORY
                    pending.append((dir_entry.path, f"{name}/"))
                elif not dir_entry.is_file(follow_symlinks=False):
                    rejection = EntryRejection.LINK_OR_DEVICE
                size = 0 if rejection else dir_entry.stat(follow_symlinks=False).st_size
                yield ArchiveEntry(name, size, Path(dir_entry).read_bytes, rejection)


def iter_zip_entries(
    archive: zipfile.ZipFile, ignore: tuple[str, ...] = ()
) -> Iterator[ArchiveEntry]:
    """Yield every entry of `archive`, which must stay open while the entries are read."""
    ignore_pattern = _compile_ignore_pattern(ignore)
    for member in archive.infolist():
        name = _decode_member_name(member)
        yield ArchiveEntry(
            name,
            member.file_size,
            partial(_read_member, archive, member),
            _find_rejection(member, name, ignore_pattern),
            is_encrypted=bool(member.flag_bits & _ENCRYPTED_FLAG),
        )


@cache
def _compile_ignore_pattern(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(
        "|".join(fnmatch.translate(pattern) for pattern in (*ALWAYS_IGNORED_PATTERNS, *patterns))
    )


def _decode_member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:  # many programs write UTF-8 without saying so
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _find_rejection(
    member: zipfile.ZipInfo, name: str, ignore_pattern: re.Pattern[str]
) -> EntryRejection | None:
    parts = name.split("/")
    file_type = stat.S_IFMT(member.external_attr >> 16)
    if not name or name.endswith("/"):
        return EntryRejection.DIRECTORY
    if ".." in parts or name.startswith("/") or not name.strip("./"):
        return EntryRejection.PATH_TRAVERSAL
    if any(ignore_pattern.match(part) for part in parts):
        return EntryRejection.IGNORED
    if file_type not in (0, stat.S_IFREG):  # zips from Windows give no type
        return EntryRejection.LINK_OR_DEVICE
    if member.compress_type not in _BOUNDED_METHODS:
        return EntryRejection.UNSUPPORTED_COMPRESSION
    return None


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as stream:
        return stream.read(member.file_size)
