"""Write the pages in `feedback/`, decide which may be released, and record what was released.

The record is `.autograder/<assignment>.released.json`. It and the pages are changed only under
`lock_feedback`.
"""

import contextlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nbgrader.exchange import ExchangeError
from nbgrader.exchange.default import ExchangeReleaseFeedback
from nbgrader.utils import notebook_hash

from autograder import files
from autograder.cache.file_digests import digest_kit
from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.course.layout import grant_group_access
from autograder.errors import UserError
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.model.diagnostics import SubmissionCode
from autograder.model.digest import compute_digest
from autograder.model.grades import StudentGrade, get_provisional_grade
from autograder.model.result import SubmissionStatus
from autograder.model.source import SourceNotebook
from autograder.model.spec import METADATA_FILENAMES
from autograder.model.types import CellKey, Files
from autograder.parallel import parallel_map
from autograder.reporting.messages import formatting
from autograder.submission import loading
lazy from autograder.reporting.feedback import page

_, _SECRET_FILE_NAME = METADATA_FILENAMES
#: The maximum number of submitted notebooks that get a page under their own file name.
_MAX_EXTRA_PAGE_COUNT = 20
#: How a page with a score began in the versions that kept no record of releases.
_LEGACY_SCORED_PREFIX = b"<!DOCTYPE html><!-- scored-"


@dataclass(frozen=True)
class ReleaseSelection:
    """The grades of the students with a submission, split by whether their page may be released."""

    ready: list[StudentGrade]
    #: These grades are outdated, or their page would lose a score that was already released.
    withheld: list[StudentGrade]

    def describe_withheld(self) -> list[str]:
        """Return a heading and a line for each distinct reason; nothing if no page is withheld."""
        if not self.withheld:
            return []
        student_ids_by_reason: dict[str, list[str]] = {}
        for grade in self.withheld:
            reason = formatting.format_submission_diagnostics(grade.diagnostics)
            student_ids_by_reason.setdefault(reason, []).append(grade.student_id)
        return [
            f"Held back until their marks are ready: {len(self.withheld)}. "
            "These students keep any page that was released before.",
            *(f"{', '.join(ids)}: {reason}" for reason, ids in student_ids_by_reason.items()),
        ]

    def describe_incomplete(self) -> list[str]:
        """Return a line for each kind of page in `ready` that has no final total."""
        partial_ids = [grade.student_id for grade in self.ready if grade.review_questions]
        unscored_ids = [
            grade.student_id
            for grade in self.ready
            if not (grade.status.is_scored or grade.review_questions)
        ]
        pending_count = sum(
            1 for grade in self.ready if grade.status.is_scored and grade.pending_questions
        )
        values_by_label = {
            "These pages have no score yet": ", ".join(unscored_ids),
            "These pages have no score yet for a question in review": ", ".join(partial_ids),
            "Pages that say that some answers are not marked yet": pending_count,
        }
        return [f"{label}: {value}." for label, value in values_by_label.items() if value]


@dataclass(frozen=True)
class FeedbackRelease:
    """What the page last released to one student showed. The default is no score at all."""

    #: Whether the status was `graded` or `repaired`.
    is_scored: bool = False
    #: On a page with questions in review, the cells that had a score.
    scored_cells: frozenset[CellKey] = frozenset()

    @classmethod
    def from_grade(cls, grade: StudentGrade) -> FeedbackRelease:
        """Describe the page that `grade` gives."""
        if not grade.review_questions:
            return cls(is_scored=grade.status.is_scored)
        cell_grades = get_provisional_grade(grade).cell_grades
        keys = [
            (cell_grade.question.notebook, cell_grade.cell.name)
            for cell_grade in cell_grades
            if cell_grade.score is not None
        ]
        return cls(scored_cells=frozenset(keys))

    def would_lose_score(self, grade: StudentGrade) -> bool:
        """Return whether the page for `grade` lacks a score that this release showed."""
        if grade.status.is_scored:
            return False
        existing_cells = {
            (cell_grade.question.notebook, cell_grade.cell.name) for cell_grade in grade.cell_grades
        }
        lost_cells = self.scored_cells - FeedbackRelease.from_grade(grade).scored_cells
        return self.is_scored or bool(lost_cells & existing_cells)


def refresh_pages(assignment: Assignment, grades: Sequence[StudentGrade]) -> int:
    """Rewrite the outdated pages of `grades`, and return how many were written."""
    with lock_feedback(assignment):
        load_releases(assignment, (grade.student_id for grade in grades))  # migrates legacy pages
        return write_pages(assignment, grades)


def prepare_pages(assignment: Assignment, grades: Sequence[StudentGrade]) -> ReleaseSelection:
    """Update the pages of `grades` that may be released, and return the selection."""
    with lock_feedback(assignment):
        releases = load_releases(assignment, (grade.student_id for grade in grades))
        return _prepare_pages(assignment, grades, releases)


