"""Proxies for the grader's functions and classes, which student code can call but cannot read.

The grader can substitute them for the student's helpers. It describes a function as {"callback":
its `CallbackProxy`, "parameters": its parameters' names, "required_count": how many of them have no
default}, and a class as {"methods": such descriptions by name, each with "is_static",
"properties": the getters' descriptions by name, "attributes": its other public attributes}. Either
may also have "module": the name of the student's module that defines the helper.
"""

import ast
import contextlib
import importlib
import inspect
import mmap
import os
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NoReturn

from . import cells

#: Set on an exception that the grader's function raised with a `raise` statement of its own.
DELIBERATE_ATTRIBUTE = "_is_deliberate"
_PROCESS_BACKENDS = ("loky", "multiprocessing")


class FailureFlag:
    """Records that a proxy could not do what a real function or class would have done.

    The test then needs review, instead of costing the student points. The flag is in shared memory,
    so that a forked child can set it.
    """

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 1)

    def set(self) -> None:
        self._memory[0] = 1

    def is_set(self) -> bool:
        return bool(self._memory[0])


class CallbackProxy:
    """A callable that runs `invoke`, which works only in the process that created it."""

    def __init__(self, invoke: Callable[..., Any], failure_flag: FailureFlag, name: str) -> None:
        self.__name__ = self.__qualname__ = name
        self._invoke, self._failure_flag, self._pid = invoke, failure_flag, os.getpid()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if os.getpid() != self._pid:
            self._refuse_other_process()
        return self._invoke(*args, **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __copy__(self) -> "CallbackProxy":
        return self

    def __deepcopy__(self, memo: Any) -> "CallbackProxy":
        return self

    def __reduce__(self) -> NoReturn:
        self._refuse_other_process()

    def __repr__(self) -> str:
        return f"<function {self.__name__}>"

    def _refuse_other_process(self) -> NoReturn:
        self._failure_flag.set()
        raise RuntimeError(f"The grader's function {self.__name__} cannot run in another process.")


@contextlib.contextmanager
def run_joblib_sequentially() -> Iterator[None]:
    """Make joblib run its jobs in this process, where a `CallbackProxy` works."""
    try:
        parallel = importlib.import_module("joblib.parallel")
    except ImportError:
        yield
        return
    original_backends = dict(parallel.BACKENDS)
    for name in _PROCESS_BACKENDS:
        parallel.register_parallel_backend(name, original_backends["sequential"])
    try:
        yield
    finally:
        parallel.BACKENDS.update(original_backends)


class HelperInjection:
    """The proxies that are bound in the notebook and its modules, until `restore_names`."""

    def __init__(self, failure_flag: FailureFlag) -> None:
        self._failure_flag = failure_flag
        self._proxies: dict[str, Any] = {}
        #: The proxies of the helpers that each module defines. The notebook's name is "".
        self._proxies_by_module: dict[str, dict[str, Any]] = {}
        #: The globals of the notebook and of its modules, each with a copy of the original.
        self._saved_namespaces: list[tuple[dict[str, Any], dict[str, Any]]] = []
        #: Attributes of the reference's instances that stay in the grader.
        self._withheld_attributes: set[str] = set()

    def inject_helpers(self, descriptions: dict[str, Any], unsafe_names: list[str]) -> None:
        """Bind a proxy to each name. The student's helpers in `unsafe_names` are never called."""
        notebook = cells.get_shell().user_ns
        modules = _import_modules(filter(None, (d.get("module") for d in descriptions.values())))
        namespaces = [notebook, *map(vars, _list_local_modules(modules.values()))]
        self._saved_namespaces = [(namespace, dict(namespace)) for namespace in namespaces]
        for name, description in descriptions.items():
            module_name = description.get("module")
            # The student may have defined a module's answer in the notebook instead.
            is_in_notebook = getattr(notebook.get(name), "__module__", None) == "__main__"
            if is_in_notebook or module_name not in modules:
                module_name = ""
            namespace = vars(modules[module_name]) if module_name else notebook
            build = self._build_class if "methods" in description else self._build_function
            proxy = build(name, description, namespace.get(name), name not in unsafe_names)
            self._proxies[name] = self._proxies_by_module.setdefault(module_name, {})[name] = proxy
            with self._update_importers(namespace):
                namespace[name] = proxy

    def rerun_cell(self, source: str, module_name: str = "") -> bool:
        """Run `source` with the proxies bound throughout, and return whether it succeeded.

        It runs in the module `module_name`, or in the notebook if that is empty.
        """
        try:
            namespace = vars(sys.modules[module_name]) if module_name else cells.get_shell().user_ns
            # The cell may itself define a helper, above the code that uses it.
            for statement in _compile_statements(source):
                with self._update_importers(namespace):
                    try:
                        exec(statement, namespace)
                    finally:
                        namespace.update(self._proxies_by_module.get(module_name, {}))
        except Exception:
            return False
        return True

    @contextlib.contextmanager
    def _update_importers(self, namespace: dict[str, Any]) -> Iterator[None]:
        """After the block, rebind each name that was imported from the module with `namespace`."""
        if namespace is cells.get_shell().user_ns:
            yield
            return
        if not any(namespace is saved for saved, _ in self._saved_namespaces):
            self._saved_namespaces.append((namespace, dict(namespace)))
        before = dict(namespace)
        yield
        for name, old_value in before.items():
            new_value = namespace.get(name, old_value)
            if new_value is old_value:
                continue
            # Only the module's own function or class is sure to be the same under another name.
            is_own = getattr(old_value, "__module__", None) == namespace["__name__"]
            for importer, _ in self._saved_namespaces:
                for alias, value in list(importer.items()):
                    if value is old_value and (is_own or alias == name):
                        importer[alias] = new_value

    def restore_names(self) -> None:
        """Restore the namespaces as they were before `inject_helpers`, if that was called."""
        for namespace, original in self._saved_namespaces:
            namespace.clear()
            namespace.update(original)

    def create_instance(self, class_name: str) -> Any:
        """Return an instance of the proxy class `class_name`, without calling `__init__`."""
        return object.__new__(self._proxies[class_name])

    def read_instance(self, instance: Any) -> dict[str, Any]:
        """Return the attributes of `instance`, and the members that its subclasses define."""
        members = {}
        for subclass in type(instance).__mro__:
            if any(subclass is proxy for proxy in self._proxies.values()):
                break
            for name in vars(subclass):
                if not name.startswith(("__", "_abc_")):
                    with contextlib.suppress(Exception):  # a property may not be ready
                        members[name] = getattr(instance, name)
        return {**members, **vars(instance)}

    def update_instance(
        self, instance: Any, attributes: dict[str, Any], withheld_names: list[str]
    ) -> None:
        """Set `attributes` on `instance`. Reading one of `withheld_names` sets the failure flag."""
        vars(instance).update(attributes)
        self._withheld_attributes.update(withheld_names)

    def _build_function(
        self, name: str, description: dict[str, Any], original: Any, may_call_original: bool
    ) -> CallbackProxy:
        """Return a proxy that can also be called as the student's `original` can."""
        callback = description["callback"]

        def call_helper(*args: Any, **kwargs: Any) -> Any:
            keywords = _translate_keywords(description, original, len(args), kwargs)
            try:
                return callback(*args, **keywords)
            except (TypeError, AttributeError) as error:
                # The proxy can cause only a mismatch of parameters or types. A correct helper could
                # also raise any other error, such as a ValueError for a wrong shape.
                is_deliberate = getattr(error, DELIBERATE_ATTRIBUTE, False)
                if (
                    may_call_original
                    and not is_deliberate
                    and _is_call_accepted(original, args, kwargs)
                ):
                    self._failure_flag.set()
                raise

        proxy = CallbackProxy(call_helper, self._failure_flag, name)
        if callable(original):
            vars(proxy)["__wrapped__"] = original  # scikit-learn reads the signature
        return proxy

    def _build_class(
        self, name: str, description: dict[str, Any], original: Any, may_call_original: bool
    ) -> type:
        """Return a subclass of the student's class whose methods run in the grader."""
        base = original if isinstance(original, type) else object
        members = dict(description["attributes"])
        for method_name, method in description["methods"].items():
            student_method = getattr(base, method_name, None)
            proxy = self._build_function(method_name, method, student_method, may_call_original)
            members[method_name] = staticmethod(proxy) if method["is_static"] else proxy
        for property_name, getter in description["properties"].items():
            members[property_name] = property(getter["callback"])
        student_attributes = _find_attribute_names(base)

        def report_missing_attribute(instance: Any, attribute: str) -> Any:
            if hasattr(base, "__getattr__"):  # as `torch.nn.Module` has
                with contextlib.suppress(AttributeError):
                    return base.__getattr__(instance, attribute)
            if attribute in student_attributes or attribute in self._withheld_attributes:
                self._failure_flag.set()
            raise AttributeError(f"{type(instance).__name__!r} has no attribute {attribute!r}")

        members["__module__"] = "__main__"
        members["__getattr__"] = report_missing_attribute
        return type(name, (base,), members)


def _import_modules(names: Iterable[str]) -> dict[str, ModuleType]:
    """Return the modules called `names`, except those whose import raises."""
    modules = {}
    for name in names:
        with contextlib.suppress(Exception):
            modules[name] = importlib.import_module(name)
    return modules


def _list_local_modules(answer_modules: Iterable[ModuleType]) -> list[ModuleType]:
    """Return the loaded modules from the directory that `answer_modules` were imported from."""
    prefixes = set()
    for module in answer_modules:
        depth = module.__name__.count(".") + hasattr(module, "__path__")
        prefixes.add(f"{Path(module.__file__ or '').parents[depth]}{os.sep}")
    return [
        module
        for module in (list(sys.modules.values()) if prefixes else ())
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(tuple(prefixes))
    ]


def _compile_statements(source: str) -> list[CodeType]:
    """Compile each top-level statement of a cell, to be run outside IPython's event loop."""
    python_source = cells.get_shell().transform_cell(source)
    filename = cells.get_shell().compile.cache(python_source)
    cells.student_files.add(filename)
    modules = [ast.Module([statement], []) for statement in ast.parse(python_source).body]
    return [compile(module, filename, "exec") for module in modules]


def _translate_keywords(
    description: dict[str, Any], original: Any, positional_count: int, kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Return `kwargs` with the reference's parameter names, and with the student's defaults."""
    try:
        student_parameters = list(inspect.signature(original).parameters.values())
    except (TypeError, ValueError):
        return kwargs
    names = description["parameters"]
    keywords = dict(kwargs)
    for index, (name, parameter) in enumerate(zip(names, student_parameters, strict=False)):
        if index < positional_count or name in keywords:
            continue
        if parameter.name in kwargs and parameter.name not in names:
            keywords[name] = keywords.pop(parameter.name)
        elif index < description["required_count"] and parameter.default is not parameter.empty:
            keywords[name] = parameter.default
    return keywords


def _is_call_accepted(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> bool:
    """Return whether the student's `function` returns a result for these arguments."""
    try:
        function(*args, **kwargs)
    except Exception:
        return False
    return True


def _find_attribute_names(student_class: type) -> set[str]:
    """Return the attribute and global names that the methods of `student_class` mention."""
    methods = filter(inspect.isfunction, vars(student_class).values())
    return {name for method in methods for name in method.__code__.co_names}
