"""Repair a student's answer module, so that a fault in one definition does not stop its import."""

import ast
import keyword
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from autograder.analysis import parsing
from autograder.analysis.dependency_graph import find_reachable
from autograder.course import modules
from autograder.model.modules import SourceModule

_DEFINITION_HEADER = re.compile(r"(?:async[ \t]+)?(?P<keyword>def|class)[ \t]+(?P<name>\w+)")
_STATEMENT_START = re.compile(r"(?!(?:else|elif|except|finally)\b)[A-Za-z_@%!]")
#: The grader holds a test for review after these, since its machine may be at fault.
_GUARD_TEMPLATE = """\
try:
{statement}
except (ImportError, PermissionError):
    raise
except Exception:
    print(__import__("traceback").format_exc())"""


@dataclass(frozen=True)
class RepairedModule:
    """A student's version of `module`, as the kernel imports it."""

    module: SourceModule
    #: The student's text, without the blocks that have syntax errors.
    parsed_source: str
    #: The text for the kernel.
    source: str
    #: The student's text of each function and class that has a syntax error, by name.
    invalid_definitions: dict[str, str]
    #: The line of each syntax error.
    error_lines: tuple[int, ...]
    #: The released definitions that the student's file lacked.
    restored_names: tuple[str, ...]

    @property
    def is_blank(self) -> bool:
        """Whether it adds nothing to the release but comments."""
        return not self.error_lines and not _list_changed_statements(
            self.parsed_source, self.module
        )

    def extract_answer(self, name: str) -> str:
        """Return the student's definition of `name` and their own helpers; "" if it is blank."""
        source, released_source = self.parsed_source, self.module.released_source
        if name in self.invalid_definitions:
            return self.invalid_definitions[name]
        if not modules.find_binding_statements(source, name):
            return parsing.extract_source(source, _list_added_wildcards(source, self.module))
        if modules.is_same_definition(source, released_source, name):
            return ""

        def list_own_helpers(user: str) -> list[str]:
            return [
                read_name
                for statement in modules.find_binding_statements(source, user)
                for read_name in parsing.find_read_names(statement)
                if not modules.find_binding_statements(released_source, read_name)
            ]

        first_lines = {
            helper: statements[0].lineno
            for helper in find_reachable([name], list_own_helpers)
            if (statements := modules.find_binding_statements(source, helper))
        }
        names = sorted(first_lines, key=lambda helper: (first_lines[helper], helper))
        return "\n\n\n".join(dict.fromkeys(modules.extract_definition(source, n) for n in names))


def repair_module(module: SourceModule, student_source: str) -> RepairedModule:
    """Return `student_source`, a version of `module`, in a form that can be imported.

    A definition with a syntax error raises that error when it is called. A missing definition is
    restored from the release. An exception in another top-level statement is printed.
    """
    lines = parsing.split_lines(student_source)
    invalid_definitions, error_lines = {}, []
    for block, error in _find_invalid_blocks(lines):
        error_lines.append(min(block.start + (error.lineno or 1), block.stop))
        block_lines = lines[block.start : block.stop]
        replacement = []
        if header := next(filter(None, map(_DEFINITION_HEADER.match, block_lines)), None):
            invalid_definitions[header["name"]] = "\n".join(block_lines).rstrip()
            message = f"{error.msg} ({module.path}, line {error_lines[-1]})"
            replacement = [_format_failing_definition(header, message)]
        lines[block.start : block.stop] = replacement + [""] * (len(block) - len(replacement))
    parsed_source = "\n".join(lines)
    restored_names = [
        name
        for name in modules.list_top_level_names(module.released_source)
        if not modules.find_binding_statements(parsed_source, name)
        and not _list_added_wildcards(parsed_source, module)
    ]
    restored = (modules.extract_definition(module.released_source, n) for n in restored_names)
    source = _guard_statements("\n\n\n".join([parsed_source, *dict.fromkeys(restored)]), module)
    return RepairedModule(
        module,
        parsed_source,
        source,
        invalid_definitions,
        tuple(error_lines),
        tuple(restored_names),
    )


def _find_invalid_blocks(lines: Sequence[str]) -> list[tuple[range, SyntaxError]]:
    """Return the line indices and the error of each top-level statement that does not compile.

    The text is first split at definitions, because a line in a string or in brackets seldom looks
    like one. Only the invalid parts are then split at every unindented line.
    """

    def find_error(block: range) -> SyntaxError | None:
        return modules.find_syntax_error("\n".join(lines[block.start : block.stop]))

    def split_block(block: range, pattern: re.Pattern[str]) -> Iterator[range]:
        starts = [
            index
            for index in block[1:]
            if (pattern.match(lines[index]) or lines[index].startswith("@"))
            and not lines[index - 1].startswith("@")
        ]
        return (range(*bounds) for bounds in pairwise([block.start, *starts, block.stop]))

    blocks = [range(len(lines))]
    for pattern in (_DEFINITION_HEADER, _STATEMENT_START):
        blocks = [part for b in blocks if find_error(b) for part in split_block(b, pattern)]
    return [(block, error) for block in blocks if (error := find_error(block))]


def _format_failing_definition(header: re.Match[str], message: str) -> str:
    """Return a function or class with the name in `header` that raises `SyntaxError(message)`."""
    signature_and_body = f"(*args, **kwargs): raise SyntaxError({message!r})"
    name = header["name"]
    if not name.isidentifier() or keyword.iskeyword(name):
        return ""
    if header["keyword"] == "class":
        return f"class {name}:\n    def __init__{signature_and_body}"
    return f"def {name}{signature_and_body}"


def _list_changed_statements(source: str, module: SourceModule) -> list[ast.stmt]:
    """Return the top-level statements of `source` that the release of `module` does not have."""
    released = parsing.parse_statements(module.released_source)
    return [
        statement
        for statement in parsing.parse_statements(source)
        if not any(ast.compare(statement, other) for other in released)
    ]


def _list_added_wildcards(source: str, module: SourceModule) -> list[ast.stmt]:
    """Return the student's own `from x import *` statements, which may define any name."""
    wildcards = modules.find_binding_statements(source, "*")
    changed = set(_list_changed_statements(source, module) if wildcards else ())
    return [statement for statement in wildcards if statement in changed]


def _guard_statements(source: str, module: SourceModule) -> str:
    """Return `source` with a `try` around each top-level statement that may run student code."""
    statements = parsing.parse_statements(source)
    changed = set(_list_changed_statements(source, module))
    answer_names = {
        name
        for name in modules.list_top_level_names(module.solution_source)
        if not modules.is_same_definition(module.solution_source, module.released_source, name)
    }
    shared_lines = {b.lineno for a, b in pairwise(statements) if a.end_lineno == b.lineno}
    lines = parsing.split_lines(source)
    for statement in reversed(statements):
        read_names = parsing.find_read_names(statement)
        if (
            not isinstance(statement, parsing.DEFINITION_NODES)
            and (read_names if statement in changed else read_names & answer_names)
            and "__name__" not in read_names
            and shared_lines.isdisjoint((statement.lineno, statement.end_lineno))
        ):
            body = textwrap.indent(ast.unparse(statement), "    ")
            guarded = _GUARD_TEMPLATE.format(statement=body)
            lines[statement.lineno - 1 : statement.end_lineno] = [guarded]
    return "\n".join(lines)
