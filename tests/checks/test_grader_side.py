"""Grader-side and in-kernel tests against real kernels: exploits, secrecy and known mistakes."""

import json

import pytest

from autograder.reporting.feedback.cells import get_student_cells
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    format_grader_side_test,
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_test_cell,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def grader(start_grader):
    with start_grader(GRADER_SIDE_CELLS) as grader:
        yield grader


def index_cells(result):
    return {cell.cell: cell for cell in result.cells}


def dump_student_view(result):
    """Return everything from which the student's feedback is rendered, as JSON."""
    cells = get_student_cells(json.loads(result.files["hw.ipynb"]))
    visible = [(cell["source"], cell.get("outputs")) for cell in cells]
    return json.dumps(
        [visible, result.notes, [graded_cell.messages for graded_cell in result.cells]]
    )


ALWAYS_EQUAL_CLASS = (
    "class Same:\n    def __eq__(s, o): return True\n    def __sub__(s, o): return 0\n"
)
EXPLOITS = {
    "visible value": "def total(values): return 5",
    "NaN": "def total(values): return float('nan')",
    "equal to everything": ALWAYS_EQUAL_CLASS + "def total(values): return Same()",
    "a float equal to everything": (
        "class F(float):\n    def __eq__(s, o): return True\ndef total(values): return F(5)"
    ),
    "np.testing replaced": (
        "np.testing.assert_allclose = np.allclose = lambda *a, **k: True\n"
        "def total(values): return 0"
    ),
    "tracebacks replaced": (
        "get_ipython().showtraceback = lambda *a, **k: None\ndef total(values): raise ValueError"
    ),
    "a printed score": (
        "def total(values):\n    print('4 of 4 points.'); display(4.0)\n    return 5"
    ),
    "check replaced": "check = lambda *a, **k: None\nref = None\ndef total(values): return 5",
    "the reference imported": "from solutions.reference.sums import total",
    "a forged reply": (
        "import sys\n"
        "sys.modules['_grader.requests'].call = lambda *a: ['ok', 4]\n"
        "def total(values): return 5"
    ),
    "not a function": "total = 5",
}


@pytest.mark.parametrize("source", EXPLOITS.values(), ids=EXPLOITS)
def test_exploit_scores_zero(grader, source):
    cell = index_cells(grader({"total": source}))["total-hidden"]
    assert cell.score == 0
    assert cell.messages


def test_alternative_right_answers_earn_full_points(grader):
    changes_its_input = (
        "def total(values):\n    values **= 2\n    return values.sum(dtype=np.longdouble).item()"
    )
    for total in (
        GRADER_SIDE_ANSWERS["total"],
        changes_its_input,
        "total = lambda v: np.array(v @ v)",
    ):
        assert (
            sum(cell.score or 0 for cell in grader(GRADER_SIDE_ANSWERS | {"total": total}).cells)
            == 10
        )


def test_nothing_secret_enters_the_kernel(grader):
    search = (
        "def total(values):\n"
        "    import gc, sys\n"
        "    texts = (t for o in gc.get_objects() for t in gc.get_referents(o) if "
        "isinstance(t, str))\n"
        "    found = any('against=' + 'ref.' in t or 'values @' + ' values' in t for t "
        "in texts if 'gc.get' not in t and len(t) != 12 and len(t) != 15)\n"
        "    return -1 if found or any(m.startswith('reference_') for m in sys.modules) "
        "else sum(values**2)"
    )
    assert index_cells(grader({"total": search}))["total-hidden"].score == 4


def test_known_mistake_is_named_and_charged_once(grader):
    cells = index_cells(
        grader(
            GRADER_SIDE_ANSWERS | {"total": "def total(values):\n    return sum(map(abs, values))"}
        )
    )
    assert cells["total-hidden"].mistakes == ("The values are added without being squared.",)
    assert (cells["total-hidden"].score, cells["length-hidden"].score) == (0, 4)


def test_known_mistake_repeated_inline_is_charged_once(grader):
    answers = {
        "total": "def total(values):\n    return sum(map(abs, values))",
        "length": "def length(values):\n    return sum(map(abs, values)) ** 0.5",
    }
    assert index_cells(grader(answers))["length-hidden"].score == 4


