import json
import zipfile

import nbformat
import pytest

from autograder.grades.student_grades import compute_grades
from autograder.integrations.lms.feedback_zip import write_feedback_zip
from tests.courses import IN_KERNEL_ANSWERS
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    DOWNLOAD_NAMES,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    store_scores,
)

pytestmark = pytest.mark.slow


def fill_sheet(course, text, *options, exit_code=0):
    return invoke_cli(
        course,
        "export",
        "hw",
        "--roster",
        course.write_file("sheet.csv", text),
        *options,
        exit_code=exit_code,
    )


@pytest.fixture
def canvas_course(course):
    import_download(course, DOWNLOAD_NAMES["canvas"], make_sheet("canvas"))
    return course


def test_canvas_download_is_graded_and_exported_with_feedback(course):
    course.write_config(DEADLINE_CONFIG)
    notebook = json.dumps(course.fill_notebook(IN_KERNEL_ANSWERS | {"why": "The factor grows."}))
    files = dict(zip(DOWNLOAD_NAMES["canvas"], [notebook, notebook, "<html>"], strict=True))
    import_download(course, files, make_sheet("canvas"))
    course.grade(exit_code=1)
    course.set_manual_grade("s_a", "why", 1.5)
    course.set_manual_grade("s_b", "why", 0)
    options = "--format", "canvas", "--feedback", "pages.zip"
    result = fill_sheet(course, make_sheet("canvas"), *options, exit_code=1)
    assert result.stdout == make_sheet("canvas", "6.5", "5", "")
    assert "s_c: review" in result.stderr and "s_b is marked late" in result.stderr
    with zipfile.ZipFile(course.root / "pages.zip") as pages:
        assert len(pages.namelist()) == 2
        page = pages.read("astudent_101_9001_hw-feedback.ipynb").decode()
    html = nbformat.reads(page, as_version=4).cells[1].outputs[0].data["text/html"]
    assert html.replace('<dt style="clear: both">', "<dt>") == course.read_feedback("s_a")


@pytest.mark.parametrize(
    ("lms", "page_name"),
    [
        ("moodle", "Student A_71_assignsubmission_file_hw-feedback.html"),
        ("blackboard", "Home_work 1_s_a_attempt_2027-03-05-16-00-00_hw-feedback.html"),
        ("brightspace", "101-55 - Student A - Mar 5, 2027 400 PM/hw-feedback.html"),
    ],
)
def test_late_penalty_is_posted_and_feedback_is_named_for_the_lms(course, lms, page_name):
    course.write_config(DEADLINE_CONFIG)
    import_download(course, DOWNLOAD_NAMES[lms], make_sheet(lms))
    store_scores(course, why=0, s_c="review")
    result = fill_sheet(course, make_sheet(lms), "--format", lms, exit_code=1)
    assert result.stdout == make_sheet(lms, "5", "4.5", "")
    assert "s_c: review" in result.stderr and "marked late" not in result.stderr
    for student_id in ("s_a", "s_b", "s_c"):
        course.write_file(f"feedback/{student_id}/hw/hw.html", student_id)
    write_feedback_zip(course.assignment, compute_grades(course.assignment), course.root / "a.zip")
    with zipfile.ZipFile(course.root / "a.zip") as pages:
        assert len(pages.namelist()) == 2 and pages.read(page_name) == b"s_a"


def test_only_final_totals_are_posted(canvas_course):
    store_scores(canvas_course, why=None, s_b="error")
    canvas_course.set_manual_grade("s_c", "why", 1)
    result = fill_sheet(canvas_course, make_sheet("canvas", "", "3.00", ""), exit_code=1)
    assert result.stdout == make_sheet("canvas", "", "3.00", "6")
    assert "s_a: no mark yet for why" in result.stderr and "s_b: error" in result.stderr
    assert fill_sheet(
        canvas_course, make_sheet("canvas"), "--auto-only", exit_code=1
    ).stdout == make_sheet("canvas", 5, "", 5)


