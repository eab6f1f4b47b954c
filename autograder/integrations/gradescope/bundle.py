"""Build the autograder zip that an instructor uploads to Gradescope.

The zip holds this package, the loaded assignment and the pinned requirements. It omits
`nbgrader_config.py`, which may name paths and students; only the resulting settings are included.
"""

import contextlib
import importlib.metadata
import io
import pickle
import stat
import sys
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from autograder import files
from autograder.analysis.parsing import decode_python_files, scan_top_level_imports
from autograder.course.assignment import Assignment
from autograder.course.spec import build_grading_spec
from autograder.course.template import is_generated_file
from autograder.errors import UserError
from autograder.execution.request import build_filesystem_view
from autograder.logs import log
from autograder.model.kernel_settings import KernelSettings
from autograder.model.spec import GradingSpec
from autograder.model.types import Files
from autograder.reporting.messages import gradescope as messages

#: The pickle's name in the zip. Only the copy of this package in the same zip reads it.
BUNDLE_FILE_NAME = "bundle.pickle"

_DISTRIBUTION_NAME = "ml-exercise-kit"
#: Correct answers often import these, so they are included if they are installed here.
_COMMON_MODULES = frozenset({"pandas", "seaborn", "sympy", "tqdm"})
_SCRIPTS_DIRECTORY = Path(__file__).with_name("scripts")
_PACKAGE_DIRECTORY = Path(__file__).parents[2]
#: The limit on the total size of the files in `c.Autograder.readable`.
MAX_READABLE_MB = 500


@dataclass(frozen=True)
class GradescopeBundle:
    """The assignment and settings that the container needs for grading."""

    #: Its paths refer to the instructor's machine; `load_bundle` replaces them.
    spec: GradingSpec
    reference: Files = field(repr=False)
    #: nbgrader's glob patterns for files that are not part of a submission.
    ignore: tuple[str, ...]
    #: The paths within the course that students' code may read.
    readable: tuple[str, ...]
    #: How many of a student's submissions show their scores at once.
    max_tries: int
    #: Gradescope's time limit for one submission.
    timeout_minutes: int


def write_bundle(
    assignment: Assignment,
    output_path: Path,
    *,
    max_tries: int,
    timeout_minutes: int,
    extra_packages: Sequence[str],
) -> None:
    """Write the autograder zip for `assignment` to `output_path`.

    `max_tries` and `timeout_minutes` are as in `GradescopeBundle`. `extra_packages` are installed
    in addition to those that the assignment imports. Raises `UserError` if the assignment cannot be
    graded on Gradescope, or if students could read `output_path`.
    """
    _validate_bundle_arguments(assignment, output_path)
    course, spec = assignment.course, build_grading_spec(assignment)
    if spec.kernel_settings.kernel_name:
        log.warning(
            "The zip lacks the kernel %r, so Gradescope will use the Python that it installs.",
            spec.kernel_settings.kernel_name,
        )
        spec = replace(spec, kernel_settings=replace(spec.kernel_settings, kernel_name=""))
    readable_paths = _list_readable_paths(course.root, spec.kernel_settings)
    bundle = GradescopeBundle(
        spec,
        assignment.reference_files,
        tuple(course.coursedir.ignore),
        readable_paths,
        max_tries,
        timeout_minutes,
    )
    contents = {
        **{path.name: path.read_bytes() for path in _SCRIPTS_DIRECTORY.iterdir() if path.is_file()},
        "python-version": f"{sys.version_info.major}.{sys.version_info.minor}\n".encode(),
        "requirements.txt": _encode_lines(list_requirements(assignment, extra_packages)),
        "constraints.txt": _encode_lines(list_constraints()),
        BUNDLE_FILE_NAME: pickle.dumps(bundle),
        **_read_package_files(),
        **_read_readable_files(course.root, readable_paths, spec.kernel_settings),
    }
    files.replace_file(output_path, _create_zip(contents))


def sum_automatic_points(assignment: Assignment) -> float:
    """Return the total points of the tests in `assignment`, except those of dropped questions."""
    return sum(
        question.get_counted_points(test)
        for question in assignment.questions
        for test in question.tests
    )


def _validate_bundle_arguments(assignment: Assignment, output_path: Path) -> None:
    """Raise `UserError` unless Gradescope can grade `assignment` and `output_path` is private."""
    course = assignment.course
    for directory in (
        course.get_source_directory("."),
        course.get_release_directory("."),
        course.get_solution_directory("."),
    ):
        if output_path.resolve().is_relative_to(directory.resolve()):
            raise UserError(messages.OUTPUT_REACHES_STUDENTS.format(directory=directory))
    if course.settings.python:
        raise UserError(messages.OTHER_PYTHON.format(python=course.settings.python))
    for notebook in assignment.source_notebooks:
        if not notebook.is_python:
            raise UserError(
                messages.NOT_PYTHON.format(file_name=notebook.file_name, language=notebook.language)
            )
    if not sum_automatic_points(assignment):
        raise UserError(messages.NO_AUTOMATIC_POINTS.format(assignment=assignment.name))


