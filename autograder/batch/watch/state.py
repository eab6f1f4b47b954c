"""What `watch` has done for one assignment, in `.autograder/<assignment>.watch.db`.

A try and the page that shows it are committed together, before the page is delivered. After a
crash, no student has therefore seen a try that is not counted, and no counted try lacks its page.
The file is separate from the gradebook, so that no page waits for the gradebook's write lock.
"""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.errors import UserError

_FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE answered (submission TEXT PRIMARY KEY);
CREATE TABLE collected (submission TEXT PRIMARY KEY);
CREATE TABLE outbox (
    submission TEXT PRIMARY KEY, addresses TEXT NOT NULL, page BLOB NOT NULL,
    failure_count INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE try (
    id INTEGER PRIMARY KEY, content_digest TEXT NOT NULL, answers_digest TEXT NOT NULL,
    grader_digest TEXT NOT NULL, scores_html TEXT NOT NULL
);
CREATE TABLE try_student (student TEXT, try INTEGER REFERENCES try, PRIMARY KEY (student, try));
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class StoredTry:
    """A submission whose scores were shown."""

    #: None until it is saved.
    id: int | None
    #: See `compute_content_digest` and `summarize_answers` in `grades.groups`.
    content_digest: str
    answers_digest: str
    #: See `ResultCache.digest_grader`.
    grader_digest: str
    scores_html: str


class OutgoingPage(NamedTuple):
    """A page that has not been delivered yet."""

    submission_id: str
    addresses: tuple[str, ...]
    page: bytes


class WatchState:
    """The stored state of `assignment`. Every method raises UserError if the file is unusable."""

    def __init__(self, assignment: Assignment) -> None:
        course = assignment.course
        self._path = layout.ensure_state_directory(course) / f"{assignment.name}.watch.db"
        with self._open_transaction() as db:
            [stored_format] = db.execute("PRAGMA user_version").fetchone()
            if stored_format > _FORMAT:
                raise UserError(f"{self._path} is from a later version of the kit. Upgrade it.")
            if not stored_format:
                db.executescript(_SCHEMA)
        layout.grant_group_access(course, self._path)

    def load_answered_ids(self) -> set[str]:
        """Return the ids of the submissions whose page is saved or delivered."""
        with self._open_transaction() as db:
            return {row[0] for row in db.execute("SELECT submission FROM answered")}

    def load_collected_ids(self) -> set[str]:
        """Return the ids that `save_collected` was given."""
        with self._open_transaction() as db:
            return {row[0] for row in db.execute("SELECT submission FROM collected")}

    def save_collected(self, submission_id: str) -> None:
        """Record that the submission was offered to `submitted/`, so that it never is again."""
        with self._open_transaction() as db:
            db.execute("INSERT OR IGNORE INTO collected VALUES (?)", [submission_id])

    def load_tries(self, student_ids: Collection[str]) -> list[StoredTry]:
        """Return the tries that were charged to any of `student_ids`, oldest first."""
        query = (
            "SELECT * FROM try WHERE id IN (SELECT try FROM try_student "
            "WHERE student IN (SELECT value FROM json_each(?))) ORDER BY id"
        )
        with self._open_transaction() as db:
            return [StoredTry(*row) for row in db.execute(query, [json.dumps(list(student_ids))])]

    def save_answer(
        self,
        outgoing: OutgoingPage,
        used_try: StoredTry | None = None,
        charged_ids: Collection[str] = (),
    ) -> None:
        """Queue `outgoing` as its submission's answer, and charge `used_try` to `charged_ids`."""
        with self._open_transaction() as db:
            db.execute("INSERT OR IGNORE INTO answered VALUES (?)", [outgoing.submission_id])
            _insert_page(db, outgoing)
            if used_try:
                try_id = db.execute(
                    "REPLACE INTO try VALUES "
                    "(:id, :content_digest, :answers_digest, :grader_digest, :scores_html)",
                    vars(used_try),
                ).lastrowid
                db.executemany(
                    "INSERT OR IGNORE INTO try_student VALUES (?, ?)",
                    [(student_id, try_id) for student_id in charged_ids],
                )

    def save_interim_page(self, outgoing: OutgoingPage) -> None:
        """Queue `outgoing`, and leave its submission unanswered."""
        with self._open_transaction() as db:
            _insert_page(db, outgoing)

    def load_next_page(self) -> OutgoingPage | None:
        """Return the oldest of the queued pages with the fewest failed deliveries, if any."""
        query = "SELECT submission, addresses, page FROM outbox ORDER BY failure_count, rowid"
        with self._open_transaction() as db:
            row = db.execute(f"{query} LIMIT 1").fetchone()
        return OutgoingPage(row[0], tuple(json.loads(row[1])), row[2]) if row else None

    def remove_page(self, submission_id: str) -> None:
        with self._open_transaction() as db:
            db.execute("DELETE FROM outbox WHERE submission = ?", [submission_id])

    def count_failed_delivery(self, submission_id: str) -> None:
        """Move a page behind the others, so that one that always fails does not block them."""
        with self._open_transaction() as db:
            db.execute(
                "UPDATE outbox SET failure_count = failure_count + 1 WHERE submission = ?",
                [submission_id],
            )

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a new connection, and commit unless the block raises. No worker inherits it."""
        try:
            db = sqlite3.connect(self._path)
            try:
                with db:
                    yield db
            finally:
                db.close()
        except sqlite3.Error as error:
            raise UserError(
                f"{self._path}, the record of tries, cannot be used: {error}. Fix the cause or "
                "restore it from a backup. If you delete it, every submission is counted again."
            ) from error


def _insert_page(db: sqlite3.Connection, outgoing: OutgoingPage) -> None:
    if outgoing.addresses:
        db.execute(
            "REPLACE INTO outbox (submission, addresses, page) VALUES (?, ?, ?)",
            [outgoing.submission_id, json.dumps(outgoing.addresses), outgoing.page],
        )
