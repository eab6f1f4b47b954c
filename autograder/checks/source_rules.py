"""`check_source`: rules on the source code of an answer and of the helpers that it uses."""

import ast
import builtins
import contextlib
import inspect
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from autograder.analysis import parsing
from autograder.analysis.dependency_graph import DependencyGraph
from autograder.analysis.imports import IMPORT_NODES, iter_dotted_names, resolve_imports
from autograder.checks.context import CONTEXT, StudentCode, report_results
from autograder.checks.errors import CheckError
from autograder.checks.invocation import MissingAnswer, compute_failure_signature
from autograder.checks.proxies import get_proxy_target, is_proxy
from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.result import CheckResult

_SCOPE_NODES = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_LOOP_KEYWORDS = {ast.For: "for", ast.AsyncFor: "for", ast.comprehension: "for", ast.While: "while"}
#: Functions that count as loops.
_LOOP_FUNCTIONS = (
    *("map", "filter", "functools.reduce", "itertools.starmap"),
    *(f"numpy.{name}" for name in ("vectorize", "frompyfunc", "apply_along_axis")),
)
#: Names that can run or fetch code which the source does not show.
_DYNAMIC_CODE_NAMES = (
    *("exec", "eval", "__import__", "globals"),
    *("get_ipython", "importlib", "sys.modules"),
)
_MAX_REPORTED_VIOLATIONS = 3


def check_source(
    answer: Any,
    *,
    no_loops: bool = False,
    without: Collection[str] = (),
    weight: float = 1,
    name: str = "",
) -> None:
    """Check the source of `answer` and of the student's helpers that it uses.

    `answer` is a function, a class, or the name of a variable. `no_loops` forbids loops and
    comprehensions. `without` lists forbidden dotted names, such as "sklearn", "numpy.linalg.inv" or
    "sorted". `weight` is the check's share of the points, and `name` labels it in feedback.

    Raise `TypeError` if no rule is given. Outside grading, a failure raises `AssertionError`.
    """
    rules = SourceRules(no_loops, (without,) if isinstance(without, str) else tuple(without))
    if not rules.no_loops and not rules.without:
        raise TypeError("check_source needs a rule: no_loops=True, or without=[...].")
    diagnostics = _diagnose_source(answer, rules)[:_MAX_REPORTED_VIOLATIONS]
    codes = [diagnostic.code for diagnostic in diagnostics]
    signature = compute_failure_signature(codes) if codes else ""
    result = CheckResult(weight, not codes, diagnostics, name=name, failure_signature=signature)
    report_results(rules, [result])


@dataclass(frozen=True)
class SourceRules:
    """The rules of one `check_source`."""

    no_loops: bool
    without: tuple[str, ...]

    def find_violations(self, answer_name: str, code: StudentCode) -> Iterator[Diagnostic]:
        """Yield a diagnostic for each violation in `answer_name` or in a helper that it uses."""
        for statement in _CodeIndex(code).iter_required_statements(answer_name):
            params = {"name": getattr(statement.node, "name", answer_name)}
            for construct in statement.list_loops() if self.no_loops else ():
                yield Diagnostic(DiagnosticCode.USES_LOOP, params | {"construct": construct})
            for name in statement.filter_used_names(self.without):
                yield Diagnostic(DiagnosticCode.USES_FORBIDDEN, params | {"what": name})
            for name in statement.filter_used_names(_DYNAMIC_CODE_NAMES):
                yield Diagnostic(DiagnosticCode.USES_DYNAMIC_CODE, params | {"what": name})


def _diagnose_source(answer: Any, rules: SourceRules) -> tuple[Diagnostic, ...]:
    """Return why `answer` fails `rules`. Raise `CheckError` if its source cannot be found."""
    if isinstance(answer, MissingAnswer):
        return (answer.diagnostic,)
    context = CONTEXT.get()
    if context and context.results and not context.has_passed_check:
        # An answer that does nothing violates no rule, and must earn nothing for that.
        return (Diagnostic(DiagnosticCode.CHECK_SKIPPED),)
    code = context.code if context else _get_executed_code(answer)
    name = _get_answer_name(answer)
    if not _CodeIndex(code).is_defined(name):
        raise CheckError(
            f"check_source found no statement that defines `{name}` in the notebook. "
            "It may come from `import *` or `%run`, so check the rule manually."
        )
    diagnostics = list(rules.find_violations(name, code))
    if context and context.solution_code:
        diagnostics += rules.find_violations(name, context.solution_code)
    return tuple(dict.fromkeys(diagnostics))


def _get_answer_name(answer: Any) -> str:
    if is_proxy(answer):
        return get_proxy_target(answer).name
    return answer if isinstance(answer, str) else str(answer.__name__)


def _get_executed_code(answer: Any) -> StudentCode:
    """Return the module of `answer`, or else the cells that have run in the author's own kernel."""
    module = inspect.getmodule(answer)
    if module and module.__name__ != "__main__":
        with contextlib.suppress(OSError, TypeError):
            return StudentCode([(inspect.getsource(module), True)])
    return StudentCode([(source, True) for source in vars(sys.modules["__main__"]).get("In", ())])


