"""Handlers for notebooks, submitted files, the export, the report and feedback pages."""

import mimetypes
import os
from asyncio import to_thread
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from tornado import web

from autograder.course.assignment import Assignment
from autograder.desk import card, excerpt, overview, submission_view
from autograder.desk.handlers.base import DeskHandler
from autograder.desk.handlers.marking import CellHandler
from autograder.errors import NeedsReviewError, UserError
from autograder.grades import queries
from autograder.model.diagnostics import SubmissionDiagnostic
from autograder.model.types import Files
from autograder.reporting.feedback import cells
from autograder.reporting.messages import formatting
from autograder.reporting.written_files import read_written_files
from autograder.storage.database import open_read_only
from autograder.submission import loading
from autograder.submission.notebook import parse_notebook

#: A browser displays these without executing anything in the desk's origin.
_INLINE_MIME_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
_MAX_INLINE_TEXT_BYTES = 1_000_000


class NotebookHandler(CellHandler):
    """Serves the whole autograded notebook, with tests and verdicts, as a page fragment."""

    async def handle_get(self) -> None:
        target = await self.load_target()
        submission_id = self.get_parameter("answer")
        view = await self.run_query(
            target, lambda db: submission_view.load_submission_view(db, target, submission_id)
        )
        rendered_cells = card.render_cells(target, view.cells, view)
        self.send_page(
            "notebook.html",
            cells=rendered_cells,
            current_name=(target.comment_cell or target.cell).name,
        )


class OriginalImageHandler(CellHandler):
    """Serves the full-size version of an image that the card shows downscaled."""

    async def handle_get(self) -> None:
        target = await self.load_target()
        submission_id = self.get_parameter("answer")
        view = await self.run_query(
            target, lambda db: submission_view.load_submission_view(db, target, submission_id)
        )
        url = card.find_original_image(target, view, self.get_parameter("key"))
        if url is None:
            raise web.HTTPError(404)
        self.finish({"url": url})


class SubmissionFileHandler(DeskHandler):
    """Serves a file that a student submitted or their notebook wrote; by default, the notebook.

    Only images and PDFs keep their content type. Notebooks are sanitized, and other files are sent
    as plain text or as a download.
    """

    async def handle_get(self) -> None:
        assignment, student_id = self.loaded.assignment, self.get_parameter("student", "")
        if not student_id:
            student_id = await to_thread(_find_student_id, assignment, self.get_parameter("answer"))
        read_files = (
            _read_retained_files if self.get_parameter("written", "") else _read_submitted_files
        )
        if student_id not in assignment.course.list_students(assignment.name):
            raise UserError(
                f"{assignment.name} has no submission from {student_id!r}. Reload the page."
            )
        files = await to_thread(read_files, assignment, student_id)
        name = self.get_parameter("name", "") or min(
            filter(submission_view.is_notebook, files), key=len, default=""
        )
        if name not in files:
            raise UserError(
                f"The submission no longer has {name or 'a notebook'}. Reload the page."
            )
        contents, mime_type = files[name], mimetypes.guess_type(name)[0]
        if self.get_parameter("download", ""):
            _send_download(self, PurePosixPath(name).name, contents)
        elif mime_type in _INLINE_MIME_TYPES:
            self.set_header("Content-Type", mime_type)
            # The desk's own policy would stop the browser's viewers.
            self.set_header("Content-Security-Policy", self.server_policy)
            self.finish(contents)
        elif submission_view.is_notebook(name):
            self.send_page(
                "file.html", name=name, cells=_render_submitted_notebook(assignment, name, contents)
            )
        elif len(contents) <= _MAX_INLINE_TEXT_BYTES and b"\0" not in contents:
            self.set_header("Content-Type", "text/plain; charset=utf-8")
            self.finish(contents)
        else:
            _send_download(self, PurePosixPath(name).name, contents)


class ExportHandler(DeskHandler):
    """Serves the assignment's CSV export as a download."""

    async def handle_get(self) -> None:
        _send_download(
            self,
            f"{self.assignment_name}.csv",
            await self.render_worker.run(self.assignment_name, overview.render_export),
        )


