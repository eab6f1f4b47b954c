"""Read a submission in the exchange's `inbound/`, where its student can still change it.

`nbgrader submit` copies the files to `<student>+<assignment>+<time>+<random>`, writes
`timestamp.txt` and `submission_secret.txt`, and finally sets the directory's mode to 0777.
"""

import contextlib
import errno
import os
import pwd
import stat
import time
from datetime import UTC, datetime
from pathlib import Path

from autograder.course.layout import Course
from autograder.model.spec import METADATA_FILENAMES, TIMESTAMP_FILENAME, Submission
from autograder.submission import loading

_, SECRET_FILENAME = METADATA_FILENAMES
_MAX_METADATA_BYTES = 1024
#: A directory without nbgrader's final mode or secret is complete once it is this old.
_SETTLE_SECONDS = 60


class InboundDirectory:
    """The submission at `path`. Raises OSError if that is not a directory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stat = path.lstat()
        if not stat.S_ISDIR(self._stat.st_mode):
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), str(path))

    @property
    def is_complete(self) -> bool:
        """Whether `nbgrader submit` has finished writing it."""
        if self._stat.st_mode & 0o777 == 0o777 and self.read_metadata(SECRET_FILENAME):
            return True
        is_settled = time.time() - self._stat.st_ctime > _SETTLE_SECONDS
        return is_settled and bool(self.read_metadata(TIMESTAMP_FILENAME))

    @property
    def changed_at(self) -> datetime:
        """Its last change, in naive UTC. Unlike `timestamp.txt`, a student cannot backdate it."""
        return datetime.fromtimestamp(self._stat.st_ctime, UTC).replace(tzinfo=None)

    def is_owned_by(self, student_id: str) -> bool:
        """Return whether its owner is the account `student_id`, this process's account or root.

        Where every student has a container, all files belong to the same account as the grader's.
        """
        if self._stat.st_uid in (0, os.geteuid()):
            return True
        try:
            return pwd.getpwuid(self._stat.st_uid).pw_name == student_id
        except KeyError:
            return False

    def read_metadata(self, name: str) -> str:
        """Return the text of the file `name`, or "" if it is absent, unreadable or not ASCII."""
        with contextlib.suppress(OSError, UnicodeError):
            return self._read_file(name, _MAX_METADATA_BYTES).decode("ascii")
        return ""

    def load_submission(self, course: Course, student_id: str) -> Submission:
        return loading.load_directory(
            course, self.path, student_id, lambda entry: self._read_file(entry.name, entry.size)
        )

    def _read_file(self, name: str, max_bytes: int) -> bytes:
        """Read up to `max_bytes` of `name`. Raise OSError unless the directory's owner owns it.

        A link that replaces a listed file or directory therefore cannot expose the grader's files.
        """
        descriptor = os.open(self.path / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            file_stat = os.fstat(descriptor)
            if not stat.S_ISREG(file_stat.st_mode) or file_stat.st_uid != self._stat.st_uid:
                raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), name)
            with open(descriptor, "rb", closefd=False) as file:
                return file.read(max_bytes)
        finally:
            os.close(descriptor)
