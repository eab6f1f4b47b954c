"""Make nbgrader's own commands, and the formgrader's buttons, run this package's pipeline.

nbgrader lets a course replace the preprocessors of one notebook, but it finds, copies, parses and
skips submissions before any preprocessor runs, and that is where scores are lost. So the `start`
method of its three converters is wrapped instead. Release Feedback is wrapped too, so that it sends
only current pages that keep every released score. One Jupyter server can hold several courses, so
the wrappers do nothing for a course that has not called `plug_in`.
"""

import contextlib
import functools
import logging
import os
import sysconfig
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException
from nbgrader.exchange import ExchangeError
from nbgrader.exchange.abc import ExchangeReleaseFeedback
from traitlets.config import Config

from autograder.course.lms_token import remove_token_from_environment
from autograder.errors import UserError, require_supported_platform
from autograder.integrations.nbgrader import due_dates
from autograder.integrations.nbgrader.validator import patch_validator
from autograder.logs import log
lazy from autograder.authoring import release, variant_drawing
lazy from autograder.batch.coordinator import grade_assignment
lazy from autograder.course.assignment import Assignment
lazy from autograder.course.layout import Course
lazy from autograder.grades.student_grades import sync_grades
lazy from autograder.integrations.nbgrader.feedback_release import release_to_exchange
lazy from autograder.model.grades import StudentGrade
lazy from autograder.model.result import SubmissionStatus
lazy from autograder.reporting import feedback
lazy from autograder.reporting.messages import formatting

#: `autograder lab` sets this to the course directory, which then uses its own exchange.
LAB_ROOT_VARIABLE = "AUTOGRADER_LAB"

type ConverterAction = Callable[[Assignment, Any], None]


def plug_in(config: Config) -> None:
    """Route nbgrader's commands through this package. Call it in `nbgrader_config.py`.

    `config` is that file's `c`. It is safe to call this more than once.
    """
    remove_token_from_environment()  # nbgrader's own kernels inherit every variable
    config.Autograder.plugged_in = True
    config.ExportApp.setdefault(
        "plugin_class", "autograder.integrations.nbgrader.export.GradeExportPlugin"
    )
    if root := os.environ.get(LAB_ROOT_VARIABLE):
        config.Exchange.update(get_lab_exchange_settings(Path(root)))
    # nbgrader runs `alembic` by name to make a gradebook, which fails in a venv that is not active.
    search_path = os.environ.get("PATH", "").split(os.pathsep)
    if sysconfig.get_path("scripts") not in search_path:
        os.environ["PATH"] = os.pathsep.join([*search_path, sysconfig.get_path("scripts")])
    actions = {
        GenerateAssignment: _generate_assignment,
        Autograde: _autograde,
        GenerateFeedback: _generate_feedback,
    }
    for converter, action in actions.items():
        if not hasattr(converter.start, "__wrapped__"):  # the config can be loaded many times
            converter.start = _wrap_converter_start(converter.start, action)
    due_dates.patch_due_date_inputs()
    patch_validator()
    if not hasattr(ExchangeReleaseFeedback.start, "__wrapped__"):
        ExchangeReleaseFeedback.start = _wrap_release_feedback(ExchangeReleaseFeedback.start)


def get_lab_exchange_settings(root: Path) -> dict[str, str]:
    """Return the `c.Exchange` settings that `autograder lab` uses for the course at `root`."""
    return {
        "root": str(root / ".autograder" / "exchange"),
        "cache": str(root / ".autograder" / "cache"),
        "assignment_dir": str(root / "tryout"),
    }


def _wrap_converter_start(
    original: Callable[[Any], None], action: ConverterAction
) -> Callable[[Any], None]:
    """Return a converter's `start` that runs `action` on each selected assignment."""

    @functools.wraps(original)
    def start(converter: Any) -> None:
        config, coursedir = converter.config, converter.coursedir
        is_generating_source = coursedir.release_directory == coursedir.source_with_tests_directory
        if not config.Autograder.get("plugged_in") or is_generating_source:
            return original(converter)
        with _forward_log_and_errors(converter.log, NbGraderException):
            for assignment in _select_assignments(converter):
                converter.run_pre_convert_hook()
                action(assignment, converter)
                converter.run_post_convert_hook()

    return start


def _wrap_release_feedback(original: Callable[[Any], None]) -> Callable[[Any], None]:
    """Return a Release Feedback `start` that updates the pages and omits withheld ones."""

    @functools.wraps(original)
    def start(exchange: Any) -> None:
        if not exchange.config.Autograder.get("plugged_in"):
            return original(exchange)
        with _forward_log_and_errors(exchange.log, ExchangeError):
            for assignment in _select_assignments(exchange):
                grades = _compute_selected_grades(assignment, exchange)
                start_exchange = functools.partial(original, exchange)
                selection = release_to_exchange(assignment, grades, start_exchange)
                _log_selection(exchange.log, "released", selection)

    return start


