"""The course's time zone, and parsers for dates written by staff, an LMS or nbgrader.

nbgrader stores times as naive datetimes in UTC, and so does this package. The parsers raise
`ValueError` for ambiguous text, and never guess. Their `zone` parameter is the course's time zone,
whose own abbreviations, such as CET, are accepted. `parse_due_date` and `parse_datetime` return an
aware result only if the text names a time zone.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser
from dateutil.tz import gettz
from nbgrader.utils import parse_utc
from traitlets import Unicode
from traitlets.config import Configurable
lazy from dateparser.date import DateDataParser

from autograder.course.layout import Course
from autograder.errors import UserError

_MAX_DATE_TEXT_LENGTH = 120
_INVALID_DATE_MESSAGE = "it is not a date and time such as 2027-03-05 17:00"
NO_TIMEZONE_MESSAGE = 'it has no time zone; set c.Deadlines.timezone = "Region/City"'
_ENDS_WITH_ZONE = re.compile(r"(?P<time>.*\d.*?) (?P<zone>[A-Za-z]+/[A-Za-z][\w/+ -]*)")
_NBGRADER_TIMESTAMP = re.compile(
    r"(?P<clock>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?P<fraction>\.\d{1,6})?)(?: (?P<zone>\S+))?"
)
_NUMERIC_DATE = re.compile(r"\d[./-]\d\d?[./-]\d")
#: Locales that separate a date with dots put the day first. A weekday may precede it.
_DOTTED_DATE = re.compile(
    r"^(?:[^\W\d_]+\.?,? )?(?P<day>\d\d?)\. ?(?P<month>0?[1-9]|1[0-2])\. ?(?P<year>\d{4})\b\.?"
)


class _ParsedTime(NamedTuple):
    value: datetime
    has_time_of_day: bool


class _AmbiguousZoneError(Exception):
    """A time zone abbreviation that is not the course's, and may stand for several zones."""


def parse_due_date(text: str, zone: tzinfo | None = None) -> datetime:
    """Parse `text` as a deadline. A date without a time of day means 23:59."""
    parsed_time, has_time_of_day = _parse_text(text, zone)
    return parsed_time if has_time_of_day else parsed_time.replace(hour=23, minute=59)


def parse_datetime(text: str, zone: tzinfo | None = None) -> datetime:
    """Parse `text`, which must include a time of day."""
    parsed_time, has_time_of_day = _parse_text(text, zone)
    if not has_time_of_day:
        raise ValueError("it has no time of day")
    return parsed_time


@cache
def find_timezone(raw_name: str) -> tzinfo | None:
    """Return the zone that `raw_name` names as "Region/City" or "UTC" in any case, or None."""
    folded_name = raw_name.strip().replace(" ", "_").casefold()
    # Names such as EST stand for a fixed offset, which is an hour wrong for half the year.
    for name in available_timezones():
        if name.casefold() == folded_name and ("/" in name or name == "UTC"):
            return ZoneInfo(name)
    return None


def _parse_text(text: str, zone: tzinfo | None) -> _ParsedTime:
    """Parse `text` in any supported language. Raise `ValueError` if it is ambiguous."""
    if len(text) > _MAX_DATE_TEXT_LENGTH:
        raise ValueError(_INVALID_DATE_MESSAGE)
    text = " ".join(text.split())
    if match := _ENDS_WITH_ZONE.fullmatch(text):
        named_zone = find_timezone(match["zone"])
        if named_zone is None:
            raise ValueError(f"{match['zone']} is not the name of a time zone")
        parsed_time, has_time_of_day = _parse_text(match["time"], named_zone)
        return _ParsedTime(
            parsed_time.replace(tzinfo=parsed_time.tzinfo or named_zone), has_time_of_day
        )

    if dotted_match := _DOTTED_DATE.match(text):
        time_of_day = re.sub(r"^,? (\d\d?)\.(\d\d)\b", r" \1:\2", text[dotted_match.end() :])
        iso_date = "{year}-{month:0>2}-{day:0>2}".format_map(dotted_match.groupdict())
        text = iso_date + time_of_day.removesuffix(" Uhr")
    # dateutil reads UTC+2 the POSIX way, as two hours west.
    text = re.sub(r"(?i)(UTC|GMT) ?(?=[+-]\d)", "", text)
    text = re.sub(r"(?i)(?<=\d) ?h ?(?=\d\d\b)", ":", text)  # 16 h 00
    text = re.sub(r"(?i)(?<=\d) ?([ap])\. ?m\b\.?", r" \1m", text)  # 4:00 p. m.
    # Parse twice, with different defaults and field order: a part that differs was not in the text.
    day_first = not re.match(r"\D*\d{4}", text)
    try:
        first = _parse_english(text, zone, datetime(2000, 1, 1, 0), day_first=False)
        second = _parse_english(text, zone, datetime(2004, 3, 2, 1), day_first=day_first)
    except _AmbiguousZoneError as zone_error:
        raise ValueError(
            f"the zone {zone_error} is not certain; write an offset such as +0100, or Region/City"
        ) from None
    except ValueError, ArithmeticError:
        return _parse_localised(text)
    if str(first.year) not in text or first.year != second.year:
        raise ValueError("it has no four-digit year; write it like 2027-03-05 17:00")
    if first.date() != second.date():
        raise ValueError("its day and month are not certain; write it like 2027-03-05 17:00")
    return _ParsedTime(first, first.hour == second.hour)


