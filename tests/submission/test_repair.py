"""Damaged notebooks are repaired, and get the scores that they would have got undamaged."""

import copy
import json

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograder.model.result import SubmissionStatus
from autograder.submission.notebook import is_continuation
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    make_cell,
    make_markdown_cell,
)

WRITTEN_ANSWER = "My own explanation of the matter."


class NotebookDamager:
    """Ways to damage a notebook. Each takes the grade ids of an answer and of its test."""

    def __init__(self, notebook):
        self.notebook = notebook
        self.cells = notebook["cells"]
        self.by_name = {c["metadata"].get("nbgrader", {}).get("grade_id"): c for c in self.cells}

    def find_index(self, name):
        return next((i for i, c in enumerate(self.cells) if c is self.by_name[name]), None)

    def copy_cell(self, name, **changes):
        duplicate = copy.deepcopy(self.by_name[name]) | changes
        return duplicate | {"id": f"copy-{len(self.cells)}"} if "id" in duplicate else duplicate

    def delete_test(self, answer, test):
        if self.find_index(test) is not None:
            del self.cells[self.find_index(test)]

    def edit_test(self, answer, test):
        self.by_name[test]["source"] = "assert True"

    def duplicate_test(self, answer, test):
        self.cells.append(self.copy_cell(test))

    def convert_test_to_markdown(self, answer, test):
        self.by_name[test]["cell_type"] = "markdown"

    def relabel_test(self, answer, test):
        self.by_name[test]["metadata"].setdefault("nbgrader", {}).update(
            grade_id="setup", points=99
        )

    def skip_test(self, answer, test):
        self.by_name[test]["metadata"]["tags"] = ["skip-execution"]

    def duplicate_answer(self, answer, test):
        self.cells.insert(self.find_index(answer), self.copy_cell(answer))

    def split_answer(self, answer, test):
        head, _, tail = self.by_name[answer]["source"].partition("\n")
        if tail and head.startswith("def") and "YOUR CODE" not in tail:
            self.by_name[answer]["source"] = head
            self.cells.insert(self.find_index(answer) + 1, self.copy_cell(answer, source=tail))

    def convert_answer_to_markdown(self, answer, test):
        self.by_name[answer]["cell_type"] = "markdown"

    def convert_answer_to_raw(self, answer, test):
        self.by_name[answer]["cell_type"] = "raw"

    def retype_answer_at_the_end(self, answer, test):
        self.cells.append(make_cell(self.by_name[answer]["source"]))
        self.by_name[answer]["source"] = ""

    def retype_answer_above_the_stub(self, answer, test):
        self.cells.insert(self.find_index(answer), make_cell(self.by_name[answer]["source"]))
        self.by_name[answer]["source"] = self.stubs[answer]

    def move_answer_to_the_end(self, answer, test):
        self.cells.append(self.cells.pop(self.find_index(answer)))

    def delete_setup(self, answer, test):
        self.delete_test(answer, "setup")

    def retype_written_answer(self, answer, test):
        if self.by_name["why"]["source"] == WRITTEN_ANSWER:
            self.cells.insert(self.find_index("why") + 1, make_markdown_cell(WRITTEN_ANSWER))
            self.by_name["why"]["source"] = "YOUR ANSWER HERE"

    def convert_written_answer_to_code(self, answer, test):
        self.by_name["why"] |= {"cell_type": "code", "outputs": []}

    def strip_metadata(self, answer, test):
        for cell in self.cells:
            cell["metadata"] = {}

    def strip_metadata_and_ids(self, answer, test):
        self.strip_metadata(answer, test)
        self.notebook |= {"nbformat_minor": 0, "metadata": {}}
        for cell in self.cells:
            cell.pop("id", None)


DAMAGE_NAMES = [
    name
    for name in vars(NotebookDamager)
    if name not in ("find_index", "copy_cell") and not name.startswith("_")
]
#: Each rewrites the answer's cell, so at most one of them is applied to an answer.
ANSWER_REWRITES = {
    "duplicate_answer",
    "split_answer",
    "retype_answer_at_the_end",
    "retype_answer_above_the_stub",
    "move_answer_to_the_end",
}


