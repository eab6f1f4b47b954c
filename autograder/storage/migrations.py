"""Upgrade what earlier releases stored. `database` calls this when it opens a gradebook.

No other module knows an earlier table or record format.

| Format | Differs from the next one in |
|---|---|
| 1 | One score for each cell, with formatted messages. No answers, checks or fingerprint |
| 2 | Checks have no name, counterexample or failure signature |
| 3 | No settings, traced reads or plan digest. Counterexamples have no caveats |
| 4 | The nesting of the JSON, and a checksum of the parsed JSON instead of its text |
"""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from nbgrader import api, dbutil
lazy from alembic.runtime.migration import MigrationContext
lazy from alembic.script import ScriptDirectory

from autograder.course.layout import Course
from autograder.errors import UserError
from autograder.model.cache_key import CacheKey
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    SubmissionCode,
    SubmissionDiagnostic,
    make_text_diagnostic,
)
from autograder.model.digest import compute_digest
from autograder.model.result import CellResult, QuestionResult, SubmissionResult, SubmissionStatus
from autograder.model.source import Question, SourceCell
from autograder.model.types import CellKey
from autograder.storage import schema, serialization
from autograder.storage.schema import KIT_METADATA, LMS_TIMESTAMP, RECORD, RECORD_FORMAT
from autograder.storage.serialization import StoredResult
lazy from autograder.course.assignment import Assignment
lazy from autograder.submission.loading import load_submission

type _Json = dict[str, Any]

#: The predecessors of `LMS_TIMESTAMP`, oldest first, each with the type of its times.
_LEGACY_TIMESTAMP_TABLES = {"autograder_arrival": sa.DateTime, "autograder_arrival_2": sa.String}
_ROWS_PER_QUERY = 500


@dataclass(frozen=True)
class PendingMigration:
    """What a gradebook lacks of the current schema and record format."""

    table_names: frozenset[str]
    #: The assignments that have records of an earlier format and whose source loads, by name.
    assignments: Mapping[str, Assignment]

    @property
    def has_kit_tables(self) -> bool:
        """Whether any release of the kit has stored anything in the gradebook."""
        return not self.table_names.isdisjoint([*KIT_METADATA.tables, *_LEGACY_TIMESTAMP_TABLES])


def find_pending_migration(db: sa.Connection, course: Course) -> PendingMigration | None:
    """Return the migration that `course`'s gradebook needs, or None if it is up to date.

    Converting a format 1 record needs the assignment's source. While that cannot be loaded, its
    records stay as they are. Raises UserError if a later release wrote the gradebook.
    """
    table_names = frozenset(sa.inspect(db).get_table_names())
    query = sa.select(RECORD.c.assignment, RECORD.c.format).distinct()
    rows = db.execute(query).all() if RECORD.name in table_names else []
    formats = {number for _, number in rows if isinstance(number, int)}
    if max(formats, default=0) > RECORD_FORMAT:
        raise UserError(
            f"A later release wrote this gradebook, in format {max(formats)}. This release reads "
            f"formats up to {RECORD_FORMAT}. Upgrade the kit."
        )
    outdated_names = {name for name, number in rows if number in range(1, RECORD_FORMAT)}
    assignments = _load_assignments(course, outdated_names)
    is_current = (
        table_names >= {schema.ASSIGNMENT.name, *KIT_METADATA.tables}
        and table_names.isdisjoint(_LEGACY_TIMESTAMP_TABLES)
        and formats.isdisjoint(range(2, RECORD_FORMAT))
        and not assignments
    )
    return None if is_current else PendingMigration(table_names, assignments)


def apply_migration(db: sa.Connection, pending: PendingMigration) -> None:
    """Carry out `pending` within `db`'s write transaction. The caller commits."""
    if schema.ASSIGNMENT.name not in pending.table_names:
        # As nbgrader does, but in this transaction and without `alembic` on the PATH.
        api.Base.metadata.create_all(db)
        MigrationContext.configure(db).stamp(ScriptDirectory(dbutil.ALEMBIC_DIR), "head")
    KIT_METADATA.create_all(db)
    for table_name in _LEGACY_TIMESTAMP_TABLES:
        if table_name in pending.table_names:
            _move_lms_timestamps(db, table_name)
    _convert_records(db, pending.assignments)


