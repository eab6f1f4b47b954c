"""Convert a function or class of the reference into the source of an answer cell."""

import ast
import inspect
import linecache
from collections.abc import Collection
from types import FunctionType, ModuleType
from typing import Any

from autograder.analysis import parsing
from autograder.checks.counterexamples.script import parse_without_annotations
from autograder.checks.invocation import MissingAnswer
from autograder.checks.proxies import HIDDEN_REGION_MODULE
from autograder.checks.references import SOLUTION_PACKAGE_PREFIX, get_namespace
from autograder.grading.solution_reference import NOTEBOOK_MODULE_NAME


def build_answer_source(function: Any, name: str, exercise_names: Collection[str]) -> str:
    """Return source that defines `function` as `name`, with the imports and helpers that it uses.

    Globals in `exercise_names` are left undefined, because other answer cells define them.
    """
    builder = _AnswerSourceBuilder(function.__module__.partition(".")[0], name, exercise_names)
    builder.add_function(function, name)
    return "\n\n".join(dict.fromkeys(builder.statements))


class _AnswerSourceBuilder:
    """Collects statements in dependency order."""

    def __init__(self, package: str, name: str, exercise_names: Collection[str]) -> None:
        self.package, self.name, self.exercise_names = package, name, exercise_names
        self.statements: list[str] = []
        #: The new name of each helper and constant, by its `id`.
        self.new_names: dict[int, str] = {}

    def add_function(self, function: Any, new_name: str) -> None:
        """Append the definition of `function` as `new_name`, after its dependencies."""
        tree, namespace = _parse_definition(function)
        tree.body[0].name = new_name
        if not isinstance(function, type):
            tree.body[0].decorator_list = []
        elif "known" in vars(function):
            # Remove only `@mistake` or `@alternative`: a class may need its other decorators.
            del tree.body[0].decorator_list[0]
        used_names = parsing.find_used_names(ast.unparse(tree))
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in used_names and node.id in namespace:
                node.id = self.add_global(node.id, namespace[node.id])
        self.statements.append(ast.unparse(tree))

    def add_global(self, alias: str, value: Any) -> str:
        """Import or define `value`, the reference's global `alias`. Return its new name."""
        module_name = getattr(value, "__module__", "")
        if isinstance(value, ModuleType):
            module_name = _remove_solution_package(value.__name__)
            self.statements.append(f"import {_format_import_alias(module_name, alias)}")
            return alias
        if self.package == HIDDEN_REGION_MODULE and self._is_from_notebook(alias, value):
            return alias
        module_name = _remove_solution_package(module_name)
        if callable(value) and not module_name.startswith(self.package):
            self.statements.append(
                f"from {module_name} import {_format_import_alias(value.__name__, alias)}"
            )
            return alias
        if alias in self.exercise_names and alias != self.name:
            return alias  # defined by another answer cell
        if id(value) not in self.new_names:
            # Prefixed with the exercise's name, since one notebook may hold several generated
            # answers.
            self.new_names[id(value)] = new_name = f"{self.name}_{alias.lstrip('_')}"
            if isinstance(value, FunctionType | type):
                self.add_function(value, new_name)
            else:
                self.statements.append(f"{new_name} = {value!r}")
        return self.new_names[id(value)]

    def _is_from_notebook(self, alias: str, value: Any) -> bool:
        """Return whether `value`, a global of a hidden cell, is one that the kernel has too."""
        if alias in self.exercise_names or type(value) is MissingAnswer:
            return True
        if callable(value):
            return NOTEBOOK_MODULE_NAME in getattr(value, "__module__", "")
        try:
            ast.literal_eval(repr(value))
        except ValueError, SyntaxError:
            return True
        return False


def _parse_definition(function: Any) -> tuple[Any, dict[str, Any]]:
    """Return a module tree with the function or class `function`, and the globals that it uses."""
    if not (isinstance(function, type) and function.__module__ == HIDDEN_REGION_MODULE):
        return parse_without_annotations(function), get_namespace(function)
    # `inspect` finds a class through its module, which a hidden cell does not have.
    method = next(filter(inspect.isfunction, vars(function).values()))
    statements = ast.parse("".join(linecache.getlines(method.__code__.co_filename))).body
    definitions = [node for node in statements if getattr(node, "name", "") == function.__name__]
    return ast.Module(definitions[-1:], []), method.__globals__


def _remove_solution_package(module_name: str) -> str:
    """Return the name under which a kernel imports the grader's module `module_name`."""
    is_solution = module_name.startswith(SOLUTION_PACKAGE_PREFIX)
    return module_name.partition(".")[2] if is_solution else module_name


def _format_import_alias(name: str, alias: str) -> str:
    return name if name == alias else f"{name} as {alias}"