def test_excused_cell_is_kept(canvas_course):
    store_scores(canvas_course)
    assert fill_sheet(canvas_course, make_sheet("canvas", "EX", "1", "")).stdout == make_sheet(
        "canvas", "EX", 7, 7
    )


def test_different_maximum_requires_scale_option(canvas_course):
    store_scores(canvas_course, why=0.25)
    other = make_sheet("canvas").replace("7.00", "100.00")
    assert "--scale" in fill_sheet(canvas_course, other, exit_code=2).stderr
    assert ",One,75,4.50" in fill_sheet(canvas_course, other, "--scale").stdout
    assert ",One,5.25,4.50" in fill_sheet(canvas_course, other, "--no-scale").stdout


def test_unmatched_column_requires_option(canvas_course):
    store_scores(canvas_course)
    other = make_sheet("canvas").replace("HW (11)", "Lab (11)")
    assert "'Lab (11)', 'Quiz (12)'" in fill_sheet(canvas_course, other, exit_code=2).stderr
    assert ",One,7,4.50" in fill_sheet(canvas_course, other, "--column", "lab").stdout
    assert (
        "from Canvas" in fill_sheet(canvas_course, other, "--format", "moodle", exit_code=2).stderr
    )


def test_name_is_escaped_as_text(canvas_course):
    store_scores(canvas_course)
    result = fill_sheet(canvas_course, make_sheet("canvas").replace('"A, Student"', '"=1+1,""A"""'))
    assert '"\'=1+1,""A""",101,0001,s_a,One,7,' in result.stdout


def test_utf16_sheet_is_written_as_utf16(course):
    import_download(course, DOWNLOAD_NAMES["blackboard"], make_sheet("blackboard"))
    store_scores(course)

    def encode_as_blackboard(text):
        return text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16")

    fill_sheet(course, encode_as_blackboard(make_sheet("blackboard")), "--output", "out.xls")
    assert (course.root / "out.xls").read_bytes() == encode_as_blackboard(
        make_sheet("blackboard", 7, 7, 7)
    )


def test_german_worksheet_is_filled_only_for_its_assignment(course):
    german = (
        "ID;Vollständiger Name;E-Mail-Adresse;Status;Bewertung;Bestwertung;Änderbar;Abgabe;Datum\n"
        "Teilnehmer/in71;Student A;a@example.edu;Abgegeben;{};7,00;Ja;5. März 2027, 16:00;-\n"
    )
    import_download(course, DOWNLOAD_NAMES["moodle"][:1], german.format(""))
    store_scores(course, why=1.5)
    assert fill_sheet(course, german.format("")).stdout == german.format("6,5")
    assert (
        "no row"
        in fill_sheet(course, german.format("").replace("in71", "in81"), exit_code=2).stderr
    )


def test_default_table_columns_and_rows(canvas_course):
    store_scores(canvas_course, why=None, s_b="review")
    canvas_course.set_manual_grade("s_c", "why", 1.5)
    lines = invoke_cli(canvas_course, "export", "hw", exit_code=1).stdout.splitlines()
    assert lines[0] == (
        "student_id,status,auto_score,manual_score,late_penalty,total,max_total,notes,"
        "double-test,square-test,why"
    )
    assert lines[1] == "s_a,graded,5,0,0,5,7,The total is not final: no mark yet for why.,2,3,"
    assert lines[2].startswith("s_b,review,,,,,7,") and lines[2].endswith(",,,")
    assert lines[3:] == ["s_c,graded,5,1.5,0,6.5,7,,2,3,1.5", "s_d,missing,,,,,7,,,,"]
    listed = export_table(
        canvas_course, "--roster", canvas_course.write_file("list.csv", "id\ns_a\n=2+2\n")
    )
    assert listed["'=2+2"]["status"] == "missing" and len(listed) == 5
