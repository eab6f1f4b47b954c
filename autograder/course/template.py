"""The bundled course, which `autograder init` and `autograder demo` copy."""

import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from autograder.errors import UserError

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
#: A wheel has the course inside the package. In a checkout, the course is the repository root.
TEMPLATE_DIRECTORY = (
    _PACKAGE_DIRECTORY / "_course"
    if (_PACKAGE_DIRECTORY / "_course").is_dir()
    else _PACKAGE_DIRECTORY.parent
)
REFERENCE_PATH = Path("solutions", "reference")
#: The template of `autograder new`. It contains solutions, so it is in a secret directory.
STARTER_PATH = Path("solutions", "_starter")
TEMPLATE_ENTRIES = ("source", "release", "solutions", "nbgrader_config.py")


def is_generated_file(path: Path) -> bool:
    """Return whether `path` is in a Python bytecode cache or a Jupyter checkpoint directory."""
    return "__pycache__" in path.parts or ".ipynb_checkpoints" in path.parts


def copy_template_course(
    directory: Path, directory_names: Mapping[str, str], excluded_paths: Collection[Path] = ()
) -> list[Path]:
    """Copy the bundled course into `directory`, and return the paths skipped because they exist.

    `directory_names` maps an entry of `TEMPLATE_ENTRIES` to its name in the new course. The bundled
    files and directories in `excluded_paths` are left out. Raise `UserError` if `directory` is a
    file.
    """
    if directory.exists() and not directory.is_dir():
        raise UserError(f"{directory} is a file. Give a directory instead.")
    existing_paths = []
    for name in TEMPLATE_ENTRIES:
        for path in sorted([TEMPLATE_DIRECTORY / name, *(TEMPLATE_DIRECTORY / name).rglob("*")]):
            relative_path = directory_names.get(name, name) / path.relative_to(
                TEMPLATE_DIRECTORY / name
            )
            if (
                not path.is_file()
                or is_generated_file(relative_path)
                or STARTER_PATH in relative_path.parents
                or any(map(path.is_relative_to, excluded_paths))
            ):
                continue
            if (directory / relative_path).exists() or (directory / relative_path).is_symlink():
                existing_paths.append(relative_path)
            else:
                (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, directory / relative_path)
    return existing_paths