@dataclass(frozen=True)
class _StudentStatement:
    """A top-level statement that the student wrote."""

    node: ast.stmt
    #: The full names of what it uses from outside the student's code: "numpy.linalg.inv" for
    #: `np.linalg.inv`.
    external_names: frozenset[str]

    def filter_used_names(self, names: Collection[str]) -> list[str]:
        """Return each dotted name in `names` that it uses, itself or through an attribute."""
        return [
            name
            for name in names
            if any(f"{external}.".startswith(f"{name}.") for external in self.external_names)
        ]

    def list_loops(self) -> list[str]:
        """Return the keyword of each loop, and the name of each function that counts as one."""
        keywords = [_LOOP_KEYWORDS.get(type(node)) for node in ast.walk(self.node)]
        return [*filter(None, keywords), *self.filter_used_names(_LOOP_FUNCTIONS)]


class _CodeIndex:
    """Resolves the names in a notebook's statements to imports, builtins and provided helpers."""

    def __init__(self, code: StudentCode) -> None:
        sources = [source for source, _ in code.cells]
        self._graph = DependencyGraph(sources)
        self._code = code
        self._student_cells = {
            index for index, (_, is_student_cell) in enumerate(code.cells) if is_student_cell
        }
        #: In the order of `DependencyGraph.statements`.
        self._nodes = [
            node for source in sources for node in parsing.parse_python_statements(source)
        ]
        self._global_imports = resolve_imports(
            [node for node in self._nodes if not isinstance(node, _SCOPE_NODES)]
        )
        self._wildcard_modules = [
            node.module
            for node in self._nodes
            if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"
        ]

    def is_defined(self, name: str) -> bool:
        """Return whether a statement binds `name`, here or in an answer module after `import *`."""
        module_names = self._code.answer_modules if self._wildcard_modules else ()
        indices = [self, *(_index_module(self._code, module_name) for module_name in module_names)]
        return any(
            name in statement.bound_names
            for index in indices
            for statement in index._graph.statements
        )

    def iter_required_statements(
        self, answer_name: str, visited_names: set[str] | None = None
    ) -> Iterator[_StudentStatement]:
        """Yield the student's statements on which `answer_name` depends.

        A module of the student's own is included in full if any of those statements uses it.
        An answer module is followed name by name, except for the full names in `visited_names`.
        """
        visited_names = set() if visited_names is None else visited_names
        unread_modules = dict(self._code.modules)
        external_names = self._resolve_import(answer_name)
        for index in self._graph.find_reaching_statements(answer_name, self._student_cells):
            statement = self._resolve_statement(index, answer_name)
            yield statement
            external_names += sorted(statement.external_names)
            for module_name in statement.filter_used_names(list(unread_modules)):
                module = _CodeIndex(StudentCode([(unread_modules.pop(module_name), True)]))
                yield from map(module._resolve_statement, range(len(module._nodes)))
        for full_name in external_names:
            module_name, _, name = full_name.rpartition(".")
            if module_name in self._code.answer_modules and full_name not in visited_names:
                visited_names.add(full_name)
                module = _index_module(self._code, module_name)
                yield from module.iter_required_statements(name, visited_names)

    def _resolve_import(self, name: str) -> list[str]:
        """Return the possible full names of the global `name` if an import binds it last."""
        writer = self._graph.find_last_writer(name)
        if writer is None:
            return [f"{module}.{name}" for module in self._wildcard_modules]
        return resolve_imports([self._nodes[writer]]).get(name, "").split()

    def _resolve_statement(self, index: int, answer_name: str = "") -> _StudentStatement:
        names = frozenset(self._iter_external_names(index, answer_name))
        return _StudentStatement(self._nodes[index], names)

    def _iter_external_names(self, index: int, answer_name: str) -> Iterator[str]:
        """Yield the full name of each import, builtin and provided helper in statement `index`."""
        node = self._nodes[index]
        if isinstance(node, IMPORT_NODES):
            # An import counts where it is used, unless it binds the answer itself.
            yield from resolve_imports([node]).get(answer_name, "").split()
            return
        imports = self._global_imports | resolve_imports([node])
        for root, *attributes in iter_dotted_names(node):
            if root in imports:
                yield ".".join([imports[root], *attributes])
            elif root in self._graph.statements[index].read_names:
                yield from (".".join([name, *attributes]) for name in self._resolve_global(root))

    def _resolve_global(self, name: str) -> list[str]:
        """Return the possible full names of the global `name`; empty if the student defines it."""
        writer = self._graph.find_last_writer(name)
        if writer is not None:
            return [] if self._graph.cell_indices[writer] in self._student_cells else [name]
        if hasattr(builtins, name):
            return [name]
        return [f"{module}.{name}" for module in self._wildcard_modules]


def _index_module(code: StudentCode, module_name: str) -> _CodeIndex:
    """Return an index of the answer module `module_name` of `code`."""
    return _CodeIndex(replace(code, cells=code.answer_modules[module_name]))
