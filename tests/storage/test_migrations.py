"""A course that an earlier release stored opens with nothing lost, after one safe migration.

`formats/1/` is a course that release 0.1.0 imported, graded and exported, with manual grades: its
files, its gradebook as SQL, and two exports. `formats/2/` to `formats/4/` hold the gradebook and
the export after the code of that format graded the same course. Formats 3 and 4 also have a
rubric and a group. Never regenerate any of them.
"""

import csv
import json
import multiprocessing
import os
import signal
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from autograder.cache.fingerprint import compute_fingerprint
from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades import manual_grades
from autograder.grades.student_grades import compute_grades
from autograder.model.manual_grades import CellAddress
from autograder.reporting.messages import formatting
from autograder.storage import database, records
from autograder.storage.database import Gradebook, open_read_only
from autograder.storage.schema import KIT_METADATA, LMS_TIMESTAMP, RECORD, RECORD_FORMAT
from tests.batch.fixtures import grade_class, invoke_cli
from tests.courses import GRADER_SIDE_ANSWERS, SampleCourse, make_written_cell

FORMATS = Path(__file__).with_name("formats")
COMMENTS = {("hw", "total"): "Square them.", ("hw", "why"): "Nearly.", ("hw", "tidy"): "Neat."}
#: The tables that only people change, or that a migration must leave as they are.
PRESERVED_TABLES = (
    *("grade", "comment", "student", "assignment", "submitted_assignment", "submitted_notebook"),
    *(f"autograder_{name}" for name in ("retired", "deadline", "rubric", "ticks", "group")),
)
MANUAL_SCORES = {
    ("s_a", "why"): 1.5,
    ("s_a", "tidy"): 1,
    ("s_b", "why"): 2,
    ("s_b", "tidy"): 0.5,
    ("s_d", "length-hidden"): 1,
    ("s_f", "total-hidden"): 4,
    ("s_f", "length-hidden"): 3,
    ("s_f", "facts-hidden"): 2,
    ("s_f", "why"): 1,
    ("s_f", "tidy"): 1,
}


def restore_course(tmp_path, format_number):
    course = SampleCourse(tmp_path / "course")
    for path, text in json.loads((FORMATS / "1/files.json").read_text()).items():
        course.write_file(path, text)
    script = (FORMATS / f"{format_number}/gradebook.sql").read_text()
    with closing(sqlite3.connect(course.root / "gradebook.db")) as db:
        db.executescript(script)
    return course


def query(course, statement):
    with closing(sqlite3.connect(course.root / "gradebook.db")) as db, db:
        return db.execute(statement).fetchall()


def dump_tables(path):
    """Return the rows of each table of the SQLite file at `path`."""
    with closing(sqlite3.connect(path)) as db:
        names = db.execute("select name from sqlite_master where type = 'table'").fetchall()
        return {name: db.execute(f"select * from {name}").fetchall() for (name,) in names}


def list_formats(course):
    return [number for (number,) in query(course, "select distinct format from autograder_record")]


def list_backups(course):
    return list(course.root.glob(".autograder/backups/*.db"))


def parse_export(text):
    """Return the rows of an export without its notes, whose wording changes between releases."""
    return [row | {"notes": bool(row["notes"])} for row in csv.DictReader(text.splitlines())]


def assert_nothing_lost(course, format_number):
    """Every score, comment, extension and name is present, and no manual grade is flagged."""
    exported = invoke_cli(course, "export", "hw", exit_code=1).stdout
    expected = (FORMATS / f"{format_number}/export.csv").read_text()
    assert parse_export(exported) == parse_export(expected)
    grades = {grade.student_id: grade for grade in compute_grades(course.assignment)}
    manual_scores = {
        (student_id, cell_grade.cell.name): cell_grade.manual_score
        for student_id, grade in grades.items()
        for cell_grade in grade.cell_grades
        if cell_grade.manual_score is not None and student_id != "s_g"
    }
    assert manual_scores == MANUAL_SCORES
    assert not query(course, "select 1 from grade where manual_score >= 0 and needs_manual_grade")
    assert grades["s_a"].comments == COMMENTS
    assert [grades[key].name for key in ("s_a", "s_g")] == ["Student A", "Student G"]
    messages = {
        cell_grade.cell.name: formatting.format_diagnostics(cell_grade.diagnostics)
        for cell_grade in grades["s_a"].cell_grades
    }
    assert messages["total-hidden"] == "The values are added without being squared."
    assert messages["facts-hidden"] == "`negative`: A root is never negative."
    assert messages["length-hidden"]
    with course.open_gradebook() as gradebook:
        extensions = [gradebook.find_submission("hw", key).extension for key in ("s_c", "s_d")]
    assert extensions == [timedelta(days=2), timedelta(days=5)]
    with open_read_only(course.assignment.course) as db:
        timestamps = db.execute(LMS_TIMESTAMP.select().order_by("student")).all()
        rubric = manual_grades.load_rubric(db, CellAddress("hw", "hw", "why"))
        selections = manual_grades.load_rubric_selections(db, "hw")
    assert len(timestamps) == 5
    assert timestamps[1][2:4] == ("2027-03-06T09:00:00", "2027-03-06T14:00:00")
    if format_number >= 3:
        assert [item.description for item in rubric.items] == ["Mentions signs", "Gives an example"]
        assert [selection.selected_ids for selection in selections.values()] == [("i1",)]
        assert grades["s_g"].owner_id == "s_a"