def _read_package_files() -> Files:
    """Return this package's files by their names in the zip, except the sample in `_course/`."""
    contents = {}
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*")):
        relative_path = path.relative_to(_PACKAGE_DIRECTORY)
        if (
            path.is_file()
            and not is_generated_file(relative_path)
            and relative_path.parts[0] != "_course"
        ):
            contents[f"kit/autograder/{relative_path.as_posix()}"] = path.read_bytes()
    return contents


def _list_readable_paths(root: Path, settings: KernelSettings) -> tuple[str, ...]:
    """Return the readable paths that are inside `root`, relative to it. Warn about the others."""
    relative_paths = []
    for path in map(Path, settings.readable_paths):
        if path.is_relative_to(root) and ".." not in path.parts:
            relative_paths.append(path.relative_to(root).as_posix())
        else:
            log.warning("%s is outside the course, so code on Gradescope cannot read it.", path)
    return tuple(relative_paths)


def _read_readable_files(
    root: Path, readable_paths: Sequence[str], settings: KernelSettings
) -> Files:
    """Return the files in `readable_paths` that the sandbox exposes, which excludes solutions."""
    view = build_filesystem_view(
        settings.readable_paths, settings.secret_paths, settings.exchange_directory
    )
    paths = {
        path
        for name in readable_paths
        for path in (root / name, *(root / name).rglob("*"))
        if path.is_file() and view.is_readable(path)
    }
    if sum(path.stat().st_size for path in paths) > MAX_READABLE_MB * 10**6:
        raise UserError(messages.READABLE_TOO_LARGE.format(megabytes=MAX_READABLE_MB))
    return {f"readable/{path.relative_to(root)}": path.read_bytes() for path in sorted(paths)}


def _encode_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _create_zip(contents: Files) -> bytes:
    """Return a zip of `contents`, in which files that start with `#!` are executable."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in contents.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | (0o755 if data[:2] == b"#!" else 0o644)) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def list_requirements(assignment: Assignment, extra_packages: Sequence[str]) -> list[str]:
    """Return the lines of `requirements.txt`: dependencies, imports and `extra_packages`.

    Raises `UserError` if one of `extra_packages` is not installed.
    """
    for name in extra_packages:
        try:
            importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError, ValueError:
            raise UserError(messages.PACKAGE_NOT_INSTALLED.format(name=name)) from None
    kit_requirements = filter(
        _is_required_on_linux, importlib.metadata.requires(_DISTRIBUTION_NAME) or ()
    )
    names = {
        name
        for name in (*_find_imported_distributions(assignment), *extra_packages)
        if canonicalize_name(name) != _DISTRIBUTION_NAME
    }
    return [*kit_requirements, *_select_index_distributions(names)]


def _is_required_on_linux(requirement: str) -> bool:
    """Return whether Gradescope's image needs `requirement` when no extra is selected."""
    marker = Requirement(requirement).marker
    return marker is None or marker.evaluate({"extra": "", "sys_platform": "linux"})


def list_constraints() -> list[str]:
    """Return a pin for each installed distribution, without a local label such as "+cpu"."""
    names = {
        distribution.name
        for distribution in importlib.metadata.distributions()
        if distribution.name
    }
    constraints = []
    for name in sorted(names - {_DISTRIBUTION_NAME}):
        with contextlib.suppress(InvalidVersion):  # pip would reject the whole file
            constraints.append(f"{name}=={Version(importlib.metadata.version(name)).public}")
    return constraints


def _find_imported_distributions(assignment: Assignment) -> set[str]:
    """Return the installed distributions that the source, support files and reference import."""
    cells = [cell for notebook in assignment.source_notebooks for cell in notebook.cells]
    texts = [cell.solution_source for cell in cells if cell.is_code]
    texts += decode_python_files(assignment.support_files)
    texts += decode_python_files(assignment.reference_files)
    # Scan each text separately, since the scanner limits the number of names that it returns.
    modules = _COMMON_MODULES.union(*(scan_top_level_imports([text]) for text in texts))
    distributions = importlib.metadata.packages_distributions()
    return {name for module in modules for name in distributions.get(module, ())}


def _select_index_distributions(names: Iterable[str]) -> list[str]:
    """Return the `names` that were installed from a package index, sorted.

    Any other is omitted with a warning, since its name may belong to an unrelated public package.
    """
    selected = []
    for name in sorted(names):
        origin = importlib.metadata.distribution(name).read_text("direct_url.json") or ""
        # A conda package records its build directory as its origin, but is public.
        installer = importlib.metadata.distribution(name).read_text("INSTALLER") or ""
        if origin and installer.strip() != "conda":
            log.warning(
                "%s was not installed from a package index, so requirements.txt omits it.", name
            )
        else:
            selected.append(name)
    return selected
