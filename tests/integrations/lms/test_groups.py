"""A group is graded once, and each member receives the grade and the feedback."""

import json
import zipfile

import pytest

from autograder.grades.student_grades import compute_grades
from tests.courses import IN_KERNEL_ANSWERS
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

pytestmark = pytest.mark.slow

TEAMS = "id,Team\ns_a,Red 1\ns_b,red1\ns_c,\ns_d,Red 1\n"
#: Participant 73 is Student C, and 73 is the number of the others' group as well.
MOODLE = """\
Identifier,Full name,Username,Status,Group,Grade,Maximum Grade,Grade can be changed,\
Last modified (submission),Last modified (grade)
Participant 71,Student A,s_a,Submitted - 16 hours late,R&D,{},7.00,Yes,6 March 2027 9:00,-
Participant 72,Student B,s_b,Submitted - 16 hours late,R&D,{},7.00,Yes,6 March 2027 9:00,-
Participant 73,Student C,s_c,No submission,Other,,7.00,Yes,-,-
"""


def import_groups(course, teams=TEAMS, exit_code=0):
    roster = course.write_file("teams.csv", teams)
    return invoke_cli(
        course, "import", "hw", "--roster", roster, "--groups", "team", exit_code=exit_code
    ).output


def write_submission(course, student_id, text, time=None):
    course.write_file(f"submitted/{student_id}/hw/{student_id}.ipynb", text)
    if time:
        course.write_file(f"submitted/{student_id}/hw/timestamp.txt", f"2027-03-{time}:00:00 UTC")


def get_owners(course):
    return {grade.student_id: grade.owner_id for grade in compute_grades(course.assignment)}


def test_moodle_group_is_graded_once_and_posted_to_each_member(course):
    course.write_config(DEADLINE_CONFIG)
    notebook_json = json.dumps(
        course.fill_notebook(IN_KERNEL_ANSWERS | {"why": "The factor grows."})
    )
    output = import_download(
        course, {"RD_73_assignsubmission_file/hw.ipynb": notebook_json}, MOODLE.format("", "")
    )
    assert "Groups: 1, of 2" in output and read_submitted(course).keys() == {"s_a", "s_b"}
    graded = invoke_cli(course, "grade", "--student", "s_b").stdout
    assert "Ran 1, 0 unchanged" in graded and "1 written answers" in graded
    assert [path.name for path in course.root.glob("autograded/*")] == ["s_a"]

    course.set_manual_grade("s_a", "why", 1, "Nearly there.")
    result = invoke_cli(course, "export", "hw", "--roster", "roster.csv", "--feedback", "pages.zip")
    assert result.stdout == MOODLE.format(5.4, 5.4)
    with zipfile.ZipFile(course.root / "pages.zip") as pages:
        assert pages.namelist() == [
            "RD_73_assignsubmission_file_hw-feedback.html",
            "s_b/hw-feedback.html",
        ]
    assert "Nearly there." in course.read_feedback("s_b") and "s_a, s_b" in course.read_feedback(
        "s_b"
    )


def test_group_column_in_unknown_language_requires_option(course):
    course.write_config(DEADLINE_CONFIG)
    _, *rows = MOODLE.format("", "").replace("R&D", "RD 1").splitlines()
    rows[1] = rows[1].replace("16 hours late", "Jatkoaika: 8 March 2027 9:00")
    finnish = "\n".join(["Tunniste,Nimi,Tunnus,Tila,Ryhmä,Arvio,Enintään,Voi,Palautus,Aika", *rows])
    notebook_json = ["RD 1_73_assignsubmission_file/hw.ipynb"]
    assert "--groups 'Ryhmä'" in import_download(course, notebook_json, finnish, exit_code=2)
    invoke_cli(
        course, "import", "hw", "download.zip", "--roster", "roster.csv", "--groups", "Ryhmä"
    )
    store_scores(course)
    assert [row["total"] for row in export_table(course).values()] == ["7", "7", ""]


def test_older_moodle_gives_each_member_a_copy(course):
    names = [f"RD-Student {suffix}_assignsubmission_file_/hw.ipynb" for suffix in ("A_71", "B_72")]
    import_download(course, dict.fromkeys(names, "work"), MOODLE.format("", ""))
    assert get_owners(course) == {"s_a": "s_a", "s_b": "s_a", "s_c": "s_c"}


def test_canvas_group_submission_is_posted_to_all_members(course):
    import_download(course, ["team1_102_9002_hw.ipynb"], make_sheet("canvas"))
    assert "Nothing from 1 on the roster: s_c" in import_groups(course)
    store_scores(course)
    result = invoke_cli(course, "export", "hw", "--roster", "roster.csv")
    assert result.stdout == make_sheet("canvas", 7, 7, "").replace("s_d,One,", "s_d,One,7")


def test_group_column_is_used_only_with_option(course):
    assert "--groups Team" in import_download(course, DOWNLOAD_NAMES["blackboard"], TEAMS)
    assert get_owners(course)["s_d"] == "s_d"
    assert "'id', 'Side'" in import_groups(course, TEAMS.replace("Team", "Side"), exit_code=2)
    assert "s_a in both" in import_groups(course, TEAMS + "s_a,Blue\n", exit_code=2)


def test_latest_submission_is_selected_and_unknown_order_needs_review(course):
    course.write_config(DEADLINE_CONFIG)
    import_groups(course)
    write_submission(course, "s_a", "first", "04 10")
    write_submission(course, "s_b", "second")
    store_scores(course)
    assert {export_table(course)[member]["status"] for member in ("s_a", "s_b", "s_d")} == {
        "review"
    }
    write_submission(course, "s_b", "second", "05 10")
    course.write_file("submitted/s_d/hw/report.pdf", "")
    store_scores(course)
    row = export_table(course)["s_d"]
    assert row["total"] == "7" and "which s_b submitted" in row["notes"]


def test_late_identical_copy_has_no_penalty_and_keeps_manual_grade(course):
    course.write_config(DEADLINE_CONFIG)
    import_groups(course)
    write_submission(course, "s_a", "same", "09 10")
    write_submission(course, "s_b", "same", "05 10")
    store_scores(course, why=None)
    course.set_manual_grade("s_b", "why", 2)
    write_submission(course, "s_d", "same", "04 10")
    assert export_table(course)["s_a"]["total"] == "7"


def test_group_has_latest_deadline_and_individual_slip_days(course):
    course.write_config(DEADLINE_CONFIG)
    import_groups(course)
    write_submission(course, "s_a", "work", "07 20")
    store_scores(course)
    allowed = (
        "student,assignment,extension,extra_slip_days,excused\ns_d,,1,,\ns_b,,,1,\ns_a,hw,,,x\n"
    )
    course.write_file("allowances.csv", allowed)
    rows = export_table(course)
    assert [rows[member]["total"] for member in ("s_a", "s_b", "s_d")] == ["", "7", "6.3"]
    assert rows["s_a"]["status"] == "excused"
    assignment = course.assignment
    assert (
        compute_grades(assignment, student_ids=["s_d", "nobody"]) == compute_grades(assignment)[-1:]
    )


@pytest.mark.parametrize(
    "name",
    ["HW_Red 1_attempt_2027-03-05-16-00-00_hw.ipynb", "9-5 - Red 1 - Mar 5, 2027 400 PM/hw.ipynb"],
)
def test_submission_named_for_group_goes_to_members(course, name):
    import_groups(course)
    import_download(course, [name])
    assert get_owners(course) == {"s_a": "s_a", "s_b": "s_a", "s_c": "s_c", "s_d": "s_a"}
