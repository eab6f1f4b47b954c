"""Reduce the instructor's code to what decides how it runs.

Comments, docstrings, layout and the text of hints are removed, since they cannot change a score.
"""

import ast
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache

from autograder.analysis.parsing import translate_cell

_NODES_WITH_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
#: For each function of the kit, the keyword and position of its hint. Answer keys have many
#: options, so only their keywords are used.
_HINT_ARGUMENTS = {"mistake": ("hint", 1), "require": ("sentence", 1), "Choice": ("hint", None)}
#: The attributes through which code could read a hint back.
_HINT_ATTRIBUTES = {"hint", "wrong", "mistakes", "diagnostics"}
#: The exception classes that catch a failed `require`.
_CHECK_EXCEPTIONS = {"CheckAborted", "CheckFailure", "AssertionError", "Exception", "BaseException"}


def parse_source(source: str | bytes) -> ast.Module | None:
    """Return the syntax tree of `source`, or None if it is not valid Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def parse_cell_source(source: str) -> ast.Module | None:
    """Return the syntax tree of the cell `source`, or None if it cannot be normalized.

    Each line magic becomes a call, and so does a final semicolon, which hides the cell's value.
    """
    tree = parse_source(source)
    if tree is None and (cell := translate_cell(source)) and not cell.cell_magic:
        lines = list(cell.lines)
        for indices in reversed(cell.command_ranges):
            text = "\n".join(lines[indices.start : indices.stop])
            command = text.lstrip()
            if not command.startswith(("%", "!")):
                return None  # such as `x = !ls`, which the fingerprint must search as text
            lines[indices.start : indices.stop] = [
                f"{text.removesuffix(command)}magic({command!r})"
            ]
        source = "\n".join(lines)
        tree = parse_source(source)
    if tree and tree.body and _ends_with_semicolon(source, tree.body[-1]):
        tree.body += ast.parse("semicolon()").body
    return tree


@lru_cache(maxsize=512)
def list_nodes(tree: ast.AST) -> tuple[ast.AST, ...]:
    """Return the nodes that `tree` had at the first call. Walking it is slower than parsing it."""
    return tuple(ast.walk(tree))


def dump_without_docstrings(tree: ast.Module) -> str:
    """Remove the docstrings from `tree`, and return its dump."""
    for node in list_nodes(tree):
        if isinstance(node, _NODES_WITH_DOCSTRING) and ast.get_docstring(node) is not None:
            is_final_value = node is tree and len(tree.body) == 1
            if not is_final_value:
                del node.body[0]
    return ast.dump(tree)


def list_string_literals(tree: ast.AST) -> list[ast.Constant]:
    """Return the string literals of `tree`, in an order that depends only on its shape."""
    constants = [node for node in list_nodes(tree) if isinstance(node, ast.Constant)]
    return [node for node in constants if isinstance(node.value, str)]


def collect_identifiers(tree: ast.AST) -> set[str]:
    """Return every name, attribute and imported name in `tree`."""
    identifiers = set()
    for node in list_nodes(tree):
        if isinstance(node, ast.Name):
            identifiers.add(node.id)
        elif isinstance(node, ast.Attribute):
            identifiers.add(node.attr)
        elif isinstance(node, ast.alias):
            identifiers.update(node.name.split("."))
        elif isinstance(node, ast.ImportFrom) and node.module:
            identifiers.update(node.module.split("."))
    return identifiers


def _ends_with_semicolon(source: str, last_statement: ast.stmt) -> bool:
    lines = source.encode(errors="replace").splitlines()  # since columns are counted in bytes
    rest = lines[(last_statement.end_lineno or 1) - 1][last_statement.end_col_offset :]
    return rest.strip().startswith(b";")


def extract_hints(trees: Sequence[ast.Module]) -> dict[str, int]:
    """Replace each hint in the trees by its index, and return the index of each hint.

    `require(n > 0, "Too few.")` becomes `require(n > 0, "hint 0")`, and gives {"Too few.": 0}.
    Equal hints get one index, since checks compare them. A text that is also used in another
    way stays where it is, and so does an empty one, which means "no hint".
    """
    if any(map(_may_read_hints, trees)):
        return {}
    candidates = {node for tree in trees for node in _iter_hint_arguments(tree)}
    literals = [node for tree in trees for node in list_string_literals(tree)]
    used_otherwise = {node.value for node in literals if node not in candidates}
    hints: dict[str, int] = {}
    for node in literals:
        if node.value and node.value not in used_otherwise:
            index = hints.setdefault(str(node.value), len(hints))
            node.value, node.kind = f"hint {index}", "hint"  # no literal is of this kind
    return hints


def _may_read_hints(tree: ast.Module) -> bool:
    """Return whether `tree` inspects an answer key, or an exception that `require` may raise."""
    for node in list_nodes(tree):
        if isinstance(node, ast.Attribute) and node.attr in _HINT_ATTRIBUTES:
            return True
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "getattr":
            names = {argument.value for argument in node.args if isinstance(argument, ast.Constant)}
            if not _HINT_ATTRIBUTES.isdisjoint(names):
                return True
        if isinstance(node, ast.ExceptHandler) and node.name and node.type:
            caught = collect_identifiers(node.type)
            if caught & _CHECK_EXCEPTIONS:
                return True
    return False


def _iter_hint_arguments(tree: ast.Module) -> Iterator[ast.expr | None]:
    """Yield the expressions in `tree` that are passed to the kit as hints."""
    kit_names = _find_kit_names(tree)
    for call in list_nodes(tree):
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            continue
        function = kit_names.get(call.func.id, "")
        if function in _HINT_ARGUMENTS:
            yield _get_argument(call, *_HINT_ARGUMENTS[function])
        if function == "Choice" and isinstance(wrong := _get_argument(call, "wrong"), ast.Dict):
            yield from wrong.values
        mistakes = _get_argument(call, "mistakes")
        if function in ("Value", "Formula") and isinstance(mistakes, ast.Dict):
            yield from mistakes.keys


def _get_argument(call: ast.Call, keyword: str, position: int | None = None) -> ast.expr | None:
    """Return the argument that `call` passes at `position` or as `keyword`, if there is one."""
    is_unpacked = any(isinstance(argument, ast.Starred) for argument in call.args)
    if position is not None and position < len(call.args) and not is_unpacked:
        return call.args[position]
    return next((argument.value for argument in call.keywords if argument.arg == keyword), None)


def _find_kit_names(tree: ast.Module) -> dict[str, str]:
    """Map each name in `tree` that only `from autograder import` binds to its name in the kit."""
    kit_names: dict[str, str] = {}
    rebound: set[str] = set()
    for node in list_nodes(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "autograder" and not node.level:
            kit_names |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.Import | ast.ImportFrom):
            rebound |= {alias.asname or alias.name for alias in node.names}
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            rebound.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            rebound.add(node.id)
        elif isinstance(node, ast.arg):
            rebound.add(node.arg)
    if "*" in rebound:
        return {}
    return {name: original_name for name, original_name in kit_names.items() if name not in rebound}
