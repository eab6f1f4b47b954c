"""A PyTorch model whose classes are in a module file, compared with the solution."""

import pytest

from autograder.course.modules import replace_definition
from tests.courses import make_cell
from tests.ml_course.network import make_hidden_cell

pytestmark = pytest.mark.slow

MODEL = """\
import torch
from torch import nn


def swish(x):
    ### BEGIN SOLUTION
    return x * torch.sigmoid(x)
    ### END SOLUTION


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = nn.Parameter(torch.linspace(1, 2, width))

    def forward(self, x):
        ### BEGIN SOLUTION
        return swish(x * self.scale)
        ### END SOLUTION


class Stack(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.block = Block(width)

    def forward(self, x):
        ### BEGIN SOLUTION
        return x + self.block(x)
        ### END SOLUTION
"""
CHECK = "from autograder import check\ncheck({}, on=lambda rng: [(torch.randn(5, 4),)]{})"
USING = ", using=lambda model, x: model(4)(x)"
CELLS = [
    make_cell("import torch\nfrom model import Block, Stack, swish"),
    make_hidden_cell(1, CHECK.format("swish", "")),
    make_hidden_cell(2, CHECK.format("Block", USING)),
    make_hidden_cell(4, CHECK.format("Stack", USING)),
]


def test_model_is_graded_from_the_students_file(start_grader):
    def write_module(course):
        course.write_file("source/hw/model.py", MODEL)

    with start_grader(CELLS, prepare=write_module) as grader:
        assert not grader.validation.failed_tests, grader.validation.diagnostics

        def grade(source):
            result = grader.grade_files({"model.py": source.encode()})
            return [cell.score for cell in result.cells]

        assert grade(replace_definition(MODEL, "swish", "swish = nn.functional.silu")) == [1, 2, 4]
        assert grade(MODEL.replace("x * torch.sigmoid", "torch.sigmoid")) == [0, 2, 4]
        assert grade(MODEL.replace("x + self.block", "self.block")) == [1, 2, 0]
        assert grade(MODEL.replace("x * self.scale", "x + self.scale")) == [1, 0, 4]
        # A mistake in `__init__` cannot be replaced, so a person decides what depends on it.
        assert grade(MODEL.replace("linspace(1,", "linspace(0,")) == [1, 0, None]
        assert grade(grader.spec.support_files["model.py"].decode() + "x = 1") == [0, 0, 0]