@contextmanager
def release_pages(
    assignment: Assignment, grades: Sequence[StudentGrade]
) -> Iterator[ReleaseSelection]:
    """Like `prepare_pages`, for a block that sends the pages of `ready` to students.

    No other process rewrites a page during the block. The release is stored first, so that an
    interrupted block leaves no sent page unrecorded. A block that raises `ExchangeError` or
    `UserError` is assumed to have sent nothing.
    """
    with lock_feedback(assignment):
        releases = load_releases(assignment, (grade.student_id for grade in grades))
        selection = _prepare_pages(assignment, grades, releases)
        new_releases = {
            grade.student_id: FeedbackRelease.from_grade(grade) for grade in selection.ready
        }
        save_releases(assignment, releases | new_releases)
        try:
            yield selection
        except ExchangeError, UserError:
            save_releases(assignment, releases)
            raise


def _prepare_pages(
    assignment: Assignment, grades: Sequence[StudentGrade], releases: dict[str, FeedbackRelease]
) -> ReleaseSelection:
    """Split `grades` according to the earlier `releases`, and write the pages that are ready."""
    ready, withheld, missing = [], [], []
    for grade in grades:
        is_outdated = not (grade.status.is_scored or grade.revision)
        if grade.status is SubmissionStatus.MISSING:
            missing.append(grade)
        elif is_outdated or releases[grade.student_id].would_lose_score(grade):
            withheld.append(grade)
        else:
            ready.append(grade)
    write_pages(assignment, [*ready, *missing])
    return ReleaseSelection(ready, withheld)


def lock_feedback(assignment: Assignment) -> AbstractContextManager[None]:
    """Return the lock that guards the assignment's pages and its record of releases."""
    return layout.acquire_lock(assignment.course, f"{assignment.name}.feedback")


def write_pages(assignment: Assignment, grades: Sequence[StudentGrade]) -> int:
    """Like `refresh_pages`, for a caller that holds `lock_feedback` and has loaded the releases."""
    shared_digest = compute_digest(
        _read_solution_notebooks(assignment), assignment.source_digest, digest_kit()
    )
    return sum(
        parallel_map(partial(_write_student_pages, assignment, shared_digest=shared_digest), grades)
    )


def _write_student_pages(assignment: Assignment, grade: StudentGrade, shared_digest: str) -> int:
    """Replace one student's feedback directory if it is outdated. Return the count of pages."""
    course = assignment.course
    directory = course.get_feedback_directory(assignment.name, grade.student_id)
    if grade.status is SubmissionStatus.MISSING:
        shutil.rmtree(directory, ignore_errors=True)
        return 0
    metadata_files = _make_metadata_files(assignment, grade)
    notebooks_by_page = _map_pages_to_notebooks(assignment, grade)
    # Each page starts with a digest of all its inputs.
    review_keys = [question.key for question in grade.review_questions]
    time_zone = load_deadline_settings(course).timezone
    input_digest = compute_digest(
        metadata_files, grade, review_keys, time_zone, list(notebooks_by_page), shared_digest
    )
    are_current = all(
        input_digest.encode() in _read_first_kilobyte(directory / name)
        for name in notebooks_by_page
    )
    if are_current and all((directory / name).exists() for name in metadata_files):
        return 0

    pages = {
        notebook: page.render_feedback_page(assignment, grade, notebook, input_digest)
        for notebook in {*notebooks_by_page.values()}
    }
    files.replace_directory(
        directory,
        {name: pages[notebook] for name, notebook in notebooks_by_page.items()} | metadata_files,
    )
    grant_group_access(course, directory)
    return len(assignment.source_notebooks)


def _read_solution_notebooks(assignment: Assignment) -> Files:
    """Return the solution notebooks, from which a page may take figures."""
    directory = assignment.course.get_solution_directory(assignment.name)
    return {path.name: path.read_bytes() for path in directory.glob("*.ipynb")}


def _map_pages_to_notebooks(
    assignment: Assignment, grade: StudentGrade
) -> dict[str, SourceNotebook | None]:
    """Map the file name of each page to the notebook that it shows, if any.

    The exchange looks for a page under the name of every notebook that the student submitted, such
    as "hw-Copy1", and lists feedback as ready only if it finds them all.
    """
    notebooks = assignment.source_notebooks
    pages: dict[str, SourceNotebook | None] = {
        f"{notebook.name}.html": notebook for notebook in notebooks
    }
    directory = assignment.course.get_submitted_directory(assignment.name, grade.student_id)
    if not (directory / _SECRET_FILE_NAME).exists():
        return pages
    by_name = {notebook.name: notebook for notebook in notebooks} | {"": notebooks[0]}
    by_submitted_name = {
        diagnostic.params["file"]: by_name.get(diagnostic.notebook)
        for diagnostic in grade.diagnostics
        if diagnostic.code is SubmissionCode.UNEXPECTED_PATH
    }
    for path in list_submitted_notebooks(directory):
        pages.setdefault(f"{path.stem}.html", by_submitted_name.get(path.name))
    return pages


