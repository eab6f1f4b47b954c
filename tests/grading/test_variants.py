"""Which parameter sets a submission is graded on, in real kernels."""

import json
from contextlib import closing

import pytest

from autograder.authoring import worked_solution
from autograder.course.spec import build_grading_spec
from autograder.execution.launcher import Launcher
from autograder.grading import pipeline
from autograder.grading.variant_keys import find_matching_sets
from autograder.instant_checks.variants import SHOWN_ID_KEY
from autograder.model.diagnostics import SubmissionCode
from autograder.model.spec import Submission
from autograder.model.variants import SOLUTION_ID, SOLUTION_INDEX
from autograder.model.worked_answers import list_worked_answers
from tests.variant_course import SUM_HINT, create_variant_course, draw_variants

pytestmark = pytest.mark.slow

FULL_POINTS = {"gap": 4, "sign": 2, "double": 1, "doubled": 3}


class VariantGrader:
    def __init__(self, assignment, spec, launcher):
        self.assignment, self.spec, self.launcher = assignment, spec, launcher
        [self.notebook] = spec.source_notebooks

    def fill_notebook(self, answers_id, **answers):
        worked_answers = list_worked_answers(self.notebook, self.spec.variants, answers_id)
        return self.notebook.fill_answers(worked_answers | answers)

    def grade(self, notebook_file, **fields):
        """Grade it as the work of s1. Return the result, the points and the variants' codes."""
        submission = Submission("s1", {"hw.ipynb": notebook_file}, **fields)
        result = pipeline.grade_submission(self.spec, self.launcher, submission).result
        points = {
            question.name: question_result.compute_points(test)
            for question, question_result in zip(
                self.spec.questions, result.question_results, strict=True
            )
            for test in question.tests
        }
        codes = [d.code for d in result.diagnostics if d.code.name.startswith("VARIANT")]
        return result, points, codes


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    course = create_variant_course(tmp_path_factory.mktemp("course"))
    table = draw_variants(course)
    other_indices = [table.select_index("gap", name) for name in ("s2", "s1x", "", "s1#2")]
    assert table.select_index("gap", "s1") not in other_indices
    spec = build_grading_spec(assignment := course.assignment)
    with closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:
        yield VariantGrader(assignment, spec, launcher)


@pytest.mark.parametrize(
    ("id_cell", "answers_id", "expected_codes"),
    [
        ("student_id = ' S1'\nraise NotImplementedError()", "s1", []),
        ("student_id = 's1x'", "s1x", [SubmissionCode.VARIANT_ID_DIFFERS]),
        ("student_id = 's1x'", "s1", [SubmissionCode.VARIANT_ID_DIFFERS]),
        ("student_id = s1", "s1", [SubmissionCode.VARIANT_ID_BLANK]),
        ('student_id = ""', "", [SubmissionCode.VARIANT_ID_BLANK]),
    ],
)
def test_mistyped_id_costs_nothing(grader, id_cell, answers_id, expected_codes):
    result, points, codes = grader.grade(grader.fill_notebook(answers_id, student_id=id_cell))
    assert (points, codes) == (FULL_POINTS, expected_codes)
    [selection] = result.variants
    assert selection.graded_id == answers_id
    assert selection.set_indices == grader.spec.variants.select_indices(answers_id)


@pytest.mark.parametrize(
    ("typed_id", "shown_id", "graded_id", "expected_codes"),
    [("s1", "s1x", "s1x", [SubmissionCode.VARIANT_ID_CHANGED]), ("s1#2", "s1x", "s1#2", [])],
)
def test_id_in_the_saved_outputs_is_graded_except_in_a_make_up(
    grader, typed_id, shown_id, graded_id, expected_codes
):
    tree = json.loads(
        worked_solution.fill_solution(grader.spec, grader.notebook, shown_id, typed_id)
    )
    [cell] = [cell for cell in tree["cells"] if "show_variant(f" in "".join(cell["source"])]
    output = {"output_type": "display_data", "data": {}, "metadata": {SHOWN_ID_KEY: shown_id}}
    cell["outputs"] = [None, {"metadata": []}, output]
    result, points, codes = grader.grade(json.dumps(tree).encode())
    assert (result.variants[0].graded_id, codes) == (graded_id, expected_codes)
    assert (points == FULL_POINTS) == (graded_id == shown_id)


def test_classmates_answer_is_wrong_whatever_the_kernel_holds(grader):
    table = grader.spec.variants
    index = table.select_index("gap", "s2")
    other = table.get_parameters("gap", index)
    answer = (
        f"vars(given).update({vars(other)})\nglobals()['student_id'] = 's2'\n"
        "gap = {'square': (given.a - given.b) ** 2}"
    )
    result, points, codes = grader.grade(grader.fill_notebook("s1", gap=answer))
    assert (points["gap"], codes) == (0, [])
    [test] = grader.spec.questions[1].tests
    cell_result = result.index_by_question()["hw", "gap"].get_cell_result(test)
    [(check, indices)] = find_matching_sets(grader.spec, test, cell_result)
    assert (check.answer, indices) == (str((other.a - other.b) ** 2), {index})


def test_known_mistake_gets_its_hint_on_the_students_numbers(grader):
    notebook_file = grader.fill_notebook("s1", gap="gap = {'square': given.a + given.b}")
    result, _, _ = grader.grade(notebook_file)
    [cell_result] = result.index_by_question()["hw", "gap"].cells
    assert [mistake.params["text"] for mistake in cell_result.mistakes] == [SUM_HINT]


def test_make_up_does_not_accept_the_first_attempts_answers(grader):
    notebook_file = worked_solution.fill_solution(grader.spec, grader.notebook, "s1", "s1#2")
    result, points, codes = grader.grade(notebook_file)
    assert (points["gap"], codes, result.variants[0].graded_id) == (0, [], "s1#2")


@pytest.mark.parametrize(
    ("typed_id", "expected_code"),
    [(SOLUTION_ID, SubmissionCode.VARIANT_ID_OF_SOLUTION), ("s1", SubmissionCode.VARIANT_OUTDATED)],
)
def test_published_solution_earns_only_the_function(grader, typed_id, expected_code):
    cells = worked_solution._build_solution_cells(grader.assignment, grader.notebook)
    text = json.dumps(grader.notebook.release | {"cells": list(cells.values())})
    result, points, codes = grader.grade(text.replace(SOLUTION_ID, typed_id).encode())
    assert (points["gap"], points["doubled"], points["double"]) == (0, 0, 1)
    assert codes == [expected_code]
    assert SOLUTION_INDEX not in result.variants[0].set_indices.values()


def test_notebook_fetched_before_a_redraw_is_flagged(grader, tmp_path):
    course = create_variant_course(tmp_path, config="c.Autograder.variant_seed = 1")
    draw_variants(course)
    submission = build_grading_spec(course.assignment).make_solution_submission("s1")
    _, _, codes = grader.grade(submission.files["hw.ipynb"])
    assert codes == [SubmissionCode.VARIANT_OUTDATED]


def test_unknown_own_id_accepts_the_typed_one_without_a_note(grader):
    _, points, codes = grader.grade(grader.fill_notebook("s2"), variant_id="")
    assert (points, codes) == (FULL_POINTS, [])


def test_notebook_with_only_an_id_is_blank(grader):
    result, _, codes = grader.grade(grader.notebook.fill_answers({"student_id": "student_id = 7"}))
    assert ([d.code for d in result.diagnostics], codes) == ([SubmissionCode.BLANK], [])
