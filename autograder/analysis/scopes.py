"""Find which global names some statements bind, and which they read before binding them.

`symtable` knows scopes but not order: it cannot tell `x = 1; print(x)` from `print(x); x = 1`. This
module therefore visits the syntax tree in execution order. Tests compare the two.
"""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
#: Returns the statements that a call runs in its caller's scope, as `%time x = 1` does.
MagicExpander = Callable[[ast.Call], Sequence[ast.stmt]]
_JUMP_NODES = (ast.Raise, ast.Return, ast.Break, ast.Continue)


@dataclass(frozen=True)
class GlobalNames:
    """The global names that a piece of code binds and reads."""

    #: The names that the code may bind. `from module import *` binds "*".
    bound: frozenset[str]
    #: The names that the code may read before it has bound them.
    read: frozenset[str]


def find_global_names(nodes: Sequence[ast.AST], expand_magic: MagicExpander) -> GlobalNames:
    """Return the global names of the top-level statements `nodes`, which run in this order.

    `expand_magic` returns the statements that a translated magic runs.
    """
    module = _ScopeVisitor(expand_magic)
    try:
        for node in nodes:
            module.visit(node)
            if isinstance(node, ast.Delete):
                module.bound -= {
                    target.id for target in node.targets if isinstance(target, ast.Name)
                }
    except RecursionError:
        return _find_names_ignoring_scopes(nodes)
    module.record_call()  # a later cell may call any of its functions
    return GlobalNames(frozenset(module.bound | module.global_writes), frozenset(module.free_reads))