@pytest.mark.slow
@pytest.mark.parametrize("format_number", range(1, RECORD_FORMAT))
def test_course_is_migrated_once_after_a_backup(tmp_path, format_number):
    course = restore_course(tmp_path, format_number)
    path = course.root / "gradebook.db"
    before = dump_tables(path)
    with open_read_only(course.assignment.course):
        after = dump_tables(path)
    for name in PRESERVED_TABLES:
        assert after[name] == before.get(name, []), name
    assert {name for name in after if name.startswith("autograder_")} == set(KIT_METADATA.tables)
    assert list_formats(course) == [RECORD_FORMAT]
    assert_nothing_lost(course, format_number)
    assert list(map(dump_tables, list_backups(course))) == [before]


@pytest.mark.slow
@pytest.mark.parametrize("format_number", range(1, RECORD_FORMAT))
def test_regrade_after_the_migration_changes_no_score(tmp_path, format_number, shared_launchers):
    course = restore_course(tmp_path, format_number)
    graded = grade_class(course).graded
    assert len(graded) == 6
    assert all(change.before == change.after for change in graded.values())
    assert_nothing_lost(course, format_number)


@pytest.mark.slow
def test_format_1_course_gives_its_sheet_report_and_feedback(tmp_path):
    course = restore_course(tmp_path, 1)
    sheet = invoke_cli(course, "export", "hw", "--roster", "roster.csv", exit_code=1).stdout
    assert sheet.splitlines() == (FORMATS / "1/sheet.csv").read_text().splitlines()
    report = Path(invoke_cli(course, "report", "hw").stdout.strip()).read_text()
    assert "<b>1. Squares</b><br>The values are added without being squared." in report
    for text in ("without being squared", "costs you only once", "Square them.", "map</span>"):
        assert text in course.read_feedback("s_a")
    assert "hw.ipynb is a PDF file" in course.read_feedback("s_e")


@pytest.mark.slow
def test_format_1_flags_a_changed_answer_and_restores_archived_grades(tmp_path, shared_launchers):
    course = restore_course(tmp_path, 1)
    source = json.loads((course.root / "source/hw/hw.ipynb").read_text())
    course.write_source([*source["cells"], make_written_cell("extra", 1, "Back.")])
    course.submit(s_b=GRADER_SIDE_ANSWERS | {"why": "Second thoughts."})
    first, second, *_ = grade_class(course, "s_a", "s_b").grades
    assert first.manual_score == 3
    assert first.comments == COMMENTS | {("hw", "extra"): "Kept aside."}
    flagged = query(
        course,
        "select name from grade join base_cell on base_cell.id = cell_id"
        " where manual_score >= 0 and needs_manual_grade and name != 'tidy' order by name",
    )
    assert flagged == [("extra",), ("why",)]
    assert "3. Why squares?" in formatting.format_submission_diagnostics(second.diagnostics)


@pytest.mark.slow
def test_format_1_keeps_the_digest_of_a_removed_question(tmp_path, shared_launchers):
    course = restore_course(tmp_path, 1)
    cells = json.loads((course.root / "source/hw/hw.ipynb").read_text())["cells"]
    course.write_source(
        [cell for cell in cells if cell["metadata"].get("nbgrader", {}).get("grade_id") != "why"]
    )
    with Gradebook(course.assignment.course):
        assert list_formats(course) == [RECORD_FORMAT]
    course.write_source(cells)
    course.submit(s_b=GRADER_SIDE_ANSWERS | {"why": "Second thoughts."})
    first, second, *_ = grade_class(course, "s_a", "s_b").grades
    assert not first.review_questions
    assert "why" in [question.name for question in second.review_questions]


