"""An answer that hangs or crashes the kernel costs only its own question."""

import base64
import io
import json

import pytest
from matplotlib.image import imsave

from autograder.model.result import SubmissionStatus
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_test_cell,
)

pytestmark = pytest.mark.slow

SHORT_TIMEOUT_CONFIG = (
    'c.Autograder.memory_mb = 700\nc.Autograder.question_timeouts = {"double-test": 1, "double": 1}'
)
UNINTERRUPTIBLE_LOOP = (
    "while True:\n        try:\n            while True: pass\n        except BaseException: pass"
)
FATAL_BODIES = {
    "loop": "while True: pass",
    "swallowed interrupt": UNINTERRUPTIBLE_LOOP,
    "exit": "exit()",
    "os._exit": "import os; os._exit(0)",
    "segfault": "import ctypes; ctypes.string_at(0)",
    "memory": "global kept; kept = []\n    while True: kept.append(bytearray(10**9))",
    "stopped": "import os, signal; os.kill(os.getpid(), signal.SIGSTOP)",
}


def get_scores(result):
    return {
        graded_cell.cell: graded_cell.score
        for graded_cell in result.cells
        if graded_cell.score is not None
    }


@pytest.fixture(scope="module")
def in_kernel_grader(start_grader):
    with start_grader(IN_KERNEL_CELLS, SHORT_TIMEOUT_CONFIG) as grader:
        yield grader


@pytest.fixture(scope="module")
def grader_side_grader(start_grader):
    with start_grader(
        GRADER_SIDE_CELLS, 'c.Autograder.question_timeouts = {"hw/length": 1}'
    ) as grader:
        yield grader


@pytest.mark.parametrize("body", FATAL_BODIES.values(), ids=FATAL_BODIES)
def test_failure_in_an_in_kernel_test_costs_one_question(in_kernel_grader, body):
    # The later answer needs state from before the failure.
    later_answer = "def square(x):\n    return math.pow(x, BASE - 8)"
    result = in_kernel_grader({"double": f"def double(x):\n    {body}", "square": later_answer})
    assert get_scores(result) == {"double-test": 0, "square-test": 3, "why": 0}
    assert result.status is SubmissionStatus.GRADED


@pytest.mark.parametrize("body", FATAL_BODIES.values(), ids=FATAL_BODIES)
def test_failure_on_a_hidden_case_costs_one_question(grader_side_grader, body):
    source = f"def length(values):\n    if values[0] == 3: return 5\n    {body}"
    cell_scores = get_scores(grader_side_grader(GRADER_SIDE_ANSWERS | {"length": source}))
    assert (
        cell_scores["total-hidden"],
        cell_scores["length-hidden"],
        cell_scores["facts-hidden"],
    ) == (4, 0, 2)


def test_definitions_of_a_failed_cell_are_kept(in_kernel_grader):
    answers = {
        "double": "from math import pow\nTWO = 2\nwhile True: pass",
        "square": "def square(x):\n    return pow(x, TWO)",
    }
    assert get_scores(in_kernel_grader(answers))["square-test"] == 3


@pytest.mark.parametrize(
    "source",
    [
        "for n in range(300_000): print(n)",
        "print('x' * 10**8)",
        "import os; os.write(1, b'x' * 10**7)",
        "from IPython.display import display\nfor n in range(1200): display(n)",
        "'x' * 10**8",
    ],
)
def test_excessive_output_is_truncated_without_penalty(in_kernel_grader, source):
    result = in_kernel_grader(
        IN_KERNEL_ANSWERS | {"square": f"{IN_KERNEL_ANSWERS['square']}\n{source}"}
    )
    assert get_scores(result)["square-test"] == 3
    assert len(result.files["hw.ipynb"]) < 300_000


def test_message_burst_does_not_cause_a_timeout(in_kernel_grader):
    """The test calls it twice, so the cell ends just as the kernel's queue of 1,000 is full."""
    burst = "def square(x):\n    for n in range(600): display(n)\n    return x * x"
    assert get_scores(in_kernel_grader({"square": burst}))["square-test"] == 3


def test_truncated_output_does_not_hide_a_failure(in_kernel_grader):
    assert (
        get_scores(in_kernel_grader({"square": "def square(x):\n    print('x' * 10**7)"}))[
            "square-test"
        ]
        == 0
    )


def test_warning_costs_no_points(in_kernel_grader):
    noisy = (
        "import sys, warnings\n"
        "def square(x):\n"
        "    warnings.warn('w'); print('e', file=sys.stderr)\n"
        "    return x * x"
    )
    assert get_scores(in_kernel_grader({"square": noisy}))["square-test"] == 3


