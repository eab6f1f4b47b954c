import contextlib
import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.errors import UserError
from autograder.integrations.lms import roster
from tests.integrations.lms.helpers import SHEETS, make_sheet


def read_people(directory, data):
    (directory / "r.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return list(roster.read_roster(directory / "r.csv").parse_people("hw").values())


@given(
    st.sampled_from(list(SHEETS)),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([str, str.upper, str.lower]),
    st.sampled_from([[], [["Class list, spring"], []], [["Student", "list"]]]),
)
def test_sheet_parses_identically_in_any_dialect(
    tmp_path, lms, delimiter, encoding, newline, case, title
):
    clean = make_sheet(lms).replace("Student A", "Élève A").replace("A, Student", "A, Élève")
    header, *rows = csv.reader(io.StringIO(clean))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline)
    writer.writerows([*title, map(case, header), *rows[:2], [], [""] * 4, *rows[2:]])
    people, expected = (
        read_people(tmp_path, text.getvalue().encode(encoding)),
        read_people(tmp_path, clean),
    )
    assert [person.keys for person in people] == [person.keys for person in expected]
    if encoding != "cp1252":  # two accented letters are too few to tell one code page from another
        assert people == expected


@given(st.binary(max_size=80) | st.text(',;"\n\0id a1', max_size=40).map(lambda t: "id,name\n" + t))
def test_arbitrary_input_is_parsed_or_rejected(tmp_path, data):
    with contextlib.suppress(UserError):
        assert all(person.keys for person in read_people(tmp_path, data))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "no header row"),
        ("id,name\n", "no students"),
        ("name\nStudent A\n", "no ids"),
        ("id,name\n1,Student A\n1,Student B\n", "Lines 2 and 3"),
        ("id,name\n1,A, Student\n", "Line 2.*more cells"),
        ('id,name\n1,"Student A\n2,Student B\n', "cannot be read"),
        ("id,name\n1.23E+11,Student A\n", "rounded"),
        (b"PK\3\4\0\0\1", "as CSV"),
        ("Datum,a,b,c,d,e,ID\n-,1,2,3,4,5,Teilnehmer/in71\n", "columns moved"),
        ("a,b,c,d,e,f,g\n1,2,3,4,5,6,7\n", "no header row"),
    ],
)
def test_error_names_the_cause(tmp_path, data, cause):
    with pytest.raises(UserError, match=cause):
        read_people(tmp_path, data)


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_legacy_excel_encodings_are_read(tmp_path, encoding):
    people = read_people(tmp_path, "id,name\ns1,Zoë A\ns2,Student B\n".encode(encoding))
    assert people[0].name == "Zoë A"


@pytest.mark.parametrize(
    ("lms", "old", "new", "expected_columns"),
    [
        ("canvas", "HW (11)", "HW（11）", [("HW", 7), ("Quiz", 5)]),
        ("blackboard", "Total Pts", "TOTAL PTS", [("Homework 1", 7)]),
        ("brightspace", "MaxPoints", "Max Points", [("HW", 7)]),
        ("moodle", "Status,Grade,", "Status, Grade ,", [("Grade", 7)]),
        ("moodle", "7.00", "7.00E+00", [("Grade", 7)]),
    ],
)
def test_heading_variants_give_same_columns(tmp_path, lms, old, new, expected_columns):
    (tmp_path / "r.csv").write_text(f"```csv\n{make_sheet(lms).replace(old, new)}```\n", "utf-8")
    parsed = roster.read_roster(tmp_path / "r.csv")
    columns = parsed.lms.find_grade_columns(parsed.sheet)
    assert [
        (item.title, parsed.lms.parse_grade(item.maximum)) for item in columns
    ] == expected_columns
    assert len(parsed.parse_people("hw")) == 4


def test_shared_email_address_is_not_a_key(tmp_path):
    people = read_people(tmp_path, "id,email\n01,t@example.edu\n1,t@example.edu\n")
    assert [person.keys for person in people] == [("id:01",), ("id:1",)]
