"""Workbooks are read wherever CSV is, and are written back with their text as text."""

import contextlib
import csv
import io
import zipfile
from datetime import date, datetime, timedelta

import openpyxl
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from autograder import tables
from autograder import tables as sheets
from autograder.errors import UserError
from autograder.integrations.lms import roster
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    DOWNLOAD_NAMES,
    SHEETS,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    store_scores,
)

pytestmark = pytest.mark.slow

ALLOWANCE_HEADER = ["student", "assignment", "extension"]


def make_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def convert_csv(text):
    """Return a workbook in which numbers are numbers, as when Excel opens the CSV `text`."""
    return make_workbook(
        [
            float(cell) if cell.replace(".", "").isdigit() and cell[0] != "0" else cell
            for cell in row
        ]
        for row in csv.reader(io.StringIO(text))
    )


def read_people(workbook, directory):
    workbook.save(directory / "roster.xlsx")
    return list(roster.read_roster(directory / "roster.xlsx").parse_people("hw").values())


@pytest.fixture
def late_course(course):
    """s1 has 7 points, and submitted at 12:00 on 8 March, which costs 30%."""
    course.write_config(DEADLINE_CONFIG)
    course.write_file("submitted/s1/hw/timestamp.txt", "2027-03-08 12:00")
    store_scores(course)
    return course


@pytest.mark.parametrize("lms", SHEETS)
def test_workbook_is_imported_and_filled_in(course, lms):
    convert_csv(make_sheet(lms)).save(course.root / "roster.xlsx")
    import_download(course, DOWNLOAD_NAMES[lms], (course.root / "roster.xlsx").read_bytes())
    store_scores(course, why=1.5)
    export = ("export", "hw", "--roster", "roster.xlsx")
    assert "--output" in invoke_cli(course, *export, exit_code=2).stderr

    invoke_cli(course, *export, "--output", "filled.xlsx")
    filled = openpyxl.load_workbook(course.root / "filled.xlsx").active
    expected = convert_csv(make_sheet(lms, 6.5, 6.5, 6.5)).active
    assert list(filled.values) == [tuple(cell or None for cell in row) for row in expected.values]

    invoke_cli(course, *export, "--output", "filled.csv")
    assert (course.root / "filled.csv").read_text().count(",6.5") == 3


def test_filling_keeps_titles_formulas_and_other_worksheets(course):
    workbook = convert_csv("Spring term\n\n" + make_sheet("canvas"))
    workbook.active["A6"] = '=HYPERLINK("x")'
    workbook.active["A6"].data_type = "s"
    workbook.active["H6"] = "=F6+G6"
    workbook.active.merge_cells("F6:F7")
    workbook.create_sheet("Notes", 0)["A1"] = "Keep this"
    workbook.save(course.root / "roster.xlsx")
    import_download(course, DOWNLOAD_NAMES["canvas"], make_sheet("canvas"))
    store_scores(course)
    invoke_cli(course, "export", "hw", "--roster", "roster.xlsx", "--output", "filled.xlsx")
    filled = openpyxl.load_workbook(course.root / "filled.xlsx")
    cells = filled["Sheet"]
    assert (filled["Notes"]["A1"].value, cells["A1"].value) == ("Keep this", "Spring term")
    assert [cells[name].data_type for name in ("A6", "H6")] == ["s", "f"]
    assert [cells[name].value for name in ("F6", "F7")] == [7, 7]


@pytest.mark.parametrize("assignment", [["hw"], []])
def test_exported_workbook_has_ids_as_text(course, assignment):
    import_download(course, ["007.ipynb"], "id\n007\n")
    store_scores(course)
    class_list = course.write_file("list.csv", "id\n007\n=2+2\n")
    invoke_cli(course, "export", *assignment, "--roster", class_list, "--output", "grades.xlsx")
    header, graded, absent = openpyxl.load_workbook(course.root / "grades.xlsx").active.rows
    values = {heading.value: cell.value for heading, cell in zip(header, graded, strict=True)}
    assert (values["student_id"], values["total"]) == ("007", 7)
    assert (absent[0].value, absent[0].data_type) == ("=2+2", "s")


def test_control_characters_are_replaced():
    data = tables.create_workbook([["a\x01b"]])
    assert openpyxl.load_workbook(io.BytesIO(data)).active["A1"].value == "a\ufffdb"


def test_extension_is_read_from_any_cell_type(late_course, subtests):
    cases = [
        (datetime(2027, 3, 8, 17), "mm/dd/yy h:mm", "7"),
        (datetime(2027, 3, 8, 11), "dd/mm/yyyy", "6.3"),
        (date(2027, 3, 8), "DD.MM.YYYY", "7"),
        (2, "General", "6.3"),
        (2, "dd/mm/yyyy", "6.3"),
        (timedelta(hours=72), "[h]:mm", "7"),
        ("08.03.2027 17:00", "@", "7"),
    ]
    for value, number_format, expected_total in cases:
        with subtests.test(value=str(value), number_format=number_format):
            workbook = make_workbook([ALLOWANCE_HEADER, ["s1", "hw", value]])
            workbook.active["C2"].number_format = number_format
            workbook.save(late_course.root / "Allowances.xlsx")
            assert export_table(late_course)["s1"]["total"] == expected_total


