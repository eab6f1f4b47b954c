"""Select the file to grade for each answer module, and add its answers to the repaired notebook."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import PurePosixPath

from autograder.analysis import parsing
from autograder.course import modules as answer_modules
from autograder.errors import NeedsReviewError
from autograder.model.diagnostics import (
    SubmissionCode,
    SubmissionDiagnostic,
    make_truncated_list_params,
)
from autograder.model.modules import SourceModule
from autograder.model.source import SourceCell, SourceNotebook
from autograder.model.types import Files
from autograder.submission.module_repair import RepairedModule, repair_module
from autograder.submission.notebook import StudentCell
from autograder.submission.repair import RepairedCell, RepairedNotebook

_PYTHON_FILE_NAME = re.compile(r".*\.py\b[^/]*|.*\.txt", re.IGNORECASE)
_DEFINED_NAME = re.compile(r"^(?:(?:async +)?def +|class +|(?=\w+ *=))(\w+)", re.MULTILINE)
_WRITEFILE_MAGIC = re.compile(r"\s*%%(?:write)?file[ \t]+(?:\./)?(\S+)[ \t]*\n")
_MAX_COPY_COUNT = 20
_MAX_LISTED_COUNT = 8


class _NameMatch(IntEnum):
    """How well a file's name matches a module's."""

    NONE = 0
    #: As an LMS or a browser renames it: "smith_41_layers.py", "layers (1).py", "layers.py.txt".
    RENAMED = 1
    EQUAL = 2


@dataclass(frozen=True)
class DiscoveredModule:
    """The student's copy of an answer module."""

    #: The path within the submission. Empty if it was not submitted, and `repaired` is the stub.
    path: str
    repaired: RepairedModule

    def list_diagnostics(self, notebook_path: str) -> Iterator[SubmissionDiagnostic]:
        """Yield each way in which the file to import differs from the one beside the notebook."""
        repaired, file = self.repaired, self.repaired.module.path
        if not self.path:
            yield SubmissionDiagnostic(SubmissionCode.FILE_NOT_SUBMITTED, {"file": file})
        elif PurePosixPath(self.path) != PurePosixPath(notebook_path).parent / file:
            params = {"file": file, "found": self.path}
            yield SubmissionDiagnostic(SubmissionCode.MODULE_FOUND_AS, params)
        for line in repaired.error_lines[:_MAX_LISTED_COUNT]:
            yield SubmissionDiagnostic(
                SubmissionCode.MODULE_SYNTAX_ERROR, {"file": file, "line": line}
            )
        if repaired.restored_names:
            yield SubmissionDiagnostic(
                SubmissionCode.DEFINITIONS_RESTORED,
                {"file": file, "names": list(repaired.restored_names)},
            )


def discover_modules(
    modules: Sequence[SourceModule], files: Files
) -> dict[SourceModule, DiscoveredModule]:
    """Return the repaired copy in `files` of each of `modules`, or else its stub.

    Raises `NeedsReviewError` if a module's file is unreadable, or if staff must choose a copy.
    """
    paths: dict[SourceModule, list[str]] = {module: [] for module in modules}
    for path in sorted(files, key=lambda path: (len(path), path)) if modules else ():
        if module := identify_module(modules, path, files[path]):
            paths[module].append(path)
    return {module: _select_copy(module, paths[module], files) for module in modules}


def _decode_leniently(data: bytes) -> str:
    """Decode the start of `data`, one character past the limit, even if Python would refuse it."""
    data = data[: 4 * parsing.MAX_SOURCE_LENGTH]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    try:
        return answer_modules.decode_module(data)
    except SyntaxError, ValueError, LookupError:
        return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _match_name(path: str, module: SourceModule) -> _NameMatch:
    name, expected = PurePosixPath(path).name.casefold(), PurePosixPath(module.path.casefold())
    if name == expected.name:
        return _NameMatch.EQUAL
    stem = re.escape(expected.stem)
    pattern = rf"(.*[_ -])?{stem}(\.py)?([ _-]*(\(\d+\)|\d+|copy))*(\.py|\.txt)+"
    return _NameMatch.RENAMED if re.fullmatch(pattern, name[-100:]) else _NameMatch.NONE


def _compute_defined_fraction(source: str, module: SourceModule) -> float:
    """Return the fraction of the stub's top-level names that `source` appears to define."""
    names = set(
        answer_modules.list_top_level_names(module.released_source)
        or answer_modules.list_top_level_names(module.solution_source)
    )
    return len(names.intersection(_DEFINED_NAME.findall(source))) / max(len(names), 1)


def identify_module(modules: Sequence[SourceModule], path: str, data: bytes) -> SourceModule | None:
    """Return the one of `modules` that the file `path` is a copy of, or None.

    A file with another name must define one of the module's names if it looks renamed, and
    otherwise more than half of them.
    """
    if not _PYTHON_FILE_NAME.fullmatch(PurePosixPath(path).name):
        return None
    source = _decode_leniently(data)
    scores = {}
    for module in modules:
        name_match, fraction = _match_name(path, module), _compute_defined_fraction(source, module)
        is_renamed = PurePosixPath(path).name not in module.provided_names and fraction > (
            0 if name_match else 1 / 2
        )
        if name_match is _NameMatch.EQUAL or is_renamed:
            scores[module] = (f"/{path}".endswith(f"/{module.path}"), name_match, fraction)
    best = max(scores, key=scores.__getitem__, default=None)
    if best and "/" in best.path and not scores[best][0] and not scores[best][2]:
        return None  # such as the `__init__.py` of another package
    return best


