"""Load a course's reference code from `solutions/reference/`, and find its known answers.

A known answer is a function that is declared with `@mistake` or `@alternative`.
"""

import hashlib
import itertools
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from autograder.checks.context import CONTEXT, Function, record_mistake
from autograder.checks.errors import CheckError
from autograder.checks.invocation import MissingAnswer, require_function, use_library_seed
from autograder.checks.proxies import is_proxy
from autograder.course.template import REFERENCE_PATH
from autograder.model.diagnostics import Diagnostic, DiagnosticCode

#: The name of a module in `solutions/reference/`, as `reference()` or a plain import loads it.
_REFERENCE_MODULE = re.compile(r"reference_\w+\.|solutions\.reference\.")
#: How the solution's private packages are named. `checks/proxies.py` relies on "reference_".
SOLUTION_PACKAGE_PREFIX = "reference_solution"
_batch_numbers = itertools.count(1)
#: For each of the solution's functions, the globals of the hidden region that last asked for it.
_regions_by_solution: dict[Function, dict[str, Any]] = {}


def reference(name: str) -> ModuleType:
    """Import and return the course's module or package `solutions/reference/<name>`.

    Outside grading, the course is searched for in and above the working directory, and
    `FileNotFoundError` is raised if there is none.
    """
    if context := CONTEXT.get():
        with use_library_seed(name, context.seed):  # only the first test runs the module's code
            return import_module(f"{_get_batch_package(context.reference_directory)}.{name}")
    for directory in (Path.cwd(), *Path.cwd().parents):
        if (directory / REFERENCE_PATH).is_dir():
            return import_module(f"{register_package(directory / REFERENCE_PATH)}.{name}")
    raise FileNotFoundError(f"There is no {REFERENCE_PATH} in or above {Path.cwd()}.")


def register_package(directory: Path, batch_number: int = 0) -> str:
    """Make `directory` importable, and return its package name.

    The name depends on the modules' contents and on `batch_number`, so either forces a new import.
    """
    digest = hashlib.sha256(bytes(directory) + str(batch_number).encode())
    for path in sorted(directory.rglob("*.py")):
        digest.update(path.read_bytes())
    name = f"reference_{digest.hexdigest()[:12]}"
    sys.modules.setdefault(name, ModuleType(name)).__path__ = [str(directory)]
    return name


@cache
def _get_batch_package(directory: Path) -> str:
    """Return a new package name for each batch, since a module keeps the data that it has read."""
    return register_package(directory, next(_batch_numbers))


#: Starts a new batch, which imports the reference again.
clear_package_cache = _get_batch_package.cache_clear


def iter_package_modules(module: ModuleType) -> Iterator[ModuleType]:
    """Import and yield every module of the reference package that contains `module`."""
    parent = sys.modules.get(module.__name__.rpartition(".")[0])
    if parent and "." in parent.__name__ and not hasattr(module, "__path__"):
        module = parent
    yield module
    for module_info in pkgutil.iter_modules(getattr(module, "__path__", [])):
        yield import_module(f"{module.__name__}.{module_info.name}")


def find_solution(answer: Any) -> Function:
    """Return the solution's function or class with the name that the notebook gives `answer`.

    Outside grading, `answer` is the solution. Raise `CheckError` if `answer` has no such name.
    """
    context = CONTEXT.get()
    if context is None:
        return require_function(answer)  # type: ignore[no-any-return]
    names = [name for name, value in context.namespace.items() if value is answer]
    if len(names) > 1 and not callable(answer):
        require_function(answer)  # two unanswered names that are both None
    if not (context.load_solution and names and _is_student_value(answer)):
        raise CheckError(
            "A `check` without `against` must be in the hidden cell, and must get the answer by "
            "its name, as in `check(Model, on=..., using=...)`. Otherwise pass `against`."
        )
    solution: Function = context.load_solution(names[0])
    if not callable(solution) or not hasattr(solution, "__name__"):
        raise CheckError(
            f"The solution's `{names[0]}` is not a function or a class. Use `check_answer`, or "
            "pass `against`."
        )
    _regions_by_solution[solution] = context.namespace
    return solution