def migrate_until_killed(course, statement_prefix):
    """Open the gradebook, and die by SIGKILL after the first statement that has this prefix."""

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def kill(connection, cursor, statement, *_):
        # With this cache, SQLite writes uncommitted pages to the file, as in a large migration.
        connection.connection.driver_connection.execute("PRAGMA cache_size = 1")
        if statement.strip().startswith(statement_prefix):
            os.kill(os.getpid(), signal.SIGKILL)

    Gradebook(course)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize(
    ("format_number", "statement_prefix"),
    [(1, "CREATE TABLE"), (4, "DROP TABLE"), (1, "UPDATE"), (4, "UPDATE")],
)
def test_killed_migration_loses_nothing(tmp_path, format_number, statement_prefix):
    course = restore_course(tmp_path, format_number)
    path = course.root / "gradebook.db"
    before = dump_tables(path)
    process = multiprocessing.get_context("fork").Process(
        target=migrate_until_killed, args=(course.assignment.course, statement_prefix)
    )
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert path.with_name("gradebook.db-journal").exists()
    assert dump_tables(path) == before
    assert_nothing_lost(course, format_number)


def test_unchanged_source_keeps_a_matching_fingerprint(tmp_path, monkeypatch):
    course = restore_course(tmp_path, 4)
    # This differs from `format1_digest` where a notebook only mentions a reference file's name.
    monkeypatch.setattr(Assignment, "digest", "another digest")
    with open_read_only(course.assignment.course) as db:
        [stored] = records.load_results(db, course.assignment, ["s_a"])
    assert stored.cache_key.fingerprint.source == compute_fingerprint(course.assignment).source


def test_failed_backup_stops_the_migration(tmp_path):
    course = restore_course(tmp_path, 4)
    course.write_file(".autograder/backups", "a file in place of the directory")
    with pytest.raises(UserError, match=r"backup in .* failed"):
        Gradebook(course.assignment.course)
    assert list_formats(course) == [4]


def test_format_1_records_wait_for_a_source_that_cannot_be_loaded(tmp_path):
    course = restore_course(tmp_path, 1)
    source = (course.root / "source/hw/hw.ipynb").read_text()
    course.write_file("source/hw/hw.ipynb", "{")
    for _ in range(2):
        with Gradebook(course.assignment.course):
            assert (list_formats(course), len(list_backups(course))) == ([1], 1)
    course.write_file("source/hw/hw.ipynb", source)
    assert compute_grades(course.assignment)[0].total == 7.5
    assert list_formats(course) == [RECORD_FORMAT]


def test_read_only_gradebook_is_migrated_in_memory(tmp_path, monkeypatch):
    course = restore_course(tmp_path, 4)
    before = dump_tables(course.root / "gradebook.db")
    monkeypatch.setattr(database, "_is_writable", lambda path: False)  # root can write to anything
    assert compute_grades(course.assignment)[0].total == 7.5
    assert dump_tables(course.root / "gradebook.db") == before
    assert not list_backups(course)


def test_reading_adds_nothing_to_a_course_that_the_kit_has_not_written_to(in_kernel_course):
    path, course = in_kernel_course.root / "gradebook.db", in_kernel_course.assignment.course
    with open_read_only(course) as db:
        assert not db.execute(RECORD.select()).all()
    assert not path.exists()
    with closing(sqlite3.connect(path)) as db:
        db.executescript((FORMATS / "1/gradebook.sql").read_text())
        for name in ("arrival", "deadline", "record", "retired"):
            db.execute(f"drop table autograder_{name}")
    before = path.read_bytes()
    with open_read_only(course) as db:
        assert not db.execute(RECORD.select()).all()
        assert db.scalar(sa.text("select count(*) from student")) == 7
    assert path.read_bytes() == before


def test_later_format_is_refused(tmp_path):
    course = restore_course(tmp_path, 4)
    query(course, "update autograder_record set format = 99 where student = 's_a'")
    assert "Upgrade the kit" in invoke_cli(course, "export", "hw", exit_code=2).stderr
    assert sorted(list_formats(course)) == [4, 99]
