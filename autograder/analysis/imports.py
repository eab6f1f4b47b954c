"""Resolve the names in code to the modules that they are imported from."""

import ast
import copy
from collections.abc import Iterable, Iterator, Mapping
from importlib.util import resolve_name
from pathlib import PurePosixPath

from autograder.analysis import parsing

IMPORT_NODES = ast.Import | ast.ImportFrom


def get_module_name(path: str) -> str:
    """Return the dotted name of the file `path`: "nn.layers" for "nn/layers.py"."""
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def resolve_imports(statements: Iterable[ast.AST]) -> dict[str, str]:
    """Map each name that `statements` import to its full name, such as "np" to "numpy"."""
    full_names = {}
    for node in (child for statement in statements for child in ast.walk(statement)):
        for alias in node.names if isinstance(node, IMPORT_NODES) else ():
            if isinstance(node, ast.ImportFrom):
                full_names[alias.asname or alias.name] = f"{node.module}.{alias.name}"
            elif alias.asname:
                full_names[alias.asname] = alias.name
            else:
                package = alias.name.partition(".")[0]
                full_names[package] = package
    return full_names


def split_dotted_name(node: ast.AST) -> list[str]:
    """Return ["np", "linalg", "inv"] for the expression `np.linalg.inv`, and [] for a non-name."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return [node.id, *reversed(attributes)] if isinstance(node, ast.Name) else []


def iter_dotted_names(statement: ast.AST) -> Iterator[list[str]]:
    """Yield each dotted name in `statement`, such as ["np", "linalg", "inv"], and its prefixes."""
    return filter(None, map(split_dotted_name, ast.walk(statement)))


def get_full_name(node: ast.AST, imports: Mapping[str, str]) -> str:
    """Return "numpy.linalg" for `np.linalg`, or "" unless `node` starts with one of `imports`."""
    root, *attributes = split_dotted_name(node) or [""]
    return ".".join([imports[root], *attributes]) if root in imports else ""


def list_module_statements(source: str, path: str) -> list[str]:
    """Return each top-level statement of the file `path`, normalized and with absolute imports."""
    package = ".".join(PurePosixPath(path).parent.parts)
    statements = []
    try:
        for statement in copy.deepcopy(parsing.parse_python_statements(source)):
            for node in ast.walk(statement):
                if isinstance(node, ast.ImportFrom) and node.level and package:
                    node.module = resolve_name("." * node.level + (node.module or ""), package)
                    node.level = 0
            statements.append(ast.unparse(statement))
    except ImportError, RecursionError:  # the module cannot be imported either
        return []
    return statements
