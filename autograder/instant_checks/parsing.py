"""Find the names that a student's cell defines, and the global names that each definition uses.

Magics are translated by the running shell, so a cell parses here exactly when it does there.
"""

from __future__ import annotations

import ast
import re
import warnings
from typing import NamedTuple

from . import kernel

_DEFINED_NAME = re.compile(r"^(?:def|class) +(\w+)|^(\w+) *=(?!=)", re.MULTILINE)


class NameDefinition(NamedTuple):
    """The statements that bind one name in a cell, and the global names that they read."""

    #: `ast.dump` of the cell's statements that bind the name.
    syntax: str
    used_names: frozenset[str]


def parse_cell(source: str) -> ast.Module | None:
    """Return the syntax tree of `source` with its magics translated; None for a syntax error."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            python_source: str = kernel.get_shell().input_transformer_manager.transform_cell(source)
            # Only the compiler rejects a `return` outside a function.
            compile(
                python_source, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True
            )
            return ast.parse(python_source)
    except (SyntaxError, ValueError, RuntimeError, MemoryError):
        return None


def dump_cell(source: str) -> str | None:
    """Return a dump of `source` that ignores comments and layout, or None for a syntax error."""
    tree = parse_cell(source)
    return ast.dump(tree) if tree else None


def find_definitions(tree: ast.Module) -> dict[str, NameDefinition]:
    """Return the definition of each global name that the cell `tree` binds."""
    definitions: dict[str, NameDefinition] = {}
    for statement in tree.body:
        nodes = list(ast.walk(statement))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
        used_names = frozenset({name.id for name in names} - stored - parameters)
        if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            stored = {statement.name}
        for name in stored:
            earlier = definitions.get(name, NameDefinition("", frozenset()))
            definitions[name] = NameDefinition(
                earlier.syntax + ast.dump(statement), earlier.used_names | used_names
            )
    return definitions


def guess_defined_names(source: str) -> set[str]:
    """Return the names that `source` seems to define. It need not be valid Python."""
    return {match[1] or match[2] for match in _DEFINED_NAME.finditer(source)}
