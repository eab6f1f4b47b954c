"""Parse a cell's code, including IPython's magics, and find the names and modules that it uses.

Magics are translated into plain Python, with every line kept at its line number.
"""

import ast
import re
import tokenize
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from IPython.core.inputtransformer2 import TokenTransformBase, TransformerManager

from autograder.analysis import scopes

FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITION_NODES = (ast.Import, ast.ImportFrom, *FUNCTION_NODES, ast.ClassDef)
#: Longer cells are not parsed: a syntax tree takes some hundred times the memory of its text.
MAX_SOURCE_LENGTH = 100_000
#: Stands for every module, where code computes a module's name at run time.
ANY_MODULE = "*"
#: More module names than this are replaced by `ANY_MODULE`.
_MAX_IMPORT_COUNT = 200
_STATEMENT_START = r"(?:^|[;:])[ \t]*"
_FROM_IMPORT = re.compile(rf"{_STATEMENT_START}from[ \t]+(\w+)[\w.]*[ \t]+import\b", re.MULTILINE)
_IMPORT = re.compile(rf"{_STATEMENT_START}import[ \t]+([\w., \t]+)", re.MULTILINE)
_IMPORT_CALL = re.compile(r"""\b(?:import_module|__import__)\(\s*(?:["'](\w+)[\w.]*["']\s*[,)])?""")
_MAGIC_LINE = re.compile(r"^[ \t]*[%!].*", re.MULTILINE)

#: The magics that run what follows them as Python.
_PYTHON_MAGICS = ("time", "timeit", "prun", "capture")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_OPTIONS = re.compile(r"(\s*-[a-zA-Z] ?\d*(?=\s))*")  # as in "%timeit -n 10 -q f(x)"
#: IPython tokenizes the whole cell again after each magic. This bounds the total.
_MAX_SCANNED_CHARACTERS = 200_000


@dataclass(frozen=True)
class TranslatedCell:
    """A cell as IPython interprets it. `lines` and `python_lines` have one item per source line."""

    #: The original lines, without pasted prompts and without an indent common to all of them.
    lines: tuple[str, ...]
    #: The translated lines. A cell magic's own line is empty, and so is a body that is not Python.
    python_lines: tuple[str, ...]
    #: The indices of the lines that each `%magic`, `!command` or `name?` takes up.
    command_ranges: tuple[range, ...] = ()
    #: "time" for a cell that begins with `%%time`.
    cell_magic: str | None = None


def split_lines(source: str) -> list[str]:
    """Split `source` at the line endings that Python's tokenizer recognizes, and drop them."""
    return re.split(r"\r\n|\r|\n", source)


@lru_cache(maxsize=32)
def translate_cell(source: str) -> TranslatedCell | None:
    """Translate the magics in the cell `source` into Python.

    Return None if IPython would reject the cell, or if it is too long or has too many magics.
    """
    if len(source) >= _MAX_SCANNED_CHARACTERS:
        return None
    lines = _clean_lines(split_lines(source))
    cell_magic = _CELL_MAGIC.match("\n".join(lines))
    if not cell_magic:
        return _translate_commands(lines)
    start = next(index for index, line in enumerate(lines) if line.strip()) + 1
    header, blank_header = tuple(lines[:start]), ("",) * start
    if cell_magic[1] not in _PYTHON_MAGICS:
        return TranslatedCell(tuple(lines), ("",) * len(lines), cell_magic=cell_magic[1])
    body = _translate_commands(_clean_lines([*blank_header, *lines[start:]]))
    if body is None:
        return None
    return TranslatedCell(
        header + body.lines[start:], body.python_lines, body.command_ranges, cell_magic[1]
    )


def extract_magic_source(call: ast.Call) -> str:
    """Return the `x = f()` of a translated `%time x = f()`, or "" if `call` is any other call."""
    match call:
        case ast.Call(
            func=ast.Attribute(attr="run_line_magic"),
            args=[ast.Constant(str(name)), ast.Constant(str(argument))],
        ) if name in _PYTHON_MAGICS:
            return _OPTIONS.sub("", argument, count=1).strip()
    return ""