def list_submitted_notebooks(directory: Path) -> list[Path]:
    """Return the notebooks in a submission's `directory` that get a page in the exchange."""
    paths = sorted(directory.glob("[!.]*.ipynb"))[:_MAX_EXTRA_PAGE_COUNT]
    return [path for path in paths if path.name.isprintable()]  # the exchange stops at any other


def _make_metadata_files(assignment: Assignment, grade: StudentGrade) -> Files:
    """Return the timestamp and secret files, which `nbgrader release_feedback` requires.

    A submission that did not come through the exchange gets an empty timestamp and an unguessable
    secret, because the exchange serves a page to whoever knows its secret.
    """
    course, name, student_id = assignment.course, assignment.name, grade.student_id
    if grade.revision and grade.is_owner:
        directory = course.get_autograded_directory(name, student_id)
        contents = {
            file_name: _read_first_kilobyte(directory / file_name)
            for file_name in METADATA_FILENAMES
        }
    else:
        contents = loading.load_submission(course, name, student_id).files
    # The exchange reads both as text in the locale's encoding.
    timestamp, secret = (
        contents.get(file_name, b"").decode("ascii", "ignore").encode()
        for file_name in METADATA_FILENAMES
    )
    secret = secret or compute_digest({}, layout.ensure_seed(course), name, student_id).encode()
    return dict(zip(METADATA_FILENAMES, (timestamp, secret), strict=True))


def _read_first_kilobyte(path: Path) -> bytes:
    """Return the first kilobyte of `path`, or nothing if it does not exist."""
    try:
        with path.open("rb", buffering=0) as file:
            return file.read(1024)
    except FileNotFoundError:
        return b""


def load_releases(assignment: Assignment, student_ids: Iterable[str]) -> dict[str, FeedbackRelease]:
    """Return the stored releases by student id, with an entry for each of `student_ids`.

    A student without an entry is migrated once, so call this before their page is rewritten.
    """
    releases = read_releases(assignment)
    if new_ids := set(student_ids) - releases.keys():
        releases |= _migrate_releases(assignment, new_ids)
        save_releases(assignment, releases)
    return releases


def read_releases(assignment: Assignment) -> dict[str, FeedbackRelease]:
    """Return the stored releases by student id. This writes nothing, so it needs no lock."""
    path = _get_releases_path(assignment)
    try:
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        return {
            student_id: FeedbackRelease(
                entry["is_scored"], frozenset(map(tuple, entry["scored_cells"]))
            )
            for student_id, entry in stored.items()
        }
    except ValueError, LookupError, TypeError, AttributeError:
        raise UserError(
            f"{path}, the record of released feedback, is damaged. Restore it from a backup, or "
            "delete it, after which a release may replace a page that has a score."
        ) from None


def is_score_released(assignment: Assignment, student_id: str) -> bool:
    """Return whether a final page with a score has been released to `student_id`."""
    return read_releases(assignment).get(student_id, FeedbackRelease()) != FeedbackRelease()


def save_releases(assignment: Assignment, releases: Mapping[str, FeedbackRelease]) -> None:
    """Replace the assignment's stored releases with `releases`, which is keyed by student id."""
    stored = {
        student_id: {"is_scored": release.is_scored, "scored_cells": sorted(release.scored_cells)}
        for student_id, release in releases.items()
    }
    path = _get_releases_path(assignment)
    files.replace_file(path, json.dumps(stored, sort_keys=True).encode())
    grant_group_access(assignment.course, path)


def _get_releases_path(assignment: Assignment) -> Path:
    return layout.ensure_state_directory(assignment.course) / f"{assignment.name}.released.json"


def _migrate_releases(
    assignment: Assignment, student_ids: Iterable[str]
) -> dict[str, FeedbackRelease]:
    """Infer the releases of `student_ids` from the pages that an earlier version wrote.

    A scored page in `feedback/` counts as released, since an LMS or another kind of exchange may
    have a copy. So does one in nbgrader's exchange, where it outlives its original.
    """
    course = assignment.course
    exchange = ExchangeReleaseFeedback(course.coursedir, config=course.config)
    exchange_directory = Path(exchange.root, course.coursedir.course_id, "feedback")
    releases = {}
    for student_id in student_ids:
        directory = course.get_feedback_directory(assignment.name, student_id)
        paths = list(directory.glob("*.html"))
        with contextlib.suppress(OSError, ValueError):
            secret = (directory / _SECRET_FILE_NAME).read_text(encoding="ascii")
            hashes = [notebook_hash(secret=secret, notebook_id=path.stem) for path in paths]
            paths += [exchange_directory / f"{page_hash}.html" for page_hash in hashes]
        releases[student_id] = FeedbackRelease(is_scored=any(map(_is_legacy_scored_page, paths)))
    return releases


def _is_legacy_scored_page(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_LEGACY_SCORED_PREFIX)) == _LEGACY_SCORED_PREFIX
    except OSError:
        return False
