"""Parse free-form dates and times, in `timestamp.txt` and in settings, in several languages."""

import contextlib
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from babel.dates import format_datetime
from hypothesis import given
from hypothesis import strategies as st

from autograder.course.clock import parse_datetime, parse_due_date
from autograder.model.diagnostics import SubmissionCode
from autograder.reporting.messages import formatting
from autograder.submission import loading
from tests.courses import SampleCourse
from tests.integrations.lms.helpers import DEADLINE_CONFIG, export_table, store_scores

BERLIN_CONFIG = DEADLINE_CONFIG.replace("America/New_York", "Europe/Berlin")


@pytest.fixture(scope="module")
def berlin_course(tmp_path_factory):
    config = BERLIN_CONFIG + 'c.Exchange.timezone = "US/Pacific"'
    course = SampleCourse.create(tmp_path_factory.mktemp("berlin"), config=config)
    return course, course.assignment.course


def load_with_timestamp(berlin_course, text):
    sample_course, course = berlin_course
    sample_course.write_file("submitted/s1/hw/timestamp.txt", text)
    submission = loading.load_submission(course, "hw", "s1")
    assert loading.read_timestamp(course, "hw", "s1").time == submission.timestamp
    return submission


@pytest.mark.parametrize(
    ("text", "utc_time"),
    [
        ("2027-03-05 9:00 PM", "20:00"),
        ("2027-03-05 16:30 +0100", "15:30"),
        ("2027-03-05 16:30:00 +0100", "15:30"),
        ("\ufeff2027-03-05 16:30\r\n", "15:30"),
        ("2027-03-05 16:30 CET", "15:30"),
        ("2027-03-05 10:00 UTC-5", "15:00"),
        ("2027-03-05 10:00 America/New_York", "15:00"),
        ("5. März 2027, 16:30", "15:30"),
        # As `nbgrader zip_collect` and the exchange write them.
        ("2027-03-05 16:30:00", "16:30"),
        ("2027-03-05 16:30:00.000000 UTC", "16:30"),
        ("2027-03-05 08:30:00.000000 PST", "16:30"),
        ("2027-03-05 08:30:00.000000 America/Los_Angeles", "16:30"),
        ("2027-03-05 11:30:00.000000 EST", "16:30"),
    ],
)
@pytest.mark.slow
def test_timestamp_is_converted_to_utc(berlin_course, text, utc_time):
    assert load_with_timestamp(berlin_course, text).timestamp == datetime.fromisoformat(
        f"2027-03-05 {utc_time}"
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("2027-03-05 14:00 PST", "zone PST"),
        ("2027-03-05 14:00:00 PST", "zone PST"),
        ("2027-03-05 14:00 Mars/Base", "Mars/Base"),
        ("06/03/2027 14:00", "day and month"),
        ("Samstag, 06/03/2027 14:00", "not a date"),
        ("2027-03-05", "time of day"),
        ("5 mars 2027", "time of day"),
    ],
)
@pytest.mark.slow
def test_ambiguous_timestamp_is_a_load_error(berlin_course, text, reason):
    load_error = load_with_timestamp(berlin_course, text).load_error
    assert (
        load_error.code is SubmissionCode.BAD_TIMESTAMP
        and reason in formatting.format_submission_diagnostic(load_error)
    )


@pytest.mark.slow
def test_free_form_timestamp_follows_a_timezone_change(in_kernel_course):
    in_kernel_course.write_file("submitted/s1/hw/timestamp.txt", "2027-03-05 16:30")
    in_kernel_course.write_config(DEADLINE_CONFIG)
    store_scores(in_kernel_course)
    in_kernel_course.write_config(BERLIN_CONFIG)
    assert export_table(in_kernel_course)["s1"]["total"] == "7"


@pytest.mark.parametrize("language", ["en", "fr", "es", "de", "nl", "pt", "it", "pl", "ru", "ja"])
@pytest.mark.slow
def test_every_month_name_is_parsed(language):
    date_format = "y年M月d日 HH:mm" if language == "ja" else "EEEE, d MMMM y, HH:mm"
    for month in range(1, 13):
        expected = datetime(2027, month, 13 - month, month + 6, 5)
        assert parse_datetime(format_datetime(expected, date_format, locale=language)) == expected


def test_zone_abbreviation_disambiguates_the_repeated_hour():
    zone = ZoneInfo("Europe/Berlin")
    first, second = (parse_datetime(f"2027-10-31 02:30 {name}", zone) for name in ("CEST", "CET"))
    assert second.timestamp() - first.timestamp() == 3600


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(
        ["%F %R", "%d %B %Y %R", "%a, %b %d, %Y %I:%M %p", "%d/%m/%Y %R", "%m/%d/%Y %R"]
    ),
)
@pytest.mark.slow
def test_due_date_is_parsed_correctly_or_rejected(expected, date_format):
    if "/" in date_format and expected.month != expected.day <= 12:
        with pytest.raises(ValueError, match="day and month"):
            parse_due_date(f"{expected:{date_format}}")
    else:
        assert parse_due_date(f"{expected:{date_format}}") == expected.replace(
            second=0, microsecond=0
        )


@given(st.text("0123456789-/:. TZ+apm", max_size=25))
@pytest.mark.slow
def test_arbitrary_text_raises_only_value_error(text):
    with contextlib.suppress(ValueError):
        assert str(parse_due_date(text).year) in text
