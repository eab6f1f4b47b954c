"""What a student sees as they run a released notebook, cell by cell, in a real kernel."""

import copy
import json
import re

import pytest
from jupyter_client.manager import start_new_kernel

from tests.courses import (
    SampleCourse,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_locked_cell,
    make_markdown_cell,
    make_test_cell,
    make_written_cell,
)

pytestmark = pytest.mark.slow

IMPORT = "from autograder.instant_checks import *"
CELLS = [
    make_markdown_cell("# Means"),
    make_locked_cell("tools", IMPORT),
    make_locked_cell(
        "helpers", "# The data.\nDATA = [1, 2, 6]\ndef report():\n    print(mean(DATA) + 1)"
    ),
    make_markdown_cell("## 1 The mean"),
    make_answer_cell(
        "mean", format_solution_function("mean(values)", "return sum(values) / len(values)")
    ),
    make_test_cell("mean-visible", 4, "expect_call(mean, DATA, gives=3)\npassed()"),
    make_locked_cell("figure", "report()"),
    make_markdown_cell("## 2 A guess"),
    make_answer_cell(
        "guess", "guess = None\n### BEGIN SOLUTION\nguess = 'rises'\n### END SOLUTION"
    ),
    make_test_cell("guess-visible", 1, "expect_form('guess', guess, ['rises', 'falls'])\npassed()"),
    make_markdown_cell("## 3 Why"),
    make_written_cell("why", 7, "Because."),
    make_locked_cell("picture", "explore(lambda n=2: print('n' * n), n=range(1, 4))"),
    make_locked_cell("summary", "where_you_stand()"),
    make_cell("DATA"),
]
RIGHT_ANSWER = "def mean(values):\n    return sum(values) / len(values)"
RESET = """
import os, sys
for name in [name for name in sys.modules if name.startswith("_instant_checks")]:
    del sys.modules[name]
for callbacks in get_ipython().events.callbacks.values():
    callbacks[:] = [each for each in callbacks if "Progress" not in repr(each)]
os.environ.pop("NBGRADER_EXECUTION", None)
get_ipython().set_custom_exc((), None)
get_ipython().reset(new_session=False)
"""


class StudentSession:
    def __init__(self, client, release, path):
        self.client, self.path = client, path
        self.notebook = copy.deepcopy(release)
        metadata = [cell["metadata"].get("nbgrader", {}) for cell in release["cells"]]
        grade_ids = [fields.get("grade_id") for fields in metadata]
        self.cells = dict(zip(grade_ids, self.notebook["cells"], strict=True))

    def save(self):
        self.path.write_text(json.dumps(self.notebook))

    def edit_cell(self, name, source):
        self.cells[name]["source"] = source

    def run_cells(self, *names):
        """Run the cells with the grade ids `names`, and return the output of the last."""
        return [self.execute(self.cells[name]["source"]) for name in names][-1]

    def execute(self, source, allow_stdin=True):
        outputs = []

        def record_output(message):
            content = message["content"]
            outputs.append(content.get("text", "") + "\n".join(content.get("traceback", [])))
            outputs.append(content.get("data", {}).get("text/plain", ""))

        self.client.execute_interactive(
            source,
            output_hook=record_output,
            allow_stdin=allow_stdin,
            stop_on_error=False,
            timeout=120,
        )
        return re.sub(r"\x1b\[[\d;]*m", "", "".join(outputs)).strip()

    def get_summary_rows(self):
        return [" ".join(line.split()) for line in self.run_cells("summary").splitlines()[:3]]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    course = SampleCourse.create(tmp_path_factory.mktemp("course"), CELLS)
    manager, client = start_new_kernel(cwd=str(course.root))
    yield client, course.fill_notebook({}), course.root / "hw.ipynb"
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def student(session):
    """A session with the release saved, and the kernel reset."""
    student = StudentSession(*session)
    assert student.execute(RESET) == ""
    student.save()
    return student


def test_each_skipped_cell_gets_one_helpful_line(student):
    assert "AssertionError: Run the cells above first" in student.run_cells("mean-visible")
    student.edit_cell("mean", RIGHT_ANSWER)
    assert student.run_cells("tools", "mean-visible") == (
        "1 The mean: `mean` is not defined. Run your answer's cell first."
    )
    assert student.run_cells("mean", "mean-visible") == (
        "`DATA` comes from the cell that begins `# The data.`. "
        "Run the cells above first (Run > Run All Above Selected Cell)."
    )
    assert student.run_cells("helpers", "mean-visible").startswith("✓ 1 The mean")


