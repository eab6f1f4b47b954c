"""The `c.LmsSite` section of the course configuration, and the site's access token."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from traitlets import Dict, Float, Integer, Unicode, Union
from traitlets.config import Configurable
lazy import keyring

from autograder.course.layout import Course
from autograder.course.lms_token import TOKEN_VARIABLE, get_token_variables
from autograder.course.settings import load_config_section
from autograder.errors import UserError
from autograder.reporting.messages import lms_api as messages

KEYRING_SERVICE = "autograder"
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
_CANVAS_PATH = re.compile(r"/courses/(?P<course_id>[0-9]{1,20})(?:/.*)?")
_MOODLE_PATH = re.compile(r"(?P<root>.*)/course/view\.php")
#: An error in an HTTP library could quote a header value with any other character.
_TOKEN_PATTERN = re.compile(r"[!-~]+")


class LmsSite(Configurable):
    """The `c.LmsSite` settings. Their names are public: see docs/pull-push.md."""

    course_url = Unicode().tag(config=True)
    assignments = Dict(key_trait=Unicode(), value_trait=Union([Integer(), Unicode()])).tag(
        config=True
    )
    timeout = Float(60, min=0.01, max=3600).tag(config=True)


@dataclass(frozen=True)
class SiteAddress:
    """The parts of `c.LmsSite.course_url`."""

    #: "Canvas" or "Moodle".
    title: str
    #: The site's root, without a trailing slash.
    url: str
    course_id: int


def load_site_settings(course: Course) -> LmsSite:
    """Return the `c.LmsSite` of `course`. Raises `UserError` for an unknown or invalid setting."""
    return load_config_section(LmsSite, course.config)


def is_site_configured(course: Course) -> bool:
    """Return whether `course` sets `c.LmsSite.course_url`, to a valid value or not."""
    return bool(course.config.LmsSite.get("course_url"))


def get_site_title(course: Course) -> str:
    """Return the name of the LMS of `course`: empty if it has none, and "LMS" if it is invalid."""
    try:
        return parse_course_url(load_site_settings(course).course_url).title
    except UserError:
        return "LMS" if is_site_configured(course) else ""


def parse_course_url(course_url: str) -> SiteAddress:
    """Parse the address of a course's home page. Raises `UserError` if it is not one."""
    if not course_url:
        raise UserError(messages.NO_SITE)
    try:
        parts = urlsplit(course_url.strip())
        is_valid = parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        is_valid = False
    if not is_valid or parts.scheme not in ("http", "https"):
        raise UserError(messages.BAD_COURSE_URL)
    if parts.scheme == "http" and parts.hostname not in _LOOPBACK_HOSTS:
        raise UserError(messages.UNENCRYPTED_SITE)
    origin = f"{parts.scheme}://{parts.netloc.lower()}"
    moodle_id = parse_qs(parts.query).get("id", [""])[0]
    if (match := _MOODLE_PATH.fullmatch(parts.path)) and re.fullmatch(r"[0-9]{1,20}", moodle_id):
        return SiteAddress("Moodle", origin + match["root"], int(moodle_id))
    if match := _CANVAS_PATH.fullmatch(parts.path):
        return SiteAddress("Canvas", origin, int(match["course_id"]))
    raise UserError(messages.BAD_COURSE_URL)


def read_token(site_url: str) -> str:
    """Return the token from the environment, or else the keyring's entry for `site_url`.

    Raises `UserError` if there is none, or if it is malformed.
    """
    token = get_token_variables().get(TOKEN_VARIABLE, "").strip() or _read_keyring(site_url)
    if not _TOKEN_PATTERN.fullmatch(token):
        raise UserError(messages.MALFORMED_TOKEN.format(url=site_url))
    return token


def _read_keyring(site_url: str) -> str:
    try:
        token = keyring.get_password(KEYRING_SERVICE, site_url)
    except Exception as error:  # each backend passes on its own library's exceptions
        message = messages.NO_KEYRING.format(url=site_url, error=type(error).__name__)
        raise UserError(message) from None
    if not token:
        raise UserError(messages.NO_TOKEN.format(url=site_url))
    return token.strip()
