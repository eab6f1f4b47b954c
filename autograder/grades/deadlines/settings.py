"""The `c.Deadlines` section of the course configuration."""

import re
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import Any

from traitlets import Any as AnyTrait
from traitlets import Bool, Dict, Float, Integer, TraitType, Unicode, Union

from autograder.course.clock import NO_TIMEZONE_MESSAGE, CourseClock, parse_due_date
from autograder.course.layout import Course
from autograder.course.settings import load_config_section
from autograder.errors import UserError

DAY = timedelta(days=1)
#: As an assignment name, it matches every assignment that has no entry of its own.
WILDCARD = "*"

_DURATION_PATTERN = re.compile(
    r"\s*\+?(?P<number>\d{1,4}(?:[.,]\d\d?)?|\d{1,4}\.\d+) *"
    r"(?P<unit>min(?:ute)?s?|h(?:ours?|rs?)?|d(?:ays?)?|w(?:eeks?)?|)\s*",
    re.IGNORECASE,
)
_UNITS = {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": DAY, "w": 7 * DAY, "": DAY}


def _make_per_assignment_trait(value_trait: TraitType[Any, Any], default: object) -> Union:
    """Return a setting that takes one `value_trait`, or a dict of them by assignment name."""
    by_assignment = Dict(key_trait=Unicode(), value_trait=value_trait)
    return Union([by_assignment, value_trait], default_value=default, allow_none=True).tag(
        config=True
    )


class Deadlines(CourseClock):
    """The `c.Deadlines` settings. Their names are public: see docs/deadlines.md."""

    due = Dict(key_trait=Unicode()).tag(config=True)
    grace_minutes = Float(0, min=0, max=10**6).tag(config=True)
    percent_per_day = _make_per_assignment_trait(Float(min=0, max=100), 0.0)
    cutoff = AnyTrait().tag(config=True)
    slip_days = Integer(0, min=0).tag(config=True)
    max_slip_days = _make_per_assignment_trait(Integer(min=0), None)
    overrule_lms = _make_per_assignment_trait(Bool(), False)
    extensions = Dict(key_trait=Unicode(), value_trait=Dict()).tag(config=True)
    allowances = Unicode().tag(config=True)

    @property
    def grace_period(self) -> timedelta:
        return timedelta(minutes=self.grace_minutes)

    def get_setting(self, setting: str, course: Course, assignment: str) -> Any:
        """Return the value of `setting` for `assignment`, or None if it has no entry for it.

        Raises `UserError` if a key of the setting names no assignment of `course`.
        """
        value = getattr(self, setting)
        if not isinstance(value, dict):
            return value
        try:
            entries = {
                name if name == WILDCARD else course.resolve_assignment_name(name): entry
                for name, entry in value.items()
            }
        except UserError as error:
            raise UserError(f"c.Deadlines.{setting} cannot be used. {error}") from None
        if WILDCARD in entries and setting in ("due", "extensions"):
            raise UserError(
                f"c.Deadlines.{setting} must name each assignment, and not {WILDCARD!r}."
            )
        return entries.get(assignment, entries.get(WILDCARD))

    def get_configured_due_date(self, course: Course, assignment: str) -> datetime | None:
        """Return the entry of `c.Deadlines.due` for `assignment` in UTC, or None."""
        raw_value = self.get_setting("due", course, assignment)
        return (
            None
            if raw_value is None
            else self.parse_deadline(raw_value, f"c.Deadlines.due[{assignment!r}]")
        )

    def to_utc_deadline(self, local_time: datetime) -> datetime:
        """Convert like `to_utc`, except that 23:59 becomes 23:59:59."""
        return self.to_utc(
            local_time.replace(second=59) if local_time.time() == time(23, 59) else local_time
        )

    def parse_deadline(self, raw_value: object, location: str) -> datetime:
        """Parse `raw_value` to naive UTC, or raise a `UserError` that names its `location`."""
        try:
            local_time = parse_due_date(str(raw_value), self.zone)
            if not self.has_known_timezone(local_time):
                raise ValueError(NO_TIMEZONE_MESSAGE)
            return self.to_utc_deadline(local_time)
        except (ValueError, OverflowError) as error:
            raise UserError(f"{location} is {raw_value!r}, but {error}.") from None

    def extend_deadline(self, deadline: datetime, raw_value: object, location: str) -> datetime:
        """Return `deadline` moved by `raw_value`: a duration such as "36 hours", or a date.

        An earlier date leaves it unchanged. An invalid value raises a `UserError` naming
        `location`.
        """
        duration = parse_duration(raw_value)
        if duration is None:
            return max(deadline, self.parse_deadline(raw_value, location))
        return self.add_duration(deadline, duration)


@lru_cache(maxsize=1)
def load_deadline_settings(course: Course) -> Deadlines:
    """Return the `c.Deadlines` of `course`. Raises `UserError` for an unknown or invalid one."""
    return load_config_section(Deadlines, course.config)


def parse_duration(raw_value: object) -> timedelta | None:
    """Parse a duration such as "36 hours", in days if it has no unit; None if it is not one."""
    if isinstance(raw_value, timedelta):
        return raw_value if raw_value >= timedelta() else None
    match = _DURATION_PATTERN.fullmatch(str(raw_value))
    if match is None:
        return None
    return float(match["number"].replace(",", ".")) * _UNITS[match["unit"][:1].lower()]
