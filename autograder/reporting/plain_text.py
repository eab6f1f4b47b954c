"""Clean students' text for display: escape control characters, and shorten tracebacks and paths."""

import re

#: Control characters, line separators, bidirectional controls and lone surrogates.
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
#: Matches the start of an IPython traceback entry that is a heading or a library's frame.
_NON_NOTEBOOK_FRAME = re.compile(
    r"-{20,}\s*$|\S+ +Traceback \(most recent call last\)|\s*\[\.\.\. skipping"
    r"|File .*:\d+(, in .*)?$|(?!.*ipython-input).*\.pyx? in .*$"
)
_MAX_FRAME_COUNT = 2
_CELL_FILE_PATH = re.compile(r"(?<!\S)/\S*ipykernel_\d+/\d+\.py:")
_DIRECTORY_PREFIX = re.compile(r"(?<![\w.:/)\]…])/(?:[\w.@+-]+/){2,}")


def escape_control_characters(text: str) -> str:
    """Return `text` with control characters as escape sequences, so that it is safe to print."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten_traceback(traceback: list[str]) -> str:
    """Return the last notebook frames and the message of a `traceback` that has no ANSI codes."""
    *frames, message = traceback
    notebook_frames = [
        frame for frame in frames if not _NON_NOTEBOOK_FRAME.match(frame.partition("\n")[0][:500])
    ]
    cell_frame_indices = [
        index for index, frame in enumerate(notebook_frames) if frame.startswith("Cell In")
    ]
    start = cell_frame_indices[-_MAX_FRAME_COUNT:][0] if cell_frame_indices else 0
    return redact_paths("\n".join([*notebook_frames[start:], message]))


def redact_paths(text: str) -> str:
    """Shorten the absolute paths in `text`: "/srv/lib/sklearn/base.py" becomes "…/base.py"."""
    return _DIRECTORY_PREFIX.sub("…/", _CELL_FILE_PATH.sub("line ", text))