class ReportHandler(DeskHandler):
    """Redirects to the class report under `pages/`."""

    async def handle_get(self) -> None:
        assignment = self.loaded.assignment
        path = _get_page_path(assignment, assignment.course.get_report_path(assignment.name))
        self.redirect(self.urls.get_page_url(f"pages/{quote(path)}"))


class FeedbackHandler(DeskHandler):
    """Redirects to a student's first feedback page under `pages/`."""

    async def handle_get(self) -> None:
        assignment = self.loaded.assignment
        directory = assignment.course.get_feedback_directory(
            assignment.name, self.get_parameter("student")
        )
        path = _get_page_path(assignment, directory / f"{assignment.notebook_names[0]}.html")
        self.redirect(self.urls.get_page_url(f"pages/{quote(path)}"))


class GeneratedPageHandler(DeskHandler):
    """Renders the report and feedback pages on demand, at URLs where their relative links work."""

    @property
    def content_security_policy(self) -> str:
        return self.server_policy  # each page holds a stricter one of its own

    async def handle_get(self) -> None:
        assignment, requested_path = self.loaded.assignment, self.path_args[1]
        course, name = assignment.course, assignment.name
        if requested_path == _get_page_path(assignment, course.get_report_path(name)):
            self.finish(await self.render_worker.run(name, overview.render_report))
            return
        for notebook_name in assignment.notebook_names:
            # NUL cannot occur in a path, so it serves as a placeholder for the student id.
            pattern = _get_page_path(
                assignment, course.get_feedback_directory(name, "\0") / f"{notebook_name}.html"
            )
            prefix, _, suffix = pattern.partition("\0")
            if requested_path.startswith(prefix) and requested_path.endswith(suffix):
                student_id = requested_path.removeprefix(prefix).removesuffix(suffix)
                self.finish(
                    await self.render_worker.run(
                        name, overview.render_feedback, student_id, notebook_name
                    )
                )
                return
        raise web.HTTPError(404)


def _get_page_path(assignment: Assignment, path: Path) -> str:
    """Return `path` relative to the common ancestor of the report and the feedback directories."""
    course, name = assignment.course, assignment.name
    paths = [
        os.path.normpath(page_path)
        for page_path in (course.get_report_path(name), course.get_feedback_directory(name, "any"))
    ]
    return Path(os.path.normpath(path)).relative_to(os.path.commonpath(paths)).as_posix()


def _send_download(handler: DeskHandler, name: str, contents: bytes) -> None:
    handler.set_header("Content-Type", "application/octet-stream")
    handler.set_attachment_header(name)
    handler.finish(contents)


def _find_student_id(assignment: Assignment, submission_id: str) -> str:
    with open_read_only(assignment.course) as db:
        return queries.get_student_id(db, assignment.name, submission_id)


def _read_submitted_files(assignment: Assignment, student_id: str) -> Files:
    submission = loading.load_submission(assignment.course, assignment.name, student_id)
    return submission_view.get_student_files(assignment, submission)


def _read_retained_files(assignment: Assignment, student_id: str) -> Files:
    """Return the files that the student's notebooks wrote, except those too large to keep."""
    files = read_written_files(
        assignment.course.get_autograded_directory(assignment.name, student_id)
    )
    return {name: contents for name, contents in files.items() if contents is not None}


def _render_submitted_notebook(
    assignment: Assignment, name: str, contents: bytes
) -> list[cells.RenderedCell]:
    """Render the notebook `contents` with the outputs that the student saved.

    Raise `UserError`, naming the file `name`, if it cannot be parsed.
    """
    try:
        notebook = parse_notebook(contents)
    except NeedsReviewError as error:
        [diagnostic] = error.diagnostics
        raise UserError(
            formatting.format_submission_diagnostic(
                SubmissionDiagnostic(diagnostic.code, {**diagnostic.params, "file": name})
            )
        ) from None
    raw_cells = [
        {
            "cell_type": cell.cell_type,
            "source": cell.source,
            "metadata": {},
            "outputs": cell.outputs,
            "attachments": cell.attachments,
        }
        for cell in notebook.cells
    ]
    language = assignment.source_notebooks[0].language
    return cells.render_notebook_cells(
        excerpt.build_staff_notebook(raw_cells), language, assignment.support_files
    )
