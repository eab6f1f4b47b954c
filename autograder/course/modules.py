"""Load an answer module: a `.py` file in `source/<assignment>/` that has solution regions."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib.util import decode_source

from nbgrader.preprocessors import ClearSolutions
from traitlets.config import Config

from autograder.analysis import parsing
from autograder.course.markers import (
    RegionMarkers,
    find_directive_keywords,
    read_region_markers,
    remove_directives,
    strip_solution_markers,
)
from autograder.errors import UserError
from autograder.model.modules import SourceModule

_ENCODING_DECLARATION = re.compile(r"\A((?:[ \t]*(?:#.*)?\n)??[ \t]*#.*?coding[:=][ \t]*)[-\w.]+")


def has_solution_marker(path: str, data: bytes, markers: RegionMarkers) -> bool:
    """Return whether the file `path`, with contents `data`, is Python with a solution delimiter."""
    return path.endswith(".py") and any(marker.encode() in data for marker in markers.solution)


def decode_module(data: bytes) -> str:
    """Decode `data` as Python does, and change its encoding declaration, if any, to UTF-8.

    Raise `SyntaxError` or `UnicodeError` if Python could not decode it.
    """
    return _ENCODING_DECLARATION.sub(r"\1utf-8", decode_source(data))


def find_syntax_error(source: str) -> SyntaxError | None:
    """Return the error that compiling the module `source` raises, or None."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<module>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except ValueError, RecursionError, MemoryError:
        return SyntaxError("too deeply nested", ("<module>", 1, 1, ""))
    return None


def load_source_module(path: str, data: bytes, config: Config, location: str) -> SourceModule:
    """Return the answer module `path`, whose contents are `data`.

    Raise `UserError`, which begins with `location`, if the module or its stub is invalid.
    """
    markers = read_region_markers(config)
    try:
        source = decode_module(data)
        if len(source) >= parsing.MAX_SOURCE_LENGTH // 2:
            raise ValueError(
                f"It has more than {parsing.MAX_SOURCE_LENGTH // 2:,} characters. "
                "Move the code that students do not edit to another module."
            )
        if error := find_syntax_error(source):
            raise ValueError(f"Line {error.lineno} is not valid Python: {error.msg}.")
        stub = _replace_regions(source, markers, ClearSolutions(config=config).code_stub["python"])
        if error := find_syntax_error(stub):
            raise ValueError(
                f"Line {error.lineno} of its stub is not valid Python: {error.msg}. "
                "Make each solution region cover whole statements."
            )
    except (ValueError, SyntaxError) as problem:
        raise UserError(f"{location} cannot be used: {problem}") from problem
    solution = strip_solution_markers(source, markers)
    return SourceModule(
        path, source, remove_directives(stub) + "\n", remove_directives(solution) + "\n"
    )


def _iter_regions(lines: Sequence[str], markers: RegionMarkers) -> Iterator[range]:
    """Yield the line indices of each solution region. Raise `ValueError` for an unpaired marker."""
    begin, end = markers.solution
    start = None
    for index, line in enumerate(lines):
        if begin in line:
            if start is not None:
                break
            start = index
        elif end in line:
            if start is None:
                raise ValueError(f"Line {index + 1} ends a region that no {begin!r} begins.")
            yield range(start, index + 1)
            start = None
    if start is not None:
        raise ValueError(f"The region that begins on line {start + 1} has no {end!r}.")


def _replace_regions(source: str, markers: RegionMarkers, code_stub: str) -> str:
    """Return `source` with `code_stub` in place of each solution region.

    A region outside any function gets only the stub's comments, so that the import does not raise.
    """
    lines = parsing.split_lines(source)
    nodes = [node for top in parsing.parse_statements(source) for node in ast.walk(top)]
    statements = sorted(
        (node for node in nodes if isinstance(node, ast.stmt)), key=lambda node: node.lineno
    )
    functions = [node for node in statements if isinstance(node, parsing.FUNCTION_NODES)]
    for region in reversed(list(_iter_regions(lines, markers))):
        first = next((node for node in statements if node.lineno - 1 in region), None)
        first_line = lines[first.lineno - 1 if first else region.start]
        indent = first_line.removesuffix(first_line.lstrip())
        stub_lines = code_stub.split("\n")
        if first and not any(
            function.lineno < first.lineno <= (function.end_lineno or 0) for function in functions
        ):
            stub_lines = [line for line in stub_lines if line.startswith("#")]
            stub_lines += ["pass"] if indent else []
        lines[region.start : region.stop] = [indent + line for line in stub_lines]
    return "\n".join(lines)


def find_binding_statements(source: str, name: str) -> list[ast.stmt]:
    """Return the top-level statements of the module `source` that bind or mutate `name`."""
    return list(_index_statements(source).get(name, ()))


def list_top_level_names(source: str) -> list[str]:
    """Return the names that the module `source` binds other than by an import, in order."""
    return [
        name
        for name, statements in _index_statements(source).items()
        if not all(isinstance(node, ast.Import | ast.ImportFrom) for node in statements)
        and any(name in parsing.find_bound_names(node) for node in statements)
    ]


@lru_cache(maxsize=32)
def _index_statements(source: str) -> dict[str, list[ast.stmt]]:
    statements: dict[str, list[ast.stmt]] = {}
    for statement in parsing.parse_statements(source):
        for name in sorted(
            {*parsing.find_bound_names(statement), *parsing.find_mutated_names(statement)}
        ):
            statements.setdefault(name, []).append(statement)
    return statements


def is_same_definition(source: str, other_source: str, name: str) -> bool:
    """Return whether two modules define `name` alike, apart from comments and layout."""
    first, second = (find_binding_statements(text, name) for text in (source, other_source))
    return len(first) == len(second) and all(map(ast.compare, first, second, strict=True))


def extract_definition(source: str, name: str) -> str:
    """Return the lines of the module `source` that define `name`.

    They include the indented comments that end a block, and the directives above a definition.
    """
    lines = parsing.split_lines(source)
    indices: set[int] = set()
    for statement in find_binding_statements(source, name):
        decorators = getattr(statement, "decorator_list", [])
        start = min(node.lineno for node in [statement, *decorators]) - 1
        stop = statement.end_lineno or 0
        while start and find_directive_keywords(lines[start - 1]):
            start -= 1
        while stop < len(lines) and re.match(r"\s*$|\s+#", lines[stop]):
            stop += 1
        indices.update(range(start, stop))
    return "\n".join(lines[index] for index in sorted(indices)).rstrip()


def replace_definition(source: str, name: str, replacement: str) -> str:
    """Return the module `source` with the code `replacement` in place of what defines `name`."""
    lines = parsing.split_lines(source)
    for statement in reversed(find_binding_statements(source, name)):
        decorators = getattr(statement, "decorator_list", [])
        start = min(node.lineno for node in [statement, *decorators]) - 1
        lines[start : statement.end_lineno] = [replacement]
        replacement = ""
    return "\n".join([*lines, replacement])
