"""Open the gradebook, for writing or for reading, and migrate it first if that is needed.

Code that gets a connection from here can rely on every table of `schema` and on the current
record format. The exception is a format 1 record whose assignment cannot be loaded.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from nbgrader import api
from sqlalchemy.exc import SQLAlchemyError

from autograder.course.layout import Course, ensure_state_directory, grant_group_access
from autograder.errors import UserError
from autograder.logs import log
from autograder.storage.migrations import apply_migration, find_pending_migration
from autograder.storage.schema import KIT_METADATA


class Gradebook:
    """A course's gradebook, open for writing. Use it as a context manager.

    Opening it creates or migrates it in one transaction, so a process that is killed meanwhile
    changes nothing. Raises UserError if the database cannot be used or backed up.
    """

    def __init__(self, course: Course) -> None:
        self.course = course
        # A transaction that read first and locked later could overwrite what the formgrader saved.
        self.engine = _create_engine(course.coursedir.db_url, begin_statement="BEGIN IMMEDIATE")
        with self.transaction() as db:
            if pending := find_pending_migration(db, course):
                if pending.has_kit_tables:
                    _write_backup(db, course)
                apply_migration(db, pending)

    def __enter__(self) -> Gradebook:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Hold the write lock, and commit unless the block raises."""
        with _translate_errors(), self.engine.begin() as connection:
            yield connection


@contextmanager
def open_read_only(course: Course) -> Iterator[sa.Connection]:
    """Yield one consistent view of `course`'s gradebook. Changes to it are never committed.

    A gradebook of an earlier release is migrated first. An SQLite file that is missing, read-only
    or so far used only by nbgrader is left as it is, and a migrated copy in memory is yielded.
    """
    url = course.coursedir.db_url
    path = _find_sqlite_path(url)
    if path and not (path.is_file() and path.stat().st_size):
        with _connect("sqlite://") as db:
            api.Base.metadata.create_all(db)
            KIT_METADATA.create_all(db)
            yield db
        return
    with _connect(url) as db:
        pending = find_pending_migration(db, course)
        if pending is None:
            yield db
            return
        if path and not (pending.has_kit_tables and _is_writable(path)):
            with _connect("sqlite://") as copy:
                _get_sqlite_connection(db).backup(_get_sqlite_connection(copy))
                apply_migration(copy, pending)
                yield copy
            return
    with Gradebook(course), _connect(url) as db:
        yield db


def select_rows(db: sa.Connection, table: sa.Table, **values: object) -> Sequence[sa.Row[Any]]:
    """Return the rows of `table` whose columns equal `values`."""
    return db.execute(table.select().filter_by(**values)).all()


def _write_backup(db: sa.Connection, course: Course) -> None:
    """Copy the gradebook to `.autograder/backups/`, while `db` holds its write lock."""
    if db.dialect.name != "sqlite":
        log.warning("Migrating the %s gradebook. Only SQLite is backed up first.", db.dialect.name)
        return
    directory = ensure_state_directory(course) / "backups"
    partial_path = directory / "incomplete"
    try:
        directory.mkdir(exist_ok=True)
        partial_path.unlink(missing_ok=True)
        # SQLite cannot back up through the connection that is in a write transaction.
        url = course.coursedir.db_url
        with _connect(url) as source, closing(sqlite3.connect(partial_path)) as destination:
            _get_sqlite_connection(source).backup(destination)
        path = directory / f"gradebook-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.db"
        partial_path.replace(path)
    except (OSError, sqlite3.Error) as error:
        raise UserError(
            f"The gradebook needs a migration, but its backup in {directory} failed: {error}. "
            "It is unchanged. Free some space or fix the permissions, and run the command again."
        ) from error
    grant_group_access(course, directory)
    log.warning("Migrating the gradebook to this release. Its backup is %s.", path)


def _is_writable(path: Path) -> bool:
    """Return whether this user can write to the SQLite file at `path`, and to its journal."""
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def _find_sqlite_path(url: str) -> Path | None:
    """Return the file that `url` names, or None for a database server or an SQLite URI."""
    with _translate_errors():
        parsed = sa.make_url(url)
    is_plain_file = parsed.get_backend_name() == "sqlite" and "uri" not in parsed.query
    return Path(parsed.database or "") if is_plain_file else None


def _get_sqlite_connection(db: sa.Connection) -> sqlite3.Connection:
    connection = db.connection.driver_connection
    assert isinstance(connection, sqlite3.Connection)
    return connection


@contextmanager
def _connect(url: str) -> Iterator[sa.Connection]:
    """Yield a connection whose transaction is rolled back at the end."""
    engine = _create_engine(url, begin_statement="BEGIN")
    try:
        with _translate_errors(), engine.connect() as db:
            yield db
    finally:
        engine.dispose()


def _create_engine(url: str, begin_statement: str) -> sa.Engine:
    """Return an engine that starts each SQLite transaction with `begin_statement`.

    Python's SQLite driver would start one only at the first write, and never for DDL.
    """
    with _translate_errors():
        engine = sa.create_engine(url)
    if engine.dialect.name == "sqlite":
        sa.event.listen(engine, "connect", _configure_sqlite)
        sa.event.listen(engine, "begin", lambda db: db.exec_driver_sql(begin_statement))
    return engine


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None
    # Otherwise one damaged record would make every query that reads it fail.
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")
    connection.execute("PRAGMA busy_timeout = 120000")


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Raise a database error as a UserError."""
    try:
        yield
    except (SQLAlchemyError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        raise UserError(
            f"The gradebook cannot be used: {cause}. Grades saved so far are kept."
        ) from error
