"""Numbers, dates and ids as spreadsheets and people write them."""

from datetime import datetime

import pytest

from autograder.course.clock import parse_due_date
from autograder.tables import parse_points
from tests.integrations.lms.helpers import (
    DOWNLOAD_NAMES,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    read_submitted,
    store_scores,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("77.125", 77.125), ("77,125", 77.125), ("0,125", 0.125), ("7.125", 7.125)],
        *[("100.000", 100), ("1,000", 1000), ("1,000.50", 1000.5), ("1.000,50", 1000.5)],
        *[("1 000,5", 1000.5), ("-2,5", -2.5), ("1.2.3", None), ("EX", None)],
    ],
)
def test_points_are_parsed(text, expected):
    assert parse_points(text) == expected


def test_scaling_to_ambiguous_maximum_is_rejected(course):
    import_download(course, DOWNLOAD_NAMES["canvas"], make_sheet("canvas").replace("7.00", "1.000"))
    store_scores(course)
    export = ("export", "hw", "--roster", "roster.csv", "--scale")
    assert "decimals or thousands" in invoke_cli(course, *export, exit_code=2).stderr
    course.write_file("roster.csv", make_sheet("canvas").replace("7.00", "7.000"))
    assert "s_a,One,7," in invoke_cli(course, *export).stdout


@pytest.mark.parametrize(
    "text",
    ["08.03.2027 17:00", "8.3.2027 17.00", "Montag, 8. 3. 2027, 17:00 Uhr", "08.03.2027 5:00 PM"],
)
def test_dotted_date_is_day_first(text):
    assert parse_due_date(text) == datetime(2027, 3, 8, 17)


@pytest.mark.parametrize("text", ["08/03/2027", "08-03-2027", "08.03.27", "31.02.2027"])
def test_other_numeric_dates_are_rejected(text):
    with pytest.raises(ValueError, match="2027-03-05"):
        parse_due_date(text)


def test_none_is_an_id_unless_it_is_a_placeholder(course):
    roster = "id,name,email\nnone,Student A,a@example.edu\ns2,Student B,none\n"
    import_download(course, ["none.ipynb"], roster)
    assert read_submitted(course).keys() == {"none"} and export_table(course).keys() == {
        "none",
        "s2",
    }
    placeholders = "id,name\nnone,Student C\nnone,Student D\n"
    assert "no id" in import_download(course, ["s2.ipynb"], placeholders, exit_code=2)
