"""Parse a student's notebook leniently, and classify the contents of its cells."""

import ast
import codecs
import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from nbformat import from_dict
from nbgrader.utils import compute_checksum

from autograder.analysis import parsing
from autograder.errors import NeedsReviewError
from autograder.model.diagnostics import SubmissionCode, SubmissionDiagnostic
from autograder.model.source import CellRole, SourceCell, compute_prose_digest

MAX_NOTEBOOK_BYTES = 50_000_000
MAX_CELL_COUNT = 2000
MAX_JSON_DEPTH = 100
MAX_JSON_VALUE_COUNT = 2_000_000
#: Characters in all cells. One cell counts for at most `MAX_SOURCE_LENGTH`, since it may hold a
#: pasted image.
MAX_TOTAL_SOURCE_LENGTH = 2_000_000
_CODES_BY_SIGNATURE = {
    b"%pdf": SubmissionCode.PDF_FILE,
    b"<": SubmissionCode.WEB_PAGE,
    b"pk\3\4": SubmissionCode.ZIP_FILE,
}
_FENCED_BLOCK = re.compile(r"^```[\w+#-]*\n(.*?)^```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True, eq=False)
class StudentCell:
    """A cell of a student's notebook, as it was saved or after repair."""

    #: "code", "markdown" or "raw".
    cell_type: str
    source: str
    id: str = ""
    #: The grade id in the cell's metadata, which may well be wrong.
    name: str = ""
    #: Its metadata marks it as a test or as read-only.
    is_locked: bool = False
    #: Its source matches its own nbgrader checksum, which may be from an earlier release.
    is_unmodified: bool = False
    #: It is tagged `skip-execution`.
    is_skipped: bool = False
    #: It is editable prose with a text that was released, perhaps in an earlier wording.
    is_released_prose: bool = False
    outputs: list[Any] = field(default_factory=list)
    attachments: dict[str, Any] = field(default_factory=dict)

    @property
    def is_code(self) -> bool:
        return self.cell_type == "code"


@dataclass(frozen=True)
class StudentNotebook:
    """The parts of a student's notebook that grading uses."""

    cells: tuple[StudentCell, ...]
    #: The grade ids of the release that the student fetched; None if the metadata lacks them.
    released_grade_ids: frozenset[str] | None


def parse_notebook(data: bytes) -> StudentNotebook:
    """Parse the notebook file `data`, ignoring invalid fields that grading does not need.

    Raises `NeedsReviewError` with one diagnostic, to which the caller adds the parameter `file`.
    """
    _check_bytes(data)
    tree = _load_json(data)
    # See `model.source.make_release_stamp`.
    release_stamp = _get_field(_get_field(tree, "metadata", dict), "autograder", dict)
    grade_ids = frozenset(_get_field(release_stamp, "cells", str).split())
    prose_digests = frozenset(_get_field(release_stamp, "prose", str).split())
    return StudentNotebook(_parse_cells(tree, prose_digests), grade_ids or None)


def normalize_text(value: Any) -> str:
    """Return a notebook's text field, which may be a list of lines, with Unix line endings."""
    text = "".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return text.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace").decode()


def _check_bytes(data: bytes) -> None:
    """Raise `NeedsReviewError` if `data` is clearly not a notebook, or is too large to load."""
    if len(data) > MAX_NOTEBOOK_BYTES:
        raise NeedsReviewError(
            SubmissionDiagnostic(
                SubmissionCode.NOTEBOOK_TOO_LARGE, {"limit": MAX_NOTEBOOK_BYTES // 10**6}
            )
        )
    if not data.strip():
        raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.EMPTY_FILE))
    for signature, code in _CODES_BY_SIGNATURE.items():
        if _starts_with(data, signature):
            raise NeedsReviewError(SubmissionDiagnostic(code))
    if sum(map(data.count, (b",", b"[", b"{"))) > MAX_JSON_VALUE_COUNT:
        raise NeedsReviewError(
            SubmissionDiagnostic(SubmissionCode.TOO_MANY_VALUES, {"limit": MAX_JSON_VALUE_COUNT})
        )


