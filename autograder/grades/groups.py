"""Store group memberships, and select the one submission that counts for each group."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath
from typing import NamedTuple
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from autograder.course.assignment import Assignment
from autograder.errors import NeedsReviewError
from autograder.grades.deadlines import lms_timestamps
from autograder.grades.deadlines.lms_timestamps import LmsTimestamp
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.model.diagnostics import SubmissionCode, SubmissionDiagnostic
from autograder.model.digest import compute_digest
from autograder.model.grades import StudentGroup
from autograder.model.spec import METADATA_FILENAMES, Submission
from autograder.model.types import Files
from autograder.storage.database import select_rows
from autograder.storage.schema import (
    ASSIGNMENT,
    GROUP_MEMBER,
    SUBMISSION,
    SUBMITTED_NOTEBOOK,
)
from autograder.storage.withdrawn_grades import EARNED_GRADE
from autograder.submission import loading
from autograder.submission.loading import is_submission_filename
from autograder.submission.repair import RepairedNotebook
lazy from autograder.submission.discovery import (
    discover_notebooks,
    is_notebook_candidate,
    make_placeholder_notebook,
)
lazy from autograder.submission.loading import expand_zip_files


class GroupMembership(NamedTuple):
    """A student's group in one assignment. The field names are also column names."""

    #: The group's name.
    name: str
    #: It came from an LMS download and not a roster, so the next download may replace it.
    from_download: bool = False


@dataclass
class ResolvedGroups:
    """The groups of one assignment that have a submission."""

    by_student: dict[str, StudentGroup] = field(default_factory=dict)
    #: Each group's membership, and how its submission was selected.
    diagnostics: dict[StudentGroup, list[SubmissionDiagnostic]] = field(default_factory=dict)
    #: When each group first submitted the selected answers, if it has several submissions.
    first_submitted_at: dict[StudentGroup, datetime | None] = field(default_factory=dict)

    def get_owner_id(self, student_id: str) -> str:
        """Return the id of the student whose submission counts for `student_id`."""
        return self.by_student[student_id].owner_id if student_id in self.by_student else student_id


class MemberAnswers(NamedTuple):
    """A submission reduced to its answers, for comparison with other members' submissions.

    Outputs, execution counts, metadata and file names are ignored, since they change whenever a
    notebook is run or saved.
    """

    #: Equal for two submissions that hold the same answers.
    digest: str
    #: False only if the submission certainly has no notebook.
    may_have_notebook: bool = True
    is_blank: bool = False


class _MemberSubmission(NamedTuple):
    student_id: str
    content_digest: str
    answers: MemberAnswers
    #: In UTC.
    submitted_at: datetime | None


class _OwnerSelection(NamedTuple):
    owner_id: str
    first_submitted_at: datetime | None = None
    diagnostics: Sequence[SubmissionDiagnostic] = ()


def load_memberships(db: sa.Connection, assignment: str) -> dict[str, GroupMembership]:
    """Return the stored memberships of `assignment`, by student id."""
    rows = select_rows(db, GROUP_MEMBER, assignment=assignment)
    return {row.student: GroupMembership(row.name, row.from_download) for row in rows}


def save_memberships(
    db: sa.Connection, assignment: str, changes: Mapping[str, GroupMembership]
) -> None:
    """Store `changes`, keyed by student id. An empty group name removes the membership."""
    stored = load_memberships(db, assignment)
    rows = [
        {"assignment": assignment, "student": student_id, **membership._asdict()}
        for student_id, membership in {**stored, **changes}.items()
        if membership.name
    ]
    if stored:
        db.execute(GROUP_MEMBER.delete().filter_by(assignment=assignment))
    if rows:
        db.execute(GROUP_MEMBER.insert(), rows)


def load_group_members(db: sa.Connection, assignment: str) -> dict[str, list[str]]:
    """Return the sorted member ids of each group of `assignment`, by group name."""
    by_name = defaultdict(list)
    for student_id, membership in sorted(load_memberships(db, assignment).items()):
        by_name[membership.name].append(student_id)
    return dict(by_name)


def find_students_with_submission(db: sa.Connection, assignment: Assignment) -> set[str]:
    """Return the ids that have a directory in `submitted/`, and their groups' other members."""
    submitter_ids = set(assignment.course.list_students(assignment.name))
    groups = load_group_members(db, assignment.name).values()
    return submitter_ids.union(
        *(student_ids for student_ids in groups if not submitter_ids.isdisjoint(student_ids))
    )


