"""`export` and `grade` with no assignment."""

import shutil

import pytest

from tests.courses import IN_KERNEL_ANSWERS, IN_KERNEL_CELLS, SampleCourse
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    DOWNLOAD_NAMES,
    import_download,
    invoke_cli,
    make_sheet,
    store_scores,
)

pytestmark = pytest.mark.slow

CANVAS = """\
Student,ID,SIS Login ID,Section,HW (11),Lab (12),HW extra (13),Exam (14)
    Points Possible,,,,7.00,7.00,7.00,50.00
"A, Student",101,s_a,One,{},41
"B, Student",102,s_b,One,{},
"C, Student",103,s_c,One,{},
"""
BLANK = CANVAS.format(",,", ",,", ",,")


@pytest.fixture(scope="module")
def graded_root(tmp_path_factory):
    """In `hw-extra`, s_b needs review and s_c is missing. Nobody has submitted `exam`."""
    hw = SampleCourse.create(tmp_path_factory.mktemp("term"))
    extra, exam = SampleCourse(hw.root, "hw-extra"), SampleCourse(hw.root, "exam")
    extra.write_source(IN_KERNEL_CELLS)
    exam.write_source(IN_KERNEL_CELLS)
    import_download(hw, DOWNLOAD_NAMES["canvas"], BLANK)
    import_download(hw, DOWNLOAD_NAMES["canvas"][:2], assignment="hw-extra")
    store_scores(hw)
    store_scores(extra, why=1, s_b="review")
    return hw.root


@pytest.fixture
def term_course(graded_root, tmp_path):
    return SampleCourse(shutil.copytree(graded_root, tmp_path / "course"))


def fill_sheet(term_course, text, *options, exit_code=1):
    return invoke_cli(
        term_course,
        "export",
        "--roster",
        term_course.write_file("sheet.csv", text),
        *options,
        exit_code=exit_code,
    )


def test_term_table_has_column_per_assignment(term_course):
    term_course.write_file("allowances.csv", "student,assignment,excused\ns_a,hw,yes\n")
    result = invoke_cli(term_course, "export", exit_code=1)
    header, a, b, c = result.stdout.splitlines()
    assert header == "student_id,name,hw,hw-extra,total,max_total,slip_days_used,notes"
    assert a.startswith("s_a,Student A,EX,6,6,7,0,hw: Excused")
    assert b.startswith("s_b,Student B,7,,,14,0,") and "hw-extra: review." in b
    assert c == "s_c,Student C,7,,7,14,0,hw-extra: missing."
    assert result.stderr.startswith("hw-extra: s_b: review")


def test_every_matching_column_is_filled(term_course):
    term_course.write_file("allowances.csv", "student,assignment,excused\ns_c,hw-extra,yes\n")
    result = fill_sheet(term_course, CANVAS.format("N/A,,", ",,3", ",,"))
    assert result.stdout == CANVAS.format("N/A,,6", "7,,3", "7,,EX")
    assert "hw: Left out s_a: the sheet says N/A" in result.stderr
    assert "hw-extra: Left out s_b: review" in result.stderr


def test_unmatched_column_requires_option(term_course):
    renamed = BLANK.replace("HW (11)", "Week 1 (11)")
    result = fill_sheet(term_course, renamed)
    assert "Left out hw: no unique column" in result.stderr and ",One,,,6,41" in result.stdout
    assert ",One,7,,6,41" in fill_sheet(term_course, renamed, "--column", "hw=Week 1").stdout
    assert (
        "ASSIGNMENT=TITLE"
        in fill_sheet(term_course, renamed, "--column", "Week 1", exit_code=2).stderr
    )
    assert "'Lab (12)'" in fill_sheet(term_course, BLANK.replace("HW", "Week"), exit_code=2).stderr


def test_single_assignment_options_are_rejected(term_course):
    assert "Name it" in fill_sheet(term_course, make_sheet("moodle"), exit_code=2).stderr
    assert (
        "Name it"
        in invoke_cli(term_course, "export", "--feedback", "pages.zip", exit_code=2).stderr
    )


def test_late_penalty_warns_of_canvas_late_policy(term_course):
    term_course.write_config(DEADLINE_CONFIG)
    term_course.write_file("submitted/s_b/hw/timestamp.txt", "2027-03-06 10:00")
    store_scores(term_course)
    result = fill_sheet(term_course, BLANK)
    assert ",s_b,One,6.3," in result.stdout and "for s_b. If the course has a late" in result.stderr


def test_grade_skips_unchanged_and_continues_after_invalid_assignment(course):
    broken, unused = (SampleCourse(course.root, "broken"), SampleCourse(course.root, "unused"))
    broken.write_source(IN_KERNEL_CELLS)
    unused.write_source(IN_KERNEL_CELLS)
    assert "There are no submissions" in invoke_cli(course, "grade", exit_code=2).stderr
    broken.submit(s1=IN_KERNEL_ANSWERS)
    course.submit(s1=IN_KERNEL_ANSWERS)
    course.write_file("source/broken/broken.ipynb", "{")
    result = invoke_cli(course, "grade", exit_code=2)
    assert "Error: broken:" in result.stderr and "hw: 1 graded. Ran 1" in result.stdout
    shutil.rmtree(course.root / "submitted/s1/broken")
    again = invoke_cli(course, "grade").stdout
    assert "hw: 1 graded. Ran 0, 1 unchanged" in again and "unused" not in again
