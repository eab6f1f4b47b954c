"""Generate mutants of a solution: small syntactic changes that the tests should detect."""

import ast
import copy
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

_OPERATOR_REPLACEMENTS: dict[type, tuple[type, ...]] = {
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div, ast.Add),
    ast.Div: (ast.Mult, ast.FloorDiv),
    ast.FloorDiv: (ast.Div,),
    ast.Pow: (ast.Mult,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
}
_ATTRIBUTE_PAIRS = (
    ("mean", "sum"),
    ("min", "max"),
    ("argmin", "argmax"),
    ("var", "std"),
    ("all", "any"),
)
_ATTRIBUTE_REPLACEMENTS = dict(_ATTRIBUTE_PAIRS) | {
    second: first for first, second in _ATTRIBUTE_PAIRS
}
#: A comment that exempts its line of the solution from mutation.
_NO_MUTATE_PRAGMA = re.compile(r"#\s*pragma:\s*no mutate\b")
#: The names that a constant expression may use.
_CONSTANT_NAMESPACE = {"np": np, "numpy": np, "math": math}
_CONSTANT_FUNCTIONS = frozenset(
    ("log", "log2", "log10", "exp", "sqrt", "sin", "cos", "abs", "pi", "e")
)
#: For each pair of operators, the right operand with which they give the same result.
_NEUTRAL_OPERANDS = {frozenset({ast.Mult, ast.Div}): 1, frozenset({ast.Add, ast.Sub}): 0}


def generate_mutants(solution: str, stub: str) -> Iterator[tuple[str, str]]:
    """Yield a unique name and the source for each mutant of `solution`.

    Lines that also occur in `stub` are given to students, and are not mutated. Nor are lines with
    `# pragma: no mutate`. A mutant that only writes a constant in another way is left out. Nothing
    is yielded if `solution` has a syntax error.
    """
    try:
        tree = ast.parse(solution)
    except SyntaxError:
        return
    stub_lines, lines = set(stub.split("\n")), solution.split("\n")
    name_counts: Counter[str] = Counter()
    parents = {node: parent for parent in ast.walk(tree) for node in ast.iter_child_nodes(parent)}
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            if (
                not isinstance(node, ast.expr | ast.AugAssign)
                or lines[node.lineno - 1] in stub_lines
            ):
                continue
            for replacement in _generate_replacements(node):
                name = _describe_mutation(parent, node, replacement)
                name_counts[name] += 1
                if name_counts[name] > 1:
                    name = f"{name} #{name_counts[name]}"
                is_exempt = _NO_MUTATE_PRAGMA.search(lines[node.lineno - 1])
                if not (is_exempt or _has_same_value(node, replacement, parents)):
                    yield name, ast.unparse(_replace_node(tree, node, replacement))


def _has_same_value(node: ast.AST, replacement: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    """Return whether constants alone show that `replacement` for `node` changes no value.

    They do for `1 * np.log2(2)` in place of `1 / np.log2(2)`, and for `x * np.log2(2)` too.
    """
    if isinstance(node, ast.BinOp) and isinstance(replacement, ast.BinOp):
        operators = frozenset({type(node.op), type(replacement.op)})
        if _evaluate_constant(node.right) == _NEUTRAL_OPERANDS.get(operators, math.nan):
            return True
    expression = node
    while _evaluate_constant(parents[expression]) is not None:
        expression = parents[expression]
    value = _evaluate_constant(expression)
    if value is None:
        return False
    return value == _evaluate_constant(_replace_node(expression, node, replacement))


def _evaluate_constant(node: ast.AST) -> float | None:
    """Return the value of `node` if it is arithmetic on numbers alone, and otherwise None."""
    for child in ast.walk(node):
        match child:
            case ast.BinOp() | ast.UnaryOp() | ast.Call() | ast.Constant(value=int() | float()):
                pass
            case ast.operator() | ast.unaryop() | ast.Load():
                pass
            case ast.Name(id=name) if name in _CONSTANT_NAMESPACE:
                pass
            case ast.Attribute(attr=name) if name in _CONSTANT_FUNCTIONS:
                pass
            case _:
                return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return float(eval(ast.unparse(node), dict(_CONSTANT_NAMESPACE)))
    except ArithmeticError, AttributeError, SyntaxError, TypeError, ValueError:
        return None


def _replace_node(tree: ast.AST, node: ast.AST, replacement: ast.AST) -> ast.AST:
    """Return a copy of `tree` with `replacement` for `node`, using deepcopy's memo."""
    return copy.deepcopy(tree, {id(node): replacement})


def _describe_mutation(parent: ast.AST, node: ast.AST, replacement: ast.AST) -> str:
    """Return a name such as "a + b -> a - b", or "axis=0 -> axis=1" for a constant."""
    before, after = node, replacement
    is_block = isinstance(parent, ast.FunctionDef | ast.For | ast.If)
    if isinstance(node, ast.Constant) and not is_block:
        before, after = parent, _replace_node(parent, node, replacement)
    return " -> ".join(ast.unparse(side).partition("\n")[0] for side in (before, after))


def _generate_replacements(node: Any) -> Iterator[ast.AST]:
    """Yield each mutated version of the syntax `node`."""

    def copy_with(**fields: Any) -> ast.AST:
        node_copy: ast.AST = copy.copy(node)
        vars(node_copy).update(fields)
        return node_copy

    match node:
        case ast.BinOp() | ast.BoolOp() | ast.AugAssign():
            yield from (
                copy_with(op=replacement())
                for replacement in _OPERATOR_REPLACEMENTS.get(type(node.op), ())
            )
        case ast.Compare(ops=[first, *rest]):
            yield from (
                copy_with(ops=[replacement(), *rest])
                for replacement in _OPERATOR_REPLACEMENTS.get(type(first), ())
            )
        case ast.UnaryOp():
            yield node.operand
        case ast.Constant():
            yield from (
                copy_with(value=replacement) for replacement in _list_nearby_constants(node.value)
            )
        case ast.Attribute(attr=name) if name in _ATTRIBUTE_REPLACEMENTS:
            yield copy_with(attr=_ATTRIBUTE_REPLACEMENTS[name])
        case ast.Call() if any(keyword.arg == "axis" for keyword in node.keywords):
            yield copy_with(
                keywords=[keyword for keyword in node.keywords if keyword.arg != "axis"]
            )


def _list_nearby_constants(constant: object) -> list[bool | int | float]:
    if isinstance(constant, bool):
        return [not constant]
    if isinstance(constant, int):
        return [constant + 1, constant - 1] if constant else [1]
    if isinstance(constant, float):
        return [constant * 1.1] if constant else [1.0]
    return []
