"""Count the notes on answers for other numbers: `python -m tests.benchmark.variant_matches`.

Run it in a course directory. The optional arguments are the assignment, the number of students in
each class and the number of classes. The students are synthetic, and no notebook is run.
"""

import random
import sys
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from autograder import Choice, similarity
from autograder.checks.keys import iter_single_keys
from autograder.checks.variants import select_sets
from autograder.course.assignment import Assignment
from autograder.course.layout import open_course
from autograder.course.spec import build_grading_spec
from autograder.course.variants import find_variant_name
from autograder.grading.plan import collect_references
from autograder.model.grades import CellGrade
from autograder.model.variants import SOLUTION_ID, VariantSelection
from tests.builders import make_student_grade

ERROR_RATE = 0.25
COPIER_COUNT = 5
FIRST_ROW_COUNT = 15


@cache
def list_keys(assignment, test, index):
    name = find_variant_name(test)
    with select_sets({name: assignment.variants.get_literal(name, index)}):
        references = collect_references(build_grading_spec(assignment), test)
    return [key for reference in references for _, key in iter_single_keys(reference)]


def draw_answer(key, rng, error_rate):
    """Return the right answer to `key`, or at `error_rate` a known mistake or a slip."""
    is_wrong = rng.random() < error_rate
    if isinstance(key, Choice):
        return rng.choice(list(key.wrong)) if is_wrong and key.wrong else key.must
    value = np.asarray(key.expected)
    if is_wrong and key.mistakes and rng.random() < 0.5:
        value = np.asarray(rng.choice(list(key.mistakes.values())))
    elif is_wrong and value.dtype.kind in "if":
        value = rng.choice([value + 1, value - 1, 2 * value, value / 2])
    return value.tolist()


def make_grade(assignment, student_id, source_id, rng):
    """Return the grade of a student who answers for the numbers of `source_id`."""
    own, source = map(assignment.variants.select_indices, (student_id, source_id))
    error_rate = 0 if source_id == SOLUTION_ID else ERROR_RATE
    cell_grades = []
    for question in assignment.questions:
        for test in filter(find_variant_name, question.tests):
            name = find_variant_name(test)
            answers = [
                draw_answer(key, rng, error_rate)
                for key in list_keys(assignment, test, source[name])
            ]
            checks = tuple(
                replace(key.grade_answer(answer, 1), answer=repr(answer))
                for key, answer in zip(list_keys(assignment, test, own[name]), answers, strict=True)
            )
            cell_grades.append(CellGrade(question, test, 0, None, None, checks=checks))
    selection = VariantSelection(assignment.notebook_names[0], student_id, student_id, own)
    return make_student_grade(student_id, *cell_grades, variants=(selection,))


def main(name="ps1-distances", student_count=200, class_count=10):
    assignment = Assignment(open_course(Path.cwd()), name)
    counts, seconds = Counter(), 0.0
    for seed in range(int(class_count)):
        rng = random.Random(seed)
        honest_ids = [f"honest-{seed}-{index}" for index in range(int(student_count))]
        sources = {student_id: student_id for student_id in honest_ids}
        for index in range(COPIER_COUNT):
            sources[f"copier-{seed}-{index}"] = honest_ids[index]
            sources[f"reader-{seed}-{index}"] = SOLUTION_ID
        grades = [make_grade(assignment, *pair, rng) for pair in sources.items()]
        started_at = time.process_time()
        matches = similarity.find_variant_matches(assignment, grades)
        seconds += time.process_time() - started_at
        counts["mistyped"] += sum(bool(match.mistyped_id) for match in matches)
        matches = [match for match in matches if not match.mistyped_id]
        noted_ids = {match.students[0] for match in matches if match.is_significant}
        counts.update(student_id.partition("-")[0] for student_id in noted_ids)
        first_ids = {match.students[0] for match in matches[:FIRST_ROW_COUNT]}
        counts["first"] += sum(student_id.startswith("copier") for student_id in first_ids)
    copy_count = COPIER_COUNT * int(class_count)
    print(f"Honest students with a note: {counts['honest']} in {class_count} classes")
    print(f"Copies of a classmate with a note: {counts['copier']} of {copy_count}")
    print(f"Copies of a classmate in the first {FIRST_ROW_COUNT} rows: {counts['first']}")
    print(f"Copies of the solution with a note: {counts['reader']} of {copy_count}")
    print(f"False notes of a mistyped id: {counts['mistyped']}")
    print(f"CPU seconds for each class: {seconds / int(class_count):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
