"""Open a course, and locate its directories, including the state directory `.autograder/`."""

import contextlib
import difflib
import glob
import logging
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from nbgrader.apps import NbGrader
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from autograder import files
from autograder.course.lms_token import remove_token_from_environment
from autograder.course.settings import Autograder, load_config_section
from autograder.course.template import REFERENCE_PATH
from autograder.errors import UserError
from autograder.logs import log

_STATE_DIRECTORY_NAME = ".autograder"
#: A placeholder for any name in a path. No file name can contain it.
_WILDCARD = "\0"


class Course:
    """A course's configuration and paths. The `get_*` methods do not create anything."""

    def __init__(self, config: Config, coursedir: CourseDirectory) -> None:
        remove_token_from_environment()  # every entry point gets here before it starts a process
        self.config = config
        self.coursedir = coursedir
        self.root = Path(coursedir.root)
        self.settings = load_config_section(Autograder, config)
        #: True for commands that run no student code, and so may run without a sandbox.
        self.runs_trusted_code_only = False

    def get_source_directory(self, assignment: str) -> Path:
        return self._format_path(self.coursedir.source_directory, ".", assignment)

    def get_release_directory(self, assignment: str) -> Path:
        return self._format_path(self.coursedir.release_directory, ".", assignment)

    def get_solution_directory(self, assignment: str) -> Path:
        return self._format_path(self.coursedir.solution_directory, ".", assignment)

    def get_submitted_directory(self, assignment: str, student: str) -> Path:
        return self._format_path(self.coursedir.submitted_directory, student, assignment)

    def get_autograded_directory(self, assignment: str, student: str) -> Path:
        return self._format_path(self.coursedir.autograded_directory, student, assignment)

    def get_feedback_directory(self, assignment: str, student: str) -> Path:
        return self._format_path(self.coursedir.feedback_directory, student, assignment)

    def get_report_path(self, assignment: str) -> Path:
        return self.root / "reports" / f"{assignment}.html"

    @property
    def reference_directory(self) -> Path:
        """The directory of the reference modules that grader-side tests import."""
        return self.root / REFERENCE_PATH

    @property
    def excluded_students(self) -> set[str]:
        """The ids in `c.CourseDirectory.student_id_exclude`."""
        return set(self.coursedir.student_id_exclude.split(","))

    def list_assignments(self) -> list[str]:
        """Return the sorted names of the source directories that contain a notebook."""
        names = self._expand_wildcard(self.get_source_directory(_WILDCARD))
        return [name for name in names if any(self.get_source_directory(name).glob("*.ipynb"))]

    def resolve_assignment_name(self, raw_name: str) -> str:
        """Return the assignment that `raw_name` identifies, as "ps1" or as "source/ps1".

        Raise `UserError`, with a suggestion, if there is none.
        """
        names = self.list_assignments()
        for name in names:
            if Path(raw_name) in (Path(name), Path(self.coursedir.source_directory, name)):
                return name
        close_matches = [name for name in names if name.casefold().startswith(raw_name.casefold())]
        close_matches = close_matches or difflib.get_close_matches(raw_name, names, n=1)
        advice = (
            f"Did you mean {close_matches[0]}?"
            if close_matches
            else f"The assignments are: {', '.join(names)}."
        )
        raise UserError(f"This course has no assignment {raw_name!r}. {advice}")

    def split_setting_key(self, setting_name: str, key: str, item_kind: str) -> tuple[str, str]:
        """Return the assignment and the item in `key`, which has the form "assignment/item".

        Raise `UserError`, naming `setting_name` and `item_kind`, for any other `key`.
        """
        assignment_name, _, item_name = key.partition("/")
        if not item_name or assignment_name not in self.list_assignments():
            raise UserError(
                f"c.Autograder.{setting_name} names {key!r}, which is not of the form "
                f'"assignment/{item_kind}". The assignments are: '
                f"{', '.join(self.list_assignments())}."
            )
        return assignment_name, item_name

    def list_students(self, assignment: str) -> list[str]:
        """Return the sorted ids of the students who submitted `assignment`, except excluded ones.

        Raise `UserError` if a directory's name cannot be decoded.
        """
        names = self._expand_wildcard(self.get_submitted_directory(assignment, _WILDCARD))
        for name in names:
            if name.encode(errors="ignore").decode() != name:
                raise UserError(
                    f"The directory name {name!a} in {self.coursedir.submitted_directory}/ "
                    "cannot be read as text. Rename it, or switch to a UTF-8 locale."
                )
        return sorted(set(names) - self.excluded_students)

    def list_support_files(self, assignment: str) -> list[Path]:
        """List the files in the assignment's source, except notebooks and `CourseDirectory.ignore`.

        nbgrader's `find_all_files` treats the directory as a pattern too, so it ignores nothing
        under a path that has brackets.
        """
        patterns = [*self.coursedir.ignore, "*.ipynb"]
        paths = []
        for directory, subdirectories, names in os.walk(self.get_source_directory(assignment)):
            ignored = {
                name
                for pattern in patterns
                for name in glob.glob(pattern, root_dir=directory)  # noqa: PTH207
            }
            subdirectories[:] = [name for name in subdirectories if name not in ignored]
            paths += [Path(directory, name) for name in names if name not in ignored]
        return paths

    def _format_path(self, step: str, student: str, assignment: str) -> Path:
        return Path(self.coursedir.format_path(step, student, assignment))

    @staticmethod
    def _expand_wildcard(template: Path) -> list[str]:
        """Return each name that, in place of `_WILDCARD`, makes `template` a directory."""
        prefix, _, suffix = str(template).partition(_WILDCARD)
        paths = glob.glob(f"{glob.escape(prefix)}*{glob.escape(suffix)}/")  # noqa: PTH207
        return sorted(path[len(prefix) : -len(suffix) - 1] for path in paths)


