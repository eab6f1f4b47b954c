"""Run the solution in the grader, as the reference of a `check` that has no `against`.

Only the statements that the checked name depends on are run. If that analysis misses a side effect,
the solution's own kernel disagrees with the result, and the validation of the solution reports it.
"""

import ast
import builtins
import contextlib
import copy
import itertools
import linecache
import random
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib.util import resolve_name
from types import ModuleType
from typing import Any

import numpy as np

from autograder.analysis import imports, parsing
from autograder.analysis.dependency_graph import DependencyGraph, StatementSummary, find_reachable
from autograder.analysis.variant_usage import GETTER_NAME
from autograder.checks.errors import CheckError
from autograder.checks.invocation import use_library_seed
from autograder.checks.references import SOLUTION_PACKAGE_PREFIX
from autograder.model.source import CellRole, SourceCell, SourceNotebook
from autograder.model.spec import GradingSpec

#: A pseudo-variable for the state of the libraries' global random generators.
_GLOBAL_RANDOM_STATE = "<random state>"
_RANDOM_FUNCTION = re.compile(r"(^|\.)(random\.(?![A-Z]|default_rng)|rand[a-z_]*$|\w*seed$)")
_GENERATOR_FACTORY = re.compile(r"(default_rng|Generator|RandomState|Random)$")
_MUTATING_METHOD = re.compile(
    r"fit\w*|partial_fit|set_?\w+|load_state_dict|eval|train|double|float|\w*[a-z]_"
    r"|add|update|insert|remove|discard|pop|clear|sort|reverse|fill|resize"
)
#: The name, in such a package, of the modules that hold a notebook's statements.
NOTEBOOK_MODULE_NAME = "__notebook__"
_package_numbers = itertools.count(1)


def compares_with_solution(cell: SourceCell) -> bool:
    """Return whether the hidden region of `cell` calls `check` without `against`."""
    return cell.is_grader_side and _has_default_reference(cell.hidden_source)


@lru_cache(maxsize=512)
def _has_default_reference(source: str) -> bool:
    statements = parsing.parse_statements(source)
    imported = imports.resolve_imports(statements)
    if imported.get("*") == "autograder.*":
        imported.setdefault("check", "autograder.check")
    return any(
        isinstance(node, ast.Call)
        and imports.get_full_name(node.func, imported) == "autograder.check"
        and all(keyword.arg != "against" for keyword in node.keywords)
        for statement in statements
        for node in ast.walk(statement)
    )


@lru_cache(maxsize=512)
def find_solution_names(cell: SourceCell) -> frozenset[str]:
    """Return the notebook names that only the case generators and known answers of `cell` read.

    They are bound to the solution's values, so that a student cannot change the cases.
    """
    if not compares_with_solution(cell):
        return frozenset()
    statements = copy.deepcopy(parsing.parse_statements(cell.hidden_source))
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Call):
            node.keywords = [kw for kw in node.keywords if kw.arg not in ("on", "examples")]
    definitions = {s.name: s for s in statements if isinstance(s, ast.FunctionDef | ast.ClassDef)}
    roots = [
        name
        for statement in statements
        if statement not in definitions.values()
        for name in parsing.find_read_names(statement)
    ]
    student_names = find_reachable(
        roots,
        lambda name: parsing.find_read_names(definitions[name]) if name in definitions else (),
    )
    return parsing.find_used_names(cell.hidden_source).difference(student_names, vars(builtins))


def get_solution_loader(spec: GradingSpec, test: SourceCell) -> SolutionLoader | None:
    """Return the loader of the solution above `test`, or None if `test` does not use it."""
    if not compares_with_solution(test):
        return None
    notebook = next(notebook for notebook in spec.source_notebooks if test in notebook.cells)
    files = tuple(item for item in spec.solved_files.items() if item[0].endswith(".py"))
    return _create_loader(notebook, test, files)


@lru_cache(maxsize=256)
def _create_loader(
    notebook: SourceNotebook, test: SourceCell, files: tuple[tuple[str, bytes], ...]
) -> SolutionLoader:
    return SolutionLoader(list_solution_statements(notebook, test), dict(files))


def list_solution_statements(notebook: SourceNotebook, test: SourceCell) -> list[str]:
    """Return the top-level statements of the solved `notebook` up to the hidden region of `test`.

    A test contributes only its imports, and `%time x = f()` becomes `x = f()`.
    """
    sources: list[str] = []
    for cell in notebook.cells[: notebook.cells.index(test) + 1]:
        if not cell.is_code or cell.module_answer or "skip-execution" in cell.tags:
            continue
        for statement in parsing.parse_python_statements(cell.solved_source):
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                timed = parsing.parse_statements(parsing.extract_magic_source(statement.value))
            else:
                timed = ()
            if cell.role is not CellRole.TEST or isinstance(statement, imports.IMPORT_NODES):
                sources += map(ast.unparse, timed or [statement])
    return sources + [
        f"from {module} import {name}" for name, module in test.module_imports.items()
    ]


