import shutil

import pytest

from autograder.integrations.lms import roster
from autograder.storage.database import Gradebook
from tests.integrations.lms.helpers import (
    DOWNLOAD_NAMES,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    read_submitted,
    store_scores,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def two_assignments(course):
    shutil.copytree(course.root / "source/hw", course.root / "source/hw2")
    return course


def make_moodle_name(name, number):
    return f"{name}_{number}_assignsubmission_file/hw.ipynb"


@pytest.mark.parametrize("worksheet", [None, make_sheet("moodle")])
def test_new_moodle_numbers_do_not_create_students(two_assignments, worksheet):
    import_download(two_assignments, DOWNLOAD_NAMES["moodle"], worksheet)
    renumbered = [name.replace("_7", "_8") for name in DOWNLOAD_NAMES["moodle"]]
    import_download(two_assignments, renumbered, assignment="hw2")
    assert read_submitted(two_assignments, "hw2").keys() == read_submitted(two_assignments).keys()


def test_duplicate_moodle_names_require_worksheet(two_assignments):
    duplicate_sheet = make_sheet("moodle").replace("Student B", "Student A")
    import_download(
        two_assignments,
        [make_moodle_name("Student A", 71), make_moodle_name("Student A", 72)],
        duplicate_sheet,
    )
    assert read_submitted(two_assignments)["s_b"]["hw.ipynb"] == make_moodle_name("Student A", 72)
    assert "could be s_a or s_b" in import_download(
        two_assignments, [make_moodle_name("Student A", 82)], assignment="hw2", exit_code=1
    )
    assert "none of the download's" in import_download(
        two_assignments, [make_moodle_name("Student A", 82)], duplicate_sheet, 2, "hw2"
    )
    assert not read_submitted(two_assignments, "hw2")
    import_download(
        two_assignments,
        [make_moodle_name("Student A", 82)],
        duplicate_sheet.replace("Participant 7", "Participant 8"),
        0,
        "hw2",
    )
    assert read_submitted(two_assignments, "hw2").keys() == {"s_b"}


@pytest.mark.parametrize(
    "name",
    ["a_{}_9_hw.ipynb", make_moodle_name("A", "{}"), "{}-5 - A - May 5, 2027 100 PM/hw.ipynb"],
)
def test_duplicate_names_get_separate_ids_without_roster(course, name):
    import_download(course, [name.format(1), name.format(2)])
    assert read_submitted(course).keys() == {"a_1", "a_2"}


def test_class_list_resolves_duplicate_brightspace_names(course):
    names = [name.replace("Student B", "Student A") for name in DOWNLOAD_NAMES["brightspace"]]
    duplicate_sheet = make_sheet("brightspace").replace(",B,", ",A,")
    assert "lms_user_id" in import_download(course, names, duplicate_sheet, exit_code=1)
    assert read_submitted(course).keys() == {"s_c"}
    import_download(course, names, "id,lms_user_id\ns_a,102\ns_b,101\ns_c,\n")
    assert read_submitted(course)["s_a"]["hw.ipynb"] == names[1]


def test_duplicate_names_in_sheet_are_not_posted(course):
    import_download(course, DOWNLOAD_NAMES["brightspace"][:1])
    store_scores(course)
    duplicate_sheet = make_sheet("brightspace").replace(",B,", ",A,")
    result = invoke_cli(
        course, "export", "hw", "--roster", course.write_file("s.csv", duplicate_sheet), exit_code=1
    )
    assert result.stdout == duplicate_sheet and "several rows have this name" in result.stderr


def test_existing_nbgrader_students_keep_ids_and_names(course):
    with Gradebook(course.assignment.course):
        pass  # creates the tables much faster than nbgrader does
    with course.open_gradebook() as gradebook:
        gradebook.add_student("old", first_name="Kept", lms_user_id="101")
    import_download(course, DOWNLOAD_NAMES["canvas"], make_sheet("canvas"))
    assert read_submitted(course).keys() == {"old", "s_b", "s_c"}
    with course.open_gradebook() as gradebook:
        assert gradebook.find_student("old").first_name == "Kept"


def test_coincidentally_equal_number_does_not_merge_students(course):
    import_download(course, DOWNLOAD_NAMES["canvas"][:2], "id,name\n102,Student A\n007,Student B\n")
    assert read_submitted(course)["102"] == {"hw.ipynb": DOWNLOAD_NAMES["canvas"][0]}
    assert export_table(course).keys() == {"102", "007"}


#: In cp1252, this is taken for another encoding.
ACCENTS = "id,first_name,last_name\n{},Élève,Ñ\ns2,Müller,B\ns3,José,Ñ\n"


def encode_as_cp1252(course, text):
    path = course.write_file("roster.csv", text.encode("cp1252"))
    assert roster.read_roster(path).sheet.rows[2][1] != "Élève"
    return path.read_bytes()


@pytest.mark.parametrize(
    ("name", "expected_id"),
    [("7-5 - Élève Ñ - Mar 5, 2027 400 PM/hw.ipynb", "élève_ñ_7"), ("zoè.ipynb", "zoè")],
)
def test_submission_with_misdecoded_name_is_reported_and_not_misassigned(course, name, expected_id):
    output = import_download(
        course, [name], encode_as_cp1252(course, ACCENTS.format("zoè")), exit_code=1
    )
    assert f"not on the roster: {expected_id}." in output
    assert read_submitted(course).keys() == {expected_id}


def test_utf8_roster_matches_student_with_misdecoded_name(course):
    text = ACCENTS.format("s1")
    invoke_cli(
        course,
        "import",
        "hw",
        "--roster",
        course.write_file("roster.csv", encode_as_cp1252(course, text)),
    )
    import_download(course, ["7-5 - Élève Ñ - Mar 5, 2027 400 PM/hw.ipynb"], text)
    assert read_submitted(course).keys() == {"s1"}


def test_students_file_with_obsolete_field_is_read(course):
    row = {"keys": ["lms:7"], "first": "Zoл", "last": "A", "label": "", "rough": False}
    stored = {"format": 1, "students": {"s1": row | {"guessed": True}}}
    course.write_file(".autograder/students.json", stored)
    import_download(course, ["7-5 - Zoë A - Mar 5, 2027 400 PM/hw.ipynb"])
    assert read_submitted(course).keys() == {"s1"}


def test_names_differing_in_accent_are_different_students(course):
    names = ["7-5 - A Möller - Mar 5, 2027 400 PM/hw.ipynb"]
    import_download(course, names, "id,name\ns1,A Müller\n", exit_code=1)
    assert read_submitted(course).keys() == {"a_möller_7"}


def test_ids_differing_in_case_are_not_merged(course):
    import_download(course, ["s1.ipynb", "S1.ipynb", "s2.ipynb"], exit_code=1)
    assert read_submitted(course).keys() == {"s2"}
