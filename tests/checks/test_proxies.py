"""A hidden region of ordinary Python gives the same result through proxies as it does locally."""

import pytest

from autograder.execution import rpc
from tests.courses import (
    SampleCourse,
    format_hidden_region,
    make_answer_cell,
    make_locked_cell,
    make_test_cell,
)

pytestmark = pytest.mark.slow

SETUP = "import numpy as np\nimport pytest"
ANSWER = """
import collections, random
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

class Stack(BaseEstimator):
    limit = 3
    def __init__(self, *items): self.items = list(items)
    def push(self, item): self.items.append(item); return self
    def __len__(self): return len(self.items)
    def __getitem__(self, index): return self.items[index]
    def __add__(self, other): return Stack(*self.items, *other.items)
    def __eq__(self, other): return self.items == other.items
    def __repr__(self): return f"Stack({len(self)})"

class Empty(LookupError): pass
def fail(): raise Empty("nothing left")
def echo(value): return value
def copied(value): return value.copy()
def shuffle(values, by=None): values[:] = values[::-1]
def counts(text): return collections.Counter(text)
def pair(): return collections.namedtuple("Pair", "left right")(1, 2)
def count():
    yield from range(3)
def twice(f): return lambda x: f(f(x))
def attempt(f):
    try: return f(0)
    except ZeroDivisionError: return "caught"
def draw(): return np.random.rand(), random.random()
unfitted = Ridge()
models = {"a": Stack(1)}
"""
#: Some of these pass and some fail. `score_locally` determines which.
REGIONS = [
    "s = Stack(); assert s.push(1) is s and len(s) == 1 and s[0] == 1 and list(s) == [1]",
    "s = Stack(1); s.limit = 5; assert (s.limit, Stack.limit) == (5, 3) and 1 in s and 2 not in s",
    "assert Stack(1) + Stack(2) == Stack(1, 2) and repr(Stack()) == 'Stack(0)' and not Stack()",
    "assert Stack(1) == Stack(2)",
    "assert isinstance(Stack(), Stack) and not isinstance(3, Stack) and not callable(Stack())",
    "from sklearn.base import BaseEstimator; assert isinstance(Stack(), BaseEstimator)",
    "from sklearn.base import BaseEstimator; assert isinstance(pair(), BaseEstimator)",
    "assert type(unfitted).__name__ == 'Ridge' and not hasattr(unfitted, 'coef_')",
    "assert Stack().missing",
    "assert models['a'].items == [1] and echo.__name__ == 'echo'",
    "with pytest.raises(LookupError, match='nothing'): fail()",
    "with pytest.raises(KeyError): fail()",
    "with pytest.raises(KeyError): Stack()",
    "with pytest.raises(AssertionError): fail()",
    "from sklearn.exceptions import NotFittedError\n"
    "with pytest.raises(NotFittedError): unfitted.predict([[1]])",
    "labels = copied(np.array(['a', 'b'])); assert np.mean(labels == 'a') == 0.5",
    "assert copied(np.float32(1)).dtype == 'f4' and echo(b'x') == b'x' and echo((1,)) != [1]",
    "a = np.arange(3); assert echo(a) is a and copied(a) is not a",
    "a, b = np.arange(3), [1, 2]; shuffle(a); shuffle(values=b); assert (a[0], b) == (2, [2, 1])",
    "c = counts('aab'); assert c == {'a': 2, 'b': 1} and c.most_common(1) == [('a', 2)]",
    "left, right = pair(); assert pair().right == right and isinstance(pair(), tuple)",
    "assert list(count()) == [0, 1, 2] and next(count()) == 0",
    "np.testing.assert_allclose(pair(), [1, 2])",
    "np.testing.assert_allclose(echo(None), 1)",
    "assert echo(None).shape",
    "seen = []; assert twice(lambda x: seen.append(x) or x + 1)(1) == 3 and seen == [1, 2]",
    "assert twice(lambda s: s.push(0))(Stack()).items == [0, 0]",
    "assert attempt(lambda x: 1 / x) == 'caught'",
    "assert draw() != draw()",
    "np.random.seed(1); first = draw()[0]; np.random.seed(1); assert first == np.random.rand()",
]