class SolutionLoader:
    """Loads the values that the solution's `statements` give to global names.

    `files` has the assignment's Python files, solved. They are imported under a private package
    name, so that no other code in this process can import them by accident.
    """

    def __init__(self, statements: Sequence[str], files: dict[str, bytes]) -> None:
        self._statements = statements
        self._files = {imports.get_module_name(path): (path, data) for path, data in files.items()}
        self._package = f"{SOLUTION_PACKAGE_PREFIX}{next(_package_numbers)}"
        self._builtins = vars(builtins) | {"__import__": self._import, "print": _discard_output}
        self._values: dict[str, Any] = {}

    def __call__(self, name: str) -> Any:
        """Return the solution's value of `name`. Raise `CheckError` if it cannot be computed."""
        if name not in self._values:
            self._values[name] = self._compute_value(name)
        return self._values[name]

    def _compute_value(self, name: str) -> Any:
        """Run the statements that `name` depends on, in a namespace of their own."""
        source = "\n".join(self._select_statements(name))
        if GETTER_NAME in source:
            raise CheckError(
                f"The solution's `{name}` depends on a variant. Pass `against`, with a reference "
                f"function that uses the parameters from {GETTER_NAME}."
            )
        module = self._create_module(f"{NOTEBOOK_MODULE_NAME}.{name}")
        try:
            with (
                _preserve_random_state(),
                use_library_seed(name, 0),
                warnings.catch_warnings(action="ignore"),
            ):
                self._execute_source(module, source)
        except Exception as error:
            sys.modules.pop(module.__name__)
            raise CheckError(
                f"The solution's `{name}` cannot be loaded in the grader: {error!r:.300}. "
                "Write a reference function, and pass it as `against`."
            ) from error
        if name not in vars(module):
            raise CheckError(f"The solution does not define `{name}` above this test.")
        return vars(module)[name]

    def _select_statements(self, name: str) -> list[str]:
        nodes = [parsing.parse_python_statements(source)[0] for source in self._statements]
        generator_names = {
            bound_name
            for node in nodes
            if isinstance(node, ast.Assign)
            and any(map(_GENERATOR_FACTORY.search, _list_called_names(node)))
            for bound_name in parsing.find_bound_names(node)
        }
        imported_names = imports.resolve_imports(nodes).keys()

        def add_side_effects(node: ast.stmt, summary: StatementSummary) -> StatementSummary:
            if summary.is_definition:  # `import a.b` does not undo `import a.c`
                return replace(summary, is_unconditional=isinstance(node, ast.FunctionDef))
            mutated_names = _find_changed_objects(node) - imported_names
            mutated_names |= summary.read_names & generator_names
            if any(map(_RANDOM_FUNCTION.search, _list_called_names(node))):
                mutated_names.add(_GLOBAL_RANDOM_STATE)
            return replace(
                summary,
                mutated_names=summary.mutated_names | mutated_names,
                read_names=summary.read_names | mutated_names,
            )

        graph = DependencyGraph(self._statements, add_side_effects)
        indices = {
            index
            for root in (name, "*")
            for index in graph.find_reaching_statements(root, range(len(nodes)))
        }
        indices.update(
            index
            for index, node in enumerate(nodes)
            if isinstance(node, ast.ImportFrom) and node.module == "__future__"
        )
        order = sorted(indices, key=lambda i: ("__future__" not in self._statements[i][:15], i))
        return [self._statements[index] for index in order]

    def _create_module(self, name: str) -> ModuleType:
        module = ModuleType(f"{self._package}.{name}")
        vars(module).update(__builtins__=self._builtins, __package__="")
        sys.modules[module.__name__] = module  # which `dataclasses` and `inspect` require
        return module

    def _execute_source(self, module: ModuleType, source: str | bytes) -> None:
        filename = f"<{module.__name__}>"
        if isinstance(source, str):
            linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        exec(compile(source, filename, "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        """Behave as `__import__`, but take the assignment's own modules from its solved files."""
        if level:
            name = resolve_name("." * level + name, globals["__package__"])
        top_level_name = name.partition(".")[0]
        if not self._has_module(top_level_name):
            return __import__(name, globals, locals, fromlist)
        module = self._import_file(name)
        for attribute in fromlist or ():
            if not hasattr(module, attribute) and self._has_module(f"{name}.{attribute}"):
                self._import_file(f"{name}.{attribute}")
        return module if fromlist else self._import_file(top_level_name)

    def _has_module(self, name: str) -> bool:
        return any(f"{module_name}.".startswith(f"{name}.") for module_name in self._files)

    def _import_file(self, name: str) -> ModuleType:
        """Return the assignment's module or package `name`, which is executed on first use."""
        if not self._has_module(name):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        parent_name, _, attribute = name.rpartition(".")
        parent = self._import_file(parent_name) if parent_name else None
        if module := sys.modules.get(f"{self._package}.{name}"):
            return module
        module = self._create_module(name)
        path, source = self._files.get(name, (f"{name.replace('.', '/')}/__init__.py", b""))
        module.__file__ = path
        module.__package__ = name if path.endswith("/__init__.py") else parent_name
        try:
            self._execute_source(module, source)
        except BaseException:
            del sys.modules[module.__name__]
            raise
        if parent:
            setattr(parent, attribute, module)
        return module


def _discard_output(*args: object, **kwargs: Any) -> None:
    """Replace `print`, unless it writes to a file, so that the grader's output stays its own."""
    if kwargs.get("file") not in (None, sys.stdout, sys.stderr):
        print(*args, **kwargs)


def _list_called_names(statement: ast.stmt) -> list[str]:
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    return [".".join(imports.split_dotted_name(call.func)) for call in calls]


def _find_changed_objects(statement: ast.stmt) -> set[str]:
    """Return the names that `statement` appears to change with a call, as `model.fit(X)` does."""
    names: set[str] = set()
    for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
        dotted_name = imports.split_dotted_name(call.func) or [""]
        is_in_place = any(keyword.arg == "inplace" for keyword in call.keywords)
        if len(dotted_name) > 1 and (is_in_place or _MUTATING_METHOD.fullmatch(dotted_name[-1])):
            names.add(dotted_name[0])
        if dotted_name[-1] in ("shuffle", "fill_diagonal") and call.args:
            names.update(imports.split_dotted_name(call.args[0])[:1])
    return names


@contextlib.contextmanager
def _preserve_random_state() -> Iterator[None]:
    """Restore the global generators after the block, which runs for only the first submission."""
    state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(state)
        np.random.set_state(numpy_state)
