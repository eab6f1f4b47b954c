"""Load one student's submitted files, stored result and autograded cells, for display."""

import contextlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import sqlalchemy as sa

from autograder.cache import invalidation
from autograder.course.assignment import Assignment
from autograder.desk.excerpt import RawCell, read_cells
from autograder.desk.workspace import MarkingTarget
from autograder.errors import NeedsReviewError
from autograder.grades import groups, queries
from autograder.model.diagnostics import SubmissionDiagnostic
from autograder.model.result import QuestionResult, SubmissionResult
from autograder.model.spec import METADATA_FILENAMES, Submission
from autograder.model.types import Files
from autograder.reporting.written_files import read_written_files
from autograder.storage import records
from autograder.storage.schema import STUDENT
from autograder.submission import loading


@dataclass(frozen=True)
class SubmissionView:
    """One submission, as the marking page needs it for one question."""

    submission_id: str
    display_name: str
    #: The student's directory in `autograded/`.
    autograded_directory: Path
    #: The cells of the autograded notebook. Empty if it cannot be read.
    cells: list[RawCell]
    #: The submitted files, without metadata files and unchanged support files.
    files: Files
    #: The files that the notebooks wrote during grading. One that was too large to keep is None.
    written_files: dict[str, bytes | None]
    result: QuestionResult | None
    submission_result: SubmissionResult | None
    #: Whether the submission or the assignment has changed since it was graded.
    is_outdated: bool

    @property
    def diagnostics(self) -> tuple[SubmissionDiagnostic, ...]:
        return self.submission_result.diagnostics if self.submission_result else ()

    @property
    def answer_text(self) -> str:
        return self.result.answer if self.result else ""

    @property
    def notebook_names(self) -> list[str]:
        return list(filter(is_notebook, self.files))

    @property
    def attached_files(self) -> Files:
        """The submitted files that are not notebooks."""
        return {name: data for name, data in self.files.items() if not is_notebook(name)}


def load_submission_view(
    db: sa.Connection, target: MarkingTarget, submission_id: str
) -> SubmissionView:
    """Load `submission_id` for `target`. Raise `UserError` if it does not exist."""
    assignment = target.assignment
    student_id = queries.get_student_id(db, assignment.name, submission_id)
    submission = loading.load_submission(assignment.course, assignment.name, student_id)
    stored_result = next(records.load_results(db, assignment, [student_id]), None)
    current_result = (
        invalidation.refresh_result(stored_result, assignment) if stored_result else None
    )
    shown_result = current_result or stored_result
    question_results = shown_result.result.index_by_question() if shown_result else {}
    directory = assignment.course.get_autograded_directory(assignment.name, student_id)
    return SubmissionView(
        submission_id=submission_id,
        autograded_directory=directory,
        display_name=load_display_names(db, assignment, student_id).get(student_id, student_id),
        cells=read_cells(directory / target.notebook.file_name),
        files=get_student_files(assignment, submission),
        written_files=read_written_files(directory),
        result=question_results.get(target.question.key),
        submission_result=shown_result.result if shown_result else None,
        is_outdated=current_result is None
        or current_result.cache_key.submission != submission.digest,
    )


def load_display_names(
    db: sa.Connection, assignment: Assignment, student_id: str | None = None
) -> dict[str, str]:
    """Return each student's name and id, or their group's name and members, by student id.

    With `student_id`, the result is only guaranteed to contain that student.
    """
    query = sa.select(*STUDENT.c["id", "first_name", "last_name"])
    rows = db.execute(query.filter_by(id=student_id) if student_id else query)
    names = {row.id: " ".join(filter(None, (*row[1:], row.id))) for row in rows}
    for group_name, members in groups.load_group_members(db, assignment.name).items():
        if len(members) > 1:
            names |= dict.fromkeys(members, f"{group_name} ({', '.join(members)})")
    return names


def get_student_files(assignment: Assignment, submission: Submission) -> Files:
    """Return the unzipped files of `submission`, without metadata and support files."""
    support_files = assignment.support_files
    files = {
        name: data
        for name, data in submission.files.items()
        if name not in METADATA_FILENAMES and support_files.get(name) != data
    }
    with contextlib.suppress(NeedsReviewError):
        files = loading.expand_zip_files(files)
    return {
        name: data
        for name, data in files.items()
        if support_files.get(PurePosixPath(name).name) != data
    }


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")