def _load_assignments(course: Course, names: Iterable[str]) -> dict[str, Assignment]:
    """Return those of the assignments `names` whose source can be loaded."""
    assignments = {}
    for name in names:
        try:
            assignment = Assignment(course, name)
            if assignment.name == name and assignment.questions and assignment.format1_digest:
                assignments[name] = assignment
        except UserError, OSError:
            continue
    return assignments


def _move_lms_timestamps(db: sa.Connection, table_name: str) -> None:
    """Copy the rows of a predecessor of `LMS_TIMESTAMP` over that table's, and drop it."""
    time_type = _LEGACY_TIMESTAMP_TABLES[table_name]
    time_columns: list[sa.Column[Any]] = [sa.Column(name, time_type) for name in ("clock", "stamp")]
    table = sa.Table(table_name, sa.MetaData(), *time_columns, autoload_with=db)
    for row in db.execute(table.select()).mappings().all():
        values = {
            column: value.isoformat() if isinstance(value, datetime) else value
            for column, value in row.items()
        }
        db.execute(
            LMS_TIMESTAMP.delete().filter_by(assignment=row["assignment"], student=row["student"])
        )
        db.execute(LMS_TIMESTAMP.insert(), {"draft": False} | values)
    table.drop(db)


def _convert_records(db: sa.Connection, assignments: Mapping[str, Assignment]) -> None:
    """Rewrite each record of an earlier format.

    A damaged one keeps its text, which fails the current checksum, so it still counts as absent.
    """
    is_convertible = sa.or_(
        RECORD.c.format.in_(range(2, RECORD_FORMAT)),
        sa.and_(RECORD.c.format == 1, RECORD.c.assignment.in_(list(assignments))),
    )
    while rows := db.execute(RECORD.select().where(is_convertible).limit(_ROWS_PER_QUERY)).all():
        for row in rows:
            try:
                if row.format == 1:
                    stored = _convert_format1_row(row, assignments[row.assignment])
                else:
                    stored = _convert_format4_row(row)
                    if row.assignment in assignments:
                        stored = _update_source_digest(stored, assignments[row.assignment])
                values = serialization.encode_row(stored)
            except serialization.DECODE_ERRORS:
                values = {"format": RECORD_FORMAT}
            update = RECORD.update().filter_by(assignment=row.assignment, student=row.student)
            db.execute(update.values(values))


def _convert_format4_row(row: Any) -> StoredResult:
    """Decode a row of format 2, 3 or 4. The keys that the earlier two lack get their defaults."""
    document = json.loads(row.record)
    revision, checksum = document.pop("revision"), document.pop("checksum")
    if checksum != zlib.crc32(json.dumps(document).encode()):
        raise ValueError(f"The stored result of {row.student!r} fails its checksum.")
    cells = [cell for question in document["questions"] for cell in question["cells"]]
    for check in (check for cell in cells for check in cell["checks"]):
        if example := check.get("example"):
            example["pattern"] = next(iter(example["pattern"]), None)
    key = document["basis"] or {}
    if key:
        key["trial"]["result"] = dict(key["trial"])
    nested = {"revision": revision, "auto_score": document["auto_score"], "result": document}
    return serialization.decode_document(nested | {"key": key}, row)


def _update_source_digest(stored: StoredResult, assignment: Assignment) -> StoredResult:
    """Return `stored` with the current source digests, if `assignment` is unchanged since its run.

    Before format 5, `Assignment.digest` was `format1_digest`, and the fingerprint included it.
    """
    cells = [cell for notebook in assignment.source_notebooks for cell in notebook.cells]
    attachments = [cell.cell.get("attachments") for cell in cells]
    old_digest, new_digest = (
        compute_digest(assignment.reference_files, digest, attachments)
        for digest in (assignment.format1_digest, assignment.digest)
    )
    key = stored.cache_key
    if key.fingerprint is None or key.fingerprint.source != old_digest:
        return stored
    fingerprint = replace(key.fingerprint, source=new_digest)
    key = replace(key, assignment=assignment.digest, fingerprint=fingerprint)
    return replace(stored, cache_key=key)


