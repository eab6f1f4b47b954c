"""A failed helper is charged once, never raises a total, and needs review if its proxy fails."""

import random

import pytest

from tests.checks.exercises import build_exercise, get_scores, start_course

pytestmark = pytest.mark.slow

REFERENCE = """
import numpy as np
from autograder import mistake

def d_loop(points, query):
    return ((points - query) ** 2).sum(axis=1)

@mistake(d_loop, "The gaps are not squared.")
def absolute_gaps(points, query):
    return abs(points - query).sum(axis=1)

def d_mean(points, query):
    return d_loop(points, query).mean()

def d_max(points, query):
    return d_loop(points, query).max()

def draw_points(rng):
    return [(rng.normal(size=(n, 3)), rng.normal(size=3)) for n in (4, 7)]

def shrink(weights, factor):
    weights *= factor

def run_shrink(function, weights, factor):
    function(weights, factor)
    return weights

def shrink_twice(weights, factor):
    return weights * factor**2

def draw_weights(rng):
    return [(rng.normal(size=4), rng.uniform(2, 3))]

class Base:
    offset = 0

    def __init__(self, scale=1):
        self.scale = scale

    def fit(self, x):
        self.mean_ = self.transform(x).mean()
        self._count = len(x)
        return self

    def transform(self, x):
        return x * self.scale

    def predict(self, x):
        return x - self.mean_ + self.offset + self._count

    def copy(self):
        return Base(self.scale)

class Sub(Base):
    offset = 2

    def transform(self, x):
        return super().transform(x) ** 2

    def predict(self, x):
        return super().predict(x) + self.mean_ / self.copy().scale

def draw_series(rng):
    return [(rng.normal(size=5), rng.normal(size=3))]

def fit_and_predict(Model, x, new):
    return Model(3).fit(x).predict(new)

def apply_each(function, values):
    return [function(value) for value in values]

def draw_functions(rng):
    return [(lambda x: x**3, list(rng.normal(size=4)))]
"""
BASE = REFERENCE[REFERENCE.index("class Base") : REFERENCE.index("class Sub")]
SUB = REFERENCE[REFERENCE.index("class Sub") : REFERENCE.index("def draw_series")]
LOOPING_HELPER = "def d_loop(points, query): return np.array([sum((p-query)**2) for p in points])"
DISTANCE_CELLS = [
    *build_exercise(
        "d_loop", 2, LOOPING_HELPER, "check(d_loop, against=ref.d_loop, on=ref.draw_points)"
    ),
    *build_exercise(
        "d_vec",
        5,
        "def d_vec(points, query): return ((points - query) ** 2).sum(1)",
        "check(d_vec, against=ref.d_loop, on=ref.draw_points, weight=2)",
        "check_source(d_vec, no_loops=True, weight=3)",
    ),
    *build_exercise(
        "d_mean",
        2,
        "def d_mean(points, query): return d_loop(points, query).mean()",
        "check(d_mean, against=ref.d_mean, on=ref.draw_points)",
    ),
    *build_exercise(
        "d_max",
        6,
        "def d_max(points, query): return d_loop(points, query).max()",
        "check(d_max, against=ref.d_max, on=ref.draw_points)",
    ),
]
OBJECT_CELLS = [
    *build_exercise(
        "shrink",
        1,
        "def shrink(weights, factor): weights *= factor",
        "check_property(shrink, holds=lambda f, rng: f(np.ones(1), 2.0), like=ref.shrink)",
        "check(shrink, against=ref.shrink, on=ref.draw_weights, using=ref.run_shrink)",
    ),
    *build_exercise(
        "shrink_twice",
        1,
        "def shrink_twice(w, factor): shrink(w, factor); shrink(w, factor); return w",
        "check(shrink_twice, against=ref.shrink_twice, on=ref.draw_weights)",
    ),
    *build_exercise(
        "Base",
        1,
        BASE,
        "check(Base, against=ref.Base, on=ref.draw_series, using=ref.fit_and_predict)",
    ),
    *build_exercise(
        "Sub", 3, SUB, "check(Sub, against=ref.Sub, on=ref.draw_series, using=ref.fit_and_predict)"
    ),
]
WRONG_HELPER = "def d_loop(rows, target, power=2): return np.asarray(rows).sum(1) * 0"
BLANK_HELPER = "def d_loop(points, query): raise NotImplementedError()"
MISTAKEN_HELPER = "def d_loop(points, query): return abs(points - query).sum(1)"


@pytest.fixture(scope="module")
def grade_answers(start_grader):
    with start_course(start_grader, DISTANCE_CELLS, REFERENCE) as grade_answers:
        yield grade_answers


@pytest.fixture(scope="module")
def grade_objects(start_grader):
    with start_course(start_grader, OBJECT_CELLS, REFERENCE) as grade_answers:
        yield grade_answers


@pytest.mark.parametrize("helper", [LOOPING_HELPER, WRONG_HELPER, BLANK_HELPER])
def test_source_rule_fails_through_a_helper_whose_solution_violates_it(grade_answers, helper):
    cells = grade_answers(d_loop=helper, d_vec="def d_vec(p, q): return d_loop(p, q)")
    assert cells["d_vec"].score == 2


