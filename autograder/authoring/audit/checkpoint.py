"""Restore the audit kernel's state between candidate answers, or detect that this is impossible.

Global names and random generator states can be restored. Any other change, such as an array
modified in place or a written file, can only be detected, and the kernel must then be replaced.

This file is sent to the kernel as text. It may run on an older Python, and must not import
`autograder`.
"""

import builtins
import hashlib
import os
import pickle
import random
import re
import sys
import tempfile
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

#: The names that IPython maintains in the user namespace.
_IPYTHON_NAME = re.compile(r"_+|_i+|_i?\d+|_[iod]h|In|Out|exit|quit|get_ipython|open|__\w+__")
#: The attributes of `sys` that IPython replaces when it runs a cell or reports an exception.
_IPYTHON_SYS_NAME = re.compile(r"excepthook|last_(exc|type|value|traceback)")


class NamespaceCheckpoint:
    """A saved state of `namespace`, the notebook's globals, and of the global random generators."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        """Save the current state. Raise an exception if a value cannot be pickled."""
        self._namespace = namespace
        self._names = _filter_user_names(namespace)
        self._generator_states = [
            (set_state, get_state()) for get_state, set_state in _list_generator_accessors()
        ]
        self._state_digest = _compute_state_digest(self._names, namespace)

    def restore(self) -> None:
        """Restore the saved state. Raise an exception if the kernel still differs from it."""
        for name in _filter_user_names(self._namespace):
            del self._namespace[name]
        self._namespace.update(self._names)
        for set_state, state in self._generator_states:
            set_state(state)
        if _compute_state_digest(self._names, self._namespace) != self._state_digest:
            raise RuntimeError("An object, a file or the environment was modified in place.")


def _filter_user_names(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in namespace.items() if not _IPYTHON_NAME.fullmatch(name)}


def _list_generator_accessors() -> list[tuple[Any, Any]]:
    """Return the state getter and setter of each global random generator in use."""
    accessors: list[tuple[Any, Any]] = [(random.getstate, random.setstate)]
    # The generator from which the kernel agent seeds every unseeded generator.
    seed_generator = getattr(vars(random)["_urandom"], "__self__", None)
    if isinstance(seed_generator, random.Random):
        accessors.append((seed_generator.getstate, seed_generator.setstate))
    if numpy_random := sys.modules.get("numpy.random"):
        accessors.append((numpy_random.get_state, numpy_random.set_state))
    if torch := sys.modules.get("torch"):
        accessors.append((torch.get_rng_state, torch.set_rng_state))
    return accessors


def _compute_state_digest(names: dict[str, Any], namespace: dict[str, Any]) -> bytes:
    """Hash everything reachable from `names`, the environment, and the files' sizes and times.

    Raise an exception if a value cannot be pickled, such as an open file or a generator.
    """
    directories = Path.cwd(), Path(tempfile.gettempdir())
    files = [
        path for directory in directories for path in sorted(directory.rglob("*")) if path.is_file()
    ]
    file_stats = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    modules = [module for module in list(sys.modules.values()) if _is_course_module(module)]
    digest = hashlib.sha256()
    state = names, modules, builtins, dict(os.environ), str(Path.cwd()), file_stats
    pickler = _StatePickler(SimpleNamespace(write=digest.update), protocol=5)
    pickler.global_ids = {id(namespace), id(vars(builtins))}
    pickler.dump(state)
    return digest.digest()


def _is_course_module(module: Any) -> bool:
    """Return whether `module` was loaded from the kernel's working directory."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(file, str) and file.startswith(f"{Path.cwd()}{os.sep}")


class _StatePickler(pickle.Pickler):
    """Pickles the contents of the modules, functions and classes that pickle would only name.

    Each is reduced to an empty tuple with state. The output is only hashed, and never loaded.
    """

    #: The ids of the notebook's globals and the built-ins, whose names are hashed separately.
    global_ids: set[int]

    def persistent_id(self, value: Any) -> int | None:
        """Stop at a reference to the globals, in which IPython changes names at each cell."""
        return id(value) if id(value) in self.global_ids else None

    def reducer_override(self, value: Any) -> Any:
        """Return a reduction that holds the state of `value`, or NotImplemented for the default."""
        if isinstance(value, ModuleType):
            attributes = {
                name: attribute
                for name, attribute in _filter_user_names(vars(value)).items()
                if not isinstance(attribute, ModuleType)
                and not (value is sys and _IPYTHON_SYS_NAME.fullmatch(name))
            }
            if _is_course_module(value):
                return tuple, (), attributes
            return tuple, (), [(name, id(attribute)) for name, attribute in attributes.items()]
        if isinstance(value, FunctionType | type) and _should_pickle_contents(value):
            return tuple, (), _get_mutable_state(value)
        if isinstance(value, property | staticmethod | classmethod | InteractiveShell):
            return tuple, (), id(value)
        if not isinstance(value, type) and hasattr(type(value), "cache_info"):
            return tuple, (), (id(value), tuple(value.cache_info()))
        return NotImplemented


def _should_pickle_contents(value: FunctionType | type) -> bool:
    """Return whether the notebook or the course defines `value`, or it cannot be imported."""
    module_name = value.__module__
    return (
        module_name == "__main__"
        or module_name not in sys.modules
        or "<" in value.__qualname__
        or _is_course_module(sys.modules.get(module_name))
    )


def _get_mutable_state(value: FunctionType | type) -> list[Any]:
    """Return the parts of a function or class that code can modify in place."""
    if isinstance(value, type):
        attributes = _filter_user_names(dict(vars(value)))
        attributes.pop("_abc_impl", None)
        return [value.__bases__, attributes]
    closure_values = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__defaults__, value.__kwdefaults__, vars(value), closure_values]