def resolve_groups(db: sa.Connection, assignment: Assignment) -> ResolvedGroups:
    """Select each group's owner from the current contents of `submitted/`. Nothing is written."""
    resolved = ResolvedGroups()
    by_name = load_group_members(db, assignment.name)
    if not by_name:
        return resolved
    all_submitter_ids = set(assignment.course.list_students(assignment.name))
    timestamps = lms_timestamps.load_lms_timestamps(db, assignment.name)
    manual_grade_counts = _count_manual_grades(db, assignment.name)
    for name, student_ids in by_name.items():
        submitter_ids = [
            student_id for student_id in student_ids if student_id in all_submitter_ids
        ]
        if len(student_ids) < 2 or not submitter_ids:
            continue
        selection = _OwnerSelection(submitter_ids[0])
        if len(submitter_ids) > 1:
            selection = _select_owner(
                _load_submissions(assignment, submitter_ids, timestamps), manual_grade_counts
            )
        group = StudentGroup(name, tuple(student_ids), selection.owner_id)
        resolved.by_student |= dict.fromkeys(student_ids, group)
        resolved.first_submitted_at[group] = selection.first_submitted_at
        membership_diagnostic = SubmissionDiagnostic(
            SubmissionCode.IN_GROUP, {"name": name, "members": student_ids}
        )
        resolved.diagnostics[group] = [membership_diagnostic, *selection.diagnostics]
    return resolved


def _load_submissions(
    assignment: Assignment, student_ids: Sequence[str], timestamps: Mapping[str, LmsTimestamp]
) -> list[_MemberSubmission]:
    """Load the submissions of `student_ids`. If all have the same bytes, none is parsed."""
    submissions = [
        loading.load_submission(assignment.course, assignment.name, member_id)
        for member_id in student_ids
    ]
    digests = [compute_content_digest(submission) for submission in submissions]
    are_identical = len(set(digests)) == 1
    return [
        _MemberSubmission(
            submission.student_id,
            digest,
            MemberAnswers(digest) if are_identical else summarize_answers(assignment, submission),
            _get_submission_time(assignment, submission, timestamps.get(submission.student_id)),
        )
        for submission, digest in zip(submissions, digests, strict=True)
    ]


def _get_submission_time(
    assignment: Assignment, submission: Submission, lms_timestamp: LmsTimestamp | None
) -> datetime | None:
    """Return the UTC time in `timestamp.txt`, or else the one that the LMS reported."""
    if submission.timestamp is None and lms_timestamp and lms_timestamp.submitted_at:
        return load_deadline_settings(assignment.course).to_utc(lms_timestamp.submitted_at)
    return submission.timestamp


def _select_owner(
    submissions: Sequence[_MemberSubmission], manual_grade_counts: Counter[str]
) -> _OwnerSelection:
    """Select the latest non-blank answers, and then one of the submissions that hold them."""
    with_notebook = [
        submission for submission in submissions if submission.answers.may_have_notebook
    ]
    with_answers = [submission for submission in with_notebook if not submission.answers.is_blank]
    candidates = with_answers or with_notebook or submissions
    if len({submission.answers.digest for submission in candidates}) > 1:
        last_time = max(map(_get_sort_time, candidates))
        latest_digests = {
            submission.answers.digest
            for submission in candidates
            if submission.submitted_at == last_time
        }
        if len(latest_digests) != 1:
            diagnostic = SubmissionDiagnostic(
                SubmissionCode.GROUP_SUBMISSION_AMBIGUOUS,
                {"students": [candidate.student_id for candidate in candidates]},
            )
            return _OwnerSelection(
                _select_copy(candidates, manual_grade_counts).student_id, diagnostics=[diagnostic]
            )
        candidates = [
            submission for submission in candidates if submission.answers.digest in latest_digests
        ]
    selected = _select_copy(candidates, manual_grade_counts)
    other_ids = [
        candidate.student_id
        for candidate in submissions
        if candidate.answers.digest != selected.answers.digest
    ]
    diagnostic = SubmissionDiagnostic(
        SubmissionCode.GROUP_SUBMISSION_CHOSEN,
        {"student": selected.student_id, "others": other_ids},
    )
    first_time = min(candidates, key=_get_sort_time).submitted_at
    return _OwnerSelection(selected.student_id, first_time, [diagnostic] if other_ids else [])