def test_untouched_answer_is_distinguished_from_a_leftover_raise(student):
    assert (
        student.run_cells("tools", "helpers", "mean", "mean-visible") == "Still to do: 1 The mean"
    )
    assert student.run_cells("figure") == "Still to do: 1 The mean"
    assert student.run_cells("guess") == "Still to do: 2 A guess"
    student.edit_cell("guess", student.cells["guess"]["source"].replace("None", "'rise'"))
    assert student.run_cells("guess") == "2 A guess: delete the `raise` on line 3 of your answer."
    student.edit_cell("mean", "def mean(values):\n    raise NotImplementedError()\n    return 3")
    assert student.run_cells("mean", "mean-visible").startswith(
        "1 The mean: delete the `raise` on line 2"
    )


def test_failed_check_names_its_exercise_and_the_students_line(student):
    student.edit_cell("mean", "def mean(values):\n    return sum(values) / 0")
    assert student.run_cells("tools", "helpers", "mean", "mean-visible").splitlines() == [
        "✗ 1 The mean",
        "Tried:    mean([1, 2, 6])",
        "ZeroDivisionError: division by zero",
        "  line 2, in mean: return sum(values) / 0",
    ]


def test_provided_cell_warns_when_it_depends_on_a_wrong_answer(student):
    student.edit_cell("mean", "def mean(values):\n    sum(values)")
    assert student.run_cells("tools", "helpers", "mean", "figure").startswith(
        "This cell needs your answer to 1 The mean, which has not been checked yet"
    )
    assert student.run_cells("mean-visible").endswith("Is a `return` missing?")
    failing = "your answer to 1 The mean, which does not pass its check yet."
    assert student.run_cells("figure") == f"This cell needs {failing}"
    student.edit_cell("mean", "def mean(values):\n    return sum(values)")
    warning_output = f"10\n⚠ Do not trust this yet: it uses {failing}"
    assert student.run_cells("mean", "mean-visible", "figure") == warning_output
    student.edit_cell("mean", RIGHT_ANSWER)
    assert student.run_cells("mean", "mean-visible", "figure") == "4.0"


def test_students_own_errors_and_names_are_unaffected(student):
    student.run_cells("tools", "helpers")
    assert "Traceback" in student.execute("undefined + 1")
    assert "SyntaxError" in student.execute("1 +")
    student.edit_cell("guess", "spelling = re = progress = np = 0\nguess = 'Rising'")
    assert student.run_cells("guess", "guess-visible").startswith("✓ 2 A guess")


def test_where_you_stand_tracks_each_answer(student):
    student.run_cells("tools", "helpers")
    assert student.get_summary_rows() == [
        "✗ 1 The mean 4 points still to do, or not saved",
        "✗ 2 A guess 1 point still to do, or not saved",
        "✗ 3 Why 7 points not written, or not saved",
    ]
    student.edit_cell("mean", RIGHT_ANSWER)
    student.edit_cell("guess", "guess = 'falls'")
    student.run_cells("mean", "mean-visible", "guess", "guess-visible", "mean", "guess")
    assert student.get_summary_rows()[:2] == [
        "✓ 1 The mean 4 points passes its visible check",
        "✓ 2 A guess 1 point filled in; right form",
    ]
    assert "Needs work: 1 of 3, worth 7 of 12 points." in student.run_cells("summary")

    student.edit_cell("why", "It adds up.")
    student.edit_cell("mean", "def mean(values):\n    return 0")
    student.save()
    student.run_cells("mean")
    assert student.get_summary_rows()[::2] == [
        "? 1 The mean 4 points changed: run its check again",
        "✓ 3 Why 7 points written; a person marks it",
    ]
    student.run_cells("mean-visible")
    assert student.get_summary_rows()[0] == "✗ 1 The mean 4 points fails its check"

    student.path.unlink()
    assert student.get_summary_rows()[2] == "? 3 Why 7 points written: check it yourself"


HELPER = "def add_up(values):\n    return sum(values)"
CALLER = "def mean(values):\n    count = len(values)\n    return add_up(values) / count"


@pytest.fixture
def passing_student(student):
    """A student whose saved answer calls a helper of their own, and has passed its check."""
    student.cells["helper"] = make_cell(HELPER)
    student.notebook["cells"].append(student.cells["helper"])
    student.edit_cell("mean", CALLER)
    student.save()
    student.run_cells("tools", "helpers", "helper", "mean", "mean-visible")
    assert student.get_summary_rows()[0].startswith("✓")
    return student


