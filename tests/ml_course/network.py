"""An assignment whose answers are in modules: a two-layer NumPy network, with no reference file."""

import re
import textwrap

from autograder.course.modules import replace_definition
from tests.courses import SampleCourse, format_hidden_region, make_cell, make_markdown_cell

LAYERS = '''\
"""The layers of the network."""

import numpy as np

EPSILON = 1e-12


def relu(x):
    """Return `x` with zero in place of each negative entry."""
    ### BEGIN SOLUTION
    return np.maximum(x, 0)
    ### END SOLUTION


def affine(x, w, b):
    """Return the affine map of each row of `x`. Use no loop."""
    ### BEGIN SOLUTION
    return x @ w + b
    ### END SOLUTION


def softmax(scores):
    """Return the probabilities for each row of `scores`."""
    ### BEGIN SOLUTION
    exponentials = np.exp(scores)
    return exponentials / exponentials.sum(axis=1, keepdims=True)
    ### END SOLUTION


def count_parameters(arrays):
    return sum(array.size for array in arrays)
'''
NETWORK = """\
from . import layers
from .layers import *

ACTIVATIONS = {"relu": relu}


class TwoLayerNet:
    def __init__(self, w1, b1, w2, b2):
        self.w1, self.b1, self.w2, self.b2 = w1, b1, w2, b2

    def compute_scores(self, x):
        ### BEGIN SOLUTION
        hidden = ACTIVATIONS["relu"](layers.affine(x, self.w1, self.b1))
        return affine(hidden, self.w2, self.b2)
        ### END SOLUTION
"""
MODULES = {"nn/__init__.py": "", "nn/layers.py": LAYERS, "nn/network.py": NETWORK}


def make_hidden_cell(points, source):
    return make_cell(f"### POINTS: {points}\n" + format_hidden_region(textwrap.dedent(source)))


#: The tests reach the modules in each way that Python offers.
CELLS = [
    make_markdown_cell("# A two-layer network\n\nWrite your answers in `nn/`."),
    make_cell("""
        %load_ext autoreload
        %autoreload 2
        import numpy as np
        from nn import layers
        from nn.layers import relu, softmax
        WIDTH = 3
        """),
    make_markdown_cell("## 1 The activation"),
    make_cell("### VISIBLE TEST\nassert relu(np.array([2.0]))[0] == 2"),
    make_hidden_cell(
        2,
        """
        from autograder import alternative, check, mistake

        def draw_arrays(rng):
            return [(rng.normal(size=(n, WIDTH)),) for n in (2, 9)]

        @mistake(relu, "Negative entries become zero, and not positive.")
        def take_absolute_value(x):
            return np.abs(x)

        @alternative(relu)
        def apply_mask(x):
            return x * (x > 0)

        check(relu, on=draw_arrays)
        """,
    ),
    make_markdown_cell("## 2 The affine map"),
    make_hidden_cell(
        4,
        """
        from autograder import check, check_source

        def draw_layers(rng):
            return [(*rng.normal(size=(2, n, n)), rng.normal(size=n)) for n in (2, 5)]

        check(layers.affine, on=draw_layers, weight=3)
        check_source(layers.affine, no_loops=True)
        """,
    ),
    make_markdown_cell("## 3 The probabilities"),
    make_hidden_cell(
        1,
        "np.testing.assert_allclose(softmax(np.log([[1, 3], [2, 2]])), [[0.25, 0.75], [0.5, 0.5]])",
    ),
    make_markdown_cell("## 4 The network"),
    make_hidden_cell(
        5,
        """
        from autograder import check
        from nn.network import TwoLayerNet

        def draw_networks(rng):
            shapes = [(6, WIDTH), (WIDTH, 4), (4,), (4, 2), (2,)]
            return [tuple(rng.normal(size=shape) for shape in shapes) for _ in range(2)]

        check(TwoLayerNet, on=draw_networks, using=lambda net, x, *w: net(*w).compute_scores(x))
        """,
    ),
    make_markdown_cell("## 5 The prediction"),
    make_cell("""
        def predict(x, w, b):
            ### BEGIN SOLUTION
            return relu(layers.affine(x, w, b)).sum(axis=1)
            ### END SOLUTION
        """),
    make_hidden_cell(
        3,
        """
        from autograder import check

        check(predict, on=lambda rng: [(rng.normal(size=(5, 2)), rng.normal(size=(2, 3)), 0.5)])
        """,
    ),
]
FULL_MARKS = {"relu": 2, "affine": 4, "softmax": 1, "TwoLayerNet": 5, "predict": 3}

#: Right answers in another style than the solution's.
OTHER_STYLE = {
    "relu": "def _clip(x):\n    return np.where(x > 0, x, 0.0)\n\nrelu = _clip",
    "affine": "def affine(x, w, b):\n    return np.einsum('ni,io->no', x, w) + b",
    "softmax": (
        "def softmax(scores):\n"
        "    return np.array([np.exp(row) / np.exp(row).sum() for row in scores])"
    ),
}
ABSOLUTE_RELU = "def relu(x):\n    return abs(x)"
AFFINE_WITHOUT_BIAS = "def affine(x, w, b):\n    return x @ w"
AFFINE_WITH_LOOP = "def affine(x, w, b):\n    return np.array([row @ w for row in x]) + b"


def create_course(root):
    course = SampleCourse(root)
    course.write_source(CELLS)
    course.write_config()
    write_modules(course)
    return course


def write_modules(course):
    for path, source in MODULES.items():
        course.write_file(f"source/{course.name}/{path}", source)


def fill_layers(**answers):
    """Return `nn/layers.py`, solved except that `answers` replace some definitions."""
    source = re.sub(r" *###.*\n", "", LAYERS)
    for name, answer in answers.items():
        source = replace_definition(source, name, answer)
    return source.encode()
