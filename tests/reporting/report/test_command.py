"""`autograder report` on a class that was really graded."""

from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from autograder.grades.deadlines.lms_timestamps import LmsTimestamp, save_lms_timestamps
from autograder.storage.database import Gradebook
from tests.courses import IN_KERNEL_ANSWERS, make_cell

pytestmark = pytest.mark.slow


def read_page_text(path):
    return " ".join(BeautifulSoup(path.read_bytes(), "html.parser").main.text.split())


def test_report_command_updates_report_and_feedback(in_kernel_course):
    first = in_kernel_course.fill_notebook(
        IN_KERNEL_ANSWERS | {"square": "def square(x):\n    return 9", "why": "It does."}
    )
    second = in_kernel_course.fill_notebook(IN_KERNEL_ANSWERS)
    for notebook in first, second:  # as if one file had been made from the other
        notebook["cells"].append(make_cell("") | {"id": "5be1c07a"})
    in_kernel_course.submit(s1=first, s2=second)
    assert "in common with s2" in in_kernel_course.grade(exit_code=None).stdout
    page = in_kernel_course.root / "feedback/s1/hw/hw.html"
    assert "2 / 7 so far" in read_page_text(page)

    in_kernel_course.set_manual_grade("s1", "why", 1.5, "Say why.")
    with Gradebook(in_kernel_course.assignment.course) as gradebook, gradebook.transaction() as db:
        save_lms_timestamps(db, "hw", {"s1": LmsTimestamp(None, None, is_late=True)})
    report = Path(in_kernel_course.run_cli("report", "hw").stdout.strip())

    assert "1 submission that the LMS marks as late" in read_page_text(report)
    assert "s1 and s2: the same cell id" in read_page_text(report)
    assert "to mark" not in read_page_text(report)
    for expected_text in ("3.5 / 7", "Say why.", "return 9", "assert square(3) == 9"):
        assert expected_text in read_page_text(page)
    for secret in ("7907", "62520649", "factor", "s2", "Worth a look"):
        assert secret not in read_page_text(page)
    row = in_kernel_course.export_grades()["s1"]
    assert (row["status"], row["total"]) == ("graded", "3.5")
    assert "in common with s2" in row["notes"]