def _select_copy(module: SourceModule, paths: Sequence[str], files: Files) -> DiscoveredModule:
    """Return the copy among `paths` that has answers, or else a blank one, or else the stub.

    A copy with an unrelated name, such as "layers_old.py", counts only if no other has answers.
    """
    named_paths = [path for path in paths if _match_name(path, module)]
    blank_copies: list[DiscoveredModule] = []
    for group in (named_paths, [path for path in paths if path not in named_paths]):
        path_by_contents = {files[path]: path for path in reversed(group)}
        distinct_paths = [path for path in group if path_by_contents[files[path]] == path]
        if len(distinct_paths) > _MAX_COPY_COUNT:
            raise _make_copies_error(distinct_paths)
        copies = [_read_copy(module, path, files[path]) for path in distinct_paths]
        attempted = [copy for copy in copies if not copy.repaired.is_blank]
        if len({copy.repaired.source.strip() for copy in attempted}) > 1:
            raise _make_copies_error([copy.path for copy in attempted])
        if attempted:
            return attempted[0]
        blank_copies += copies
    return next(iter(blank_copies), None) or DiscoveredModule(
        "", repair_module(module, module.released_source)
    )


def _make_copies_error(paths: list[str]) -> NeedsReviewError:
    params = make_truncated_list_params("files", paths, _MAX_LISTED_COUNT)
    return NeedsReviewError(
        SubmissionDiagnostic(SubmissionCode.SEVERAL_COPIES, params),
        SubmissionDiagnostic(SubmissionCode.CHOOSE_COPY),
    )


def _read_copy(module: SourceModule, path: str, data: bytes) -> DiscoveredModule:
    """Repair `data`. Raise `NeedsReviewError` if it is too long, or is not Python at all."""
    source = _decode_leniently(data)
    if len(source) >= parsing.MAX_SOURCE_LENGTH:
        params = {"file": path, "limit": parsing.MAX_SOURCE_LENGTH}
        raise NeedsReviewError(SubmissionDiagnostic(SubmissionCode.TOO_MUCH_TEXT, params))
    not_python = NeedsReviewError(SubmissionDiagnostic(SubmissionCode.NOT_PYTHON, {"file": path}))
    if "\0" in source or source.lstrip().startswith(("<", "{", "%PDF")):
        raise not_python
    try:
        repaired = repair_module(module, source)
    except RecursionError:
        raise not_python from None
    if repaired.error_lines and not _compute_defined_fraction(source, module):
        raise not_python
    return DiscoveredModule(path, repaired)


def collect_sibling_files(
    discovered: Mapping[SourceModule, DiscoveredModule], files: Files
) -> Files:
    """Return the Python files beside the `discovered` copies, by their paths beside the modules."""
    siblings: Files = {}
    for module, copy in discovered.items():
        directory = PurePosixPath(copy.path).parent
        for path in map(PurePosixPath, files) if copy.path else ():
            if path.parent == directory and path.suffix == ".py" and str(path) != copy.path:
                siblings[str(PurePosixPath(module.path).with_name(path.name))] = files[str(path)]
    return siblings


def extract_written_modules(notebook_path: str, repaired: RepairedNotebook) -> Files:
    """Return the Python files that the student's `%%writefile` cells write, as on Colab."""
    directory = PurePosixPath(notebook_path).parent
    return {
        str(directory / match[1]): cell.cell.source[match.end() :].encode()
        for cell in repaired.repaired_cells
        if cell.is_helper and cell.cell.is_code
        if (match := _WRITEFILE_MAGIC.match(cell.cell.source))
    }


def insert_module_answers(
    repaired: RepairedNotebook,
    source_notebook: SourceNotebook,
    discovered: Mapping[SourceModule, DiscoveredModule],
) -> RepairedNotebook:
    """Return `repaired` with a cell for each answer that `source_notebook` takes from a module."""
    preceding: dict[SourceCell | None, list[RepairedCell]] = {}
    pending: list[RepairedCell] = []
    for cell in source_notebook.cells:
        if answer := cell.module_answer:
            source = discovered[answer.module].repaired.extract_answer(answer.name)
            source = source or _find_notebook_definition(repaired, answer.name)
            text = answer.format_cell(source) if source else cell.released_source
            pending.append(RepairedCell(StudentCell("code", text), cell, cell, not source))
        else:
            preceding[cell], pending = pending, []
    cells = [
        cell
        for own_cell in repaired.repaired_cells
        for cell in (*preceding.get(own_cell.source_cell, ()), own_cell)
    ]
    return replace(repaired, repaired_cells=cells + pending)


def _find_notebook_definition(repaired: RepairedNotebook, name: str) -> str:
    """Return the function or class `name` from a cell that the student added, or ""."""
    sources = [c.cell.source for c in repaired.repaired_cells if c.is_helper and c.cell.is_code]
    definitions = [
        parsing.extract_source(source, [statement])
        for source in sources
        for statement in parsing.find_definitions(source)
        if getattr(statement, "name", "") == name
    ]
    return "".join(definitions[-1:])