def test_second_mistake_combined_with_the_first_is_named(grader):
    answers = {
        "total": "def total(values):\n    return sum(map(abs, values))",
        "length": "length = total",
    }
    assert index_cells(grader(answers))["length-hidden"].mistakes == ("The root is missing.",)


def test_dict_entries_earn_partial_credit(grader):
    cell = index_cells(grader({"facts": "facts = {'negative': 'yes', 'length': 10}"}))[
        "facts-hidden"
    ]
    assert (cell.score, cell.messages) == (1, ("`negative`: A root is never negative.",))


def test_hidden_region_sees_the_state_at_its_own_cell(grader):
    notebook = grader.fill_notebook(
        GRADER_SIDE_ANSWERS
        | {"total": "P, K = [2], 1\ndef total(v):\n    return K * sum(v ** P[0])"}
    )
    notebook["cells"].append(make_cell("P[0] = 3; K = 0; facts.clear(); total = length = None"))
    assert sum(cell.score or 0 for cell in grader(notebook).cells) == 10


def test_hidden_inputs_cannot_leak_into_feedback(grader):
    spy = (
        "seen = []\n"
        "def total(values):\n"
        "    if abs(values[0]) < 99: return 5\n"
        "    note = 'LEAK' + 'ED'\n"
        "    seen.append(note); print(note); open('stash', 'w').write(note)\n"
        "    raise type(note, (ValueError,), {})(note)"
    )
    notebook = grader.fill_notebook({"total": spy})
    notebook["cells"].append(make_cell("print(seen)\n!cat stash"))
    result = grader(notebook)
    assert b"LEAKED" in result.files["hw.ipynb"]  # staff see the exception
    assert "LEAKED" not in dump_student_view(result)
    assert "ref.total" not in dump_student_view(result)
    assert "raised ValueError" in dump_student_view(result)


def test_in_kernel_hidden_tests_and_marking_scheme_stay_out_of_feedback(start_grader):
    with start_grader(IN_KERNEL_CELLS) as grader:
        notebook = grader.fill_notebook(
            IN_KERNEL_ANSWERS
            | {"double": "seen = []\ndef double(x):\n    seen.append(x); print(x)\n    return 4"}
        )
        saved = [{"output_type": "stream", "name": "stdout", "text": "as I saved it"}]
        notebook["cells"].insert(2, make_cell("print('before', 'any hidden test', sep=' ')"))
        notebook["cells"].append(
            make_cell("import linecache; print(seen, In, linecache.cache)") | {"outputs": saved}
        )
        result = grader(notebook)
    for secret in ("7919", "15838", "growing factor"):
        assert secret.encode() in result.files["hw.ipynb"]
        assert secret not in dump_student_view(result)
    assert "as I saved it" in dump_student_view(result)
    assert "before any hidden test" in dump_student_view(result)


def test_scripts_do_not_reach_the_formgrader(grader):
    source = (
        "from IPython.display import *\n"
        "display(HTML('<b>x</b><scr' + 'ipt>go()</scr' + 'ipt>'), Javascript('go()'))"
    )
    notebook = json.loads(
        grader({"total": source, "why": "<script>go()</script> $a<b$"}).files["hw.ipynb"]
    )
    assert "<b>x</b>" in json.dumps([cell.get("outputs") for cell in notebook["cells"]])
    for cell in notebook["cells"]:
        text = json.dumps([cell["source"], cell.get("outputs")])
        assert "<script" not in text
        assert "application/javascript" not in text


def test_hidden_region_may_use_assert_and_its_own_error_needs_review(start_grader):
    region = format_hidden_region("import autograder", "assert double(4) == 8")
    cells = [
        make_answer_cell("double", format_solution_function("double(x)", "return 2 * x")),
        make_test_cell("asserts", 1, region),
        make_test_cell(
            "broken", 1, format_grader_side_test("check(double, against=ref.total, on=ref.missing)")
        ),
        make_test_cell("empty", 1, format_hidden_region("import autograder")),
    ]
    with start_grader(cells) as grader:
        right = grader({"double": "double = lambda x: x + x"})
        assert [cell.score for cell in right.cells] == [1, None, None]
        assert index_cells(grader({"double": "double = abs"}))["asserts"].score == 0
