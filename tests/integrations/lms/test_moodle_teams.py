"""Group ids and participant numbers overlap in Moodle, and must never be confused."""

import json
import zipfile
from collections import defaultdict

import pytest

from autograder.grades.student_grades import compute_grades
from autograder.integrations.lms import feedback_zip
from tests.integrations.lms.helpers import import_download, invoke_cli, read_submitted, store_scores

pytestmark = pytest.mark.slow

HEADER = (
    "Identifier,Full name,Username,Status,Group,Grade,Maximum Grade,Grade can be changed,"
    "Last modified (submission),Last modified (grade)\n"
)
#: Red has group id 2 and Blue has 1, and their first members are participants 1 and 2.
TEAMS = {"s1": "Red", "s2": "Blue", "s3": "Red"}
MEMBERS_BY_GROUP_ID = {"2": ["s1", "s3"], "1": ["s2"]}
DOWNLOAD = ["Red_2_assignsubmission_file/hw.ipynb", "Blue_1_assignsubmission_file/hw.ipynb"]


def make_worksheet(teams=TEAMS):
    return HEADER + "".join(
        f"Participant {student_id[1]},Student {student_id},{student_id},Submitted,{team},,7.00,Yes,"
        "5 March 2027 9:00,-\n"
        for student_id, team in teams.items()
    )


def upload_feedback(course, members_by_number=MEMBERS_BY_GROUP_ID):
    """Zip pages that hold the graded student's id, and route them as Moodle's importer does.

    Return the pages that each student receives, and the ids that are reported as unreachable.
    """
    store_scores(course)
    grades = compute_grades(course.assignment)
    for grade in grades:
        course.write_file(f"feedback/{grade.student_id}/hw/hw.html", grade.owner_id)
    result = feedback_zip.write_feedback_zip(course.assignment, grades, course.root / "pages.zip")
    received = defaultdict(list)
    with zipfile.ZipFile(result.path) as archive:
        for name in archive.namelist():
            fields = name.split("_")
            if fields[2:4] == ["assignsubmission", "file"]:
                for student_id in members_by_number.get(fields[1], ()):
                    received[student_id].append(archive.read(name).decode())
    return received, result.unaddressed


@pytest.mark.parametrize("has_participant_prefixes", [False, True])
def test_each_team_receives_only_its_own_page(course, has_participant_prefixes):
    import_download(course, DOWNLOAD, make_worksheet())
    if has_participant_prefixes:  # as earlier releases stored them
        path = course.root / ".autograder/imports/hw/receipts.json"
        receipts = json.loads(path.read_text())
        for student_id, row in receipts["students"].items():
            row["prefix"] = f"Student {student_id}_{student_id[1]}_assignsubmission_file_"
        path.write_text(json.dumps(receipts))
    assert upload_feedback(course) == ({"s1": ["s1"], "s2": ["s2"], "s3": ["s1"]}, [])


@pytest.mark.parametrize("download", [[], DOWNLOAD[:1]])
def test_submission_outside_download_gets_no_participant_number(course, download):
    if download:
        import_download(course, download, make_worksheet())
    invoke_cli(course, "import", "hw", "--roster", course.write_file("sheet.csv", make_worksheet()))
    course.write_file("submitted/s2/hw/hw.ipynb", "sent by email")
    received, unaddressed = upload_feedback(course)
    assert received == ({"s1": ["s1"], "s3": ["s1"]} if download else {})
    assert unaddressed == ["s2"]


def test_team_change_does_not_leak_new_team_page(course):
    import_download(course, DOWNLOAD, make_worksheet())
    changed = make_worksheet({"s1": "Red", "s2": "Red", "s3": "Red"})
    invoke_cli(course, "import", "hw", "--roster", course.write_file("sheet.csv", changed))
    for student_id in ("s1", "s3"):
        course.write_file(f"submitted/{student_id}/hw/timestamp.txt", "2027-03-05 10:00:00 UTC")
    received, unaddressed = upload_feedback(course, {"2": ["s1", "s2", "s3"], "1": ["s9"]})
    assert received == {"s1": ["s1"], "s2": ["s1"], "s3": ["s1"]}
    assert unaddressed == ["s2"]


def test_groups_in_individual_assignment_keep_participant_numbers(course):
    worksheet = make_worksheet().replace("Group", "Department")
    import_download(course, ["Student s1_1_assignsubmission_file/hw.ipynb"], worksheet)
    invoke_cli(course, "import", "hw", "--roster", "roster.csv", "--groups", "Department")
    participants = {student_id[1]: [student_id] for student_id in TEAMS}
    assert upload_feedback(course, participants) == ({"s1": ["s1"], "s3": ["s1"]}, [])


@pytest.mark.parametrize("suffix", ["/hw.ipynb", "_hw.ipynb"])
def test_default_group_is_imported_and_reported_as_unaddressed(course, suffix):
    default_file = f"Default group_assignsubmission_file{suffix}"
    teams = TEAMS | {"s4": "Default group", "s5": "Default group"}
    import_download(course, [*DOWNLOAD, default_file], make_worksheet(teams))
    assert (
        read_submitted(course)["s4"] == read_submitted(course)["s5"] == {"hw.ipynb": default_file}
    )
    received, unaddressed = upload_feedback(course)
    assert received == {"s1": ["s1"], "s2": ["s2"], "s3": ["s1"]}
    assert unaddressed == ["s4", "s5"]


def test_groups_imported_as_students_pass_grades_to_members(course):
    import_download(course, DOWNLOAD)
    store_scores(course)
    course.set_manual_grade("blue_1", "why", 0.5)
    worksheet = course.write_file("sheet.csv", make_worksheet())
    refusal = invoke_cli(course, "export", "hw", "--roster", worksheet, exit_code=2).stderr
    assert "imported as students" in refusal
    assert "red_2 is not a student" in import_download(course, DOWNLOAD, make_worksheet())
    filled = invoke_cli(course, "export", "hw", "--roster", worksheet).stdout
    assert [row.split(",")[5] for row in filled.splitlines()[1:]] == ["7", "5.5", "7"]


def test_renamed_group_does_not_match_participant_with_same_number(course):
    download = [DOWNLOAD[0].replace("Red", "Crimson"), DOWNLOAD[1]]
    assert "the group 'Crimson'" in import_download(course, download, make_worksheet(), exit_code=2)
    assert not read_submitted(course)


def test_students_without_group_do_not_form_a_group(course):
    message = '"Not a member of any group, so unable to make submissions."'
    import_download(course, DOWNLOAD, make_worksheet(TEAMS | {"s4": message, "s5": message}))
    course.write_file("submitted/s4/hw/hw.ipynb", "sent by email")
    assert {grade.student_id: grade.owner_id for grade in compute_grades(course.assignment)}[
        "s5"
    ] == "s5"
