"""Keep the HTML and the scaled images of a student's notebook, the main cost of their page.

A page is rewritten after every change of prose, marks or comments, while nearly all its texts stay
the same. Entries are keyed by content, so an outdated or missing file costs only time.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from markupsafe import Markup

from autograder import files
from autograder.cache.environment import get_installed_versions
from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.errors import UserError
lazy from autograder.reporting.feedback import images, typesetting

#: The distributions whose code can change an entry.
_TYPESETTING_DISTRIBUTIONS = (
    "autograder",
    "python",
    "latex2mathml",
    "markupsafe",
    "mistune",
    "nbconvert",
    "nh3",
    "pillow",
    "pygments",
)

#: Sanitized HTML or an image's URL, by a digest of its source and of the code that made it.
type TypesetEntries = Mapping[str, str]


class TypesetCache:
    """Renders texts and scales images, or takes the results from `stored_entries`."""

    def __init__(self, stored_entries: TypesetEntries | None = None) -> None:
        self._stored_entries = stored_entries or {}
        #: The entries that were computed or looked up.
        self.used_entries: dict[str, str] = {}

    def render_rich_text(self, text: str, language: str) -> Markup:
        """Return the same as `typesetting.render_rich_text`."""
        key = _compute_key(f"text {language}", text)
        if (stored_html := self._find_entry(key)) is not None:
            return Markup(stored_html)
        html = typesetting.render_rich_text(text, language)
        if html != typesetting.render_plain_text(text):  # that may be a timeout, which is not kept
            self.used_entries[key] = str(html)
        return html

    def downscale_image(self, url: str) -> str:
        """Return the same as `images.downscale_image`."""
        key = _compute_key("image", url)
        if (scaled_url := self._find_entry(key)) is None:
            scaled_url = images.downscale_image(url)
            if scaled_url != url:
                self.used_entries[key] = scaled_url
        return scaled_url

    def _find_entry(self, key: str) -> str | None:
        value = self._stored_entries.get(key)
        if not isinstance(value, str):
            return None
        self.used_entries[key] = value
        return value


@contextlib.contextmanager
def open_cache(
    assignment: Assignment, student_id: str, notebook_name: str
) -> Iterator[TypesetCache]:
    """Yield the cache of one notebook, and afterwards store exactly the entries that were used."""
    try:
        stored_entries = dict(
            json.loads(_get_path(assignment, student_id, notebook_name).read_bytes())
        )
    except OSError, ValueError, TypeError:
        stored_entries = {}
    typeset_cache = TypesetCache(stored_entries)
    yield typeset_cache
    if typeset_cache.used_entries != stored_entries:
        save_entries(assignment, student_id, notebook_name, typeset_cache.used_entries)


def save_entries(
    assignment: Assignment, student_id: str, notebook_name: str, entries: TypesetEntries
) -> None:
    """Replace the stored entries of one notebook, unless the course is read-only."""
    with contextlib.suppress(OSError, UserError):
        path = _get_path(assignment, student_id, notebook_name)
        path.parent.mkdir(parents=True, exist_ok=True)
        files.replace_file(path, json.dumps(entries).encode())
        layout.grant_group_access(assignment.course, path)


def _get_path(assignment: Assignment, student_id: str, notebook_name: str) -> Path:
    """Return a path outside `autograded/`, where a student's own file could pose as the cache."""
    directory = layout.ensure_state_directory(assignment.course) / "typeset" / assignment.name
    return directory / notebook_name / f"{student_id}.json"


def _compute_key(kind: str, source: str) -> str:
    key_text = f"{_describe_versions()}\0{kind}\0{source}"
    return hashlib.sha256(key_text.encode(errors="surrogatepass")).hexdigest()


@cache
def _describe_versions() -> str:
    versions = get_installed_versions()
    return repr([versions.get(name) for name in _TYPESETTING_DISTRIBUTIONS])
