"""A grader-side test sees the state that running the notebook in order gives at its cell."""

import random

import pytest

from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    format_hidden_region,
    make_answer_cell,
    make_cell,
    make_test_cell,
)

pytestmark = pytest.mark.slow

BODY = "    return float(values @ values)"
#: A correct answer to `total`, and the last cell of its notebook.
STATEFUL_ANSWERS = {
    "a sentinel default": (
        "ALL = object()\ndef total(values, part=ALL):\n    assert part is ALL\n" + BODY,
        "",
    ),
    "a bound method": (
        "out = []; add = out.append\n"
        "def total(values):\n    add(float(values @ values))\n    return out[-1]",
        "",
    ),
    "a global that is also a default": (
        "model = {}\ndef fit(v, into=model): into['sum'] = v @ v\n"
        "def total(values):\n    fit(values)\n    return model['sum']",
        "",
    ),
    "a class attribute changed later": (
        "class Metric: p = 2\ndef total(values):\n    return (abs(values) ** Metric.p).sum()",
        "Metric.p = 1",
    ),
    "a file removed later": (
        "open('p', 'w').write('2')\n"
        "def total(values):\n    return (values ** int(open('p').read())).sum()",
        "import os; os.remove('p')",
    ),
    "a large list that is only named": (
        "big = [np.ones(10**5) for _ in range(170)]\n"
        "def unused(): return big\ndef total(values):\n" + BODY,
        "",
    ),
}


@pytest.fixture(scope="module")
def grader_side_grader(start_grader):
    with start_grader(GRADER_SIDE_CELLS, "c.Autograder.memory_mb = 512") as grader:
        yield grader


@pytest.mark.parametrize(("total", "last"), STATEFUL_ANSWERS.values(), ids=STATEFUL_ANSWERS)
def test_a_correct_answer_that_depends_on_state_passes(grader_side_grader, total, last):
    notebook = grader_side_grader.fill_notebook(GRADER_SIDE_ANSWERS | {"total": total})
    notebook["cells"].append(make_cell(last or "pass"))
    assert sum(cell_result.score for cell_result in grader_side_grader(notebook).cells) == 10


def test_a_hidden_input_cannot_be_passed_to_a_later_cell_through_a_file(grader_side_grader):
    spy = "def total(values):\n    print(values[0], file=open('seen', 'a'))\n" + BODY
    notebook = grader_side_grader.fill_notebook(GRADER_SIDE_ANSWERS | {"total": spy})
    notebook["cells"].append(make_cell("print('SEEN', sorted(set(open('seen').read().split())))"))
    assert b"SEEN ['1.0', '3.0']" in grader_side_grader(notebook).files["hw.ipynb"]


@pytest.mark.parametrize(
    "written", ["dict(negative='no', length=10)", "{'negative': 'no', 'length': 10}"]
)
def test_an_answer_above_a_loop_counts_however_it_is_written(start_grader, written):
    with start_grader(GRADER_SIDE_CELLS, "c.Execute.timeout = 1") as grader:
        result = grader(GRADER_SIDE_ANSWERS | {"facts": f"facts = {written}\nwhile True: pass"})
    assert sum(cell_result.score for cell_result in result.cells) == 10


SETUP_SOURCE = """
import types
a = [1]; b = a; box = {'v': 2}; module = types.ModuleType('m'); module.v = 3
class K:
    v = 4
    def get(self): return self.v
k = K(); push = a.append
def make(v):
    def get(): return v
    def put(new):
        nonlocal v
        v = new
    return get, put
get, put = make(5)
def helper(x=a): return sum(x)
f = helper
"""
MUTATIONS = [
    *("a.append({n})", "b.append({n})", "push({n})", "a = [{n}]", "b = a", "b = list(a)"),
    *("box['v'] = {n}", "box = dict(v={n})", "module.v = {n}", "K.v = {n}", "k.v = {n}", "k = K()"),
    *("put({n})", "get, put = make({n})", "def helper(x=b): return sum(x) + {n}"),
    "class K:\n    v = {n}\n    def get(self): return -self.v",
]
READS = [
    *("sum(a)", "sum(b)", "(a is b)", "box['v']", "module.v", "K.v", "k.get()", "get()"),
    *("helper()", "isinstance(k, K)"),
]
QUESTION_COUNT = 5


def generate_sources(rng):
    """Yield the source of each answer cell and of a last cell. All mutate the same objects."""

    def generate_mutations():
        return "\n".join(rng.choice(MUTATIONS).format(n=rng.randrange(9)) for _ in range(3))

    for _ in range(QUESTION_COUNT):
        before, expression = generate_mutations(), " + ".join(rng.sample(READS, 4))
        yield f"{before}\ndef f(): return {expression}\n{generate_mutations()}"
    yield generate_mutations() + "\ndel f"


def test_generated_notebooks_score_as_if_run_in_order(start_grader):
    cells = [make_cell(SETUP_SOURCE)]
    for n in range(QUESTION_COUNT):
        cells.append(
            make_answer_cell(f"q{n}", "### BEGIN SOLUTION\nf = int; claim = 0\n### END SOLUTION")
        )
        cells.append(
            make_test_cell(
                f"t{n}", 1, format_hidden_region("import autograder", "assert f() == claim")
            )
        )
    with start_grader(cells) as grader:
        for seed in range(30):
            rng, namespace, answers, expected = random.Random(seed), {}, {}, []
            *sources, last = generate_sources(rng)
            exec(SETUP_SOURCE, namespace)
            for n, source in enumerate(sources):
                exec(source, namespace)
                error = rng.choice([0, 0, 1])
                answers[f"q{n}"] = f"{source}\nclaim = {namespace['f']() + error}"
                expected.append(1 - error)
            notebook = grader.fill_notebook(answers)
            notebook["cells"].append(make_cell(last))
            assert [cell_result.score for cell_result in grader(notebook).cells] == expected, seed
