"""Find where a cell calls `get_variant`, and replace its parameters with their values."""

import ast
import contextlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import SimpleNamespace

from autograder.analysis import parsing

GETTER_NAME = "get_variant"
_SCOPE_TYPES = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)


@lru_cache(maxsize=1024)
def list_variant_names(source: str) -> tuple[str, ...]:
    """Return the distinct names that the cell `source` passes to `get_variant` as literals."""
    return tuple(dict.fromkeys(filter(None, map(_get_literal_name, _iter_getter_calls(source)))))


def has_computed_variant_name(source: str) -> bool:
    """Return whether the cell `source` calls `get_variant` with anything but a string literal."""
    return not all(map(_get_literal_name, _iter_getter_calls(source)))


def update_bindings(bindings: Mapping[str, str], source: str) -> dict[str, str]:
    """Return `bindings`, the variant name that each variable holds, after the cell `source`."""
    updated = dict(bindings)
    for statement in parsing.parse_python_statements(source):
        for name in parsing.find_bound_names(statement):
            updated.pop(name, None)
        match statement:
            case ast.Assign(targets=[ast.Name(id=variable)], value=ast.Call() as call):
                if _is_getter_call(call) and (variant_name := _get_literal_name(call)):
                    updated[variable] = variant_name
    return updated


def substitute_parameters(source: str, variables: Mapping[str, SimpleNamespace]) -> str:
    """Return the cell `source` with a literal in place of each parameter that it reads.

    `variables` has the parameter set that each global variable holds. If `given.point` is
    `(2, -3)`, then `given.point[1] ** 2` becomes `(-3) ** 2`. Any other use of a variable is kept.
    """
    used_names = parsing.find_used_names(source) & variables.keys()
    lines = [line.encode() for line in parsing.split_lines(source)]
    replacements = [
        replacement
        for statement in parsing.parse_python_statements(source)
        for replacement in _iter_replacements(statement, {n: variables[n] for n in used_names})
    ]
    replacements.sort(key=lambda item: (item[0].lineno, item[0].col_offset), reverse=True)
    for node, text in replacements:
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        lines[first : last + 1] = [before + text.encode() + after]
    return b"\n".join(lines).decode() if replacements else source


def _iter_replacements(
    parent: ast.AST, variables: Mapping[str, SimpleNamespace]
) -> Iterator[tuple[ast.expr, str]]:
    """Yield each outermost parameter expression below `parent`, with the text of its value."""
    if isinstance(parent, _SCOPE_TYPES):  # which may bind a variable's name itself
        global_names = parsing.find_read_names(parent)
        variables = {name: value for name, value in variables.items() if name in global_names}
    for node in ast.iter_child_nodes(parent):
        try:
            text = repr(_evaluate_parameter(node, variables))
        except LookupError:
            yield from _iter_replacements(node, variables)
            continue
        assert isinstance(node, ast.expr)
        needs_parentheses = (
            text.startswith("-")
            if isinstance(parent, ast.BinOp | ast.UnaryOp)
            else isinstance(parent, ast.Attribute | ast.FormattedValue) and text[0] not in "(['\""
        )
        yield node, f"({text})" if needs_parentheses else text


def _evaluate_parameter(node: ast.AST, variables: Mapping[str, SimpleNamespace]) -> object:
    """Return the value of `node`, such as `given.point[1]`. Raise `LookupError` for other nodes."""
    match node:
        case ast.Attribute(value=ast.Name(id=variable), attr=attribute, ctx=ast.Load()):
            return vars(variables[variable])[attribute]
        case ast.Subscript(value=container, slice=index, ctx=ast.Load()):
            value = _evaluate_parameter(container, variables)
            with contextlib.suppress(ValueError, TypeError):
                return value[ast.literal_eval(index)]  # type: ignore[index]
    raise LookupError


def _iter_getter_calls(source: str) -> Iterator[ast.Call]:
    for statement in parsing.parse_statements(source) if GETTER_NAME in source else ():
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and _is_getter_call(node):
                yield node


def _is_getter_call(call: ast.Call) -> bool:
    match call.func:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="autograder"), attr=name):
            return name == GETTER_NAME
    return False


def _get_literal_name(call: ast.Call) -> str | None:
    match call.args:
        case [ast.Constant(value=str(name))]:
            return name
    return None
