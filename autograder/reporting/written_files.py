"""Keep the files that a notebook wrote while it was graded, for markers to open.

They are stored in one archive in `autograded/`. A feedback page can embed any image in that
directory but cannot read the archive, which matters since a file may repeat a hidden test.
"""

import io
import zipfile
from pathlib import Path, PurePosixPath

from autograder.model.types import Files

ARCHIVE_NAME = ".written-files.zip"
MAX_FILE_COUNT = 100
#: The smallest files are stored up to this total. The others are stored by name only.
MAX_TOTAL_BYTES = 10_000_000
_OMITTED_COMMENT = b"omitted"


def pack_written_files(files: Files) -> Files:
    """Return the archive of `files` under its name. Hidden files and caches are left out."""
    names = sorted(filter(_is_visible, files), key=lambda name: (len(files[name]), name))
    if not names:
        return {}
    buffer, total_bytes = io.BytesIO(), 0
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names[:MAX_FILE_COUNT]:
            # A ZipInfo has a fixed date, so equal files give an equal archive.
            member = zipfile.ZipInfo(name.encode(errors="replace").decode())
            total_bytes += len(files[name])
            if total_bytes > MAX_TOTAL_BYTES:
                member.comment = _OMITTED_COMMENT
            archive.writestr(member, b"" if member.comment else files[name])
    return {ARCHIVE_NAME: buffer.getvalue()}


def read_written_files(directory: Path) -> dict[str, bytes | None]:
    """Return the files archived in `directory`, by name. One that was too large to keep is None.

    A student can submit a file with the archive's name, so one that `pack_written_files` cannot
    have made counts as empty.
    """
    try:
        with zipfile.ZipFile(directory / ARCHIVE_NAME) as archive:
            members = sorted(
                archive.infolist()[:MAX_FILE_COUNT], key=lambda member: member.filename
            )
            is_compressed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
            if is_compressed or sum(member.file_size for member in members) > MAX_TOTAL_BYTES:
                return {}
            return {
                member.filename: None
                if member.comment == _OMITTED_COMMENT
                else archive.read(member)
                for member in members
            }
    except OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile:
        return {}


def _is_visible(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return not any(part.startswith(".") or part == "__pycache__" for part in parts)
