"""Disable lines that work interactively but not in unattended grading."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from autograder.analysis import parsing
from autograder.analysis.parsing import translate_cell
from autograder.model.diagnostics import SubmissionCode, SubmissionDiagnostic

_COMMAND_PREFIX = r"(?:sudo |uv |\S*python[\d.]* -m |\"?\{sys\.executable\}\"? -m )?"
_INSTALL = rf"[%!]?[ \t]*{_COMMAND_PREFIX}(?:pip3?|conda|mamba|apt)\b(?![.?])"
_INTERACTIVE_BACKEND = r"%matplotlib[ \t]+(?!inline\b)\w"
_SKIPPED_COMMAND = re.compile(rf"{_INSTALL}|{_INTERACTIVE_BACKEND}")
#: A cell without any of these words need not be parsed.
_TRIGGER_WORDS = re.compile(r"pip|conda|mamba|apt|%matplotlib|colab")
_SHELLS = ("bash", "sh")
#: The configuration of the mock that replaces Colab's modules: calls do nothing and upload no file.
_COLAB_RESULTS: dict[str, object] = {
    "upload.return_value": {},
    "download.return_value": None,
    "mount.return_value": None,
    "return_value": None,
}
_COLAB_MOCK = f"__import__('unittest.mock').mock.MagicMock(**{_COLAB_RESULTS})"
_MAX_DIAGNOSTIC_COUNT = 3  # for the skipped lines of one cell


@dataclass(frozen=True, order=True)
class _SourceEdit:
    """A replacement for the text from `start` to `end`, each a line index and a column."""

    start: tuple[int, int]
    end: tuple[int, int]
    replacement: str


@lru_cache(maxsize=256)  # most cells are the same for the whole class
def preprocess_cell(source: str) -> str:
    """Return `source` with installs, interactive backends and Colab imports replaced by no-ops.

    String literals and line numbers are unchanged. The agent, not this function, handles `input()`.
    """
    lines, edits = _compute_edits(source)
    for edit in reversed(edits):
        (first_line, start), (last_line, end) = edit.start, edit.end
        replaced = lines[first_line][:start] + edit.replacement + lines[last_line][end:]
        lines[first_line : last_line + 1] = [replaced, *[""] * (last_line - first_line)]
    return "\n".join(lines) if edits else source


@lru_cache(maxsize=256)
def get_preprocessing_diagnostics(source: str) -> tuple[SubmissionDiagnostic, ...]:
    """Return diagnostics for the first three skipped lines of `source`, and for `input()`."""
    lines, edits = _compute_edits(source)
    diagnostics = []
    for edit in edits[:_MAX_DIAGNOSTIC_COUNT]:
        (first_line, start), (last_line, end) = edit.start, edit.end
        skipped = (
            lines[first_line][start:end] if first_line == last_line else lines[first_line][start:]
        )
        diagnostics.append(
            SubmissionDiagnostic(SubmissionCode.LINE_SKIPPED, {"line": skipped.strip()[:60]})
        )
    if "input" in source and _has_input_call(source):
        diagnostics.append(SubmissionDiagnostic(SubmissionCode.INPUT_ANSWERED))
    return tuple(diagnostics)


def _compute_edits(source: str) -> tuple[list[str], list[_SourceEdit]]:
    """Return the lines of `source` as IPython reads them, and the edits to them in source order."""
    cell = translate_cell(source) if _TRIGGER_WORDS.search(source) else None
    if cell is None:
        return [], []
    if cell.cell_magic in _SHELLS:
        edits = list(_edit_skipped_commands(cell.lines, _split_shell_commands(cell.lines), "true"))
    else:
        edits = list(_edit_skipped_commands(cell.lines, cell.command_ranges, "pass"))
        edits += _edit_colab_imports(cell.lines, parsing.parse_python_statements(source))
    return list(cell.lines), sorted(edits)


def _edit_skipped_commands(
    lines: tuple[str, ...], command_ranges: tuple[range, ...], no_op: str
) -> Iterator[_SourceEdit]:
    """Yield an edit that replaces each command matching `_SKIPPED_COMMAND` with `no_op`."""
    for command_range in command_ranges:
        first_line, last_line = command_range[0], command_range[-1]
        indent = len(lines[first_line]) - len(lines[first_line].lstrip())
        if _SKIPPED_COMMAND.match(lines[first_line], indent):
            yield _SourceEdit((first_line, indent), (last_line, len(lines[last_line])), no_op)


def _split_shell_commands(lines: tuple[str, ...]) -> tuple[range, ...]:
    """Return the line indices of each command in a shell script, following continuation lines."""
    ends = [index + 1 for index, line in enumerate(lines) if not line.endswith("\\")]
    return tuple(range(start, end) for start, end in zip([0, *ends], ends, strict=False))


def _edit_colab_imports(
    lines: tuple[str, ...], statements: tuple[ast.stmt, ...]
) -> Iterator[_SourceEdit]:
    """Yield edits for top-level imports only. Notebooks detect Colab with one inside `try`."""
    for statement in statements:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        if replacement := _replace_colab_import(statement):
            start = _to_position(lines, statement.lineno, statement.col_offset)
            end = _to_position(lines, statement.end_lineno or 0, statement.end_col_offset or 0)
            yield _SourceEdit(start, end, replacement)


def _replace_colab_import(statement: ast.Import | ast.ImportFrom) -> str | None:
    """Return `statement` with its `google.colab` names bound to a mock, or None if it has none."""
    module = statement.module if isinstance(statement, ast.ImportFrom) else None
    mocked_names, other_imports = [], []
    for alias in statement.names:
        path = f"{module}.{alias.name}." if module else f"{alias.name}."
        if not path.startswith("google.colab."):
            other_imports.append(ast.unparse(alias))
        elif alias.name == "*":
            mocked_names += ["files", "drive"]
        else:
            mocked_names += parsing.find_bound_names(alias)
    if not mocked_names:
        return None
    mock_assignment = " = ".join([*mocked_names, _COLAB_MOCK])
    if not other_imports:
        return mock_assignment
    keyword = f"from {module} import" if module else "import"
    return f"{keyword} {', '.join(other_imports)}; {mock_assignment}"


def _to_position(lines: tuple[str, ...], line_number: int, byte_offset: int) -> tuple[int, int]:
    """Convert a line number and a byte offset from `ast` to a line index and a column."""
    line_index = line_number - 1
    column = len(lines[line_index].encode()[:byte_offset].decode(errors="ignore"))
    return line_index, column


def _has_input_call(source: str) -> bool:
    """Return whether `source` calls the built-in `input`, and not its own object of that name."""
    nodes = (node for statement in parsing.parse_statements(source) for node in ast.walk(statement))
    called = (node.func for node in nodes if isinstance(node, ast.Call))
    is_called = any(isinstance(name, ast.Name) and name.id == "input" for name in called)
    return is_called and "input" in parsing.find_used_names(source)
