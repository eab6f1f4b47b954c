"""Find and inspect the program behind a notebook's kernel, and build its environment variables."""

import contextlib
import json
import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from pathlib import Path
from string import Template

import platformdirs
from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel

from autograder.errors import UserError
from autograder.execution import agent
from autograder.execution.request import KernelProgram
from autograder.logs import SILENT_LOGGER
from autograder.model.digest import compute_digest
from autograder.model.kernel_settings import KernelSettings
from autograder.model.source import SourceNotebook
from autograder.model.types import Files

#: The only environment variables that a kernel inherits from the grader.
_INHERITED_VARIABLES = (
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "PYTHONHOME",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
)
_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "PJRT_NPROC",  # JAX
)
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_IPYKERNEL_ARGUMENTS = ("-m", "ipykernel_launcher", "-f", "{connection_file}")
_TIMEOUT_SECONDS = 120
_MAX_LINK_COUNT = 40
#: Prints what an interpreter lacks to be a kernel. It must run on any Python 3.
_REQUIREMENTS_SCRIPT = """\
import importlib.util, sys
if sys.version_info < (3, 11):
    print("version", "%d.%d" % sys.version_info[:2])
else:
    print("suitable" if importlib.util.find_spec("ipykernel") else "no-ipykernel")
"""


def get_grader_python() -> KernelProgram:
    """Return the program for ipykernel on the Python that runs the grader."""
    installation_paths = [
        *_list_installation_paths(Path(sys.prefix)),
        *_list_installation_paths(Path(sys.base_prefix)),
    ]
    if site.ENABLE_USER_SITE:
        installation_paths.append(site.getusersitepackages())
    return KernelProgram(
        (sys.executable, *_IPYKERNEL_ARGUMENTS), tuple(installation_paths), is_grader_python=True
    )


def find_notebook_program(notebook: SourceNotebook, settings: KernelSettings) -> KernelProgram:
    """Return the program that runs `notebook`. Raise UserError if its kernel is not installed.

    A Python notebook may name its author's kernelspec, and runs on the grader's Python if that is
    absent. `settings.kernel_name` has no such fallback.
    """
    has_fallback = notebook.is_python and not settings.kernel_name
    program = find_program(settings.kernel_name or notebook.kernel_name, has_fallback)
    if not settings.kernel_arguments:
        return program
    return replace(
        program, argv=(*program.argv, *settings.kernel_arguments), is_grader_python=False
    )


@cache
def find_program(kernel_name: str, has_fallback: bool) -> KernelProgram:
    """Return the program of `kernel_name`: a kernelspec, or the absolute path of an interpreter.

    If the kernelspec is not installed, return the grader's Python if `has_fallback` is true, and
    otherwise raise `UserError`.
    """
    if Path(kernel_name).is_absolute():
        return _build_python_program(Path(kernel_name))
    grader_python = get_grader_python()
    manager = KernelSpecManager(log=SILENT_LOGGER)
    try:
        kernelspec = manager.get_kernel_spec(kernel_name)
    except NoSuchKernel:
        if has_fallback:
            return grader_python
        raise UserError(
            f"The assignment needs the kernel {kernel_name!r}, which is not installed. "
            f"The installed kernels are: {', '.join(sorted(manager.find_kernel_specs()))}."
        ) from None
    command, *arguments = kernelspec.argv
    if command in ("python", "python3"):
        command = sys.executable
    executable = Path(shutil.which(command) or command)
    is_same_python = executable.parent == Path(sys.executable).parent
    if is_same_python and tuple(arguments[-4:]) == _IPYKERNEL_ARGUMENTS and not kernelspec.env:
        return grader_python
    installation_paths = (*_list_program_paths(executable), kernelspec.resource_dir)
    arguments = [part.replace("{resource_dir}", kernelspec.resource_dir) for part in arguments]
    # As in Jupyter, a value may refer to another variable: "/opt/bin:${PATH}".
    variables = {
        name: Template(value).safe_substitute(build_kernel_environment())
        for name, value in kernelspec.env.items()
    }
    return KernelProgram((str(executable), *arguments), installation_paths, variables)


def _build_python_program(path: Path) -> KernelProgram:
    """Return ipykernel on the interpreter `path`, or on that of the environment `path`.

    Raise `UserError` if it cannot run a kernel.
    """
    executable = path / "bin" / "python" if path.is_dir() else path
    if executable.parent == Path(sys.executable).parent and executable.exists():
        return get_grader_python()
    problem = _diagnose_interpreter(executable)
    if problem:
        raise UserError(f"c.Autograder.python names {executable}, which {problem}")
    return KernelProgram(
        (str(executable), *_IPYKERNEL_ARGUMENTS),
        _list_program_paths(executable),
        {"PATH": f"{executable.parent}:{_SYSTEM_PATH}"},
    )


def _diagnose_interpreter(executable: Path) -> str:
    """Return why `executable` cannot run a kernel and what to do, or "" if it can."""
    if not executable.exists():
        return "does not exist. Give the path of an environment, or of its Python interpreter."
    output = b""
    if _is_python_name(executable):
        output = _run_interpreter(str(executable), ["-c", _REQUIREMENTS_SCRIPT], {}) or b""
    match output.decode(errors="replace").split()[-2:]:
        case ["version", version]:
            return f"is Python {version}. A kernel needs Python 3.11 or later."
        case [*_, "no-ipykernel"]:
            return f"has no ipykernel. Run `{executable} -m pip install ipykernel`."
        case [*_, "suitable"]:
            return ""
    return "does not run as a Python interpreter. Give the path of an environment's bin/python."