@pytest.mark.parametrize(
    "line",
    [
        "%pip install thing",
        "!pip install thing",
        "pip install thing",
        "%matplotlib widget",
        "assert input('Name? ') == ''",
    ],
)
def test_interactive_line_is_skipped_with_a_diagnostic(in_kernel_grader, line):
    result = in_kernel_grader({"square": f"{line}\n{IN_KERNEL_ANSWERS['square']}"})
    assert get_scores(result)["square-test"] == 3
    assert result.status is SubmissionStatus.REPAIRED
    assert "input()" in result.notes[0] or line in result.notes[0]


def test_unseeded_randomness_is_the_same_on_every_run(in_kernel_grader):
    draws = "import random, numpy as np\n"
    draws += (
        "print(random.random(), random.Random().random(), np.random.rand(), "
        "np.random.default_rng().random(), hash('a'))"
    )
    first, second = (in_kernel_grader({"square": draws}).files["hw.ipynb"] for _ in range(2))
    [line] = [
        output["text"]
        for notebook_cell in json.loads(first)["cells"]
        for output in notebook_cell.get("outputs", [])
        if "text" in output
    ]
    assert len(set(line.split())) == 5
    assert line.strip().encode() in second


def test_notebook_timeout_needs_review(start_grader):
    with start_grader(IN_KERNEL_CELLS, "c.Autograder.notebook_timeout = 2") as grader:
        result = grader(IN_KERNEL_ANSWERS | {"square": "while True: pass", "why": "Because."})
    marks = {graded_cell.cell: graded_cell for graded_cell in result.cells}
    assert marks["double-test"].score == 2
    assert marks["square-test"].score is None
    assert "out of time" in " ".join(marks["square-test"].messages)
    assert b"Because." in result.files["hw.ipynb"]


def test_nbgrader_execute_timeout_applies(start_grader):
    with start_grader(IN_KERNEL_CELLS, "c.Execute.timeout = 1") as grader:
        slow = "import time\ndef double(x):\n    time.sleep(3)\n    return 2 * x"
        assert get_scores(grader(IN_KERNEL_ANSWERS | {"double": slow}))["double-test"] == 0


def test_an_illustration_runs_only_if_an_answer_needs_it(start_grader):
    illustration = make_cell("FACTOR = 2\nprint('drawn' * 2)")
    illustration["metadata"]["tags"] = ["illustration"]
    cells = [
        illustration,
        make_answer_cell("double", format_solution_function("double(x)", "return 2 * x")),
        make_test_cell("t", 1, "assert double(2) == 4"),
    ]
    with start_grader(cells) as grader:
        independent = grader({"double": "def double(x):\n    return 2 * x"})
        dependent = grader({"double": "def double(x):\n    return FACTOR * x"})
    assert get_scores(independent) == get_scores(dependent) == {"t": 1}
    assert b"drawndrawn" not in independent.files["hw.ipynb"]
    assert b"drawndrawn" in dependent.files["hw.ipynb"]


def test_a_discussed_figure_is_drawn_only_if_the_student_saved_none(start_grader):
    figure = make_cell("print('drawn' * 2)")
    figure["metadata"]["tags"] = ["discussed"]
    pixel = io.BytesIO()
    imsave(pixel, [[0.5]], format="png")
    png = base64.b64encode(pixel.getvalue())
    with start_grader([figure, *IN_KERNEL_CELLS]) as grader:
        notebook = grader.fill_notebook(IN_KERNEL_ANSWERS)
        assert b"drawndrawn" in grader(notebook).files["hw.ipynb"]
        saved_output = {
            "output_type": "display_data",
            "data": {"image/png": png.decode()},
            "metadata": {},
        }
        notebook["cells"][0]["outputs"] = [saved_output]
        with_saved_figure = grader(notebook).files["hw.ipynb"]
        notebook["cells"][0]["outputs"] = [
            {"output_type": "stream", "name": "stdout", "text": "mine"}
        ]
        with_saved_text = grader(notebook).files["hw.ipynb"]
        notebook["cells"][0]["outputs"] += [{"output_type": "error", "ename": "KeyboardInterrupt"}]
        assert b"drawndrawn" in grader(notebook).files["hw.ipynb"]
    assert b"drawndrawn" not in with_saved_figure + with_saved_text
    assert png in with_saved_figure
    assert b'"mine"' in with_saved_text