def _parse_english(text: str, zone: tzinfo | None, default: datetime, day_first: bool) -> datetime:
    """Parse `text` with dateutil, which takes missing fields from `default`."""

    def resolve_zone(name: str | None, offset: int | None) -> tzinfo | None:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        zone_abbreviations = {datetime(2030, month, 1, tzinfo=zone).tzname() for month in (1, 7)}
        if name and name not in zone_abbreviations:
            raise _AmbiguousZoneError(name)
        return zone if name else None

    return parser.parse(text, default=default, tzinfos=resolve_zone, dayfirst=day_first)


def _parse_localised(text: str) -> _ParsedTime:
    """Parse `text` with dateparser. The month must be a word, and there must be no time zone."""
    has_words = re.search(r"[^\W\d_]{3}|[^\x00-\x7f]", text)
    if not has_words or not re.search(r"\d{4}", text) or _NUMERIC_DATE.search(text):
        raise ValueError(_INVALID_DATE_MESSAGE)
    try:
        date_data = _get_multilingual_parser().get_date_data(text)
    except ValueError, ArithmeticError:
        raise ValueError(_INVALID_DATE_MESSAGE) from None
    parsed_time = date_data.date_obj
    if parsed_time is None or parsed_time.tzinfo or str(parsed_time.year) not in text:
        raise ValueError(_INVALID_DATE_MESSAGE)
    return _ParsedTime(parsed_time, date_data.period == "time")


@cache
def _get_multilingual_parser() -> DateDataParser:
    return DateDataParser(
        settings={
            "PARSERS": ["absolute-time"],
            "STRICT_PARSING": True,
            "RETURN_TIME_AS_PERIOD": True,
        }
    )


class CourseClock(Configurable):
    """Converts between UTC and the time zone `c.Deadlines.timezone`, or UTC if that is unset."""

    timezone = Unicode().tag(config=True)

    @property
    def zone(self) -> tzinfo | None:
        """The time zone, or None if it is not set. An unknown name raises `UserError`."""
        if not self.timezone:
            return None
        if zone := find_timezone(self.timezone):
            return zone
        raise UserError(
            f"c.Deadlines.timezone is {self.timezone!r}, which is not the name of a time zone. "
            'Give a region and a city, such as "America/New_York", or "UTC".'
        )

    def has_known_timezone(self, local_time: datetime) -> bool:
        """Return whether `local_time` is aware, or the course has a time zone to read it in."""
        return bool(local_time.tzinfo or self.zone)

    def to_utc(self, local_time: datetime) -> datetime:
        """Convert `local_time` to naive UTC. A naive `local_time` is in the course's time zone."""
        aware = local_time if local_time.tzinfo else local_time.replace(tzinfo=self.zone or UTC)
        return aware.astimezone(UTC).replace(tzinfo=None)

    def to_local(self, utc_time: datetime) -> datetime:
        """Convert the naive `utc_time` to an aware datetime in the course's time zone."""
        return utc_time.replace(tzinfo=UTC).astimezone(self.zone or UTC)

    def add_duration(self, utc_time: datetime, duration: timedelta) -> datetime:
        """Add `duration` to `utc_time` in wall-clock time, where a day can have 23 or 25 hours."""
        return self.to_utc(self.to_local(utc_time) + duration)


def is_free_form_timestamp(text: str) -> bool:
    """Return whether `text` differs from nbgrader's format, `2027-03-05 16:30:00 [zone]`."""
    return not _NBGRADER_TIMESTAMP.fullmatch(text)


def parse_timestamp_file(course: Course, text: str) -> datetime:
    """Parse the contents of a `timestamp.txt` to naive UTC.

    Raise `ValueError` or `OverflowError` if `text` is invalid or ambiguous.
    """
    match = _NBGRADER_TIMESTAMP.fullmatch(text)
    if match and match["zone"] in (None, "UTC"):
        return datetime.fromisoformat(match["clock"])
    course_clock = CourseClock(timezone=str(course.config.Deadlines.get("timezone", "")))
    # The exchange writes the abbreviation of its own zone, and always a fraction of a second.
    is_from_exchange = bool(match and match["fraction"])
    exchange_zone = course.config.Exchange.get("timezone") if is_from_exchange else None
    try:
        local_time = parse_datetime(
            text, gettz(exchange_zone) if exchange_zone else course_clock.zone
        )
    except ValueError:
        if not (match and (is_from_exchange or gettz(match["zone"]))):
            raise
        utc_time: datetime = parse_utc(text)
        return utc_time
    if not course_clock.has_known_timezone(local_time):
        raise ValueError(NO_TIMEZONE_MESSAGE)
    return course_clock.to_utc(local_time)
