"""Draw an assignment's parameter sets from its generators, and decide when stored ones are kept."""

import contextlib
import hashlib
import traceback
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import numpy as np

from autograder import files
from autograder.checks import references
from autograder.checks.keys import find_collisions
from autograder.checks.variants import VariantGenerator, convert_to_builtins
from autograder.course import variant_file
from autograder.course.assignment import Assignment
from autograder.course.layout import grant_group_access, open_course
from autograder.course.template import REFERENCE_PATH
from autograder.course.variant_file import MIN_SET_COUNT
from autograder.course.variant_inlining import read_embedded_digests
from autograder.course.variants import list_variant_names
from autograder.errors import UserError
from autograder.logs import log
from autograder.model.variants import VariantSets, VariantTable, digest_sets, parse_parameters

MAX_SET_COUNT = 1000
#: A generator is exhausted after this many consecutive draws that it rejects.
_MAX_REJECTED_DRAWS = 20_000
#: The same for draws that are repeats, or whose keys are unusable.
_MAX_UNUSABLE_DRAWS = 2000
#: With a generator's `key`, each known mistake is this many tolerances from the right value.
_MIN_ERROR_RATIO = 10


def update_variants(assignment: Assignment, *, should_redraw: bool = False) -> Assignment:
    """Return `assignment` with parameter sets for every variant that it uses. Nothing is written.

    Stored sets are kept, unless `should_redraw` is set or `c.Autograder.variant_seed` has changed.
    Once work has been submitted they are always kept, and `should_redraw` raises `UserError`. So
    does drawing other sets than those in the release, unless `should_redraw` is set.
    """
    stored, seed = assignment.stored_variants, str(assignment.course.settings.variant_seed)
    if stored and (should_redraw or seed != stored.seed):
        if assignment.course.list_students(assignment.name):
            _report_submitted_work(assignment, should_redraw=should_redraw)
            seed = stored.seed
        else:
            assignment = _replace_table(assignment, VariantTable())
    variants = dict(assignment.stored_variants.variants)
    drawn_variants = {
        name: draw_sets(_find_generator(assignment, name), seed)
        for notebook in assignment.source_notebooks
        for name in list_variant_names(notebook)
        if name not in variants
    }
    if drawn_variants and _differs_from_release(assignment, drawn_variants):
        if not should_redraw:
            raise UserError(_format_release_conflict(assignment, stored, seed))
        if assignment.course.list_students(assignment.name):
            _report_submitted_work(assignment, should_redraw=True)
    return _replace_table(assignment, VariantTable(seed, variants | drawn_variants))


def _differs_from_release(assignment: Assignment, variants: Mapping[str, VariantSets]) -> bool:
    """Return whether a released notebook of `assignment` has other sets for one of `variants`."""
    return any(
        name in variants and digest != digest_sets(variants[name].students)
        for path in assignment.course.get_release_directory(assignment.name).glob("*.ipynb")
        for name, digest in (read_embedded_digests(path.read_bytes()) or {}).items()
    )


def _format_release_conflict(assignment: Assignment, stored: VariantTable, seed: str) -> str:
    """Return why the sets from `seed` cannot replace the released ones, and the next steps."""
    remedy = (
        f"set c.Autograder.variant_seed back to {stored.seed}"
        if stored and stored.seed != seed
        else f"restore {assignment.source_directory / variant_file.FILE_NAME}"
    )
    return (
        f"{assignment.name} would get other parameter sets than its release has, which students "
        f"may be working on. To keep their numbers, {remedy}. If nobody has the release, or a new "
        f"term has begun, run `autograder build {assignment.name} --redraw`."
    )


def warn_about_changed_generators(assignment: Assignment) -> None:
    """Log each variant of `assignment` whose generator no longer draws the stored sets."""
    for name, sets in assignment.variants.variants.items():
        if sets != draw_sets(_find_generator(assignment, name), assignment.variants.seed):
            log.warning(
                "%s: The generator of %r now draws other sets. The stored ones are kept, because "
                "students may have them. To replace them, run `autograder build %s --redraw`.",
                *(assignment.name, name, assignment.name),
            )


def _replace_table(assignment: Assignment, table: VariantTable) -> Assignment:
    if table.variants == assignment.stored_variants.variants and (
        not table or table.seed == assignment.stored_variants.seed
    ):
        return assignment
    return Assignment(assignment.course, assignment.name, stored_variants=table)


def _report_submitted_work(assignment: Assignment, *, should_redraw: bool) -> None:
    """Explain that submissions prevent new sets: as an error if `should_redraw`, else a warning."""
    directory = assignment.course.coursedir.submitted_directory
    advice = f"For a new term, start a new course or move that work out of {directory}/."
    if should_redraw:
        raise UserError(
            f"{assignment.name} was not redrawn, because {directory}/ has work that was done on "
            f"its current parameter sets. {advice}"
        )
    log.warning(
        "%s keeps its parameter sets although c.Autograder.variant_seed has changed, because %s/ "
        "has work that was done on them. %s",
        *(assignment.name, directory, advice),
    )


def save_variants(assignment: Assignment) -> None:
    """Store the parameter sets of `assignment` in its source directory, if they have changed."""
    path, table = assignment.source_directory / variant_file.FILE_NAME, assignment.stored_variants
    if table and table != variant_file.read_table(assignment.source_directory):
        files.replace_file(path, variant_file.encode_table(table))
        grant_group_access(assignment.course, path)


