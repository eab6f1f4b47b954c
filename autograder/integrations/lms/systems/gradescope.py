"""Gradescope: a directory such as `submission_11` per submission, and a YAML index."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
import yaml

from autograder.course.clock import parse_datetime
from autograder.errors import UserError
from autograder.integrations.lms.identity import Person, is_placeholder, make_key
from autograder.integrations.lms.interface import DownloadContext, Lms, LmsAttempt, MatchedFile
from autograder.submission.archive import READ_ERRORS, ArchiveEntry
from autograder.tables import strip_float_suffix

#: Builds no objects and leaves every value as text, so an id keeps its zeros.
_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
INDEX_FILE_NAME = "submission_metadata.yml"
MAX_INDEX_BYTES = 200_000_000
#: The keys to load. Most of the file is the results of every attempt, which are skipped.
_INDEX_KEYS = (":submitters", ":created_at", ":name", ":email", ":sid")

INDEX_TOO_LARGE = f"{INDEX_FILE_NAME} is larger than {MAX_INDEX_BYTES // 10**6} MB, the limit."
BAD_INDEX = (
    f"{INDEX_FILE_NAME} cannot be read: {{error}}. Export the submissions from Gradescope again."
)


class _IndexSubmitter(msgspec.Struct, rename=":{}".format):
    """A submitter in the index, whose keys are Ruby symbols such as `:name`."""

    name: str = ""
    email: str = ""
    #: Optional, and possibly typed by the student.
    sid: str = ""


class _IndexSubmission(msgspec.Struct, rename=":{}".format):
    """A submission in the index. A YAML null is read as the empty string."""

    submitters: list[_IndexSubmitter] | Literal[""]
    created_at: str = ""


class Gradescope(Lms):
    title = "Gradescope"
    pattern = re.compile(r"(?P<directory>submission_\d+)(?P<file>)")
    index_file = INDEX_FILE_NAME
    duplicate_name_advice = "Give each student an id of their own in Gradescope's roster."

    def parse_attempts(
        self, files: Sequence[MatchedFile], context: DownloadContext
    ) -> Iterator[LmsAttempt]:
        # A student may have uploaded a file of that name too, which lies deeper.
        indexes = [entry for entry in context.entries if self.is_metadata_file(entry)]
        index = min(indexes, key=lambda entry: len(entry.parts))
        submissions = _read_index(index)
        times = {
            directory: _parse_creation_time(directory, submission.created_at)
            for directory, submission in submissions.items()
        }
        for file in files:
            directory = file.match["directory"]
            if directory not in submissions or not file.path:
                continue
            people = list(filter(None, map(_to_person, submissions[directory].submitters or ())))
            for person in people:
                yield LmsAttempt(
                    person,
                    [(file.path, file.entry)],
                    submitted_at=times[directory],
                    group=directory if len(people) > 1 else "",
                )

    def is_metadata_file(self, entry: ArchiveEntry) -> bool:
        return entry.parts[-1] == INDEX_FILE_NAME


def _read_index(index: ArchiveEntry) -> dict[str, _IndexSubmission]:
    """Return the submissions by directory name. Raises `UserError` if `index` is unusable."""
    if index.size > MAX_INDEX_BYTES:
        raise UserError(INDEX_TOO_LARGE)
    try:
        documents = msgspec.convert(
            load_filtered_yaml(index.read(), _INDEX_KEYS), list[dict[str, _IndexSubmission]]
        )
    except msgspec.ValidationError, TypeError, RecursionError:
        documents = []
    except (yaml.YAMLError, ValueError, *READ_ERRORS) as error:
        raise UserError(BAD_INDEX.format(error=" ".join(str(error).split()))) from None
    if not documents:
        raise UserError(BAD_INDEX.format(error="it does not list the submitters"))
    return {
        directory: submission
        for document in documents
        for directory, submission in document.items()
    }


def _parse_creation_time(directory: str, text: str) -> datetime | None:
    try:
        return parse_datetime(text) if text else None
    except ValueError as error:
        cause = f"the time of {directory}, {text!r}: {error}"
        raise UserError(BAD_INDEX.format(error=cause)) from None


def _to_person(submitter: _IndexSubmitter) -> Person | None:
    """Convert `submitter`; None if they have neither an email address nor a student id."""
    values = submitter.email.strip(), submitter.sid.strip()
    ids = [strip_float_suffix(value) for value in values if not is_placeholder(value)]
    keys = [make_key("id", value) for value in ids]
    return Person(keys, submitter.name.strip(), proposed_id=ids[-1]) if ids else None


def load_filtered_yaml(data: bytes, keys: Collection[str]) -> list[Any]:
    """Return each non-empty document as dicts, lists and text. Nested dicts keep only `keys`.

    Other values are skipped in the event stream, so unlike with `yaml.load`, memory does not grow
    with them. Raises `yaml.YAMLError` or `ValueError` if `data` is malformed.
    """
    # YAML 1.2 lets a document follow a `...` line without `---`, and PyYAML requires that marker.
    events = yaml.parse(re.sub(rb"(?m)^\.\.\.(?=\s)", b"---", data), _LOADER)
    values_by_anchor: dict[str, Any] = {}

    def read_node(start_event: yaml.Event, selected_keys: Collection[str] | None) -> Any:
        value: Any
        if isinstance(start_event, yaml.AliasEvent):
            if start_event.anchor not in values_by_anchor:
                raise ValueError(
                    f"the value of *{start_event.anchor} is not in the part that is read"
                )
            return values_by_anchor[start_event.anchor]
        if isinstance(start_event, yaml.ScalarEvent):
            value = start_event.value
        elif isinstance(start_event, yaml.SequenceStartEvent):
            value = [read_node(event, keys) for event in _iter_entries(events)]
        else:
            value = {}
            for event in _iter_entries(events):
                name = read_node(event, keys)
                if selected_keys is None or name in selected_keys:
                    value[name] = read_node(next(events), keys)
                else:
                    _skip_node(next(events), events)
        if anchor := getattr(start_event, "anchor", None):
            values_by_anchor[anchor] = value
        return value

    documents = [read_node(event, None) for event in events if isinstance(event, yaml.NodeEvent)]
    return list(filter(None, documents))


def _iter_entries(events: Iterator[yaml.Event]) -> Iterator[yaml.Event]:
    """Yield the first event of each entry in a collection. The caller consumes the others."""
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        yield event


def _skip_node(start_event: yaml.Event, events: Iterator[yaml.Event]) -> None:
    """Consume the `events` of the node that begins with `start_event`."""
    depth = 1 if isinstance(start_event, yaml.CollectionStartEvent) else 0
    while depth:
        event = next(events)
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1


LMS = Gradescope()