class _BareInstallTransform(TokenTransformBase):
    """Prefixes `pip install x` with `%`. IPython does that only in a cell of one line."""

    @classmethod
    def find(cls, tokens_by_line: list[list[tokenize.TokenInfo]]) -> Self | None:
        for line in tokens_by_line:
            words = [token for token in line if token.string.strip()][:2]
            if [word.string for word in words] in (["pip", "install"], ["conda", "install"]):
                return cls(words[0].start)
        return None

    def transform(self, lines: list[str]) -> list[str]:
        changed, line = list(lines), lines[self.start_line]
        changed[self.start_line] = f"{line[: self.start_col]}%{line[self.start_col :]}"
        return changed


_TRANSFORMER: Any = TransformerManager()
_TRANSFORMER.token_transformers.append(_BareInstallTransform)


def _clean_lines(lines: list[str]) -> list[str]:
    """Return `lines` without pasted prompts and without an indent common to all of them."""
    terminated_lines = [f"{line}\n" for line in lines]
    for transform in _TRANSFORMER.cleanup_transforms:
        terminated_lines = transform(terminated_lines)
    cleaned_lines = "".join(terminated_lines).removesuffix("\n").split("\n")
    dropped_count = len(lines) - len(cleaned_lines)  # IPython drops the empty lines at the top
    return [""] * dropped_count + cleaned_lines