@pytest.mark.parametrize(("is_saved", "is_run"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize(
    ("name", "source", "expected_symbol"),
    [
        ("mean", CALLER.replace(":", "", 1), "✗"),
        ("mean", CALLER.replace("    return", "return"), "✗"),
        ("mean", CALLER + " + 1", "?"),
        ("helper", HELPER + " + 1", "?"),
        ("helper", HELPER + " +", "?"),
    ],
)
def test_edit_removes_the_tick_until_it_is_undone_and_checked(
    passing_student, name, source, expected_symbol, is_saved, is_run
):
    student, original = passing_student, passing_student.cells[name]["source"]
    student.edit_cell(name, source)
    if is_saved:
        student.save()
    if is_run:
        student.run_cells(name)
    assert student.get_summary_rows()[0][0] == expected_symbol

    student.edit_cell(name, original)
    student.save()
    student.run_cells(name, "mean-visible")
    assert student.get_summary_rows()[0][0] == "✓"


def test_edits_that_change_no_result_keep_the_tick(passing_student):
    student = passing_student
    student.edit_cell("mean", f"# My answer.\n{CALLER}")
    student.save()
    student.run_cells("helper")
    student.execute("count = values = 0\nmean([1, 2")
    student.execute("count = values = 0")
    assert student.get_summary_rows()[0][0] == "✓"


def test_deleted_helper_removes_the_tick(passing_student):
    passing_student.notebook["cells"].pop()
    passing_student.save()
    assert passing_student.get_summary_rows()[0][0] == "?"


@pytest.mark.parametrize(
    ("text", "expected_symbol"),
    [
        ("YOUR ANSWER HERE\n\n1. 2. 3.", "✗"),
        ("**1.** YOUR ANSWER HERE\n(b) ...\n- ", "✗"),
        ("1.\n2.\n3.", "✗"),
        ("YOUR ANSWER HERE\n1. It adds up.\n2.", "✓"),
        ("1. 42", "✓"),
        ("![photo](attachment:photo.png)", "✓"),
    ],
)
def test_list_markers_alone_count_as_unanswered(student, text, expected_symbol):
    student.edit_cell("why", text)
    student.save()
    student.run_cells("tools")
    assert student.get_summary_rows()[2][0] == expected_symbol


def test_variable_left_by_a_failed_validate_silences_only_validate(student):
    student.execute("import os; os.environ['NBGRADER_EXECUTION'] = 'validate'")
    assert "1 The mean" in student.run_cells("tools", "summary")
    assert "controls of this picture" in student.run_cells("picture")
    assert student.execute("where_you_stand()", allow_stdin=False) == ""


def test_duplicated_cell_is_named_before_validate_crashes_on_it(student):
    student.edit_cell("mean", RIGHT_ANSWER)
    student.notebook["cells"] += [student.cells["mean"], student.cells["helpers"]]
    student.save()
    warning = "⚠ 1 The mean: a cell was copied or split, which can crash Validate."
    assert warning in student.run_cells("tools", "helpers", "mean", "mean-visible")
    assert warning in student.run_cells("summary")
    assert "The cell that begins `# The data.` was copied" in student.run_cells("summary")


def test_grading_disables_tracking_and_widgets(student):
    student.execute("import os; os.environ['NBGRADER_EXECUTION'] = 'autograde'")
    assert student.run_cells("tools", "summary") == ""
    assert student.run_cells("picture") == "nn\nDrawn with n = 2"
    assert student.execute("'Progress' in repr(get_ipython().events.callbacks)") == "False"
    output = student.run_cells("helpers", "mean", "mean-visible")
    assert output == "Still to do: mean (then delete the `raise` line)"


def test_cell_from_an_earlier_release_with_fewer_exercises_reuses_the_checks(student):
    student.edit_cell("mean", RIGHT_ANSWER)
    student.run_cells("tools")
    outline = json.dumps({"file": "hw.ipynb", "exercises": [], "cells": []})
    earlier_loader = (
        "import sys\n"
        f"sys.modules['_instant_checks.progress'].progress.follow({outline!r})\n"
        "passed = sys.modules['_instant_checks'].passed"
    )
    assert student.execute(earlier_loader) == ""
    assert student.run_cells("helpers", "mean", "mean-visible").startswith("✓")


def test_figure_is_static_without_ipywidgets(student):
    student.execute("import sys; sys.modules['ipywidgets'] = None")
    assert student.run_cells("tools", "picture").startswith("nn\nDrawn with n = 2\nWith ipywidgets")
