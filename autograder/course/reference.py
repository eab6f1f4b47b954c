"""Find the files of `solutions/reference/` that an assignment's grader-side tests can use.

This one set of files is covered by the cache key, sent to Dask workers, bundled for Gradescope and
searched for in the release. A top-level module or package is included whole or not at all, because
the search for known mistakes imports every module of a package.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from autograder.analysis.parsing import ANY_MODULE
from autograder.course.template import REFERENCE_PATH, is_generated_file
from autograder.model.types import Files

#: Code with one of these identifiers can run a module that it does not name.
_DYNAMIC_IMPORT_NAMES = {"import_module", "__import__", "exec", "runpy", "spec_from_file_location"}
#: Code with one of these identifiers can locate its own directory.
_SELF_LOCATION_NAMES = {"__file__", "__path__", "__spec__", "resources", "pkgutil"}


def list_reference_paths(directory: Path) -> dict[str, Path]:
    """Return the files under `directory` by relative name, except hidden and generated ones."""
    return {
        path.relative_to(directory).as_posix(): path
        for path in sorted(directory.rglob("*"))
        if path.is_file() and not is_generated_file(path) and not path.name.startswith(".")
    }


def resolve_reference_files(directory: Path, test_sources: Iterable[str]) -> Files:
    """Read the files under `directory` that the code in `test_sources` may use.

    Those are the modules that it imports or passes to `reference`, transitively, and the data files
    that any of that code may open. The result depends only on `test_sources`, the names of the
    files under `directory`, and the contents of the files that are returned.
    """
    paths = list_reference_paths(directory)
    all_nodes: list[ast.AST] = []
    module_names: set[str] = set()

    def scan_source(source: str | bytes, top_level_depth: int) -> None:
        nodes = _parse_nodes(source)
        all_nodes.extend(nodes)
        module_names.update(_find_top_level_modules(nodes, top_level_depth))

    for source in test_sources:
        scan_source(source, top_level_depth=0)
    files: Files = {}
    while new_names := [
        name
        for name in paths
        if name not in files and {_get_top_level_name(name), ANY_MODULE} & module_names
    ]:
        for name in new_names:
            files[name] = paths[name].read_bytes()
            if name.endswith(".py"):
                scan_source(files[name], top_level_depth=name.count("/") + 1)
    for name in _select_data_files([name for name in paths if name not in files], all_nodes):
        files[name] = paths[name].read_bytes()
    return dict(sorted(files.items()))


def _parse_nodes(source: str | bytes) -> list[ast.AST]:
    """Return every syntax node of `source`, or nothing if it is not valid Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(source)))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return []


def _get_top_level_name(name: str) -> str:
    """Return "sums" for the `name` "sums.py", "sums.csv", "sums.keys" or "sums/keys.py"."""
    return re.split(r"[./]", name)[0]


def _collect_identifiers(nodes: Iterable[ast.AST]) -> set[str]:
    """Return every variable name, attribute name and part of an imported name in `nodes`."""
    identifiers = set()
    for node in nodes:
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name):
                identifiers.add(name)
            case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                identifiers.update(name.split("."))
    return identifiers


def _find_top_level_modules(nodes: Sequence[ast.AST], top_level_depth: int) -> Iterator[str]:
    """Yield the top-level modules that a file's `nodes` load, or `ANY_MODULE` for a dynamic load.

    `top_level_depth` is the number of dots with which a relative import in that file reaches the
    reference directory.
    """
    if _collect_identifiers(nodes) & _DYNAMIC_IMPORT_NAMES:
        yield ANY_MODULE
    yield from _find_reference_arguments(nodes)
    absolute_prefix = ".".join(REFERENCE_PATH.parts) + "."
    for node in nodes:
        if isinstance(node, ast.Import):
            level, names = 0, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            level, names = node.level, [prefix + alias.name for alias in node.names]
        else:
            continue
        # A plain `import sums` counts too, since the directory may have been added to sys.path.
        if level in (0, top_level_depth):
            yield from (_get_top_level_name(name.removeprefix(absolute_prefix)) for name in names)


def _find_reference_arguments(nodes: Sequence[ast.AST]) -> Iterator[str]:
    """Yield the module of each `reference("name")`, and `ANY_MODULE` for any other use of it."""
    aliases = [node for node in nodes if isinstance(node, ast.alias)]
    names = {alias.asname or alias.name for alias in aliases if alias.name in ("reference", "*")}
    if "*" in names:
        names.add("reference")
    arguments: dict[ast.AST, list[ast.expr]] = {
        node.func: node.args for node in nodes if isinstance(node, ast.Call)
    }
    for node in nodes:
        is_imported_name = isinstance(node, ast.Name) and node.id in names
        if is_imported_name or (isinstance(node, ast.Attribute) and node.attr == "reference"):
            match arguments.get(node):
                case [ast.Constant(value=str(name))]:
                    yield _get_top_level_name(name)
                case _:
                    yield ANY_MODULE


def _select_data_files(file_names: Sequence[str], nodes: Sequence[ast.AST]) -> Iterator[str]:
    """Yield the `file_names` that the code in `nodes` may open.

    A file counts if a string literal contains its name or its directory's. Code that locates the
    reference directory may also compute a name, so then every data file outside a package counts.
    """
    path_components = {
        component
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for component in node.value.split("/")
    }
    can_locate_directory = REFERENCE_PATH.name in path_components or bool(
        _collect_identifiers(nodes) & _SELF_LOCATION_NAMES
    )
    packages = {name.split("/")[0] for name in file_names if "/" in name and name.endswith(".py")}
    for name in file_names:
        parts = PurePosixPath(name).parts
        if name.endswith(".py"):
            if parts[-1] in path_components and can_locate_directory:
                yield name
        elif path_components.intersection(parts) or (
            can_locate_directory and parts[0] not in packages
        ):
            yield name