def _starts_with(data: bytes, signature: bytes) -> bool:
    return data[:1000].removeprefix(codecs.BOM_UTF8).lstrip().lower().startswith(signature)


def _load_json(data: bytes) -> Any:
    try:
        tree = json.loads(data, strict=False)
        _check_depth(tree)
    except RecursionError:
        raise NeedsReviewError(
            SubmissionDiagnostic(SubmissionCode.NESTED_TOO_DEEP, {"limit": MAX_JSON_DEPTH})
        ) from None
    except UnicodeError:
        raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.NOT_UNICODE)) from None
    except ValueError:
        if _starts_with(data, b"{"):
            raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.INVALID_JSON)) from None
        raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.NOT_A_NOTEBOOK)) from None
    return tree


def _check_depth(tree: Any) -> None:
    """Raise `RecursionError` beyond `MAX_JSON_DEPTH`, as `json` does at a far greater depth."""
    level: list[Any] = [tree] if isinstance(tree, dict) else []
    for _ in range(MAX_JSON_DEPTH):
        values: list[Any] = []
        for node in level:
            values += node.values() if isinstance(node, dict) else node
        level = [value for value in values if isinstance(value, dict | list)]
        if not level:
            return
    raise RecursionError


def _parse_cells(tree: Any, prose_digests: frozenset[str]) -> tuple[StudentCell, ...]:
    raw_cells = _get_field(tree, "cells", list)
    if not raw_cells and _get_field(tree, "worksheets", list):
        raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.OLD_NBFORMAT))
    if not raw_cells:
        raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.NO_CELLS))
    if len(raw_cells) > MAX_CELL_COUNT:
        raise NeedsReviewError(
            SubmissionDiagnostic(SubmissionCode.TOO_MANY_CELLS, {"limit": MAX_CELL_COUNT})
        )
    cells = tuple(_parse_cell(raw_cell, prose_digests) for raw_cell in raw_cells)
    if (
        sum(min(len(cell.source), parsing.MAX_SOURCE_LENGTH) for cell in cells)
        > MAX_TOTAL_SOURCE_LENGTH
    ):
        raise NeedsReviewError(
            SubmissionDiagnostic(SubmissionCode.TOO_MUCH_TEXT, {"limit": MAX_TOTAL_SOURCE_LENGTH})
        )
    return cells


def _parse_cell(raw_cell: Any, prose_digests: frozenset[str]) -> StudentCell:
    if not isinstance(raw_cell, dict) or not isinstance(raw_cell.get("source"), str | list):
        raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.CELL_WITHOUT_TEXT))
    metadata = _get_field(raw_cell, "metadata", dict)
    nbgrader_metadata = _get_field(metadata, "nbgrader", dict)
    cell_type, source = _get_field(raw_cell, "cell_type", str), normalize_text(raw_cell["source"])
    return StudentCell(
        cell_type=cell_type if cell_type in ("code", "markdown") else "raw",
        source=source,
        id=_get_field(raw_cell, "id", str),
        name=_get_field(nbgrader_metadata, "grade_id", str),
        is_locked=bool(nbgrader_metadata.get("grade") or nbgrader_metadata.get("locked"))
        and not nbgrader_metadata.get("solution"),
        is_unmodified=_matches_checksum(cell_type, source, nbgrader_metadata),
        is_skipped="skip-execution" in _get_field(metadata, "tags", list),
        is_released_prose=cell_type != "code" and compute_prose_digest(source) in prose_digests,
        outputs=_get_field(raw_cell, "outputs", list),
        attachments=_get_field(raw_cell, "attachments", dict),
    )