def _translate_commands(lines: list[str]) -> TranslatedCell | None:
    """Replace each magic and shell command in `lines` by a call. Return None on failure."""
    python_lines = [f"{line}\n" for line in lines]
    commands: dict[int, range] = {}
    for _ in range(_MAX_SCANNED_CHARACTERS // sum(map(len, python_lines))):
        try:
            is_changed, transformed = _TRANSFORMER.do_one_token_transform(python_lines)
        except Exception:  # as in IPython, which shows whatever it raises as the cell's error
            return None
        if not is_changed:
            translated = tuple(line.removesuffix("\n") for line in python_lines)
            return TranslatedCell(tuple(lines), translated, tuple(commands.values()))
        first_index = next(
            index for index, line in enumerate(transformed) if line != python_lines[index]
        )
        # A command that is continued with backslashes has become one line. Spread it out again.
        if joined_count := len(python_lines) - len(transformed):
            call = transformed[first_index].removesuffix(")\n")
            transformed[first_index : first_index + 1] = [
                f"{call}\n",
                *["\n"] * (joined_count - 1),
                ")\n",
            ]
        commands[first_index] = range(first_index, first_index + joined_count + 1)
        python_lines = transformed
    return None


class _CellMagic(ast.With):
    """A whole cell that begins with `%%`, represented as one statement."""


@lru_cache(maxsize=32)
def parse_statements(source: str) -> tuple[ast.stmt, ...]:
    """Return the top-level statements of the cell `source`, or none if it does not parse.

    Line numbers are those of `source`. A line magic becomes a call. A cell magic such as `%%time`
    makes the whole cell one statement, as IPython counts it: a `with` around the Python that it
    runs.
    """
    if len(source) >= MAX_SOURCE_LENGTH:
        return ()
    if (plain_statements := _try_parse(source)) is not None:
        return tuple(plain_statements)
    cell = translate_cell(source)
    if cell is None or (body := _try_parse("\n".join(cell.python_lines))) is None:
        return ()
    if not cell.cell_magic:
        return tuple(body)
    line_numbers = [number for number, line in enumerate(cell.lines, start=1) if line.strip()]
    magic = ast.withitem(ast.Constant(cell.cell_magic))
    return (_CellMagic([magic], body, lineno=line_numbers[0], end_lineno=line_numbers[-1]),)


def parse_python_statements(source: str) -> tuple[ast.stmt, ...]:
    """Like `parse_statements`, but return the statements inside a cell magic such as `%%time`."""
    match parse_statements(source):
        case [_CellMagic(body=body)]:
            return tuple(body)
        case statements:
            return statements


def is_only_comments(source: str) -> bool:
    """Return whether every line of the Python cell `source` is blank or a comment."""
    lines = (line.strip() for line in split_lines(source))
    return all(not line or line.startswith("#") for line in lines)


def find_defined_names(source: str) -> frozenset[str]:
    """Return the global names that the cell `source` may bind, directly or with `global`."""
    return _find_cell_names(source).bound


def find_bound_names(statement: ast.AST) -> Iterator[str]:
    """Yield in sorted order the global names that `statement` may bind."""
    return iter(sorted(scopes.find_global_names([statement], _expand_magic).bound))


def find_mutated_names(statement: ast.stmt) -> set[str]:
    """Return the names whose objects `statement` mutates, as `w[0] = 1` and `w.append(1)` do."""
    if isinstance(statement, DEFINITION_NODES):
        return set()
    targets = [
        node.value
        for node in ast.walk(statement)
        if isinstance(node, ast.Attribute | ast.Subscript)
        and (isinstance(node.ctx, ast.Store) or getattr(node, "attr", "") in ("append", "extend"))
    ]
    return {target.id for target in targets if isinstance(target, ast.Name)}


def find_read_names(statement: ast.AST) -> frozenset[str]:
    """Return the global names that `statement` may read before it binds them."""
    return scopes.find_global_names([statement], _expand_magic).read - {"get_ipython"}


def find_used_names(source: str) -> frozenset[str]:
    """Return the global names that the cell `source` may read before it binds them.

    `total = total + 1` uses `total`, and `total = 0; print(total)` does not. A name that is bound
    only under an `if` or in a loop is still used by the lines after it.
    """
    return _find_cell_names(source).read - {"get_ipython"}


def find_imported_modules(source: str) -> Iterator[str]:
    """Yield the modules that the cell `source` may import.

    For `from a import b`, these are both `a` and `a.b`.
    """
    for node in (node for statement in parse_statements(source) for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def find_definitions(source: str) -> list[ast.stmt]:
    """Return the imports, functions, classes and call-free assignments of the cell `source`."""
    return [
        statement
        for statement in parse_python_statements(source)
        if isinstance(statement, DEFINITION_NODES)
        or (
            isinstance(statement, ast.Assign)
            and not any(isinstance(node, ast.Call) for node in ast.walk(statement))
        )
    ]


def extract_source(source: str, statements: list[ast.stmt]) -> str:
    """Return the lines of the cell `source` that hold `statements`, with their decorators."""
    line_numbers: set[int] = set()
    for statement in statements:
        decorators = getattr(statement, "decorator_list", [])
        first_line = min(node.lineno for node in [statement, *decorators])
        line_numbers.update(range(first_line, (statement.end_lineno or 0) + 1))
    lines = enumerate(split_lines(source), start=1)
    return "\n".join(line for number, line in lines if number in line_numbers)


def scan_top_level_imports(sources: Iterable[str]) -> frozenset[str]:
    """Return the top-level modules that `sources` may import, such as "scipy" for `scipy.stats`.

    The sources are searched and not parsed, since they may be invalid, huge or full of magics, and
    the result errs on the side of including a name. Every word of a magic counts, because of lines
    such as `%load_ext autoreload`.
    """
    names: set[str] = set()
    for source in sources:
        joined = source.replace("\\\n", " ")
        names.update(_FROM_IMPORT.findall(joined))
        for module_list in _IMPORT.findall(joined):
            names.update(re.findall(r"(?:^|,)\s*(\w+)", module_list))
        names.update(name or ANY_MODULE for name in _IMPORT_CALL.findall(joined))
        for line in _MAGIC_LINE.findall(joined):
            names.update(re.findall(r"\w+", line))
    return frozenset(names if len(names) <= _MAX_IMPORT_COUNT else {ANY_MODULE})


def decode_python_files(files: Mapping[str, bytes]) -> list[str]:
    """Return the source of each `.py` file in `files`."""
    return [data.decode(errors="replace") for name, data in files.items() if name.endswith(".py")]


def _try_parse(source: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


@lru_cache(maxsize=256)
def _find_cell_names(source: str) -> scopes.GlobalNames:
    """Return the cell's global names. If it does not parse, only `def` and `class` lines count."""
    if parse_statements(source):
        return scopes.find_global_names(parse_python_statements(source), _expand_magic)
    headers = re.findall(r"^(?:def|class) +(\w+)", source, re.MULTILINE)
    return scopes.GlobalNames(bound=frozenset(headers), read=frozenset())


def _expand_magic(call: ast.Call) -> list[ast.stmt]:
    """Return the statements that `call` runs if it is a magic such as `%time`, or else none."""
    source = extract_magic_source(call)
    return (_try_parse(source) or []) if source else []