def test_two_allowance_files_must_agree(late_course):
    make_workbook([ALLOWANCE_HEADER, ["s1", "hw", 3]]).save(late_course.root / "allowances.xlsx")
    late_course.write_file("allowances.csv", "student,assignment,extension\n\ns1,hw,3\n")
    assert export_table(late_course)["s1"]["total"] == "7"
    late_course.write_file("allowances.csv", "student,assignment,extension\ns1,hw,2\n")
    assert (
        "allowances.csv and allowances.xlsx differ"
        in invoke_cli(late_course, "export", "hw", exit_code=2).stderr
    )
    late_course.write_config(DEADLINE_CONFIG + 'c.Deadlines.allowances = "allowances.csv"')
    assert export_table(late_course)["s1"]["total"] == "6.3"


def test_unread_allowance_files_are_reported(late_course):
    unused = ["allowances (1).csv", "allowances.csv.txt", "allowances.ods", "Extensions.xlsx"]
    for name in [*unused, "~$allowances.xlsx", "roster.csv"]:
        late_course.write_file(name, "")
    warnings = late_course.run_cli("export", "hw").stderr.splitlines()
    assert {line.partition(" is not read")[0] for line in warnings} == set(unused)


def test_zero_padded_ids_and_merged_groups_are_read(tmp_path):
    workbook = make_workbook([["id", "team"], [7, "Red"], [8.0], [9]])
    workbook.active["A2"].number_format = "0000"
    workbook.active.merge_cells("B2:B3")
    workbook.active["XFD1048576"].number_format = "0.00"
    assert [person.proposed_id for person in read_people(workbook, tmp_path)] == ["0007", "8", "9"]
    assert roster.read_roster(tmp_path / "roster.xlsx").parse_groups("team") == {
        2: "Red",
        3: "Red",
        4: "",
    }


@pytest.mark.parametrize(
    ("value", "cause"),
    [(12345678901234567890, "rounded"), ("=B1", "recalculate"), ("#REF!", "#REF!")],
)
def test_corrupted_id_is_rejected(tmp_path, value, cause):
    with pytest.raises(UserError, match=cause):
        read_people(make_workbook([["id"], [value]]), tmp_path)


def test_second_worksheet_is_rejected_unless_hidden(tmp_path):
    workbook = make_workbook([["id"], ["s1"]])
    other = workbook.create_sheet("Section 2")
    other["A1"], other["A2"] = "email", "b@example.edu"
    with pytest.raises(UserError, match="'Sheet', 'Section 2'"):
        read_people(workbook, tmp_path)
    other.sheet_state = "hidden"
    assert [person.proposed_id for person in read_people(workbook, tmp_path)] == ["s1"]


def replace_in_worksheet(data, old, new):
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(data)) as source,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            contents = source.read(name)
            target.writestr(name, contents.replace(old, new) if "sheet1" in name else contents)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "insertion",
    [
        b" " * tables.MAX_EXPANDED_BYTES,
        b'<mergeCells><mergeCell ref="A3:XFD1048576"/></mergeCells>',
    ],
    ids=["bytes", "merged range"],
)
def test_large_workbook_is_rejected_before_loading(tmp_path, monkeypatch, insertion):
    data = tables.create_workbook([["id"], ["s1"]])
    path = tmp_path / "roster.xlsx"
    path.write_bytes(replace_in_worksheet(data, b"</sheetData>", b"</sheetData>" + insertion))
    monkeypatch.delattr(openpyxl, "load_workbook")
    with pytest.raises(UserError, match="the limit for a workbook"):
        roster.read_roster(path)


def test_formula_is_read_as_saved_result(tmp_path):
    buffer = io.BytesIO()
    make_workbook([["id"], ["=6*7"]]).save(buffer)
    data = buffer.getvalue()
    for empty_value in (b"<v />", b"<v></v>"):
        data = replace_in_worksheet(data, empty_value, b"<v>42</v>")
    (tmp_path / "roster.xlsx").write_bytes(data)
    assert sheets.read_spreadsheet(tmp_path / "roster.xlsx", {"id"}).rows == {2: ["42"]}


@seed(1)
@settings(max_examples=25)
@given(st.text("=+-@'#1E.REF!é<&", min_size=1, max_size=8), st.integers(0, 4000))
def test_text_round_trips_and_corruption_is_rejected(tmp_path, text, offset):
    path = tmp_path / "roster.xlsx"
    data = tables.create_workbook([["id", "name"], ["s1", text]])
    path.write_bytes(data)
    assert sheets.read_spreadsheet(path, {"id"}).rows == {2: ["s1", text]}
    path.write_bytes(data[:offset] + b"\xff" * 8 + data[offset + 8 :])
    with contextlib.suppress(UserError):
        assert sheets.read_spreadsheet(path, {"id"}).rows == {2: ["s1", text]}