def load_course(directory: Path) -> Course:
    """Load the course with the configuration that nbgrader would use in `directory`.

    The course may have no assignments. Raise `UserError` if the configuration is invalid.
    """
    app = NbGrader(raise_config_file_errors=True, log_level=logging.CRITICAL)
    try:
        with contextlib.chdir(directory):
            app.init_syspath()
            app.load_config_file(suppress_errors=False)
            return Course(app.config, CourseDirectory(config=app.config))
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"nbgrader_config.py cannot be loaded: {error!r}. Correct it, and try again."
        ) from error


def open_course(directory: Path) -> Course:
    """Load the course in `directory`. Raise `UserError` if it is invalid or has no assignment."""
    course = load_course(directory)
    if not course.list_assignments():
        raise UserError(
            f"{course.root} is not a course: it has no {course.coursedir.source_directory}/ "
            "directory with an assignment in it. Change to the course directory, or create one "
            "with `autograder init DIR`."
        )
    return course


def grant_group_access(course: Course, path: Path) -> None:
    """Make `path`, its descendants and its ancestors in the course writable by the group.

    Do nothing unless `c.CourseDirectory.groupshared` is set.
    """
    if not course.coursedir.groupshared:
        return
    ancestors = [parent for parent in path.parents if course.root in parent.parents]
    for target in (*ancestors, path, *path.rglob("*")):
        with contextlib.suppress(PermissionError):  # another user's, so already shared
            target.chmod(target.stat().st_mode | (0o2770 if target.is_dir() else 0o660))


def ensure_state_directory(course: Course) -> Path:
    """Return the state directory, creating it git-ignored and without access for others."""
    path = course.root / _STATE_DIRECTORY_NAME
    if not (path / ".gitignore").exists():
        path.mkdir(exist_ok=True)
        (path / ".gitignore").write_text("*\n")
        grant_group_access(course, path)
        path.chmod(path.stat().st_mode & 0o2770)
    return path


def ensure_seed(course: Course) -> int:
    """Return the secret seed of the hidden test cases, generating and storing it on first use."""
    path = ensure_state_directory(course) / "seed"
    with acquire_lock(course, "seed"):
        seed = read_seed(course)
        if seed is None:
            seed = secrets.randbits(64)
            files.replace_file(path, f"{seed}\n".encode())
            grant_group_access(course, path)
        return seed


def read_seed(course: Course) -> int | None:
    """Return the stored seed, or None if there is none. Raise `UserError` if it is corrupt."""
    path = course.root / _STATE_DIRECTORY_NAME / "seed"
    try:
        contents = path.read_bytes()
        return abs(int(contents)) if contents else None
    except FileNotFoundError:
        return None
    except ValueError:
        raise UserError(
            f"{path} must hold one whole number. "
            "Restore it from a backup, or delete it to generate a new seed."
        ) from None


@contextlib.contextmanager
def acquire_lock(course: Course, name: str) -> Iterator[None]:
    """Hold the inter-process lock `name` during the block, waiting for it if necessary.

    The operating system releases the lock if its holder dies.
    """
    file_lock = _create_lock(course, name)
    try:
        file_lock.acquire(timeout=0.2)
    except Timeout:
        log.warning("Waiting for another run on %s to finish.", name)
        file_lock.acquire()
    try:
        yield
    finally:
        file_lock.release()


@contextlib.contextmanager
def try_acquire_lock(course: Course, name: str, timeout_seconds: float = 0) -> Iterator[bool]:
    """Yield whether the lock `name` was free within `timeout_seconds`, and hold it if it was."""
    with contextlib.ExitStack() as stack:
        file_lock = _create_lock(course, name)
        with contextlib.suppress(Timeout):
            stack.enter_context(file_lock.acquire(timeout=timeout_seconds))
        yield file_lock.is_locked


def _create_lock(course: Course, name: str) -> FileLock:
    return FileLock(ensure_state_directory(course) / f"{name}.lock", mode=0o660)
