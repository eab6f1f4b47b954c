"""Evaluate an expression over the constants of a notebook or of its reference.

Only literals, operators, indexing and a few built-in functions are evaluated. No cell is run and no
module is imported, so loading a notebook stays fast and has no side effects.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, override

from autograder.analysis import parsing
from autograder.model.types import Files

_FUNCTIONS: dict[str, Any] = {
    function.__name__: function for function in (abs, int, len, list, max, min, range, round, sum)
}
_SUPPORTED_NODES = (
    *(ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Subscript, ast.Slice, ast.Call),
    *(ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.expr_context),
)


class ConstantScope:
    """The top-level assignments of some Python sources."""

    def __init__(
        self, sources: Sequence[str], description: str, load_reference: Callable[[], Files] = dict
    ) -> None:
        """Index `sources`, which messages call `description`.

        `load_reference` returns the files in which a dotted name is looked up.
        """
        self._sources = sources
        self._description = description
        self._load_reference = load_reference
        self._pending_names: set[str] = set()

    def evaluate(self, expression: str) -> object:
        """Return the value of `expression`. Raise `ValueError`, with the reason, if it has none."""
        try:
            node = ast.parse(expression.strip(), mode="eval").body
        except SyntaxError:
            raise ValueError(f"`{expression.strip()}` is not a Python expression.") from None
        return self._evaluate_node(node)

    def resolve_name(self, name: str) -> object:
        """Return the value of the constant `name`, which may be dotted, or raise `ValueError`."""
        if "." in name:
            return self._resolve_reference_name(name)
        writers = [
            statement
            for source in self._sources
            if name in source
            for statement in _index_writers(source).get(name, ())
        ]
        if not writers:
            raise ValueError(f"`{name}` is not assigned in {self._description}.")
        if len(writers) > 1 or name in self._pending_names:
            raise ValueError(
                f"`{name}` is assigned or changed more than once in {self._description}. "
                "Give the constant a name of its own."
            )
        value = dict(_iter_assignments(writers[0])).get(name)
        if value is None:
            raise ValueError(f"`{name}` needs a top-level assignment such as `{name} = 3`.")
        self._pending_names.add(name)
        try:
            return self._evaluate_node(value)
        finally:
            self._pending_names.remove(name)

    def _resolve_reference_name(self, dotted_name: str) -> object:
        module_name, _, name = dotted_name.rpartition(".")
        files, stem = self._load_reference(), module_name.replace(".", "/")
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if path in files:
                source = files[path].decode(errors="replace")
                return ConstantScope([source], f"the reference's {path}").resolve_name(name)
        raise ValueError(
            f"`{dotted_name}` is not a constant: `{module_name}` is no module of the reference "
            "that this notebook's hidden tests use."
        )

    def _evaluate_node(self, node: ast.expr) -> object:
        resolver = _NameResolver(self)
        tree = resolver.visit(ast.parse(ast.unparse(node), mode="eval").body)
        try:
            return eval(ast.unparse(tree), {"__builtins__": _FUNCTIONS}, resolver.values)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"`{ast.unparse(node)}` raises {error!r}.") from None


class _NameResolver(ast.NodeTransformer):
    """Replaces each constant's name with a key of `values`, and rejects unsupported syntax."""

    def __init__(self, scope: ConstantScope) -> None:
        self._scope = scope
        self.values: dict[str, object] = {}

    @override
    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Name) and node.id in _FUNCTIONS:
            return node
        if isinstance(node, ast.Name | ast.Attribute):
            key = f"value_{len(self.values)}"
            self.values[key] = self._scope.resolve_name(ast.unparse(node))
            return ast.Name(key)
        is_other_call = isinstance(node, ast.Call) and ast.unparse(node.func) not in _FUNCTIONS
        if is_other_call or not isinstance(node, _SUPPORTED_NODES):
            raise ValueError(
                f"`{ast.unparse(node)}` cannot be computed without running the code. Use only "
                f"literals, other constants, arithmetic, indexing and {', '.join(_FUNCTIONS)}."
            )
        return self.generic_visit(node)


@lru_cache(maxsize=256)
def _index_writers(source: str) -> dict[str, list[ast.stmt]]:
    """Map each global name to the top-level statements of `source` that bind or mutate it."""
    writers: dict[str, list[ast.stmt]] = {}
    for statement in parsing.parse_statements(source):
        for name in {*parsing.find_bound_names(statement), *parsing.find_mutated_names(statement)}:
            writers.setdefault(name, []).append(statement)
    return writers


def _iter_assignments(statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    """Yield each name that `statement` assigns with its expression, also for `a, b = 1, 2`."""
    match statement:
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ):
            yield name, value
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            if len(targets) == len(values):
                yield from zip(map(ast.unparse, targets), values, strict=True)
