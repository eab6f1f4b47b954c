"""A course with variants, whose class can be scored by the real checks with no kernel."""

from dataclasses import replace

from autograder.checks.context import CheckContext
from autograder.checks.variants import select_sets
from autograder.course import variant_file
from autograder.model.cache_key import CacheKey
from autograder.model.result import CellResult
from autograder.model.variants import VariantSelection, VariantSets, VariantTable
from autograder.storage import structure
from autograder.storage.database import Gradebook
from autograder.storage.writer import ResultWriter
from autograder.submission.loading import load_submission
from tests.builders import make_autograded_cell, make_result, write_autograded_notebook
from tests.courses import (
    SampleCourse,
    format_hidden_region,
    make_answer_cell,
    make_locked_cell,
    make_markdown_cell,
    make_test_cell,
    make_written_cell,
)

NAMES = ("first", "second", "third")
SET_COUNT = 32
#: Each key is the square of the parameter `x`, and doubling it is the known mistake.
TABLE = VariantTable(
    "seed",
    dict.fromkeys(
        NAMES, VariantSets("{'x': 101}", tuple(f"{{'x': {x}}}" for x in range(11, 11 + SET_COUNT)))
    ),
)


def make_question_cells(name):
    hidden_region = format_hidden_region(
        "from autograder import Value, check_answer, get_variant",
        f"x = get_variant({name!r}).x",
        f"check_answer({name}, Value(x**2, mistakes={{'That doubles x.': 2 * x}}))",
    )
    return [
        make_markdown_cell(
            f"## The {name} part\n\n### {NAMES.index(name) + 1}.1 The {name} square"
        ),
        make_locked_cell(
            f"{name}-numbers",
            f"{name}_given = get_variant({name!r})\n"
            f"show_variant(f'Square **{{{name}_given.x}}**.')",
        ),
        make_answer_cell(
            name, f"### BEGIN SOLUTION\n{name} = {name}_given.x ** 2\n### END SOLUTION"
        ),
        make_test_cell(f"{name}-hidden", 2, hidden_region),
    ]


CELLS = [
    make_markdown_cell("# Squares"),
    make_locked_cell(
        "variants", "from autograder.instant_checks.variants import get_variant, show_variant"
    ),
    make_answer_cell(
        "student_id", '### BEGIN SOLUTION\nstudent_id = "worked-solution"\n### END SOLUTION'
    ),
    *(cell for name in NAMES for cell in make_question_cells(name)),
    make_markdown_cell("### Is your third square even?"),
    make_written_cell("parity", 1, "It is if x is."),
    make_markdown_cell("## In general\n\n### Why is a square never negative?"),
    make_written_cell("sign", 1, "The signs cancel."),
    make_markdown_cell("### Check\n\nIs your answer to 3.1 plausible?"),
    make_written_cell("plausible", 1, "It is."),
]


def create_squares_course(root, config=""):
    course = SampleCourse.create(root, CELLS, config)
    course.write_file(f"source/hw/{variant_file.FILE_NAME}", variant_file.encode_table(TABLE))
    return course


def get_parameter(name, typed_id):
    return TABLE.get_parameters(name, TABLE.select_index(name, typed_id)).x


def get_right_answers(typed_id):
    return {name: get_parameter(name, typed_id) ** 2 for name in NAMES}


def score_answers(assignment, student_id, typed_id, answers):
    """Return the result of `answers`, on the sets of `typed_id`. Written answers are all "Yes"."""
    set_indices = TABLE.select_indices(typed_id)
    cell_results = []
    for question in assignment.questions:
        for test in question.tests:
            context = CheckContext(0, assignment.course.reference_directory, {})
            with select_sets(TABLE.get_literals(set_indices)), context:
                exec(test.hidden_source, dict(answers))
            [check] = context.results
            cell_results.append(
                CellResult(
                    test.name,
                    float(check.passed),
                    check.diagnostics,
                    tuple(item for item in check.diagnostics if "text" in item.params),
                    check.staff_diagnostics,
                    (check,),
                )
            )
    result = make_result(assignment, student_id, cell_results=cell_results)
    question_results = tuple(
        replace(item, cells=(CellResult(item.question, None),), answer="Yes", digest="yes")
        if item.question in ("parity", "sign", "plausible")
        else item
        for item in result.question_results
    )
    selection = VariantSelection("hw", typed_id, typed_id, set_indices)
    return replace(result, question_results=question_results, variants=(selection,))


def store_class(course, typed_ids, answers=None):
    """Submit and store a result for each student in `typed_ids`, which has the id that they typed.

    `answers` has, by student id, the values that replace the right ones.
    """
    assignment = course.assignment
    with Gradebook(assignment.course) as gradebook:
        structure.sync_assignment(gradebook, "hw", assignment.source_notebooks)
        writer = ResultWriter(gradebook, assignment)
        for student_id, typed_id in typed_ids.items():
            values = get_right_answers(typed_id) | (answers or {}).get(student_id, {})
            sources = {name: f"{name} = {value!r}" for name, value in values.items()}
            notebook = assignment.source_notebooks[0].fill_answers(
                sources | {"student_id": f"student_id = {typed_id!r}"}
            )
            course.write_file(f"submitted/{student_id}/hw/hw.ipynb", notebook)
            write_autograded_notebook(
                assignment, student_id, make_autograded_cell("Yes"), notebook="hw"
            )
            submission = load_submission(assignment.course, "hw", student_id)
            result = score_answers(assignment, student_id, typed_id, values)
            writer.save_result(result, CacheKey(submission.digest, assignment.digest, ""), None)
