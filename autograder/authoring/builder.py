"""Validate an assignment, then write its release, solution and gradebook entry."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from autograder import files
from autograder.authoring import release, variant_drawing, variant_validation, worked_solution
from autograder.cache.file_digests import digest_kit
from autograder.checks import references
from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.course.layout import grant_group_access
from autograder.course.reference import list_reference_paths
from autograder.course.spec import build_grading_spec
from autograder.course.template import is_generated_file
from autograder.errors import UserError
from autograder.execution.launcher import Launcher
from autograder.grading import pipeline
from autograder.grading.solution_validation import validate_solution
from autograder.logs import log
from autograder.model.diagnostics import SubmissionDiagnostic
from autograder.model.digest import compute_digest
from autograder.model.spec import GradingSpec
from autograder.parallel import parallel_map
from autograder.reporting.messages import formatting
from autograder.storage.database import Gradebook, open_read_only
from autograder.storage.schema import ASSIGNMENT
from autograder.submission import loading


def build_assignments(
    assignments: Sequence[Assignment], *, force: bool, should_redraw: bool = False
) -> Iterator[tuple[Assignment, float | None]]:
    """Build the outdated `assignments` in parallel, or all of them with `force`.

    Yield each assignment in order, with its total points, or with None if it was up to date.
    """
    outdated = [
        assignment for assignment in assignments if force or not is_build_current(assignment)
    ]
    if len(outdated) > 1:
        with Gradebook(outdated[0].course):  # create it now, or the forks would race to do so
            pass
    build = partial(_build_and_sum_points, should_redraw=should_redraw)
    point_totals = parallel_map(build, outdated, min_items_per_worker=1)
    with closing(point_totals):
        for assignment in assignments:
            yield assignment, next(point_totals) if assignment in outdated else None


def _build_and_sum_points(assignment: Assignment, *, should_redraw: bool) -> float:
    assignment = variant_drawing.update_variants(assignment, should_redraw=should_redraw)
    variant_drawing.warn_about_changed_generators(assignment)
    build_assignment(assignment)
    return sum(question.points for question in assignment.questions)


def build_assignment(assignment: Assignment) -> None:
    """Write the release, the worked solution and the gradebook entry of `assignment`.

    Raise `UserError`, with the old release unchanged, if the release checks fail, the solution
    loses points or raises an exception, or a blank notebook earns points.
    """
    course = assignment.course
    release_files = release.generate_release_files(assignment)
    _warn_about_unknown_answers(assignment)
    spec = build_grading_spec(assignment)
    if course.get_solution_directory(assignment.name) == spec.reference_directory:
        raise UserError(
            "An assignment cannot be called 'reference', because its solution would replace "
            f"{spec.reference_directory}. Rename {assignment.source_directory}."
        )
    references.clear_package_cache()
    with closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:
        validation = validate_solution(spec, launcher)
        release.raise_for_problems(
            assignment,
            "the solution does not earn all the points",
            release.add_module_advice(
                assignment, _format_validation_problems(validation.diagnostics)
            ),
        )
        spec = replace(spec, validation=validation, should_render_figures=False)
        release.raise_for_problems(
            assignment,
            "a blank notebook earns points",
            release.add_module_advice(assignment, _find_unearned_points(spec, launcher)),
        )
        release.raise_for_problems(
            assignment,
            "a parameter set fails",
            variant_validation.format_set_problems(spec, launcher),
        )
        solution_files = worked_solution.generate_solution_files(assignment, spec, launcher)
    variant_drawing.save_variants(assignment)
    release.write_release(assignment, release_files)
    files.replace_directory(course.get_solution_directory(assignment.name), solution_files)
    grant_group_access(course, course.get_solution_directory(assignment.name))
    write_build_stamp(assignment)


def _warn_about_unknown_answers(assignment: Assignment) -> None:
    """Log the conditions that name no answer, since a misspelt name looks like a deleted one."""
    for notebook in assignment.source_notebooks:
        if notebook.unknown_answer_names:
            log.warning(
                "%s has no answer called %s, so the text and cells that need it are left out.",
                notebook.file_name,
                " or ".join(notebook.unknown_answer_names),
            )


def find_stale_directories(assignment: Assignment) -> Iterator[str]:
    """Yield the release and solution directories of `assignment` that a build would change."""
    assignment = variant_drawing.update_variants(assignment)
    course, name = assignment.course, assignment.name
    release_directory = course.get_release_directory(name)
    if not release_directory.is_dir() or loading.read_directory(
        release_directory, ()
    ) != release.generate_release_files(assignment):
        yield str(release_directory)
    if not all(
        worked_solution.is_solution_current(assignment, notebook)
        for notebook in assignment.source_notebooks
    ):
        yield str(course.get_solution_directory(name))


def _format_validation_problems(diagnostics: Iterable[SubmissionDiagnostic]) -> Iterator[str]:
    """Yield a message for each of `diagnostics`, without repeating identical multi-line details.

    A reference that cannot be imported fails every test with the same traceback.
    """
    first_by_details: dict[str, SubmissionDiagnostic] = {}
    for diagnostic in diagnostics:
        details = formatting.format_diagnostics(diagnostic.causes)
        if "\n" in details and details in first_by_details:
            first_location = first_by_details[details].params["cell"]
            yield f"{diagnostic.params['cell']}: It fails in the same way as {first_location}."
        else:
            first_by_details[details] = diagnostic
            yield (
                formatting.format_submission_diagnostic(diagnostic).strip().replace("\n", "\n    ")
            )


def _find_unearned_points(spec: GradingSpec, launcher: Launcher) -> Iterator[str]:
    """Yield a message for each test that awards points to the unmodified release."""
    submission_result = pipeline.grade_submission(
        spec, launcher, spec.make_blank_submission()
    ).result
    for question, result in zip(spec.questions, submission_result.question_results, strict=True):
        for test in question.tests:
            if not question.withdrawal and (points := result.compute_points(test)):
                yield (
                    f"{test.location}: It gives {points:g} of its {test.points:g} points "
                    "to a blank notebook. Make the test depend on the answer. To withdraw a "
                    "released question, list it in c.Autograder.withdrawn."
                )


def is_build_current(assignment: Assignment) -> bool:
    """Return whether building `assignment` again would change nothing, without preprocessing it.

    This is always false if `c.Autograder.readable` is set, since those files may have changed.
    """
    if assignment.course.settings.readable:
        return False
    try:
        stamp = json.loads(_get_stamp_path(assignment).read_bytes())
        is_unchanged = stamp["digest"] == _compute_build_digest(assignment, stamp["reference"])
    except OSError, ValueError, LookupError, TypeError:
        return False
    return is_unchanged and _is_registered(assignment)


def write_build_stamp(assignment: Assignment) -> None:
    """Record the inputs and outputs of the build that just finished, for `is_build_current`."""
    reference_names = list(assignment.reference_files)
    stamp = {
        "reference": reference_names,
        "digest": _compute_build_digest(assignment, reference_names),
    }
    files.replace_file(_get_stamp_path(assignment), json.dumps(stamp).encode())
    grant_group_access(assignment.course, _get_stamp_path(assignment))


def _get_stamp_path(assignment: Assignment) -> Path:
    return layout.ensure_state_directory(assignment.course) / f"{assignment.name}.built"


def _compute_build_digest(assignment: Assignment, reference_names: Sequence[str]) -> str:
    """Return a digest of a build's inputs and outputs, given the reference files that it used.

    Resolving those files again would need the preprocessed notebooks. The digest instead covers
    everything that `resolve_reference_files` depends on.
    """
    course, name = assignment.course, assignment.name
    directories = (
        assignment.source_directory,
        course.get_release_directory(name),
        course.get_solution_directory(name),
    )
    paths = [
        path
        for directory in directories
        for path in sorted(directory.rglob("*"))
        if path.is_file() and not is_generated_file(path)
    ]
    reference_paths = list_reference_paths(course.reference_directory)
    paths += [reference_paths[reference_name] for reference_name in reference_names]
    # Installing or removing a package changes the modification time of site-packages.
    site_directories = [Path(entry) for entry in sys.path if entry.endswith("-packages")]
    install_times = [path.stat().st_mtime_ns for path in site_directories if path.is_dir()]
    # Reading a missing config section adds it, so empty sections are ignored.
    sections = sorted((key, repr(section)) for key, section in course.config.items() if section)
    return compute_digest(
        {str(path): path.read_bytes() for path in paths},
        assignment.source_digest,
        list(reference_paths),
        sections,
        layout.ensure_seed(course),
        install_times,
        digest_kit(),
    )


def _is_registered(assignment: Assignment) -> bool:
    """Return whether the gradebook has an entry for `assignment`."""
    with open_read_only(assignment.course) as db:
        query = sa.select(ASSIGNMENT.c.name).where(ASSIGNMENT.c.name == assignment.name)
        return db.scalar(query) is not None