def _convert_format1_row(row: Any, assignment: Assignment) -> StoredResult:
    """Decode a row of format 1, whose messages are copied verbatim. Its JSON is:

    {"run": "<revision>", "notes": ["<message>"], "marks": [{"notebook": "hw", "cell": "q-hidden",
     "score": 1.5, "messages": ["<message>"], "mistakes": ["<hint>"], "answer": "<digest>",
     "blank": false}]}
    """
    document, status = json.loads(row.record), SubmissionStatus(row.status)
    entries = {(entry["notebook"], entry["cell"]): entry for entry in document["marks"]}
    submission_digest = _convert_format1_digest(row, document["notes"], assignment)
    question_results = tuple(
        _convert_format1_question(question, entries, submission_digest, status)
        for question in assignment.questions
        if any(key in entries for key in question.cell_keys)
    )
    # A removed question keeps its digest, so that its manual grade is flagged if it is restored
    # with another answer.
    current_keys = {key for question in assignment.questions for key in question.cell_keys}
    question_results += tuple(
        QuestionResult(notebook, cell, "", entry["answer"], is_blank=entry["blank"])
        for (notebook, cell), entry in entries.items()
        if (notebook, cell) not in current_keys
    )
    is_error = status is SubmissionStatus.ERROR
    code = SubmissionCode.LEGACY_FAILURE if is_error else SubmissionCode.LEGACY_MESSAGE
    diagnostics = tuple(SubmissionDiagnostic(code, {"text": text}) for text in document["notes"])
    scores = [entry["score"] for entry in entries.values() if entry["score"] is not None]
    # A record that was converted against another source must not become valid by a revert.
    assignment_digest = assignment.digest if row.source == assignment.format1_digest else ""
    return StoredResult(
        result=SubmissionResult(row.student, status, diagnostics, question_results),
        cache_key=CacheKey(submission_digest, assignment_digest, row.environment),
        revision=document["run"],
        auto_score=round(sum(scores), 6) if scores else None,
    )


def _convert_format1_digest(row: Any, messages: list[str], assignment: Assignment) -> str:
    """Return the graded submission's digest as it is computed now.

    It differs only for a directory that could not be loaded, whose digest included `messages`.
    """
    if row.status == SubmissionStatus.REVIEW:
        submission = load_submission(assignment.course, assignment.name, row.student)
        if submission.load_error and compute_digest(submission.files, *messages) == row.submission:
            return submission.digest
    return str(row.submission)


def _convert_format1_question(
    question: Question,
    entries: dict[CellKey, _Json],
    submission_digest: str,
    status: SubmissionStatus,
) -> QuestionResult:
    if not status.is_scored:
        return QuestionResult(question.notebook, question.name, "", submission_digest)
    entries_by_cell = {
        cell: entries[question.notebook, cell.name]
        for cell in question.cells
        if (question.notebook, cell.name) in entries
    }
    # The first cell is the answer or the task, unless its grade id has changed.
    first_entry = next(iter(entries_by_cell.values()))
    return QuestionResult(
        notebook=question.notebook,
        question=question.name,
        answer="",
        digest=first_entry["answer"] if question.answer or question.task else submission_digest,
        is_blank=first_entry["blank"],
        cells=tuple(
            _convert_format1_cell(cell, entry)
            for cell, entry in entries_by_cell.items()
            if cell.is_graded
        ),
    )


def _convert_format1_cell(cell: SourceCell, entry: _Json) -> CellResult:
    score = entry["score"]
    if score is None:
        score_fraction = None
    elif cell.points:
        score_fraction = min(score / cell.points, 1)
    else:
        score_fraction = 0 if entry["messages"] else 1
    return CellResult(
        grade_id=cell.name,
        score_fraction=score_fraction,
        explicit_points=score,
        diagnostics=tuple(map(make_text_diagnostic, entry["messages"])),
        mistakes=tuple(
            Diagnostic(DiagnosticCode.KNOWN_MISTAKE, {"text": hint}) for hint in entry["mistakes"]
        ),
    )
