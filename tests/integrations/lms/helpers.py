"""Downloads and grade sheets in each LMS's format, and helpers that run the commands in process."""

import contextlib
import csv
import io
import sqlite3
import warnings
import zipfile

from click.testing import CliRunner

from autograder.cli import main
from tests.builders import store_results

#: For Student A, B and C: where the LMS puts a notebook.
DOWNLOAD_NAMES = {
    "canvas": [
        "astudent_101_9001_hw.ipynb",
        "bstudent_LATE_102_9002_hw-1.ipynb",
        "cstudent_103_9003_hw.ipynb",
    ],
    "moodle": [
        "Student A_71_assignsubmission_file/hw.ipynb",
        "Student B_72_assignsubmission_file_/work/hw.ipynb",
        "Student C_73_assignsubmission_file_hw.ipynb",
    ],
    "blackboard": [
        "Home_work 1_s_a_attempt_2027-03-05-16-00-00_hw.ipynb",
        "Home_work 1_s_b_attempt_2027-03-06-09-00-00_hw.ipynb",
        "Home_work 1_s_c_attempt_2027-03-05-16-30-00_hw.ipynb",
    ],
    "brightspace": [
        "101-55 - Student A - Mar 5, 2027 400 PM/hw.ipynb",
        "102-55 - Student B - Mar 6, 2027 900 AM - hw.ipynb",
        "103-55 - Student C - Mar 5, 2027 1224 PM/hw.ipynb",
    ],
}
#: The same three and Student D, with placeholders for the first three grades.
SHEETS = {
    "canvas": """\
Student,ID,SIS User ID,SIS Login ID,Section,HW (11),Quiz (12),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,7.00,5.00,(read only)
"A, Student",101,0001,s_a,One,{},4.50,90
"B, Student",102,0002,s_b,One,{},EX,
"C, Student",103,0003,s_c,One,{},,
"D, Student",104,0004,s_d,One,,1.00,20
""",
    "moodle": """\
Identifier,Full name,Username,Email address,Status,Grade,Maximum Grade,Grade can be changed,\
Last modified (submission),Last modified (grade),Feedback comments
Participant 71,Student A,s_a,a@example.edu,Submitted,{},7.00,Yes,"Friday, 5 March 2027, 4:00 PM",-,
Participant 72,Student B,s_b,b@example.edu,Submitted - 16 hours late,{},7.00,Yes,\
"6 March 2027, 9:00 AM",-,
Participant 73,Student C,s_c,c@example.edu,Submitted,{},7.00,Yes,"5 March 2027, 4:30 PM",-,
Participant 74,Student D,s_d,d@example.edu,No submission,,7.00,Yes,-,-,
""",
    "blackboard": """\
"Last Name","First Name","Username","Student ID","Total [Total Pts: up to 7 Score] |10",\
"Homework 1 [Total Pts: 7 Score] |11"
"A","Student","s_a","0001","","{}"
"B","Student","s_b","0002","","{}"
"C","Student","s_c","0003","","{}"
"D","Student","s_d","0004","",""
""",
    "brightspace": """\
OrgDefinedId,Username,Last Name,First Name,HW Points Grade <Numeric MaxPoints:7 Weight:10>,\
End-of-Line Indicator
#0001,#s_a,A,Student,{},#
#0002,#s_b,B,Student,{},#
#0003,#s_c,C,Student,{},#
#0004,#s_d,D,Student,,#
""",
}
DEADLINE_CONFIG = """
c.Deadlines.timezone = "America/New_York"
c.Deadlines.due = {"hw": "2027-03-05 17:00"}
c.Deadlines.percent_per_day = 10
"""
_SET_MANUAL_SCORE = """
UPDATE grade SET manual_score = ?, needs_manual_grade = 0
WHERE cell_id IN (SELECT id FROM base_cell WHERE name = 'why') AND notebook_id IN (
    SELECT notebook.id FROM submitted_notebook AS notebook
    JOIN submitted_assignment AS submission ON submission.id = notebook.assignment_id
    JOIN assignment ON assignment.id = submission.assignment_id
    WHERE assignment.name = ? AND submission.student_id = ?
)
"""


def make_sheet(lms, *grades):
    return SHEETS[lms].format(*(grades or ("", "", "")))


def invoke_cli(course, *arguments, exit_code=0):
    with contextlib.chdir(course.root):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert exit_code in (None, result.exit_code), result.output
    return result


def write_download_zip(course, files):
    """Zip `files`: a mapping of names to contents, or names whose contents are the names."""
    path = course.root / "download.zip"
    pairs = files.items() if isinstance(files, dict) else [(name, name) for name in files]
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        warnings.catch_warnings(action="ignore"),
    ):
        for name, contents in pairs:
            archive.writestr(name, contents)
    return path


def import_download(course, files, roster=None, exit_code=0, assignment="hw"):
    """Import a zip of `files`, with the CSV text `roster` if given, and return the output."""
    roster_options = ["--roster", course.write_file("roster.csv", roster)] if roster else []
    return invoke_cli(
        course,
        "import",
        assignment,
        write_download_zip(course, files),
        *roster_options,
        exit_code=exit_code,
    ).output


def read_submitted(course, assignment="hw"):
    """Return the text of each file in `submitted/`, by student id and path."""
    return {
        directory.parent.name: {
            path.relative_to(directory).as_posix(): path.read_text()
            for path in directory.rglob("*")
            if path.is_file()
        }
        for directory in course.root.glob(f"submitted/*/{assignment}")
    }


def store_scores(course, why=2.0, **statuses):
    """Store 5 automatic points, and the manual score `why`, for each submission. No kernel runs.

    A student whose id is in `statuses` gets that status, and no manual score.
    """
    store_results(course, statuses=statuses)
    student_ids = course.assignment.course.list_students(course.name)
    rows = [(why, course.name, item) for item in student_ids if item not in statuses]
    if why is not None:  # nbgrader's API is many times slower
        with contextlib.closing(sqlite3.connect(course.root / "gradebook.db")) as db, db:
            db.executemany(_SET_MANUAL_SCORE, rows)


def export_table(course, *options):
    """Return the rows of the default export, by student id."""
    text = invoke_cli(course, "export", course.name, *options, exit_code=None).stdout
    return {row["student_id"]: row for row in csv.DictReader(io.StringIO(text))}
