"""The state that `import` stores. `format-1/` is version 0.1.0's for the Moodle sample class."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from autograder.grades.deadlines import lms_timestamps
from autograder.grades.deadlines.lateness import count_as_late
from autograder.grades.deadlines.lms_timestamps import LmsTimestamp
from autograder.storage.database import Gradebook
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    DOWNLOAD_NAMES,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    read_submitted,
    store_scores,
)

FORMAT_1 = Path(__file__).with_name("format-1")
MANIFEST_PATH = ".autograder/imports/hw/receipts.json"
SHEET = make_sheet("moodle")
TIMES = {
    "s_a": LmsTimestamp(datetime(2027, 3, 5, 16), datetime(2027, 3, 5, 21), is_late=False),
    "s_b": LmsTimestamp(datetime(2027, 3, 6, 9), datetime(2027, 3, 6, 14), is_late=True),
    "s_c": LmsTimestamp(datetime(2027, 3, 5, 16, 30), datetime(2027, 3, 5, 21, 30), is_late=False),
}


@pytest.fixture
def format_1_course(course):
    course.write_config(DEADLINE_CONFIG)
    course.write_file(".autograder/students.json", (FORMAT_1 / "students.json").read_bytes())
    course.write_file(MANIFEST_PATH, (FORMAT_1 / "receipts.json").read_bytes())
    for student_id, files in json.loads((FORMAT_1 / "submitted.json").read_text()).items():
        for name, text in files.items():
            course.write_file(f"submitted/{student_id}/hw/{name}", text)
    with closing(sqlite3.connect(course.root / "gradebook.db")) as db:
        db.executescript((FORMAT_1 / "gradebook.sql").read_text())
    return course


def load_timestamps(course):
    with Gradebook(course.assignment.course) as gradebook, gradebook.transaction() as db:
        return lms_timestamps.load_lms_timestamps(db, "hw")


def snapshot_files(course):
    paths = [*course.root.glob(".autograder/**/*.json"), *course.root.glob("submitted/**/*.*")]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


@pytest.mark.parametrize("roster", [SHEET, None])
def test_reimport_does_not_modify_format_1_files(format_1_course, roster):
    format_1_course.write_file("submitted/s_a/hw/hw.ipynb", "corrected")
    before = snapshot_files(format_1_course)
    assert "3 unchanged" in import_download(format_1_course, DOWNLOAD_NAMES["moodle"], roster)
    assert snapshot_files(format_1_course) == before
    assert load_timestamps(format_1_course) == TIMES


def test_export_uses_format_1_keys_and_times(format_1_course):
    store_scores(format_1_course)
    result = invoke_cli(
        format_1_course,
        "export",
        "hw",
        "--roster",
        format_1_course.write_file("sheet.csv", make_sheet("moodle")),
    )
    assert result.stdout == make_sheet("moodle", 7, 6.3, 7)
    other = format_1_course.write_file(
        "other.csv", make_sheet("moodle").replace("Participant 7", "Participant 8")
    )
    assert (
        "no row"
        in invoke_cli(format_1_course, "export", "hw", "--roster", other, exit_code=2).stderr
    )


@pytest.mark.parametrize("is_gradebook_lost", [False, True])
def test_change_upgrades_to_format_2_and_moves_times_to_gradebook(
    format_1_course, is_gradebook_lost
):
    if is_gradebook_lost:
        (format_1_course.root / "gradebook.db").unlink()
    before = json.loads((format_1_course.root / MANIFEST_PATH).read_text())["students"]
    import_download(format_1_course, ["Student D_74_assignsubmission_file/hw.ipynb"])
    after = json.loads((format_1_course.root / MANIFEST_PATH).read_text())
    assert after["format"] == 2
    for student_id, row in before.items():
        fields = ("key", "names", "digest", "prefix", "serial")
        assert after["students"][student_id] == {field: row[field] for field in fields}
    assert load_timestamps(format_1_course) == TIMES | {"s_d": LmsTimestamp(None, None, None)}


def test_count_as_late_survives_import_with_format_1_manifest(format_1_course):
    format_1_course.write_config(DEADLINE_CONFIG.replace("17:00", "15:00"))
    store_scores(format_1_course)
    count_as_late(format_1_course.assignment, "s_a")
    import_download(format_1_course, DOWNLOAD_NAMES["moodle"], SHEET)
    assert export_table(format_1_course)["s_a"]["total"] == "6.3"


def test_stored_time_rejects_older_attempt(course):
    earlier, later = (f"7-5 - Student A - Mar 5, 2027 {time}/hw.ipynb" for time in ("900", "1100"))
    import_download(course, [later])
    assert "a later attempt was imported before" in import_download(course, [earlier])
    assert read_submitted(course) == {"student_a_7": {"hw.ipynb": later}}


def test_reimport_restores_times_to_new_gradebook(course):
    course.write_config(DEADLINE_CONFIG)
    import_download(course, DOWNLOAD_NAMES["moodle"], SHEET)
    (course.root / "gradebook.db").unlink()
    assert "3 unchanged" in import_download(course, DOWNLOAD_NAMES["moodle"], SHEET)
    assert load_timestamps(course) == TIMES


def test_time_with_zone_can_be_reimported(course):
    with_zone = SHEET.replace("9:00 AM", "9:00 AM UTC")
    import_download(course, DOWNLOAD_NAMES["moodle"], with_zone)
    assert "3 unchanged" in import_download(course, DOWNLOAD_NAMES["moodle"], with_zone)


def test_time_with_zone_overrides_course_zone(course):
    course.write_config(DEADLINE_CONFIG)  # due at 22:00 UTC
    import_download(
        course,
        DOWNLOAD_NAMES["moodle"],
        SHEET.replace("6 March 2027, 9:00 AM", "5 March 2027, 21:30 UTC"),
    )
    store_scores(course)
    assert export_table(course)["s_b"]["total"] == "7"


@pytest.mark.parametrize(
    ("contents", "advice"),
    [
        ({"format": 3}, "Upgrade"),
        ({"format": 2, "students": {"s1": {}}}, "from a backup"),
        ({"format": 0, "students": {}}, "from a backup"),
    ],
)
def test_unreadable_manifest_stops_import(course, contents, advice):
    course.write_file(MANIFEST_PATH, contents)
    assert advice in import_download(course, ["s1.ipynb"], exit_code=2)
    assert not read_submitted(course)