def _list_program_paths(executable: Path) -> tuple[str, ...]:
    """Return the paths that a kernel which starts as `executable` must be able to read."""
    # Each link on the way counts, since Python finds its library from the path that it was given.
    links = [executable]
    while links[-1].is_symlink() and len(links) < _MAX_LINK_COUNT:
        links.append(Path(os.path.normpath(links[-1].parent / links[-1].readlink())))
    prefixes = dict.fromkeys(path.parent.parent for path in (*links, executable.resolve()))
    return (
        *get_grader_python().installation_paths,
        str(executable),
        *(path for prefix in prefixes for path in _list_installation_paths(prefix)),
    )


def build_kernel_environment() -> dict[str, str]:
    """Return the environment variables of a fork server, which every kernel inherits."""
    return {
        **{name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
        **dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"),
        "PATH": f"{Path(sys.executable).parent}:{_SYSTEM_PATH}",
        "HOME": "/home/student",
        "USER": "student",
        "LANG": "C.UTF-8",
        "PYTHONHASHSEED": "0",
        "PYTHONUSERBASE": site.getuserbase(),
        "LOKY_MAX_CPU_COUNT": "2",
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "MPLCONFIGDIR": str(get_matplotlib_directory()),
        "NBGRADER_EXECUTION": "autograde",
    }


def get_matplotlib_directory() -> Path:
    """Return the directory in which matplotlib keeps its font cache outside the sandbox."""
    return platformdirs.user_cache_path("ml-exercise-kit") / "matplotlib"


def _list_installation_paths(prefix: Path) -> list[str]:
    """Return the standard parts of `prefix`, which itself may be a course or a home directory."""
    parts = ("bin", "lib", "lib64", "share", "libexec", "pyvenv.cfg")
    macos_framework_parts = ("Python", "Resources")
    return [str(prefix / part) for part in (*parts, *macos_framework_parts)]


@dataclass(frozen=True)
class PythonInstallation:
    """The report of `agent/installation.py`. It is empty for a program that is not Python."""

    #: `sys.path`, with the entries from `.pth` files and PYTHONPATH.
    import_roots: list[str] = field(default_factory=list)
    #: The files and directories of modules that are installed as editable.
    editable_locations: list[str] = field(default_factory=list)
    #: The files and directories of each top-level module that was requested.
    module_locations: dict[str, list[str]] = field(default_factory=dict)


def inspect_installation(program: KernelProgram, modules: Iterable[str]) -> PythonInstallation:
    """Return where `program` finds libraries, with the locations of `modules` and matplotlib."""
    names = {"matplotlib", *(module.partition(".")[0] for module in modules)}
    script = (resources.files(agent) / "installation.py").read_text()
    output = _run_python(program, script, *sorted(names))
    return (
        PythonInstallation(**json.loads(output.splitlines()[-1]))
        if output
        else PythonInstallation()
    )


def read_font_cache(program: KernelProgram, installation: PythonInstallation) -> Files:
    """Return the files of matplotlib's font cache, building it on first use.

    Without a copy, every process that imports pyplot in a sandbox would scan the system's fonts,
    and the time would count against the student. A kernel's copy is never read back.
    """
    locations = installation.module_locations.get("matplotlib")
    if not locations:
        return {}
    directory = get_matplotlib_directory()
    with contextlib.suppress(OSError):
        # Each version of matplotlib may need a file of its own, and an upgrade changes this time.
        modified_ns = Path(locations[0], "__init__.py").stat().st_mtime_ns
        marker = directory / f"built-{compute_digest({}, locations, modified_ns)[:16]}"
        if not marker.exists():
            directory.mkdir(parents=True, exist_ok=True)
            if _run_python(program, "import matplotlib.font_manager") is not None:
                marker.touch()
        return {path.name: path.read_bytes() for path in directory.glob("fontlist-*.json")}
    return {}


def _run_python(program: KernelProgram, source: str, *arguments: str) -> bytes | None:
    """Return the stdout of `source` under `program`, or None if it is not Python or fails."""
    executable = program.argv[0]
    if not _is_python_name(Path(executable)):
        return None
    return _run_interpreter(executable, ["-P", "-c", source, *arguments], program.env)


def _is_python_name(executable: Path) -> bool:
    return executable.name.lower().startswith(("python", "pypy"))


def _run_interpreter(
    executable: str, arguments: list[str], variables: dict[str, str]
) -> bytes | None:
    """Return the stdout of `executable` in a kernel's environment, or None if it fails."""
    environment = build_kernel_environment() | variables
    # In a kernel, a relative entry refers to the working directory, which needs no permission.
    entries = environment.get("PYTHONPATH", "").split(os.pathsep)
    environment["PYTHONPATH"] = os.pathsep.join(filter(os.path.isabs, entries))
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            [executable, *arguments],
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        ).stdout
    return None