def _matches_checksum(cell_type: str, source: str, nbgrader_metadata: dict[str, Any]) -> bool:
    """Return whether a cell matches the checksum in its own `nbgrader_metadata`."""
    if "checksum" not in nbgrader_metadata:
        return False
    try:
        node = from_dict(
            {"cell_type": cell_type, "source": source, "metadata": {"nbgrader": nbgrader_metadata}}
        )
        return bool(compute_checksum(node) == nbgrader_metadata["checksum"])
    except KeyError, AttributeError, TypeError, ValueError, OverflowError:
        return False  # the metadata can hold anything


def _get_field(tree: Any, key: str, expected_type: type) -> Any:
    """Return `tree[key]` if it is an `expected_type`, and otherwise an empty value of that type."""
    value = tree.get(key) if isinstance(tree, dict) else None
    return value if isinstance(value, expected_type) else expected_type()


def collapse_whitespace(source: str) -> str:
    """Return `source` stripped, with each run of white space replaced by one space."""
    return " ".join(source.split())


def extract_code(cell: StudentCell) -> str:
    """Return the code in `cell`, even if it has been converted to Markdown.

    If a Markdown cell has fenced blocks, only their contents count.
    """
    blocks = [] if cell.is_code else _FENCED_BLOCK.findall(cell.source)
    return "".join(blocks) if blocks else cell.source


def find_cell_definitions(cell: StudentCell) -> frozenset[str]:
    """Return the global names that the code in `cell` defines."""
    return parsing.find_defined_names(extract_code(cell))


def matches_release(cell: StudentCell, source_cell: SourceCell) -> bool:
    """Return whether `cell` equals the released `source_cell`, apart from white space."""
    return collapse_whitespace(cell.source) == collapse_whitespace(source_cell.released_source)


def is_blank(cell: StudentCell, source_cell: SourceCell, *, is_python: bool = True) -> bool:
    """Return whether `cell` is empty or still the stub of the answer `source_cell`.

    In an automatically graded answer comments do not count: a stub whose "# YOUR CODE HERE" became
    "# no idea" is blank. In a manually graded one the comment may be the answer. Comments are
    recognized only if `is_python`, since in another language a `#` line may be code.
    """
    if cell.is_unmodified or not cell.source.strip() or matches_release(cell, source_cell):
        return True
    is_too_long = len(cell.source) > 2 * len(source_cell.released_source) + 500
    if source_cell.role is not CellRole.ANSWER or is_too_long or not is_python:
        return False
    statements = parsing.parse_statements(extract_code(cell))
    stub_statements = parsing.parse_statements(source_cell.released_source)
    return bool(stub_statements) and list(map(ast.dump, statements)) == list(
        map(ast.dump, stub_statements)
    )


def is_continuation(first: str, second: str) -> bool:
    """Return whether the code `second` completes a statement that the code `first` begins.

    "def f(x):" is continued by "return x" with an indent, and "y = (1 +" by "2)". "y = 1" is not
    continued by "z = 2", since each runs alone. White space in an otherwise empty cell is no
    indent.
    """
    if not second.strip():
        return False
    # IPython dedents a cell, so an indent is a syntax error only after another statement.
    is_standalone = bool(parsing.parse_statements(f"pass\n{second}"))
    is_indented = second.lstrip("\n").startswith((" ", "\t")) and not is_standalone
    if not is_indented and parsing.parse_statements(first):
        return False
    if not parsing.parse_statements(f"{first}\n{second}"):
        return False
    return is_indented or not parsing.parse_statements(second) or first.rstrip().endswith(":")


def join_cells(first: StudentCell, second: StudentCell) -> StudentCell:
    """Return `first` with the source, outputs and attachments of `second` appended."""
    separator = "\n" if first.is_code else "\n\n"
    return replace(
        first,
        source=first.source + separator + second.source,
        outputs=first.outputs + second.outputs,
        attachments=first.attachments | second.attachments,
    )


def convert_to_answer(source_cell: SourceCell, cell: StudentCell) -> StudentCell:
    """Return `cell` with the cell type of `source_cell`, and without a `skip-execution` tag."""
    source = extract_code(cell) if source_cell.is_code else cell.source
    return replace(cell, cell_type=source_cell.cell_type, source=source, is_skipped=False)
