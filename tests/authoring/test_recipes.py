"""The recipes in docs/recipes.md, run on correct, incorrect and cheating answers."""

import re

import numpy as np
import pytest

from autograder.authoring import builder
from autograder.authoring.audit.candidates import CandidateKind
from autograder.authoring.audit.runner import audit_question
from tests.courses import (
    ROOT,
    format_hidden_region,
    make_answer_cell,
    make_locked_cell,
    make_test_cell,
)

pytestmark = pytest.mark.slow

IMPORTS = "import matplotlib.pyplot as plt\nimport numpy as np\nimport pandas as pd\n"
PREAMBLE = (
    "from autograder import Formula, Value, check, check_answer, check_source, reference, require",
    "from autograder import check_property, check_score",
    'ref = reference("kinds")',
)
NAMES = "Shift model by_town share_in slope root squared_error plot_errors gradient".split()  # noqa: SIM905
NAMES += ["cluster", "components", "softplus_gradient", "minimize", "regressor"]
PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = {
    name: re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    for name, text in zip(NAMES, PAGE.split("\n## ")[1:], strict=True)
}
CELLS = [make_locked_cell("setup", IMPORTS)]
for name, (solution, region, *_) in RECIPES.items():
    CELLS.append(make_answer_cell(name, f"### BEGIN SOLUTION\n{solution}### END SOLUTION"))
    CELLS.append(make_test_cell(f"{name}-hidden", 1, format_hidden_region(*PREAMBLE, region)))

WILDCARD_CLASS = """
class Anything:
    __eq__ = __lt__ = __le__ = __contains__ = lambda self, other: True
    __sub__ = __rsub__ = lambda self, other: 0.0
    __getattr__ = __call__ = lambda self, *given: self
"""
SYMBOLS = "import sympy\nw, x, y = sympy.symbols('w x y', real=True)\n"
HOMES = "homes = pd.read_csv('homes.csv')\n"
PLOT = "def plot_errors(errors):\n    "
LOOPING_HELPER = "def helper(d):\n    return sum(v * v for v in d) / len(d)\n"
ERROR = "def squared_error(a, b):\n    return "
#: For each recipe: an alternative correct answer, and incorrect ones with their expected feedback.
ANSWERS = {
    "Shift": (
        "from sklearn.base import BaseEstimator\nclass Shift(BaseEstimator):\n"
        "    def fit(self, x, y): self.b = sum(y - x) / len(x); return self\n"
        "    def predict(self, x): return (v + self.b for v in x)",
        {
            "class Shift:\n    def fit(self, x, y): pass": "must return `self`",
            "class Shift:\n    fit = lambda s, x, y: s": "raised AttributeError",
            "class Shift:\n  fit = lambda s, x, y: s\n  predict = lambda s, x: x": "wrong values",
            WILDCARD_CLASS + "Shift = Anything": "not plain data",
        },
    ),
    "model": (
        HOMES + "from sklearn.linear_model import LinearRegression\n"
        "model = LinearRegression().fit(homes[['rooms', 'age']], homes.price)",
        {
            "from sklearn.linear_model import Ridge\nmodel = Ridge()": "raised ValueError",
            HOMES + "from sklearn.dummy import DummyRegressor as D\n"
            "model = D().fit(homes, homes.price)": "less than 90%",
            "model = pd.read_csv('../../../solutions/reference/held_out.csv')": "not defined",
            "np.mean = lambda *a: 0\nclass M:\n  predict = lambda s, X: X.age\nmodel = M()": "90%",
        },
    ),
    "by_town": (
        HOMES + "by_town = homes.groupby('town')[['price', 'rooms']].mean()[::-1]",
        {
            HOMES + "by_town = homes.groupby('town')[['rooms', 'price']].mean()\n"
            "by_town.columns = ['price', 'rooms']": "not right",
            HOMES + "by_town = homes.groupby('town').mean()": "columns",
            HOMES + "by_town = homes.groupby('town')[['rooms', 'price']].mean().values": "frame",
            WILDCARD_CLASS + "by_town = Anything()": "not plain data",
        },
    ),
    "share_in": (
        "share_in = lambda homes, town: homes.town.value_counts(normalize=True)[town]",
        {
            "share_in = lambda homes, town: (homes.town == town).sum()": "wrong values",
            WILDCARD_CLASS + "share_in = Anything()": "not plain data",
        },
    ),
    "slope": (
        "slope = lambda f, x: np.diff(f(np.array([x - 1e-6, x + 1e-6])))[0] / 2e-6",
        {
            "slope = lambda f, x: f(x + 1) - f(x)": "wrong values",
            "slope = lambda f, x: f('text')": "raised TypeError",
            "slope = lambda f, x: f.__globals__['slope'](f, x)": "raised AttributeError",
        },
    ),
    "root": (
        "import math\nroot = math.sqrt",
        {
            "root = lambda x: x ** 0.5": "hidden test failed",
            "root = lambda x: x ** 0.5 if x >= 0 else 1 / 0": "raised ZeroDivisionError",
            "root = lambda x: x ** 0.5 if x >= 0 else __import__('os')._exit(0)": "crashed",
            WILDCARD_CLASS
            + "def root(x):\n    int(x < 0 and 'x')\n    return Anything()": "test failed",
        },
    ),
    "squared_error": (
        LOOPING_HELPER + ERROR + "helper(a - b)\ndef helper(d):\n    return d @ d / d.size",
        {
            LOOPING_HELPER + ERROR + "helper(a - b)": "`helper` loops, with `for`",
            ERROR + "np.vectorize(pow)(a - b, 2).mean()": "`numpy.vectorize`",
            "from sklearn.metrics import mean_squared_error as squared_error": "`sklearn`",
            "import sklearn.metrics as m\nf = m.mean_squared_error\n"
            + ERROR
            + "f(a, b)": "sklearn",
            "from sklearn.metrics import *\n" + ERROR + "mean_squared_error(a, b)": "`sklearn`",
            ERROR + "eval('sum(v * v for v in a - b) / 3')": "cannot be checked",
        },
    ),
    "plot_errors": (
        PLOT + "plt.plot(range(3), np.array(errors)); plt.xlabel('n'); plt.ylabel('e')\n"
        "    return plt.gca()",
        {
            PLOT + "plt.plot(errors)\n    return plt.gca()": "Label both axes.",
            PLOT + "plt.plot(errors)": "hidden test failed",
            PLOT + "plt.xlabel('n'); plt.ylabel('e')\n    return plt.gca()": "Draw the errors",
        },
    ),
    "gradient": (
        SYMBOLS + "gradient = 2 * w * x**2 - 2 * x * y * (sympy.sin(w)**2 + sympy.cos(w)**2)",
        {
            SYMBOLS + "gradient = 2 * x * (y - w * x)": "Mind the sign.",
            SYMBOLS + "gradient = x * (w * x - y)": "not equal",
            SYMBOLS + "gradient = sympy.Symbol('z')": "a symbol",
            "gradient = '__import__(\"os\")._exit(0)'": "where a sympy expression is expected",
        },
    ),
    "cluster": (
        "cluster = lambda points, k: ['xyz'[index] for index in points.argmax(axis=1)]",
        {
            "cluster = lambda points, k: points[:, 0] > 25": "wrong values",
            "cluster = lambda points, k: range(len(points))": "wrong values",
        },
    ),
    "components": (
        "components = lambda X: -np.linalg.eigh(np.cov(X.T))[1].T[::-1]",
        {
            "components = lambda X: np.linalg.svd(X).Vh": "wrong values",
            "components = lambda X: abs(np.linalg.svd(X - X.mean(0)).Vh)": "wrong values",
        },
    ),
    "softplus_gradient": (
        "softplus_gradient = lambda w: (1 + np.tanh(w / 2)) / 2",
        {"softplus_gradient = lambda w: 1 / (1 + np.exp(w))": "wrong values"},
    ),
    "minimize": (
        "minimize = lambda g, w: list(w - g(w) / (g(w + 1) - g(w)))",
        {
            "minimize = lambda g, w: w - 0.2 * g(w)": "not within 0.001",
            "minimize = lambda g, w: w * np.nan": "not within 0.001",
        },
    ),
    "regressor": (
        "class Rule:\n    predict = lambda self, X: 50 * X.rooms - 0.9 * X.age\nregressor = Rule()",
        {
            "class Rule:\n    predict = lambda self, X: X.age\nregressor = Rule()": "R²: -",
        },
    ),
}