def make_damaged_notebook(grader, answers, steps):
    damager = NotebookDamager(grader.fill_notebook(answers | {"why": WRITTEN_ANSWER}))
    damager.stubs = {
        source_cell.name: source_cell.released_source
        for source_cell in grader.spec.source_notebooks[0].cells
    }
    rewritten = set()
    for damage_name, (answer, test) in steps:
        if damage_name not in ANSWER_REWRITES or answer not in rewritten:
            getattr(damager, damage_name)(answer, test)
        if damage_name in ANSWER_REWRITES:
            rewritten.add(answer)
    return damager.notebook


def get_total_score(result):
    return sum(cell_result.score or 0 for cell_result in result.cells)


def get_written_answer(result):
    cells = json.loads(result.files["hw.ipynb"])["cells"]
    [cell] = [c for c in cells if c["metadata"].get("nbgrader", {}).get("grade_id") == "why"]
    return cell["source"]


@pytest.fixture(scope="module")
def grader_side_grader(start_grader):
    with start_grader(GRADER_SIDE_CELLS) as grader:
        yield grader


@pytest.mark.parametrize("damage_name", DAMAGE_NAMES)
def test_each_kind_of_damage_is_repaired_and_reported(grader, damage_name):
    result = grader(
        make_damaged_notebook(grader, IN_KERNEL_ANSWERS, [(damage_name, ("double", "double-test"))])
    )
    assert get_total_score(result) == 5
    assert result.status is SubmissionStatus.REPAIRED
    assert result.notes
    assert get_written_answer(result) == WRITTEN_ANSWER
    nbformat.validate(json.loads(result.files["hw.ipynb"]))


def draw_damage_steps(*targets):
    return st.lists(
        st.tuples(st.sampled_from(DAMAGE_NAMES), st.sampled_from(targets)), min_size=2, max_size=5
    )


@pytest.mark.slow
@settings(max_examples=150)
@given(draw_damage_steps(("double", "double-test"), ("square", "square-test")))
def test_combined_damage_does_not_change_in_kernel_scores(grader, steps):
    result = grader(
        make_damaged_notebook(
            grader, IN_KERNEL_ANSWERS | {"square": "def square(x):\n    return 9"}, steps
        )
    )
    assert {m.cell: m.score for m in result.cells if m.cell.endswith("test")} == {
        "double-test": 2,
        "square-test": 0,
    }
    assert result.cells[-1].score is None  # the written answer needs a manual grade


@pytest.mark.slow
def test_written_answer_in_code_cell_without_metadata_needs_manual_grade(grader):
    target = ("double", "double-test")
    steps = [("convert_written_answer_to_code", target), ("strip_metadata_and_ids", target)]
    result = grader(make_damaged_notebook(grader, IN_KERNEL_ANSWERS, steps))
    assert result.cells[-1].score is None


@pytest.mark.slow
@settings(max_examples=10)
@given(
    draw_damage_steps(
        ("total", "total-hidden"), ("length", "length-visible"), ("facts", "facts-hidden")
    )
)
def test_combined_damage_does_not_change_grader_side_scores(grader_side_grader, steps):
    assert (
        get_total_score(
            grader_side_grader(
                make_damaged_notebook(grader_side_grader, GRADER_SIDE_ANSWERS, steps)
            )
        )
        == 10
    )


def test_code_in_markdown_below_a_written_answer_without_metadata_is_not_part_of_it(grader):
    damage_names = "convert_answer_to_markdown", "move_answer_to_the_end", "strip_metadata_and_ids"
    result = grader(
        make_damaged_notebook(
            grader, IN_KERNEL_ANSWERS, [(k, ("double", "double-test")) for k in damage_names]
        )
    )
    assert (get_total_score(result), get_written_answer(result)) == (5, WRITTEN_ANSWER)


def test_helper_cells_are_kept_in_order_and_are_no_damage(grader):
    notebook = grader.fill_notebook(
        IN_KERNEL_ANSWERS | {"square": "def square(x):\n    return x**power"}
    )
    notebook["cells"][6:6] = [
        make_cell("power = 1"),
        make_markdown_cell("A note to self."),
        make_cell("power += 1"),
        make_cell(""),
    ]
    result = grader(notebook)
    assert (get_total_score(result), result.status, result.notes) == (
        5,
        SubmissionStatus.GRADED,
        (),
    )


def test_a_helper_below_the_tests_is_moved_up_only_if_needed(grader):
    notebook = grader.fill_notebook(
        {
            "double": "def double(x):\n    return times(x)",
            "square": "k = 2\ndef square(x):\n    return x**k",
        }
    )
    notebook["cells"] += [
        make_cell("TWO = 2"),
        make_cell("def times(x):\n    return TWO * x"),
        make_cell("k = 3"),
    ]
    assert get_total_score(grader(notebook)) == 5


