"""After a random edit to a generated course, `grade` equals `grade --force` on a new gradebook."""

import random
import shutil

import pytest

from autograder.grades.student_grades import compute_grades
from autograder.model.diagnostics import SubmissionCode
from tests.batch.fixtures import grade_class
from tests.cache import generated_course
from tests.cache.generated_course import FREE_PARAMETERS, PARAMETERS, SUBMISSIONS
from tests.courses import SampleCourse

pytestmark = pytest.mark.slow

#: The seeds partition the parameters, so that each is edited once in every `SEED_COUNT` seeds.
SEED_COUNT = 2
#: Only `grade` reads `readable` directories outside the course, and repairs submissions again.
UNSEEN_BY_EXPORT = ("readable_file", "prompt")


def grade_fresh_copy(course, destination):
    ignore = shutil.ignore_patterns("gradebook.db*", "autograded", "feedback", "__pycache__")
    copy = SampleCourse(shutil.copytree(course.root, destination, symlinks=True, ignore=ignore))
    return grade_class(copy, force=True).grades


def extract_results(grade):
    scores = [
        (cell_grade.cell.name, cell_grade.auto_score, cell_grade.diagnostics, cell_grade.checks)
        for cell_grade in grade.cell_grades
    ]
    return grade.student_id, grade.status, grade.diagnostics, scores


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_grade_equals_a_forced_grade_on_a_fresh_gradebook(seed, tmp_path, shared_launchers):
    rng = random.Random(seed)
    course, shared_directory = SampleCourse(tmp_path / "course"), tmp_path / "shared"
    parameters = generated_course.draw_parameters(rng)
    generated_course.write_source(course, shared_directory, parameters)
    course.submit(**SUBMISSIONS)
    grade_class(course)

    names = list(PARAMETERS)[seed % SEED_COUNT :: SEED_COUNT]
    for name in rng.sample(names, len(names)):
        parameters[name] = rng.choice(
            [value for value in PARAMETERS[name] if value != parameters[name]]
        )
        generated_course.write_source(course, shared_directory, parameters)
        exported = compute_grades(course.assignment)
        summary = grade_class(course)
        # If nothing was reused, the batch already equals a forced one.
        is_forced = len(summary.graded) == len(SUBMISSIONS)
        grades = summary.grades if is_forced else grade_fresh_copy(course, tmp_path / name)
        expected = list(map(extract_results, grades))

        assert list(map(extract_results, summary.grades)) == expected, name
        assert name not in FREE_PARAMETERS or "complete" not in summary.graded, name
        for grade, expected_results in zip(exported, expected, strict=True):
            is_outdated = any(
                diagnostic.code is SubmissionCode.ASSIGNMENT_CHANGED
                for diagnostic in grade.diagnostics
            )
            if not is_outdated and name not in UNSEEN_BY_EXPORT:
                assert extract_results(grade) == expected_results, name
    assert not grade_class(course).graded
