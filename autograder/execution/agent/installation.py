"""Report where an interpreter finds its libraries, without importing any of them.

Unlike the rest of this package, it is a script. The grader runs it with the kernel's Python,
outside the sandbox and before any student's code. The last line of output is JSON.

    python -P -c SOURCE [TOP_LEVEL_MODULE ...]
"""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit


def find_locations(name: str, *, allow_namespace: bool = True) -> list[str]:
    """Return the file or the directories of the top-level module `name`."""
    with contextlib.suppress(Exception):  # an import hook can raise anything
        spec = find_spec(name)
        if spec and (spec.has_location or allow_namespace):
            origins = [spec.origin] if spec.has_location and spec.origin else []
            return list(spec.submodule_search_locations or origins)
    return []


def find_editable_locations(metadata_directory: Path) -> Iterator[str]:
    """Yield the locations of a distribution's modules, if it is an editable install (PEP 610).

    An import hook may map them to anywhere, and no standard lists their names. So every name in
    the project's directory is looked up.
    """
    with contextlib.suppress(OSError, ValueError, LookupError):
        origin = json.loads((metadata_directory / "direct_url.json").read_bytes())
        if origin["dir_info"]["editable"]:
            project = Path(unquote(urlsplit(origin["url"]).path))
            names = {path.stem for path in (*project.glob("*"), *project.glob("src/*"))}
            names.add(metadata_directory.name.partition("-")[0])
            for name in sorted(filter(str.isidentifier, names)):
                for location in find_locations(name, allow_namespace=False):
                    if Path(location).resolve().is_relative_to(project.resolve()):
                        yield location


def find_setuptools_mappings() -> Iterator[str]:
    """Yield the directories behind setuptools' import hooks, which may differ from their names."""
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            yield from getattr(module, "MAPPING", {}).values()


def print_report(module_names: list[str]) -> None:
    roots = [entry for entry in sys.path if Path(entry).is_absolute() and Path(entry).exists()]
    editable_locations = list(find_setuptools_mappings())
    for root in roots:
        for metadata_directory in Path(root).glob("*.dist-info"):
            editable_locations += find_editable_locations(metadata_directory)
    report = {
        "import_roots": roots,
        "editable_locations": editable_locations,
        "module_locations": {name: find_locations(name) for name in module_names},
    }
    print("\n" + json.dumps(report), flush=True)


if __name__ == "__main__":
    print_report(sys.argv[1:])
    os._exit(0)  # before an exit handler of a `.pth` file can print another line