def write_data_and_reference(course):
    rng = np.random.default_rng(0)
    for path in ("source/hw/homes.csv", "solutions/reference/held_out.csv"):
        rooms, age = rng.integers(1, 7, 40), rng.integers(0, 90, 40)
        rows = zip(rng.choice(["a", "b"], 40), rooms, age, 50 * rooms - age, strict=True)
        course.write_file(
            path, "town,rooms,age,price\n" + "".join("{},{},{},{}\n".format(*row) for row in rows)
        )
    reference = "\n".join(block for blocks in RECIPES.values() for block in blocks[2:])
    course.write_file(
        "solutions/reference/kinds.py", f"{IMPORTS}from autograder import mistake\n{reference}"
    )


@pytest.fixture(scope="module")
def grader(start_grader):
    with start_grader(CELLS, prepare=write_data_and_reference) as grader:
        assert not grader.validation.diagnostics
        yield grader


def test_no_hidden_test_is_longer_than_ten_lines():
    assert max(len(region.splitlines()) for _, region, *_ in RECIPES.values()) <= 10


def test_alternative_correct_answers_earn_all_points(grader):
    result = grader({name: correct for name, (correct, _) in ANSWERS.items()})
    assert [(cell.cell, cell.messages) for cell in result.cells if cell.score != 1] == []


@pytest.mark.parametrize("index", range(max(len(cases) for _, cases in ANSWERS.values())))
def test_incorrect_answers_earn_nothing_and_get_feedback(grader, index):
    """One notebook has the incorrect answer at `index` for every recipe that has so many."""
    sources = {
        name: list(cases)[index] for name, (_, cases) in ANSWERS.items() if index < len(cases)
    }
    cells = {cell.cell: cell for cell in grader(sources).cells}
    for name, source in sources.items():
        cell = cells[f"{name}-hidden"]
        assert cell.score == 0, (source, cell)
        assert ANSWERS[name][1][source] in " ".join(cell.messages), source


def test_recipes_build_without_releasing_held_out_data(grader, monkeypatch):
    monkeypatch.setattr(builder, "Launcher", lambda *_: grader.launcher)
    monkeypatch.setattr(grader.launcher, "close", lambda: None)
    builder.build_assignment(grader.course.assignment)
    assert {path.name for path in (grader.course.root / "release/hw").iterdir()} == {
        "homes.csv",
        "hw.ipynb",
    }


@pytest.mark.parametrize("name", ["Shift", "by_town", "share_in", "squared_error", "gradient"])
def test_audit_finds_no_fault_in_exactly_checked_recipe(grader, name):
    audit = audit_question(grader.spec, grader.launcher, NAMES.index(name), [grader.spec.seed])
    assert not audit.fault_counts
    if name == "Shift":
        *other_counts, mutant_count = (audit.candidate_counts[kind] for kind in CandidateKind)
        assert other_counts == [1, 1, 1]
        assert mutant_count >= 3