#: Calls of a failed helper, and the score of an answer that returns their mean.
SCORES_BY_HELPER_CALL = {
    "d_loop(p.tolist(), list(q))": 2,
    "d_loop(target=q, rows=p)": 2,
    "d_loop(p, query=q)": 2,
    "Parallel(n_jobs=2)(delayed(d_loop)(row[None], q) for row in p)": 2,
    "Parallel(n_jobs=2, backend='loky')(delayed(d_loop)(row[None], q) for row in p)": 2,
    "d_loop(p, q, power=2)": None,
    "get_context('fork').Pool(1).apply(d_loop, (p, q))": None,
    "d_loop(p)": 0,
    "d_loop(p.T, q)": 0,
    "d_loop(p, q).sum()": 0,
    "d_loop(p, q)": 2,
}
#: Uses of the callback `f`, and the score of an answer that returns them.
SCORES_BY_CALLBACK_USE = {
    "Parallel(n_jobs=2)(delayed(f)(v) for v in values)": 2,
    "list(ThreadPoolExecutor(2).map(copy.deepcopy(f), values))": 2,
    "list(ProcessPoolExecutor(1).map(f, values))": None,
    "Parallel(n_jobs=2)(delayed(f)(-v) for v in values)": 0,
}
PARALLEL_IMPORTS = """
import copy
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from joblib import Parallel, delayed
"""


def grade_expressions(start_grader, template, solution, check_arguments, expressions):
    """Grade one submission that has a failed `d_loop`, and an answer for each of `expressions`.

    `template` formats an answer from its name and an expression. Return the cells by expression.
    """
    names = {expression: f"answer_{index}" for index, expression in enumerate(expressions)}
    cells, answers = DISTANCE_CELLS[:2], {"d_loop": WRONG_HELPER}
    for expression, name in names.items():
        check_line = f"check({name}, {check_arguments})"
        cells += build_exercise(name, 2, template.format(name, solution), check_line)
        answers[name] = PARALLEL_IMPORTS + template.format(name, expression)
    with start_course(start_grader, cells, REFERENCE) as grade_answers:
        graded_cells = grade_answers(**answers)
    return {expression: graded_cells[name] for expression, name in names.items()}


def test_valid_helper_call_passes_unsupported_one_needs_review_and_wrong_one_fails(start_grader):
    cells = grade_expressions(
        start_grader,
        "def {}(p, q): return np.mean({})",
        "d_loop(p, q)",
        "against=ref.d_mean, on=ref.draw_points",
        SCORES_BY_HELPER_CALL,
    )
    assert get_scores(cells) == SCORES_BY_HELPER_CALL
    assert all("with our `d_loop`" in cell.messages[0] for cell in cells.values() if cell.score)


def test_callback_works_in_parallel_or_needs_review(start_grader):
    cells = grade_expressions(
        start_grader,
        "def {}(f, values): return {}",
        "list(map(f, values))",
        "against=ref.apply_each, on=ref.draw_functions",
        SCORES_BY_CALLBACK_USE,
    )
    assert get_scores(cells) == SCORES_BY_CALLBACK_USE


def test_right_answer_may_send_a_notebook_function_to_a_default_process_pool(grade_answers):
    source = (
        "import multiprocessing\ndef d_mean(p, q):\n"
        "    with multiprocessing.Pool(1) as pool: return pool.apply(d_loop, (p, q)).mean()"
    )
    cell = grade_answers(d_mean=source)["d_mean"]
    assert (cell.score, cell.messages) == (2, ())


def test_helper_changes_its_argument_in_place(grade_objects):
    scores = get_scores(grade_objects(shrink="def shrink(weights, factor): weights * factor"))
    assert (scores["shrink"], scores["shrink_twice"]) == (0.5, 1)


@pytest.mark.parametrize("base", [BASE.replace("x - self", "x + self"), "", "class Base: pass"])
def test_right_subclass_of_a_failed_class_earns_full_points(grade_objects, base):
    scores = get_scores(grade_objects(Base=base))
    assert (scores["Base"], scores["Sub"]) == (0, 3)


def test_wrong_subclass_fails_and_one_that_needs_its_own_base_needs_review(grade_objects):
    base = BASE.replace("self.mean_", "self.centre_").replace("x - self", "x + self")
    assert grade_objects(Base=base, Sub=SUB.replace("** 2", "** 3"))["Sub"].score == 0
    assert grade_objects(Base=base, Sub=SUB.replace("mean_", "centre_"))["Sub"].score is None


def test_repeated_mistake_regains_no_more_than_it_lost(grade_answers):
    scores = get_scores(
        grade_answers(
            d_loop=MISTAKEN_HELPER,
            d_mean="def d_mean(p, q): return abs(p - q).sum(1).mean()",
            d_max="def d_max(p, q): return abs(p - q).sum(1).max()",
        )
    )
    assert (scores["d_loop"], scores["d_mean"], scores["d_max"]) == (0, 2, 0)


DISTANCES = [
    "d_loop(p, q)",
    "d_loop(p.tolist(), q.tolist())",
    "d_loop(p, q) + 1",
    "np.array([d_loop(row[None], q)[0] for row in p])",
    "abs(p - q).sum(1)",
    "((p - q) ** 2).sum(1)",
]


@pytest.mark.parametrize("seed", range(5))
def test_making_a_helper_wrong_never_raises_the_total(grade_answers, seed):
    rng = random.Random(seed)
    answers = {
        name: f"def {name}(p, q): return ({rng.choice(DISTANCES)}){reduction}"
        for name, reduction in [("d_vec", ""), ("d_mean", ".mean()"), ("d_max", ".max()")]
    }

    def compute_total(helper):
        return sum(get_scores(grade_answers(d_loop=helper, **answers)).values())

    right_total = compute_total(LOOPING_HELPER)
    for helper in (WRONG_HELPER, BLANK_HELPER, MISTAKEN_HELPER):
        assert compute_total(helper) <= right_total, (helper, answers)
