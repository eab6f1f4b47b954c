"""The settings and limits of a student's kernel, and the origins of the code that it runs."""

from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class KernelSettings:
    """The settings that govern a student's kernel, as plain data that can be sent to a worker."""

    #: Whether to run without a sandbox, as `--unconfined` requests.
    unconfined: bool
    #: All timeouts are in seconds.
    cell_timeout: float
    notebook_timeout: float
    #: Overrides of `cell_timeout`; see `GradingSpec.get_cell_timeout`.
    question_timeouts: dict[str, float]
    memory_mb: int
    disk_mb: int
    max_processes: int
    output_kb: int
    readable_paths: tuple[str, ...]
    #: Directories that stay hidden even if they lie inside one of `readable_paths`.
    secret_paths: tuple[str, ...]
    #: nbgrader's exchange directory, which is hidden too.
    exchange_directory: str = "/usr/local/share/nbgrader/exchange"
    #: The environment variables that kernels inherit from the grader.
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    #: Only the instructor's code will run, so it may run without a sandbox if none is available.
    is_trusted: bool = False
    #: The kernelspec that runs every notebook, or the absolute path in `c.Autograder.python`. If
    #: empty, each notebook names its own kernelspec.
    kernel_name: str = ""
    #: Appended to the kernel's command line.
    kernel_arguments: tuple[str, ...] = ()
    #: A regular expression. Output on stderr that it matches is discarded, and fails no test.
    ignored_stderr_pattern: str = ""
    #: The Python files that the assignment provides. Any other initial file is the student's.
    instructor_modules: tuple[str, ...] = ()

    @property
    def max_threads(self) -> int:
        return 16 * self.max_processes


class CellOrigin(StrEnum):
    """Who wrote a cell's code, which determines how the kernel treats it."""

    STUDENT = "student"
    INSTRUCTOR = "instructor"
    #: A test. Output on stderr from the student's code or a library's warning is moved to stdout.
    TEST = "test"
    #: Like `TEST`, and also kept out of the kernel's history and of earlier cells' outputs.
    HIDDEN_TEST = "hidden test"
