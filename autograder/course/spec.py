"""Build an assignment's `GradingSpec` from its source and the course's settings."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.course.layout import Course
from autograder.course.settings import describe_unsupported_settings, read_execution_settings
from autograder.course.variants import require_drawn_variants
from autograder.errors import UserError
from autograder.logs import log
from autograder.model.kernel_settings import KernelSettings
from autograder.model.source import strip_test_suffix
from autograder.model.spec import GradingSpec

_WRITEFILE_MAGIC = re.compile(r"\s*%%(?:write)?file\b.*?(?P<name>\S+)[ \t]*$", re.MULTILINE)


def build_grading_spec(assignment: Assignment) -> GradingSpec:
    """Collect everything that grading `assignment` needs, creating the course's seed if necessary.

    Raise `UserError` if a source notebook or a setting is invalid.
    """
    course = assignment.course
    for key in course.settings.question_timeouts:
        _validate_timeout_key(course, key)
    for warning in describe_unsupported_settings(course.config):
        log.warning("nbgrader_config.py: %s", warning)
    require_drawn_variants(assignment.name, assignment.source_notebooks, assignment.variants)
    path_prefix, _, path_suffix = str(
        course.get_autograded_directory(assignment.name, "\0")
    ).partition("\0")
    return GradingSpec(
        name=assignment.name,
        source_notebooks=assignment.source_notebooks,
        questions=assignment.questions,
        support_files=assignment.support_files,
        editable_files=assignment.editable_file_names,
        kernel_settings=replace(
            build_kernel_settings(course), instructor_modules=_list_instructor_modules(assignment)
        ),
        seed=layout.ensure_seed(course),
        reference_directory=course.reference_directory,
        autograded_path_parts=(path_prefix, path_suffix),
        support_directory=assignment.source_directory,
        variants=assignment.variants,
    )


def build_kernel_settings(course: Course) -> KernelSettings:
    """Return the settings of a student's kernel, from `c.Autograder` and nbgrader's settings."""
    execution = read_execution_settings(course.config)
    settings = course.settings
    return KernelSettings(
        unconfined=settings.unconfined,
        cell_timeout=execution.timeout or settings.notebook_timeout,
        notebook_timeout=settings.notebook_timeout,
        question_timeouts=dict(settings.question_timeouts),
        memory_mb=settings.memory_mb,
        disk_mb=settings.disk_mb,
        max_processes=settings.processes,
        output_kb=settings.output_kb,
        readable_paths=tuple(
            str(course.root / Path(path).expanduser()) for path in settings.readable
        ),
        secret_paths=tuple(str(path) for path in _list_secret_paths(course)),
        exchange_directory=str(
            course.root / course.config.Exchange.get("root", KernelSettings.exchange_directory)
        ),
        environment={name: os.environ[name] for name in settings.environment if name in os.environ},
        is_trusted=course.runs_trusted_code_only,
        kernel_name=_select_kernel_name(course, execution.kernel_name),
        kernel_arguments=execution.kernel_arguments,
        ignored_stderr_pattern=execution.ignored_stderr_pattern,
    )


def _select_kernel_name(course: Course, kernelspec_name: str) -> str:
    """Return the absolute path in `c.Autograder.python` if it is set, or `kernelspec_name`."""
    if not course.settings.python:
        return kernelspec_name
    if kernelspec_name:
        raise UserError(
            "nbgrader_config.py sets both c.Autograder.python and c.Execute.kernel_name, "
            "which each choose the kernel. Remove one."
        )
    # Symbolic links stay unresolved, since a virtual environment's interpreter is one.
    return os.path.normpath(course.root.absolute() / Path(course.settings.python).expanduser())


def _list_instructor_modules(assignment: Assignment) -> tuple[str, ...]:
    """Return the Python files that students cannot edit, plus those that provided cells write."""
    names = set(assignment.support_files) - set(assignment.editable_file_names)
    for notebook in assignment.source_notebooks:
        for cell in notebook.cells:
            if not cell.is_answer and (match := _WRITEFILE_MAGIC.match(cell.released_source)):
                names.add(match["name"])
    return tuple(sorted(name for name in names if name.endswith(".py")))


def _list_secret_paths(course: Course) -> list[Path]:
    """Return the paths that kernels must not read, including any configured outside the root."""
    database_file = course.coursedir.db_url.removeprefix("sqlite:///")
    return [
        course.root,
        course.get_source_directory("."),
        course.get_solution_directory("."),
        course.get_submitted_directory(".", "."),
        course.get_autograded_directory(".", "."),
        course.get_feedback_directory(".", "."),
        course.reference_directory.parent,
        course.reference_directory,
        course.root / ".autograder",
        *([course.root / database_file] if "://" not in database_file else []),
        *_find_secret_earlier_terms(course),
    ]


def _find_secret_earlier_terms(course: Course) -> Iterator[Path]:
    """Yield the directories of earlier terms, except those that contain what kernels need."""
    settings = course.settings
    needed_paths = [
        (course.root / Path(name).expanduser()).resolve()
        for name in (".", sys.prefix, *settings.readable)
    ]
    for name in settings.earlier_terms:
        directory = (course.root / Path(name).expanduser()).resolve()
        if not any(path.is_relative_to(directory) for path in needed_paths):
            yield directory


def _validate_timeout_key(course: Course, key: str) -> None:
    """Raise `UserError` unless `key`, as "name" or "assignment/name", identifies a question."""
    assignment_name, _, name = key.rpartition("/")
    for assignment in [assignment_name] if assignment_name else course.list_assignments():
        grade_ids = Assignment(course, assignment).grade_ids
        if name in grade_ids or name in map(strip_test_suffix, grade_ids):
            return
    raise UserError(
        f"c.Autograder.question_timeouts names {key!r}, which is no question. "
        'Use a grade id, as "name" or as "assignment/name".'
    )
