"""Rules on the source follow the answer to the helpers that it uses, and no further."""

import pytest

from autograder.checks.context import StudentCode
from autograder.checks.source_rules import SourceRules

RULES = SourceRules(no_loops=True, without=("sklearn.linear_model", "numpy.sort", "sorted"))
PROVIDED = """
import numpy as np
import sklearn
from sklearn.linear_model import Ridge
def given(x): return [v for v in x]
"""
LOOP = "def g(x):\n    while x: pass\n"


def has_violation(*cells, modules=None):
    code = StudentCode([(PROVIDED, False), *((cell, True) for cell in cells)], modules or {})
    return bool(list(RULES.find_violations("f", code)))


@pytest.mark.parametrize(
    "cells",
    [
        ["def f(x): return given(x)"],
        [LOOP, "def f(x): return x"],
        [LOOP + "f = g", "def f(x): return x"],
        ["def f(x): return x\nfor n in range(3): print(f(n))"],
        ["def f(g, sorted): return g(sorted)", LOOP],
        ["def f(x): return 'for x in y: Ridge()'  # while"],
        ["from sklearn.metrics import r2_score\ndef f(x): return r2_score(x, np.sort_complex(x))"],
        ["def sorted(x): return x\ndef f(x): return sorted(x)"],
    ],
)
def test_compliant_code_passes(cells):
    assert not has_violation(*cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["def f(x): return g(x)", LOOP],
        ["%%time\ndef f(x): return {v for v in x}"],
        [LOOP, "f = g", "def g(x): return x"],
        [LOOP, "class f: pass\nf.fit = g"],
        ["class Base:\n    def fit(self): return Ridge()\nclass f(Base): pass"],
        ["def f(x): return x\nif True:\n    f = lambda x: sorted(x)"],
        ["def f(x):\n    from numpy import sort as s\n    return s(x)"],
        ["def f(x): return sklearn.linear_model.Lasso()"],
        ["f = []\nfor n in range(3): f.append(n)"],
    ],
)
def test_violation_is_found(cells):
    assert has_violation(*cells)


def test_students_own_module_is_read():
    for cell in ("from mine import g as f", "import mine\ndef f(x): return mine.g(x)"):
        assert has_violation(cell, modules={"mine": LOOP})
        assert not has_violation(cell, modules={"mine": "def g(x): return x"})