def _find_names_ignoring_scopes(nodes: Sequence[ast.AST]) -> GlobalNames:
    """Return every name that may be bound or read, for code that is nested too deeply to visit."""
    descendants = [descendant for node in nodes for descendant in ast.walk(node)]
    names = [descendant for descendant in descendants if isinstance(descendant, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    for descendant in descendants:
        if isinstance(descendant, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            bound.add(descendant.name)
        elif isinstance(descendant, ast.alias):
            bound.add(_get_imported_name(descendant))
    read = {name.id for name in names if not isinstance(name.ctx, ast.Store)}
    return GlobalNames(frozenset(bound), frozenset(read))


def _get_imported_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


class _ScopeVisitor(ast.NodeVisitor):
    """Tracks the names of one module, function, class or comprehension in execution order."""

    def __init__(self, expand_magic: MagicExpander, *, is_class: bool = False) -> None:
        self._expand_magic, self._is_class = expand_magic, is_class
        #: Names bound on some path, and those bound or deleted on every path to this point.
        self.bound: set[str] = set()
        self.definitely_bound: set[str] = set()
        #: Names that `del` or the end of an `except` removes. In a function they are local too.
        self.removed: set[str] = set()
        #: Names bound by `:=`, which reaches out of a comprehension.
        self.walrus_bound: set[str] = set()
        #: Names read here before they were definitely bound, and names that inner functions will
        #: read when they are called.
        self.free_reads: set[str] = set()
        self.deferred_reads: set[str] = set()
        #: Names in `global` statements here, and what inner scopes do through theirs.
        self.declared_global: set[str] = set()
        self.global_reads: set[str] = set()
        self.global_writes: set[str] = set()
        self.has_called = False

    def record_call(self) -> None:
        """Record a call, at which any function that is defined by now may read its free names."""
        self.has_called = True
        if not self._is_class:  # a class leaves this to the enclosing scope
            self.free_reads |= (self.deferred_reads | self.global_reads) - self.definitely_bound

    def _record_read(self, name: str) -> None:
        if name not in self.definitely_bound:
            self.free_reads.add(name)

    def _record_binding(self, name: str) -> None:
        self.bound.add(name)
        self.definitely_bound.add(name)

    def _filter_unresolved(self, names: set[str]) -> set[str]:
        """Return those of an inner scope's `names` that this scope does not resolve.

        A class scope resolves none.
        """
        return names if self._is_class else names - self.definitely_bound

    def _defer_reads(self, names: set[str]) -> None:
        self.deferred_reads |= self._filter_unresolved(names)

    def _visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in nodes:
            if node is not None:
                self.visit(node)

    def _visit_branches(self, *branches: Sequence[ast.AST | None]) -> None:
        """Visit alternative `branches`. A name is definitely bound only if each binds it."""
        before, branch_results = self.definitely_bound, []
        for branch in branches:
            self.definitely_bound = set(before)
            self._visit_all(branch)
            last = branch[-1] if branch else None
            if isinstance(last, ast.ExceptHandler):
                last = last.body[-1]
            if not isinstance(last, _JUMP_NODES):
                branch_results.append(self.definitely_bound)
        self.definitely_bound = set.intersection(*branch_results) if branch_results else before

    # Names, and the statements that bind them

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._record_binding(node.id)
            return
        self._record_read(node.id)
        if isinstance(node.ctx, ast.Del):
            self.removed.add(node.id)

    def visit_Constant(self, node: ast.Constant) -> None:
        """Nothing to do, and the inherited method is slow."""

    def visit_alias(self, node: ast.alias) -> None:
        self._record_binding(_get_imported_name(node))

    def visit_Global(self, node: ast.Global) -> None:
        self.declared_global.update(node.names)

    def visit_Assign(self, node: ast.Assign) -> None:
        self._visit_all([node.value, *node.targets])

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self._record_read(node.target.id)
        self._visit_all([node.value, node.target])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is None and isinstance(node.target, ast.Name):
            self.removed.add(node.target.id)  # `x: int` binds nothing, but makes `x` local
            self.visit(node.annotation)
        else:
            self._visit_all([node.value, node.target, node.annotation])

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self._visit_all([node.value, node.target])
        self.walrus_bound.add(node.target.id)

    def visit_MatchAs(self, node: ast.MatchAs | ast.MatchStar) -> None:
        self.generic_visit(node)
        if node.name:
            self._record_binding(node.name)

    visit_MatchStar = visit_MatchAs

    def visit_MatchMapping(self, node: ast.MatchMapping) -> None:
        self.generic_visit(node)
        if node.rest:
            self._record_binding(node.rest)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self._visit_all([node.type])
        if node.name:
            self.definitely_bound.add(node.name)
            self.removed.add(node.name)
        self._visit_all(node.body)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        self.record_call()
        self._visit_all(self._expand_magic(node))

    # Code that may or may not run

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        self._visit_branches(node.body, node.orelse)

    def visit_IfExp(self, node: ast.IfExp) -> None:
        self.visit(node.test)
        self._visit_branches([node.body], [node.orelse])

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        self.visit(node.values[0])
        self._visit_branches(node.values[1:], [])

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.visit(node.iter)
        self._visit_branches([node.target, *node.body], node.orelse, [])

    visit_AsyncFor = visit_For

    def visit_While(self, node: ast.While) -> None:
        self.visit(node.test)
        self._visit_branches(node.body, node.orelse, [])

    def visit_Try(self, node: ast.Try | ast.TryStar) -> None:
        before = self.definitely_bound
        self._visit_branches([*node.body, *node.orelse], *([handler] for handler in node.handlers))
        after, self.definitely_bound = self.definitely_bound, set(before)
        self._visit_all(node.finalbody)  # which also runs if the first statement raises
        self.definitely_bound |= after

    visit_TryStar = visit_Try

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        paths = [[case.pattern, case.guard, *case.body] for case in node.cases]
        last = node.cases[-1]
        catches_all = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern
        if last.guard or not catches_all:
            paths.append([])
        self._visit_branches(*paths)

    # Inner scopes

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._visit_all([*node.decorator_list, node.args, node.returns])
        self._visit_function(node.args, node.body)
        self._record_binding(node.name)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self.visit(node.args)
        self._visit_function(node.args, [node.body])

    def _visit_function(self, args: ast.arguments, body: Sequence[ast.AST]) -> None:
        inner = _ScopeVisitor(self._expand_magic)
        inner._visit_all(body)
        parameters = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
        # A `nonlocal` name counts as local: either way it is not global.
        local_names = inner.bound | inner.removed | {arg.arg for arg in parameters if arg}
        self._defer_reads(
            (inner.free_reads | inner.deferred_reads) - local_names - inner.declared_global
        )
        self._merge_globals(inner)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._visit_all([*node.decorator_list, *node.bases, *node.keywords])
        inner = _ScopeVisitor(self._expand_magic, is_class=True)
        inner._visit_all(node.body)
        self.free_reads |= self._filter_unresolved(inner.free_reads)
        self._defer_reads(inner.deferred_reads - {node.name})
        self._merge_globals(inner)
        self.global_reads |= inner.free_reads & inner.bound  # `p = p` in a class reads the global
        if inner.has_called:
            self.record_call()
        self._record_binding(node.name)

    def _merge_globals(self, inner: _ScopeVisitor) -> None:
        """Propagate the reads and writes that `inner` makes through `global` towards the module."""
        declared = inner.declared_global
        self.global_reads |= inner.global_reads | (
            (inner.free_reads | inner.deferred_reads) & declared
        )
        self.global_writes |= inner.global_writes | (inner.bound & declared)

    def visit_ListComp(self, node: Comprehension) -> None:
        first, *others = node.generators
        self.visit(first.iter)  # the one part that runs in this scope
        inner = _ScopeVisitor(self._expand_magic)
        inner._visit_all([first.target, *first.ifs])
        for other in others:
            inner._visit_all([other.iter, other.target, *other.ifs])
        inner._visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        local_names = inner.bound - inner.walrus_bound
        self._defer_reads(inner.deferred_reads - local_names)
        self.free_reads |= self._filter_unresolved(inner.free_reads - local_names)
        if inner.has_called:
            self.record_call()
        self.bound |= inner.walrus_bound
        self.walrus_bound |= inner.walrus_bound

    visit_SetComp = visit_GeneratorExp = visit_DictComp = visit_ListComp
