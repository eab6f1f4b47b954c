"""Track each running cell: its origin, its completed statements and any missing dependency."""

import contextlib
import linecache
import os
import sys
import traceback
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from . import missing_dependencies

#: The file in the kernel's home that holds the current cell's count of completed statements.
PROGRESS_FILE = ".progress"
#: The filenames under which the student's own cells were compiled.
student_files: set[str] = set()


def get_shell() -> Any:
    return sys.modules["IPython"].get_ipython()


@cache
def get_home_directory() -> Path:
    """Return the kernel's initial home directory, even if the student has changed HOME."""
    return Path.home()


def get_cell_origin() -> str:
    """Return the current cell's origin as the grader sent it, such as "student"."""
    return str(get_shell().kernel.get_parent().get("metadata", {}).get("cellId", ""))


def install_cell_tracking() -> None:
    """Record progress and student filenames by wrapping IPython's `run_code`."""
    run_statement = get_shell().run_code
    progress_descriptor = os.open(get_home_directory() / PROGRESS_FILE, os.O_WRONLY | os.O_CREAT)
    completed_count = depth = 0

    def record_progress(count: int) -> None:
        nonlocal completed_count
        completed_count = count
        with contextlib.suppress(OSError):
            os.pwrite(progress_descriptor, b"%8d" % count, 0)

    async def run_and_record(code: CodeType, *arguments: Any, **options: Any) -> Any:
        nonlocal depth
        if get_cell_origin() == "student":
            student_files.add(code.co_filename)
        depth += 1  # a magic can run cells of its own
        try:
            has_failed = await run_statement(code, *arguments, **options)
        finally:
            depth -= 1
        if not has_failed and not depth:
            record_progress(completed_count + 1)
        return has_failed

    def begin_cell(_: object) -> None:
        if not depth:
            record_progress(0)

    get_shell().run_code = run_and_record
    get_shell().events.register("pre_run_cell", begin_cell)
    get_shell().events.register("post_run_cell", _report_missing_dependency)


def find_student_line(error: BaseException) -> str:
    """Return the innermost line of student code in the traceback of `error`, or ""."""
    line = ""
    for frame, line_number in traceback.walk_tb(error.__traceback__):
        filename = frame.f_code.co_filename
        if filename in student_files or Path(filename).parent == Path.cwd():
            line = linecache.getline(filename, line_number or 0).strip()
    return line[:200]


def _report_missing_dependency(result: Any) -> None:
    """Add the cell's missing dependency, if any, to the payload of its reply."""
    dependency = result and missing_dependencies.find_missing_dependency(result.error_in_exec)
    if dependency:
        get_shell().payload_manager.write_payload(
            {"source": "missing_dependency", "missing_dependency": dependency}
        )