@lru_cache(maxsize=256)
def draw_sets(generator: VariantGenerator, seed: str) -> VariantSets:
    """Return the distinct sets that `generator` draws from `seed`.

    The solution's set does not depend on `seed`, so no student of any term gets it. Raise
    `UserError` if the generator fails or has too few sets.
    """
    count = generator.set_count
    if not isinstance(count, int) or not MIN_SET_COUNT <= count <= MAX_SET_COUNT:
        raise UserError(
            f"The generator of {generator.name!r} has count={count!r}. "
            f"Give a whole number from {MIN_SET_COUNT} to {MAX_SET_COUNT}."
        )
    solution = _draw_solution_set(generator)
    students = tuple(_iter_distinct_sets(generator, f"students {seed}", count, [solution]))
    if len(students) < MIN_SET_COUNT:
        raise UserError(
            f"The generator of {generator.name!r} has only {len(students) + 1} distinct sets. It "
            f"needs one for the solution and at least {MIN_SET_COUNT} for students. Widen it."
        )
    return VariantSets(solution, students)


def draw_preview(name: str) -> str:
    """Return the solution's set of the variant `name`, for the author's own kernel.

    Raise `UserError` unless the working directory is the source directory of an assignment.
    """
    directory = Path.cwd()
    for root in directory.parents:
        if (root / REFERENCE_PATH).is_dir():
            package = references.register_package(root / REFERENCE_PATH)
            return _draw_cached_preview(root, directory.name, name, package)
    raise UserError(
        f"There is no {REFERENCE_PATH} above {directory}, so {name!r} has no generator."
    )


@lru_cache(maxsize=256)
def _draw_cached_preview(root: Path, assignment_name: str, name: str, _package: str) -> str:
    """Draw the preview once for each `_package`, whose name changes with the reference's text."""
    assignment = Assignment(open_course(root), assignment_name)
    return _draw_solution_set(_find_generator(assignment, name))


def _draw_solution_set(generator: VariantGenerator) -> str:
    for literal in _iter_distinct_sets(generator, "solution", 1, []):
        return literal
    raise UserError(
        f"The generator of {generator.name!r} has no usable set: each draw returned None, or had a "
        "known mistake with the same value as its key or as another mistake. Loosen its conditions."
    )


def _iter_distinct_sets(
    generator: VariantGenerator, stream: str, count: int, excluded: Sequence[str]
) -> Iterator[str]:
    """Yield up to `count` usable sets that are not `excluded`, from the random `stream`."""
    digest = hashlib.sha256(f"{stream}\n{generator.name}".encode(errors="replace")).digest()
    rng = np.random.default_rng(int.from_bytes(digest))
    seen = set(excluded)
    rejected_count = unusable_count = 0
    while count and rejected_count < _MAX_REJECTED_DRAWS and unusable_count < _MAX_UNUSABLE_DRAWS:
        with _report_errors(f"The generator of {generator.name!r} or its key"):
            literal = _draw_literal(generator, rng)
            is_usable = literal not in seen and literal and _has_distinct_keys(generator, literal)
        if literal is None:
            rejected_count += 1
        elif is_usable:
            yield literal
            count, rejected_count, unusable_count = count - 1, 0, 0
        else:
            unusable_count += 1
        if literal:
            seen.add(literal)


def _draw_literal(generator: VariantGenerator, rng: np.random.Generator) -> str | None:
    """Return the text of one set from `generator`, or None if it rejects the draw."""
    parameters = generator.draw(rng)
    if parameters is None:
        return None
    literal = repr(convert_to_builtins(parameters))
    try:
        variant_file.validate_literal(literal)
    except ValueError as error:
        raise UserError(
            f"The generator of {generator.name!r} returned a set that cannot be stored: {error}."
        ) from None
    return literal


def _has_distinct_keys(generator: VariantGenerator, literal: str) -> bool:
    return not any(
        any(find_collisions(make_key(parse_parameters(literal)), _MIN_ERROR_RATIO))
        for make_key in generator.key_functions
    )


def _find_generator(assignment: Assignment, name: str) -> VariantGenerator:
    """Return the generator of `name` in the reference modules that `assignment` loads."""
    module_names = {
        path.partition("/")[0].removesuffix(".py")
        for path in assignment.reference_files
        if path.endswith(".py")
    }
    package = references.register_package(assignment.course.reference_directory)
    generators = []
    for module_name in sorted(module_names - {"__init__"}):
        with _report_errors(f"{REFERENCE_PATH / module_name}"):
            for module in references.iter_package_modules(
                import_module(f"{package}.{module_name}")
            ):
                functions = filter(callable, vars(module).values())
                generators += [getattr(function, "generator", None) for function in functions]
    matches = {
        id(generator): generator
        for generator in generators
        if isinstance(generator, VariantGenerator) and generator.name == name
    }
    if len(matches) != 1:
        raise UserError(
            f"{assignment.name} uses the variant {name!r}, but the reference modules that its "
            f"hidden tests load have {len(matches)} generators for it. Declare exactly one, with "
            f'@variant_generator("{name}").'
        )
    return next(iter(matches.values()))


@contextlib.contextmanager
def _report_errors(subject: str) -> Iterator[None]:
    """Convert an exception in `subject`, which is the author's code, to a `UserError`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own_frames = [frame for frame in frames if str(REFERENCE_PATH) in frame.filename]
        frame = (own_frames or frames)[-1]
        raise UserError(
            f"{subject} raised {error!r} in {frame.filename}, line {frame.lineno}. Correct it."
        ) from error