def is_defined_in_solution(function: Function) -> bool:
    """Return whether `function` comes from the solved notebook or a solved module."""
    return str(getattr(function, "__module__", "")).startswith(SOLUTION_PACKAGE_PREFIX)


def _is_student_value(value: Any) -> bool:
    return is_proxy(value) or type(value) is MissingAnswer or not callable(value)


class KnownAnswer(NamedTuple):
    """A right or wrong implementation of `reference_function` that the author has declared."""

    function: Function
    reference_function: Function
    #: None for a right answer.
    hint: str | None


def mistake[F: Function](of: Function, hint: str) -> Callable[[F], F]:
    """Declare a wrong version of the reference function or class `of`.

    A student whose answer behaves like it is shown `hint`. In a hidden cell whose `check` has no
    `against`, `of` is the answer itself.
    """
    return _make_declaration_decorator(of, hint)


def alternative[F: Function](of: Function) -> Callable[[F], F]:
    """Declare another right implementation of the reference function `of`."""
    return _make_declaration_decorator(of, None)


def _make_declaration_decorator[F: Function](of: Function, hint: str | None) -> Callable[[F], F]:
    context = CONTEXT.get()
    if context and context.load_solution and _is_student_value(of):
        of = find_solution(of)

    def declare(function: F) -> F:
        function.known = KnownAnswer(function, of, hint)  # type: ignore[attr-defined]
        return function

    return declare


def list_known_answers(reference: Function) -> tuple[KnownAnswer, ...]:
    """Return the known answers that are declared for `reference`.

    They are searched for in the namespaces of `list_declaring_namespaces`.
    """
    if reference in _regions_by_solution:  # each run of the region declares them again
        return _collect_known_answers(reference)
    return _collect_cached_known_answers(reference)


def list_declaring_namespaces(reference: Function) -> list[dict[str, Any]]:
    """Return the globals in which the author declares things about `reference`.

    Those of the hidden cell if that defines it or it is the solution, and otherwise those of its
    module and of that module's submodules.
    """
    if reference in _regions_by_solution:
        return [_regions_by_solution[reference]]
    module = sys.modules.get(reference.__module__)
    if module and _REFERENCE_MODULE.match(module.__name__):
        return [vars(member) for member in iter_package_modules(module)]
    return [get_namespace(reference)]


def _collect_known_answers(reference: Function) -> tuple[KnownAnswer, ...]:
    declarations = [
        vars(value).get("known")
        for namespace in list_declaring_namespaces(reference)
        for value in namespace.values()
        if type(value) is FunctionType or issubclass(type(value), type)
    ]
    matching = [
        known
        for known in declarations
        if isinstance(known, KnownAnswer) and known.reference_function is reference
    ]
    return tuple(dict.fromkeys(matching))


_collect_cached_known_answers = lru_cache(maxsize=1024)(_collect_known_answers)


def find_known_mistake(
    reference: Function, is_match: Callable[[Function], bool]
) -> tuple[Diagnostic, ...]:
    """Return the diagnostic for the first mistake of `reference` that `is_match` accepts, if any.

    The mistake is recorded for later checks.
    """
    for known in list_known_answers(reference):
        if known.hint and is_match(known.function):
            record_mistake(reference, known.function)
            params = {"name": known.function.__name__, "text": str(known.hint)}
            return (Diagnostic(DiagnosticCode.KNOWN_MISTAKE, params),)
    return ()


def get_namespace(function: Function) -> dict[str, Any]:
    """Return the globals of the function or class `function`."""
    if isinstance(function, FunctionType):
        return function.__globals__
    if module := sys.modules.get(function.__module__):
        return vars(module)
    context = CONTEXT.get()  # a class that the hidden cell defines
    return context.namespace if context else {}