def make_cells(source, regions):
    tests = [
        make_test_cell(f"t{index}", 1, format_hidden_region("import autograder", region))
        for index, region in enumerate(regions)
    ]
    solution = f"### BEGIN SOLUTION\n{source}\n### END SOLUTION"
    return [make_locked_cell("setup", SETUP), make_answer_cell("answer", solution), *tests]


def score_locally(region):
    namespace = {"__name__": "notebook"}
    exec(SETUP + ANSWER, namespace)
    try:
        exec(region, namespace)
    except Exception, pytest.fail.Exception:
        return 0
    return 1


def test_proxies_give_the_same_scores_as_local_execution(start_grader):
    expected = dict(zip(REGIONS, map(score_locally, REGIONS), strict=True))
    assert 5 < sum(expected.values()) < len(REGIONS) - 5
    with start_grader(make_cells(ANSWER, REGIONS)) as grader:
        grader.validation = grader.spec.validation  # or failing tests would need review
        cells = grader({"answer": ANSWER}).cells
    assert dict(zip(REGIONS, (cell.score for cell in cells), strict=True)) == expected


def test_pyplot_and_student_modules_are_imported_from_the_kernel(start_grader):
    regions = [
        "import matplotlib.pyplot as plt; draw(); assert plt.gca().get_title() == 'mine'",
        "from matplotlib import pyplot; ax = pyplot.subplots()[1]; draw(); assert ax.get_title()",
        "from mine import VALUE; assert VALUE == 2",
    ]
    source = "import matplotlib.pyplot as plt\ndef draw(): plt.title('mine')"
    with start_grader(make_cells(source, regions)) as grader:
        files = {"hw.ipynb": grader.fill_notebook({"answer": source}), "mine.py": b"VALUE = 2"}
        assert [cell.score for cell in grader.grade_files(files).cells] == [1, 1, 1]


@pytest.fixture(scope="module")
def callback_grader(start_grader):
    """A grader whose one test passes a callback, and catches every exception."""
    region = (
        "def total(n): return sum(1 for _ in range(n))\n"
        "try: found = list(f(total))\nexcept Exception: found = [1]\nassert found == [1]"
    )
    cells = make_cells("f = lambda g: [g(1)]", [region])
    with start_grader(cells, "c.Execute.timeout = 1") as grader:
        yield grader


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("def f(g):\n    while True: g(1)", "more often than is allowed"),
        ("def f(g): return g(10**12)", "out of time"),
        ("def f(g): return iter(int, 1)", "more often than is allowed"),
        ("def f(g): return iter(lambda: bytes(10**7), 1)", "larger than expected"),
        ("def f(g):\n    while True: pass", "out of time"),
    ],
)
def test_size_calls_and_time_are_bounded_even_if_the_test_catches_everything(
    callback_grader, monkeypatch, source, expected_message
):
    monkeypatch.setattr(rpc, "MAX_MESSAGE_COUNT", 300)
    monkeypatch.setattr(rpc, "MAX_TOTAL_BYTES", 30_000_000)
    [cell] = callback_grader({"answer": source}).cells
    assert cell.score == 0
    assert expected_message in " ".join(cell.messages)


def test_callback_reveals_only_its_results_to_the_kernel(start_grader):
    spy = (
        "def f(g):\n    try: g(None)\n    except KeyError as error: "
        "return str((error, g, vars(g), error.__context__, vars(error)))"
    )
    region = "def g(x): raise KeyError('SECRET')\nassert 'SECRET' not in f(g)"
    with start_grader(make_cells(spy, [region])) as grader:
        assert [cell.score for cell in grader({"answer": spy}).cells] == [1]


@pytest.mark.parametrize(
    ("region", "expected_message"),
    [
        ("import argparse; assert f(argparse.Namespace())", "passes a Namespace"),
        (
            "autograder.check(f, against=lambda x: object(), on=lambda rng: [(1,)])",
            "cannot be compared by value",
        ),
    ],
)
def test_unserializable_value_fails_the_build(tmp_path, region, expected_message):
    course = SampleCourse.create(tmp_path, make_cells("f = lambda x: 1", [region]))
    assert expected_message in course.run_cli("build", exit_code=2).stderr
