"""Zip the feedback pages under the file names by which the LMS returns them to students."""

import io
import re
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

import nbformat.v4

from autograder import files
from autograder.course.assignment import Assignment
from autograder.grades import groups
from autograder.integrations.lms import systems
from autograder.integrations.lms.import_manifest import ImportManifest
from autograder.integrations.lms.interface import FeedbackAddress, FeedbackRecipient
from autograder.integrations.lms.results import FeedbackZip
from autograder.integrations.lms.student_matching import StudentRegistry
from autograder.model.grades import StudentGrade
from autograder.storage.database import Gradebook

_NOTEBOOK_HEADING = (
    "This file holds your feedback. Do not run it, since that clears the text below."
)
#: Without this, JupyterLab covers the feedback with a dialog that asks for a kernel.
_NOTEBOOK_METADATA = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}


def write_feedback_zip(
    assignment: Assignment,
    grades: Sequence[StudentGrade],
    path: Path,
    withheld_ids: Collection[str] = (),
) -> FeedbackZip:
    """Zip the pages of the `grades` that have a score or a question in review, to `path`.

    `withheld_ids` are omitted. If students share a prefix, only one of their pages uses it. Any
    other page goes in a directory named for its student's id, which the LMS ignores.
    """
    addresses = _get_addresses(assignment, grades)
    included_grades = [
        grade
        for grade in grades
        if has_returnable_page(grade) and grade.student_id not in withheld_ids
    ]
    # The first student with a prefix gets it. Excused members go last, since an excusal applies
    # to one member and must not be shown to the group.
    included_grades.sort(key=lambda grade: (grade.is_excused, not grade.is_owner))
    student_by_prefix: dict[str, str] = {}
    zipped_ids = []
    with (
        files.replace_atomically(path.resolve()) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for student_id in (grade.student_id for grade in included_grades):
            address = addresses[student_id]
            is_first = student_by_prefix.setdefault(address.prefix, student_id) == student_id
            if not (address.prefix and is_first):
                address = FeedbackAddress(f"{student_id}/")
            pages = list_pages(assignment, student_id)
            for page in pages:
                archive.writestr(*_package_page(page, address))
            if pages:
                zipped_ids.append(student_id)
    unaddressed = sorted(
        student_id for student_id in zipped_ids if not addresses[student_id].prefix
    )
    return FeedbackZip(path, len(zipped_ids), unaddressed)


def has_returnable_page(grade: StudentGrade) -> bool:
    """Return whether the page for `grade` is sent to an LMS: it shows at least some scores."""
    return grade.status.is_scored or bool(grade.review_questions)


def list_pages(assignment: Assignment, student_id: str) -> list[Path]:
    """Return the feedback pages of `student_id`, without symbolic links."""
    directory = assignment.course.get_feedback_directory(assignment.name, student_id)
    return sorted(page for page in directory.glob("*.html") if not page.is_symlink())


def _get_addresses(
    assignment: Assignment, grades: Sequence[StudentGrade]
) -> dict[str, FeedbackAddress]:
    """Return the address of each student in `grades`, by id."""
    with Gradebook(assignment.course) as gradebook:
        entries = ImportManifest(gradebook, assignment.name).entries
        with gradebook.transaction() as db:
            registry = StudentRegistry(assignment.course, db)
            memberships = groups.load_memberships(db, assignment.name)
    recipients = {}
    for grade in grades:
        entry, membership = entries.get(grade.student_id), memberships.get(grade.student_id)
        recipients[grade.student_id] = FeedbackRecipient(
            person=registry.get_person(grade.student_id),
            file_names=entry.file_names if entry else (),
            stored_prefix=entry.feedback_prefix if entry else "",
            group_name=membership.name if membership else "",
            owner=grade.owner_id,
        )
    addresses = {
        student_id: FeedbackAddress(recipient.stored_prefix)
        for student_id, recipient in recipients.items()
    }
    for lms in systems.load_systems():
        addresses |= lms.get_feedback_addresses(recipients, assignment.name)
    return addresses


def _package_page(page: Path, address: FeedbackAddress) -> tuple[str, bytes]:
    """Return the name and the contents of the zip member for `page`."""
    # Canvas ignores a file whose last underscore is followed by "link".
    stem = re.sub(r"(^|_)link", r"\1-link", page.stem) + "-feedback"
    contents = convert_page(page.read_bytes(), f"{stem}.html", address.suffix)
    return address.prefix + stem + address.suffix, contents


def convert_page(page: bytes, page_name: str, suffix: str) -> bytes:
    """Return a valid file of type `suffix` that shows or holds the HTML `page`."""
    if suffix == ".ipynb":
        # JupyterLab drops the page's styles, and floats "Got" up beside the expected value.
        html = page.decode().replace("<dt>", '<dt style="clear: both">')
        output = nbformat.v4.new_output("display_data", {"text/html": html})
        cells = [
            nbformat.v4.new_markdown_cell(_NOTEBOOK_HEADING, id="heading"),
            nbformat.v4.new_code_cell(id="feedback", outputs=[output]),
        ]
        notebook = nbformat.v4.new_notebook(cells=cells, metadata=_NOTEBOOK_METADATA)
        return str(nbformat.v4.writes(notebook)).encode()
    if suffix == ".zip":
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(page_name, page)
        return buffer.getvalue()
    return page
