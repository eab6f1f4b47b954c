"""The parts of the cache key that belong to a machine: Python, kernels, libraries and the kit."""

import sys
from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from autograder.analysis.parsing import scan_top_level_imports
from autograder.cache.file_digests import digest_import_closure, digest_kit, digest_tree
from autograder.cache.inputs import CurrentInputs
from autograder.course.assignment import Assignment
from autograder.course.spec import build_kernel_settings
from autograder.errors import UserError
from autograder.execution import programs
from autograder.execution.programs import inspect_installation
from autograder.execution.sandbox.libraries import select_library_paths
from autograder.model.digest import compute_digest
from autograder.model.kernel_settings import KernelSettings
from autograder.model.source import SourceNotebook

#: Where the packages of a system-wide Python or R are installed.
_SYSTEM_LIBRARY_DIRECTORIES = ("/usr/lib", "/usr/local/lib")
#: Besides `grading` and its imports, these decide which outputs are stored, and who sees them.
_OTHER_GRADING_MODULES = (
    "autograder.batch.jobs",
    "autograder.cache.read_tracing",
    "autograder.reporting.autograded_notebook",
    "autograder.reporting.sanitize",
)
#: `digest_kit` covers the kit, so `LibrarySnapshot` leaves it out.
_KIT_MODULE, _KIT_DISTRIBUTION = "autograder", "ml_exercise_kit"


def digest_environment(assignment: Assignment, inputs: CurrentInputs) -> str:
    """Return a digest of the settings, the seed, `readable`, the kernels, Python and the kit.

    Moving the course does not change it.
    """
    kernel_settings = build_kernel_settings(assignment.course)
    kernels = {
        _digest_kernel(notebook, kernel_settings) for notebook in assignment.source_notebooks
    }
    return compute_digest(
        {},
        sorted(inputs.settings.items()),
        (kernel_settings.unconfined, kernel_settings.output_kb, kernel_settings.environment),
        inputs.digest_readable(in_course=False),
        sorted(kernels),
        _get_python_version(),
        digest_grading_code(),
    )


def _digest_kernel(notebook: SourceNotebook, kernel_settings: KernelSettings) -> str:
    """Return a digest of a kernel's command and libraries, without this Python's installation."""
    try:
        program = programs.find_notebook_program(notebook, kernel_settings)
    except UserError:  # a cluster's workers may have it; otherwise they report that it is missing
        return ""
    installation = inspect_installation(program, ())
    library_paths = set(
        select_library_paths(installation, program.installation_paths, kernel_settings).readable
    )
    library_paths |= set(program.installation_paths) - set(
        programs.get_grader_python().installation_paths
    )
    if not program.is_grader_python and Path(program.argv[0]).resolve().is_relative_to("/usr"):
        library_paths.update(_SYSTEM_LIBRARY_DIRECTORIES)
    hidden_directories = {
        Path(name).resolve()
        for name in (*kernel_settings.secret_paths, kernel_settings.exchange_directory)
    }
    trees = [
        digest_tree(path, hidden_directories)
        for path in sorted({Path(name).resolve() for name in library_paths})
    ]
    # `sys.executable` differs between TAs.
    command = () if program.is_grader_python else program.argv
    return compute_digest({}, command, sorted(program.env.items()), trees)


def digest_grading_code() -> str:
    """Return a digest of the kit's grading code. If it changes, every notebook is run again."""
    return digest_import_closure("grading", _OTHER_GRADING_MODULES, excluded="reporting")


def get_installed_versions() -> dict[str, str]:
    """Return the versions of Python and of each installed distribution, and the kit's digest."""
    versions = {}
    # Parsing every distribution's metadata takes far longer than reading these names.
    for directory in reversed(sys.path):
        for path in Path(directory).glob("*.dist-info"):
            distribution, _, version = path.stem.partition("-")
            versions[distribution.lower()] = version
    return versions | {"python": _get_python_version(), "autograder": digest_kit()}


def _get_python_version() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


class LibrarySnapshot:
    """A snapshot of the installed distributions, and of modules that are edited in place.

    Every distribution counts, since a library may load another that it does not declare.
    """

    def __init__(self, course_root: Path) -> None:
        self._course_root = course_root.resolve()
        self._source_modules: dict[str, tuple[str, frozenset[str]]] = {}

    def compute_digest(self, imports: frozenset[str]) -> str:
        """Return a digest of all distributions, and of the source modules that `imports` reach."""
        digests: dict[str, str] = {}
        pending = set(imports)
        while pending:
            name = pending.pop()
            if name not in self._source_modules:
                self._source_modules[name] = self._inspect_source_module(name)
            digests[name], imported = self._source_modules[name]
            pending |= imported - digests.keys()
        source_digests = sorted((name, value) for name, value in digests.items() if value)
        return compute_digest({}, self._distributions_digest, source_digests)

    @cached_property
    def _distributions_digest(self) -> str:
        manifests = {}
        for directory in map(Path, reversed(sys.path)):
            for path in (*directory.glob("*.dist-info"), *directory.glob("*.egg-info")):
                if not path.name.startswith(f"{_KIT_DISTRIBUTION}-"):
                    manifests[path.name] = _read_file_hashes(path)
        return compute_digest(manifests)

    def _inspect_source_module(self, name: str) -> tuple[str, frozenset[str]]:
        """Return the digest and the imports of a top-level module outside site-packages.

        Such a module comes from PYTHONPATH, a .pth file or an editable install. For any other
        `name`, both are empty.
        """
        locations = list(self._locate_source_module(name))
        paths = [path for root in locations for path in (root, *root.rglob("*.py"))]
        imported = scan_top_level_imports(
            _read_source(path) for path in paths if path.suffix == ".py"
        )
        return "".join(map(digest_tree, locations)), imported

    def _locate_source_module(self, name: str) -> Iterator[Path]:
        if not name.isidentifier() or name == _KIT_MODULE or name in sys.stdlib_module_names:
            return
        try:
            spec = find_spec(name)
        except ImportError, ValueError:
            return
        if spec is None:
            return
        for location in spec.submodule_search_locations or filter(None, [spec.origin]):
            path = Path(location).resolve()
            is_installed = any(part.endswith("-packages") for part in path.parts)
            # nbgrader puts the course on `sys.path`, so `submitted` is a namespace package.
            is_course_directory = path.parent == self._course_root and not spec.origin
            if not is_installed and not is_course_directory:
                yield path


def _read_file_hashes(metadata_directory: Path) -> bytes:
    """Return the lines of RECORD that hash the distribution's modules and data.

    They tell apart two builds of one version. Scripts and metadata vary with the installer.
    """
    try:
        lines = (metadata_directory / "RECORD").read_bytes().splitlines()
    except OSError:
        return b""
    skipped_prefixes = (b"../", metadata_directory.name.encode())
    hashed = [line for line in lines if b",sha" in line and not line.startswith(skipped_prefixes)]
    return b"\n".join(sorted(hashed))


def _read_source(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
