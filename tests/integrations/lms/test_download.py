from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.errors import UserError
from autograder.integrations.lms.download import parse_download
from autograder.submission.archive import ArchiveEntry


def parse_names(*names, known=()):
    return parse_download(
        [ArchiveEntry(name, 0, bytes) for name in names], "hw", ["hw"], known.__contains__
    )


@pytest.mark.parametrize(
    ("name", "key", "path"),
    [
        ("学生一_LATE_12_34_01_hw.ipynb", "lms:12", "01_hw.ipynb"),
        ("2027_12_34_hw.ipynb", "lms:12", "hw.ipynb"),
        ("a_b_12_text.html", "lms:12", "text.html"),
        ("LATE_anon_Ab3xZ_34_hw.ipynb", "anonymous/hw:anon_Ab3xZ", "hw.ipynb"),
        ("Student A_5_assignsubmission_file/b_1_2_hw.ipynb", "moodle/hw:5", "b_1_2_hw.ipynb"),
        ("8-9 - Student A-B - 18 May 2027 0905 - a - b.ipynb", "lms:8", "a - b.ipynb"),
        ("HW_a@example.edu_attempt_2027-01-02-03-04-05_a_b.py", "email:a@example.edu", "a_b.py"),
    ],
)
def test_file_name_gives_key_and_path(name, key, path):
    [[attempt]] = parse_names(name).attempts_by_submitter
    assert (attempt.person.keys[0], attempt.files[0][0]) == (key, path)


@pytest.mark.parametrize(
    "name",
    [
        "HW_s1_poging_2027-03-05-16-00-00_hw.ipynb",
        "HW_s1_tentative de remise_2027-03-05-16-00-00_hw.ipynb",
        "1-2 - Student A - 5 mars 2027 16 h 00/hw.ipynb",
        "1-2 - Student A - 5 mar. 2027 400 p. m. - hw.ipynb",
    ],
)
def test_localized_file_name_gives_time(name):
    [[attempt]] = parse_names(name).attempts_by_submitter
    assert (attempt.submitted_at, attempt.files[0][0]) == (datetime(2027, 3, 5, 16), "hw.ipynb")


@pytest.mark.parametrize(
    "name", ["HW s1 2027-03-05-16-00-00 hw.ipynb", "1-2 - Student A - vendredi/hw.ipynb"]
)
def test_unknown_lms_name_format_is_rejected(name):
    with pytest.raises(UserError, match="would permanently"):
        parse_names(name)


def test_canvas_late_flag_may_be_lower_case():
    [[attempt]] = parse_names("astudent_late_101_9001_hw.ipynb").attempts_by_submitter
    assert (attempt.is_late, attempt.person.proposed_id) == (True, "astudent_101")


def test_date_in_student_file_name_does_not_change_lms():
    dated = "c_3_33_hw_2027-03-05-16-00-00_final.ipynb"
    assert len(parse_names("a_1_11_hw.ipynb", "b_2_22_hw.ipynb", dated).attempts_by_submitter) == 3


def test_roster_resolves_canvas_name_ending_in_number():
    [[attempt]] = parse_names("student_2_12_34_hw.ipynb", known={"lms:12"}).attempts_by_submitter
    assert (attempt.person.keys[0], attempt.serial_number) == ("lms:12", 34)


def test_one_number_with_two_names_is_rejected():
    with pytest.raises(UserError, match="both"):
        parse_names("a_1_12_34_hw.ipynb", "b_1_13_35_hw.ipynb")


def test_one_canvas_like_name_does_not_change_plain_directory():
    assert len(parse_names("s1.ipynb", "s2.ipynb", "s3_2027_3_5.ipynb").attempts_by_submitter) == 3


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(
        ["%b %-d, %Y %-I%M %p", "%d %B %Y %H%M", "%Y-%m-%d %H%M", "%b %d, %Y %I_%M %p"]
    ),
    st.text(st.characters(categories=["L"]) | st.sampled_from("'-"), min_size=1, max_size=9),
)
def test_brightspace_time_round_trips(submitted_at, time_format, name):
    [[attempt]] = parse_names(
        f"1-2 - A {name}z - {submitted_at:{time_format}}/hw.ipynb"
    ).attempts_by_submitter
    assert (attempt.submitted_at, attempt.person.name) == (
        submitted_at.replace(second=0, microsecond=0),
        f"A {name}z",
    )


PIECES = [
    "_",
    "1",
    "a",
    "/",
    " - ",
    ".ipynb",
    "_attempt_2027-01-02-03-04-05",
    "_assignsubmission_file",
    "1-2 - A - May 5, 2027 100 PM",
]


@given(
    st.sets(
        st.lists(st.sampled_from(PIECES), max_size=9).map(lambda pieces: "a" + "".join(pieces)),
        max_size=5,
    )
)
def test_every_file_is_imported_or_skipped(names):
    try:
        download = parse_names(*names)
    except UserError:
        return
    used = [
        entry.name
        for attempts in download.attempts_by_submitter
        for attempt in attempts
        for _, entry in attempt.files
    ]
    assert sorted([*used, *(file.name for file in download.skipped_files)]) == sorted(names)