def _select_copy(
    copies: Sequence[_MemberSubmission], manual_grade_counts: Counter[str]
) -> _MemberSubmission:
    """Select the earliest of the `copies` that have the most manual grades.

    If those have manual grades and their bytes differ, only the ones identical to the latest are
    considered, since it has the most recent grades.
    """
    max_count = max(manual_grade_counts[copy.student_id] for copy in copies)
    copies = [copy for copy in copies if manual_grade_counts[copy.student_id] == max_count]
    if max_count:
        latest = max(copies, key=_get_sort_time)
        copies = [copy for copy in copies if copy.content_digest == latest.content_digest]
    return min(copies, key=_get_sort_time)


def _get_sort_time(submission: _MemberSubmission) -> datetime:
    """Return the time of `submission` as a sort key, in which an unknown time is last."""
    return submission.submitted_at or datetime.max


def _count_manual_grades(db: sa.Connection, assignment: str) -> Counter[str]:
    """Count the cells with a manual score in each student's submission of `assignment`."""
    query = (
        sa.select(SUBMISSION.c.student_id)
        .select_from(SUBMITTED_NOTEBOOK.join(SUBMISSION).join(ASSIGNMENT).join(EARNED_GRADE))
        .where(ASSIGNMENT.c.name == assignment, EARNED_GRADE.c.manual_score.is_not(None))
    )
    return Counter(db.scalars(query))


#: By `Submission.digest`. The desk resolves an assignment's groups again on many requests.
_summary_cache: WeakKeyDictionary[Assignment, dict[str, MemberAnswers]] = WeakKeyDictionary()


def compute_content_digest(submission: Submission) -> str:
    """Hash the contents of the student's files, ignoring their names and nbgrader's metadata."""
    contents = [data for name, data in submission.files.items() if name not in METADATA_FILENAMES]
    return compute_digest({}, sorted(compute_digest({"": data}) for data in contents))


def summarize_answers(assignment: Assignment, submission: Submission) -> MemberAnswers:
    """Find the answers as grading would. If that fails, summarize `submission` by its bytes."""
    cache = _summary_cache.setdefault(assignment, {})
    if submission.digest not in cache:
        try:
            summary = _summarize_files(assignment, expand_zip_files(submission.files))
        except NeedsReviewError:
            may_have_notebook = bool(submission.load_error) or any(
                map(is_submission_filename, submission.files)
            )
            summary = MemberAnswers(compute_content_digest(submission), may_have_notebook)
        cache[submission.digest] = summary
    return cache[submission.digest]


def _summarize_files(assignment: Assignment, files: Files) -> MemberAnswers:
    """Summarize the answers and input files in `files`. Raises `NeedsReviewError` if it cannot."""
    notebooks = [
        discovered.repaired for discovered in discover_notebooks(assignment.source_notebooks, files)
    ]
    cells = [_list_cells(notebook) for notebook in notebooks]
    input_files = _select_input_files(assignment, files, repr(cells))
    inputs = sorted((name, compute_digest({"": data})) for name, data in input_files)
    has_edited_files = any(name in assignment.support_files for name, _ in inputs)
    is_blank = not has_edited_files and all(
        notebook.is_blank
        or _list_cells(notebook) == _list_cells(make_placeholder_notebook(source).repaired)
        for notebook, source in zip(notebooks, assignment.source_notebooks, strict=True)
    )
    return MemberAnswers(compute_digest({}, inputs, cells), is_blank=is_blank)


def _list_cells(notebook: RepairedNotebook) -> list[tuple[object, ...]]:
    """Return the non-empty cells, without trailing whitespace. Indentation is significant."""
    return [
        (
            repaired.answer_cell.name if repaired.answer_cell else "",
            repaired.cell.cell_type,
            [line.rstrip() for line in repaired.cell.source.splitlines() if line.strip()],
            repaired.cell.attachments,
        )
        for repaired in notebook.repaired_cells
        if repaired.cell.source.strip() and not repaired.is_blank
    ]


def _select_input_files(
    assignment: Assignment, files: Files, cell_text: str
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and contents of each student file that can affect a grade.

    These are modules, edited support files, and files whose name is in `cell_text` or a module.
    """
    modules = [
        data.decode(errors="replace") for path, data in files.items() if path.endswith(".py")
    ]
    source_text = "\n".join([cell_text, *modules])
    support_paths = {PurePosixPath(path).name: path for path in assignment.support_files}
    for path, data in files.items():
        name = PurePosixPath(path).name
        if support_path := support_paths.get(name):
            if (
                support_path in assignment.editable_file_names
                and data != assignment.support_files[support_path]
            ):
                yield support_path, data
            continue
        is_input = name.endswith(".py") or name in source_text
        if is_input and name not in METADATA_FILENAMES and not is_notebook_candidate(path, data):
            yield name, data