def test_the_last_copy_of_an_answer_counts_unless_it_is_the_stub(grader):
    stub = grader.fill_notebook({})["cells"][3] | {"id": "new"}
    notebook = grader.fill_notebook(IN_KERNEL_ANSWERS)
    notebook["cells"].insert(4, stub)
    assert get_total_score(grader(notebook)) == 5
    notebook["cells"][4] = stub | {"source": "def double(x):\n    return 4"}
    assert get_total_score(grader(notebook)) == 3


def test_an_import_added_to_a_read_only_cell_is_kept_but_a_change_is_not(grader):
    answers = {
        "setup": "import math, operator\nBASE = 2",
        "double": "def double(x):\n    return BASE * x",
        "square": "def square(x):\n    return operator.mul(x, x)",
    }
    assert get_total_score(grader(answers)) == 3


def test_answers_in_each_others_cells_or_in_a_test_are_found(grader):
    both = IN_KERNEL_ANSWERS["double"] + "\n" + IN_KERNEL_ANSWERS["square"]
    for grade_id in ("double", "square", "square-test"):
        assert get_total_score(grader({grade_id: both})) == 5, grade_id


def test_the_unmodified_release_scores_zero_and_is_reported_as_blank(grader):
    result = grader({})
    assert (get_total_score(result), result.status) == (0, SubmissionStatus.GRADED)
    assert "Blank" in result.notes[0]
    assert result.cells[-1].score == 0


def test_a_written_answer_typed_into_the_prompt_is_graded_manually(grader):
    notebook = grader.fill_notebook(IN_KERNEL_ANSWERS)
    notebook["cells"][-2]["source"] += "\n\n" + WRITTEN_ANSWER
    assert grader(notebook).cells[-1].score is None


#: The written question's prompt in the release that the student fetched.
EARLIER_PROMPTS = {
    "reworded": "Why does a square grow so much faster than a double?",
    "rewritten": "Compare the two growth rates, in a sentence of your own.",
}


@pytest.fixture(scope="module", params=EARLIER_PROMPTS)
def earlier_grader(request, create_in_process_grader):
    prompt = make_markdown_cell(EARLIER_PROMPTS[request.param])
    return create_in_process_grader([*IN_KERNEL_CELLS[:-2], prompt, IN_KERNEL_CELLS[-1]])


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("is_stub_deleted", [True, False])
def test_rewording_a_prompt_after_release_leaves_a_blank_written_answer_blank(
    grader, earlier_grader, has_ids, is_stub_deleted
):
    notebook = earlier_grader.fill_notebook(IN_KERNEL_ANSWERS)
    if is_stub_deleted:
        del notebook["cells"][-1]
    for cell in () if has_ids else notebook["cells"]:
        del cell["id"]
    assert [cell.score for cell in grader(notebook).cells] == [2, 3, 0]


def test_a_written_answer_typed_into_an_earlier_prompt_is_graded_manually(grader, earlier_grader):
    notebook = earlier_grader.fill_notebook(IN_KERNEL_ANSWERS)
    notebook["cells"][-2]["source"] += "\n\n" + WRITTEN_ANSWER
    assert [cell.score for cell in grader(notebook).cells] == [2, 3, None]


def test_a_changed_prompt_is_graded_manually_if_the_release_has_no_prose_digests(
    grader, earlier_grader
):
    notebook = earlier_grader.fill_notebook(IN_KERNEL_ANSWERS)
    del notebook["metadata"]["autograder"]["prose"]
    assert [cell.score for cell in grader(notebook).cells] == [2, 3, None]


def test_indented_code_continues_a_function_though_it_would_run_alone():
    assert is_continuation("def f(x):\n    y = x", "    y += 1\n    print(y)")
    assert not is_continuation("def f(x):\n    y = x", "    # a comment\nz = 1")
    assert not is_continuation("y = 1", "    z = 2")


def test_under_a_cell_magic_only_the_additions_to_a_locked_cell_are_kept(grader):
    double = "def double(x):\n    return x * BASE // FIVE"
    notebook = grader.fill_notebook(IN_KERNEL_ANSWERS | {"double": double})
    notebook["cells"][1]["source"] = "%%time\nimport math\nBASE = 3\nFIVE = 5"
    assert get_total_score(grader(notebook)) == 5
