"""A running desk follows changes to the course without a restart."""

import pytest

from autograder.desk.workspace import Workspace
from autograder.grades.student_grades import compute_grades
from autograder.model.result import SubmissionStatus
from tests.courses import GRADER_SIDE_CELLS, REFERENCE

pytestmark = pytest.mark.slow


def test_a_changed_data_file_of_the_reference_needs_no_restart(grader_side_course):
    grader_side_course.write_source([*GRADER_SIDE_CELLS[:2], *GRADER_SIDE_CELLS[10:13]])
    read_statement = "\nSIZE = int(open(__file__.replace('sums.py', 'size.txt')).read())"
    grader_side_course.write_file("solutions/reference/sums.py", REFERENCE + read_statement)
    grader_side_course.write_file("solutions/reference/size.txt", "1")
    grader_side_course.submit(s1={})
    workspace = Workspace(grader_side_course.root)

    def get_status():
        return compute_grades(workspace.get_assignment("hw").assignment)[0].status

    grader_side_course.grade()
    assert get_status() is SubmissionStatus.GRADED
    grader_side_course.write_file("solutions/reference/size.txt", "2")
    assert get_status() is SubmissionStatus.REVIEW
    grader_side_course.grade()
    assert get_status() is SubmissionStatus.GRADED