@contextlib.contextmanager
def _forward_log_and_errors(
    nbgrader_log: logging.Logger, error_type: type[Exception]
) -> Iterator[None]:
    """Forward log records to `nbgrader_log`, and re-raise user and OS errors as `error_type`."""
    handler = logging.Handler()
    handler.emit = nbgrader_log.handle  # type: ignore[method-assign]
    log.addHandler(handler)
    try:
        require_supported_platform()
        yield
    except (UserError, OSError) as error:
        nbgrader_log.error("%s", error)
        raise error_type(str(error)) from None
    finally:
        log.removeHandler(handler)


def _select_assignments(command: Any) -> list[Assignment]:
    """Return the assignments that nbgrader's converter or exchange `command` selects."""
    course = Course(command.config, command.coursedir)
    pattern = command.coursedir.assignment_id
    matching = [name for name in course.list_assignments() if fnmatchcase(name, pattern)]
    # If nothing matches, `Assignment` raises an error that lists the assignments.
    return [Assignment(course, name) for name in matching or [pattern]]


def _generate_assignment(assignment: Assignment, converter: Any) -> None:
    """Write the release. As in nbgrader, `--notebook` selects files and `--force` overwrites."""
    directory = assignment.course.get_release_directory(assignment.name)
    pattern = converter.coursedir.notebook_id
    names = assignment.notebook_names
    selected_names = {f"{name}.ipynb" for name in names if fnmatchcase(name, pattern)}
    if not selected_names:
        raise UserError(f"{assignment.name} has no notebook {pattern!r}: only {', '.join(names)}.")
    is_whole_assignment = pattern == "*"
    is_released = (
        directory.exists()
        if is_whole_assignment
        else all((directory / name).exists() for name in selected_names)
    )
    if is_released and not converter.force:
        converter.log.info(
            "Skipping existing assignment: %s. Pass --force to replace it.", directory
        )
        return
    assignment = variant_drawing.update_variants(assignment)
    release_files = {
        name: contents
        for name, contents in release.generate_release_files(assignment).items()
        if name in selected_names or name in assignment.support_files
        if converter.force or not (directory / name).exists()
    }
    should_register = not converter.no_database
    variant_drawing.save_variants(assignment)
    release.write_release(
        assignment,
        release_files,
        should_register=should_register,
        should_keep_other_files=not is_whole_assignment,
    )
    converter.log.info("Wrote %s", directory)


def _autograde(assignment: Assignment, converter: Any) -> None:
    """Grade the selected students and log each result. Raises `UserError` if the grader failed."""
    all_ids = assignment.course.list_students(assignment.name)
    student_ids = [
        student_id
        for student_id in all_ids
        if _matches_student(student_id, converter.coursedir.student_id)
    ]
    summary = grade_assignment(assignment, student_ids, force=converter.force)
    selected_ids = set(student_ids)
    grades = [grade for grade in summary.grades if grade.student_id in selected_ids]
    for grade in grades:
        score = f", {grade.total:g} of {grade.max_total:g}" if grade.status.is_scored else ""
        level = logging.INFO if grade.status is SubmissionStatus.GRADED else logging.WARNING
        diagnostics = formatting.format_submission_diagnostics(grade.diagnostics)
        converter.log.log(level, "%s: %s%s. %s", grade.student_id, grade.status, score, diagnostics)
    if any(grade.status is SubmissionStatus.ERROR for grade in grades):
        raise UserError("The grader failed on some submissions; see above.")


def _matches_student(student_id: str, pattern: str) -> bool:
    """Return whether `student_id` matches the glob `pattern`, or equals it despite any brackets."""
    return student_id == pattern or fnmatchcase(student_id, pattern)


def _generate_feedback(assignment: Assignment, converter: Any) -> None:
    """Update the selected students' pages, except the withheld ones, and log the counts."""
    selection = feedback.prepare_pages(assignment, _compute_selected_grades(assignment, converter))
    _log_selection(converter.log, "up to date", selection)


def _compute_selected_grades(assignment: Assignment, command: Any) -> list[StudentGrade]:
    """Return the current grades of the students that nbgrader's `command` selects."""
    pattern = command.coursedir.student_id or "*"
    return [
        grade for grade in sync_grades(assignment) if _matches_student(grade.student_id, pattern)
    ]


def _log_selection(
    logger: logging.Logger, outcome: str, selection: feedback.ReleaseSelection
) -> None:
    """Log the `outcome` for the ready pages. A withheld page is a warning, not an error."""
    logger.info("Students whose feedback is %s: %d.", outcome, len(selection.ready))
    for line in (*selection.describe_incomplete(), *selection.describe_withheld()):
        logger.warning("%s", line)
