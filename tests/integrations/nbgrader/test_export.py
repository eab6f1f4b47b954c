"""`nbgrader export` gives the scores that `autograder export` gives."""

import contextlib
import csv

import pytest
from nbgrader.apps import ExportApp

from tests.integrations.lms.helpers import DEADLINE_CONFIG, invoke_cli, store_scores

pytestmark = pytest.mark.slow


def export_rows(course, *options):
    """Run `nbgrader export` in this process, and return the rows that it writes."""
    with contextlib.chdir(course.root):
        app = ExportApp()
        app.initialize(["--to", "out.csv", *options])
        app.start()
    with (course.root / "out.csv").open() as file:
        return list(csv.DictReader(file))


def test_export_omits_scores_in_review_and_gives_members_group_score(course):
    course.write_config(DEADLINE_CONFIG)
    roster = 'id,last_name,team\ns1,"A, Jr",Red\ns2,=B,Red\ns3,C,\ns4,D,\ns5,E,\n'
    invoke_cli(
        course,
        "import",
        "hw",
        "--roster",
        course.write_file("teams.csv", roster),
        "--groups",
        "team",
    )
    for student_id in ("s1", "s3"):
        course.write_file(f"submitted/{student_id}/hw/timestamp.txt", "2027-03-06 10:00:00 UTC")
    store_scores(course, s3="review")
    course.write_file("allowances.csv", "student,assignment,excused\ns5,hw,yes\n")
    with course.open_gradebook() as gradebook:
        gradebook.add_assignment("archived")

    columns = ("assignment", "last_name", "raw_score", "late_submission_penalty", "score")
    rows = sorted(export_rows(course), key=lambda row: row["student_id"])
    assert [tuple(row[column] for column in columns) for row in rows if row["duedate"]] == [
        ("hw", "A, Jr", "7.0", "0.7", "6.3"),
        ("hw", "'=B", "7.0", "0.7", "6.3"),
        ("hw", "C", "", "", ""),
        ("hw", "D", "0.0", "0.0", "0.0"),
        ("hw", "E", "", "", ""),
    ]
    assert [row["score"] for row in rows if row["assignment"] == "archived"] == ["0.0"] * 5

    [row] = export_rows(course, "--student", "s1", "--assignment", "hw")
    stock_exporter = "--exporter=nbgrader.plugins.CsvExportPlugin"
    with course.open_gradebook() as gradebook:  # nbgrader's exporter does not quote commas
        gradebook.update_or_create_student("s1", last_name="A")
    assert export_rows(course, stock_exporter, "--student", "s1", "--assignment", "hw") == [
        row | {"last_name": "A"}
    ]
